"""What the shipped cases promise to cover. A new op or rule fails here until it has its cases."""

import itertools
import math
from collections import Counter, defaultdict

import pytest
from support import ROOT

from opmatrix.harness.casefile.loader import load_cases
from opmatrix.harness.hunt.coverage import Coverage, counting
from opmatrix.harness.model.layouts import ANY_RANK, is_packed_as
from opmatrix.harness.ops import OPS
from opmatrix.harness.ops.rules import COMMON_RULES

FLOATS = ("fp32", "fp16", "bf16")
SPATIAL = ("ncl", "nlc", "nchw", "nhwc", "ncdhw", "ndhwc")
# By family. Any other op has two layouts of its own choice.
LAYOUTS = {
    "conv": SPATIAL,
    "pooling": SPATIAL,
    "batchnorm": SPATIAL,
    "matmul": ("ncl", "nlc"),
    "block_scale": ("ncl", "nlc"),
    "sdpa": ("bhsd", "bshd"),
}

UPSTREAM_TESTS = {
    "batchnorm_unhappy_activation": """
        AcceptsReluForwardFusion SigmoidFwd TanhFwd LeakyReluFwd SigmoidBwd ReluFwdInBackward""",
    "activation_descriptor": """
        CreatesStandardRelu CreatesStandardReluBwd CreatesClippedRelu CreatesLeakyRelu CreatesClamp CreatesSigmoidFwd
        CreatesSigmoidBwd CreatesTanhFwd CreatesTanhBwd CreatesEluWithCustomAlpha CreatesEluWithDefaultAlpha
        CreatesSoftplusFwdWithoutBeta CreatesSoftplusBwdWithoutBeta CreatesSoftplusWithBetaOne
        ThrowsOnSoftplusWithInvalidBeta CreatesAbs CreatesIdentity ThrowsOnUnsupportedMode
        ClampTakesPrecedenceOverClippedRelu UpperClipWithoutLowerUsesClippedRelu""",
    "layernorm_backward_graph": "BuildGraph",
    "pooling2d_wide": "FloatTest_pooling2d_wide HalfTest_pooling2d_wide BFloat16Test_pooling2d_wide",
    "grouped_conv_problem": " ".join(
        f"test_grouped_conv_problem_{name}"
        for name in ("defaults", "2d", "strided", "grouped", "depthwise", "pointwise", "flops", "is_valid", "builder")
    ),
}


@pytest.fixture(scope="module")
def cases():
    return load_cases(ROOT / "cases")


@pytest.fixture(scope="module")
def quick(cases):
    """The quick tier's one-node cases that run, by op."""
    by_op = defaultdict(list)
    for case in cases:
        if case.tier == "quick" and case.until == "run":
            by_op[case.graph.op].append(case)
    return by_op


def upstream(cases, file):
    return [case for case in cases if case.id.startswith(f"upstream/{file}.yaml::")]


def in_memory(case):
    return (*case.graph.inputs, *case.graph.outputs)


def test_each_tier_has_cases_and_stays_within_its_size(cases):
    sizes = Counter(case.tier for case in cases)
    assert 0 < sizes["quick"] < 450 * len(OPS)
    assert 0 < sizes["standard"] < 540 * len(OPS)
    assert sizes["full"] > 0
    # Each invalid graph that a library accepts costs a new worker.
    assert sum(bool(case.invalid) for case in cases) <= 30 * len(OPS)


@pytest.mark.parametrize("op", OPS)
def test_the_quick_tier_has_every_valid_pair_of_classes(quick, op):
    assert list(Coverage.of(op, counting(quick[op])[op], 2).lines()) == []


@pytest.mark.parametrize("op", [name for name, op in OPS.items() if op.family in ("conv", "matmul", "sdpa")])
def test_the_standard_tier_has_every_valid_triple_of_classes(cases, op):
    own = counting(case for case in cases if case.tier != "full" and case.graph.op == op)[op]
    assert list(Coverage.of(op, own, 3).lines()) == []


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("invalid", [False, True], ids=["happy", "unhappy"])
def test_every_type_and_layout_is_covered(quick, op, invalid):
    covered = {(case.graph.dtype, case.layout) for case in quick[op] if bool(case.invalid) == invalid}
    in_every_type = {layout for _, layout in covered if all((dtype, layout) in covered for dtype in FLOATS)}
    assert len(in_every_type) >= 2 and set(LAYOUTS.get(OPS[op].family, ())) - in_every_type == set()


@pytest.mark.parametrize("op", OPS)
def test_every_rule_of_an_op_is_broken(quick, op):
    assert {rule.name for rule in OPS[op].rules} - {case.invalid for case in quick[op]} == set()


def test_every_common_rule_is_broken(cases):
    assert {rule.name for rule in COMMON_RULES} - {case.invalid for case in cases} == set()


@pytest.mark.parametrize("op", OPS)
def test_every_mode_runs_in_every_type(quick, op):
    valid = [case for case in quick[op] if not case.invalid]
    assert {case.graph.dtype for case in valid} >= set(FLOATS)
    for attribute in OPS[op].attributes:
        if attribute.name == "mode":
            covered = {(case.graph.mode, case.graph.dtype) for case in valid}
            assert set(itertools.product(attribute.choices, FLOATS)) - covered == set()


def has_mixed_layouts(case):
    orders = {
        tuple(is_packed_as(tensor.shape, tensor.strides, layout) for layout in ANY_RANK)
        for tensor in in_memory(case)
        if tensor.packed
    }
    # With size-1 axes a tensor can be both channels first and channels last, which mixes nothing.
    return len(orders - {(True, True)}) > 1


def has_nonfinite_input(case):
    fills = [tensor.fill for tensor in case.graph.inputs if tensor.fill]
    return any(not math.isfinite(value) for fill in fills for value in (*fill.arguments, *dict(fill.at).values()))


TRAITS = {
    "strided_input": lambda case: not all(tensor.packed for tensor in case.graph.inputs),
    "strided_output": lambda case: not all(tensor.packed for tensor in case.graph.outputs),
    "odd_offset": lambda case: any(tensor.offset % 2 for tensor in in_memory(case)),
    "mixed_layouts": has_mixed_layouts,
    "nonfinite_input": has_nonfinite_input,
    "batch_past_65535": lambda case: any(tensor.shape[0] > 65535 for tensor in in_memory(case)),
}


@pytest.mark.parametrize("trait", TRAITS)
def test_every_op_meets_each_common_cause_of_faults(quick, trait):
    covered = {(op, case.graph.dtype) for op in OPS for case in quick[op] if not case.invalid and TRAITS[trait](case)}
    # No convention says what scale a block with a NaN or an infinity gets.
    ops = [op for op in OPS if (op, trait) != ("block_scale_quantize", "nonfinite_input")]
    assert set(itertools.product(ops, FLOATS)) - covered == set()


def has_low_scores(node):
    q, k = node["q"].fill, node["k"].fill
    both_uniform = q and k and q.kind == k.kind == "uniform"
    return both_uniform and q.arguments[0] * k.arguments[1] * node["q"].shape[3] ** 0.5 < -89


# From public reports. Each needs several things at once, or a size that no small case has.
TRIGGERS = {
    "sdpa": lambda n: (n["q"].dtype, n["q"].shape[3], n.attrs["causal_mask"]) == ("fp32", 80, True),
    "sdpa_backward": lambda n: (
        n["q"].dtype == "bf16" and "attn_mask" in n and n["k"].shape[2] % 128 == 64 and has_low_scores(n)
    ),
    "matmul": lambda n: n["a"].dtype == "fp32" and n["a"].shape[-2] > 524_288,
    "block_scale_dequantize": lambda n: n["x"].dtype == "fp4_e2m1" and n["scale"].size % 512,
}


@pytest.mark.parametrize("op", TRIGGERS)
def test_the_standard_tier_reaches_a_reported_trigger(cases, op):
    own = counting(case for case in cases if case.tier != "full" and case.graph.op == op)[op]
    assert any(TRIGGERS[op](case.graph.nodes[0]) for case in own)


def test_offsets_past_31_bits_are_in_the_full_tier_for_every_op(cases):
    large = [case for case in cases if any(tensor.span > 2**31 for tensor in in_memory(case))]
    assert {case.tier for case in large} == {"full"}
    assert {case.graph.op for case in large} >= set(OPS)
    assert any(tensor.size > 2**31 for case in large for tensor in in_memory(case))


@pytest.mark.parametrize("file", UPSTREAM_TESTS)
def test_every_upstream_test_is_a_source(cases, file):
    sources = {source for case in upstream(cases, file) for source in case.source}
    assert {source.replace("/", ".").rpartition(".")[2] for source in sources} == set(UPSTREAM_TESTS[file].split())


def test_four_upstream_fusions_are_unsupported_and_one_is_invalid(cases):
    expected = Counter(case.expect("hipdnn") for case in upstream(cases, "batchnorm_unhappy_activation"))
    assert (expected["unsupported"], expected["invalid:pointwise.arity"]) == (4, 1)


def test_every_mapped_activation_is_also_run(cases):
    activations = [case for case in upstream(cases, "activation_descriptor") if case.graph.op == "pointwise"]
    mapped = [case.graph.nodes[0].attrs for case in activations if "descriptor.mode" in case.facts]
    run = [case.graph.nodes[0].attrs for case in activations if case.until == "run"]
    assert len(mapped) == 18
    assert [attrs for attrs in mapped if attrs not in run] == []


def test_wide_pooling_has_33_configurations_in_each_type_and_direction(cases):
    pooling = upstream(cases, "pooling2d_wide")
    configurations = defaultdict(set)
    for case in pooling:
        if case.name == "wide" and case.tier != "full":
            (node,) = case.graph.nodes
            configurations[node.op, case.graph.dtype].add((node["x"].shape, node.attrs["window"], node.attrs["mode"]))
    counts = {key: len(each) for key, each in configurations.items()}
    assert counts == dict.fromkeys(itertools.product(("pooling", "pooling_backward"), FLOATS), 33)
    assert sum(case.tier == "quick" for case in pooling) == 36
    standard = [case for case in pooling if case.tier == "standard" and case.name != "wide"]
    assert sum(case.name == "wide_indices" for case in standard) == 33
    assert {case.graph.tensors["x"].shape for case in standard if case.name != "wide_indices"} == {(1, 19, 1024, 2048)}
