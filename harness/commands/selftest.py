"""`opmatrix selftest`. It imports what it needs itself, so that --help stays fast."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from opmatrix.harness.commands.arguments import Paths, Tier, Where
from opmatrix.harness.errors import UserError, unknown

if TYPE_CHECKING:
    from opmatrix.harness.selftest.specimen import Report, Specimen

Named = TypeVar("Named", "Specimen", "Report")


def selftest(
    paths: Paths = None,
    tier: Tier = "quick",
    where: Where = None,
    seed: Annotated[int, typer.Option(help="The first seed.")] = 0,
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds. A fault must be caught with each.")] = 1,
    fault: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only these faults. May repeat.")] = None,
    correct: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only these correct kernels. May repeat.")
    ] = None,
    peers: Annotated[bool, typer.Option(help="Also count for the tolerances that other suites use.")] = True,
    csv: Annotated[Path | None, typer.Option(help="Write the case that caught each fault to this new file.")] = None,
    list_only: Annotated[bool, typer.Option("--list", help="Describe the faults and kernels; run nothing.")] = False,
    field: Annotated[bool, typer.Option("--field", help="Plant the faults of public bug reports instead.")] = False,
    sample: Annotated[str | None, typer.Option(help="With --field: only the first, second or third sample.")] = None,
) -> None:
    """Plant faults in the cpu backend, and try other correct kernels.

    Exits 1 on a miss, a wrong explanation or a false alarm.
    """
    from opmatrix.harness.casefile.selection import select_cases
    from opmatrix.harness.selftest.progress import progress_line
    from opmatrix.harness.selftest.referees import OURS, PEERS, AllDeclared, OurJudge, Referee, Tolerances
    from opmatrix.harness.selftest.score import Score
    from opmatrix.harness.selftest.specimen import installed_catalog
    from opmatrix.harness.selftest.table import describe, write_csv
    from opmatrix.harness.worker.machine import tune_for_references

    if csv and not list_only and (csv.exists() or not csv.parent.is_dir()):
        raise UserError(f"{csv}: --csv needs a new file in a folder that exists")
    if field or sample:
        if correct:
            raise UserError("--field plants faults only; leave out --correct")
        reports = _chosen_reports(sample, fault or ["*"])
        if list_only:
            typer.echo("\n".join(f"{report.name:<28}{report.url}\n  {report.doc}" for report in reports))
        else:
            _score_reports(reports, paths or [], tier, where or [], range(seed, seed + seeds), csv)
        return

    catalog = installed_catalog()
    unfiltered = [] if fault or correct else ["*"]
    faults = _matching("fault", catalog.faults, fault or unfiltered)
    kernels = _matching("correct kernel", catalog.correct, correct or unfiltered)
    if list_only:
        typer.echo("\n".join(f"{specimen.name:<38}{specimen.doc}" for specimen in (*faults, *kernels)))
        return

    tune_for_references(1)
    cases = select_cases(paths or [], tier, where or [], catalog.backend)
    with progress_line() as show:
        score = Score(catalog, cases, show)
        score.plant(faults, covered_only=bool(paths or where))
        if not score.cells and not any(kernel.reaches(c.graph) for c in cases if not c.invalid for kernel in kernels):
            raise UserError(f"no {tier} case on {catalog.backend} has an op and type that the selection applies to")
        for each_seed in range(seed, seed + seeds):
            referees: list[Referee] = [OurJudge(catalog.backend, each_seed)]
            referees += [Tolerances(catalog.backend, each_seed)] if peers else []
            for referee in referees:
                score.hunt(referee, each_seed)
                score.try_correct(kernels, referee, each_seed)
            score.hunt(AllDeclared(catalog.backend, each_seed), each_seed)

    rules = [OURS, *(PEERS if peers else ())]
    typer.echo(f"{_heading(len(cases), tier, range(seed, seed + seeds))}\n\n{describe(score, rules)}")
    if csv:
        write_csv(score, rules, csv)
    raise typer.Exit(0 if score.is_green else 1)


def _chosen_reports(sample: str | None, globs: list[str]) -> "list[Report]":
    from opmatrix.harness.selftest.specimen import installed_catalog

    reports = installed_catalog().reports
    if sample and sample not in (samples := {report.sample for report in reports}):
        raise UserError(unknown("sample", sample, samples))
    return _matching("report", [report for report in reports if not sample or report.sample == sample], globs)


def _score_reports(
    reports: "list[Report]", paths: list[str], tier: str, where: list[str], seeds: range, csv: Path | None
) -> None:
    from opmatrix.harness.casefile.selection import select_cases
    from opmatrix.harness.selftest.field_score import FieldScore
    from opmatrix.harness.selftest.field_table import describe, write_csv
    from opmatrix.harness.selftest.progress import progress_line
    from opmatrix.harness.selftest.specimen import installed_catalog
    from opmatrix.harness.worker.machine import tune_for_references

    tune_for_references(1)
    catalog = installed_catalog()
    cases = select_cases(paths, tier, where, catalog.backend)
    with progress_line() as show:
        score = FieldScore(catalog, cases, seeds, show)
        findings = [score.finding(report) for report in reports]
    typer.echo(f"{_heading(len(cases), tier, seeds)}\n\n{describe(findings, tier.lower())}")
    if csv:
        write_csv(findings, csv)
    is_green = any(each.case for each in findings) and not any(each.is_missed or each.error for each in findings)
    raise typer.Exit(0 if is_green else 1)


def _heading(cases: int, tier: str, seeds: range) -> str:
    seeds_used = f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {seeds[0]} to {seeds[-1]}"
    return f"{cases:,} cases up to the {tier} tier, {seeds_used}"


def _matching(kind: str, specimens: list[Named], globs: list[str]) -> list[Named]:
    names = [specimen.name for specimen in specimens]
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in names):
            raise UserError(unknown(kind, glob, names))
    return [specimen for specimen in specimens if any(fnmatchcase(specimen.name, glob) for glob in globs)]
