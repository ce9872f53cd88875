"""Takes a graph's plans through the rounds of data, and gives each engine its verdict."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from opmatrix.harness.judging.arena import NAN_BYTE, Arena, Damage
from opmatrix.harness.judging.budget import bytes_needed, room_for
from opmatrix.harness.judging.empty_batch import empty_batch_verdict
from opmatrix.harness.judging.explain import explain
from opmatrix.harness.judging.folded_arena import arena_for
from opmatrix.harness.judging.launches import Launches
from opmatrix.harness.judging.mismatches import Explanation, Mismatch, failure
from opmatrix.harness.judging.outputs import Result
from opmatrix.harness.judging.plain_inputs import plain_image
from opmatrix.harness.judging.plans import Plans
from opmatrix.harness.judging.teeth import lack_in_words
from opmatrix.harness.judging.trials import TrialCache
from opmatrix.harness.model.arithmetic import declared_rounding
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.model.verdict import Stopped, Verdict
from opmatrix.harness.numerics.draw import DataKind
from opmatrix.harness.worker.protocol import Engine


@dataclass(frozen=True)
class JudgeOptions:
    trials: TrialCache
    backend: str = ""  # the name that cases and claims know it by
    engines: str = "first"
    dump: bool = False
    sharers: int = 1  # processes that judge on this machine
    declare: frozenset[str] = frozenset()  # added to every engine's arithmetic


class Rounds:
    def __init__(self, plans: Plans, options: JudgeOptions) -> None:
        self.plans, self.options = plans, options

    def run_on_ones(self, graph: Graph, control: Graph, engine: Engine) -> Stopped | Damage | None:
        """Launch a graph that may make no sense, and look only at the memory around its outputs."""
        arena = Arena.roomy(graph, control)
        with self._room_for(None, arena):
            image = plain_image(arena, graph, control, self.options.trials)
            launched = self.plans.launch(engine, arena, image, (NAN_BYTE, NAN_BYTE), lambda: None)
            return launched if isinstance(launched, Stopped) else arena.find_damage(image, launched.memory)

    def run(self, case: Case, engines: list[Engine]) -> dict[str, Verdict]:
        if "empty_batch" in case.graph.features:
            return {engine.name: empty_batch_verdict(case.graph, engine, self.plans) for engine in engines}
        arena = arena_for(case)
        with self._room_for(case.graph, arena):
            launches = Launches(case, arena, self.plans, self.options.trials, self.options.dump, len(engines) > 1)
            _launch_rounds(launches, engines, launches.first_kinds)
            passing = [engine for engine in engines if all(each.passed for each in launches.so_far(engine).values())]
            _launch_rounds(launches, passing, lambda declared: launches.needs(declared).further)
            verdicts = {engine.name: self._verdict(launches, engine) for engine in engines}
        return {name: replace(verdict, seconds=launches.seconds[name]) for name, verdict in verdicts.items()}

    def _room_for(self, graph: Graph | None, arena: Arena) -> AbstractContextManager[None]:
        return room_for(bytes_needed(graph, arena, self.plans.on_host), self.options.sharers)

    def _verdict(self, launches: Launches, engine: Engine) -> Verdict:
        results = list(launches.so_far(engine).values())
        mismatches, trouble = _mismatches(results), results[-1].trouble
        if trouble and (not mismatches or trouble.reason in ("out_of_bounds", "input_changed")):
            return trouble
        if mismatches:
            return self._failure(launches, engine, mismatches)
        excess = max((result.excess_error for result in results if result.excess_error is not None), default=None)
        verdict = Verdict(
            "pass", "matched", "run", error_ratio=max(each.ratio for each in results), excess_error=excess
        )
        declared = declared_rounding(engine.arithmetic)
        if missed := launches.needs(declared).missed:
            message = f"the outputs are within their bounds, but {lack_in_words(launches.graph, missed, declared)}"
            return replace(verdict, outcome="skip", reason="unchecked", message=message, tensor=min(missed).tensor)
        return verdict

    def _failure(self, launches: Launches, engine: Engine, mismatches: Sequence[Mismatch]) -> Verdict:
        whole, each = Explanation(), {mismatch.tensor.name: Explanation() for mismatch in mismatches}
        written = [mismatch.tensor.name for mismatch in mismatches if not mismatch.unwritten]
        try:
            if len(written) == len(mismatches):
                whole = explain(launches, engine, [tensor.name for tensor in launches.graph.outputs])
            if len(mismatches) > 1:
                each |= {name: explain(launches, engine, [name]) for name in written}
        except MemoryError:  # the failure stands, and must not become a skip
            self.plans.replace_worker()
            whole = Explanation(remark="memory ran out before every arithmetic was tried")
        return failure(mismatches, whole, each, launches.graph.dtype)


def _launch_rounds(
    launches: Launches, engines: Iterable[Engine], kinds_for: Callable[[frozenset[str]], Sequence[DataKind]]
) -> None:
    """Round by round, so that a large case needs only one round in memory."""
    waiting = [(engine, list(kinds_for(declared_rounding(engine.arithmetic)))) for engine in engines]
    while waiting := [(engine, kinds) for engine, kinds in waiting if kinds]:
        # The engines that are furthest behind go first, so that those with other simple data catch up.
        kind = max(waiting, key=lambda entry: len(entry[1]))[1][0]
        for engine, kinds in waiting:
            if kinds[0] == kind and not _goes_on(launches.result(engine, kinds.pop(0)), launches.graph):
                kinds.clear()


def _goes_on(result: Result, graph: Graph) -> bool:
    # What looks unwritten under NaN may be the old contents times zero; the sentinel tells them apart.
    # And an output that is right so far gets all its rounds, lest a known fault in another one hide its own.
    settled = [mismatch for mismatch in result.mismatches.values() if not mismatch.unwritten]
    return not result.trouble and len(settled) < len(graph.outputs)


def _mismatches(results: Sequence[Result]) -> list[Mismatch]:
    """For each output that was wrong, what was wrong with it first."""
    found: dict[str, Mismatch] = {}
    first, *later = results
    for name, mismatch in first.mismatches.items():
        found[name] = mismatch.beside(later[0].mismatches.get(name)) if later and not later[0].trouble else mismatch
    for result in later:
        found |= {name: mismatch.unconfirmed() for name, mismatch in result.mismatches.items() if name not in found}
    return list(found.values())
