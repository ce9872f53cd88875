"""The memory for a launch whose outputs are not judged, of a graph that may make no sense."""

import numpy as np

from opmatrix.harness.judging.arena import NAN_BYTE, Arena
from opmatrix.harness.judging.data_kinds import REAL
from opmatrix.harness.judging.folding import fold
from opmatrix.harness.judging.trials import TrialCache
from opmatrix.harness.model import strided
from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Graph, Tensor
from opmatrix.harness.numerics.draw import filled


def plain_image(arena: Arena, graph: Graph, control: Graph, trials: TrialCache) -> Array:
    """Values are ones. Indices are the control's, under the graph's own fills: a bad one is the only bad one."""
    image = np.full(arena.size, NAN_BYTE, np.uint8)
    for buffer in arena.inputs:
        tensor, memory = graph.tensors[buffer.name], arena.at(image, buffer)
        strided.write(memory, buffer, np.zeros(1) if tensor.is_index else np.ones(1))
        if tensor.is_index and min(tensor.shape) > 0 and min(tensor.strides) >= 0:
            strided.write(memory, tensor, _indices(tensor, control, trials))
    return image


def _indices(tensor: Tensor, control: Graph, trials: TrialCache) -> Array:
    if tensor.fill and tensor.fill.kind:
        values = filled(tensor.fill, np.random.default_rng(trials.seed), tensor.shape)
    elif all(each.size for each in control.tensors.values()):
        valid = trials.trial(fold(control).short, REAL).inputs
        values = np.resize(valid.get(tensor.name, 0), tensor.shape)
    else:
        values = np.zeros(tensor.shape)
    values = values.astype(np.float64)
    for index, value in tensor.fill.at if tensor.fill else ():
        values[index] = value
    return values
