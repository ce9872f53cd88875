"""The selftest: a fast part of the real thing, and that it can fail."""

import csv
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from support import opmatrix

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.selftest.planting import Planted
from opmatrix.harness.casefile.loader import load_cases
from opmatrix.harness.casefile.selection import select_cases
from opmatrix.harness.judging.trials import elements
from opmatrix.harness.model.arithmetic import MILDEST_FIRST
from opmatrix.harness.model.dtypes import DTYPES
from opmatrix.harness.ops import OPS
from opmatrix.harness.selftest.referees import (
    ALL_DECLARED,
    ASSERT_CLOSE,
    EXPLAINED,
    OURS,
    AllDeclared,
    OurJudge,
    Tolerances,
    is_close,
)
from opmatrix.harness.selftest.score import Score
from opmatrix.harness.selftest.specimen import installed_catalog
from opmatrix.harness.selftest.table import describe

CATALOG = installed_catalog()
FAULTS = {fault.name: fault for fault in CATALOG.faults}

MATMULS = """
    format: 1
    cases:
      - {name: round, op: matmul, with: {a: [8, 128], b: [128, 8]}}
      - {name: odd, op: matmul, with: {a: [8, 129], b: [129, 8]}, tier: standard}
"""


# What a user may ask for, and the shipped cases do not.
UNUSUAL = """
    format: 1
    cases:
      - name: sixteen_bit_arithmetic
        with: {compute_dtype: io}
        matrix:
          dtype: [fp16, bf16]
          problem:
            conv: {op: conv_wgrad, x: [4, 4, 9, 9], w: [4, 4, 3, 3]}
            matmul: {op: matmul, a: [8, 999], b: [999, 8]}
            same_sign: {op: matmul, a: [2, 5000], b: [5000, 2], a.fill: {constant: 1}, b.fill: {uniform: [0, 1]}}
            reduction: {op: reduction, mode: add, in: [4, 3000], out: [4, 1]}
            layernorm: {op: layernorm, x: [4, 300]}
            softmax: {op: softmax, x: [4, 300]}
            sdpa: {op: sdpa, q: [1, 2, 40, 16]}
      - name: nonfinite_filter
        with: {x: [2, 4, 7, 7], w: [4, 4, 3, 3], padding: 1, w.fill: {at: [[0, inf], [8, -inf], [40, nan]]}}
        matrix: {op: [conv_fprop, conv_dgrad], stride: [1, 2]}
"""


@pytest.fixture
def matmuls(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(textwrap.dedent(MATMULS))
    return path


@pytest.fixture(scope="module")
def shipped():
    return select_cases([], "quick", backend="cpu")


@pytest.fixture(scope="module")
def unusual(tmp_path_factory):
    path = tmp_path_factory.mktemp("selftest") / "unusual.yaml"
    path.write_text(textwrap.dedent(UNUSUAL))
    return load_cases(path)


def score_of(cases):
    return Score(CATALOG, cases, lambda text: None)


def in_matmul(kernel):
    """A specimen that changes fp32 matmul."""
    changes = {"ops": ("matmul",), "dtypes": ("fp32",), "make": lambda chosen: Planted(chosen, kernel)}
    return replace(CATALOG.plain, name=kernel.__name__, **changes)


class Doubled(Kernel):
    def dot(self, a, b):
        return 2 * (a @ b)


class Raising(Kernel):
    def dot(self, a, b):
        raise ValueError("a slip in the kernel's own code")


def test_every_op_has_several_faults():
    assert len(FAULTS) == len(CATALOG.faults) >= 60
    for op in OPS:
        assert sum(op in fault.ops for fault in CATALOG.faults) >= 10, op


@pytest.mark.slow
def test_the_quick_tier_catches_every_fault(shipped):
    """In one op and type for each fault, which change from fault to fault."""
    narrowed = [
        replace(fault, ops=(fault.ops[n % len(fault.ops)],), dtypes=(fault.dtypes[n % len(fault.dtypes)],))
        for n, fault in enumerate(CATALOG.faults)
    ]
    score = score_of(shipped)
    score.plant(narrowed, covered_only=False)
    score.hunt(OurJudge("cpu", 0), 0)
    score.hunt(AllDeclared("cpu", 0), 0)
    assert score.is_green, describe(score, [OURS])
    assert all({OURS, EXPLAINED} <= cell.caught_by.keys() for cell in score.cells)
    assert sum(ALL_DECLARED in cell.caught_by for cell in score.cells) > 100


def test_every_explanation_has_a_fault_or_a_correct_kernel():
    explained = {name for fault in CATALOG.faults for name in fault.explanations(fault.ops[0], fault.dtypes[0])}
    assert set(MILDEST_FIRST) - explained == {"saved_output", "winograd"}
    declared = {name for kernel in CATALOG.correct for name in kernel.make(kernel.changes).declares}
    assert set(MILDEST_FIRST) <= declared


@pytest.mark.slow
@pytest.mark.parametrize("kernel", CATALOG.correct, ids=lambda kernel: kernel.name)
def test_no_correct_kernel_is_blamed(shipped, unusual, kernel):
    small = [case for case in shipped if not case.invalid and sum(x.size for x in case.graph.inputs) < 50_000]
    reached = [case for case in small if kernel.reaches(case.graph)]
    score = score_of(reached[:: 1 + len(reached) // 60] + unusual)
    score.try_correct([kernel], OurJudge("cpu", 1), 1)
    assert score.is_green, describe(score, [OURS])
    assert score.records[kernel.name].runs[OURS] > 0


def test_the_drift_of_a_tensor_core_on_long_sums_is_no_alarm(tmp_path):
    (tmp_path / "a.yaml").write_text("""{format: 1, cases: [
        {name: deep, op: matmul, with: {dtype: fp16, a: [32, 65536], b: [65536, 32]}},
        {name: patches, op: conv_fprop, with: {dtype: fp16, x: [1, 3, 64, 96], w: [96, 3, 32, 32], stride: 32},
         matrix: {filter: {finite: {}, infinite: {y.dtype: fp32, w.fill: {at: [[0, .inf]]}}}}}]}""")
    result = opmatrix("selftest", "a.yaml", "--correct=tensor_core_sums", "--no-peers", "--seed=52", cwd=tmp_path)
    assert result.status == 0 and "0 false alarms in 3 runs" in result.output, result.output


@pytest.mark.parametrize(
    ("kernel", "case"),
    [
        ("declared_truncation", "resample/geometry.yaml::other_shapes[resample_backward-fp16-nearest-on_the_borders]"),
        ("running_sums", "cross_entropy/shapes.yaml::fp32_loss[cross_entropy-bf16-none]"),
        ("eager_steps", "cross_entropy/shapes.yaml::other_shapes[cross_entropy_backward-fp16-none-image]"),
    ],
)
def test_declared_arithmetic_is_no_alarm_beyond_the_quick_tier(tmp_path, kernel, case):
    chosen = (case, "--tier=standard", f"--correct={kernel}", "--seed=62")
    result = opmatrix("selftest", *chosen, "--no-peers", cwd=tmp_path)
    assert result.status == 0 and "0 false alarms in 1 run" in result.output, result.output


def test_a_running_sum_that_may_overflow_is_no_correct_kernel(tmp_path):
    (tmp_path / "a.yaml").write_text("""{format: 1, cases: [{name: residual, matrix: {dtype: [fp16, bf16]}, graph: {
        sum: {op: pointwise, mode: add, in_0: [1, 4096], out_0.virtual: false},
        norm: {op: rmsnorm, x: sum.out_0, scale: [1, 4096]}}}]}""")
    result = opmatrix("selftest", "a.yaml", "--correct=running_sums", "--no-peers", "--seed=61", cwd=tmp_path)
    assert result.status == 0 and "0 false alarms in 1 run" in result.output, result.output


def test_a_users_cases_are_scored(matmuls, tmp_path):
    missing = opmatrix("selftest", matmuls, "--fault", "tail.last_term_dropped")
    assert missing.status == 1
    assert "MISSED tail.last_term_dropped" in missing.output and "matmul: fp32\n" in missing.output

    table = tmp_path / "caught.csv"
    catching = opmatrix("selftest", matmuls, "--tier", "standard", "--fault", "tail.last_term_dropped", "--csv", table)
    assert catching.status == 0, catching.output
    (row,) = csv.DictReader(table.open())
    assert (row["op"], row["dtype"], row["opmatrix"]) == ("matmul", "fp32", "mine.yaml::odd")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fault", "tail.last_term_droped"], "did you mean 'tail.last_term_dropped'"),
        (["--fault", "masks.*"], "no quick case"),
        (["--correct", "welford"], "no quick case"),
        (["--csv", "mine.yaml"], "needs a new file"),
    ],
)
def test_a_selection_that_would_check_nothing_or_lose_a_file_is_refused(matmuls, arguments, message):
    result = opmatrix("selftest", matmuls, *arguments, cwd=matmuls.parent)
    assert result.status == 2 and message in result.output
    assert "name: round" in matmuls.read_text()


def test_a_wrong_kernel_among_the_correct_ones_is_an_alarm(matmuls):
    score = score_of(load_cases(matmuls))
    score.try_correct([in_matmul(Doubled)], OurJudge("cpu", 0), 0)
    assert not score.is_green
    assert "2 false alarms in 2 runs" in describe(score, [OURS])


def test_a_fault_that_a_declaration_excuses_is_reported_unless_it_is_listed_as_imprecise(matmuls):
    tf32 = replace(FAULTS["rounding.undeclared_tf32"], ops=("matmul",))
    reports = []
    for fault in (tf32, replace(tf32, explanations=lambda op, dtype: ())):
        score = score_of(load_cases(matmuls))
        score.plant([fault], covered_only=True)
        for referee in (OurJudge, AllDeclared):
            score.hunt(referee("cpu", 0), 0)
        reports.append(describe(score, [OURS]))
    assert "of 1 cells, 1 got the right explanation\nPASSED" in reports[0]
    assert "matmul: fp32 (got tf32, should be none)" in reports[1]
    assert "0 failed with no explanation, and 0 were still caught with all declarations on\nFAILED" in reports[1]


def test_an_error_catches_nothing(matmuls):
    score = score_of(load_cases(matmuls))
    score.plant([in_matmul(Raising)], covered_only=True)
    score.hunt(OurJudge("cpu", 0), 0)
    assert not score.cells[0].caught_by and "a slip in the kernel" in score.errors["Raising"]


def test_a_case_that_fails_without_the_fault_catches_nothing(tmp_path):
    path = tmp_path / "wrong.yaml"
    path.write_text("format: 1\ncases: [{name: m, op: matmul, with: {a: [2, 2], b: [2, 2]}, check: {c.name: other}}]")
    score = score_of(load_cases(path))
    score.plant([in_matmul(Doubled)], covered_only=True)
    score.hunt(OurJudge("cpu", 0), 0)
    assert not score.is_green and not score.cells[0].caught_by


def test_the_peers_catch_a_gross_fault_and_the_loose_one_misses_tf32(matmuls):
    score = score_of(load_cases(matmuls))
    score.plant([in_matmul(Doubled), FAULTS["rounding.undeclared_tf32"]], covered_only=True)
    score.hunt(Tolerances("cpu", 0), 0)
    assert [set(cell.caught_by) for cell in score.cells] == [{"assert_close", "1e-2"}, {"assert_close"}]


@pytest.mark.parametrize("dtype", ASSERT_CLOSE)
def test_our_copy_of_assert_close_agrees_with_pytorch(dtype):
    torch = pytest.importorskip("torch")
    from torch.testing._comparison import default_tolerances

    kind = {"fp64": torch.float64, "fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[dtype]
    assert ASSERT_CLOSE[dtype] == default_tolerances(kind)
    rtol, atol = ASSERT_CLOSE[dtype]
    rng = np.random.default_rng(0)
    for expected in DTYPES[dtype].cast(rng.uniform(-50, 50, (50, 1))).astype(np.float64):
        got = expected + rng.uniform(-2, 2) * (atol + rtol * abs(expected))
        assert is_close(got, expected, rtol, atol) == torch.allclose(*map(torch.tensor, (got, expected)), rtol, atol)


def test_the_peers_take_every_kind_of_shipped_case(shipped):
    kinds = {(case.graph.op, case.graph.features): case for case in reversed(shipped) if not case.invalid}
    score = score_of([case for case in kinds.values() if elements(case.graph) < 50_000])
    score.try_correct([CATALOG.plain], Tolerances("cpu", 0), 0)
    assert not score.errors and score.records["plain"].runs["1e-2"] > len(OPS)
