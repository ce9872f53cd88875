"""Drives one backend. This is the only code that calls a library, and it runs in the worker process."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from opmatrix.harness.errors import unknown
from opmatrix.harness.model.arithmetic import ARITHMETIC
from opmatrix.harness.model.backend import Backend, Inexpressible, Overrun, Plan, Refusal, RunFailure, StreamDevice
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.model.verdict import Stopped
from opmatrix.harness.model.vocabulary import STAGES
from opmatrix.harness.worker.protocol import (
    GUARD,
    KEPT_BYTES,
    Answer,
    BackendInfo,
    Describe,
    Done,
    Engine,
    Launch,
    Offered,
    Prepare,
    Ran,
    Request,
    Validated,
)
from opmatrix.harness.worker.unfolding import Findings, Staging, Unfolded


class Executor:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.device = backend, backend.device
        self.stage = STAGES[0]
        self.plans: dict[str, Plan] = {}
        self.base = self.capacity = 0
        self._own_stream = False
        self._findings = Findings()  # of the request in hand
        self._sequence: list[tuple[Graph, list[Plan]]] = []  # the steps so far

    def info(self) -> BackendInfo:
        backend = self.backend
        claims = Path(inspect.getfile(type(backend))).with_name("claims.yaml")
        return BackendInfo(
            library=str(backend.library),
            version=str(backend.version),
            device=self.device.name,
            kind=backend.kind,
            note=backend.note,
            claims=claims if claims.is_file() else None,
            builds="build" in backend.stages,
        )

    def answers(self, request: Request, shared: Array) -> Iterator[Answer]:
        self._findings = Findings()
        try:
            match request:
                case Prepare():
                    yield from self._prepare(request)
                case Launch():
                    yield Done(self._launch(request, shared))
                case Describe():
                    yield Done(self.backend.native_repro(request.graph))
        except Refusal as error:
            yield Stopped("refused", self.stage, str(error), str(error.code), wrote=self._findings != Findings())
        except Inexpressible as error:
            yield Stopped("inexpressible", self.stage, str(error), str(error.code))
        except RunFailure as error:
            yield Stopped("run_error", self.stage, str(error), str(error.code), error.sound)
        except Overrun as error:
            yield Stopped("overrun", self.stage, str(error))
        except MemoryError as error:
            yield Stopped("too_large", self.stage, str(error) or "an allocation failed")
        except Exception as error:
            yield Stopped("harness", self.stage, traceback.format_exc(-6), type(error).__name__)

    def _prepare(self, request: Prepare) -> Iterator[Answer]:
        # Passing a stage that the library lacks would check nothing.
        until = next(each for each in STAGES[STAGES.index(request.until) :] if each in (*self.backend.stages, "run"))
        self.plans, self._own_stream = {}, request.graph.own_stream
        if request.step <= 1:
            self._sequence = []
        self.stage = "validate"
        if self.capacity > KEPT_BYTES:
            self._release()
        for feature in sorted(request.graph.features.difference(self.backend.features)):
            raise Inexpressible(f"the backend does not list {feature} in its `features`", feature)
        yield Validated(until, dict(self.backend.validate(request.graph)))
        if until == "validate":
            yield Done()
            return
        self.stage = "build"
        offered, engines = [], request.engines
        # A case that comes again in a sequence gets its first plans again, which later steps may have spoiled.
        earlier = next((plans for graph, plans in self._sequence if graph == request.graph), None)
        for plan in earlier or self.backend.build(request.graph):
            offered.append(plan.engine)
            is_chosen = engines in ("first", "all", plan.engine) or fnmatchcase(plan.engine, engines)
            yield Offered(self._adopt(plan) if is_chosen else None)
            if engines in ("first", plan.engine) or len(self.plans) == request.most:
                break
        if request.step:
            self._sequence.append((request.graph, list(self.plans.values())))
        if not offered:
            raise Refusal
        if self.plans:
            yield Done()
        else:
            yield Stopped("no_engine", "build", f"no engine matches {engines}; there are {', '.join(offered)}")

    def _adopt(self, plan: Plan) -> Engine:
        if plan.engine in self.plans:
            raise ValueError(f"two plans are named {plan.engine}")
        for word in set(plan.arithmetic) - ARITHMETIC.keys():
            raise ValueError(unknown("arithmetic", word, ARITHMETIC))
        self.plans[plan.engine] = plan
        return Engine(plan.engine, frozenset(plan.arithmetic), dict(plan.facts), plan.native_repro)

    def _launch(self, request: Launch, shared: Array) -> Ran:
        """Run on a copy of the shared memory, and bring the copy back."""
        self.stage = "run"
        plan, device, size, (inside, after) = self.plans[request.engine], self.device, request.size, request.prefill
        staging = size * self._own_stream
        self._reserve(staging + size + plan.workspace + GUARD)
        arena = self.base + staging
        workspace = arena + size
        unfolded = Unfolded(self._staging, self.base, request, shared) if request.folded else None
        if unfolded:
            unfolded.upload()
        else:
            device.upload(self.base, shared[:size])
        if plan.workspace:
            device.fill(workspace, inside, plan.workspace)
        device.fill(workspace + plan.workspace, after, GUARD)
        try:
            with self._behind_a_slow_upload(arena, size) if self._own_stream else nullcontext():
                plan.run({name: arena + start for name, start in request.starts.items()}, workspace)
        finally:  # a refusal counts only if the outputs are untouched
            device.synchronize()
            if unfolded:
                self._findings = unfolded.download()
            else:
                device.download(shared[:size], self.base)
        guard = np.empty(GUARD, np.uint8)
        device.download(guard, workspace + plan.workspace)
        if self.backend.kind == "gpu" and size > KEPT_BYTES:  # other workers may be waiting for it
            self._release()
        return Ran(guard.tobytes() != bytes([after]) * GUARD, *self._findings)

    @cached_property
    def _staging(self) -> Staging:
        return Staging(self.device)

    @contextmanager
    def _behind_a_slow_upload(self, arena: int, size: int) -> Iterator[None]:
        """Work on any other stream finds no inputs yet, and what it writes is overwritten or comes too late."""
        device = cast(StreamDevice, self.device)
        device.fill(arena, 0, size)
        device.synchronize()
        with device.own_stream():
            device.copy(arena, self.base, size)
            yield
            device.copy(self.base, arena, size)

    def _reserve(self, nbytes: int) -> None:
        if nbytes > self.capacity:
            self._release()
            wanted = max(nbytes, 2**24)
            self.base = self.device.allocate(wanted)
            self.capacity = wanted

    def _release(self) -> None:
        if self.capacity:
            self.capacity = 0
            self.device.free(self.base)
