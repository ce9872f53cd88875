"""Faults of PyTorch on a GPU, without opmatrix: python torch_cuda.py [NAME...]

Each runs in its own process, since some end in a device fault.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

BF16, FP16 = torch.bfloat16, torch.float16
NHWC = torch.channels_last
REPROS = {}


def repro(function):
    REPROS[function.__name__] = function
    return function


def show(got, expected):
    print("got", got.tolist() if torch.is_tensor(got) else got, "expected", expected)


def gradient(function, x, dy):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x), x, dy)[0]


def unaligned(tensor, offset):
    """A copy that starts `offset` elements into a block of NaN."""
    memory = torch.full([tensor.numel() + 64], torch.nan, dtype=tensor.dtype)
    return memory.as_strided(tensor.shape, tensor.stride(), offset).copy_(tensor)


def show_rounding(function, *operands):
    """Sums in fp32 leave all but a few results rounded to nearest."""
    got, exact = function(*operands), function(*(each.double() for each in operands))
    show(f"{(got != exact.to(got.dtype)).sum()} of {got.numel()} not rounded to nearest", "about 0")


def attend(backend, *operands, **arguments):
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(*operands, **arguments)


@repro
def batchnorm_unaligned():
    x = unaligned(torch.randn(2, 8, 5, 6, dtype=FP16), 1)
    show(F.batch_norm(x, None, None, torch.ones(8), torch.zeros(8), True).float().std(), "about 1")


@repro
def batchnorm_unaligned_fp32():
    x = unaligned(torch.randn(2, 8, 5, 6).to(memory_format=NHWC), 3)
    show(F.batch_norm(x, None, None, torch.ones(8), torch.zeros(8), True).std(), "about 1")


@repro
def batchnorm_backward_rounds_products():
    x = torch.tensor([300, -300, 1, -1], dtype=FP16).view(1, 1, 2, 2).repeat(1, 2, 1, 1)
    with torch.backends.cudnn.flags(enabled=False):
        show(gradient(lambda scale: F.batch_norm(x, None, None, scale, None, True), torch.ones(2), x), 848.5)
    x, dy, one = torch.randn(4, 2, 16, 16, dtype=BF16), torch.rand(4, 2, 16, 16, dtype=BF16), torch.ones(2)
    dbias = gradient(lambda bias: F.batch_norm(x, None, None, one, bias, True), one, dy)
    show(dbias, dy.double().sum((0, 2, 3)).tolist())


@repro
def norm_backward_rounds_partial_sums():
    x, dy = torch.tensor([1, -1], dtype=BF16).repeat(65543, 1), torch.rand(65543, 2, dtype=BF16)
    dy[32768:] *= -1
    scale, bias = (torch.ones(2, dtype=BF16, requires_grad=True) for _ in range(2))
    exact = dy.double().sum(0)[0].item()
    show(torch.autograd.grad(F.layer_norm(x, [2], scale, bias), [scale, bias], dy)[1][0], exact)
    show(torch.autograd.grad(F.rms_norm(x, [2], scale, 1e-5), scale, dy)[0][0], exact)


@repro
def softmax_backward_rounds_products():
    y, dy = torch.tensor([0.30078125, 0.69921875], dtype=BF16), torch.full([2], 100.5, dtype=BF16)
    show(torch._softmax_backward_data(dy, y, 0, BF16), [0, 0])


@repro
def cudnn_attention_masked_row():
    q = torch.ones(1, 2, 8, 16, dtype=FP16)
    mask = torch.ones(8, 8, dtype=torch.bool).tril(-1)
    show(F.scaled_dot_product_attention(q, q, q, mask)[0, 0, 0, 0], 0)
    q, k, do = torch.randn(3, 1, 2, 8, 16, dtype=FP16)
    show(gradient(lambda q: F.scaled_dot_product_attention(q, k, k, mask), q, do)[0, 0, 0, 0], 0)


@repro
def cudnn_attention_mask_of_one_column():
    q, k = torch.ones(2, 2, 8, 16, dtype=FP16), torch.ones(2, 2, 24, 16, dtype=FP16)
    show(F.scaled_dot_product_attention(q, k, k, torch.zeros(2, 1, 8, 1, dtype=FP16)).mean(), 1)


@repro
def packed_attention_gradient_without_keys():
    """The first of two sequences has no keys. This is the kernel behind nested tensors."""
    q, k, v = (torch.randn(1, 16, 2, 32, requires_grad=True) for _ in range(3))
    starts = [torch.tensor(each, dtype=torch.int32) for each in ([0, 8, 16], [0, 0, 16])]
    o = torch.ops.aten._efficient_attention_forward(q, k, v, None, *starts, 8, 16, 0.0, 0, True)[0]
    do = torch.ones_like(o)
    used = [torch.full_like(q, 7.0) for _ in range(64)]
    del used  # the allocator hands these blocks out again
    show(torch.autograd.grad(o, q, do)[0][0, :8].unique(), [0])


@repro
def attention_past_65535():
    for name, shape in {"samples": [65543, 1, 2, 8], "heads": [1, 65543, 2, 8]}.items():
        k = torch.ones(shape, dtype=FP16)
        for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION):
            try:
                got = attend(backend, k[:, :, :1].contiguous(), k, k).float().mean().item()
            except RuntimeError as error:
                got = str(error).splitlines()[0][:40]
            show(f"{name}, {backend.name}: {got}", 1)


@repro
def cudnn_attention_after_a_refusal():
    q, k, v = (torch.ones(2, 4, length, 32, dtype=FP16, requires_grad=True) for length in (16, 32, 31))
    for values in (v, k, v):
        print("v of length", values.shape[2], flush=True)
        try:
            F.scaled_dot_product_attention(q, k, values)
        except RuntimeError:
            print("refused", flush=True)


@repro
def cudnn_attention_after_a_refused_head_size():
    q, k = (torch.ones(2, 4, 16, size, dtype=FP16, requires_grad=True) for size in (32, 24))
    for keys in (k, q, k):
        print("k of head size", keys.shape[3], flush=True)
        try:
            F.scaled_dot_product_attention(q, keys, q)
        except RuntimeError:
            print("refused", flush=True)


@repro
def conv_loses_infinity():
    x, w = torch.ones(2, 8, 7, 7, dtype=FP16), torch.ones(8, 8, 3, 3, dtype=FP16)
    x[0, 2, 0, 3] = -torch.inf
    y = F.conv2d(x.to(memory_format=NHWC), w.to(memory_format=NHWC), padding=1)
    show(y[0, 0, 0, 2], -torch.inf)


@repro
def depthwise_wgrad_rounds_partial_sums():
    x, dy = (torch.full([16, 8, 17, 17], value, dtype=FP16).to(memory_format=NHWC) for value in (0.75, 1))
    w = torch.ones(8, 1, 3, 3, dtype=FP16).to(memory_format=NHWC)
    show(gradient(lambda w: F.conv2d(x, w, padding=1, groups=8), w, dy)[0, 0, 1, 1], 3468)
    x, dy = torch.randn(2, 1, 32, 112, 112, dtype=FP16)
    show_rounding(lambda x, dy: torch.nn.grad.conv2d_weight(x, [32, 1, 3, 3], dy, padding=1, groups=32), x, dy)


@repro
def pointwise_wgrad_rounds_partial_sums():
    x, dy = (torch.randn(1, 16, 32, 32, channels, dtype=FP16).movedim(4, 1) for channels in (32, 3))
    show_rounding(lambda x, dy: torch.nn.grad.conv3d_weight(x, [3, 32, 1, 1, 1], dy), x, dy)


@repro
def large_filter_dgrad_rounds_partial_sums():
    w, dy = torch.randn(24, 8, 11, 11, dtype=FP16), torch.randn(2, 24, 10, 11, dtype=FP16)
    show_rounding(lambda w, dy: torch.nn.grad.conv2d_input([2, 8, 45, 47], w, dy, 4, 2), w, dy)


@repro
def conv_dgrad_short_gradient():
    w, dy = torch.ones(16, 16, 3, 3, dtype=FP16), torch.ones(2, 16, 8, 8, dtype=FP16)
    torch.nn.grad.conv2d_input([2, 16, 8, 8], w, dy, padding=1)  # its plan is cached, whatever the shape of dy
    show(torch.nn.grad.conv2d_input([2, 16, 8, 8], w, dy[..., :7].contiguous(), padding=1).shape, "an exception")


@repro
def conv_wgrad_short_gradient():
    x = torch.ones(2, 16, 8, 8)
    torch.nn.grad.conv2d_weight(x, [16, 16, 3, 3], x, padding=1)
    show(torch.nn.grad.conv2d_weight(x, [16, 16, 3, 3], x[..., :7].contiguous(), padding=1).shape, "an exception")


@repro
def out_strides():
    x = torch.randn(2, 8, 4, 6, 4)
    calls = {
        "softmax": lambda **out: torch._softmax(x, 1, False, **out),
        "log_softmax": lambda **out: torch._log_softmax(x, 1, False, **out),
        "log_softmax_backward": lambda **out: torch._log_softmax_backward_data(x, x, 1, x.dtype, **out),
        "softmax_backward": lambda out=None: torch._softmax_backward_data(x, x, 1, x.dtype, grad_input=out),
        "avg_pool2d": lambda **out: torch.ops.aten.avg_pool2d(x[:, :, 0], [2], **out),
    }
    for name, call in calls.items():
        expected = call(out=torch.empty(0))
        out = torch.zeros(*expected.shape, 2)[..., 0]
        show(f"{name}: largest error {(call(out=out) - expected).abs().max():.3g}", 0)


@repro
def window_of_only_padding():
    x = torch.ones(1, 1, 2, 2)
    show(F.max_pool2d(x, 2, 1, 1, 3, return_indices=True)[1].flatten(), "no index past 3")
    x, dy = torch.ones(1, 1, 5, 2), torch.ones(1, 1, 4, 1)
    show(gradient(lambda x: F.max_pool2d(x, 2, 1, 1, 3), x, dy).sum(), 0)


@repro
def pooling_backward_sums():
    x, dy = torch.zeros(1, 2, 1, 129, 129, dtype=BF16), torch.ones(1, 2, 1, 65, 65, dtype=BF16)
    x[..., 64, 64] = 1
    show(gradient(lambda x: F.max_pool3d(x, (1, 65, 65), 1), x, dy)[0, 0, 0, 64, 64], 4225)
    x, dy = torch.zeros(1, 2, 1, 128, 128, dtype=BF16), torch.ones(1, 2, 1, 33, 33, dtype=BF16)
    show(gradient(lambda x: F.avg_pool3d(x, (1, 64, 64), 2), x, dy)[0, 0, 0, 64, 64], 0.25)


@repro
def native_conv_sums():
    x, w = torch.ones(4096, 2, 1, 1, dtype=BF16), torch.ones(2, 2, 1, 1, dtype=BF16)
    with torch.backends.cudnn.flags(enabled=False):
        show(gradient(lambda w: F.conv2d(x, w), w, x)[0, 0, 0, 0], 4096)
        w, dy = torch.randn(8, 8, 3, 3, dtype=BF16), torch.randn(2, 8, 5, 6, dtype=BF16)
        show_rounding(lambda w, dy: torch.nn.grad.conv2d_input(dy.shape, w, dy, padding=1), w, dy)
        show_rounding(lambda w, dy: F.conv_transpose2d(dy, w, padding=1), w, dy)


@repro
def tanh_gelu_gradient_overflows():
    show(gradient(lambda x: F.gelu(x, approximate="tanh"), torch.tensor([1e20]), torch.ones(1)), [1])


@repro
def attention_scale_not_positive():
    q = torch.ones(1, 1, 8, 16, dtype=FP16)
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION):
        with sdpa_kernel(backend):
            results = [F.scaled_dot_product_attention(q, q, q, is_causal=True, scale=scale).mean() for scale in (0, -1)]
        show(f"{backend.name}: {torch.stack(results).tolist()}", [1, 1])
    q, k, do = torch.randn(3, 1, 2, 18, 16, dtype=FP16)
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION):
        got, right = (
            gradient(partial(attend, each, key=k, value=k, is_causal=True, scale=-0.25), q, do)
            for each in (backend, SDPBackend.MATH)
        )
        show(f"{backend.name}: dq is off by {(got - right).abs().max():.3g}", "about 0.001")


@repro
def avg_pool_backward_channels_last():
    x, dy = torch.zeros(1, 2, 4, 4).to(memory_format=NHWC), torch.tensor([[9.0, 0], [0, 0]]).repeat(1, 2, 1, 1)
    show(gradient(lambda x: F.avg_pool2d(x, 3, 2, 1), x, dy)[0, 0], "1 in the top left 2 x 2, else 0")


@repro
def max_pool_index_of_minus_inf():
    x = torch.full([1, 2, 4, 4], -torch.inf).to(memory_format=NHWC)
    show(F.max_pool2d(x, 2, return_indices=True)[1][0, 0].flatten(), [0, 2, 8, 10])
    show(gradient(lambda x: F.max_pool2d(x, 2), x, torch.ones(1, 2, 2, 2)).sum(), 8)


@repro
def pooling_out_strides():
    x, cube = torch.randn(2, 8, 4, 6), torch.randn(2, 3, 4, 4, 4)
    aten, half = torch.ops.aten, [2, 2, 2]
    y, index = F.max_pool2d(x, 2, return_indices=True)
    pooled, places = F.adaptive_max_pool3d(cube, half, return_indices=True)
    calls = {
        "max_pool2d": lambda out: aten.max_pool2d_with_indices(x, [2], out=out, indices=index.clone())[0],
        "max_pool2d_backward": lambda out: aten.max_pool2d_with_indices_backward(
            y, x, 2, 2, 0, 1, False, index, grad_input=out
        ),
        "avg_pool2d_backward": lambda out: aten.avg_pool2d_backward(y, x, 2, 2, 0, False, True, None, grad_input=out),
        "avg_pool3d": lambda out: aten.avg_pool3d(cube, half, out=out),
        "avg_pool3d_backward": lambda out: aten.avg_pool3d_backward(
            pooled, cube, 2, 2, 0, False, True, None, grad_input=out
        ),
        "adaptive_avg_pool3d": lambda out: aten.adaptive_avg_pool3d(cube, half, out=out),
        "adaptive_max_pool3d": lambda out: aten.adaptive_max_pool3d(cube, half, out=out, indices=places.clone())[0],
        "adaptive_max_pool3d_backward": lambda out: aten.adaptive_max_pool3d_backward(
            pooled, cube, places, grad_input=out
        ),
    }
    for name, call in calls.items():
        expected = call(torch.empty(0))
        channels_last = torch.zeros(expected.movedim(1, -1).shape).movedim(-1, 1)
        show(f"{name}: largest error {(call(channels_last) - expected).abs().max():.3g}", 0)


@repro
def pooling_out_from_nhwc():
    x, index = torch.randn(2, 8, 4, 6).to(memory_format=NHWC), torch.empty(0, dtype=torch.int64)
    aten, (y, places) = torch.ops.aten, F.max_pool2d(x, 2, return_indices=True)
    calls = {
        "avg_pool2d": lambda out: aten.avg_pool2d(x, [2], out=out),
        "max_pool2d": lambda out: aten.max_pool2d_with_indices(x, [2], out=out, indices=index)[0],
        "avg_pool2d_backward": lambda out: aten.avg_pool2d_backward(y, x, 2, 2, 0, False, True, None, grad_input=out),
        "max_pool2d_backward": lambda out: aten.max_pool2d_with_indices_backward(
            y, x, 2, 2, 0, 1, False, places, grad_input=out
        ),
    }
    for name, call in calls.items():
        expected = call(torch.empty(0))
        whole = torch.zeros(1, *expected.shape)
        strides = call(whole[0]).stride()
        show(f"{name}: strides {strides}, largest error {(whole[0] - expected).abs().max():.3g}", whole[0].stride())


@repro
def averages_rounded_twice():
    x, dy = torch.zeros(1, 2, 1, 4, dtype=BF16), torch.tensor([1, -0.9921875], dtype=BF16).repeat(1, 2, 1, 1)
    show(gradient(lambda x: F.avg_pool2d(x, (1, 3), 1), x, dy)[0, 0, 0, 1], 0.0026)


@repro
def adaptive_averages_rounded_twice():
    x, dy = torch.randn(3, 32, 14, 7, dtype=BF16), torch.randn(3, 32, 2, 1, dtype=BF16)
    show_rounding(lambda x: F.adaptive_avg_pool2d(x, (2, 1)), x.to(memory_format=NHWC))
    for each in (x, x.to(memory_format=NHWC)):
        show_rounding(partial(gradient, lambda x: F.adaptive_avg_pool2d(x, (2, 1))), each, dy)


@repro
def adaptive_average_of_a_large_window():
    x = torch.ones(1, 4, 640, 320, dtype=FP16).to(memory_format=NHWC)
    show(F.adaptive_avg_pool2d(x, (2, 1))[0, 0].flatten(), [1, 1])


@repro
def adaptive_average_of_a_tall_image():
    before, x = torch.ones(2, 1, 65543, 2, 8).movedim(4, 2)
    before.fill_(7)
    y = F.adaptive_avg_pool2d(x, (65543, 1))
    show(f"{(y != 1).sum()} wrong, of which {(y == 7).sum()} from before x", 0)


@repro
def batchnorm_strided_rounds_its_mean():
    x = torch.tensor([[2048, 0, 0], [2050, 0, 0], [2050, 0, 0], [2048, 0, 0]], dtype=FP16).view(2, 1, 2, 3)[..., :2]
    one = torch.ones(2)
    show(torch.native_batch_norm(x.expand(2, 2, 2, 2), one, one, None, None, True, 0, 1e-5)[1], 1024.5)
    x = torch.tensor([2048, 2050], dtype=FP16).repeat(2, 2, 2, 2, 1).to(memory_format=torch.channels_last_3d)
    show(torch.native_batch_norm(x, one, one, None, None, True, 0, 1e-5)[1], 2049)


@repro
def flash_attention_unaligned():
    q = torch.ones(2, 2, 16, 16, dtype=FP16)
    show(attend(SDPBackend.FLASH_ATTENTION, unaligned(q, 1), q, q).mean(), 1)


@repro
def efficient_attention_unaligned():
    q = torch.ones(2, 2, 16, 16)
    show(attend(SDPBackend.EFFICIENT_ATTENTION, unaligned(q, 1), q, q).mean(), 1)


@repro
def cudnn_attention_unaligned():
    q, k, v = torch.randn(3, 2, 2, 16, 16, dtype=FP16)
    right = attend(SDPBackend.MATH, q, k, v)
    for name, operands in {"q": (unaligned(q, 1), k, v), "v": (q, k, unaligned(v, 3))}.items():
        got = attend(SDPBackend.CUDNN_ATTENTION, *operands)
        show(f"{name} unaligned: o is off by {(got - right).abs().max():.3g}", "about 0.001")


@repro
def cudnn_attention_unaligned_gradient():
    q = torch.ones(2, 2, 16, 16, dtype=FP16)
    try:
        show(gradient(lambda v: attend(SDPBackend.CUDNN_ATTENTION, q, q, v), q, unaligned(q, 1)).mean(), 1)
    finally:
        torch.cuda.synchronize()  # cuDNN's own error does not name the fault


@repro
def cudnn_attention_gradient_strides():
    q, do = torch.randn(2, 2, 2, 16, 16, dtype=FP16)
    padded = torch.zeros(2, 3, 16, 16, dtype=FP16)[:, :2].copy_(do)
    bshd = do.transpose(1, 2).contiguous().transpose(1, 2)
    first, *later = (
        gradient(lambda q: attend(SDPBackend.CUDNN_ATTENTION, q, q, q), q, each) for each in (do, padded, bshd)
    )
    for each in later:
        show(f"a difference of {(first - each).abs().max():.3g}", 0)
    q, padded = q[:, :, :8].contiguous(), torch.zeros(2, 3, 8, 16, dtype=FP16)[:, :2].copy_(do[:, :, :8])
    alone, right = (
        gradient(lambda q, each=each: attend(each, q, q, q), q, padded)
        for each in (SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH)
    )
    show(f"a difference of {(alone - right).abs().max():.3g} with no earlier call", "about 0.001")


@repro
def flash_attention_nan_statistics():
    q = torch.full([1, 1, 8, 16], torch.nan, dtype=FP16)
    show(torch.ops.aten._scaled_dot_product_flash_attention(q, q, q)[1][0, 0, 0], torch.nan)


@repro
def fp8_sums():
    a, b = (torch.randn(2, 32, 128) * 100).clamp(-240, 240).to(torch.float8_e4m3fn)
    got, exact = torch._scaled_mm(a, b.T, *[torch.ones(())] * 2, out_dtype=torch.float32), a.double() @ b.double().T
    show(f"a relative error of {(got - exact).abs().max() / exact.abs().max():.2g}", "about 1e-7")


@repro
def conv_dgrad_unaligned_sums():
    w, dy = (torch.randn(shape, dtype=BF16).to(memory_format=NHWC) for shape in ([8, 8, 3, 3], [2, 8, 5, 6]))
    show_rounding(lambda w, dy: F.conv_transpose2d(dy, w, padding=1), w, unaligned(dy, 1))


@repro
def average_gradient_of_a_large_window():
    for size in (255, 256):
        x, dy = torch.ones(1, 1, size, size, dtype=FP16), torch.full([1, 1, 1, 1], 1024, dtype=FP16)
        show(gradient(partial(F.avg_pool2d, kernel_size=size), x, dy).max(), 1024 / size**2)


@repro
def efficient_attention_gradient_rounds_again():
    """With one query, each dk is one product: a rounded score gradient times q."""
    q, k, v, do = (torch.randn(8, 8, length, 32, dtype=FP16) for length in (1, 71, 71, 1))
    exact = gradient(lambda k: F.scaled_dot_product_attention(q.double(), k, v.double()), k.double(), do.double())
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
        dk = gradient(lambda k: attend(backend, q, k, v), k, do)  # noqa: B023
        errors = ((dk - exact) / exact)[exact.abs() > 0.01].abs() * 2**11
        show(f"{backend.name}: {errors.square().mean().sqrt():.2f} roundoffs, at most {errors.max():.1f}", "alike")


@repro
def repeated_indices():
    ones, rows, zero = (
        torch.ones(4096, 8, dtype=BF16),
        torch.zeros(4096, dtype=torch.long),
        torch.zeros(1, 8, dtype=BF16),
    )
    show(zero.index_add(0, rows, ones)[0, 0], 4096)
    show(zero[:, 0].index_add(0, rows, ones[:, 0])[0], 4096)
    show(zero.index_put([rows], ones, accumulate=True)[0, 0], 4096)
    show(gradient(partial(F.embedding, rows), zero, ones)[0, 0], 4096)
    show(zero.scatter_add(0, rows[:, None].expand(ones.shape), ones)[0, 0], 4096)


@repro
def grouped_offsets_fall():
    ends = torch.tensor([16, 8, 32], dtype=torch.int32)
    show(F.grouped_mm(torch.ones(32, 8, dtype=BF16), torch.ones(3, 8, 8, dtype=BF16), offs=ends).sum(), "an exception")


@repro
def index_put_one_channel():
    x, rows = torch.zeros(60).as_strided([2, 1, 5, 6], [30, 1, 6, 1]), torch.tensor([4, 0])
    y = torch.ops.aten.index_put(x, [None, None, rows], torch.ones(2, 1, 2, 6), True)
    show(y.sum((1, 3)), [[6, 0, 0, 0, 6]] * 2)


@repro
def index_add_touches_gaps():
    memory = torch.full([8, 12], -1, dtype=torch.int16)  # NaN, with every bit set
    ones = torch.ones(8, 4, dtype=FP16)
    torch.index_add(ones, 0, torch.arange(8), ones, out=memory.view(FP16)[:, ::3])
    show(f"{(memory.view(8, 4, 3)[..., 1:] != -1).sum()} changed elements in the gaps", 0)


@repro
def grouped_tokens_by_columns():
    tokens, ends = torch.ones(64, 32, dtype=BF16).T, torch.tensor([7, 32], dtype=torch.int32)
    show(F.grouped_mm(tokens, torch.ones(2, 64, 16, dtype=BF16), offs=ends).mean(), 64)


@repro
def grouped_gradient_drops_tokens():
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    tokens, dy = torch.zeros(2, 65544, 8, dtype=FP16)
    tokens[-12:] = dy[-12:] = 1
    ends = torch.tensor([23292, 65544], dtype=torch.int32)
    show(F.grouped_mm(tokens.T, dy, offs=ends)[1, 0, 0], 12)


@repro
def index_out_of_range():
    show(torch.ones(4, 8).index_select(0, torch.tensor([4])), "an IndexError")


@repro
def addmm_rounds_its_product():
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    a, b, c = (torch.randn(shape, dtype=BF16) for shape in ([64, 64], [64, 64], [64, 64]))
    show_rounding(lambda a, b, c: c.clone().addmm_(a, b), a, b, c)


@repro
def matmul_drops_its_last_terms():
    for dtype in (FP16, BF16, torch.float32):
        for depth in (15371, 42240, 42252, 42272):
            a, b = torch.zeros(2, depth, 8, dtype=dtype)
            a[-64:] = b[-64:] = 1
            show(f"{dtype}, depth {depth}: {(a.T @ b).min()}", 64)


@repro
def linear_gradient_drops_its_last_rows():
    x, dy = torch.zeros(2, 42252, 64, dtype=BF16)
    x[-12:] = dy[-12:] = 1
    show(gradient(partial(F.linear, x), torch.ones(64, 64, dtype=BF16), dy)[0, 0], 12)


@repro
def efficient_attention_gradient_forgets_the_window():
    """Each query sees only its own key, so dv is do."""
    q, starts = torch.zeros(1, 8, 1, 32), torch.tensor([0, 8], dtype=torch.int32)

    def windowed(v):
        arguments = q, q, v, None, starts, starts, 8, 8, 0.0, 1, True
        return torch.ops.aten._efficient_attention_forward(*arguments, window_size=1)[0]

    show(gradient(windowed, q, torch.ones_like(q))[0, :, 0, 0], [1] * 8)


@repro
def cudnn_attention_gradient_of_low_scores():
    for queries, keys in ((64, 64), (64, 128), (1, 128)):
        q, k, v = (torch.rand(1, 2, length, 64, dtype=FP16) / 2 + 4 for length in (queries, keys, keys))
        operands = [each.requires_grad_() for each in (q, -k, v)]
        o = attend(SDPBackend.CUDNN_ATTENTION, *operands)
        spoiled = [int(each.isnan().sum()) for each in torch.autograd.grad(o, operands, torch.ones_like(o))]
        show(f"{queries} queries, {keys} keys: NaNs in dq, dk and dv {spoiled}", [0, 0, 0])


@repro
def cudnn_attention_gradient_past_2_31():
    """The samples of do lie 2^29 elements apart, in the second half of a block of zeros."""
    q, do = torch.randn(2, 5, 2, 16, 64, dtype=FP16)
    far = torch.zeros(2**32 + 2**12, dtype=FP16).as_strided(do.shape, [2**29 + 256, 1024, 64, 1], 2**31).copy_(do)
    got, right = (
        gradient(partial(attend, backend, key=q, value=q), q, each)
        for backend, each in ((SDPBackend.CUDNN_ATTENTION, far), (SDPBackend.MATH, do))
    )
    show((got - right).abs().amax((1, 2, 3)), "about 0.001 for each sample")


@repro
def flash_attention_gradient_past_2_31():
    """With 1,024 samples, q has 2^31 elements."""
    for samples in (1016, 1040):
        q, k = torch.ones(samples, 128, 128, 128, dtype=FP16), torch.ones(samples, 16, 32, 128, dtype=FP16)
        dq = gradient(partial(attend, SDPBackend.FLASH_ATTENTION, key=k, value=k, enable_gqa=True), q, q)
        show(f"for {samples} samples, a largest dq of {dq.abs().max():.2g}", "about 0")


@repro
def cudnn_attention_unaligned_single_query():
    q, k = torch.ones(2, 2, 1, 80, dtype=FP16), torch.ones(2, 2, 128, 80, dtype=FP16)
    show(attend(SDPBackend.CUDNN_ATTENTION, unaligned(q, 1), unaligned(k, 1), k).mean(), 1)


@repro
def label_smoothing_overflows():
    show(F.cross_entropy(torch.zeros(1, 8192, dtype=FP16), torch.tensor([0]), label_smoothing=0.1), 9.01)


@repro
def rmsnorm_past_2_32():
    x = torch.ones(2**19 + 8, 8192, dtype=FP16)
    x[2**19 :] = -1
    y = F.rms_norm(x, [8192], torch.ones(8192, dtype=FP16), 1e-5)
    show(y[[0, 2**19 - 1, 2**19, -1], 0], [1, 1, -1, -1])


@repro
def bilinear_gradient_past_2_31():
    x, dy = (torch.ones(1, 33280, size, size, dtype=FP16) for size in (128, 256))
    show(torch.ops.aten.upsample_bilinear2d_backward(dy, [256, 256], x.shape, False)[0, -1, 5, 5], 4)


@repro
def pooling_out_with_gaps():
    aten, cube = torch.ops.aten, torch.randn(1, 4, 4, 4, 4).to(memory_format=torch.channels_last_3d)
    y, index = F.max_pool3d(cube, 2, return_indices=True)
    calls = {
        "max_pool3d": lambda out: aten.max_pool3d_with_indices(cube, [2], out=out, indices=index.clone())[0],
        "max_pool3d_backward": lambda out: aten.max_pool3d_with_indices_backward(
            y, cube, 2, 2, 0, 1, False, index, grad_input=out
        ),
        "adaptive_avg_pool2d": lambda out: aten.adaptive_avg_pool2d(
            torch.randn(2, 17, 9, 7).to(memory_format=NHWC), [1, 1], out=out
        ),
    }
    for name, call in calls.items():
        shape = call(torch.empty(0)).movedim(1, -1).shape
        memory = torch.zeros(*shape[:-1], 2, shape[-1])
        call(memory[..., 0, :].movedim(-1, 1))
        show(f"{name}: {memory[..., 1, :].count_nonzero()} changed elements in the gaps", 0)


@repro
def nearest_gradient_out_strides():
    dy, out = torch.randn(2, 8, 4), torch.zeros(2, 8, 8).transpose(1, 2)
    call = partial(torch.ops.aten.upsample_nearest1d_backward, dy, [4], [2, 8, 8])
    show(f"largest error {(call(grad_input=out) - call()).abs().max():.3g}", 0)


@repro
def nearest_gradient_on_a_border():
    for size, resized in ((6, 1), (12, 2), (10, 3), (4, 2)):
        cells = torch.arange(size, dtype=torch.float32).view(1, 1, size)
        resize = partial(F.interpolate, size=resized, mode="nearest-exact")
        reached = gradient(resize, cells, torch.ones(1, 1, resized)).flatten().nonzero().flatten()
        show(reached, resize(cells).flatten().int().tolist())


@repro
def depthwise_3d_wgrad_sums():
    x, dy = torch.randn(3, 4, 9, 9, 16, dtype=FP16), torch.randn(3, 4, 3, 3, 5, dtype=FP16)
    show_rounding(lambda x, dy: torch.nn.grad.conv3d_weight(x, [4, 1, 5, 5, 5], dy, 3, 1, groups=4), x, dy)


@repro
def other_cudnn_gradients_round_partial_sums():
    w, dy = torch.randn(8, 16, 1, 7, dtype=FP16), torch.randn(2, 8, 17, 17, dtype=FP16)
    show_rounding(lambda w, dy: torch.nn.grad.conv2d_input([2, 16, 17, 17], w, dy, padding=(0, 3)), w, dy)
    w, dy = (torch.randn(shape, dtype=BF16).movedim(4, 1) for shape in ([32, 5, 5, 5, 1], [3, 1, 1, 3, 32]))
    show_rounding(lambda w, dy: torch.nn.grad.conv3d_input([3, 1, 9, 9, 16], w, dy, 3, dilation=2), w, dy)
    x, dy = (torch.randn(9, 12, 6, channels, dtype=FP16).movedim(3, 1) for channels in (3, 2))
    show_rounding(lambda x, dy: torch.nn.grad.conv2d_weight(x, [2, 3, 1, 1], dy), x, dy)


@repro
def conv_3x3_has_transform_errors():
    x, w = torch.randn(32, 32, 19, 19, dtype=BF16), torch.randn(32, 32, 3, 3, dtype=BF16)
    for layout in (torch.contiguous_format, NHWC):
        show_rounding(F.conv2d, x.to(memory_format=layout), w.to(memory_format=layout))


def in_own_process(name):
    done = subprocess.run([sys.executable, __file__, name], capture_output=True, text=True, check=False)
    errors = [line for line in done.stderr.splitlines() if "Error: " in line][-1:]
    ending = [f"exit status {done.returncode}", *errors] if done.returncode else []
    return "\n    ".join([name, *done.stdout.splitlines(), *ending])


if __name__ == "__main__":
    if len(sys.argv) == 2:
        torch.set_default_device("cuda")
        torch.manual_seed(0)
        REPROS[sys.argv[1]]()
    else:
        print(torch.__version__, torch.cuda.get_device_name(), "cuDNN", torch.backends.cudnn.version())
        with ThreadPoolExecutor(8) as pool:
            for report in pool.map(in_own_process, sys.argv[1:] or REPROS):
                print(report, flush=True)
