"""Judges a graph whose batch is empty: nothing may be written, but for the zeros of each sum over the batch."""

import numpy as np

from opmatrix.harness.judging.arena import NAN_BYTE, SENTINEL_BYTE, Arena
from opmatrix.harness.judging.mismatches import Explanation
from opmatrix.harness.judging.plans import Plans
from opmatrix.harness.model import strided
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph, Tensor
from opmatrix.harness.model.verdict import Stopped, Verdict
from opmatrix.harness.numerics.compare import as_numbers
from opmatrix.harness.worker.protocol import Engine


def empty_batch_verdict(graph: Graph, engine: Engine, plans: Plans) -> Verdict:
    arena = Arena(graph.inputs, graph.outputs)
    for prefill in (NAN_BYTE, SENTINEL_BYTE):
        image = np.full(arena.size, prefill, np.uint8)
        for tensor in graph.inputs:
            strided.write(arena.at(image, tensor), tensor, np.zeros(1) if tensor.is_index else np.ones(1))
        launched = plans.launch(engine, arena, image, (prefill, prefill), lambda: None)
        if isinstance(launched, Stopped):
            return Verdict.of(launched)
        failures = [_unless_zeros(tensor, arena.at(launched.memory, tensor), prefill) for tensor in graph.outputs]
        if damage := arena.find_damage(image, launched.memory):
            failures.insert(0, damage.verdict())
        if failure := next(filter(None, failures), None):
            plans.heed(failure.reason)
            return Explanation().added_to(failure, graph.dtype)
    return Verdict("pass", "matched", "run", error_ratio=0.0)


def _unless_zeros(tensor: Tensor, memory: Array, prefill: int) -> Verdict | None:
    values = as_numbers(strided.read(memory, tensor))
    wrong = np.argwhere(values != 0)
    if not len(wrong):
        return None
    index, got = wrong[0].tolist(), float(values[tuple(wrong[0])])
    unwritten = bool((memory[: tensor.nbytes] == prefill).all())
    found = "was not written" if unwritten else f"is {got:g}"
    return Verdict(
        "fail",
        "unwritten" if unwritten else "wrong_value",
        "run",
        f"{tensor.name}{index} {found}, but a sum over an empty batch is 0",
        tensor=tensor.name,
        index=index,
        got=got,
        expected=0.0,
        wrong=len(wrong),
        elements=tensor.size,
    )
