"""Expands a case file into cases. Every mistake becomes a `UserError` with file, line and cause."""

from collections.abc import Collection, Sequence
from pathlib import Path

from opmatrix.harness.casefile import limits, matrix
from opmatrix.harness.casefile.context import FileContext
from opmatrix.harness.casefile.covering_entry import CoveringEntry
from opmatrix.harness.casefile.entry import Entry
from opmatrix.harness.casefile.files import yaml_files
from opmatrix.harness.casefile.points import count_points
from opmatrix.harness.casefile.reader import Map, Place, read_yaml
from opmatrix.harness.casefile.schema import TIERS, ClaimsFile
from opmatrix.harness.casefile.sequences import entry_names
from opmatrix.harness.model.case import Case


def load_cases(
    path: Path, own_backends: Collection[str] = (), ops: set[str] | None = None, tier: str = TIERS[-1]
) -> list[Case]:
    """The cases of a file or folder, in every tier. A case may also name `own_backends`, those given by path.

    With `ops`, entries that have none of them may be left out, and with `tier`, those that have only higher tiers.
    """
    cases = []
    for file in yaml_files(path.resolve()):
        document = read_yaml(file)
        if not is_claims(document):
            cases += _cases(FileContext(document, own_backends), ops, tier)
    refuse_duplicates(cases)
    return cases


def is_claims(document: Map) -> bool:
    keys = set(document) - {"format"}
    return keys <= ClaimsFile.model_fields.keys() and (bool(keys) or document.place.path.stem == "claims")


def refuse_duplicates(cases: Sequence[Case]) -> None:
    seen: dict[str, Case] = {}
    for case in cases:
        if (first := seen.setdefault(case.id, case)) is not case:
            same = (first.path, first.line) == (case.path, case.line)
            why = "an axis has one value twice" if same else f"it is also at {Place(first.path, first.line)}"
            raise Place(case.path, case.line).error(f"duplicate id {case.id}: {why}")


def _cases(context: FileContext, ops: set[str] | None, tier: str) -> list[Case]:
    if not context.file.cases and not context.file.sets:
        raise context.document.place.error("the file has no cases and no sets")
    for name, rows in context.document.get("sets", {}).items():
        matrix.read_axis(name, context.document["sets"].places[name], rows)
    entries: dict[str, Entry] = {}
    total = 0
    for spec, written in zip(context.file.cases, context.document.get("cases", ()), strict=True):
        if spec.name in entries:
            line = entries[spec.name].written.place.line
            raise written.place.error(f"duplicate id: a case named {spec.name} is already on line {line}")
        entry = entries[spec.name] = (CoveringEntry if spec.cover else Entry)(context, spec, written)
        points = count_points(entry.axes, spec.cover or spec.combine)
        total += points * (len(spec.sequence) or 1 + len(spec.unhappy))
        if total > limits.CASES:
            raise written.place.error(f"with this matrix the file is past the limit of {limits.CASES:,} cases")
    wanted = {name for name, entry in entries.items() if entry.may_be_in(tier) and (ops is None or entry.may_have(ops))}
    wanted |= {name for entry in entries.values() for step in entry.spec.sequence for name in entry_names(step)}
    controls = {entries[name].spec.control for name in wanted & entries.keys()}
    entries = {name: entry for name, entry in entries.items() if name in wanted or name in controls}
    # Controls come before the cases that need them, and sequences last.
    for entry in sorted(entries.values(), key=lambda each: (bool(each.spec.sequence), each.spec.control is not None)):
        entry.cases = list(entry.expand(entries))
    return [case for entry in entries.values() for _, case in entry.cases]
