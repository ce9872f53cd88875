"""Keeps a case from taking more memory than the machine has."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from opmatrix.harness.graph import Graph
from opmatrix.harness.problem import elements, slicing

ALWAYS_FITS = 2**27
REFERENCE_BYTES = 100  # for each element: the float64 values, bounds and temporaries of the costliest op
ARENA_COPIES = 4  # the image, the shared copy, a host device's, and the outputs being judged


def bytes_needed(graph: Graph | None, arena_size: int) -> int:
    """`graph` is None when no reference is needed."""
    count = 0 if graph is None else elements(graph)
    batched, rows = slicing(graph) if graph else ((), 0)
    if graph and batched:
        fixed = sum(tensor.size for name, tensor in graph.tensors.items() if name not in batched)
        count = fixed + count * rows // graph.tensors[next(iter(batched))].shape[0]
    return REFERENCE_BYTES * count + ARENA_COPIES * arena_size


def bytes_available() -> int:
    available = psutil.virtual_memory().available
    # In a container the limit is the control group's, not the machine's.
    group = Path("/sys/fs/cgroup")
    if (group / "memory.max").exists() and (limit := (group / "memory.max").read_text().strip()).isdigit():
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        available = min(available, int(limit) - int(used["anon"]) - int(used["shmem"]))
    return available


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
