"""Parts of triggers that several reports share."""

import math
from collections.abc import Sequence

from opmatrix.harness.model.graph import Graph, Node, Shape, Tensor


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


def is_channels_last(x: Tensor) -> bool:
    return x.strides[1] == 1 < x.shape[1] and not is_row_major(x)


def product_sizes(node: Node) -> Shape:
    """M, N and K. A report that counts in columns has its m and n swapped here."""
    return (*node["c"].shape[-2:], node["a"].shape[-1])


def is_one_plain_product(node: Node) -> bool:
    return math.prod(node["c"].shape[:-2]) == 1 and all(map(is_row_major, node.ports.values()))


def taps(node: Node) -> Shape:
    return node["w" if "w" in node else "dw"].shape[2:]


def queries(node: Node) -> int:
    return node["q"].shape[2]


def keys(node: Node) -> int:
    return node["k"].shape[2]


def is_causal(node: Node) -> bool:
    return bool(node.attrs["causal_mask"] or node.attrs["causal_mask_bottom_right"])


def hides_nothing(node: Node) -> bool:
    bounds = {node.attrs["left_bound"], node.attrs["right_bound"]}
    return not (is_causal(node) or "attn_mask" in node or "seq_len_q" in node) and bounds <= {None, -1}


def producers(graph: Graph, op: str) -> list[Node]:
    """The nodes whose outputs a node of this op reads."""
    read = {tensor.name for node in graph.nodes if node.op == op for tensor in node.inputs.values()}
    return [node for node in graph.nodes if any(tensor.name in read for tensor in node.outputs.values())]
