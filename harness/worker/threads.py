"""Passes over gigabytes, on several cores. NumPy and ctypes release the interpreter's lock while they work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

THREADS = min(8, len(os.sched_getaffinity(0)))  # more would only wait for memory


def in_threads(function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """Like `map`. The items are taken in the calling thread, and at most `THREADS` before the latest are unfinished."""
    with ThreadPoolExecutor(THREADS) as pool:
        pending: deque[Future[Answer]] = deque()
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))  # the context holds `np.errstate`
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
