"""`define`: checks what the user wrote, and registers the op."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from opmatrix.harness.errors import UserError, unknown
from opmatrix.harness.model.dtypes import SPELLINGS, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Maker
from opmatrix.harness.ops.base import OPS, Port, Rule
from opmatrix.harness.ops.formula.op import FormulaOp, ShapeRule
from opmatrix.harness.ops.formula.recorder import ONLY_OUTPUT, Recorder
from opmatrix.harness.ops.formula.signature import BadDefinition, port, read_parameters
from opmatrix.harness.ops.independence import Independent

_OUTPUT_TYPES = {"i": "int64", "b": "bool"}  # by kind; floats have the case's type


def define(
    formula: Callable[..., Any] | None = None,
    *,
    shapes: Mapping[str, ShapeRule] | None = None,
    dtypes: Mapping[str, str] | None = None,
    data: Mapping[str, Maker | tuple[float, float]] | None = None,
    rules: Sequence[Rule] = (),
    outputs: Sequence[str] = (),
    independent: Sequence[Mapping[str, int]] = (),
) -> Any:
    """Make an op of a NumPy formula, and return the formula as it is. docs/own-op.md describes the arguments."""
    if formula is None:
        return partial(
            define, shapes=shapes, dtypes=dtypes, data=data, rules=rules, outputs=outputs, independent=independent
        )
    if not isinstance(formula, FunctionType):
        raise TypeError(f"@define takes a plain function, and its own arguments by name, not {formula!r}")
    try:
        _define(formula, shapes or {}, _type_names(dtypes or {}), data or {}, rules, outputs, independent)
    except BadDefinition as error:
        raise UserError(f"{Recorder(formula, ()).place}: {formula.__name__}: {error}") from None
    return formula


def _define(
    formula: FunctionType,
    shapes: Mapping[str, ShapeRule],
    dtypes: Mapping[str, str],
    data: Mapping[str, Maker | tuple[float, float]],
    rules: Sequence[Rule],
    output_names: Sequence[str],
    independent: Sequence[Mapping[str, int]],
) -> None:
    name, (inputs, attributes) = formula.__name__, read_parameters(formula, dtypes)
    recorder, ports = Recorder(formula, inputs), [each.name for each in inputs]
    kinds = {output: step.kind for output, step in (recorder.try_out(attributes) or {}).items()}
    outputs = tuple(
        port(output, dtypes.get(output) or _OUTPUT_TYPES.get(kinds.get(output, "f")))
        for output in output_names or kinds or [ONLY_OUTPUT]
    )
    settings = [*ports, *(each.name for each in attributes)]
    _check_names("input in data=", data, ports)
    _check_names("input in shapes=", shapes, ports)
    _check_names("port in dtypes=", dtypes, [*ports, *(each.name for each in outputs)])
    for axes in independent:
        if not (isinstance(axes, Mapping) and all(isinstance(axis, int) for axis in axes.values())):
            raise BadDefinition(f"independent= takes a list of axes by port, such as [{{{ports[0]!r}: 0, ...}}]")
        _check_names("port in independent=", axes, [*ports, *(each.name for each in outputs)])
    for own, shape_rule in shapes.items():
        if not callable(shape_rule):
            raise BadDefinition(f"shapes= takes a function for {own}, such as `lambda {ports[0]}: {ports[0]}[-1:]`")
        earlier = [each for each in settings if each not in ports[ports.index(own) :]]
        _check_names(f"parameter for the shape of {own}:", inspect.signature(shape_rule).parameters, earlier)
    if not all(isinstance(each, Rule) for each in rules):
        raise BadDefinition("rules= takes functions that have the decorator @rule(NAME)")

    doc = "The formula takes these shapes and attributes, and gives the outputs' shapes."
    members = {
        "__module__": formula.__module__,
        "__doc__": formula.__doc__,
        "name": name,
        "place": recorder.place,
        "inputs": inputs,
        "outputs": outputs,
        "attributes": attributes,
        "rules": (*rules, Rule(f"{name}.formula", doc, lambda node: not _misfit(node), _misfit)),
        "aliases": _usual_names(inputs[0], outputs[0], [*settings, *(each.name for each in outputs)]),
        "recorder": recorder,
        "shape_rules": shapes,
        "independent": tuple(map(Independent, independent)),
        "makers": {own: _maker(own, wanted, recorder.place) for own, wanted in data.items()},
    }
    type(name, (FormulaOp,), members)


def _misfit(node: Node) -> str:
    op = OPS[node.op]
    assert isinstance(op, FormulaOp)
    return op.misfit(node)


def _usual_names(first_input: Port, first_output: Port, taken: Sequence[str]) -> dict[str, str]:
    """The shipped sets call these two x and y."""
    return {alias: own.name for alias, own in (("x", first_input), ("y", first_output)) if alias not in taken}


def _type_names(dtypes: Mapping[str, str]) -> dict[str, str]:
    _check_names("type in dtypes=", dtypes.values(), SPELLINGS)
    return {own: SPELLINGS[dtype] for own, dtype in dtypes.items()}


def _check_names(kind: str, names: Any, known: Any) -> None:
    for name in names:
        if name not in known:
            raise BadDefinition(unknown(kind, name, known))


def _maker(own: str, wanted: Maker | tuple[float, float], place: str) -> Maker:
    if not callable(wanted) and np.shape(wanted) != (2,):
        raise BadDefinition(f"data= takes (low, high) or a function of (rng, shape) for {own}, not {wanted!r}")

    def make(rng: np.random.Generator, shape: Shape) -> Array:
        try:
            values = wanted(rng, shape) if callable(wanted) else rng.uniform(*wanted, shape)
            return np.array(np.broadcast_to(values, shape), np.float64)
        except Exception as error:
            raise UserError(f"{place}: data= gives {own} no values of the shape {list(shape)}: {error}") from None

    return make
