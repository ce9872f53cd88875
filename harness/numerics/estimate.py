"""Float64 values that carry how far a correct kernel may be from them.

A reference written with these reads like its formula, and its bound follows from the same lines.
docs/bounds.md gives the reason for each constant.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from opmatrix.harness.model.arithmetic import cuts_operands
from opmatrix.harness.model.dtypes import DTYPES, Array, DType
from opmatrix.harness.numerics.precision import (
    FUNCTION,
    STEP,
    TENSOR_CORE_TERMS,
    Axes,
    Precision,
    Texture,
    cut_sum_drift,
    growth,
    narrow_error,
)

__all__ = ["Arithmetic", "Axes", "Estimate", "Texture"]

QUARTER_STEP = 0.25  # allowed on sums of whole numbers
TF32_ROUNDOFF = 2.0**-10  # truncation, not rounding
FFT_GROWTH = 64
WINOGRAD_GROWTH = 256
# Terms are aligned to the largest and cut after 14 bits.
SHORT_ACCUMULATOR = replace(DTYPES["fp32"], name="fp32 with 14 bits", roundoff=2.0**-13)


@dataclass(slots=True)
class Estimate:
    value: Array
    error: Array | float = 0.0
    precision: Precision = field(default=Precision())
    texture: Texture = Texture.ANY
    whole: bool = False  # small whole numbers, exactly known, so that their sums are exact
    also: tuple[Array, ...] = ()  # other right answers, element by element
    # Where right answers depend on each other: given the node's outputs by port, the nearest right answer.
    choose: "Callable[[Mapping[str, Array]], Estimate] | None" = None
    undefined: Array | None = None  # where an output may hold anything, or be left unwritten; set it last

    @property
    def u(self) -> float:
        return self.precision.u

    @property
    def magnitude(self) -> Array:
        return np.abs(self.value)

    @property
    def is_exact(self) -> bool:
        return isinstance(self.error, float) and self.error == 0

    def rearranged(self, move: Callable[[Array], Array]) -> "Estimate":
        """The same elements after a reshape, transpose, repeat or slice."""
        error = self.error if isinstance(self.error, float) else move(np.broadcast_to(self.error, self.value.shape))
        return Estimate(move(self.value), error, self.precision, self.texture, self.whole)

    def reshape(self, *shape: int) -> "Estimate":
        return self.rearranged(lambda array: array.reshape(shape))

    def widened(self, error: Array | float) -> "Estimate":
        return replace(self, error=self.error + error, whole=False)

    def rounded(self, dtype: DType) -> "Estimate":
        """After a kernel may, or may not, have stored it in `dtype`."""
        if not dtype.is_float:
            return self.widened(np.where((self.value == np.rint(self.value)) & (self.error == 0), 0.0, 1.0))
        return self.widened(dtype.roundoff * np.maximum(self.magnitude, dtype.tiny))

    def stepped(self, times: float = 1) -> "Estimate":
        """After `times` steps of a kernel's formula that change nothing but may round it to the narrow type."""
        return self.widened(self.precision.step_error(self.value, self.error, times)) if self.precision.steps else self

    def _step(self, value: Array, carried: Array | float, texture: Texture, cost: float = STEP) -> "Estimate":
        # A function or a division may be two steps, such as a reciprocal and a product.
        result = Estimate(value, carried + cost * self.u * np.abs(value), self.precision, texture)
        return result.stepped(1 if cost == STEP else 2)

    def _operand(self, other: "Estimate | float") -> "Estimate":
        return other if isinstance(other, Estimate) else Estimate(np.asarray(other, np.float64))

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, self.error, self.precision, self.texture, self.whole)

    def __add__(self, other: "Estimate | float") -> "Estimate":
        other = self._operand(other)
        return self._step(self.value + other.value, self.error + other.error, max(self.texture, other.texture))

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        return self + -self._operand(other)

    def __mul__(self, other: "Estimate | float") -> "Estimate":
        other = self._operand(other)
        value = self.value * other.value
        carried: Array | float = 0.0 if self.is_exact else self.error * (other.magnitude + other.error)
        if not other.is_exact:
            carried = carried + other.error * self.magnitude
        # Independent random signs on either side make the products' signs random.
        signs = [side for side in (self, other) if side.texture == Texture.CENTRED and side.value.shape == value.shape]
        centred = bool(signs) and self.value is not other.value
        texture = Texture.CENTRED if centred else max(self.texture, other.texture, Texture.RANDOM)
        return self._step(value, carried, texture)

    def __truediv__(self, count: Array | float) -> "Estimate":
        return self._step(self.value / count, self.error / count, self.texture, FUNCTION)

    def apply(self, function: Callable[[Array], Array], cost: float = FUNCTION) -> "Estimate":
        value = function(self.value)
        carried = self.carried_through(function, value) + self.precision.function_error(value)
        return self._step(value, carried, max(self.texture, Texture.RANDOM), cost)

    def carried_through(self, function: Callable[[Array], Array], value: Array) -> Array | float:
        """How far `value`, the function of these values, moves when they move by their error."""
        if self.is_exact:
            return 0.0
        below, above = (np.abs(function(self.value + sign * self.error) - value) for sign in (-1, 1))
        return np.fmax(np.fmax(below, above), 0)

    def sum(self, axes: Axes, exact_if_whole: bool = True) -> "Estimate":
        sizes = self.magnitude
        total = sizes.sum(axes, keepdims=True)
        error = self.precision.sum_error(sizes, axes, self.texture, total)
        if self.precision.sums:
            error = error + self.precision.narrow_sum_error(sizes, axes, self.texture, total)
        if self.whole and exact_if_whole:
            error = np.where(self._adds_exactly(axes, total), np.minimum(error, QUARTER_STEP), error)
        if not self.is_exact:
            error = error + np.broadcast_to(self.error, self.value.shape).sum(axes, keepdims=True)
        return Estimate(self.value.sum(axes, keepdims=True), error, self.precision, self.texture).stepped()

    def _adds_exactly(self, axes: Axes, total: Array) -> Array:
        """Whether the accumulator holds every partial sum of these whole numbers."""
        if not self.precision.sums:
            return total * self.u <= 1
        if self.texture == Texture.CENTRED:  # partial sums stay within eight deviations of their random walk
            total = np.minimum(total, 8 * np.sqrt(np.square(self.value).sum(axes, keepdims=True)))
        return total <= self.precision.sums.exact_integers

    def mean(self, axes: Axes) -> "Estimate":
        # A running mean divides as it goes, so whole numbers do not make it exact.
        return self.sum(axes, exact_if_whole=False) / float(math.prod(self.value.shape[axis] for axis in axes))


@dataclass
class Arithmetic:
    """The arithmetic that one node was asked for, and what its engine declares."""

    compute: DType
    declared: frozenset[str] = frozenset()
    # Results that no declaration changes, kept across the engines of one case.
    memo: dict[Any, Array] = field(default_factory=dict)
    narrow: DType | None = None  # the tensors' type, if it is coarser than the compute type

    @cached_property
    def precision(self) -> Precision:
        # In a 16-bit compute type, hardware works out each step in fp32 and rounds it.
        own = self.compute if self.compute.is_float and self.compute.bits < 32 else None
        steps, sums = (
            self.narrow if self.narrow and name in self.declared else own
            for name in ("rounded_steps", "reduced_precision")
        )
        return Precision(
            (DTYPES["fp32"] if own else self.compute).roundoff, steps, sums, "approximate" in self.declared
        )

    def entering(self, estimate: Estimate, stored: DType) -> Estimate:
        """An input as the node sees it: cast to its compute type, or to the type that its steps are rounded to."""
        entering = Estimate(estimate.value, estimate.error, self.precision, estimate.texture, estimate.whole)
        if not stored.is_float or estimate.whole:
            return entering
        if self.precision.steps and stored.roundoff < self.precision.steps.roundoff:
            return entering.stepped()
        return entering.rounded(self.compute) if stored.roundoff < self.compute.roundoff else entering

    def accumulator(self, operand: DType) -> DType:
        """The type of the running sums of products of `operand`s."""
        narrow = self.narrow or operand
        if "reduced_precision" in self.declared and narrow.roundoff > self.compute.roundoff:
            return narrow
        return SHORT_ACCUMULATOR if "short_fp8_sums" in self.declared and self.compute.name == "fp32" else self.compute

    def contract(
        self,
        name: str,
        product: Callable[[Array, Array], Array],
        a: Estimate,
        b: Estimate,
        terms: int,
        dtype: DType,
        adjacent: int = TENSOR_CORE_TERMS,
    ) -> Estimate:
        """A sum of `terms` products for each output: a convolution or a matrix product of `dtype` operands.

        A tensor core may be able to take only `adjacent` of them in one step.
        """
        texture = Texture.CENTRED if Texture.CENTRED in (a.texture, b.texture) else Texture.ANY
        if a.value is b.value:
            texture = Texture.ANY
        generated = a.texture == b.texture == texture == Texture.CENTRED
        whole = a.whole and b.whole
        transformed = not self.declared.isdisjoint(("fft", "winograd"))

        def once(part: str, of: Callable[..., Array], single: bool) -> Array:
            if (name, part) not in self.memo:
                operands = (of(each.value, dtype=np.float32 if single else np.float64) for each in (a, b))
                self.memo[name, part] = product(*operands).astype(np.float64, copy=False)
            return self.memo[name, part]

        # Float32 is twice as fast, and is exact on generated whole numbers.
        value = once("value", np.asarray, single=whole and generated and terms < 2**22)
        if whole and generated and not transformed:
            return Estimate(value, QUARTER_STEP, self.precision, texture)

        magnitude = once("magnitude", np.abs, single=generated)
        accumulator = self.accumulator(dtype)
        if accumulator.is_float and accumulator.bits < 32 and not transformed:
            count = once("count", _is_not_zero, single=True)
            error = narrow_error(count, texture, magnitude, accumulator)
            error = error + growth(terms, texture) * self.precision.u * magnitude
        elif whole and transformed:  # the zeros that thin these data are no terms
            error = self._product_error(magnitude, max(1, once("count", _is_not_zero, True).max()), texture, dtype)
        else:
            error = self._product_error(magnitude, terms, texture, dtype)
            if dtype.is_float and dtype.bits == 16 and (drift := cut_sum_drift(terms, adjacent, texture)):
                error = error + drift * self.compute.roundoff * magnitude
        if whole and transformed:
            error = np.maximum(error, QUARTER_STEP)
        elif whole:
            error = np.where(magnitude <= accumulator.exact_integers, QUARTER_STEP, error)
        if not a.is_exact:
            error = error + product(np.broadcast_to(a.error, a.value.shape), b.magnitude + b.error)
        if not b.is_exact:
            error = error + product(a.magnitude, np.broadcast_to(b.error, b.value.shape))
        # A transform mixes neighbours and a spare lane is multiplied by 0, so one NaN may spoil any output.
        spreads = transformed or "spreads_nonfinite" in self.declared
        spoiled: Array | bool = spreads and not np.isfinite(value).all()
        # A partial sum may be as large as its terms' sizes together, and overflow an accumulator of fp16.
        if not spoiled and accumulator.name == "fp16":
            spoiled = np.isfinite(magnitude) & (magnitude > accumulator.max)
        also = tuple(np.where(spoiled, other, value) for other in (np.nan, np.inf, -np.inf)) if np.any(spoiled) else ()
        return Estimate(value, error, self.precision, texture, also=also)

    def _product_error(self, magnitude: Array, terms: int, texture: Texture, dtype: DType) -> Array:
        roundoffs = growth(terms, texture) * self.accumulator(dtype).roundoff
        cut = dtype.name == "fp32" and cuts_operands(self.declared)
        if cut:
            roundoffs += 2 * TF32_ROUNDOFF
        if self.declared.isdisjoint(("fft", "winograd")):
            return roundoffs * magnitude
        # Transforms spread rounding over the whole tile, so small outputs inherit it from the largest.
        spread = (WINOGRAD_GROWTH if "winograd" in self.declared else FFT_GROWTH) * self.compute.roundoff
        stored = max(dtype.roundoff, TF32_ROUNDOFF if cut else 0.0)
        if stored > self.compute.roundoff:
            # Transformed operands are stored in the narrow type. Their errors have random signs only if the data do.
            spread += WINOGRAD_GROWTH / 4 * stored / (math.sqrt(terms) if texture == Texture.CENTRED else 1)
        largest = np.max(magnitude, where=np.isfinite(magnitude), initial=0.0)
        return roundoffs * magnitude + spread * largest


def _is_not_zero(values: Array, dtype: type) -> Array:
    return (values != 0).astype(dtype)
