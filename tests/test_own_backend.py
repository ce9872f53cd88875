"""A user's own kernels, wrapped with ArrayBackend."""

import numpy as np
import pytest
from in_process import judged
from support import ROOT, run, run_cases

from opmatrix.backends import ArrayBackend, computes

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

    def pooling(self, x, mode, window, stride):
        return x.reshape(1, 1, 2, 2, 2, 2).mean((3, 5))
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


class Slips(ArrayBackend):
    def softmax(self, x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True) + 5j

    def sdpa(self, q, k, v, attn_scale_value):
        weights = np.exp(q @ k.swapaxes(-1, -2) * np.float32(attn_scale_value))
        return weights / weights.sum(-1, keepdims=True) @ v

    @computes("mul(exp(a), b)")
    def scaled_exponential(self, a, b):
        return np.exp(a) * b


def test_a_complex_result_fails():
    (found,) = judged(Slips(), {"op": "softmax", "x": [2, 4]})
    assert found.reason == "run_error" and "complex64" in found.message


def test_an_unset_attribute_arrives_as_its_documented_default():
    assert [each.reason for each in judged(Slips(), {"op": "sdpa", "q": [1, 1, 4, 8]})] == ["matched"]


def test_one_method_stands_for_a_fused_graph():
    first = {"e.op": "pointwise", "e.mode": "exp", "e.in_0": [3, 5]}
    (found,) = judged(Slips(), first | {"m.op": "pointwise", "m.mode": "mul", "m.in_0": "e.out_0"})
    assert found.reason == "matched"


def test_a_method_is_not_blamed_for_a_broken_part_that_it_never_sees(tmp_path):
    (tmp_path / "mine.py").write_text(KERNELS)
    text = """
        format: 1
        cases:
          - name: average
            op: pooling
            with: {x: [1, 1, 4, 4], window: 2, stride: 2, mode: avg}
            unhappy:
              - {name: index, with: {index: auto}, invalid: pooling.index}
              - {name: empty, with: {x: [1, 0, 4, 4]}, invalid: tensor.empty}
    """
    assert run_cases(tmp_path, text, "--backend=mine.py:InPlace").verdicts == {
        "average": "pass/matched",
        "average.index": "skip/inexpressible",
        "average.empty": "pass/refused",
    }


@pytest.mark.parametrize("dtype", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize(("others", "reason"), [((0.75, -1.25), "wrong_value"), ((0, 0), "unwritten")])
def test_a_value_like_the_old_contents_is_unwritten_unless_it_is_one_of_many_near_them(dtype, others, reason):
    class ScalesOldContents(ArrayBackend):
        # With a NaN among the inputs, this excuses the launch into memory that holds NaN.
        arithmetic = ("spreads_nonfinite",)

        def matmul(self, a, b, c):
            old = c[1, :3].astype(np.float32)
            c[...] = a.astype(np.float32) @ b.astype(np.float32)
            c[1, :3] = old * (1, *others)

    settings = {"op": "matmul", "dtype": dtype, "a": [2, 8], "b": [8, 5], "a.fill": {"at": [[0, np.nan]]}}
    (verdict,) = judged(ScalesOldContents(), settings)
    assert (verdict.reason, verdict.data, verdict.wrong) == (reason, "real", 1 if reason == "unwritten" else 3)


def test_an_element_that_no_launch_writes_is_unwritten_beside_a_half_written_one():
    class WritesTheWrongType(ArrayBackend):
        def pointwise(self, mode, in_0, out_0):
            out_0.view(np.float16)[:3] = -in_0

    (verdict,) = judged(WritesTheWrongType(), {"op": "pointwise", "mode": "neg", "in_0": [3]})
    assert (verdict.reason, verdict.index) == ("unwritten", [2])
