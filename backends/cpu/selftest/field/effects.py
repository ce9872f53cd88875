"""The plainest effects, for reports that give a symptom and no mechanism."""

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.devices.host import bytes_at
from opmatrix.harness.model.dtypes import Array


class Garbled(Kernel):
    """The first output is a quarter too large."""

    def compute(self, given: Arrays) -> Arrays:
        results, port = super().compute(given), next(iter(self.node.outputs))
        return results | {port: results[port] * 1.25}


class Spoiled(Kernel):
    """Some elements of one output get the value `becomes`."""

    port = ""  # the first output, unless it is named
    becomes = 0.0

    def spoiled(self, given: Arrays, right: Array) -> Array | bool:
        """Which elements; it is broadcast to the output."""
        return True

    def compute(self, given: Arrays) -> Arrays:
        results, port = super().compute(given), self.port or next(iter(self.node.outputs))
        right = results[port].reshape(self.node[port].shape)
        return results | {port: np.where(self.spoiled(given, right), self.becomes, right)}


def from_index(start: int, axis: int, values: Array) -> Array:
    """True from `start` on along one axis of `values`."""
    return np.greater_equal(np.indices(values.shape, sparse=True)[axis], start)


class Overrunning(Kernel):
    """Clears 16 bytes just past the end of its first output."""

    def stray_byte(self, nbytes: int) -> int:
        """Where they start, counted from the start of the output."""
        return nbytes

    def store(self, port: str, pointer: int, values: Array) -> None:
        super().store(port, pointer, values)
        if port == next(iter(self.node.outputs)):
            bytes_at(pointer + self.stray_byte(self.node[port].nbytes), 16)[:] = 0
