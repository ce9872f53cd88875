"""The case format: what a file expands to, and what a mistake in it says."""

import itertools
import json
import textwrap

import numpy as np
import pytest
from support import opmatrix, run_cases
from typer.testing import CliRunner

from opmatrix.harness.cli import app
from opmatrix.harness.errors import UserError

CONV = "op: conv_fprop, with: {x: [2, 4, 8, 8], w: [4, 4, 3, 3]}"


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command in this process on one file, which is much quicker than a new process."""
    monkeypatch.chdir(tmp_path)

    def invoke(name, text, *arguments, path="a.yaml"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("format: 1\n" + textwrap.dedent(text))
        return CliRunner().invoke(app, [name, *(arguments or [path])], catch_exceptions=False).output

    return invoke


def listed(command, text, path="a.yaml"):
    cases = json.loads(command("list", text, path, "--json", "--tier=full", path=path))
    return {case["id"].partition("::")[2]: case for case in cases}


def test_ids(command):
    text = """
        cases:
          - name: grouped
            op: conv_fprop
            with: {x: [2, 64, 14, 14], w: [64, 16, 3, 3], padding: 1}
            matrix: {dtype: [fp16], layout: [nhwc], stride: [2, [1, 3]]}
            unhappy:
              - {name: odd, with: {w: [64, 21, 3, 3]}, invalid: conv.groups, exclude: [{stride: [1, 3]}]}
    """
    assert command("list", text, path="mine/cases/conv/forward.yaml").split() == [
        "conv/forward.yaml::grouped[fp16-nhwc-stride:2]",
        "conv/forward.yaml::grouped[fp16-nhwc-stride:1x3]",
        "conv/forward.yaml::grouped.odd[fp16-nhwc-stride:2]",
    ]
    assert command("list", text, path="deep/forward.yml").startswith("forward.yml::")


def test_a_case_beats_its_defaults_and_an_unhappy_entry_its_case(command):
    cases = listed(
        command,
        """
        defaults: {with: {op: softmax, x: [2, 3], axis: 0}, matrix: {dtype: [fp32, fp16]}, tier: standard, tags: [slow]}
        cases:
          - {name: swept}
          - name: fixed
            tier: quick
            with: {dtype: bf16, axis: 1}
            unhappy: [{name: far, with: {axis: 2}, invalid: softmax.axis}]
        """,
    )
    assert {name: (case["dtype"], case["settings"]["axis"], case["tier"]) for name, case in cases.items()} == {
        "swept[fp32]": ("fp32", 0, "standard"),
        "swept[fp16]": ("fp16", 0, "standard"),
        "fixed": ("bf16", 1, "quick"),
        "fixed.far": ("bf16", 2, "quick"),
    }


def test_sets_are_found_nearest_first_and_rows_may_set_a_tier(command):
    command("check", "sets: {rows: {far: {x: [9]}}, more: {big: {x: [99], tier: full}}}", path="sets/shapes.yaml")
    text = """
        sets: {rows: {near: {x: [5]}}}
        cases:
          - {name: own, op: softmax, matrix: {shape: {use: rows}}}
          - {name: above, graph: {s: {op: softmax}}, matrix: {shape: {use: more, node: s}}}
          - {name: shipped, op: conv_dgrad, matrix: {layer: {use: resnet50}}}
    """
    cases = listed(command, text, "nested/a.yaml")
    assert cases["own[near]"]["settings"]["x"] == [5]
    assert (cases["above[big]"]["settings"]["s.x"], cases["above[big]"]["tier"]) == ([99], "full")
    assert "shipped[stem]" in cases


def test_pairwise_keeps_every_allowed_pair(command):
    axes = {"dtype": ["fp32", "fp16", "bf16"], "stride": [1, 2, 3], "padding": [0, 1, 2], "dilation": [1, 2]}
    text = f"cases: [{{name: p, {CONV}, matrix: {axes}, combine: pairwise, exclude: [{{dtype: bf16, stride: 3}}]}}]"
    points = [case["settings"] for case in listed(command, text).values()]
    assert len(points) <= 15
    for first, second in itertools.combinations(axes, 2):
        wanted = set(itertools.product(axes[first], axes[second])) - {("bf16", 3)}
        assert {(point[first], point[second]) for point in points} == wanted


def test_show_gives_the_resolved_graph(command):
    text = """
        cases:
          - name: fused
            graph:
              act: {op: pointwise, mode: relu_fwd, in_0: bn.y}
              bn: {op: batchnorm_inference, x: [2, 4, 8, 8], x.strides: [300, 1, 32, 4], x.offset: 3}
            with: {dtype: fp16, layout: nhwc}
    """
    lines = [line.strip() for line in command("show", text, "a.yaml::fused").splitlines()]
    assert lines.index("bn: batchnorm_inference, computed in fp32") < lines.index("act: pointwise, computed in fp32")
    assert "in  x: fp16 [2, 4, 8, 8], strides [300, 1, 32, 4], offset 3" in lines
    assert "in  scale: fp32 [1, 4, 1, 1], strides [4, 1, 4, 4]" in lines
    assert "in  in_0: fp32 [2, 4, 8, 8], strides [256, 1, 32, 4], virtual, is bn.y" in lines
    assert "out out_0: fp16 [2, 4, 8, 8], strides [256, 1, 32, 4]" in lines


def test_fills_reach_the_kernel(tmp_path):
    np.save(tmp_path / "b.npy", np.arange(4).reshape(2, 2))
    text = """\
        format: 1
        cases:
          - name: sum
            op: pointwise
            with:
              mode: add
              in_0: [2, 2]
              in_0.fill: {values: [1e1, 20], at: [[[1, 0], -inf], [-1, 5]]}
              in_1.fill: {file: b.npy}
            check: {out_0.values: [[10, 21], [-inf, 8]]}
    """
    assert run_cases(tmp_path, text).verdicts == {"sum": "pass/matched"}


def test_a_case_may_be_unhappy_as_a_whole(tmp_path):
    text = """\
        format: 1
        defaults: {matrix: {dtype: [fp32, fp16]}}
        cases:
          - {name: wide, op: pooling, with: {mode: max, x: [1, 2, 4], window: 9}, invalid: pooling.fit, control: fits}
          - {name: fits, op: pooling, with: {mode: max, x: [1, 2, 4], window: 2}}
    """
    assert run_cases(tmp_path, text).verdicts["wide[fp16]"] == "pass/refused"


MISTAKES = {
    f"{CONV}, matirx: {{}}": "unknown key 'matirx'; did you mean 'matrix'?",
    f"{CONV}, stride: 2": "settings go under `with`",
    "op: conv_frop": "did you mean 'conv_fprop'?",
    "op: softmax, with: {x: [4], axsi: 0}": "did you mean 'axis'?",
    "op: softmax, with: {x: [4], dtype: fp61}": "unknown dtype 'fp61'",
    "op: softmax, with: {x: [4], layout: nhcc}": "unknown layout 'nhcc'",
    "op: softmax, with: {x: [4], layout: nhwc}": "the layout has 4 axes",
    "op: softmax, with: {x: [4], log: no}": "log must be true or false, not 'no'",
    "op: softmax, with: {x: [4.5]}": "x must be a whole number",
    "op: softmax, with: {x: [4], x: [5]}": "duplicate key 'x'",
    "op: softmax, with: {x: [4, 4], x.strides: [1, 1]}": "overlap",
    "op: softmax, with: {x: [4], x.fill: {constnt: 1}}": "did you mean 'constant'?",
    "op: softmax, with: {x: [4], x.fill: {at: [[4, 1]]}}": "outside the shape",
    "op: softmax, with: {x: [4], x.fill: {file: gone.npy}}": "cannot read gone.npy",
    "op: softmax, with: {x: [4], y.fill: {constant: 1}}": "y is an output",
    "op: softmax": "give the shape of x",
    "with: {x: [4]}": "needs an op or a graph",
    "op: pointwise, with: {in_0: [4], mode: relu}": "did you mean 'relu_fwd'?",
    "op: conv_dgrad, with: {dy: [1, 4, 3, 3], w: [4, 4, 3, 3], stride: 2}": "several input sizes",
    "op: conv_fprop, with: {x: [1, 4, 8, 8], w: [4, 3, 3, 3]}": "must be valid, but it breaks conv.groups",
    "op: conv_fprop, with: {x: [1, 4, 2, 2], w: [4, 4, 3, 3]}": "must be valid, but it breaks conv.window",
    "graph: {a: {op: softmax, x: b.y}, b: {op: softmax, x: a.y}}": "cycle",
    "graph: {a: {op: softmax, x: [4]}, b: {op: softmax, x: a.yy}}": "did you mean 'a.y'?",
    "graph: {a: {op: softmax}}, with: {x: [4]}": "did you mean 'a.x'?",
    f"{CONV}, matrix: {{stride: []}}": "axis stride is empty",
    f"{CONV}, matrix: {{stride: 2}}": "must be a list",
    f"{CONV}, matrix: {{stride: [1, 1]}}": "duplicate id",
    f"{CONV}, matrix: {{x: [[1, 4, 5, 5]]}}": "x is set twice",
    f"{CONV}, matrix: {{layer: {{use: resnet5}}}}": "did you mean 'resnet50'?",
    f"{CONV}, matrix: {{stride: [1, 2]}}, exclude: [{{stride: 3}}]": "matches nothing",
    f"{CONV}, matrix: {{stride: [1, 2]}}, exclude: [{{stride: [1, 2]}}]": "leaves no point",
    f"{CONV}, check: {{y.shap: [1]}}": "did you mean 'y.shape'?",
    f"{CONV}, check: {{flops: 7}}": "flops is 20736, not 7",
    f"{CONV}, check: {{y.values: 1}}": "needs a fill for every input",
    f"{CONV}, backends: [cudn]": "did you mean 'cudnn'?",
    f"{CONV}, tier: fast": "unknown tier 'fast'",
    f"{CONV}, tags: [skip]": "cannot be a tag",
    f"{CONV}, invalid: conv.groups": "control",
    f"{CONV}, unhappy: [{{name: u, with: {{stride: 0}}, invalid: conv.strid}}]": "did you mean 'conv.stride'?",
    f"{CONV}, unhappy: [{{name: u, with: {{stride: 2}}, invalid: conv.stride}}]": "is valid",
    f"{CONV}, unhappy: [{{name: u, with: {{stride: 0, groups: 3}}, invalid: conv.groups}}]": "breaks is conv.stride",
    f"{CONV}, unhappy: [{{name: u, with: {{stride: 0}}, unsupported: [cudnn]}}]": "must be valid",
    f"{CONV}, unhappy: [{{name: u, with: {{stride: 0}}}}]": "either `invalid: RULE` or",
    **{f"{CONV}, env: {{{name}: x}}": "env cannot set" for name in ("LD_PRELOAD", "PYTHONPATH", "ROCM_PATH", "PATH")},
    f"{CONV}, env: {{SOME_TOOL: /tmp/a.so}}": "must be a number or words",
    f"{CONV}, description: !!python/object/apply:os.getpid []": "tags such as",
}


@pytest.mark.parametrize("entry", MISTAKES)
def test_a_mistake_gives_file_line_and_cause(command, entry):
    with pytest.raises(UserError) as caught:
        command("check", f"cases:\n  - {{name: fine, {CONV}}}\n  - {{name: broken, {entry}}}\n")
    assert str(caught.value).startswith("a.yaml:4: ")
    assert MISTAKES[entry] in str(caught.value)


@pytest.mark.parametrize("arguments", [("check",), ("run",), ("run", "-n", "2")])
def test_a_mistake_is_one_line_and_a_failure(tmp_path, arguments):
    text = "format: 1\ncases:\n  - name: a\n    op: softmax\n    with:\n      x: [4]\n      axsi: 0\n"
    (tmp_path / "a.yaml").write_text(text)
    (tmp_path / "b.yaml").write_text(text.replace("axsi", "axis"))
    result = opmatrix(*arguments, ".", cwd=tmp_path)
    assert result.status != 0 and "Traceback" not in result.output
    assert "a.yaml:7: unknown softmax setting 'axsi'; did you mean 'axis'? (in a)" in result.output
