"""Reports on convolution and pooling."""

import math

import numpy as np

from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Overrunning, Spoiled
from opmatrix.backends.cpu.selftest.field.reporting import FIRST
from opmatrix.backends.cpu.selftest.field.triggers import is_channels_last, is_row_major, like
from opmatrix.backends.cpu.selftest.precision import UndeclaredTf32
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node


def _is_dense(node: Node, *taps: int) -> bool:
    """Channels first, with these taps, one group, and no stride, dilation or padding."""
    x, w, y = (node[port] if port in node else node[f"d{port}"] for port in "xwy")
    unpadded = tuple(size - tap + 1 for size, tap in zip(x.shape[2:], w.shape[2:], strict=True))
    is_plain = w.shape[1:] == (x.shape[1], *taps) and y.shape[2:] == unpadded and max(node.attrs["stride"]) == 1
    return is_plain and max(node.attrs["dilation"]) == 1 and all(map(is_row_major, (x, w, y)))


def _has_spare_positions(node: Node) -> bool:
    positions = math.prod(node["dx"].shape[2:])
    return like((*node["dx"].shape[:2], node["w"].shape[0]), 8, 32, 32) and positions >= 162 and positions % 32 != 0


@FIRST.stated(
    "https://github.com/ROCm/MIOpen/issues/1672",
    "conv_dgrad",
    dtypes=("fp32",),
    when=lambda node: _is_dense(node, 1, 1, 1) and _has_spare_positions(node),
)
class SparePositions(Spoiled):
    """With a 1x1x1 filter, dx is 0 at the positions past the last whole tile."""

    def spoiled(self, given: Arrays, right: Array) -> Array:
        positions = np.arange(math.prod(right.shape[2:])).reshape(right.shape[2:])
        return positions >= positions.size // 32 * 32


@FIRST.stated(
    "https://github.com/ROCm/MIOpen/issues/592",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: _is_dense(node, 3, 3) and like((*node["x"].shape, node["w"].shape[0]), 32, 32, 149, 149, 32),
)
class LargeOddImages(Spoiled):
    """One algorithm is wrong for a batch of 32 images of 149 x 149, with 32 channels and an unpadded 3x3 filter."""


@FIRST.stated(
    "https://github.com/tensorflow/tensorflow/issues/32836",
    "conv_wgrad",
    dtypes=("fp32",),
    when=lambda node: _is_dense(node, 5, 5) and like((*node["x"].shape, node["dw"].shape[0]), 155, 2, 64, 64, 64),
)
class BeforeTheFilter(Overrunning):
    """For a batch of 155 images with 2 channels and 64 filters of 5x5, it writes before the start of a buffer."""

    def stray_byte(self, nbytes: int) -> int:
        return -16


@FIRST.stated(
    "https://github.com/pytorch/pytorch/issues/18948",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: all(len(x.shape) == 4 and x.shape[3] == 1 and not x.packed for x in node.inputs.values()),
)
class SlicedColumns(Spoiled):
    """The result is wrong when the image and the filter are each one column cut from a wider tensor."""


@FIRST.stated(
    "https://github.com/modular/modular/issues/6248",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: (
        len(node["x"].shape) == 4 and is_channels_last(node["x"]) and node["w"].shape[1] == node["x"].shape[1] >= 8
    ),
)
class EightChannels(UndeclaredTf32):
    """From 8 input channels on, an fp32 convolution with channels last is off in about the third digit."""


@FIRST.stated(
    "https://github.com/ml-explore/mlx/issues/2038",
    "conv_fprop",
    dtypes=("fp32",),
    when=lambda node: (
        is_channels_last(node["x"])
        and [node.attrs[name] for name in ("stride", "pre_padding", "post_padding")] == [(2,) * 3, (0,) * 3, (1,) * 3]
    ),
)
class PaddedAtTheEnd(Spoiled):
    """A 3D convolution with channels last and a stride of 2 is wrong when only the ends are padded."""


@FIRST.stated(
    "https://github.com/tensorflow/tensorflow/issues/40122",
    "pooling_backward",
    dtypes=("fp32",),
    when=lambda node: (
        [node.attrs[name] for name in ("mode", "window", "stride")] == ["max", (2, 2), (2, 2)]
        and like(node["x"].shape[2:], 5, 5)
        and node["dy"].shape[2:] == tuple(size // 2 for size in node["x"].shape[2:])
    ),
)
class OddImage(Spoiled):
    """The gradient of 2x2 max pooling is wrong for an image of odd sizes."""
