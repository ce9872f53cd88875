"""`opmatrix import hipdnn` and `opmatrix export hipdnn`."""

import copy
import json
import random
import textwrap

import numpy as np
import pytest
import yaml
from support import opmatrix, run

from opmatrix.backends.hipdnn.dialect import KINDS
from opmatrix.backends.hipdnn.exporter import export_cases
from opmatrix.backends.hipdnn.importer import import_cases
from opmatrix.harness.casefile.loader import load_cases
from opmatrix.harness.casefile.selection import select_cases
from opmatrix.harness.casefile.writer import case_file_text
from opmatrix.harness.errors import UserError
from opmatrix.harness.ops.sdpa_geometry import band, score_scale


def tensor(uid, dims, dtype="float", order=None, **extra):
    strides, step = [0] * len(dims), 1
    for axis in reversed(order or range(len(dims))):
        strides[axis], step = step, step * dims[axis]
    return {"uid": uid, "name": "", "dims": dims, "strides": strides, "data_type": dtype, "virtual": False} | extra


def graph(nodes, tensors):
    types = dict.fromkeys(("io_data_type", "compute_data_type", "intermediate_data_type"), "float")
    nodes = [{"name": "", "compute_data_type": "float"} | node for node in nodes]
    return {"name": "", **types, "nodes": nodes, "tensors": tensors}


def matmul(a=(4, 5, 6), b=(4, 6, 7)):
    node = {
        "type": "MatmulAttributes",
        "inputs": {"a_tensor_uid": 7, "b_tensor_uid": 0},
        "outputs": {"c_tensor_uid": 3},
    }
    return graph([node], [tensor(3, [4, 5, 7]), tensor(7, list(a)), tensor(0, list(b))])


def pooling_sweep():
    node = {
        "type": "ResampleFwdAttributes",
        "x_tensor_uid": 1,
        "y_tensor_uid": 0,
        "resample_mode": "avgpool_exclude_padding",
        "padding_mode": "zero_pad",
        "window": "${case.attributes.window}",
        "stride": [1, 1],
        "pre_padding": [0, 0],
        "post_padding": [0, 0],
    }
    blank = {key: f"${{case.{key}}}" for key in ("dims", "strides", "data_type")}
    cases = [
        {
            "id": f"{dtype}_{order[1]}_{window}",
            "metadata": {"format_version": 1},
            "values": {
                "attributes": {"window": [window, window]},
                "tensors": [
                    tensor(1, [2, 3, 6, 6], dtype, order),
                    tensor(0, [2, 3, 7 - window, 7 - window], dtype, order),
                ],
            },
        }
        for dtype in ("float", "half")
        for order in ([0, 1, 2, 3], [0, 2, 3, 1])
        for window in (2, 3)
    ]
    return graph([node], [tensor(uid, [1]) | blank for uid in (0, 1)]), {"version": 1, "cases": cases}


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def save_sweep(folder, template, sweep):
    save(folder / "graph.template.json", template)
    return save(folder / "sweep.json", sweep).parent


def loaded(imported, path):
    path.write_text(case_file_text(imported.cases))
    return load_cases(path)


def test_a_folder_of_bundles_becomes_short_cases_that_run(tmp_path):
    save_sweep(tmp_path / "in/standard/Resample/Average", *pooling_sweep())
    save(tmp_path / "in/quick/Matmul/Odd/Odd.json", matmul(b=(3, 6, 7)))
    save(tmp_path / "in/quick/Matmul/Odd/Odd.meta.json", {"format_version": 1, "expected_rejection": True})
    save(tmp_path / "in/quick/Matmul/Odd/Odd.support.json", {"version": 1, "claims": {}})

    result = opmatrix("import", "hipdnn", "in", "-o", "out.yaml", cwd=tmp_path)
    assert result.status == 0, result.output
    assert yaml.safe_load((tmp_path / "out.yaml").read_text())["cases"] == [
        {
            "name": "Matmul_Odd",
            "source": "quick/Matmul/Odd/Odd.json",
            "op": "matmul",
            "with": {"a": [4, 5, 6], "b": [4, 6, 7]},
            "unhappy": [{"name": "matmul_batch", "with": {"b": [3, 6, 7]}, "invalid": "matmul.batch"}],
        },
        {
            "name": "Resample_Average",
            "source": "standard/Resample/Average",
            "tier": "standard",
            "op": "pooling",
            "with": {"x": [2, 3, 6, 6], "mode": "avg"},
            "matrix": {"dtype": ["fp32", "fp16"], "layout": ["nchw", "nhwc"], "window": [2, 3]},
        },
    ]
    verdicts = run(tmp_path, "out.yaml", "--backend", "cpu", "--tier", "standard").verdicts
    assert sorted(verdicts.values()) == ["pass/matched"] * 9 + ["pass/refused"]


def test_attention_with_lengths_or_ragged_offsets_imports_and_runs(tmp_path):
    ports = {"inputs": {f"{port}_tensor_uid": uid for uid, port in enumerate("qkv")}, "outputs": {"o_tensor_uid": 3}}
    tensors = [tensor(uid, [3, 2, 5, 8], "half") | {"strides": [80, 8, 16, 1]} for uid in range(4)]
    offsets, *lengths = (tensor(uid, [count, 1, 1, 1], "int32") for uid, count in ((4, 4), (5, 3), (6, 3)))
    node = {"type": "SdpaAttributes", **ports}
    padded = node | {"inputs": ports["inputs"] | {"seq_len_q_tensor_uid": 5, "seq_len_kv_tensor_uid": 6}}
    save(tmp_path / "in/padded.json", graph([padded], tensors + lengths))
    ragged = [each | {"ragged_offset_tensor_uid": 4} for each in tensors]
    save(tmp_path / "in/ragged.json", graph([node], [*ragged, offsets]))

    assert opmatrix("import", "hipdnn", "in", "-o", "out.yaml", cwd=tmp_path).status == 0
    rows = run(tmp_path, "out.yaml", "--backend", "cpu").rows
    found = sorted((row["reason"], row["settings"]["q"], "ragged" in row["settings"]) for row in rows)
    assert found == [("matched", [1, 2, 15, 8], True), ("matched", [3, 2, 5, 8], False)]


def test_attention_softmax_and_valid_rejections_import_and_run(tmp_path):
    ports = {"inputs": {f"{port}_tensor_uid": uid for uid, port in enumerate("qkv")}, "outputs": {"o_tensor_uid": 3}}
    for name, asked in {"plain": {"mma_core_mode": "float"}, "hinted": {"implementation": "UNIFIED"}}.items():
        node = {"type": "SdpaAttributes", **ports, "attributes": {"left_bound": -1, "right_bound": 0, **asked}}
        save(tmp_path / f"in/{name}.json", graph([node], [tensor(uid, [1, 2, 4, 8], "bfloat16") for uid in range(4)]))
    softmax = {"type": "SoftmaxAttributes", "inputs": {"p_tensor_uid": 0}, "outputs": {"s_tensor_uid": 1}}
    save(tmp_path / "in/softmax.json", graph([softmax], [tensor(0, [3, 5]), tensor(1, [3, 5])]))
    narrow = matmul()
    narrow["nodes"][0]["compute_data_type"] = "half"
    for name, document in {"narrow": narrow, "usual": matmul()}.items():
        save(tmp_path / f"in/{name}.json", document)
        save(tmp_path / f"in/{name}.meta.json", {"expected_rejection": True})

    result = opmatrix("import", "hipdnn", "in", "-o", "out.yaml", cwd=tmp_path)
    assert result.status == 0, result.output
    hinted, usual = (line for line in result.output.splitlines() if line.startswith("note"))
    assert "hinted.json" in hinted and "implementation = UNIFIED" in hinted
    assert "usual.json" in usual and "control" in usual
    cases = {case["name"]: case for case in yaml.safe_load((tmp_path / "out.yaml").read_text())["cases"]}
    assert cases["narrow"]["unhappy"] == [
        {"name": "unsupported", "with": {"compute_dtype": "fp16"}, "unsupported": ["hipdnn"]}
    ]
    assert list(run(tmp_path, "out.yaml", "--backend", "cpu").verdicts.values()) == ["pass/matched"] * 7


@pytest.mark.parametrize("kept", [range(7), (0, 3, 5), (2,)])
def test_a_sweep_with_holes_gains_no_graph(tmp_path, kept):
    template, sweep = pooling_sweep()
    sweep["cases"] = [sweep["cases"][place] for place in kept]
    cases = loaded(import_cases(save_sweep(tmp_path / "in", template, sweep)), tmp_path / "out.yaml")
    got = [(case.graph.dtype, case.layout, case.graph.nodes[0].attrs["window"][0]) for case in cases]
    every = [(dtype, layout, size) for dtype in ("fp32", "fp16") for layout in ("nchw", "nhwc") for size in (2, 3)]
    assert sorted(got) == sorted(every[place] for place in kept)


def test_each_graph_that_cannot_be_expressed_is_named_and_the_rest_import(tmp_path):
    template, sweep = pooling_sweep()
    first, second, third = sweep["cases"][:3]
    del first["values"]["attributes"]
    second["tensor_patches"] = [{"uid": 1, "set": {"ragged_offset_tensor_uid": 0}}]
    third["node_patches"] = [{"index": 0}]
    save_sweep(tmp_path / "in/Sweep", template, sweep)
    other, dropout = matmul(), matmul()
    other["nodes"][0]["type"] = "KdaAttributes"
    dropout["nodes"][0]["inputs"]["seed_tensor_uid"] = 0
    for name, document in {"other": other, "dropout": dropout, "wrong": matmul(a=(4, 5, 9))}.items():
        save(tmp_path / f"in/{name}.json", document)
    (tmp_path / "in/cut.json").write_text('{"nodes":\n[')

    result = opmatrix("import", "hipdnn", "in", "-o", "out.yaml", cwd=tmp_path)
    assert result.status == 1
    problems = [line for line in result.output.splitlines() if line.startswith("not imported")]
    wanted = [
        (first["id"], "attributes.window"),
        (second["id"], "ragged"),
        (third["id"], "node_patches"),
        ("cut.json:2", "not JSON"),
        ("dropout.json", "seed"),
        ("other.json", "KdaAttributes"),
        ("wrong.json", "matmul.inner"),
    ]
    assert [name in line and why in line for line, (name, why) in zip(problems, wanted, strict=True)] == [True] * 7
    assert len(load_cases(tmp_path / "out.yaml")) == 5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    clean = import_cases(save(tmp_path / "g.json", matmul()))
    (tmp_path / "g.json").write_text(json.dumps(matmul(), indent=2), encoding, newline="\r\n")
    assert import_cases(tmp_path / "g.json") == clean


@pytest.mark.parametrize("content", [b"", b"[]", b"null", b"{}", b"\xff\xfe\xfd", b"[" * 100_000, b"9" * 5000])
def test_a_file_that_is_no_graph_is_named(tmp_path, content):
    (tmp_path / "odd.json").write_bytes(content)
    with pytest.raises(UserError, match=r"odd\.json"):
        import_cases(tmp_path / "odd.json")


@pytest.fixture(scope="module")
def shipped():
    """A case for each set of ports, attributes and expectations, and for each layout and type of each op."""
    sample = {}
    for case in select_cases([], "quick"):
        nodes = [(node.op, *node.ports, *(k for k, v in node.attrs.items() if v)) for node in case.graph.nodes]
        sample.setdefault((repr(nodes), case.graph.mode, case.invalid, case.unsupported), case)
        sample.setdefault((case.graph.op, case.layout, case.graph.packed), case)
        sample.setdefault((case.graph.op, case.graph.dtype), case)
    return list({case.id: case for case in sample.values()}.values())


def essence(case):
    """The problem and its expectation, without names or the settings that hipDNN states in another form."""
    numbers, nodes = {}, []
    for node in case.graph.nodes:
        ports = []
        for port, each in node.ports.items():
            if (node.op, port) != ("pooling_backward", "x"):
                strides = [stride for size, stride in zip(each.shape, each.strides, strict=True) if size > 1]
                number = numbers.setdefault(each.name, len(numbers))
                ports.append((port, number, each.shape, strides, each.dtype, each.virtual, each.value))
        attrs = {name: value for name, value in node.attrs.items() if name not in ("groups", "ceil_mode", "index_mode")}
        attrs.pop("stable", None)
        if node.op.startswith("sdpa"):
            attrs = {"band": band(node), "scale": score_scale(node), "alibi": node.attrs["alibi_mask"]}
        attrs = {name: np.float32(value) if type(value) is float else value for name, value in attrs.items()}
        nodes.append((node.op, node.compute_dtype, ports, attrs))
    return repr((nodes, case.expect("hipdnn")))


@pytest.mark.slow
def test_export_and_import_keep_every_graph(tmp_path, shipped):
    exported = export_cases(shipped, tmp_path / "first")
    left_out = {case.id for case in shipped if any(line.startswith(f"{case.id}: ") for line in exported.problems)}
    kept = [case for case in shipped if case.id not in left_out]
    assert exported.count == len(kept) == len(shipped) - len(exported.problems)
    assert {node.op for case in kept for node in case.graph.nodes} == set(KINDS)
    for words, note in zip(("expected_rejection", "repeat", "SoftmaxAttributes"), exported.notes, strict=True):
        assert words in note

    imported = import_cases(tmp_path / "first")
    assert imported.problems == []
    first = loaded(imported, tmp_path / "first.yaml")
    graphs = set(map(essence, first))
    assert [case.id for case in kept if essence(case) not in graphs] == []
    assert {case.invalid for case in first} == {case.invalid for case in kept}

    assert export_cases(first, tmp_path / "second").problems == []
    imported = import_cases(tmp_path / "second")
    assert imported.problems == []
    assert set(map(essence, loaded(imported, tmp_path / "second.yaml"))) == graphs


def test_a_matrix_becomes_a_template_and_a_sweep(tmp_path):
    text = """
        format: 1
        cases:
          - name: clip
            graph:
              conv: {op: conv_fprop, x: [1, 2, 5, 5], w: [3, 2, 2, 2]}
              act: {op: pointwise, in_0: conv.y, mode: relu_fwd, relu_upper_clip: 0.5}
            matrix: {dtype: [fp32, bf16], conv.stride: [1, 3]}
          - {name: probabilities, op: softmax_backward, with: {y: [2, 3]}}
    """
    (tmp_path / "mine.yaml").write_text(textwrap.dedent(text))
    result = opmatrix("export", "hipdnn", "mine.yaml", "-o", "out", cwd=tmp_path)
    assert result.status == 1 and "mine.yaml::probabilities: hipDNN has no softmax_backward op" in result.output

    bundle = tmp_path / "out/quick/ConvolutionFwdPointwise/mine_clip"
    files = {path.name: path.read_text() for path in bundle.iterdir()}
    template, sweep = json.loads(files["graph.template.json"]), json.loads(files["sweep.json"])
    conv, act = template["nodes"]
    assert files["support.json"] == '{\n  "claims": {},\n  "version": 1\n}\n'
    assert conv["parameters"] == {
        "conv_mode": "CROSS_CORRELATION",
        "stride": "${case.attributes.node0__parameters__stride}",
        "dilation": [1, 1],
        "pre_padding": [0, 0],
        "post_padding": [0, 0],
    }
    assert len(act["inputs"]) == 11  # hipDNN's reader wants each of them, used or not
    assert (act["inputs"]["operation"], act["inputs"]["relu_upper_clip"]) == ("relu_fwd", 0.5)
    assert act["inputs"]["in_0_tensor_uid"] == conv["outputs"]["y_tensor_uid"]
    assert [tensor["virtual"] for tensor in template["tensors"]] == [False, False, True, False]
    last = sweep["cases"][3]
    assert (last["id"], last["metadata"]["format_version"]) == ("bf16_conv_stride_3", 1)
    assert last["values"]["io_data_type"] == "bfloat16"
    assert last["values"]["attributes"] == {"node0__parameters__stride": [3, 3]}
    assert last["values"]["tensors"][2] == {
        "uid": 2,
        "data_type": "float",
        "dims": [1, 3, 2, 2],
        "strides": [12, 4, 2, 1],
    }

    again = opmatrix("export", "hipdnn", "mine.yaml", "--where", "dtype=fp32", "-o", "out", cwd=tmp_path)
    assert again.status != 0 and "exists already" in again.output
    assert {path.name: path.read_text() for path in bundle.iterdir()} == files


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def test_any_mutation_of_a_bundle_imports_or_is_named(tmp_path, shipped):
    by_op = {(case.graph.op, bool(case.invalid)): case for case in shipped}
    export_cases(list(by_op.values()), tmp_path / "seeds")
    seeds = [
        [json.loads((sweep.parent / name).read_text()) for name in ("graph.template.json", "sweep.json")]
        for sweep in sorted((tmp_path / "seeds").rglob("sweep.json"))
    ]
    odd = [
        None,
        True,
        -1,
        0,
        2,
        10**30,
        1.5,
        float("nan"),
        "",
        "x",
        "half",
        "${case.id}",
        [],
        [0],
        [[1]],
        {},
        {"uid": 0},
    ]
    rng = random.Random(1)
    for _ in range(400):
        files = copy.deepcopy(rng.choice(seeds))
        *path, key = rng.choice([place for place in places(files) if place])
        owner = files
        for step in path:
            owner = owner[step]
        if path and rng.random() < 0.2:
            del owner[key]
        else:
            owner[key] = rng.choice(odd)
        try:
            imported = import_cases(save_sweep(tmp_path / "mutant", *files))
        except UserError as error:
            assert "mutant" in str(error)
            continue
        assert all("sweep.json" in line for line in imported.problems)
        assert imported.problems or loaded(imported, tmp_path / "mutant.yaml")
