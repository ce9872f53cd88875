"""Two workers of one backend that take turns, so that one builds the next case while this one is judged.

A GPU library can take seconds to compile a graph's kernels, on one core, and microseconds to run them.
"""

from typing import Any

from opmatrix.harness.backend import Unavailable
from opmatrix.harness.dtypes import Array
from opmatrix.harness.executor import BackendInfo
from opmatrix.harness.worker import Worker

Call = tuple[Any, ...]  # the arguments of `send`


class Relay:
    """A `Caller`. Without `send_ahead` it is its first worker, and the second never starts."""

    def __init__(self, first: Worker) -> None:
        self.current = first
        self._spare: Worker | None = Worker(first.spec, first.options)
        self._ahead: Call | None = None  # what the spare is working on
        self._already_sent = False

    @property
    def generation(self) -> int:
        return self.current.generation

    def send_ahead(self, call: Call) -> None:
        """Give the spare the call that opens the next case, unless it is still starting."""
        if self._spare is None or self._ahead is not None:
            return
        try:
            if not self._spare.has_started():
                return
        except Unavailable:  # a GPU may admit one process only
            self._spare.close()
            self._spare = None
            return
        self._spare.shared(0)  # its last case may have been large
        self._spare.send(*call)
        self._ahead = call

    def open_case(self, call: Call) -> None:
        """Hand over to the spare if it has this call, which must be the next to be sent."""
        if self._spare is None or self._ahead is None:
            return
        if self._ahead == call:
            self.current, self._spare, self._already_sent = self._spare, self.current, True
        else:
            self._spare.stop()
        self._ahead = None

    def start(self) -> BackendInfo:
        return self.current.start()

    def shared(self, nbytes: int) -> Array:
        return self.current.shared(nbytes)

    def send(self, stage: str, method: str, *arguments: Any) -> None:
        if not self._already_sent:
            self.current.send(stage, method, *arguments)
        self._already_sent = False

    def receive(self) -> Any:
        return self.current.receive()

    def stop(self) -> None:
        self._already_sent = False
        self.current.stop()

    def close(self) -> None:
        for worker in filter(None, (self.current, self._spare)):
            worker.close()
