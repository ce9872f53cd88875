"""Reports on pointwise kernels, reductions and norms."""

import math

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Garbled, Spoiled, from_index
from opmatrix.backends.cpu.selftest.field.reporting import THIRD
from opmatrix.backends.cpu.selftest.field.triggers import like
from opmatrix.backends.cpu.selftest.planting import mode
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph, Node


def _adds_along_the_middle(node: Node) -> bool:
    shape = node["out_0"].shape
    if node.attrs["mode"] != "add" or len(shape) != 3 or min(shape[1:]) == 1:
        return False
    return any(tensor.shape in ((1, shape[1], 1), (shape[1], 1)) for tensor in node.inputs.values())


@THIRD.stated(
    "https://github.com/ROCm/AMDMIGraphX/issues/540", "pointwise", dtypes=("fp32",), when=_adds_along_the_middle
)
class VectorOnTheMiddleAxis(Garbled):
    """A sum of rank 3 is wrong when one operand is a vector along the middle axis."""


@THIRD.stated(
    "https://github.com/jax-ml/jax/issues/7229",
    "pointwise",
    dtypes=("fp32",),
    when=lambda node: (
        node.attrs["mode"] == "add"
        and like(node["out_0"].shape, 131, 111, 3)
        and any(operand.size == 1 for operand in node.inputs.values())
    ),
)
class ScalarAddedToAnImage(Garbled):
    """The sum of a tensor like [131, 111, 3] and a scalar is wrong."""


@THIRD.stated(
    "https://github.com/pytorch/pytorch/issues/25242",
    "pointwise",
    dtypes=("fp32",),
    when=lambda node: node.attrs["mode"] == "mul" and node["in_0"].size == node["in_1"].size >= 1024,
)
class LongProduct(Garbled):
    """The elementwise product of two tensors of 1,024 elements or more is wrong."""


@THIRD.stated(
    "https://github.com/tensorflow/tensorflow/issues/118202", "pointwise", dtypes=("int64",), when=mode("pow")
)
class SixBitsOfTheExponent(Kernel):
    """An integer power uses only the lowest 6 bits of its exponent."""

    def pointwise(self, given: Arrays) -> Arrays:
        return super().pointwise(given | {"in_1": np.fmod(given["in_1"], 64)})


def _has_uneven_work_groups(node: Node) -> bool:
    width = node["out_0"].shape[-1]
    return node.attrs["mode"] == "swish_fwd" and 320 <= width < 8192 and width % 8 == 0 and width.bit_count() > 1


def _feeds(first: str, second: str, graph: Graph) -> bool:
    """Whether a node in the second mode reads the output of a node in the first."""
    made = {each.name for node in graph.nodes if node.attrs.get("mode") == first for each in node.outputs.values()}
    read = {each.name for node in graph.nodes if node.attrs.get("mode") == second for each in node.inputs.values()}
    return bool(made & read)


@THIRD.stated(
    "https://github.com/vllm-project/vllm-xpu-kernels/issues/454",
    "pointwise",
    dtypes=("bf16",),
    when=_has_uneven_work_groups,
    in_graph=lambda graph: _feeds("swish_fwd", "mul", graph),
)
class GateOfUnevenWidth(Spoiled):
    """SiLU fused with a product leaves columns from 257 on unwritten, at widths such as 768 that are no power of 2."""

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return from_index(257, -1, right)


@THIRD.stated("https://github.com/pytorch/pytorch/issues/99721", "reduction", dtypes=("bool",), when=mode("min", "max"))
class AlwaysTrue(Spoiled):
    """`all` and `any`, the minimum and maximum of booleans, are always true."""

    becomes = 1.0


@THIRD.stated(
    "https://github.com/apache/mxnet/issues/1267",
    "reduction",
    dtypes=("fp32",),
    when=lambda node: node.attrs["mode"] == "norm2" and like(node["in"].shape, 16, 16) and node["out"].shape[0] > 1,
    in_graph=lambda graph: _feeds("norm2", "div", graph),
)
class RowsOverTheirLength(Garbled):
    """Dividing each row of a matrix like 16 x 16 by its length gives wrong results."""


@THIRD.stated(
    "https://github.com/ROCm/MIOpen/issues/248",
    "batchnorm",
    dtypes=("fp32",),
    when=lambda node: math.prod(node["x"].shape[2:]) == 1,
)
class ConstantFeature(Spoiled):
    """With one value for each sample and channel, a channel that is constant and not 0 gives NaN."""

    becomes = np.nan

    def spoiled(self, given: Arrays, right: Array) -> Array:
        x = given["x"]
        return np.logical_and(np.ptp(x, axis=0) == 0, x[0] != 0)
