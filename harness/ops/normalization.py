"""What the norms share: statistics over some axes, and the gradient through them."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.numerics.precision import FUNCTION, Axes, Texture, growth
from opmatrix.harness.ops.base import Attribute, Attrs, Estimates, Port, narrowing, rule, same_shape
from opmatrix.harness.ops.sparse import ends, is_sparse, weighty

DEFAULT_EPSILON = 1e-5
EPSILON = Port("epsilon", "added to the variance", scalar=DEFAULT_EPSILON)
FORWARD_PHASE = Attribute(
    "forward_phase",
    "enum",
    "`training` saves the statistics; default `training` if one of them is named",
    None,
    ("inference", "training"),
)


AFFINE = ("scale", "bias", "dscale", "dbias")


def parameter_shape(node: Node) -> Shape | None:
    """That of the scale, or of what stands with it. A framework's norm may have none of them."""
    return next((node[port].shape for port in AFFINE if port in node), None)


def statistic(name: str, doc: str, optional: bool = False) -> Port:
    return Port(name, doc, optional, "fp32")


@rule("norm.shape")
def shaped_as_x(node: Node) -> bool:
    """y, dy and dx are shaped as x."""
    return same_shape(node, "x", "y", "dy", "dx")


@rule("norm.saved_pair")
def statistics_in_pairs(node: Node) -> bool:
    """mean and inv_variance come both or neither."""
    return ("mean" in node) == ("inv_variance" in node)


@rule("norm.phase")
def statistics_only_in_training(node: Node) -> bool:
    """The statistics are outputs exactly when the phase is training."""
    return (node.attrs["forward_phase"] == "training") == (len(node.outputs) > 1)


def complete_phase(attrs: Attrs, ports: Collection[str]) -> None:
    if attrs.get("forward_phase", "") is None:
        saves = any(port in ports for port in ("mean", "inv_variance", "inv_rms"))
        attrs["forward_phase"] = "training" if saves else "inference"


def collapsed(shape: Shape, axes: Axes) -> Shape:
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def other_axes(rank: int, axes: Axes) -> Axes:
    return tuple(axis for axis in range(rank) if axis not in axes)


def draw_groups(data: Draw, axes: Axes, summed: bool = True, seen_as: Shape | None = None) -> None:
    """Give each normalised group its own mean and spread, so that a statistic from the wrong group shows.

    `axes` are those of the shape `seen_as`, if x must be reshaped for its groups to lie along axes.
    """

    def make(rng: np.random.Generator, shape: Shape) -> Array:
        groups = collapsed(shape, axes)
        values = rng.uniform(-1, 1, groups) + rng.uniform(0.5, 2, groups) * rng.uniform(-1, 1, shape)
        # With one or two values in a group, the gradient all but cancels unless their variance is near epsilon.
        return values * min(data.kind.scale, 1)

    def make_sparse(rng: np.random.Generator, shape: Shape) -> Array:
        # Large enough to keep the variance far above epsilon, and small enough for squares in fp16.
        size = min(math.sqrt(math.prod(shape[axis] for axis in axes)) / 2, 16)
        sizes = size * rng.uniform(0.5, 1, collapsed(shape, axes)) * rng.uniform(1, 2, shape)
        signs = rng.choice([-1.0, 1.0], shape)
        signs[ends(shape, axes, -1)] = -signs[ends(shape, axes, 0)]  # so that even two values lie far apart
        return sizes * signs * weighty(rng, shape, axes)

    if summed and is_sparse(data):
        # The zeros' deviations are all alike, so their sum may drift.
        data.custom("x", lambda rng, shape: make_sparse(rng, seen_as or shape).reshape(shape), Texture.ANY)
    data.custom("x", lambda rng, shape: make(rng, seen_as or shape).reshape(shape))


def variance_declarations(node: Node) -> tuple[str, ...]:
    """For an op that takes a variance. A gradient may take it again, though it was saved."""
    return ("raw_moments", "approximate", *narrowing(node, "rounded_steps", "reduced_precision"))


def draw_saved_statistics(node: Node, data: Draw, axes: Axes, seen_as: Shape | None = None) -> None:
    x = data["x"].value.reshape(seen_as or node["x"].shape)
    epsilon = data["epsilon"].value if "epsilon" in node else DEFAULT_EPSILON
    data.saved("mean", x.mean(axes))
    data.saved("inv_variance", 1 / np.sqrt(x.var(axes) + epsilon))


def centre(x: Estimate, mean: Estimate) -> Estimate:
    # Kernels may fold the mean into a shift, x * a + b, which rounds at the size of x and not of the difference.
    return (x.stepped() - mean.stepped(2)).widened(4 * x.u * (x.magnitude + mean.magnitude))


def scaled(values: Estimate, given: Estimates) -> Estimate:
    return values * given["scale"] if "scale" in given else values


def affine(normalized: Estimate, given: Estimates) -> Estimate:
    if (bias := given.get("bias")) is None:
        return scaled(normalized, given)
    return scaled(normalized, given) + bias.widened(4 * bias.u * bias.magnitude).stepped()


def inverse_root(variance: Estimate, epsilon: Estimate) -> Estimate:
    def root(value: Array) -> Array:
        return 1 / np.sqrt(np.maximum(value, 0) + epsilon.value)  # a variance is never negative, whatever its error

    if variance.precision.steps:  # epsilon is rounded, and so is its sum with the variance
        variance = variance.widened(variance.precision.step_error(variance.value + epsilon.value, variance.error, 2))
    return replace(variance.apply(root), also=tuple(map(root, variance.also)))


def drift_of_squares(squares: Array, axes: Axes, arithmetic: Arithmetic) -> Array | float:
    """What a long mean of squares gains in bf16, where the same few values come again and again, and round alike."""
    terms = math.prod(squares.shape[axis] for axis in axes)
    if arithmetic.narrow != DTYPES["bf16"] or terms <= DTYPES["bf16"].exact_integers:
        return 0.0
    return growth(terms, Texture.RANDOM) * arithmetic.precision.u * squares.mean(axes, keepdims=True)


@dataclass
class Moments:
    mean: Estimate
    variance: Estimate  # biased


def moments(x: Estimate, axes: Axes, arithmetic: Arithmetic) -> Moments:
    """The bound admits two passes and Welford's update, but a difference of raw moments only if that is declared."""
    mean = x.mean(axes)
    deviations = x.value - mean.value
    squares = np.square(deviations)
    variance = squares.mean(axes, keepdims=True)
    terms = math.prod(x.value.shape[axis] for axis in axes)
    texture = max(x.texture, Texture.RANDOM)
    summing: Array | float
    if "raw_moments" in arithmetic.declared:
        exact = replace(x, error=0.0)
        summing = ((exact * exact).mean(axes) - mean * mean).error
    elif x.precision.steps or x.precision.sums:
        deviation = Estimate(deviations, 0.0, x.precision, texture).stepped()
        summing = (deviation * deviation).mean(axes).error
    else:
        summing = x.precision.sum_error(squares, axes, texture, variance * terms) / terms
    summing = summing + drift_of_squares(squares, axes, arithmetic)
    # Welford subtracts a running mean, rounded at the size of x. A wrong final mean counts only squared.
    centring = FUNCTION * x.u * x.magnitude.mean(axes, keepdims=True) * np.sqrt(variance) + np.square(mean.error)
    carried = 0.0 if x.is_exact else (x.error * (2 * np.abs(deviations) + x.error)).mean(axes, keepdims=True)
    # With an infinity in it, a running mean becomes NaN where a sum stays infinite.
    if np.isinf(mean.value).any():
        mean = replace(mean, also=(np.where(np.isinf(mean.value), np.nan, mean.value),))
    spread = Estimate(variance, summing + centring + carried, x.precision, texture)
    # The variance of a group with an infinity is inf - inf = NaN about its mean, but inf about any finite shift.
    if np.isnan(variance).any():
        spread.also = (np.where(np.isnan(x.value).any(axes, keepdims=True) | ~np.isnan(variance), variance, np.inf),)
    return Moments(mean, spread)


def saved_or_recomputed(given: Estimates, axes: Axes, arithmetic: Arithmetic) -> tuple[Estimate, Estimate]:
    """The mean and inverse deviation for a backward op, shaped to broadcast."""
    batch = moments(given["x"], axes, arithmetic)
    inverse = inverse_root(batch.variance, given.get("epsilon", Estimate(np.asarray(DEFAULT_EPSILON))))
    if "mean" not in given or "own_forward" in arithmetic.declared:
        return batch.mean, inverse
    saved_mean, saved_inverse = (given[port].reshape(*inverse.value.shape) for port in ("mean", "inv_variance"))
    return or_recomputed(saved_mean, batch.mean), or_recomputed(saved_inverse, inverse)


def or_recomputed(saved: Estimate, again: Estimate) -> Estimate:
    """A statistic that is computed again may be further off than the saved one. One that a case fills must be read."""
    return saved if saved.is_exact else replace(saved, error=np.fmax(saved.error, again.error))


def input_gradient(gradient: Estimate, normalized: Estimate, inverse: Estimate, axes: Axes, centred: bool) -> Estimate:
    """dx, from the gradient with respect to the normalised values."""
    # Kernels multiply the terms out in different orders, so each is rounded a few times on its own.
    terms = [gradient, -(normalized * (gradient * normalized).mean(axes))]
    if centred:
        terms.append(-gradient.stepped().mean(axes))  # the inverse may be folded into each term of the sum
    sizes = np.asarray(sum(term.magnitude for term in terms))
    total = sum(terms[1:], terms[0]).widened(4 * gradient.u * sizes + gradient.precision.step_error(sizes, times=2))
    return total * inverse
