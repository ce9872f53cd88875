"""Quantisation with one scale for each block of elements."""

from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar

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
    Rule,
    Shapes,
    first_given,
    narrowing,
    rule,
    same_shape,
)
from opmatrix.harness.ops.independence import Independent, each_of


def block_shape(rank: int, attrs: Attrs) -> Shape:
    """A block's size on every axis."""
    sizes = attrs["block_size"]
    if "axis" in attrs:
        return tuple(sizes if axis == attrs["axis"] else 1 for axis in range(rank))
    return (1,) * (rank - len(sizes)) + sizes


def _scale_shape(x: Shape, attrs: Attrs) -> Shape:
    return tuple(max(1, size // block) for size, block in zip(x, block_shape(len(x), attrs), strict=True))


@rule("block_scale.axis")
def axis_exists(node: Node) -> bool:
    """axis is an axis of x; -1 is the last."""
    return 0 <= node.attrs["axis"] < len(node["x"].shape)


@rule("block_scale.block")
def blocks_divide(node: Node) -> bool:
    """Block sizes are at least 1 and divide x's sizes."""
    x = node["x"].shape
    block = block_shape(len(x), node.attrs)
    return len(block) == len(x) and all(part >= 1 and size % part == 0 for size, part in zip(x, block, strict=True))


@rule("block_scale.shape")
def one_scale_per_block(node: Node) -> bool:
    """y is shaped as x, and scale has one element for each block."""
    return same_shape(node, "x", "y") and node["scale"].shape == _scale_shape(node["x"].shape, node.attrs)


def _per_element(scale: Array, node: Node) -> Array:
    for axis, size in enumerate(block_shape(scale.ndim, node.attrs)):
        scale = np.repeat(scale, size, axis)
    return scale


class BlockScaleOp(Op):
    family = "block_scale"
    rules: ClassVar[tuple[Rule, ...]] = (blocks_divide, one_scale_per_block)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        x = first_given(shapes, "x", "y")
        return {"x": x, "y": x, "scale": _scale_shape(x, attrs)}

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return each_of((axis for axis, blocks in enumerate(node["scale"].shape) if blocks > 1), node.ports)

    def traits(self) -> trait.Traits:
        wide, narrow = ("x", "y") if self.name == "block_scale_quantize" else ("y", "x")
        elements = ("fp8_e4m3", "fp4_e2m1", "fp8_e5m2", "fp6_e2m3", "int8", "int4")
        rows = {"whole_tiles": [128], "multiple_of_8": [16, 48, 136], "unaligned": [3, 5, 33], "one": [1]}
        widths = {"whole_tiles": [128, 256], "half_a_tile": [64, 192], "multiple_of_8": [32, 96, 160]}
        return trait.Traits(
            {"x": [1, 8, 128]},
            # In fp32 arithmetic, since that is what libraries scale blocks in.
            trait.dtype(wide, fp64={"dtype": "fp64"}),
            trait.type_of("elements", narrow, *elements).usually(3),
            trait.type_of("scales", "scale", "fp8_e8m0", "fp32", "fp8_e4m3").usually(3),
            trait.Trait(
                "block",
                lambda node: str(max(block_shape(len(node["x"].shape), node.attrs))),
                {str(size): {"block_size": size} for size in (32, 16, 128)},
            ),
            trait.size("rows", "x[-2]", rows).usually(4),
            trait.size("width", "x[-1]", widths).usually(3),
            trait.layout("x", "y").usually(1),
            trait.memory("x", "y"),
            # No convention says what scale a block with a NaN gets.
            trait.values("x", "large_mean", "nonfinite") if wide == "x" else None,
            never=[{"block": "128", "width": ["half_a_tile", "multiple_of_8"]}],
        )


class BlockScaleQuantize(BlockScaleOp):
    """y = x / scale, where scale is the block's largest size over the largest value of y's type.

    The scale may be rounded either way to its type, or for `fp8_e8m0` be the OCP microscaling one. y is judged
    against the scale that the kernel gave.
    """

    name = "block_scale_quantize"
    inputs = (Port("x", "any rank"),)
    outputs = (Port("y", "shaped as x; set its dtype"), Port("scale", "one for each block", dtype="fp32"))
    attributes = (
        Attribute("block_size", "int", "elements in a block", required=True),
        Attribute("axis", "int", "the axis that blocks lie along; negative counts from the end", -1),
        Attribute("transpose", "bool", "a hint to the library; the strides decide the layout", False),
    )
    rules = (axis_exists, *BlockScaleOp.rules)

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        rank = len(shapes.get("x", ()))
        if -rank <= attrs["axis"] < 0:
            attrs["axis"] += rank

    def declarations(self, node: Node) -> Collection[str]:
        return narrowing(node, "rounded_steps")

    def draw(self, node: Node, data: Draw) -> None:
        def make(rng: np.random.Generator, shape: Shape) -> Array:
            return rng.uniform(-1, 1, shape) * _per_element(np.exp2(rng.uniform(3, 9, node["scale"].shape)), node)

        data.custom("x", make)

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        x, axis = given["x"], node.attrs["axis"]
        narrow, scale_type = DTYPES[node["y"].dtype], DTYPES[node["scale"].dtype]
        blocks = (*node["scale"].shape[: axis + 1], -1, *node["scale"].shape[axis + 1 :])
        peak = x.magnitude.reshape(blocks).max(axis + 1)
        peak_error = np.broadcast_to(x.error, x.value.shape).reshape(blocks).max(axis + 1)
        ideal = Estimate(peak, peak_error, x.precision) / narrow.max
        if scale_type.name == "fp8_e8m0":
            low = np.exp2(np.floor(np.log2(ideal.value - ideal.error)))
            high = np.exp2(np.ceil(np.log2(ideal.value + ideal.error)))
        else:
            room = ideal.error + 2 * scale_type.half_step(ideal.value)
            low, high = ideal.value - room, ideal.value + room
        low, high = (np.minimum(end, scale_type.max) for end in (low, np.maximum(high, scale_type.tiny)))

        def right_scale(got: Array) -> Array:
            # Any finite scale serves a block of zeros.
            fits = ((low <= got) & (got <= high)) | ((peak == 0) & np.isfinite(got))
            return np.where(fits, got, scale_type.cast(ideal.value).astype(np.float64))

        def quantized(outputs: Mapping[str, Array]) -> Estimate:
            scale = _per_element(right_scale(outputs.get("scale", ideal.value)), node)
            y = x / np.where(scale == 0, 1.0, scale)
            value, error = np.clip(y.value, narrow.min, narrow.max), np.abs(y.error)
            if narrow.is_float and narrow.bits <= 8:
                # Every block reaches the end of the range, so overflow must saturate: the bound stops there too.
                error = np.minimum(error, narrow.max - np.abs(value))
            return Estimate(value, error, x.precision)

        # For a node that reads these, the choice of scale is an error like any other.
        doubt = np.nan_to_num(high / low - 1, posinf=0)
        y = quantized({})
        return {
            "y": Estimate(y.value, y.error + y.magnitude * _per_element(doubt, node), x.precision, choose=quantized),
            "scale": Estimate(
                right_scale(ideal.value),
                high - low,
                x.precision,
                choose=lambda got: Estimate(right_scale(got["scale"])),
            ),
        }


class BlockScaleDequantize(BlockScaleOp):
    """y = x * scale."""

    name = "block_scale_dequantize"
    inputs = (Port("x", "any rank; set its dtype"), Port("scale", "one for each block", dtype="fp32"))
    outputs = (Port("y", "shaped as x"),)
    attributes = (
        Attribute("block_size", "ints", "a block's size on each of the last axes", required=True),
        Attribute("is_negative_scale", "bool", "whether scales may be negative", False),
    )

    def declarations(self, node: Node) -> Collection[str]:
        return ()

    def draw(self, node: Node, data: Draw) -> None:
        data.centred("x", reach=min(DTYPES[node["x"].dtype].max, 256))
        signs = [-1.0, 1.0] if node.attrs["is_negative_scale"] else [1.0]
        data.custom("scale", lambda rng, shape: np.exp2(rng.uniform(-4, 4, shape)) * rng.choice(signs, shape))

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        return {"y": given["x"] * given["scale"].rearranged(lambda scale: _per_element(scale, node))}
