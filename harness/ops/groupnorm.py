"""Group normalisation: statistics for each sample and group of channels, and a scale for each channel."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import ClassVar

from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Attribute, Attrs, Estimates, Op, Port, Rule, Shapes, first_given, rule, same_shape
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.normalization import (
    AFFINE,
    EPSILON,
    FORWARD_PHASE,
    affine,
    centre,
    complete_phase,
    draw_groups,
    draw_saved_statistics,
    input_gradient,
    inverse_root,
    moments,
    parameter_shape,
    saved_or_recomputed,
    scaled,
    shaped_as_x,
    statistic,
    statistics_in_pairs,
    statistics_only_in_training,
    variance_declarations,
)
from opmatrix.harness.ops.sparse import draw_summands

STATISTICS = ("mean", "inv_variance")
SCALE = Port("scale", "[1, C, 1, ...] or [C]", affine=True)
GROUPS = Attribute("groups", "int", "G; each group has C / G neighbouring channels", 1)
# Axes of the grouped shape, [N, G, C / G, space].
WITHIN_A_GROUP, WITHIN_A_CHANNEL = (2, 3), (0, 3)


def grouped_shape(node: Node) -> Shape:
    batch, channels, *space = node["x"].shape
    return batch, node.attrs["groups"], channels // node.attrs["groups"], math.prod(space)


def _per_channel(x: Shape) -> Shape:
    return (1, x[1], *(1 for _ in x[2:]))


@rule("groupnorm.groups")
def groups_divide_the_channels(node: Node) -> bool:
    """x has a channel axis, and groups divides its size."""
    x, groups = node["x"].shape, node.attrs["groups"]
    return len(x) >= 2 and groups >= 1 and x[1] % groups == 0


@rule("groupnorm.scale")
def one_scale_per_channel(node: Node) -> bool:
    """scale is [1, C, 1, ...] or [C]; bias, dscale and dbias are shaped as scale."""
    x = node["x"].shape
    return parameter_shape(node) in (_per_channel(x), x[1:2], None) and same_shape(node, *AFFINE)


@rule("groupnorm.statistics")
def one_statistic_per_group(node: Node) -> bool:
    """mean and inv_variance have one shape: [N, G], alone or before a 1 for each spatial axis."""
    short = grouped_shape(node)[:2]
    allowed = (short, short + _per_channel(node["x"].shape)[2:])
    return "mean" not in node or (node["mean"].shape in allowed and same_shape(node, *STATISTICS))


def _in_groups(node: Node, given: Estimates) -> Estimates:
    shape = grouped_shape(node)
    shapes = dict.fromkeys(("x", "dy"), shape) | dict.fromkeys(AFFINE, (1, *shape[1:3], 1))
    return {port: each.reshape(*shapes[port]) if port in shapes else each for port, each in given.items()}


def _channels_of_a_group(node: Node) -> int:
    return int(node["x"].shape[1] // node.attrs["groups"])


def _groups_class(node: Node) -> str:
    return {1: "one", 32: "32"}.get(node.attrs["groups"], "several")


def _with_groups(count: int) -> trait.Change:
    return lambda node: {"groups": count, "x[1]": count * node["x"].shape[1]}


class GroupnormOp(Op):
    family = "groupnorm"
    rules: ClassVar[tuple[Rule, ...]] = (
        shaped_as_x,
        groups_divide_the_channels,
        one_scale_per_channel,
        statistics_in_pairs,
        one_statistic_per_group,
    )

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        complete_phase(attrs, ports)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        x = first_given(shapes, "x", "y", "dy", "dx")
        return (
            dict.fromkeys(("x", "y", "dy", "dx"), x)
            | dict.fromkeys(AFFINE, shapes.get("scale", _per_channel(x)))
            | dict.fromkeys(STATISTICS, shapes.get("mean", (x[0], max(attrs["groups"], 1))))
        )

    def declarations(self, node: Node) -> Collection[str]:
        return variance_declarations(node)

    def draw(self, node: Node, data: Draw) -> None:
        draw_groups(data, WITHIN_A_GROUP, seen_as=grouped_shape(node))
        draw_summands(data, "dy", (0, *range(2, len(node["x"].shape))))
        data.nonzero("scale")
        data.uniform("bias", -1, 1)
        if "mean" in node.inputs:
            draw_saved_statistics(node, data, WITHIN_A_GROUP, grouped_shape(node))

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        full = ("x", "y", "dx", *STATISTICS)
        channels = {port: int(len(node[port].shape) > 1) for port in AFFINE if port in node}
        return [*each_of([0], full), Independent(dict.fromkeys(full, 1) | channels, counted_by="groups")]

    def traits(self) -> trait.Traits:
        groups = {"several": [*map(_with_groups, (2, 3, 4))], "one": {}, "32": _with_groups(32)}
        return trait.Traits(
            {},
            trait.rank(images={"x": [2, 8, 4, 8]}, lines={"x": [2, 8, 8]}, volumes={"x": [2, 8, 2, 4, 8]}),
            trait.dtype("x"),
            trait.size("batch", "x[0]", trait.BATCHES),
            trait.size("channels", "x[1]", trait.CHANNELS, _channels_of_a_group).usually(4),
            trait.Trait("groups", _groups_class, groups),
            trait.size("width", "x[-1]", trait.IMAGE_WIDTHS).usually(3),
            trait.optional(self, "mean", "inv_variance"),
            trait.layout("x", "y"),
            trait.memory("x", self.outputs[0].name),
            trait.values("x", "negative"),
        )


class Groupnorm(GroupnormOp):
    """y = scale * (x - mean) / sqrt(variance + epsilon) + bias. With a group for each channel, it is instance norm."""

    name = "groupnorm"
    inputs = (Port("x", "[N, C, ...]"), SCALE, Port("bias", "shaped as scale", affine=True), EPSILON)
    outputs = (
        Port("y", "shaped as x"),
        statistic("mean", "[N, G]", True),
        statistic("inv_variance", "1 / sqrt(variance + epsilon)", True),
    )
    attributes = (GROUPS, FORWARD_PHASE)
    rules = (*GroupnormOp.rules, statistics_only_in_training)

    def implied_ports(self, attrs: Attrs) -> Collection[str]:
        return STATISTICS if attrs["forward_phase"] == "training" else ()

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        given = _in_groups(node, given)
        group = moments(given["x"], WITHIN_A_GROUP, arithmetic)
        inverse = inverse_root(group.variance, given["epsilon"])
        y = affine(centre(given["x"], group.mean) * inverse, given)
        return {"y": y, "mean": group.mean, "inv_variance": inverse}


class GroupnormBackward(GroupnormOp):
    """The gradients of groupnorm. Without saved statistics they are computed again."""

    name = "groupnorm_backward"
    inputs = (
        Port("dy", "shaped as x"),
        Port("x", "[N, C, ...]"),
        SCALE,
        statistic("mean", "saved by the forward op", True),
        statistic("inv_variance", "saved by the forward op", True),
        replace(EPSILON, optional=True),
    )
    outputs = (
        Port("dx", "shaped as x"),
        Port("dscale", "shaped as scale", affine=True),
        Port("dbias", "shaped as scale", affine=True),
    )
    attributes = (GROUPS,)
    aliases = {"y": "dy"}

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        given = _in_groups(node, given)
        mean, inverse = saved_or_recomputed(given, WITHIN_A_GROUP, arithmetic)
        dy, normalized = given["dy"], centre(given["x"], mean) * inverse
        dx = input_gradient(scaled(dy, given), normalized, inverse, WITHIN_A_GROUP, centred=True)
        return {"dx": dx, "dscale": (dy * normalized).sum(WITHIN_A_CHANNEL), "dbias": dy.sum(WITHIN_A_CHANNEL)}
