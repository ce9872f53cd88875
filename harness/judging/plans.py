"""The plans of one graph in a worker: builds them, launches them, and alone decides when the worker is replaced."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from opmatrix.harness.judging.arena import Arena, Damage, same_bytes
from opmatrix.harness.judging.budget import NEEDS_A_SHARE, device_room_for
from opmatrix.harness.model.backend import Unavailable
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.model.verdict import Stopped
from opmatrix.harness.model.vocabulary import Reason, Stage
from opmatrix.harness.worker.protocol import (
    Answer,
    Channel,
    Describe,
    Done,
    Engine,
    Launch,
    Offered,
    Prepare,
    Ran,
    Validated,
)

# After one of these the worker's memory may be damaged or used up. A graph that makes no sense may have done anything.
SPOILING: tuple[Reason, ...] = ("out_of_bounds", "input_changed", "accepted", "too_large")


@dataclass
class Prepared:
    stage: Stage = "validate"  # the last one that the graph is to get through
    facts: Mapping[str, Any] = field(default_factory=dict)
    engines: list[Engine] = field(default_factory=list)
    stopped: Stopped | None = None  # why there are no engines, or no more of them


@dataclass
class Launched:
    memory: Array  # valid until the next launch
    overran_workspace: bool
    damage: Damage | None = None  # what the worker found; `memory` may show more


class Plans:
    def __init__(self, worker: Channel) -> None:
        self.worker = worker
        self.on_host = True  # the library computes in this machine's memory
        self._rebuild: Prepare | None = None
        self._generation = -1  # of the worker that holds the plans

    @property
    def are_alive(self) -> bool:
        return self._generation == self.worker.generation

    def prepare(self, request: Prepare) -> Prepared:
        self.worker.send(request)
        self._generation, self.on_host = self.worker.generation, self.worker.start().kind != "gpu"
        prepared = Prepared()
        while isinstance(answer := self._receive(), Validated | Offered):
            if isinstance(answer, Validated):
                prepared.stage, prepared.facts = answer.stage, answer.facts
            elif answer.engine:
                prepared.engines.append(answer.engine)
        if isinstance(answer, Stopped):
            prepared.stopped = answer
        self._rebuild = request if request.most else replace(request, most=len(prepared.engines))
        return prepared

    def launch(
        self, engine: Engine, arena: Arena, image: Array, prefill: tuple[int, int], meanwhile: Callable[[], object]
    ) -> Launched | Stopped:
        """Run a plan on a copy of `image`, and call `meanwhile` while it runs."""
        if not self.are_alive and (stopped := self._build_again()):
            return stopped
        shared = self.worker.shared(arena.shared_size)
        memory = shared[: arena.size]
        memory[:] = image
        answer = self._answer_to(arena.request(engine.name, prefill), meanwhile)
        if isinstance(answer, Done):
            ran: Ran = answer.value
            damage = arena.damage_at(*ran.stray) if ran.stray else None
            return Launched(shared[: arena.size + ran.patch_bytes], ran.overran_workspace, damage)
        assert isinstance(answer, Stopped)
        if answer.kind == "refused" and (answer.wrote or not same_bytes(image, memory)):
            self.replace_worker()
            message = f"it refused after it had written: {answer.message}"
            return replace(answer, kind="run_error", message=message, wrote=True)
        return answer

    def native_repro(self, graph: Graph) -> str:
        try:
            self.worker.send(Describe(graph))
        except Unavailable:  # the case may have taken the GPU down, and its row must not go with it
            return ""
        answer = self._receive()
        return answer.value if isinstance(answer, Done) else ""

    def heed(self, reason: Reason) -> None:
        """Take note of a verdict's reason, before the worker is used again."""
        if reason in SPOILING:
            self.replace_worker()

    def replace_worker(self) -> None:
        self.worker.stop()

    def _answer_to(self, request: Launch, meanwhile: Callable[[], object]) -> Answer:
        if self.on_host or request.size < NEEDS_A_SHARE:
            self.worker.send(request)
            meanwhile()
            return self._receive()
        meanwhile()  # first, since other workers may be waiting for the memory
        with device_room_for(request.size):
            self.worker.send(request)
            return self._receive()

    def _build_again(self) -> Stopped | None:
        assert self._rebuild is not None
        try:
            stopped = self.prepare(self._rebuild).stopped
        except Unavailable as error:  # the engines before this one keep their rows
            stopped = Stopped("harness", "build", f"it was not launched: {error}")
        if stopped:
            self._generation = -1
        return stopped

    def _receive(self) -> Answer:
        answer = self.worker.receive()
        if isinstance(answer, Stopped) and answer.spoils_worker:
            self.replace_worker()
        return answer
