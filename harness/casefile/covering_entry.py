"""Expands an entry that has `cover`."""

from collections.abc import Iterator

from opmatrix.harness.casefile.context import FileContext
from opmatrix.harness.casefile.cover import Cover
from opmatrix.harness.casefile.crossings import STRENGTHS, Point
from opmatrix.harness.casefile.entry import Entry
from opmatrix.harness.casefile.exclusions import Exclusions
from opmatrix.harness.casefile.matrix import Layer, Written
from opmatrix.harness.casefile.reader import Map, Place
from opmatrix.harness.casefile.schema import CaseSpec
from opmatrix.harness.errors import SettingError, UserError
from opmatrix.harness.model.case import Case


class CoveringEntry(Entry):
    """Its op's traits are its axes, and it takes no settings from the file's defaults."""

    def __init__(self, context: FileContext, spec: CaseSpec, written: Map) -> None:
        super().__init__(context, spec, written)
        for key in written.keys() & {"matrix", "combine", "graph", "sequence", "control"}:
            raise written.places[key].error(f"a case with `cover` has no `{key}`; it crosses the classes of one op")
        given = {key: each.value for key, each in self.fixed.items()}
        try:
            self.cover = Cover(given, written.places["cover"])
        except SettingError as error:
            raise self._place_of(error.key).error(str(error)) from None
        self.axes, self.default_fixed, self.strength = self.cover.axes, {}, STRENGTHS[spec.cover or "pairs"]

    def _label(self, point: Point) -> str:
        return self.cover.label(point)

    def _exclusions(self, written: Map) -> Exclusions:
        return self.cover.exclusions(written.get("exclude"))

    def _settings(self, point: Point) -> Layer:
        try:
            settings = self.cover.settings(point, self.strength)
        except SettingError as error:
            raise self._mistake(error, point) from None
        return {key: Written(value, self._place_of(key)) for key, value in settings.items()}

    def expand(self, entries: dict[str, Entry]) -> Iterator[tuple[Point, Case]]:
        yield from super().expand(entries)
        for point, case in self.happy.items():
            try:
                self.cover.check_classes(point, case.graph.nodes[0])
            except SettingError as error:
                raise self._mistake(error, point) from None

    def _mistake(self, error: SettingError, point: Point) -> UserError:
        return self._place_of(error.key).error(f"{error} (in {self.spec.name}[{self._label(point)}])")

    def _place_of(self, key: str) -> Place:
        return self.fixed[key].place if key in self.fixed else self.written.places["cover"]
