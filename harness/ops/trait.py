"""Traits: the properties of a problem on which kernels branch, each with its classes. See docs/coverage.md.

An op's `traits` method builds its statement from the functions here. The ids of generated cases depend on the order of
its traits and on the usual classes of each, so a new class goes last and is not a usual one.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from opmatrix.harness.model.dtypes import DTYPES
from opmatrix.harness.model.graph import Node, Tensor
from opmatrix.harness.ops.base import OPS, Op

Settings = Mapping[str, Any]
# What puts a problem in a class. Besides a case's settings it may set one size, "x[-1]", or several, "x[2:]".
Change = Settings | Callable[[Node], Settings]
Classes = Mapping[str, Change | Sequence[Change]]  # where a class has several examples, each case takes one


class Trait(NamedTuple):
    name: str
    of: Callable[[Node], str | None]  # the class that a problem is in
    classes: Classes
    usual: int = 2  # how many of the first classes fill the rest of a generated case

    def usually(self, count: int) -> "Trait":
        """The usual classes are those that nearly every library takes."""
        return self._replace(usual=count)

    def examples(self, name: str) -> Sequence[Change]:
        own = self.classes[name]
        return own if isinstance(own, Sequence) else [own]


class Traits:
    def __init__(self, sample: Settings, *traits: Trait | None, never: Sequence[Settings] = ()) -> None:
        """Generated cases start from `sample`. `never` has classes that cannot meet, written as for `exclude`."""
        self.sample, self.traits, self.never = sample, [trait for trait in traits if trait], never


def tensor(node: Node, port: str) -> Tensor:
    """By the forward problem's name, whichever the direction."""
    return node[port if port in node else OPS[node.op].aliases[port]]


# A size is in the first of these that its trait has.
_SIZE_CLASSES: dict[str, Callable[[int], bool]] = {
    "one": lambda size: size == 1,
    "long": lambda size: size > 4096,
    "whole_tiles": lambda size: size % 128 == 0,
    "half_a_tile": lambda size: size % 128 == 64,
    "power_of_two": lambda size: size >= 4 and size.bit_count() == 1,
    "one_over": lambda size: size > 8 and (size - 1).bit_count() == 1,
    "one_under": lambda size: size > 6 and (size + 1).bit_count() == 1,
    "multiple_of_8": lambda size: size % 8 == 0,
    "unaligned": lambda size: size % 8 != 0,
    "several": lambda size: size > 1,
}


Sizes = Mapping[str, Sequence[int]]  # the examples of each class


def exactly(*sizes: int) -> Sizes:
    """A class for each of these sizes."""
    return {str(size): [size] for size in sizes}


BATCHES = {"several": [2, 3], "one": [1]}
TAILS = {
    "power_of_two": [16, 32, 64],
    "multiple_of_8": [24, 40, 48, 72],
    "unaligned": [6, 12, 19, 22, 50],
    "one": [1],
    "one_over": [17, 33, 65],
    "one_under": [15, 31, 63],
}
LONG = {"long": [4104, 4099, 4224]}
ROWS = {"power_of_two": [4, 8, 16], "unaligned": [2, 3, 5, 10], "one": [1], "one_over": [9, 17, 33]}
IMAGE_WIDTHS = {"power_of_two": [4, 8, 16], "unaligned": [3, 7, 14], "one_over": [9, 17, 33]}
CHANNELS = {"power_of_two": [4, 8, 16], "unaligned": [2, 3, 6, 10], "one": [1], "one_over": [9, 17, 33]}
WIDTHS = {
    "power_of_two": [8, 16, 32, 64],
    "whole_tiles": [128, 256, 384, 512, 768, 1024, 1536, 2048],
    "multiple_of_8": [24, 40, 72, 136, 200, 520, 1000],
    "unaligned": [6, 12, 22, 100, 197, 300, 1030],
    "one_over": [17, 33, 65, 129, 257, 513, 1025],
    "one_under": [15, 31, 63, 127, 255, 511, 1023],
    "one": [1],
    **LONG,
}


def size(name: str, places: str, classes: Sizes, of: Callable[[Node], int] | None = None) -> Trait:
    """Generated cases take an example's size in all of `places`. The first place is read, unless `of`."""
    port, _, axis = places.split()[0].rstrip(":]").partition("[")

    def class_of(node: Node) -> str | None:
        shape = tensor(node, port).shape
        if of is None and not -len(shape) <= int(axis) < len(shape):
            return None
        number = of(node) if of else shape[int(axis)]
        fitting = (name for name, fits in _SIZE_CLASSES.items() if fits(number))
        return next((name for name in (str(number), *fitting) if name in classes), None)

    changes = {name: [dict.fromkeys(places.split(), each) for each in sizes] for name, sizes in classes.items()}
    return Trait(name, class_of, changes)


# One element has no layout and no gaps.
ONE_ELEMENT = (
    {"rows": "one", "width": "one", "layout": ["channels_last", "mixed"]},
    {"rows": "one", "width": "one", "memory": "strided"},
)


def rows_and_width(port: str, row: Callable[[Node], Sequence[int]]) -> tuple[Trait, Trait]:
    """For an op that works row by row. `row` gives the shape of one. Generated cases are [1, rows, width]."""
    return (
        size("rows", f"{port}[-2]", ROWS, lambda node: tensor(node, port).size // math.prod(row(node))).usually(4),
        size("width", f"{port}[-1]", WIDTHS, lambda node: math.prod(row(node))).usually(6),
    )


def along_an_axis(port: str) -> tuple[Trait, ...]:
    """The same, where the attribute `axis` says which way the rows lie."""

    def class_of(node: Node) -> str:
        return "last" if node.attrs["axis"] == len(tensor(node, port).shape) - 1 else "inner"

    def transposed(node: Node) -> Settings:
        batch, rows, width = tensor(node, port).shape
        return {port: [batch, width, rows], "axis": 1}

    sizes = rows_and_width(port, lambda node: [tensor(node, port).shape[node.attrs["axis"]]])
    return (*sizes, Trait("axis", class_of, {"last": {}, "inner": transposed}))


def windows() -> tuple[Trait, ...]:
    """For an op that slides a window."""

    def padding(node: Node) -> str:
        before, after = node.attrs["pre_padding"], node.attrs["post_padding"]
        return "asymmetric" if before != after else "symmetric" if any(before) else "none"

    one_side = [{"post_padding": 1}, {"pre_padding": 1}]
    return (
        option("stride", one={}, more=[{"stride": 2}, {"stride": 2}, {"stride": 3}]),
        option("dilation", one={}, more={"dilation": 2}).usually(1),
        Trait("padding", padding, {"none": {}, "symmetric": {"padding": 1}, "asymmetric": one_side}),
    )


def rank(**classes: Settings) -> Trait:
    """Each class gives the shapes anew, so this goes before the sizes."""
    port = next(iter(next(iter(classes.values()))))
    names = {len(shapes[port]): name for name, shapes in classes.items()}
    return Trait("rank", lambda node: names.get(len(tensor(node, port).shape)), classes, usual=1)


def option(name: str, **classes: Settings | list[Settings]) -> Trait:
    """A problem is in the last class whose ports and attributes it has. Any number that has an effect will do."""

    def has(node: Node, key: str, value: Any) -> bool:
        if key not in node.attrs:
            return (key in node) == (value is not None)
        if isinstance(value, bool | str):
            return bool(node.attrs[key] == value)
        neutral, actual = OPS[node.op].attribute(key).neutral, node.attrs[key]
        return any(each not in (None, neutral) for each in (actual if isinstance(actual, tuple) else [actual]))

    first = {name: each[0] if isinstance(each, list) else each for name, each in classes.items()}

    def class_of(node: Node) -> str | None:
        fitting = (name for name in reversed(first) if all(has(node, *each) for each in first[name].items()))
        return next(fitting, None)

    return Trait(name, class_of, classes)


def choices(op: Op, name: str, *usual: str) -> Trait:
    """Each value of a bool or enum attribute, with the usual ones or the default first."""
    attribute = op.attribute(name)
    values = (*usual, attribute.default, *(attribute.choices or (False, True)))
    return option(name, **{str(value).lower(): {name: value} for value in values if value is not None})


def optional(op: Op, *ports: str) -> Trait | None:
    """Ports that come together, if this op may go without them."""
    if not any(port.name == ports[0] and port.optional for port in (*op.inputs, *op.outputs)):
        return None
    return option(ports[0], absent=dict.fromkeys(ports), present=dict.fromkeys(ports, "auto"))


def _fp64(node: Node) -> Settings:
    fixed = (port for port in node.ports if OPS[node.op].port(port).dtype == "fp32")
    return {"dtype": "fp64", "compute_dtype": "io"} | {f"{port}.dtype": "io" for port in fixed}


def dtype(port: str, **further: Change | Sequence[Change]) -> Trait:
    """The type of this port. The 8-bit floats are one class."""
    usual = {name: {"dtype": name} for name in ("bf16", "fp32", "fp16")}
    classes: Classes = {**usual, "fp64": _fp64, **further}
    return Trait("dtype", lambda node: tensor(node, port).dtype.partition("_")[0], classes, len(usual))


def type_of(name: str, port: str, *types: str) -> Trait:
    """For a port that has a type of its own."""
    return Trait(name, lambda node: node[port].dtype, {each: {f"{port}.dtype": each} for each in types})


def narrow_products(op: Op) -> Classes:
    """Further types for a sum of products."""
    output = f"{op.outputs[0].name}.dtype"
    return {
        "fp8": [{"dtype": "fp8_e4m3", output: "bf16"}, {"dtype": "fp8_e4m3", output: "fp32"}],
        "int8": {"dtype": "int8", "compute_dtype": "int32", output: "int32"},
    }


def _is_swapped(tensor: Tensor, axis: int) -> bool:
    """Whether this axis lies inside the next in memory, as channels do in NHWC and heads in BSHD."""
    if len(tensor.shape) < (axis + 2 if axis >= 0 else -axis):
        return False
    own, following = tensor.strides[axis], tensor.strides[axis + 1]
    return own < following or (own == following and tensor.shape[axis + 1] > 1)


def layout(*ports: str, usual: str = "channels_first", other: str = "channels_last") -> Trait:
    """That of these ports, which have one rank."""

    def class_of(node: Node) -> str:
        swapped = [_is_swapped(tensor(node, port), 1) for port in ports]
        return other if all(swapped) else "mixed" if any(swapped) else usual

    mixed = {"mixed": {"layout": usual, f"{ports[0]}.layout": other}} if ports[1:] else {}
    return Trait("layout", class_of, {usual: {"layout": usual}, other: {"layout": other}, **mixed})


def order(port: str) -> Trait:
    """That of one port's matrices, which have a batch axis in generated cases."""
    classes = {"rows": {f"{port}.layout": "channels_first"}, "columns": {f"{port}.layout": "channels_last"}}
    return Trait(f"{port}_by", lambda node: "columns" if _is_swapped(tensor(node, port), -2) else "rows", classes)


def _with_gaps(tensor: Tensor) -> list[int]:
    """Strides that leave a gap after each row, or in a tensor of one row, after each element."""
    is_one_row = max(tensor.shape) == tensor.size
    return [1 if each == 1 and not is_one_row else 2 * each for each in tensor.strides]


def memory(*ports: str) -> Trait:
    """Generated cases place these ports oddly, but any tensor counts."""

    def class_of(node: Node) -> str:
        if any(each.offset * DTYPES[each.dtype].bits % 128 for each in node.ports.values()):
            return "unaligned"
        return "packed" if all(each.packed for each in node.ports.values()) else "strided"

    def strided(node: Node) -> Settings:
        return {f"{port}.strides": _with_gaps(tensor(node, port)) for port in ports}

    def unaligned(node: Node) -> Settings:
        return {f"{port}.offset": 1 if DTYPES[tensor(node, port).dtype].bits >= 8 else 4 for port in ports}

    return Trait("memory", class_of, {"packed": {}, "strided": strided, "unaligned": unaligned}, usual=1)


def filled_range(tensor: Tensor) -> tuple[float, float] | None:
    """The least and the greatest finite value that its fill gives most elements, if that is known."""
    if tensor.fill is None or tensor.fill.kind in ("", "file"):
        return None
    if tensor.fill.kind == "normal":
        mean, deviation = tensor.fill.arguments
        return mean - 3 * deviation, mean + 3 * deviation
    finite = [each for each in tensor.fill.arguments if math.isfinite(each)]
    return (min(finite), max(finite)) if finite else None


def has_nonfinite(node: Node) -> bool:
    fills = [each.fill for each in node.inputs.values() if each.fill and each.fill.kind != "file"]
    return not all(math.isfinite(each) for fill in fills for each in (*fill.arguments, *dict(fill.at).values()))


def nonfinite(port: str, value: float = math.nan) -> Settings:
    return {f"{port}.fill": {"at": [[0, value], [-1, value]]}}


def _limits(tensor: Tensor) -> tuple[float, float]:
    """The sizes whose squares leave its type's range, but no further out than fp32 arithmetic can cube them."""
    own = DTYPES[tensor.dtype]
    return max(math.sqrt(own.tiny), 1e-12), min(math.sqrt(own.max), 1e12)


def values(port: str, *without: str) -> Trait:
    """The data of this input. With a mean 30 times its range, a variance from raw moments cancels."""

    def class_of(node: Node) -> str:
        if has_nonfinite(node):
            return "nonfinite"
        if (reach := filled_range(node[port])) is None:
            return "generated"
        (low, high), (small, large) = reach, _limits(node[port])
        peak = max(-low, high)
        fitting = {
            "large_mean": 0 < 30 * (high - low) <= peak,
            "large": peak >= large,
            "small": 0 < peak <= small,
            "positive": low > 0,
            "negative": high < 0,
        }
        return next((name for name, fits in fitting.items() if fits and name not in without), "generated")

    def uniform(low: float, high: float) -> Settings:
        return {f"{port}.fill": {"uniform": [low, high]}}

    def around_zero(reach: float) -> Settings:
        return uniform(-(rounded := float(f"{reach:.2g}")), rounded)

    classes: Classes = {
        "generated": {},
        "positive": uniform(0.5, 1),
        "negative": uniform(-4, -2),
        "large": lambda node: around_zero(4 * _limits(node[port])[1]),
        "small": lambda node: around_zero(_limits(node[port])[0] / 2),
        "large_mean": uniform(98.5, 101.5),
        "nonfinite": nonfinite(port),
    }
    return Trait("values", class_of, {name: change for name, change in classes.items() if name not in without})


def logits(port: str) -> Trait:
    """The data of an input whose exponentials are summed."""

    def class_of(node: Node) -> str:
        low, high = filled_range(node[port]) or (0, 0)
        return "nonfinite" if has_nonfinite(node) else exponent_class(low, high)

    fills = {"far_below": [-122, -112], "far_above": [112, 122]}
    classes = {name: {f"{port}.fill": {"uniform": reach}} for name, reach in fills.items()}
    special = [nonfinite(port), nonfinite(port, -math.inf)]
    return Trait("values", class_of, {"generated": {}, **classes, "nonfinite": special}, usual=3)


def exponent_class(low: float, high: float) -> str:
    """Whether exponentials of numbers in this range all vanish or all overflow in fp32."""
    return "far_below" if high < -89 else "far_above" if low > 89 else "generated"
