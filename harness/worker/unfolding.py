"""Lays a folded case out on the device at its full size, and checks every byte of it after the launch.

The full size never exists on the host: it passes through a few small buffers, a block at a time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, cycle, product
from typing import NamedTuple, TypeVar

import numpy as np

from opmatrix.harness.model import strided
from opmatrix.harness.model.backend import Device
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Shape
from opmatrix.harness.model.repeats import Repeat, repeated
from opmatrix.harness.worker.patches import Patch, patches_in, write_table
from opmatrix.harness.worker.protocol import Folded, Launch, Stray
from opmatrix.harness.worker.threads import THREADS, in_threads

BLOCK_BYTES = 2**23

Label = TypeVar("Label")


class Staging:
    """The buffers that a device's large cases pass through."""

    def __init__(self, device: Device) -> None:
        self.device, self._pattern = device, device.allocate(BLOCK_BYTES)
        allocate = getattr(device, "allocate_pinned", partial(np.empty, dtype=np.uint8))
        # One for each thread, one that is being filled, and one for uploads.
        self._outgoing, *self._incoming = np.split(allocate((THREADS + 2) * BLOCK_BYTES), THREADS + 2)

    def upload(self, pointers: Iterable[int], content: Array) -> None:
        staged = self._outgoing[: content.size]
        staged[:] = content
        for pointer in pointers:
            self.device.upload(pointer, staged)

    def downloaded(self, extents: Iterable[tuple[Label, int, int]]) -> Iterator[tuple[Label, Array]]:
        """Only this thread calls the device, since a GPU runtime keeps its current device for each thread."""
        for (label, pointer, nbytes), buffer in zip(extents, cycle(self._incoming)):
            self.device.download(buffer[:nbytes], pointer)
            yield label, buffer[:nbytes]

    def confirms(self, pointers: Sequence[int], content: Array) -> bool:
        """Whether the device itself can tell that all these places hold this. If not, they must be downloaded."""
        if len(pointers) == 1 or not hasattr(self.device, "all_equal"):
            return False
        self.upload([self._pattern], content)
        return bool(self.device.all_equal(self._pattern, pointers, content.size))


class _Layout:
    """One tensor, with its axes in the order of memory and its elements as plain bits."""

    def __init__(self, folded: Folded, start: int, shared: Array) -> None:
        tensor = folded.tensor
        self.start, self.folded = start, folded
        self._bits = np.dtype(f"u{DTYPES[tensor.dtype].numpy.itemsize}")
        self._order = sorted(range(len(tensor.shape)), key=lambda axis: -tensor.strides[axis])
        self.strides = tuple(tensor.strides[axis] * self._bits.itemsize for axis in self._order)
        self.repeats = [folded.repeats[axis] if tensor.strides[axis] else Repeat(1, 1) for axis in self._order]
        self.short = self.as_stored(strided.view(shared[folded.short_start :], folded.short))

    def as_stored(self, values: Array) -> Array:
        return values.view(self._bits).transpose(self._order)

    def bounds(self, box: Sequence[range]) -> Array:
        """For each axis, in the tensor's own order, the start and the stop."""
        return np.array([(side.start, side.stop) for side in box])[np.argsort(self._order)]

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
        self.name, self.is_output = layout.folded.tensor.name, layout.folded.is_output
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


class Findings(NamedTuple):
    stray: Stray | None = None
    patch_bytes: int = 0


class Unfolded:
    """One launch's memory on the device. `shared` holds the short tensors, and gets the outputs."""

    def __init__(self, staging: Staging, base: int, request: Launch, shared: Array) -> None:
        self._staging, self._device, self._base = staging, staging.device, base
        self._fill = int(shared[0])  # the first byte of a guard
        self._patch_room = shared[request.patches_start :]
        self._output_tensors = [each.tensor for each in request.folded if each.is_output]
        overwritten = {each.tensor.into for each in request.folded}
        own = (each for each in request.folded if each.tensor.name not in overwritten)
        layouts = (_Layout(each, base + request.starts[each.tensor.name], shared) for each in own)
        self._blocks = {layout: layout.blocks() for layout in layouts}
        self._outputs = [block for block in self._all_blocks() if block.is_output]
        taken = sorted((start, start + block.nbytes) for block in self._all_blocks() for start in block.starts)
        edges = [base, *chain.from_iterable(taken), base + request.size]
        self._gaps = [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if stop > start]

    def upload(self) -> None:
        for gap in self._gaps:
            self._device.fill(gap.start, self._fill, len(gap))
        for layout, blocks in self._blocks.items():
            if layout.short.tobytes().count(self._fill) == layout.short.nbytes:  # as most outputs are
                self._clear(blocks)
            else:
                for block, content in self._contents(blocks):
                    self._staging.upload(block.starts, content)

    def download(self) -> Findings:
        """Brings back the first copy of each output element. Where other copies differ, it brings back those too."""
        firsts = ((block, block.starts[0], block.nbytes) for block in self._outputs if block.has_first_copies())
        for block, memory in self._staging.downloaded(firsts):
            block.keep_first_copies(memory)
        expected = ((each, each.start, each.content.size) for each in self._unconfirmed())
        found = list(in_threads(_compared, self._staging.downloaded(expected)))
        if strays := [each for each in found if isinstance(each, Stray)]:
            return Findings(Stray(min(strays).first - self._base, sum(each.nbytes for each in strays)))
        differing = {each for each in found if isinstance(each, int)}
        return Findings(None, self._download_patches(differing) if differing else 0)

    def _download_patches(self, differing: set[int]) -> int:
        """For each output, the least box around the blocks that start at these pointers."""
        places = {
            start: (block, block.layout.bounds(box))
            for block in self._outputs
            for box, start in zip(block.boxes, block.starts, strict=True)
        }
        around: dict[str, Array] = {}
        for block, bounds in map(places.__getitem__, differing):
            both = np.hstack([bounds, around.get(block.name, bounds)])
            around[block.name] = np.stack([both.min(1), both.max(1)], 1)
        nbytes = write_table(self._patch_room, self._output_tensors, around)
        patches = patches_in(self._patch_room, self._output_tensors)
        targets = (
            ((block, target), start, block.nbytes)
            for start, (block, bounds) in places.items()
            if (target := _within(patches[block.name], bounds)).size
        )
        list(in_threads(_keep, self._staging.downloaded(targets)))
        return nbytes

    def _clear(self, blocks: Sequence[_Block]) -> None:
        for block in blocks:
            for start in block.starts:
                self._device.fill(start, self._fill, block.nbytes)

    def _all_blocks(self) -> Iterator[_Block]:
        return chain.from_iterable(self._blocks.values())

    def _contents(self, blocks: Sequence[_Block]) -> Iterator[tuple[_Block, Array]]:
        return in_threads(lambda block: (block, block.content(self._fill)), blocks)

    def _unconfirmed(self) -> Iterator[_Expected]:
        """What every byte of the allocation should hold, but for those that the device has compared itself."""
        blank, by_length = np.full(BLOCK_BYTES, self._fill, np.uint8), defaultdict[int, list[int]](list)
        for gap in self._gaps:
            for start in gap[::BLOCK_BYTES]:
                by_length[min(BLOCK_BYTES, gap.stop - start)].append(start)
        gaps = ((starts, blank[:length], None) for length, starts in by_length.items())
        blocks = self._contents(list(self._all_blocks()))
        tensors = ((block.starts, content, block if block.is_output else None) for block, content in blocks)
        for starts, content, output in chain(gaps, tensors):
            if not self._staging.confirms(starts, content):
                yield from (_Expected(start, content, output) for start in starts)


def _compared(downloaded: tuple[_Expected, Array]) -> Stray | int | None:
    """The bytes that must not have changed, if any. Else the block's start, if an output's elements differ."""
    (start, content, output), memory = downloaded
    if not _differ(content, memory):
        return None
    if output:  # its elements are the judge's business, and what lies between them is not
        output.layout.elements(memory, output.shape)[...] = output.layout.elements(content, output.shape)
        if not _differ(content, memory):
            return start
    changed = content != memory
    return Stray(start + int(changed.argmax()), int(np.count_nonzero(changed)))


def _differ(first: Array, second: Array) -> bool:
    return not strided.equal_at(first.ctypes.data, second.ctypes.data, first.size)


def _within(patch: Patch, bounds: Array) -> Array:
    """A block's part of the patch. It is all inside or all outside, since the patch ends where blocks do."""
    return patch.values[tuple(slice(*side) for side in np.maximum(bounds - patch.bounds[:, :1], 0))]


def _keep(downloaded: tuple[tuple[_Block, Array], Array]) -> None:
    (block, target), memory = downloaded
    block.layout.as_stored(target)[...] = block.layout.elements(memory, block.shape)
