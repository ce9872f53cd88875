"""Scaled dot-product attention and its gradients. Its rules, data, traits and formulas are in the `sdpa_` modules."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

from opmatrix.harness.model.graph import Node
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic
from opmatrix.harness.ops.base import Attribute, Attrs, CannotInfer, Estimates, Op, Port, Shapes, product_declarations
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.indices import stated_values
from opmatrix.harness.ops.sdpa_data import draw_inputs
from opmatrix.harness.ops.sdpa_formula import Attention, Gradients, forward
from opmatrix.harness.ops.sdpa_geometry import band, longest, query_sees_no_key, room, sequence_count
from opmatrix.harness.ops.sdpa_rules import RULES
from opmatrix.harness.ops.sdpa_traits import attention_traits
from opmatrix.harness.ops.trait import Traits

QKV = (Port("q", "[B, Hq, Sq, D]"), Port("k", "[B, Hk, Skv, D]"), Port("v", "[B, Hv, Skv, Dv]"))
_index = partial(Port, optional=True, dtype="int32", role="index")
EXTRAS = (
    Port("attn_mask", "added to the scaled scores; default [1, 1, Sq, Skv]", True),
    Port("scale", "multiplies the scores", True, scalar=1.0),
    _index("seq_len_q", "[B, 1, 1, 1]: the queries in each sequence", feature="seq_len"),
    _index("seq_len_kv", "[B, 1, 1, 1]: the keys in each sequence", feature="seq_len"),
    _index(
        "page_table",
        "[B, 1, P, 1]: each sequence's pages; k and v are then [pages, H, page size, D]",
        feature="page_table",
    ),
    _index("page_table_v", "v's own table, if it has one", feature="page_table"),
    Port("sink", "[1, Hq, 1, 1]: one more score in each row, which has no value", True, "fp32", feature="sink"),
)


def _fp8(doc: str, *names: str) -> tuple[Port, ...]:
    return tuple(Port(name, doc.format(name.partition("_")[2]), True, "fp32", feature="fp8_scales") for name in names)


_descales = partial(_fp8, "multiplies {} as it is read")
_scales = partial(_fp8, "multiplies {} before it is written")
_amaxes = partial(_fp8, "the largest size in {}, before its scale")
FP8_INPUTS = (
    *_descales("descale_q", "descale_k", "descale_v"),
    *_fp8("multiplies the probabilities before they are rounded to q's type", "scale_s"),
    *_fp8("multiplies them after that", "descale_s"),
)


def _shortest(port: str, node: Node) -> int | None:
    return min(map(int, stated_values(node[port])), default=None) if port in node else None


class SdpaOp(Op):
    family = "sdpa"
    attributes = (
        Attribute("attn_scale_value", "float", "multiplies the scores; default 1 / sqrt(D)"),
        Attribute("causal_mask", "bool", "the same as right_bound 0", False),
        Attribute("causal_mask_bottom_right", "bool", "the same, aligned bottom right", False),
        Attribute("left_bound", "int", "how many keys a query sees up to and with the diagonal; -1 is all"),
        Attribute("right_bound", "int", "how many keys it sees past the diagonal; -1 is all"),
        Attribute("diagonal_alignment", "enum", "the diagonal's corner", "top_left", ("top_left", "bottom_right")),
        Attribute(
            "ragged", "bool", "sequences lie end to end, in tensors of [1, H, tokens, D]", False, feature="ragged"
        ),
        Attribute("softcap", "float", "a scaled score s becomes softcap * tanh(s / softcap)", feature="softcap"),
        Attribute(
            "alibi_mask",
            "bool",
            "subtracts each head's slope times a key's distance from the diagonal",
            False,
            feature="alibi_mask",
        ),
    )
    rules = RULES
    facts: ClassVar[Mapping[str, Callable[[Node], Any]]] = {
        "min_seq_len_q": partial(_shortest, "seq_len_q"),
        "min_seq_len_kv": partial(_shortest, "seq_len_kv"),
        "query_sees_no_key": query_sees_no_key,
        "same_qkv_shapes": lambda node: node["q"].shape == node["k"].shape == node["v"].shape,
    }

    def implied_ports(self, attrs: Attrs) -> Collection[str]:
        return ("seq_len_q", "seq_len_kv") if attrs["ragged"] else ()

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        if "q" not in shapes:
            raise CannotInfer("give the shape of q")
        q = shapes["q"]
        k = shapes.get("k", q)
        v = shapes.get("v", k)
        counted = [shapes[port] for port in ("seq_len_q", "seq_len_kv", "page_table") if port in shapes]
        if attrs.get("ragged") and not counted:
            raise CannotInfer("give the shape of seq_len_q, which is [B, 1, 1, 1] for B sequences")
        batch = counted[0][0] if attrs.get("ragged") else q[0]
        table = shapes.get("page_table", (batch, 1, max(k[0] // max(batch, 1), 1), 1))
        keys = k[-2] * (table[-2] if "page_table" in shapes else 1)
        mask, sink = shapes.get("attn_mask", (1, 1, q[-2], keys)), (1, *q[1:2], 1, 1)
        tensors = {"q": q, "k": k, "v": v, "o": (*q[:-1], v[-1]), "sink": sink}
        return {
            **{port.name: (1, 1, 1, 1) for port in (*self.inputs, *self.outputs) if port.feature == "fp8_scales"},
            **tensors,
            **{f"d{port}": shape for port, shape in tensors.items()},
            **dict.fromkeys(("attn_mask", "dbias"), mask),
            **dict.fromkeys(("seq_len_q", "seq_len_kv"), (batch, 1, 1, 1)),
            **dict.fromkeys(("page_table", "page_table_v"), table),
            "stats": (*q[:-1], 1),
        }

    def declarations(self, node: Node) -> Collection[str]:
        return {*super().declarations(node), *product_declarations(node, "q")}

    def draw(self, node: Node, data: Draw) -> None:
        draw_inputs(node, data)

    def traits(self) -> Traits:
        return attention_traits(self)

    def is_degenerate(self, node: Node) -> bool:
        # With fewer tokens than sequences, every drawn length is 0.
        if node.attrs["ragged"] and min(room(node, port) for port in "qk") < sequence_count(node):
            return True
        # Softmax ignores what is added to a whole row, so such a mask has no gradient.
        return "dbias" in node and node["dbias"].shape[-1] == 1

    def scratch_elements(self, node: Node) -> int:
        return 3 * math.prod((sequence_count(node), node["q"].shape[1], longest(node, "q"), longest(node, "k")))

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        features = self.features(node)
        # Pages and packed tokens belong to any sample, and a head's slope depends on how many there are.
        samples = each_of([-4], node.ports) if features.isdisjoint(("ragged", "page_table")) else []
        heads = [] if "alibi_mask" in features else each_of([-3], node.ports)
        by_position = band(node)[:2] != (None, None) or "alibi_mask" in features or "seq_len_q" in node
        return [*samples, *heads, *([] if by_position else each_of([-2], ("q", "o", "stats", "attn_mask")))]


class Sdpa(SdpaOp):
    """o = softmax(scale * q @ k^T + attn_mask) @ v. A query that sees no key gives 0 or NaN.

    [Attention](attention.md) describes sequence lengths, pages, sinks, softcap, ALiBi and fp8 scales.
    """

    name = "sdpa"
    inputs = (*QKV, *EXTRAS, *FP8_INPUTS, *_scales("scale_o"))
    outputs = (
        Port("o", "[B, Hq, Sq, Dv]"),
        Port("stats", "the log of each row's sum of exp(score)", True, "fp32"),
        *_amaxes("amax_o"),
    )

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        return forward(Attention(node, given, arithmetic))


class SdpaBackward(SdpaOp):
    """The gradients of attention."""

    name = "sdpa_backward"
    inputs = (
        *QKV,
        Port("o", "the forward output"),
        Port("do", "shaped as o"),
        Port("stats", "saved by the forward op", dtype="fp32"),
        *EXTRAS,
        *FP8_INPUTS,
        *_descales("descale_o", "descale_do"),
        *_fp8("as for the probabilities, but of the gradient of q @ k^T", "scale_dp", "descale_dp"),
        *_scales("scale_dq", "scale_dk", "scale_dv"),
    )
    outputs = (
        Port("dq", "shaped as q"),
        Port("dk", "shaped as k"),
        Port("dv", "shaped as v"),
        Port("dbias", "the gradient of attn_mask", True),
        Port("dsink", "the gradient of sink", True, "fp32", feature="sink"),
        *_amaxes("amax_dq", "amax_dk", "amax_dv"),
    )

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        return Gradients(Attention(node, given, arithmetic)).results()
