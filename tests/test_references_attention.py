"""Attention's further forms against PyTorch's plain attention, one sequence at a time. Gradients come from autograd."""

import random

import numpy as np
import pytest
from in_process import judged
from test_references import Problem, gradients

from opmatrix.backends import ArrayBackend
from opmatrix.backends.cpu.backend import Cpu
from opmatrix.harness.casefile.resolve import resolve
from opmatrix.harness.judging.data_kinds import REAL
from opmatrix.harness.judging.trials import Trial
from opmatrix.harness.ops.sdpa_geometry import alibi_slopes, query_sees_no_key, visible

torch = pytest.importorskip("torch")

BATCH, HEADS, SIZE, PAGE = 3, 6, 4, 2
# Those of four heads, and then every other one of eight.
SLOPES_OF_SIX = [1 / 4, 1 / 16, 1 / 64, 1 / 256, 1 / 2, 1 / 8]
LENGTHS = {"seq_len_q": [BATCH, 1, 1, 1], "seq_len_kv": "auto"}
FORMS = {
    "padded": LENGTHS | {"q": [BATCH, HEADS, 4, SIZE], "k": [BATCH, 2, 6, SIZE]},
    "packed": LENGTHS | {"q": [1, HEADS, 13, SIZE], "k": [1, 2, 19, SIZE], "ragged": True},
    "paged": LENGTHS | {"q": [BATCH, HEADS, 4, SIZE], "k": [5, 2, PAGE, SIZE], "page_table": [BATCH, 1, 3, 1]},
}


def test_a_query_sees_no_key_where_a_row_of_the_band_is_empty():
    rng, answers = random.Random(0), set()
    for _ in range(200):
        shapes = {port: [1, 1, rng.randint(1, 6), SIZE] for port in "qk"}
        bounds = {"left_bound": rng.choice([-1, 1, 2, 4]), "right_bound": rng.choice([-1, 0, 2])}
        corner = {"diagonal_alignment": rng.choice(["top_left", "bottom_right"])}
        (node,) = resolve({"op": "sdpa"} | shapes | bounds | corner).nodes
        answers.add(answer := query_sees_no_key(node))
        assert answer == (not visible(node).any(axis=1).all()), (shapes, bounds, corner)
    assert answers == {False, True}


def test_alibi_slopes():
    assert alibi_slopes(6).tolist() == SLOPES_OF_SIX
    assert alibi_slopes(8).tolist() == [2.0**-power for power in range(1, 9)]


def one_sequence(q, k, v, sink, settings):
    """o and stats, for tensors of [H, S, D]. The sink is one more key, of zeros, with its score in the mask."""
    k, v = (each.repeat_interleave(HEADS // len(each), 0) for each in (k, v))
    queries, keys = q.shape[1], k.shape[1]
    plain = q @ k.mT / SIZE**0.5
    scores = settings["softcap"] * torch.tanh(plain / settings["softcap"]) if settings["softcap"] else plain
    behind = torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)
    if settings["alibi_mask"]:
        scores = scores - torch.tensor(SLOPES_OF_SIX).double()[:, None, None] * behind.abs()
    if settings["right_bound"] == 0:
        scores = scores.masked_fill(behind < 0, -torch.inf)
    scores = torch.cat([scores, sink.reshape(-1, 1, 1).expand(-1, queries, 1)], 2)
    k, v, plain = (torch.nn.functional.pad(each, (0, 0, 0, 1)) for each in (k, v, plain.mT))
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        o = torch.nn.functional.scaled_dot_product_attention(q, k, v, scores - plain.mT)
    return o, scores.logsumexp(2, keepdim=True)


def every_sequence(form, problem, q, k, v, sink):
    """o and stats, with zeros where no sequence is."""
    o, stats = torch.zeros_like(q), torch.zeros_like(q[..., :1])
    lengths = [problem[port].flatten().long().tolist() for port in ("seq_len_q", "seq_len_kv")]
    for number, (queries, keys) in enumerate(zip(*lengths, strict=True)):
        sample, first, first_key = (
            (0, *(sum(each[:number]) for each in lengths)) if form == "packed" else (number, 0, 0)
        )
        if form == "paged":
            own = [torch.cat([*each[problem["page_table"][number].flatten().long()]], 1)[:, :keys] for each in (k, v)]
        else:
            own = [each[sample, :, first_key : first_key + keys] for each in (k, v)]
        rows = (sample, slice(None), slice(first, first + queries))
        if queries:
            o[rows], stats[rows] = one_sequence(q[rows], *own, sink, problem.settings)
    return o, stats


@pytest.mark.parametrize("op", ["sdpa", "sdpa_backward"])
@pytest.mark.parametrize("form", FORMS)
def test_sequences_sinks_softcap_and_alibi(op, form):
    for seed in range(12):
        rng = random.Random(seed)
        indices = {
            "seq_len_q": [rng.randint(0, 4), 4, rng.randint(0, 4)],
            "seq_len_kv": [rng.randint(0, 6), 5, rng.randint(0, 6)],
        } | ({"page_table": rng.choices(range(5), k=9)} if form == "paged" else {})
        settings = {"op": op, "stats": "auto", "sink": "auto", "diagonal_alignment": "bottom_right"} | FORMS[form]
        settings |= {
            "softcap": rng.choice([None, 1.5]),
            "alibi_mask": seed % 2 == 0,
            "right_bound": rng.choice([-1, 0]),
        }
        settings |= {f"{port}.fill": {"values": values} for port, values in indices.items()}
        problem = Problem(seed, settings | ({"dsink": "auto"} if op == "sdpa_backward" else {}))
        for port, values in indices.items():
            problem[port] = torch.tensor(values).double()
        inputs = [problem[port] for port in ("q", "k", "v", "sink")]
        problem["o"], problem["stats"] = o, stats = every_sequence(form, problem, *inputs)
        if op == "sdpa":
            problem.agrees(o=o, stats=stats)
        else:
            found = gradients(
                lambda *each, problem=problem: every_sequence(form, problem, *each)[0], problem["do"], *inputs
            )
            problem.agrees(**dict(zip(("dq", "dk", "dv", "dsink"), found, strict=True)))


@pytest.mark.parametrize("op", ["sdpa", "sdpa_backward"])
def test_fp8_scales(op):
    outputs = ["o"] if op == "sdpa" else ["dq", "dk", "dv"]
    inputs, inner = (["q", "k", "v"], ["s"]) if op == "sdpa" else (["q", "k", "v", "o", "do"], ["s", "dp"])
    ports = [f"descale_{name}" for name in inputs + inner] + [f"scale_{name}" for name in inner + outputs]
    ports += [f"amax_{name}" for name in outputs]
    problem = Problem(0, {"op": op, "q": [2, 2, 3, SIZE], "k": [2, 2, 5, SIZE]} | dict.fromkeys(ports, "auto"))
    for name in inner:
        problem[f"descale_{name}"] = 1 / problem[f"scale_{name}"]
    q, k, v, *saved = (problem[port] * problem[f"descale_{port}"] for port in inputs)
    results = [torch.nn.functional.scaled_dot_product_attention(q, k, v)]
    if op == "sdpa_backward":
        problem["o"] = results[0] / problem["descale_o"]
        results = gradients(torch.nn.functional.scaled_dot_product_attention, saved[1], q, k, v)
    named = dict(zip(outputs, results, strict=True))
    problem.agrees(
        **{port: result * problem[f"scale_{port}"] for port, result in named.items()},
        **{f"amax_{port}": result.abs().max() for port, result in named.items()},
    )


def test_rows_of_no_sequence_are_nan_and_no_others():
    fills = {"page_table": [3, 1, 0, 3, 4, 0, 0, 0, 0], "seq_len_kv": [3, 4, 0], "seq_len_q": [4, 1, 0]}
    settings = {"op": "sdpa"} | FORMS["paged"] | {f"{port}.fill": {"values": each} for port, each in fills.items()}
    inputs = Trial(resolve(settings), 0, REAL).inputs
    assert np.isnan(inputs["v"][:, 0, :, 0]).tolist() == [[1, 1], [0, 1], [1, 1], [0, 0], [0, 0]]
    assert np.isnan(inputs["q"][:, 0, :, 0]).tolist() == [[0, 0, 0, 0], [0, 1, 1, 1], [1, 1, 1, 1]]


class Released(Cpu):
    features = ()


class PlainMethod(ArrayBackend):
    def sdpa(self, q, k, v):
        raise AssertionError("it was given a case that it does not know")


@pytest.mark.parametrize("backend", [Released, PlainMethod])
@pytest.mark.parametrize(
    "form", [*FORMS.values(), {"sink": "auto"}, {"softcap": 2}, {"alibi_mask": True}, {"descale_v": "auto"}]
)
def test_an_adapter_is_not_given_a_form_that_it_does_not_know(backend, form):
    (verdict,) = judged(backend(), {"op": "sdpa", "q": [1, 2, 4, SIZE]} | form)
    assert verdict.reason == "inexpressible"


class SkipsHiddenKeys(ArrayBackend):
    """Causal attention, query by query, so that no weight of 0 meets a NaN."""

    def weights(self, q, k, row):
        scores = np.exp(k[: row + 1] @ q[row] / q.shape[1] ** 0.5)
        return scores / scores.sum()

    def sdpa(self, q, k, v, causal_mask):
        q, k, v = (each[0, 0].astype(np.float64) for each in (q, k, v))
        return np.array([[[self.weights(q, k, row) @ v[: row + 1] for row in range(len(q))]]])

    def sdpa_backward(self, q, k, v, o, do, stats, causal_mask):
        q, k, v, do = (each[0, 0].astype(np.float64) for each in (q, k, v, do))
        dq, dk, dv = map(np.zeros_like, (q, k, v))
        for row in range(len(q)):
            p, seen = self.weights(q, k, row), slice(row + 1)
            dscores = p * (v[seen] @ do[row] - p @ v[seen] @ do[row]) / q.shape[1] ** 0.5
            dq[row] = dscores @ k[seen]
            dk[seen] += np.outer(dscores, q[row])
            dv[seen] += np.outer(p, do[row])
        return {"dq": dq[None, None], "dk": dk[None, None], "dv": dv[None, None]}


class LosesEveryNan(SkipsHiddenKeys):
    def sdpa(self, q, k, v, causal_mask):
        return super().sdpa(q, k, np.nan_to_num(v), causal_mask)

    def sdpa_backward(self, q, k, v, o, do, stats, causal_mask):
        return super().sdpa_backward(q, k, v, o, np.nan_to_num(do), stats, causal_mask)


@pytest.mark.parametrize(("op", "port"), [("sdpa", "v"), ("sdpa_backward", "do")])
def test_a_nan_behind_the_mask_may_be_skipped_but_one_that_has_weight_may_not(op, port):
    settings = {"op": op, "q": [1, 1, 6, 4], "causal_mask": True, f"{port}.fill": {"at": [[13, np.nan]]}}
    reasons = [judged(backend(), settings)[0].reason for backend in (Cpu, SkipsHiddenKeys, LosesEveryNan)]
    assert reasons == ["matched", "matched", "wrong_value"]
