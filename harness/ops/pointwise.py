"""Element-by-element ops, with broadcasting."""

from collections.abc import Collection, Iterable

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.model.vocabulary import ADDED_MODES, Feature
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.numerics.precision import APPROXIMATION, FUNCTION, Texture
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import (
    Attribute,
    Attrs,
    CannotInfer,
    Estimates,
    Op,
    Port,
    Shapes,
    narrowing,
    rule,
    same_shape,
)
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.pointwise_modes import MODES, parameter

INPUTS = ("in_0", "in_1", "in_2")
FROM_OUTPUT = ("sigmoid_bwd", "tanh_bwd", "elu_bwd")  # libraries take these gradients from the forward output


def _broadcast(shapes: Collection[Shape]) -> Shape | None:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        return None


@rule("pointwise.arity")
def inputs_match_the_mode(node: Node) -> bool:
    """There are as many inputs as the mode takes."""
    return tuple(node.inputs) == INPUTS[: MODES[node.attrs["mode"]].arity]


@rule("pointwise.broadcast")
def inputs_broadcast(node: Node) -> bool:
    """Each input broadcasts to the output, as in NumPy."""
    return _broadcast([tensor.shape for tensor in node.ports.values()]) == node["out_0"].shape


@rule("pointwise.axis")
def axis_exists(node: Node) -> bool:
    """gen_index names an axis of the output, from 0."""
    return node.attrs["mode"] != "gen_index" or node.attrs["axis"] in range(len(node["out_0"].shape))


def _broadcast_class(node: Node) -> str:
    return "none" if same_shape(node, *node.ports) else "some"


class Pointwise(Op):
    """One function of 1 to 3 inputs for each element. A `_bwd` mode gives in_0 * f'(in_1)."""

    name = "pointwise"
    family = "pointwise"
    inputs = (
        Port("in_0", "the input; dy of a gradient"),
        Port("in_1", "present if the mode takes it; the forward input x of a gradient", True),
        Port("in_2", "the mask of `binary_select`, which gives in_0 where it is not 0, else in_1", True),
    )
    outputs = (Port("out_0", "the inputs' broadcast shape"),)
    attributes = (
        Attribute(
            "mode",
            "enum",
            "the function; `cos` and `pow` are also features",
            None,
            tuple(MODES),
            True,
        ),
        Attribute("relu_lower_clip", "float", "at or below it, relu gives clip + slope * (x - clip); default 0"),
        Attribute("relu_upper_clip", "float", "the most that relu gives; default none"),
        Attribute("relu_lower_clip_slope", "float", "default 0"),
        Attribute("swish_beta", "float", "swish is x * sigmoid(beta * x); default 1"),
        Attribute("elu_alpha", "float", "below 0, elu is alpha * (exp(x) - 1); default 1"),
        Attribute("softplus_beta", "float", "softplus is log(1 + exp(beta * x)) / beta; default 1"),
        Attribute("axis", "int", "the axis that `gen_index` counts along"),
    )
    rules = (inputs_match_the_mode, inputs_broadcast, axis_exists)

    def features(self, node: Node) -> set[Feature]:
        return {mode for mode in ADDED_MODES if mode == node.attrs["mode"]}

    def implied_ports(self, attrs: Attrs) -> Collection[str]:
        return INPUTS[: MODES[attrs["mode"]].arity] if attrs["mode"] else ()

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        shape = _broadcast(shapes.values())
        if not shape:
            raise CannotInfer("give the shape of in_0")
        return dict.fromkeys((*INPUTS, "out_0"), shape)

    def draw(self, node: Node, data: Draw) -> None:
        mode = node.attrs["mode"]
        if mode in ("log", "sqrt", "rsqrt"):
            data.custom("in_0", lambda rng, shape: np.exp(rng.uniform(-4, 4, shape)))
        elif mode == "pow" and data.exact:  # a negative base has a power only for a whole exponent
            data.custom("in_0", lambda rng, shape: rng.choice([-3.0, -2.0, 2.0, 3.0], shape))
            data.spread("in_1", 3)
        elif mode == "pow":
            data.uniform("in_0", 0.125, 8)
            data.uniform("in_1", -3, 3)
        elif mode in ("reciprocal", "div"):
            data.nonzero("in_1" if mode == "div" else "in_0", 0.75, 8)
        elif mode.startswith("logical") or mode == "binary_select":
            for port in INPUTS[2:] if mode == "binary_select" else INPUTS[:2]:
                data.custom(port, lambda rng, shape: rng.uniform(-4, 4, shape) * rng.integers(2, size=shape))
        elif mode.endswith("_bwd"):
            data.centred("in_0")
        for port in node.inputs:
            data.spread(port)

    def declarations(self, node: Node) -> Collection[str]:
        mode = MODES[node.attrs["mode"]]
        names = ["approximate"] if mode.approximable else []
        names += narrowing(node, "saved_output") if node.attrs["mode"] in FROM_OUTPUT else ()
        return (*names, *(narrowing(node, "rounded_steps") if mode.stepwise else ()))

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        mode, attrs, precision = MODES[node.attrs["mode"]], node.attrs, arithmetic.precision
        inputs = [np.broadcast_to(estimate.value, node["out_0"].shape) for estimate in given.values()]

        def formula(*arrays: Array) -> Array:
            return np.asarray(mode.formula(attrs, *arrays), np.float64)

        value = formula(*inputs)
        error: Array | float = 0.0
        if mode.cost:
            cost = mode.cost(attrs, value, *inputs)
            error = (arithmetic.compute.roundoff + precision.approximate * APPROXIMATION / FUNCTION) * cost
            if mode.stepwise and precision.steps:
                error = error + precision.step_error(mode.stepwise * cost)
        for place, estimate in enumerate(given.values()):
            error = error + estimate.carried_through(
                lambda moved, place=place: formula(*inputs[:place], moved, *inputs[place + 1 :]),  # type: ignore[misc]
                value,
            )
        if "saved_output" in arithmetic.declared and attrs["mode"].endswith("_bwd") and attrs["mode"] != "relu_bwd":
            reach = max(1.0, abs(parameter(attrs, "elu_alpha", 1)))
            error = error + 4 * reach * DTYPES[node["in_1"].dtype].roundoff * np.abs(inputs[0])
        others = mode.others(attrs, *inputs) if mode.others else []
        first = given["in_0"]
        if not first.is_exact and (doubtful := np.isnan(value) & (first.magnitude <= first.error)).any():
            # A negative subnormal has no root or logarithm, but the zero that it may be flushed to has one.
            at_zero = (formula(np.full_like(value, zero), *inputs[1:]) for zero in (0.0, -0.0))
            others = [*others, *(np.where(doubtful, each, value) for each in at_zero)]
        also = tuple(other for other in others if not np.array_equal(other, value, equal_nan=True))
        return {"out_0": Estimate(value, error, precision, _texture(node, given), also=also)}

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        rank = len(node["out_0"].shape)
        counted = node.attrs["axis"] % rank if node.attrs["mode"] == "gen_index" else None
        return each_of((axis - rank for axis in range(rank) if axis != counted), node.ports)

    def traits(self) -> trait.Traits:
        one_input = [name for name, mode in MODES.items() if mode.arity == 1]
        return trait.Traits(
            {"in_0": [2, 8, 4, 32], "axis": 1},
            trait.dtype("in_0"),
            trait.choices(self, "mode", "add", "relu_fwd"),
            trait.size("width", "in_0[-1]", {"power_of_two": [8, 32], "unaligned": [7, 10, 33], "one": [1]}).usually(3),
            trait.Trait("broadcast", _broadcast_class, {"none": {}, "some": {"in_1": [1, 8, 1, 1]}}),
            trait.layout("in_0", "out_0"),
            trait.memory("in_0", "out_0"),
            trait.values("in_0", "large_mean").usually(6),
            never=[{"mode": one_input, "broadcast": "some"}],
        )


def _texture(node: Node, given: Estimates) -> Texture:
    first = given["in_0"]
    keeps_signs = node.attrs["mode"].endswith("_bwd") and first.value.shape == node["out_0"].shape
    if keeps_signs and first.texture == Texture.CENTRED and first.value is not given["in_1"].value:
        return Texture.CENTRED
    # Activations repeat values, such as 0 and the clips, and sums of repeated values drift.
    return Texture.ANY
