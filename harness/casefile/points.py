"""The points of a matrix that remain after `exclude` and `combine`."""

import itertools
import math
from collections.abc import Iterator, Sequence

from opmatrix.harness.casefile.crossings import STRENGTHS, Point, count_crossings, covering_points
from opmatrix.harness.casefile.exclusions import Exclusions
from opmatrix.harness.casefile.matrix import Axis


def count_points(axes: Sequence[Axis], combine: str | int) -> int:
    """How much expanding would make: points, or else the pairs or triples to cover."""
    sizes = [len(axis.rows) for axis in axes]
    return math.prod(sizes) if combine == "product" else count_crossings(sizes, STRENGTHS.get(combine, 2))


def list_points(axes: Sequence[Axis], exclusions: Exclusions, combine: str | int) -> list[Point]:
    sizes = [len(axis.rows) for axis in axes]
    if combine in STRENGTHS:
        return covering_points(axes, exclusions, STRENGTHS[combine])
    if combine == "pairwise" and len(sizes) > 2:
        return sorted(_pairwise(sizes, exclusions))
    return [point for point in itertools.product(*map(range, sizes)) if not exclusions.drops(point)]


def _pairwise(sizes: list[int], exclusions: Exclusions) -> Iterator[Point]:
    """Points that hold every allowed pair of rows. Ids depend on this choice, so it must not change."""
    axes = sorted(range(len(sizes)), key=lambda axis: -sizes[axis])
    covered: set[tuple[int, int | None, int, int | None]] = set()

    def completed(point: list[int | None]) -> Point | None:
        if exclusions.drops(point):
            return None
        axis = next((axis for axis in axes if point[axis] is None), None)
        if axis is None:
            return tuple(row or 0 for row in point)
        by_gain = sorted(
            range(sizes[axis]), key=lambda row: sum((axis, row, *other) in covered for other in enumerate(point))
        )
        trials = [[*point[:axis], row, *point[axis + 1 :]] for row in by_gain]
        if not exclusions.names(axis):
            return completed(trials[0])  # another row of this axis could not get past an exclusion either
        return next(filter(None, map(completed, trials)), None)

    for first, second in itertools.combinations(axes, 2):
        for one, two in itertools.product(range(sizes[first]), range(sizes[second])):
            if (first, one, second, two) not in covered:
                point = completed([{first: one, second: two}.get(axis) for axis in range(len(sizes))])
                if point is not None:
                    covered.update((*a, *b) for a, b in itertools.permutations(enumerate(point), 2))
                    yield point
