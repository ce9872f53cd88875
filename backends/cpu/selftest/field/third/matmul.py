"""Reports on matrix products."""

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Garbled, Spoiled
from opmatrix.backends.cpu.selftest.field.reporting import THIRD
from opmatrix.backends.cpu.selftest.field.triggers import is_one_plain_product, like, product_sizes
from opmatrix.backends.cpu.selftest.planting import Chosen, in_16_bits, rounded
from opmatrix.backends.cpu.selftest.precision import AccumulatorIn16Bits
from opmatrix.harness.model.dtypes import Array


def _plain_like(*reported: int) -> Chosen:
    return lambda node: is_one_plain_product(node) and like(product_sizes(node), *reported)


@THIRD.stated(
    "https://github.com/ROCm/tensorflow-upstream/issues/485", "matmul", dtypes=("fp32",), when=_plain_like(2, 2, 2)
)
class TwoByTwo(Garbled):
    """An fp32 product like 2 x 2 x 2 is wrong."""


@THIRD.stated(
    "https://github.com/yzhaiustc/Optimizing-SGEMM-on-NVIDIA-Turing-GPUs/issues/10",
    "matmul",
    dtypes=("fp32",),
    when=_plain_like(3, 3, 431),
)
class LongOddSums(Garbled):
    """An fp32 product like 3 x 3 x 431 is wrong."""


@THIRD.stated(
    "https://github.com/wangzyon/NVIDIA_SGEMM_PRACTICE/issues/2", "matmul", dtypes=("fp32",), when=_plain_like(3, 3, 3)
)
class OddSizes(Garbled):
    """An fp32 product like 3 x 3 x 3 is wrong."""


@THIRD.stated("https://github.com/libxsmm/libxsmm/issues/187", "matmul", dtypes=("fp64",), when=_plain_like(2, 2, 4))
class SmallInFp64(Garbled):
    """An fp64 product like 2 x 2 x 4 is wrong."""


@THIRD.stated(
    "https://github.com/CNugteren/CLBlast/issues/422",
    "matmul",
    dtypes=("fp64",),
    in_graph=lambda graph: len(graph.nodes) == 1 and graph.alpha != 1 and graph.beta != 0,
)
class BlendedInFp64(Garbled):
    """An fp64 product with an alpha and a beta is wrong at every size that was tried."""


@THIRD.stated(
    "https://github.com/pytorch/pytorch/issues/83863",
    "matmul",
    dtypes=("bf16",),
    when=lambda node: in_16_bits(node) and product_sizes(node)[2] > 256,
)
class SumStopsGrowing(AccumulatorIn16Bits):
    """The sum is kept in bf16, which shows past 256 terms."""


@THIRD.stated(
    "https://github.com/pytorch/pytorch/issues/171034",
    "matmul",
    dtypes=("bf16",),
    when=lambda node: like(product_sizes(node)[2:], 3),
)
class InfinityBecomesNan(Spoiled):
    """With K like 3, infinities in a row of a give NaN where the product is infinite."""

    becomes = np.nan

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return np.isinf(right) & np.isinf(self.batched(given["a"])).any(-1, keepdims=True)


@THIRD.stated(
    "https://github.com/ROCm/legacy-rocm-build/issues/5722",
    "matmul",
    dtypes=("int8", "fp8_e4m3", "fp8_e5m2", "fp8_e4m3_fnuz", "fp8_e5m2_fnuz"),
    when=lambda node: product_sizes(node)[2] == 1 and max(product_sizes(node)) > 256,
)
class OuterProductOfBytes(Garbled):
    """A product of 8-bit operands is wrong when K is 1 and the result has several tiles, taken to be 256 wide."""


@THIRD.stated(
    "https://github.com/ROCm/legacy-rocm-build/issues/5640",
    "matmul",
    dtypes=("fp16",),
    when=lambda node: node["c"].dtype == "fp32" and 1 in product_sizes(node)[:2],
)
class VectorIn16Bits(Kernel):
    """When M or N is 1, the fp32 result of fp16 operands has only fp16's precision."""

    def dot(self, a: Array, b: Array) -> Array:
        return rounded(a @ b, "fp16")


@THIRD.stated(
    "https://github.com/ROCm/rocm-libraries/issues/8645",
    "matmul",
    dtypes=("fp64",),
    when=lambda node: product_sizes(node)[0] >= 2_000_000 and max(product_sizes(node)[1:]) <= 16,
)
class MillionsOfRowsInFp64(Garbled):
    """An fp64 product of 2 million rows or more is wrong when N and K are at most 16."""
