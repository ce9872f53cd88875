"""A row is matched only if zeros, and an output a quarter too large, would have failed it."""

from collections import Counter

import numpy as np
import pytest
from support import ROOT, run, run_cases

from opmatrix.harness.casefile.resolve import resolve
from opmatrix.harness.judging.data_kinds import REAL
from opmatrix.harness.judging.trials import TrialCache

# On the two usual kinds of data, the bound of each of these would pass zeros.
LOOSE = """\
format: 1
cases:
  - {name: rmsnorm_in_bf16, op: rmsnorm, with: {x: [8, 4096], dtype: bf16, compute_dtype: io}}
  - {name: attention_in_bf16, op: sdpa, with: {q: [1, 2, 64, 64], dtype: bf16, compute_dtype: io}}
  - name: filled_matmul
    op: matmul
    with: {a: [2, 400000], b: [400000, 2], a.fill: {normal: [0, 1]}, b.fill: {normal: [0, 1]}}
  - name: two_layers
    graph:
      first: {op: matmul, a: [1, 16, 256], b: [1, 256, 256]}
      relu: {op: pointwise, mode: relu_fwd, in_0: first.c}
      second: {op: matmul, a: relu.out_0, b: [1, 256, 32]}
      softmax: {op: softmax, x: second.c}
    with: {dtype: bf16, intermediate_dtype: io}
  - name: one_hot
    graph:
      index: {op: pointwise, mode: gen_index, axis: 1, in_0: [2, 8]}
      equal: {op: pointwise, mode: cmp_eq, in_0: index.out_0, in_1: [2, 1], in_1.fill: {values: [3, 5]}}
  - {name: subnormal, op: pooling_backward, with: {x: [1, 1, 255, 255], window: 255, mode: avg, dtype: fp16}}
  - name: stated
    op: pointwise
    with: {mode: identity, in_0: [4], dtype: fp16, in_0.fill: {constant: 9.5367431640625e-07}}
    check: {out_0.values: 9.5367431640625e-07}
  - name: kept_layers
    graph:
      first: {op: matmul, a: [1, 16, 64], b: [1, 64, 64], c.virtual: false}
      second: {op: matmul, a: first.c, b: [1, 64, 64], c.virtual: false}
      softmax: {op: softmax, x: second.c}
    with: {dtype: bf16}
"""


def backends(*names):
    return [f"--backend={ROOT / 'tests/imprecise.py'}:{name}" for name in names]


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("teeth"), LOOSE, "--backend=cpu", *backends("Zeros", "LastOutputLarger"))


@pytest.mark.parametrize(
    ("backend", "reason"), [("cpu", "matched"), ("Zeros", "wrong_value"), ("LastOutputLarger", "wrong_value")]
)
def test_data_are_found_on_which_a_loose_bound_is_tight(loose, backend, reason):
    rows = {row["case"]: (row["reason"], row["explained_by"]) for row in loose.rows if row["backend"] == backend}
    assert rows == dict.fromkeys(rows, (reason, "")) and len(rows) == 8


def test_a_row_says_which_data_showed_the_fault(loose):
    rows = {row["case"]: row for row in loose.rows if row["backend"] == "Zeros"}
    assert (rows["filled_matmul"]["data"], rows["subnormal"]["data"]) == ("generated", "scaled")
    assert "on generated data in place of the fill" in rows["filled_matmul"]["message"]


def test_only_a_check_without_teeth_costs_more_launches(tmp_path):
    text = """\
        format: 1
        cases:
          - {name: usual, op: matmul, with: {a: [4, 8], b: [8, 4], a.fill: {constant: 2}}}
          - {name: rightly_zero, op: softmax_backward, with: {y: [4, 1]}}
          - {name: rightly_nan, op: pointwise, with: {mode: sqrt, in_0: [4], in_0.fill: {constant: -1}}}
          - {name: subnormal, op: pooling_backward, with: {x: [1, 1, 255, 255], window: 255, mode: avg, dtype: fp16}}
    """
    assert set(run_cases(tmp_path, text, *backends("Counted")).verdicts.values()) == {"pass/matched"}
    launches = Counter((tmp_path / "launches.txt").read_text().split())
    assert launches == {"matmul": 2, "softmax_backward": 2, "pointwise": 2, "pooling_backward": 3}


def test_a_small_output_that_is_zero_by_chance_is_drawn_again(tmp_path):
    text = "format: 1\ncases: [{name: one, op: pointwise, with: {mode: relu_fwd}, matrix: {in_0: %s}}]"
    shapes = [[1] * rank for rank in range(1, 9)]
    rows = run_cases(tmp_path, text % shapes, *backends("Zeros")).rows
    assert {row["reason"] for row in rows} == {"wrong_value"} and "redrawn" in {row["data"] for row in rows}


def test_where_no_data_can_tell_the_row_is_unchecked_and_says_why(tmp_path):
    text = """\
        format: 1
        cases:
          - name: residue
            graph:
              near: {op: pointwise, mode: relu_fwd, relu_lower_clip_slope: 1.001, in_0: [64]}
              residue: {op: pointwise, mode: sub, in_0: near.out_0, in_1: near.in_0}
            with: {dtype: bf16, intermediate_dtype: io}
    """
    result = run_cases(tmp_path, text)
    assert result.verdicts == {"residue": "skip/unchecked"} and result.status == 1
    assert "would also pass zeros in residue.out_0" in result.rows[0]["message"]
    assert "2 nodes that hand on their errors in bf16" in result.rows[0]["message"]


def test_cases_that_python_would_call_equal_do_not_share_their_data(tmp_path):
    text = """\
        format: 1
        defaults: {with: {op: pointwise, in_0: [2]}}
        cases:
          - {name: plus, with: {mode: reciprocal, in_0.fill: {constant: 0.0}}, check: {out_0.values: inf}}
          - {name: minus, with: {mode: reciprocal, in_0.fill: {constant: -0.0}}, check: {out_0.values: -inf}}
          - {name: plus_attribute, with: {mode: softplus_fwd, softplus_beta: 0.0}}
          - {name: minus_attribute, with: {mode: softplus_fwd, softplus_beta: -0.0}}
    """
    assert list(run_cases(tmp_path, text).verdicts.values()) == ["pass/matched"] * 4


def test_a_declaration_does_not_let_a_fill_hide_a_lost_term(tmp_path):
    text = """\
        format: 1
        cases:
          - {name: long, op: matmul, with: {a: [2, 4096], b: [4096, 2], a.fill: {constant: 0.7}, b.fill: {constant: 1}}}
    """
    (row,) = run_cases(tmp_path, text, *backends("DropsATerm")).rows
    assert (row["reason"], row["data"], row["explained_by"]) == ("wrong_value", "generated", "")


def test_zeros_fail_the_widest_shipped_pooling_windows(tmp_path):
    """Their fp16 gradients are subnormal on the usual data, and a kernel may flush those."""
    chosen = (
        "upstream/pooling2d_wide.yaml::wide",
        "--tier=standard",
        "--where=op=pooling_backward",
        "--where=dtype=fp16",
    )
    rows = run(tmp_path, *chosen, *backends("Zeros")).rows
    assert {row["reason"] for row in rows} == {"wrong_value"}
    assert sum(row["data"] == "scaled" for row in rows) == 4


@pytest.mark.parametrize(
    ("settings", "declared"),
    [
        ({"op": "matmul", "a": [8, 64], "b": [64, 8], "dtype": "bf16"}, "winograd"),
        ({"op": "sdpa", "q": [1, 2, 8, 16]}, "fft"),
        ({"op": "scatter_add", "updates": [32, 4], "indices": [32], "y": [8, 4]}, "tf32"),
    ],
)
def test_a_declaration_leaves_the_bounds_of_other_ops_alone(settings, declared):
    trial = TrialCache(0).trial(resolve(settings), REAL)
    plain, widened = trial.expected(frozenset()), trial.expected(frozenset([declared]))
    assert all(np.array_equal(plain[name].error, widened[name].error) for name in plain)
