"""The inputs and expected outputs on one kind of data, shared by every layout, engine and backend that can use them."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array, DType
from opmatrix.harness.model.graph import Graph, Tensor
from opmatrix.harness.numerics.compare import as_numbers
from opmatrix.harness.numerics.draw import DataKind, Draw
from opmatrix.harness.numerics.estimate import Estimate
from opmatrix.harness.ops import OPS
from opmatrix.harness.ops.blending import draw_held
from opmatrix.harness.ops.evaluation import evaluate, exact_limit

HELD_TWICE = 2**25  # elements; the two usual trials of a larger graph are not kept together
CACHE_ELEMENTS = 2**23
CACHE_TRIALS = 64
EXPECTED_ELEMENTS = 2**23  # over the sets of declarations that one trial keeps answers for

Answer = TypeVar("Answer")
Periods = tuple[tuple[str, int, int], ...]  # inputs that repeat: the name, the axis and the period


class Trial:
    """A graph's inputs on one kind of data, and its expected outputs under any declarations."""

    def __init__(self, graph: Graph, seed: int, kind: DataKind, periods: Periods = ()) -> None:
        self.graph, self.kind = graph, kind
        self._memos: list[dict[Any, Array]] = [{} for _ in graph.nodes]
        self._expected = OrderedDict[frozenset[str], dict[str, Estimate]]()
        self._most_expected = max(2, EXPECTED_ELEMENTS // tensor_elements(graph))
        data = Draw(graph, seed, kind)
        scalars = (tensor for tensor in graph.tensors.values() if tensor.value is not None)
        data.known |= {tensor.name: Estimate(np.asarray(tensor.value)) for tensor in scalars}
        for number, node in enumerate(graph.nodes):
            data.node = node
            OPS[node.op].draw(node, data)
            if graph.beta and graph.outputs[0].name in _names(node.outputs):
                draw_held(graph, data)
            # A later node's saved statistics may depend on this one's outputs.
            if number + 1 < len(graph.nodes):
                self._evaluate(number, data.known, frozenset())
        for name, axis, period in periods:
            cycled = partial(np.take, indices=np.arange(graph.tensors[name].shape[axis]) % period, axis=axis)
            data.stored[name], data.known[name] = cycled(data.stored[name]), data.known[name].rearranged(cycled)
        self.inputs, self._known, self._whole_reach = data.stored, data.known, data.whole_reach

    @property
    def has_whole_inputs(self) -> bool:
        return all(self._known[name].whole for name in self.inputs)

    @cached_property
    def is_sound(self) -> bool:
        """False where data that the case did not ask for take a node's result out of its type's range.

        The bound does not follow an overflow or a NaN into the next node, so such data could blame a correct kernel.
        """
        if not self.kind.generated or len(self.graph.nodes) == 1:
            return True
        limits = {name: DTYPES[tensor.dtype].max for name, tensor in self.graph.tensors.items()}
        return all((result.magnitude <= limits[name]).all() for name, result in self.expected().items())

    def expected(self, declared: frozenset[str] = frozenset()) -> dict[str, Estimate]:
        """By output name, for an engine that declares this arithmetic."""
        if declared not in self._expected:
            if len(self._expected) >= self._most_expected:
                self._expected.popitem(last=False)
            known = dict(self._known)
            # Whole numbers that were drawn for a wider accumulator are not exact in this one.
            if declared and self._whole_reach > exact_limit(self.graph, declared):
                known = {name: replace(estimate, whole=False) for name, estimate in known.items()}
            results: dict[str, Estimate] = {}
            for number in range(len(self.graph.nodes)):
                results |= self._evaluate(number, known, declared)
            self._expected[declared] = results
        self._expected.move_to_end(declared)
        return self._expected[declared]

    def nearest_answer(self, tensor: Tensor, declared: frozenset[str], got: Mapping[str, Array]) -> Estimate:
        """An output's expected values. Where right answers depend on each other, those nearest to these outputs."""
        expected = (self._stepwise(declared, got) if self.kind.stepwise else self.expected(declared))[tensor.name]
        if expected.choose is None:
            return expected
        outputs = next(node.outputs for node in self.graph.nodes if tensor.name in _names(node.outputs))
        written = {port: as_numbers(got[each.name]) for port, each in outputs.items() if each.name in got}
        return replace(expected.choose(written), undefined=expected.undefined)

    def _stepwise(self, declared: frozenset[str], written: Mapping[str, Array]) -> dict[str, Estimate]:
        """The expected outputs if each node reads what the earlier ones wrote, so that their errors do not add up."""
        known, results = dict(self._known), dict[str, Estimate]()
        for node in self.graph.nodes:
            results |= evaluate(node, known, declared, graph=self.graph)
            for tensor in node.outputs.values():
                result, dtype = results[tensor.name], DTYPES[tensor.dtype]
                if tensor.name in written:  # a fused kernel may read it before it is rounded
                    values = as_numbers(written[tensor.name])
                    known[tensor.name] = Estimate(values, texture=result.texture).rounded(dtype)
                    known[tensor.name].undefined = result.undefined
                else:
                    known[tensor.name] = _handed_on(result, dtype)
        return results

    def _evaluate(self, number: int, known: dict[str, Estimate], declared: frozenset[str]) -> dict[str, Estimate]:
        results = evaluate(self.graph.nodes[number], known, declared, self._memos[number], self.graph)
        if number + 1 < len(self.graph.nodes):
            known |= {name: _handed_on(each, DTYPES[self.graph.tensors[name].dtype]) for name, each in results.items()}
        return results


def _names(ports: Mapping[str, Tensor]) -> list[str]:
    return [tensor.name for tensor in ports.values()]


def _handed_on(estimate: Estimate, dtype: DType) -> Estimate:
    """As the next node gets it: perhaps rounded to its type, and with a second right answer as one more error."""
    value, error = estimate.value, estimate.error
    for other in estimate.also:
        error = np.fmax(error, estimate.error + np.abs(other - value))
    error = np.where(np.isfinite(value), np.nan_to_num(error, nan=0.0, posinf=np.inf), 0.0)
    handed = Estimate(value, error, texture=estimate.texture, undefined=estimate.undefined).rounded(dtype)
    if (error != 0).all():
        return handed
    # Rounding leaves alone what the type holds, such as an index or the result of a comparison.
    held = (error == 0) & (dtype.cast(value).astype(np.float64) == value)
    return replace(handed, error=np.where(held & ((value == 0) | (np.abs(value) >= dtype.tiny)), 0.0, handed.error))


def _for_latest_graph(function: Callable[[Graph], Answer]) -> Callable[[Graph], Answer]:
    """Remember the answer for the graph in hand, which is asked about many times."""
    latest: list[Any] = [None, None]

    def remembering(graph: Graph) -> Answer:
        if latest[0] is not graph:
            latest[:] = graph, function(graph)
        return latest[1]

    return remembering


@_for_latest_graph
def data_key(graph: Graph) -> tuple[Any, ...]:
    """What the data depend on. Strides and offsets are not part of it, but for strides of 0."""
    blending = (graph.alpha, graph.beta, graph.outputs[0].into) if graph.blends and graph.outputs else None
    return blending, *(
        (
            node.op,
            node.compute_dtype,
            *((port, each.name, each.shape, each.dtype, each.virtual) for port, each in node.ports.items()),
            # As text, since to Python 0.0 equals -0.0 and 1 equals True, while NaN equals nothing.
            repr(
                [*node.attrs.values(), *((each.value, each.fill, each.expanded_axes) for each in node.inputs.values())]
            ),
        )
        for node in graph.nodes
    )


def tensor_elements(graph: Graph) -> int:
    """Unlike `elements`, this takes an invalid graph too."""
    return sum(tensor.size for tensor in graph.tensors.values())


@_for_latest_graph
def elements(graph: Graph) -> int:
    """How many numbers the reference handles at once, were the graph not folded."""
    scratch = sum(OPS[node.op].scratch_elements(node) for node in graph.nodes)
    return scratch + tensor_elements(graph)


class TrialCache:
    """Makes trials, and keeps the latest."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._trials: OrderedDict[tuple[Any, ...], tuple[Trial, int]] = OrderedDict()
        self._elements = 0

    def trial(self, graph: Graph, kind: DataKind, periods: Periods = ()) -> Trial:
        key = (kind, periods, data_key(graph))
        if key not in self._trials:
            size = elements(graph)
            # The other run of the same case stays, unless the case is too large to hold twice.
            kept = 1 if size <= HELD_TWICE else 0
            while len(self._trials) > kept and (
                self._elements + size > CACHE_ELEMENTS or len(self._trials) >= CACHE_TRIALS
            ):
                self._elements -= self._trials.popitem(last=False)[1][1]
            self._trials[key] = (Trial(graph, self.seed, kind, periods), size)
            self._elements += size
        self._trials.move_to_end(key)
        return self._trials[key][0]
