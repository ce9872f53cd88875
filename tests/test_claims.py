"""Claims turn refusals into failures, and excuse only what they name."""

import pytest
from support import ROOT, faulty, opmatrix, run_cases

CASES = """\
format: 1
cases:
  - name: product
    op: matmul
    with: {b: [8, 5]}
    matrix: {a: [[2, 8], [3, 8]], dtype: [fp32, fp16]}
    unhappy:
      - {name: short, with: {b: [7, 5]}, invalid: matmul.inner, exclude: [{a: [3, 8]}, {dtype: fp16}]}
"""


def with_claims(tmp_path, claims, backend, *arguments, cases=CASES):
    (tmp_path / "claims.yaml").write_text(f"format: 1\n{claims}\n")
    return run_cases(tmp_path, cases, *faulty(backend), "--claims=claims.yaml", *arguments)


@pytest.mark.parametrize(
    ("claim", "broken"),
    [
        ("{op: matmul, dtype: half}", ["product[a:2x8-fp16]", "product[a:3x8-fp16]"]),
        ('{op: "mat*", dtype: {not: [fp16, bf16]}, "a.shape[0]": {min: 3}}', ["product[a:3x8-fp32]"]),
        ("{a: [2, 8], c.dtype: fp32, packed: true, layout: channels_first}", ["product[a:2x8-fp32]"]),
        ('{"a.shape[0]": "3", packed: "true", dtype: fp32}', ["product[a:3x8-fp32]"]),
        ('{dtype: fp32, "a.shape[0]": {multiple_of: 3}}', ["product[a:3x8-fp32]"]),
        ("{dtype: fp32, a.size: {not: {multiple_of: 16}}}", ["product[a:3x8-fp32]"]),
        ("{dtype: fp32, a: {multiple_of: 2}}", ["product[a:2x8-fp32]"]),
        ("{dtype: {multiple_of: 2}}", []),
        ('{op: matmul, device: "gfx11*"}', []),
    ],
)
def test_a_claimed_graph_must_not_be_refused(tmp_path, claim, broken):
    result = with_claims(tmp_path, f"supports: [{claim}]", "RefusesAll")
    assert [name for name, verdict in result.verdicts.items() if verdict == "fail/broken_claim"] == broken


def test_uneven_padding_is_needed_only_where_it_changes_the_shape_of_y(tmp_path):
    text = """\
        format: 1
        cases:
          - name: conv
            op: conv_fprop
            with: {x: [1, 1, 11], w: [1, 1, 5]}
            matrix:
              sides:
                even: {padding: 1}
                after: {post_padding: 1}
                after_the_last_window: {post_padding: 1, stride: 2}
                before: {pre_padding: 1, stride: 2}
                no_room_without: {post_padding: 2, dilation: 3}
    """
    verdicts = with_claims(tmp_path, "supports: [{needs_uneven_padding: true}]", "RefusesAll", cases=text).verdicts
    needing = {name for name, verdict in verdicts.items() if verdict == "fail/broken_claim"}
    assert len(verdicts) == 5 and needing == {"conv[after]", "conv[before]", "conv[no_room_without]"}


def test_a_port_beats_the_result_column_of_its_name(tmp_path):
    text = """\
        format: 1
        cases: [{name: max, op: pooling, with: {mode: max, x: [1, 1, 4], window: 2}, matrix: {index: [null, auto]}}]
    """
    verdicts = with_claims(tmp_path, "supports: [{op: pooling, index: null}]", "RefusesAll", cases=text).verdicts
    assert verdicts == {"max[index:null]": "fail/broken_claim", "max[index:auto]": "skip/unsupported"}


@pytest.mark.parametrize(
    ("condition", "selected"),
    [
        ("mixed_layouts=true", ["add[mixed]", "add[mixed_with_gaps]"]),
        ("same_qkv_shapes=false", ["attend[more_keys]", "attend[wider_values]"]),
    ],
)
def test_a_condition_can_compare_tensors(tmp_path, condition, selected):
    text = """\
        format: 1
        cases:
          - name: add
            op: pointwise
            with: {mode: add, in_0: [2, 3, 4]}
            matrix:
              view:
                alike: {in_1: [2, 3, 4], layout: channels_last}
                gaps: {in_1: [2, 3, 4], out_0.strides: [24, 8, 1]}
                unit_axis: {in_1: [1, 3, 1], in_1.layout: channels_last}
                mixed: {in_1: [2, 3, 4], in_1.layout: channels_last}
                mixed_with_gaps: {in_1: [2, 3, 4], out_0.strides: [24, 1, 6]}
          - name: attend
            op: sdpa
            with: {q: [1, 2, 4, 8]}
            matrix:
              shapes:
                same: {k: [1, 2, 4, 8], v: [1, 2, 4, 8]}
                more_keys: {k: [1, 2, 5, 8], v: [1, 2, 5, 8]}
                wider_values: {k: [1, 2, 4, 8], v: [1, 2, 4, 16]}
    """
    assert list(run_cases(tmp_path, text, "--backend=cpu", "--where", condition).verdicts) == selected


def test_an_allowed_rule_is_a_skip_that_can_be_made_to_count(tmp_path):
    result = with_claims(tmp_path, "allows: [matmul.inner]", "AcceptsAll")
    assert (result.status, result.verdicts["product.short[a:2x8-fp32]"]) == (0, "skip/allowed")
    assert with_claims(tmp_path, "allows: [matmul.inner]", "AcceptsAll", "--fail-on=allowed,too_large").status == 1


def test_known_excuses_only_its_reason_and_its_rows(tmp_path):
    def outcomes(when, reason):
        result = with_claims(tmp_path, f"known: [{{when: {when}, reason: {reason}, why: A tail.}}]", "LeavesLast")
        return result.status, [row["outcome"] for row in result.rows if row["reason"] == "unwritten"]

    assert outcomes("{op: matmul}", "unwritten") == (0, ["xfail", "xfail"])
    assert outcomes("{op: matmul, dtype: fp16, version: {min: 2.0}}", "unwritten") == (1, ["fail", "xfail"])
    assert outcomes("{op: matmul}", "wrong_value") == (1, ["fail", "fail"])


def test_a_stale_entry_is_reported_and_fails_a_strict_run(tmp_path):
    known = "known: [{when: {op: matmul}, reason: crash, why: Long gone.}]"
    result = with_claims(tmp_path, known, "ReportsNothing")
    assert (result.status, result.run["stale_known"]) == (0, ["claims.yaml:2: Long gone."])
    assert with_claims(tmp_path, known, "ReportsNothing", "--strict-known").status == 1
    assert (
        with_claims(tmp_path, known.replace("why", "flaky: true, why"), "ReportsNothing", "--strict-known").status == 0
    )


def test_claims_beside_a_backend_are_its_own_until_dropped(tmp_path):
    (tmp_path / "mine.py").write_text((ROOT / "tests/faulty.py").read_text())
    (tmp_path / "claims.yaml").write_text("format: 1\nallows: [matmul.inner]\n")
    assert run_cases(tmp_path, CASES, "--backend=mine.py:AcceptsAll").status == 0
    assert run_cases(tmp_path, CASES, "--backend=mine.py:AcceptsAll", "--claims=none").status == 1


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ("supports: [{dtpye: fp16}]", "did you mean 'dtype'?"),
        ("supports: [{op: conv_forward}]", "unknown op 'conv_forward'"),
        ("supports: [{stride: {above: 1}}]", "unknown operator 'above'"),
        ("supports: [{stride: {multiple_of: 0}}]", "multiple_of takes a whole number from 1"),
        ("supports: [{stride: {multiple_of: 2.5}}]", "multiple_of takes a whole number from 1"),
        ("allows: [tensor.emtpy]", "did you mean 'tensor.empty'?"),
        ("known: [{when: {dtype: fp16}, reason: crash, why: x}]", "names an op"),
        ("known: [{when: {op: matmul}, reason: wrong, why: x}]", "unknown reason 'wrong'"),
        ("known: [{when: {op: matmul}, reason: crash}]", "why is missing"),
        ("known: [{when: {op: matmul, depends_on: x}, reason: crash, why: x}]", "unknown key 'depends_on'"),
        ("known: [{when: {op: matmul}, reason: wrong_value, explained_by: tf23, why: x}]", "did you mean 'tf32'?"),
        ("known: [{when: {op: matmul}, reason: wrong_value, explained_by: [], why: x}]", "name one or more of"),
        ("known: [{when: {op: matmul}, reason: crash, explained_by: tf32, why: x}]", "only a wrong_value"),
        ("declares: [{arithmetic: [round_steps], why: x}]", "did you mean 'rounded_steps'?"),
        ("declares: [{when: {tensor: y}, arithmetic: tf32, why: x}]", "declared before the launch"),
    ],
)
def test_a_claim_that_could_never_match_does_not_load(tmp_path, claims, message):
    (tmp_path / "claims.yaml").write_text(f"format: 1\n{claims}\n")
    result = opmatrix("check", "claims.yaml", cwd=tmp_path)
    assert result.status == 2 and result.output.startswith("claims.yaml:2: ") and message in result.output


def test_the_shipped_claims_load():
    assert opmatrix("check", *ROOT.glob("backends/**/claims.yaml")).status == 0
