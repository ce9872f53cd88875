"""A list of MIOpen calls, written at build time and made once the pointers are known."""

from collections.abc import Callable, Collection, Mapping
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from opmatrix.backends.miopen.library import Library
from opmatrix.harness.backend import Device, Plan
from opmatrix.harness.dtypes import Array
from opmatrix.harness.graph import Tensor

ALIGNMENT = 256


@dataclass(frozen=True)
class Scratch:
    """A part of the plan's workspace."""

    offset: int


Memory = Tensor | Scratch
Operand = tuple[c_void_p | None, Memory | None]  # a descriptor and a pointer


class Recipe:
    """Among a call's arguments, a `Tensor` or a `Scratch` stands for its pointer."""

    def __init__(self, library: Library, device: Device) -> None:
        self.library, self._device = library, device
        self.facts: dict[str, Any] = {}
        self.kept: list[Any] = []  # descriptors that MIOpen may refer to, though no later call names them
        self._steps: list[Callable[[Callable[[Memory], int]], None]] = []
        self._workspace = 0

    def fresh(self) -> "Recipe":
        """An empty recipe, for another engine."""
        return Recipe(self.library, self._device)

    def scratch(self, nbytes: int) -> Scratch:
        offset = -(-self._workspace // ALIGNMENT) * ALIGNMENT
        self._workspace = offset + nbytes
        return Scratch(offset)

    def workspace(self, nbytes: int) -> tuple[Scratch | None, c_size_t]:
        """A call's two workspace arguments."""
        return self.scratch(nbytes) if nbytes else None, c_size_t(nbytes)

    def operand(self, tensor: Tensor | None) -> Operand:
        """A call's two arguments for a tensor."""
        return self.library.tensor(tensor), tensor

    def temporary(self, like: Tensor | None) -> Operand:
        return self.library.tensor(like), self.scratch(like.nbytes) if like else None

    def call(self, name: str, *arguments: Any) -> None:
        def step(address: Callable[[Memory], int]) -> None:
            self.library.call(
                name, *(c_void_p(address(each)) if isinstance(each, Memory) else each for each in arguments)
            )

        self.library.require(name)
        self._steps.append(step)

    def launch(self, name: str, *arguments: Any) -> None:
        """A call that takes the handle first."""
        self.call(name, self.library.handle, *arguments)

    def copy(self, source: Memory, target: Memory, nbytes: int, convert: Callable[[Array], Array] = np.asarray) -> None:
        """Copy through the host; `convert` maps bytes to bytes."""

        def step(address: Callable[[Memory], int]) -> None:
            data = np.empty(nbytes, np.uint8)
            self._device.synchronize()
            self._device.download(data, address(source))
            self._device.upload(address(target), convert(data))

        self._steps.append(step)

    def plan(self, engine: str = "default", arithmetic: Collection[str] = ()) -> Plan:
        def run(pointers: Mapping[str, int], workspace: int) -> None:
            for step in self._steps:
                step(lambda memory: workspace + memory.offset if isinstance(memory, Scratch) else pointers[memory.name])

        return Plan(run, engine, arithmetic, self._workspace, self.facts)
