"""The effect for a report that says only that the result is wrong."""

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays


class Garbled(Kernel):
    """The first output is a quarter too large."""

    def compute(self, given: Arrays) -> Arrays:
        results, port = super().compute(given), next(iter(self.node.outputs))
        return results | {port: results[port] * 1.25}
