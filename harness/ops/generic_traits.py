"""The traits of an op that states none, such as one defined by a formula."""

from opmatrix.harness.model.graph import Node
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import OPS


def generic_traits(sample: trait.Settings, node: Node) -> trait.Traits:
    """`node` is the problem that `sample` states."""
    op, first, output = OPS[node.op], next(iter(node.inputs)), next(iter(node.outputs))
    data = next((port for port, each in node.inputs.items() if op.port(port).dtype is None and not each.value), None)
    return trait.Traits(
        sample,
        trait.dtype(data) if data else None,
        _size("width", -1, trait.TAILS | trait.LONG, sample, node),
        _size("rows", -2, trait.ROWS, sample, node),
        *(trait.choices(op, each.name) for each in op.attributes if each.kind in ("bool", "enum")),
        *(trait.optional(op, port.name) for port in op.inputs),
        trait.layout(first, output),
        trait.memory(first, output),
        trait.values(data, "large_mean") if data else None,
    )


def _size(name: str, axis: int, classes: trait.Sizes, sample: trait.Settings, node: Node) -> trait.Trait | None:
    """Of one axis of the first input. Equal sizes in the sample's other shapes change with it."""
    aliases, (first, tensor) = OPS[node.op].aliases, next(iter(node.inputs.items()))
    if len(tensor.shape) < -axis:
        return None
    shapes = {key: shape for key, shape in sample.items() if aliases.get(key, key) in node and type(shape) is list}

    def is_tied(key: str, at: int) -> bool:
        shape = shapes[key]
        if aliases.get(key, key) == first or tuple(shape) == tensor.shape:
            return at == len(shape) + axis
        return shape[at] == tensor.shape[axis] and (axis == -1 or shape[at] != tensor.shape[-1])

    places = " ".join(f"{key}[{at}]" for key in shapes for at in range(len(shapes[key])) if is_tied(key, at))
    return trait.size(name, places, classes, lambda each: (1, *each[first].shape)[axis]) if places else None
