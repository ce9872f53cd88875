"""`explore` and `shrink`."""

import math

import pytest
from support import faulty, opmatrix, run

from opmatrix.harness.casefile.loader import load_cases
from opmatrix.harness.ops import OPS

CASES = """\
format: 1
cases:
  - name: layer
    op: conv_fprop
    with: {dtype: bf16, layout: nhwc, x: [4, 24, 17, 19], w: [16, 12, 3, 3], stride: 2, padding: 1, dilation: 2}
  - name: product
    op: matmul
    with: {dtype: fp16, a: [16, 24], b: [24, 40]}
    unhappy: [{name: short, with: {b: [20, 40]}, invalid: matmul.inner}]
"""


def shrunk(tmp_path, name, backend):
    (tmp_path / "a.yaml").write_text(CASES)
    result = opmatrix("shrink", f"a.yaml::{name}", *faulty(backend), "-o", "small.yaml", cwd=tmp_path)
    assert result.status == 0, result.output
    again = run(tmp_path, "small.yaml", *faulty(backend))
    return result.output, load_cases(tmp_path / "small.yaml")[-1], again.rows[-1]["reason"]


def test_shrink_keeps_the_failure_and_says_what_matters(tmp_path):
    output, case, reason = shrunk(tmp_path, "layer", "NarrowLayoutBug")
    assert reason == "wrong_value" and "only bf16, nhwc, stride above 1." in output
    assert math.prod(case.settings["x"]) <= 4 and "dilation" not in case.settings


def test_shrink_takes_a_crash(tmp_path):
    _, case, reason = shrunk(tmp_path, "product", "CrashesOnWideRows")
    assert (reason, case.settings) == ("crash", {"op": "matmul", "a": [1, 1], "b": [1, 6]})


def test_shrink_takes_an_unhappy_case_with_its_control(tmp_path):
    _, case, reason = shrunk(tmp_path, "product.short", "RefusesSilently")
    assert (reason, case.invalid) == ("silent_refusal", "matmul.inner")
    assert max(case.settings["a"] + case.settings["b"]) <= 2


def test_shrink_says_when_the_case_does_not_fail(tmp_path):
    (tmp_path / "a.yaml").write_text(CASES)
    result = opmatrix("shrink", "a.yaml::layer", "--backend=cpu", cwd=tmp_path)
    assert result.status == 2 and "does not fail" in result.output


def test_explore_saves_each_distinct_failure_once(tmp_path):
    result = opmatrix("explore", *faulty("NarrowLayoutBug"), "--op=conv_fprop", "--problems=150", cwd=tmp_path)
    assert result.status == 1 and "bf16" in result.output
    found = run(tmp_path, "found", *faulty("NarrowLayoutBug"))
    assert 1 <= len(found.rows) <= 3 and {row["reason"] for row in found.rows} == {"wrong_value"}


def test_explore_knows_a_failure_again_that_needs_a_type_written_as_io(tmp_path):
    (tmp_path / "a.yaml").write_text(CASES.replace("dtype: fp16", "dtype: fp64, compute_dtype: io"))
    result = opmatrix("explore", "a.yaml", *faulty("WrongInFp64"), "--op=matmul", "--problems=30", cwd=tmp_path)
    assert result.status == 1 and len(list((tmp_path / "found").iterdir())) == 1, result.output


def test_a_new_failure_does_not_shrink_into_a_known_one(tmp_path):
    (tmp_path / "a.yaml").write_text(CASES)
    known = "{when: {op: conv_fprop, 'x.shape[0]': 1}, reason: wrong_value, why: Seen with one sample.}"
    (tmp_path / "claims.yaml").write_text(f"{{format: 1, known: [{known}]}}")
    options = (*faulty("NarrowLayoutBug"), "--claims=claims.yaml")
    assert opmatrix("shrink", "a.yaml::layer", *options, "-o", "small.yaml", cwd=tmp_path).status == 0
    assert [row["outcome"] for row in run(tmp_path, "small.yaml", *options).rows] == ["fail"]


def test_explore_is_not_green_when_nothing_ran(tmp_path):
    result = opmatrix("explore", *faulty("RefusesAll"), "--op=matmul", "--problems=5", cwd=tmp_path)
    assert result.status == 1 and "nothing was checked" in result.output


def test_explore_asks_for_a_case_of_an_op_that_has_none(tmp_path):
    (tmp_path / "a.yaml").write_text(CASES)
    result = opmatrix("explore", "a.yaml", "--backend=cpu", "--op=softmax", cwd=tmp_path)
    assert result.status == 2 and "give a case file that has one" in result.output


@pytest.mark.slow
@pytest.mark.parametrize("op", OPS)
def test_random_problems_of_every_op_pass_on_a_correct_backend(tmp_path, op):
    result = opmatrix("explore", "--backend=cpu", f"--op={op}", "--problems=100", cwd=tmp_path)
    assert (result.status, result.output) == (0, "100 problems; verdicts: 100 pass; 0 distinct failures\n")
