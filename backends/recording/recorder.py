"""The backend that a recording worker starts. It wraps the real one."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from opmatrix.backends import ArrayBackend, TensorBackend
from opmatrix.backends.blaslt.adapter import Blaslt
from opmatrix.backends.cudnn.backend import Cudnn
from opmatrix.backends.miopen.backend import Miopen
from opmatrix.backends.recording.c_calls import CCalls
from opmatrix.backends.recording.calls import Calls
from opmatrix.backends.recording.cudnn_calls import CudnnCalls
from opmatrix.backends.recording.method_calls import MethodCalls
from opmatrix.backends.torch.backend import Torch
from opmatrix.harness import registry
from opmatrix.harness.model.backend import Backend, Plan, Unavailable
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.repro.transcript import Transcript, literal, tensor_variable


class Recorder(Backend):
    """Its options are the real backend's `spec` and `options`, and the `folder` to write into."""

    def __init__(self, device_index: int = 0, options: Mapping[str, str] | None = None) -> None:
        super().__init__(device_index, options)
        real = registry.backend_class(self.options["spec"])
        self._transcript = Transcript(Path(self.options["folder"]))
        self._calls = _calls_of(real)(self._transcript)
        before = dict(os.environ)
        self._backend = backend = real(device_index, json.loads(self.options["options"]))
        for name in ("kind", "library", "version", "device", "stages", "features"):
            setattr(self, name, getattr(backend, name))
        self._calls.started(backend)
        for name, value in os.environ.items():
            if name.startswith("MIOPEN_") and before.get(name) != value:
                self._transcript.setting.imports.append(f"os.environ[{literal(name)}] = {literal(value)}")
        self._transcript.write_setting()

    def build(self, graph: Graph) -> Iterator[Plan]:
        self._transcript.step += 1
        for plan in self._backend.build(graph):
            yield replace(plan, run=partial(self._run, graph, plan))

    def _run(self, graph: Graph, plan: Plan, pointers: Mapping[str, int], workspace: int) -> None:
        transcript = self._transcript
        transcript.forget_failures()
        for name in sorted(pointers, key=pointers.__getitem__):
            transcript.bind(pointers[name], graph.tensors[name].nbytes, tensor_variable(name, transcript.step))
        with self._calls.launching(graph, pointers, workspace, plan.workspace):
            plan.run(pointers, workspace)


def _calls_of(backend: type[Backend]) -> Callable[[Transcript], Calls]:
    if issubclass(backend, ArrayBackend | TensorBackend):
        return MethodCalls
    if issubclass(backend, Cudnn):
        return CudnnCalls
    if issubclass(backend, Miopen | Blaslt):
        return CCalls
    if issubclass(backend, Torch):
        from opmatrix.backends.recording.torch_calls import TorchCalls

        return TorchCalls
    raise Unavailable(
        "a script can be written for torch, torch:cuda, cudnn, miopen, hipblaslt, cublaslt, "
        "and the methods of an ArrayBackend or TensorBackend"
    )
