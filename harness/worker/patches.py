"""The parts of a folded launch's outputs that differ from their first copies, as they lie in the shared memory.

First comes a table with the bounds of one box for each output, and then the values in each box.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Tensor


class Patch(NamedTuple):
    bounds: Array  # for each axis, the start and the stop
    values: Array

    def laid_over(self, values: Array, corner: Array) -> Array:
        """A copy of the values of the box at this corner, with the patch's where the two meet."""
        starts = np.maximum(corner, self.bounds[:, 0])
        stops = np.maximum(starts, np.minimum(corner + values.shape, self.bounds[:, 1]))
        theirs, ours = (tuple(map(slice, starts - origin, stops - origin)) for origin in (corner, self.bounds[:, 0]))
        values = values.copy()
        values[theirs] = self.values[ours]
        return values


def most_bytes(outputs: Sequence[Tensor]) -> int:
    return _table_bytes(outputs) + sum(_padded_bytes(tensor, tensor.shape) for tensor in outputs)


def write_table(memory: Array, outputs: Sequence[Tensor], bounds: Mapping[str, Array]) -> int:
    """Returns how many bytes the table and the values take. An output without bounds gets an empty box."""
    boxes = [bounds.get(tensor.name, np.zeros((len(tensor.shape), 2), np.int64)) for tensor in outputs]
    memory[: _table_bytes(outputs)].view(np.int64)[:] = np.concatenate(boxes).ravel()
    shapes = (np.diff(box).ravel().tolist() for box in boxes)
    return _table_bytes(outputs) + sum(map(_padded_bytes, outputs, shapes))


def patches_in(memory: Array, outputs: Sequence[Tensor]) -> dict[str, Patch]:
    """The values are views, with their axes in the same order in memory as the output's."""
    start, patches = _table_bytes(outputs), {}
    table = memory[:start].view(np.int64).reshape(-1, 2).copy()
    for tensor in outputs:
        bounds, table = np.split(table, [len(tensor.shape)])
        shape, order = np.diff(bounds).ravel(), np.argsort(np.negative(tensor.strides), kind="stable")
        values = np.ndarray(shape[order].tolist(), DTYPES[tensor.dtype].numpy, memory, start)
        patches[tensor.name] = Patch(bounds, values.transpose(np.argsort(order)))
        start += _padded_bytes(tensor, shape.tolist())
    return patches


def _table_bytes(outputs: Sequence[Tensor]) -> int:
    return 16 * sum(len(tensor.shape) for tensor in outputs)


def _padded_bytes(tensor: Tensor, shape: Sequence[int]) -> int:
    return -(-math.prod(shape) * DTYPES[tensor.dtype].bits // 64) * 8
