"""Lays a folded case out on the device at its full size, and checks every byte of it after the launch.

The full size never exists on the host: it passes through a few small buffers, a block at a time.
"""

import ctypes
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, cycle, product
from typing import NamedTuple, TypeVar

import numpy as np

from opmatrix.harness.model import strided
from opmatrix.harness.model.backend import Device
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Shape
from opmatrix.harness.model.repeats import Repeat, repeated
from opmatrix.harness.worker.protocol import Folded, Launch, Placed, Stray
from opmatrix.harness.worker.threads import THREADS, in_threads

BLOCK_BYTES = 2**23

Label = TypeVar("Label")

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


def staging_buffers(device: Device) -> list[Array]:
    """One for each thread, and one that is being filled. A GPU copies several times faster to pinned memory."""
    allocate = getattr(device, "allocate_pinned", partial(np.empty, dtype=np.uint8))
    return np.split(allocate((THREADS + 1) * BLOCK_BYTES), THREADS + 1)


class _Layout:
    """One tensor, with its axes in the order of memory and its elements as plain bits."""

    def __init__(self, folded: Folded, start: int, shared: Array) -> None:
        tensor = folded.tensor
        self.start, self.folded, self._shared = start, folded, shared
        self._bits = np.dtype(f"u{DTYPES[tensor.dtype].numpy.itemsize}")
        self._order = sorted(range(len(tensor.shape)), key=lambda axis: -tensor.strides[axis])
        self.strides = tuple(tensor.strides[axis] * self._bits.itemsize for axis in self._order)
        self.repeats = [folded.repeats[axis] if tensor.strides[axis] else Repeat(1, 1) for axis in self._order]
        self.short = self.in_shared(folded.short)

    def in_shared(self, placed: Placed) -> Array:
        return strided.view(self._shared[placed.start :], placed.tensor).view(self._bits).transpose(self._order)

    def elements(self, memory: Array, shape: Shape) -> Array:
        return np.ndarray(shape, self._bits, memory, 0, self.strides)

    def nbytes(self, shape: Sequence[int]) -> int:
        """Of a box that has these sizes on the innermost axes."""
        sides = zip(shape[::-1], self.strides[::-1], strict=False)
        return self._bits.itemsize + sum((size - 1) * stride for size, stride in sides)

    def blocks(self) -> list["_Block"]:
        lengths = [each.length for each in self.repeats]
        cut = next(axis for axis in range(len(lengths)) if self.nbytes(lengths[axis + 1 :]) <= BLOCK_BYTES)
        most = [*[1] * cut, max(1, BLOCK_BYTES // max(self.strides[cut], 1)), *lengths[cut + 1 :]]
        return [_Block(self, list(product(*alike))) for alike in product(*map(_alike, self.repeats, most))]


def _alike(repeat: Repeat, most: int) -> list[list[range]]:
    """An axis in pieces of at most this length, grouped by what they hold."""
    if most >= repeat.length:
        return [[range(repeat.length)]]
    groups = defaultdict[tuple[int, int], list[range]](list)
    for stretch in repeat.stretches(max(1, most // repeat.period)):
        for start in range(0, len(stretch), most):
            piece = stretch[start : start + most]
            groups[int(repeat.source(piece.start)), len(piece)].append(piece)
    return list(groups.values())


class _Block:
    """Boxes of one tensor that hold the same bytes."""

    def __init__(self, layout: _Layout, boxes: Sequence[Sequence[range]]) -> None:
        self.layout, self.boxes = layout, boxes
        self.shape = tuple(map(len, boxes[0]))
        self.nbytes = layout.nbytes(self.shape)
        corners = np.array([[side.start for side in box] for box in boxes])
        self.starts: list[int] = (layout.start + corners @ np.array(layout.strides)).tolist()

    def content(self, fill: int) -> Array:
        values = repeated(self.layout.short, self.layout.repeats, self.boxes[0])
        if values.nbytes == self.nbytes:
            return np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        memory = np.full(self.nbytes, fill, np.uint8)
        self.layout.elements(memory, self.shape)[...] = values
        return memory

    def has_first_copies(self) -> bool:
        ends = (np.array([side[0], side[-1]]) for side in self.boxes[0])
        return all(each.is_first(end).any() for each, end in zip(self.layout.repeats, ends, strict=True))

    def keep_first_copies(self, memory: Array) -> None:
        """From its first box into the short tensor."""
        values, targets = self.layout.elements(memory, self.shape), []
        for axis, (repeat, side) in enumerate(zip(self.layout.repeats, self.boxes[0], strict=True)):
            indices = np.arange(side.start, side.stop)
            firsts = np.flatnonzero(repeat.is_first(indices))
            values = values if len(firsts) == len(side) else values.take(firsts, axis)
            start = int(repeat.source(side[firsts[0]]))
            targets.append(slice(start, start + len(firsts)))
        self.layout.short[tuple(targets)] = values


class _Expected(NamedTuple):
    start: int
    content: Array
    output: _Block | None = None


@dataclass
class Findings:
    stray: Stray | None = None
    copies_differ: bool = False


class Unfolded:
    """One launch's memory on the device. `shared` holds the short tensors, and gets the outputs."""

    def __init__(self, device: Device, base: int, request: Launch, shared: Array, buffers: Sequence[Array]) -> None:
        self._device, self._base, self._buffers, self._fill = device, base, buffers, int(shared[0])
        tensors = {each.tensor.name: each for each in request.folded}
        overwritten = {each.tensor.into for each in request.folded}
        layouts = (_Layout(tensors[name], request.starts[name], shared) for name in tensors if name not in overwritten)
        self._blocks = {layout: layout.blocks() for layout in layouts}
        self._outputs = [block for layout, blocks in self._blocks.items() if layout.folded.whole for block in blocks]
        taken = sorted((start, start + block.nbytes) for block in self._all_blocks() for start in block.starts)
        edges = [0, *chain.from_iterable(taken), request.size]
        self._gaps = [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if stop > start]

    def upload(self) -> None:
        for gap in self._gaps:
            self._device.fill(self._base + gap.start, self._fill, len(gap))
        for layout, blocks in self._blocks.items():
            if layout.short.tobytes().count(self._fill) == layout.short.nbytes:  # as most outputs are
                self._clear(blocks)
            else:
                self._load(blocks)

    def download(self) -> Findings:
        """Brings back the first copy of each output element. If any other copy differs, it brings back all."""
        firsts = ((block, block.starts[0], block.nbytes) for block in self._outputs if block.has_first_copies())
        for block, memory in self._downloaded(firsts):
            block.keep_first_copies(memory)
        expected = ((each, each.start, each.content.size) for each in self._expected())
        found = list(in_threads(_compared, self._downloaded(expected)))
        copies_differ = any(each.copies_differ for each in found)
        if strays := [each.stray for each in found if each.stray]:
            return Findings(Stray(min(strays).first, sum(each.nbytes for each in strays)))
        if copies_differ:
            boxes = (
                ((block, box), start, block.nbytes)
                for block in self._outputs
                for box, start in zip(block.boxes, block.starts, strict=True)
            )
            list(in_threads(_keep_box, self._downloaded(boxes)))
        return Findings(None, copies_differ)

    def _clear(self, blocks: Sequence[_Block]) -> None:
        for block in blocks:
            for start in block.starts:
                self._device.fill(self._base + start, self._fill, block.nbytes)

    def _load(self, blocks: Sequence[_Block]) -> None:
        for block, content in self._contents(blocks):
            staged = self._buffers[0][: block.nbytes]
            staged[:] = content
            for start in block.starts:
                self._device.upload(self._base + start, staged)

    def _all_blocks(self) -> Iterator[_Block]:
        return chain.from_iterable(self._blocks.values())

    def _contents(self, blocks: Sequence[_Block]) -> Iterator[tuple[_Block, Array]]:
        return in_threads(lambda block: (block, block.content(self._fill)), blocks)

    def _expected(self) -> Iterator[_Expected]:
        """What every byte of the allocation should hold."""
        blank = np.full(BLOCK_BYTES, self._fill, np.uint8)
        for gap in self._gaps:
            yield from (_Expected(start, blank[: gap.stop - start]) for start in gap[::BLOCK_BYTES])
        for block, content in self._contents(list(self._all_blocks())):
            yield from (
                _Expected(start, content, block if block.layout.folded.whole else None) for start in block.starts
            )

    def _downloaded(self, extents: Iterable[tuple[Label, int, int]]) -> Iterator[tuple[Label, Array]]:
        """Only this thread calls the device, since a GPU runtime keeps its current device for each thread."""
        for (label, start, nbytes), buffer in zip(extents, cycle(self._buffers)):
            self._device.download(buffer[:nbytes], self._base + start)
            yield label, buffer[:nbytes]


def _compared(downloaded: tuple[_Expected, Array]) -> Findings:
    (start, content, output), memory = downloaded
    if not _differ(content, memory):
        return Findings()
    if output:  # its elements are the judge's business, and what lies between them is not
        output.layout.elements(memory, output.shape)[...] = output.layout.elements(content, output.shape)
        if not _differ(content, memory):
            return Findings(copies_differ=True)
    changed = content != memory
    return Findings(Stray(start + int(changed.argmax()), int(np.count_nonzero(changed))))


def _differ(first: Array, second: Array) -> bool:
    return bool(_memcmp(first.ctypes.data, second.ctypes.data, first.size))


def _keep_box(downloaded: tuple[tuple[_Block, Sequence[range]], Array]) -> None:
    (block, box), memory = downloaded
    assert block.layout.folded.whole
    whole = block.layout.in_shared(block.layout.folded.whole)
    whole[tuple(slice(side.start, side.stop) for side in box)] = block.layout.elements(memory, block.shape)
