"""Memory from PyTorch's allocator, so that no other binding has to match its runtime."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch

from opmatrix.backends.devices.gpu import BALLAST_BYTES, BALLAST_PASSES
from opmatrix.backends.torch.library import guarded
from opmatrix.backends.torch.tensors import bytes_at
from opmatrix.harness.model.backend import Refusal, RunFailure, Unavailable
from opmatrix.harness.model.dtypes import Array

ALIGNMENT = 256


class TorchDevice:
    def __init__(self, place: torch.device, name: str) -> None:
        self.name = name
        self._place = place
        self._blocks: dict[int, torch.Tensor] = {}

    def allocate(self, nbytes: int) -> int:
        block = _must(torch.empty, nbytes + ALIGNMENT, dtype=torch.uint8, device=self._place)
        pointer = block.data_ptr() + -block.data_ptr() % ALIGNMENT
        self._blocks[pointer] = block
        return pointer

    def allocate_pinned(self, nbytes: int) -> Array:
        """Host memory that the GPU copies to and from directly."""
        return _must(torch.empty, nbytes, dtype=torch.uint8, device="cpu", pin_memory=True).numpy()

    def free(self, pointer: int) -> None:
        del self._blocks[pointer]
        torch.cuda.empty_cache()  # or no other worker could have it

    def upload(self, pointer: int, data: Array) -> None:
        _must(bytes_at(pointer, data.size, self._place).copy_, _host(data))

    def download(self, data: Array, pointer: int) -> None:
        _must(_host(data).copy_, bytes_at(pointer, data.size, self._place))

    def fill(self, pointer: int, byte: int, nbytes: int) -> None:
        _must(bytes_at(pointer, nbytes, self._place).fill_, byte)

    def all_equal(self, pattern: int, pointers: Sequence[int], nbytes: int) -> bool:
        wanted = bytes_at(pattern, nbytes, self._place)
        each = [(bytes_at(pointer, nbytes, self._place) == wanted).all() for pointer in pointers]
        return bool(_must(torch.stack(each).all().item))

    def synchronize(self) -> None:
        _must(torch.get_device_module(self._place).synchronize, self._place)

    @contextmanager
    def own_stream(self) -> Iterator[None]:
        stream, ballast = self._stream_and_ballast
        try:
            with torch.cuda.stream(stream):
                for _ in range(BALLAST_PASSES):
                    self.fill(ballast, 0, BALLAST_BYTES)
                yield
        finally:
            _must(stream.synchronize)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        _must(bytes_at(target, nbytes, self._place).copy_, bytes_at(source, nbytes, self._place))

    @cached_property
    def _stream_and_ballast(self) -> tuple[torch.cuda.Stream, int]:
        return torch.cuda.Stream(self._place), self.allocate(BALLAST_BYTES)  # type: ignore[no-untyped-call]


def open_gpu(index: int) -> TorchDevice:
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        raise Unavailable(f"PyTorch {torch.__version__} was built without CUDA and ROCm")
    if index >= (count := torch.cuda.device_count()):
        raise Unavailable(f"there is no GPU {index}; PyTorch finds {count}")
    place = torch.device("cuda", index)
    try:
        torch.cuda.set_device(place)
        properties = torch.cuda.get_device_properties(place)
    except RuntimeError as error:
        raise Unavailable(f"PyTorch cannot use the GPU: {str(error).splitlines()[0]}") from error
    # The architecture comes first, so that claims can say `device: "gfx11*"`.
    architecture = f"{properties.gcnArchName.partition(':')[0]} " if torch.version.hip else ""
    return TorchDevice(place, architecture + properties.name)


def _host(data: Array) -> torch.Tensor:
    return bytes_at(data.ctypes.data, data.size, torch.device("cpu"))


def _must(function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """Moving bytes has no reason to be refused."""
    try:
        return guarded(function, *arguments, **named)
    except Refusal as error:
        raise RunFailure(str(error), error.code) from error
