"""Host memory as a device."""

import ctypes
import mmap
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.strided import equal_at

PATTERN_BYTES = 2**21
SHARED_FILL = 2**24  # a longer fill takes no memory until it is written to
MAP_FIXED = 0x10

_mmap = ctypes.CDLL(None).mmap
_mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_mmap.restype = ctypes.c_void_p


def bytes_at(pointer: int, nbytes: int) -> Array:
    """Host memory as a byte array, for `opmatrix.harness.model.strided`."""
    return np.frombuffer(memoryview(_any_length.from_address(pointer)), np.uint8, nbytes)


# One array type for every length: ctypes would otherwise make a new class for each.
_any_length = ctypes.c_uint8 * 2**48


@cache
def _pattern(byte: int) -> int:
    """A file that holds only this byte."""
    file = os.memfd_create("opmatrix-fill")
    os.write(file, bytes([byte]) * PATTERN_BYTES)
    return file


class HostDevice:
    def __init__(self) -> None:
        self.name = f"{platform.machine()} CPU"
        self._blocks: dict[int, Array] = {}
        self._stream: list[Callable[[], object]] | None = None

    def allocate(self, nbytes: int) -> int:
        # A mapping of its own, so that a kernel which runs far past it does not damage the heap.
        try:
            mapping = mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE)
        except OSError as error:
            raise MemoryError(f"cannot map {nbytes:,} bytes") from error
        with suppress(OSError):  # a kernel may have no huge pages
            mapping.madvise(mmap.MADV_HUGEPAGE)
        block = np.frombuffer(mapping, np.uint8)
        self._blocks[block.ctypes.data] = block
        return block.ctypes.data

    def free(self, pointer: int) -> None:
        del self._blocks[pointer]

    def upload(self, pointer: int, data: Array) -> None:
        bytes_at(pointer, data.size)[:] = data

    def download(self, data: Array, pointer: int) -> None:
        data[:] = bytes_at(pointer, data.size)

    def fill(self, pointer: int, byte: int, nbytes: int) -> None:
        if nbytes <= SHARED_FILL:
            ctypes.memset(pointer, byte, nbytes)
            return
        # The gaps between far strides are gigabytes. The same pages stand for all of them, and are copied on a write.
        end = pointer + nbytes
        places = range(-(-pointer // PATTERN_BYTES) * PATTERN_BYTES, end - PATTERN_BYTES + 1, PATTERN_BYTES)
        access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | MAP_FIXED
        if any(_mmap(place, PATTERN_BYTES, access, flags, _pattern(byte), 0) != place for place in places):
            raise MemoryError(f"cannot map {nbytes:,} bytes")
        ctypes.memset(pointer, byte, places[0] - pointer)
        ctypes.memset(places[-1] + PATTERN_BYTES, byte, end - places[-1] - PATTERN_BYTES)

    def all_equal(self, pattern: int, pointers: Sequence[int], nbytes: int) -> bool:
        return all(equal_at(pattern, pointer, nbytes) for pointer in pointers)

    def enqueue(self, work: Callable[[], object]) -> None:
        """A model of a stream: on a stream of its own, nothing happens until that is waited for."""
        if self._stream is None:
            work()
        else:
            self._stream.append(work)

    @contextmanager
    def own_stream(self) -> Iterator[None]:
        queued: list[Callable[[], object]] = []
        self._stream = queued
        try:
            yield
        finally:
            self._stream = None
        for work in queued:
            work()

    def copy(self, target: int, source: int, nbytes: int) -> None:
        self.enqueue(partial(ctypes.memmove, target, source, nbytes))

    def synchronize(self) -> None:
        """Host kernels have finished by the time they return."""
