"""Reductions over the axes on which the output has size 1."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.numerics.precision import STEP, Axes, Texture
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Attribute, Attrs, CannotInfer, Estimates, Op, Port, Shapes, narrowing, rule
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.sparse import draw_summands

MODES = ("add", "mul", "min", "max", "amax", "avg", "norm1", "norm2", "mul_no_zeros")


@rule("reduction.shape")
def output_keeps_or_collapses(node: Node) -> bool:
    """out has in's rank, and each of its sizes is in's or 1."""
    full, reduced = node["in"].shape, node["out"].shape
    return len(full) == len(reduced) and all(size in (1, before) for before, size in zip(full, reduced, strict=True))


@rule("reduction.reduces")
def something_is_reduced(node: Node) -> bool:
    """At least one axis gets smaller."""
    return node["in"].shape != node["out"].shape


def reduced_axes(node: Node) -> Axes:
    return tuple(axis for axis, size in enumerate(node["out"].shape) if size != node["in"].shape[axis])


def _of_one_sign(sign: int) -> trait.Change:
    def filled(node: Node) -> trait.Settings:
        ends = (0.98, 1.02) if node.attrs["mode"].startswith("mul") else (0.5, 1)  # a long product must stay in range
        return {"in.fill": {"uniform": sorted(sign * each for each in ends)}}

    return filled


def _axes_class(node: Node) -> str:
    return "all" if node["out"].size == 1 else "last" if node["out"].shape[-1] < node["in"].shape[-1] else "others"


class Reduction(Op):
    """Combines `in` along every axis on which `out` has size 1. NaN wins a minimum or maximum."""

    name = "reduction"
    family = "reduction"
    inputs = (Port("in", "any rank"),)
    outputs = (Port("out", "must be given"),)
    attributes = (
        Attribute("mode", "enum", "`amax` is the largest size; `mul_no_zeros` skips zeros", None, MODES, True),
        Attribute("is_deterministic", "bool", "asks the library for the same bits on every run", False),
    )
    rules = (output_keeps_or_collapses, something_is_reduced)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        raise CannotInfer("give the shapes of in and out")

    def draw(self, node: Node, data: Draw) -> None:
        terms, mode = node["in"].size // node["out"].size, node.attrs["mode"]

        def factors(rng: np.random.Generator, shape: Shape) -> Array:
            # Sizes so near 1 that no partial product leaves fp16's range. The random signs show a dropped term.
            sizes = 1.0 if data.exact else np.exp(rng.uniform(-1, 1, shape) / math.sqrt(terms))
            zeros = rng.random(shape) < (0.25 if mode == "mul_no_zeros" else 0)
            return np.where(zeros, 0.0, sizes * rng.choice([-1.0, 1.0], shape))

        def peaks(rng: np.random.Generator, shape: Shape) -> Array:
            # Of many bounded values, several are as good as the largest. So one stands out, often at an end.
            axes = reduced_axes(node)
            kept = tuple(size for axis, size in enumerate(shape) if axis not in axes)
            rows = rng.uniform(-1, 1, (math.prod(kept), terms))
            places = np.resize([terms - 1, 0, -1, -1], len(rows))
            places = np.where(places < 0, rng.integers(terms, size=len(rows)), places)
            signs = {"max": [1], "min": [-1], "amax": [-1, 1]}[mode]
            rows[np.arange(len(rows)), places] = rng.uniform(2, 8, len(rows)) * rng.choice(signs, len(rows))
            ordered = rows.reshape(*kept, *(shape[axis] for axis in axes))
            return np.moveaxis(ordered, range(len(kept), len(shape)), axes)

        if mode.startswith("mul"):
            data.custom("in", factors)
        elif mode in ("min", "max", "amax") and data.exact:
            data.custom("in", peaks)
        elif mode in ("avg", "norm1", "norm2"):
            draw_summands(data, "in", reduced_axes(node))
        data.centred("in", terms)

    def declarations(self, node: Node) -> Collection[str]:
        mode = node.attrs["mode"]
        if mode == "norm2":
            return super().declarations(node)
        if mode == "avg":
            return narrowing(node, "rounded_steps", "reduced_precision")
        return () if mode in ("min", "max", "amax") else narrowing(node, "reduced_precision")

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        x, axes, mode = given["in"], reduced_axes(node), node.attrs["mode"]
        sizes = Estimate(x.magnitude, x.error, x.precision, Texture.ANY, x.whole)
        if mode in ("add", "norm1"):
            return {"out": (x if mode == "add" else sizes).sum(axes)}
        if mode == "avg":
            return {"out": x.mean(axes)}
        if mode == "norm2":
            # Squares of 256 and less stay whole in fp32, but a kernel may scale them to avoid overflow.
            return {"out": (sizes * sizes).sum(axes).apply(lambda total: np.sqrt(np.maximum(total, 0)))}
        errors = np.broadcast_to(x.error, x.value.shape)
        if mode in ("min", "max", "amax"):
            extreme = (np.min if mode == "min" else np.max)(
                x.magnitude if mode == "amax" else x.value, axes, keepdims=True
            )
            return {"out": Estimate(extreme, errors.max(axes, keepdims=True), x.precision)}
        factors = np.where(x.value == 0, 1.0, x.value) if mode == "mul_no_zeros" else x.value
        product = factors.prod(axes, keepdims=True)
        roundoff: Array | float = STEP * x.u
        if x.precision.sums:  # a factor of 1 or -1 rounds nothing
            roundoff = roundoff + x.precision.sums.roundoff * (np.abs(factors) != 1)
        largest = (np.abs(factors) * (1 + roundoff) + errors).prod(axes, keepdims=True)
        return {"out": Estimate(product, largest - np.abs(product), x.precision)}

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return each_of(range(len(node["in"].shape)), node.ports)

    def traits(self) -> trait.Traits:
        values = trait.values("in", "large_mean")
        same_sign = {"positive": _of_one_sign(1), "negative": _of_one_sign(-1)}
        return trait.Traits(
            {"in": [2, 8, 32], "out": [2, 8, 1]},
            trait.dtype("in"),
            trait.choices(self, "mode", "add", "max"),
            trait.size("width", "in[-1]", trait.WIDTHS).usually(6),
            trait.Trait(
                "axes",
                _axes_class,
                {"last": {}, "others": lambda node: {"out": [2, 1, node["in"].shape[-1]]}, "all": {"out": [1, 1, 1]}},
                usual=3,
            ),
            trait.layout("in"),
            trait.memory("in", "out"),
            values._replace(classes={**values.classes, **same_sign}, usual=3),
            never=[
                {"width": "one", "axes": "last"},
                # A product of a few of these leaves the range.
                {"mode": ["mul", "mul_no_zeros"], "values": ["large", "small"]},
            ],
        )
