"""How much memory a case needs, and whose turn it is when that is a lot."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opmatrix.harness.judging.arena import Arena
from opmatrix.harness.judging.folded_arena import FoldedArena
from opmatrix.harness.judging.trials import elements
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.worker.machine import bytes_available

ALWAYS_FITS = 2**27
REFERENCE_BYTES = 100  # for each element: the float64 values, bounds and temporaries of the costliest op
ARENA_COPIES = 3  # the image, the shared copy, and the outputs being judged
HOST_KERNEL_BYTES = 16  # for each element: a library on the CPU makes a few fp32 copies


def bytes_needed(graph: Graph | None, arena: Arena, on_host: bool) -> int:
    """`graph` is None when no reference is needed."""
    if graph is None:
        return (ARENA_COPIES + on_host) * arena.size
    short = arena.folding.short if isinstance(arena, FoldedArena) else graph
    # Long gaps take no memory on the host, but a library may make a tensor with the same strides.
    spans = max(arena.shared_size, *(tensor.nbytes for tensor in graph.tensors.values()))
    kernel = on_host * (HOST_KERNEL_BYTES * elements(graph) + spans)
    return REFERENCE_BYTES * elements(short) + (ARENA_COPIES - 1) * arena.size + arena.shared_size + kernel


@contextmanager
def room_for(needed: int, sharers: int) -> Iterator[None]:
    """Raises `MemoryError` if it cannot fit. Cases past a fair share take turns with the other `sharers`."""
    if needed <= ALWAYS_FITS or needed <= bytes_available() / (2 * sharers):
        yield
        return
    with Path(__file__).open() as turn:  # any file that every process of this installation sees
        fcntl.flock(turn, fcntl.LOCK_EX)
        available = bytes_available() * (0.9 if sharers == 1 else 0.6)
        if needed > available:
            raise MemoryError(f"it needs about {needed / 2**30:,.1f} GiB, and {available / 2**30:,.1f} GiB are free")
        yield
