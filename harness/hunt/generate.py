"""Random valid problems. A random walk starts from a case of the op, and the op's own rules veto each step."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opmatrix.harness.hunt.sizes import Settings, size_spots, valid_graph, with_entries, without_placing
from opmatrix.harness.judging.trials import elements
from opmatrix.harness.model.dtypes import USUAL_TYPES
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.model.layouts import ANY_RANK, packed_strides
from opmatrix.harness.ops import OPS
from opmatrix.harness.ops.base import Attribute

STEPS = 24
MOST_ELEMENTS = 150_000

TINY = (1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7)
TILES = (8, 8, 16, 16, 24, 32, 32, 48, 64, 128)
AWKWARD = (9, 11, 13, 15, 17, 31, 33, 63, 65, 127, 129, 255, 257, 1025)

Problem = tuple[Settings, Graph]
Move = Callable[[random.Random, Settings, Graph], Settings]


def plain_start(settings: Settings) -> Settings | None:
    """A case without what is tied to its sizes, if it is small enough to start from."""
    return kept if small_graph(kept := without_placing(settings)) else None


def random_problems(starts: Sequence[Settings], seed: int) -> Iterator[Problem]:
    rng = random.Random(seed)
    while True:
        settings = rng.choice(starts)
        graph = small_graph(settings)
        assert graph is not None
        moves = [_retype, _lay_out, *rng.choices(_MOVES, k=STEPS)]
        # Strides go last, since they are tied to the sizes.
        moves += [_place_oddly] * rng.choice((0, 0, 0, 1, 2))
        yield _walk(rng, settings, graph, moves, lambda graph: True)


def wandered(rng: random.Random, settings: Settings, graph: Graph, may_reach: Callable[[Graph], bool]) -> Problem:
    """With other sizes and attributes."""
    return _walk(rng, settings, graph, rng.choices(_MOVES, k=STEPS), may_reach)


def with_other_values(rng: random.Random, settings: Settings, graph: Graph) -> Settings:
    """A uniform fill keeps a part of its range, so that the answer still fits, and single values move elsewhere."""
    fills: Settings = {}
    for tensor in graph.inputs:
        fill = settings.get(key := f"{tensor.name}.fill", {})
        if "uniform" in fill:
            low, high = fill["uniform"]
            shares = rng.uniform(0, 0.4), rng.uniform(0.6, 1)
            fills[key] = {"uniform": [float(f"{low + share * (high - low):.4g}") for share in shares]}
        elif "at" in fill:
            fills[key] = fill | {"at": [[rng.randrange(tensor.size), value] for _, value in fill["at"]]}
    return settings | fills


def _walk(
    rng: random.Random, settings: Settings, graph: Graph, moves: Sequence[Move], may_reach: Callable[[Graph], bool]
) -> Problem:
    for move in moves:
        moved = move(rng, settings, graph)
        if moved != settings and (valid := small_graph(moved)) and may_reach(valid):
            settings, graph = moved, valid
    return settings, graph


def small_graph(settings: Settings) -> Graph | None:
    graph = valid_graph(settings)
    if graph is None or any(OPS[node.op].is_degenerate(node) for node in graph.nodes):
        return None
    return graph if elements(graph) <= MOST_ELEMENTS else None


def _size(rng: random.Random) -> int:
    return rng.choice(rng.choices((TINY, TILES, AWKWARD), (5, 3, 2))[0])


def _resize_one(rng: random.Random, settings: Settings, graph: Graph) -> Settings:
    return with_entries(settings, [(rng.choice(size_spots(settings)), _size(rng))])


def _resize_equal(rng: random.Random, settings: Settings, graph: Graph) -> Settings:
    """Sizes that are equal in different tensors probably have to be."""
    spots = size_spots(settings)
    key, axis = rng.choice(spots)
    equal = [spot for spot in spots if settings[spot[0]][spot[1]] == settings[key][axis] and spot[0] != key]
    rng.shuffle(equal)
    size = _size(rng)
    return with_entries(settings, [(spot, size) for spot in (*dict(equal).items(), (key, axis))])


def _make_equal(rng: random.Random, settings: Settings, graph: Graph) -> Settings:
    """Fast paths wait for coincidences, such as a filter as wide as the input."""
    target, (key, axis) = rng.choices(size_spots(settings), k=2)
    return with_entries(settings, [(target, settings[key][axis])])


def _multiply_two(rng: random.Random, settings: Settings, graph: Graph) -> Settings:
    """This keeps ratios, and so makes groups."""
    factor, spots = rng.choice((2, 2, 3, 4)), rng.choices(size_spots(settings), k=2)
    return with_entries(settings, [((key, axis), settings[key][axis] * factor) for key, axis in spots])


def _set_attribute(rng: random.Random, settings: Settings, graph: Graph) -> Settings:
    node = rng.choice(graph.nodes)
    attributes = OPS[node.op].attributes
    # Asymmetric padding and the like are often unsupported, so attributes that stay unset by default come up less.
    weights = [
        1 if each.default is None and not each.required else 2 if each.kind != "per_axis" else 8 for each in attributes
    ]
    if not attributes:
        return settings
    attribute = rng.choices(attributes, weights)[0]
    key = attribute.name if "op" in settings else f"{node.name}.{attribute.name}"
    if rng.random() < 0.15:
        return {other: value for other, value in settings.items() if other != key}
    return settings | {key: _attribute_value(rng, attribute, graph.rank)}


def _attribute_value(rng: random.Random, attribute: Attribute, rank: int) -> Any:
    if attribute.kind == "per_axis":
        numbers = (0, 0, 1, 1, 2, 3) if "padding" in attribute.name else (1, 1, 1, 2, 2, 3, 4)
        return rng.choices(numbers, k=max(rank - 2, 1))
    if attribute.kind == "enum":
        return attribute.default if attribute.default and rng.random() < 0.7 else rng.choice(attribute.choices)
    choices = {"bool": (True, False), "float": (0.125, 0.5, 1.5, 2.0)}.get(attribute.kind, (-1, 0, 1, 2, 3, 16, 32))
    return rng.choice(choices)


def _retype(rng: random.Random, settings: Settings, graph: Graph) -> Settings:
    return settings | {"dtype": rng.choice(USUAL_TYPES)} if graph.dtype in USUAL_TYPES else settings


def _lay_out(rng: random.Random, settings: Settings, graph: Graph) -> Settings:
    return settings | {"layout": rng.choice(ANY_RANK)} if rng.random() < 0.8 else settings


def _place_oddly(rng: random.Random, settings: Settings, graph: Graph) -> Settings:
    tensor = rng.choice((*graph.inputs, *graph.outputs))
    axes = range(len(tensor.shape))
    order = tuple(sorted(axes, key=lambda axis: -tensor.strides[axis]))
    roomy, odd = list(tensor.shape), rng.choice(axes)
    roomy[odd] += rng.choice((1, 3, 8))
    changes = (
        ("layout", rng.choice(ANY_RANK)),
        ("layout", rng.sample(axes, len(axes))),
        ("offset", rng.choice((1, 3, 4, 8))),
        ("strides", list(packed_strides(roomy, order))),
    )
    setting, value = rng.choice(changes)
    return settings | {f"{tensor.name}.{setting}": value}


_MOVES = (
    _resize_one,
    _resize_one,
    _resize_equal,
    _resize_equal,
    _make_equal,
    _multiply_two,
    _set_attribute,
    _set_attribute,
)
