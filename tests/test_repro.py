"""`opmatrix repro` on a user's NumPy functions. tests/repro/ has the other kinds of fault, and real libraries."""

import numpy as np
import pytest
from faulty_library import CASES, OPTIONS, with_library
from repro_support import repro
from support import run_cases

from opmatrix.harness.model.dtypes import DTYPES
from opmatrix.harness.numerics.compare import compare
from opmatrix.harness.numerics.estimate import Estimate
from opmatrix.harness.repro.answers import answers
from opmatrix.harness.repro.transcript import Recorded, Transcript


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run_cases(with_library(tmp_path_factory.mktemp("repro")), CASES, *OPTIONS, "-k", "gated")


def test_a_script_holds_only_the_method_that_failed_and_says_when_it_cannot_run(result):
    written = repro(result, "cases.yaml::gated")
    assert "# The factor is an option." in written.script
    assert not any(word in written.script for word in ("opmatrix", "computes", "import library", "def softmax"))
    assert written.readme.startswith("# Mine: sigmoid_fwd + mul in fp32 gives a wrong up.out_0\n")
    assert written.run()[0] == 1
    written.edit("{'factor': '2'}", "{'factor': '1'}")
    assert written.run()[0] == 0
    written.edit("import scipy.special", "import scipy.absent")
    assert written.run()[0] == 2


@pytest.mark.parametrize("name", ["fp32", "fp16", "bf16", "fp8_e4m3", "fp8_e5m2", "int8", "int32"])
def test_a_script_allows_the_values_that_the_harness_allows(name):
    rng, dtype = np.random.default_rng(0), DTYPES[name]
    special = [0, 1, -3, 2.5, np.inf, -np.inf, np.nan, dtype.tiny / 3, dtype.max, dtype.max * 1.5, dtype.min * 1.5]
    value, other = (rng.choice(special, 4000) for _ in range(2))
    if not dtype.is_float:
        value, other = (np.nan_to_num(each, nan=np.nan, posinf=7, neginf=-7) for each in (value, other))
    expected = Estimate(value, np.zeros(value.shape), also=(np.where(rng.random(4000) < 0.1, other, value),))
    with np.errstate(all="ignore"):
        got = dtype.cast(np.where(rng.random(4000) < 0.5, value, rng.choice(special, 4000)))
        right, tolerance = answers(expected, dtype)
        numbers = got.astype(np.float64)
        equal = (numbers == right) | np.isnan(numbers) & np.isnan(right)
        allowed = (equal | (abs(numbers - right) <= tolerance)).any(0)
        wrong = np.isin(np.arange(4000), compare(got, expected, dtype).wrong)
    assert wrong.any()
    assert list(zip(got[allowed == wrong], value[allowed == wrong], strict=True)) == []


def test_a_refusal_that_the_backend_got_past_is_not_taken_for_the_fault(tmp_path):
    transcript = Transcript(tmp_path)

    def fail(code):
        with pytest.raises(RuntimeError), transcript.attempt(code):
            raise RuntimeError

    fail("earlier_problem()")
    transcript.step += 1
    fail("first_choice()")
    transcript.forget_failures()
    fail("launch()")
    assert [line.code for line in Recorded.read(tmp_path).lines] == ["earlier_problem()", "launch()"]
