"""Kernels that differ from the usual ones, and are as right."""

import math

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays, Axes, along
from opmatrix.backends.cpu.selftest.planting import (
    CONV,
    EVERY_OP,
    HALVES,
    NORMS,
    POOLING,
    PRODUCTS,
    SDPA,
    SUMS,
    correct,
    io_type,
    mode,
    ops,
    rounded,
)
from opmatrix.backends.cpu.selftest.results import LastOfEquals
from opmatrix.backends.cpu.selftest.sums import BlockByBlock, TermByTerm, as_rows, in_blocks, serial, with_fewer_bits
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node
from opmatrix.harness.ops.base import is_8_bit_float

LOG2_E = 1 / math.log(2)


@correct("plain", *EVERY_OP)
class Plain(Kernel):
    """The `cpu` backend as it is: BLAS products, unfused multiply-add, two-pass variance, unrounded intermediates."""


@correct("serial_sums", *SUMS)
class SerialSums(TermByTerm):
    """Every sum is one running total of rounded products."""

    def add_up(self, terms: Array) -> Array:
        return serial(terms)


@correct("pairwise_sums", *SUMS)
class PairwiseSums(TermByTerm):
    """Every sum is a binary tree."""

    def add_up(self, terms: Array) -> Array:
        while terms.shape[-1] > 1:
            pairs = in_blocks(terms, 2)
            terms = pairs[..., 0] + pairs[..., 1]
        return terms[..., 0]


@correct("split_sums", *SUMS)
class SplitSums(BlockByBlock):
    """Every sum is split in parts of 32, which arrive last first."""

    block = 32

    def merge(self, partial_sums: Array) -> Array:
        return serial(partial_sums[..., ::-1])


@correct("tensor_core_sums", "matmul", "conv_fprop", when=lambda node: io_type(node) in HALVES)
class TensorCoreSums(TermByTerm):
    """Each step adds up to 16 exact products, of one tap's channels, and cuts the running sum towards zero."""

    def add_up(self, terms: Array) -> Array:
        channels = self.node["w"].shape[1] if "w" in self.node else terms.shape[-1]
        by_tap = terms.astype(np.float64).reshape(*terms.shape[:-1], channels, -1).swapaxes(-1, -2)
        total = np.zeros(terms.shape[:-1])
        for step in np.moveaxis(in_blocks(by_tap, min(channels, 16)).sum(-1).reshape(*total.shape, -1), -1, 0):
            total = with_fewer_bits(total + step, np.finfo(self.working).nmant)
        return total


@correct("sums_in_compute_type", *SUMS, when=lambda node: node.compute_dtype in HALVES)
class SumsInComputeType(TermByTerm):
    """Where a case asks for 16-bit arithmetic, sums are really kept in 16 bits."""

    def add_up(self, terms: Array) -> Array:
        return serial(terms.astype(DTYPES[self.node.compute_dtype].numpy))


@correct(
    "padding_skipped", "conv_fprop", when=lambda node: any(node.attrs["pre_padding"]) and node["w"].fill is not None
)
class PaddingSkipped(Kernel):
    """Taps that lie on padding are skipped, not multiplied by 0."""

    def conv_fprop(self, given: Arrays) -> Arrays:
        taps, shape = given["w"].shape[2:], self.node["y"].shape
        cells, real = (
            self.matrices(self.patches(self.zero_padded(x), taps, shape[2:]))
            for x in (given["x"], np.ones_like(given["x"]))
        )
        rows = np.moveaxis(self.filter_matrices(given["w"]), 1, 0)[..., None]
        return {"y": np.stack([np.where(real, row * cells, 0).sum(2) for row in rows], 2)}


@correct("fused_multiply_add", *NORMS, "softmax_backward", "pointwise", when=mode("add_square"))
class FusedMultiplyAdd(Kernel):
    """a * b + c is rounded once."""

    def multiply_add(self, a: Array, b: Array, c: Array) -> Array:
        return (a.astype(np.float64) * b + c).astype(self.working)


@correct("rounded_intermediates", *EVERY_OP, when=lambda node: any(out.virtual for out in node.outputs.values()))
class RoundedIntermediates(Kernel):
    """Virtual tensors are stored in their own types."""

    def pass_on(self, port: str, values: Array) -> Array:
        return rounded(values, self.node[port].dtype)


def _may_meet_subnormals(node: Node) -> bool:
    return any(tensor.dtype == "fp16" or tensor.fill for tensor in node.ports.values())


@correct("flushed_subnormals", *EVERY_OP, when=_may_meet_subnormals)
class FlushedSubnormals(Kernel):
    """Subnormals of 16 bits or more are read and written as a 0 of their sign."""

    def _flushed(self, port: str, values: Array) -> Array:
        dtype = DTYPES[self.node[port].dtype]
        return np.where(np.abs(values) < dtype.tiny, np.copysign(0, values), values) if dtype.may_flush else values

    def load(self, port: str, pointer: int) -> Array:
        return self._flushed(port, super().load(port, pointer))

    def store(self, port: str, pointer: int, values: Array) -> None:
        super().store(port, pointer, self._flushed(port, values))


@correct("last_of_equals", *POOLING, when=mode("max"))
class OtherTieBreak(LastOfEquals):
    """The last of several equal maxima wins, not the first."""


@correct("other_side_of_kinks", "pointwise", when=mode("relu_bwd", "elu_bwd", "max_op", "min_op"))
class OtherSideOfKinks(Kernel):
    """Gradients take the other slope at a kink, and the two-input maximum and minimum ignore NaN."""

    def relu_bwd(self, dy: Array, x: Array) -> Array:
        low, high, slope = self.clips()
        return np.where(x < low, dy * slope if slope else 0, np.where(x >= high, 0, dy))

    def elu_bwd(self, dy: Array, x: Array) -> Array:
        return np.where(x == 0, dy, super().elu_bwd(dy, x))

    def pointwise(self, given: Arrays) -> Arrays:
        if ignoring := {"max_op": np.fmax, "min_op": np.fmin}.get(self.attrs["mode"]):
            return {"out_0": np.broadcast_to(ignoring(*given.values()), self.node["out_0"].shape)}
        return super().pointwise(given)


def _has_generated_statistics(node: Node) -> bool:
    return "mean" in node and node["mean"].fill is None and node["inv_variance"].fill is None


Moments = tuple[Array, Array, Array]  # a count, a mean and a sum of squared deviations


def _merged(a: Moments, b: Moments) -> Moments:
    total, step = a[0] + b[0], b[1] - a[1]
    share = b[0] / total
    return total, a[1] + step * share, a[2] + b[2] + step * step * a[0] * share


@correct("welford", "batchnorm", "layernorm", "batchnorm_backward", "layernorm_backward")
class Welford(Kernel):
    """The variance comes from Welford's update, in lanes that are then merged in pairs."""

    def moments(self, x: Array, axes: Axes) -> tuple[Array, Array]:
        rows = as_rows(x, axes)
        lanes = 2 ** (rows.shape[-1] // 64).bit_length()
        state = np.zeros((3, *rows.shape[:-1], lanes), self.working)
        counts, means, squares = state
        for start in range(0, rows.shape[-1], lanes):
            new = rows[..., start : start + lanes]
            used = (..., slice(new.shape[-1]))
            step = new - means[used]
            counts[used] += 1
            means[used] += step / counts[used]
            squares[used] += step * (new - means[used])
        while counts.shape[-1] > 1:
            evens, odds = ((counts[..., at::2], means[..., at::2], squares[..., at::2]) for at in (0, 1))
            counts, means, squares = _merged(evens, odds)
        return means[..., 0], (squares / counts)[..., 0]


@correct("recomputed_statistics", "batchnorm_backward", "layernorm_backward", when=_has_generated_statistics)
class RecomputedStatistics(Kernel):
    """The gradient of a norm ignores the saved statistics, and computes them again."""

    def statistics(self, given: Arrays) -> tuple[Array, Array]:
        return super().statistics({port: array for port, array in given.items() if port != "mean"})


@correct("folded_norms", *NORMS)
class FoldedNorms(Kernel):
    """Norms are x * a + b, and their gradients multiply out in another order."""

    def normalize(self, given: Arrays, mean: Array, inverse: Array) -> Array:
        factor = inverse * self.scale(given)
        return given["x"] * factor + (given.get("bias", 0) - mean * factor)

    def gradients(self, given: Arrays, normalized: Array, inverse: Array, shared: Axes) -> Arrays:
        results, axes = super().gradients(given, normalized, inverse, shared), self.normalized_axes()
        gradient = given["dy"] * (self.scale(given) * inverse)
        dx = gradient - normalized * self.mean(gradient * normalized, axes)
        return results | {"dx": dx if self.node.op == "rmsnorm_backward" else dx - self.mean(gradient, axes)}


@correct(
    "base_2_exp",
    "pointwise",
    *ops("softmax"),
    *SDPA,
    when=lambda node: node.attrs.get("mode", "exp").startswith(("exp", "elu", "gelu", "s")),
)
class Base2Exp(Kernel):
    """exp(x) is 2^(x * log2(e))."""

    def exp(self, x: Array) -> Array:
        return np.exp2(x * LOG2_E)


@correct("online_softmax", "softmax", *SDPA)
class OnlineSoftmax(Kernel):
    """Softmax rescales a running sum tile by tile, and attention keeps its probabilities in the inputs' type."""

    def _tiles(self, length: int) -> list[slice]:
        size = max(16, length // 32)
        return [slice(start, start + size) for start in range(0, length, size)]

    def _advance(self, peak: Array, tile: Array, axis: int) -> tuple[Array, Array, Array]:
        """The new peak, what to multiply the sums so far by, and the tile's weights."""
        new_peak = np.maximum(peak, self.max(tile, (axis,)))
        shift = np.where(new_peak == -np.inf, 0, new_peak)
        return new_peak, self.exp(peak - shift), self.exp(tile - shift)

    def normalizer(self, x: Array, axis: int) -> tuple[Array, Array]:
        peak, total = np.asarray(-np.inf, self.working), np.zeros((), self.working)
        for tile in self._tiles(x.shape[axis]):
            peak, decay, weights = self._advance(peak, x[along(axis, tile)], axis)
            total = total * decay + self.sum(weights, (axis,))
        return peak, total

    def operand(self, weights: Array) -> Array:
        return rounded(weights, io_type(self.node))

    def sdpa(self, given: Arrays) -> Arrays:
        scores, v = self.scores(given), self.for_each_head(given["v"])
        peak = np.asarray(-np.inf, self.working)
        total = o = np.zeros((), self.working)
        for tile in self._tiles(scores.shape[3]):
            peak, decay, weights = self._advance(peak, scores[..., tile], 3)
            total = total * decay + self.sum(weights, (3,))
            o = o * decay + self.dot(self.scaled_operand(weights, given, "s"), v[:, :, tile])
        return {"o": o / total, "stats": peak + np.log(total)}


@correct("unfused_attention_gradient", "sdpa_backward")
class UnfusedAttentionGradient(Kernel):
    """Attention's gradient ignores the saved output, and stores each head's share before a group is summed."""

    def row_sums(self, given: Arrays, p: Array, dp: Array) -> Array:
        return self.sum(p * dp, (3,))

    def for_each_group(self, per_head: Array, port: str) -> Array:
        dtype = "bf16" if is_8_bit_float(self.node["q"]) else io_type(self.node)
        return super().for_each_group(rounded(per_head, dtype), port)


@correct("microscaling", "block_scale_quantize", when=lambda node: node["scale"].dtype == "fp8_e8m0")
class Microscaling(Kernel):
    """A power-of-two scale comes from the exponents of the block's peak and of the type's largest value."""

    def stored_scale(self, ideal: Array) -> Array:
        largest = DTYPES[self.node["y"].dtype].max
        exponent = np.floor(np.log2(ideal.astype(np.float64) * largest) + 1e-7) - math.floor(math.log2(largest))
        return super().stored_scale(np.exp2(exponent))


@correct("declared_tf32", *PRODUCTS, when=lambda node: io_type(node) == "fp32", declares=("tf32",))
class DeclaredTf32(Kernel):
    """The operands of products are cut to TF32, and the engine says so."""

    def dot(self, a: Array, b: Array) -> Array:
        return with_fewer_bits(a, 10) @ with_fewer_bits(b, 10)


@correct(
    "declared_reduced_precision",
    *CONV,
    "matmul",
    when=lambda node: io_type(node) in HALVES,
    declares=("reduced_precision",),
)
class DeclaredReducedPrecision(BlockByBlock):
    """The parts of a split sum are added in the inputs' type, and the engine says so."""

    block = 256

    def merge(self, partial_sums: Array) -> Array:
        return serial(partial_sums.astype(DTYPES[io_type(self.node)].numpy))


@correct(
    "declared_saved_output", "pointwise", when=mode("sigmoid_bwd", "tanh_bwd", "elu_bwd"), declares=("saved_output",)
)
class DeclaredSavedOutput(Kernel):
    """An activation's gradient comes from its forward output, in the tensor's type, and the engine says so."""

    def _saved(self, y: Array) -> Array:
        return rounded(y, self.node["in_1"].dtype)

    def sigmoid_bwd(self, dy: Array, x: Array) -> Array:
        y = self._saved(self.sigmoid_fwd(x))
        return dy * y * (1 - y)

    def tanh_bwd(self, dy: Array, x: Array) -> Array:
        return dy * (1 - np.square(self._saved(np.tanh(x))))

    def elu_bwd(self, dy: Array, x: Array) -> Array:
        return np.where(x > 0, dy, dy * (self._saved(self.elu_fwd(x)) + self.parameter("elu_alpha", 1)))
