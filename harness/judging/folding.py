"""A large graph as a small one, whose data repeat along the axes on which its parts are independent."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from opmatrix.harness.judging.trials import Periods, elements
from opmatrix.harness.model.dtypes import DTYPES
from opmatrix.harness.model.graph import Graph, Node, Shape, Tensor
from opmatrix.harness.model.layouts import packed_strides
from opmatrix.harness.model.repeats import Repeat
from opmatrix.harness.ops import OPS
from opmatrix.harness.ops.independence import Independent

LARGE_ELEMENTS = 2**24  # a graph whose reference handles more is folded
SPARE_ELEMENTS = 2**21  # what longer periods may add to the cost of the shortest
# Primes, so that a shift by a power of two never lands on equal data. None divides 65,535, the limit of a grid.
PERIODS = (7, 11, 13, 19, 31, 43, 61, 89, 127, 251, 509, 1021, 4093, 16381, 65521, 262139)
LAST_RESORT = 3
GRID_LIMIT = 65535


@dataclass(frozen=True)
class FoldedAxis:
    """One axis of the problem. Every tensor that has it has the same number of stretches on it."""

    places: Mapping[str, int]  # by tensor name
    repeats: Mapping[str, Repeat]
    counters: Sequence[tuple[str, str]] = ()  # the nodes and attributes that count its parts


@dataclass(frozen=True)
class Folding:
    graph: Graph
    axes: Sequence[FoldedAxis] = ()

    def repeats(self, tensor: Tensor) -> tuple[Repeat, ...]:
        name = tensor.name
        folded = {axis.places[name]: axis.repeats[name] for axis in self.axes if name in axis.places}
        return tuple(folded.get(axis, Repeat(size, size)) for axis, size in enumerate(self.graph.tensors[name].shape))

    @cached_property
    def periods(self) -> Periods:
        """Beside a border, the short input must itself repeat, so that its ends fit on to any number of periods."""
        return tuple(
            (tensor.name, axis, repeat.period)
            for tensor in self.graph.inputs
            for axis, repeat in enumerate(self.repeats(tensor))
            if repeat.head
        )

    @cached_property
    def short(self) -> Graph:
        """The graph whose reference is computed. Its tensors have no gaps."""
        tensors = {
            name: _packed(tensor, tuple(each.short_length for each in self.repeats(tensor)))
            for name, tensor in self.graph.tensors.items()
        }
        nodes = tuple(
            replace(
                node,
                inputs={port: tensors[tensor.name] for port, tensor in node.inputs.items()},
                outputs={port: tensors[tensor.name] for port, tensor in node.outputs.items()},
                attrs=node.attrs | self._counts(node),
            )
            for node in self.graph.nodes
        )
        inputs, outputs = (tuple(tensors[x.name] for x in side) for side in (self.graph.inputs, self.graph.outputs))
        return replace(self.graph, nodes=nodes, tensors=tensors, inputs=inputs, outputs=outputs)

    def _counts(self, node: Node) -> dict[str, int]:
        shares = ((axis, next(iter(axis.repeats.values()))) for axis in self.axes)
        return {
            attribute: node.attrs[attribute] * repeat.period // repeat.length
            for axis, repeat in shares
            for name, attribute in axis.counters
            if name == node.name
        }


def _packed(tensor: Tensor, shape: Shape) -> Tensor:
    """With this shape and no gaps, and its axes in the same order."""
    stored = tuple(1 if axis in tensor.expanded_axes else size for axis, size in enumerate(shape))
    order = tuple(sorted(range(len(shape)), key=lambda axis: -tensor.strides[axis]))
    strides = packed_strides(stored, order)
    expanded = tuple(0 if axis in tensor.expanded_axes else stride for axis, stride in enumerate(strides))
    return replace(tensor, shape=shape, strides=expanded, offset=0)


def has_whole_bytes(graph: Graph) -> bool:
    return all(DTYPES[tensor.dtype].bits >= 8 for tensor in (*graph.inputs, *graph.outputs))


def fold(graph: Graph) -> Folding:
    """With the longest periods that cost little. A small graph, or one without such axes, has none folded."""
    if elements(graph) <= LARGE_ELEMENTS or not has_whole_bytes(graph):
        return Folding(graph)
    candidates = list(_independent_axes(graph))

    def with_period(period: int) -> Folding:
        return Folding(graph, list(filter(None, (each.folded(graph, period) for each in candidates))))

    least = elements(with_period(PERIODS[0]).short)
    if least > LARGE_ELEMENTS:
        return with_period(LAST_RESORT)
    return next(each for each in map(with_period, PERIODS[::-1]) if elements(each.short) <= least + SPARE_ELEMENTS)


@dataclass(frozen=True)
class _Candidate:
    places: Mapping[str, int]
    entries: Sequence[tuple[Node, Independent]]

    def folded(self, graph: Graph, period: int) -> FoldedAxis | None:
        lengths = {name: graph.tensors[name].shape[axis] for name, axis in self.places.items()}
        if max(lengths.values()) > GRID_LIMIT:
            period = max(period, PERIODS[0])
        if self.entries[0][1].border:
            return self._between_borders(lengths, period)
        counting = [(node, entry.counted_by) for node, entry in self.entries if entry.counted_by]
        parts = math.gcd(*lengths.values(), *(node.attrs[attribute] for node, attribute in counting))
        repeats = {name: Repeat(length, length // parts * period) for name, length in lengths.items()}
        counters = [(node.name, attribute) for node, attribute in counting]
        return FoldedAxis(self.places, repeats, counters) if period < parts else None

    def _between_borders(self, lengths: Mapping[str, int], period: int) -> FoldedAxis | None:
        ((node, entry),) = self.entries
        # No window may hold a term twice, since the bound counts on random signs.
        period = next((each for each in PERIODS if each >= max(period, entry.border)), max(lengths.values()))
        steps = {node[port].name: step for port, step in _by_port(node, entry.steps).items()}
        spared = min(lengths[name] // steps[name] - 2 * entry.border for name in lengths) // period - 1
        repeats = {}
        for name, length in lengths.items():
            head, own = entry.border * steps[name], period * steps[name]
            repeats[name] = Repeat(length, own, head, length - head - (spared + 1) * own)
        return FoldedAxis(self.places, repeats) if spared > 0 else None


def _independent_axes(graph: Graph) -> Iterator[_Candidate]:
    """The ops' axes, joined where nodes share a tensor, and kept if every node on the way agrees."""
    offered = [(node, entry, axes) for node in graph.nodes for entry, axes in _axes_of(node, graph)]
    groups: list[set[tuple[str, int]]] = []
    for node, _, axes in offered:
        own = {(node[port].name, axis) for port, axis in axes.items()}
        groups = [*(each for each in groups if not each & own), own.union(*(each for each in groups if each & own))]
    for group in groups:
        places = dict(sorted(group))
        touched = {
            node.name: {port: places[tensor.name] for port, tensor in node.ports.items() if tensor.name in places}
            for node in graph.nodes
        }
        entries = [(node, entry) for node, entry, axes in offered if axes == touched[node.name]]
        agreed = len(places) == len(group) and len(entries) == sum(map(bool, touched.values()))
        everywhere = all(x.name in places and places.get(x.into or x.name) == places[x.name] for x in graph.outputs)
        if agreed and everywhere and not any(_is_filled_by_position(graph.tensors[name]) for name in places):
            yield _Candidate(places, entries)


def _axes_of(node: Node, graph: Graph) -> Iterator[tuple[Independent, dict[str, int]]]:
    for entry in OPS[node.op].independent_axes(node):
        axes = {
            port: axis % len(shape)
            for port, axis in _by_port(node, entry.axes).items()
            if -len(shape := node[port].shape) <= axis < len(shape) and shape[axis] > 1
        }
        # Borders add up along a graph, and what an output held would have to repeat as the inputs do.
        if axes.keys() >= node.outputs.keys() and not (entry.border and (len(graph.nodes) > 1 or graph.beta)):
            yield entry, axes


def _by_port(node: Node, stated: Mapping[str, int]) -> dict[str, int]:
    aliases = OPS[node.op].aliases
    return {port: value for name, value in stated.items() for port in (name, aliases.get(name, name)) if port in node}


def _is_filled_by_position(tensor: Tensor) -> bool:
    fill = tensor.fill
    return bool(fill and (fill.at or fill.kind == "file" or (fill.kind == "values" and len(fill.arguments) > 1)))
