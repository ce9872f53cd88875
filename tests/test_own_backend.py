"""A user's own kernels, wrapped with ArrayBackend."""

from support import ROOT, run, run_cases

KERNELS = """\
import numpy as np
from opmatrix.backends import ArrayBackend

class InPlace(ArrayBackend):
    def pointwise(self, mode, in_0, out_0):
        if mode != "neg":
            raise NotImplementedError(mode)
        np.negative(in_0[:4], out=out_0[:4])

    def reduction(self, mode, in_, out):
        return in_.missing

    def softmax(self, x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)
"""
CASES = """\
format: 1
cases:
  - {name: short, op: pointwise, with: {mode: neg, in_0: [4, 3], out_0.strides: [1, 5]}}
  - {name: long, op: pointwise, with: {mode: neg, in_0: [5, 3]}}
  - {name: other_mode, op: pointwise, with: {mode: abs, in_0: [4]}}
  - {name: other_op, op: matmul, with: {a: [2, 2], b: [2, 2]}}
  - {name: other_axis, op: softmax, with: {x: [4, 3], axis: 0}}
  - {name: buggy, op: reduction, with: {mode: add, in: [4], out: [1]}}
  - name: fused
    graph: {a: {op: pointwise, mode: neg, in_0: [4, 3]}, b: {op: softmax, x: a.out_0}}
"""


def test_the_documented_example_passes_the_shipped_cases(tmp_path):
    example = ROOT / "docs/own_kernel.py"
    assert example.read_text() in (ROOT / "docs/own-backend.md").read_text()
    result = run(tmp_path, "softmax", f"--backend={example}:MyKernels")
    assert result.status == 0, result.output
    reasons = [row["reason"] for row in result.rows]
    assert reasons.count("matched") > 30 and "refused" in reasons


def test_what_a_kernel_does_not_handle_is_skipped_and_its_bugs_fail(tmp_path):
    (tmp_path / "mine.py").write_text(KERNELS)
    assert run_cases(tmp_path, CASES, "--backend=mine.py:InPlace").verdicts == {
        "short": "pass/matched",
        "long": "fail/unwritten",
        "other_mode": "skip/unsupported",
        "other_op": "skip/inexpressible",
        "other_axis": "skip/inexpressible",
        "buggy": "fail/run_error",
        "fused": "pass/matched",
    }
