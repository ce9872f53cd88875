"""How much memory a case needs, and whose turn it is when that is a lot."""

import fcntl
import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from pathlib import Path
from typing import IO

from opmatrix.harness.judging.arena import Arena
from opmatrix.harness.judging.trials import elements
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.worker.machine import bytes_available

ALWAYS_FITS = 2**27
REFERENCE_BYTES = 100  # for each element: the float64 values, bounds and temporaries of the costliest op
ARENA_COPIES = 3  # the image, the shared copy, and the outputs being judged
HOST_KERNEL_BYTES = 16  # for each element: a library on the CPU makes a few fp32 copies
# Large launches in all of a machine's processes hold so many shares of GPU memory together. A larger one runs alone.
DEVICE_SHARES, SHARE_BYTES = 4, 9 * 2**30
NEEDS_A_SHARE = 2**30


def bytes_needed(graph: Graph | None, arena: Arena, on_host: bool) -> int:
    """`graph` is None when no reference is needed."""
    if graph is None:
        return (ARENA_COPIES + on_host) * arena.size
    short = arena.reference_graph(graph)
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
    with _lock_file("host") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        available = bytes_available() * (0.9 if sharers == 1 else 0.6)
        if needed > available:
            raise MemoryError(f"it needs about {needed / 2**30:,.1f} GiB, and {available / 2**30:,.1f} GiB are free")
        yield


@contextmanager
def device_room_for(nbytes: int) -> Iterator[None]:
    """Waits for enough shares, so that the workers of a run do not take the GPU's memory from each other."""
    with ExitStack() as stack:
        queue = stack.enter_context(_lock_file("device-queue"))
        shares = [stack.enter_context(_lock_file(f"device-share-{number}")) for number in range(DEVICE_SHARES)]
        fcntl.flock(queue, fcntl.LOCK_EX)  # one process collects at a time, or two might each hold half
        wanted, held = min(DEVICE_SHARES, math.ceil(nbytes / SHARE_BYTES)), set[int]()
        for share in cycle(shares):
            with suppress(BlockingIOError):
                fcntl.flock(share, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held.add(share.fileno())
            if len(held) == wanted:
                break
            time.sleep(0.002)
        queue.close()
        yield


def _lock_file(name: str) -> IO[str]:
    """Every process of this user on this machine opens the same one."""
    return Path(tempfile.gettempdir(), f"opmatrix-{os.getuid()}-{name}.lock").open("a")
