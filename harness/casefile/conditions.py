"""Conditions on a case's properties, as claims and `--where` state them."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from opmatrix.harness.casefile.settings import enum_choices, op_settings, port_names
from opmatrix.harness.errors import SettingError, unknown
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.dtypes import SPELLINGS
from opmatrix.harness.model.graph import Tensor
from opmatrix.harness.model.layouts import USUAL_NAMES, have_mixed_layouts, is_packed_as, layout_name, parse_layout
from opmatrix.harness.model.verdict import VERDICT_COLUMNS
from opmatrix.harness.model.vocabulary import FEATURES
from opmatrix.harness.ops import OPS
from opmatrix.harness.ops.rules import RULES

# Columns that are filled in after the claims have been asked, or that are only for drawing.
_NOT_CONDITIONS = ("known", "depends_on", "picture")
# Known only once a backend has run.
RESULT_KEYS = (*(name for name in VERDICT_COLUMNS if name not in _NOT_CONDITIONS), "version", "device")
_OF_CASE: dict[str, Callable[[Case], Any]] = {
    "id": lambda case: case.id,
    "case": lambda case: case.name,
    "variant": lambda case: case.variant,
    "tier": lambda case: case.tier,
    "rule": lambda case: case.invalid or "",
    "op": lambda case: case.graph.op,
    "mode": lambda case: case.graph.mode,
    "dtype": lambda case: case.graph.dtype,
    "compute_dtype": lambda case: case.graph.compute_dtype,
    "intermediate_dtype": lambda case: case.graph.intermediate_dtype,
    "packed": lambda case: case.graph.packed,
    "mixed_layouts": lambda case: have_mixed_layouts((*case.graph.inputs, *case.graph.outputs)),
    "rank": lambda case: case.graph.rank,
    "repeat": lambda case: case.repeat,
    "step": lambda case: case.step,
    "nonfinite": lambda case: any(map(_has_nonfinite_fill, case.graph.inputs)),
}
# An op's own attribute of the same name comes first.
_OF_CALL: dict[str, Callable[[Case], Any]] = {
    "alpha": lambda case: case.graph.alpha,
    "beta": lambda case: case.graph.beta,
    "stream": lambda case: "own" if case.graph.own_stream else "default",
}
_INDEXED = re.compile(r"(.+)\[(-?[0-9]{1,3})\]")
_OPERATORS = ("not", "min", "max", "multiple_of")


class _Spellings(tuple[Any, ...]):
    """A property with several names, any of which may match."""


@cache
def _node_keys() -> frozenset[str]:
    keys = {key for name in OPS for key in op_settings(name)} | {fact for op in OPS.values() for fact in op.facts}
    return frozenset(keys | {f"{port}.{name}" for port in port_names() for name in ("shape", "packed", "size", "span")})


def checked(key: str, wanted: Any) -> Any:
    """The wanted value in its usual spelling. A key or word that could never match raises `SettingError`."""
    name = indexed[1] if (indexed := _INDEXED.fullmatch(key)) else key
    known = {*_OF_CASE, *_OF_CALL, *RESULT_KEYS, "layout", "features", "backend", "expect", *_node_keys()}
    if name not in known and name.partition(".")[2] not in {*_node_keys(), "op", "compute_dtype"}:
        raise SettingError(key, unknown("key", key, known))
    return _checked_value(key, name.rpartition(".")[2], wanted)


def _checked_value(key: str, name: str, wanted: Any) -> Any:
    if isinstance(wanted, list):
        return [_checked_value(key, name, each) for each in wanted]
    if isinstance(wanted, dict):
        for operator, operand in wanted.items():
            if operator not in _OPERATORS:
                raise SettingError(key, unknown("operator", operator, _OPERATORS))
            if operator == "multiple_of" and (type(operand) is not int or operand < 1):
                raise SettingError(key, "multiple_of takes a whole number from 1")
            if operator != "not" and type(operand) not in (int, float) and name != "version":
                raise SettingError(key, f"{operator} takes a number")
        return {operator: _checked_value(key, name, operand) for operator, operand in wanted.items()}
    if not isinstance(wanted, str) or not wanted or any(sign in wanted for sign in "*?["):
        return wanted
    word = wanted.lower()
    if name == "layout":
        if parse_layout(word) is None:
            raise SettingError(key, unknown("layout", wanted, USUAL_NAMES))
        return word if word.startswith("channels") else layout_name(word, len(word))
    words = _vocabulary("dtype" if name.endswith("dtype") else name)
    for part in word.split("+") if words else ():
        if part not in words:
            raise SettingError(key, unknown(name, part, words))
    return (SPELLINGS[word] if name.endswith("dtype") else word) if words else wanted


def _vocabulary(name: str) -> set[str]:
    closed: dict[str, Iterable[str]] = {"op": OPS, "dtype": SPELLINGS, "rule": RULES, "features": FEATURES}
    return set(closed.get(name, enum_choices(name)))


def holds(condition: Mapping[str, Any], case: Case, row: Mapping[str, Any]) -> bool:
    """Keys are ANDed. `row` has what the case alone does not: the backend, and its result if there is one."""
    return all(any(_matches(value, wanted) for value in values_of(key, case, row)) for key, wanted in condition.items())


def values_of(key: str, case: Case, row: Mapping[str, Any]) -> list[Any]:
    """The property's value: one for each node that has it, or None."""
    if key == "arithmetic":
        return [_Spellings([row[key], *row[key].split(",")])]
    if key == "message" and row.get("released_message"):  # claims written for the first release quote its wording
        return [_Spellings([row[key], row["released_message"]])]
    if key == "features":
        return [_Spellings(case.graph.features or [""])]
    # `index` is a result column and also a port of pooling. Where the op has the port, that is meant.
    if key in row and not any(key in op_settings(node.op) for node in case.graph.nodes):
        return [row[key]]
    if key in _OF_CASE:
        return [_OF_CASE[key](case)]
    if key == "layout":
        names = {name: layout_name(name, case.graph.rank) for name in ("channels_first", "channels_last")}
        return [_Spellings([case.layout, *(name for name, letters in names.items() if letters == case.layout)])]
    if indexed := _INDEXED.fullmatch(key):
        place = int(indexed[2])
        lists = (each for each in values_of(indexed[1], case, row) if isinstance(each, list | tuple))
        return [each[place] for each in lists if -len(each) <= place < len(each)] or [None]
    return _node_values(key, case) or [_OF_CALL[key](case) if key in _OF_CALL else None]


def _node_values(key: str, case: Case) -> list[Any]:
    values = []
    for node in case.graph.nodes:
        op, name = OPS[node.op], key.removeprefix(f"{node.name}.")
        port, _, setting = name.partition(".")
        port = op.aliases.get(port, port)
        if name in node.attrs:
            values.append(node.attrs[name])
        elif name == "padding" and "pre_padding" in node.attrs:
            pre, post = node.attrs["pre_padding"], node.attrs["post_padding"]
            values.append(pre if pre == post else pre + post)
        elif name in ("op", "compute_dtype"):
            values.append(getattr(node, name))
        elif name in op.facts and case.graph.broken is None:
            values.append(op.facts[name](node))
        elif port in node:
            values.append(_tensor_value(node[port], setting))
    return values


def _tensor_value(tensor: Tensor, setting: str) -> Any:
    if not setting:
        return tensor.shape if tensor.value is None else tensor.value
    if setting == "fill":
        return tensor.fill and (tensor.fill.kind or "at")
    if setting == "layout":
        layouts = ((name, parse_layout(name) or name) for name in USUAL_NAMES)
        fitting = (
            (name, layout) for name, layout in layouts if isinstance(layout, str) or len(layout) == len(tensor.shape)
        )
        return _Spellings(name for name, layout in fitting if is_packed_as(tensor.shape, tensor.strides, layout))
    return getattr(tensor, setting, None)


def _has_nonfinite_fill(tensor: Tensor) -> bool:
    numbers = (*tensor.fill.arguments, *(value for _, value in tensor.fill.at)) if tensor.fill else ()
    return any(isinstance(number, float) and not math.isfinite(number) for number in numbers)


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return all(_operator_holds(operator, value, operand) for operator, operand in wanted.items())
    if isinstance(value, _Spellings):
        return any(_matches(each, wanted) for each in value)
    is_list = isinstance(value, list | tuple)
    if isinstance(wanted, list):
        return (is_list and list(value) == wanted) or any(_matches(value, each) for each in wanted)
    if is_list:  # 3x64 is the whole list, and one number stands for every axis
        return wanted == "x".join(map(str, value)) or all(_matches(each, wanted) for each in value)
    if isinstance(wanted, str) and isinstance(value, str):
        return value == wanted or fnmatchcase(value.lower(), wanted.lower())
    if isinstance(wanted, str) or isinstance(value, str):  # quotes were added, as in "32", or left out, as in `code: 3`
        return None not in (value, wanted) and str(value).lower() == str(wanted).lower()
    if isinstance(wanted, float) and isinstance(value, float):  # scalars are held as float32
        return math.isclose(value, wanted, rel_tol=1e-6) or (math.isnan(value) and math.isnan(wanted))
    return bool(value == wanted)


def _operator_holds(operator: str, value: Any, operand: Any) -> bool:
    if operator == "not":
        return not _matches(value, operand)
    if isinstance(value, list | tuple):
        return all(_operator_holds(operator, each, operand) for each in value)
    if value is None:
        return False
    if operator == "multiple_of":
        return isinstance(value, int | float) and value % operand == 0
    if isinstance(value, str) or isinstance(operand, str):  # versions compare number by number
        operand = [int(part) for part in re.findall("[0-9]{1,20}", str(operand))]
        value = [int(part) for part in re.findall("[0-9]{1,20}", str(value))][: len(operand)]
    return bool(value >= operand if operator == "min" else value <= operand)
