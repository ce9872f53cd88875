"""Rotary position embedding: pairs of a head's elements are rotated by angles that depend on the position."""

from collections.abc import Collection, Iterable

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw, listed_values
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.numerics.precision import APPROXIMATION, FUNCTION, STEP, Texture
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
from opmatrix.harness.ops.indices import all_within, are_integers

FULL_SIZE = ("x", "y", "dy", "dx")
FREQS = Port(
    "freqs",
    "the angle of each rotated element, in radians: x's shape, with R for D and 1 on any other axis. With `positions`,"
    " a table [1, 1, P, R]. Generated data give both elements of a pair the same angle",
    dtype="fp32",
)
POSITIONS = Port("positions", "[B or 1, S]: each token's row of freqs", True, "int64", role="index")


def _heads(node: Node) -> Shape:
    return node["x" if "x" in node else "dy"].shape


def rotated_span(node: Node) -> tuple[int, int]:
    """Where the rotated part of a head starts, and its width R."""
    size, offset = _heads(node)[-1], node.attrs["rope_offset"]
    width = node.attrs["rope_dim"] or size
    return size - width if offset is None else offset, width


def pair_members(node: Node) -> tuple[Array, Array]:
    """The places of the pairs' first and second elements, within the rotated part."""
    places = np.arange(rotated_span(node)[1])
    first, second = places.reshape(-1, 2).T if node.attrs["interleaved"] else places.reshape(2, -1)
    return first, second


def pairs_share_their_angle(node: Node) -> bool:
    """Most kernels read one angle for each pair, so they can be asked only such problems."""
    freqs, (first, second) = node["freqs"], pair_members(node)
    if freqs.fill is None:
        return not freqs.virtual
    if freqs.fill.at or freqs.fill.kind in ("uniform", "normal"):
        return False
    angles = listed_values(freqs.fill, freqs.shape)
    return bool((angles[..., first] == angles[..., second]).all())


@rule("rope.shape")
def one_shape(node: Node) -> bool:
    """x and y, or dy and dx, have one shape, of rank 2 or more."""
    return len(_heads(node)) >= 2 and same_shape(node, *FULL_SIZE)


@rule("rope.dim")
def pairs_lie_in_the_head(node: Node) -> bool:
    """The rotated part has an even width, and lies within the head."""
    start, width = rotated_span(node)
    return width > 0 and width % 2 == 0 and 0 <= start <= _heads(node)[-1] - width


@rule("rope.freqs")
def an_angle_for_each_element(node: Node) -> bool:
    """freqs has x's rank and a last axis of R. Its other axes broadcast to x's, unless it is a table."""
    freqs, x = node["freqs"].shape, _heads(node)
    if len(freqs) != len(x) or freqs[-1] != rotated_span(node)[1]:
        return False
    if "positions" in node:
        return set(freqs[:-2]) <= {1}
    return all(own in (1, full) for own, full in zip(freqs[:-1], x[:-1], strict=True))


@rule("rope.positions")
def a_position_for_each_token(node: Node) -> bool:
    """With positions, x is [B, H, S, D], and they are integers of the shape [B, S] or [1, S]."""
    if "positions" not in node:
        return True
    x = _heads(node)
    return len(x) == 4 and node["positions"].shape in ((x[0], x[2]), (1, x[2])) and are_integers(node, "positions")


@rule("rope.range")
def positions_in_the_table(node: Node) -> bool:
    """Each position is a row of freqs."""
    return all_within(node, "positions", 0, node["freqs"].shape[-2] - 1)


def _cosines_and_sines(node: Node, given: Estimates, arithmetic: Arithmetic) -> list[Estimate]:
    """For each token and rotated element."""
    angles, precision = given["freqs"], arithmetic.precision
    if "positions" in given:
        rows = given["positions"].value.astype(np.int64)
        angles = angles.rearranged(lambda table: table[0, 0][rows][:, None])
    # Reducing an angle rounds at its size. In 16 bits it would lose the position, so no declaration allows that.
    error = FUNCTION * precision.u + STEP * arithmetic.compute.roundoff * angles.magnitude
    error = error + precision.approximate * APPROXIMATION + (angles.error if node["freqs"].virtual else 0.0)
    return [Estimate(each(angles.value), error, precision, Texture.RANDOM).stepped() for each in (np.cos, np.sin)]


def _columns(estimate: Estimate, places: Array) -> Estimate:
    return estimate.rearranged(lambda each: each[..., places])


def _rotated(node: Node, x: Estimate, cos: Estimate, sin: Estimate) -> Estimate:
    start, (first, second) = rotated_span(node)[0], pair_members(node)
    # What each element takes from its partner. The gradient has the transpose of each pair's matrix.
    crossed = (-_columns(sin, first), _columns(sin, second))[:: 1 if "x" in node else -1]
    value, error = x.value.copy(), np.array(np.broadcast_to(x.error, x.value.shape))
    for own, partner, factor in zip((first, second), (second, first), crossed, strict=True):
        part = _columns(x, start + own) * _columns(cos, own) + _columns(x, start + partner) * factor
        value[..., start + own], error[..., start + own] = part.value, part.error
    result = Estimate(value, error, x.precision, x.texture)
    scale = float(np.float32(node.attrs["output_scale"]))
    return result if scale == 1 else result * scale


class RopeOp(Op):
    family = "rope"
    attributes = (
        Attribute("interleaved", "bool", "pair neighbours, as GPT-J does; otherwise i with i + R / 2, as Llama", False),
        Attribute("rope_dim", "int", "R, how many elements of a head are rotated; 0 means all", 0),
        Attribute("rope_offset", "int", "the first of them; default D - R, as in cuDNN. GPT-NeoX and Phi have 0"),
        Attribute("output_scale", "float", "multiplies every element, rotated or not", 1.0),
    )
    rules = (
        one_shape,
        pairs_lie_in_the_head,
        an_angle_for_each_element,
        a_position_for_each_token,
        positions_in_the_table,
    )

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        x = first_given(shapes, *FULL_SIZE)
        freqs = (*(1 for _ in x[2:]), x[-2], max(attrs["rope_dim"] or x[-1], 1))
        return dict.fromkeys(FULL_SIZE, x) | {"freqs": freqs, "positions": (x[0], x[-2])}

    def draw(self, node: Node, data: Draw) -> None:
        def angles(rng: np.random.Generator, shape: Shape) -> Array:
            values, (first, second) = rng.uniform(-8, 8, shape), pair_members(node)
            values[..., second] = values[..., first]
            return values

        data.centred(self.inputs[0].name)
        data.custom("freqs", angles)
        if "positions" in node:
            rows = node["freqs"].shape[2]
            data.indices("positions", lambda rng, shape: rng.integers(rows, size=shape))
            data.unread("freqs", ~np.isin(np.arange(rows), data["positions"].value)[:, None])

    def declarations(self, node: Node) -> Collection[str]:
        return ("approximate", *narrowing(node, "rounded_steps"))

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        if "positions" not in node:
            return each_of(range(len(_heads(node)) - 1), node.ports)
        places: tuple[dict[str, int], ...] = ({"positions": 0}, {}, {"positions": 1})
        return [Independent(dict.fromkeys(FULL_SIZE, axis) | place) for axis, place in enumerate(places)]

    def traits(self) -> trait.Traits:
        heads = {
            **trait.exactly(128, 64, 80, 96, 192, 256),
            "multiple_of_8": [32, 40, 48, 112, 160],
            "unaligned": [22, 100],
        }
        return trait.Traits(
            {"x": [2, 3, 8, 128]},
            trait.dtype("x"),
            trait.size("head_size", "x[-1]", heads).usually(7),
            trait.size("tokens", "x[-2]", trait.ROWS).usually(4),
            trait.choices(self, "interleaved"),
            trait.option("rotated", all={}, part={"rope_dim": 16}),
            trait.option("output_scale", none={}, some={"output_scale": 1.37}),
            trait.optional(self, "positions"),
            trait.layout("x", "y", usual="bhsd", other="bshd"),
            trait.memory("x", "y"),
            trait.values(self.inputs[0].name, "negative", "large_mean"),
        )


class Rope(RopeOp):
    """Each pair (a, b) of x becomes (a cos - b sin, b cos + a sin)."""

    name = "rope"
    inputs = (Port("x", "[..., D], such as [B, H, S, D]"), FREQS, POSITIONS)
    outputs = (Port("y", "shaped as x"),)

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        return {"y": _rotated(node, given["x"], *_cosines_and_sines(node, given, arithmetic))}


class RopeBackward(RopeOp):
    """The gradient of rope with respect to x: dy, rotated back."""

    name = "rope_backward"
    inputs = (Port("dy", "[..., D], such as [B, H, S, D]"), FREQS, POSITIONS)
    outputs = (Port("dx", "shaped as dy"),)
    aliases = {"x": "dx", "y": "dy"}

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        return {"dx": _rotated(node, given["dy"], *_cosines_and_sines(node, given, arithmetic))}
