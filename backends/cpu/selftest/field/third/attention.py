"""Reports on attention and softmax."""

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Garbled, Spoiled, from_index
from opmatrix.backends.cpu.selftest.field.reporting import THIRD
from opmatrix.backends.cpu.selftest.field.triggers import hides_nothing, keys, like, queries
from opmatrix.backends.cpu.selftest.planting import Planted
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node


def _head_size(node: Node) -> int:
    return node["q"].shape[3]


def _is_in_a_band(node: Node) -> bool:
    shape = node["y"].shape
    bands = ((257, 384), (513, 896), (1025, 1400))
    return node.attrs["axis"] == len(shape) - 1 and any(low <= shape[-1] <= high for low, high in bands)


@THIRD.stated(
    "https://github.com/intel/torch-xpu-ops/issues/4772",
    "softmax",
    "softmax_backward",
    dtypes=("fp32",),
    when=lambda node: not node.attrs["log"] and _is_in_a_band(node),
)
class JustPastAPowerOfTwo(Garbled):
    """Softmax and its gradient are wrong for rows of 257 to 384, 513 to 896, and 1,025 to 1,400."""


@THIRD.stated(
    "https://github.com/intel/torch-xpu-ops/issues/5179",
    "sdpa",
    dtypes=("fp16",),
    when=lambda node: hides_nothing(node) and keys(node) <= 16 and like(node["q"].shape[2:], 4096, 128),
)
class TileSkippedNowAndThen(Spoiled):
    """With queries like 4,096 x 128 and at most 16 keys, a tile of o is now and then unwritten.

    The report allows 600 launches to see it, and here it is one launch in 20.
    """

    becomes, launches = np.nan, 0

    def spoiled(self, given: Arrays, right: Array) -> Array | bool:
        self.launches += 1
        return self.launches % 20 == 0 and ~from_index(32, 2, right)


@THIRD.stated(
    "https://github.com/vllm-project/vllm/pull/936",
    "sdpa",
    dtypes=("fp32", "fp16", "bf16"),
    when=lambda node: "page_table" in node and queries(node) == 1,
)
class RestOfTheLastPage(Kernel):
    """In paged decoding, the rest of a sequence's last page of v is multiplied by 0, so a NaN there reaches o."""

    def each_sequence(self, given: Arrays) -> Arrays:
        results, v = super().each_sequence(given), given["v"]
        for sequence, length in enumerate(self.lengths(given, "v")):
            page, used = divmod(length, v.shape[2])
            if used and np.isnan(v[self.pages(given, "v", sequence)[page], :, used:]).any():
                results["o"][sequence] = np.nan
        return results


@THIRD.stated(
    "https://github.com/infinigence/ApxInf/issues/82",
    "sdpa",
    dtypes=("bf16",),
    when=lambda node: (
        _head_size(node) == 256
        and queries(node) <= 64
        and keys(node) >= 200
        and node["q"].shape[1] > node["k"].shape[1]
        and hides_nothing(node)
    ),
)
class SplitKeysOfWideHeads(Spoiled):
    """With grouped heads of 256, at most 64 queries and some hundreds of keys, the split kernel gives NaN."""

    becomes = np.nan


@THIRD.stated(
    "https://github.com/flashinfer-ai/flashinfer/issues/1046",
    "sdpa",
    dtypes=("fp16",),
    when=lambda node: "page_table" in node and queries(node) > 1 and like(node["k"].shape[2:], 16, 128),
)
class NanOfAnEarlierOp(Planted):
    """Paged prefill with pages like 16 x 128 gives NaN once an unrelated op has worked on NaN."""

    has_met_nan = False

    def kernel(self, node: Node) -> Kernel:
        backend = self

        class Remembering(Kernel):
            def compute(self, given: Arrays) -> Arrays:
                backend.has_met_nan |= any(np.isnan(values).any() for values in given.values())
                return super().compute(given)

        class Reading(Spoiled):
            becomes = np.nan

            def spoiled(self, given: Arrays, right: Array) -> bool:
                return backend.has_met_nan

        return Reading(node) if self.chosen(node) else Remembering(node)


@THIRD.stated(
    "https://github.com/huggingface/kernels/issues/101",
    "sdpa",
    dtypes=("fp16",),
    when=lambda node: (
        hides_nothing(node)
        and like((queries(node), keys(node), _head_size(node)), 5, 5, 8)
        and node["q"].strides[2] > node["q"].strides[1]
    ),
)
class FewTokensOutermost(Garbled):
    """With tokens outside heads, and queries, keys and a head size like 5, 5 and 8, o is wrong."""
