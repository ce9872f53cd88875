"""Reproduces the cuDNN findings without opmatrix: `python docs/repros/cudnn.py [NAME...]`.

Needs an NVIDIA GPU, PyTorch for CUDA (for memory and float64 answers) and nvidia-cudnn-frontend.
Each finding runs in a process of its own, since some crash.
"""

# ruff: noqa: E402, E731
import ctypes
import subprocess
import sys

del sys.path[0]  # this folder's files are named after the libraries that they import

import cudnn
import torch
import torch.nn.functional as F
from torch import bfloat16, float16, float32, inf, nan

FLOAT = cudnn.data_type.FLOAT
LOSSY = ("REDUCED_PRECISION_REDUCTION", "DOWN_CONVERT_INPUTS", "FFT", "WINOGRAD")
FINDINGS = {}


def finding(function):
    FINDINGS[function.__name__] = function
    return function


def nhwc(tensor):
    return tensor.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)


def integers(*shape, dtype=float32):
    return torch.randint(-2, 3, shape).to(dtype)


def uniform(*shape, low=-1, high=1, dtype=float32):
    return torch.empty(shape).uniform_(low, high).to(dtype)


def blank(*shape, dtype=float32):
    return torch.full(shape, nan).to(dtype)


def unaligned(tensor):
    """A copy that starts one element past an aligned address."""
    return tensor.new_empty(tensor.numel() + 1)[1:].as_strided(tensor.shape, tensor.stride()).copy_(tensor)


def report(name, got, expected):
    """Prints the worst element, against the float64 answer rounded to the output's type."""
    got, expected = got.double().flatten(), expected.to(got.dtype).double().flatten()
    same = (got == expected) | (got.isnan() & expected.isnan())
    worst = (got - expected).abs().nan_to_num(inf, inf).masked_fill(same, 0).argmax()
    print(f"{name}: got {got[worst]:.8g}, expected {expected[worst]:.8g}; {(~same).sum()} of {len(got)} differ")


def plans(build, inputs, outputs, engines=(), without=(), fill=0xFF, compute=FLOAT, each=1, launches=1):
    """Runs plans of these engines, or of all, that have none of the notes in `without`, and yields their names.

    `build(graph, *inputs)` adds the nodes and returns their outputs. `fill` is the byte that the workspace holds.
    """
    # The C++ graph that `cudnn.pygraph` wraps: only here can a pointer's alignment be stated.
    handle = cudnn.create_handle().backend_handle
    graph = cudnn._pybind_module.backend_graph(intermediate_data_type=FLOAT, compute_data_type=compute, handle=handle)
    symbols = [graph.tensor(each.shape, each.stride(), each.dtype, is_pass_by_value=each.is_cpu) for each in inputs]
    made = build(graph, *symbols)
    for symbol, tensor in zip(made if isinstance(made, list) else [made], outputs):  # noqa: B905
        symbols.append(symbol.set_output(True).set_dim(tensor.shape).set_stride(tensor.stride()))
    pointers = {}
    for uid, (symbol, tensor) in enumerate(zip(symbols, [*inputs, *outputs], strict=True), 1):
        pointers[uid] = tensor.data_ptr()
        symbol.set_uid(uid).set_data_type(tensor.dtype).set_alignment(min(16, pointers[uid] & -pointers[uid] or 16))
    graph.validate()
    graph.build_operation_graph()
    graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
    graph.deselect_numeric_notes([getattr(cudnn.numerical_note, note) for note in without])
    ran = []
    for index in range(graph.get_execution_plan_count()):
        engine, _ = graph.get_engine_and_knobs_at_index(index)
        if (engines and engine not in engines) or ran.count(engine) >= each:
            continue
        try:
            graph.build_plan_at_index(index)
        except cudnn.cudnnGraphNotSupportedError:
            continue
        ran.append(engine)
        workspace = torch.full([graph.get_workspace_size_plan_at_index(index) + 1], fill, dtype=torch.uint8)
        for _ in range(launches):
            for tensor in outputs:
                tensor.copy_(torch.full(tensor.shape, nan if tensor.is_floating_point() else 99))
            torch.cuda.synchronize()
            graph._execute_plan_at_index(pointers, workspace.data_ptr(), index, handle)
            torch.cuda.synchronize()
            yield graph.get_plan_name_at_index(index)


def check(build, inputs, output, expected, **options):
    for name in plans(build, inputs, [output], **options):
        report(name, output, expected)


def convolve(direction, x, w, y, pre=(0, 0), post=None, stride=(1, 1), dilation=(1, 1), **options):
    """One of x, w and y is the output: y of fprop, x of dgrad, w of wgrad."""
    post = post or pre
    x64, w64 = (tensor.double().nan_to_num().requires_grad_() for tensor in (x, w))
    padded = F.pad(x64, (pre[1], post[1], pre[0], post[0]))
    y64 = F.conv2d(padded, w64, None, stride, 0, dilation, x.shape[1] // w.shape[1])
    dx64, dw64 = torch.autograd.grad(y64, (x64, w64), y.double().nan_to_num())
    problem = {"fprop": ((x, w), y, y64.detach()), "dgrad": ((y, w), x, dx64), "wgrad": ((x, y), w, dw64)}[direction]
    geometry = {"pre_padding": pre, "post_padding": post, "stride": stride, "dilation": dilation}
    check(lambda graph, a, b: getattr(graph, f"conv_{direction}")(a, b, **geometry), *problem, **options)


def legacy(function, *arguments):
    """A legacy call. A tensor stands for its descriptor and then its pointer; a float for an alpha or a beta."""
    passed = []
    for argument in arguments:
        if isinstance(argument, torch.Tensor):
            code = {float32: 0, float16: 2, bfloat16: 9}[argument.dtype]
            layout = (code, argument.dim(), ints(*argument.shape), ints(*argument.stride()))
            passed += [descriptor("Tensor", "TensorNd", *layout), ctypes.c_void_p(argument.data_ptr())]
        else:
            passed.append(ctypes.byref(ctypes.c_float(argument)) if isinstance(argument, float) else argument)
    handle = ctypes.c_void_p(cudnn.create_handle().backend_handle)
    if status := getattr(ctypes.CDLL("libcudnn.so.9"), f"cudnn{function}")(handle, *passed):
        raise RuntimeError(f"cudnn{function} gave status {status}")


def descriptor(kind, setter, *arguments):
    library, made = ctypes.CDLL("libcudnn.so.9"), ctypes.c_void_p()
    getattr(library, f"cudnnCreate{kind}Descriptor")(ctypes.byref(made))
    assert getattr(library, f"cudnnSet{setter}Descriptor")(made, *arguments) == 0
    return made


def ints(*values):
    return (ctypes.c_int * len(values))(*values)


def max_pooling(window, mode=0):
    return descriptor("Pooling", "PoolingNd", mode, 1, 2, ints(window, window), ints(0, 0), ints(1, 1))


def attention(q, k, v, scale, bias=0):
    scores = q.double() @ k.double().mT * scale + bias
    return scores.softmax(-1) @ v.double(), scores.logsumexp(-1, keepdim=True)


def forward_attention(scale):
    return lambda graph, *qkv: graph.sdpa(*qkv, attn_scale=scale, generate_stats=False)


# Wrong results


@finding
def nchw_gradients_are_garbage():
    for dtype in (float32, float16):
        for batch, fill in ((33, 0xFF), (33, 0), (36, 0), (40, 0)):
            x, w, y = (integers(size, 8, 3, 3, dtype=dtype) for size in (batch, 8, batch))
            print(f"{dtype}, dy of {y.nbytes / 128} times 128 bytes, workspace of {fill:#x}")
            convolve("wgrad", x, w.clone(), y, (1, 1), engines=[70], fill=fill)
            convolve("dgrad", x, w, y, (1, 1), engines=[78], fill=fill)


@finding
def gradients_read_gaps():
    shape, packed = (2, 8, 5, 6), integers(2, 8, 5, 6)
    for strides in (packed.stride(), (256, 30, 6, 1), (320, 40, 8, 1), (256, 1, 48, 8), (480, 1, 96, 16)):
        view = integers(960).as_strided(shape, strides)
        print(f"strides {strides}: of x in wgrad, of dy in wgrad, of dy in dgrad")
        convolve("wgrad", view, blank(8, 8, 3, 3), packed, (1, 1), engines=[70])
        convolve("wgrad", packed, blank(8, 8, 3, 3), view, (1, 1), engines=[70])
        convolve("dgrad", blank(*shape), integers(8, 8, 3, 3), view, (1, 1), engines=[78])


@finding
def gradients_with_uneven_padding():
    x, w, y, padding = integers(2, 8, 5, 6), integers(8, 8, 3, 4), integers(2, 8, 5, 7), ((2, 1), (0, 3))
    convolve("wgrad", x, w.clone(), y, *padding, engines=[0, 1, 18, 20])
    convolve("dgrad", x, w, y, *padding, engines=[0, 50])


@finding
def uneven_wgrad_reads_past_its_operands():
    def between_nans(*shape):
        memory = nhwc(blank(3 * shape[0], *shape[1:], dtype=bfloat16))
        return memory[shape[0] : -shape[0]].copy_(integers(*shape))

    x, y = between_nans(2, 8, 6, 6), between_nans(2, 8, 5, 5)
    convolve("wgrad", x, nhwc(blank(8, 8, 4, 4, dtype=bfloat16)), y, (2, 2), (0, 0), engines=[0, 1, 20])


@finding
def filter_in_another_order():
    x, y = integers(2, 1, 6, 6), integers(2, 2, 5, 5)
    w = integers(2, 2, 2, 1).permute(2, 3, 0, 1)  # height, width, filter, channel in memory
    convolve("fprop", x, w, y.clone(), engines=[0, 1, 28])
    convolve("dgrad", x.clone(), w, y, engines=[0, 1, 25])
    convolve("wgrad", x, w, y, engines=[0, 1, 20])


@finding
def convolution_writes_into_gaps():
    for direction, dtype, engine in (("fprop", float16, 71), ("dgrad", float32, 78)):
        x_memory, y_memory = torch.ones(2, 256, dtype=dtype), torch.ones(2, 272, dtype=dtype)
        x, y = (memory[:, :240].view(2, 8, 5, 6) for memory in (x_memory, y_memory))
        convolve(direction, x, integers(8, 8, 3, 3, dtype=dtype), y, (1, 1), engines=[engine])
        gaps = (y_memory if direction == "fprop" else x_memory)[:, 240:]
        print(f"{direction}: {(gaps != 1).sum()} elements between the samples changed; expected none")


@finding
def dgrad_with_a_unit_axis():
    x = blank(80).as_strided((2, 8, 5, 1), (40, 1, 8, 1))
    convolve("dgrad", x, nhwc(integers(8, 8, 3, 1)), nhwc(integers(2, 8, 3, 1)), engines=[0, 78])


@finding
def fusion_into_a_channel_slice():
    x, w, bias, residual = (
        nhwc(integers(*shape)) for shape in ((2, 16, 5, 6), (16, 16, 3, 3), (1, 16, 1, 1), (2, 16, 5, 6))
    )

    def build(graph, x, w, bias, residual):
        return graph.relu(graph.add(graph.add(graph.conv_fprop(x, w, [1, 1], [1, 1], [1, 1]), bias), residual))

    expected = (F.conv2d(x.double(), w.double(), padding=1) + bias + residual).relu()
    check(build, [x, w, bias, residual], nhwc(blank(2, 32, 5, 6))[:, 16:], expected)


@finding
def infinity_becomes_zero():
    x, w = nhwc(torch.ones(2, 8, 7, 7, dtype=float16)), nhwc(torch.ones(8, 8, 3, 3, dtype=float16))
    x[0, :2, 3, 3] = inf
    w[:, 0] = -1
    for channel in (0, 1):
        one = x.clone()
        one[0, 1 - channel] = 1
        build = lambda graph, x, w: graph.conv_fprop(x, w, [1, 1], [1, 1], [1, 1])
        check(
            build,
            [one, w],
            torch.empty_like(x),
            F.conv2d(one.cpu().double(), w.cpu().double(), padding=1).to(x.device),
            engines=[0, 47],
        )


@finding
def rmsnorm_ignores_scale_strides():
    x, scale, epsilon = uniform(2, 8, 5, 6), nhwc(uniform(1, 8, 5, 6)), torch.zeros(1, 1, 1, 1, device="cpu")
    build = lambda graph, x, scale, eps: graph.rmsnorm(cudnn.norm_forward_phase.INFERENCE, x, scale, epsilon=eps)
    check(build, [x, scale, epsilon], torch.empty_like(x), F.rms_norm(x.double(), x.shape[1:]) * scale)


@finding
def stride_past_32_bits():
    memory = torch.full([2**31 + 512], nan, dtype=float16)
    x = memory.as_strided((2, 8, 5, 6), (2**31 + 256, 30, 6, 1)).copy_(integers(2, 8, 5, 6))
    convolve("fprop", x, integers(8, 8, 3, 3, dtype=float16), blank(2, 8, 3, 4, dtype=float16))


@finding
def eight_bit_convolutions():
    x, w = (integers(*shape, dtype=torch.float8_e5m2) for shape in ((2, 32, 8, 8), (32, 32, 3, 3)))
    for operands in ((x, w), (x, nhwc(w)), (nhwc(x), w)):
        convolve("fprop", *operands, blank(2, 32, 8, 8, dtype=float16), (1, 1))
    x, w = torch.full((2, 32, 8, 8), -128, dtype=torch.int8), torch.randint(-128, 128, (32, 32, 3, 3), dtype=torch.int8)
    convolve("fprop", x, w, blank(2, 32, 8, 8), (1, 1), compute=cudnn.data_type.INT32)
    y = nhwc(integers(2, 32, 8, 8, dtype=torch.int32))
    convolve("fprop", nhwc(x), nhwc(w), y, (1, 1), compute=cudnn.data_type.INT32)


@finding
def pointwise_of_rank_two():
    x = integers(3, 43)
    check(lambda graph, x: graph.relu(x), [x], blank(3, 43), x.relu())


@finding
def reduction_of_rank_three():
    x, memory = uniform(1, 3, 2).mT, torch.zeros(8)
    largest = lambda graph, x: graph.reduction(x, mode=cudnn.reduction_mode.AMAX)
    check(largest, [x], memory[:3].view(1, 3, 1).mT, x.abs().amax(1, True))
    x = uniform(2).as_strided((1, 2, 1), (2, 1, 2))
    total = lambda graph, x: graph.reduction(x, mode=cudnn.reduction_mode.ADD)
    check(total, [x], memory[4:5].view(1, 1, 1), x.sum())
    print(f"after the sum: {memory[5:].tolist()}; expected zeros")


@finding
def softmax_gradient_with_a_unit_axis():
    memory = torch.zeros(8)
    y, dy, dx = (flat.as_strided((1, 2, 2, 1), (4, 2, 1, 2)) for flat in (uniform(8, low=0), uniform(8), memory))
    legacy("SoftmaxBackward", 1, 1, 1.0, y, dy, 0.0, dx)
    report("dx", dx, y * (dy - (y * dy).sum(1, True)))
    print(f"after dx: {memory[4:].tolist()}; expected zeros")


@finding
def leaky_relu_slope_above_one():
    x = nhwc(integers(2, 16, 4, 8))
    check(lambda graph, x: graph.relu(x, negative_slope=3), [x], torch.empty_like(x), F.leaky_relu(x, 3))


@finding
def fused_relu_ignores_its_clips():
    a, b = integers(2, 24, 32, dtype=float16), integers(2, 32, 40, dtype=float16)
    build = lambda graph, a, b: graph.relu(graph.matmul(a, b), lower_clip=-0.5, upper_clip=1.5)
    check(build, [a, b], blank(2, 24, 40, dtype=float16), (a.double() @ b.double()).clamp(-0.5, 1.5))


@finding
def select_rounds_its_mask():
    a, b, mask = (nhwc(torch.full((2, 16, 4, 8), value)) for value in (1.0, 2.0, 0.25))
    check(lambda graph, *inputs: graph.binary_select(*inputs), [a, b, mask], torch.empty_like(a), a)


@finding
def swish_gradient_of_a_large_input():
    dy, x = (nhwc(torch.full((2, 16, 4, 8), value)) for value in (1.0, 1e8))
    check(lambda graph, dy, x: graph.swish_backward(dy, x), [dy, x], torch.empty_like(x), dy)
    swish = descriptor("Activation", "Activation", 6, 1, ctypes.c_double(0))
    ctypes.CDLL("libcudnn.so.9").cudnnSetActivationDescriptorSwishBeta(swish, ctypes.c_double(1))
    legacy("ActivationBackward", swish, 1.0, x, dy, x, 0.0, dx := torch.empty_like(x))
    report("legacy", dx, dy)


@finding
def fp32_attention_leaves_outputs():
    for heads, queries, size in ((8, 1, 128), (2, 16, 256)):
        q, k, v = uniform(1, heads, queries, size), uniform(1, 2, 64, size), uniform(1, 2, 64, size)
        for name in plans(forward_attention(0.1), [q, k, v], [o := torch.empty_like(q)]):
            print(f"q of {list(q.shape)}, {name}: {o.isnan().sum()} of {o.numel()} are unwritten; expected none")


@finding
def decoding_attention_varies():
    q, k, v = (2 * uniform(3, heads, length, 128, dtype=float16) for heads, length in ((8, 1), (2, 1031), (2, 1031)))
    outputs, results = [torch.empty_like(q), blank(3, 8, 1, 1)], {}
    build = lambda graph, *qkv: graph.sdpa(*qkv, attn_scale=0.09, generate_stats=True)
    for name in plans(build, [q, k, v], outputs, without=["NONDETERMINISTIC"], launches=500):
        results.setdefault(name, set()).add(str([tensor.tolist() for tensor in outputs]))
    print({name: len(distinct) for name, distinct in results.items()}, "distinct results in 500 launches; expected 1")


@finding
def attention_gradient_of_a_masked_row():
    q, k, v, do = (uniform(2, 2, length, 16, dtype=bfloat16) for length in (8, 24, 24, 8))
    bias, o, stats = torch.zeros(2, 1, 8, 1, dtype=bfloat16), torch.empty_like(q), blank(2, 2, 8, 1)
    bias[0, 0, 3] = -inf
    forward = lambda graph, *t: graph.sdpa(*t[:3], attn_scale=0.25, bias=t[3], generate_stats=True)
    print(
        next(plans(forward, [q, k, v, bias], [o, stats])),
        "saves",
        stats[0, 0, 3].item(),
        "and gives",
        o[0, 0, 3, 0].item(),
    )
    backward, outputs = (
        lambda graph, *t: graph.sdpa_backward(*t[:6], attn_scale=0.25, bias=t[6]),
        [q.clone(), k.clone(), v.clone()],
    )
    for name in plans(backward, [q, k, v, o, do, stats, bias], outputs):
        print(f"{name}: dq is {outputs[0][0, 0, 3, 0]}; expected 0 or NaN")


@finding
def fp8_amax_counts_padding_keys():
    """Every key scores -4, so a key of zeros that pads the tile would outweigh them."""
    fp8, one = torch.float8_e4m3fn, torch.ones(1, 1, 1, 1)
    for keys in (16, 40, 64, 96, 128, 140, 192, 256):
        q, k = torch.full((1, 1, 64, 128), 0.5).to(fp8), torch.full((1, 1, keys, 128), -0.25).to(fp8)
        v, do = uniform(1, 1, keys, 128, low=0, dtype=fp8), uniform(1, 1, 64, 128, low=0, dtype=fp8)
        o, stats = attention(q, k, v, 0.25)
        inputs = [q, k, v, o.to(fp8), do, stats.float(), *(one.clone() for _ in range(12))]
        gradients, amaxes = [torch.empty_like(each) for each in (q, k, v)], [one.clone() for _ in range(4)]
        for name in plans(lambda graph, *t: graph.sdpa_fp8_backward(*t, attn_scale=0.25), inputs, gradients + amaxes):
            for port, gradient, amax in zip(("dq", "dk", "dv"), gradients, amaxes, strict=False):
                largest = gradient.float().abs().max()
                print(f"{keys} keys, {name}: amax_{port} is {amax.item():.4g}; the largest of {port} is {largest:.4g}")


@finding
def attention_with_negative_scale():
    q, k, v = (uniform(2, 2, 9, 16, dtype=float16) for _ in range(3))
    check(forward_attention(-0.25), [q, k, v], torch.empty_like(q), attention(q, k, v, -0.25)[0])


@finding
def attention_gradient_with_broadcast_bias():
    q, k, v, do = (uniform(1, 1, length, 16, dtype=bfloat16) for length in (16, 160, 160, 16))
    for rows in (16, 1):
        bias = torch.full((1, 1, rows, 160), -4, dtype=bfloat16)
        bias[..., 140:150] = 0
        q64 = q.double().requires_grad_()
        o, stats = attention(q64, k, v, 0.25, bias.double())
        inputs = [q, k, v, o.detach().to(bfloat16), do, stats.detach().float(), bias]
        outputs = [torch.empty_like(tensor) for tensor in (q, k, v)]
        expected = torch.autograd.grad(o, q64, do.double())[0]
        for name in plans(lambda graph, *t: graph.sdpa_backward(*t[:6], attn_scale=0.25, bias=t[6]), inputs, outputs):
            report(f"bias of {rows} rows, {name}, dq", outputs[0], expected)


def lengths(*values):
    return torch.tensor(values, dtype=torch.int32).reshape(-1, 1, 1, 1)


def with_lengths(method, **options):
    """The last two inputs are the lengths."""
    return lambda graph, *t: getattr(graph, method)(
        *t[:-2], attn_scale=0.25, use_padding_mask=True, seq_len_q=t[-2], seq_len_kv=t[-1], **options
    )


@finding
def attention_reads_past_a_sequence():
    q, k, v, do = (uniform(1, 1, 32, 32, dtype=float16) for _ in range(4))
    q64 = q.double().requires_grad_()
    o, stats = attention(q64, k[:, :, :9], v[:, :, :9], 0.25)
    dq = torch.autograd.grad(o, q64, do.double())[0]
    for padding in (0, nan):
        v[:, :, 9:] = padding
        print(f"v is {padding} past its length")
        forward = with_lengths("sdpa", generate_stats=False)
        check(forward, [q, k, v, lengths(32), lengths(9)], torch.empty_like(q), o.detach())
        inputs = [q, k, v, o.detach().half(), do, stats.detach().float(), lengths(32), lengths(9)]
        outputs = [torch.empty_like(q) for _ in range(3)]
        for name in plans(with_lengths("sdpa_backward"), inputs, outputs):
            report(f"{name}, dq", outputs[0], dq)


@finding
def attention_without_keys_is_unwritten():
    q, o = uniform(2, 1, 32, 32, dtype=float16), blank(2, 1, 32, 32, dtype=float16)
    inputs = [q, q, q, lengths(32, 32), lengths(0, 32)]
    for name in plans(with_lengths("sdpa", generate_stats=False), inputs, [o], launches=2):
        print(f"{name}: {(o[0].view(torch.int16) == blank(1, dtype=float16).view(torch.int16)).sum()} unwritten")


@finding
def extremes_start_finite():
    x, y = nhwc(torch.full((1, 4, 2, 2), -inf)), nhwc(blank(1, 4, 1, 1))
    legacy("PoolingForward", max_pooling(2), 1.0, x, 0.0, y)
    report("max pooling", y, x.max())
    for mode in (0, 3):  # the second is the deterministic one
        legacy("PoolingBackward", max_pooling(2, mode), 1.0, y, torch.ones_like(y), x, 0.0, dx := torch.empty_like(x))
        report("its gradient's sum", dx.sum(), torch.tensor(4))
    minimum, scratch = descriptor("ReduceTensor", "ReduceTensor", 2, 0, 1, 0, 0), torch.empty(1024)
    workspace = (None, ctypes.c_size_t(0), ctypes.c_void_p(scratch.data_ptr()), ctypes.c_size_t(4096))
    legacy("ReduceTensor", minimum, *workspace, 1.0, -x, 0.0, y)
    report("minimum", y, -x.max())


# Precision that is lost without a numerical note to say so


@finding
def wgrad_bf16_partial_sums():
    x, w, y = (nhwc(integers(n, 32, size, size, dtype=bfloat16)) for n, size in ((8, 28), (32, 3), (8, 28)))
    convolve("wgrad", x, w, y, (1, 1), engines=[0, 17, 47], without=LOSSY, each=4)


@finding
def wgrad_transform_without_a_note():
    x, w, y = integers(8, 32, 28, 28), blank(32, 32, 3, 3), integers(8, 32, 28, 28)
    convolve("wgrad", x, w, y, (1, 1), engines=[0, 17], without=(*LOSSY, "TENSOR_CORE"))
    x, w, y = integers(2, 16, 10, 10), blank(16, 16, 5, 5), integers(2, 16, 10, 10)
    convolve("wgrad", x, w, y, (2, 2), engines=[17], without=(*LOSSY, "TENSOR_CORE"))


@finding
def gradients_sum_in_fp16():
    x, y = (nhwc(uniform(8, 8, 24, 24, low=0.5, dtype=float16)) for _ in range(2))
    convolve("wgrad", x, nhwc(blank(8, 1, 3, 3, dtype=float16)), y, (1, 1), engines=[0, 61], without=LOSSY)
    w, y = uniform(2, 1, 65, 65, low=0.5, dtype=float16), uniform(1, 2, 66, 66, low=0.5, dtype=float16)
    convolve("dgrad", blank(1, 2, 2, 2, dtype=float16), w, y, (64, 64), engines=[0, 2], without=LOSSY)
    w, y = uniform(1, 2, 1, 2, dtype=float16), uniform(2, 1, 43, 3, dtype=float16)
    convolve("dgrad", blank(2, 2, 43, 4, dtype=float16), w, y, engines=[0, 2], without=LOSSY)


@finding
def split_sums_are_rounded():
    for dtype in (float16, bfloat16):
        x, y = nhwc(uniform(1, 32, 512, 32, dtype=dtype)), nhwc(uniform(1, 3, 512, 32, dtype=dtype))
        convolve("wgrad", x, nhwc(blank(3, 32, 1, 1, dtype=dtype)), y, engines=[0, 62], without=LOSSY, each=3)
        w, y = uniform(4104, 8, 1, 1, low=0.5, dtype=dtype), uniform(1, 4104, 2, 2, low=0.5, dtype=dtype)
        convolve("dgrad", blank(1, 8, 2, 2, dtype=dtype), w, y, engines=[0, 63], without=LOSSY, each=3)
    x, w = uniform(1, 4103, 1, 2, low=0.5, dtype=float16), uniform(3, 4103, 1, 1, low=0.5, dtype=float16)
    y = blank(1, 3, 1, 2, dtype=float16)
    for _ in range(4):  # there are only six sums
        convolve("fprop", x.uniform_(0.5, 1), w, y, engines=[0, 58], without=LOSSY, each=3)


@finding
def matmul_tf32_without_a_note():
    a, b = torch.full((1, 64, 64), 1 + 2**-12), torch.eye(64)[None]
    check(lambda graph, a, b: graph.matmul(a, b), [a, b], blank(1, 64, 64), a, without=(*LOSSY, "TENSOR_CORE"))


@finding
def fp8_sums_are_short():
    a, b = (uniform(1, 32, 256, low=-200, high=200, dtype=torch.float8_e5m2) for _ in range(2))
    check(
        lambda graph, a, b: graph.matmul(a, b), [a, b.mT], blank(1, 32, 32), a.double() @ b.double().mT, without=LOSSY
    )


@finding
def approximate_functions():
    x = nhwc(uniform(2, 16, 8, 8, low=-4, high=4))
    for name, expected, reach in (("tanh", x.double().tanh(), 1), ("sin", (x * 256).double().sin(), 256)):
        print(name)
        check(lambda graph, x: getattr(graph, name)(x), [x * reach], torch.empty_like(x), expected)  # noqa: B023


@finding
def max_pooling_gradient_sums_in_fp16():
    x, y = torch.zeros(1, 1, 127, 127, dtype=float16), torch.ones(1, 1, 64, 64, dtype=float16)
    x[0, 0, 63, 63] = 1  # the maximum of every window
    legacy("PoolingBackward", max_pooling(64), 1.0, y, y, x, 0.0, dx := torch.empty_like(x))
    report("dx", dx, x * 4096)


@finding
def softmax_rounds_twice():
    x = uniform(4, 1000, 1, 1, dtype=bfloat16)
    legacy("SoftmaxForward", 1, 1, 1.0, x, 0.0, y := torch.empty_like(x))
    report("y", y, x.double().softmax(1))


# Crashes, and launches that fail


@finding
def unaligned_attention():
    q, k, v, o = (unaligned(uniform(2, 2, 16, 16)) for _ in range(4))
    check(forward_attention(0.25), [q, k, v], o, attention(q, k, v, 0.25)[0])


@finding
def unaligned_attention_output():
    q, memory = uniform(2, 2, 16, 16, dtype=float16), torch.zeros(1025, dtype=float16)
    for name in plans(forward_attention(0.25), [q, q, q], [memory[1:].view(q.shape)], engines=[9]):
        print(f"{name}: the element before o is {memory[0]}; expected 0", flush=True)


@finding
def unaligned_attention_gradient():
    q, k, v, o, do, *outputs = (unaligned(uniform(2, 2, 16, 16, dtype=float16)) for _ in range(8))
    print(*plans(lambda graph, *t: graph.sdpa_backward(*t), [q, k, v, o, do, uniform(2, 2, 16, 1)], outputs))


@finding
def unaligned_wgrad():
    x, y = (unaligned(nhwc(integers(2, 8, 5, 6))) for _ in range(2))
    convolve("wgrad", x, nhwc(blank(8, 8, 3, 3)), y, (1, 1), engines=[67], each=9)


@finding
def unaligned_legacy_batchnorm():
    x, y = (unaligned(uniform(2, 8, 5, 6, dtype=float16)) for _ in range(2))
    scale, rest = uniform(1, 8, 1, 1), (ctypes.c_double(0), None, None, ctypes.c_double(1e-5), None, None)
    legacy("BatchNormalizationForwardTraining", 1, 1.0, 0.0, x, y, scale, ctypes.c_void_p(scale.data_ptr()), *rest)
    torch.cuda.synchronize()


@finding
def unaligned_batchnorm_scale():
    x, scale, epsilon = (
        uniform(1, 4, 1, 2),
        unaligned(uniform(1, 4, 1, 1)),
        torch.full((1, 1, 1, 1), 1e-5, device="cpu"),
    )
    build = lambda graph, x, scale, bias, eps: graph.batchnorm(x, scale, bias, None, None, eps, None)
    print(*plans(build, [x, scale, scale.clone(), epsilon], [x.clone(), scale.clone(), scale.clone()]))


@finding
def unaligned_matmul():
    a, b, c = (unaligned(integers(2, 16, 16, dtype=bfloat16)) for _ in range(3))
    check(lambda graph, a, b: graph.matmul(a, b), [a, b], c, a.double() @ b.double(), engines=[0])


@finding
def axes_past_65535():
    x, y, q = integers(65543, 8, 1, 2), integers(65543, 8, 1, 1), uniform(65543, 1, 2, 8, dtype=float16)
    wide, pooled = uniform(2, 65544, 2, 2, dtype=bfloat16), uniform(2, 65544, 1, 1, dtype=bfloat16)
    for name, launch in {
        "fprop": lambda: convolve("fprop", x, integers(8, 8, 1, 2), y.clone(), engines=[71]),
        "wgrad": lambda: convolve("wgrad", x.bfloat16(), blank(8, 8, 1, 2).bfloat16(), y.bfloat16(), engines=[70]),
        "attention": lambda: list(plans(forward_attention(1.0), [q, q, q], [q.clone()])),
        "pooling": lambda: legacy("PoolingBackward", max_pooling(2), 1.0, pooled, pooled, wide, 0.0, wide.clone()),
    }.items():
        try:
            launch()
        except RuntimeError as error:
            print(f"{name}: {str(error).split()[-1]}; expected a result or a refusal")


@finding
def empty_batchnorm():
    x, channels, epsilon = blank(2, 8, 0, 4), blank(1, 8, 1, 1), torch.full((1, 1, 1, 1), 1e-5, device="cpu")
    build = lambda graph, x, scale, bias, eps: graph.batchnorm(x, scale, bias, None, None, eps, None)
    print(*plans(build, [x, channels, channels, epsilon], [x, channels, channels]))


@finding
def attention_gradient_without_keys():
    q, k = blank(2, 2, 16, 16, dtype=float16), blank(2, 2, 0, 16, dtype=float16)
    print(*plans(lambda graph, *t: graph.sdpa_backward(*t), [q, k, k, q, q, blank(2, 2, 16, 1)], [q, k, k]))


# Invalid graphs that run


@finding
def shapes_that_do_not_broadcast():
    x = nhwc(integers(2, 16, 4, 8))
    print("relu into a shorter output:", *plans(lambda graph, x: graph.relu(x), [x], [nhwc(blank(2, 16, 4, 7))]))
    a, bias = integers(1, 16, 16), integers(1, 1, 15)
    build = lambda graph, a, b, bias: graph.add(graph.matmul(a, b), bias)
    print("15 biases for 16 columns:", *plans(build, [a, a, bias], [blank(1, 16, 16)]))


@finding
def three_strides_for_two_axes():
    build = lambda graph, x, w: graph.conv_fprop(x, w, [0, 0], [1, 1, 1], [1, 1])
    print(*plans(build, [integers(2, 8, 5, 5), integers(8, 8, 1, 1)], [blank(2, 8, 5, 5)], engines=[0]))


@finding
def invalid_pooling():
    x = integers(2, 8, 8, 8)
    legacy("PoolingForward", max_pooling(9), 1.0, x, 0.0, blank(2, 8, 1, 1))
    print("a window wider than the input ran")
    negative = descriptor("Pooling", "PoolingNd", 0, 1, 2, ints(2, 2), ints(-1, -1), ints(2, 2))
    legacy("PoolingForward", negative, 1.0, x, 0.0, blank(2, 8, 3, 3))
    print("negative padding ran")


@finding
def invalid_attention():
    q, short = uniform(2, 2, 16, 16, dtype=float16), uniform(2, 2, 15, 16, dtype=float16)
    build = lambda graph, *qkv: graph.sdpa(*qkv, generate_stats=False, diagonal_band_left_bound=0)
    print("a window of no keys:", *plans(build, [q, q, q], [torch.empty_like(q)]))
    inputs, outputs = [q, q, q, short, q, uniform(2, 2, 16, 1)], [torch.empty_like(q) for _ in range(3)]
    print("o shorter than do:", *plans(lambda graph, *t: graph.sdpa_backward(*t), inputs, outputs))


def grouped_matmul(mode, offsets, index=None):
    token, weight = integers(1, 200, 64, dtype=float16), integers(4, 32, 64, dtype=float16).mT
    inputs = [token, weight, torch.tensor(offsets).int().view(4, 1, 1)]
    inputs += [] if index is None else [index.int().view(1, -1, 1)]
    experts = torch.bucketize(torch.arange(200), torch.tensor(sorted(offsets)[1:]), right=True)
    expected = (token[0] if index is None else token[0, index])[:, None].double() @ weight[experts].double()
    chosen = getattr(cudnn.moe_grouped_matmul_mode, mode)
    build = lambda graph, *tensors: graph.moe_grouped_matmul(*tensors, mode=chosen, top_k=1, compute_data_type=FLOAT)
    check(build, inputs, blank(1, 200, 32, dtype=float16), expected)


@finding
def grouped_matmul_gather():
    grouped_matmul("NONE", [0, 64, 128, 160])
    grouped_matmul("GATHER", [0, 64, 128, 160], torch.randperm(200))


@finding
def grouped_matmul_offsets_fall():
    grouped_matmul("NONE", [0, 128, 64, 160])


@finding
def grouped_matmul_without_token_ks():
    grouped_matmul("SCATTER", [0, 64, 128, 160], torch.randperm(200))


if __name__ == "__main__":
    if len(sys.argv) == 2:
        torch.manual_seed(0)
        torch.set_default_device("cuda")
        FINDINGS[sys.argv[1]]()
    else:
        for name in sys.argv[1:] or FINDINGS:
            print(f"== {name}", flush=True)
            if status := subprocess.run([sys.executable, __file__, name]).returncode:
                print(f"the process ended with status {status}", flush=True)
