"""Reads slices at given positions along an axis, or adds slices there."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import (
    Attribute,
    Attrs,
    Estimates,
    Op,
    Port,
    Shapes,
    first_given,
    narrowing,
    rule,
    same_shape,
)
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.indices import all_within, are_integers, positions

INDICES = Port("indices", "any rank; positions along the axis, which may repeat", dtype="int32", role="index")


def _table(node: Node) -> Shape:
    """The shape of the tensor that the indices point into."""
    return node["x" if node.op == "gather" else "y"].shape


def _slices_shape(table: Shape, indices: Shape, axis: int) -> Shape:
    return (*table[:axis], *indices, *table[axis + 1 :])


def _folded(shape: Shape, axis: int) -> Shape:
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


@rule("gather.axis")
def axis_exists(node: Node) -> bool:
    """axis is an axis of the tensor that the indices point into; -1 is the last."""
    return 0 <= node.attrs["axis"] < len(_table(node))


@rule("gather.index_type")
def indices_are_integers(node: Node) -> bool:
    """indices has an integer type."""
    return are_integers(node, "indices")


@rule("gather.output")
def output_matches(node: Node) -> bool:
    """y has x's shape, with the shape of indices in place of the axis."""
    return node["y"].shape == _slices_shape(node["x"].shape, node["indices"].shape, node.attrs["axis"])


@rule("scatter_add.output")
def output_is_like_x(node: Node) -> bool:
    """y has x's shape."""
    return same_shape(node, "x", "y")


@rule("scatter_add.updates")
def one_slice_for_each_index(node: Node) -> bool:
    """updates has y's shape, with the shape of indices in place of the axis."""
    return node["updates"].shape == _slices_shape(node["y"].shape, node["indices"].shape, node.attrs["axis"])


@rule("gather.range")
def indices_in_range(node: Node) -> bool:
    """Each index is from 0 to one less than the axis' size."""
    return all_within(node, "indices", 0, _table(node)[node.attrs["axis"]] - 1)


def _axis_class(node: Node) -> str:
    return "first" if node.attrs["axis"] == 0 else "last" if node.attrs["axis"] == len(_table(node)) - 1 else "inner"


class Indexing(Op):
    family = "gather"
    attributes = (Attribute("axis", "int", "the axis that the indices count along; negative counts from the end", 0),)

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        rank = len(shapes.get("x") or shapes.get("y", ()))
        if -rank <= attrs["axis"] < 0:
            attrs["axis"] += rank

    def draw_indices(self, node: Node, data: Draw) -> None:
        size = _table(node)[node.attrs["axis"]]

        def make(rng: np.random.Generator, shape: Shape) -> Array:
            indices = rng.integers(size, size=math.prod(shape))
            # Even in a large table: both its ends, and an index that comes twice.
            indices[len(indices) // 2] = 0
            indices[[0, -1]] = size - 1
            return np.minimum(indices, DTYPES[node["indices"].dtype].max).reshape(shape)

        data.indices("indices", make)

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        axis, rank = node.attrs["axis"], len(node["x" if "x" in node else "y"].shape)
        return each_of([*range(axis), *range(axis + 1 - rank, 0)], ("x", "updates", "y"))

    def traits(self) -> trait.Traits:
        table, data = ("x", "x") if self.name == "gather" else ("y", "updates")
        return trait.Traits(
            {table: [12, 3, 32], "indices": [8]},
            trait.dtype(data),
            trait.size("width", f"{table}[-1]", trait.TAILS | trait.LONG).usually(6),
            trait.size("indices", "indices[0]", trait.ROWS, lambda node: node["indices"].size).usually(4),
            trait.Trait("axis", _axis_class, {"first": {}, "last": {"axis": -1}, "inner": {"axis": 1}}, usual=3),
            trait.type_of("index_type", "indices", "int32", "int64"),
            trait.optional(self, "x"),
            trait.layout(data, "y"),
            trait.memory(data, "y"),
            trait.values(data, "negative", "large_mean"),
        )


class Gather(Indexing):
    """y holds the slices of x at the indices along an axis, as an embedding or `index_select` does."""

    name = "gather"
    inputs = (Port("x", "any rank"), INDICES)
    outputs = (Port("y", "shaped as x, with the shape of indices in place of the axis"),)
    rules = (axis_exists, indices_are_integers, output_matches, indices_in_range)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        return {"y": _slices_shape(first_given(shapes, "x"), first_given(shapes, "indices"), attrs["axis"])}

    def draw(self, node: Node, data: Draw) -> None:
        self.draw_indices(node, data)
        data.spread("x", 64)
        shape, axis = node["x"].shape, node.attrs["axis"]
        if data["indices"].is_exact:
            unread = ~np.isin(np.arange(shape[axis]), data["indices"].value)
            data.unread("x", unread.reshape(-1, *(1,) * (len(shape) - axis - 1)))

    def declarations(self, node: Node) -> Collection[str]:
        return ()

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        axis = node.attrs["axis"]
        at, unsure = positions(given["indices"], node["x"].shape[axis])
        y = given["x"].rearranged(lambda array: array.take(at, axis))
        return {"y": replace(y, undefined=unsure.reshape(*at.shape, *(1,) * (y.value.ndim - axis - at.ndim)))}

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        places = range(len(node["indices"].shape))
        by_index = [Independent({"indices": axis, "y": node.attrs["axis"] + axis}) for axis in places]
        return [*super().independent_axes(node), *by_index]


class ScatterAdd(Indexing):
    """y is x with each slice of updates added at its index, as `index_add` does. Without x it is gather's gradient."""

    name = "scatter_add"
    inputs = (Port("x", "any rank; zeros if absent", optional=True), INDICES, Port("updates", "a slice for each index"))
    outputs = (Port("y", "shaped as x"),)
    rules = (axis_exists, indices_are_integers, output_is_like_x, one_slice_for_each_index, indices_in_range)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        table = first_given(shapes, "x", "y")
        return {"x": table, "y": table, "updates": _slices_shape(table, first_given(shapes, "indices"), attrs["axis"])}

    def draw(self, node: Node, data: Draw) -> None:
        self.draw_indices(node, data)
        at, _ = positions(data["indices"], node["y"].shape[node.attrs["axis"]])
        data.centred("updates", _most_repeats(at))
        data.centred("x")

    def declarations(self, node: Node) -> Collection[str]:
        return narrowing(node, "reduced_precision")

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        shape = node["y"].shape
        before, size, after = _folded(shape, node.attrs["axis"])
        at, unsure = positions(given["indices"], size)
        terms, targets = given["updates"].reshape(before, -1, after), at.ravel()
        if "x" in given:  # one more term of every sum
            terms = _side_by_side(given["x"].reshape(before, size, after), terms)
            targets = np.concatenate([np.arange(size), targets])

        def scattered(terms: Array, ones: Array) -> Array:
            cells = (np.arange(before)[:, None] * size + targets)[..., None] * after + np.arange(after)
            return np.bincount(cells.ravel(), (terms * ones).ravel(), math.prod(shape))

        ones = Estimate(np.ones(()), texture=terms.texture, whole=True)
        # An addition has no operands to cut short, so no narrower type bears on it.
        arithmetic = replace(arithmetic, declared=arithmetic.declared - {"tf32", "down_convert"})
        y = arithmetic.contract("y", scattered, terms, ones, _most_repeats(targets), arithmetic.compute)
        return {"y": replace(y, undefined=np.array(unsure.any()))}


def _most_repeats(indices: Array) -> int:
    return int(np.bincount(indices.ravel()).max())


def _side_by_side(first: Estimate, second: Estimate) -> Estimate:
    error: Array | float = 0.0
    if not (first.is_exact and second.is_exact):
        error = np.concatenate([np.broadcast_to(each.error, each.value.shape) for each in (first, second)], 1)
    value, texture = np.concatenate([first.value, second.value], 1), max(first.texture, second.texture)
    return Estimate(value, error, first.precision, texture, first.whole and second.whole)
