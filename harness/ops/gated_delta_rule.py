"""Linear attention with a state that decays, and that each token corrects."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from opmatrix.harness.model.arithmetic import cuts_operands
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import TF32_ROUNDOFF, Arithmetic, Estimate
from opmatrix.harness.numerics.precision import Texture
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Attribute, Attrs, Estimates, Op, Port, Shapes, first_given, narrowing, rule
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.indices import are_integers, fixed_values, uneven_starts

L2_EPSILON = 1e-6
CHUNK = 64  # tokens over which kernels sum g, before they subtract two such sums
# docs/bounds.md gives the reason for these.
DEVIATIONS = 12
OWN_ROUNDINGS = 4


def _sizes(shapes: Shapes) -> tuple[int, int, int, int]:
    """T, H, V and K."""
    (tokens, query_heads, key_size), (_, value_heads, value_size) = shapes["q"], shapes["v"]
    return tokens, max(query_heads, value_heads), value_size, key_size


def _inferred(shapes: Shapes) -> Shapes:
    tokens, heads, value_size, key_size = _sizes(shapes)
    state = (shapes["cu_seqlens"][0] - 1, heads, value_size, key_size)
    gates = dict.fromkeys(("g", "beta_gate"), (tokens, heads))
    return {**gates, "initial_state": state, "final_state": state, "o": (tokens, heads, value_size)}


def _as_inferred(node: Node, *ports: str) -> bool:
    shapes = _inferred({port: tensor.shape for port, tensor in node.ports.items()})
    return all(node[port].shape == shapes[port] for port in ports if port in node)


@rule("delta_rule.rank")
def ranks_fit(node: Node) -> bool:
    """q, k and v have rank 3. cu_seqlens is [N + 1] of an integer type, with N at least 1."""
    bounds = node["cu_seqlens"].shape
    is_list = len(bounds) == 1 and bounds[0] > 1 and are_integers(node, "cu_seqlens")
    return is_list and all(len(node[port].shape) == 3 for port in "qkv")


@rule("delta_rule.keys")
def operands_agree(node: Node) -> bool:
    """q, k and v have the same T, and q and k the same K."""
    q, k, v = (node[port].shape for port in "qkv")
    return q[0] == k[0] == v[0] and q[2] == k[2]


@rule("delta_rule.heads")
def heads_divide(node: Node) -> bool:
    """Of q's and v's heads, one count divides the other, and k has either."""
    q, k, v = (node[port].shape[1] for port in "qkv")
    return max(q, v) % min(q, v) == 0 and k in (q, v)


@rule("delta_rule.gates")
def one_gate_for_each_head(node: Node) -> bool:
    """g and beta_gate are [T, H], where H is the larger count of heads."""
    return _as_inferred(node, "g", "beta_gate")


@rule("delta_rule.state")
def one_state_for_each_sequence(node: Node) -> bool:
    """The states are [N, H, V, K]."""
    return _as_inferred(node, "initial_state", "final_state")


@rule("delta_rule.output")
def output_matches(node: Node) -> bool:
    """o is [T, H, V]."""
    return _as_inferred(node, "o")


@rule("delta_rule.lengths")
def sequences_fill_the_tokens(node: Node) -> bool:
    """cu_seqlens goes from 0 to T and never falls. A fill must give all of it."""
    bounds = fixed_values(node["cu_seqlens"])
    if bounds is None:
        return node["cu_seqlens"].fill is None
    return bool(bounds[0] == 0 and bounds[-1] == node["q"].shape[0] and (np.diff(bounds) >= 0).all())


def output_scale(node: Node) -> float:
    return node["q"].shape[2] ** -0.5 if node.attrs["scale"] is None else node.attrs["scale"]


def _sequence_count(node: Node) -> int:
    return node["cu_seqlens"].size - 1


def _heads_class(node: Node) -> str:
    queries, values = node["q"].shape[1], node["v"].shape[1]
    return "equal" if queries == values else "more_values" if values > queries else "more_queries"


class GatedDeltaRule(Op):
    """For each token of a sequence: S = exp(g) S; then S += beta (v - S k) k^T; then o = scale S q."""

    name = "gated_delta_rule"
    inputs = (
        Port("q", "[T, Hq, K]: the tokens of all sequences, one after another"),
        Port("k", "[T, Hq or Hv, K]; as q unless given"),
        Port("v", "[T, Hv, V]; as q unless given"),
        Port("g", "[T, H]: the logarithm of the decay", dtype="fp32"),
        Port("beta_gate", "[T, H]: beta, which in a case would mean blending", dtype="fp32"),
        Port(
            "cu_seqlens", "[N + 1]: where each sequence starts, then T; one unless given", False, "int32", role="index"
        ),
        Port("initial_state", "[N, H, V, K]; zeros if absent", True, "fp32"),
    )
    outputs = (Port("o", "[T, H, V]"), Port("final_state", "[N, H, V, K]", True, "fp32"))
    attributes = (
        Attribute("scale", "float", "1 / sqrt(K) unless given"),
        Attribute("use_qk_l2norm", "bool", "first divide q and k by sqrt(their sum of squares + 1e-6)", False),
    )
    rules = (
        ranks_fit,
        operands_agree,
        heads_divide,
        one_gate_for_each_head,
        one_state_for_each_sequence,
        output_matches,
        sequences_fill_the_tokens,
    )

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        q = first_given(shapes, "q")
        given = {"k": q, "v": q, "cu_seqlens": (shapes.get("initial_state", (1,))[0] + 1,), **shapes}
        return {**_inferred(given), **given}

    def draw(self, node: Node, data: Draw) -> None:
        tokens = node["q"].shape[0]

        def directions(rng: np.random.Generator, shape: Shape) -> Array:
            # Keys longer than 1 would make the state grow without limit.
            x = rng.normal(size=shape)
            lengths = rng.uniform(0.5, 3, (*shape[:-1], 1)) if node.attrs["use_qk_l2norm"] else 1.0
            return lengths * x / np.linalg.norm(x, axis=-1, keepdims=True)

        data.indices("cu_seqlens", lambda rng, shape: np.append(uneven_starts(rng, shape[0] - 1, tokens), tokens))
        data.custom("q", directions)
        data.custom("k", directions)
        data.centred("v")
        # In one launch the state lasts for several chunks; in the other the decay matters from token to token.
        data.uniform("g", -0.02 if data.exact else -1.0, 0)
        data.uniform("beta_gate", 0.25, 1)
        data.centred("initial_state", reach=0.5)

    def declarations(self, node: Node) -> Collection[str]:
        return ("tf32",) if node["q"].dtype == "fp32" else narrowing(node, "reduced_precision")

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return [*each_of([1], node.ports), *each_of([2], ("v", "o", "initial_state", "final_state"))]

    def scratch_elements(self, node: Node) -> int:
        return math.prod(_inferred({port: tensor.shape for port, tensor in node.ports.items()})["final_state"])

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        """Beside the state goes the variance of the error in each of its rows, since worst cases grow exponentially."""
        shapes = _inferred({port: tensor.shape for port, tensor in node.ports.items()})
        heads, key_size, scale = shapes["o"][1], shapes["final_state"][3], output_scale(node)
        q, k, v = (given[port].value.repeat(heads // node[port].shape[1], 1) for port in "qkv")
        if node.attrs["use_qk_l2norm"]:
            q, k = (x / np.sqrt(_squares(x) + L2_EPSILON) for x in (q, k))
        decay, beta = np.exp(given["g"].value)[..., None], given["beta_gate"].value[..., None]
        bounds = given["cu_seqlens"].value.astype(np.int64)
        roundoff, state_roundoff = _roundoffs(node, given, arithmetic)
        # Generated queries and keys point in random directions, so each meets only a share of a row's error.
        share = 1 if Texture.ANY in (given["q"].texture, given["k"].texture) else 1 / key_size

        state = given["initial_state"].value.copy() if "initial_state" in given else np.zeros(shapes["final_state"])
        variance = roundoff**2 * _squares(state)[..., 0]
        o, o_variance, lengths = np.zeros(shapes["o"]), np.zeros(shapes["o"]), np.diff(bounds)
        for step in range(lengths.max()):
            n = np.flatnonzero(lengths > step)
            t = bounds[n] + step
            decayed, key_length = state[n] * decay[t, ..., None], _squares(k[t])
            recalled = np.vecdot(decayed, k[t, :, None])
            state[n] = current = decayed + (beta[t] * (v[t] - recalled))[..., None] * k[t, :, None]
            o[t] = scale * np.vecdot(current, q[t, :, None])

            written = beta[t] ** 2 * (v[t] ** 2 + share * _squares(decayed)[..., 0] * key_length) * key_length
            kept = decay[t] ** 2 * np.maximum(1, (1 - beta[t] * key_length) ** 2)
            variance[n] = kept * variance[n] + roundoff**2 * written + state_roundoff**2 * _squares(current)[..., 0]
            o_variance[t] = scale**2 * _squares(q[t]) * variance[n]

        def bounded(value: Array, variance: Array) -> Estimate:
            return Estimate(value, DEVIATIONS * np.sqrt(share * variance) + OWN_ROUNDINGS * roundoff * np.abs(value))

        result = bounded(o, o_variance)
        if "fp16" in (node["q"].dtype, node.compute_dtype):  # what a chunk stores may be subnormal
            result = result.widened(DEVIATIONS * roundoff * DTYPES["fp16"].tiny)
        # A chunk multiplies later tokens by 0, so a NaN may reach the earlier ones of its sequence.
        spoiled = ~np.isfinite(state).all(-1).repeat(lengths, 0)
        result = replace(result, also=(np.where(spoiled, np.nan, o),) if spoiled.any() else ())
        return {"o": result, "final_state": bounded(state, variance[..., None])}

    def traits(self) -> trait.Traits:
        tokens = {
            "half_a_tile": [64],
            "unaligned": [5, 22, 70],
            "one": [1],
            "one_over": [17, 65],
            "one_under": [15, 63],
            "whole_tiles": [128],
        }
        sizes = {**trait.exactly(64, 128), "multiple_of_8": [16, 32, 40, 96], "unaligned": [22, 60]}
        return trait.Traits(
            {"q": [64, 2, 64], "v": [64, 2, 64], "cu_seqlens": [2]},
            trait.dtype("q"),
            trait.size("tokens", "q[0] v[0]", tokens).usually(6),
            trait.size("sequences", "cu_seqlens[0]", {"one": [2], "several": [3, 4]}, _sequence_count),
            trait.size("key_size", "q[2]", sizes).usually(3),
            trait.size("value_size", "v[2]", sizes).usually(3),
            trait.Trait("heads", _heads_class, {"equal": {}, "more_values": {"v[1]": 4}, "more_queries": {"q[1]": 4}}),
            trait.choices(self, "use_qk_l2norm"),
            trait.optional(self, "initial_state"),
            trait.optional(self, "final_state"),
            trait.memory("q", "v", "o"),
            trait.values("v", "negative", "large_mean"),
        )


def _squares(x: Array) -> Array:
    return np.vecdot(x, x)[..., None]


def _relative_error(estimate: Estimate) -> float:
    """The largest error of its finite elements, over their root mean square."""
    value, error = (np.where(np.isfinite(estimate.value), each, 0.0) for each in (estimate.value, estimate.error))
    return float(error.max() / (np.sqrt(np.square(value).mean()) or 1))


def _roundoffs(node: Node, given: Estimates, arithmetic: Arithmetic) -> tuple[float, float]:
    """Of what each token writes, which the chunked algorithm stores in the inputs' type, and of the running state."""
    precision, g = arithmetic.precision, given["g"].magnitude
    summed = min(CHUNK, len(g)) * np.max(g, where=np.isfinite(g), initial=0.0)
    state = max(precision.u * 2, precision.sums.roundoff if precision.sums else 0.0)
    stored = DTYPES[node["q"].dtype].roundoff
    if node["q"].dtype == "fp32" and cuts_operands(arithmetic.declared):
        stored = 2 * TF32_ROUNDOFF
    inherited = sum(_relative_error(each) for each in given.values() if not each.is_exact)
    return float(max(stored, state, precision.u * (4 + summed)) + inherited), state
