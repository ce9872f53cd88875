"""Reports on convolution."""

import math

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Garbled, Spoiled, from_index
from opmatrix.backends.cpu.selftest.field.reporting import SECOND
from opmatrix.backends.cpu.selftest.field.triggers import is_row_major, like, taps
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node


def _unpadded(node: Node) -> bool:
    return not any(node.attrs["pre_padding"] + node.attrs["post_padding"])


@SECOND.stated(
    "https://github.com/ROCm/MIOpen/issues/55",
    "conv_dgrad",
    dtypes=("fp32",),
    when=lambda node: (
        taps(node) == node.attrs["stride"] == (1, 1)
        and node.attrs["pre_padding"] == (2, 2)
        and like(node["w"].shape[:2], 6, 4)
        and is_row_major(node["dy"])
    ),
)
class PaddedPointFilter(Garbled):
    """A transposed convolution with a 1 x 1 filter, stride 1 and a padding of 2 is wrong."""


@SECOND.stated(
    "https://github.com/ROCm/MIOpenGEMM/issues/59",
    "conv_dgrad",
    dtypes=("fp32",),
    when=lambda node: (
        taps(node) == node.attrs["stride"] == (1, 1, 1)
        and _unpadded(node)
        and node.attrs["groups"] == 1
        and node["dx"].strides[-1] == 1
        and math.prod(node["dx"].shape[2:]) > 16
    ),
)
class VolumeTailZero(Spoiled):
    """With a 1 x 1 x 1 filter and channels first, dx is 0 past the last whole 16 cells of each volume."""

    def spoiled(self, given: Arrays, right: Array) -> Array:
        cells = math.prod(right.shape[2:])
        return np.arange(cells).reshape(right.shape[2:]) >= cells - cells % 16


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/25101",
    "conv_dgrad",
    dtypes=("fp32",),
    when=lambda node: (
        (taps(node), node.attrs["stride"], node.attrs["pre_padding"]) == ((5, 5), (3, 3), (1, 1))
        and like((*node["dx"].shape, node["w"].shape[0]), 1, 9, 32, 32, 3)
        and is_row_major(node["dx"])
    ),
)
class LastColumnsWrong(Spoiled):
    """With a 5 x 5 filter, stride 3, padding 1 and an input like [1, 9, 32, 32], the last columns of dx are wrong."""

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return from_index(right.shape[3] - 4, 3, right)


@SECOND.stated(
    "https://github.com/jmschrei/cherimoya/issues/25",
    "conv_dgrad",
    when=lambda node: (
        node["w"].shape[1:] == (1, 3)
        and node.attrs["groups"] == node["w"].shape[0] > 1
        and node.attrs["stride"] == (1,)
        and node.attrs["pre_padding"] == node.attrs["dilation"]
    ),
)
class TapsOverwrite(Kernel):
    """In a depthwise 1-D convolution of 3 taps that keeps the length, the taps overwrite each other's share of dx."""

    def fold(self, patches: Array, shares: Array) -> None:
        shares = shares.reshape(*patches.shape[:2], 3, -1)
        for tap in range(3):
            patches[..., tap] = shares[:, :, tap]


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/129207",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: node["w"].shape[0] > 2**16 and len(taps(node)) <= 2,
)
class ChannelsPast16Bits(Spoiled):
    """Output channels past 65,536 are 0."""

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return from_index(2**16, 1, right)


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/163539",
    "conv_fprop",
    dtypes=("bf16",),
    when=lambda node: (
        len(taps(node)) == 3
        and max(taps(node)) > 1
        and all(math.prod(node[port].shape[1:]) > 2**30 for port in ("x", "y"))
    ),
)
class LargeVolume(Garbled):
    """A 3-D convolution is wrong when one sample of x and of y each takes more than 2^31 bytes."""


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/40275",
    "conv_fprop",
    dtypes=("fp16",),
    when=lambda node: taps(node) == (3, 1, 1) and node["w"].shape[0] % 8 == node["w"].shape[1] % 8 == 0,
)
class FilterInDepthOnly(Garbled):
    """A 3 x 1 x 1 filter is wrong when both counts of channels are multiples of 8."""


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/105941",
    "conv_fprop",
    dtypes=("fp16", "fp32", "fp64"),
    when=lambda node: (
        taps(node) == node["y"].shape[2:] == (1, 1)
        and _unpadded(node)
        and min(node["x"].shape[1:]) > 1
        and node["x"].strides[-1] == 1
    ),
)
class StrideForgottenForOneCell(Kernel):
    """When a strided 1 x 1 filter leaves one output cell, a sample's first cells are taken for its channels."""

    def conv_fprop(self, given: Arrays) -> Arrays:
        x = given["x"]
        first_cells = x.reshape(len(x), -1)[:, : x.shape[1], None, None]
        return super().conv_fprop(given | {"x": np.broadcast_to(first_cells, x.shape)})
