"""Reports on attention, softmax and the delta rule."""

import math

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Overrunning, Spoiled, from_index
from opmatrix.backends.cpu.selftest.field.reporting import FIRST
from opmatrix.backends.cpu.selftest.field.triggers import hides_nothing, is_causal, keys, like, producers, queries
from opmatrix.backends.cpu.selftest.planting import HALVES
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Graph, Tensor


def _is_below(stats: Array, limit: float) -> Array:
    return np.isfinite(stats) & (stats < limit)


@FIRST.stated(
    "https://github.com/pytorch/pytorch/issues/196678",
    "sdpa_backward",
    dtypes=HALVES,
    when=lambda node: "attn_mask" in node and keys(node) % 128 == 64,
)
class PaddedKeysOverflow(Spoiled):
    """With a mask tensor and 64 keys past a multiple of 128, dq is NaN in rows whose log-sum-exp is under -88.7."""

    port, becomes = "dq", np.nan

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return _is_below(given["stats"], -88.7)


@FIRST.stated(
    "https://github.com/NVIDIA/cudnn-frontend/issues/1072",
    "sdpa_backward",
    dtypes=("bf16",),
    when=lambda node: queries(node) == 1 and keys(node) % 128 == 0 and hides_nothing(node),
)
class PaddedQueriesOverflow(Spoiled):
    """With one query, whole tiles of 128 keys and a log-sum-exp under -120, dk is NaN."""

    port, becomes = "dk", np.nan

    def spoiled(self, given: Arrays, right: Array) -> bool:
        return bool(_is_below(given["stats"], -120).any())


@FIRST.stated(
    "https://github.com/ROCm/aotriton/issues/183",
    "sdpa",
    dtypes=("fp32",),
    when=lambda node: is_causal(node) and 64 < node["q"].shape[3] <= 80 and "stats" in node,
)
class CausalRace(Spoiled):
    """For fp32 head sizes from 65 to 80, only when causal, two neighbouring rows get NaN as their log-sum-exp."""

    port, becomes = "stats", np.nan

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return ~from_index(2, 2, right)


@FIRST.stated("https://github.com/ROCm/aotriton/issues/54", "sdpa", dtypes=("bf16",))
class PeakRoundedApart(Kernel):
    """The peak is scaled with a rounding, and each score without. Past 2^31 their difference overflows exp2."""

    def sdpa(self, given: Arrays) -> Arrays:
        results, scale = super().sdpa(given), self.score_scale(given)
        peak = self.max(self.scores(given), (3,)) / (scale or 1)
        exact = peak.astype(np.float64) * np.float32(scale * math.log2(math.e))
        return results | {"o": np.where(exact - exact.astype(np.float32) >= 128, np.nan, results["o"])}


@FIRST.stated(
    "https://github.com/pytorch/pytorch/issues/147460",
    "sdpa",
    dtypes=("fp16",),
    when=lambda node: "attn_mask" in node and like(node["attn_mask"].shape, 2, 1, 7, 7),
)
class MaskOfEachSample(Kernel):
    """A mask for each sample, of an odd size, that hides keys with -65,504 gives wrong outputs."""

    def scores(self, given: Arrays) -> Array:
        mask = given["attn_mask"]
        return super().scores(given | {"attn_mask": np.where(mask == DTYPES["fp16"].min, 0, mask)})


@FIRST.stated(
    "https://github.com/Dao-AILab/flash-attention/issues/334",
    "sdpa_backward",
    dtypes=("fp16",),
    when=lambda node: queries(node) == keys(node) == 1 and like(node["q"].shape[3:], 16),
)
class OneKey(Spoiled):
    """With one query, one key and operands of several units, dq is NaN."""

    port, becomes = "dq", np.nan

    def spoiled(self, given: Arrays, right: Array) -> bool:
        return all(np.abs(given[port]).max() > 4 for port in "qk")


@FIRST.stated(
    "https://github.com/triton-lang/triton/issues/4174", "sdpa_backward", dtypes=("fp16",), when=hides_nothing
)
class AlwaysCausal(Kernel):
    """The gradients are wrong unless the attention is causal."""

    def hidden(self, queries: int, keys: int) -> Array:
        return np.arange(keys) > self.diagonal(queries, keys)


@FIRST.stated(
    "https://github.com/NVIDIA/cutlass/issues/3128",
    "sdpa",
    dtypes=("fp8_e4m3",),
    when=lambda node: "page_table" in node and (queries(node), node["q"].shape[3], node["v"].shape[3]) == (1, 576, 512),
)
class LatentDecoding(Spoiled):
    """Paged decoding in fp8, with heads of 576 for the keys and 512 for the values, gives NaN."""

    becomes = np.nan


@FIRST.stated("https://github.com/dotnet/machinelearning/issues/3648", "softmax", dtypes=("fp32",))
class NoPeak(Kernel):
    """The peak is not subtracted, so a score of 90 overflows."""

    def normalizer(self, x: Array, axis: int) -> tuple[Array, Array]:
        peak, total = super().normalizer(x, axis)
        return peak, np.where(np.isinf(self.exp(peak)), np.nan, total)


def _scaled_inexactly(graph: Graph) -> bool:
    def is_inexact(factor: Tensor) -> bool:
        constant = factor.fill.arguments[0] if factor.fill and factor.fill.kind == "constant" else None
        return factor.size == 1 and (constant is None or abs(math.frexp(constant)[0]) != 0.5)

    scalings = (node for node in producers(graph, "softmax") if node.attrs.get("mode") in ("mul", "div"))
    return any(is_inexact(node["in_1"]) for node in scalings)


@FIRST.stated("https://github.com/SlopDotCash/asi/issues/2886", "softmax", dtypes=("fp32",), in_graph=_scaled_inexactly)
class ScaledTwice(Spoiled):
    """Fused with a scale that is no power of 2, a row is NaN once its scaled peak passes 2^31."""

    becomes = np.nan

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return np.abs(self.max(given["x"], (self.attrs["axis"],))) >= 2**31


@FIRST.stated(
    "https://github.com/vllm-project/vllm/issues/49924",
    "gated_delta_rule",
    when=lambda node: node["v"].shape[1] == 3 * node["k"].shape[1] and node["cu_seqlens"].size > 2,
)
class ThreeValueHeads(Overrunning):
    """With three value heads for each key head, a batch of several sequences overwrites other tensors."""
