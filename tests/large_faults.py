"""Backends for test_large_cases.py. Each goes wrong far from the first period of a large case's data."""

import numpy as np
from faulty import Faulty, array

from opmatrix.backends import ArrayBackend, Refusal
from opmatrix.backends.devices.host import bytes_at

WRAP = 2**23  # elements; it stands for 2^31


class Large(Faulty):
    def is_bad(self, graph):
        return True

    def byte(self, tensor, offset):
        return bytes_at(self.pointers[tensor.name] + offset, 1)


class OneWrongElement(Large):
    def spoil(self):
        self.y[2718, 2818] += 3


class WrappedInput(Large):
    def spoil(self):
        self.y.reshape(-1)[WRAP:] = -self.x.reshape(-1)[: self.x.size - WRAP]


class WrappedOutput(Large):
    def spoil(self):
        flat = self.y.reshape(-1)
        flat[: flat.size - WRAP] = flat[WRAP:]
        flat[WRAP:] = self.before.reshape(-1)[WRAP:]


class UnwrittenTail(Large):
    def spoil(self):
        self.y[-1, -5:] = self.before[-1, -5:]


class ChangedInput(Large):
    def spoil(self):
        self.x[2900, 17] += 1


class PastTheEnd(Large):
    def spoil(self):
        self.byte(self.graph.outputs[0], self.graph.outputs[0].nbytes)[:] = 0


class RefusesAfterWriting(Large):
    def spoil(self):
        last = self.y[-1, -1]
        self.y[...] = self.before
        self.y[-1, -1] = last
        raise Refusal("no", "BAD")


class IntoAGap(Large):
    def spoil(self):
        self.byte(self.graph.outputs[0], 123_456_789)[:] = 0


class ReadsAGap(Large):
    def spoil(self):
        self.y[2] = -array({"in_0": self.pointers["in_0"] + 2**26}, self.graph.inputs[0])[0]


class OtherBits(Large):
    """Right, but each element is rounded either way, by chance."""

    def spoil(self):
        a, b = (array(self.pointers, tensor).astype(np.float64) for tensor in self.graph.inputs)
        chosen = np.random.default_rng(self.seed()).random(self.y.shape) < 0.5
        self.y[chosen] = (a @ b)[chosen]

    def seed(self):
        return 0


class OtherBitsEachTime(OtherBits):
    arithmetic = ("deterministic",)

    def seed(self):
        return None


class OtherBitsAndOneWrong(OtherBits):
    def spoil(self):
        super().spoil()
        self.y[4000, 4100] += 3


class CutsLaterRows(Large):
    """Only from row 3,000 on, it cuts its operands to tf32."""

    def spoil(self):
        a, b = ((array(self.pointers, x).view(np.uint32) & 0xFFFFE000).view(np.float32) for x in self.graph.inputs)
        self.y[3000:] = a[3000:] @ b


class LosesLaterRows(ArrayBackend):
    def matmul(self, a, b):
        c = a @ b
        c[4096:] = 0
        return c


class OtherLastBitEachTime(Large):
    """Within the bound of attention in fp32."""

    arithmetic = ("deterministic",)
    launches = 0

    def spoil(self):
        self.launches += 1
        self.y.view(np.uint32)[0, 0, 0, 0] ^= self.launches % 2
