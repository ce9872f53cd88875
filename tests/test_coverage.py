"""`combine` with a strength, `cover`, and `opmatrix coverage`."""

import itertools
import json
import random
import re
import zlib

import pytest
from in_process import judged
from support import ROOT, faulty, opmatrix, run

from opmatrix.backends.cpu.backend import Cpu
from opmatrix.harness.casefile.cover import Cover
from opmatrix.harness.casefile.crossings import covering_points
from opmatrix.harness.casefile.files import WHOLE
from opmatrix.harness.casefile.loader import load_cases
from opmatrix.harness.casefile.selection import Selection, select_cases
from opmatrix.harness.errors import UserError
from opmatrix.harness.hunt.coverage import Coverage, counting, cover_of
from opmatrix.harness.hunt.session import problems_of
from opmatrix.harness.model.case import Case
from opmatrix.harness.ops import OPS, sdpa_traits

SHIPPED = [name for name, op in OPS.items() if type(op).__module__.startswith("opmatrix.")]
PAGE = ROOT / "docs/coverage.md"
OWN_OPS = f"--ops={ROOT / 'docs/examples/own_ops.py'}"


def write(folder, *entries):
    path = folder / "a.yaml"
    path.write_text("format: 1\ncases:\n" + "".join(f"  - {entry}\n" for entry in entries))
    return path


def combined(tmp_path, axes, strength, exclude):
    """The labels of each case of a matrix whose rows set nothing."""
    matrix = {axis: dict.fromkeys(rows) for axis, rows in axes.items()}
    entry = {
        "name": "m",
        "op": "softmax",
        "with": {"x": [2]},
        "matrix": matrix,
        "combine": strength,
        "exclude": exclude,
    }
    return {tuple(case.local_id[2:-1].split("-")) for case in load_cases(write(tmp_path, json.dumps(entry)))}


def crossings(points, strength):
    return {crossing for point in points for crossing in itertools.combinations(point, strength)}


@pytest.mark.parametrize("seed", range(24))
def test_a_strength_keeps_every_allowed_crossing_and_a_new_row_renames_nothing(tmp_path, seed):
    rng, strength = random.Random(seed), 2 + seed % 2
    axes = {axis: [f"{axis}{row}" for row in range(rng.randint(2, 4))] for axis in "abcde"}
    exclude = [
        {axis: rng.choice(axes[axis]) for axis in pair} for pair in rng.sample(["ab", "bc", "ae", "cd"], seed % 4)
    ]
    allowed = [
        point for point in itertools.product(*axes.values()) if not any(set(e.values()) <= set(point) for e in exclude)
    ]
    before = combined(tmp_path, axes, ["pairs", "triples", 2, 3][seed % 4], exclude)
    assert before < set(allowed) and crossings(before, strength) == crossings(allowed, strength)

    rows = axes[rng.choice("abcde")]
    rows.insert(len(rows) if exclude else rng.randint(2, len(rows)), "new")
    assert before < combined(tmp_path, axes, strength, exclude)


def test_a_strength_above_the_number_of_axes_is_the_product(tmp_path):
    assert len(combined(tmp_path, {"a": ["a0", "a1", "a2"], "b": ["b0", "b1", "b2"]}, "triples", [])) == 9


@pytest.fixture(scope="module")
def generated():
    """The shipped pairs of every op."""
    return counting(select_cases(list(map(str, ROOT.glob("cases/*/crossings.yaml"))), "quick"))


@pytest.mark.parametrize("op", SHIPPED)
def test_some_generated_cases_pass_with_teeth(generated, op):
    small = [case for case in generated[op] if sum(each.size for each in case.graph.tensors.values()) < 50_000]
    for case in random.Random(0).sample(small, 3):
        assert [verdict.reason for verdict in judged(Cpu(), case.settings)] == ["matched"], case.id


def with_a_new_class(op, monkeypatch):
    """In each of its traits: the first class again, under another name."""
    stated = OPS[op].traits()
    stated.traits = [each._replace(classes={**each.classes, "new": each.examples(next(iter(each.classes)))})
                     for each in stated.traits]  # fmt: skip
    monkeypatch.setattr(OPS[op], "traits", lambda: stated)
    return Cover({"op": op})


@pytest.mark.parametrize("op", SHIPPED)
def test_a_new_class_in_any_trait_renames_and_changes_no_shipped_case(generated, monkeypatch, op):
    cover = with_a_new_class(op, monkeypatch)
    points = covering_points(cover.axes, cover.exclusions(), 2)
    kept = {f"{op}[{cover.label(each)}]": cover.settings(each, 2) for each in points if ":new" not in cover.label(each)}
    assert repr(kept) == repr({case.local_id: case.settings for case in generated[op]}) and len(points) > len(kept)


def test_a_new_head_size_renames_no_shipped_triple(monkeypatch):
    def ids():
        cover = Cover({"op": "sdpa"})
        return {cover.label(each) for each in covering_points(cover.axes, cover.exclusions(), 3)}

    before = ids()
    monkeypatch.setitem(sdpa_traits.HEAD_SIZES, "512", [512])
    assert {each.count("head_size:512") for each in before ^ ids()} == {1}


def test_generated_ids_stay(generated):
    """Users store these ids. They depend on the order of traits and on the usual classes of each."""
    ids = []
    for op, cases in generated.items():
        cover = cover_of(op, cases)
        classes = ((case, cover.classes_of(case.graph.nodes[0])) for case in cases)
        ids += [case.local_id for case, own in classes if all(row < cover.axes[axis].usual for axis, row in own)]
    assert zlib.crc32(" ".join(ids).encode()) == 2540234032


def test_a_quick_selection_expands_no_shipped_triple_unless_its_id_is_given():
    path, quick = ROOT / "cases/matmul/crossings.yaml", Selection.parse("quick", [])
    assert {case.name for case in quick.load(path, [], {WHOLE})} == {"matmul"}
    assert {case.tier for case in select_cases([f"{path}::matmul_triples"], "quick")} == {"standard"}


def test_a_mistake_in_a_higher_tier_of_a_users_file_is_reported(tmp_path):
    path = write(tmp_path, "{name: a, op: rope, cover: pairs, tier: standard, with: {dtype: fp16}}")
    with pytest.raises(UserError, match="`cover` sets dtype itself"):
        select_cases([str(path)], "quick")


def test_the_command_names_what_is_left_out(tmp_path):
    write(
        tmp_path,
        "{name: most, op: rope, cover: pairs, exclude: [{dtype: fp64}, {head_size: [80, 96], rotated: part}]}",
        "{name: rest, op: rope, cover: pairs, tier: standard}",
        "{name: unrun, op: matmul, with: {a: [2, 2], b: [2, 2]}, until: build}",
    )
    result = opmatrix("coverage", "a.yaml", cwd=tmp_path)
    summary, *lines = result.output.splitlines()
    # fp64 meets each of the 31 classes of the other traits.
    assert result.status == 0 and summary == "rope: 91 cases cover 502 of 535 valid pairs (93%), leaving out 33"
    assert lines == ["  no case has dtype:fp64", "  head_size:80 + rotated:part", "  head_size:96 + rotated:part"]

    assert opmatrix("coverage", "a.yaml", "--fail-under=94", cwd=tmp_path).status == 1
    assert opmatrix("coverage", "a.yaml", "--fail-under=100", "--tier=standard", cwd=tmp_path).status == 0
    narrowed = ("--tier=standard", "--where=dtype!=fp16", "--strength=triples", "--json")
    (described,) = json.loads(opmatrix("coverage", "a.yaml", *narrowed, cwd=tmp_path).output)
    assert ["dtype:fp16", "head_size:128", "tokens:power_of_two"] in described["left_out"]
    assert ["dtype:bf16", "head_size:128", "tokens:power_of_two"] not in described["left_out"]

    nothing = opmatrix("coverage", "a.yaml::unrun", cwd=tmp_path)
    assert nothing.status == 2 and "only those count" in nothing.output


@pytest.mark.parametrize(
    ("op", "settings", "classes"),
    [
        ("sdpa", "q: [1, 4, 1, 80], k: [1, 2, 192, 80]", "head_size:80 queries:one keys:half_a_tile heads:grouped"),
        (
            "sdpa",
            "q: [1, 2, 9, 8], right_bound: 0, q.layout: bshd, k.offset: 1",
            "band:causal layout:mixed memory:unaligned",
        ),
        ("conv_dgrad", "y: [1, 9, 4], w: [9, 1, 2], groups: 9", "rank:lines channels:one filters:one groups:several"),
        ("matmul", "a: [5, 129], b: [129, 8], b.strides: [1, 136]", "depth:one_over b_by:columns memory:strided"),
        (
            "layernorm",
            "x: [3, 32, 24], scale: [32, 24], x.fill: {normal: [900, 1]}",
            "width:whole_tiles values:large_mean",
        ),
        ("softmax", "x: [5000, 2], axis: 0, x.fill: {at: [[3, inf]]}", "width:long axis:inner values:nonfinite"),
    ],
)
def test_a_written_case_is_in_the_classes_that_its_settings_imply(tmp_path, op, settings, classes):
    cases = load_cases(write(tmp_path, f"{{name: a, op: {op}, with: {{{settings}}}}}"))
    coverage = Coverage.of(op, cases, 2)
    assert set(coverage.cover.names(*coverage.classes)) >= set(classes.split())


def test_an_op_from_a_formula_has_generic_traits(tmp_path):
    write(tmp_path, "{name: a, op: swiglu, with: {gate: [2, 8, 64], up: [2, 8, 64]}, cover: pairs}")
    covered = opmatrix("coverage", "a.yaml", OWN_OPS, "--json", "--fail-under=100", cwd=tmp_path)
    assert covered.status == 0
    assert list(json.loads(covered.output)[0]["traits"]) == ["dtype", "width", "rows", "layout", "memory", "values"]
    result = run(tmp_path, "a.yaml", OWN_OPS, "--backend=cpu")
    assert result.status == 0 and set(result.verdicts.values()) == {"pass/matched"}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("op: sdpa, cover: 4", "unknown cover '4'; choose from 2, 3, pairs, triples"),
        ("cover: pairs", "`cover` needs an op"),
        ("op: spda, cover: pairs", "did you mean 'sdpa'?"),
        ("op: sdpa, cover: pairs, with: {dtype: fp16}", "`cover` sets dtype itself"),
        ("op: sdpa, cover: pairs, with: {q.offset: 8}", "`cover` sets q.offset itself"),
        ("op: sdpa, cover: pairs, with: {sink: auto}, exclude: [{scores: sink}]", "out of its class scores:"),
        ("op: sdpa, cover: pairs, matrix: {stream: [own]}", "a case with `cover` has no `matrix`"),
        ("op: sdpa, cover: pairs, exclude: [{head_sise: 80}]", "did you mean 'head_size'?"),
        ("op: sdpa, cover: pairs, exclude: [{head_size: 81}]", "no point has head_size 81"),
    ],
)
def test_a_mistake_in_cover_names_its_line(tmp_path, entry, message):
    with pytest.raises(UserError) as error:
        load_cases(write(tmp_path, f"{{name: a, {entry}}}"))
    assert "a.yaml:3: " in str(error.value) and message in str(error.value)


def test_explore_aims_at_what_the_cases_leave_out(tmp_path):
    """A walk from this case keeps its generated data, so it cannot reach the fault."""
    write(tmp_path, "{name: a, op: softmax, with: {x: [4, 8]}}")
    arguments = ("explore", "a.yaml", *faulty("WrongOnLowLogits"), "--op=softmax", "--problems=60")
    result = opmatrix(*arguments, cwd=tmp_path)
    assert result.status == 1 and "this x.fill" in result.output and "1 distinct failures" in result.output


def test_explored_problems_fill_the_gaps_and_keep_to_where(tmp_path):
    cases = load_cases(write(tmp_path, "{name: a, op: rope, cover: pairs, exclude: [{head_size: [80, 96]}]}"))

    def explored(admits):
        problems = itertools.islice(problems_of(cases, "rope", admits, seed=0), 100)
        return [Case("", "", settings, graph) for settings, graph in problems]

    assert len(Coverage.of("rope", cases, 2).left_out) > 50
    assert len(Coverage.of("rope", cases + explored(lambda case: True), 2).left_out) < 3
    aimed = [case for case in explored(lambda case: case.graph.dtype == "fp16") if "x.fill" in case.settings]
    assert {case.graph.dtype for case in aimed} == {"fp16"}


def test_after_the_shipped_pairs_explore_aims_at_triples_with_other_sizes_and_values(generated):
    def kinds(cases, key):
        return {repr(case.settings[key]) for case in cases if key in case.settings}

    shipped = generated["rmsnorm"]
    problems = itertools.islice(problems_of(shipped, "rmsnorm", lambda case: True, seed=0), 120)
    explored = [Case("", "", settings, graph) for settings, graph in problems]
    before, after = (len(Coverage.of("rmsnorm", cases, 3).left_out) for cases in (shipped, shipped + explored))
    assert before - after > 2 * len(explored)
    assert all(len(kinds(explored, key) - kinds(shipped, key)) > 20 for key in ("x", "x.fill"))


@pytest.mark.parametrize("op", SHIPPED)
def test_the_docs_name_every_trait(op):
    (row,) = re.findall(rf"^\| `{OPS[op].family}` \|.*", PAGE.read_text(), re.MULTILINE)
    names = {trait.name for trait in OPS[op].traits().traits} - {"dtype", "layout", "memory", "values"}
    assert [name for name in names if f"`{name}`" not in row] == []
