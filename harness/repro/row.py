"""Finds the failing row that the user means, and what it was run with."""

import argparse
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from opmatrix.harness import registry
from opmatrix.harness.casefile.selection import select_cases
from opmatrix.harness.errors import UserError, unknown
from opmatrix.harness.model.case import Case
from opmatrix.harness.run.flags import FLAGS
from opmatrix.harness.worker.options import CASE_TIMEOUT, WorkerOptions, parse_backend_options
from opmatrix.reports.folder import read_rows, read_run

_NO_SCRIPT = {
    "wrong_fact": "a script checks what a launch does, and not what the library says of a graph",
    "wrong_refusal": "a script checks that the library refuses, and not in what words",
    "silent_refusal": "the library's exception has no message, and a script would have nothing more to show",
}


@dataclass
class Failure:
    row: dict[str, Any]
    case: Case
    earlier: list[Case]  # it fails only after these
    spec: str
    engines: str  # the row's own, if it got as far as one
    seed: int
    worker: WorkerOptions


def find_failure(run: Path, id: str, backend: str | None, engine: str | None) -> Failure:
    """Of several failing engines, the first."""
    read_run(run)
    rows = _rows_of(run, id)
    if backend:
        rows = [row for row in rows if row["backend"] == registry.backend_name(backend)]
    if engine:
        rows = [row for row in rows if row["engine"] == engine or fnmatchcase(row["engine"], engine)]
    failing = [row for row in rows if row["outcome"] in ("fail", "xfail")]
    if not failing:
        found = ", ".join(sorted({f"{row['outcome']}/{row['reason']}" for row in rows}))
        raise UserError(f"{id} did not fail in {run}: " + (found or "it has no row for this --backend and --engine"))
    if len(backends := sorted({row["backend"] for row in failing})) > 1:
        raise UserError(f"{id} failed on {' and '.join(backends)}; choose one with --backend")
    row = min(failing, key=lambda row: bool(row.get("explained_by")))
    if row["reason"] in _NO_SCRIPT:
        raise UserError(f"there is no script for {row['reason']}: {_NO_SCRIPT[row['reason']]}")
    return _failure(row)


def _rows_of(run: Path, id: str) -> list[dict[str, Any]]:
    """An id may lack its file, or have the path that `opmatrix run` takes."""
    ids, rows = set(), []
    for row in read_rows(run):
        ids.add(row["id"])
        if id in (row["id"], row["id"].partition("::")[2]) or id.endswith(f"/{row['id']}"):
            rows.append(row)
    if not rows:
        points = sorted(each for each in ids if each.startswith(f"{id}["))
        raise UserError(
            f"{id} names {len(points)} cases; give one, such as {points[0]}" if points else unknown("id", id, ids)
        )
    if len(matches := sorted({row["id"] for row in rows})) > 1:
        raise UserError(f"{id} is in several files; give one, such as {matches[0]}")
    return rows


def _failure(row: dict[str, Any]) -> Failure:
    # A row's command has every case and flag that its verdict depends on.
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag, settings in FLAGS.items():
        parser.add_argument(flag, **settings)
    given, ids = parser.parse_known_args(shlex.split(row["repro"])[2:])
    try:
        registry.load_ops(given.ops)
        spec = registry.checked_spec(given.backend[0])
        *earlier, case = (_case(id, row["backend"]) for id in ids)
    except UserError as error:
        raise UserError(f"{error}\nRun this in the folder where the run was started, with the same files.") from None
    if case.graph.own_stream:
        raise UserError("there is no script for `stream: own`; if the case fails without that too, take that row")
    options = parse_backend_options(given.backend_option)
    worker = WorkerOptions(given.device, 0, given.case_timeout or CASE_TIMEOUT, options, case.env)
    engines = row["engine"] or ("first" if case.control else given.engines)
    return Failure(row, case, [*earlier, *(case.earlier_steps or ())], spec, engines, given.seed or 0, worker)


def _case(id: str, backend: str) -> Case:
    for case in select_cases([id], "full", backend=backend):
        if case.local_id == id.partition("::")[2]:
            return case
    raise UserError(f"there is no case {id}")
