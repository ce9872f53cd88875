"""The matrix products of a mixture of experts: each run of rows is multiplied by its own expert's weights."""

from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import (
    Attribute,
    Attrs,
    Estimates,
    Op,
    Port,
    Shapes,
    first_given,
    product_declarations,
    rule,
)
from opmatrix.harness.ops.independence import Independent
from opmatrix.harness.ops.indices import all_within, are_integers, fixed_values, uneven_starts

ROUTING = {"none": (), "gather": ("token_index",), "scatter": ("token_index", "token_ks")}

TOKEN = Port("token", "[1, T, K]")
OFFSETS = Port("first_token_offset", "[G, 1, 1]: the first row of each group", dtype="int32", role="index")


def _weight(node: Node) -> Shape:
    return node["weight" if "weight" in node else "dweight"].shape


def _rows(node: Node) -> int:
    """How many are multiplied."""
    return node["token_index" if node.attrs.get("mode") == "gather" else "token"].shape[1]


def _groups(starts: Array, rows: int) -> Iterator[tuple[int, slice]]:
    """Those that have rows."""
    for group, (start, end) in enumerate(pairwise([*starts.ravel().astype(np.int64).tolist(), rows])):
        if start < end:
            yield group, slice(start, end)


@rule("moe.rank")
def ranks_are_three(node: Node) -> bool:
    """Every tensor has rank 3, and token is [1, T, K]."""
    return all(len(tensor.shape) == 3 for tensor in node.ports.values()) and node["token"].shape[0] == 1


@rule("moe.inner")
def inner_sizes_agree(node: Node) -> bool:
    """token has as many columns as each expert's weights have rows."""
    return node["token"].shape[2] == _weight(node)[1]


@rule("moe.groups")
def groups_for_each_expert(node: Node) -> bool:
    """first_token_offset is [G, 1, 1] of an integer type. G is a multiple of E, and in the gradient it is E."""
    groups, experts = node["first_token_offset"].shape[0], _weight(node)[0]
    fits = groups % experts == 0 if "weight" in node else groups == experts
    return fits and node["first_token_offset"].size == groups and are_integers(node, "first_token_offset")


@rule("moe.routing")
def routing_fits_the_mode(node: Node) -> bool:
    """`gather` has token_index, and `scatter` has token_ks too: integers, [1, R, 1]. In `scatter`, R is T."""
    ports = ROUTING[node.attrs["mode"]]
    if ports != tuple(port for port in ROUTING["scatter"] if port in node):
        return False
    return are_integers(node, *ports) and all(node[port].shape == (1, _rows(node), 1) for port in ports)


@rule("moe.top_k")
def top_k_fits(node: Node) -> bool:
    """In `scatter`, top_k is from 1 to E, and divides T."""
    top_k = node.attrs["top_k"]
    return node.attrs["mode"] != "scatter" or (1 <= top_k <= _weight(node)[0] and _rows(node) % top_k == 0)


@rule("moe.output")
def output_matches(node: Node) -> bool:
    """output, or its gradient, is [1, R, N]."""
    return node["output" if "output" in node else "doutput"].shape == (1, _rows(node), _weight(node)[2])


@rule("moe.offsets")
def offsets_ascend(node: Node) -> bool:
    """The offsets start at 0, never fall, and do not pass R. A fill must give them all."""
    offsets = fixed_values(node["first_token_offset"])
    if offsets is None:
        return node["first_token_offset"].fill is None
    return bool(offsets.flat[0] == 0 and (np.diff(offsets.ravel(), append=_rows(node)) >= 0).all())


@rule("moe.range")
def routes_exist(node: Node) -> bool:
    """`gather` reads rows of token. `scatter` writes each row of output once, and a fill must give every route."""
    if node.attrs["mode"] != "scatter":
        return all_within(node, "token_index", 0, node["token"].shape[1] - 1)
    index, ks = (fixed_values(node[port]) for port in ROUTING["scatter"])
    if index is None or ks is None:
        return node["token_index"].fill is None and node["token_ks"].fill is None
    targets = np.sort(index * node.attrs["top_k"] + ks, None)
    return all_within(node, "token_ks", 0, node.attrs["top_k"] - 1) and np.array_equal(targets, np.arange(index.size))


class MoeOp(Op):
    family = "moe_grouped_matmul"

    def declarations(self, node: Node) -> Collection[str]:
        return product_declarations(node, "token")

    def draw_offsets(self, node: Node, data: Draw) -> None:
        data.indices("first_token_offset", lambda rng, shape: uneven_starts(rng, shape[0], _rows(node)).reshape(shape))

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return [Independent({"weight": 2, "output": 2}), Independent({"token": 2, "weight": 1})]

    def traits(self) -> trait.Traits:
        tails = {name: trait.TAILS[name] for name in ("power_of_two", "multiple_of_8", "unaligned", "one_over")}
        tokens = {"power_of_two": [16, 64], "unaligned": [6, 47, 100], "one": [1], "one_over": [33, 129]}
        routed = trait.option("mode", none={}, gather={"mode": "gather"}, scatter={"mode": "scatter"})
        return trait.Traits(
            {"token": [1, 64, 32], "weight": [4, 32, 32]},
            trait.dtype("token"),
            None if self.is_backward else routed.usually(1),
            trait.size("tokens", "token[1]", tokens).usually(4),
            trait.size("experts", "weight[0]", {"power_of_two": [4, 8], "unaligned": [2, 3, 5], "one": [1]}).usually(3),
            trait.size("depth", "token[2] weight[1]", tails | {"long": [4104]}),
            trait.size("columns", "weight[2]", tails),
            trait.order("weight"),
            trait.memory("token", "weight", "output"),
            trait.values("token", "negative", "large_mean"),
        )


class MoeGroupedMatmul(MoeOp):
    """Group g is the rows from its offset to the next, or to the end. They are multiplied by weight[g % E]."""

    name = "moe_grouped_matmul"
    inputs = (
        TOKEN,
        Port("weight", "[E, K, N]"),
        OFFSETS,
        Port("token_index", "[1, R, 1]: the token of each row", True, "int32", role="index"),
        Port("token_ks", "[1, R, 1]: which of its token's top_k experts the row is for", True, "int32", role="index"),
    )
    outputs = (Port("output", "[1, R, N], where R is T unless the mode is `gather`"),)
    attributes = (
        Attribute(
            "mode",
            "enum",
            "`gather` reads row r from token_index[r]; `scatter` writes it to token_index[r] * top_k + token_ks[r]",
            "none",
            tuple(ROUTING),
        ),
        Attribute("top_k", "int", "in `scatter`, how many experts each token goes to", 1),
    )
    rules = (
        ranks_are_three,
        inner_sizes_agree,
        groups_for_each_expert,
        routing_fits_the_mode,
        top_k_fits,
        output_matches,
        offsets_ascend,
        routes_exist,
    )

    def implied_ports(self, attrs: Attrs) -> Collection[str]:
        return ROUTING[attrs["mode"]]

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        token, weight = first_given(shapes, "token"), first_given(shapes, "weight")
        rows = shapes.get("token_index", token)[1] if attrs["mode"] == "gather" else token[1]
        routes = dict.fromkeys(ROUTING["scatter"], (1, rows, 1))
        return {"first_token_offset": (weight[0], 1, 1), "output": (1, rows, weight[2]), **routes}

    def draw(self, node: Node, data: Draw) -> None:
        (_, tokens, inner), experts, rows = node["token"].shape, node["weight"].shape[0], _rows(node)
        self.draw_offsets(node, data)
        data.centred("token", inner)
        data.centred("weight")
        if node.attrs["mode"] == "scatter":
            index, ks = np.divmod(data.rng("token_index").permutation(rows), node.attrs["top_k"])
            data.indices("token_index", lambda rng, shape: index.reshape(shape))
            data.indices("token_ks", lambda rng, shape: ks.reshape(shape))
        elif node.attrs["mode"] == "gather":
            data.indices("token_index", lambda rng, shape: rng.integers(tokens, size=shape))
            data.unread("token", ~np.isin(np.arange(tokens), data["token_index"].value)[:, None])
        used = [group % experts for group, _ in _groups(data["first_token_offset"].value, rows)]
        data.unread("weight", ~np.isin(np.arange(experts), used)[:, None, None])

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        (experts, inner, columns), rows, mode = node["weight"].shape, _rows(node), node.attrs["mode"]
        routes = [given[port].value.ravel().astype(np.int64) for port in ROUTING[mode]]
        sources = routes[0] if mode == "gather" else np.arange(rows)
        targets = routes[0] * node.attrs["top_k"] + routes[1] if mode == "scatter" else np.arange(rows)

        def product(token: Array, weight: Array) -> Array:
            output = np.zeros((1, rows, columns))
            for group, run in _groups(given["first_token_offset"].value, rows):
                output[0, targets[run]] = token[0, sources[run]] @ weight[group % experts]
            return output

        dtype = DTYPES[node["token"].dtype]
        return {"output": arithmetic.contract("output", product, given["token"], given["weight"], inner, dtype)}


class MoeGroupedMatmulBackward(MoeOp):
    """The gradient of the weights: for each expert, its tokens, transposed, times their doutput. With none it is 0."""

    name = "moe_grouped_matmul_backward"
    inputs = (Port("doutput", "[1, T, N]"), TOKEN, OFFSETS)
    outputs = (Port("dweight", "[E, K, N]"),)
    aliases = {"weight": "dweight", "output": "doutput"}
    rules = (ranks_are_three, inner_sizes_agree, groups_for_each_expert, output_matches, offsets_ascend)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        _, tokens, inner = first_given(shapes, "token")
        experts = first_given(shapes, "dweight", "first_token_offset")[0]
        columns = first_given(shapes, "dweight", "doutput")[2]
        return {
            "doutput": (1, tokens, columns),
            "first_token_offset": (experts, 1, 1),
            "dweight": (experts, inner, columns),
        }

    def draw(self, node: Node, data: Draw) -> None:
        self.draw_offsets(node, data)
        data.centred("token", _longest(data["first_token_offset"].value, _rows(node)))
        data.centred("doutput")

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        starts, rows = given["first_token_offset"].value, _rows(node)

        def product(token: Array, doutput: Array) -> Array:
            dweight = np.zeros(node["dweight"].shape)
            for group, run in _groups(starts, rows):
                dweight[group] = token[0, run].T @ doutput[0, run]
            return dweight

        operands, dtype = (given["token"], given["doutput"]), DTYPES[node["token"].dtype]
        return {"dweight": arithmetic.contract("dweight", product, *operands, _longest(starts, rows), dtype)}


def _longest(starts: Array, rows: int) -> int:
    return int(np.diff(starts.ravel(), append=rows).max())
