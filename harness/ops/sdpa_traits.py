"""What attention kernels branch on."""

import math
from functools import partial

from opmatrix.harness.model.graph import Node
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Op
from opmatrix.harness.ops.sdpa_geometry import band, longest, score_scale
from opmatrix.harness.ops.trait import Classes

HEAD_SIZES = {
    **trait.exactly(64, 128, 32, 80, 96),
    "multiple_of_8": [16, 24, 40, 48, 56, 72, 112, 160, 224],
    **trait.exactly(192, 256),
    "unaligned": [7, 20, 36, 65, 100],
}
LENGTHS = {
    "whole_tiles": [128],
    "unaligned": [3, 17, 37, 65, 100, 129],
    "half_a_tile": [64, 64, 192],
    "one": [1],
}
HEADS: Classes = {"equal": {}, "grouped": [{"q[1]": 4}, {"q[1]": 2, "k[1]": 1}, {"q[1]": 3, "k[1]": 1}]}
BANDS: Classes = {
    "none": {},
    "causal": {"causal_mask": True},
    "bottom_right": {"causal_mask_bottom_right": True},
    "window": [
        {"causal_mask": True, "left_bound": 20},
        {"causal_mask_bottom_right": True, "left_bound": 32},
        {"left_bound": 65, "right_bound": 9},
    ],
}
PADDED = {"seq_len_q": "auto", "seq_len_kv": "auto"}


def attention_traits(op: Op) -> trait.Traits:
    is_backward = op.name == "sdpa_backward"
    masks: Classes = {"absent": {}, "present": [{"attn_mask": "auto"}, _mask_for_each_head, _mask_of_keys]}
    value_sizes: Classes = {"equal": {}, "other": [_narrower_values, _wider_values]}
    scores = trait.option(
        "scores", plain={}, softcap={"softcap": 30}, alibi={"alibi_mask": True}, sink={"sink": "auto"}
    )
    values: Classes = {
        "generated": {},
        "far_below": partial(_far_scores, -1),
        "far_above": partial(_far_scores, 1),
        "nonfinite": trait.nonfinite("do" if is_backward else "v"),
    }
    return trait.Traits(
        {"q": [2, 2, 128, 64], "k": [2, 2, 128, 64]},
        trait.dtype("q"),
        trait.size("batch", "q[0] k[0]", {"several": [2], "one": [1]}, _sequences),
        trait.size("head_size", "q[3] k[3]", HEAD_SIZES).usually(6),
        trait.size("queries", "q[2]", LENGTHS, partial(longest, port="q")).usually(4),
        trait.size("keys", "k[2]", {**LENGTHS, "whole_tiles": [128, 128, 256]}, partial(longest, port="k")).usually(4),
        trait.Trait("heads", _heads, HEADS),
        trait.Trait("band", _band, BANDS, usual=4),
        trait.Trait("attn_mask", lambda node: "present" if "attn_mask" in node else "absent", masks),
        scores.usually(1),
        trait.Trait("lengths", _lengths, {"full": {}, "padded": PADDED, "ragged": _ragged, "paged": _paged}, usual=1),
        trait.Trait("value_size", _value_size, value_sizes, usual=1),
        None if is_backward else trait.optional(op, "stats"),
        trait.layout("q", "o", usual="bhsd", other="bshd"),
        trait.memory("q", "k", "o"),
        trait.Trait("values", _values, values, usual=3),
        never=[{"lengths": "ragged", "attn_mask": "present"}],
    )


def _sequences(node: Node) -> int:
    return node["seq_len_q" if "seq_len_q" in node else "q"].shape[0]


def _mask_for_each_head(node: Node) -> trait.Settings:
    return {"attn_mask": [*node["q"].shape[:3], node["k"].shape[2]]}


def _mask_of_keys(node: Node) -> trait.Settings:
    return {"attn_mask": [node["q"].shape[0], 1, 1, node["k"].shape[2]]}


def _value_size(node: Node) -> str:
    return "equal" if node["v"].shape[3] == node["q"].shape[3] else "other"


def _narrower_values(node: Node) -> trait.Settings:
    """As 128 is beside 192."""
    *others, size = node["k"].shape
    return {"v": [*others, 2 ** ((size - 1).bit_length() - 1)]}


def _wider_values(node: Node) -> trait.Settings:
    *others, size = node["k"].shape
    return {"v": [*others, 2 ** size.bit_length() if size < 256 else size + 64]}


def _heads(node: Node) -> str:
    return "equal" if node["q"].shape[1] == node["k"].shape[1] == node["v"].shape[1] else "grouped"


def _band(node: Node) -> str:
    left, right, bottom_right = band(node)
    if left is None and right == 0:
        return "bottom_right" if bottom_right else "causal"
    return "none" if left is None and right is None else "window"


def _lengths(node: Node) -> str:
    if "seq_len_q" not in node:
        return "full"
    return "paged" if "page_table" in node else "ragged" if node.attrs["ragged"] else "padded"


def _ragged(node: Node) -> trait.Settings:
    """The sequences end to end: one of the full length, and any others of half that."""
    settings: dict[str, object] = {"ragged": True}
    for port, lengths in (("q", "seq_len_q"), ("k", "seq_len_kv")):
        full = node[port].shape[2]
        each = [full] + [-(-full // 2)] * (_sequences(node) - 1)
        settings |= {f"{port}[0]": 1, f"{port}[2]": sum(each)}
        settings |= {lengths: [len(each), 1, 1, 1], f"{lengths}.fill": {"values": each}}
    return settings


def _paged(node: Node) -> trait.Settings:
    batch, _, keys, _ = node["k"].shape
    page = 16 if keys % 16 == 0 else keys
    return {**PADDED, "k[0]": batch * keys // page, "k[2]": page, "page_table": [batch, 1, keys // page, 1]}


def _values(node: Node) -> str:
    """By the scores that the fills of q and k make."""
    if trait.has_nonfinite(node):
        return "nonfinite"
    q, k = (trait.filled_range(node[port]) or (0, 0) for port in "qk")
    scores = [each * other * node["q"].shape[3] * score_scale(node) for each in q for other in k]
    return trait.exponent_class(min(scores), max(scores))


def _far_scores(sign: int, node: Node) -> trait.Settings:
    """Scores of about 110, or of about -110."""
    size = math.sqrt(100 / (node["q"].shape[3] * abs(score_scale(node))))
    reach = [round(size, 2), round(1.1 * size, 2)]
    return {"q.fill": {"uniform": reach}, "k.fill": {"uniform": sorted(sign * each for each in reach)}}
