"""The model of hipDNN's MIOpen provider."""

from dataclasses import replace

import pytest
from support import ROOT, run, run_cases

from opmatrix.backends.hipdnn_model.backend import HipdnnModel
from opmatrix.harness.casefile.selection import select_cases
from opmatrix.harness.claims.claims import Claims, load_claims
from opmatrix.harness.judging.judge import Judge
from opmatrix.harness.judging.rounds import JudgeOptions
from opmatrix.harness.judging.trials import TrialCache
from opmatrix.harness.worker.in_process import InProcess

UPSTREAM = ("batchnorm_unhappy_activation", "activation_descriptor", "layernorm_backward_graph")


def test_amds_own_tests_get_their_verdicts(tmp_path):
    files = [f"upstream/{name}.yaml" for name in UPSTREAM]
    result = run(tmp_path, *files, "--backend", "hipdnn-model")
    assert result.status == 0, result.output
    assert "a model, not the real library" in " ".join(result.output.split())

    rows = {row["id"]: row for row in result.rows}
    # The cases called `numbers` run what AMD's tests only build, and the provider has no engine for most.
    ported = [case for case in select_cases(files, "quick") if case.source and case.name != "numbers"]
    assert len(ported) == 6 + 20 + 1
    for case in ported:
        wanted = "refused" if case.control else "matched" if case.until == "run" else "built"
        row = rows[case.id]
        assert (row["outcome"], row["reason"], row["unchecked"]) == ("pass", wanted, ""), case.id


@pytest.mark.slow
def test_the_quick_tier_builds_with_no_failure_and_no_broken_claim():
    """Past `build` the model is the `cpu` backend, whose numbers have their own tests."""
    claims = [load_claims(ROOT / "backends" / name / "claims.yaml") for name in ("hipdnn", "hipdnn_model")]
    both = Claims(claims[0].supports + claims[1].supports)
    judge = Judge(InProcess(HipdnnModel()), both, JudgeOptions(TrialCache(0), backend="hipdnn-model"))
    claimed = 0
    for case in select_cases([], "quick", [], "hipdnn-model"):
        (verdict,) = judge.verdicts(replace(case, until="build", values={}) if case.until == "run" else case)
        assert verdict.outcome in ("pass", "skip"), (case.id, verdict.reason, verdict.message)
        claimed += claims[0].claimed(case, {})
    assert claimed > 500


SUPPORT = """
    format: 1
    cases:
      - name: conv
        op: conv_fprop
        with: {x: [2, 4, 6, 6], w: [4, 2, 3, 3], layout: nhwc, dtype: bf16}
        unhappy:
          - {name: flipped, with: {conv_mode: convolution}, unsupported: &us [hipdnn]}
          - {name: uneven, with: {pre_padding: 1}, unsupported: *us}
          - {name: mixed_layouts, with: {w.layout: nchw}, unsupported: *us}
          - {name: mixed_types, with: {y.dtype: fp32}, unsupported: *us}
      - name: conv_bias_relu
        graph:
          conv: {op: conv_fprop, x: [2, 4, 6, 6], w: [4, 4, 3, 3]}
          bias: {op: pointwise, mode: add, in_0: conv.y, in_1: [1, 4, 1, 1], compute_dtype: io}
          act: {op: pointwise, mode: relu_fwd, in_0: bias.out_0, relu_upper_clip: 6}
        with: {dtype: fp16}
        unhappy:
          - {name: residual, with: {bias.in_1: [2, 4, 4, 4]}, unsupported: *us}
          - {name: bias_in_fp32, with: {bias.compute_dtype: fp32}, unsupported: *us}
          - {name: kept, with: {conv.y.virtual: false}, unsupported: *us}
      - name: batchnorm_gradient
        graph:
          bn: {op: batchnorm_inference, x: [2, 4, 5, 5]}
          act: {op: pointwise, mode: relu_bwd, in_1: bn.y}
          grad: {op: batchnorm_backward, dy: act.out_0, x: bn.x, scale: bn.scale, mean: bn.mean}
        with: {grad.inv_variance: bn.inv_variance}
        unhappy:
          - {name: narrow_intermediates, with: {intermediate_dtype: fp16}, unsupported: *us}
          - {name: another_x, with: {grad.x: auto}, unsupported: *us}
      - name: pool
        op: pooling
        with: {x: [1, 2, 6, 6], mode: max, window: 2, padding: 1, index: auto}
        unhappy:
          - {name: zero_pad, with: {padding_mode: zero_pad}, unsupported: *us}
          - {name: index_channels_last, with: {layout: nhwc}, unsupported: *us}
      - name: add
        op: pointwise
        with: {mode: add, in_0: [2, 3, 4], in_1: [1, 3, 1]}
        unhappy:
          - {name: first_broadcasts, with: {in_0: [1, 3, 1], in_1: [2, 3, 4]}, unsupported: *us}
"""


@pytest.fixture(scope="module")
def support_rows(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("model"), SUPPORT, "--backend", "hipdnn-model", "--engines", "all").rows


def test_each_restriction_refuses_its_case_and_takes_the_control(support_rows):
    for row in support_rows:
        wanted = ("refused", "GRAPH_NOT_SUPPORTED") if row["variant"] else ("matched", "")
        assert (row["reason"], row["code"]) == wanted, (row["id"], row["message"])


def test_only_convolutions_have_the_deterministic_engine(support_rows):
    cases = {row["case"] for row in support_rows if row["engine"] == "MIOPEN_ENGINE_DETERMINISTIC"}
    assert cases == {"conv", "conv_bias_relu"}
