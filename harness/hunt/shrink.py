"""Reduces a failing case to a small one that fails for the same reason, and finds which settings matter."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from opmatrix.harness.casefile.resolve import resolve_case
from opmatrix.harness.errors import SettingError
from opmatrix.harness.hunt.sizes import Settings, last_part, size_spots, with_entries
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.dtypes import USUAL_TYPES
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.model.layouts import ANY_RANK, layout_name
from opmatrix.harness.model.verdict import Verdict
from opmatrix.harness.model.vocabulary import engine_family
from opmatrix.harness.ops import OPS

# An unhappy case shrinks together with its control. Where they differ, the control's value has a key with this start.
CONTROL = "<control>."
UNSET = object()
_NEUTRAL = {each.name: each.neutral for op in OPS.values() for each in op.attributes if each.kind == "per_axis"}


def failed(verdict: Verdict) -> bool:
    return verdict.outcome in ("fail", "xfail")


def _graph_like(case: Case, settings: Settings, control: Graph | None) -> Graph | None:
    """None unless it is as valid or invalid as the case, and needs no further feature."""
    try:
        graph = resolve_case(settings, control, case.invalid)
    except SettingError:
        return None
    return graph if graph.broken == case.invalid and graph.features <= case.graph.features else None


@dataclass
class Finding:
    case: Case
    verdict: Verdict
    needs: dict[str, Any]  # a condition, as in a claims file
    summary: str  # the same in words
    engines: frozenset[str] = frozenset()  # the families that fail on it in this way


class Shrinker:
    def __init__(self, case: Case, verdict: Verdict, judge: Callable[[Case], list[Verdict]]) -> None:
        self.case, self.verdict, self.judge = replace(case, facts={}, values={}), verdict, judge
        self.state = dict(case.settings)
        if case.control is not None:
            keys = case.settings.keys() | case.control.settings.keys()
            theirs = {key: case.control.settings.get(key, UNSET) for key in sorted(keys)}
            self.state |= {
                CONTROL + key: value for key, value in theirs.items() if value != case.settings.get(key, UNSET)
            }
        self._tried: dict[str, Verdict | bool] = {}

    def shrink(self, deadline: float = math.inf) -> Finding:
        progressed = True
        while progressed and time.monotonic() < deadline:
            progressed = False
            for candidate in _simpler(self.state):
                if time.monotonic() > deadline:
                    break
                if isinstance(verdict := self._try(candidate), Verdict):
                    self.state, self.verdict, progressed = candidate, verdict, True
                    break
        case = self._case(self.state)
        assert case is not None
        needs, words = self._what_matters(case)
        return Finding(
            case, self.verdict, needs, "only " + ", ".join(words) if words else "any type, layout and setting"
        )

    def _case(self, state: Settings) -> Case | None:
        settings = {key: value for key, value in state.items() if not key.startswith(CONTROL)}
        control = self.case.control
        if control is not None:
            merged = settings | {key.removeprefix(CONTROL): state[key] for key in state if key.startswith(CONTROL)}
            merged = {key: value for key, value in merged.items() if value is not UNSET}
            if (valid := _graph_like(control, merged, None)) is None:
                return None
            control = replace(control, id=repr(merged), settings=merged, graph=valid)
        graph = _graph_like(self.case, settings, control.graph if control else None)
        return replace(self.case, settings=settings, graph=graph, control=control) if graph else None

    def _try(self, state: Settings) -> Verdict | bool:
        """The verdict if it fails in the same way; otherwise whether it was a case at all."""
        if repr(state) not in self._tried:
            case = self._case(state)
            same = (
                verdict
                for verdict in (self.judge(case) if case else ())
                if verdict.outcome in ("fail", self.verdict.outcome)  # a new failure must not turn into a known one
                and verdict.reason == self.verdict.reason
                and bool(verdict.explained_by) == bool(self.verdict.explained_by)  # wrong stays wrong
                # A crash while building has no engine.
                and engine_family(verdict.engine) in ("", engine_family(self.verdict.engine))
            )
            self._tried[repr(state)] = next(same, case is not None)
        return self._tried[repr(state)]

    def _fails(self, changes: Settings) -> bool:
        return isinstance(self._try(self.state | changes), Verdict)

    def _what_matters(self, case: Case) -> tuple[dict[str, Any], list[str]]:
        needs: dict[str, Any] = {}
        words = []
        own = case.graph.dtype
        types = [name for name in dict.fromkeys((own, *USUAL_TYPES)) if name == own or self._fails({"dtype": name})]
        if not set(types) >= set(USUAL_TYPES):
            needs["dtype"] = types
            words.append(" or ".join(types))
        others = (name for name in ANY_RANK if layout_name(name, case.graph.rank) != case.layout)
        if not all(self._fails({"layout": name}) for name in others):
            needs["layout"] = next(
                (name for name in ANY_RANK if layout_name(name, case.graph.rank) == case.layout), case.layout
            )
            words.append(case.layout)
        for key, value in case.settings.items():
            name = last_part(key)
            is_mode = name == "mode"
            if not is_mode and (
                key in needs or key in ("dtype", "layout") or self._try(_without(self.state, key)) is not True
            ):
                continue
            if _NEUTRAL.get(name) is not None:
                needs[key] = {"not": _NEUTRAL[name]}
                words.append(f"{key} above {_NEUTRAL[name]}")
            elif name in ("strides", "layout", "fill", "offset"):
                port = key.rpartition(".")[0]
                if name == "strides":
                    needs[f"{port}.packed"] = case.graph.tensors[port].packed if port in case.graph.tensors else False
                elif name == "offset":
                    needs[key] = {"min": 1}
                elif name == "fill":
                    needs[key] = {"not": None}
                words.append(f"this {key}")
            elif value == "io":
                needs[key] = own
                words.append(f"{key} {own}")
            else:
                needs[key] = {"not": None} if value == "auto" or isinstance(value, list) else value
                words.append(f"with {key}" if value == "auto" else f"{key} {value}".lower())
        return needs, words


def _without(state: Settings, key: str) -> Settings:
    return {other: value for other, value in state.items() if other != key}


def _smaller(number: int, least: int) -> list[int]:
    # Whole tiles come before the steps of one, since many engines take nothing else.
    steps = (
        least,
        number // 2,
        number - max(number // 4, 1),
        (number - 1) // 8 * 8,
        number - 1 if number < 64 else least,
    )
    return [each for each in dict.fromkeys(steps) if least <= each < number]


def _simpler(state: Settings) -> Iterator[Settings]:
    """Candidates, the boldest first. Most are invalid, and those cost no run."""
    for node in reversed([key.removesuffix("op") for key in state if key.endswith(".op")]):
        yield {key: value for key, value in state.items() if not key.removeprefix(CONTROL).startswith(node)}
    for key in state:
        if not key.startswith(CONTROL):
            yield _without(state, key)
    spots = sorted(size_spots(state), key=lambda spot: -state[spot[0]][spot[1]])

    def size(spot: tuple[str, int]) -> int:
        return state[spot[0]][spot[1]]

    for spot in spots:
        equal = [other for other in spots if size(other) == size(spot)]
        pairs = [[spot, other] for other in equal if other[0] != spot[0]]
        for smaller in _smaller(size(spot), 1):
            for group in (equal, [other for other in equal if other[1] == spot[1]], *pairs, [spot]):
                yield with_entries(state, [(each, smaller) for each in group])
    for number, first in enumerate(spots):  # halving two keeps their ratio, as groups need
        for second in spots[number + 1 :]:
            if min(size(first), size(second)) > 1 and size(first) % 2 == size(second) % 2 == 0:
                yield with_entries(state, [(first, size(first) // 2), (second, size(second) // 2)])
    for key, value in state.items():
        least = _NEUTRAL.get(last_part(key))
        if least is not None and isinstance(value, int):
            yield from (state | {key: smaller} for smaller in _smaller(value, least))
        elif least is not None and isinstance(value, list):
            for axis, entry in enumerate(value):
                yield from (with_entries(state, [((key, axis), smaller)]) for smaller in _smaller(entry, least))
