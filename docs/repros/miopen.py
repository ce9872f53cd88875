"""The MIOpen findings, without opmatrix. Usage: python miopen.py [FINDING...]; each runs in a process of its own.

Needs NumPy, hip-python and libMIOpen under ROCM_PATH. With no GPU, use the Python that `make test-miopen` sets up.
"""

import ctypes
import os
import subprocess
import sys
from ctypes import byref, c_bool, c_double, c_float, c_size_t, c_uint64, c_void_p

import numpy as np
from hip import hip

library = ctypes.CDLL(os.environ.get("ROCM_PATH", "/opt/rocm") + "/lib/libMIOpen.so.1")
ONE, ZERO = byref(c_float(1)), byref(c_float(0))
EPSILON, SPATIAL = c_double(1e-5), 1
SIGMOID, RELU, SOFTPLUS, CLIPPED_RELU, CLAMP = 1, 3, 4, 7, 10
# Each type's number, and the NumPy type that holds its bits.
FP16, FP32, BF16, FP64 = (0, np.float16), (1, np.float32), (5, np.uint16), (6, np.float64)
INT8, FP8, INT32, INT64 = (3, np.int8), (7, np.uint8), (2, np.int32), (9, np.int64)
NHWC = (0, 2, 3, 1)
rng = np.random.default_rng(0)
FINDINGS = {}


def finding(function):
    FINDINGS[function.__name__] = function
    return function


def call(name, *arguments):
    if status := getattr(library, "miopen" + name)(*arguments):
        sys.exit(f"miopen{name} gave status {status}")


def create(kind, *arguments):
    made = c_void_p()
    call("Create" + kind, byref(made), *arguments)
    return made


def ints(*values):
    return (ctypes.c_int * len(values))(*values)


class Tensor:
    """Values on the device, with their axes stored in `order`. Unpacks to its descriptor and pointer."""

    def __init__(self, values, order=None, dtype=FP32):
        self.dtype, order = dtype, order or range(np.ndim(values))
        if dtype == BF16:
            values = np.float32(values).view(np.uint32) >> 16
        self.stored = np.ascontiguousarray(np.transpose(values, order), dtype[1])
        self.view = self.stored.transpose(np.argsort(order))
        self.pointer = c_void_p(int(hip.hipMalloc(self.stored.nbytes + 2**16)[1]))
        hip.hipMemcpy(self.pointer.value, self.stored, self.stored.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice)
        self.descriptor = create("TensorDescriptor")
        self.describe(self.view.shape, [stride // self.view.itemsize for stride in self.view.strides])

    def describe(self, shape, strides):
        call("SetTensorDescriptor", self.descriptor, self.dtype[0], len(shape), ints(*shape), ints(*strides))
        return self

    def __iter__(self):
        return iter((self.descriptor, self.pointer))

    def read(self):
        hip.hipDeviceSynchronize()
        hip.hipMemcpy(self.stored, self.pointer.value, self.stored.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost)
        return (self.view.astype(np.uint32) << 16).view(np.float32) if self.dtype == BF16 else self.view.copy()


def unwritten(shape, order=None, dtype=FP32):
    return Tensor(np.full(shape, np.nan), order, dtype)


def per_channel(x, *values):
    return [Tensor(np.full((1, x.shape[1], *[1] * (x.ndim - 2)), value)) for value in values]


def pointers(*tensors):
    return [tensor.pointer for tensor in tensors]


def normalized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def compare(got, expected):
    wrong = ~np.isclose(got, expected, rtol=1e-2, atol=1e-2, equal_nan=True)
    first = np.unravel_index(wrong.argmax(), wrong.shape)
    print(f"{wrong.sum()} of {wrong.size} wrong; got {got[first]:g}, expected {np.asarray(expected)[first]:g}")


def report(got, exact):
    """For a result that is imprecise, not wrong: its first value, beside the exact one."""
    print(f"got {got.flat[0]:.6g}, exact {exact:.6g}")


def batchnorm_inference(x, y, scale=1):
    scale, bias, mean, variance = per_channel(x.view, scale, 0, 0, 1)
    rest = (*scale, *pointers(bias, mean, variance), EPSILON)
    call("BatchNormalizationForwardInference", handle, SPATIAL, ONE, ZERO, *x, *y, *rest)
    return y.read()


def batchnorm_backward(x, dy, dx, saved=(None, None)):
    """Gives dscale and dbias."""
    scale, dscale, dbias = per_channel(dy.view, 1, np.nan, np.nan)
    tensors = (*x, *dy, *dx, *scale, *pointers(dscale, dbias))
    call("BatchNormalizationBackward", handle, SPATIAL, ONE, ZERO, ONE, ZERO, *tensors, EPSILON, *saved)
    return dscale.read().ravel(), dbias.read().ravel()


def batchnorm_training(x, x_order=None, y_order=None, dtype=FP32):
    y, (scale, bias) = unwritten(x.shape, y_order, dtype), per_channel(x, 1, 0)
    rest = (*scale, bias.pointer, c_double(0), None, None, EPSILON, None, None)
    call("BatchNormalizationForwardTraining", handle, SPATIAL, ONE, ZERO, *Tensor(x, x_order, dtype), *y, *rest)
    compare(y.read(), normalized(x, (0, *range(2, x.ndim))))


def layernorm(x, order=None):
    y, (mean, inverse) = unwritten(x.shape), (unwritten(x.shape[:1]) for _ in range(2))
    weights = (*Tensor(np.ones(x.shape[1:])), *Tensor(np.zeros(x.shape[1:])))
    call("LayerNormForward", handle, 1, *Tensor(x, order), *weights, c_float(1e-5), 1, *y, *mean, *inverse)
    compare(y.read(), normalized(x, tuple(range(1, x.ndim))))


def groupnorm(x, order=None, dtype=FP32, other_type=None, channels=None):
    """Each of x's channels is a group. The other tensors have `other_type`, and the weights `channels` elements."""
    other_type, channels = other_type or dtype, channels or x.shape[1]
    y, mean, inverse = unwritten(x.shape, order, dtype), *(unwritten(x.shape[:2], None, other_type) for _ in range(2))
    weights = (*Tensor(np.ones(channels), dtype=other_type), *Tensor(np.zeros(channels), dtype=other_type))
    parameters = (c_uint64(x.shape[1]), c_float(1e-5))
    call("GroupNormForward", handle, 1, *Tensor(x, order, dtype), *weights, *parameters, *y, *mean, *inverse)
    return y.read()


def layernorm_bias_gradient(dy, dtype=FP32):
    rows, width = dy.shape
    x, scale, mean, inverse = (Tensor(np.ones(shape), dtype=dtype) for shape in (dy.shape, width, rows, rows))
    dx, dscale, dbias = (unwritten(shape, dtype=dtype) for shape in (dy.shape, width, width))
    inputs = (*Tensor(dy, dtype=dtype), *x, *scale, *mean, *inverse)
    call("LayerNormBackward", handle, 1, unwritten(2**20).pointer, c_size_t(2**22), *inputs, 1, *dx, *dscale, *dbias)
    return dbias.read()


def softmax(x, algorithm, order=None, dtype=FP32):
    y = unwritten(x.shape, order, dtype)
    call("SoftmaxForward_V2", handle, ONE, *Tensor(x, order, dtype), ZERO, *y, algorithm, 1)
    return y.read()


def activation_descriptor(mode, alpha=0, beta=0):
    descriptor = create("ActivationDescriptor")
    call("SetActivationDescriptor", descriptor, mode, c_double(alpha), c_double(beta), c_double(0))
    return descriptor


def activation(mode, alpha, x, y_order=None, dtype=FP32):
    y = unwritten(x.shape, y_order, dtype)
    call("ActivationForward", handle, activation_descriptor(mode, alpha), ONE, *Tensor(x, dtype=dtype), ZERO, *y)
    return y.read()


def fusion(source, result, *ops):
    """Each op is its kind for CreateOp, its settings, its kind for SetOpArgs, and its arguments."""
    plan, arguments = create("FusionPlan", 0, source.descriptor), create("OperatorArgs")
    for kind, settings, setter, values in ops:
        call("CreateOp" + kind, plan, byref(op := c_void_p()), *settings)
        call("SetOpArgs" + setter, arguments, op, ONE, ZERO, *values)
    call("CompileFusionPlan", handle, plan)
    call("ExecuteFusionPlan", handle, plan, *source, *result, arguments)
    return result.read()


FUSED_RELU = ("ActivationForward", [RELU], "ActivForward", [c_double(0)] * 3)


def convolution(groups=1):
    descriptor = create("ConvolutionDescriptor")
    call("InitConvolutionNdDescriptor", descriptor, 2, ints(0, 0), ints(1, 1), ints(1, 1), 0)
    call("SetConvolutionGroupCount", descriptor, groups)
    return descriptor


def pooling(mode, window, padding, stride):
    descriptor = create("PoolingDescriptor")
    call("SetNdPoolingDescriptor", descriptor, mode, len(window), ints(*window), ints(*padding), ints(*stride))
    call("SetPoolingIndexType", descriptor, 2)
    call("SetPoolingWorkSpaceIndexMode", descriptor, 1)
    return descriptor


class Argument(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint), ("descriptor", c_void_p), ("buffer", c_void_p))


def attention(q, k, v, scale=1, bias=None, causal=False, order=None):
    """Compares the first forward solution with NumPy. The numbers are those of miopenTensorArgumentId_t."""
    o, rows, mask = unwritten(q.shape, order), (*q.shape[:3], 1), ctypes.c_int(causal)
    tensors = {4: Tensor(k, order), 5: Tensor(q, order), 6: Tensor(v, order), 16: o}
    tensors |= {19: unwritten(rows), 20: unwritten(rows)} | ({} if bias is None else {36: Tensor(bias)})
    for number in (*range(7, 16), 17, 18):  # every scale is 1; dropout and the amax outputs are 0
        tensors[number] = Tensor(np.full((1, 1, 1, 1), number < 13))
    call("SetMhaDescriptor", descriptor := create("MhaDescriptor"), c_float(scale))
    problem, solution, count, size = create("MhaProblem", descriptor, 0), c_void_p(), c_size_t(), c_size_t()
    for number, tensor in tensors.items():
        call("SetProblemTensorDescriptor", problem, number, tensor.descriptor)
    call("FindSolutions", handle, problem, None, byref(solution), byref(count), c_size_t(1))
    call("GetSolutionWorkspaceSize", solution, byref(size))
    arguments = [(number, None, tensor.pointer) for number, tensor in tensors.items()]
    array = (Argument * (len(arguments) + 1))(*arguments, (2**31 + 1, None, ctypes.addressof(mask)))
    call("RunSolution", handle, solution, c_size_t(len(array)), array, unwritten(size.value).pointer, size)
    if k.shape != v.shape:
        print("accepted k of", k.shape, "with v of", v.shape)
        return
    weights = np.exp(scale * q @ k.swapaxes(2, 3) + (0 if bias is None else bias))
    weights = np.tril(weights) if causal else weights
    compare(o.read(), weights / weights.sum(3, keepdims=True) @ v)


def reduce_rows(op, x, dtype=FP32):
    """With miopenReduceTensor, computing in fp32, or in fp64 if that is x's type."""
    compute, number = (FP64, c_double) if dtype == FP64 else (FP32, c_float)
    one, zero = byref(number(1)), byref(number(0))
    y, descriptor = unwritten((len(x), 1), dtype=dtype), create("ReduceTensorDescriptor")
    call("SetReduceTensorDescriptor", descriptor, op, compute[0], 1, 0, 0)
    workspace = (unwritten(2**16).pointer, c_size_t(2**18))
    call("ReduceTensor", handle, descriptor, None, c_size_t(0), *workspace, one, *Tensor(x, dtype=dtype), zero, *y)
    return y.read()


def reduce_calculation(op, x):
    """Along axis 0, with MIOPEN_REDUCE_CALCULATION_PROPAGATE_NAN."""
    y, workspace = unwritten(x.shape[1:]), unwritten(4096).pointer
    call("ReduceCalculationForward", handle, 1, workspace, c_size_t(4096), *Tensor(x), 0, op, *y)
    return y.read()


def reduce_extreme(x, order=None):
    """The maximum along axis 1."""
    y, indices = (unwritten(x[:, 0].shape) for _ in range(2))
    strides = ints(*(stride // 4 for stride in y.view.strides))
    call("SetTensorDescriptor", indices.descriptor, 2, y.view.ndim, ints(*y.view.shape), strides)
    call("ReduceExtremeForward", handle, *Tensor(x, order), 1, 4, *y, *indices)
    compare(y.read(), x.max(1))


@finding
def attention_ignores_the_causal_mask():
    attention(*rng.normal(size=(3, 1, 2, 8, 4)), causal=True)


@finding
def attention_subtracts_the_bias():
    attention(*rng.normal(size=(3, 1, 2, 8, 4)), bias=rng.normal(size=(1, 2, 8, 8)))


@finding
def attention_takes_every_shape_from_k():
    attention(rng.normal(size=(1, 2, 8, 4)), *rng.normal(size=(2, 1, 2, 5, 4)))


@finding
def attention_ignores_strides():
    attention(*rng.normal(size=(3, 1, 2, 8, 4)), order=(0, 2, 1, 3))


@finding
def attention_keeps_its_first_scale():
    qkv = rng.normal(size=(3, 1, 2, 8, 4))
    for scale in (1, 0.5):  # the first is right
        attention(*qkv, scale)


@finding
def product_is_always_zero():
    compare(reduce_calculation(1, np.full((3, 4), 2)), np.full(4, 8))


@finding
def sum_drops_nan():
    compare(reduce_calculation(2, np.array([[1, 1], [np.nan, np.nan]])), np.full(2, np.nan))


@finding
def reduce_extreme_forgets_strides():
    for order in (None, NHWC):  # the first is right, and the second alone is refused
        reduce_extreme(rng.normal(size=(2, 8, 5, 6)), order)


@finding
def reduce_extreme_drops_nan():
    reduce_extreme(np.array([[[1, 1], [np.nan, np.nan]]]))


@finding
def maximum_of_minus_infinity():
    compare(reduce_rows(3, np.full((2, 8), -np.inf)), np.full((2, 1), -np.inf))


@finding
def bf16_reduction_does_not_compile():
    reduce_rows(0, np.ones((2, 8)), BF16)


@finding
def fp16_sum_over_several_blocks():
    x = np.ones((2, 16384))
    x[:, 8192:], x[:, 0] = -1, 1.25
    report(reduce_rows(0, x, FP16), 0.25)


@finding
def fp64_norm2_takes_an_fp32_root():
    print(f"got {reduce_rows(7, np.ones((2, 2)), FP64)[0, 0]:.15f}, exact {2**0.5:.15f}")


@finding
def bias_gradient_in_nhwc():
    dy, db = rng.normal(size=(2, 8, 5, 6)), unwritten((1, 8, 1, 1))
    call("ConvolutionBackwardBias", handle, ONE, *Tensor(dy, NHWC), ZERO, *db)
    compare(db.read().ravel(), dy.sum((0, 2, 3)))


@finding
def batchnorm_backward_odd_planes():
    for shape, dtype in (((3, 5, 33, 37), FP32), ((3, 5, 7, 9), FP16)):
        x, dy = (Tensor(each, dtype=dtype) for each in rng.normal(size=(2, *shape)))
        compare(batchnorm_backward(x, dy, unwritten(shape, dtype=dtype))[1], dy.read().sum((0, 2, 3), float))


@finding
def nhwc_batchnorm_of_12_channels():
    """Training, then the gradient. 16 channels are right."""
    for channels, dtype in ((16, FP16), (12, FP16), (12, BF16), (116, FP16)):
        values = rng.integers(-4, 5, (2, 8, channels, 7, 7)).astype(float)
        batchnorm_training(values[0], NHWC, NHWC, dtype)
        x, dy, dx = (Tensor(each, NHWC, dtype) for each in (*values, values[0]))
        _, dbias = batchnorm_backward(x, dy, dx, pointers(*per_channel(x.view, 0, 1)))
        compare(dbias, values[1].sum((0, 2, 3)))


@finding
def batchnorm_inference_of_one_channel():
    x, y = Tensor(np.ones((2, 1, 5, 6)), NHWC), unwritten((2, 1, 5, 6))
    compare(batchnorm_inference(x.describe((2, 1, 5, 6), (30, 1, 6, 1)), y), x.read())


@finding
def nhwc_batchnorm_hides_infinity():
    x = rng.normal(size=(4, 8, 6, 6))
    x[0, :, 0, 1] = np.inf
    with np.errstate(invalid="ignore"):
        batchnorm_training(x, NHWC, NHWC)


@finding
def nhwc_batchnorm_takes_nan_for_no_variance():
    x = rng.normal(size=(4, 8, 6, 6))
    x[0, :, 0, 1] = np.nan
    scale, bias, mean, inverse = per_channel(x, 1, 0, 0, 0)
    rest = (*scale, bias.pointer, c_double(0), None, None, EPSILON, *pointers(mean, inverse))
    call("BatchNormalizationForwardTraining", handle, SPATIAL, ONE, ZERO, *Tensor(x, NHWC), *Tensor(x, NHWC), *rest)
    compare(inverse.read().ravel(), np.full(8, np.nan))


@finding
def batchnorm_training_odd_planes():
    x = rng.normal(size=(1, 4, 65, 65))
    x[:, 1::2] += 100  # so that a value read from the next channel shows
    batchnorm_training(x)


@finding
def batchnorm_unit_axis_stride():
    x = rng.normal(size=(2, 8, 5, 1))
    batchnorm_training(x, (0, 2, 1, 3), (0, 2, 1, 3))  # NHWC, with a stride of 1 for W


@finding
def batchnorm_ndhwc():
    batchnorm_training(rng.normal(size=(2, 8, 4, 4, 4)), (0, 2, 3, 4, 1), (0, 2, 3, 4, 1))


@finding
def batchnorm_large_mean():
    batchnorm_training((rng.normal(size=(4, 8, 6, 6)) + 4096).astype(np.float32).astype(float))


@finding
def layernorm_large_mean():
    layernorm((rng.normal(size=(6, 72)) + 4096).astype(np.float32).astype(float))


@finding
def bf16_layernorm_truncates():
    x, y, scale, bias, mean, inverse = (
        Tensor(each, dtype=BF16) for each in ([[1, -1]], [[0, 0]], [1, 1], [0, 0], [0], [0])
    )
    call("LayerNormForward", handle, 1, *x, *scale, *bias, c_float(1e-5), 1, *y, *mean, *inverse)
    report(y.read(), (1 + 1e-5) ** -0.5)


@finding
def bf16_batchnorm_truncates():
    x, y = (Tensor(np.ones((2, 8, 4, 4)), dtype=BF16) for _ in range(2))
    report(batchnorm_inference(x, y), (1 + 1e-5) ** -0.5)


@finding
def bf16_layernorm_bias_gradient():
    report(layernorm_bias_gradient(np.full((4104, 32), 0.75), BF16), 4104 * 0.75)


@finding
def layernorm_gradient_misses_the_last_block():
    compare(layernorm_bias_gradient(np.ones((3, 300))), np.full(300, 3))


@finding
def rmsnorm_gradient_misses_the_last_block():
    dy, x, scale, inverse = (Tensor(np.ones(shape)) for shape in ((3, 300), (3, 300), 300, 3))
    dx, dscale = unwritten((3, 300)), unwritten(300)
    call("T5LayerNormBackward", handle, 5, None, c_size_t(0), *dy, *x, *scale, *inverse, *dx, *dscale)
    compare(dscale.read(), np.full(300, 3))


@finding
def fp16_layernorm_ignores_the_type_of_mean():
    x, y, weight = (Tensor(np.ones(shape), dtype=FP16) for shape in ((4, 8), (4, 8), 8))
    mean, inverse = unwritten(4), unwritten(4)
    call("LayerNormForward", handle, 1, *x, *weight, *weight, c_float(1e-5), 1, *y, *mean, *inverse)
    compare(mean.read(), np.ones(4))


@finding
def fp16_rmsnorm_ignores_the_type_of_scale():
    x, y, inverse = (Tensor(np.ones(shape), dtype=FP16) for shape in ((4, 8), (4, 8), 4))
    call("T5LayerNormForward", handle, 5, *x, *Tensor(np.ones(8)), c_float(1e-5), *y, *inverse)
    compare(y.read(), np.ones((4, 8)))


@finding
def bf16_rmsnorm_ignores_the_type_of_inv_rms():
    x, y, scale = (Tensor(np.ones(shape), dtype=BF16) for shape in ((1, 8), (1, 8), 8))
    call("T5LayerNormForward", handle, 5, *x, *scale, c_float(1e-5), *y, *(inverse := unwritten(1)))
    compare(inverse.read(), np.ones(1))


@finding
def fp64_layernorm_does_not_compile():
    x, y, weight, mean = (Tensor(np.ones(shape), dtype=FP64) for shape in ((4, 8), (4, 8), 8, 4))
    call("LayerNormForward", handle, 1, *x, *weight, *weight, c_float(1e-5), 1, *y, *mean, *mean)


@finding
def batchnorm_ignores_strides():
    batchnorm_training(rng.normal(size=(2, 8, 5, 6)), None, NHWC)


@finding
def batch_innermost():
    """Batchnorm training and inference, layernorm and softmax, with both tensors in CHWN."""
    x, chwn = rng.normal(size=(2, 8, 5, 6)), (1, 2, 3, 0)
    batchnorm_training(x, chwn, chwn)
    y, scale = unwritten(x.shape, chwn), np.arange(8).reshape(8, 1, 1)
    compare(batchnorm_inference(Tensor(x, chwn), y, scale), x * scale)
    weights, statistics = (*Tensor(np.ones(240)), *Tensor(np.zeros(240))), (*unwritten(2), *unwritten(2))
    call("LayerNormForward", handle, 1, *Tensor(x, chwn), *weights, c_float(1e-5), 1, *y, *statistics)
    compare(y.read(), normalized(x, (1, 2, 3)))
    compare(softmax(x, 1, chwn), np.exp(x) / np.exp(x).sum(1, keepdims=True))


@finding
def batchnorm_in_mixed_layouts():
    x, dy = rng.normal(size=(2, 4, 16, 4, 4))
    compare(batchnorm_inference(Tensor(x, NHWC), unwritten(x.shape)), x)
    dscale, _ = batchnorm_backward(Tensor(x, NHWC), Tensor(dy), unwritten(x.shape))
    compare(dscale, (dy * normalized(x, (0, 2, 3))).sum((0, 2, 3)))


@finding
def batchnorm_writes_into_gaps():
    ones = np.ones((2, 8, 5, 6))
    x, y, dx = (with_gaps(ones * value, (480, 60, 12, 1)) for value in (1, np.nan, np.nan))
    scale, *others = per_channel(ones, 1, 0, 0, 1)
    call("BatchNormalizationForwardInference", handle, SPATIAL, ONE, ZERO, *x, *y, *scale, *pointers(*others), EPSILON)
    batchnorm_backward(x, Tensor(ones), dx)
    for name, result in (("y", y), ("dx", dx)):
        print(np.isfinite(result.read().reshape(-1, 12)[:, 6:]).sum(), "values written between the rows of", name)


@finding
def layernorm_ignores_strides():
    layernorm(rng.normal(size=(2, 8, 5, 6)), NHWC)


@finding
def layernorm_forgets_to_refuse_gaps():
    x, weight, statistic = (Tensor(np.ones(shape)) for shape in ((4, 8), 8, 4))
    inverse, gaps = unwritten(4), with_gaps(np.ones((4, 8)), (16, 1))
    for name, y in (("with gaps", gaps), ("packed", unwritten((4, 8))), ("with gaps", gaps)):
        rest = (c_float(1e-5), 1, *y, *statistic, *inverse)
        layer = library.miopenLayerNormForward(handle, 1, *x, *weight, *weight, *rest)
        rms = library.miopenT5LayerNormForward(handle, 5, *x, *weight, c_float(1e-5), *y, *inverse)
        print(f"y {name}: layernorm gives status {layer}, T5LayerNorm {rms}")


@finding
def layernorm_in_3d_channels_last():
    """Over the last axis. The same memory is right as NHWC with W = 1."""
    x = rng.normal(size=(2, 5, 32))
    for values, order in ((x[..., None], NHWC), (x, (0, 2, 1))):
        y, statistics = unwritten(values.shape, order), (*unwritten((2, 5)), *unwritten((2, 5)))
        weights = (*Tensor(np.ones(32)), *Tensor(np.zeros(32)))
        call("LayerNormForward", handle, 1, *Tensor(values, order), *weights, c_float(1e-5), 2, *y, *statistics)
        compare(y.read(), normalized(values, (2,)))


@finding
def rmsnorm_ignores_strides():
    x, columns = rng.normal(size=(5, 32)), (1, 0)
    y, scale = unwritten(x.shape, columns), Tensor(np.ones(32))
    call("T5LayerNormForward", handle, 5, *Tensor(x, columns), *scale, c_float(1e-5), *y, *unwritten(5))
    compare(y.read(), x / np.sqrt((x**2).mean(1, keepdims=True)))


@finding
def norm_gradients_ignore_strides():
    """With a mean of 0 and an inverse deviation of 1, dscale is the sum of dy * x for both."""
    dy, x = (Tensor(each, (1, 0)) for each in rng.normal(size=(2, 5, 32)))
    scale, mean, inverse = Tensor(np.ones(32)), Tensor(np.zeros(5)), Tensor(np.ones(5))
    dx, dscale, dbias = unwritten((5, 32), (1, 0)), unwritten(32), unwritten(32)
    inputs = (None, c_size_t(0), *dy, *x, *scale)
    call("LayerNormBackward", handle, 1, *inputs, *mean, *inverse, 1, *dx, *dscale, *dbias)
    compare(dscale.read(), (dy.read() * x.read()).sum(0))
    call("T5LayerNormBackward", handle, 5, *inputs, *inverse, *dx, *dscale)
    compare(dscale.read(), (dy.read() * x.read()).sum(0))


@finding
def groupnorm_ignores_strides():
    x = rng.normal(size=(4, 8, 5, 6))
    compare(groupnorm(x, NHWC), normalized(x, (2, 3)))


@finding
def fp16_groupnorm_ignores_the_type_of_scale():
    x = np.tile([1.0, -1.0], (4, 8, 1))
    groupnorm(x, dtype=FP16)  # the types are checked only until a kernel for these sizes is cached
    compare(groupnorm(x, dtype=FP16, other_type=FP32), x)


@finding
def fp64_groupnorm_does_not_compile():
    groupnorm(np.ones((4, 8, 6)), dtype=FP64)


@finding
def groupnorm_large_mean():
    x = (rng.normal(size=(4, 8, 72)) + 4096).astype(np.float32).astype(float)
    compare(groupnorm(x), normalized(x, (2,)))


@finding
def bf16_groupnorm_truncates():
    report(groupnorm(np.tile([1.0, -1.0], (4, 8, 1)), dtype=BF16)[0, 0], (1 + 1e-5) ** -0.5)


@finding
def short_groupnorm_scale_is_accepted():
    groupnorm(rng.normal(size=(4, 8, 6)), channels=7)
    print("accepted a scale of 7 for 8 channels")


@finding
def fused_training_without_running_statistics():
    x = rng.normal(size=(3, 4, 6, 8))
    values = (*pointers(*per_channel(x, 1, 0, np.nan, np.nan)), None, None, c_double(0), EPSILON)
    norm = ("BatchNormForward", [SPATIAL, c_bool(False)], "BatchNormForward", values)
    compare(fusion(Tensor(x), unwritten(x.shape), norm, FUSED_RELU), np.maximum(normalized(x, (0, 2, 3)), 0))


@finding
def fused_inference_in_3d():
    x = rng.normal(size=(2, 8, 3, 4, 5))
    weights = per_channel(x, 1, 0, 0, 1)
    norm = (
        "BatchNormInference",
        [SPATIAL, weights[0].descriptor],
        "BatchNormInference",
        (*pointers(*weights), EPSILON),
    )
    compare(fusion(Tensor(x), unwritten(x.shape), norm, FUSED_RELU), np.maximum(x, 0))


@finding
def fused_training_in_nhwc():
    x = rng.normal(size=(3, 4, 6, 8))
    values = (*pointers(*per_channel(x, 1, 0, np.nan, np.nan, 0, 1)), c_double(0.1), EPSILON)
    norm = ("BatchNormForward", [SPATIAL, c_bool(True)], "BatchNormForward", values)
    y = fusion(Tensor(x, NHWC), unwritten(x.shape, NHWC), norm, FUSED_RELU)
    compare(y, np.maximum(normalized(x, (0, 2, 3)), 0))


@finding
def fused_convolution_ignores_groups():
    x, w, bias = Tensor(np.ones((1, 16, 6, 6))), Tensor(np.ones((16, 1, 3, 3))), Tensor(np.zeros((1, 16, 1, 1)))
    conv = ("ConvForward", [convolution(groups=16), w.descriptor], "ConvForward", [w.pointer])
    add = ("BiasForward", [bias.descriptor], "BiasForward", [bias.pointer])
    compare(fusion(x, unwritten((1, 16, 4, 4)), conv, add, FUSED_RELU), np.full((1, 16, 4, 4), 9))


@finding
def nhwc_pooling_does_not_launch():
    descriptor, workspace = pooling(1, (8, 8), (0, 0), (1, 1)), unwritten(4096).pointer
    x, y = Tensor(np.ones((2, 4, 8, 8)), NHWC), unwritten((2, 4, 1, 1), NHWC)
    call("PoolingForward", handle, descriptor, ONE, *x, ZERO, *y, c_bool(False), workspace, c_size_t(16384))


@finding
def nhwc_pooling_overruns_its_workspace():
    """Of 16 elements, which is the most that launches."""
    descriptor, size = pooling(1, (2, 4), (0, 0), (1, 1)), c_size_t()
    x, y, workspace = Tensor(np.ones((1, 2, 2, 4)), NHWC), unwritten((1, 2, 1, 1), NHWC), unwritten(4096)
    call("PoolingGetWorkSpaceSizeV2", descriptor, y.descriptor, byref(size))
    call("PoolingForward", handle, descriptor, ONE, *x, ZERO, *y, c_bool(False), workspace.pointer, size)
    print(f"asked for {size.value} bytes, wrote {4 * np.isfinite(workspace.read()).sum()}")


def pooling_gradient(mode, x, dy, window, dx):
    descriptor, workspace = pooling(mode, window, (0, 0), (1, 1)), unwritten(2**16).pointer
    y = unwritten(dy.view.shape, dtype=dy.dtype)
    call("PoolingForward", handle, descriptor, ONE, *x, ZERO, *y, c_bool(True), workspace, c_size_t(2**18))
    call("PoolingBackward", handle, descriptor, ONE, *y, *dy, *x, ZERO, *dx, workspace)
    return dx.read()


@finding
def pooling_gradient_ignores_strides():
    x, dy = Tensor(np.ones((2, 8, 5, 6))), Tensor(rng.normal(size=(2, 8, 5, 6)))
    compare(pooling_gradient(1, x, dy, (1, 1), unwritten((2, 8, 5, 6), NHWC)), dy.read())


@finding
def fp16_max_pooling_gradient():
    """One value wins all 2,500 windows."""
    x = np.zeros((1, 1, 99, 99))
    x[0, 0, 49, 49] = 1
    x, dy, dx = (Tensor(each, dtype=FP16) for each in (x, np.ones((1, 1, 50, 50)), x))
    report(pooling_gradient(0, x, dy, (50, 50), dx)[0, 0, 49, 49], 2500)


def with_gaps(values, strides, dtype=FP32):
    """Every element holds one value, and the gaps too. `read` gives both."""
    return Tensor(np.full(len(values) * strides[0], values.flat[0]), dtype=dtype).describe(values.shape, strides)


@finding
def pooling_with_gaps_overruns_its_workspace():
    descriptor, size, workspace = pooling(0, (3, 3), (1, 1), (1, 1)), c_size_t(), unwritten(4096)
    call("SetPoolingIndexType", descriptor, 2)
    x, y = (with_gaps(np.ones((2, 8, 5, 6)), (320, 40, 8, 1)) for _ in range(2))
    call("PoolingGetWorkSpaceSizeV2", descriptor, y.descriptor, byref(size))
    call("PoolingForward", handle, descriptor, ONE, *x, ZERO, *y, c_bool(True), workspace.pointer, size)
    print(f"asked for {size.value} bytes, wrote up to {4 * np.isfinite(workspace.read()).nonzero()[0].max() + 4}")


@finding
def tensor_op_writes_into_gaps():
    a, b, c = (with_gaps(np.full((2, 8, 5, 6), value), (480, 1, 96, 16)) for value in (1, 2, np.nan))
    call("OpTensor", handle, 0, ONE, *a, ONE, *b, ZERO, *c)
    print(np.isfinite(c.read().reshape(-1, 16)[:, 8:]).sum(), "values written between the elements of c")


@finding
def softmax_in_nhwc():
    x = rng.normal(size=(2, 8, 5, 6))
    compare(softmax(x, 1, NHWC), np.exp(x) / np.exp(x).sum(1, keepdims=True))


@finding
def softmax_in_mixed_layouts():
    x, dy = rng.normal(size=(2, 2, 8, 5, 6))
    y, result = np.exp(x) / np.exp(x).sum(1, keepdims=True), unwritten(x.shape, NHWC)
    call("SoftmaxForward_V2", handle, ONE, *Tensor(x), ZERO, *result, 1, 1)
    compare(result.read(), y)
    call("SoftmaxBackward_V2", handle, ONE, *Tensor(y), *Tensor(dy), ZERO, *result, 1, 1)
    compare(result.read(), y * (dy - (y * dy).sum(1, keepdims=True)))


@finding
def fp64_softmax_is_run_as_fp32():
    compare(softmax(np.ones((2, 8, 1, 1)), 1, dtype=FP64), np.full((2, 8, 1, 1), 1 / 8))


@finding
def fp64_softmax_writes_into_gaps():
    x, y = (with_gaps(np.full((1, 8, 4, 1), value), (64, 8, 1, 1), FP64) for value in (1, -1))
    call("SoftmaxForward_V2", handle, ONE, *x, ZERO, *y, 1, 1)
    print((y.read().reshape(-1, 8)[:, 4:] != -1).sum(), "values written between the rows of y")


@finding
def fp16_softmax():
    x = np.reshape([-6.5, 0, 0.001, 0.002], (1, 4, 1, 1)).astype(np.float16).astype(float)
    report(softmax(x, 1, dtype=FP16), np.exp(-6.5) / np.exp(x).sum())


@finding
def log_softmax_drops_nan():
    compare(softmax(np.reshape([1, np.nan, 2, 3], (1, 4, 1, 1)), 2), np.full((1, 4, 1, 1), np.nan))


@finding
def tensor_op_in_nhwc():
    a = rng.normal(size=(2, 8, 5, 6))
    c, bias = unwritten(a.shape, NHWC), Tensor(np.ones((1, 8, 1, 1)), NHWC)
    call("OpTensor", handle, 0, ONE, *Tensor(a, NHWC), ONE, *bias, ZERO, *c)
    compare(c.read(), a + 1)


@finding
def tensor_op_in_mixed_layouts():
    a, b = rng.normal(size=(2, 2, 8, 5, 6))
    call("OpTensor", handle, 0, ONE, *Tensor(a, NHWC), ONE, *Tensor(b), ZERO, *(c := unwritten(a.shape)))
    compare(c.read(), a + b)


@finding
def bf16_tensor_op_does_not_compile():
    a = Tensor(np.ones((1, 1, 4, 4)), dtype=BF16)
    call("OpTensor", handle, 0, ONE, *a, ONE, *a, ZERO, *a)


@finding
def fp16_tensor_op_with_beta():
    a, b, c = (Tensor(np.full((1, 1, 4, 4), value), dtype=FP16) for value in (2048, 1, -2048))
    call("OpTensor", handle, 0, ONE, *a, ONE, *b, ONE, *c)
    report(c.read(), 1)


@finding
def int8_tensor_op_does_not_compile():
    a = Tensor(np.ones((1, 1, 4, 4)), dtype=INT8)
    call("OpTensor", handle, 0, ONE, *a, ONE, *a, ZERO, *a)


@finding
def clamp_does_not_compile():
    x = Tensor(np.ones((1, 1, 4, 4)))
    call("ActivationForward", handle, activation_descriptor(CLAMP, 1, 6), ONE, *x, ZERO, *x)


@finding
def fp16_activations():
    report(activation(SOFTPLUS, 0, np.full((1, 1, 1, 4), -8), dtype=FP16), np.log1p(np.exp(-8)))
    report(activation(SIGMOID, 0, np.full((1, 1, 1, 4), 6), dtype=FP16), 1 / (1 + np.exp(-6)))


@finding
def fp16_softplus_gradient_overflows():
    for at, slope in ((12, 1), (6, 600)):
        x, dy, dx = (Tensor(np.full((1, 1, 1, 4), value), dtype=FP16) for value in (at, slope, 0))
        call("ActivationBackward", handle, activation_descriptor(SOFTPLUS), ONE, *x, *dy, *x, ZERO, *dx)
        compare(dx.read(), np.full((1, 1, 1, 4), slope / (1 + np.exp(-at))))


@finding
def activation_ignores_the_type_of_y():
    x, y = Tensor(np.ones((1, 1, 4, 4)), dtype=FP16), unwritten((1, 1, 4, 4))
    call("ActivationForward", handle, activation_descriptor(RELU), ONE, *x, ZERO, *y)
    compare(y.read(), np.ones((1, 1, 4, 4)))


@finding
def convolution_unit_axis_stride():
    x, w, y = Tensor(rng.normal(size=(1, 8, 5, 6))), Tensor(np.ones((2, 8, 3, 3))), unwritten((1, 2, 3, 4))
    x.describe((1, 8, 5, 6), (1, 30, 6, 1))
    call("ConvolutionForwardImmediate", handle, *w, *x, convolution(), *y, None, c_size_t(0), c_uint64(85))
    sums = np.lib.stride_tricks.sliding_window_view(x.read(), (3, 3), (2, 3)).sum((1, 4, 5))
    compare(y.read(), np.broadcast_to(sums, (1, 2, 3, 4)))


@finding
def convolution_of_one_nhwc_channel():
    """Beside an NCHW filter and output. With a stride of 30 for C, the same memory gives the right result."""
    x, w, y = Tensor(rng.normal(size=(2, 1, 5, 6))), Tensor(np.ones((1, 1, 3, 3))), unwritten((2, 1, 3, 4))
    for strides in ((30, 30, 6, 1), (30, 1, 6, 1)):
        x.describe((2, 1, 5, 6), strides)
        call("ConvolutionForwardImmediate", handle, *w, *x, convolution(), *y, None, c_size_t(0), c_uint64(85))
        compare(y.read(), np.lib.stride_tricks.sliding_window_view(x.read(), (3, 3), (2, 3)).sum((4, 5)))


@finding
def convolution_to_one_nchw_channel():
    """From an NHWC input. With a stride of 1 for y's C, the same memory gives the right result."""
    x, w = Tensor(rng.normal(size=(1, 8, 5, 6)), NHWC), Tensor(np.ones((1, 8, 1, 1)))
    for strides in ((30, 1, 6, 1), (30, 30, 6, 1)):
        y = unwritten((1, 1, 5, 6)).describe((1, 1, 5, 6), strides)
        call("ConvolutionForwardImmediate", handle, *w, *x, convolution(), *y, None, c_size_t(0), c_uint64(85))
        compare(y.read(), x.read().sum(1, keepdims=True))


@finding
def grouped_convolution_of_a_channel_slice():
    """x is the first 4 of 8 channels, and the filter copies them. With one group, the result is right."""
    wide = rng.normal(size=(2, 8, 5, 6))
    for order, strides in ((None, (240, 30, 6, 1)), (NHWC, (240, 1, 48, 8))):
        for groups, taps in ((1, np.eye(4)), (4, np.ones(4))):
            x, y = Tensor(wide, order).describe((2, 4, 5, 6), strides), unwritten((2, 4, 5, 6), order)
            w, descriptor = Tensor(taps.reshape(4, -1, 1, 1), order), convolution(groups)
            call("ConvolutionForwardImmediate", handle, *w, *x, descriptor, *y, None, c_size_t(0), c_uint64(85))
            compare(y.read(), wide[:, :4])


@finding
def fp8_convolution_has_no_kernel():
    x, w, y = (Tensor(np.zeros(shape), dtype=FP8) for shape in ((1, 2, 4, 4), (2, 2, 3, 3), (1, 2, 2, 2)))
    call("ConvolutionForwardImmediate", handle, *w, *x, convolution(), *y, None, c_size_t(0), c_uint64(85))


@finding
def fusion_plan_after_batchnorm():
    """Gives status 7 or SIGSEGV, by what lies on the heap."""
    os.environ["MIOPEN_SYSTEM_DB_PATH"] = "/nowhere"
    x = rng.normal(size=(3, 4, 6, 8))
    batchnorm_training(x)  # right, and without it the plan compiles
    plan, op = create("FusionPlan", 0, Tensor(x).descriptor), c_void_p()
    call("CreateOpBatchNormInference", plan, byref(op), SPATIAL, per_channel(x, 1)[0].descriptor)
    call("CreateOpActivationForward", plan, byref(op), RELU)
    call("CompileFusionPlan", handle, plan)


@finding
def fused_clamp_does_not_compile():
    x = np.ones((3, 4, 6, 8))
    weights = per_channel(x, 1, 0, 0, 1)
    settings, values = [SPATIAL, weights[0].descriptor], (*pointers(*weights), EPSILON)
    clamp = ("ActivationForward", [CLAMP], "ActivForward", [c_double(1), c_double(6), c_double(0)])
    fusion(Tensor(x), unwritten(x.shape), ("BatchNormInference", settings, "BatchNormInference", values), clamp)


@finding
def activation_ignores_strides():
    x = rng.normal(size=(2, 8, 5, 6))
    compare(activation(RELU, 0, x, NHWC), np.maximum(x, 0))


@finding
def activation_gradient_writes_into_gaps():
    """x and y are packed, and dy and dx are not."""
    x = Tensor(np.ones((2, 8, 5, 6)))
    dy, dx = (with_gaps(x.read() * value, (480, 60, 12, 1)) for value in (1, np.nan))
    call("ActivationBackward", handle, activation_descriptor(RELU), ONE, *x, *dy, *x, ZERO, *dx)
    print(np.isfinite(dx.read().reshape(-1, 12)[:, 6:]).sum(), "values written between the rows of dx")


@finding
def relu_of_minus_infinity():
    compare(activation(RELU, 0, np.full((1, 1, 1, 4), -np.inf)), np.zeros((1, 1, 1, 4)))


@finding
def clipped_relu_drops_nan():
    compare(activation(CLIPPED_RELU, 6, np.full((1, 1, 1, 4), np.nan)), np.full((1, 1, 1, 4), np.nan))


@finding
def max_pooling_drops_nan():
    x, y = Tensor(np.reshape([1, np.nan, -np.inf, -np.inf], (1, 1, 2, 2))), unwritten((1, 1, 2, 1))
    descriptor = pooling(0, (1, 2), (0, 0), (1, 1))
    call("PoolingForward", handle, descriptor, ONE, *x, ZERO, *y, c_bool(False), None, c_size_t(0))
    print("got", y.read().ravel(), "expected [nan -inf]")


@finding
def null_activation_input():
    y = unwritten((1, 1, 1, 4))
    call("ActivationForward", handle, create("ActivationDescriptor"), ONE, None, None, ZERO, *y)


@finding
def negative_layernorm_axis():
    x, y, weight, mean = (Tensor(np.ones(shape)) for shape in ((2, 8), (2, 8), (8,), (2,)))
    call("LayerNormForward", handle, 1, *x, *weight, *weight, c_float(1e-5), -1, *y, *mean, *mean)
    print("accepted")


@finding
def zero_groups():
    x, w, y = (Tensor(np.ones(shape)) for shape in ((1, 2, 4, 4), (2, 2, 3, 3), (1, 2, 2, 2)))
    problem = (w.descriptor, x.descriptor, convolution(groups=0), y.descriptor)
    call("ConvolutionForwardGetSolutionCount", handle, *problem, byref(c_size_t()))
    print("accepted")


@finding
def zero_pooling_stride():
    x = Tensor(np.ones((1, 1, 4, 4)))
    call("GetPoolingNdForwardOutputDim", pooling(0, (2, 2), (0, 0), (0, 0)), x.descriptor, 4, ints(0, 0, 0, 0))
    print("accepted")


@finding
def wrong_convolution_output_is_accepted():
    x, w, y = (Tensor(np.ones(shape)) for shape in ((1, 2, 4, 4), (2, 2, 3, 3), (1, 2, 3, 2)))
    call("ConvolutionForwardImmediate", handle, *w, *x, convolution(), *y, None, c_size_t(0), c_uint64(85))
    print("accepted y of", y.read().shape, "for (1, 2, 2, 2)")


@finding
def short_batchnorm_scale_is_accepted():
    x, y, scale = Tensor(np.ones((2, 8, 4, 4))), unwritten((2, 8, 4, 4)), Tensor(np.ones((1, 7, 1, 1)))
    rest = (*scale, scale.pointer, c_double(0), None, None, EPSILON, None, None)
    call("BatchNormalizationForwardTraining", handle, SPATIAL, ONE, ZERO, *x, *y, *rest)
    print("accepted a scale of 7 for 8 channels")


@finding
def short_layernorm_bias_is_accepted():
    x, y, scale, bias, mean, inverse = (Tensor(np.ones(shape)) for shape in ((2, 8), (2, 8), 8, 7, 2, 2))
    call("LayerNormForward", handle, 1, *x, *scale, *bias, c_float(1e-5), 1, *y, *mean, *inverse)
    print("accepted a bias of 7 for rows of 8")


@finding
def empty_pooling_window_is_accepted():
    """A window of 0 by 2 is not: its kernel has an array of no rows, which hiprtc rejects."""
    x, y, descriptor = Tensor(np.ones((1, 1, 4, 4))), unwritten((1, 1, 2, 3)), pooling(0, (2, 0), (0, 0), (2, 2))
    call("PoolingForward", handle, descriptor, ONE, *x, ZERO, *y, c_bool(False), None, c_size_t(0))
    print("accepted a window of 2 by 0")


@finding
def short_activation_output_is_accepted():
    activation(RELU, 0, np.ones((2, 16, 4, 8)))  # a handle checks y only the first time that it sees this x
    x, y = Tensor(np.ones((2, 16, 4, 8))), unwritten((2, 16, 3, 8))
    call("ActivationForward", handle, activation_descriptor(RELU), ONE, *x, ZERO, *y)
    print("accepted y of", y.read().shape, "for", x.read().shape)


@finding
def short_attention_values_are_accepted():
    attention(*rng.normal(size=(2, 1, 2, 8, 4)), rng.normal(size=(1, 2, 7, 4)))


def quarter_turn(width, dtype):
    """Each pair (1, 1) should become (-1, 1)."""
    x, y = Tensor(np.ones((1, 1, width)), dtype=dtype), unwritten((1, 1, width), dtype=dtype)
    cos, sin = (Tensor(np.full((1, width), value), dtype=dtype) for value in (0, 1))
    call("RoPEForward", handle, *x, *cos, *sin, *y)
    compare(y.read(), np.resize([-1, 1], (1, 1, width)))


@finding
def rope_misses_the_last_block():
    quarter_turn(300, FP32)


@finding
def bf16_rope_negates_the_bits():
    quarter_turn(256, BF16)


def scatter_add(updates, indices, dtype=FP32, index_dtype=INT32):
    """The updates, added at the indices into four zeros."""
    dy, dx, error = Tensor(updates, dtype=dtype), Tensor(np.zeros(4), dtype=dtype), Tensor([0], dtype=INT32)
    at, workspace = Tensor(indices, dtype=index_dtype), Tensor(np.zeros(2**12))
    inputs = (*dy, 1, byref(at.descriptor), byref(at.pointer))
    call("GetitemBackward", handle, workspace.pointer, c_size_t(2**14), *inputs, *dx, *error, 1, ints(0), 0, None, 0)
    return dx.read()


@finding
def bf16_scatter_adds_the_bits():
    compare(scatter_add([1.0], [0], BF16), [1, 0, 0, 0])


@finding
def int64_scatter_does_not_compile():
    scatter_add([1.0], [0], index_dtype=INT64)


@finding
def fp64_scatter_does_not_compile():
    scatter_add([1.0], [0], FP64)


@finding
def fp16_scatter_sums():
    report(scatter_add([2048.0] + [1.0] * 100, [0] * 101, FP16), 2148)


@finding
def short_scatter_updates_are_accepted():
    print("accepted 2 updates for 3 indices, and gave", scatter_add([1.0, 1.0], [0, 1, 2]))


if __name__ == "__main__":
    names = sys.argv[1:] or FINDINGS
    if len(names) == 1:
        handle = create("")
        FINDINGS[names[0]]()
    else:
        for name in names:
            print(f"{name}: ", end="", flush=True)
            if (status := subprocess.run([sys.executable, __file__, name]).returncode) < 0:
                print("killed by signal", -status)
