"""Reports on pointwise kernels."""

import math

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.reporting import SECOND
from opmatrix.backends.cpu.selftest.planting import FLOATS, mode
from opmatrix.harness.model.dtypes import Array

SECOND.not_stated(
    "https://github.com/pytorch/pytorch/issues/91065",
    "The product of two slices of one buffer is wrong. A case gives each input a buffer of its own.",
)


@SECOND.stated(
    "https://github.com/pytorch/pytorch/issues/82543",
    "pointwise",
    dtypes=("fp32",),
    when=lambda node: (
        node.attrs["mode"] in ("add", "sub")
        and min(tensor.size for tensor in node.inputs.values()) == 1 < node["out_0"].size
    ),
)
class ScalarOneRounds(Kernel):
    """A sum or difference with the scalar 1 is rounded to a whole number."""

    def pointwise(self, given: Arrays) -> Arrays:
        result = super().pointwise(given)["out_0"]
        has_one = any(operand.size == 1 and operand.item() == 1 for operand in given.values())
        return {"out_0": np.round(result) if has_one else result}


@SECOND.stated(
    "https://github.com/pytorch/executorch/issues/22323",
    "pointwise",
    dtypes=("fp32",),
    when=mode("gelu_approx_tanh_fwd"),
)
class TanhOfGeluOverflows(Kernel):
    """GELU's tanh is a quotient of exponentials, which is NaN for inputs beyond about 13 in size."""

    def gelu_approx_tanh_fwd(self, x: Array) -> Array:
        argument = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
        return np.where(np.isinf(np.exp(np.abs(argument))), np.nan, super().gelu_approx_tanh_fwd(x))


@SECOND.stated(
    "https://github.com/ROCm/MIOpen/issues/1577",
    "pointwise",
    dtypes=FLOATS,
    when=mode("add", "mul", "min_op", "max_op"),
    in_graph=lambda graph: len(graph.nodes) == 1 and graph.beta == 0,
)
class OutputTimesZero(Kernel):
    """What the output held is multiplied by a beta of 0 and added, so a NaN there survives."""

    def store(self, port: str, pointer: int, values: Array) -> None:
        super().store(port, pointer, values + 0 * self.load(port, pointer))


@SECOND.stated(
    "https://github.com/ROCm/MIOpen/issues/79",
    "pointwise",
    dtypes=FLOATS,
    when=mode("identity"),
    in_graph=lambda graph: len(graph.nodes) == 1 and graph.alpha != 1 and graph.beta != 0,
)
class CopyNotBlended(Kernel):
    """A copy with an alpha and a beta is wrong."""

    def scale_and_add(self, result: Array, held: Array, alpha: float, beta: float) -> Array:
        return result
