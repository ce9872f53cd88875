"""Reports on matrix products."""

from dataclasses import replace

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Garbled
from opmatrix.backends.cpu.selftest.field.reporting import SECOND
from opmatrix.backends.cpu.selftest.field.triggers import like, product_sizes
from opmatrix.backends.cpu.selftest.planting import FLOATS
from opmatrix.backends.devices.host import bytes_at
from opmatrix.harness.model import strided
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph, Node, Tensor


def _orders(node: Node, ports: str) -> str:
    """For each port, r if it is row-major, c if column-major, and - if it is a vector or neither."""

    def order(matrix: Tensor) -> str:
        if min(matrix.shape[-2:]) == 1:
            return "-"
        return "r" if matrix.strides[-1] == 1 else "c" if matrix.strides[-2] == 1 else "-"

    return "".join(order(node[port]) for port in ports)


def _inner(node: Node) -> int:
    return node["a"].shape[-1]


def _addends(graph: Graph) -> list[str]:
    """What the graph adds to its product: each is a vector or a matrix."""
    adding = (node for node in graph.nodes if node.op == "pointwise" and node.attrs["mode"] == "add")
    given = (tensor for node in adding for tensor in node.inputs.values() if not tensor.virtual and tensor.size > 1)
    return sorted("matrix" if min((1, *tensor.shape)[-2:]) > 1 else "vector" for tensor in given)


@SECOND.stated(
    "https://github.com/ROCm/composable_kernel/issues/225",
    "matmul",
    dtypes=("fp32", "fp16"),
    when=lambda node: _orders(node, "ab") == "rc" and like(product_sizes(node), 256, 256, 4097),
)
class TermPastTheTilesDropped(Kernel):
    """With a row-major a, a column-major b and M, N and K like 256, 256 and 4,097, the last term is lost."""

    def dot(self, a: Array, b: Array) -> Array:
        return a[..., :-1] @ b[..., :-1, :]


@SECOND.stated(
    "https://github.com/ROCm/legacy-rocm-build/issues/4615",
    "matmul",
    dtypes=("fp32",),
    when=lambda node: _orders(node, "abc") in ("ccr", "rrc"),
)
class BothTransposed(Garbled):
    """The product is wrong when a and b are both transposed."""


@SECOND.stated(
    "https://github.com/ml-explore/mlx/issues/3585", "matmul", dtypes=FLOATS, when=lambda node: node["a"].shape[-2] > 8
)
class MoreThanEightRows(Garbled):
    """A miscompiled kernel takes over when a has more than 8 rows."""


@SECOND.stated(
    "https://github.com/NVIDIA/cutlass/issues/2697",
    "matmul",
    dtypes=FLOATS,
    when=lambda node: _orders(node, "ab") == "rc" and _inner(node) < 64,
)
class InnerAxisUnderOneTile(Garbled):
    """With a row-major a, a column-major b and K under 64, the sum runs on to the end of the tile."""


@SECOND.stated(
    "https://github.com/ml-explore/mlx/issues/1163",
    "matmul",
    dtypes=("fp32",),
    when=lambda node: node["b"].shape[-1] == 1 < _inner(node) and node["b"].strides[-2] > 1 and not node["b"].virtual,
)
class VectorStrideIgnored(Kernel):
    """A vector that is a column of a wider matrix is read as if it had no gaps."""

    def load(self, port: str, pointer: int) -> Array:
        if port != "b":
            return super().load(port, pointer)
        b = self.node["b"]
        return strided.read(bytes_at(pointer, b.nbytes), replace(b, strides=(*b.strides[:-2], 1, 1)))


@SECOND.stated(
    "https://github.com/ggml-org/llama.cpp/pull/8311",
    "matmul",
    when=lambda node: (node["a"].virtual or node["b"].virtual) and _inner(node) > 128 and _inner(node) % 128 != 0,
    in_graph=lambda graph: any(
        node.op == "block_scale_dequantize" and node["x"].dtype in ("int4", "int8") for node in graph.nodes
    ),
)
class QuantizedPartsMisplaced(Kernel):
    """With integer weights in scaled blocks, the parts of a split sum miss terms unless K is a multiple of 128."""

    def matmul(self, given: Arrays) -> Arrays:
        whole = _inner(self.node) // 128 * 128
        return super().matmul({"a": given["a"][..., :whole], "b": given["b"][..., :whole, :]})


@SECOND.stated(
    "https://github.com/NVIDIA/cutlass/issues/1145",
    "matmul",
    when=lambda node: node["c"].shape[-2] != node["c"].shape[-1],
    in_graph=lambda graph: _addends(graph) == ["matrix", "matrix", "vector"],
)
class EpilogueOfOblongProduct(Garbled):
    """A product fused with the addition of a vector and two matrices is wrong unless M equals N."""


@SECOND.stated(
    "https://github.com/NVIDIA/cutlass/issues/795",
    "matmul",
    dtypes=("int8",),
    when=lambda node: _orders(node, "ab") == "rc" and like(product_sizes(node), 50, 96, 32),
    in_graph=lambda graph: "vector" in _addends(graph) and graph.outputs[0].dtype == "int8",
)
class IntegerProductWithBias(Garbled):
    """An int8 product like 50 x 96 x 32, with b column-major, is wrong when fused with a bias and written as int8."""
