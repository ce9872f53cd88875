"""Convolution in three directions."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from opmatrix.harness.model.arithmetic import cuts_operands
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Texture
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import (
    Attribute,
    Attrs,
    CannotInfer,
    Estimates,
    Op,
    Port,
    Shapes,
    product_declarations,
    rule,
)
from opmatrix.harness.ops.conv_products import Geometry
from opmatrix.harness.ops.independence import Independent
from opmatrix.harness.ops.windows import (
    PER_AXIS,
    WINDOW_ATTRIBUTES,
    WindowDoesNotFit,
    complete_padding,
    input_space,
    output_space,
    padding_cells,
    slack,
    sliding_axes,
)


def forward_shapes(node: Node) -> tuple[Shape, Shape, Shape]:
    """x, w and y of the forward problem, whichever the direction."""
    x, w, y = (node[port if port in node else f"d{port}"].shape for port in "xwy")
    return x, w, y


@rule("conv.rank")
def equal_ranks(node: Node) -> bool:
    """x, w and y have one rank, at least 3."""
    x, w, y = forward_shapes(node)
    return len(x) == len(w) == len(y) >= 3


@rule("conv.axes")
def one_entry_per_axis(node: Node) -> bool:
    """Stride, dilation and the paddings have one entry for each spatial axis."""
    return all(len(node.attrs[name]) == len(forward_shapes(node)[0]) - 2 for name in PER_AXIS)


@rule("conv.stride")
def positive_stride(node: Node) -> bool:
    """Strides are at least 1."""
    return min(node.attrs["stride"]) >= 1


@rule("conv.dilation")
def positive_dilation(node: Node) -> bool:
    """Dilations are at least 1."""
    return min(node.attrs["dilation"]) >= 1


@rule("conv.padding")
def no_negative_padding(node: Node) -> bool:
    """Padding is not negative."""
    return min(node.attrs["pre_padding"] + node.attrs["post_padding"]) >= 0


@rule("conv.groups")
def groups_divide(node: Node) -> bool:
    """C is groups times w[1], and K is a multiple of groups."""
    x, w, _ = forward_shapes(node)
    groups = node.attrs["groups"]
    return groups >= 1 and groups * w[1] == x[1] and w[0] % groups == 0


@rule("conv.window")
def filter_fits(node: Node) -> bool:
    """The dilated filter fits the padded input."""
    x, w, _ = forward_shapes(node)
    return min(slack(x[2:], w[2:], node.attrs)) >= 0


@rule("conv.output")
def output_matches(node: Node) -> bool:
    """y is [N, K, (in + pre + post - span) // stride + 1, ...], where span = dilation * (filter - 1) + 1."""
    x, w, y = forward_shapes(node)
    return y == (x[0], w[0], *output_space(x[2:], w[2:], node.attrs))


def flops(node: Node) -> int:
    _, w, y = forward_shapes(node)
    return 2 * math.prod(y) * math.prod(w[1:])


def is_depthwise(node: Node) -> bool:
    x, w, _ = forward_shapes(node)
    return node.attrs["groups"] == x[1] == w[0]


def is_pointwise(node: Node) -> bool:
    return all(taps == 1 for taps in forward_shapes(node)[1][2:])


def needs_uneven_padding(node: Node) -> bool:
    """Whether y would have another shape if `pre_padding` were on both sides."""
    x, w, y = forward_shapes(node)
    try:
        return y[2:] != output_space(x[2:], w[2:], {**node.attrs, "post_padding": node.attrs["pre_padding"]})
    except WindowDoesNotFit:
        return True


def _groups_class(node: Node) -> str:
    return "one" if node.attrs["groups"] == 1 else "several"


def _filters_of_a_group(node: Node) -> int:
    return int(forward_shapes(node)[1][0] // node.attrs["groups"])


def _in_groups(count: int) -> trait.Change:
    def grouped(node: Node) -> Attrs:
        x, w, _ = forward_shapes(node)
        return {"x[1]": count * x[1], "w[0]": count * w[0]}

    return grouped


class Convolution(Op):
    family = "conv"
    attributes = (
        *WINDOW_ATTRIBUTES,
        Attribute("groups", "int", "default C / w[1]", neutral=1),
        Attribute(
            "conv_mode",
            "enum",
            "`convolution` flips the filter",
            "cross_correlation",
            ("cross_correlation", "convolution"),
        ),
    )
    rules = (
        equal_ranks,
        one_entry_per_axis,
        positive_stride,
        positive_dilation,
        no_negative_padding,
        groups_divide,
        filter_fits,
        output_matches,
    )
    facts = {
        "flops": flops,
        "depthwise": is_depthwise,
        "pointwise": is_pointwise,
        "needs_uneven_padding": needs_uneven_padding,
    }

    def _given(self, shapes: Shapes) -> list[Shape | None]:
        return [shapes.get(self.aliases.get(port, port)) for port in "xwy"]

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        complete_padding(attrs)
        x, w, _ = self._given(shapes)
        if attrs["groups"] is None:
            attrs["groups"] = max(1, x[1] // w[1]) if x and w and len(x) > 1 < len(w) and w[1] > 0 else 1

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        x, w, y = self._given(shapes)
        if x and w:
            y = y or (x[0], w[0], *output_space(x[2:], w[2:], attrs))
        elif w and y:
            x = (y[0], w[1] * attrs["groups"], *input_space(y[2:], w[2:], attrs))
        elif x and y:
            w = (y[1], x[1] // attrs["groups"], *_only_filter(x[2:], y[2:], attrs))
        else:
            raise CannotInfer("give the shapes of x and w")
        return {self.aliases.get(port, port): shape for port, shape in zip("xwy", (x, w, y), strict=True)}

    def scratch_elements(self, node: Node) -> int:
        return padding_cells(forward_shapes(node)[0], node.attrs)

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        _, w, _ = forward_shapes(node)
        channels = [Independent({"w": 0, "y": 1}), Independent({"x": 1, "w": 1})]
        if node.attrs["groups"] > 1:
            channels = [Independent({"x": 1, "w": 0, "y": 1}, counted_by="groups")]
        return [Independent({"x": 0, "y": 0}), *channels, *sliding_axes(w[2:], node.attrs, ["x"], ["y"])]

    def declarations(self, node: Node) -> Collection[str]:
        first = next(iter(node.inputs))
        # With 16-bit operands, a transform's bound would also explain a dropped term.
        transforms = node[first].dtype == "fp32" and not is_pointwise(node) and set(node.attrs["stride"]) == {1}
        return (*product_declarations(node, first), *(("winograd",) if transforms else ()))

    def exact_limit(self, node: Node, declared: Collection[str]) -> float:
        is_cut_transform = "winograd" in declared and "winograd" in self.declarations(node) and cuts_operands(declared)
        return 200 if is_cut_transform else math.inf  # about 100 terms, among which that bound still shows one

    def terms(self, node: Node) -> int:
        """The number of products in one output element."""
        return math.prod(forward_shapes(node)[1][1:])

    def draw(self, node: Node, data: Draw) -> None:
        first, second = node.inputs
        data.centred(first, self.terms(node))
        data.centred(second)

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        (first, second), (output,) = node.inputs, node.outputs
        product = getattr(Geometry(*forward_shapes(node), node.attrs), self.name.removeprefix("conv_"))
        dtype = DTYPES[node[first].dtype]
        a, b = given[first], given[second]
        terms = self.terms(node)
        adjacent = node["w"].shape[1] if "y" in node else terms  # the channels of one tap
        result = arithmetic.contract(output, product, a, b, terms, dtype, adjacent)
        # Generated data are finite. Otherwise it matters whether the zeros around the other operand are multiplied.
        port = "w" if "w" in given else "dy"
        if given[port].texture == Texture.ANY and not (finite := np.isfinite(given[port].value)).all():
            cleaned = {**given, port: replace(given[port], value=np.where(finite, given[port].value, 0.0))}
            rest = arithmetic.contract("rest", product, cleaned[first], cleaned[second], terms, dtype, adjacent)
            other = given[first if port == second else second].value
            times = product if port == second else lambda left, right: product(right, left)
            skipping = rest.value + _nonfinite_part(times, other, given[port].value)
            spoiled = times(np.ones_like(other), 1.0 - finite).any(tuple(range(2, skipping.ndim)), keepdims=True)
            result.error = rest.error
            result.also += (skipping, np.where(spoiled & (output == "dx"), np.nan, skipping))
        return {output: result}

    def traits(self) -> trait.Traits:
        first, output = self.inputs[0].name, self.outputs[0].name
        per_group = {
            "power_of_two": [8, 16, 32],
            "one": [1],
            "multiple_of_8": [24],
            "unaligned": [2, 3, 6, 12],
            "one_over": [9, 17],
        }
        return trait.Traits(
            {},
            trait.rank(
                images={"x": [2, 16, 10, 16], "w": [16, 16, 3, 3]},
                lines={"x": [2, 16, 16], "w": [16, 16, 3]},
                volumes={"x": [2, 16, 9, 9, 16], "w": [16, 16, 3, 3, 3]},
            ),
            trait.dtype(first, **trait.narrow_products(self)),
            trait.size("batch", "x[0]", trait.BATCHES),
            # Channels and filters are those of one group, so the second classes of these three are depthwise.
            trait.size("channels", "w[1] x[1]", per_group).usually(4),
            trait.size("filters", "w[0]", per_group, _filters_of_a_group).usually(4),
            trait.Trait("groups", _groups_class, {"one": {}, "several": [*map(_in_groups, (2, 3, 4))]}),
            trait.size("width", "x[-1]", {"power_of_two": [16], "unaligned": [9, 11, 14]}),
            trait.size("filter", "w[2:]", trait.exactly(3, 1, 2, 5)).usually(4),
            *trait.windows(),
            trait.layout("x", "y"),
            trait.memory(first, output),
            trait.values("x" if self.name == "conv_wgrad" else first, "negative", "large_mean"),
            never=[{"dtype": "int8", "values": ["small", "nonfinite"]}],
        )


def _nonfinite_part(product: Callable[[Array, Array], Array], padded: Array, operand: Array) -> Array:
    """What the infinities and NaNs of `operand` add to each output, if taps on padding are skipped."""
    total: Array = np.zeros(())
    for factor, factors in ((1, padded > 0), (-1, padded < 0), (0, padded == 0)):
        for term, terms in ((np.inf, operand == np.inf), (-np.inf, operand == -np.inf), (np.nan, np.isnan(operand))):
            total = total + np.where(product(1.0 * factors, 1.0 * terms) > 0, factor * term, 0.0)
    return total


def _only_filter(space: Shape, output: Shape, attrs: Attrs) -> Shape:
    sizes = []
    for room, count, stride, dilation in zip(
        slack(space, (1,) * len(space), attrs), output, attrs["stride"], attrs["dilation"], strict=True
    ):
        steps, left = divmod(room - stride * (count - 1), dilation)
        if steps < 0 or left >= stride or (steps > 0 and left + dilation < stride):
            raise CannotInfer("x and y do not decide the filter's size; give the shape of w")
        sizes.append(steps + 1)
    return tuple(sizes)


class ConvFprop(Convolution):
    """Convolution over 1 or more spatial axes."""

    name = "conv_fprop"
    inputs = (Port("x", "[N, C, ...]"), Port("w", "[K, C / groups, ...]"))
    outputs = (Port("y", "[N, K, ...]"),)


class ConvDgrad(Convolution):
    """The gradient of a convolution with respect to its input."""

    name = "conv_dgrad"
    inputs = (Port("dy", "[N, K, ...]"), Port("w", "[K, C / groups, ...]"))
    outputs = (Port("dx", "[N, C, ...]"),)
    aliases = {"x": "dx", "y": "dy"}

    def terms(self, node: Node) -> int:
        w = node["w"].shape
        return w[0] // node.attrs["groups"] * math.prod(w[2:])


class ConvWgrad(Convolution):
    """The gradient of a convolution with respect to its filter."""

    name = "conv_wgrad"
    inputs = (Port("dy", "[N, K, ...]"), Port("x", "[N, C, ...]"))
    outputs = (Port("dw", "[K, C / groups, ...]"),)
    aliases = {"w": "dw", "y": "dy"}

    def terms(self, node: Node) -> int:
        return node["dy"].size // node["dy"].shape[1]
