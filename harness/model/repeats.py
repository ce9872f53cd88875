"""How a long axis is made of a short one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opmatrix.harness.model.dtypes import Array

COPIES = 16


@dataclass(frozen=True)
class Repeat:
    """The first `head` and the last `tail` indices come once. Between them, `period` indices come again and again."""

    length: int
    period: int
    head: int = 0
    tail: int = 0

    @property
    def short_length(self) -> int:
        return self.head + self.period + self.tail

    def source(self, indices: Array | int) -> Array:
        """The index on the short axis of each of these on the long one."""
        inside = np.where(indices < self.head, indices, self.head + (indices - self.head) % self.period)
        return np.where(indices < self.length - self.tail, inside, indices - (self.length - self.short_length))

    def is_first(self, indices: Array) -> Array:
        """Whether no earlier index has the same source."""
        return (indices < self.head + self.period) | (indices >= self.length - self.tail)

    def stretches(self, periods: int = 1) -> list[range]:
        """The long axis in pieces: the head, so many periods at a time, and the tail."""
        end, step = self.length - self.tail, periods * self.period
        middle = (range(start, min(start + step, end)) for start in range(self.head, end, step))
        return [stretch for stretch in (range(self.head), *middle, range(end, self.length)) if stretch]


def repeated(short: Array, repeats: Sequence[Repeat], box: Sequence[range] | None = None) -> Array:
    """The long array, or this box of it. The result may be a view of `short`."""
    box = box or [range(each.length) for each in repeats]
    values, repeating = short, []
    for axis, (repeat, side) in enumerate(zip(repeats, box, strict=True)):
        first, last = int(repeat.source(side[0])), int(repeat.source(side[-1]))
        if last - first == len(side) - 1:
            values = values[(*[slice(None)] * axis, slice(first, last + 1))]
        else:
            repeating.append(axis)
    # Inner axes first, while the array is small: along the outer ones, whole rows are copied.
    for axis in reversed(repeating):
        values = _repeated_along(values, axis, repeats[axis], box[axis])
    return values


def _repeated_along(values: Array, axis: int, repeat: Repeat, side: range) -> Array:
    def taken(start: int, stop: int) -> Array:
        return values.take(repeat.source(np.arange(start, stop)), axis)

    # Taking single elements is ten times slower than copying, so it is done for a few periods only.
    start, stop = max(side.start, repeat.head), min(side.stop, repeat.length - repeat.tail)
    unit = repeat.period * max(1, len(side) // (COPIES * repeat.period))
    copies = (stop - start) // unit
    if copies < 2:
        return taken(side.start, side.stop)
    before, after = taken(side.start, start), taken(start + copies * unit, side.stop)
    return np.concatenate([before, *[taken(start, start + unit)] * copies, after], axis)
