"""Parts of triggers that several reports share."""

import math
from collections.abc import Sequence

from opmatrix.harness.model.graph import Graph, Node, Tensor


def like(sizes: Sequence[int], *reported: int) -> bool:
    """The class of a shape that was reported with no rule.

    A size of 1 stays 1, and an odd one odd. Any other keeps its factors of 2, up to 32. Each is at least half as large.
    """

    def is_like(size: int, given: int) -> bool:
        if given % 2:
            return size % 2 == 1 and 2 * size >= given and (size == 1) == (given == 1)
        return size % math.gcd(given, 32) == 0 and 2 * size >= given

    return len(sizes) == len(reported) and all(map(is_like, sizes, reported))


def is_row_major(tensor: Tensor) -> bool:
    strides = [stride for size, stride in zip(tensor.shape, tensor.strides, strict=True) if size > 1]
    return tensor.packed and strides == sorted(strides, reverse=True)


def producers(graph: Graph, op: str) -> list[Node]:
    """The nodes whose outputs a node of this op reads."""
    read = {tensor.name for node in graph.nodes if node.op == op for tensor in node.inputs.values()}
    return [node for node in graph.nodes if any(tensor.name in read for tensor in node.outputs.values())]
