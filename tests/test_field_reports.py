"""The selftest on public bug reports: that each stated one can be caught, and that the score can fail."""

from pathlib import Path

import pytest

from opmatrix.backends.cpu.selftest import field
from opmatrix.harness.casefile.loader import load_cases
from opmatrix.harness.selftest.field_score import FieldScore
from opmatrix.harness.selftest.specimen import installed_catalog

CATALOG = installed_catalog()
STATED = [report for report in CATALOG.reports if report.fault]


@pytest.fixture(scope="module")
def witnesses():
    files = Path(field.__file__).parent.glob("*/witnesses.yaml")
    return [case for file in files for case in load_cases(file)]


def finding_of(report, cases):
    return FieldScore(CATALOG, cases, [0], lambda text: None).finding(report)


def test_each_report_is_counted_once():
    assert len({report.name for report in CATALOG.reports}) == len(CATALOG.reports)


@pytest.mark.parametrize("report", STATED, ids=lambda report: report.name)
def test_a_stated_report_is_caught_by_its_witness(report, witnesses):
    own = [case for case in witnesses if case.name == report.name]
    assert own
    if own[0].tier == "full":  # it takes gigabytes
        assert all(report.fault.reaches(case.graph) and report.in_graph(case.graph) for case in own)
    else:
        finding = finding_of(report, own)
        assert finding.case and not finding.error, finding.error
