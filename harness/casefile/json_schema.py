"""JSON Schemas for editors. They give completion and catch typos; `opmatrix check` has the last word."""

from typing import Any

from opmatrix.harness import registry
from opmatrix.harness.casefile.calling import STREAMS
from opmatrix.harness.casefile.schema import CaseFile, ClaimsFile
from opmatrix.harness.casefile.settings import enum_choices, op_settings
from opmatrix.harness.casefile.values import FILL_KINDS
from opmatrix.harness.model.arithmetic import ARITHMETIC
from opmatrix.harness.model.dtypes import DTYPES
from opmatrix.harness.model.layouts import USUAL_NAMES
from opmatrix.harness.ops import OPS
from opmatrix.harness.ops.base import Attribute
from opmatrix.harness.ops.rules import RULES

Schema = dict[str, Any]

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_INTEGERS = {"type": "array", "items": {"type": "integer"}}
_NULL = {"type": "null"}
_TYPES = {"float": ["number", "string"], "bool": "boolean"}


def _words(words: Any) -> Schema:
    """Offers these, and admits other spellings."""
    return {"anyOf": [{"enum": sorted(words)}, {"type": "string"}]}


def _one_or_many(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "array", "items": schema}]}


def _settings() -> dict[str, Schema]:
    dtype, layout = _words([*DTYPES, "io"]), {"anyOf": [_words(USUAL_NAMES), _INTEGERS]}
    fills: dict[str, Schema] = {name: {} for name in (*FILL_KINDS, "at")}
    of_tensors = {
        "": {"anyOf": [_INTEGERS, _words(["auto"]), {"type": "number"}]},
        "dtype": dtype,
        "layout": layout,
        "strides": _INTEGERS,
        "offset": {"type": "integer"},
        "into": {"type": "string"},
        "virtual": {"type": "boolean"},
        "fill": {"type": "object", "properties": fills, "additionalProperties": False},
    }
    settings = {
        "op": _words(OPS),
        "dtype": dtype,
        "compute_dtype": dtype,
        "intermediate_dtype": dtype,
        "layout": layout,
        "alpha": {"type": _TYPES["float"]},
        "beta": {"type": _TYPES["float"]},
        "stream": _words(STREAMS),
    }
    for op in OPS:
        for key, target in op_settings(op).items():
            if not isinstance(target, Attribute):
                schema = of_tensors[target[1]] | (
                    {} if target[1] else {"description": f"A port of {op}: {target[0].doc}"}
                )
            elif target.kind == "enum":
                schema = _words(enum_choices(key))
            else:
                kind = {"type": _TYPES[target.kind]} if target.kind in _TYPES else _one_or_many({"type": "integer"})
                schema = kind | {"description": target.doc}
            settings.setdefault(key, schema)
    return settings


def cases_schema() -> Schema:
    schema, settings = CaseFile.model_json_schema(), _settings()
    in_graph: dict[str, Schema] = {r"^[^.]+\.": {}}
    nullable = {key: {"anyOf": [each, _NULL]} for key, each in settings.items()}
    schema["$defs"]["Settings"] = {
        "type": "object",
        "properties": nullable,
        "patternProperties": in_graph,
        "additionalProperties": False,
    }
    axes = {key: {"anyOf": [{"type": "array", "items": each}, {"type": "object"}]} for key, each in nullable.items()}
    schema["$defs"]["Matrix"] = {"type": "object", "properties": axes}
    backends = _one_or_many(_words(registry.installed("backends").names))
    better: dict[str, Schema] = {
        "with": {"$ref": "#/$defs/Settings"},
        "matrix": {"$ref": "#/$defs/Matrix"},
        "graph": {"type": "object", "additionalProperties": {"$ref": "#/$defs/Settings"}},
        "op": _words(OPS),
        "invalid": {"enum": sorted(RULES)},
        "unsupported": backends,
        "backends": backends,
        "source": _one_or_many({"type": "string"}),
        "tags": _one_or_many({"type": "string"}),
        "name": {"type": ["string", "number"]},
    }
    for definition in ("Defaults", "Unhappy", "CaseSpec"):
        properties = schema["$defs"][definition]["properties"]
        for key in properties.keys() & better.keys():
            properties[key] = better[key] | {"description": properties[key].get("description", key)}
    return DIALECT | schema


def claims_schema() -> Schema:
    schema = ClaimsFile.model_json_schema()
    of_a_case = ("mode", "packed", "mixed_layouts", "rank", "rule", "nonfinite")
    keys = (*of_a_case, "engine", "version", "device", *_settings())
    offered: dict[str, Any] = {"op": OPS, "dtype": DTYPES, "layout": USUAL_NAMES, "rule": RULES}
    # A value may also be a glob, a list or an operator, so each key admits anything.
    properties = {key: {"anyOf": [{"enum": sorted(offered[key])}, {}]} if key in offered else {} for key in keys}
    condition = {"type": "object", "properties": properties}
    schema["properties"]["supports"]["items"] = condition
    schema["properties"]["allows"] = _one_or_many({"enum": sorted(RULES)})
    schema["$defs"]["Known"]["properties"]["when"] = condition | {"required": ["op"]}
    schema["$defs"]["Known"]["properties"]["explained_by"] = _one_or_many(_words(ARITHMETIC))
    schema["$defs"]["Avoided"]["properties"]["when"] = condition
    schema["$defs"]["Declared"]["properties"] |= {"when": condition, "arithmetic": _one_or_many(_words(ARITHMETIC))}
    return DIALECT | schema
