"""Layout names, the order of axes that each stands for, and strides."""

from collections.abc import Iterable, Sequence
from itertools import permutations

from opmatrix.harness.model.graph import Shape, Tensor

ANY_RANK = ("channels_first", "channels_last")
USUAL_NAMES = (*ANY_RANK, "ncl", "nlc", "nchw", "nhwc", "ncdhw", "ndhwc", "bhsd", "bshd")
_LOGICAL_ORDERS = ("nc", "ncl", "ncw", "nchw", "ncdhw", "bhsd")

Layout = str | Shape  # one of ANY_RANK, or axes from outermost to innermost


def parse_layout(written: object) -> Layout | None:
    if isinstance(written, list):
        is_order = all(type(axis) is int for axis in written) and sorted(written) == list(range(len(written)))
        return tuple(written) if is_order else None
    letters = str(written).lower()
    if letters in ANY_RANK:
        return letters
    for logical in _LOGICAL_ORDERS:
        if sorted(letters) == sorted(logical):
            return tuple(logical.index(letter) for letter in letters)
    return None


def axis_order(layout: Layout, rank: int) -> Shape:
    """Axes from outermost to innermost. An order for another rank leaves the tensor row-major."""
    if layout == "channels_last" and rank > 2:
        return (0, *range(2, rank), 1)
    if isinstance(layout, tuple) and len(layout) == rank:
        return layout
    return tuple(range(rank))


def packed_strides(shape: Sequence[int], layout: Layout = "channels_first") -> Shape:
    strides = [0] * len(shape)
    step = 1
    for axis in reversed(axis_order(layout, len(shape))):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


def is_packed_as(shape: Shape, strides: Shape, layout: Layout) -> bool:
    """The strides of size-1 axes mean nothing, so they are not compared."""
    wanted = packed_strides(shape, layout)
    return all(size == 1 or got == want for size, got, want in zip(shape, strides, wanted, strict=True))


def have_mixed_layouts(tensors: Iterable[Tensor]) -> bool:
    """Whether two tensors of one rank store two axes in opposite orders. An axis of size 1 or stride 0 has no place."""
    nested = {
        (len(tensor.shape), outer, inner)
        for tensor in tensors
        for outer, inner in permutations((axis for axis, size in enumerate(tensor.shape) if size > 1), 2)
        if tensor.strides[outer] > tensor.strides[inner] > 0
    }
    return any((rank, inner, outer) in nested for rank, outer, inner in nested)


def overlaps(shape: Shape, strides: Shape) -> bool:
    """Whether the axes fail to nest, so that two elements may share an address."""
    reach = 1
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1:
            if stride < reach:
                return True
            reach += (size - 1) * stride
    return False


def layout_name(written: object, rank: int) -> str:
    """The name in results: letters wherever the rank has them, so that one layout has one name."""
    layout = parse_layout(written) or "channels_first"
    if isinstance(written, str) and written.lower() not in ANY_RANK:
        return written.lower().replace("w", "l") if len(written) == 3 else written.lower()
    logical = {2: "nc", 3: "ncl", 4: "nchw", 5: "ncdhw"}.get(rank)
    if logical:
        return "".join(logical[axis] for axis in axis_order(layout, rank))
    return layout if isinstance(layout, str) else ",".join(map(str, layout))
