"""A large case is judged on one period of its data. Every fault must still show, wherever it lies."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest
from faulty import array
from in_process import judged
from repro_support import repro
from support import ROOT, run_cases

from opmatrix.backends.cpu.backend import Cpu
from opmatrix.backends.devices.host import HostDevice
from opmatrix.harness.casefile.resolve import resolve_case
from opmatrix.harness.casefile.selection import select_cases
from opmatrix.harness.judging import folded_arena, folding
from opmatrix.harness.judging.pattern import WrongElements, axis_names
from opmatrix.harness.judging.trials import elements
from opmatrix.harness.ops import OPS
from opmatrix.harness.worker import unfolding

NEGATION = "{format: 1, cases: [{name: c, op: pointwise, with: {mode: neg, in_0: [3000, 3000]}}]}"
FAR = """{format: 1, cases: [{name: c, op: pointwise,
          with: {mode: neg, in_0: [3, 8], in_0.strides: &far [33554688, 1], out_0.strides: *far}}]}"""
PRODUCT = "{format: 1, cases: [{name: c, op: matmul, with: {a: [4200, 8], b: [8, 4200]}}]}"


def rows_by_backend(tmp_path, text, *names):
    backends = (f"--backend={ROOT / 'tests/large_faults.py'}:{name}" for name in names)
    return {row["backend"]: row for row in run_cases(tmp_path, text, *backends).rows}


def test_faults_far_from_the_first_period_are_found_and_placed(tmp_path):
    faults = {
        "OneWrongElement": ("wrong_value", r"out_0\[2718, 2818\] is .* 1 of 9,000,000 elements"),
        "WrappedInput": ("wrong_value", r"out_0\[2[789]\d\d, "),
        "WrappedOutput": ("unwritten", "611,392 of 9,000,000 elements are unwritten"),
        "UnwrittenTail": ("unwritten", r"out_0\[2999, 2995\] was not written"),
        "ChangedInput": ("input_changed", r"in the input in_0\[2900, 17\]"),
        "PastTheEnd": ("out_of_bounds", "1 byte past the end of out_0"),
        "RefusesAfterWriting": ("run_error", "it refused after it had written"),
    }
    rows = rows_by_backend(tmp_path, NEGATION, *faults)
    for name, (reason, words) in faults.items():
        assert rows[name]["reason"] == reason and re.search(words, rows[name]["message"]), rows[name]
    assert rows["UnwrittenTail"]["pattern"].startswith("only the last row")


def test_a_write_into_a_far_gap_and_a_read_from_one_show(tmp_path):
    rows = rows_by_backend(tmp_path, FAR, "IntoAGap", "ReadsAGap")
    assert rows["IntoAGap"]["message"] == "1 byte changed in a gap between the elements of out_0"
    assert (rows["ReadsAGap"]["outcome"], rows["ReadsAGap"]["index"][0]) == ("fail", 2)


def test_periods_that_differ_in_their_bits_are_judged_by_the_bound(tmp_path):
    rows = rows_by_backend(tmp_path, PRODUCT, "OtherBits", "OtherBitsAndOneWrong", "OtherBitsEachTime", "CutsLaterRows")
    assert (rows["OtherBits"]["reason"], rows["OtherBitsEachTime"]["reason"]) == ("matched", "unstable")
    wrong, imprecise = rows["OtherBitsAndOneWrong"], rows["CutsLaterRows"]
    assert (wrong["index"], wrong["wrong"], wrong["explained_by"]) == ([4000, 4100], 1, "")
    assert (imprecise["explained_by"], imprecise["pattern"]) == ("tf32", "every row from 3000 on")
    assert 1e-4 < imprecise["relative_error"] < 1e-3


def test_bits_are_compared_where_an_output_could_have_undefined_elements_and_has_none(tmp_path):
    case = """{format: 1, cases: [{name: c, op: sdpa,
               with: {q: [2, 3, 1, 8], k: [2, 3, 9, 8], seq_len_q: auto, seq_len_kv: auto}}]}"""
    assert rows_by_backend(tmp_path, case, "OtherLastBitEachTime")["OtherLastBitEachTime"]["reason"] == "unstable"


def test_a_repro_holds_one_period_and_runs_at_full_size(tmp_path):
    result = run_cases(tmp_path, PRODUCT, f"--backend={ROOT / 'tests/large_faults.py'}:LosesLaterRows")
    (row,) = result.rows
    script = repro(result, row["id"])
    assert (script.folder / "data.npz").stat().st_size < 2**24
    assert f"{row['wrong']} of 17640000 elements are wrong" in script.run()[1]
    script.edit("c[4096:] = 0", "pass")
    assert script.run()[0] == 0


OWN_OP = """
from opmatrix.harness.ops import define

@define(shapes={"weight": lambda x: x[-1:]}, independent=[{"x": 0, "out": 0}])
def centred(x, weight):
    return (x - x.mean(-1, keepdims=True)) * weight
"""


def test_an_own_op_that_names_its_axes_is_folded(tmp_path):
    (tmp_path / "ops.py").write_text(OWN_OP)
    case = "{format: 1, cases: [{name: c, op: centred, with: {x: [3000, 3000]}}]}"
    backend = f"--backend={ROOT / 'tests/large_faults.py'}:OneWrongElement"
    result = run_cases(tmp_path, case, "--ops=ops.py", backend, "--dump-failures")
    assert [(row["index"], row["wrong"]) for row in result.rows] == [([2718, 2818], 1)]
    (dump,) = result.folder.rglob("*.npz")
    assert np.load(dump)["x"].shape[0] in folding.PERIODS


@pytest.fixture
def everything_is_large(monkeypatch):
    monkeypatch.setattr(folding, "LARGE_ELEMENTS", 0)
    monkeypatch.setattr(folding, "LAST_RESORT", 2)
    monkeypatch.setattr(folded_arena, "LARGE_GAPS", 16)
    monkeypatch.setattr(unfolding, "BLOCK_BYTES", 1024)


@pytest.fixture(scope="module")
def small_cases():
    chosen = select_cases([], "quick", ["expect=happy"], "cpu")
    return [case for case in chosen if case.until == "run" and 0 < elements(case.graph) < 20_000]


@pytest.mark.parametrize("op", [*OPS, "fusions"])
def test_the_axes_that_an_op_calls_independent_are_so(everything_is_large, small_cases, op):
    own = (case for case in small_cases if (case.graph.op if case.graph.op in OPS else "fusions") == op)
    by_axes = {}
    for case in own:
        for axis in () if "empty_batch" in case.graph.features else folding.fold(case.graph).axes:
            by_axes.setdefault(tuple(axis.places.items()), case)
    assert by_axes
    for case in list(by_axes.values())[:8]:
        assert [verdict.reason for verdict in judged(Cpu(), case.settings)] == ["matched"], case.id


class WithoutShortcuts:
    """A device that has only the methods that every device must have."""

    def __init__(self):
        host = HostDevice()
        for name in ("name", "allocate", "free", "upload", "download", "fill", "synchronize", "enqueue"):
            setattr(self, name, getattr(host, name))


class Spoils(Cpu):
    def __init__(self, mask, device, output=0):
        super().__init__()
        self.mask, self.device, self.output = mask, device, output

    def build(self, graph):
        (plan,) = super().build(graph)

        def run(pointers, workspace):
            plan.run(pointers, workspace)
            array(pointers, graph.outputs[self.output])[self.mask] += 1000

        return [replace(plan, run=run)]


def random_window_problem(rng):
    x = [rng.randint(1, 4), rng.randint(1, 4), rng.randint(60, 90), rng.choice([5, 110])]
    window, stride = rng.randint(1, 3), rng.randint(1, 2)
    common = {"x": x, "stride": stride, "padding": rng.randint(0, window // 2), "layout": rng.choice(["nchw", "nhwc"])}
    if rng.random() < 0.5:
        w = [3, x[1], window, window]
        return common | {"op": rng.choice(["conv_fprop", "conv_dgrad"]), "w": w, "dilation": rng.randint(1, 2)}
    pooling = {"op": rng.choice(["pooling", "pooling_backward"]), "mode": "avg", "ceil_mode": rng.random() < 0.5}
    return common | pooling | {"window": window}


@pytest.mark.parametrize("seed", range(16))
def test_exactly_the_spoiled_elements_of_a_folded_plane_are_wrong(everything_is_large, seed):
    rng = random.Random(seed)
    settings = random_window_problem(rng)
    graph = resolve_case(settings)
    assert folding.fold(graph).periods
    mask = np.zeros(graph.outputs[0].shape, bool)
    device = rng.choice([HostDevice, WithoutShortcuts])
    assert judged(Spoils(mask, device()), settings)[0].reason == "matched"

    starts = [rng.randrange(size) for size in mask.shape]
    mask[tuple(slice(start, start + rng.choice([1, 1000])) for start in starts)] = True
    (verdict,) = judged(Spoils(mask, device()), settings)
    places = WrongElements(mask.shape, axis_names(graph, graph.outputs[0]))
    places.add(np.flatnonzero(mask))
    assert (verdict.wrong, verdict.pattern, verdict.picture) == (mask.sum(), places.pattern(), places.picture())
    assert mask[tuple(verdict.index)]


SEVERAL_OUTPUTS = [
    {"op": "layernorm", "x": [23, 19, 8], "forward_phase": "training", "layout": "channels_last"},
    {"op": "topk", "x": [300, 9], "k": 3, "values.strides": [5, 1]},
    {"op": "sdpa_backward", "q": [9, 10, 3, 8], "k": [9, 5, 4, 8], "layout": "bshd"},
]


@pytest.mark.parametrize("seed", range(12))
def test_one_spoiled_element_is_found_in_any_of_several_outputs(everything_is_large, seed):
    rng, settings = random.Random(seed), SEVERAL_OUTPUTS[seed % len(SEVERAL_OUTPUTS)]
    output, tensor = rng.choice(list(enumerate(resolve_case(settings).outputs)))
    mask, index = np.zeros(tensor.shape, bool), [rng.randrange(size) for size in tensor.shape]
    mask[tuple(index)] = True
    (verdict,) = judged(Spoils(mask, HostDevice(), output), settings)
    assert (verdict.reason, verdict.tensor, verdict.index, verdict.wrong) == ("wrong_value", tensor.name, index, 1)
