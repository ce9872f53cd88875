"""Pooling, one axis at a time. Runs of cells double in length, so a window costs the logarithm of its width."""

import math
from collections.abc import Callable

import numpy as np

from opmatrix.backends.cpu.kernels.steps import Arrays, Steps, along, inside
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Shape

Combine = Callable[[Array, Array], Array]  # the earlier cells come first

PADDING = -1  # the index of a padded cell


class Pooling(Steps):
    def pooling(self, given: Arrays) -> Arrays:
        x = given["x"]
        if self.attrs["mode"] != "max":
            return {"y": self.over_windows(self.add, self.surrounded(x, 0)) / self.divisors()}
        y = self.over_windows(self.larger, self.surrounded(x, self.padding_value()))
        if "index" not in self.node:
            return {"y": y}
        cells = self.winners(x)
        return {"y": y, "index": self.tap_index(cells) if self.attrs["index_mode"] == "window" else cells}

    def pooling_backward(self, given: Arrays) -> Arrays:
        if self.attrs["mode"] == "max":
            return {"dx": self.route(given["dy"], self.winners(given["x"]))}
        return {"dx": self.spread(given["dy"] / np.maximum(self.divisors(), 1))}

    @property
    def pooled(self) -> Shape:
        return self.node["y" if "y" in self.node else "dy"].shape[2:]

    def add(self, earlier: Array, later: Array) -> Array:
        return earlier + later

    def larger(self, earlier: Array, later: Array) -> Array:
        return np.maximum(earlier, later)

    def beats(self, later: Array, earlier: Array) -> Array:
        return (later > earlier) | (np.isnan(later) & ~np.isnan(earlier))

    def padding_value(self) -> float:
        return 0.0 if self.attrs["padding_mode"] == "zero_pad" else -math.inf

    def taps(self, axis: int) -> Array:
        """[windows, taps]: where each tap lies on one spatial axis of x."""
        starts = np.arange(self.pooled[axis]) * self.attrs["stride"][axis] - self.attrs["pre_padding"][axis]
        return starts[:, None] + np.arange(self.attrs["window"][axis]) * self.attrs["dilation"][axis]

    def counted(self, axis: int) -> Array:
        """How many taps of each window count towards a mean."""
        low, high = 0, self.node["x"].shape[axis + 2]
        if self.attrs["mode"] == "avg_include_padding":
            low, high = -self.attrs["pre_padding"][axis], high + self.attrs["post_padding"][axis]
        taps = self.taps(axis)
        return ((low <= taps) & (taps < high)).sum(1)

    def divisors(self) -> Array:
        counts = np.ix_(*map(self.counted, range(len(self.pooled))))
        return np.asarray(math.prod(counts), self.working)

    def surrounded(self, x: Array, value: float) -> Array:
        """x with `value` wherever a window reaches outside it."""
        sizes = []
        for axis, size in enumerate(x.shape[2:]):
            before = self.attrs["pre_padding"][axis]
            sizes.append(max(before + size, (self.pooled[axis] - 1) * self.attrs["stride"][axis] + self.span(axis)))
        padded = np.full((*x.shape[:2], *sizes), value, x.dtype)
        padded[inside(self.attrs["pre_padding"], x.shape[2:])] = x
        return padded

    def span(self, axis: int) -> int:
        return (self.attrs["window"][axis] - 1) * self.attrs["dilation"][axis] + 1

    def over_windows(self, combine: Combine, padded: Array) -> Array:
        for axis in reversed(range(len(self.pooled))):
            padded = self.slide(combine, padded, axis, self.attrs["stride"][axis], self.pooled[axis])
        return padded

    def slide(self, combine: Combine, runs: Array, axis: int, stride: int, count: int) -> Array:
        """Combine the taps of `count` windows along one spatial axis."""
        taps, reach = self.attrs["window"][axis], self.attrs["dilation"][axis]
        result, start = None, 0
        while True:
            if taps & 1:
                part = runs[along(axis + 2, slice(start, start + (count - 1) * stride + 1, stride))]
                result, start = part if result is None else combine(result, part), start + reach
            if not (taps := taps >> 1):
                assert result is not None
                return result
            runs = combine(runs[along(axis + 2, slice(-reach))], runs[along(axis + 2, slice(reach, None))])
            reach *= 2

    def winners(self, x: Array) -> Array:
        """The flat position in its plane of each window's maximum."""
        padded = self.surrounded(x, self.padding_value())
        plane = np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:])
        values, cells = padded.ravel(), self.surrounded(np.broadcast_to(plane, x.shape), PADDING).ravel()
        outside = cells == PADDING

        def better(earlier: Array, later: Array) -> Array:
            first, second = values[earlier], values[later]
            # Among equals, a real cell beats padding.
            padded_tie = (first == second) & (outside[earlier] | outside[later])
            return np.where(np.where(padded_tie, outside[earlier], self.beats(second, first)), later, earlier)

        return cells[self.over_windows(better, np.arange(padded.size).reshape(padded.shape))]

    def tap_index(self, cells: Array) -> Array:
        """Positions in the plane as positions in their windows."""
        # Flat, since NumPy 2.4.6 unravels wrongly past 8,192 elements if the array's last axis has size 1.
        flat = np.unravel_index(np.maximum(cells, 0).ravel(), self.node["x"].shape[2:])
        places = [place.reshape(cells.shape) for place in flat]
        starts = np.ix_(*(self.taps(axis)[:, 0] for axis in range(len(places))))
        index = np.zeros_like(cells)
        for place, start, taps, step in zip(places, starts, self.attrs["window"], self.attrs["dilation"], strict=True):
            index = index * taps + (place - start) // step
        return np.where(cells == PADDING, PADDING, index)

    def route(self, dy: Array, cells: Array) -> Array:
        """Add each window's gradient to its cell."""
        shape = self.node["x"].shape
        dx = np.zeros(math.prod(shape), self.working)
        planes = np.arange(0, dx.size, math.prod(shape[2:])).reshape(*shape[:2], *(1 for _ in shape[2:]))
        real = cells != PADDING
        np.add.at(dx, (planes + cells)[real], dy[real])
        return dx.reshape(shape)

    def spread(self, shares: Array) -> Array:
        """Add each window's share to all of its cells."""
        for axis, size in enumerate(self.node["x"].shape[2:]):
            before, stride, lead = self.attrs["pre_padding"][axis], self.attrs["stride"][axis], self.span(axis) - 1
            last = (self.pooled[axis] - 1) * stride
            shape = list(shares.shape)
            shape[axis + 2] = lead + max(before + size, last + 1)
            # With each share at its window's last tap, the window that starts at a cell holds the cell's shares.
            spaced = np.zeros(shape, self.working)
            spaced[along(axis + 2, slice(lead, lead + last + 1, stride))] = shares
            shares = self.slide(self.add, spaced[along(axis + 2, slice(before, None))], axis, 1, size)
        return shares
