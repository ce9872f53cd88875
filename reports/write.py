"""Writes a run's reports into its folder."""

from collections import Counter
from pathlib import Path

from opmatrix.reports.folder import read_rows


def finish(folder: Path, color: bool) -> str:
    """Returns the run's totals."""
    totals = Counter(row["outcome"] for row in read_rows(folder))
    return ", ".join(f"{count} {outcome}" for outcome, count in totals.items())
