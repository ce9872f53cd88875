"""Random problems that have a pair or a triple of classes which no case has had yet."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat

from opmatrix.harness.casefile.cover import changed, crossings_in
from opmatrix.harness.casefile.crossings import Crossing
from opmatrix.harness.casefile.matrix import Axis
from opmatrix.harness.hunt.coverage import cover_of
from opmatrix.harness.hunt.generate import Problem, small_graph, wandered, with_other_values
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.graph import Graph

TRIES = 8  # for one crossing; a problem may be too large, or not be admitted
UNUSUAL = 0.3  # the chance that another trait takes any class, rather than a usual one


class Aim:
    """`cases` are those that count for one op, and `admits` says whether the user wants a problem."""

    def __init__(self, cases: Sequence[Case], admits: Callable[[Case], bool], seed: int) -> None:
        self.cover, self.admits, self.rng = cover_of(cases[0].graph.op, cases), admits, random.Random(seed)
        self.exclusions = self.cover.exclusions()
        self.covered: set[Crossing] = set()
        self._note({self.cover.classes_of(case.graph.nodes[0]) for case in cases})

    def among(self, others: Iterator[Problem]) -> Iterator[Problem]:
        """Each of those problems, and after each an aimed one, if its crossing can be had."""
        for other, crossing in zip(others, chain(self._wanted(), repeat(None)), strict=False):
            aimed = next(filter(None, map(self._problem, [crossing] * TRIES)), None) if crossing else None
            for problem in filter(None, (other, aimed)):
                self._note({self.cover.classes_of(problem[1].nodes[0])})
                yield problem

    def _note(self, classes: set[Crossing]) -> None:
        self.covered |= crossings_in(classes, 2) | crossings_in(classes, 3)

    def _wanted(self) -> Iterator[Crossing]:
        """The pairs that are left out, then the triples, and then any triple."""
        for strength in (2, 3):
            valid = sorted(self.cover.valid_crossings(strength))
            self.rng.shuffle(valid)
            yield from (crossing for crossing in valid if crossing not in self.covered)
        while valid:
            yield self.rng.choice(valid)

    def _problem(self, crossing: Crossing) -> Problem | None:
        point = [self._row(axis) for axis in self.cover.axes]
        for axis, row in crossing:
            point[axis] = row
        if self.exclusions.drops(point):
            return None
        changes = list(self.cover.changes(point, str(self.rng.random())))
        start = changed(self.cover.sample, (change for change in changes if not callable(change)))
        if (graph := small_graph(start)) is None:
            return None
        classes = self._classes(graph)
        moved, _ = wandered(self.rng, start, graph, lambda graph: self._classes(graph) == classes)
        for sized in (moved, start):
            # Strides and fills are tied to the sizes, so they come last. They may not fit where the walk has led.
            plain = changed(sized, filter(callable, changes))
            if (graph := small_graph(plain)) is None:
                continue
            for settings in (with_other_values(self.rng, plain, graph), plain):
                if (graph := small_graph(settings)) and self._classes(graph) == tuple(enumerate(point)):
                    return (settings, graph) if self.admits(Case("", "", settings, graph)) else None
        return None

    def _row(self, axis: Axis) -> int:
        count = len(axis.rows)
        return self.rng.randrange(count if self.rng.random() < UNUSUAL else min(count, axis.usual))

    def _classes(self, graph: Graph) -> Crossing:
        return self.cover.classes_of(graph.nodes[0])
