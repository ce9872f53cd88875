"""Runs a failure again to find the data that show it, and then once more on a worker that records the calls."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from opmatrix.harness.errors import UserError
from opmatrix.harness.judging.arena import Arena
from opmatrix.harness.judging.data_kinds import REAL
from opmatrix.harness.judging.folded_arena import arena_for
from opmatrix.harness.judging.launches import Launches
from opmatrix.harness.judging.outputs import Result, Round
from opmatrix.harness.judging.plain_inputs import plain_image
from opmatrix.harness.judging.plans import Plans
from opmatrix.harness.judging.trials import TrialCache
from opmatrix.harness.model.arithmetic import declared_rounding
from opmatrix.harness.model.backend import Unavailable
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.verdict import Stopped
from opmatrix.harness.numerics.draw import DataKind
from opmatrix.harness.numerics.estimate import Estimate
from opmatrix.harness.repro.endings import VALUE_FAULTS
from opmatrix.harness.repro.row import Failure
from opmatrix.harness.repro.transcript import Recorded
from opmatrix.harness.worker.parent import Worker
from opmatrix.harness.worker.protocol import BackendInfo, Engine, Prepare

MOST_BYTES = 2**30  # of the data beside a script
MOST_COMPARED = 2**28  # output elements; a script compares them all at once, in float64


@dataclass
class Launch:
    """One case on one set of data."""

    case: Case
    engine: str
    arena: Arena
    image: Array  # the memory before it
    expected: dict[str, Estimate] = field(default_factory=dict)  # both are short, if the arena is folded
    is_earlier: bool = False  # it runs on the failing engine too, if it has that one
    stopped: Stopped | None = None  # as it was recorded

    @property
    def fill(self) -> int:
        return int(self.image[0])

    def sources(self, name: str) -> dict[int, Array]:
        """For each folded axis of a tensor, counted from the end: the index in the short tensor of each index."""
        repeats = self.arena.repeats(self.case.graph.tensors[name])
        return {
            axis: each.source(np.arange(each.length))
            for axis, each in enumerate(repeats, -len(repeats))
            if each.short_length < each.length
        }


@dataclass
class Recording:
    launches: list[Launch]  # the failing one last
    recorded: Recorded
    info: BackendInfo


def record(failure: Failure) -> Recording:
    trials = TrialCache(failure.seed)
    with np.errstate(all="ignore"), tempfile.TemporaryDirectory() as folder:
        launches = [replace(_any_launch(case, failure.engines, trials), is_earlier=True) for case in failure.earlier]
        with _recording_worker(failure, Path(folder)) as recorder:  # first, as it knows if the backend can be recorded
            info = recorder.start()
            launches.append(_failing_launch(failure, launches, trials))
            for launch in launches:
                launch.stopped = _run(Plans(recorder), launch)
        return Recording(launches, Recorded.read(Path(folder)), info)


@contextmanager
def _recording_worker(failure: Failure, folder: Path) -> Iterator[Worker]:
    module = find_spec("opmatrix.backends.recording.recorder")
    assert module is not None
    options = {"spec": failure.spec, "options": json.dumps(failure.worker.backend_options), "folder": str(folder)}
    recorder = f"{module.origin}:Recorder"
    with closing(Worker(recorder, replace(failure.worker, backend_options=options))) as worker:
        try:
            yield worker
        except Unavailable as error:
            cause = str(error).rpartition("cannot start: ")[2]
            raise UserError(f"cannot record {failure.row['backend']}: {cause}") from None


def _run(plans: Plans, launch: Launch) -> Stopped | None:
    prepared = plans.prepare(Prepare(launch.case.graph, "run", launch.engine))
    if prepared.stopped and prepared.stopped.kind == "no_engine" and launch.is_earlier:
        prepared = plans.prepare(Prepare(launch.case.graph, "run", "first"))
    if prepared.stopped:
        return prepared.stopped
    launched = plans.launch(prepared.engines[0], launch.arena, launch.image, (launch.fill, launch.fill), lambda: None)
    return launched if isinstance(launched, Stopped) else None


def _any_launch(case: Case, engine: str, trials: TrialCache, kind: DataKind = REAL) -> Launch:
    graph = case.graph
    arena = Arena.roomy(graph, case.control.graph) if case.control else arena_for(case)
    if arena.size > MOST_BYTES or sum(tensor.size for tensor in graph.outputs) > MOST_COMPARED:
        raise UserError(f"{case.id} is too large for a script and its data; try `opmatrix shrink` on it first")
    if not (case.control or "empty_batch" in graph.features):
        return Launch(case, engine, arena, Round(case, arena, trials, kind, False).image)
    image = plain_image(arena, graph, (case.control or case).graph, trials)
    sums = {} if case.control else {tensor.name: Estimate(np.zeros(tensor.shape)) for tensor in graph.outputs}
    return Launch(case, engine, arena, image, sums)


def _failing_launch(failure: Failure, earlier: list[Launch], trials: TrialCache) -> Launch:
    case, row = failure.case, failure.row
    launch = _any_launch(case, failure.engines, trials)
    if case.control or "empty_batch" in case.graph.features or row["stage"] != "run" or not row["engine"]:
        return launch
    with closing(Worker(failure.spec, failure.worker)) as worker:
        plans = Plans(worker)
        for each in earlier:
            _run(plans, each)
        prepared = plans.prepare(Prepare(case.graph, "run", launch.engine))
        if not prepared.engines:
            assert prepared.stopped
            raise UserError(f"{case.id} does not get as far as it did: {prepared.stopped.message}")
        engine = replace(prepared.engines[0], arithmetic=frozenset(filter(None, row["arithmetic"].split(","))))
        kind, result = _failing_data(Launches(case, launch.arena, plans, trials, False, False), engine, failure)
    launch = _any_launch(case, launch.engine, trials, kind)
    trial, declared = Round(case, launch.arena, trials, kind, False).trial, declared_rounding(engine.arithmetic)
    if result.outputs:
        launch.expected = {
            each.name: trial.nearest_answer(each, declared, result.outputs) for each in case.graph.outputs
        }
    else:
        launch.expected = {each.name: trial.expected(declared)[each.name] for each in case.graph.outputs}
    for name, values in () if kind.generated else case.values.items():
        stated = np.resize(values, launch.expected[name].value.shape)
        launch.expected[name] = Estimate(stated, launch.expected[name].error + 1e-6 * np.abs(stated))
    return launch


def _failing_data(launches: Launches, engine: Engine, failure: Failure) -> tuple[DataKind, Result]:
    row, declared = failure.row, declared_rounding(engine.arithmetic)

    def kinds() -> Iterator[DataKind]:
        yield from launches.first_kinds(declared)
        yield from launches.needs(declared).further

    for kind in kinds():
        result = launches.result(engine, kind)
        if row["tensor"] in result.mismatches if row["reason"] in VALUE_FAULTS else result.trouble:
            return kind, result
    raise UserError(f"{failure.case.id} does not fail here as it did in the run ({row['reason']})")
