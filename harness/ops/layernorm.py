"""Layer normalisation: statistics for each sample, over its last axes."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import ClassVar

from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Axes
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
    other_axes,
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
SCALE = Port("scale", "x's normalised axes, alone or after 1s", affine=True)
DIM_COUNT = Attribute(
    "normalized_dim_count", "int", "how many last axes are normalised; default: as scale implies, or else 1", neutral=1
)


def _parameter_shapes(x: Shape, count: int) -> tuple[Shape, Shape]:
    """In full rank, and short."""
    split = len(x) - count
    return (1,) * split + x[split:], x[split:]


def _statistic_shapes(x: Shape, count: int) -> tuple[Shape, Shape]:
    split = len(x) - count
    return x[:split] + (1,) * count, x[:split]


@rule("layernorm.axes")
def count_in_range(node: Node) -> bool:
    """normalized_dim_count is between 1 and x's rank."""
    return 1 <= node.attrs["normalized_dim_count"] <= len(node["x"].shape)


@rule("layernorm.scale")
def scale_covers_the_axes(node: Node) -> bool:
    """scale is x's normalised axes, alone or after 1s; bias, dscale and dbias are shaped as scale."""
    allowed = _parameter_shapes(node["x"].shape, node.attrs["normalized_dim_count"])
    return parameter_shape(node) in (*allowed, None) and same_shape(node, *AFFINE)


@rule("layernorm.statistics")
def one_statistic_per_sample(node: Node) -> bool:
    """mean and inv_variance have one shape: x's leading axes, alone or before 1s."""
    allowed = _statistic_shapes(node["x"].shape, node.attrs["normalized_dim_count"])
    return "mean" not in node or (node["mean"].shape in allowed and same_shape(node, *STATISTICS))


def _axes(node: Node) -> Axes:
    rank = len(node["x"].shape)
    return tuple(range(rank - node.attrs["normalized_dim_count"], rank))


class LayernormOp(Op):
    family = "layernorm"
    rules: ClassVar[tuple[Rule, ...]] = (
        shaped_as_x,
        count_in_range,
        scale_covers_the_axes,
        statistics_in_pairs,
        one_statistic_per_sample,
    )

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        complete_phase(attrs, ports)
        if attrs["normalized_dim_count"] is None:
            scale = shapes.get("scale", (1,))
            leading_ones = next((axis for axis, size in enumerate(scale) if size != 1), len(scale) - 1)
            is_short = len(scale) < len(shapes.get("x", scale))
            attrs["normalized_dim_count"] = len(scale) if is_short else len(scale) - leading_ones

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        x = first_given(shapes, "x", "y", "dy", "dx")
        count = min(max(attrs["normalized_dim_count"], 1), len(x))
        scale = shapes.get("scale", _parameter_shapes(x, count)[0])
        full, short = _statistic_shapes(x, count)
        return (
            dict.fromkeys(("x", "y", "dy", "dx"), x)
            | dict.fromkeys(AFFINE, scale)
            | dict.fromkeys(STATISTICS, short if len(scale) < len(x) and short else full)
        )

    def declarations(self, node: Node) -> Collection[str]:
        return variance_declarations(node)

    def draw(self, node: Node, data: Draw) -> None:
        draw_groups(data, _axes(node))
        draw_summands(data, "dy", tuple(range(len(node["x"].shape) - len(_axes(node)))))
        data.nonzero("scale")
        data.uniform("bias", -1, 1)
        if "mean" in node.inputs:
            draw_saved_statistics(node, data, _axes(node))

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return each_of(range(_axes(node)[0]), ("x", "y", "dx", *STATISTICS))

    def traits(self) -> trait.Traits:
        return trait.Traits(
            {"x": [1, 8, 32]},
            trait.dtype("x"),
            *trait.rows_and_width("x", lambda node: node["x"].shape[-node.attrs["normalized_dim_count"] :]),
            trait.optional(self, "mean", "inv_variance"),
            trait.layout("x", "y"),
            trait.memory("x", self.outputs[0].name),
            trait.values("x", "negative"),
            never=trait.ONE_ELEMENT,
        )


class Layernorm(LayernormOp):
    """y = scale * (x - mean) / sqrt(variance + epsilon) + bias."""

    name = "layernorm"
    inputs = (Port("x", "any rank"), SCALE, Port("bias", "shaped as scale", affine=True), EPSILON)
    outputs = (
        Port("y", "shaped as x"),
        statistic("mean", "one for each sample", True),
        statistic("inv_variance", "1 / sqrt(variance + epsilon)", True),
    )
    attributes = (DIM_COUNT, FORWARD_PHASE)
    rules = (*LayernormOp.rules, statistics_only_in_training)

    def implied_ports(self, attrs: Attrs) -> Collection[str]:
        return STATISTICS if attrs["forward_phase"] == "training" else ()

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        sample = moments(given["x"], _axes(node), arithmetic)
        inverse = inverse_root(sample.variance, given["epsilon"])
        y = affine(centre(given["x"], sample.mean) * inverse, given)
        return {"y": y, "mean": sample.mean, "inv_variance": inverse}


class LayernormBackward(LayernormOp):
    """The gradients of layernorm. Without saved statistics they are computed again."""

    name = "layernorm_backward"
    inputs = (
        Port("dy", "shaped as x"),
        Port("x", "any rank"),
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
    attributes = (DIM_COUNT,)
    aliases = {"y": "dy"}

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        axes = _axes(node)
        samples = other_axes(len(node["x"].shape), axes)
        mean, inverse = saved_or_recomputed(given, axes, arithmetic)
        dy, normalized = given["dy"], centre(given["x"], mean) * inverse
        dx = input_gradient(scaled(dy, given), normalized, inverse, axes, centred=True)
        return {"dx": dx, "dscale": (dy * normalized).sum(samples), "dbias": dy.sum(samples)}
