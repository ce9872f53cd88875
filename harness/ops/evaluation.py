"""What a node should give, and which declarations bear on it. The judge reaches the ops' arithmetic through this."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array, DType
from opmatrix.harness.model.graph import Graph, Node, Tensor
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.ops import OPS
from opmatrix.harness.ops.base import Estimates, is_8_bit_float, narrow_type
from opmatrix.harness.ops.blending import blended
from opmatrix.harness.ops.sparse import SPARSE_LIMIT

# These widen only the bounds of the nodes that list them, so that declaring one costs the other ops nothing.
_WHERE_LISTED = frozenset({"rounded_steps", "approximate", "short_fp8_sums"})


def arithmetic_of(node: Node, declared: frozenset[str], memo: dict[Any, Array] | None = None) -> Arithmetic:
    memo = {} if memo is None else memo
    if not declared:
        return Arithmetic(DTYPES[node.compute_dtype], declared, memo, narrow_type(node))
    idle = _WHERE_LISTED - _declarations(node)
    if OPS[node.op].family != "conv":
        idle |= {"fft", "winograd"}
    compute = "fp32" if node.compute_dtype == "fp64" and "fp32_compute" in declared else node.compute_dtype
    return Arithmetic(DTYPES[compute], declared - idle, memo, narrow_type(node))


def evaluate(
    node: Node,
    known: Mapping[str, Estimate],
    declared: frozenset[str],
    memo: dict[Any, Array] | None = None,
    graph: Graph | None = None,
) -> dict[str, Estimate]:
    """The node's outputs, shaped as their tensors, from its inputs. Both are keyed by tensor name.

    `graph` is needed only for its alpha and beta.
    """
    arithmetic = arithmetic_of(node, declared, memo)
    given = {port: arithmetic.entering(known[each.name], DTYPES[each.dtype]) for port, each in node.inputs.items()}
    gaps = {port: where for port, each in node.inputs.items() if (where := known[each.name].undefined) is not None}
    given |= {port: _anything_at(given[port], where) for port, where in gaps.items()}
    estimates = OPS[node.op].reference(node, given, arithmetic)
    results = {}
    for port, tensor in node.outputs.items():
        estimate = _unbounded_on_overflow(estimates[port], given) if arithmetic.precision.is_lossy else estimates[port]
        if graph and graph.blends and tensor.name == graph.outputs[0].name:
            estimate = blended(graph, node, estimate, known, declared)
        results[tensor.name] = _as_output(estimate, tensor, arithmetic)
        if (undefined := _undefined(estimates[port], bool(gaps))) is not None:
            results[tensor.name] = _undefined_at(results[tensor.name], undefined.reshape(tensor.shape))
    return results


def _as_output(estimate: Estimate, tensor: Tensor, arithmetic: Arithmetic) -> Estimate:
    choose = estimate.choose
    if estimate.value.shape != tensor.shape:
        also = tuple(other.reshape(tensor.shape) for other in estimate.also)
        estimate = replace(estimate.reshape(*tensor.shape), also=also)
    if arithmetic.compute.name == "fp64":  # the reference rounds as much as the kernel does
        estimate = estimate.widened(3 * estimate.error + _by_way_of_fp32(estimate, DTYPES[tensor.dtype]))
    if (steps := arithmetic.precision.steps) and _is_finer(tensor, steps):
        estimate = estimate.widened(arithmetic.precision.step_error(estimate.value, estimate.error))
    if "truncated_output" in arithmetic.declared and _may_be_truncated(tensor):
        estimate = _or_truncated(estimate, DTYPES[tensor.dtype])
    return replace(estimate, choose=lambda got: _as_output(choose(got), tensor, arithmetic)) if choose else estimate


def exact_limit(graph: Graph, declared: frozenset[str]) -> float:
    """The size up to which this engine's arithmetic holds every whole number. The lower, the sparser the exact data."""
    limits = []
    for node in graph.nodes:
        arithmetic = arithmetic_of(node, declared)
        limits += [arithmetic.accumulator(DTYPES[tensor.dtype]).exact_integers for tensor in node.inputs.values()]
        if (precision := arithmetic.precision).is_lossy:
            limits += [SPARSE_LIMIT, *(dtype.exact_integers for dtype in (precision.steps, precision.sums) if dtype)]
        limits.append(OPS[node.op].exact_limit(node, declared))
    return min(limits)


def declarations_for(graph: Graph) -> frozenset[str]:
    """The declarations that could explain a wrong value in this graph."""
    names = frozenset(name for node in graph.nodes for name in _declarations(node))
    if graph.blends and any(map(narrow_type, graph.nodes)):
        names |= {"rounded_steps"}
    return names if any(map(is_8_bit_float, graph.tensors.values())) else names - {"short_fp8_sums"}


def _declarations(node: Node) -> set[str]:
    names = set(OPS[node.op].declarations(node))
    # Even a kernel of one step may convert a wider input to the narrow type, or its result on the way to a wider one.
    narrow = narrow_type(node)
    if narrow and any(_is_finer(tensor, narrow) for tensor in node.ports.values()):
        names.add("rounded_steps")
    if any(map(_may_be_truncated, node.outputs.values())):
        names.add("truncated_output")
    if node.compute_dtype == "fp64":  # hardware has no fast functions for it
        names = names - {"approximate"} | {"fp32_compute"}
    return names


def _by_way_of_fp32(estimate: Estimate, dtype: DType) -> Array | float:
    """Conversions from fp64 to the narrow floats go through fp32, and so round twice."""
    if not dtype.is_float or dtype.bits >= 32:
        return 0.0
    return np.where(estimate.magnitude < dtype.max, DTYPES["fp32"].roundoff * estimate.magnitude, 0.0)


def _is_finer(tensor: Tensor, narrow: DType) -> bool:
    return 0 < DTYPES[tensor.dtype].roundoff < narrow.roundoff


def _may_be_truncated(output: Tensor) -> bool:
    return output.dtype in ("fp16", "bf16")


def _anything_at(estimate: Estimate, where: Array) -> Estimate:
    """An input that an earlier node left partly undefined. The NaN shows which outputs depend on those parts."""
    value, error = np.where(where, np.nan, estimate.value), np.where(where, np.inf, estimate.error)
    return replace(estimate, value=value, error=error, whole=False)


def _undefined(result: Estimate, has_undefined_inputs: bool) -> Array | None:
    where = result.undefined
    if has_undefined_inputs:
        spoiled = np.isnan(result.value) | ~np.isfinite(result.error)
        where = spoiled if where is None else spoiled | where
    return np.broadcast_to(where, result.value.shape) if where is not None and where.any() else None


def _undefined_at(estimate: Estimate, where: Array) -> Estimate:
    """The answer there is 0, so that it counts in no norm and gives a check no teeth."""
    value, error = (np.where(where, 0.0, each) for each in (estimate.value, estimate.error))
    return replace(estimate, value=value, error=error, undefined=where)


def _unbounded_on_overflow(estimate: Estimate, given: Estimates) -> Estimate:
    """An error that overflowed and met a 0 is NaN, which would allow nothing."""
    overflowed = np.isnan(estimate.error)
    if not overflowed.any() or not all(np.isfinite(each.value).all() for each in given.values()):
        return estimate
    return replace(estimate, error=np.where(overflowed, np.inf, estimate.error))


def _or_truncated(estimate: Estimate, dtype: DType) -> Estimate:
    """The output's own half step, about an answer half a step nearer to zero, reaches the truncated number."""

    def shifted(answer: Array) -> Array:
        shift = np.minimum(dtype.half_step(np.abs(answer) + estimate.error), np.abs(answer))
        return np.where(np.isfinite(answer), answer - np.copysign(shift, answer), answer)

    return replace(estimate, also=(*estimate.also, *map(shifted, (estimate.value, *estimate.also))))
