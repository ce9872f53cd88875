"""The one allocation that holds every tensor of a launch, with guard bands between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from opmatrix.harness.judging.trials import Periods
from opmatrix.harness.model import strided
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Graph, Tensor
from opmatrix.harness.model.repeats import Repeat
from opmatrix.harness.model.verdict import Verdict
from opmatrix.harness.worker.protocol import GUARD, Launch

ALIGNMENT = 256

# Whatever is not an input holds one of these bytes.
NAN_BYTE = 0xFF  # NaN in fp8 and every wider float
SENTINEL_BYTE = 0x71  # large and finite in all of them


@dataclass
class Damage:
    reason: Literal["input_changed", "out_of_bounds"]
    tensor: str
    message: str

    def verdict(self) -> Verdict:
        return Verdict("fail", self.reason, "run", self.message, tensor=self.tensor)


class Arena:
    periods: Periods = ()  # with which its inputs must repeat

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.starts: dict[str, int] = {}  # the byte of each tensor's first element
        self.size = GUARD
        self._place(inputs)
        self._place(outputs)

    def _place(self, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors:
            if tensor.into:
                self.starts[tensor.name] = self.starts[tensor.into]
                continue
            self.starts[tensor.name] = self.size + tensor.offset * DTYPES[tensor.dtype].bits // 8
            self.size = -(-(self.starts[tensor.name] + tensor.nbytes + GUARD) // ALIGNMENT) * ALIGNMENT

    @classmethod
    def roomy(cls, graph: Graph, control: Graph) -> "Arena":
        """Flat buffers for a graph whose shapes may make no sense: each as large as its own tensor or the control's."""

        def flat(tensor: Tensor) -> Tensor:
            twin = control.tensors.get(tensor.name, tensor)
            count = max(tensor.span, abs(tensor.size), twin.span, -(-twin.nbytes * 8 // DTYPES[tensor.dtype].bits), 1)
            return Tensor(tensor.name, (count,), (1,), tensor.dtype, tensor.offset)

        return cls([flat(tensor) for tensor in graph.inputs], [flat(tensor) for tensor in graph.outputs])

    @property
    def shared_size(self) -> int:
        """The most that a launch leaves in the shared memory."""
        return self.size

    @property
    def on_device(self) -> "Arena":
        """The memory that the library sees."""
        return self

    def reference_graph(self, graph: Graph) -> Graph:
        """The graph whose tensors it holds, and whose reference is computed."""
        return graph

    def repeats(self, tensor: Tensor) -> tuple[Repeat, ...]:
        """How each axis of the tensor on the device is made of the one here."""
        return tuple(Repeat(size, size) for size in tensor.shape)

    def request(self, engine: str, prefill: tuple[int, int]) -> Launch:
        return Launch(engine, self.starts, self.size, prefill)

    def read(self, raw: Array) -> dict[str, Array]:
        """The outputs, by name."""
        return {tensor.name: strided.read(self.at(raw, tensor), tensor) for tensor in self.outputs}

    def whole_outputs(self, memory: Array) -> dict[str, Array]:
        """Copies, at their size on the device."""
        return self.read(memory.copy())

    def at(self, raw: Array, tensor: Tensor) -> Array:
        return raw[self.starts[tensor.name] :]

    def find_damage(self, before: Array, after: Array) -> Damage | None:
        """What changed outside the outputs' elements. The outputs in `after` are reset on the way."""
        for tensor in self.outputs:
            if tensor.packed and DTYPES[tensor.dtype].bits >= 8:
                self.at(after, tensor)[: tensor.nbytes] = self.at(before, tensor)[: tensor.nbytes]
            else:
                strided.write(self.at(after, tensor), tensor, strided.read(self.at(before, tensor), tensor))
                if DTYPES[tensor.dtype].bits < 8:  # the rest of the last byte cannot be kept by a byte store
                    self.at(after, tensor)[tensor.nbytes - 1] = self.at(before, tensor)[tensor.nbytes - 1]
        if same_bytes(before, after):
            return None
        changed = before != after
        return self.damage_at(int(changed.argmax()), int(np.count_nonzero(changed)))

    def damage_at(self, byte: int, count: int) -> Damage:
        """Of `count` changed bytes, of which this is the first."""

        def distance(tensor: Tensor) -> int:
            start = self.starts[tensor.name]
            return max(start - byte, byte - (start + tensor.nbytes - 1), 0)

        nearest = min((*self.outputs, *self.inputs), key=distance)
        name, inside = nearest.name, byte - self.starts[nearest.name]
        changed = "1 byte changed" if count == 1 else f"{count:,} bytes changed, the first"
        if distance(nearest):
            side = "before the start" if inside < 0 else "past the end"
            away = "1 byte" if distance(nearest) == 1 else f"{distance(nearest):,} bytes"
            return Damage("out_of_bounds", name, f"{changed}{',' * (count == 1)} {away} {side} of {name}")
        index = _index_of(nearest, inside * 8 // DTYPES[nearest.dtype].bits)
        if index is None or nearest in self.outputs:
            return Damage("out_of_bounds", name, f"{changed} in a gap between the elements of {name}")
        return Damage("input_changed", name, f"{changed} in the input {name}{index}")


def same_bytes(first: Array, second: Array) -> bool:
    return first.size == second.size and strided.equal_at(first.ctypes.data, second.ctypes.data, first.nbytes)


def _index_of(tensor: Tensor, element: int) -> list[int] | None:
    index = [0] * len(tensor.shape)
    for axis in sorted(set(range(len(index))) - set(tensor.expanded_axes), key=lambda axis: -tensor.strides[axis]):
        index[axis] = min(element // tensor.strides[axis], tensor.shape[axis] - 1)
        element -= index[axis] * tensor.strides[axis]
    return None if element else index
