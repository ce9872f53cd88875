"""GPU memory through hip-python or cuda-bindings. The two mirror each other call for call, so one class serves."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from opmatrix.backends.devices import count, rocm
from opmatrix.backends.devices.cuda_compare import EqualBytes
from opmatrix.backends.devices.host import bytes_at
from opmatrix.harness.model.backend import RunFailure, Unavailable
from opmatrix.harness.model.dtypes import Array

NON_BLOCKING = 1  # the stream neither waits for the null stream nor holds it up
# Clearing 50 GB keeps a stream busy for 10 ms or more, which is far longer than a library takes to launch.
BALLAST_BYTES, BALLAST_PASSES = 2**28, 200


class GpuDevice:
    """A launch belongs on `stream`, which is the null stream unless the case asks for one of its own."""

    _ALLOCATE_PINNED = "HostMalloc"  # the one call whose name differs

    def __init__(self, runtime: ModuleType, prefix: str, index: int) -> None:
        self._runtime, self._prefix = runtime, prefix
        self.stream = 0
        try:
            (found,) = self._call("GetDeviceCount")
            if index >= found:
                raise Unavailable(f"there is no {prefix.upper()} device {index}; found {found}")
            self._call("SetDevice", index)
            (self.properties,) = self._call("GetDeviceProperties", index)
        except RunFailure as error:
            raise Unavailable(f"no usable {prefix.upper()} device: {error}") from error
        except RuntimeError as error:  # the bindings load the runtime at their first call
            raise Unavailable(f"the {prefix.upper()} runtime is not installed, or cannot be loaded: {error}") from error
        self.name = _text(self.properties.name)
        kinds = getattr(runtime, f"{prefix}MemcpyKind")
        self._to_device = getattr(kinds, f"{prefix}MemcpyHostToDevice")
        self._to_host = getattr(kinds, f"{prefix}MemcpyDeviceToHost")
        self._on_device = getattr(kinds, f"{prefix}MemcpyDeviceToDevice")

    def allocate(self, nbytes: int) -> int:
        return int(self._call("Malloc", nbytes)[0])

    def allocate_pinned(self, nbytes: int) -> Array:
        """Host memory that the GPU copies to and from directly. It lasts as long as the process."""
        return bytes_at(int(self._call(self._ALLOCATE_PINNED, nbytes, 0)[0]), nbytes)

    def free(self, pointer: int) -> None:
        self._call("Free", pointer)

    def upload(self, pointer: int, data: Array) -> None:
        self._call("Memcpy", pointer, data.ctypes.data, data.size, self._to_device)

    def download(self, data: Array, pointer: int) -> None:
        self._call("Memcpy", data.ctypes.data, pointer, data.size, self._to_host)

    def fill(self, pointer: int, byte: int, nbytes: int) -> None:
        self._call("Memset", pointer, byte, nbytes)

    def synchronize(self) -> None:
        self._call("DeviceSynchronize")

    @contextmanager
    def own_stream(self) -> Iterator[None]:
        stream, ballast = self._stream_and_ballast
        for _ in range(BALLAST_PASSES):
            self._call("MemsetAsync", ballast, 0, BALLAST_BYTES, stream)
        self.stream = int(stream)
        try:
            yield
        finally:
            self.stream = 0
            self._call("StreamSynchronize", stream)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        self._call("MemcpyAsync", target, source, nbytes, self._on_device, self._stream_and_ballast[0])

    @cached_property
    def _stream_and_ballast(self) -> tuple[Any, int]:
        return self._call("StreamCreateWithFlags", NON_BLOCKING)[0], self.allocate(BALLAST_BYTES)

    def _call(self, name: str, *arguments: Any) -> list[Any]:
        status, *results = getattr(self._runtime, self._prefix + name)(*arguments)
        if status.name in ("hipErrorOutOfMemory", "hipErrorMemoryAllocation", "cudaErrorMemoryAllocation"):
            raise MemoryError(f"{self._prefix}{name}: {status.name}")
        if status != 0:
            raise RunFailure(f"{self._prefix}{name} gave {status.name}", status.name)
        return results


class CudaDevice(GpuDevice):
    _ALLOCATE_PINNED = "HostAlloc"

    def all_equal(self, pattern: int, pointers: Sequence[int], nbytes: int) -> bool:
        equal_bytes, total = self._kernel_and_total
        self.fill(total, 0, 8)
        equal_bytes.count(pattern, pointers, nbytes, total)
        counted = np.empty(8, np.uint8)
        self.download(counted, total)
        return int(counted.view(np.uint64)[0]) == nbytes * len(pointers)

    @cached_property
    def _kernel_and_total(self) -> tuple[EqualBytes, int]:
        total = self.allocate(8)
        return EqualBytes(), total


def hip_device(index: int) -> GpuDevice:
    try:
        from hip import hip
    except ImportError as error:
        raise Unavailable("hip-python is not installed; it has builds for Linux on x86-64") from error
    try:
        with rocm.runtime_in_reach():
            device = GpuDevice(hip, "hip", index)
    except Unavailable as error:
        raise Unavailable("; ".join(filter(None, [str(error), _likely_cause()]))) from error
    # The architecture comes first, so that claims can say `device: "gfx11*"`.
    device.name = f"{_text(device.properties.gcnArchName).partition(':')[0]} {device.name}"
    return device


def _likely_cause() -> str:
    """HIP's own answer is only that there is no device."""
    if (driver := count.ROOT / "dev/kfd").exists() and not os.access(driver, os.R_OK | os.W_OK):
        return "this user may not open /dev/kfd: join the group that owns it"
    return count.amd_obstacle()


def cuda_device(index: int) -> GpuDevice:
    try:
        from cuda.bindings import runtime
    except ImportError as error:
        raise Unavailable("cuda-bindings is not installed; install opmatrix with its cudnn extra") from error
    return CudaDevice(runtime, "cuda", index)


def _text(name: bytes | str) -> str:
    return (name.decode() if isinstance(name, bytes) else name).partition("\0")[0]
