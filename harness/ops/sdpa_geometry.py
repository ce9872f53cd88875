"""Where attention's tokens lie, and which keys each query sees."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.ops.indices import fixed_values, largest_values

# The ports that have a row for each token, and the port that holds their lengths.
LENGTHS = dict.fromkeys(("q", "o", "stats", "do", "dq"), "seq_len_q") | dict.fromkeys(
    ("k", "v", "dk", "dv"), "seq_len_kv"
)


def score_scale(node: Node) -> float:
    value = node["scale"].value if "scale" in node else node.attrs["attn_scale_value"]
    return 1 / math.sqrt(max(node["q"].shape[-1], 1)) if value is None else value


def band(node: Node) -> tuple[int | None, int | None, bool]:
    """The causal flags and bounds as one: the left bound, the right bound, and whether they align bottom right."""
    attrs = node.attrs
    left, right = (None if attrs[side] == -1 else attrs[side] for side in ("left_bound", "right_bound"))
    if attrs["causal_mask"] or attrs["causal_mask_bottom_right"]:
        right = 0
    return left, right, attrs["causal_mask_bottom_right"] or attrs["diagonal_alignment"] == "bottom_right"


def ahead(node: Node, queries: int, keys: int, extra_keys: Array | int) -> Array:
    """[..., Sq, Skv]: how far each key is past the query's diagonal. A sequence has `extra_keys` more than queries."""
    return np.arange(keys) - np.arange(queries)[:, None] - (extra_keys if band(node)[2] else 0)


def in_band(node: Node, distances: Array) -> Array:
    left, right, _ = band(node)
    return (distances > (-math.inf if left is None else -left)) & (distances <= (math.inf if right is None else right))


def visible(node: Node) -> Array:
    """[Sq, Skv]: which keys each query may see, in a node without sequence lengths."""
    queries, keys = node["q"].shape[2], node["k"].shape[2]
    return in_band(node, ahead(node, queries, keys, keys - queries))


def query_sees_no_key(node: Node) -> bool | None:
    """Whether the band or the lengths hide every key from some query. None where the seed draws the lengths."""
    lengths = []
    for port in "qk":
        fixed = fixed_values(node[LENGTHS[port]]) if LENGTHS[port] in node else np.array([room(node, port)])
        if fixed is None:
            return None
        lengths.append(fixed.ravel())
    queries, keys = np.broadcast_arrays(*lengths)
    left, right, bottom_right = band(node)
    diagonal = keys - queries if bottom_right else 0
    first_ends_early = right is not None and diagonal + right < 0
    last_starts_late = left is not None and diagonal + queries - left >= keys
    return bool(np.any((queries > 0) & ((keys == 0) | first_ends_early | last_starts_late)))


def alibi_slopes(heads: int) -> Array:
    """A geometric series down to 2^-8. Heads beyond a power of two take every other slope of twice as many heads."""
    whole = 2 ** (heads.bit_length() - 1)
    return 2.0 ** (-8 / whole * np.concatenate([np.arange(whole) + 1, np.arange(heads - whole) + 0.5]))


def table_of(node: Node, port: str) -> str | None:
    """The port that holds this one's pages, if it is paged."""
    if LENGTHS[port] != "seq_len_kv" or "page_table" not in node:
        return None
    return "page_table_v" if port in ("v", "dv") and "page_table_v" in node else "page_table"


def is_packed(node: Node, port: str) -> bool:
    """Whether its sequences lie end to end."""
    return node.attrs["ragged"] and not table_of(node, port)


def sequence_count(node: Node) -> int:
    return node["seq_len_q" if node.attrs["ragged"] and "seq_len_q" in node else "q"].shape[0]


def room(node: Node, port: str) -> int:
    """The tokens that fit in one sequence of this port; if it is packed, in all of them together."""
    table = table_of(node, port)
    return node[port].shape[2] * (node[table].shape[2] if table else 1)


def longest(node: Node, port: str) -> int:
    """No sequence is longer. It is what libraries are told as the maximum, and at least 1."""
    if not is_packed(node, port):
        return room(node, port)
    lengths = node[LENGTHS[port]]
    drawn = 0 if fixed_values(lengths) is not None else room(node, port) // max(sequence_count(node), 1)
    return max(int(largest_values(lengths).max(initial=1)), drawn)


@dataclass(frozen=True)
class Rows:
    """Moves one port between its own shape and the padded [B, H, S, D], in which the formula is written."""

    shape: Shape
    lengths: Array  # [B]
    live: Array  # [B, S]: the places that hold a token
    places: tuple[Array, Array]  # of each such token, its position on axes 0 and 2 of the port

    @classmethod
    def of(cls, node: Node, port: str, indices: Mapping[str, Array]) -> "Rows":
        shape, lengths = node[port].shape, indices[LENGTHS[port]].ravel().astype(np.int64)
        live = np.arange(longest(node, port)) < lengths[:, None]
        sequence, token = np.nonzero(live)
        if table := table_of(node, port):
            places = indices[table][sequence, 0, token // shape[2], 0].astype(np.int64), token % shape[2]
        elif is_packed(node, port):
            places = np.zeros_like(token), np.arange(len(token))
        else:
            places = sequence, token
        return cls(shape, lengths, live, places)

    def padded(self, stored: Array) -> Array:
        """With zeros past each sequence's end."""
        tokens = np.zeros((*self.live.shape, stored.shape[1], stored.shape[3]), stored.dtype)
        tokens[self.live] = stored.swapaxes(1, 2)[self.places]
        return tokens.swapaxes(1, 2)

    def stored(self, padded: Array) -> Array:
        """The rows of a shared page add up."""
        tokens = np.zeros((self.shape[0], self.shape[2], padded.shape[1], padded.shape[3]), padded.dtype)
        np.add.at(tokens, self.places, padded.swapaxes(1, 2)[self.live])
        return tokens.swapaxes(1, 2)

    @property
    def unused(self) -> Array:
        """[N, 1, S, 1] in the port's own shape: the rows that are part of no sequence."""
        return ~self.stored(self.live[:, None, :, None])
