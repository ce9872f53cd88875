"""Reports on matrix products."""

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Spoiled, from_index
from opmatrix.backends.cpu.selftest.field.reporting import FIRST
from opmatrix.backends.cpu.selftest.field.triggers import is_one_plain_product, is_row_major, like, product_sizes
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node, Tensor


def _is_transposed(matrix: Tensor) -> bool:
    return matrix.strides[-2] == 1 < min(matrix.strides[-1], matrix.shape[-2])


@FIRST.stated(
    "https://github.com/ROCm/legacy-rocm-build/issues/6595",
    "matmul",
    dtypes=("fp32",),
    when=lambda node: product_sizes(node)[0] > 2**19,
)
class RowsPastTheGrid(Spoiled):
    """In fp32, rows from 524,288 on get no product."""

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return from_index(2**19, -2, right)


@FIRST.stated(
    "https://github.com/ROCm/rocm-libraries/issues/5706",
    "matmul",
    dtypes=("fp32",),
    when=lambda node: is_one_plain_product(node) and like(product_sizes(node), 9_530_399, 4, 4),
)
class MillionsOfRows(Spoiled):
    """An fp32 product of millions of short rows is wrong."""


@FIRST.stated(
    "https://github.com/ROCm/rocBLAS/issues/1680",
    "matmul",
    dtypes=("fp32",),
    when=lambda node: is_one_plain_product(node) and like(product_sizes(node), 256, 256, 256),
)
class WholeTiles(Spoiled):
    """An fp32 product of 256 x 256 x 256 is wrong."""


@FIRST.stated(
    "https://github.com/ROCm/rocBLAS/issues/340",
    "matmul",
    dtypes=("fp16",),
    when=lambda node: (
        is_one_plain_product(node) and (like(product_sizes(node), 1, 3, 5) or like(product_sizes(node), 3, 3, 1))
    ),
)
class OddLastColumn(Kernel):
    """In fp16 with odd sizes, one of them 1, the last column repeats the one before."""

    def matmul(self, given: Arrays) -> Arrays:
        c = super().matmul(given)["c"]
        c[..., -1] = c[..., -2]
        return {"c": c}


@FIRST.stated(
    "https://github.com/ROCm/TheRock/issues/7870",
    "matmul",
    dtypes=("fp32",),
    when=lambda node: all(map(_is_transposed, node.inputs.values())),
)
class BothTransposed(Spoiled):
    """An fp32 product is wrong when both operands are transposed."""


@FIRST.stated(
    "https://github.com/ROCm/hipBLASLt/pull/1626",
    "matmul",
    dtypes=("fp64",),
    in_graph=lambda graph: graph.alpha != 1 and len(graph.nodes) == 1,
)
class AlphaInFp64(Kernel):
    """An fp64 product is wrong unless alpha is 1."""

    def scale_and_add(self, result: Array, held: Array, alpha: float, beta: float) -> Array:
        return super().scale_and_add(result, held, 1, beta)


@FIRST.stated(
    "https://github.com/pytorch/pytorch/issues/197636",
    "matmul",
    when=lambda node: node["c"].size > 2**32 and not all(map(is_row_major, node.inputs.values())),
)
class OutputPast32Bits(Spoiled):
    """With an operand that is not contiguous, an output of more than 2^32 elements is wrong."""


@FIRST.stated(
    "https://github.com/pytorch/pytorch/issues/111634",
    "matmul",
    dtypes=("fp32",),
    when=lambda node: node["a"].size >= 911 * 9 and product_sizes(node)[1] >= 32769 and product_sizes(node)[2] == 1,
)
class LargeOuterProduct(Spoiled):
    """An outer product of at least 8,199 rows and 32,769 columns has ones for its results."""

    becomes = 1.0


def _has_a_partial_warp(node: Node) -> bool:
    rows, columns, depth = product_sizes(node)
    is_linear = rows == 1 and like([columns], 4096) and _is_transposed(node["b"])
    return is_linear and depth >= 200 and depth % 8 == 0 and depth % 512 != 0


@FIRST.stated("https://github.com/ROCm/vllm/pull/28", "matmul", dtypes=("fp16",), when=_has_a_partial_warp)
class PartialWarp(Kernel):
    """For one row times a wide layer, the sum is wrong unless the inner size fills whole warps."""

    def dot(self, a: Array, b: Array) -> Array:
        whole = a.shape[-1] // 512 * 512
        return a[..., :whole] @ b[..., :whole, :]


@FIRST.stated(
    "https://github.com/intel/torch-xpu-ops/issues/1656",
    "matmul",
    dtypes=("fp16",),
    when=lambda node: all(x.offset % 2 for x in node.inputs.values()) and like(product_sizes(node), 128, 256, 64),
)
class OddOffsets(Spoiled):
    """An fp16 product of whole tiles is wrong when both operands start at an odd element."""
