"""The score on public bug reports, as text and as a CSV file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from opmatrix.harness.casefile.schema import TIERS
from opmatrix.harness.selftest.field_score import Finding
from opmatrix.reports import spreadsheet

CAVEAT = "The reports were chosen and modelled by a language model. These verdicts are on models, not on libraries."


def describe(findings: Sequence[Finding], tier: str) -> str:
    width = max(len(finding.report.name) for finding in findings) + 2
    lines = []
    for sample in dict.fromkeys(finding.report.sample for finding in findings):
        own = [finding for finding in findings if finding.report.sample == sample]
        lines += [f"{each.report.name:<{width}}{_outcome(each):<12}{_detail(each)}" for each in own]
        lines += ["", *_totals(sample, own, tier), ""]
    lines += [f"ERROR {finding.report.name}: {finding.error}" for finding in findings if finding.error]
    return "\n".join([*lines, CAVEAT])


def write_csv(findings: Sequence[Finding], path: Path) -> None:
    rows = [
        {
            "report": each.report.name,
            "sample": each.report.sample,
            "url": each.report.url,
            "outcome": _outcome(each),
            "case": each.case.id if each.case else "",
            "reached": each.reached,
            "too_large": each.too_large,
            "description": each.report.doc,
        }
        for each in findings
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        spreadsheet.write_csv(pd.DataFrame(rows), file)


def _outcome(finding: Finding) -> str:
    """The tier that catches it, or why none does."""
    if finding.case:
        return finding.case.tier
    if finding.report.fault is None:
        return "not stated"
    return "NOT RUN" if finding.too_large else "MISSED"


def _detail(finding: Finding) -> str:
    if finding.case:
        return finding.case.id
    if finding.report.fault is None:
        return finding.report.doc
    too_large = f", {finding.too_large:,} too large for this machine" if finding.too_large else ""
    return f"{finding.report.doc} (cases that reach it: {finding.reached:,}{too_large})"


def _totals(sample: str, findings: list[Finding], tier: str) -> Iterator[str]:
    total, stated = len(findings), sum(finding.report.fault is not None for finding in findings)
    yield f"{sample} sample: {stated} of {total} reports can be stated ({stated / total:.0%})"
    if not stated:
        return
    outcomes, caught = [_outcome(finding) for finding in findings], 0
    # A case that is asked for by id runs whatever its tier.
    highest = max(TIERS.index(each) for each in (tier, *outcomes) if each in TIERS)
    for each in TIERS[: highest + 1]:
        caught += outcomes.count(each)
        yield f"  the {each} tier catches {caught}: {caught / total:.0%} of all, {caught / stated:.0%} of the stated"
    if not_run := outcomes.count("NOT RUN"):
        yield f"  not caught, but reached by a case that is too large for this machine: {not_run}"
