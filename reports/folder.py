"""A run's folder: run.json, and results.jsonl with one row a line."""

import itertools
import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

FORMAT = 1
RUN_FILE = "run.json"
ROWS_FILE = "results.jsonl"
DEFAULT_PARENT = Path("reports/runs")
# JSON has no such numbers. Both Python's float() and JavaScript's Number() read these spellings.
NON_FINITE = ("NaN", "Infinity", "-Infinity")

_strict_json = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


class RunError(Exception):
    """A run's folder cannot be written, read, merged or compared. The message is one line for the user."""


class RunWriter:
    """Records a run so that a kill at any moment leaves a readable folder."""

    def __init__(self, path: Path | None, run: dict[str, Any]) -> None:
        with writing(path or DEFAULT_PARENT):
            self.path = path or _new_folder()
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                if (self.path / RUN_FILE).exists():
                    raise FileExistsError
                # Exclusive creation decides between two runs that start together.
                self._rows = (self.path / ROWS_FILE).open("xb", buffering=0)
            except FileExistsError:
                raise RunError(f"{self.path} already holds a run; choose another --report-dir") from None
        self._run = {"format": FORMAT, **run}
        self.update(finished=False)

    def append(self, rows: list[dict[str, Any]]) -> None:
        data = "".join(to_json(row) + "\n" for row in rows).encode()
        with writing(self.path / ROWS_FILE):
            start = self._rows.tell()
            try:
                while data:
                    data = data[self._rows.write(data) :]
            except OSError:
                # Half a line would spoil the next one, if space is freed.
                self._rows.truncate(self._rows.seek(start))
                raise

    def update(self, **fields: Any) -> None:
        self._run.update(fields)
        draft = self.path / f"{RUN_FILE}.tmp"
        with writing(self.path / RUN_FILE):
            draft.write_text(json.dumps(_spell_non_finite(self._run), indent=2) + "\n")
            draft.replace(self.path / RUN_FILE)

    def close(self) -> None:
        self._rows.close()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from None


def to_json(value: Any) -> str:
    try:
        return _strict_json(value)
    except ValueError:
        return _strict_json(_spell_non_finite(value))


def restore_non_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: restore_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [restore_non_finite(item) for item in value]
    return float(value) if value in NON_FINITE else value


def read_run(folder: Path) -> dict[str, Any]:
    path = folder / RUN_FILE
    try:
        run = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise RunError(f"{folder} is not a run's folder: it has no {RUN_FILE}") from None
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise RunError(f"{path} is damaged: {error}") from None
    found = run.get("format") if isinstance(run, dict) else None
    if found != FORMAT:
        raise RunError(f"{path} has format {found}, and this opmatrix reads format {FORMAT}")
    return {"backends": [], "problems": [], "stale_known": [], "finished": False, **run}


def read_rows(folder: Path) -> Iterator[dict[str, Any]]:
    """Rows as stored, so with non-finite numbers spelled as text. A last line torn by a kill is left out."""
    path = folder / ROWS_FILE
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    row = json.loads(line)
                except ValueError:
                    if line.isspace() or not line.endswith("\n"):
                        continue
                    row = None
                if not isinstance(row, dict):
                    raise RunError(f"{path}:{number}: this line is not a result row")
                yield row
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror}") from None


def _new_folder() -> Path:
    DEFAULT_PARENT.mkdir(parents=True, exist_ok=True)
    stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
    for attempt in itertools.count(1):
        path = DEFAULT_PARENT / (stamp if attempt == 1 else f"{stamp}_{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _spell_non_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spell_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spell_non_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value
