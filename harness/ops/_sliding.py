"""Sums and maxima over sliding windows, in time that does not grow with the window."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Shape
from opmatrix.harness.ops.base import Attrs
from opmatrix.harness.ops.windows import interior, padded, spans

FEW_TAPS = 4  # up to here, visiting each tap is quicker
MANY_LINES = 256


@dataclass
class Windows:
    """The windows of one pooling problem. Arrays are [N, C, ...]; each axis is reduced in turn."""

    space: Shape
    output: Shape
    attrs: Attrs

    def __post_init__(self) -> None:
        self.spans = spans(self.attrs["window"], self.attrs)
        self.before: Shape = self.attrs["pre_padding"]
        # Ceil mode's last window may reach past the padding.
        axes = zip(self.space, self.output, self.attrs["stride"], self.spans, self.before, strict=True)
        self.after = tuple(max(0, (out - 1) * stride + span - left - size) for size, out, stride, span, left in axes)

    @property
    def overlap(self) -> int:
        """The most windows that one cell lies in."""
        axes = zip(self.spans, self.attrs["stride"], self.output, strict=True)
        return math.prod(min(-(-span // stride), count) for span, stride, count in axes)

    def reduce(self, combine: np.ufunc, x: Array, padding: complex) -> Array:
        """Combine the cells of each window, with `padding` standing in outside the input."""
        return self.reduce_padded(combine, padded(x, self.before, self.after, padding))

    def reduce_padded(self, combine: np.ufunc, x: Array) -> Array:
        for axis, count in enumerate(self.output):
            x = _slide(combine, x, axis + 2, *self._axis(axis), count)
        return x

    def scatter(self, y: Array) -> Array:
        """For each input cell, the sum of y over the windows that hold it."""
        for axis, span in enumerate(self.spans):
            taps, stride, dilation = self._axis(axis)
            length = self.before[axis] + self.space[axis] + self.after[axis]
            rows = np.moveaxis(y, axis + 2, 0)
            spaced = np.zeros((length + span - 1, *rows.shape[1:]))
            spaced[span - 1 :: stride][: len(rows)] = rows
            y = np.moveaxis(_slide(np.add, spaced, 0, taps, 1, dilation, length), 0, axis + 2)
        return interior(y, self.before, self.space)

    def _axis(self, axis: int) -> tuple[int, int, int]:
        return self.attrs["window"][axis], self.attrs["stride"][axis], self.attrs["dilation"][axis]


def _slide(combine: np.ufunc, x: Array, axis: int, taps: int, stride: int, dilation: int, count: int) -> Array:
    rows = np.moveaxis(x, axis, 0)
    if count == 1:
        return np.moveaxis(combine.reduce(rows[::dilation][:taps], keepdims=True), 0, axis)
    if taps <= FEW_TAPS:
        result = rows[::stride][:count]
        for tap in range(1, taps):
            result = combine(result, rows[tap * dilation :: stride][:count])
        return np.moveaxis(result, 0, axis)

    # Cut the axis into blocks one window long. A window is then the end of one block and the start of the next,
    # so nothing is subtracted, and an infinity or NaN reaches only the windows that hold it.
    block = taps * dilation
    blocks = np.zeros((-(-len(rows) // block) * block, *rows.shape[1:]), rows.dtype)
    blocks[: len(rows)] = rows
    starts, ends, cut = blocks, blocks.copy(), (-1, taps, dilation, *rows.shape[1:])
    _accumulate(combine, starts.reshape(cut))
    _accumulate(combine, ends.reshape(cut)[:, ::-1])
    result = ends[::stride][:count]
    straddles = (np.arange(count) * stride % block >= dilation).reshape(-1, *[1] * (rows.ndim - 1))
    combine(result, starts[block - dilation :: stride][:count], out=result, where=straddles)
    return np.moveaxis(result, 0, axis)


def _accumulate(combine: np.ufunc, cut: Array) -> None:
    """In place, along axis 1. NumPy's own goes through one line at a time, which is slow where there are many."""
    if cut[:, 0].size < MANY_LINES:
        combine.accumulate(cut, axis=1, out=cut)
        return
    for before, current in pairwise(cut.swapaxes(0, 1)):
        combine(before, current, out=current)
