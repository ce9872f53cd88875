"""The functions that come before a script's calls. Their source is in parts/, and a script gets those that it uses."""

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.repro.source import is_import, needed, pieces_of
from opmatrix.harness.repro.transcript import Setting, literal

_PARTS = Path(__file__).with_name("parts")


@dataclass
class Helpers:
    imports: str
    definitions: str
    data: dict[str, Array]  # the values of each 8-bit type that NumPy lacks, by their bits


def helpers_for(
    setting: Setting, used: Collection[str], types: Collection[str], fill: int, guard: int, folded: bool
) -> Helpers:
    """`used` are the names in the calls, and `types` those of their tensors."""
    lacking = sorted(name for name in types if np.dtype(name).type.__module__ != "numpy")
    tables = {name: np.arange(256, dtype=np.uint8).view(name) for name in lacking if name != "bfloat16"}
    features = {"pointers" if setting.pointers else "arrays", setting.memory, *lacking}
    features |= {word for word, present in (("bits", lacking), ("tables", tables), ("folded", folded)) if present}
    bits = ", ".join(f'{literal(name)}: "uint{8 * np.dtype(name).itemsize}"' for name in lacking)
    device = literal(setting.device) if setting.memory == "torch" else setting.device
    constants = {"FILL": f"{fill:#x}", "GUARD": guard, "BITS": f"{{{bits}}}", "DEVICE": device}
    parts = (part(name, features, constants) for name in ("tensors", setting.memory, *setting.helpers))
    pieces = list(pieces_of("\n".join([*setting.imports, *parts])))
    for piece in pieces:
        if isinstance(piece.node, ast.Import | ast.ImportFrom):  # none is there for its effect
            piece.defines = {alias.asname or alias.name for alias in piece.node.names}
    kept = needed(pieces, used)
    names = {*used, *(name for piece in kept for name in piece.uses)}
    first = [
        _with_only(names, piece.node) or piece.text for piece in kept if is_import(piece.node) or not piece.defines
    ]
    rest = [piece.text for piece in kept if piece.defines and not is_import(piece.node)]
    definitions = ["\n".join(text for text in rest if "\n" not in text), *(text for text in rest if "\n" in text)]
    data = {name: values.astype(np.float32) for name, values in tables.items()}
    return Helpers("\n".join(first), "\n\n\n".join(definitions), data)


def part(name: str, features: Collection[str], constants: Mapping[str, object]) -> str:
    """A line that ends in `#if WORD ...` needs each of those features, or with `!WORD` its absence."""
    lines = []
    for line in (_PARTS / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        code, _, condition = line.partition("#if ")
        if all((word.lstrip("!") in features) != word.startswith("!") for word in condition.split()):
            lines.append(code.rstrip())
    return re.sub(r"\$(\w+)", lambda found: str(constants[found[1]]), "\n".join(lines))


def _with_only(names: Collection[str], node: ast.stmt) -> str:
    if not isinstance(node, ast.ImportFrom):
        return ""
    return f"from {node.module} import {', '.join(sorted(alias.name for alias in node.names if alias.name in names))}"
