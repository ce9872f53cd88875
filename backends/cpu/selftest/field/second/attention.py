"""Reports on attention and softmax."""

import math

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Garbled, Spoiled, from_index
from opmatrix.backends.cpu.selftest.field.reporting import SECOND
from opmatrix.backends.cpu.selftest.field.triggers import like
from opmatrix.backends.cpu.selftest.planting import HALVES
from opmatrix.harness.model.dtypes import Array


@SECOND.stated(
    "https://github.com/flashinfer-ai/flashinfer/issues/4347",
    "sdpa",
    when=lambda node: "page_table" in node and node["k"].shape[2] > 128,
)
class LargePages(Garbled):
    """Paged attention is wrong when a page holds more than 128 keys."""


@SECOND.stated(
    "https://github.com/flashinfer-ai/flashinfer/issues/4451",
    "sdpa",
    dtypes=HALVES,
    when=lambda node: node.attrs["ragged"],
)
class FiniteFirstPeak(Kernel):
    """In ragged attention a row's running peak starts at -50,000 in base 2, so a row of lower scores gives 0."""

    def max(self, x: Array, axes: tuple[int, ...]) -> Array:
        peak = super().max(x, axes)
        return np.where(peak == -np.inf, peak, np.maximum(peak, -5e4 * math.log(2)))


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/191937",
    "sdpa",
    dtypes=("bf16",),
    when=lambda node: (
        "attn_mask" in node
        and bool(node["k"].expanded_axes and node["v"].expanded_axes)
        and node["k"].shape[2] % 32 == 1 < node["k"].shape[2]
    ),
)
class ExpandedKeysWithMask(Garbled):
    """With a mask tensor, k and v of stride 0 and one key past a multiple of 32, o is wrong."""


@SECOND.stated(
    "https://github.com/ROCm/composable_kernel/pull/3423",
    "sdpa",
    dtypes=("fp8_e4m3", "fp8_e4m3_fnuz"),
    when=lambda node: node["q"].shape[3] == node["v"].shape[3] == 64,
)
class EightBitHeadsOf64(Garbled):
    """Attention in fp8 is wrong for a head size of 64."""


@SECOND.stated(
    "https://github.com/ROCm/aiter/issues/767",
    "sdpa",
    dtypes=HALVES,
    when=lambda node: (
        like((node["k"].shape[1], node["q"].shape[2], node["k"].shape[2]), 4, 1024, 1024)
        and node["q"].shape[3] == node["v"].shape[3] == 128
    ),
)
class LongSquareHeadsOf128(Garbled):
    """With heads of size 128, and key heads, queries and keys like 4, 1,024 and 1,024, o is wrong."""


@SECOND.stated(
    "https://github.com/NVIDIA/TransformerEngine/issues/3333",
    "sdpa_backward",
    dtypes=HALVES,
    when=lambda node: node.attrs["ragged"],
)
class RaggedGradients(Garbled):
    """The gradients of ragged attention are wrong."""


SECOND.not_stated(
    "https://github.com/pytorch/pytorch/issues/38839",
    "Log-softmax of inputs near -10^7 gives whole numbers. A case can hold such inputs, but none can fail on this: "
    "the bound allows a rounding at the size of the peak.",
)


@SECOND.stated(
    "https://github.com/pytorch/pytorch/pull/36485",
    "softmax",
    dtypes=("fp32",),
    when=lambda node: node.attrs["log"] and node.attrs["axis"] == 1 and like(node["x"].shape, 32, 65537),
)
class UnalignedRowEnds(Spoiled):
    """In a log-softmax like [32, 65537], a row that does not start on a vector of 4 ends in a wrong element."""

    becomes = 0.5

    def spoiled(self, given: Arrays, right: Array) -> Array:
        width = right.shape[-1]
        starts = np.arange(0, right.size, width).reshape(*right.shape[:-1], 1)
        return (starts % 4 != 0) & from_index(width - 1, -1, right)
