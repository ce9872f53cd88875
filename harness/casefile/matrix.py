"""A case's matrix: its axes and their rows."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opmatrix.harness.casefile.reader import Map, Place, Seq, plain
from opmatrix.harness.casefile.schema import TIERS
from opmatrix.harness.errors import unknown
from opmatrix.harness.model.dtypes import SPELLINGS


class Written(NamedTuple):
    value: Any
    place: Place


Layer = dict[str, Written]


@dataclass
class Row:
    label: str
    settings: Layer
    check: Layer = field(default_factory=dict)
    tier: str | None = None


@dataclass
class Axis:
    name: str
    place: Place
    rows: list[Row]
    named: bool
    usual: int = 2  # how many of the first rows fill the points that are made for other axes' rows


def canonical(key: str, value: Any, place: Place) -> Any:
    """One spelling for each value, so that ids and results do not depend on how it was typed."""
    if isinstance(value, str) and "." not in value:
        return SPELLINGS.get(value.lower(), value.lower()) if key.endswith("dtype") else value.lower()
    if isinstance(value, dict) and isinstance(value.get("file"), str):
        return plain(value) | {"file": str(place.path.parent / value["file"])}
    return plain(value)


def layer(entries: Map | None, prefix: str = "") -> Layer:
    if not entries:
        return {}
    places = entries.places
    return {prefix + key: Written(canonical(key, entries[key], places[key]), places[key]) for key in entries}


def read_axis(name: str, place: Place, written: Any, prefix: str = "") -> Axis:
    if not isinstance(written, Map | Seq):
        raise place.error(f"axis {name} must be a list, named rows or {{use: SET}}; one fixed value goes under `with`")
    if not written:
        raise place.error(f"axis {name} is empty")
    if isinstance(written, Seq):
        rows = [
            Row(_label(name, value), {name: Written(canonical(name, value, line), line)})
            for value, line in zip(written, written.places, strict=True)
        ]
    else:
        rows = [_named_row(label, written.places[label], row, prefix) for label, row in written.items()]
    return Axis(name, place, rows, isinstance(written, Map))


def _named_row(label: str, place: Place, written: Any, prefix: str) -> Row:
    if written is None:
        return Row(label, {})
    if not isinstance(written, Map):
        raise place.error(f"row {label} must be a mapping of settings")
    settings = layer(written, prefix)
    tier, check = settings.pop(f"{prefix}tier", None), settings.pop(f"{prefix}check", None)
    if tier and tier.value not in TIERS:
        raise tier.place.error(unknown("tier", tier.value, TIERS))
    if check and not isinstance(check.value, dict):
        raise check.place.error("check must be a mapping")
    return Row(label, settings, checks(written["check"], prefix) if check else {}, tier.value if tier else None)


def checks(entries: Map | None, prefix: str = "") -> Layer:
    return {prefix + key: Written(plain(entries[key]), entries.places[key]) for key in entries} if entries else {}


def _label(axis: str, value: Any) -> str:
    if isinstance(value, str) and value.lower() != "auto":
        return SPELLINGS.get(value.lower(), value.lower()) if "." not in value else value
    return f"{axis}:{value_text(value)}"


def value_text(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}:{value_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ("x" if all(type(item) is int for item in value) else ",").join(map(value_text, value))
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
