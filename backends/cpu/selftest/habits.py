"""Correct kernels with the field's rounding habits. Each declares its habit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays, Axes
from opmatrix.backends.cpu.selftest import precision
from opmatrix.backends.cpu.selftest.correct import FoldedNorms
from opmatrix.backends.cpu.selftest.planting import (
    CONV,
    EVERY_OP,
    HALVES,
    NORMS,
    POOLING,
    SDPA,
    SUMS,
    correct,
    in_16_bits,
    io_type,
    ops,
    rounded,
)
from opmatrix.backends.cpu.selftest.sums import TermByTerm, as_rows, serial, with_fewer_bits
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node
from opmatrix.harness.ops.trait import filled_range

STEPS, SUMS_TOO = ("rounded_steps",), ("rounded_steps", "reduced_precision")
FORMULAS = (*NORMS, *ops("softmax"), *SDPA, *POOLING, "reduction", "pointwise")
WITH_VARIANCE = ("batchnorm", "layernorm", "batchnorm_backward", "layernorm_backward")


def stored(values: Array, dtype: str) -> Array:
    """Rounded to `dtype`, but with no overflow, which is a fault of its own."""
    narrow = rounded(values, dtype)
    return np.where(np.isinf(narrow), values, narrow)


def eager_tensor(dtype: str) -> type[Array]:
    class Eager(np.ndarray[Any, Any]):
        """As in an eager framework, each operation works in fp32 and stores its result in the tensors' type."""

        def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
            plain = (np.asarray(each) if isinstance(each, Eager) else each for each in inputs)
            result = getattr(ufunc, method)(*plain, **options)
            is_float = result is not None and result.dtype.kind == "f"
            result = stored(np.asarray(result), dtype).view(Eager) if is_float else result
            if out:
                out[0][...] = result
            return result

        def __array_function__(self, function: Callable[..., Any], *rest: Any) -> Any:
            result = super().__array_function__(function, *rest)
            return result.view(Eager) if isinstance(result, np.ndarray) else result

    return Eager


def _is_a_formula(node: Node) -> bool:
    one_step = node.op == "reduction" and node.attrs["mode"] not in ("avg", "norm2")
    return in_16_bits(node) and not one_step and node.attrs.get("mode") not in ("max", "gen_index")


@correct("eager_steps", *FORMULAS, when=_is_a_formula, declares=STEPS)
class EagerSteps(Kernel):
    """Each step of the formula, and each wider input, is rounded to the tensors' type. Sums are in fp32."""

    def compute(self, given: Arrays) -> Arrays:
        dtype = io_type(self.node)
        eager = eager_tensor(dtype)
        values = {
            port: stored(array, dtype).view(eager) for port, array in given.items() if not self.node[port].is_index
        }
        results = super().compute(given | values)
        return {port: np.asarray(array) for port, array in results.items()}

    def add(self, earlier: Array, later: Array) -> Array:
        return np.asarray(earlier) + np.asarray(later)


@correct("eager_folded_norms", *NORMS, when=in_16_bits, declares=STEPS)
class EagerFoldedNorms(EagerSteps, FoldedNorms):
    """Norms are x * a + b, with each step rounded to the tensors' type."""


@correct("eager_log_softmax", "softmax", when=lambda node: in_16_bits(node) and node.attrs["log"], declares=STEPS)
class EagerLogSoftmax(EagerSteps):
    """The log-sum-exp is rounded to the tensors' type, and then subtracted from x."""

    def softmax(self, given: Arrays) -> Arrays:
        peak, total = self.normalizer(given["x"], self.attrs["axis"])
        return {"y": given["x"] - (peak + np.log(total))}


@correct("eager_attention", *SDPA, when=in_16_bits, declares=STEPS)
class EagerAttention(EagerSteps):
    """q and k each take the root of the scale, and the probabilities are stored before they meet v."""

    def scaled_products(self, given: Arrays) -> Array:
        scale = self.score_scale(given)
        root = float(stored(np.sqrt(np.abs([scale])), io_type(self.node))[0])
        return self.dot(given["q"] * np.copysign(root, scale).item(), self.for_each_head(given["k"] * root).mT)

    def sdpa(self, given: Arrays) -> Arrays:
        scores = self.scores(given)
        peak, total = self.normalizer(scores, 3)
        p = self.exp(scores - peak) * (1 / np.where(total == 0, 1, total))
        return {"o": self.dot(p, self.for_each_head(given["v"])), "stats": peak + np.log(total)}


@correct("llama_rmsnorm", "rmsnorm", when=in_16_bits, declares=STEPS)
class LlamaRmsnorm(Kernel):
    """x is normalised in fp32, and cast back before it is scaled."""

    def multiply_add(self, a: Array, b: Array, c: Array) -> Array:
        return rounded(a, io_type(self.node)) * b + c


def _stays_in_range(node: Node) -> bool:
    """Data that the op did not size may overflow a running sum in fp16, and that is no rounding."""
    filled = any(tensor.fill or tensor.virtual for tensor in node.inputs.values())
    squares_a_result = node.op in NORMS and node["x"].name not in ("x", f"{node.name}.x")
    return in_16_bits(node) and not ((filled or squares_a_result) and io_type(node) == "fp16")


@correct("running_sums", *SUMS, *POOLING, when=_stays_in_range, declares=("reduced_precision",))
class RunningSums(TermByTerm):
    """Every sum and product of many is one running total in the tensors' type."""

    def _narrow(self, values: Array) -> Array:
        return values.astype(DTYPES[io_type(self.node)].numpy)

    def add_up(self, terms: Array) -> Array:
        return serial(self._narrow(np.asarray(terms)))

    def add(self, earlier: Array, later: Array) -> Array:
        return rounded(np.asarray(earlier) + np.asarray(later), io_type(self.node))

    def route(self, dy: Array, cells: Array) -> Array:
        working, self.working = self.working, DTYPES[io_type(self.node)].numpy.type
        dx = super().route(self._narrow(dy), cells)
        self.working = working
        return dx.astype(working)

    def reduce(self, x: Array, axes: Axes, mode: str) -> Array:
        if mode != "mul":
            return super().reduce(x, axes, mode)
        return np.multiply.accumulate(self._narrow(as_rows(x, axes)), -1)[..., -1].astype(self.working)


@correct(
    "all_in_16_bits",
    *(op for op in FORMULAS if op != "pointwise"),
    when=lambda node: _stays_in_range(node) and _is_a_formula(node),
    declares=SUMS_TOO,
)
class AllIn16Bits(RunningSums, EagerSteps):
    """Each step and each running sum is in the tensors' type."""

    def sum(self, x: Array, axes: Axes) -> Array:
        return super().sum(x, axes).view(type(x))

    def dot(self, a: Array, b: Array) -> Array:
        return super().dot(np.asarray(a), np.asarray(b)).view(type(a))


@correct(
    "fast_functions",
    *NORMS,
    *ops("softmax"),
    *SDPA,
    "pointwise",
    when=lambda node: node.compute_dtype != "fp64",
    declares=("approximate",),
)
class FastFunctions(Kernel):
    """exp, 1 / sqrt, tanh, sin and cos are good to 11 bits."""

    def exp(self, x: Array) -> Array:
        return with_fewer_bits(np.exp(x), 11)

    def rsqrt(self, x: Array) -> Array:
        return with_fewer_bits(super().rsqrt(x), 11)

    def function(self, mode: str) -> Callable[..., Array]:
        exact = super().function(mode)
        return (lambda x: with_fewer_bits(exact(x), 11)) if mode in ("tanh_fwd", "sin", "cos") else exact


@correct("declared_raw_moments", *WITH_VARIANCE, declares=("raw_moments",))
class DeclaredRawMoments(precision.RawMoments):
    """The variance is mean(x^2) - mean(x)^2, and the engine says so."""


@correct(
    "declared_truncation",
    *(op for op in EVERY_OP if op != "block_scale_quantize"),
    when=lambda node: any(output.dtype in HALVES for output in node.outputs.values()),
    declares=("truncated_output",),
)
class DeclaredTruncation(precision.TowardsZero):
    """16-bit outputs are cut towards zero, and the engine says so."""


@correct("declared_short_fp8_sums", *CONV, "matmul", when=precision.has_fp8_operands, declares=("short_fp8_sums",))
class DeclaredShortFp8Sums(precision.ShortFp8Sums):
    """Sums of fp8 products keep 14 bits, and the engine says so."""


def _fits_fp32(node: Node) -> bool:
    """A fill of fp64 may pass the range of fp32, and that is no rounding."""
    ranges = filter(None, map(filled_range, node.inputs.values()))
    return node.compute_dtype == "fp64" and all(abs(end) <= DTYPES["fp32"].max for ends in ranges for end in ends)


@correct("declared_fp32_compute", *EVERY_OP, when=_fits_fp32, declares=("fp32_compute",))
class DeclaredFp32Compute(precision.Fp64InFp32):
    """fp64 tensors are computed in fp32, and the engine says so."""
