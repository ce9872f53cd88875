"""Attention and reductions against the real libMIOpen. Most reuse the kernels of numbers.yaml, to save building."""

import pytest
from support import run_cases


def cases(tmp_path, text):
    return run_cases(tmp_path, f"format: 1\ncases:\n{text}", "--backend", "miopen", "--claims=none", "--engines=all")


def test_each_scale_counts_though_a_handle_keeps_its_first(tmp_path):
    result = cases(
        tmp_path,
        """
- name: scale
  with: {q: [2, 2, 9, 8], stats: auto}
  matrix:
    op: [sdpa, sdpa_backward]
    given: {attribute: {attn_scale_value: -0.6}, port: {scale: 0.1}}
""",
    )
    assert [(row["engine"][:4], row["reason"]) for row in result.rows] == [("mha-", "matched")] * 4


def test_rows_longer_than_a_wavefront_without_stats(tmp_path):
    result = cases(tmp_path, "- {name: long, op: sdpa, with: {q: [1, 1, 70, 8]}}")
    assert result.verdicts == {"long": "pass/matched"}


def test_the_bias_reaches_miopen_which_subtracts_it(tmp_path):
    ports = "q: [2, 2, 9, 8], stats: auto, attn_mask: [2, 2, 9, 9], attn_mask.fill: {constant: 3}"
    (row,) = cases(tmp_path, f"- {{name: bias, op: sdpa, with: {{{ports}}}}}").rows
    assert (row["reason"], row["tensor"]) == ("wrong_value", "stats")
    assert row["got"] - row["expected"] == pytest.approx(-6, abs=1e-4)


def test_only_what_miopen_was_asked_is_held_against_it(tmp_path):
    result = cases(
        tmp_path,
        """
- name: attention
  with: {q: [2, 2, 9, 8]}
  matrix:
    problem:
      window: {op: sdpa, left_bound: 3}
      bottom_right: {op: sdpa, k: [2, 2, 12, 8], causal_mask_bottom_right: true}
      broadcast_bias: {op: sdpa, attn_mask: [1, 1, 9, 9]}
      causal_gradient: {op: sdpa_backward, causal_mask: true}
      biased_gradient: {op: sdpa_backward, attn_mask: [2, 2, 9, 9]}
- {name: no_solver, op: sdpa, with: {q: [2, 2, 9, 8], dtype: bf16}}
- {name: causal, op: sdpa, with: {q: [2, 2, 9, 8], causal_mask: true}}
""",
    )
    assert list(result.verdicts.values()) == ["skip/inexpressible"] * 5 + ["skip/unsupported", "fail/wrong_value"]


def test_each_call_that_can_state_a_reduction_is_an_engine(tmp_path):
    result = cases(
        tmp_path,
        """
- name: reduce
  op: reduction
  with: {in: [2, 3, 5, 7]}
  until: build
  matrix:
    over:
      one_axis: {mode: mul, out: [2, 1, 5, 7]}
      extreme: {mode: max, out: [2, 1, 5, 7]}
      all_but_channels: {mode: add, out: [1, 3, 1, 1]}
      last_axis: {mode: add, out: [2, 3, 5, 1]}
""",
    )
    engines = ["default", "calculation", "default", "extreme", "default", "bias_gradient", "default"]
    assert [row["engine"] for row in result.rows] == engines
