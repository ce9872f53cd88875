"""The hipDNN adapter, against the doubles of `hipdnn_frontend` and hip-python. Nothing here runs the real library."""

import json
import os
import textwrap

import pytest
from support import ROOT, opmatrix, run, run_cases

from opmatrix.backends.hipdnn.dialect import KINDS
from opmatrix.harness.casefile.selection import select_cases

DOUBLES = {"PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT / "tests/doubles"), os.environ.get("PYTHONPATH")]))}
CONVOLUTION = """
    format: 1
    cases:
      - {name: conv, op: conv_fprop, with: {x: [2, 4, 6, 7], w: [6, 2, 3, 2], stride: [1, 2], padding: 1}}
"""
OFF_THE_STREAM = """
from contextlib import nullcontext
from opmatrix.backends.hipdnn.backend import Hipdnn

class OffTheStream(Hipdnn):
    _on_own_stream = nullcontext
"""


def with_engines(tmp_path, backend="hipdnn", **engines):
    (tmp_path / "plugin.json").write_text(json.dumps(engines))
    return "--backend", backend, "--backend-option", f"plugin_path={tmp_path / 'plugin.json'}"


def on_hipdnn(tmp_path, text, *args):
    return run_cases(tmp_path, text, *(args or with_engines(tmp_path, ANY_GRAPH={})), env=DOUBLES)


@pytest.mark.slow
def test_every_op_of_the_shipped_cases_passes_through(tmp_path):
    sample = {}
    for case in select_cases([], "quick", [], "hipdnn"):
        if sum(tensor.span for tensor in case.graph.tensors.values()) < 20_000:
            nodes = [(node.op, *node.ports, *(k for k, v in node.attrs.items() if v)) for node in case.graph.nodes]
            sample.setdefault((repr(nodes), case.graph.mode, case.graph.features, case.invalid), case.id)
            sample.setdefault(frozenset(tensor.dtype for tensor in case.graph.tensors.values()), case.id)
    # This engine takes every valid graph, those too that the real ones must refuse.
    options = (*with_engines(tmp_path, ANY_GRAPH={}), "--where", "expect!=unsupported")
    result = run(tmp_path, *set(sample.values()), *options, env=DOUBLES)

    assert result.status == 0, result.output[-3000:]
    reasons = {row["reason"] for row in result.rows}
    assert reasons <= {"matched", "built", "refused", "inexpressible", "unchecked", "allowed"}
    assert {row["op"] for row in result.rows if row["reason"] == "matched"} >= {op for op in KINDS if KINDS[op].method}
    assert not [row["id"] for row in result.rows if "this build of" in row["message"]]


def test_the_library_is_not_blamed_for_data_that_it_cannot_see(tmp_path):
    cases = (
        "attention/lengths.yaml::rules.keys_past_the_tensor[sdpa]",
        "attention/lengths.yaml::packed_rules.keys_past_the_tensor",
        "attention/pages.yaml::rules.page_past_the_last[sdpa]",
    )
    result = run(tmp_path, *cases, *with_engines(tmp_path, ANY_GRAPH={}), env=DOUBLES)
    assert sorted(result.verdicts.values()) == ["skip/allowed", "skip/allowed", "skip/inexpressible"]


def test_attributes_and_wiring_reach_the_library(tmp_path):
    result = on_hipdnn(
        tmp_path,
        """
        format: 1
        cases:
          - name: flipped
            with: {x: [2, 4, 7, 6], w: [6, 2, 3, 2], pre_padding: [1, 0], post_padding: [0, 2], dilation: [2, 1]}
            matrix: {op: [conv_fprop, conv_dgrad, conv_wgrad], conv_mode: [convolution]}
          - name: misaligned
            op: pointwise
            with: {dtype: fp16, in_0: [5, 3], in_0.offset: 1, out_0.offset: 2, mode: max_op}
          - name: bands
            with: {q: [1, 4, 5, 8], k: [1, 2, 9, 8]}
            matrix:
              op: [sdpa, sdpa_backward]
              band:
                default_scale: {}
                scale_port: {scale: 0.3, attn_mask: auto}
                causal_window: {causal_mask_bottom_right: true, left_bound: 3}
                no_future: {right_bound: 0}
          - name: lengths
            with: {layout: bshd, stats: auto, seq_len_q: [3, 1, 1, 1], seq_len_kv: auto, alibi_mask: true}
            matrix:
              op: [sdpa, sdpa_backward]
              form:
                padded: {q: [3, 2, 9, 8]}
                packed: {q: [1, 2, 30, 8], ragged: true}
          - name: serving
            op: sdpa
            with: {q: [2, 2, 3, 8], k: [7, 2, 4, 8], seq_len_q: auto, seq_len_kv: auto, page_table: auto, sink: auto,
                   descale_k: auto, scale_o: auto, amax_o: auto}
          - name: index_from_a_forward_op
            op: pooling_backward
            with: {x: [2, 3, 7, 6], x.layout: nhwc, mode: max, window: [3, 2], stride: 2, padding: [1, 0]}
          - name: ceil_mode_that_changes_nothing
            op: pooling
            with: {x: [1, 2, 6, 6], mode: avg, window: 2, stride: 2, ceil_mode: true}
        """,
    )
    assert set(result.verdicts.values()) == {"pass/matched"}, result.output


@pytest.mark.parametrize(
    "slip",
    [
        'node.attrs.pop("relu_upper_clip")',
        'node.inputs.update(in_0=node["in_1"], in_1=node["in_0"])',
    ],
)
def test_the_double_notices_a_slip_in_the_adapter(tmp_path, slip):
    source = f"""
        from opmatrix.backends.hipdnn import backend

        def restate(graph, right=backend.restate):
            (node,) = right(graph)
            {slip}
            return [node]

        backend.restate = restate

        class Slipping(backend.Hipdnn):
            pass
    """
    (tmp_path / "slipping.py").write_text(textwrap.dedent(source))
    text = "{format: 1, cases: [{name: a, op: pointwise, with: {in_0: [9, 9], mode: relu_bwd, relu_upper_clip: 1}}]}"
    options = with_engines(tmp_path, "slipping.py:Slipping", ANY_GRAPH={})
    assert on_hipdnn(tmp_path, text, *options).verdicts == {"a": "fail/wrong_value"}


def test_call_forms_run_or_are_inexpressible(tmp_path):
    text = """
        format: 1
        defaults:
          with: {mode: relu_fwd, in_0: [4, 9]}
        cases:
          - {name: streamed, op: pointwise, with: {stream: own}, repeat: 3}
          - {name: plain, op: pointwise}
          - {name: again, sequence: [streamed, plain, streamed]}
          - {name: blended, op: pointwise, with: {beta: 1}}
          - {name: in_place, op: pointwise, with: {out_0.into: in_0}}
    """
    assert list(on_hipdnn(tmp_path, text).verdicts.values()) == ["pass/matched"] * 5 + ["skip/inexpressible"] * 2
    (tmp_path / "off.py").write_text(OFF_THE_STREAM)
    off_the_stream = on_hipdnn(tmp_path, text, *with_engines(tmp_path, "off.py:OffTheStream", ANY_GRAPH={}))
    assert [off_the_stream.verdicts[name][:4] for name in ("streamed", "plain")] == ["fail", "pass"]


def test_what_the_api_cannot_state_is_never_a_refusal(tmp_path):
    result = on_hipdnn(
        tmp_path,
        """
        format: 1
        cases:
          - name: conv
            op: conv_fprop
            with: {x: [2, 4, 6, 6], w: [4, 2, 3, 3]}
            unhappy:
              - {name: groups, with: {groups: 3}, invalid: conv.groups}
              - {name: channels, with: {w: [4, 3, 3, 3]}, invalid: conv.groups}
              - {name: no_filter, with: {w: null}, invalid: port.missing}
          - name: bn
            op: batchnorm
            with: {x: [2, 4, 3, 3]}
            unhappy:
              - {name: no_epsilon, with: {epsilon: null}, invalid: port.missing}
              - {name: half_running, with: {prev_running_mean: auto}, invalid: batchnorm.running}
              - {name: only_next, with: {next_running_mean: auto}, invalid: batchnorm.running}
          - name: pool
            op: pooling
            with: {x: [1, 2, 7, 7], mode: max, window: 2, stride: 2}
            matrix:
              kind: {ceil: {ceil_mode: true}, dilated: {dilation: 2}, wide_index: {index.dtype: uint32}}
        """,
    )
    refused = {row["variant"]: (row["stage"], row["code"]) for row in result.rows if row["reason"] == "refused"}
    assert refused == {
        "channels": ("validate", "INVALID_VALUE"),
        "no_epsilon": ("validate", "ATTRIBUTE_NOT_SET"),
        "half_running": ("validate", "INVALID_VALUE"),
    }
    assert [name for name, verdict in result.verdicts.items() if verdict == "skip/inexpressible"] == [
        *("conv.groups", "conv.no_filter", "bn.only_next"),
        *("pool[ceil]", "pool[dilated]", "pool[wide_index]"),
    ]


def test_facts_are_only_what_the_library_says(tmp_path):
    result = on_hipdnn(
        tmp_path,
        """
        format: 1
        defaults:
          with: {x: [2, 4, 6, 6], w: [8, 4, 3, 3]}
        cases:
          - {name: named, op: conv_fprop, until: validate, check: {y.name: "conv_fprop::Y", y.virtual: true}}
          - {name: inferred, op: conv_fprop, until: validate, check: {y.shape: [2, 8, 4, 4]}}
          - name: strides_follow_x
            op: conv_fprop
            with: {x.layout: nhwc}
            until: validate
            check: {y.strides: [128, 1, 32, 8]}
          - {name: wrong, op: conv_fprop, until: validate, check: {y.name: "conv_fprop::OUT"}}
          - {name: told, op: conv_fprop, with: {y: [2, 8, 4, 4]}, until: validate, check: {y.shape: [2, 8, 4, 4]}}
        """,
    )
    assert result.verdicts == {
        **dict.fromkeys(("named", "inferred", "strides_follow_x"), "pass/built"),
        "wrong": "fail/wrong_fact",
        "told": "skip/unchecked",
    }


def test_each_engine_is_judged_on_its_own(tmp_path):
    engines = {
        "BROKEN_BUILD": {"build_error": "no solver"},
        "IDLE": {"idle": True},
        "GOOD_DETERMINISTIC": {},
        "FAILING": {"run_error": "miopenStatusUnknownError"},
        "GREEDY": {"run_error": "hipErrorOutOfMemory"},
    }
    result = on_hipdnn(tmp_path, CONVOLUTION, *with_engines(tmp_path, **engines), "--engines", "all")
    rows = {row["engine"]: row for row in result.rows}
    assert {engine: row["reason"] for engine, row in rows.items()} == {
        "IDLE": "unwritten",
        "GOOD_DETERMINISTIC": "matched",
        "FAILING": "run_error",
        "GREEDY": "too_large",
    }
    assert rows["GOOD_DETERMINISTIC"]["arithmetic"] == "deterministic"
    assert (rows["FAILING"]["stage"], rows["FAILING"]["code"]) == ("run", "HIPDNN_BACKEND_ERROR")


def test_a_claimed_graph_that_no_engine_builds_fails(tmp_path):
    result = on_hipdnn(tmp_path, CONVOLUTION, *with_engines(tmp_path, ONLY={"build_error": "no solver"}))
    (row,) = result.rows
    assert (row["reason"], row["stage"], row["code"]) == ("broken_claim", "build", "HIPDNN_BACKEND_ERROR")
    assert "no solver" in row["message"]


def test_plugin_path_decides_what_is_supported(tmp_path):
    options = with_engines(tmp_path, MIOPEN_ENGINE={"provider": True})
    result = run(tmp_path, "upstream/batchnorm_unhappy_activation.yaml", *options, env=DOUBLES)
    assert result.status == 0, result.output
    refused = {(row["stage"], row["code"]) for row in result.rows if row["expect"] == "unsupported"}
    assert refused == {("build", "GRAPH_NOT_SUPPORTED")}
    assert "(a model, not the real library; not yet run against the real library)" in " ".join(result.output.split())


def test_a_plugin_path_that_is_not_there_stops_the_run(tmp_path):
    result = on_hipdnn(tmp_path, CONVOLUTION, "--backend", "hipdnn", "--backend-option", "plugin_path=nowhere")
    assert result.status != 0
    assert f"there is no {tmp_path / 'nowhere'}" in result.output and "Traceback" not in result.output


def test_without_the_package_it_says_so(tmp_path):
    (tmp_path / "hipdnn_frontend.py").write_text("raise ImportError('no libhipdnn_backend.so\\nsecond line')")
    (tmp_path / "cases.yaml").write_text(textwrap.dedent(CONVOLUTION))
    env = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{DOUBLES['PYTHONPATH']}"}
    result = opmatrix("run", "cases.yaml", "--backend", "hipdnn", cwd=tmp_path, env=env)
    assert result.status != 0
    assert "no libhipdnn_backend.so second line" in result.output and "Traceback" not in result.output


def test_batchnorm_without_statistics_is_taken_by_the_provider(tmp_path):
    text = """
        format: 1
        cases:
          - name: bn
            op: batchnorm
            with: {x: [2, 4, 3, 3]}
            matrix: {layout: [nchw, nhwc]}
            unhappy: [{name: virtual, with: {mean.virtual: true, inv_variance.virtual: true}, unsupported: [hipdnn]}]
    """
    result = on_hipdnn(tmp_path, text, "--backend", "hipdnn")
    assert sorted(result.verdicts.values()) == ["pass/matched"] * 2 + ["pass/refused"] * 2


def test_an_older_binding_runs_what_it_can_state(tmp_path):
    text = """
        format: 1
        cases:
          - name: conv
            op: conv_fprop
            with: {x: [2, 4, 6, 7], w: [6, 2, 3, 2], padding: 1}
            matrix: {kind: {plain: {}, flipped: {conv_mode: convolution}, misaligned: {x.offset: 1}}}
          - {name: attention, op: sdpa, with: {q: [1, 2, 5, 8]}}
          - {name: wide_scalar, op: layernorm, with: {x: [2, 8], epsilon.dtype: fp64}}
    """
    options = with_engines(tmp_path, MIOPEN_ENGINE_DETERMINISTIC={"provider": True}, OTHER={})
    result = run_cases(tmp_path, text, *options, env=DOUBLES | {"HIPDNN_DOUBLE_LACKS": "old"})
    assert result.verdicts == {
        **dict.fromkeys(("conv[plain]", "attention"), "pass/matched"),
        **dict.fromkeys(("conv[flipped]", "conv[misaligned]", "wide_scalar"), "skip/inexpressible"),
    }
    named, unnamed = (row for row in result.rows if row["reason"] == "matched")
    assert (named["engine"], unnamed["engine"][:2]) == ("MIOPEN_ENGINE_DETERMINISTIC", "0x")
    assert "winograd" in named["arithmetic"]


@pytest.mark.parametrize(
    ("name", "starts_if_told"), [("Graph.get_ranked_engine_ids", False), ("BatchnormAttributes.set_momentum", True)]
)
def test_a_binding_that_lacks_a_name_stops_the_run(tmp_path, name, starts_if_told):
    env = DOUBLES | {"HIPDNN_DOUBLE_LACKS": name}
    result = run_cases(tmp_path, CONVOLUTION, "--backend", "hipdnn", env=env)
    assert result.status != 0 and not result.rows
    assert f"has no {name}" in result.output and "53f88b8c" in result.output
    assert ("binding=partial" in result.output) == starts_if_told
    if starts_if_told:
        told = run_cases(tmp_path, CONVOLUTION, "--backend", "hipdnn", "--backend-option", "binding=partial", env=env)
        assert told.verdicts == {"conv": "pass/matched"}
