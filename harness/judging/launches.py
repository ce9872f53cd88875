"""The launches of one case: each engine is launched at most once on each kind of data, and the result is kept."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from opmatrix.harness.judging.arena import Arena, same_bytes
from opmatrix.harness.judging.data_kinds import (
    REAL,
    generated_kinds,
    has_fills,
    repeated_kinds,
    simple_kind,
    with_real_indices,
)
from opmatrix.harness.judging.outputs import Result, Round
from opmatrix.harness.judging.plans import Plans
from opmatrix.harness.judging.teeth import Needs, Teeth, data_with_teeth
from opmatrix.harness.judging.trials import TrialCache, elements
from opmatrix.harness.model.arithmetic import declared_rounding
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.verdict import Stopped, Verdict
from opmatrix.harness.numerics.draw import DataKind
from opmatrix.harness.ops.evaluation import declarations_for
from opmatrix.harness.worker.protocol import Engine

HELD_ELEMENTS = 2**24  # over all the rounds that stay in memory; the latest always does


class Launches:
    def __init__(self, case: Case, arena: Arena, plans: Plans, trials: TrialCache, dump: bool, several: bool) -> None:
        """`several` says that there are several engines. They often agree bit for bit, and one look serves them all."""
        self.case, self.seconds = case, defaultdict[str, float](float)
        self.graph = arena.reference_graph(case.graph)
        self._arena, self._plans, self._trials, self._dump, self._several = arena, plans, trials, dump, several
        self._results = defaultdict[str, dict[DataKind, Result]](dict)  # by engine
        self._rounds = OrderedDict[DataKind, Round]()
        self._most_rounds = max(1, HELD_ELEMENTS // max(elements(self.graph), arena.size // 4))
        self._latest: dict[DataKind, dict[frozenset[str], tuple[Array, Result]]] = {}
        self._teeth: dict[tuple[DataKind, frozenset[str]], Teeth] = {}
        self._needs: dict[frozenset[str], Needs] = {}
        self._usual: dict[frozenset[str], tuple[DataKind, DataKind]] = {}

    def usual_kinds(self, declared: frozenset[str]) -> tuple[DataKind, DataKind]:
        if declared not in self._usual:
            self._usual[declared] = (simple_kind(self.graph, declared), REAL)
        return self._usual[declared]

    def first_kinds(self, declared: frozenset[str]) -> Sequence[DataKind]:
        """The usual kinds, and what `repeat` adds to them."""
        usual = self.usual_kinds(declared)
        return (*usual, *repeated_kinds(usual, self.case.repeat))

    def needs(self, declared: frozenset[str]) -> Needs:
        """What a check under these declarations needs, beyond the usual data, to have teeth."""
        if declared not in self._needs:
            usual = self.usual_kinds(declared)
            further, missed = data_with_teeth(self.graph, usual, partial(self.teeth, declared=declared))
            if declared and declared & declarations_for(self.graph):
                # The wider bound hides a lost term of a long sum, of a fill or of real data. Whole numbers show it.
                reindexed = with_real_indices(self.graph, usual[0])
                whole = self.without_fills((usual[0], *reindexed), declared) if has_fills(self.graph) else reindexed
                further = list(dict.fromkeys((*whole, *further)))
            self._needs[declared] = Needs(further, missed)
        return self._needs[declared]

    def without_fills(self, kinds: Iterable[DataKind], declared: frozenset[str]) -> list[DataKind]:
        """These kinds of data in place of the case's fills, if it has any, and where they would check something."""
        return [kind for kind in generated_kinds(self.graph, kinds) if self.teeth(kind, declared).caught]

    def teeth(self, kind: DataKind, declared: frozenset[str]) -> Teeth:
        if (kind, declared) not in self._teeth:
            # Most kinds are only looked at, so they push out no round that is launched.
            self._teeth[kind, declared] = (self._rounds.get(kind) or self._new_round(kind)).teeth(declared)
        return self._teeth[kind, declared]

    def so_far(self, engine: Engine) -> Mapping[DataKind, Result]:
        return self._results[engine.name]

    def result(self, engine: Engine, kind: DataKind) -> Result:
        """Of the engine's launch on these data, judged by what it declares."""
        results = self._results[engine.name]
        if kind not in results:
            started = time.perf_counter()
            results[kind] = result = self._launch_and_judge(engine, self._round(kind))
            if result.trouble:
                self._plans.heed(result.trouble.reason)
            self.seconds[engine.name] += time.perf_counter() - started
        return results[kind]

    def covers(self, kind: DataKind, result: Result, outputs: Collection[str], declared: frozenset[str]) -> bool:
        """Whether these outputs of a launch would have passed, had the engine declared this."""
        for name in result.mismatches:
            if name in outputs and (name, declared) not in result.covered:
                result.covered[name, declared] = self._round(kind).covers(result, name, declared)
            if name in outputs and not result.covered[name, declared]:
                return False
        return not result.trouble

    def _round(self, kind: DataKind) -> Round:
        if kind not in self._rounds:
            while len(self._rounds) >= self._most_rounds:
                self._latest.pop(self._rounds.popitem(last=False)[0], None)
            self._rounds[kind] = self._new_round(kind)
        self._rounds.move_to_end(kind)
        return self._rounds[kind]

    def _new_round(self, kind: DataKind) -> Round:
        return Round(self.case, self._arena, self._trials, kind, self._dump)

    def _launch_and_judge(self, engine: Engine, round: Round) -> Result:
        declared = declared_rounding(engine.arithmetic)
        after = self._launch(engine, round, declared)
        if isinstance(after, Verdict):
            return Result(after)
        repeats = "deterministic" in engine.arithmetic and round.kind is REAL
        latest = self._latest.setdefault(round.kind, {})
        if declared in latest and same_bytes(latest[declared][0], after):
            first, result = latest[declared]
        else:
            first = after.copy() if repeats or self._several else after
            result = round.result(after, declared)
            if self._several:
                latest[declared] = (first, result)
        if self._most_rounds == 1 and result.passed:  # this reference will be gone when the question is asked
            self.teeth(round.kind, declared)
        if not (repeats and result.passed):
            return result
        again = self._launch(engine, round, declared)
        if isinstance(again, Verdict):
            return Result(again)
        if same_bytes(first, again):
            return result
        changed = np.count_nonzero(round.defined_bytes(first, declared) != round.defined_bytes(again, declared))
        if not changed:  # they differ in undefined elements, or outside the outputs
            return replace(result, trouble=round.damage(again))
        message = f"a second launch on the same inputs changed {changed:,} bytes"
        return replace(result, trouble=Verdict("fail", "unstable", "run", message, error_ratio=result.ratio))

    def _launch(self, engine: Engine, round: Round, declared: frozenset[str]) -> Array | Verdict:
        """The memory after a launch, or the verdict if the launch itself went wrong."""
        meanwhile = partial(self._work_ahead, round, declared)
        launched = self._plans.launch(engine, self._arena, round.image, round.prefill, meanwhile)
        if isinstance(launched, Stopped):
            return Verdict.of(launched)
        if launched.overran_workspace:
            return Verdict("fail", "out_of_bounds", "run", "it wrote past the end of its workspace", tensor="workspace")
        if damage := launched.damage:
            return damage.verdict()
        return launched.memory

    def _work_ahead(self, round: Round, declared: frozenset[str]) -> None:
        """While the library runs: the reference, and for a small case what is needed after this launch."""
        round.compute_reference(declared)
        if self._most_rounds > 1:
            first, second = self.usual_kinds(declared)
            if round.kind == first:
                self._round(second)
            elif round.kind == second:
                self.teeth(first, declared)
