"""Attention and its gradients as formulas, with their bounds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array, DType
from opmatrix.harness.model.graph import Node
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate, Texture
from opmatrix.harness.numerics.precision import FUNCTION, STEP
from opmatrix.harness.ops.base import Estimates, is_8_bit_float
from opmatrix.harness.ops.sdpa_geometry import Rows, ahead, alibi_slopes, in_band, score_scale, table_of
from opmatrix.harness.ops.softmax import Exponentials


class Tensors:
    """Takes the ports to the formula's terms and back: padded to [B, H, S, D], and without their fp8 scales."""

    def __init__(self, node: Node, given: Estimates) -> None:
        self.node, self.given, self.has_lengths = node, given, "seq_len_q" in node

    def rows(self, port: str) -> Rows:
        return Rows.of(self.node, port, {name: each.value for name, each in self.given.items()})

    def read(self, port: str) -> Estimate:
        operand = self.given[port].rearranged(self.rows(port).padded) if self.has_lengths else self.given[port]
        return replace(self.times(operand, f"descale_{port}"), whole=False)

    def times(self, operand: Estimate, scale: str) -> Estimate:
        if scale not in self.given:
            return operand
        factor = self.given[scale]
        return replace(operand * factor, also=tuple(other * factor.value for other in operand.also))

    def written(self, port: str, result: Estimate) -> dict[str, Estimate]:
        """The port, and its amax if the node has that."""
        unused = None
        if self.has_lengths:
            rows = self.rows(port)
            if table_of(self.node, port):  # each sequence's share of a page may be stored before they are added
                result = result.rounded(DTYPES[self.node[port].dtype]).stepped()
                result = result.widened(len(rows.lengths) * STEP * result.u * result.magnitude)
            result, unused = _moved(result, rows.stored), rows.unused
        amax = {f"amax_{port}": largest_size(result)} if f"amax_{port}" in self.node else {}
        return {port: replace(self.times(result, f"scale_{port}"), undefined=unused)} | amax


class Attention:
    """The forward pass, as far as the probabilities."""

    def __init__(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> None:
        self.node, self.given, self.arithmetic = node, given, arithmetic
        self.dtype, self.tensors = DTYPES[node["q"].dtype], Tensors(node, given)
        q, k, self.v = (self._for_each_head(self.tensors.read(port)) for port in "qkv")
        self.q, self.k = q.stepped(), k.stepped()  # the scale, or its root, may be folded into them
        self._lay_out()
        self._normalise(self._scores())

    def _lay_out(self) -> None:
        queries, keys = self.q.value.shape[2], self.k.value.shape[2]
        if not self.tensors.has_lengths:
            self.distances = ahead(self.node, queries, keys, keys - queries)
            self.is_query = self.is_pair = np.ones((1, 1, 1, 1), bool)
            return
        q, k = self.tensors.rows("q"), self.tensors.rows("k")
        self.distances = ahead(self.node, queries, keys, (k.lengths - q.lengths).reshape(-1, 1, 1, 1))
        self.is_query = q.live[:, None, :, None]
        self.is_pair = self.is_query & k.live[:, None, None, :]

    def _scores(self) -> Estimate:
        scores = self.product("scores", self.q, _transposed(self.k)) * score_scale(self.node)
        scores = scores.widened(2 * scores.u * scores.magnitude).stepped()  # the scale itself is rounded
        if cap := self.node.attrs["softcap"]:
            # A tanh that is made of exponentials is good to a few roundoffs of 1, not of its result.
            self.tanh = (scores / cap).apply(np.tanh).widened(FUNCTION * scores.u)
            scores = self.tanh * cap
        if "attn_mask" in self.given:
            scores = scores + self.given["attn_mask"]
        return scores + self._alibi() if self.node.attrs["alibi_mask"] else scores

    def _alibi(self) -> Estimate:
        slopes = alibi_slopes(self.q.value.shape[1]).reshape(1, -1, 1, 1)
        bias, precision = -slopes * np.abs(self.distances), self.q.precision
        # The slope is a power. Kernels may multiply it by the two positions, and subtract afterwards.
        error = precision.u * (FUNCTION * np.abs(bias) + STEP * slopes * sum(self.distances.shape[-2:]))
        return Estimate(bias, error, precision, Texture.RANDOM).stepped(2)

    def _normalise(self, scores: Estimate) -> None:
        seen = in_band(self.node, self.distances) & self.is_pair
        texture = max(Texture.RANDOM, self.q.texture, self.k.texture)
        scores = replace(scores, value=np.where(seen, scores.value, -np.inf), texture=texture)
        if "sink" in self.given:
            scores = _with_column(scores, self.given["sink"])
        weightless = np.asarray(np.isneginf(scores.value).all(-1, keepdims=True))
        self.blind = weightless & self.is_query  # a query that sees no key has no probabilities
        rows = Exponentials(replace(scores, value=np.where(weightless, 0.0, scores.value)), 3)
        self.stats, p = rows.log_total(), rows.probabilities()
        self.exponent_error = rows.exponent_error
        self.stats.value = np.where(weightless, -np.inf, self.stats.value)
        if (absent := weightless | ~self.is_query).any():
            p = replace(p, value=p.value * ~absent, error=np.where(absent, 0.0, p.error))
        # The exponential may flush a probability that is subnormal in the compute type.
        self.p = p.widened(np.where(p.value < self.arithmetic.compute.tiny, p.value, 0.0))

    def _for_each_head(self, operand: Estimate) -> Estimate:
        repeats = self.node["q"].shape[1] // operand.value.shape[1]
        return operand.rearranged(lambda array: np.repeat(array, repeats, 1))

    def of_keys(self, p: Estimate) -> Estimate:
        """Without the sink's column."""
        return p.rearranged(lambda array: array[..., :-1]) if "sink" in self.given else p

    def product(self, name: str, a: Estimate, b: Estimate) -> Estimate:
        return self.arithmetic.contract(name, np.matmul, a, b, a.value.shape[-1], self.dtype).stepped()

    def over_pairs(self, name: str, a: Estimate, b: Estimate, weights: Array) -> tuple[Estimate, Array]:
        """A product that skips the pairs without weight, and where one that multiplies them by 0 gives NaN instead."""
        every = self.product(name, a, b)
        if np.isfinite(every.value).all() or (weighty := weights != 0).all():
            return every, np.zeros((), bool)
        is_finite = np.isfinite(b.value)
        kept = self.product(f"{name}, skipping", _or_zero(a, weighty | np.isfinite(a.value)), _or_zero(b, is_finite))
        spared = ~np.isfinite(every.value) & ~(weighty @ ~is_finite)
        value, error = np.where(spared, kept.value, every.value), np.where(spared, kept.error, every.error)
        return replace(every, value=value, error=error), spared

    def narrowed(self, operand: Estimate, scaled_as: str = "", dtype: DType | None = None) -> Estimate:
        """The standard algorithm stores probabilities and their gradients in the inputs' type."""
        operand = self.tensors.times(operand, f"scale_{scaled_as}")
        stored = operand.rounded(dtype or self.dtype)
        stored = replace(stored, error=np.where(operand.value == 0, operand.error, stored.error))
        return self.tensors.times(stored, f"descale_{scaled_as}")

    def output(self) -> Estimate:
        p = self.of_keys(self.p)
        o, spared = self.over_pairs("o", self.narrowed(p, "s"), self.v, p.value)
        # The divisor may be the sum of the rounded probabilities.
        return _or_nan(o.widened(self.dtype.roundoff * o.magnitude), spared | self.blind)

    def p_from_stats(self) -> Estimate:
        """The probabilities as a gradient has them: exp(score - stats), where both terms are steps."""
        p = self.p
        if p.precision.is_lossy:  # nothing normalises them, so an error in a score can take one far past 1
            unnormalised = np.where(p.value > 0, p.value * np.expm1(self.exponent_error), 0.0)
            p = replace(p, error=np.maximum(p.error, unnormalised))
        if not p.precision.steps:
            return p
        logs = np.log(np.where(p.value > 0, p.value, 1.0))
        stats = np.where(np.isneginf(self.stats.value), 0.0, self.stats.value)
        exponent_error = p.precision.step_error(np.abs(logs) + np.abs(stats))
        return p.widened(np.where(p.value > 0, (p.value + p.error) * np.expm1(exponent_error), 0.0))


def forward(attention: Attention) -> dict[str, Estimate]:
    written, blind = attention.tensors.written, attention.blind
    results = written("o", attention.output())
    if "stats" in attention.node:
        stats = attention.stats.widened(attention.dtype.roundoff)
        if blind.any():  # libraries mark such a row in different ways
            stats.also = tuple(np.where(blind, mark, stats.value) for mark in (0.0, np.inf, np.nan))
        results |= written("stats", stats)
    return results


class Gradients:
    def __init__(self, attention: Attention) -> None:
        self.attention, self.node, self.dtype = attention, attention.node, attention.dtype
        self.do, self.weights = attention.tensors.read("do"), attention.p_from_stats()
        self.p = attention.of_keys(self.weights)
        # Each row's sum of p * dp equals that of do * o. Kernels use either, and may compute o again.
        dp = attention.product("dp", self.do, _transposed(attention.v))
        o = attention.output() if "own_forward" in attention.arithmetic.declared else attention.tensors.read("o")
        self.row_sums = (self.do * self._as_saved(o)).sum((3,)).widened((self.p * dp).sum((3,)).error).stepped()
        self.dscores = self.p * (dp.stepped() - self.row_sums)  # or each is multiplied by p first
        dcapped = self.dscores
        if self.node.attrs["softcap"]:
            dcapped = dcapped * (-(attention.tanh * attention.tanh) + 1.0)
        self.dproducts = (dcapped * score_scale(self.node)).stepped()  # the gradient of q @ k^T

    def _as_saved(self, o: Estimate) -> Estimate:
        if "descale_o" not in self.node:
            return o.rounded(self.dtype)
        smallest = self.dtype.tiny * self.attention.given["descale_o"].magnitude
        return o.widened(self.dtype.roundoff * np.maximum(o.magnitude, smallest))

    def results(self) -> dict[str, Estimate]:
        attention, blind, written = self.attention, self.attention.blind, self.attention.tensors.written
        narrow = self._narrow_dproducts()
        dq, spared = attention.over_pairs("dq", narrow, attention.k, self.p.value)
        results = written("dq", _or_nan(dq, spared | blind))
        operands = {"dk": (narrow, attention.q), "dv": (attention.narrowed(self.p, "s"), self.do)}
        for port, (a, b) in operands.items():
            per_head, spared = attention.over_pairs(port, _transposed(a), b, self.p.value.mT)
            gradient = self._for_each_group(per_head, port)
            if spared.ndim:  # one head spoils its group
                spared = np.asarray(spared.reshape(*gradient.value.shape[:2], -1, *gradient.value.shape[2:]).any(2))
            results |= written(port, _or_nan(gradient, spared | blind.any((1, 2, 3), keepdims=True)))
        if "dbias" in self.node:
            results["dbias"] = self._dbias()
        if "dsink" in self.node:  # the sink has no value, so its dp is 0
            p = self.weights.rearranged(lambda array: array[..., -1:])
            results["dsink"] = _or_nan(-(p * self.row_sums).sum((0, 2)), np.asarray(blind.any()))
        return results

    def _narrow_dproducts(self) -> Estimate:
        # In fp8, gradients often have the type with the wider range.
        dtype = DTYPES[self.node["do" if is_8_bit_float(self.node["do"]) else "q"].dtype]
        narrow = self.attention.narrowed(self.dproducts, "dp", max(dtype, self.dtype, key=lambda each: each.roundoff))
        if "scale_dp" in self.node:
            return narrow
        # Or the gradient is stored before it is scaled.
        return narrow.widened(self.dtype.roundoff * self.dtype.tiny * abs(score_scale(self.node)) * (self.p.value > 0))

    def _for_each_group(self, per_head: Estimate, port: str) -> Estimate:
        batch, heads, *rest = per_head.value.shape
        groups = self.node[port].shape[1]
        if groups == heads:
            return per_head
        # Each head's share may be stored before the group is summed, though not in fp8.
        dtype = DTYPES["bf16"] if f"scale_{port}" in self.node else self.dtype
        return per_head.reshape(batch, groups, -1, *rest).rounded(dtype).sum((2,)).reshape(batch, groups, *rest)

    def _dbias(self) -> Estimate:
        attention, shape = self.attention, (1, 1, 1, *self.node["dbias"].shape)[-4:]
        axes = tuple(axis for axis, size in enumerate(shape) if size == 1)
        # A kernel may store scale * dscores and divide by the scale again, which stretches a subnormal's step.
        step = self.dtype.roundoff * self.dtype.tiny / (abs(score_scale(self.node)) or 1)
        stored = attention.narrowed(self.dscores).widened(step * (self.p.value > 0))
        dbias = _or_nan(stored.sum(axes), np.asarray(attention.blind.any()))
        return replace(dbias, undefined=np.asarray(~attention.is_pair.any(axes, keepdims=True)))


def largest_size(result: Estimate) -> Estimate:
    sizes = result.magnitude
    value, above = (each.max(keepdims=True) for each in (sizes, sizes + result.error))
    error = np.maximum(above - value, value - (sizes - result.error).max())
    also = tuple(np.abs(other).max(keepdims=True) for other in result.also)
    return Estimate(value, error, result.precision, also=also)


def _transposed(matrices: Estimate) -> Estimate:
    return matrices.rearranged(lambda array: array.swapaxes(-1, -2))


def _moved(result: Estimate, move: Callable[[Array], Array]) -> Estimate:
    return replace(result.rearranged(move), also=tuple(map(move, result.also)))


def _with_column(scores: Estimate, column: Estimate) -> Estimate:
    def joined(first: Array | float, last: Array | float) -> Array:
        shape = scores.value.shape
        return np.concatenate([np.broadcast_to(first, shape), np.broadcast_to(last, (*shape[:3], 1))], 3)

    return replace(scores, value=joined(scores.value, column.value), error=joined(scores.error, column.error))


def _or_zero(estimate: Estimate, kept: Array) -> Estimate:
    return replace(estimate, value=np.where(kept, estimate.value, 0.0), error=np.where(kept, estimate.error, 0.0))


def _or_nan(result: Estimate, where: Array) -> Estimate:
    return replace(result, also=(np.where(where, np.nan, result.value),)) if where.any() else result
