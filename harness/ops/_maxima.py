"""Which cell wins a max-pooling window, and what is right when several tie."""

import math
from collections.abc import Mapping

import numpy as np

from opmatrix.harness.model.dtypes import Array, DType
from opmatrix.harness.model.graph import Shape
from opmatrix.harness.numerics.estimate import Estimate
from opmatrix.harness.numerics.precision import CENTRED_GROWTH, Texture, growth
from opmatrix.harness.ops._sliding import Windows

PADDING = -1  # the position reported when padding wins

# Distinct in bf16 and in fp16, largest first.
_SIZES = np.ldexp(1 + np.arange(128) / 128, np.arange(-6, 2)[:, None]).ravel()
_LEVELS = np.concatenate([_SIZES[::-1], -_SIZES])


def tie_free(rng: np.random.Generator, shape: Shape, windows: Windows) -> Array:
    """16-bit values such that each window has one maximum: a shuffled block of distinct values, repeated."""
    # A wide window needs only its largest values distinct, so the block may hold more cells than there are levels.
    cells = len(_LEVELS) * max(1, math.prod(windows.attrs["window"]) // 64)
    stretch = max(1.0, cells / math.prod(windows.spans)) ** (1 / len(windows.spans))
    block = tuple(min(size, int(span * stretch)) for size, span in zip(shape[2:], windows.spans, strict=True))
    count = math.prod(block)
    levels = _LEVELS[np.minimum(np.arange(count) * max(1, len(_LEVELS) // count), len(_LEVELS) - 1)]
    values = rng.permuted(np.broadcast_to(levels, (*shape[:2], count)), axis=2).reshape(*shape[:2], *block)
    for axis, period in enumerate(block, 2):
        values = values.take(np.arange(shape[axis]) % period, axis)
    return values


def _unravel(positions: Array, shape: Shape) -> list[Array]:
    # NumPy 2.4.6 unravels wrongly past 8,192 elements if the array's last axis has size 1.
    return [places.reshape(positions.shape) for places in np.unravel_index(positions.ravel(), shape)]


class Maxima:
    def __init__(self, x: Array, windows: Windows) -> None:
        self.windows = windows
        self.zero_padding = windows.attrs["padding_mode"] == "zero_pad"
        # NaN beats every number. Halving keeps the order and makes room for it.
        largest = np.finfo(np.float64).max
        self.x = x if np.isfinite(x).all() else np.nan_to_num(x / 2, nan=np.inf, posinf=largest, neginf=-np.inf)
        self.best, self.first = self._winners(-1)

    def _winners(self, direction: int) -> tuple[Array, Array]:
        """Each window's maximum and its flat position in the plane: the first (-1) or the last (1) of equals."""
        cells = math.prod(self.windows.space)
        # Complex numbers compare by real part, then imaginary part, which carries the position along.
        keys = np.empty(self.x.shape, np.complex128)
        keys.real, keys.imag = self.x, direction * np.arange(cells).reshape(self.windows.space)
        padding = complex(
            0.0 if self.zero_padding else -np.inf, -cells if direction < 0 or not self.zero_padding else cells
        )
        best = self.windows.reduce(np.maximum, keys, padding)
        position = np.abs(best.imag).astype(np.int64)
        return best.real, np.where(position == cells, PADDING, position)

    def index(self, mode: str) -> Estimate:
        """The `index` output. Any cell of the window that holds the maximum is right."""
        windows = self.windows
        taps = windows.attrs["window"]
        grids = np.ix_(*(np.arange(count) for count in windows.output))
        axes = list(zip(grids, windows.attrs["stride"], windows.before, windows.attrs["dilation"], strict=True))
        origins = [grid * stride - before for grid, stride, before, _ in axes]
        dilations = windows.attrs["dilation"]

        def as_taps(position: Array) -> list[Array]:
            cell = _unravel(np.clip(position, 0, math.prod(windows.space) - 1), windows.space)
            return [(at - origin) / step for at, origin, step in zip(cell, origins, dilations, strict=True)]

        expected = self.first
        if mode == "window":
            flat = np.ravel_multi_index([tap.astype(np.int64) for tap in as_taps(self.first)], taps, mode="clip")
            expected = np.where(self.first == PADDING, PADDING, flat)

        def choose(outputs: Mapping[str, Array]) -> Estimate:
            got = outputs["index"].astype(np.int64)
            if mode == "window":
                in_range = (got >= 0) & (got < math.prod(taps))
                tap = _unravel(np.where(in_range, got, 0), taps)
            else:
                in_range = (got >= 0) & (got < math.prod(windows.space))
                tap = as_taps(got)
            cell = []
            for at, count, origin, step, size in zip(tap, taps, origins, dilations, windows.space, strict=True):
                place = np.rint(origin + at * step).astype(np.int64)
                in_range &= (at == np.rint(at)) & (at >= 0) & (at < count) & (place >= 0) & (place < size)
                cell.append(np.clip(place, 0, size - 1))
            held = np.take_along_axis(self._planes(self.x), self._planes(np.ravel_multi_index(cell, windows.space)), 1)
            right = in_range & (held.reshape(got.shape) == self.best)
            # No convention says how to name a padded cell.
            padding_wins = self.first == PADDING
            if self.zero_padding:  # only then can padding tie with a cell and win
                padding_wins |= (self._winners(1)[1] == PADDING) & (got == PADDING)
            return Estimate(np.where(right | padding_wins, got, expected).astype(np.float64))

        return Estimate(expected.astype(np.float64), choose=choose)

    def gradient(self, dy: Estimate, dtype: DType) -> Estimate:
        """Each window's gradient goes to its maximum, or to exactly one of several."""
        terms = self.windows.overlap
        roundoffs = growth(terms, dy.texture) * dy.u
        dx = self._route(dy.value)
        summing = self._route(roundoffs * dy.magnitude)
        if narrow := dy.precision.sums:
            additions = np.maximum(self._route(1.0 * (dy.value != 0)) - 1, 0)
            summing = summing + dy.precision.counted_sum_error(additions, dy.texture, self._route(dy.magnitude))
            # Which windows a tied cell wins is not known.
            roundoffs += narrow.roundoff * (min(terms, CENTRED_GROWTH) if dy.texture == Texture.CENTRED else terms)
        error = summing if dy.is_exact else summing + self._route(np.broadcast_to(dy.error, dy.value.shape))
        last = self._winners(1)[1]
        tied = self.first != last
        if not tied.any():
            return Estimate(dx, error, dy.precision, dy.texture)

        # A cell may get any subset of the gradients of the tied windows whose maximum it holds.
        low = self._route(np.where(tied, 0.0, dy.value))
        high = low.copy()
        for level in np.unique(self.best[tied]):
            shared = np.where(tied & (self.best == level), dy.value, 0.0)
            low += np.where(self.x == level, self.windows.scatter(np.minimum(shared, 0)), 0)
            high += np.where(self.x == level, self.windows.scatter(np.maximum(shared, 0)), 0)
        error = error + roundoffs * (high - low)
        space = tuple(range(2, dx.ndim))
        # A gradient that goes to a padded zero leaves the plane.
        may_vanish = np.where(tied & (last == PADDING), dy.magnitude, 0.0).sum(space, keepdims=True)

        def choose(outputs: Mapping[str, Array]) -> Estimate:
            # A dropped or doubled gradient can stay in every cell's range, but it changes the plane's total.
            nearest = np.clip(outputs["dx"], low, high)
            rounding = np.where(nearest == 0, 0.0, error + dtype.roundoff * np.abs(nearest))
            drift = np.abs((nearest - dx).sum(space, keepdims=True))
            conserved = drift <= (rounding + summing).sum(space, keepdims=True) + may_vanish
            return Estimate(np.where(conserved, nearest, dx), error)

        return Estimate(dx, error + (high - low), dy.precision, dy.texture, choose=choose)

    def _planes(self, array: Array) -> Array:
        return array.reshape(math.prod(self.x.shape[:2]), -1)

    def _route(self, amounts: Array) -> Array:
        """Add each window's amount to its first maximum."""
        first = self._planes(self.first)
        targets = first + math.prod(self.windows.space) * np.arange(len(first))[:, None]
        real = first != PADDING
        return np.bincount(targets[real], self._planes(amounts)[real], self.x.size).reshape(self.x.shape)
