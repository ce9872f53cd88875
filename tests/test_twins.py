"""However a run is spread, cases that a library's caches might confuse meet in one worker."""

import pytest
from support import faulty, run_cases

from opmatrix.backends.cpu.selftest import CATALOG

CASES = """\
format: 1
cases:
  - name: conv
    op: conv_fprop
    with: {w: [4, 3, 3, 3]}
    matrix: {layout: [nchw, nhwc], x: [[2, 3, 5, 5], [2, 3, 6, 5], [2, 3, 7, 5]], dtype: [fp32, bf16]}
  - name: norm
    op: rmsnorm
    matrix: {epsilon: [1e-5, 0.5], x: [[2, 8], [3, 8], [4, 8]]}
  - name: leaky
    op: pointwise
    with: {mode: relu_fwd}
    matrix: {relu_lower_clip_slope: [0.1, 0.5], in_0: [[2, 8], [3, 8], [4, 8]]}
  - name: running
    op: batchnorm
    with: {momentum: 0.1, prev_running_mean: auto, prev_running_variance: auto,
           next_running_mean: auto, next_running_variance: auto}
    matrix: {x: [[4, 3, 5, 5], [4, 2, 5, 5]]}
  - name: product
    op: matmul
    with: {b: [200, 9]}
    matrix: {a: [[7, 200], [8, 200]]}
"""
STATE_FAULTS = [fault.name for fault in CATALOG.faults if fault.name.startswith(("cache_key.", "history."))]


def failures(tmp_path, fault, *flags):
    result = run_cases(tmp_path, CASES, *faulty("SelftestFault"), f"--backend-option=fault={fault}", *flags)
    return {name: verdict for name, verdict in result.verdicts.items() if verdict != "pass/matched"}


@pytest.mark.slow
@pytest.mark.parametrize("fault", STATE_FAULTS)
def test_spares_and_xdist_catch_a_fault_as_often_as_one_worker(tmp_path, fault):
    alone = failures(tmp_path, fault, "--build-ahead=0")
    assert alone and all(verdict.startswith("fail") for verdict in alone.values())
    assert failures(tmp_path, fault, "--build-ahead=2", "-n", "2") == alone


def test_shards_catch_it_too(tmp_path):
    first, second = (failures(tmp_path, "cache_key.strides", f"--shard={index}/2") for index in (1, 2))
    assert sorted(first | second) == sorted(
        f"conv[nhwc-x:2x3x{rows}x5-{dtype}]" for rows in (5, 6, 7) for dtype in ("fp32", "bf16")
    )
