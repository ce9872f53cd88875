"""Reports on reductions, ranking, pooling, norms and losses."""

import math

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays, Axes
from opmatrix.backends.cpu.selftest.field.effects import Garbled, Spoiled
from opmatrix.backends.cpu.selftest.field.reporting import SECOND
from opmatrix.backends.cpu.selftest.field.triggers import like
from opmatrix.backends.cpu.selftest.planting import Chosen, Names, Planted, mode
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node, Shape

SECOND.not_stated(
    "https://github.com/PaddlePaddle/Paddle/pull/43777",
    "A cumulative sum with more than 65,535 blocks on one axis is not computed. There is no cumulative sum.",
)
SECOND.not_stated(
    "https://github.com/intel/torch-xpu-ops/issues/4481",
    "Padding that is fused into a split cumulative sum loses its boundary. There is no op for either.",
)
SECOND.not_stated(
    "https://github.com/linkedin/Liger-Kernel/issues/1373",
    "The gradient of total variation distance is not 0 where both distributions agree. There is no such loss.",
)
SECOND.not_stated(
    "https://github.com/pytorch/pytorch/issues/178497",
    "A large sum is wrong now and then, and the report allows 300,000 launches to see it. `repeat` ends at 10,000.",
)


@SECOND.stated("https://github.com/ml-explore/mlx/issues/577", "reduction", dtypes=("fp32",), when=mode("max"))
class MaximumSkipsNan(Kernel):
    """A maximum passes over NaN."""

    def max(self, x: Array, axes: Axes) -> Array:
        return np.fmax.reduce(x, axes, keepdims=True)


@SECOND.stated(
    "https://github.com/ml-explore/mlx/issues/855",
    "reduction",
    dtypes=("fp32",),
    when=lambda node: (
        node.attrs["mode"] == "add"
        and like(node["in"].shape, 3, 2, 3, 3, 3, 3)
        and like(node["out"].shape, 1, 1, 3, 1, 1, 1)
    ),
)
class SumAroundAnAxis(Garbled):
    """A sum of a tensor like [3, 2, 3, 3, 3, 3] over every axis but the third is wrong."""


@SECOND.stated(
    "https://github.com/tensorflow/tensorflow/issues/22123",
    "reduction",
    dtypes=("fp32",),
    when=lambda node: node.attrs["mode"] in ("add", "min", "max") and node["in"].size > 2**28,
)
class LargeReduction(Garbled):
    """A sum, minimum or maximum is wrong when the input has more than 2^28 elements."""


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/95455",
    "topk",
    dtypes=("fp32",),
    when=lambda node: node["x"].size > 2**29 and node["x"].shape[node.attrs["axis"]] > 2**16 and node.attrs["k"] > 1,
)
class IndicesOfLargeInput(Spoiled):
    """With rows of more than 65,536 in an input of more than 2^31 bytes, the indices are out of range."""

    port, becomes = "indices", 2.0e9


@SECOND.stated(
    "https://github.com/candle-org/MindAct/issues/1499",
    "topk",
    dtypes=("fp32",),
    when=lambda node: node.attrs["largest"],
)
class LowestValueNeverChosen(Spoiled):
    """Where one of the k largest is the lowest finite fp32, its index is -1."""

    port, becomes = "indices", -1.0

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return np.take_along_axis(given["x"], right, self.attrs["axis"]) == np.finfo(np.float32).min


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/100987",
    "pooling",
    when=lambda node: (
        node.attrs["ceil_mode"]
        and node.attrs["mode"] != "max"
        and (node.attrs["mode"] != "avg" or not any(node.attrs["pre_padding"] + node.attrs["post_padding"]))
    ),
)
class PartialWindowCountedWhole(Kernel):
    """The mean of the partial window that `ceil_mode` adds is divided by the size of a whole one."""

    def divisors(self) -> Array:
        return np.asarray(math.prod(self.attrs["window"]), self.working)


@SECOND.stated(
    "https://github.com/uxlfoundation/oneDNN/issues/1727",
    "pooling_backward",
    dtypes=("fp32",),
    when=lambda node: node.attrs["window"] == node["x"].shape[2:] and max(node["dy"].shape[2:]) == 1,
)
class CachedForAnotherLayout(Planted):
    """The gradient of global pooling is wrong once the same problem has been run in another layout."""

    def __init__(self, chosen: Chosen, changed: type[Kernel], declares: Names) -> None:
        super().__init__(chosen, changed, declares)
        self.cached: dict[tuple[Shape, str], Shape] = {}

    def kernel(self, node: Node) -> Kernel:
        if not self.chosen(node):
            return Kernel(node)
        x = node["x"]
        is_stale = self.cached.setdefault((x.shape, node.attrs["mode"]), x.strides) != x.strides
        return Garbled(node) if is_stale else Kernel(node)


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/183861",
    "layernorm_backward",
    "rmsnorm_backward",
    when=lambda node: "dscale" in node and node["dscale"].size > 32,
)
class HalfOfEachWaveDropped(Spoiled):
    """A block of 64 lanes runs on waves of 32, and half of the scale's gradient is lost."""

    port = "dscale"

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return np.arange(right.size).reshape(right.shape) % 64 >= 32


@SECOND.stated(
    "https://github.com/linkedin/Liger-Kernel/issues/507",
    "cross_entropy",
    dtypes=("fp32",),
    when=lambda node: like(node["x"].shape, 4, 3) and node.attrs["reduction"] == "mean" and "weight" not in node,
)
class LossOfFewClasses(Spoiled):
    """The mean loss of logits like [4, 3] is 0."""
