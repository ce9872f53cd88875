"""What large cases ask of each device. The GPUs' turns are skipped where there is none."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from support import run_cases

from opmatrix.backends.cpu.backend import Cpu
from opmatrix.backends.cudnn.backend import Cudnn
from opmatrix.backends.torch.cuda.backend import TorchCuda
from opmatrix.harness.judging.budget import SHARE_BYTES, device_room_for

BACKENDS = {"cpu": Cpu, "cudnn": Cudnn, "torch:cuda": TorchCuda}
each_backend = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.skipif(name != "cpu" and not backend.gpu_count(), reason="needs its GPU"))
        for name, backend in BACKENDS.items()
    ],
)

SPOILING = """
from dataclasses import replace
import numpy as np
from {module} import {name}

class Spoiling({name}):
    def build(self, graph):
        for plan in super().build(graph):
            yield replace(plan, run=lambda *arguments, plan=plan: self.spoil(graph, plan, *arguments))

    def spoil(self, graph, plan, pointers, workspace):
        plan.run(pointers, workspace)
        self.device.synchronize()
        if name := {{4201: "c", 4202: "a"}}.get(graph.tensors["c"].shape[1] if graph.op == "matmul" else 0):
            self.device.upload(pointers[name] + graph.tensors[name].nbytes - 4, np.full(2, 0x7E, np.uint8))
        if graph.op == "pointwise" and graph.outputs[0].shape[0] == 4:
            self.device.upload(pointers["in_0"] + 100_000_001, np.zeros(1, np.uint8))
"""
CASES = """
    format: 1
    cases:
      - name: product
        op: matmul
        with: {dtype: bf16, b: [1, 64, 8192]}
        matrix: {spoiled: {nothing: {a: [1, 4200, 64]}, output: {a: [1, 4201, 64]}, input: {a: [1, 4202, 64]}}}
      - name: far
        op: pointwise
        with: {mode: relu_fwd, in_0.strides: [33554688, 16, 4, 1]}
        matrix: {spoiled: {nothing: {in_0: [3, 8, 4, 4]}, gap: {in_0: [4, 8, 4, 4]}}}
"""


@each_backend
def test_a_device_confirms_equal_bytes_and_no_others(name):
    device, size = BACKENDS[name]().device, 1_000_003
    data = np.random.default_rng(0).integers(256, size=size, dtype=np.uint8)
    base = device.allocate(4 * size)
    pattern, *copies = range(base, base + 4 * size, size)
    for pointer in (pattern, *copies):
        device.upload(pointer, data)
    assert device.all_equal(pattern, copies, size)
    for copy, at in zip(copies, (0, 654_321, size - 1), strict=True):
        device.upload(copy + at, ~data[at : at + 1])
        assert not device.all_equal(pattern, copies, size)
        device.upload(copy, data)


@each_backend
def test_one_changed_element_or_byte_fails_a_large_case(tmp_path, name):
    backend = BACKENDS[name]
    (tmp_path / "spoiling.py").write_text(SPOILING.format(module=backend.__module__, name=backend.__name__))
    assert run_cases(tmp_path, CASES, "--backend=spoiling.py:Spoiling").verdicts == {
        "product[nothing]": "pass/matched",
        "product[output]": "fail/wrong_value",
        "product[input]": "fail/input_changed",
        "far[nothing]": "pass/matched",
        "far[gap]": "fail/out_of_bounds",
    }


def test_large_launches_wait_only_while_others_hold_their_shares():
    def launch(shares):
        with device_room_for(shares * SHARE_BYTES):
            pass

    with ThreadPoolExecutor(1) as other:
        with device_room_for(3 * SHARE_BYTES):
            other.submit(launch, 1).result(timeout=60)
            larger_than_all = other.submit(launch, 9)
            assert wait([larger_than_all], timeout=0.2).not_done
        larger_than_all.result(timeout=60)
