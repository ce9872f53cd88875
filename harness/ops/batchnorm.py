"""Batch normalisation: statistics for each channel, over the batch and all of space."""

from collections.abc import Collection, Iterable
from typing import ClassVar

from opmatrix.harness.model.graph import Node
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Axes, Estimate
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Attrs, Estimates, Op, Port, Rule, Shapes, first_given, narrowing, rule
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.normalization import (
    EPSILON,
    affine,
    centre,
    collapsed,
    draw_groups,
    draw_saved_statistics,
    input_gradient,
    inverse_root,
    moments,
    other_axes,
    saved_or_recomputed,
    scaled,
    shaped_as_x,
    statistic,
    statistics_in_pairs,
    variance_declarations,
)
from opmatrix.harness.ops.sparse import draw_summands

FULL_SIZE = ("x", "y", "dy", "dx")
RUNNING = ("prev_running_mean", "prev_running_variance", "momentum", "next_running_mean", "next_running_variance")


def _parameter(name: str) -> Port:
    return Port(name, "[1, C, 1, ...]", dtype="fp32", affine=True)


X, Y = Port("x", "[N, C, ...]"), Port("y", "shaped as x")
SCALE, BIAS = _parameter("scale"), _parameter("bias")


@rule("batchnorm.rank")
def has_channels(node: Node) -> bool:
    """x has rank 2 or more."""
    return len(node["x"].shape) >= 2


@rule("batchnorm.channels")
def one_per_channel(node: Node) -> bool:
    """Every parameter and statistic is [1, C, 1, ...], of rank 2 or more."""
    shapes = (tensor.shape for port, tensor in node.ports.items() if port not in FULL_SIZE and tensor.value is None)
    return all(shape == (1, node["x"].shape[1], *[1] * (len(shape) - 2)) for shape in shapes)


@rule("batchnorm.count")
def several_values(node: Node) -> bool:
    """Each channel has more than one value."""
    return _count(node) > 1


@rule("batchnorm.running")
def running_all_or_none(node: Node) -> bool:
    """The four running statistics and momentum come all or none."""
    return len({port in node for port in RUNNING}) == 1


def _axes(node: Node) -> Axes:
    return other_axes(len(node["x"].shape), (1,))


def _count(node: Node) -> int:
    return node["x"].size // node["x"].shape[1]


def _broadcastable(node: Node, given: Estimates) -> dict[str, Estimate]:
    shape = collapsed(node["x"].shape, _axes(node))
    per_channel = (port for port in given if port not in FULL_SIZE and node[port].value is None)
    return {**given, **{port: given[port].reshape(*shape) for port in per_channel}}


class BatchnormOp(Op):
    family = "batchnorm"
    rules: ClassVar[tuple[Rule, ...]] = (has_channels, shaped_as_x, one_per_channel)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        x = first_given(shapes, *FULL_SIZE)
        channels = collapsed(x, other_axes(len(x), (1,)))
        return {port.name: x if port.name in FULL_SIZE else channels for port in (*self.inputs, *self.outputs)}

    def declarations(self, node: Node) -> Collection[str]:
        return variance_declarations(node)

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return each_of([1], node.ports)

    def draw(self, node: Node, data: Draw) -> None:
        draw_groups(data, _axes(node))
        draw_summands(data, "dy", _axes(node))
        data.nonzero("scale")
        # Inference gets statistics unlike the batch's, so that computing them instead of reading them shows.
        if "mean" in node.inputs and "batchnorm_backward" in data.readers("mean"):
            draw_saved_statistics(node, data, _axes(node))
        for port in ("bias", "mean", "prev_running_mean"):
            data.uniform(port, -1, 1)
        for port in ("variance", "inv_variance", "prev_running_variance"):
            data.uniform(port, 0.25, 2)

    def traits(self) -> trait.Traits:
        running = ("prev_running_mean", "prev_running_variance", "next_running_mean", "next_running_variance")
        return trait.Traits(
            {},
            trait.rank(images={"x": [4, 32, 4, 8]}, lines={"x": [4, 32, 8]}, volumes={"x": [4, 32, 2, 4, 8]}),
            trait.dtype("x"),
            trait.size(
                "batch", "x[0]", {"power_of_two": [4, 8], "unaligned": [2, 3], "one": [1], "one_over": [17]}
            ).usually(3),
            trait.size("channels", "x[1]", trait.TAILS).usually(6),
            trait.size("width", "x[-1]", trait.IMAGE_WIDTHS).usually(3),
            trait.optional(self, "mean", "inv_variance"),
            trait.optional(self, *running, "momentum"),
            trait.layout("x", "y"),
            trait.memory("x", self.outputs[0].name),
            trait.values("x", "negative"),
        )


class Batchnorm(BatchnormOp):
    """Training: y = scale * (x - mean) / sqrt(variance + epsilon) + bias, with the batch's biased variance."""

    name = "batchnorm"
    inputs = (
        X,
        SCALE,
        BIAS,
        EPSILON,
        statistic("prev_running_mean", "before this batch", True),
        statistic("prev_running_variance", "before this batch", True),
        Port("momentum", "the weight of this batch", True, scalar=0.1),
    )
    outputs = (
        Y,
        statistic("mean", "of the batch", True),
        statistic("inv_variance", "1 / sqrt(variance + epsilon)", True),
        statistic("next_running_mean", "(1 - momentum) * previous + momentum * mean", True),
        statistic("next_running_variance", "likewise, with the unbiased variance", True),
    )
    rules = (*BatchnormOp.rules, several_values, statistics_in_pairs, running_all_or_none)

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        given = _broadcastable(node, given)
        batch = moments(given["x"], _axes(node), arithmetic)
        inverse = inverse_root(batch.variance, given["epsilon"])
        y = affine(centre(given["x"], batch.mean) * inverse, given)
        results = {"y": y, "mean": batch.mean, "inv_variance": inverse}
        if "momentum" in node:
            correction = _count(node) / (_count(node) - 1)
            unbiased = batch.variance * correction
            unbiased.also = tuple(other * correction for other in batch.variance.also)
            for name, new in (("mean", batch.mean), ("variance", unbiased)):
                old, momentum = given[f"prev_running_{name}"], given["momentum"]
                sizes = old.magnitude + new.magnitude
                blended = old + (new - old) * momentum
                blended = blended.widened(4 * old.u * sizes + old.precision.step_error(old.value, times=2))
                blended.also = tuple(old.value + (other - old.value) * momentum.value for other in new.also)
                results[f"next_running_{name}"] = blended
        return results


class BatchnormInference(BatchnormOp):
    """Inference: y = scale * (x - mean) * inv_variance + bias."""

    name = "batchnorm_inference"
    inputs: ClassVar[tuple[Port, ...]] = (
        X,
        statistic("mean", "[1, C, 1, ...]"),
        statistic("inv_variance", "1 / deviation"),
        SCALE,
        BIAS,
    )
    outputs = (Y,)

    def declarations(self, node: Node) -> Collection[str]:
        return ("approximate", *narrowing(node, "rounded_steps"))

    def draw(self, node: Node, data: Draw) -> None:
        draw_groups(data, _axes(node), summed="batchnorm_backward" in data.readers("x"))
        super().draw(node, data)

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        given = _broadcastable(node, given)
        if "variance" in given:
            inverse = inverse_root(given["variance"], given["epsilon"])
        else:
            # Libraries that take a variance get this through a square, a reciprocal and a root.
            inverse = given["inv_variance"].apply(lambda value: value)
        return {"y": affine(centre(given["x"], given["mean"]) * inverse, given)}

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return each_of(range(len(node["x"].shape)), node.ports)


class BatchnormInferenceFromVariance(BatchnormInference):
    """Inference: y = scale * (x - mean) / sqrt(variance + epsilon) + bias."""

    name = "batchnorm_inference_variance_ext"
    inputs = (X, statistic("mean", "[1, C, 1, ...]"), statistic("variance", "[1, C, 1, ...]"), SCALE, BIAS, EPSILON)


class BatchnormBackward(BatchnormOp):
    """The gradients of training. Without saved statistics they are computed again, with epsilon 1e-5."""

    name = "batchnorm_backward"
    inputs = (
        Port("dy", "shaped as x"),
        X,
        SCALE,
        statistic("mean", "saved by training", True),
        statistic("inv_variance", "saved by training", True),
    )
    outputs = (Port("dx", "shaped as x"), _parameter("dscale"), _parameter("dbias"))
    rules = (*BatchnormOp.rules, several_values, statistics_in_pairs)
    aliases = {"y": "dy"}

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        given, axes = _broadcastable(node, given), _axes(node)
        mean, inverse = saved_or_recomputed(given, axes, arithmetic)
        dy, normalized = given["dy"], centre(given["x"], mean) * inverse
        dx = scaled(input_gradient(dy, normalized, inverse, axes, centred=True), given)
        return {"dx": dx, "dscale": (dy * normalized).sum(axes), "dbias": dy.sum(axes)}
