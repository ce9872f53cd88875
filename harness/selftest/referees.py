"""Who says whether a kernel is wrong: our judge, or the tolerances that other suites use."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from opmatrix.harness.claims.claims import Claims, Declaration
from opmatrix.harness.judging.arena import Arena
from opmatrix.harness.judging.data_kinds import REAL
from opmatrix.harness.judging.judge import Judge
from opmatrix.harness.judging.plans import Plans
from opmatrix.harness.judging.rounds import JudgeOptions
from opmatrix.harness.judging.trials import TrialCache, elements
from opmatrix.harness.model import strided
from opmatrix.harness.model.backend import Backend
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Fill, Graph, Tensor
from opmatrix.harness.model.verdict import Stopped, Verdict
from opmatrix.harness.numerics.estimate import Estimate
from opmatrix.harness.ops.evaluation import declarations_for
from opmatrix.harness.worker.in_process import InProcess
from opmatrix.harness.worker.protocol import Prepare

OURS = "opmatrix"
EXPLAINED = "explained"  # it failed with the right `explained_by`, which is empty unless the fault only loses precision
ALL_DECLARED = "all_declared"  # it failed though the engine declared all that could explain a failure
OUR_RULES = (OURS, EXPLAINED, ALL_DECLARED)

# rtol and atol by the output's type, as in `torch.testing.assert_close`. Other types must be equal.
ASSERT_CLOSE = {"fp64": (1e-7, 1e-7), "fp32": (1.3e-6, 1e-5), "fp16": (1e-3, 1e-5), "bf16": (1.6e-2, 1e-5)}
PEERS: dict[str, Callable[[str], tuple[float, float]]] = {
    "assert_close": lambda dtype: ASSERT_CLOSE.get(dtype, (0, 0)),
    "1e-2": lambda dtype: (1e-2, 1e-2) if DTYPES[dtype].is_float else (0, 0),
}
_PLAIN_FEATURES = {"expanded_inputs", "no_scale_or_bias", "mixed_ranks"}
_SAVED_PORTS = ("mean", "o", "stats")  # these have both signs, but must agree with other inputs


@dataclass
class Opinion:
    objections: dict[str, str] = field(default_factory=dict)  # by rule, what it found wrong
    checked: bool = True  # False after an error, or a skip that compared nothing
    too_large: bool = False  # for this machine's memory
    error: str = ""
    ratio: float = 0.0  # the worst error over its bound
    explanations: set[str] = field(default_factory=set)  # the `explained_by` of each failure

    def passes(self, rule: str) -> bool:
        return self.checked and (OURS if rule == EXPLAINED else rule) not in self.objections


Examiner = Callable[[Case], Opinion]


class Referee(Protocol):
    rules: tuple[str, ...]

    def examiner(self, backend: Backend) -> Examiner: ...


class OurJudge:
    rules: tuple[str, ...] = (OURS, EXPLAINED)

    def __init__(self, backend_name: str, seed: int) -> None:
        self.options = JudgeOptions(TrialCache(seed), backend_name, engines="all")

    def examiner(self, backend: Backend) -> Examiner:
        judge = Judge(InProcess(backend), Claims(supports=({},)), self.options)
        return lambda case: _opinion(OURS, judge.verdicts(case))


class AllDeclared(OurJudge):
    """Our judge, for an engine that declares all the arithmetic that could explain a wrong value of the case."""

    rules: tuple[str, ...] = (ALL_DECLARED,)

    def examiner(self, backend: Backend) -> Examiner:
        worker = InProcess(backend)

        def examine(case: Case) -> Opinion:
            names = frozenset() if case.invalid else declarations_for(case.graph)
            claims = Claims(supports=({},), declares=(Declaration({}, names),))
            return _opinion(ALL_DECLARED, Judge(worker, claims, self.options).verdicts(case))

        return examine


def _opinion(rule: str, verdicts: list[Verdict]) -> Opinion:
    opinion = Opinion()
    for verdict in verdicts:
        opinion.checked &= verdict.outcome in ("pass", "fail") or verdict.reason == "unchecked"
        opinion.too_large |= verdict.reason == "too_large"
        opinion.ratio = max(opinion.ratio, verdict.error_ratio or 0.0)
        if verdict.outcome == "fail":
            opinion.objections[rule] = f"{verdict.reason}: {verdict.message}"
            opinion.explanations.add(verdict.explained_by)
        elif verdict.outcome == "error":
            opinion.error = verdict.message
    return opinion


@dataclass
class _PlainProblem:
    case: Case
    arena: Arena
    image: Array
    answers: dict[str, Estimate]
    rounded: dict[str, Array]


class Tolerances:
    """One launch on uniform data, into zeroed outputs, compared with the rounded float64 answer."""

    rules = tuple(PEERS)

    def __init__(self, backend_name: str, seed: int) -> None:
        self.ours, self.trials = OurJudge(backend_name, seed), TrialCache(seed)
        self._latest: _PlainProblem | None = None

    def examiner(self, backend: Backend) -> Examiner:
        plans, ask_ours = Plans(InProcess(backend)), self.ours.examiner(backend)

        def as_ours(case: Case) -> Opinion:
            opinion = ask_ours(case)
            found = opinion.objections.get(OURS)
            return replace(opinion, objections=dict.fromkeys(PEERS, found) if found else {})

        def examine(case: Case) -> Opinion:
            # Any suite can assert a refusal or a fact, so these rules get our verdict on those.
            if case.expect(self.ours.options.backend) != "happy" or case.until != "run" or case.facts:
                return as_ours(case)
            if not case.graph.features <= _PLAIN_FEATURES:  # and on what one plain launch cannot do
                return as_ours(case)
            if max(elements(case.graph), *(x.span for x in case.graph.tensors.values())) > 2**25:  # too much to hold
                return Opinion(checked=False)
            with np.errstate(all="ignore"):
                return self._launch_and_compare(plans, case)

        return examine

    def _launch_and_compare(self, plans: Plans, case: Case) -> Opinion:
        prepared = plans.prepare(Prepare(case.graph, "run", "all"))
        if prepared.stopped:
            return _stopped(prepared.stopped)
        problem, opinion = self._problem(case), Opinion()
        for engine in prepared.engines:
            launched = plans.launch(engine, problem.arena, problem.image, (0, 0), lambda: None)
            if isinstance(launched, Stopped):
                return _stopped(launched)
            after, outputs = launched.memory, case.graph.outputs
            got = {x.name: strided.read(problem.arena.at(after, x), x).astype(np.float64) for x in outputs}
            for tensor in outputs:
                # A suite follows its own kernels' tie-breaks and block scales, so these count as right here too.
                choose = problem.answers[tensor.name].choose
                own = {_port(x): got[x.name] for x in outputs if _owner(x) == _owner(tensor)}
                expected = _rounded(choose(own), tensor) if choose else problem.rounded[tensor.name]
                if (undefined := problem.answers[tensor.name].undefined) is not None:
                    expected = np.where(undefined, got[tensor.name], expected)
                for rule, tolerances in PEERS.items():
                    if not is_close(got[tensor.name], expected, *tolerances(tensor.dtype)):
                        opinion.objections[rule] = f"{tensor.name} is not close"
        return opinion

    def _problem(self, case: Case) -> _PlainProblem:
        if self._latest is None or self._latest.case is not case:
            graph = case.graph
            trial, arena = self.trials.trial(self._uniform(graph), REAL), Arena(graph.inputs, graph.outputs)
            image = np.zeros(arena.size, np.uint8)
            for tensor in graph.inputs:
                strided.write(arena.at(image, tensor), tensor, trial.inputs[tensor.name])
            answers = trial.expected()
            rounded = {tensor.name: _rounded(answers[tensor.name], tensor) for tensor in graph.outputs}
            self._latest = _PlainProblem(case, arena, image, answers, rounded)
        return self._latest

    def _uniform(self, graph: Graph) -> Graph:
        """With inputs in (-1, 1), except those that the op needs to be of one sign, whole, or saved by a forward op."""
        own = self.trials.trial(_refilled(graph, lambda tensor: None), REAL).inputs

        def fill(tensor: Tensor) -> Fill | None:
            if tensor.name not in own or _port(tensor) in _SAVED_PORTS:
                return None
            values = own[tensor.name]
            free = DTYPES[tensor.dtype].is_float and (values < 0).any() and (values > 0).any()
            return Fill("uniform", (-1.0, 1.0)) if free else None

        return _refilled(graph, fill)


def is_close(got: Array, expected: Array, rtol: float, atol: float) -> bool:
    if np.isfinite(expected).all():  # several times quicker
        return bool((np.abs(got - expected) <= atol + rtol * np.abs(expected)).all())
    return np.allclose(got, expected, rtol, atol, equal_nan=True)


def _owner(tensor: Tensor) -> str:
    return tensor.name.rpartition(".")[0]


def _port(tensor: Tensor) -> str:
    return tensor.name.rpartition(".")[2]


def _rounded(answer: Estimate, tensor: Tensor) -> Array:
    return DTYPES[tensor.dtype].cast(answer.value).astype(np.float64)


def _stopped(stopped: Stopped) -> Opinion:
    if stopped.kind == "refused":
        return Opinion(dict.fromkeys(PEERS, "refused"))
    return Opinion(checked=False, error=stopped.message if stopped.kind == "harness" else "")


def _refilled(graph: Graph, fill: Callable[[Tensor], Fill | None]) -> Graph:
    tensors = {name: replace(tensor, fill=fill(tensor)) for name, tensor in graph.tensors.items()}
    nodes = (replace(node, inputs={port: tensors[x.name] for port, x in node.inputs.items()}) for node in graph.nodes)
    return replace(graph, nodes=tuple(nodes), tensors=tensors)
