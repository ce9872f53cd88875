"""Turns case files into pytest items: one for each case and backend."""

import gc
import hashlib
import warnings
from collections.abc import Generator, Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any

import pytest

from opmatrix.harness.casefile.files import id_prefix
from opmatrix.harness.casefile.loader import load_cases, refuse_duplicates
from opmatrix.harness.casefile.selection import in_shard
from opmatrix.harness.errors import UserError, first_few
from opmatrix.harness.judging.trials import data_key, tensor_elements
from opmatrix.harness.model.case import Case
from opmatrix.harness.plugin.arguments import Arguments
from opmatrix.harness.plugin.options import Options
from opmatrix.harness.registry import backend_name
from opmatrix.harness.run.rows import Row

LARGE_ELEMENTS = 2**25


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, spec: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.case, self.spec = case, spec
        self.rows: list[Row] = []

    def runtest(self) -> None:
        self.config.pluginmanager.get_plugin("opmatrix-execution").run(self)  # type: ignore[union-attr]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.name


class CaseFile(pytest.File):
    def __init__(self, *, collection: "Collection", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.collection = collection

    def collect(self) -> Iterator[CaseItem]:
        options = self.collection.options
        try:
            cases = self.collection.cases_in(self.path)
        except UserError as error:
            raise self.CollectError(str(error)) from None
        for case in _sharing_data(cases):
            for spec in options.backends:
                backend = backend_name(spec)
                wanted = options.rerun is None or options.rerun.wants(case.id, backend)
                if wanted and case.runs_on(backend) and options.selection.admits(case, backend):
                    name = case.local_id + (f"@{backend}" if len(options.backends) > 1 else "")
                    item = CaseItem.from_parent(self, name=name, case=case, spec=spec)
                    for tag in case.tags:
                        item.add_marker(self.collection.mark(tag))
                    yield item


def _sharing_data(cases: list[Case]) -> list[Case]:
    """Written order, except that points which differ only in layout come together, to share one reference."""
    groups: dict[Any, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.id if case.step else (case.line, hash(data_key(case.graph))), []).append(case)
    return [case for group in groups.values() for case in group]


def twin_group(item: pytest.Item) -> object:
    """Twins go to one xdist worker, in order. Any other item is a group of its own."""
    return item.case.twin_key if isinstance(item, CaseItem) else item


def _ordered_for_xdist(items: list[pytest.Item]) -> list[pytest.Item]:
    groups: dict[object, list[pytest.Item]] = {}
    for item in items:
        groups.setdefault(twin_group(item), []).append(item)
    ordered, large = list(filterfalse(_is_large, groups.values())), list(filter(_is_large, groups.values()))
    # Left for last, or to one worker, large cases would keep the others waiting. The first quarter is dealt at once.
    for number, group in enumerate(large):
        ordered.insert(number * len(ordered) // (4 * len(large)), group)
    return [item for group in ordered for item in group]


def _is_large(group: list[pytest.Item]) -> bool:
    return isinstance(group[0], CaseItem) and tensor_elements(group[0].case.graph) > LARGE_ELEMENTS


class Collection:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self.config, self.options = config, options
        self.warnings: list[str] = []
        self.existing_ids: set[str] = set()
        self.plan: dict[str, Any] | None = None  # what the run is to do, once that is known
        self._collected: list[CaseItem] = []
        self._marks: dict[str, pytest.MarkDecorator] = {}
        self._by_id_prefix: dict[str, Path] = {}
        self._arguments = Arguments(config, options)

    def cases_in(self, path: Path) -> list[Case]:
        selection, names = self.options.selection, self.options.backend_names
        local_ids = self._arguments.ids_in(path, names)
        cases = load_cases(path, names) if self.options.rerun else selection.load(path, names, local_ids)
        if self.options.rerun:
            self.existing_ids.update(case.id for case in cases)
        if (twin := self._by_id_prefix.setdefault(id_prefix(path), path)) != path:
            refuse_duplicates(load_cases(twin, names) + cases)
        self._arguments.refuse_unknown_ids(path, cases, names)
        return selection.cases(cases, local_ids)

    def mark(self, tag: str) -> pytest.MarkDecorator:
        if tag not in self._marks:
            self.config.addinivalue_line("markers", f"{tag}: a tag in a case file")
            with warnings.catch_warnings(action="ignore"):
                self._marks[tag] = getattr(pytest.mark, tag)
        return self._marks[tag]

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        """Cases are many objects and no garbage, so in our own process the garbage collector leaves them alone."""
        if not self.options.standalone:
            return (yield)
        gc.disable()
        try:
            return (yield)
        finally:
            gc.freeze()
            gc.enable()

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return self._arguments.ignores(collection_path) if self.options.standalone else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> CaseFile | None:
        if not self._arguments.is_ours(file_path):
            return None
        # Inside a project, pytest's usual node ids can be given back to pytest.
        nodeid = id_prefix(file_path) if self.options.standalone else None
        return CaseFile.from_parent(parent, path=file_path, collection=self, nodeid=nodeid)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, CaseItem):
            self._collected.append(item)

    def _unused_arguments(self) -> list[str]:
        """What was named and selects no case. pytest's own -k and -m count as having selected it."""
        if self.options.rerun:
            return [] if self._arguments.named else self.options.rerun.warnings(self.existing_ids)
        if not (self._collected or self._arguments.named or self.options.standalone):
            return []  # a project's own tests, for which no backend need be looked for
        idle = self._arguments.idle(((item.path, item.case) for item in self._collected), self.options.backend_names)
        chosen = [(item.case, backend_name(item.spec)) for item in self._collected]
        unused = list(self.options.selection.unused(chosen))
        if not chosen and self.options.where:  # a part of it may well select some
            unused = [" --where ".join(self.options.where)]
        return [
            *([f"No case for this tier, backend and --where in {first_few(idle)}"] if idle else []),
            *(f"--where {text} selects no case" for text in unused),
        ]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        cases = [item for item in items if isinstance(item, CaseItem)]
        self.warnings = [] if session.testsfailed else self._unused_arguments()  # a file that did not load says why
        if not cases:
            return
        ids = sorted({item.case.id for item in cases})
        # A repro lists cases in the order that brings a failure about, which under xdist need not be their file's.
        places = self._arguments.places
        if len(cases) == len(items) and places.keys() >= set(ids):
            items[:] = sorted(cases, key=lambda item: places[item.case.id])
        if shard := self.options.shard:
            items[:] = [item for item in items if not isinstance(item, CaseItem) or in_shard(item.case, shard)]
        if self.options.is_xdist_worker:
            items[:] = _ordered_for_xdist(items)
        self.plan = {
            "selection": hashlib.sha256("\n".join(ids).encode()).hexdigest()[:16],
            "planned": sum(isinstance(item, CaseItem) for item in items),
            "warnings": self.warnings,
        }

    def pytest_report_collectionfinish(self) -> list[str]:
        return self.header() if self.plan else []

    def header(self) -> list[str]:
        return [f"backend: {spec}, because {why}" for spec, why in self.options.backends.items()]
