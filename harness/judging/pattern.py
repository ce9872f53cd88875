"""Where an output's wrong elements lie along its axes: in words, and as a picture for the report."""

import math
from collections.abc import Sequence

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph, Shape, Tensor
from opmatrix.harness.ops import family_of

MOST_BARS = 32
MOST_LISTED = 4
# A pattern is named only if elements that go wrong at random would form it less often than this.
CHANCE = 1e-3
SPACE = ("plane", "row", "column")


def axis_names(graph: Graph, tensor: Tensor) -> list[str]:
    """What one index of each axis is called. An op that gives its axes no meaning has "axis-0 index" and so on."""
    rank = len(tensor.shape)
    # A pointwise node keeps the axes of the nodes before it.
    last = next((place for place, node in enumerate(graph.nodes) if tensor in node.outputs.values()), 0)
    node = next((node for node in graph.nodes[last::-1] if family_of(node) != "pointwise"), graph.nodes[last])
    family, space = family_of(node), SPACE[5 - rank :]
    if family == "conv" and "dw" in node.outputs and 3 <= rank <= 5:
        return ["output channel", "input channel", *(f"filter {name}" for name in space)]
    if family in ("conv", "pooling", "batchnorm") and 2 <= rank <= 5:
        return ["sample", "channel", *space]
    if family == "sdpa" and rank == 4:
        return ["sample", "head", "row", "column"]
    numbered = [f"axis-{axis} index" for axis in range(rank)]
    if rank == 2 or (family == "matmul" and rank > 2):
        return [*(["batch"] if rank == 3 else numbered[:-2]), "row", "column"]
    return ["element"] if rank == 1 else numbered


class WrongElements:
    """Gathers the wrong elements of one output, which may come in tiles."""

    def __init__(self, shape: Shape, names: Sequence[str]) -> None:
        self._shape, self._size = shape, math.prod(shape)
        sides = enumerate(zip(names, shape, strict=True))
        self._axes = [_Axis(name, place, length) for place, (name, length) in sides if length > 1]
        self._plane = self._axes[-2:] if [axis.name for axis in self._axes[-2:]] == ["row", "column"] else []
        self._count = self._on_border = 0
        self._first = self._size

    def add(self, positions: Array, tile: Shape | None = None, corners: Array | None = None) -> None:
        """`positions` are flat, row-major and distinct, in a tile of this shape. Each row of `corners` starts one."""
        tile, corners = tile or self._shape, np.zeros((1, len(self._shape)), int) if corners is None else corners
        self._count += len(positions) * len(corners)
        if not len(positions):
            return
        firsts = corners + np.unravel_index(positions.min(), tile)
        self._first = min(self._first, int(np.ravel_multi_index(tuple(firsts.T), self._shape).min()))
        wrong = np.zeros(tile, bool)
        wrong.reshape(-1)[positions] = True
        for axis in self._axes:
            others = tuple(place for place in range(wrong.ndim) if place != axis.place)
            axis.add(wrong.sum(others), corners[:, axis.place])
        if self._plane:
            self._on_border += self._count_on_border(wrong, corners)

    def _count_on_border(self, wrong: Array, corners: Array) -> int:
        places, lengths = [axis.place for axis in self._plane], [axis.length for axis in self._plane]
        sizes = np.array(wrong.shape)[places]
        # For each tile: whether it has the plane's first row and column, and whether it has the last ones.
        borders = np.hstack([corners[:, places] == 0, corners[:, places] + sizes == lengths]).astype(int)
        count, plane = 0, np.moveaxis(wrong, places, (0, 1))
        for (top, left, bottom, right), times in zip(*np.unique(borders, axis=0, return_counts=True), strict=True):
            inside = plane[top : sizes[0] - bottom, left : sizes[1] - right]
            count += int(times * (np.count_nonzero(wrong) - np.count_nonzero(inside)))
        return count

    def pattern(self) -> str:
        """Such as "only the last channel; every row from 128 on". Empty if they may as well lie at random."""
        if self._size == 1 or not self._count:
            return ""
        if self._count == self._size:
            return "every element"
        hits = [np.flatnonzero(axis.hit) for axis in self._axes]
        is_box = math.prod(map(len, hits)) == self._count
        if self._first == self._size - self._count and (self._count == 1 or not is_box):
            return "only the last element" if self._count == 1 else f"only the last {self._count:,} elements"
        phrases = [axis.words(indices, self._count) for axis, indices in zip(self._axes, hits, strict=True)]
        if self._on_border == self._count and not any(phrases[-2:]):
            inside = math.prod(1 - 2 / axis.length for axis in self._plane)
            if (1 - inside) ** self._count < CHANCE:
                phrases.append("only the first and last rows and columns")
        return "; ".join(filter(None, phrases))

    def picture(self) -> str:
        """A histogram for each axis longer than 1, as "name:length:indices in a bar:heights", joined by ";".

        A height is a digit: 0 for no wrong element, and 9 where they are densest along that axis.
        """
        return ";".join(axis.histogram() for axis in self._axes) if self._count else ""


class _Axis:
    def __init__(self, name: str, place: int, length: int) -> None:
        self.name, self.place, self.length = name, place, length
        self.hit = np.zeros(length, bool)
        # A bar holds a power of two of indices, so that it ends where a kernel's tile does.
        self._shift = ((length - 1) // MOST_BARS).bit_length()
        self._bars = np.zeros(((length - 1) >> self._shift) + 1, np.int64)

    def add(self, counts: Array, starts: Array) -> None:
        """So many wrong elements at each index, counted from each of these starts."""
        present = np.flatnonzero(counts)
        for start, times in zip(*np.unique(starts, return_counts=True), strict=True):
            at = start + present
            self.hit[at] = True
            self._bars += times * np.bincount(at >> self._shift, counts[present], len(self._bars)).astype(np.int64)

    def histogram(self) -> str:
        step = 1 << self._shift
        density = self._bars / np.minimum(step, self.length - step * np.arange(len(self._bars)))
        heights = np.ceil(density / density.max() * 9).astype(int)
        return f"{self.name}:{self.length}:{step}:{''.join(map(str, heights))}"

    def words(self, indices: Array, count: int) -> str:
        """`indices` are those at which any of the `count` wrong elements lies, in order."""
        first, last, end, name = int(indices[0]), int(indices[-1]), self.length - 1, self.name
        plural = {"batch": "batches"}.get(name, f"{name}s").replace("indexs", "indices")
        step = int(np.gcd.reduce(indices - first))

        def is_rare(members: int, choices: float) -> bool:
            """Whether chance would seldom keep them all in a set of this size, of which there are `choices`."""
            return bool(choices * (members / self.length) ** count < CHANCE)

        if len(indices) == 1:
            place = {0: f"the first {name}", end: f"the last {name}"}.get(first)
            return f"only {place or f'{name} {first}'}" if is_rare(1, 2 if place else self.length) else ""
        if indices[[0, 1]].tolist() == [0, end]:
            return f"only the first and last {plural}" if is_rare(2, 1) else ""
        span = last - first + 1
        if span == len(indices) and last == end:
            return f"every {name} from {first} on" if is_rare(span, 2) else ""
        if step > 1 and len(indices) == len(range(first % step, self.length, step)) > 2:
            return f"only one {name} in {step}, from {first}" if is_rare(len(indices), step) else ""
        if len(indices) <= MOST_LISTED and len(indices) < span:
            listed = f"{', '.join(map(str, indices[:-1]))} and {last}"
            return f"only {plural} {listed}" if is_rare(len(indices), math.comb(self.length, len(indices))) else ""
        # Chance alone leaves a margin at each end, so a range with holes must leave a wide one.
        if (span == len(indices) or span <= self.length * 0.75) and is_rare(span, count):
            return f"only {plural} {first} {'and' if span == 2 else 'to'} {last}"
        return ""
