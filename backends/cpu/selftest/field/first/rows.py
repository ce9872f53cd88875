"""Reports on norms, reductions and ranking."""

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.indexing import Indexing
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Spoiled
from opmatrix.backends.cpu.selftest.field.reporting import FIRST
from opmatrix.backends.cpu.selftest.field.triggers import producers
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node


def _has_an_odd_count_of_narrow_rows(node: Node) -> bool:
    if "scale" not in node or not node["x"].size:
        return False
    rows = node["x"].size // node["scale"].size
    return node["scale"].size < 64 and rows >= 1024 and rows % 2 == 1


@FIRST.stated(
    "https://github.com/BobMcDear/attorch/issues/18",
    "layernorm_backward",
    "rmsnorm_backward",
    when=_has_an_odd_count_of_narrow_rows,
)
class LastBlockOfRows(Kernel):
    """With an odd count of over 1,024 rows, each narrower than 64, the scale's gradient loses the last rows."""

    def compute(self, given: Arrays) -> Arrays:
        dy = given["dy"].copy()
        dy.reshape(-1, self.node["scale"].size)[-1] = 0
        return super().compute(given) | {"dscale": super().compute(given | {"dy": dy})["dscale"]}


def _length(node: Node) -> int:
    return node["x"].shape[node.attrs["axis"]]


@FIRST.stated(
    "https://github.com/ml-explore/mlx/issues/882", "topk", when=lambda node: node.attrs["k"] == _length(node) > 2**15
)
class LongSort(Indexing):
    """A sort of more than 32,768 elements is wrong."""

    def ranking(self, x: Array) -> Array:
        return super().ranking(x) % 2**15


@FIRST.stated(
    "https://github.com/apache/mxnet/issues/20842",
    "topk",
    when=lambda node: _length(node) == 1 < node["x"].size and node.attrs["largest"],
)
class ArgmaxOfOne(Indexing):
    """The argmax along an axis of size 1 is the element's place in the tensor, not 0."""

    def topk(self, given: Arrays) -> Arrays:
        return super().topk(given) | {"indices": np.arange(given["x"].size)}


@FIRST.stated(
    "https://github.com/MetaX-MACA/vLLM-metax/issues/270",
    "topk",
    when=lambda node: (_length(node), node.attrs["k"]) == (128, 8) and "values" in node,
    in_graph=lambda graph: any(
        node.op == "softmax" or node.attrs.get("mode") == "sigmoid_fwd" for node in producers(graph, "topk")
    ),
)
class RoutingWeights(Spoiled):
    """Fused with a softmax or a sigmoid, the best 8 of 128 experts get wrong weights."""

    port = "values"
