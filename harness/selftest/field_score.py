"""Looks for a case that catches each public bug report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from opmatrix.harness.casefile.schema import TIERS
from opmatrix.harness.judging.trials import elements
from opmatrix.harness.model.case import Case
from opmatrix.harness.selftest.referees import OURS, Opinion, OurJudge
from opmatrix.harness.selftest.specimen import Catalog, Report, Specimen


@dataclass
class Finding:
    report: Report
    reached: int = 0  # cases that meet the trigger, its values aside
    too_large: int = 0  # those of them that this machine could not run
    case: Case | None = None  # the cheapest that catches it, in the lowest tier
    error: str = ""

    @property
    def is_missed(self) -> bool:
        return self.report.fault is not None and self.case is None


class FieldScore:
    def __init__(
        self, catalog: Catalog, cases: Sequence[Case], seeds: Iterable[int], progress: Callable[[str], None]
    ) -> None:
        self.catalog, self.cases, self.progress = catalog, cases, progress
        self.judges = [OurJudge(catalog.backend, seed) for seed in seeds]

    def finding(self, report: Report) -> Finding:
        if (fault := report.fault) is None:
            return Finding(report)
        reached = [
            case
            for case in self.cases
            if bool(case.invalid) == fault.needs_invalid_graph
            and fault.reaches(case.graph)
            and report.in_graph(case.graph)
        ]
        finding = Finding(report, len(reached))
        for number, case in enumerate(sorted(reached, key=_tier_and_cost), 1):
            self.progress(f"{report.name}: case {number:,} of {len(reached):,}")
            if all(self._catches(case, fault, judge, finding) for judge in self.judges):
                finding.case = case
                break
        return finding

    def _catches(self, case: Case, fault: Specimen, judge: OurJudge, finding: Finding) -> bool:
        def opinion(specimen: Specimen) -> Opinion:
            given = judge.examiner(specimen.make(specimen.changes))(case)
            finding.too_large += given.too_large
            if given.error:
                finding.error = finding.error or f"{case.id}\n{given.error}"
            return given

        # A case that fails without the fault too has caught nothing.
        return OURS in opinion(fault).objections and opinion(self.catalog.plain).passes(OURS)


def _tier_and_cost(case: Case) -> tuple[int, int]:
    graph = case.graph
    gaps = sum(tensor.span - tensor.size for tensor in graph.tensors.values() if tensor.span > tensor.size)
    return TIERS.index(case.tier), 0 if case.invalid else elements(graph) + gaps
