"""Runs cases on the chosen backends: it picks each case's worker, and has it judged."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from opmatrix.harness.claims.claims import Claims, load_claims
from opmatrix.harness.judging.history import History
from opmatrix.harness.judging.judge import Judge, first_request
from opmatrix.harness.judging.rounds import JudgeOptions
from opmatrix.harness.judging.trials import TrialCache
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.vocabulary import FAILING
from opmatrix.harness.registry import backend_name
from opmatrix.harness.run.options import RunOptions
from opmatrix.harness.run.rows import Row, RowMaker
from opmatrix.harness.worker.machine import own_cores, thread_limits, tune_for_references
from opmatrix.harness.worker.parent import Worker
from opmatrix.harness.worker.pool import Pool

SPARES = 2  # with one, cases that compile and cases that do not often alternate, and nothing overlaps
LOOKAHEAD = 24  # upcoming cases in which each spare looks for its next one


class PoolJudges:
    """A backend's workers, each with its judge."""

    def __init__(self, pool: Pool, claims: Claims, options: JudgeOptions) -> None:
        self.pool, self.options = pool, options
        self.judges = {worker: Judge(worker, claims, options) for worker in pool.workers}
        self.history = History(pool.aside, Judge(pool.aside, claims, options))

    def judge_for(self, case: Case, upcoming: Iterable[Case]) -> Judge:
        if len(self.pool.workers) == 1:
            return self.judges[self.pool.workers[0]]
        worker = self.pool.worker_for(case.twin_key)
        judge = self.judges[worker]
        ahead = (other for other in islice(upcoming, LOOKAHEAD) if _can_build_early(other, judge))
        worker.start()  # first, in case the GPU has room for no other
        self.pool.build_ahead(worker, ((other.twin_key, first_request(other, self.options)) for other in ahead))
        return judge

    def start_next(self, upcoming: Iterable[Case]) -> None:
        """A worker without spares builds its next case while the rows of this one are reported."""
        worker, *spares = self.pool.workers
        if not spares and worker.is_running:
            for case in islice(upcoming, 1):
                if _can_build_early(case, self.judges[worker]):
                    worker.send_early(first_request(case, self.options))


def _can_build_early(case: Case, judge: Judge) -> bool:
    return not (case.env or case.step or judge.avoids(case))


class Runner:
    """Keeps the workers of each backend, and more for the latest `env`."""

    def __init__(self, options: RunOptions) -> None:
        self.options = options
        self.late_crashes: list[str] = []  # they belong to no row
        self._rows = RowMaker(options)
        self._pools: dict[tuple[str, bool], Pool] = {}
        self._judges: dict[Pool, PoolJudges] = {}
        self._claims: dict[str, Claims] = {}

    def worker(self, spec: str) -> Worker:
        return self._pool(spec, {}).workers[0]

    def claims(self, spec: str) -> Claims:
        if spec not in self._claims:
            path = self.worker(spec).start().claims if self.options.claims is None else Path(self.options.claims)
            self._claims[spec] = Claims() if path is None or path == Path("none") else load_claims(path)
        return self._claims[spec]

    def judge(self, case: Case, spec: str, upcoming: Iterable[Case] = ()) -> Judge:
        """`upcoming` are the cases that this process will give this backend next."""
        pool = self._pool(spec, case.env)
        if pool not in self._judges:
            pool.add_spares(0 if case.env else self._spares(spec))
            run = self.options
            options = JudgeOptions(self._trials, backend_name(spec), run.engines, run.dump, run.sharers, run.declare)
            self._judges[pool] = PoolJudges(pool, self.claims(spec), options)
        return self._judges[pool].judge_for(case, upcoming)

    def rows(self, case: Case, spec: str, upcoming: Iterable[Case] = ()) -> list[Row]:
        judge = self.judge(case, spec, upcoming)
        earlier, count = judge.worker.cases, len(judge.worker.cases)
        verdicts = judge.verdicts(case)
        judges = self._judges[self._pool(spec, case.env)]
        if not any(verdict.outcome in FAILING for verdict in verdicts):
            judges.start_next(() if case.env else upcoming)
            return self._rows.rows(case, spec, verdicts, (), "")
        found = judges.history.recheck(case, verdicts, earlier[:count])
        if found.late_crash:
            self.late_crashes.append(
                f"{backend_name(spec)} crashed late, after {found.needs[-1].id} had its verdict:"
                f" {found.late_crash.message.splitlines()[0]}.\nagain: {self._rows.repro([*found.needs, case], spec)}"
            )
        return self._rows.rows(case, spec, found.verdicts, found.needs, judge.plans.native_repro(case.graph))

    def close(self) -> None:
        self._judges.clear()
        while self._pools:
            self._pools.popitem()[1].close()

    @cached_property
    def _trials(self) -> TrialCache:
        tune_for_references(self.options.sharers)  # not sooner: this may be a project's pytest that runs no case
        return TrialCache(self.options.seed)

    @cached_property
    def _thread_limits(self) -> dict[str, str]:
        return thread_limits(self.options.sharers)

    def _pool(self, spec: str, env: Mapping[str, str]) -> Pool:
        key, whole_env = (spec, bool(env)), {**self._thread_limits, **env}
        if key in self._pools and self._pools[key].options.env != whole_env:
            self._judges.pop(self._pools[key], None)
            self._pools.pop(key).close()
        if key not in self._pools:
            self._pools[key] = Pool(spec, replace(self.options.worker, env=whole_env))
        return self._pools[key]

    def _spares(self, spec: str) -> int:
        if self.options.build_ahead is not None:
            return self.options.build_ahead
        info = self.worker(spec).start()
        return SPARES if info.kind == "gpu" and info.builds and own_cores(self.options.sharers) > 1 else 0
