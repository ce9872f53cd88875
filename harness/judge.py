"""Takes one case through one backend, and gives a verdict for each engine."""

import math
import time
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opmatrix.harness import memory
from opmatrix.harness.arena import NAN_BYTE, Arena, same_bytes
from opmatrix.harness.backend import STAGES, Unavailable
from opmatrix.harness.budget import bytes_needed, room_for
from opmatrix.harness.case import Case
from opmatrix.harness.checks import wrong_facts
from opmatrix.harness.claims import Claims
from opmatrix.harness.dtypes import Array
from opmatrix.harness.executor import Engine, Prepared, Stopped, declared_rounding
from opmatrix.harness.graph import Graph
from opmatrix.harness.inspection import Inspection
from opmatrix.harness.problem import BANDED, REAL, DataKind, Problems, elements, exact_kind, suits_banded_data
from opmatrix.harness.verdict import Verdict
from opmatrix.harness.worker import Caller

# After one of these the worker's own memory may be damaged.
_TAINTING = ("out_of_bounds", "input_changed")
# Up to this size, data are drawn while the library builds, though it may then refuse.
CHEAP_ELEMENTS = 2**15


@dataclass(frozen=True)
class JudgeOptions:
    problems: Problems
    backend: str = ""  # the name that cases and claims know it by
    engines: str = "first"
    dump: bool = False
    sharers: int = 1  # processes that judge on this machine


class Judge:
    def __init__(self, worker: Caller, claims: Claims, options: JudgeOptions) -> None:
        self.worker, self.claims, self.options = worker, claims, options
        self._plans_from = -1  # the worker generation that holds the current graph's plans
        self._controls: dict[tuple[str, str], Stopped | None] = {}

    def verdicts(self, case: Case) -> list[Verdict]:
        """Raises `Unavailable` if the backend cannot start."""
        info = self.worker.start()
        started = time.perf_counter()
        expect = case.expect(self.options.backend)
        about = {"backend": self.options.backend, "expect": expect, "version": info.version, "device": info.device}
        try:
            with np.errstate(all="ignore"):
                verdicts = self._happy(case, about) if expect == "happy" else [self._unhappy(case)]
        except MemoryError as error:
            self.worker.stop()  # it may be in the middle of a call
            verdicts = [Verdict("skip", "too_large", "run", str(error))]
        except Unavailable:
            raise
        except Exception as error:
            self.worker.stop()
            verdicts = [Verdict("error", "harness", "", traceback.format_exc(-6), type(error).__name__)]
        # Time that no one engine took, such as building, is shared out.
        common = (time.perf_counter() - started - sum(verdict.seconds for verdict in verdicts)) / len(verdicts)
        for verdict in verdicts:
            verdict.seconds += common
            self._excuse(case, verdict, about)
        return verdicts

    def opening_call(self, case: Case) -> tuple[Any, ...]:
        """What `verdicts` sends first."""
        if case.expect(self.options.backend) == "happy":
            return _preparation(case.graph, case.until, self.options.engines)
        return _preparation(case.graph, "run", self._one_engine)

    def solve_ahead(self, case: Case) -> None:
        """Start on the trials that an engine without declarations would need."""
        if case.until == "run" and case.expect(self.options.backend) == "happy":
            once = self._launches_once(case.graph, frozenset())
            for kind in (BANDED,) if once else (exact_kind(case.graph, frozenset()), REAL):
                self.options.problems.solve_ahead(case.graph, kind)

    def _launches_once(self, graph: Graph, arithmetic: frozenset[str]) -> bool:
        # A GPU's launches are cheap, and a plan may keep something from one launch that spoils the next.
        info = self.worker.start()
        return info.kind == "cpu" and not info.builds and suits_banded_data(graph, declared_rounding(arithmetic))

    @property
    def _one_engine(self) -> str:
        return "first" if self.options.engines == "all" else self.options.engines

    def native_repro(self, graph: Graph) -> str:
        self.worker.send("build", "native_repro", graph)
        answer = self.worker.receive()
        return answer if isinstance(answer, str) else ""

    def _excuse(self, case: Case, verdict: Verdict, about: dict[str, Any]) -> None:
        if verdict.outcome not in ("pass", "fail") or not self.claims.known:
            return
        failed = verdict.outcome == "fail"
        for fault in self.claims.faults_about(case, vars(verdict) | about):
            excuses = failed and fault.reason == verdict.reason
            verdict.known_entries[f"{fault.place}: {fault.why}"] = excuses or fault.flaky
            if excuses:
                verdict.outcome, verdict.known = "xfail", fault.why

    def _room_for(self, graph: Graph | None, arena: Arena) -> AbstractContextManager[None]:
        on_host = self.worker.start().kind != "gpu"
        return room_for(bytes_needed(graph, arena.size, on_host), self.options.sharers)

    def _prepare(self, graph: Graph, until: str, engines: str, launching: bool = False) -> Prepared | Stopped:
        self.worker.send(*_preparation(graph, until, engines))
        self._plans_from = self.worker.generation
        if launching and elements(graph) <= CHEAP_ELEMENTS:
            self.options.problems.trial(graph, exact_kind(graph, frozenset()))
        return self.worker.receive()

    def _happy(self, case: Case, about: dict[str, Any]) -> list[Verdict]:
        prepared = self._prepare(case.graph, case.until, self.options.engines, launching=case.until == "run")
        if isinstance(prepared, Stopped):
            verdicts, declined = [Verdict.of(prepared)], prepared.kind in ("refused", "inexpressible")
        else:
            verdicts = list(self._engine_verdicts(case, prepared))
            # One engine may decline what another runs, so a chosen few cannot break a claim.
            declined = self.options.engines in ("first", "all") and all(
                verdict.reason in ("unsupported", "inexpressible") for verdict in verdicts
            )
        for verdict in verdicts if declined else ():
            if self.claims.claimed(case, vars(verdict) | about):
                verdict.outcome, verdict.reason = "fail", "broken_claim"
        return verdicts

    def _engine_verdicts(self, case: Case, prepared: Prepared) -> Iterator[Verdict]:
        engines = prepared.engines or [Engine("", frozenset(), {})]
        ran = self._run(case, engines) if prepared.stage == "run" else {}
        for engine in engines:
            verdict = ran.get(engine.name) or Verdict("pass", "built", prepared.stage)
            verdict.engine, verdict.arithmetic = engine.name, ",".join(sorted(engine.arithmetic))
            if case.facts:
                _hold_to_facts(verdict, case, {**prepared.facts, **engine.facts})
            yield verdict

    def _run(self, case: Case, engines: list[Engine]) -> dict[str, Verdict]:
        arena = Arena(case.graph.inputs, case.graph.outputs)
        suited = [engine for engine in engines if self._launches_once(case.graph, engine.arithmetic)]
        with self._room_for(case.graph, arena):
            single = self._round(case, arena, BANDED, suited)
            # Two runs tell a wrong term from lost precision, and an unwritten element from a stale one.
            settled = {name for name, verdict in single.items() if verdict.reason not in ("wrong_value", "unwritten")}
            both = self._two_rounds(case, arena, [engine for engine in engines if engine.name not in settled])
        return single | {name: each for name, each in both.items() if name not in single or each.outcome != "pass"}

    def _two_rounds(self, case: Case, arena: Arena, engines: list[Engine]) -> dict[str, Verdict]:
        by_kind: dict[DataKind, list[Engine]] = {}
        for engine in engines:
            by_kind.setdefault(exact_kind(case.graph, engine.arithmetic), []).append(engine)
        verdicts: dict[str, Verdict] = {}
        for kind, group in by_kind.items():
            verdicts |= self._round(case, arena, kind, group)
        real = self._round(case, arena, REAL, [engine for engine in engines if _goes_on(verdicts[engine.name])])
        return verdicts | {name: _combined(verdicts[name], verdict) for name, verdict in real.items()}

    def _round(self, case: Case, arena: Arena, kind: DataKind, engines: list[Engine]) -> dict[str, Verdict]:
        if not engines:
            return {}
        inspection = Inspection(case, arena, self.options.problems, kind, self.options.dump)
        # Engines often agree bit for bit, and then one look serves them all.
        seen: dict[frozenset[str], tuple[Array, Verdict]] | None = {} if len(engines) > 1 else None
        verdicts = {}
        for engine in engines:
            started = time.perf_counter()
            verdicts[engine.name] = verdict = self._launch_and_judge(inspection, engine, seen)
            verdict.seconds = time.perf_counter() - started
            if verdict.reason in _TAINTING:
                self.worker.stop()
        return verdicts

    def _launch_and_judge(
        self, inspection: Inspection, engine: Engine, seen: dict[frozenset[str], tuple[Array, Verdict]] | None
    ) -> Verdict:
        declared = declared_rounding(engine.arithmetic)
        after = self._launch_checked(inspection, engine, declared)
        if isinstance(after, Verdict):
            return after
        repeats = "deterministic" in engine.arithmetic and not inspection.kind.exact
        if seen is not None and declared in seen and same_bytes(seen[declared][0], after):
            first, verdict = seen[declared][0], replace(seen[declared][1], known_entries={})
        else:
            first = after.copy() if repeats or seen is not None else after
            verdict = inspection.verdict(after, declared)
            if seen is not None:
                seen[declared] = (first, replace(verdict))
        if repeats and verdict.outcome == "pass":
            again = self._launch_checked(inspection, engine, declared)
            if isinstance(again, Verdict):
                return again
            if not same_bytes(first, again):
                message = f"a second launch on the same inputs changed {np.count_nonzero(first != again):,} bytes"
                return replace(verdict, outcome="fail", reason="unstable", message=message)
        return verdict

    def _launch_checked(self, inspection: Inspection, engine: Engine, declared: frozenset[str]) -> Array | Verdict:
        """The memory after a launch, or the verdict if the launch itself went wrong."""
        if self._plans_from != self.worker.generation:
            prepared = self._prepare(inspection.case.graph, "run", self.options.engines)
            if isinstance(prepared, Stopped):
                return Verdict.of(prepared)
        after = self._send_launch(engine, inspection.arena, inspection.image, inspection.prefill)
        inspection.think_ahead(declared)
        answer = self._receive_launch(inspection.image, after)
        if isinstance(answer, Stopped):
            return Verdict.of(answer)
        if not answer:
            return Verdict("fail", "out_of_bounds", "run", "it wrote past the end of its workspace", tensor="workspace")
        return after

    def _send_launch(self, engine: Engine, arena: Arena, image: Array, prefill: tuple[int, int]) -> Array:
        after = self.worker.shared(arena.size)
        after[:] = image
        self.worker.send("run", "launch", engine.name, arena.starts, prefill)
        return after

    def _receive_launch(self, image: Array, after: Array) -> bool | Stopped:
        answer = self.worker.receive()
        if isinstance(answer, Stopped) and answer.kind == "refused" and not same_bytes(image, after):
            self.worker.stop()
            return replace(answer, kind="run_error", message=f"it refused after it had written: {answer.message}")
        return answer

    def _unhappy(self, case: Case) -> Verdict:
        assert case.control is not None
        outcome = self._attempt(case.graph, case.control.graph, "run")
        if isinstance(outcome, Verdict):
            self.worker.stop()  # it ran on shapes that make no sense, so anything may be damaged
            if case.invalid in self.claims.allows:
                damaged = outcome.reason != "accepted"
                return outcome if damaged else replace(outcome, outcome="skip", reason="allowed")
            broken = f"breaks {case.invalid}" if case.invalid else "it must refuse as unsupported"
            damage = f"; {outcome.message}" if outcome.message else ""
            return replace(outcome, reason="accepted", message=f"it ran a graph that {broken}{damage}")
        verdict = Verdict.of(outcome)
        if outcome.kind != "refused":
            return verdict
        if stopped := self._control_stopped(case.control, outcome.stage):
            if stopped.kind == "harness":
                return Verdict.of(stopped)
            message = f"its control did not get past {outcome.stage} either: {stopped.message}"
            return Verdict("skip", "no_control", stopped.stage, message, stopped.code)
        if not outcome.message.strip() and not outcome.code.strip():
            return replace(verdict, outcome="fail", reason="silent_refusal", message="it gave no status and no message")
        return replace(verdict, outcome="pass", reason="refused")

    def _control_stopped(self, control: Case, stage: str) -> Stopped | None:
        if (control.id, stage) not in self._controls:
            outcome = self._attempt(control.graph, control.graph, stage)
            past = not isinstance(outcome, Stopped) or STAGES.index(outcome.stage) > STAGES.index(stage)
            self._controls[control.id, stage] = None if past or isinstance(outcome, Verdict) else outcome
            if isinstance(outcome, Verdict) and outcome.reason in _TAINTING:
                self.worker.stop()
        return self._controls[control.id, stage]

    def _attempt(self, graph: Graph, control: Graph, until: str) -> Stopped | Verdict:
        """Take a graph as far as `until` on plain data, without judging its outputs."""
        prepared = self._prepare(graph, until, self._one_engine)
        if isinstance(prepared, Stopped):
            return prepared
        verdict = Verdict("fail", "accepted", prepared.stage)
        if prepared.stage != "run":
            return verdict
        arena, engine = Arena.roomy(graph, control), prepared.engines[0]
        with self._room_for(None, arena):
            image = np.full(arena.size, NAN_BYTE, np.uint8)
            for tensor in arena.inputs:
                memory.write(arena.at(image, tensor), tensor, np.ones(1))
            after = self._send_launch(engine, arena, image, (NAN_BYTE, NAN_BYTE))
            answer = self._receive_launch(image, after)
            if isinstance(answer, Stopped):
                return answer
            if damage := arena.find_damage(image, after):
                verdict = Verdict("fail", damage.reason, "run", damage.message, tensor=damage.tensor)
        return replace(verdict, engine=engine.name, arithmetic=",".join(sorted(engine.arithmetic)))


def _preparation(graph: Graph, until: str, engines: str) -> tuple[Any, ...]:
    return "validate" if until == "validate" else "build", "prepare", graph, until, engines


def _goes_on(verdict: Verdict) -> bool:
    # What looks unwritten under NaN may be the old contents times zero; the sentinel tells them apart.
    return verdict.outcome == "pass" or verdict.reason == "unwritten"


def _combined(first: Verdict, second: Verdict) -> Verdict:
    seconds = first.seconds + second.seconds
    if first.reason == "unwritten" and second.reason in ("matched", "wrong_value"):
        message = first.message.replace("was not written", "is NaN").replace("are unwritten", "are wrong")
        # Some kernels write their own NaNs with the prefill's bits; then the second run has them too.
        stale = second.got is None or not math.isnan(second.got)
        hint = "; what the memory held before the launch reaches the result" if stale else ""
        return replace(first, reason="wrong_value", message=message + hint, seconds=seconds)
    if first.reason == "unwritten" and second.reason not in _TAINTING:
        return replace(first, seconds=seconds)
    second.seconds = seconds
    if second.outcome == "pass":
        second.error_ratio = max(first.error_ratio or 0.0, second.error_ratio or 0.0)
    return second


def _hold_to_facts(verdict: Verdict, case: Case, reported: dict[str, Any]) -> None:
    missing = [key for key in case.facts if key not in reported]
    verdict.unchecked = ",".join(missing)
    if verdict.outcome not in ("pass", "skip"):
        return
    if wrong := wrong_facts(case.facts, reported):
        verdict.outcome, verdict.reason, verdict.message = "fail", "wrong_fact", "; ".join(wrong)
    elif verdict.outcome == "pass" and len(missing) == len(case.facts):
        matched = "the outputs matched, but " if verdict.reason == "matched" else ""
        verdict.outcome, verdict.reason = "skip", "unchecked"
        verdict.message = f"{matched}the backend reports none of the facts that the case checks"
