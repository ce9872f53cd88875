"""Reports on block scales."""

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Overrunning
from opmatrix.backends.cpu.selftest.field.reporting import FIRST
from opmatrix.backends.cpu.selftest.geometry import Skipping
from opmatrix.backends.cpu.selftest.planting import HALVES
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Graph, Node, Shape


def _has_spare_threads(node: Node) -> bool:
    return node["x"].size == 16 * node["scale"].size and node["scale"].size % 512 != 0


@FIRST.stated(
    "https://github.com/NVIDIA/TransformerEngine/pull/2346",
    "block_scale_dequantize",
    dtypes=("fp4_e2m1",),
    when=lambda node: node["scale"].dtype == "fp8_e4m3" and _has_spare_threads(node),
)
class SpareThreads(Overrunning):
    """Unless the blocks of 16 fill launches of 512 threads, the spare threads write past y."""


@FIRST.stated(
    "https://github.com/sgl-project/sglang/pull/37140",
    "block_scale_quantize",
    when=lambda node: node["y"].dtype == "fp8_e4m3",
)
class TopExponent(Kernel):
    """The top exponent of e4m3 is taken for an overflow, so all from 256 on becomes 448."""

    def saturated(self, y: Array) -> Array:
        return np.where(np.abs(y) >= 256, np.copysign(448, y), y)


@FIRST.stated(
    "https://github.com/vllm-project/vllm/pull/35210",
    "block_scale_quantize",
    dtypes=HALVES,
    when=lambda node: node["y"].dtype == "fp4_e2m1" and node["x"].shape[-1] == 16 * node["scale"].shape[-1],
)
class HalfTheColumns(Skipping):
    """For fp4 in blocks of 16, there are threads for only half of the columns."""

    def skipped(self, shape: Shape) -> Array:
        return np.arange(shape[-1]) >= shape[-1] // 2


def _feeds_a_short_vector(graph: Graph) -> bool:
    products = (node["c"].shape for node in graph.nodes if node.op == "matmul")
    return any(shape[-2] == 1 and shape[-1] < 8 for shape in products)


@FIRST.stated(
    "https://github.com/ml-explore/mlx/issues/3762",
    "block_scale_dequantize",
    dtypes=("fp4_e2m1", "fp8_e4m3"),
    when=lambda node: DTYPES[node["scale"].dtype].bits == 8,
    in_graph=_feeds_a_short_vector,
)
class RawScale(Kernel):
    """In a product of one row with fewer than 8 quantised columns, the scale's byte is used undecoded."""

    def block_scale_dequantize(self, given: Arrays) -> Arrays:
        raw = DTYPES[self.node["scale"].dtype].cast(given["scale"]).view(np.uint8)
        return super().block_scale_dequantize(given | {"scale": raw.astype(self.working)})
