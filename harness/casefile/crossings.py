"""Points of a matrix that hold every pair or triple of rows, chosen so that a new row changes none of them.

The first rows of each axis are its usual ones. A point is made for at most `strength` later rows, and takes a usual row
on every other axis. So a later row never decides what another row's points are, and a point seldom has so much that is
unusual that a library refuses it. The price is more points than the fewest possible.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import combinations, product

from opmatrix.harness.casefile.exclusions import Exclusions
from opmatrix.harness.casefile.matrix import Axis

Point = tuple[int, ...]  # the row taken on each axis
Crossing = tuple[tuple[int, int], ...]  # some axes in order, each with a row

STRENGTHS: dict[str | int, int] = {"pairs": 2, "triples": 3, 2: 2, 3: 3}


def pick(count: int, key: str) -> int:
    """A number under `count` that looks random, but follows from the key on any machine."""
    return int.from_bytes(blake2b(key.encode(), digest_size=4).digest(), "little") % count


def count_crossings(sizes: Sequence[int], strength: int) -> int:
    by_length = [1] + [0] * min(strength, len(sizes))
    for size in sizes:
        for length in range(len(by_length) - 1, 0, -1):
            by_length[length] += size * by_length[length - 1]
    return by_length[-1]


def covering_points(axes: Sequence[Axis], exclusions: Exclusions, strength: int) -> list[Point]:
    """Ids depend on this choice, so it must not change."""
    strength = min(strength, len(axes))
    later = {number: range(axis.usual, len(axis.rows)) for number, axis in enumerate(axes)}
    points: set[Point] = set()
    for count in range(strength + 1):
        for fixed in _crossings(later, count):
            points.update(_Neighbours(axes, exclusions, fixed, strength - count).points())
    return sorted(points)


def _crossings(rows: dict[int, range], length: int) -> Iterator[Crossing]:
    for axes in combinations(rows, length):
        yield from product(*([(axis, row) for row in rows[axis]] for axis in axes))


class _Neighbours:
    """The points that have these fixed rows, and cross them with the usual rows of any `length` other axes."""

    def __init__(self, axes: Sequence[Axis], exclusions: Exclusions, fixed: Crossing, length: int) -> None:
        self.axes, self.exclusions, self.fixed, self.length = axes, exclusions, dict(fixed), length
        free = ((number, axis) for number, axis in enumerate(axes) if number not in self.fixed)
        self.usual = {number: range(min(len(axis.rows), axis.usual)) for number, axis in free}
        self.covered: set[Crossing] = set()

    def points(self) -> Iterator[Point]:
        # The axes with the most rows need the most points, and the other crossings then fit into those.
        for crossing in _crossings(dict(sorted(self.usual.items(), key=lambda each: -len(each[1]))), self.length):
            if tuple(sorted(crossing)) in self.covered:
                continue
            start = self.fixed | dict(crossing)
            key = repr([(axis, self.axes[axis].rows[row].label) for axis, row in start.items()])
            if (point := self._completed(start, key, any_row=False)) is not None:
                self.covered.update(combinations([(axis, point[axis]) for axis in self.usual], self.length))
                yield point
            # Exclusions call for a later row. Such a point is not counted as covering, so the others do not need it.
            elif (point := self._completed(start, key, any_row=True)) is not None:
                yield point

    def _completed(self, taken: dict[int, int], key: str, any_row: bool) -> Point | None:
        axes = range(len(self.axes))
        if self.exclusions.drops([taken.get(axis) for axis in axes]):
            return None
        axis = next((axis for axis in axes if axis not in taken), None)
        if axis is None:
            return tuple(taken[axis] for axis in axes)
        rows = list(range(len(self.axes[axis].rows))) if any_row else self._best_first(taken, key, axis)
        if not self.exclusions.names(axis):
            rows = rows[:1]  # another row of this axis could not get past an exclusion either
        return next(filter(None, (self._completed(taken | {axis: row}, key, any_row) for row in rows)), None)

    def _best_first(self, taken: dict[int, int], key: str, axis: int) -> list[int]:
        """Ties fall differently for each point, so that many crossings past the strength are covered too."""
        rows = list(self.usual[axis])
        first = pick(len(rows), f"{key}{axis}")
        rows = rows[first:] + rows[:first]
        return sorted(rows, key=lambda row: self._repeats(taken, axis, row)) if self.covered and self.length else rows

    def _repeats(self, taken: dict[int, int], axis: int, row: int) -> int:
        """How many of the crossings that this row would make are covered already."""
        others = [each for each in taken.items() if each[0] in self.usual]
        made = (tuple(sorted((*rest, (axis, row)))) for rest in combinations(others, self.length - 1))
        return sum(crossing in self.covered for crossing in made)
