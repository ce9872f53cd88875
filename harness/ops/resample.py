"""Resizing by the nearest cell or by linear interpolation, and its gradient. Both are linear maps, axis by axis."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.numerics.precision import STEP, growth
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Attribute, Attrs, Estimates, Op, Port, Shapes, first_given, narrowing, rule
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.sparse import draw_window_terms

Matrix = Any  # scipy's sparse arrays have no types. A row for each cell of y, and a column for each of x
COORDINATE_STEPS = 3  # the ratio, its product and a shift


def _shapes(node: Node) -> tuple[Shape, Shape]:
    """Of the forward op's x and y."""
    return (node["x"].shape, node["y"].shape) if "x" in node else (node["dx"].shape, node["dy"].shape)


def _axes(node: Node) -> list[tuple[int, int]]:
    """For each spatial axis, its size in x and in y."""
    return list(zip(*_shapes(node), strict=True))[2:]


@rule("resample.axes")
def a_size_for_each_axis(node: Node) -> bool:
    """x has 1 to 3 spatial axes, and output_size has a size for each."""
    x = _shapes(node)[0]
    return 3 <= len(x) <= 5 and len(node.attrs["output_size"] or ()) == len(x) - 2


@rule("resample.output")
def output_has_that_size(node: Node) -> bool:
    """y has x's batch and channels, and then output_size."""
    x, y = _shapes(node)
    return y == (*x[:2], *node.attrs["output_size"])


def _matrix(cells: Sequence[Array], weights: Sequence[Array], size: int) -> Matrix:
    """Cells past an edge stand for the edge's."""
    from scipy.sparse import csr_array  # slow to import, and few ops need it

    rows = np.tile(np.arange(len(cells[0])), len(cells))
    columns = np.clip(np.concatenate(cells), 0, size - 1).astype(np.int64)
    matrix = csr_array((np.concatenate(weights), (rows, columns)), shape=(len(cells[0]), size))
    matrix.eliminate_zeros()
    return matrix


def _ratio(node: Node, size: int, resized: int) -> tuple[int, int]:
    """A step in y, in cells of x, as a fraction."""
    if node.attrs["coordinates"] != "align_corners":
        return size, resized
    return (size - 1, resized - 1) if resized > 1 else (0, 1)


def _nearest_cells(node: Node, size: int, resized: int, rounding: tuple[type, bool] | None) -> Array:
    """`rounding` is a type that holds the ratio, and whether it holds the inverse instead. None is exact."""
    (above, below), coordinates = _ratio(node, size, resized), node.attrs["coordinates"]
    centres = np.arange(resized) + (0.5 if coordinates == "half_pixel" else 0)
    if rounding is None or not above:
        places = centres * above / below
    else:
        kind, inverse = rounding
        places = centres.astype(kind) / kind(below / above) if inverse else centres.astype(kind) * kind(above / below)
    return np.minimum(np.floor(places + (0.5 if coordinates == "align_corners" else 0)), size - 1)


def _nearest(cells: Sequence[Array], axes: Sequence[tuple[int, int]]) -> list[Matrix]:
    return [_matrix([own], [np.ones(resized)], size) for own, (size, resized) in zip(cells, axes, strict=True)]


def _linear(node: Node, size: int, resized: int, arithmetic: Arithmetic) -> tuple[Matrix, Matrix]:
    """The weights, and how far each may be off."""
    (above, below), precision = _ratio(node, size, resized), arithmetic.precision
    shift = 0.5 if node.attrs["coordinates"] == "half_pixel" else 0
    places = np.clip((np.arange(resized) + shift) * above / below - shift, 0, size - 1)
    low, share = np.divmod(places, 1)
    drift = COORDINATE_STEPS * STEP * precision.u * (places + 1)
    slack = drift + precision.step_error(np.ones(resized))
    # A place that drifts across a cell's centre draws on the next cell too.
    slacks = [drift * (share <= drift), slack, slack, drift * (1 - share <= drift)]
    return _matrix([low, low + 1], [1 - share, share], size), _matrix(
        [low + step for step in (-1, 0, 1, 2)], slacks, size
    )


def _mapped(node: Node, matrices: Sequence[Matrix], values: Array) -> Array:
    """From x to y, or for the gradient from y to x."""
    for axis, matrix in enumerate(matrices, 2):
        lines = np.moveaxis(values, axis, 0)
        result = (matrix if "x" in node else matrix.T) @ lines.reshape(len(lines), -1)
        values = np.moveaxis(result.reshape(-1, *lines.shape[1:]), 0, axis)
    return values


def _error(node: Node, weights: Sequence[Matrix], widest: Sequence[Matrix], given: Estimate) -> Array:
    """`widest` are the weights with all their slack."""
    precision, sizes = given.precision, np.nan_to_num(given.magnitude, posinf=0)
    total = _mapped(node, widest, sizes)
    error = total - _mapped(node, weights, sizes)
    if not given.is_exact:
        error = error + _mapped(node, widest, np.broadcast_to(given.error, sizes.shape))
    if node.attrs["mode"] == "bilinear":
        steps = 2 * len(weights)  # a product and an addition for each axis
        error = error + steps * STEP * precision.u * total + precision.step_error(total, times=steps)
    if "dy" in node:
        terms = _mapped(node, [each.sign() for each in widest], np.sign(sizes))
        summing = growth(int(terms.max()), given.texture) * precision.u * total
        summing = summing + precision.counted_sum_error(terms, given.texture, total) + precision.step_error(total)
        error = error + np.where(terms > 1, summing, 0.0)
    return error


def _resampled(node: Node, given: Estimate, arithmetic: Arithmetic) -> Estimate:
    axes = _axes(node)
    if node.attrs["mode"] == "nearest":
        exact = [_nearest_cells(node, *sizes, None) for sizes in axes]
        weights = _nearest(exact, axes)
        value, error = _mapped(node, weights, given.value), _error(node, weights, weights, given)
        others = []
        # Where a place falls on the border of two cells, the rounding of the ratio decides.
        for rounding in ((kind, inverse) for kind in (np.float32, np.float64) for inverse in (False, True)):
            cells = [_nearest_cells(node, *sizes, rounding) for sizes in axes]
            if not all(map(np.array_equal, exact, cells)):
                theirs = _nearest(cells, axes)
                others.append(_mapped(node, theirs, given.value))
                error = np.maximum(error, _error(node, theirs, theirs, given))
        return Estimate(value, error, given.precision, also=tuple(others))
    weights, slacks = map(list, zip(*(_linear(node, *sizes, arithmetic) for sizes in axes), strict=True))
    widest = [weight + slack for weight, slack in zip(weights, slacks, strict=True)]
    value, others = _mapped(node, weights, given.value), []
    if not np.isfinite(given.value).all():
        # A weight of 0 may be multiplied or skipped, and a + share * (b - a) makes NaN of an infinity.
        touched = _mapped(node, widest, 1.0 * ~np.isfinite(given.value)) > 0
        others = [np.where(touched, np.nan, value), np.where(touched, _mapped(node, widest, given.value), value)]
    return Estimate(value, _error(node, weights, widest, given), given.precision, also=tuple(others))


def has_centre_on_border(node: Node) -> bool:
    """Whether the centre of a cell of y lies exactly between two cells of x."""
    return any((np.arange(1, 2 * resized, 2) * size % (2 * resized) == 0).any() for size, resized in _axes(node))


def _scale_class(node: Node) -> str:
    before, after = (trait.tensor(node, port).shape[-1] for port in "xy")
    return "to_one" if after == 1 else "twice" if after == 2 * before else "larger" if after > before else "smaller"


class ResampleOp(Op):
    family = "resample"
    attributes = (
        Attribute("mode", "enum", "`bilinear` is linear along each spatial axis", None, ("nearest", "bilinear"), True),
        Attribute("output_size", "per_axis", "the spatial sizes of y; default as y's shape says, or else twice x's"),
        Attribute(
            "coordinates",
            "enum",
            "where cell i of y lies in x, if x is r times as large. `half_pixel`: at (i + 0.5) r - 0.5."
            " `align_corners`: so that the first and last cells meet. `asymmetric`: at i r. `nearest` rounds halves"
            " up, but with `asymmetric` it rounds down, as PyTorch's mode of that name does",
            "half_pixel",
            ("half_pixel", "align_corners", "asymmetric"),
        ),
    )
    rules = (a_size_for_each_axis, output_has_that_size)
    facts = {"centre_on_border": has_centre_on_border}

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        x, y = shapes.get("x", shapes.get("dx", ())), shapes.get("y", shapes.get("dy"))
        if attrs["output_size"] is None:
            attrs["output_size"] = y[2:] if y else tuple(2 * size for size in x[2:])

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        x = first_given(shapes, "x", "dx")
        return dict.fromkeys(("y", "dy"), (*x[:2], *attrs["output_size"]))

    def draw(self, node: Node, data: Draw) -> None:
        x, y = _shapes(node)
        data.centred("x")
        draw_window_terms(data, "dy", math.ceil(math.prod(y) / math.prod(x)))

    def declarations(self, node: Node) -> Collection[str]:
        steps = narrowing(node, "rounded_steps") if node.attrs["mode"] == "bilinear" else ()
        return (*steps, *(narrowing(node, "reduced_precision") if self.is_backward else ()))

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return each_of([0, 1], node.ports)

    def traits(self) -> trait.Traits:
        sizes = {"larger": [11, 13, 19], "smaller": [3, 4, 5], "to_one": [1]}
        given = {name: [{"output_size": size} for size in examples] for name, examples in sizes.items()}
        return trait.Traits(
            {},
            trait.rank(images={"x": [2, 8, 6, 8]}, lines={"x": [2, 8, 8]}, volumes={"x": [2, 8, 4, 6, 8]}),
            trait.dtype("x"),
            trait.choices(self, "mode"),
            trait.choices(self, "coordinates"),
            trait.size("channels", "x[1]", trait.CHANNELS).usually(4),
            trait.Trait("scale", _scale_class, {"twice": {}, **given}, usual=4),
            trait.layout("x", "y"),
            trait.memory("x", "y"),
            trait.values(self.inputs[0].name, "negative", "large_mean"),
            never=[{"channels": "one", "scale": "to_one", "layout": "channels_last"}],  # one element has no layout
        )


class Resample(ResampleOp):
    """x at another size, without antialiasing. Past an edge, the edge's cell repeats."""

    name = "resample"
    inputs = (Port("x", "[N, C, ...]"),)
    outputs = (Port("y", "[N, C, output_size]"),)

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        return {"y": _resampled(node, given["x"], arithmetic)}


class ResampleBackward(ResampleOp):
    """The gradient of resample. Give the shape of dx."""

    name = "resample_backward"
    inputs = (Port("dy", "[N, C, output_size]"),)
    outputs = (Port("dx", "[N, C, ...]"),)
    aliases = {"x": "dx", "y": "dy"}

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        return {"dx": _resampled(node, given["dy"], arithmetic)}
