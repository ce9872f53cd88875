"""After a wrong value, the row says which declared arithmetic would pass, or that none would."""

import re

import imprecise
import pytest
from support import ROOT, run_cases

from opmatrix.harness.casefile.loader import load_cases
from opmatrix.harness.claims.claims import Claims
from opmatrix.harness.judging import folding, trials
from opmatrix.harness.judging.judge import Judge
from opmatrix.harness.judging.rounds import JudgeOptions
from opmatrix.harness.worker.in_process import InProcess

CASES = """\
format: 1
cases:
  - {name: llama, op: rmsnorm, with: {x: [8, 512], dtype: bf16}}
  - {name: softmax, op: softmax, with: {x: [8, 33], dtype: fp16}}
  - {name: cut, op: matmul, with: {a: [8, 64], b: [64, 8]}}
  - {name: long_sum, op: matmul, with: {a: [8, 2048], b: [2048, 8], dtype: bf16}}
  - name: ones
    op: matmul
    with: {a: [2, 1024], b: [1024, 2], dtype: bf16, a.fill: {constant: 1}, b.fill: {constant: 1}}
"""
EXPLANATIONS = {
    "llama": "rounded_steps",
    "softmax": "rounded_steps",
    "cut": "tf32",
    "long_sum": "reduced_precision",
    "ones": "reduced_precision",
}
WRONG = ("Zeros", "Negated", "AQuarterLarger")


def backends(*names):
    return [f"--backend={ROOT / 'tests/imprecise.py'}:{name}" for name in names]


def rows_of(result, backend):
    return {row["case"]: row for row in result.rows if row["backend"] == backend}


@pytest.fixture(scope="module")
def undeclared(tmp_path_factory):
    chosen = backends("Habits", *WRONG, "WrongOnlyOnGeneratedData", "WrongOnce")
    return run_cases(tmp_path_factory.mktemp("explained"), CASES, *chosen)


def test_each_habit_is_a_wrong_value_with_its_own_explanation(undeclared):
    rows = rows_of(undeclared, "Habits")
    assert {case: (row["reason"], row["explained_by"]) for case, row in rows.items()} == {
        case: ("wrong_value", explanation) for case, explanation in EXPLANATIONS.items()
    }
    assert 1e-3 < rows["llama"]["relative_error"] < 1e-2
    assert rows["ones"]["relative_error"] == 0.75
    assert rows["llama"]["message"].endswith(
        "; imprecise: it rounds intermediate steps to bf16; `--declare rounded_steps` accepts that"
    )


@pytest.mark.parametrize(("backend", "relative_error"), list(zip(WRONG, (1, 2, 0.25), strict=True)))
def test_zeros_a_flipped_sign_and_a_factor_are_never_explained(undeclared, backend, relative_error):
    rows = rows_of(undeclared, backend)
    assert [(row["reason"], row["explained_by"]) for row in rows.values()] == [("wrong_value", "")] * len(EXPLANATIONS)
    ending = r"; wrong: no known arithmetic explains this( \(in a later launch [^()]+\))?\Z"
    assert all(re.search(ending, row["message"]) for row in rows.values())
    assert rows["llama"]["relative_error"] == pytest.approx(relative_error, abs=0.01)


def test_a_fill_that_hides_a_fault_does_not_explain_it(undeclared):
    row = rows_of(undeclared, "WrongOnlyOnGeneratedData")["ones"]
    assert row["explained_by"] == ""
    # The row shows the fill's stalled sum, which is only imprecise, so the message must show the fault too.
    assert "is 256, but should be 1024" in row["message"] and "(in a later launch c[" in row["message"]


def test_terms_lost_only_for_the_indices_of_the_real_data_are_wrong(tmp_path):
    text = """\
        format: 1
        cases:
          - name: long
            op: moe_grouped_matmul_backward
            with: {token: [1, 20000, 8], doutput: [1, 20000, 8], first_token_offset: [2, 1, 1], dtype: fp16}
    """
    backend = backends("DropsTheTailOfAGroup")
    assert run_cases(tmp_path, text, *backend).verdicts == {"long": "pass/matched"}
    simple_size, real_size = (tmp_path / "sizes.txt").read_text().split()
    assert simple_size != real_size
    for declared in ([], ["--declare=reduced_precision"]):
        (row,) = run_cases(tmp_path, text, *backend, f"--backend-option=size={real_size}", *declared).rows
        assert (row["reason"], row["explained_by"]) == ("wrong_value", "")


def test_a_fault_that_does_not_come_back_is_not_explained(undeclared):
    rows = [rows_of(undeclared, "WrongOnce")[case] for case in ("cut", "long_sum")]
    assert [(row["reason"], row["explained_by"]) for row in rows] == [("wrong_value", "")] * 2


def test_a_message_names_the_data_for_what_they_are(undeclared):
    zeros, habits = rows_of(undeclared, "Zeros"), rows_of(undeclared, "Habits")
    for row, data, words in (
        (zeros["cut"], "simple", "small whole numbers"),
        (zeros["softmax"], "simple", "simple data"),
        (zeros["ones"], "simple", "the case's fill"),
        (habits["cut"], "real", "real data"),
    ):
        assert row["data"] == data and f"elements are wrong on {words};" in row["message"]
    assert zeros["softmax"]["pattern"] == "every element" and zeros["softmax"]["picture"]


def test_the_declarations_pass_the_habits_and_nothing_that_is_wrong(tmp_path):
    declare = f"--declare={','.join(set(EXPLANATIONS.values()))}"
    result = run_cases(tmp_path, CASES, *backends("Habits", *WRONG), declare)
    assert {(row["backend"], row["reason"]) for row in result.rows} == {
        ("Habits", "matched"),
        *((backend, "wrong_value") for backend in WRONG),
    }


@pytest.mark.parametrize(("backend", "explained_by"), [("Habits", "rounded_steps"), ("AQuarterLarger", "")])
def test_a_case_that_is_folded_is_explained_alike(tmp_path, monkeypatch, backend, explained_by):
    monkeypatch.setattr(folding, "LARGE_ELEMENTS", 4096)
    monkeypatch.setattr(folding, "SPARE_ELEMENTS", 0)
    (tmp_path / "cases.yaml").write_text(CASES)
    llama = load_cases(tmp_path / "cases.yaml")[0]
    assert folding.fold(llama.graph).axes
    judge = Judge(InProcess(getattr(imprecise, backend)()), Claims(), JudgeOptions(trials.TrialCache(0)))
    (verdict,) = judge.verdicts(llama)
    assert (verdict.reason, verdict.explained_by) == ("wrong_value", explained_by)
    assert verdict.wrong > 512  # more than one period holds


def test_an_imprecise_output_hides_no_wrong_one(tmp_path):
    text = """\
        format: 1
        defaults: {with: {op: rmsnorm, dtype: bf16, inv_rms: auto}}
        cases:
          - {name: both, with: {x: [2, 256]}}
          - {name: later, with: {x: [3, 256]}}
          - {name: only_y, with: {x: [4, 256]}}
    """
    (tmp_path / "claims.yaml").write_text(
        "format: 1\nknown: [{when: {op: rmsnorm, tensor: y}, reason: wrong_value, why: y is a little off.}]"
    )
    rows = run_cases(tmp_path, text, *backends("TwoOutputs"), "--claims=claims.yaml").rows
    assert [(row["outcome"], row["tensor"], row["explained_by"]) for row in rows] == [
        ("fail", "inv_rms", ""),
        ("fail", "inv_rms", ""),
        ("xfail", "y", "rounded_steps"),
    ]
    assert [row["data"] for row in rows[:2]] == ["simple", "real"]
    assert rows[0]["relative_error"] == 1 and "; also y[" in rows[0]["message"]


def test_an_integer_that_equals_the_prefill_is_shown_as_its_value(tmp_path):
    text = """\
        format: 1
        cases:
          - name: wraps
            op: matmul
            with: {a: [32, 64], b: [64, 32], dtype: int8, c.dtype: int32, compute_dtype: int32,
                   a.fill: {uniform: [-128, 127]}, b.fill: {uniform: [-128, 127]}}
    """
    (row,) = run_cases(tmp_path, text, *backends("Wraps")).rows
    assert row["reason"] == "wrong_value" and row["wrong"] > 1000
    assert row["message"].startswith(f"c{row['index']} is {row['got']:.0f}, but should be {row['expected']:.0f} ")
    assert "NaN" not in row["message"] and "memory held" not in row["message"]
