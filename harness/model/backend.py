"""The interface between the harness and a library. A backend is made and called in a worker process only."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.model.vocabulary import Feature, Kind, Stage

# What a library says of a built graph, keyed as in a case's `check`: "bn.y.shape", "descriptor.mode" ...
Facts = Mapping[str, Any]


class Refusal(Exception):
    """A library call said no. `code` is its named status or exception class.

    What the library printed during the call is added to the message.
    """

    def __init__(self, message: str = "", code: str = "") -> None:
        super().__init__(message)
        self.code = code


class Inexpressible(Exception):
    """The library's API has no way to state this graph, or its broken part. `code` names what it lacks."""

    def __init__(self, message: str = "", code: str = "") -> None:
        super().__init__(message)
        self.code = code


class RunFailure(Exception):
    """The device faulted or a call failed midway. This is never a refusal, and the worker is replaced.

    `sound=True` keeps the worker: say so only if the device still works. A failed allocation is a `MemoryError`.
    """

    def __init__(self, message: str = "", code: str = "", *, sound: bool = False) -> None:
        super().__init__(message)
        self.code, self.sound = code, sound


class Overrun(Exception):
    """A kernel wrote outside memory that the backend itself guards, such as an output that the kernel allocated."""


class Unavailable(Exception):
    """The backend cannot start here. The message is one line that says why."""


class Device(Protocol):
    """Memory that plans run on. Pointers are integers and host data is a byte array.

    Two more methods are optional, and make large cases quicker: `allocate_pinned(nbytes)` gives a byte array to copy
    through, and `all_equal(pattern, pointers, nbytes)` says whether each of these pointers has the pattern's bytes.
    """

    name: str

    def allocate(self, nbytes: int) -> int:
        """A block aligned to 256 bytes."""

    def free(self, pointer: int) -> None: ...

    def upload(self, pointer: int, data: Array) -> None: ...

    def download(self, data: Array, pointer: int) -> None: ...

    def fill(self, pointer: int, byte: int, nbytes: int) -> None: ...

    def synchronize(self) -> None: ...


class StreamDevice(Device, Protocol):
    """The device of a backend that lists the feature `stream`."""

    def own_stream(self) -> AbstractContextManager[None]:
        """Inside, work goes on a new stream that starts late. On the way out, only that stream is waited for."""

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """From device memory to device memory, in order with the rest of the stream."""


@dataclass
class Plan:
    """One engine's way to run a graph."""

    # Called with a pointer for each name in graph.inputs and graph.outputs, and one to the workspace.
    run: Callable[[Mapping[str, int], int], None]
    engine: str = "default"
    arithmetic: Collection[str] = ()  # keys of ARITHMETIC
    workspace: int = 0  # bytes
    facts: Facts = field(default_factory=dict)
    native_repro: str = ""  # a command line for this engine alone; it replaces the backend's


class Backend(ABC):
    """A library. Its claims are the `claims.yaml` beside the class's file, if there is one.

    `__init__` loads the library or raises `Unavailable`. The module itself must import without the library.
    """

    kind: Kind  # a real library on a GPU, a real library on a CPU, or a model
    library: str
    version: str = ""
    note: ClassVar[str] = ""  # a caveat, shown wherever the backend is named
    by_default: ClassVar[bool] = True  # a run that names no backend takes it, if `gpu_count` finds its GPU
    device: Device
    # The stages at which the library looks at a graph. A case whose `until` is not among them goes on to the next.
    stages: ClassVar[tuple[Stage, ...]] = ("build", "run")
    features: ClassVar[Collection[Feature]] = ()  # a case that needs any other is skipped as `inexpressible`

    def __init__(self, device_index: int = 0, options: Mapping[str, str] | None = None) -> None:
        """`device_index` is `--device`, and `options` holds each `--backend-option KEY=VALUE`."""
        self.device_index = device_index
        self.options = dict(options or {})

    @classmethod
    def gpu_count(cls) -> int:
        """How many GPUs this library could use here; 0 unless it is installed beside its GPU.

        Called outside the worker, so it must be quick and must not load the library.
        """
        return 0

    @classmethod
    def idle_gpu(cls) -> str:
        """A warning for a run that falls back to the CPU: why this library cannot use a GPU that is here.

        Called outside the worker, like `gpu_count`, and only if that is 0.
        """
        return ""

    def validate(self, graph: Graph) -> Facts:
        """Run the library's own validation, if it has that stage. `build` is called next with the same graph."""
        return {}

    @abstractmethod
    def build(self, graph: Graph) -> Iterable[Plan]:
        """One plan per engine, the library's first choice first, each with its own engine name.

        Yield them one by one, since often only the first is taken. They stay in use until the next graph,
        or with the feature `sequence`, for as long as they are referred to.
        """

    def native_repro(self, graph: Graph) -> str:
        """The same problem as a command line for the library's own driver, if it has one."""
        return ""
