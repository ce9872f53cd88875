"""What `explore` and `shrink` do, step by step."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from opmatrix.harness.casefile import conditions
from opmatrix.harness.casefile.writer import case_file_text, standalone_entries
from opmatrix.harness.errors import UserError, unknown
from opmatrix.harness.hunt.aim import Aim
from opmatrix.harness.hunt.coverage import counting
from opmatrix.harness.hunt.generate import Problem, plain_start, random_problems
from opmatrix.harness.hunt.shrink import Finding, Shrinker, failed
from opmatrix.harness.hunt.sizes import Settings
from opmatrix.harness.judging.judge import Judge
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.verdict import Verdict
from opmatrix.harness.model.vocabulary import engine_family
from opmatrix.harness.ops import OPS
from opmatrix.harness.registry import backend_name
from opmatrix.harness.run.runner import Runner

SHRINK_SECONDS = 120  # for each finding of `explore`
GRACE_SECONDS = 30  # for a finding at the very end


class Hunt:
    def __init__(self, runner: Runner, spec: str) -> None:
        self.runner, self.spec = runner, spec
        self.problems = 0
        self.outcomes: Counter[str] = Counter()
        self.findings: list[Finding] = []

    def verdicts(self, case: Case, engines: str | None = None) -> list[Verdict]:
        judge = self.runner.judge(case, self.spec)
        if engines:
            judge = Judge(judge.worker, judge.claims, replace(judge.options, engines=engines))
        return judge.verdicts(case)

    def shrink(self, case: Case, verdict: Verdict, deadline: float) -> Finding:
        narrowed = self.runner.options.engines == "all" and verdict.engine
        judge = partial(self.verdicts, engines=f"{engine_family(verdict.engine)}*" if narrowed else None)
        finding = Shrinker(case, verdict, judge).shrink(deadline)
        alike = (each for each in (self.verdicts(finding.case) if narrowed else ()) if each.reason == verdict.reason)
        return replace(finding, engines=frozenset(engine_family(each.engine) for each in (finding.verdict, *alike)))

    def shrink_case(self, case: Case, seconds: float) -> Finding:
        verdicts = self.verdicts(replace(case, facts={}, values={}))
        verdict = next(filter(failed, sorted(verdicts, key=lambda each: each.outcome != "fail")), None)
        if verdict is None:
            aside = ", apart from its `check`, which cannot shrink" if case.facts or case.values else ""
            state = f"{verdicts[0].outcome}, {verdicts[0].reason}"
            raise UserError(f"{case.id} does not fail on {self.spec} ({state}){aside}; see --engines and --seed")
        return self.shrink(case, verdict, time.monotonic() + seconds)

    def explore(
        self, problems: Iterable[Problem], seconds: float, most: int | None, found: Callable[[Finding], None]
    ) -> None:
        self.runner.worker(self.spec).start()  # a GPU library may take longer to load than a short search lasts
        deadline = time.monotonic() + seconds
        for settings, graph in problems:
            if time.monotonic() > deadline or self.problems == most:
                return
            self.problems += 1
            case = Case(f"explore::{self.problems}", graph.op.replace("+", "_"), settings, graph)
            shrunk = set()
            for verdict in self.verdicts(case):
                if verdict.outcome == "error":
                    text = case_file_text(standalone_entries(case))
                    raise UserError(f"opmatrix itself failed on this case:\n{text}{verdict.message}")
                self.outcomes[verdict.outcome] += 1
                # Engines that fail on one problem for one reason most likely share a fault.
                if verdict.outcome == "fail" and verdict.reason not in shrunk and self._is_new(case, verdict):
                    shrunk.add(verdict.reason)
                    limit = min(time.monotonic() + SHRINK_SECONDS, deadline + GRACE_SECONDS)
                    finding = self.shrink(case, verdict, limit)
                    if self._is_new(finding.case, finding.verdict):
                        self.findings.append(finding)
                        found(finding)

    def _is_new(self, case: Case, verdict: Verdict) -> bool:
        """A failure repeats a finding if it has its reason and tensor, one of its engines, and all that it needs."""
        return not any(
            (finding.verdict.reason, finding.verdict.tensor) == (verdict.reason, verdict.tensor)
            and engine_family(verdict.engine) in finding.engines
            and conditions.holds(finding.needs, case, {})
            for finding in self.findings
        )

    def text(self, finding: Finding) -> str:
        """The finding as a case file."""
        info, verdict = self.runner.worker(self.spec).start(), finding.verdict
        engine = f", on {', '.join(sorted(finding.engines))}" if verdict.engine not in ("", "default") else ""
        *control, entry = standalone_entries(finding.case)
        where = f"{backend_name(self.spec)} ({info.library} {info.version}, {info.device}){engine}"
        description = f"{verdict.reason} on {where}, seed {self.runner.options.seed}: {finding.summary}."
        return case_file_text([*control, {"name": entry.pop("name"), "description": description, **entry}])


def problems_of(cases: Sequence[Case], op: str, admits: Callable[[Case], bool], seed: int) -> Iterator[Problem]:
    """Walks from the op's cases, in turn with problems that aim at what those leave out. A fusion has only walks."""
    walks = random_problems(_starting_points(cases, op), seed)
    counted = counting(cases).get(op)
    return Aim(counted, admits, seed).among(walks) if counted else walks


def _starting_points(cases: Sequence[Case], op: str) -> list[Settings]:
    ops = {case.graph.op for case in cases}
    if op in OPS.keys() - ops:
        raise UserError(f"no selected quick case has the op {op}; give a case file that has one to start from")
    if op not in ops:
        raise UserError(unknown("op", op, ops))
    plain = (plain_start(case.settings) for case in cases if case.graph.op == op and case.control is None)
    starts = list({repr(settings): settings for settings in plain if settings}.values())
    if not starts:
        raise UserError(f"no case of {op} is small enough to start from")
    return starts
