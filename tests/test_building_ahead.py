"""On a GPU library, a second worker builds the next case while this one is judged."""

import os

import pytest
from support import faulty, run_cases

ROWS = range(1, 27)
CASES = f"""\
format: 1
cases:
  - name: product
    op: matmul
    with: {{b: [8, 5]}}
    matrix: {{a: {[[rows, 8] for rows in ROWS]}}}
  - name: other
    op: matmul
    with: {{a: [30, 8], b: [8, 5]}}
    unhappy: [{{name: short, with: {{b: [7, 5]}}, invalid: matmul.inner}}]
"""
EXPECTED = {f"product[a:{rows}x8]": "pass/matched" for rows in ROWS} | {
    "product[a:18x8]": "fail/out_of_bounds",
    "product[a:21x8]": "fail/crash",
    "product[a:24x8]": "fail/out_of_bounds",
    "other": "pass/matched",
    "other.short": "pass/refused",
}

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="building ahead needs a spare core")


def events(folder):
    return [line.split() for line in (folder / "events.txt").read_text().splitlines()]


def test_each_fault_stays_with_its_case_and_nothing_is_built_twice(tmp_path):
    assert run_cases(tmp_path, CASES, *faulty("BuildsSlowly")).verdicts == EXPECTED
    builds = [(int(rows), process) for process, event, rows in events(tmp_path) if event == "build"]
    assert sorted(rows for rows, _ in builds if rows in ROWS) == list(ROWS)
    builder = dict(builds)
    assert all(builder[int(rows)] == process for process, _, rows in events(tmp_path))
    # A worker that is replaced never comes back, so this shows two that take turns.
    assert any(builder[rows] == builder[rows + 2] != builder[rows + 1] for rows in ROWS[:-2])


def test_a_gpu_that_admits_one_process_runs_without_the_second(tmp_path):
    assert run_cases(tmp_path, CASES, *faulty("AdmitsOneProcess")).verdicts == EXPECTED
