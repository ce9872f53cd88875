"""The memory of a large case as the judge sees it: short tensors without gaps, which the worker unfolds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product

import numpy as np

from opmatrix.harness.judging.arena import Arena, Damage
from opmatrix.harness.judging.folding import Folding, fold, has_whole_bytes, packed
from opmatrix.harness.model import strided
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.repeats import repeated
from opmatrix.harness.worker.protocol import Folded, Launch, Placed
from opmatrix.harness.worker.threads import in_threads

LARGE_GAPS = 2**26  # bytes; past this, an arena is folded even if no axis is

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Tiles:
    """Boxes of the full-size outputs that hold the same bits, and have the same part of the reference."""

    parts: Mapping[str, Box]  # of each short output
    corners: Mapping[str, Array]  # in each full-size output: a row of indices for each tile
    differs: bool = False  # one tile, with other bits than the first copy

    def box(self, name: str) -> Box:
        """Of the first tile, in the full-size output."""
        sides = zip(self.corners[name][0].tolist(), self.parts[name], strict=True)
        return tuple(slice(start, start + part.stop - part.start) for start, part in sides)


def arena_for(case: Case) -> Arena:
    graph = case.graph
    arena = Arena(graph.inputs, graph.outputs)
    if "empty_batch" in graph.features:
        return arena
    # Stated values go by position.
    folding = Folding(graph) if any(np.size(values) > 1 for values in case.values.values()) else fold(graph)
    gaps = arena.size > LARGE_GAPS and arena.size - FoldedArena(Folding(graph), arena).size > LARGE_GAPS
    return FoldedArena(folding, arena) if folding.axes or (gaps and has_whole_bytes(graph)) else arena


class FoldedArena(Arena):
    """A launch leaves the first copy of each output element. If other copies differ, the full outputs follow it."""

    def __init__(self, folding: Folding, full: Arena) -> None:
        super().__init__(folding.short.inputs, folding.short.outputs)
        self.folding, self.full = folding, full
        self._whole = Arena([], [packed(replace(tensor, into=None), tensor.shape) for tensor in full.outputs])

    @property
    def shared_size(self) -> int:
        return self.size + self._whole.size

    def request(self, engine: str, prefill: tuple[int, int]) -> Launch:
        wholes = {each.name: Placed(each, self.size + self._whole.starts[each.name]) for each in self._whole.outputs}
        shorts = {each.name: Placed(each, self.starts[each.name]) for each in (*self.inputs, *self.outputs)}
        folded = [
            Folded(tensor, self.folding.repeats(tensor), shorts[tensor.name], wholes.get(tensor.name))
            for tensor in (*self.full.inputs, *self.full.outputs)
        ]
        return Launch(engine, self.full.starts, self.full.size, prefill, folded=folded)

    def damage_at(self, byte: int, count: int) -> Damage:
        return self.full.damage_at(byte, count)

    def whole_outputs(self, memory: Array) -> dict[str, Array]:
        """Views of the full-size outputs, if the launch left them."""
        if memory.size == self.size:
            return {}
        return {x.name: strided.view(self._whole.at(memory[self.size :], x), x) for x in self._whole.outputs}

    def with_whole_outputs(self, memory: Array) -> Array:
        """A copy in which they alone are set."""
        copy, given, short = np.zeros(self.shared_size, np.uint8), self.whole_outputs(memory), self.read(memory)
        for tensor, whole in zip(self.outputs, self.whole_outputs(copy).values(), strict=True):
            whole[...] = given[tensor.name] if given else repeated(short[tensor.name], self.folding.repeats(tensor))
        return copy

    def tiles(self, memory: Array) -> list[Tiles]:
        """They cover each element of the outputs once. Those that equal the first copy come first."""
        short, whole = self.read(memory), self.whole_outputs(memory)
        groups = list(map(self._tiles, product(*map(self._alike, range(len(self.folding.axes))))))
        if not whole:
            return groups

        def equals_first_copy(tile: Tiles) -> bool:
            pairs = ((whole[name][tile.box(name)], short[name][tile.parts[name]]) for name in whole)
            return all((got.view(f"u{got.itemsize}") == first.view(f"u{got.itemsize}")).all() for got, first in pairs)

        alike, differing = [], list[Tiles]()
        for group in groups:
            count = len(next(iter(group.corners.values())))
            singles = [_some(group, slice(number, number + 1), differs=True) for number in range(count)]
            same = np.fromiter(in_threads(equals_first_copy, singles), bool, count)
            alike += [_some(group, same, differs=False)] if same.any() else []
            differing += [singles[number] for number in np.flatnonzero(~same)]
        return [*alike, *differing]

    def _alike(self, number: int) -> list[Sequence[int]]:
        """The stretches of one folded axis, by number, grouped by the part of the short axis that they hold."""
        repeat = self.folding.axes[number].repeats[self.outputs[0].name]
        stretches = repeat.stretches()
        sources = repeat.source(np.array([each.start for each in stretches])).tolist()
        runs = groupby(range(len(stretches)), lambda each: (sources[each], len(stretches[each])))
        return [list(run) for _, run in runs]

    def _tiles(self, chosen: Sequence[Sequence[int]]) -> Tiles:
        """Every combination of these stretches of the folded axes."""
        numbers = [grid.ravel() for grid in np.meshgrid(*map(np.array, chosen), indexing="ij")]
        parts, corners = {}, {}
        for tensor in self.outputs:
            part = [slice(0, size) for size in tensor.shape]
            corner = np.zeros((len(numbers[0]) if numbers else 1, len(part)), np.int64)
            for axis, own in zip(self.folding.axes, numbers, strict=True):
                repeat, place = axis.repeats[tensor.name], axis.places[tensor.name]
                stretches = repeat.stretches()
                first = stretches[own[0]]
                start = int(repeat.source(first.start))
                part[place] = slice(start, start + len(first))
                corner[:, place] = np.array([each.start for each in stretches])[own]
            parts[tensor.name], corners[tensor.name] = tuple(part), corner
        return Tiles(parts, corners)


def _some(tiles: Tiles, chosen: slice | Array, differs: bool) -> Tiles:
    return Tiles(tiles.parts, {name: corners[chosen] for name, corners in tiles.corners.items()}, differs)
