"""Faults of PyTorch on the CPU, without opmatrix: python torch_cpu.py [NAME...]

Each runs in its own process, since some crash.
"""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import torch
import torch.nn.functional as F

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


@repro
def onednn_full_width_filter():
    x, w = (torch.ones(shape, dtype=BF16).to(memory_format=NHWC) for shape in ([2, 16, 5, 3], [32, 1, 3, 3]))
    show(F.conv2d(x, w, stride=(1, 3), groups=16)[0, 0].flatten(), [9, 9, 9])


@repro
def onednn_only_padding():
    x, w = (torch.ones(shape, dtype=BF16).to(memory_format=NHWC) for shape in ([2, 2, 5, 1], [2, 2, 1, 1]))
    show(F.conv2d(x, w, stride=(1, 2), padding=(0, 1), dilation=(1, 3)).abs().max(), 0)


@repro
def onednn_one_filter_along_a_row():
    x, w = torch.arange(96.0).view(1, 8, 1, 12) % 5, torch.arange(64.0).view(1, 8, 1, 8) % 3 - 1
    show(F.conv2d(x.to(BF16), w.to(BF16)).flatten(), F.conv2d(x, w).flatten().tolist())


@repro
def onednn_one_output_column():
    x = torch.arange(45.0).view(1, 5, 9, 1).movedim(3, 1)
    w = torch.ones(1, 4, 8, 1).movedim(3, 1)
    show(F.conv2d(x, w, stride=(1, 2)).flatten(), [544, 832])
    x, w = torch.arange(12, dtype=BF16).view(1, 1, 2, 3, 2), torch.ones(1, 1, 1, 1, 2, dtype=BF16)
    show(F.conv3d(x, w, stride=(1, 1, 2)).flatten(), [1, 5, 9, 13, 17, 21])


@repro
def onednn_wgrad():
    x, w = torch.ones(1, 1, 5, 1, dtype=BF16), torch.ones(1, 1, 3, 3, dtype=BF16)
    dw = gradient(lambda w: F.conv2d(x, w, stride=4, padding=1), w, torch.ones(1, 1, 2, 1, dtype=BF16))
    show(dw.flatten(), [0, 1, 0, 0, 2, 0, 0, 1, 0])
    x, w = torch.ones(2, 8, 7, 7, dtype=BF16), torch.ones(8, 8, 3, 3, dtype=BF16)
    dy, x[-1, -1, -1, -1] = x.clone(), torch.nan
    show(gradient(lambda w: F.conv2d(x, w, padding=1), w, dy)[0, 7, :, 0], [72, 84, 72])


@repro
def onednn_dgrad_spreads_nan():
    dy, w = torch.ones(3, 1, 9, 11, dtype=BF16), torch.ones(1, 32, 3, 3, dtype=BF16)
    dy[-1, 0, -1, -1] = torch.nan
    dy, w = (each.clone(memory_format=torch.channels_last) for each in (dy, w))
    show(F.conv_transpose2d(dy, w, padding=1)[-1, 0, -1, -3:], [6, torch.nan, torch.nan])


@repro
def onednn_fprop_spreads_nan():
    x, w = torch.ones(1, 1, 10, 11, dtype=BF16), torch.ones(32, 1, 3, 3, dtype=BF16)
    x[0, 0, -1, -1] = torch.nan
    show(F.conv2d(x, w, dilation=2)[0, 0, -1, -3:], [9, 9, torch.nan])


@repro
def onednn_infinity_in_odd_sum():
    for terms in (16, 17):
        a, b = torch.ones(64, 32, dtype=BF16), torch.ones(32, 32, dtype=BF16)
        a[-1, terms - 1] = torch.inf
        show((a[:, :terms] @ b[:terms])[-1, 0], torch.inf)
        show(F.grouped_mm(a, b, offs=torch.tensor([terms, 32], dtype=torch.int32))[0, -1, 0], torch.inf)
        dy, w = (torch.ones(size, dtype=BF16) for size in ([2, 2 * terms, 4, 4], [2 * terms, 3, 2, 2]))
        dy[-1, -1, -1, -1] = torch.inf
        show(F.conv_transpose2d(dy.to(memory_format=NHWC), w, groups=2)[-1, -1, -1, -1], torch.inf)


@repro
def onednn_depthwise_hangs():
    x, w = (torch.ones(shape, dtype=BF16).to(memory_format=NHWC) for shape in ([1, 8, 16, 32], [8, 1, 1, 15]))
    signal.alarm(20)  # ends the process, with status -14
    show(F.conv2d(x, w, padding=(0, 7), groups=8)[0, 0, 0, 16], 15)


@repro
def int_mm_of_one_row():
    a, b = torch.ones(32, 1, dtype=torch.int8).T, torch.ones(32, 4, dtype=torch.int8)
    show(torch._int_mm(a, b, out=torch.full([1, 4], -1, dtype=torch.int32))[0], [32, 32, 32, 32])
    a, b = torch.ones(6, 1, dtype=torch.int8), torch.ones(4, 1, dtype=torch.int8).T
    show(torch._int_mm(a, b, out=torch.full([6, 4], -1, dtype=torch.int32))[0], [1, 1, 1, 1])


@repro
def onednn_one_channel_wgrad():
    x, w = torch.arange(24.0).view(2, 3, 4, 1).movedim(3, 1), torch.ones(8, 1, 1, 1)
    torch.set_num_threads(2)
    runs = [gradient(lambda w: F.conv2d(x, w, stride=(1, 2)), w, torch.ones(2, 8, 3, 2)) for _ in range(500)]
    show(torch.stack(runs).unique(), [132])


@repro
def onednn_three_channel_wgrad():
    x, w = torch.ones(2, 3, 4, 3).movedim(3, 1), torch.ones(8, 3, 1, 1)
    torch.set_num_threads(1)
    runs = [gradient(lambda w: F.conv2d(x, w, stride=(1, 2)), w, torch.ones(2, 8, 3, 2)) for _ in range(500)]
    show(torch.stack(runs).unique(), [12])


@repro
def layernorm_backward_sums():
    x, one = torch.randn(4096, 32, dtype=BF16), torch.ones(32, dtype=BF16)
    show(gradient(lambda bias: F.layer_norm(x, [32], one, bias), one, torch.ones_like(x))[0], 4096)


@repro
def layernorm_statistics():
    x, one = torch.tensor([250, 251], dtype=BF16), torch.ones(2, dtype=BF16)
    show(gradient(lambda x: F.layer_norm(x, [2], one, one), x, torch.tensor([0, 1], dtype=BF16)), [0, 0])


@repro
def native_conv_sums():
    with torch.backends.mkldnn.flags(enabled=False):
        x, w = torch.ones(4096, 1, 1, 1, dtype=BF16), torch.ones(1, 1, 1, 1, dtype=BF16)
        show(gradient(lambda w: F.conv2d(x, w), w, x).flatten(), [4096])
        x, w = torch.ones(1, 1, 1, 1, dtype=BF16), torch.ones(1, 1, 33, 33, dtype=BF16)
        show(gradient(lambda x: F.conv2d(x, w, padding=32), x, w).flatten(), [1089])


@repro
def pooling_backward_sums():
    x, dy = torch.zeros(1, 1, 129, 129, dtype=BF16), torch.ones(1, 1, 65, 65, dtype=BF16)
    x[..., 64, 64] = 1
    show(gradient(lambda x: F.max_pool2d(x, 65, 1), x, dy)[0, 0, 64, 64], 4225)
    show(gradient(lambda x: F.avg_pool2d(x, 65, 1), x, dy)[0, 0, 64, 64], 1)


@repro
def adaptive_average_sums():
    show(F.adaptive_avg_pool3d(torch.ones(1, 1, 32, 16, 16, dtype=BF16), (2, 1, 1)).flatten(), [1, 1])


@repro
def adaptive_average_overflows():
    show(F.adaptive_avg_pool3d(torch.full((1, 1, 2, 2, 2), 40000, dtype=FP16), (1, 1, 2)).flatten(), [40000, 40000])


@repro
def adaptive_gradient_rounds_twice():
    x, dy = torch.zeros(1, 256, 14, 7, dtype=BF16), torch.randn(1, 256, 2, 1, dtype=BF16)
    dx = gradient(lambda x: F.adaptive_avg_pool2d(x, (2, 1)), x, dy)[:, :, ::7, :1]
    show(f"{(dx != (dy.double() / 49).to(BF16)).sum()} of 512 not rounded to nearest", 0)
    show(f"{(dx == dy / 7 / 7).sum()} equal to dy / 7 / 7 in bf16", "fewer")


@repro
def running_product():
    show(torch.tensor([500, 700, 0.002, 0.003], dtype=FP16).prod(0), 2.1)


@repro
def sum_over_threads():
    x = torch.zeros(2, 40_000, dtype=BF16)
    x[0, :257], x[1, :256] = 1, -1
    for threads in (1, 2):
        torch.set_num_threads(threads)
        show(x.sum(), 1)


@repro
def attention_backward_sums():
    q, v = torch.zeros(1, 1, 200_000, 8, dtype=BF16), torch.ones(1, 1, 1, 8, dtype=BF16)
    show(gradient(lambda v: F.scaled_dot_product_attention(q, v, v), v, torch.ones_like(q))[0, 0, 0, 0], 200_000)
    q = torch.zeros(1, 512, 1, 8, dtype=BF16)
    dv = gradient(lambda v: F.scaled_dot_product_attention(q, v, v, enable_gqa=True), v, torch.ones_like(q))
    show(dv[0, 0, 0, 0], 512)


@repro
def batchnorm_statistics():
    x, one = torch.tensor([[250], [251]], dtype=BF16), torch.ones(1, dtype=BF16)
    show(F.batch_norm(x, None, None, one, None, True).flatten(), [-1, 1])


@repro
def batchnorm_backward_strided():
    def error(x, dy):
        normalize = partial(F.batch_norm, running_mean=None, running_var=None, weight=torch.ones(4), training=True)
        return (gradient(normalize, x, dy) - gradient(normalize, x.float(), dy.float())).abs().max()

    x, dy = torch.randn(16, 4, 18, 18, dtype=BF16)[..., ::2], torch.randn(16, 4, 18, 9, dtype=BF16) + 8
    column = torch.randn(16, 162, 4, dtype=BF16).as_strided([16, 4, 162, 1], [648, 1, 4, 1])
    problems = {
        "a strided x": (x, dy),
        "dy alone in NHWC": (x.contiguous(), dy.to(memory_format=NHWC)),
        "one column of stride 1": (column, dy.view(column.shape).contiguous(memory_format=NHWC)),
    }
    for name, (x, dy) in problems.items():
        show(f"{name}: an error of {error(x, dy):.2g}", f"{error(x.contiguous(), dy.contiguous()):.2g}, as if packed")


@repro
def log_softmax_rounds_its_sum():
    show(torch.tensor([0, -6], dtype=BF16).log_softmax(0)[0], -0.002476)


@repro
def softmax_tail_columns():
    y = torch.randn(1, 300, 1, dtype=BF16).repeat(1, 1, 37).softmax(1)
    show(f"{(y != y[..., :1]).sum()} differences between equal columns", 0)


@repro
def rsqrt_tail():
    y = torch.full([65], 0.369140625, dtype=BF16).rsqrt()
    show(y[[0, -1]], "1.6484375 twice")


@repro
def out_strides():
    x, cube = torch.randn(2, 8, 4, 6), torch.randn(2, 3, 4, 4, 4)
    aten, vector, half = torch.ops.aten, torch.ones(8), [2, 2, 2]
    pooled, index = F.adaptive_max_pool3d(cube, half, return_indices=True)
    calls = {
        "softmax": lambda out: aten._softmax(x, 1, False, out=out),
        "softmax_backward": lambda out: aten._softmax_backward_data(x, x, 1, x.dtype, grad_input=out),
        "log_softmax": lambda out: aten._log_softmax(x, 1, False, out=out),
        "log_softmax_backward": lambda out: aten._log_softmax_backward_data(x, x, 1, x.dtype, out=out),
        "gelu": lambda out: aten.gelu(x, out=out),
        "batch_norm": lambda out: torch.native_batch_norm(
            x, None, None, vector, vector, False, 0, 0, out=(out, torch.empty(0), torch.empty(0))
        )[0],
        "avg_pool3d": lambda out: aten.avg_pool3d(cube, half, out=out),
        "adaptive_avg_pool3d": lambda out: aten.adaptive_avg_pool3d(cube, half, out=out),
        "adaptive_max_pool3d": lambda out: aten.adaptive_max_pool3d(cube, half, out=out, indices=index.clone())[0],
        "avg_pool3d_backward": lambda out: aten.avg_pool3d_backward(
            pooled, cube, half, half, [0], False, True, None, grad_input=out
        ),
        "adaptive_max_pool3d_backward": lambda out: aten.adaptive_max_pool3d_backward(
            pooled, cube, index, grad_input=out
        ),
    }
    for name, call in calls.items():
        expected = call(torch.empty(0))
        channels_last = torch.zeros(expected.movedim(1, -1).shape).movedim(-1, 1)
        show(f"{name}: largest error {(call(channels_last) - expected).abs().max():.3g}", 0)


@repro
def out_gets_new_strides():
    aten, image, cube, half = torch.ops.aten, torch.ones(2, 3, 4, 4), torch.ones(2, 3, 4, 4, 4), [2, 2, 2]
    pooled, index = aten.max_pool3d_with_indices(cube, half)
    calls = {
        "adaptive_avg_pool2d": lambda out: aten.adaptive_avg_pool2d(image, [2, 2], out=out),
        "max_pool3d": lambda out: aten.max_pool3d_with_indices(cube, half, out=out, indices=index.clone())[0],
        "max_pool3d_backward": lambda out: aten.max_pool3d_with_indices_backward(
            pooled, cube, half, half, [0], [1], False, index, grad_input=out
        ),
    }
    for name, call in calls.items():
        both = torch.full([*call(torch.empty(0)).shape, 2], 9.0)
        call(both[..., 0])
        show(f"{name}: {(both[..., 1] != 9).sum()} elements beside `out` changed", 0)


@repro
def batchnorm_out_reads_stale_mean():
    x, mean = torch.ones(4, 2, 6)[..., ::2], torch.full([2], 99.0)
    torch.native_batch_norm(x, None, None, None, None, True, 0, 1e-5, out=(torch.empty(0), mean, torch.empty(2)))
    show(mean, [1, 1])


@repro
def instance_norm_gradient_of_one_sample():
    dy, bias = torch.arange(8.0).view(1, 2, 2, 2).to(memory_format=NHWC), torch.zeros(2)
    dbias = gradient(lambda bias: F.instance_norm(torch.randn(dy.shape), weight=torch.ones(2), bias=bias), bias, dy)
    show(dbias, dy.sum((0, 2, 3)).tolist())


@repro
def compiled_addmm_reads_c():
    scaled = partial(torch.addmm, beta=0.0, alpha=0.5)
    operands = torch.full([1, 4], torch.nan), torch.ones(1, 4), torch.ones(4, 4)
    show(torch.compile(lambda *each: scaled(*each))(*operands), f"{scaled(*operands).tolist()}, as in eager mode")


@repro
def window_of_only_padding():
    x, memory = torch.ones(1, 1, 2, 2), torch.zeros(16)
    y, index = F.max_pool2d(x, 2, 1, 1, 3, return_indices=True)
    dx = memory[:4].view(x.shape)
    torch.ops.aten.max_pool2d_with_indices_backward(torch.ones_like(y), x, 2, 1, 1, 3, False, index, grad_input=dx)
    show(memory[4:8], "zeros after the end of dx")


@repro
def minus_inf_volume():
    x = torch.full([1, 17, 4, 2, 2], -torch.inf).to(memory_format=torch.channels_last_3d)
    show(F.max_pool3d(x, 2, return_indices=True)[1][0, [0, 16], 1].flatten(), [8, 8])


@repro
def attention_loses_nan():
    q, k = torch.full([1, 1, 1, 8], torch.nan), torch.ones(1, 1, 3, 8)
    show(F.scaled_dot_product_attention(q, k, k)[0, 0, 0, 0], torch.nan)
    q, k, mask = (torch.ones(shape, dtype=BF16) for shape in ([1, 1, 1, 8], [1, 1, 17, 8], [1, 17]))
    mask[0, 0] = torch.inf
    show(F.scaled_dot_product_attention(q, k, k, mask)[0, 0, 0, 0], torch.nan)


@repro
def attention_scale_not_positive():
    q = torch.ones(1, 1, 4, 8)
    show(
        [F.scaled_dot_product_attention(q, q, q, is_causal=True, scale=scale).mean().item() for scale in (0, -1)],
        [1, 1],
    )
    dv = gradient(lambda v: F.scaled_dot_product_attention(q, q, v, is_causal=True, scale=-1), q, q)
    show(dv.mean(), 1)


@repro
def tanh_gelu_gradient_overflows():
    show(gradient(lambda x: F.gelu(x, approximate="tanh"), torch.tensor([1e20]), torch.ones(1)), [1])


@repro
def refusal_after_writing():
    x, dx = torch.ones(2, 1, 1, 2, 2, 2, dtype=BF16)
    with suppress(NotImplementedError, RuntimeError):
        torch.ops.aten.avg_pool3d_backward(x, x, [1], [1], [0], False, True, None, grad_input=dx)
    show(dx.max(), 1)


@repro
def average_gradient_of_a_large_window():
    for size in (255, 256):
        x, dy = torch.ones(1, 1, size, size, dtype=FP16), torch.full([1, 1, 1, 1], 1024, dtype=FP16)
        show(gradient(partial(F.avg_pool2d, kernel_size=size), x, dy).max(), 1024 / size**2)


@repro
def attention_short_values():
    q, k, v = (torch.ones(1, 1, length, 8) for length in (4, 32, 31))
    show(F.scaled_dot_product_attention(q, k, v).shape, "an exception")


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
    show(F.grouped_mm(torch.ones(32, 8), torch.ones(3, 8, 8), offs=ends).shape, "an exception")


@repro
def cross_entropy_mean_overflows():
    x, target = torch.zeros(40000, 9, dtype=FP16), torch.zeros(40000, dtype=torch.long)
    show(F.cross_entropy(x, target), "2.197")


@repro
def label_smoothing_overflows():
    x, target = torch.zeros(1, 8192, dtype=FP16), torch.tensor([0])
    show(F.cross_entropy(x, target, label_smoothing=0.1), "9.01")


@repro
def groupnorm_large_mean():
    x = 10000 + torch.randn(1, 2, 8, 8)
    show(F.group_norm(x.to(memory_format=NHWC), 1).std(), "about 1")
    show(F.group_norm(x, 1).std(), "about 1")


@repro
def groupnorm_gradient_statistics():
    x, dy = torch.tensor([[[250, 251]]], dtype=BF16), torch.tensor([[[1, 0]]], dtype=BF16)
    show(gradient(partial(F.group_norm, num_groups=1), x, dy).flatten(), [0, 0])


@repro
def interpolation_weights():
    x = torch.tensor([[[-1, 1]]], dtype=BF16)
    show(F.interpolate(x, 301, mode="linear", align_corners=True)[0, 0, 151], f"{1 / 150:.5f}")
    channels_last = x.mT.repeat(1, 1, 8).mT
    show(F.interpolate(channels_last, 301, mode="linear", align_corners=True)[0, 0, 151], f"{1 / 150:.5f}")
    volume = F.interpolate(x.view(1, 1, 1, 1, 2), (1, 1, 301), mode="trilinear", align_corners=True)
    show(volume[0, 0, 0, 0, 151], f"{1 / 150:.5f}")
    image = x.view(1, 1, 1, 2).repeat(1, 3, 2, 1).to(memory_format=NHWC)
    for threads in (1, 2):
        torch.set_num_threads(threads)
        show(F.interpolate(image, (2, 301), mode="bilinear", align_corners=True)[0, 0, 0, 151], f"{1 / 150:.5f}")


def in_own_process(name):
    done = subprocess.run([sys.executable, __file__, name], capture_output=True, text=True, check=False)
    errors = [line for line in done.stderr.splitlines() if "Error: " in line][-1:]
    ending = [f"exit status {done.returncode}", *errors] if done.returncode else []
    return "\n    ".join([name, *done.stdout.splitlines(), *ending])


if __name__ == "__main__":
    if len(sys.argv) == 2:
        torch.manual_seed(0)
        REPROS[sys.argv[1]]()
    else:
        print(torch.__version__, torch.backends.cpu.get_cpu_capability(), torch.get_num_threads(), "threads")
        with ThreadPoolExecutor(2) as pool:
            for report in pool.map(in_own_process, sys.argv[1:] or REPROS):
                print(report, flush=True)
