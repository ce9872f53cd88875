"""How much one step of a formula, or one sum, may be off. docs/bounds.md gives the reason for each constant."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from opmatrix.harness.model.dtypes import Array, DType

FUNCTION = 16  # roundoffs allowed for exp, a division and the like
STEP = 2  # roundoffs allowed for one addition or product, which may truncate
APPROXIMATION = 2.0**-11  # the relative error of the hardware's fast functions
CENTRED_GROWTH = 16.0
TENSOR_CORE_TERMS = 16  # products of 16-bit operands that one step adds
LOOSE = 1 / 64  # past this share of a sum's size, it pays to bound its error term by term

Axes = tuple[int, ...]


class Texture(IntEnum):
    """What is known of the data, which decides how rounding errors add up along a sum."""

    CENTRED = 0  # generated, with random signs: partial sums stay small
    RANDOM = 1  # generated: errors take a random walk
    ANY = 2  # a user's fill: errors may drift one way


def growth(terms: int, texture: Texture) -> float:
    """The error of a sum, in roundoffs of the sum of its terms' sizes."""
    if texture == Texture.CENTRED:
        return CENTRED_GROWTH
    walk = max(CENTRED_GROWTH, 4 * math.sqrt(terms))
    # In very long same-sign sums small terms are rounded away, which is drift whatever the data.
    return walk if texture == Texture.RANDOM and terms <= 2**17 else max(walk, terms / 2)


def cut_sum_drift(terms: int, adjacent: int, texture: Texture) -> float:
    """What a tensor core adds to `growth`. It cuts its running sum at each step, so its errors all point to zero."""
    return max(0.0, 4 * math.sqrt(terms) / min(adjacent, TENSOR_CORE_TERMS) - growth(terms, texture))


def rounding_error(size: Array, dtype: DType) -> Array:
    """How far a number no larger than `size` moves when it is stored in `dtype`."""
    # fp16's subnormals are in daily use. Those of the wider ranges may be flushed.
    least = dtype.tiny * (dtype.roundoff if dtype.name == "fp16" else 1)
    return np.maximum(dtype.roundoff * size, np.minimum(size, least))


@dataclass(frozen=True)
class Precision:
    """The arithmetic that a value is about to go through."""

    u: float = 0.0  # the roundoff of each operation
    steps: DType | None = None  # the narrow type, if the result of each step may be rounded to it
    sums: DType | None = None  # the narrow type, if running sums and products may be kept in it
    approximate: bool = False  # functions may be the hardware's fast ones

    @property
    def is_lossy(self) -> bool:
        return bool(self.steps or self.sums or self.approximate)

    def step_error(self, value: Array, error: Array | float = 0.0, times: float = 1) -> Array | float:
        """What rounding a step's result to the narrow type adds, `times` over."""
        return times * rounding_error(np.abs(value) + error, self.steps) if self.steps else 0.0

    def function_error(self, value: Array) -> Array | float:
        """What a fast version of a function adds."""
        return APPROXIMATION * np.abs(value) if self.approximate else 0.0

    def sum_error(self, sizes: Array, axes: Axes, texture: Texture, total: Array) -> Array:
        """Of adding, in the compute type, terms of these sizes, which come to `total`."""
        share = growth(math.prod(sizes.shape[axis] for axis in axes), texture) * self.u
        if share <= LOOSE:
            return share * total
        # No addition loses more than the term that it adds.
        by_term = np.minimum(sizes, STEP * self.u * total).sum(axes, keepdims=True)
        return np.minimum(share * total, by_term + FUNCTION * self.u * total)

    def narrow_sum_error(self, sizes: Array, axes: Axes, texture: Texture, total: Array) -> Array | float:
        """What keeping that sum, and each term, in the narrow type adds."""
        if not self.sums:
            return 0.0
        # A term below the sum's rounding may be lost whole, as when a sum stalls. Each other one costs a rounding.
        small = sizes <= self.sums.roundoff * total
        lost = np.where(small, sizes, 0.0).sum(axes, keepdims=True)
        additions = np.maximum((~small).sum(axes, keepdims=True) - 1, 0)
        if texture == Texture.RANDOM:
            additions = np.minimum(additions, 3 * np.sqrt(additions))
        error = lost + additions * self.sums.roundoff * total
        if texture == Texture.CENTRED:
            error = np.minimum(error, CENTRED_GROWTH * self.sums.roundoff * total)
        return np.minimum(error + rounding_error(sizes, self.sums).sum(axes, keepdims=True), total)

    def counted_sum_error(self, count: Array, texture: Texture, total: Array) -> Array | float:
        """The same, where only the number of terms that are not 0 is known."""
        return narrow_error(count, texture, total, self.sums) if self.sums else 0.0


def narrow_error(count: Array, texture: Texture, total: Array, dtype: DType) -> Array:
    """Of a running sum in `dtype` of `count` terms, whose sizes come to `total`."""
    roundings = np.minimum(count, CENTRED_GROWTH) if texture == Texture.CENTRED else count
    # No addition loses more than the term that it adds.
    return np.minimum(dtype.roundoff * (roundings * total + count * dtype.tiny), total)
