"""Softmax and log softmax along one axis, and their gradients."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.numerics.precision import FUNCTION, STEP, Precision, Texture
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import (
    Attribute,
    Attrs,
    Estimates,
    Op,
    Port,
    Shapes,
    first_given,
    narrowing,
    rule,
    same_shape,
)
from opmatrix.harness.ops.independence import Independent, each_of
from opmatrix.harness.ops.sparse import draw_summands, is_sparse, negligible_score, weighty

PORTS = ("x", "y", "dy", "dx")
LONG_ROW = 2**15  # past this, the small exponentials that a serial sum loses whole outweigh its other roundings


@rule("softmax.shape")
def one_shape(node: Node) -> bool:
    """Every tensor has one shape."""
    return same_shape(node, *PORTS)


@rule("softmax.axis")
def axis_exists(node: Node) -> bool:
    """axis is an axis of the tensors; -1 is the last."""
    return 0 <= node.attrs["axis"] < len(node["y"].shape)


class Exponentials:
    """Softmax as kernels write it: subtract the peak, exponentiate, sum, and divide or take the logarithm.

    Errors are kept as those of the logarithms, since an exponential turns them into relative ones.
    """

    def __init__(self, x: Estimate, axis: int) -> None:
        self.x, self.axes, precision = x, (axis,), x.precision
        self.peak = x.value.max(axis, keepdims=True)
        self.shifted = x.value - self.peak
        self.weights = np.exp(self.shifted)
        self.total = self.weights.sum(axis, keepdims=True)
        # The peak's own size counts: kernels may scale x and the peak by log2(e) before they subtract.
        error = x.error + STEP * x.u * (np.abs(self.shifted) + np.abs(self.peak)) + precision.step_error(self.shifted)
        self.exponent_error = np.where(np.isneginf(self.shifted), 0.0, error)
        summing = precision.sum_error(self.weights, self.axes, max(x.texture, Texture.RANDOM), self.total)
        if x.value.shape[axis] > LONG_ROW:
            summing = summing + np.where(self.weights < x.u * self.total, self.weights, 0.0).sum(axis, keepdims=True)
        carried = (self.weights * self.exponent_error).sum(axis, keepdims=True)
        self.total_error = (summing + carried) / self.total + x.u * (FUNCTION + STEP * np.log(self.total))
        if precision.is_lossy:
            self.total_error = self.total_error + self._lossy_total_error()

    def logs(self) -> Estimate:
        error = self.exponent_error + self.total_error + self._logarithm_error()
        # A kernel may round the whole log-sum-exp, and subtract that from x.
        error = error + self.x.precision.step_error(self.peak + np.log(self.total))
        return Estimate(self.shifted - np.log(self.total), error, self.x.precision, self.x.texture)

    def log_total(self) -> Estimate:
        """The log of the sum of exp(x)."""
        error = self.total_error + STEP * self.x.u * np.abs(self.peak) + self._logarithm_error()
        return Estimate(self.peak + np.log(self.total), error, self.x.precision)

    def probabilities(self) -> Estimate:
        precision = self.x.precision
        logs = Estimate(self.shifted - np.log(self.total), self.exponent_error + self.total_error, Precision(self.x.u))
        p = replace(logs.apply(np.exp), precision=precision, texture=max(self.x.texture, Texture.RANDOM))
        if not precision.is_lossy:
            return p
        # The weight is a step and a function. So is the division, or the reciprocal that stands for it.
        largest, reciprocal = np.minimum(p.value + p.error, 1), 1 / self.total
        weight = largest * self.total
        steps = self._weight_error(weight) * reciprocal + weight * self._weight_error(reciprocal)
        return replace(p, error=np.minimum(p.error, 1) + steps)

    def _weight_error(self, weights: Array) -> Array | float:
        return self.x.precision.step_error(weights) + self.x.precision.function_error(weights)

    def _logarithm_error(self) -> Array | float:
        return self._weight_error(np.log(self.total))

    def _lossy_total_error(self) -> Array:
        precision, total = self.x.precision, self.total
        weights = np.broadcast_to(self._weight_error(self.weights), self.weights.shape).sum(self.axes, keepdims=True)
        summing = precision.narrow_sum_error(self.weights, self.axes, max(self.x.texture, Texture.RANDOM), total)
        error = weights + summing + precision.step_error(total)
        # A sum that stalls still holds the peak's weight, 1.
        return np.maximum(np.log1p(error / total), np.log(total / np.maximum(total - error, 1)))


def _draw_scores(rng: np.random.Generator, shape: Shape, axis: int) -> Array:
    """Rows in which few terms have weight."""
    return rng.uniform(-1, 1, shape) + np.where(weighty(rng, shape, (axis,)), 0, negligible_score(shape[axis]))


def _own_forward(node: Node, y: Estimate) -> Estimate:
    """The forward output for the x that y stands for: its logarithm, in dx's type."""
    x = DTYPES[node["dx"].dtype].cast(y.value if node.attrs["log"] else np.log(y.value)).astype(np.float64)
    row = Exponentials(Estimate(x, 0.0, y.precision, y.texture), node.attrs["axis"])
    return (row.logs() if node.attrs["log"] else row.probabilities()).rounded(DTYPES[node["y"].dtype])


class SoftmaxOp(Op):
    family = "softmax"
    attributes = (
        Attribute("axis", "int", "the axis that sums to 1; negative counts from the end", -1),
        Attribute("log", "bool", "give the logarithm of the probabilities", False),
    )
    rules = (one_shape, axis_exists)

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        rank = max(map(len, shapes.values()), default=0)
        if -rank <= attrs["axis"] < 0:
            attrs["axis"] += rank

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        return dict.fromkeys(PORTS, first_given(shapes, *PORTS))

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return each_of((axis for axis in range(len(node["y"].shape)) if axis != node.attrs["axis"]), node.ports)

    def traits(self) -> trait.Traits:
        return trait.Traits(
            {"x": [1, 8, 32]},
            trait.dtype("y"),
            *trait.along_an_axis("x"),
            trait.choices(self, "log"),
            trait.layout("x", "y"),
            trait.memory("x", "y"),
            trait.values("dy", "negative", "large_mean") if self.is_backward else trait.logits("x"),
            never=trait.ONE_ELEMENT,
        )


class Softmax(SoftmaxOp):
    """y = exp(x) / sum(exp(x)). A row of only -inf gives NaN, or no probability anywhere."""

    name = "softmax"
    inputs = (Port("x", "any rank"),)
    outputs = (Port("y", "shaped as x"),)

    def draw(self, node: Node, data: Draw) -> None:
        # In a flat row every term weighs on the sum; in a peaked one the small terms test the exponential.
        if is_sparse(data):
            data.custom("x", lambda rng, shape: _draw_scores(rng, shape, node.attrs["axis"]))
        reach = 1 if data.exact else 8
        data.uniform("x", -reach, reach)

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        row = Exponentials(given["x"], node.attrs["axis"])
        y = row.logs() if node.attrs["log"] else row.probabilities()
        empty = np.isneginf(given["x"].value).all(node.attrs["axis"], keepdims=True)
        if empty.any():
            y.also = (np.where(empty, -np.inf if node.attrs["log"] else 0.0, y.value),)
        return {"y": y}


class SoftmaxBackward(SoftmaxOp):
    """dx = y * (dy - sum(dy * y)), or with `log`, dy - exp(y) * sum(dy)."""

    name = "softmax_backward"
    inputs = (Port("y", "the forward output"), Port("dy", "shaped as y"))
    outputs = (Port("dx", "shaped as y"),)
    aliases = {"x": "dx"}

    def draw(self, node: Node, data: Draw) -> None:
        axis = node.attrs["axis"]

        def forward(rng: np.random.Generator, shape: Shape) -> Array:
            x = _draw_scores(rng, shape, axis) if is_sparse(data) else rng.uniform(-2, 2, shape)
            logs = Exponentials(Estimate(x), axis).logs().value
            return logs if node.attrs["log"] else np.exp(logs)

        data.custom("y", forward)
        draw_summands(data, "dy", (axis,))

    def declarations(self, node: Node) -> Collection[str]:
        return (
            super().declarations(node) if node.attrs["log"] else narrowing(node, "rounded_steps", "reduced_precision")
        )

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        y, dy, axes = given["y"], given["dy"], (node.attrs["axis"],)
        if "own_forward" in arithmetic.declared:
            y = _own_forward(node, y)
        if node.attrs["log"]:
            probabilities = y.widened(np.nan_to_num(STEP * y.u * y.magnitude, posinf=0)).apply(np.exp)
            return {"dx": dy - probabilities * dy.sum(axes)}
        weighted = dy * y
        return {"dx": weighted - y * weighted.sum(axes)}
