"""Batched matrix products."""

from collections.abc import Collection, Iterable
from itertools import zip_longest

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Attrs, CannotInfer, Estimates, Op, Port, Shapes, product_declarations, rule
from opmatrix.harness.ops.independence import Independent, each_of


def _batch_pairs(a: Shape, b: Shape) -> list[tuple[int, int]]:
    return list(zip_longest(reversed(a[:-2]), reversed(b[:-2]), fillvalue=1))[::-1]


def _product_shape(a: Shape, b: Shape) -> Shape:
    return (*(max(pair) if all(pair) else 0 for pair in _batch_pairs(a, b)), a[-2], b[-1])


@rule("matmul.rank")
def equal_ranks(node: Node) -> bool:
    """a and b have one rank, at least 2."""
    return len(node["a"].shape) == len(node["b"].shape) >= 2


@rule("matmul.inner")
def inner_sizes_agree(node: Node) -> bool:
    """a has as many columns as b has rows."""
    return node["a"].shape[-1] == node["b"].shape[-2]


@rule("matmul.batch")
def batches_divide(node: Node) -> bool:
    """On each batch axis, one size divides the other."""
    pairs = _batch_pairs(node["a"].shape, node["b"].shape)
    return all(max(pair) % min(pair) == 0 if all(pair) else max(pair) <= 1 for pair in pairs)


@rule("matmul.output")
def output_matches(node: Node) -> bool:
    """c is [..., M, N], with the larger size on each batch axis."""
    return node["c"].shape == _product_shape(node["a"].shape, node["b"].shape)


def _batch_class(node: Node) -> str:
    pairs = _batch_pairs(node["a"].shape, node["b"].shape)
    return "broadcast" if any(a != b for a, b in pairs) else "several" if any(a > 1 for a, _ in pairs) else "one"


class Matmul(Op):
    """c = a @ b. On a batch axis, each matrix of the smaller side serves a run of consecutive ones of the larger."""

    name = "matmul"
    family = "matmul"
    inputs = (Port("a", "[..., M, K]"), Port("b", "[..., K, N]"))
    outputs = (Port("c", "[..., M, N]"),)
    rules = (equal_ranks, inner_sizes_agree, batches_divide, output_matches)
    facts = {"flops": lambda node: 2 * node["c"].size * node["a"].shape[-1]}

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        if "a" not in shapes or "b" not in shapes:
            raise CannotInfer("give the shapes of a and b")
        return {"c": _product_shape(shapes["a"], shapes["b"])}

    def declarations(self, node: Node) -> Collection[str]:
        return product_declarations(node, "a")

    def draw(self, node: Node, data: Draw) -> None:
        data.centred("a", node["a"].shape[-1])
        data.centred("b")

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        def repeated(operand: Array) -> Array:
            for axis in range(-operand.ndim, -2):
                if 1 < operand.shape[axis] < (size := node["c"].shape[axis]):
                    operand = np.repeat(operand, size // operand.shape[axis], axis)
            return operand

        def product(a: Array, b: Array) -> Array:
            return repeated(a) @ repeated(b)

        terms, dtype = node["a"].shape[-1], DTYPES[node["a"].dtype]
        return {"c": arithmetic.contract("c", product, given["a"], given["b"], terms, dtype)}

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        batches = each_of(range(-len(node["c"].shape), -2), "abc")
        return [*batches, *each_of([-2], "ac"), *each_of([-1], "bc")]

    def traits(self) -> trait.Traits:
        tails = {**trait.TAILS, "whole_tiles": [128]}
        batches = {"one": {}, "several": {"a[0]": 3, "b[0]": 3}, "broadcast": {"a[0]": 3}}
        return trait.Traits(
            {"a": [1, 32, 32], "b": [1, 32, 32]},
            trait.dtype("a", **trait.narrow_products(self)),
            trait.size("depth", "a[-1] b[-2]", tails | trait.LONG).usually(3),
            trait.size("columns", "b[-1]", tails).usually(4),
            trait.size("rows", "a[-2]", tails).usually(4),
            trait.Trait("batch", _batch_class, batches, usual=3),
            *map(trait.order, "abc"),
            trait.memory("a", "b", "c"),
            trait.values("a", "negative", "large_mean"),
            never=[
                # One element has no order.
                {"rows": "one", "depth": "one", "a_by": "columns"},
                {"depth": "one", "columns": "one", "b_by": "columns"},
                {"rows": "one", "columns": "one", "c_by": "columns"},
                {"dtype": "int8", "values": ["small", "nonfinite"]},
            ],
        )
