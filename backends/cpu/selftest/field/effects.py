"""The plainest effects, for reports that give a symptom and no mechanism."""

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.harness.model.dtypes import Array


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
    return np.indices(values.shape, sparse=True)[axis] >= start
