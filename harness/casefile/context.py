"""What the entries of one case file share: its defaults, its sets, and the backends that it may name."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from opmatrix.harness import registry
from opmatrix.harness.casefile import matrix
from opmatrix.harness.casefile.files import id_prefix
from opmatrix.harness.casefile.matrix import Axis
from opmatrix.harness.casefile.reader import Map, Place
from opmatrix.harness.casefile.schema import CaseFile, validated
from opmatrix.harness.casefile.sets import find_set
from opmatrix.harness.errors import unknown


class FileContext:
    def __init__(self, document: Map, own_backends: Collection[str]) -> None:
        self.document, self.own_backends = document, own_backends
        self.file = validated(CaseFile, document)
        self.prefix = id_prefix(document.place.path)
        self.defaults: Map = document.get("defaults", Map())

    def axes(self, entries: Map | None) -> list[Axis]:
        return [self._axis(name, entries.places[name], entries[name]) for name in entries] if entries else []

    def _axis(self, name: str, place: Place, written: object) -> Axis:
        if not isinstance(written, Map) or not isinstance(written.get("use"), str):
            return matrix.read_axis(name, place, written)
        for key in written.keys() - {"use", "node"}:
            raise written.places[key].error(unknown("key", key, ("use", "node")))
        prefix = f"{written['node']}." if "node" in written else ""
        return replace(matrix.read_axis(name, *find_set(written["use"], place, self.document), prefix), place=place)

    def backends(self, names: list[str] | None, written: Map, key: str) -> tuple[str, ...] | None:
        if names is None:
            return None
        if not names:
            raise written.places[key].error(f"{key} names no backend")
        known = {*registry.installed("backends").names, *self.own_backends}
        names = [name.lower() if name.lower() in known else name for name in names]
        for name in names:
            if name not in known and not registry.is_file_spec(name):
                raise written.places[key].error(unknown("backend", name, known))
        return tuple(map(registry.backend_name, names))

    def refusal(self, written: Map) -> dict[str, dict[str, str]]:
        """The globs for any backend, under "", and those for each backend that has its own."""
        if not (given := written.get("refusal")):
            return {}
        own = [key for key, value in given.items() if isinstance(value, Map)]
        names = self.backends(own or None, written, "refusal") or ()
        common = [key for key in given if key not in own]
        return {"": _globs(given, common)} | {
            name: _globs(given[key], given[key]) for name, key in zip(names, own, strict=True)
        }


def _globs(written: Map, keys: Iterable[str]) -> dict[str, str]:
    for key in keys:
        if key not in ("code", "message"):
            raise written.places[key].error(unknown("key", key, ("code", "message")))
        if type(written[key]) not in (str, int):
            raise written.places[key].error(f"{key} must be text, in which * stands for anything")
    return {key: str(written[key]) for key in keys}
