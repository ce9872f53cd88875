"""What convolution and pooling share: a window that slides over padded space."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Shape
from opmatrix.harness.ops.base import Attribute, Attrs, CannotInfer
from opmatrix.harness.ops.independence import Independent

WINDOW_ATTRIBUTES = (
    Attribute("stride", "per_axis", "the step between windows", 1),
    Attribute("dilation", "per_axis", "the step between a window's taps", 1),
    Attribute("padding", "per_axis", "padding on both sides", 0),
    Attribute("pre_padding", "per_axis", "padding before; beats `padding`", neutral=0),
    Attribute("post_padding", "per_axis", "padding after; beats `padding`", neutral=0),
)
PER_AXIS = ("stride", "dilation", "pre_padding", "post_padding")


class WindowDoesNotFit(ValueError):
    """The shapes are all given, and break a rule."""


def complete_padding(attrs: Attrs) -> None:
    """Backends see only the two sides."""
    both = attrs.pop("padding")
    for side in ("pre_padding", "post_padding"):
        if attrs[side] is None:
            attrs[side] = both


def spans(window: Shape, attrs: Attrs) -> Shape:
    return tuple(dilation * (taps - 1) + 1 for taps, dilation in zip(window, attrs["dilation"], strict=True))


def slack(space: Shape, window: Shape, attrs: Attrs) -> Iterator[int]:
    """For each axis, how far the window can move in the padded input."""
    axes = zip(space, attrs["pre_padding"], attrs["post_padding"], spans(window, attrs), strict=True)
    return (size + before + after - span for size, before, after, span in axes)


def output_space(space: Shape, window: Shape, attrs: Attrs) -> Shape:
    sizes = []
    for size, room, stride, before in zip(
        space, slack(space, window, attrs), attrs["stride"], attrs["pre_padding"], strict=True
    ):
        if room < 0 or stride < 1:
            raise WindowDoesNotFit
        count = room // stride + 1
        # Ceil mode adds a last, partial window, unless it would start past the input.
        if attrs.get("ceil_mode") and room % stride and count * stride < size + before:
            count += 1
        sizes.append(count)
    return tuple(sizes)


def input_space(output: Shape, window: Shape, attrs: Attrs) -> Shape:
    if any(stride != 1 for stride in attrs["stride"]):
        raise CannotInfer("with a stride above 1, several input sizes give this output; give the shape of x")
    return tuple(size - 1 - room for size, room in zip(output, slack((0,) * len(output), window, attrs), strict=True))


def sliding_axes(window: Shape, attrs: Attrs, inputs: Iterable[str], outputs: Iterable[str]) -> Iterator[Independent]:
    """The spatial axes, of the ports that are shaped as the forward input and as the forward output."""
    sides = zip(spans(window, attrs), attrs["stride"], attrs["pre_padding"], attrs["post_padding"], strict=True)
    for axis, (span, stride, before, after) in enumerate(sides, 2):
        steps = dict.fromkeys(inputs, stride) | dict.fromkeys(outputs, 1)
        # Two spans, since a gradient gathers from windows that may themselves touch the border.
        border = (2 * span + max(before, after)) // stride + 2
        yield Independent(dict.fromkeys(steps, axis), steps=steps, border=border)


def padding_cells(x: Shape, attrs: Attrs) -> int:
    sides = zip(x[2:], attrs["pre_padding"], attrs["post_padding"], strict=True)
    return x[0] * x[1] * math.prod(map(sum, sides)) - math.prod(x)


def padded(x: Array, before: Shape, after: Shape, value: complex = 0) -> Array:
    """Like `np.pad` on the spatial axes, at a fraction of its cost on small arrays."""
    if not any(before) and not any(after):
        return x
    space = (size + left + right for size, left, right in zip(x.shape[2:], before, after, strict=True))
    result = np.full((*x.shape[:2], *space), value, x.dtype)
    interior(result, before, x.shape[2:])[...] = x
    return result


def interior(x: Array, before: Shape, space: Shape) -> Array:
    return x[:, :, *[slice(start, start + size) for start, size in zip(before, space, strict=True)]]
