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
EPSILON, SPATIAL, RELU, CLIPPED_RELU = c_double(1e-5), 1, 3, 7
rng = np.random.default_rng(0)
FINDINGS = {}


def finding(function):
    FINDINGS[function.__name__] = function
    return function


def call(name, *arguments):
    if status := getattr(library, "miopen" + name)(*arguments):
        sys.exit(f"refused: miopen{name} gave status {status}")


def create(kind, *arguments):
    made = c_void_p()
    call("Create" + kind, byref(made), *arguments)
    return made


def ints(*values):
    return (ctypes.c_int * len(values))(*values)


class Tensor:
    """fp32 values on the device, with their axes stored in `order`. Unpacks to its descriptor and pointer."""

    def __init__(self, values, order=None):
        order = order or range(np.ndim(values))
        self.stored = np.ascontiguousarray(np.transpose(values, order), np.float32)
        self.view = self.stored.transpose(np.argsort(order))
        self.pointer = c_void_p(int(hip.hipMalloc(self.stored.nbytes + 2**16)[1]))
        hip.hipMemcpy(self.pointer.value, self.stored, self.stored.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice)
        self.descriptor = create("TensorDescriptor")
        strides = ints(*(stride // 4 for stride in self.view.strides))
        call("SetTensorDescriptor", self.descriptor, 1, self.view.ndim, ints(*self.view.shape), strides)

    def __iter__(self):
        return iter((self.descriptor, self.pointer))

    def read(self):
        hip.hipDeviceSynchronize()
        hip.hipMemcpy(self.stored, self.pointer.value, self.stored.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost)
        return self.view.copy()


def unwritten(shape, order=None):
    return Tensor(np.full(shape, np.nan), order)


def in_16_bits(values, bf16):
    """A packed fp16 or bf16 tensor. `read` gives its values in pairs, as the bits of fp32 ones."""
    bits = np.float32(values).view(np.uint32) >> 16 if bf16 else np.float16(values).view(np.uint16)
    tensor = Tensor(bits.astype(np.uint16).view(np.float32))
    call("SetTensorDescriptor", tensor.descriptor, 5 * bf16, bits.ndim, ints(*bits.shape), None)
    return tensor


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


def batchnorm_training(x, x_order=None, y_order=None):
    y, (scale, bias) = unwritten(x.shape, y_order), per_channel(x, 1, 0)
    rest = (*scale, bias.pointer, c_double(0), None, None, EPSILON, None, None)
    call("BatchNormalizationForwardTraining", handle, SPATIAL, ONE, ZERO, *Tensor(x, x_order), *y, *rest)
    compare(y.read(), normalized(x, (0, *range(2, x.ndim))))


def layernorm(x, order=None):
    y, (mean, inverse) = unwritten(x.shape), (unwritten(x.shape[:1]) for _ in range(2))
    weights = (*Tensor(np.ones(x.shape[1:])), *Tensor(np.zeros(x.shape[1:])))
    call("LayerNormForward", handle, 1, *Tensor(x, order), *weights, c_float(1e-5), 1, *y, *mean, *inverse)
    compare(y.read(), normalized(x, tuple(range(1, x.ndim))))


def softmax(x, algorithm, order=None):
    y = unwritten(x.shape, order)
    call("SoftmaxForward_V2", handle, ONE, *Tensor(x, order), ZERO, *y, algorithm, 1)
    return y.read()


def activation(mode, alpha, x, y_order=None):
    descriptor, y = create("ActivationDescriptor"), unwritten(x.shape, y_order)
    call("SetActivationDescriptor", descriptor, mode, c_double(alpha), c_double(0), c_double(0))
    call("ActivationForward", handle, descriptor, ONE, *Tensor(x), ZERO, *y)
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
    for order in (None, (0, 2, 3, 1)):  # the first is right, and the second alone is refused
        reduce_extreme(rng.normal(size=(2, 8, 5, 6)), order)


@finding
def reduce_extreme_drops_nan():
    reduce_extreme(np.array([[[1, 1], [np.nan, np.nan]]]))


@finding
def maximum_of_minus_infinity():
    x, y, descriptor = Tensor(np.full((2, 8), -np.inf)), unwritten((2, 1)), create("ReduceTensorDescriptor")
    call("SetReduceTensorDescriptor", descriptor, 3, 1, 1, 0, 0)
    workspace = (unwritten(4096).pointer, c_size_t(16384))
    call("ReduceTensor", handle, descriptor, None, c_size_t(0), *workspace, ONE, *x, ZERO, *y)
    compare(y.read(), np.full((2, 1), -np.inf))


@finding
def bias_gradient_in_nhwc():
    dy, db = rng.normal(size=(2, 8, 5, 6)), unwritten((1, 8, 1, 1))
    call("ConvolutionBackwardBias", handle, ONE, *Tensor(dy, (0, 2, 3, 1)), ZERO, *db)
    compare(db.read().ravel(), dy.sum((0, 2, 3)))


@finding
def batchnorm_backward_odd_planes():
    x, dy = rng.normal(size=(2, 3, 5, 33, 37))
    dx, (scale, dscale, dbias) = unwritten(x.shape), per_channel(x, 1, np.nan, np.nan)
    tensors = (*Tensor(x), *Tensor(dy), *dx, *scale, *pointers(dscale, dbias))
    call("BatchNormalizationBackward", handle, SPATIAL, ONE, ZERO, ONE, ZERO, *tensors, EPSILON, None, None)
    compare(dbias.read().ravel(), dy.sum((0, 2, 3)))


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
    x, y, scale, mean, inverse = (in_16_bits(each, True) for each in ([[-1, 1]], [[0, 0]], [1, 1], [0, 0], [0, 0]))
    bias = in_16_bits([0, 0], True)
    call("LayerNormForward", handle, 1, *x, *scale, *bias, c_float(1e-5), 1, *y, *mean, *inverse)
    print("got", (y.read().view(np.uint16).astype(np.uint32) << 16).view(np.float32), "for -0.999995 and 0.999995")


@finding
def fp16_layernorm_ignores_the_type_of_mean():
    x, y, weight = (in_16_bits(np.ones(shape), False) for shape in ((4, 8), (4, 8), 8))
    mean, inverse = unwritten(4), unwritten(4)
    call("LayerNormForward", handle, 1, *x, *weight, *weight, c_float(1e-5), 1, *y, *mean, *inverse)
    compare(mean.read(), np.ones(4))


@finding
def batchnorm_ignores_strides():
    batchnorm_training(rng.normal(size=(2, 8, 5, 6)), None, (0, 2, 3, 1))


@finding
def layernorm_ignores_strides():
    layernorm(rng.normal(size=(2, 8, 5, 6)), (0, 2, 3, 1))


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
    x, nhwc = rng.normal(size=(3, 4, 6, 8)), (0, 2, 3, 1)
    values = (*pointers(*per_channel(x, 1, 0, np.nan, np.nan, 0, 1)), c_double(0.1), EPSILON)
    norm = ("BatchNormForward", [SPATIAL, c_bool(True)], "BatchNormForward", values)
    y = fusion(Tensor(x, nhwc), unwritten(x.shape, nhwc), norm, FUSED_RELU)
    compare(y, np.maximum(normalized(x, (0, 2, 3)), 0))


@finding
def fused_convolution_ignores_groups():
    x, w, bias = Tensor(np.ones((1, 16, 6, 6))), Tensor(np.ones((16, 1, 3, 3))), Tensor(np.zeros((1, 16, 1, 1)))
    conv = ("ConvForward", [convolution(groups=16), w.descriptor], "ConvForward", [w.pointer])
    add = ("BiasForward", [bias.descriptor], "BiasForward", [bias.pointer])
    compare(fusion(x, unwritten((1, 16, 4, 4)), conv, add, FUSED_RELU), np.full((1, 16, 4, 4), 9))


@finding
def nhwc_pooling_overruns_its_workspace():
    nhwc, descriptor, size = (0, 2, 3, 1), pooling(1, (8, 8), (0, 0), (1, 1)), c_size_t()
    x, y, workspace = Tensor(np.ones((2, 4, 8, 8)), nhwc), unwritten((2, 4, 1, 1), nhwc), unwritten(4096)
    call("PoolingGetWorkSpaceSizeV2", descriptor, y.descriptor, byref(size))
    call("PoolingForward", handle, descriptor, ONE, *x, ZERO, *y, c_bool(False), workspace.pointer, size)
    print(f"asked for {size.value} bytes, wrote {4 * np.isfinite(workspace.read()).sum()}")


def with_gaps(values, strides):
    """Every element holds one value, and the gaps too. `read` gives both."""
    tensor = Tensor(np.full(len(values) * strides[0], values.flat[0]))
    call("SetTensorDescriptor", tensor.descriptor, 1, values.ndim, ints(*values.shape), ints(*strides))
    return tensor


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
    compare(softmax(x, 1, (0, 2, 3, 1)), np.exp(x) / np.exp(x).sum(1, keepdims=True))


@finding
def log_softmax_drops_nan():
    compare(softmax(np.reshape([1, np.nan, 2, 3], (1, 4, 1, 1)), 2), np.full((1, 4, 1, 1), np.nan))


@finding
def tensor_op_in_nhwc():
    a, nhwc = rng.normal(size=(2, 8, 5, 6)), (0, 2, 3, 1)
    c, bias = unwritten(a.shape, nhwc), Tensor(np.ones((1, 8, 1, 1)), nhwc)
    call("OpTensor", handle, 0, ONE, *Tensor(a, nhwc), ONE, *bias, ZERO, *c)
    compare(c.read(), a + 1)


@finding
def activation_ignores_strides():
    x = rng.normal(size=(2, 8, 5, 6))
    compare(activation(RELU, 0, x, (0, 2, 3, 1)), np.maximum(x, 0))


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
    x, y, descriptor = Tensor(np.ones((1, 1, 4, 4))), unwritten((1, 1, 5, 3)), pooling(0, (0, 2), (0, 0), (1, 1))
    call("PoolingForward", handle, descriptor, ONE, *x, ZERO, *y, c_bool(False), None, c_size_t(0))
    print("accepted a window of 0 by 2")


@finding
def short_activation_output_is_accepted():
    activation(RELU, 0, np.ones((2, 16, 4, 8)))  # a handle checks y only the first time that it sees this x
    x, y = Tensor(np.ones((2, 16, 4, 8))), unwritten((2, 16, 3, 8))
    call("SetActivationDescriptor", descriptor := create("ActivationDescriptor"), RELU, *[c_double(0)] * 3)
    call("ActivationForward", handle, descriptor, ONE, *x, ZERO, *y)
    print("accepted y of", y.read().shape, "for", x.read().shape)


@finding
def short_attention_values_are_accepted():
    attention(*rng.normal(size=(2, 1, 2, 8, 4)), rng.normal(size=(1, 2, 7, 4)))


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
