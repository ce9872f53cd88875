"""The k largest or smallest values along an axis, in order, and where they were."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Attribute, Attrs, Estimates, Op, Port, Shapes, first_given, rule
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.indices import are_integers


def _output_shape(x: Shape, attrs: Attrs) -> Shape:
    return tuple(attrs["k"] if axis == attrs["axis"] else size for axis, size in enumerate(x))


@rule("topk.axis")
def axis_exists(node: Node) -> bool:
    """axis is an axis of x; -1 is the last."""
    return 0 <= node.attrs["axis"] < len(node["x"].shape)


@rule("topk.k")
def k_fits(node: Node) -> bool:
    """k is from 1 to the axis' size."""
    return 1 <= node.attrs["k"] <= node["x"].shape[node.attrs["axis"]]


@rule("topk.index_type")
def indices_are_integers(node: Node) -> bool:
    """indices has an integer type."""
    return are_integers(node, "indices")


@rule("topk.output")
def outputs_match(node: Node) -> bool:
    """values and indices have x's shape, with k on the axis."""
    return all(tensor.shape == _output_shape(node["x"].shape, node.attrs) for tensor in node.outputs.values())


def _k_class(node: Node) -> str:
    return "one" if node.attrs["k"] == 1 else "all" if node["indices"].shape == node["x"].shape else "some"


def _all_of_them(node: Node) -> Attrs:
    return {"k": node["x"].shape[node.attrs["axis"]]}


class Topk(Op):
    """The k best values along an axis, best first. NaN is larger than every number. With every value, it is a sort."""

    name = "topk"
    inputs = (Port("x", "any rank"),)
    outputs = (
        Port("values", "shaped as x, with k on the axis; `null` leaves it out", optional=True),
        Port("indices", "where each value was", dtype="int64", role="index"),
    )
    attributes = (
        Attribute("k", "int", "how many values", required=True),
        Attribute("axis", "int", "negative counts from the end", -1),
        Attribute("largest", "bool", "false gives the smallest", True),
        Attribute("stable", "bool", "of equal values the first comes first; otherwise any of them may", False),
    )
    rules = (axis_exists, k_fits, indices_are_integers, outputs_match)

    def implied_ports(self, attrs: Attrs) -> Collection[str]:
        return ("values",)

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        rank = len(shapes.get("x", ()))
        if -rank <= attrs["axis"] < 0:
            attrs["axis"] += rank

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        shape = _output_shape(first_given(shapes, "x"), attrs | {"k": int(attrs["k"])})
        return {"values": shape, "indices": shape}

    def draw(self, node: Node, data: Draw) -> None:
        axis, sign = node.attrs["axis"], 1 if node.attrs["largest"] else -1

        def few_ties(rng: np.random.Generator, shape: Shape) -> Array:
            x = np.moveaxis(rng.normal(size=shape), axis, -1)
            # Kernels go wrong at a row's ends, so in half of the rows one end is the best.
            turn = np.arange(x[..., 0].size).reshape(x.shape[:-1]) % 4
            x[..., -1] += 12 * sign * (turn == 0)
            x[..., 0] += 12 * sign * (turn == 2)
            return np.moveaxis(x, -1, axis)

        if data.exact:
            data.spread("x")  # many ties
        data.custom("x", few_ties)

    def declarations(self, node: Node) -> Collection[str]:
        return ()

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        x, axis, k = given["x"], node.attrs["axis"], node.attrs["k"]
        sign = -1 if node.attrs["largest"] else 1
        order = np.lexsort((sign * x.value, sign * np.isnan(x.value)), axis)
        ranked = np.take_along_axis(x.value, order, axis)
        best, values = order.take(range(k), axis), ranked.take(range(k), axis)
        # The n-th best moves no further than the element that moves most.
        error = 0.0 if x.is_exact else np.where(np.isfinite(x.value), x.error, 0.0).max(axis, keepdims=True)
        slack = 2 * np.asarray(error)
        is_fixed = node.attrs["stable"] & (slack == 0)

        def choose(outputs: Mapping[str, Array]) -> Estimate:
            got = outputs["indices"]
            at = np.clip(np.nan_to_num(got), 0, x.value.shape[axis] - 1).astype(np.int64)
            as_good = (at == got) & _are_tied(np.take_along_axis(x.value, at, axis), values, slack) & ~is_fixed
            # An index that came before is wrong, even where it is the reference's own.
            return Estimate(np.where(_is_repeated(got, axis), -1.0, np.where(as_good, got, best)))

        tied = _has_tied_neighbour(ranked, slack, axis).take(range(k), axis) & ~is_fixed
        doubt = np.where(tied, x.value.shape[axis], 0.0)  # for a later node, which gets one of the right answers
        return {"values": Estimate(values, error), "indices": Estimate(best.astype(np.float64), doubt, choose=choose)}

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return each_of((axis for axis in range(len(node["x"].shape)) if axis != node.attrs["axis"]), node.ports)

    def traits(self) -> trait.Traits:
        return trait.Traits(
            {"x": [1, 8, 32]},
            trait.dtype("x"),
            *trait.along_an_axis("x"),
            trait.Trait("k", _k_class, {"some": [{"k": 2}, {"k": 5}], "one": {"k": 1}, "all": _all_of_them}, usual=3),
            trait.choices(self, "largest"),
            trait.choices(self, "stable"),
            trait.layout("x"),
            trait.memory("x", "indices"),
            trait.values("x").usually(3),
            never=[{"width": "one", "k": ["some", "all"]}, *trait.ONE_ELEMENT],
        )


def _are_tied(a: Array, b: Array, slack: Array) -> Array:
    return (a == b) | (np.abs(a - b) <= slack) | (np.isnan(a) & np.isnan(b))


def _has_tied_neighbour(ranked: Array, slack: Array, axis: int) -> Array:
    with_next = _are_tied(ranked, np.roll(ranked, -1, axis), slack)
    np.moveaxis(with_next, axis, 0)[-1] = False
    return with_next | np.roll(with_next, 1, axis)


def _is_repeated(indices: Array, axis: int) -> Array:
    """True at each but the first of equal indices."""
    order = np.argsort(indices, axis, kind="stable")
    repeated = np.empty(indices.shape, bool)
    np.put_along_axis(repeated, order, np.diff(np.take_along_axis(indices, order, axis), 1, axis, np.nan) == 0, axis)
    return repeated
