"""The miopen backend on a machine with no ROCm."""

import ctypes.util

import pytest
from support import run_cases

CASE = "{format: 1, cases: [{name: relu, op: pointwise, with: {in_0: [4], mode: relu_fwd}}]}"


@pytest.mark.skipif(ctypes.util.find_library("amdhip64") is not None, reason="a HIP runtime is installed")
def test_with_no_rocm_the_run_stops_with_one_line(tmp_path):
    result = run_cases(tmp_path, CASE, "--backend", "miopen", env={"ROCM_PATH": str(tmp_path)})
    assert result.status != 0
    (line,) = (line for line in result.output.splitlines() if "backend miopen cannot start" in line)
    assert "Traceback" not in result.output
    assert "not installed" in line
