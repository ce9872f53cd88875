"""The cross-entropy of logits and class indices, with PyTorch's conventions, and its gradient."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from opmatrix.harness.model.dtypes import Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.numerics.precision import Texture, rounding_error
from opmatrix.harness.ops import trait
from opmatrix.harness.ops.base import Attribute, Attrs, Estimates, Op, Port, Shapes, first_given, rule, same_shape
from opmatrix.harness.ops.independence import Independent
from opmatrix.harness.ops.indices import are_integers, stated_values
from opmatrix.harness.ops.softmax import Exponentials
from opmatrix.harness.ops.sparse import is_sparse, negligible_score, weighty

X = Port("x", "logits, [N, C, ...]")
TARGET = Port("target", "each sample's class: x's shape without C", dtype="int64", role="index")
WEIGHT = Port("weight", "[C]; default 1", True)
CLASSES = (1,)
IGNORED_SHARE = 0.25  # of generated targets


def _samples(x: Shape) -> Shape:
    return x[:1] + x[2:]


def _loss_shape(x: Shape, attrs: Attrs) -> Shape:
    return _samples(x) if attrs["reduction"] == "none" else (1,)


@rule("cross_entropy.target")
def a_target_for_each_sample(node: Node) -> bool:
    """x has a class axis, and target holds an integer for each position on its other axes."""
    x = node["x"].shape
    return len(x) >= 2 and node["target"].shape == _samples(x) and are_integers(node, "target")


@rule("cross_entropy.weight")
def a_weight_for_each_class(node: Node) -> bool:
    """weight is [C]."""
    return "weight" not in node or node["weight"].shape == node["x"].shape[1:2]


@rule("cross_entropy.shape")
def results_fit(node: Node) -> bool:
    """loss and dloss are [1], or shaped as target if the reduction is `none`. dx is shaped as x."""
    loss = node["loss" if "loss" in node else "dloss"]
    return loss.shape == _loss_shape(node["x"].shape, node.attrs) and same_shape(node, "x", "dx")


@rule("cross_entropy.smoothing")
def smoothing_is_a_share(node: Node) -> bool:
    """label_smoothing is between 0 and 1."""
    return bool(0 <= node.attrs["label_smoothing"] <= 1)


@rule("cross_entropy.range")
def targets_are_classes(node: Node) -> bool:
    """Each target is a class, or ignore_index."""
    targets = stated_values(node["target"])
    return bool((((targets >= 0) & (targets < node["x"].shape[1])) | (targets == node.attrs["ignore_index"])).all())


def _where(condition: Array, estimate: Estimate) -> Estimate:
    """Exactly 0 elsewhere, even in place of a NaN."""
    value, error = (np.where(condition, each, 0.0) for each in (estimate.value, estimate.error))
    return Estimate(value, error, estimate.precision, max(estimate.texture, Texture.RANDOM))


@dataclass
class _Terms:
    """What both directions start from. Arrays of one value for each sample keep a class axis of size 1."""

    exponentials: Exponentials
    logs: Estimate  # of the probabilities
    weights: Estimate  # of the classes
    target: Array
    counted: Array  # the samples that are not ignored

    @classmethod
    def of(cls, node: Node, given: Estimates) -> "_Terms":
        x, target = given["x"], given["target"].value.astype(np.int64)[:, None]
        weights = given.get("weight") or Estimate(np.ones(x.value.shape[1]), 0.0, x.precision, Texture.ANY)
        counted = target != node.attrs["ignore_index"]
        weights = weights.reshape(1, -1, *(1 for _ in x.value.shape[2:]))
        exponentials = Exponentials(x, 1)
        return cls(exponentials, exponentials.logs().stepped(), weights, np.where(counted, target, 0), counted)

    def at_target(self, by_class: Estimate) -> Estimate:
        return by_class.rearranged(lambda each: np.take_along_axis(each, self.target, 1))

    def over_total_weight(self, summed: Estimate) -> Estimate:
        shares = _where(self.counted, self.at_target(self.weights))
        # The same few weights come again and again, so their sum may drift.
        total = replace(shares, texture=Texture.ANY, whole=bool((self.weights.value == 1).all()))
        return summed * total.sum(tuple(range(self.target.ndim))).apply(np.reciprocal)


class CrossEntropyOp(Op):
    family = "cross_entropy"
    attributes = (
        Attribute(
            "reduction",
            "enum",
            "`mean` divides the sum by that of the targets' weights",
            "mean",
            ("mean", "sum", "none"),
        ),
        Attribute("ignore_index", "int", "a target that adds no loss, no weight and no gradient", -100),
        Attribute("label_smoothing", "float", "the share of each target that is spread evenly over all classes", 0.0),
    )
    rules = (a_target_for_each_sample, a_weight_for_each_class, results_fit, smoothing_is_a_share, targets_are_classes)

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        x = first_given(shapes, "x", "dx")
        loss = _loss_shape(x, attrs)
        return {"x": x, "dx": x, "target": _samples(x), "weight": (x[1],), "loss": loss, "dloss": loss}

    def draw(self, node: Node, data: Draw) -> None:
        classes, ignored = node["x"].shape[1], node.attrs["ignore_index"]

        def targets(rng: np.random.Generator, shape: Shape) -> Array:
            chosen = rng.integers(classes, size=shape)
            chosen.flat[-1] = classes - 1
            if is_sparse(data) and node.attrs["reduction"] != "none":
                return np.where(weighty(rng, shape, tuple(range(len(shape)))), chosen, ignored)
            kept = rng.random(shape) >= IGNORED_SHARE
            kept.flat[[0, -1]] = True
            return np.where(kept, chosen, ignored)

        def sparse_logits(rng: np.random.Generator, shape: Shape) -> Array:
            return rng.uniform(-1, 1, shape) + np.where(weighty(rng, shape, CLASSES), 0, negligible_score(classes))

        data.indices("target", targets)
        if is_sparse(data):
            data.custom("x", sparse_logits)
        reach = 1 if data.exact else 8
        data.uniform("x", -reach, reach)
        data.uniform("weight", 0.5, 2)
        data.nonzero("dloss")

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        if node.attrs["reduction"] != "none":
            return ()
        places = [axis for axis in range(len(node["x"].shape)) if axis != 1]
        return [
            Independent({"x": axis, "dx": axis, "target": without_classes, "loss": without_classes})
            for without_classes, axis in enumerate(places)
        ]

    def traits(self) -> trait.Traits:
        return trait.Traits(
            {"x": [8, 32]},
            trait.dtype("x"),
            trait.size("samples", "x[0]", trait.ROWS).usually(4),
            trait.size("classes", "x[1]", trait.WIDTHS).usually(6),
            trait.choices(self, "reduction").usually(3),
            trait.option("label_smoothing", none={}, some={"label_smoothing": 0.1}),
            trait.optional(self, "weight"),
            trait.memory("x"),
            trait.logits("x"),
            never=[{"samples": "one", "classes": "one", "memory": "strided"}],
        )


class CrossEntropy(CrossEntropyOp):
    """A sample's loss is -weight[target] * log(softmax(x)[target]). A mean over no samples is NaN or 0."""

    name = "cross_entropy"
    inputs = (X, TARGET, WEIGHT)
    outputs = (Port("loss", "[1], or shaped as target"),)

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        terms, smoothing, reduction = _Terms.of(node, given), node.attrs["label_smoothing"], node.attrs["reduction"]
        weighted = -terms.logs * terms.weights
        losses = terms.at_target(weighted)
        if smoothing:
            # Fused kernels sum the logits themselves, and subtract the logarithm afterwards.
            spread = weighted.sum(CLASSES).widened((given["x"] * terms.weights).sum(CLASSES).error)
            classes = node["x"].shape[1]
            own, smoothed = losses.stepped() * (1 - smoothing), spread.stepped() * (smoothing / classes)
            losses = own + smoothed
            if sums := losses.precision.sums:  # one running sum may hold the target's term, and round the others to it
                losses = losses.widened(np.minimum(classes * sums.roundoff * own.magnitude, smoothed.magnitude))
        if sums := losses.precision.sums:  # a sum over the classes, against a one-hot target, rounds its one term
            losses = losses.widened(rounding_error(losses.magnitude + losses.error, sums))
        loss = _where(terms.counted, losses)
        if reduction != "none":
            loss = loss.sum(tuple(range(loss.value.ndim)))
        if reduction == "mean":
            loss = terms.over_total_weight(loss)
        return {"loss": loss if terms.counted.any() else replace(loss, also=(np.zeros_like(loss.value),))}


class CrossEntropyBackward(CrossEntropyOp):
    """The gradient with respect to the logits. That of an ignored sample is 0."""

    name = "cross_entropy_backward"
    inputs = (Port("dloss", "[1], or shaped as target"), X, TARGET, WEIGHT)
    outputs = (Port("dx", "shaped as x"),)
    aliases = {"loss": "dloss"}

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        terms, smoothing, x = _Terms.of(node, given), node.attrs["label_smoothing"], given["x"].value
        dloss = given["dloss"].reshape(*terms.target.shape) if node.attrs["reduction"] == "none" else given["dloss"]
        if node.attrs["reduction"] == "mean":
            dloss = terms.over_total_weight(dloss)
        # What each class's log-probability weighs in the loss, and the sum of that over the classes.
        is_target = np.arange(x.shape[1]).reshape(terms.weights.value.shape) == terms.target
        total = terms.at_target(terms.weights) * dloss
        wanted = _where(is_target, total)
        if smoothing:
            spread = terms.weights * dloss * (smoothing / x.shape[1])
            wanted = wanted * (1 - smoothing) + spread
            total = replace(wanted, texture=Texture.ANY).sum(CLASSES)
        probabilities = terms.logs.apply(np.exp)
        if probabilities.precision.steps:  # a subnormal weight may be rounded up, divided, and rounded up again
            divided = terms.exponentials.probabilities().stepped()
            probabilities.error = np.fmax(probabilities.error, divided.error)
        formula = probabilities * total - wanted
        dx = _where(terms.counted, formula)
        # A kernel may multiply an ignored sample's terms by 0, which keeps a NaN or an infinity among them.
        spoiled = ~terms.counted & ~np.isfinite(formula.value)
        return {"dx": replace(dx, also=(np.where(spoiled, np.nan, dx.value),)) if spoiled.any() else dx}
