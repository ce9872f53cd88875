"""Results of opmatrix runs, as pandas DataFrames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from opmatrix.reports.folder import RunError

if TYPE_CHECKING:
    from opmatrix.reports.causes import failures
    from opmatrix.reports.changes import diff
    from opmatrix.reports.table import load
    from opmatrix.reports.views import accuracy, matrix, side_by_side, support

__all__ = ["RunError", "accuracy", "diff", "failures", "load", "matrix", "side_by_side", "support"]


def __getattr__(name: str) -> Any:
    # Workers and --help import this package too, and must not pay for pandas.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"failures": "causes", "diff": "changes", "load": "table"}.get(name, "views")
    return getattr(import_module(f"{__name__}.{module}"), name)
