"""Results of opmatrix runs, as pandas DataFrames."""

from opmatrix.reports.folder import RunError

__all__ = ["RunError"]
