"""An op's traits as the axes of a matrix: the cases that cross their classes, and the crossings that a case has."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from opmatrix.harness.casefile.crossings import Crossing, Point, covering_points, pick
from opmatrix.harness.casefile.exclusions import Exclusions
from opmatrix.harness.casefile.matrix import Axis, Row
from opmatrix.harness.casefile.reader import Map, Place, Seq
from opmatrix.harness.casefile.resolve import resolve_case
from opmatrix.harness.casefile.settings import node_settings
from opmatrix.harness.errors import SettingError
from opmatrix.harness.model.graph import Node
from opmatrix.harness.ops.generic_traits import generic_traits
from opmatrix.harness.ops.rules import why_broken
from opmatrix.harness.ops.trait import Change, Trait

Settings = dict[str, Any]

_NOWHERE = Place(Path(), 0)
_SIZES = re.compile(r"(.+)\[(-?[0-9]+)(:?)\]")


class Cover:
    """`given` names the op. If that states no traits, it is the problem to start from; otherwise, further settings."""

    def __init__(self, given: Mapping[str, Any], place: Place = _NOWHERE) -> None:
        """Raises `SettingError`."""
        if given.get("op") is None:
            raise SettingError("op", "`cover` needs an op")
        self._place, op = place, node_settings(given)[""].op
        if stated := op.traits():
            self.sample, self.traits, self._further = {**given, **stated.sample}, stated.traits, given
        else:
            self.sample, graph, self._further = dict(given), resolve_case(given), {}
            if graph.broken:
                raise SettingError("op", f"the problem to start from breaks {graph.broken} ({why_broken(graph)})")
            stated = generic_traits(given, graph.nodes[0])
            self.traits = [trait for trait in map(self._possible, stated.traits) if len(trait.classes) > 1]
        self.axes = [
            Axis(each.name, place, [Row(name, {}) for name in each.classes], True, each.usual) for each in self.traits
        ]
        self._never = stated.never

    def _possible(self, trait: Trait) -> Trait:
        """Without the examples that the op's rules forbid, nor the classes that then have none."""

        def is_possible(name: str, example: Change) -> bool:
            try:
                graph = resolve_case(changed(self.sample, [example]))
            except SettingError:
                return False
            return graph.broken is None and trait.of(graph.nodes[0]) == name

        possible = {name: [each for each in trait.examples(name) if is_possible(name, each)] for name in trait.classes}
        return trait._replace(classes={name: examples for name, examples in possible.items() if examples})

    def exclusions(self, written: Iterable[Map] | None = None) -> Exclusions:
        """The classes that cannot meet, and those that a case's `exclude` names."""
        entries = Seq(written or ())
        for never in self._never:
            entries.append(entry := Map(never))
            entry.places = dict.fromkeys(never, self._place)
        return Exclusions(entries, self.axes, {})

    def changes(self, point: Sequence[int], key: str) -> Iterator[Change]:
        """An example of each class, which the key picks."""
        for trait, axis, row in zip(self.traits, self.axes, point, strict=True):
            examples = trait.examples(axis.rows[row].label)
            yield examples[pick(len(examples), key + trait.name)]

    def settings(self, point: Point, strength: int) -> Settings:
        """Raises `SettingError` if a class would overrule one of the further settings."""
        # A point that both the pairs and the triples have takes other examples in each.
        settings = changed(self.sample, self.changes(point, f"{strength}{self.label(point)}"))
        for key, value in self._further.items():
            if settings[key] != value:
                raise SettingError(key, f"`cover` sets {key} itself; leave classes out with `exclude`")
        return settings

    def check_classes(self, point: Point, node: Node) -> None:
        """Raises `SettingError` unless the node is in the classes that its id names."""
        if missed := sorted(set(enumerate(point)) - set(self.classes_of(node))):
            name = self.names(tuple(missed))[0]
            raise SettingError("op", f"these settings take a case out of its class {name}; `exclude` that class")

    def label(self, point: Point) -> str:
        """It names the classes that are not their trait's first."""
        return "-".join(self.names(tuple((axis, row) for axis, row in enumerate(point) if row))) or "usual"

    def names(self, crossing: Crossing) -> list[str]:
        return [f"{self.axes[axis].name}:{self.axes[axis].rows[row].label}" for axis, row in crossing]

    def classes_of(self, node: Node) -> Crossing:
        """A trait is left out if the node is in none of its classes."""
        found = ((axis, trait.of(node), list(trait.classes)) for axis, trait in enumerate(self.traits))
        return tuple((axis, names.index(name)) for axis, name, names in found if name in names)

    def valid_crossings(self, strength: int) -> set[Crossing]:
        points = covering_points(self.axes, self.exclusions(), strength)
        return crossings_in((tuple(enumerate(point)) for point in points), strength)


def crossings_in(classes: Iterable[Crossing], strength: int) -> set[Crossing]:
    """The pairs or triples among the classes of each of some cases."""
    return {crossing for each in set(classes) for crossing in combinations(each, strength)}


def changed(settings: Mapping[str, Any], changes: Iterable[Change]) -> Settings:
    """Changes that depend on the problem, such as strides, come after the others."""
    result = dict(settings)
    for change in sorted(changes, key=callable):
        for key, value in (change(resolve_case(result).nodes[0]) if callable(change) else change).items():
            if sizes := _SIZES.fullmatch(key):
                shape, axis = list(result[sizes[1]]), int(sizes[2])
                for each in range(axis, len(shape)) if sizes[3] else [axis]:
                    shape[each] = value
                result[sizes[1]] = shape
            else:
                result[key] = value
    return result
