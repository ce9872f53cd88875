"""The selftest on public bug reports: that each stated one can be caught, and that the score can fail."""

import csv
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from support import opmatrix

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.selftest import field
from opmatrix.backends.cpu.selftest.field.triggers import like
from opmatrix.backends.cpu.selftest.planting import planter
from opmatrix.harness.casefile.loader import load_cases
from opmatrix.harness.casefile.selection import select_cases
from opmatrix.harness.selftest.field_score import FieldScore
from opmatrix.harness.selftest.field_table import describe
from opmatrix.harness.selftest.specimen import installed_catalog

CATALOG = installed_catalog()
STATED = [report for report in CATALOG.reports if report.fault]
BOTH_TRANSPOSED = next(report for report in STATED if report.name == "therock_7870")

PRODUCTS = """
format: 1
defaults:
  with: {op: matmul, a: [1, 8, 8], b: [1, 8, 8], layout: channels_last}
cases:
  - {name: one_transposed, with: {a.layout: channels_first}}
  - {name: another_type, with: {dtype: fp16}}
  - {name: fails_anyway, check: {c.name: other}}
  - {name: larger, with: {a: [1, 64, 8]}, tier: standard}
  - {name: smaller, tier: standard}
"""


@pytest.fixture(scope="module")
def witnesses():
    files = Path(field.__file__).parent.glob("*/witnesses.yaml")
    return [case for file in files for case in load_cases(file)]


def finding_of(report, cases):
    return FieldScore(CATALOG, cases, [0], lambda text: None).finding(report)


def test_each_report_is_counted_once():
    assert len({report.name for report in CATALOG.reports}) == len(CATALOG.reports)


@pytest.mark.slow
@pytest.mark.parametrize("report", STATED, ids=lambda report: report.name)
def test_a_stated_report_is_caught_by_its_witness(report, witnesses):
    own = [case for case in witnesses if case.name == report.name]
    assert own
    if own[0].tier == "full":  # it takes gigabytes
        assert all(report.fault.reaches(case.graph) and report.in_graph(case.graph) for case in own)
    else:
        finding = finding_of(report, own)
        assert finding.case and not finding.error, finding.error


@pytest.mark.slow
def test_the_shipped_cases_catch_every_sample():
    """What only the full tier reaches is not run here."""
    shipped = select_cases([], "full", backend="cpu")
    small, large = ([case for case in shipped if (case.tier == "full") == is_large] for is_large in (False, True))
    missed = [report for report in STATED if not finding_of(report, small).case]
    valid = [case.graph for case in large if not case.invalid]
    assert [report.name for report in missed if not any(map(report.fault.reaches, valid))] == []
    assert max(Counter(report.sample for report in missed).values(), default=0) <= 4


@pytest.fixture
def products(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(PRODUCTS)
    return path


def test_a_users_cases_are_scored(products, tmp_path):
    reports = ("--field", "--fault", "therock_7870", "--fault", "mlx_574")
    missing = opmatrix("selftest", products, *reports)
    assert missing.status == 1
    assert "MISSED" in missing.output and "(cases that reach it: 1)" in missing.output

    table = tmp_path / "caught.csv"
    catching = opmatrix("selftest", products, *reports, "--tier", "standard", "--csv", table)
    assert catching.status == 0, catching.output
    assert "1 of 2 reports can be stated (50%)" in catching.output
    assert "the quick tier catches 0" in catching.output
    assert "the standard tier catches 1: 50% of all, 100% of the stated" in catching.output
    rows = [(row["report"], row["outcome"], row["case"]) for row in csv.DictReader(table.open())]
    assert rows == [("mlx_574", "not stated", ""), ("therock_7870", "standard", "mine.yaml::smaller")]


def test_reports_that_cannot_be_stated_are_no_success(products):
    assert opmatrix("selftest", products, "--field", "--fault", "mlx_574").status == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sample", "frist"], "did you mean 'first'"),
        (["--fault", "therock_787"], "did you mean 'therock_7870'"),
        (["--correct", "welford"], "leave out --correct"),
    ],
)
def test_a_wrong_selection_is_refused(arguments, message):
    result = opmatrix("selftest", "--field", *arguments)
    assert result.status == 2 and message in result.output


@pytest.mark.parametrize(("raised", "words"), [(MemoryError, "NOT RUN"), (ValueError, "ERROR therock_7870")])
def test_a_case_that_does_not_run_catches_nothing(products, raised, words):
    class Raising(Kernel):
        def dot(self, a, b):
            raise raised

    report = replace(BOTH_TRANSPOSED, fault=replace(BOTH_TRANSPOSED.fault, make=planter(Raising)))
    finding = finding_of(report, load_cases(products))
    assert finding.is_missed and words in describe([finding], "standard")


def test_the_class_of_a_reported_shape():
    assert like((1, 75, 96, 24), 1, 149, 128, 40)
    for sizes in [(3, 75, 96, 24), (1, 73, 96, 24), (1, 150, 96, 24), (1, 75, 80, 24), (1, 75, 96, 28), (1, 75, 96)]:
        assert not like(sizes, 1, 149, 128, 40)
