"""The memory of a large case as the judge sees it: short tensors without gaps, which the worker unfolds."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product

import numpy as np

from opmatrix.harness.judging.arena import Arena, Damage
from opmatrix.harness.judging.folding import Folding, fold, has_whole_bytes
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph, Tensor
from opmatrix.harness.model.repeats import Repeat, repeated
from opmatrix.harness.worker.patches import Patch, most_bytes, patches_in
from opmatrix.harness.worker.protocol import Folded, Launch
from opmatrix.harness.worker.threads import in_threads

LARGE_GAPS = 2**26  # bytes; past this, an arena is folded even if no axis is

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Tiles:
    """Boxes of the full-size outputs that hold the same bits, and have the same part of the reference."""

    parts: Mapping[str, Box]  # of each short output
    corners: Mapping[str, Array]  # in each full-size output: a row of indices for each tile
    differs: bool = False  # they hold other bits than the first copy

    def values(self, name: str, first_copy: Array, patches: Mapping[str, Patch]) -> Array:
        """What one output holds in each of them."""
        values = first_copy[self.parts[name]]
        return patches[name].laid_over(values, self.corners[name][0]) if self.differs else values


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
    """A launch leaves the first copy of each output element. If other copies differ, patches follow it."""

    def __init__(self, folding: Folding, full: Arena) -> None:
        super().__init__(folding.short.inputs, folding.short.outputs)
        self.folding, self.full, self.periods = folding, full, folding.periods

    @property
    def shared_size(self) -> int:
        return self.size + most_bytes(self.full.outputs)

    @property
    def on_device(self) -> Arena:
        return self.full

    def reference_graph(self, graph: Graph) -> Graph:
        return self.folding.short

    def repeats(self, tensor: Tensor) -> tuple[Repeat, ...]:
        return self.folding.repeats(tensor)

    def request(self, engine: str, prefill: tuple[int, int]) -> Launch:
        tensors = zip((*self.full.inputs, *self.full.outputs), (*self.inputs, *self.outputs), strict=True)
        folded = [
            Folded(tensor, self.folding.repeats(tensor), short, self.starts[short.name], short in self.outputs)
            for tensor, short in tensors
        ]
        return Launch(engine, self.full.starts, self.full.size, prefill, folded=folded, patches_start=self.size)

    def damage_at(self, byte: int, count: int) -> Damage:
        return self.full.damage_at(byte, count)

    def patches(self, memory: Array) -> dict[str, Patch]:
        return patches_in(memory[self.size :], self.full.outputs) if memory.size > self.size else {}

    def whole_outputs(self, memory: Array) -> dict[str, Array]:
        short, wholes = self.read(memory), {}
        for tensor in self.outputs:
            wholes[tensor.name] = np.array(repeated(short[tensor.name], self.folding.repeats(tensor)))
        for name, patch in self.patches(memory).items():
            wholes[name][tuple(slice(*side) for side in patch.bounds)] = patch.values
        return wholes

    def tiles(self, memory: Array) -> list[Tiles]:
        """They cover each element of the outputs once. Those that equal the first copy come first."""
        short, patches = self.read(memory), self.patches(memory)
        groups = list(map(self._tiles, product(*map(self._alike, range(len(self.folding.axes))))))
        if not patches:
            return groups

        def digest(tiles: Tiles) -> bytes:
            values = (np.ascontiguousarray(tiles.values(name, first, patches)) for name, first in short.items())
            return b"".join(hashlib.sha256(each.reshape(-1).view(np.uint8).data).digest() for each in values)

        # A fault that spoils gigabytes mostly leaves the same bits in many tiles, and one look serves them all.
        alike, differing = [], list[Tiles]()
        for group in groups:
            patched = np.any([_meet(group, name, patch) for name, patch in patches.items()], axis=0)
            suspects, by_digest = np.flatnonzero(patched).tolist(), defaultdict[bytes, list[int]](list)
            digests = in_threads(digest, (_some(group, [number], True) for number in suspects))
            for number, each in zip(suspects, digests, strict=True):
                by_digest[each].append(number)
            if usual := sorted([*np.flatnonzero(~patched).tolist(), *by_digest.pop(digest(group), [])]):
                alike.append(_some(group, usual, False))
            differing += (_some(group, numbers, True) for numbers in by_digest.values())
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


def _meet(tiles: Tiles, name: str, patch: Patch) -> Array:
    """Which of the tiles have a part in the patch."""
    corners, shape = tiles.corners[name], [part.stop - part.start for part in tiles.parts[name]]
    return ((corners < patch.bounds[:, 1]) & (corners + shape > patch.bounds[:, 0])).all(1)


def _some(tiles: Tiles, chosen: list[int], differs: bool) -> Tiles:
    return Tiles(tiles.parts, {name: corners[chosen] for name, corners in tiles.corners.items()}, differs)
