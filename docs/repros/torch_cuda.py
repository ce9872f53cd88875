"""Faults of PyTorch on a GPU, without opmatrix: python torch_cuda.py [NAME...]

Each runs in its own process, since some end in a device fault.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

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


@repro
def batchnorm_unaligned():
    x = torch.randn(481, dtype=FP16)[1:].view(2, 8, 5, 6)
    show(F.batch_norm(x, None, None, torch.ones(8), torch.zeros(8), True).float().std(), "about 1")


@repro
def batchnorm_backward_rounds_products():
    x = torch.tensor([300, -300, 1, -1], dtype=FP16).view(1, 1, 2, 2).repeat(1, 2, 1, 1)
    with torch.backends.cudnn.flags(enabled=False):
        show(gradient(lambda scale: F.batch_norm(x, None, None, scale, None, True), torch.ones(2), x), 848.5)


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


@repro
def cudnn_attention_mask_of_one_column():
    q, k = torch.ones(2, 2, 8, 16, dtype=FP16), torch.ones(2, 2, 24, 16, dtype=FP16)
    show(F.scaled_dot_product_attention(q, k, k, torch.zeros(2, 1, 8, 1, dtype=FP16)).mean(), 1)


@repro
def flash_attention_large_batch():
    q = torch.ones(65543, 1, 1, 8, dtype=BF16)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        show(F.scaled_dot_product_attention(q, q, q).mean(), 1)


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


@repro
def conv_dgrad_short_gradient():
    w, dy = torch.ones(16, 16, 3, 3, dtype=FP16), torch.ones(2, 16, 8, 8, dtype=FP16)
    torch.nn.grad.conv2d_input([2, 16, 8, 8], w, dy, padding=1)  # its plan is cached, whatever the shape of dy
    show(torch.nn.grad.conv2d_input([2, 16, 8, 8], w, dy[..., :7].contiguous(), padding=1).shape, "an exception")


@repro
def out_strides():
    x = torch.randn(2, 8, 4, 6, 4)
    calls = {
        "softmax": lambda **out: torch._softmax(x, 1, False, **out),
        "softmax_backward": lambda out=None: torch._softmax_backward_data(x, x, 1, x.dtype, grad_input=out),
        "avg_pool2d": lambda **out: torch.ops.aten.avg_pool2d(x[:, :, 0], [2], **out),
        "avg_pool3d": lambda **out: torch.ops.aten.avg_pool3d(x, [2], **out),
    }
    for name, call in calls.items():
        expected = call(out=torch.empty(0))
        out = torch.zeros(*expected.shape, 2)[..., 0]
        show(f"{name}: largest error {(call(out=out) - expected).abs().max():.3g}", 0)


@repro
def window_of_only_padding():
    x = torch.ones(1, 1, 2, 2)
    show(F.max_pool2d(x, 2, 1, 1, 3, return_indices=True)[1].flatten(), "no index past 3")


@repro
def pooling_backward_sums():
    x, dy = torch.zeros(1, 2, 129, 129, dtype=BF16), torch.ones(1, 2, 65, 65, dtype=BF16)
    x[..., 64, 64] = 1
    show(gradient(lambda x: F.max_pool2d(x, 65, 1), x, dy)[0, 0, 64, 64], 4225)
    show(gradient(lambda x: F.max_pool2d(x, 65, 1), x.to(memory_format=NHWC), dy)[0, 0, 64, 64], 4225)
    show(gradient(lambda x: F.max_pool3d(x, (1, 65, 65), 1), x[None], dy[None])[0, 0, 0, 64, 64], 4225)
    show(gradient(lambda x: F.avg_pool2d(x, 65, 1), x, dy)[0, 0, 64, 64], 1)
    show(gradient(lambda x: F.avg_pool3d(x, (1, 65, 65), 1), x[None], dy[None])[0, 0, 0, 64, 64], 1)


@repro
def native_conv_sums():
    x, w = torch.ones(4096, 2, 1, 1, dtype=BF16), torch.ones(2, 2, 1, 1, dtype=BF16)
    with torch.backends.cudnn.flags(enabled=False):
        show(gradient(lambda w: F.conv2d(x, w), w, x)[0, 0, 0, 0], 4096)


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
