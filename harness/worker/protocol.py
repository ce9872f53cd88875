"""What the two sides of a worker say to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from opmatrix.harness.model.case import Case
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph, Tensor
from opmatrix.harness.model.repeats import Repeat
from opmatrix.harness.model.verdict import Stopped
from opmatrix.harness.model.vocabulary import Kind, Stage

GUARD = 1024  # bytes that no kernel may write, around every tensor and after the workspace
KEPT_BYTES = 2**28  # a larger buffer is given back when the next case comes


@dataclass
class BackendInfo:
    """A worker's first answer."""

    library: str
    version: str
    device: str
    kind: Kind
    note: str
    claims: Path | None
    builds: bool  # it has a stage before the launch


@dataclass
class Prepare:
    """Validate a graph and build its plans. The answers are `Validated`, an `Offered` for each plan, and `Done`."""

    graph: Graph
    until: Stage
    engines: str  # first, all, a name or a glob
    most: int | None = None  # ask the library for no more plans once this many are chosen
    step: int = 0  # in a sequence, from 1. The plans of its earlier steps stay alive

    @property
    def stage(self) -> Stage:
        return "validate" if self.until == "validate" else "build"


class Folded(NamedTuple):
    """A tensor on the device that is made of a short one in the shared memory."""

    tensor: Tensor
    repeats: Sequence[Repeat]  # for each axis
    short: Tensor
    short_start: int
    is_output: bool


@dataclass
class Launch:
    """Run a plan on the shared memory, or on what that unfolds to. `Done` holds a `Ran`."""

    engine: str
    starts: Mapping[str, int]  # the byte of each tensor's first element
    size: int
    prefill: tuple[int, int]  # the bytes in the workspace, and after it
    stage: Stage = "run"
    folded: Sequence[Folded] = ()
    patches_start: int = 0  # in the shared memory


class Stray(NamedTuple):
    """Bytes that changed outside the outputs' elements."""

    first: int
    nbytes: int


class Ran(NamedTuple):
    overran_workspace: bool
    # Only for a folded launch. Of any other the parent gets every byte, and looks for itself.
    stray: Stray | None = None
    patch_bytes: int = 0  # 0 if all copies of the outputs have the same bits


@dataclass
class Describe:
    """`Done` holds the graph as a command line for the library's own driver."""

    graph: Graph
    stage: Stage = "build"


@dataclass
class Validated:
    stage: Stage  # the last one that the graph is to get through
    facts: Mapping[str, Any]


@dataclass
class Engine:
    name: str
    arithmetic: frozenset[str]
    facts: Mapping[str, Any]
    native_repro: str = ""


@dataclass
class Offered:
    """Each plan is answered alone, so that each has the whole time limit, and a later refusal or crash loses none."""

    engine: Engine | None  # None if it was not chosen


@dataclass
class Done:
    value: Any = None


Request = Prepare | Launch | Describe
# The answers to one request end with `Done` or `Stopped`.
Answer = Validated | Offered | Done | Stopped


class Channel(Protocol):
    """The parent's end. Sending and receiving are apart, so that the parent can work in between."""

    generation: int  # changes when the worker is replaced, and its plans with it
    cases: list[Case]  # those that this generation has run, in order

    def start(self) -> BackendInfo: ...

    def shared(self, nbytes: int) -> Array:
        """The memory that a launch reads its image from and brings it back to."""

    def send(self, request: Request) -> None: ...

    def receive(self) -> Answer: ...

    def stop(self) -> None: ...
