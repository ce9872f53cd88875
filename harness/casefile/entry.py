"""Expands one entry of a case file: the points of its matrix, their unhappy variants, or the steps of a sequence."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from opmatrix.harness.casefile import limits, matrix
from opmatrix.harness.casefile.checks import read_check
from opmatrix.harness.casefile.context import FileContext
from opmatrix.harness.casefile.crossings import Point
from opmatrix.harness.casefile.environment import read_env
from opmatrix.harness.casefile.exclusions import Exclusions
from opmatrix.harness.casefile.matrix import Axis, Layer, Written, layer
from opmatrix.harness.casefile.points import list_points
from opmatrix.harness.casefile.reader import Map, Place
from opmatrix.harness.casefile.resolve import resolve_case
from opmatrix.harness.casefile.schema import TIERS, CaseSpec, Unhappy
from opmatrix.harness.casefile.sequences import entry_names, is_named, steps_of
from opmatrix.harness.errors import SettingError, UserError, unknown
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.graph import Graph
from opmatrix.harness.ops import OPS
from opmatrix.harness.ops.rules import RULES, why_broken

_CONTROL_CHARACTER = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\u2028\\u2029]")
_TAG = re.compile(r"[^\W\d_][\w.-]*")
# pytest gives these marks a meaning; as tags they would skip or excuse a case.
_RESERVED_TAGS = ("skip", "skipif", "xfail", "parametrize", "parameterize", "usefixtures", "filterwarnings", "timeout")
_NOT_IN_A_SEQUENCE = {
    "op",
    "graph",
    "with",
    "check",
    "unhappy",
    "invalid",
    "unsupported",
    "refusal",
    "control",
    "until",
    "repeat",
}
_UNRESOLVED = Graph((), {}, (), (), "", "", "")


def _tags(tags: list[str], written: Map) -> tuple[str, ...]:
    for tag in tags:
        if not _TAG.fullmatch(tag) or tag in _RESERVED_TAGS:
            raise written.places["tags"].error(f"{tag!r} cannot be a tag: use a word that pytest gives no meaning")
    return tuple(tags)


def _add_once(level: Layer, added: Layer) -> None:
    for key, written in added.items():
        if key in level:
            raise written.place.error(f"{key} is set twice; it is also set at {level[key].place}")
    level.update(added)


def _set_once(fixed: Layer, axes: Sequence[Axis]) -> None:
    seen = dict(fixed)
    for axis in axes:
        _add_once(seen, {key: written for row in axis.rows for key, written in row.settings.items()})


class Entry:
    def __init__(self, context: FileContext, spec: CaseSpec, written: Map) -> None:
        self.context, self.spec, self.written = context, spec, written
        self.fixed = self._fixed()
        self.default_fixed = layer(context.defaults.get("with"))
        own_axes, default_axes = context.axes(written.get("matrix")), context.axes(context.defaults.get("matrix"))
        _set_once(self.fixed, own_axes)
        _set_once(self.default_fixed, default_axes)
        taken = {*self.fixed, *(axis.name for axis in own_axes)}
        for axis in own_axes:
            taken |= set.intersection(*(set(row.settings) for row in axis.rows))
        self.axes = [axis for axis in default_axes if axis.name not in taken]
        self.first_own_axis = len(self.axes)
        self.axes += own_axes
        if len(self.axes) > limits.AXES:
            raise written.place.error(f"the matrix has more than the limit of {limits.AXES} axes")
        self.happy: dict[Point, Case] = {}
        self.cases: list[tuple[Point, Case]] = []

    def _fixed(self) -> Layer:
        written, fixed = self.written, dict[str, Written]()
        if self.spec.op is not None:
            fixed["op"] = Written(self.spec.op.lower(), written.places["op"])
        for name, node in (written.get("graph") or {}).items():
            if "." in name or name == "descriptor":
                raise written["graph"].places[name].error(f"{name!r} cannot name a node: it has a dot or is reserved")
            _add_once(fixed, layer(node, f"{name}."))
        _add_once(fixed, layer(written.get("with")))
        return fixed

    def may_be_in(self, tier: str) -> bool:
        named = {self._own_tier(), *(row.tier for axis in self.axes for row in axis.rows)}
        return not named.isdisjoint(TIERS[: TIERS.index(tier) + 1])

    def _own_tier(self) -> str:
        return self.spec.tier or self.context.file.defaults.tier or TIERS[0]

    def may_have(self, ops: set[str]) -> bool:
        changes = [layer(each.get("with")) for each in self.written.get("unhappy", ())]
        layers = [self.default_fixed, self.fixed, *changes, *(row.settings for axis in self.axes for row in axis.rows)]
        named = {str(each.value) for level in layers for key, each in level.items() if key.rpartition(".")[2] == "op"}
        # A missing or misspelt op is still reported.
        return not named or not named <= OPS.keys() - ops

    def expand(self, entries: dict[str, "Entry"]) -> Iterator[tuple[Point, Case]]:
        if self.spec.sequence:
            return self._steps(entries)
        return self._happy_and_variants() if self.spec.control is None else self._with_control(entries)

    def _happy_and_variants(self) -> Iterator[tuple[Point, Case]]:
        if self.spec.invalid or self.spec.unsupported or self.spec.refusal:
            raise self.written.place.error("a case that is unhappy as a whole names its happy twin: `control: CASE`")
        for point, case, settings in self._points():
            case.graph = self._graph(case, settings, self.written)
            self._read_check(case, point)
            self.happy[point] = case
            yield point, case
        for spec, written in zip(self.spec.unhappy, self.written.get("unhappy", ()), strict=True):
            yield from self._variants(spec, written)

    def _with_control(self, entries: dict[str, "Entry"]) -> Iterator[tuple[Point, Case]]:
        place = self.written.places["control"]
        happy = {name: entry for name, entry in entries.items() if entry.happy}
        if self.spec.control not in happy:
            raise place.error(unknown("happy case", self.spec.control, happy))
        if self.spec.unhappy:
            raise self.written.places["unhappy"].error("a case that is unhappy as a whole has no unhappy entries")
        twin = happy[self.spec.control]
        shared = self._axes_shared_with(twin)
        controls = {twin.labels(point, shared): case for point, case in reversed(twin.happy.items())}
        expectation = self._expectation(self.spec, self.written)
        for point, case, settings in self._points():
            case.invalid, case.unsupported, case.refusal = expectation
            case.control = controls.get(self.labels(point, shared)) or next(iter(twin.happy.values()))
            case.graph = self._graph(case, settings, self.written)
            self._read_check(case, point)
            yield point, case

    def _steps(self, entries: dict[str, "Entry"]) -> Iterator[tuple[Point, Case]]:
        for key in self.written.keys() & _NOT_IN_A_SEQUENCE:
            raise self.written.places[key].error(f"a sequence has no `{key}`; set it on the cases that it names")
        steps = list(zip(self.spec.sequence, self.written["sequence"].places, strict=True))
        pickers = [self._picker(reference, place, entries) for reference, place in steps]
        swept = {
            axis.name
            for step in self.spec.sequence
            for name in entry_names(step)
            if name in entries
            for axis in entries[name].axes
        }
        for axis in self.axes[self.first_own_axis :]:
            if axis.name not in swept:
                raise axis.place.error(f"no step has the axis {axis.name}; a sequence's matrix only picks their points")
        for point, whole, _ in self._points():
            ids = [self._id(point, f"step{number}") for number in range(1, len(steps) + 1)]
            yield from ((point, step) for step in steps_of(whole, [pick(point) for pick in pickers], ids))

    def _picker(self, reference: str, place: Place, entries: dict[str, "Entry"]) -> Callable[[Point], Case]:
        """A step is the point of the named case that agrees with the sequence's on every axis that the case has."""
        others = {name: entry for name, entry in entries.items() if not entry.spec.sequence}
        entry = next((others[name] for name in entry_names(reference) if name in others), None)
        named = [(point, case) for point, case in entry.cases if is_named(case, reference)] if entry else []
        if entry is None or not named:
            known = [case.local_id for _, case in entry.cases] if entry else others
            raise place.error(unknown("case", reference, known))
        shared = self._axes_shared_with(entry) if named[1:] else []
        by_labels = {entry.labels(point, shared): case for point, case in named}
        if len(by_labels) < len(named):
            raise place.error(f"{reference} has several points; name one, as in {named[0][1].local_id}")

        def pick(point: Point) -> Case:
            if (labels := self.labels(point, shared)) not in by_labels:
                raise place.error(f"{reference} has no point with {'-'.join(labels)}")
            return by_labels[labels]

        return pick

    def _axes_shared_with(self, other: "Entry") -> list[str]:
        return [axis.name for axis in self.axes if any(axis.name == each.name for each in other.axes)]

    def labels(self, point: Point, names: Sequence[str]) -> tuple[str, ...]:
        by_axis = {axis.name: axis.rows[row].label for axis, row in zip(self.axes, point, strict=True)}
        return tuple(by_axis[name] for name in names)

    def _label(self, point: Point) -> str:
        return "-".join([axis.rows[row].label for axis, row in zip(self.axes, point, strict=True)])

    def _exclusions(self, written: Map) -> Exclusions:
        return Exclusions(written.get("exclude"), self.axes, self.default_fixed | self.fixed)

    def _id(self, point: Point, variant: str = "") -> str:
        name = self.spec.name + (f".{variant}" if variant else "") + (f"[{self._label(point)}]" if point else "")
        if _CONTROL_CHARACTER.search(name):
            raise self.written.place.error(f"the id {name[:80]!r} holds a line break or another control character")
        return f"{self.context.prefix}::{name}"

    def _settings(self, point: Point) -> Layer:
        layers = [axis.rows[row].settings for axis, row in zip(self.axes, point, strict=True)]
        layers.insert(self.first_own_axis, self.fixed)
        merged = dict(self.default_fixed)
        for each in layers:
            merged.update(each)
        return merged

    def _points(self) -> Iterator[tuple[Point, Case, Layer]]:
        spec, written, defaults = self.spec, self.written, self.context.file.defaults
        points = list_points(self.axes, self._exclusions(written), spec.cover or spec.combine)
        if not points:
            raise written.places["exclude"].error("exclude leaves no point of the matrix")
        common = {
            "path": written.place.path,
            "line": written.place.line,
            "tags": _tags(defaults.tags, self.context.defaults) + _tags(spec.tags, written),
            "until": spec.until,
            "repeat": spec.repeat,
            "backends": self.context.backends(spec.backends, written, "backends"),
            "env": read_env(written.get("env")),
            "description": spec.description,
            "source": tuple(spec.source),
        }
        for point in points:
            settings = self._settings(point)
            tiers = [tier for axis, row in zip(self.axes, point, strict=True) if (tier := axis.rows[row].tier)]
            tier = max(tiers, key=TIERS.index) if tiers else self._own_tier()
            values = {key: each.value for key, each in settings.items()}
            yield point, Case(self._id(point), spec.name, values, _UNRESOLVED, tier=tier, **common), settings  # type: ignore[arg-type]

    def _variants(self, spec: Unhappy, written: Map) -> Iterator[tuple[Point, Case]]:
        changes = layer(written.get("with"))
        if not changes:
            raise written.place.error("an unhappy entry changes something under `with`")
        invalid, unsupported, refusal = self._expectation(spec, written)
        backends = self.context.backends(spec.backends, written, "backends")
        exclusions = self._exclusions(written)
        points = [point for point in self.happy if not exclusions.drops(point)]
        if not points:
            raise written.places["exclude"].error("exclude leaves no point of the matrix")
        for point in points:
            control = self.happy[point]
            case = replace(
                control,
                id=self._id(point, spec.name),
                settings=control.settings | {key: each.value for key, each in changes.items()},
                line=written.place.line,
                variant=spec.name,
                tier=max(spec.tier or control.tier, control.tier, key=TIERS.index),
                tags=control.tags + _tags(spec.tags, written),
                backends=backends or control.backends,
                description=spec.description or control.description,
                source=tuple(spec.source) or control.source,
                facts={},
                values={},
                invalid=invalid,
                unsupported=unsupported,
                refusal=refusal,
                control=control,
            )
            case.graph = self._graph(case, self._settings(point) | changes, written)
            yield point, case

    def _expectation(
        self, spec: Unhappy, written: Map
    ) -> tuple[str | None, tuple[str, ...], dict[str, dict[str, str]]]:
        if (spec.invalid is None) == (spec.unsupported is None):
            raise written.place.error("an unhappy case has either `invalid: RULE` or `unsupported: [BACKENDS]`")
        if spec.invalid is not None and spec.invalid.lower() not in RULES:
            raise written.places["invalid"].error(unknown("rule", spec.invalid, RULES))
        unsupported = self.context.backends(spec.unsupported, written, "unsupported") or ()
        return spec.invalid and spec.invalid.lower(), unsupported, self.context.refusal(written)

    def _graph(self, case: Case, settings: Layer, written: Map) -> Graph:
        try:
            graph = resolve_case(case.settings, case.control.graph if case.control else None, case.invalid)
        except SettingError as error:
            raise _located(error, settings, case) from None
        if graph.broken == case.invalid:
            return replace(graph, features=graph.features | {"repeat"}) if case.repeat > 1 else graph
        place = written.places.get("invalid", written.place)
        if graph.broken is None:
            raise place.error(f"{case.local_id} is valid, so it does not break {case.invalid}")
        broken = f"{graph.broken} ({why_broken(graph)})"
        if case.invalid:
            raise place.error(f"the first rule that {case.local_id} breaks is {broken}, not {case.invalid}")
        raise place.error(f"{case.local_id} must be valid, but it breaks {broken}")

    def _read_check(self, case: Case, point: Point) -> None:
        check = matrix.checks(self.written.get("check"))
        for axis, row in zip(self.axes, point, strict=True):
            _add_once(check, axis.rows[row].check)
        if not check:
            return
        place = next(iter(check.values())).place
        if case.invalid:
            raise place.error("an invalid graph has no facts to check")
        try:
            case.facts, case.values = read_check({key: each.value for key, each in check.items()}, case.graph)
        except SettingError as error:
            raise _located(error, check, case) from None
        if case.values and case.until != "run":
            raise place.error(f"values cannot be checked in a case that stops at {case.until}")


def _located(error: SettingError, settings: Layer, case: Case) -> UserError:
    place = settings[error.key].place if error.key in settings else Place(case.path, case.line)
    return place.error(f"{error} (in {case.local_id if place.path == case.path else case.id})")
