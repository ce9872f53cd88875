"""Lines of Python that a recording worker writes, and that its parent reads back even after a crash."""

import json
import keyword
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Tensor

# A variable is `name__N` until the script is written, when only those that remain are numbered.
VARIABLE = re.compile(r"\b[A-Za-z_]\w*?__\d+\b")
UNSTATABLE = re.compile(r"<cannot state (.*?)>")
_FILE = "transcript.jsonl"

Memory = Literal["host", "torch", "cupy", "cuda", "hip"]


@dataclass
class Setting:
    """What a script needs around the calls."""

    memory: Memory = "host"
    pointers: bool = False  # the calls take addresses, and not arrays
    device: str = ""  # as the script names it
    refusals: str = "Exception"  # what the library raises to refuse
    imports: list[str] = field(default_factory=list)
    source: str = ""  # the user's own code
    converted: list[str] = field(default_factory=list)  # outputs that the backend finishes on the host
    helpers: list[str] = field(default_factory=list)  # further files of parts/


@dataclass
class Line:
    code: str
    # It is left out unless it is a `root`, or sets or changes a variable that a kept line uses.
    changes: list[str] = field(default_factory=list)
    root: bool = False
    inline: bool = False  # `variable = expression`, which may be written where it is used
    state: Literal["done", "failed", "started"] = "done"
    step: int = 0  # 0 while the backend starts, then one for each graph


class Transcript:
    """The worker's end."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.setting, self.step = folder, Setting(), 0
        self.sizes: dict[int, str] = {}  # the expression that the library gave each workspace size in
        self._file = (folder / _FILE).open("w", buffering=1, encoding="utf-8")
        self._counts: Counter[str] = Counter()
        self._addresses: list[tuple[int, int, str]] = []

    def write(self, code: str, changes: Collection[str] = (), **more: Any) -> None:
        self._send("line", asdict(Line(code, list(changes), step=self.step, **more)))

    @contextmanager
    def attempt(self, code: str) -> Iterator[None]:
        """Around a call that may fail or never return. If it succeeds, the next line takes this one's place."""
        self.write(code, state="started")
        try:
            yield
        except Exception:
            self.write(code, state="failed")
            raise

    def forget_failures(self) -> None:
        """Those of this step. The backend has a plan in spite of them, so none of them is the fault."""
        self._send("forget", self.step)

    def write_setting(self) -> None:
        self._send("setting", asdict(self.setting))

    def variable(self, name: str) -> str:
        name = identifier(name)
        self._counts[name] += 1
        return f"{name}__{self._counts[name]}"

    def rename(self, variable: str, name: str) -> None:
        self._send("rename", [variable, identifier(name)])

    def keep(self, name: str, values: Array) -> str:
        """Save an array for the script, and give its key in the data file."""
        key = self.variable(name).replace("__", "_")
        np.save(self.folder / f"{key}.npy", as_stored(values))
        return key

    def bind(self, address: int, nbytes: int, expression: str) -> None:
        self._addresses.append((address, max(nbytes, 1), expression))

    def expression_for(self, address: int) -> str | None:
        for start, nbytes, expression in reversed(self._addresses):  # memory is used again
            if 0 <= address - start < nbytes:
                return expression if address == start else f"{expression} + {address - start}"
        return None

    def _send(self, kind: str, content: Any) -> None:
        self._file.write(json.dumps([kind, content]) + "\n")


@dataclass
class Recorded:
    """The parent's end."""

    setting: Setting = field(default_factory=Setting)
    lines: list[Line] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # better ones, by variable
    data: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Recorded":
        recorded = cls(data={path.stem: np.load(path) for path in folder.glob("*.npy")})
        for kind, content in _records(folder / _FILE):
            if kind == "setting":
                recorded.setting = Setting(**content)
            elif kind == "rename":
                recorded.names.setdefault(*content)
            elif kind == "forget":
                recorded.lines = [line for line in recorded.lines if (line.step, line.state) != (content, "failed")]
            else:
                if recorded.lines and recorded.lines[-1].state == "started":
                    recorded.lines.pop()  # the call came back
                recorded.lines.append(Line(**content))
        return recorded


def _records(path: Path) -> Iterator[Any]:
    with path.open(encoding="utf-8") as file:
        yield from map(json.loads, file)


def unstatable(what: str) -> str:
    """Stands in a line for a value that has no expression. It matters only if the line is kept."""
    return f"<cannot state {what}>"


def identifier(name: str) -> str:
    word = re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_") or "tensor"
    return f"t{word}" if word[0].isdigit() else f"{word}put" if word == "in" else word + "_" * keyword.iskeyword(word)


def tensor_variable(name: str, step: int) -> str:
    """Of a graph's tensor. The parent places it, and the worker's lines use it."""
    return f"{identifier(name)}__{1000 + step}"


def literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"np.{value}".replace("np.-", "-np.")
    return json.dumps(value) if isinstance(value, str) else repr(value)


def type_name(dtype: str) -> str:
    """NumPy's, or else the one that ml_dtypes and PyTorch share."""
    return DTYPES[dtype].numpy.name


def as_stored(values: Array) -> Array:
    """Types that NumPy lacks are saved as their bits."""
    return values if values.dtype.type.__module__ == "numpy" else values.view(f"u{values.itemsize}")


def placement(key: str, tensor: Tensor) -> str:
    offset = f", offset={tensor.offset}" if tensor.offset else ""
    return f"place({literal(key)}, {literal(type_name(tensor.dtype))}, {tensor.shape}, {tensor.strides}{offset})"
