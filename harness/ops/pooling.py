"""Max and average pooling, and their gradients."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.numerics.precision import FUNCTION, Texture, growth
from opmatrix.harness.ops import trait
from opmatrix.harness.ops._maxima import Maxima, tie_free
from opmatrix.harness.ops._sliding import Windows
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
from opmatrix.harness.ops.sparse import draw_window_terms, is_sparse
from opmatrix.harness.ops.windows import (
    PER_AXIS,
    WINDOW_ATTRIBUTES,
    complete_padding,
    input_space,
    output_space,
    padded,
    padding_cells,
    slack,
    sliding_axes,
)


def _pooled(node: Node) -> Shape:
    return node["y" if "y" in node else "dy"].shape


@rule("pooling.rank")
def has_space(node: Node) -> bool:
    """x has rank 3 or more."""
    return len(node["x"].shape) >= 3


@rule("pooling.axes")
def one_entry_per_axis(node: Node) -> bool:
    """Window, stride, dilation and the paddings have one entry for each spatial axis."""
    return all(len(node.attrs[name]) == len(node["x"].shape) - 2 for name in ("window", *PER_AXIS))


@rule("pooling.window")
def positive_window(node: Node) -> bool:
    """Window sizes are at least 1."""
    return min(node.attrs["window"]) >= 1


@rule("pooling.stride")
def positive_stride(node: Node) -> bool:
    """Strides are at least 1."""
    return min(node.attrs["stride"]) >= 1


@rule("pooling.dilation")
def positive_dilation(node: Node) -> bool:
    """Dilations are at least 1."""
    return min(node.attrs["dilation"]) >= 1


@rule("pooling.padding")
def no_negative_padding(node: Node) -> bool:
    """Padding is not negative."""
    return min(node.attrs["pre_padding"] + node.attrs["post_padding"]) >= 0


@rule("pooling.fit")
def window_fits(node: Node) -> bool:
    """The dilated window fits the padded input."""
    return min(slack(node["x"].shape[2:], node.attrs["window"], node.attrs)) >= 0


@rule("pooling.output")
def output_matches(node: Node) -> bool:
    """y or dy has x's N and C and one element for each window; index is shaped as y, and dx as x."""
    x = node["x"].shape
    pooled = (*x[:2], *output_space(x[2:], node.attrs["window"], node.attrs))
    return _pooled(node) == pooled and same_shape(node, "x", "dx") and same_shape(node, "y", "index")


@rule("pooling.index")
def index_fits(node: Node) -> bool:
    """Only max pooling has an index, and its type is an integer that holds every position."""
    if "index" not in node:
        return True
    positions = math.prod(node.attrs["window"] if node.attrs["index_mode"] == "window" else node["x"].shape[2:])
    dtype = DTYPES[node["index"].dtype]
    return node.attrs["mode"] == "max" and not dtype.is_float and positions - 1 <= dtype.max


def _window_class(node: Node) -> str:
    return "whole" if node.attrs["window"] == node["x"].shape[2:] else str(max(node.attrs["window"]))


def _whole_window(node: Node) -> Attrs:
    return {"window": list(node["x"].shape[2:])}


class PoolingOp(Op):
    family = "pooling"
    attributes = (
        Attribute(
            "mode",
            "enum",
            "`avg` does not count padding, and no mode counts what `ceil_mode` adds past it",
            None,
            ("max", "avg", "avg_include_padding"),
            True,
        ),
        Attribute("window", "per_axis", "the window's size", required=True, neutral=1),
        *WINDOW_ATTRIBUTES,
        Attribute("ceil_mode", "bool", "add a last, partial window unless it would start past the input", False),
        Attribute("index_mode", "enum", "what an index counts cells of", "image", ("image", "window")),
        Attribute("padding_mode", "enum", "what padding holds for `max`", "neg_inf_pad", ("neg_inf_pad", "zero_pad")),
    )
    rules: ClassVar[tuple[Rule, ...]] = (
        has_space,
        one_entry_per_axis,
        positive_window,
        positive_stride,
        positive_dilation,
        no_negative_padding,
        window_fits,
        output_matches,
    )

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        complete_padding(attrs)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        if "dy" in shapes and "x" not in shapes and "dx" not in shapes:
            x = (*shapes["dy"][:2], *input_space(shapes["dy"][2:], attrs["window"], attrs))
        else:
            x = first_given(shapes, "x", "dx")
        y = (*x[:2], *output_space(x[2:], attrs["window"], attrs))
        return {"x": x, "dx": x, "y": y, "dy": y, "index": y}

    def scratch_elements(self, node: Node) -> int:
        return padding_cells(node["x"].shape, node.attrs)

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        space = sliding_axes(node.attrs["window"], node.attrs, ["x", "dx"], ["y"])
        # Which of equal maxima gets the gradient is the kernel's choice, and overlapping windows share in it.
        chooses = "dx" in node and node.attrs["mode"] == "max"
        return [*each_of([0, 1], node.ports), *([] if chooses else space)]

    def traits(self) -> trait.Traits:
        return trait.Traits(
            {},
            trait.rank(images={"x": [2, 8, 9, 16]}, lines={"x": [2, 8, 16]}, volumes={"x": [2, 8, 9, 9, 16]}),
            trait.dtype("x"),
            trait.choices(self, "mode").usually(3),
            trait.size("batch", "x[0]", trait.BATCHES),
            trait.size("channels", "x[1]", trait.CHANNELS).usually(4),
            trait.size("width", "x[-1]", {"power_of_two": [8, 16], "unaligned": [7, 11, 14]}),
            trait.Trait("window", _window_class, {"3": {"window": 3}, "2": {"window": 2}, "whole": _whole_window}),
            *trait.windows(),
            trait.choices(self, "ceil_mode"),
            index := trait.optional(self, "index"),
            trait.layout("x", "y"),
            trait.memory("x", self.outputs[0].name),
            trait.values("x", "large_mean"),
            never=[
                {"window": "whole", "dilation": "more"},
                *([{"index": "present", "mode": ["avg", "avg_include_padding"]}] if index else []),
            ],
        )


def _windows(node: Node) -> Windows:
    return Windows(node["x"].shape[2:], _pooled(node)[2:], node.attrs)


def _divisors(windows: Windows) -> Array:
    """Cells counted in each window. What ceil mode adds past the padding never counts."""
    counted = np.ones((1, 1, *windows.space))
    if windows.attrs["mode"] == "avg":
        return windows.reduce(np.add, counted, 0)
    post = windows.attrs["post_padding"]
    beyond = tuple(max(0, after - side) for after, side in zip(windows.after, post, strict=True))
    return windows.reduce_padded(np.add, padded(padded(counted, windows.before, post, 1), (0,) * len(post), beyond))


def _summed(add_up: Callable[[Array], Array], terms: int, x: Estimate) -> Estimate:
    error = add_up((growth(terms, x.texture) + FUNCTION) * x.u * x.magnitude + x.error)
    if x.precision.sums:
        error = error + x.precision.counted_sum_error(add_up(1.0 * (x.value != 0)), x.texture, add_up(x.magnitude))
    return Estimate(add_up(x.value), error, x.precision, max(x.texture, Texture.RANDOM))


def _shares(x: Estimate, divisors: Array) -> Estimate:
    """x over its window's count. The count, or its reciprocal, may be rounded, and each axis may divide in turn."""
    share = replace(x, value=x.value / divisors, error=x.error / divisors, whole=False)
    if not x.precision.steps:
        return share
    return share.widened(x.magnitude * x.precision.step_error(1 / divisors)).stepped(x.value.ndim - 2)


def _flushed_or_not(port: str, x: Estimate, answer: Callable[[Array], Estimate]) -> Estimate:
    """A subnormal that a kernel flushes to zero can change which cell wins."""
    kept = answer(x.value)
    if x.is_exact:
        return kept
    flushed = answer(np.where(x.magnitude <= x.error, 0.0, x.value))

    def choose(outputs: Mapping[str, Array]) -> Estimate:
        answers = (each.choose(outputs) if each.choose else each for each in (kept, flushed))
        return min(answers, key=lambda each: float(np.nansum(np.abs(each.value - outputs[port]))))

    return replace(kept.widened(flushed.error + np.abs(flushed.value - kept.value)), choose=choose)


class Pooling(PoolingOp):
    """The maximum or the mean of each window. NaN beats every number."""

    name = "pooling"
    inputs = (Port("x", "[N, C, ...]"),)
    outputs = (
        Port("y", "[N, C, ...]"),
        Port("index", "the flat, row-major position of a maximum; any of several equals", True, "int32", role="index"),
    )
    rules = (*PoolingOp.rules, index_fits)

    def declarations(self, node: Node) -> Collection[str]:
        return () if node.attrs["mode"] == "max" else narrowing(node, "rounded_steps", "reduced_precision")

    def draw(self, node: Node, data: Draw) -> None:
        if node.attrs["mode"] != "max":
            draw_window_terms(data, "x", math.prod(node.attrs["window"]))
        data.centred("x")

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        x, windows = given["x"], _windows(node)
        if node.attrs["mode"] != "max":
            divisors = _divisors(windows)
            total = _summed(lambda cells: windows.reduce(np.add, cells, 0), math.prod(node.attrs["window"]), x)
            y = _shares(total.stepped(), divisors)
            if not divisors.all():  # the mean of no cells is NaN or 0
                y.also = (np.where(divisors == 0, 0.0, y.value),)
            return {"y": y}

        value = windows.reduce(np.maximum, x.value, 0.0 if node.attrs["padding_mode"] == "zero_pad" else -np.inf)
        error = 0.0 if x.is_exact else windows.reduce(np.maximum, np.broadcast_to(x.error, x.value.shape), 0)
        y = Estimate(value, error, x.precision, max(x.texture, Texture.RANDOM))
        only_padding = windows.reduce(np.add, np.ones((1, 1, *windows.space)), 0) == 0
        if only_padding.any():
            y.also = tuple(np.where(only_padding, other, value) for other in (0.0, DTYPES[node["y"].dtype].min))
        if "index" not in node:
            return {"y": y}
        mode = node.attrs["index_mode"]
        return {"y": y, "index": _flushed_or_not("index", x, lambda cells: Maxima(cells, windows).index(mode))}


class PoolingBackward(PoolingOp):
    """The gradient of pooling. Where a maximum is tied, its gradient may go to any of the tied cells."""

    name = "pooling_backward"
    inputs = (Port("x", "the forward input"), Port("dy", "shaped as the forward output"))
    outputs = (Port("dx", "shaped as x"),)
    aliases = {"y": "dy"}

    def draw(self, node: Node, data: Draw) -> None:
        if node.attrs["mode"] == "max" and (data.exact or DTYPES[node["x"].dtype].bits < 32):
            data.custom("x", lambda rng, shape: tie_free(rng, shape, _windows(node)))
        data.centred("x")
        if is_sparse(data):
            draw_window_terms(data, "dy", _windows(node).overlap)
        data.centred("dy", math.prod(node.attrs["window"]))

    def declarations(self, node: Node) -> Collection[str]:
        return narrowing(node, "reduced_precision", *(() if node.attrs["mode"] == "max" else ("rounded_steps",)))

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        dy, windows = given["dy"], _windows(node)
        dtype = DTYPES[node["dx"].dtype]
        if node.attrs["mode"] == "max":
            return {"dx": _flushed_or_not("dx", given["x"], lambda cells: Maxima(cells, windows).gradient(dy, dtype))}
        shares = _shares(dy, np.maximum(_divisors(windows), 1))
        return {"dx": _summed(windows.scatter, math.prod(node.attrs["window"]), shares)}
