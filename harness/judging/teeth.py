"""Whether a check has teeth: whether it would fail an output of zeros, and one that is a quarter too large.

The bound answers this without a launch. Where the answer is no, this module looks for data on which it is yes.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from opmatrix.harness.judging.data_kinds import REDRAWN, generated_kinds, has_fills, sharper_kinds
from opmatrix.harness.judging.trials import Trial
from opmatrix.harness.model.dtypes import DTYPES, Array, DType
from opmatrix.harness.model.graph import Graph, Tensor
from opmatrix.harness.numerics.compare import compare
from opmatrix.harness.numerics.draw import DataKind
from opmatrix.harness.numerics.estimate import Estimate

# Under 1.25, so that a kernel's own error cannot bring a result that is a quarter too large back inside the bound.
LARGER = 1.2
SAMPLE = 256  # about so many elements, from all over an output, are looked at first; they nearly always settle it
FEW_ELEMENTS = 256  # an output this small may be all zeros by chance


class Probe(NamedTuple):
    """A wrong output that a check must not pass."""

    tensor: str
    fault: Literal["zeros", "larger"]


@dataclass(frozen=True)
class Teeth:
    """A probe is in neither set while it has been a right answer on all the data."""

    caught: frozenset[Probe] = frozenset()
    missed: frozenset[Probe] = frozenset()

    def __or__(self, other: "Teeth") -> "Teeth":
        caught = self.caught | other.caught
        return Teeth(caught, (self.missed | other.missed) - caught)

    def catches_all(self, graph: Graph) -> bool:
        return len(self.caught) == 2 * len(graph.outputs)


class Needs(NamedTuple):
    further: Sequence[DataKind] = ()  # the data to launch after the usual kinds
    missed: frozenset[Probe] = frozenset()  # what even these would pass


def teeth_of(trial: Trial, declared: frozenset[str]) -> Teeth:
    if not trial.is_sound:
        return Teeth()
    answers = trial.expected(declared)
    caught, missed = set[Probe](), set[Probe]()
    for tensor in trial.graph.outputs:
        dtype, expected = DTYPES[tensor.dtype], answers[tensor.name]
        probes = (Probe(tensor.name, "zeros"), Probe(tensor.name, "larger"))
        if _plainly_tight(expected, dtype):
            caught.update(probes)
            continue
        if expected.undefined is not None and expected.undefined.all():
            missed.update(probes)
            continue
        for probe in probes:
            got = np.zeros(tensor.shape, dtype.numpy) if probe.fault == "zeros" else dtype.cast(LARGER * expected.value)
            nearest = trial.nearest_answer(tensor, declared, _outputs_with(trial, tensor, got, answers))
            # A bound that overflowed to NaN allows nothing, but that is no sign of a tight one.
            nearest = replace(nearest, error=np.fmin(nearest.error, np.inf))
            looks = [(_some(got), _sample(nearest))] if got.size > 2 * SAMPLE else []
            looks.append((got, nearest))
            if any(_fails(*look, dtype) for look in looks):
                caught.add(probe)
            elif any(_is_wrong(*look, dtype) for look in looks):
                missed.add(probe)
    return Teeth(frozenset(caught), frozenset(missed))


def data_with_teeth(graph: Graph, usual: Sequence[DataKind], teeth_on: Callable[[DataKind], Teeth]) -> Needs:
    teeth = Teeth()
    for kind in usual:
        teeth |= teeth_on(kind)
        if teeth.catches_all(graph):
            return Needs()

    # Both of them, as for a case without a fill: each finds faults that the other does not.
    further = [kind for kind in generated_kinds(graph, usual) if teeth.missed and teeth_on(kind).caught]
    for kind in further:
        teeth |= teeth_on(kind)

    def look_for(wanted: frozenset[Probe], kinds: Iterable[DataKind]) -> frozenset[Probe]:
        for kind in kinds:
            if wanted and wanted & (caught := teeth_on(kind).caught):
                further.append(kind)
                wanted -= caught
        return wanted

    if not has_fills(graph):
        small = frozenset(Probe(tensor.name, "zeros") for tensor in graph.outputs if tensor.size <= FEW_ELEMENTS)
        look_for(small - teeth.caught - teeth.missed, REDRAWN)
    missed = look_for(teeth.missed, chain(sharper_kinds(graph), REDRAWN))
    return Needs(further, missed)


def lack_in_words(graph: Graph, missed: frozenset[Probe], declared: frozenset[str]) -> str:
    """Why a row is unchecked."""
    faults = [
        f"zeros in {tensor.name}" if Probe(tensor.name, "zeros") in missed else f"{tensor.name} a quarter too large"
        for tensor in graph.outputs
        if any(probe.tensor == tensor.name for probe in missed)
    ]
    compute = " and ".join(dict.fromkeys(node.compute_dtype for node in graph.nodes))
    causes = [f"compute type {compute}", *sorted(declared)]
    if len(graph.nodes) > 1:
        causes.append(f"{len(graph.nodes)} nodes that hand on their errors in {graph.intermediate_dtype}")
    return f"on all the data tried, the bound would also pass {', or '.join(faults)} ({', '.join(causes)})"


def _plainly_tight(expected: Estimate, dtype: DType) -> bool:
    """The quick answer: one element of a sample is an ordinary number, far larger than its bound."""
    if expected.also or expected.choose or not dtype.may_flush:
        return False
    sample = _sample(expected)
    size = np.abs(sample.value)
    tight = (size > 6 * sample.error + 2 * dtype.tiny) & (size < dtype.max / 2)
    return bool((tight if sample.undefined is None else tight & ~sample.undefined).any())


def _sample(expected: Estimate) -> Estimate:
    def some(array: Array) -> Array:
        shape = expected.value.shape
        return _some(array if array.shape == shape else np.broadcast_to(array, shape))

    error = expected.error if isinstance(expected.error, float) else some(expected.error)
    also, undefined = tuple(map(some, expected.also)), None if expected.undefined is None else some(expected.undefined)
    return Estimate(some(expected.value), error, expected.precision, also=also, undefined=undefined)


def _some(array: Array) -> Array:
    """The step is odd, so that it does not stay in one column."""
    return array.flat[:: array.size // SAMPLE | 1]


def _outputs_with(trial: Trial, tensor: Tensor, got: Array, answers: Mapping[str, Estimate]) -> dict[str, Array]:
    """What a kernel would leave that is right but for this output. Most answers do not depend on it."""
    if answers[tensor.name].choose is None and not trial.kind.stepwise:
        return {}
    right = {each.name: DTYPES[each.dtype].cast(answers[each.name].value) for each in trial.graph.outputs}
    return right | {tensor.name: got}


def _fails(got: Array, expected: Estimate, dtype: DType) -> bool:
    return compare(got, expected, dtype).wrong is not None


def _is_wrong(got: Array, expected: Estimate, dtype: DType) -> bool:
    """Whether it differs from the answer by more than the rounding of its type, though the bound may allow that."""
    # Terms that cancel leave a residue in the float64 reference, far inside the bound of any narrower arithmetic.
    residue = np.fmin(expected.error * min(1.0, 2.0**-44 / (expected.u or 1)), 2.0**-36)
    # A kernel may flush subnormals, but an output that is all subnormal tests nothing, so here they count.
    keeps_subnormals = dtype.may_flush and (dtype.cast(expected.value) != 0) & (expected.magnitude > residue)
    flushed = keeps_subnormals & (got == 0) & (expected.magnitude < dtype.tiny)
    return bool(np.any(flushed)) or _fails(got, replace(expected, error=residue), dtype)
