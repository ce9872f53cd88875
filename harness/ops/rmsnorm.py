"""Root-mean-square normalisation over each sample's last axes."""

from collections.abc import Collection, Iterable
from typing import ClassVar

import numpy as np

from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Axes, Estimate
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Attrs, Estimates, Op, Port, Rule, Shapes, first_given, rule, same_shape
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.normalization import (
    AFFINE,
    DEFAULT_EPSILON,
    EPSILON,
    FORWARD_PHASE,
    affine,
    collapsed,
    complete_phase,
    draw_groups,
    drift_of_squares,
    input_gradient,
    inverse_root,
    or_recomputed,
    other_axes,
    parameter_shape,
    scaled,
    shaped_as_x,
    statistic,
    statistics_only_in_training,
)
from opmatrix.harness.ops.sparse import draw_summands

X = Port("x", "rank 2 or more")
SCALE = Port("scale", "1s, then x's normalised axes; default: the last axis", affine=True)


def normalized_axes(scale: Shape) -> Axes:
    """From scale's first axis above 1 to the end."""
    first = next((axis for axis, size in enumerate(scale) if size != 1), len(scale) - 1)
    return tuple(range(first, len(scale)))


def _last_axis(x: Shape) -> Shape:
    return (1,) * (len(x) - 1) + x[-1:]


def _scale_shape(node: Node) -> Shape:
    return parameter_shape(node) or _last_axis(node["x"].shape)


@rule("rmsnorm.scale")
def scale_is_a_tail(node: Node) -> bool:
    """scale has x's rank, starts with 1, and ends as x does; bias, dscale and dbias are shaped as scale."""
    x, scale = node["x"].shape, _scale_shape(node)
    if len(scale) != len(x) or len(x) < 2 or scale[0] != 1:
        return False
    first = normalized_axes(scale)[0]
    return scale[first:] == x[first:] and same_shape(node, *AFFINE)


@rule("rmsnorm.statistics")
def one_statistic_per_sample(node: Node) -> bool:
    """inv_rms is shaped as x, with 1 on the normalised axes."""
    return "inv_rms" not in node or node["inv_rms"].shape == collapsed(node["x"].shape, _axes(node))


def _axes(node: Node) -> Axes:
    return normalized_axes(_scale_shape(node))


def _mean_square(x: Estimate, axes: Axes, arithmetic: Arithmetic) -> Estimate:
    squares = x * x
    return squares.mean(axes).widened(drift_of_squares(squares.value, axes, arithmetic))


class RmsnormOp(Op):
    family = "rmsnorm"
    rules: ClassVar[tuple[Rule, ...]] = (shaped_as_x, scale_is_a_tail, one_statistic_per_sample)

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        complete_phase(attrs, ports)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        x = first_given(shapes, "x", "y", "dy", "dx")
        scale = shapes.get("scale", _last_axis(x))
        return (
            dict.fromkeys(("x", "y", "dy", "dx"), x)
            | dict.fromkeys(AFFINE, scale)
            | {"inv_rms": collapsed(x, normalized_axes(scale))}
        )

    def draw(self, node: Node, data: Draw) -> None:
        draw_groups(data, _axes(node))
        draw_summands(data, "dy", tuple(range(_axes(node)[0])))
        data.nonzero("scale")
        data.uniform("bias", -1, 1)
        if "inv_rms" in node.inputs:
            data.saved("inv_rms", 1 / np.sqrt(np.square(data["x"].value).mean(_axes(node)) + DEFAULT_EPSILON))

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return each_of(other_axes(len(node["x"].shape), _axes(node)), ("x", "y", "dx", "inv_rms"))

    def traits(self) -> trait.Traits:
        return trait.Traits(
            {"x": [1, 8, 32]},
            trait.dtype("x"),
            *trait.rows_and_width("x", lambda node: [node["x"].shape[axis] for axis in _axes(node)]),
            trait.optional(self, "inv_rms"),
            trait.optional(self, "dbias" if self.is_backward else "bias"),
            trait.layout("x", "y"),
            trait.memory("x", self.outputs[0].name),
            trait.values("x", "negative", "large_mean"),
            never=trait.ONE_ELEMENT,
        )


class Rmsnorm(RmsnormOp):
    """y = scale * x / sqrt(mean(x^2) + epsilon) + bias."""

    name = "rmsnorm"
    inputs = (X, SCALE, EPSILON, Port("bias", "shaped as scale", True))
    outputs = (Port("y", "shaped as x"), statistic("inv_rms", "1 / sqrt(mean(x^2) + epsilon)", True))
    attributes = (FORWARD_PHASE,)
    rules = (*RmsnormOp.rules, statistics_only_in_training)

    def implied_ports(self, attrs: Attrs) -> Collection[str]:
        return ("inv_rms",) if attrs["forward_phase"] == "training" else ()

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        x = given["x"]
        inverse = inverse_root(_mean_square(x, _axes(node), arithmetic), given["epsilon"])
        return {"y": affine(x * inverse, given), "inv_rms": inverse}


class RmsnormBackward(RmsnormOp):
    """The gradients of rmsnorm."""

    name = "rmsnorm_backward"
    inputs = (Port("dy", "shaped as x"), X, SCALE, statistic("inv_rms", "saved by the forward op, with epsilon 1e-5"))
    outputs = (
        Port("dx", "shaped as x"),
        Port("dscale", "shaped as scale", affine=True),
        Port("dbias", "shaped as scale", True),
    )
    aliases = {"y": "dy"}

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        axes = _axes(node)
        samples = other_axes(len(node["x"].shape), axes)
        dy, x, inverse = given["dy"], given["x"], given["inv_rms"]
        if x.precision.is_lossy or "own_forward" in arithmetic.declared:
            again = inverse_root(_mean_square(x, axes, arithmetic), Estimate(np.asarray(DEFAULT_EPSILON)))
            inverse = again if "own_forward" in arithmetic.declared else or_recomputed(inverse, again)
        normalized = x * inverse
        dx = input_gradient(scaled(dy, given), normalized, inverse, axes, centred=False)
        return {"dx": dx, "dscale": (dy * normalized).sum(samples), "dbias": dy.sum(samples)}
