"""The shipped claims know a fault by its trigger, whatever the case is called."""

from support import run_cases

CASES = """\
format: 1
cases:
  - name: channels
    op: batchnorm
    with: {layout: nhwc, dtype: fp16}
    matrix: {form: {fault: {x: [2, 12, 4, 4]}, right: {x: [2, 16, 4, 4]}}}
  - name: gaps
    op: batchnorm_inference
    with: {x: [2, 8, 5, 6]}
    matrix: {form: {fault: {y.strides: [480, 60, 12, 1]}, right: {}}}
  - name: layouts
    op: pointwise
    with: {mode: relu_fwd, in_0: [2, 8, 5, 6]}
    matrix: {form: {fault: {in_0.layout: nhwc}, right: {layout: nhwc}}}
  - name: rank
    op: layernorm
    with: {layout: channels_last, normalized_dim_count: 1}
    matrix: {form: {fault: {x: [2, 5, 32]}, right: {x: [2, 5, 1, 32]}}}
  - name: groups
    op: conv_fprop
    with: {layout: nhwc, x: [2, 4, 5, 6], x.strides: [240, 1, 48, 8]}
    matrix: {form: {fault: {w: [4, 2, 3, 3], groups: 2}, right: {w: [4, 4, 3, 3]}}}
  - name: one_channel
    op: conv_fprop
    with: {x: [2, 1, 5, 6], w: [4, 1, 3, 3]}
    matrix: {form: {fault: {x.layout: nhwc}, right: {}}}
  - name: lengths
    op: sdpa
    with: {k: [1, 2, 5, 8], v: [1, 2, 5, 8]}
    matrix: {form: {fault: {q: [1, 2, 8, 8]}, right: {q: [1, 2, 5, 8]}}}
"""
WHY = {
    "channels": "four-channel vectors",
    "gaps": "with gaps for a packed one",
    "layouts": "different layouts",
    "rank": "at rank 3",
    "groups": "A group's stride",
    "one_channel": "sort each tensor's strides",
    "lengths": "k's shape",
}


def test_each_fault_is_known_and_its_neighbour_is_right(tmp_path):
    result = run_cases(tmp_path, CASES, "--backend", "miopen")
    rows = {row["id"].partition("::")[2]: row for row in result.rows}
    assert len(rows) == 2 * len(WHY)
    for name, why in WHY.items():
        assert why in rows[f"{name}[fault]"]["known"], name
        assert rows[f"{name}[right]"]["reason"] == "matched", name
    assert result.status == 0, result.output


def test_norms_refuse_gaps_whatever_ran_before(tmp_path):
    text = """\
        format: 1
        cases:
          - name: norm
            with: {x: [4, 8], scale: [1, 8]}
            matrix:
              op: [layernorm, layernorm_backward, rmsnorm, rmsnorm_backward]
              view: {packed: {}, gaps: {x.strides: [16, 1]}}
    """
    verdicts = run_cases(tmp_path, text, "--backend", "miopen", "--claims=none").verdicts
    assert list(verdicts.values()) == ["pass/matched", "skip/unsupported"] * 4
