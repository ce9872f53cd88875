"""Holds one output against its reference and bound."""

import math
from dataclasses import dataclass

import numpy as np

from opmatrix.harness.model.dtypes import Array, DType
from opmatrix.harness.numerics.estimate import Estimate

BLOCK = 2**15  # elements at a time, so that the temporaries stay in the cache


@dataclass
class Comparison:
    ratio: float  # the worst error over its bound
    wrong: Array | None = None  # flat positions, if any
    worst: int = 0
    # 2-norms. An element that is right in one of the other allowed ways, such as by saturating, has no error.
    answer_norm: float = 0.0  # of the finite answers
    error_norm: float = 0.0
    excess_norm: float = 0.0  # of the part of each error that rounding to the output's type does not account for

    def joined(self, other: "Comparison", times: int) -> "Comparison":
        """The figures of this part of an output and so many like the other, without their positions."""
        weight = math.sqrt(times)
        return Comparison(
            max(self.ratio, other.ratio),
            answer_norm=math.hypot(self.answer_norm, weight * other.answer_norm),
            error_norm=math.hypot(self.error_norm, weight * other.error_norm),
            excess_norm=math.hypot(self.excess_norm, weight * other.excess_norm),
        )

    def relative(self, norm: float) -> float:
        """A norm of errors over the answer's."""
        if 0 < self.answer_norm < math.inf:
            return norm / self.answer_norm
        return math.inf if norm else 0.0


def as_numbers(got: Array) -> Array:
    # A bool that is neither 0 nor 1 was never written.
    return (got.view(np.uint8) if got.dtype == np.bool_ else got).astype(np.float64)


def bound_of(value: Array, error: Array | float, dtype: DType) -> Array:
    """The op's own error, and the rounding of the result to the output's type."""
    if dtype.is_float:
        # The last term keeps the bound above 0, where half of fp64's smallest step would not.
        return error + dtype.half_step(np.abs(value) + error) + 5e-324
    # A whole answer must be met. Any other may be rounded or cut.
    return np.where((value == np.rint(value)) & (error < 0.5), 0.5, error + 1.0)


def compare(got: Array, expected: Estimate, dtype: DType) -> Comparison:
    """`got` is in the output's type, and has the shape of the expected values."""
    if expected.undefined is not None:
        got = np.where(expected.undefined, dtype.cast(expected.value), got)
    numbers, values = got.reshape(-1), expected.value.reshape(-1)
    errors = expected.error
    if not isinstance(errors, float):
        errors = (errors if errors.shape == got.shape else np.broadcast_to(errors, got.shape)).reshape(-1)
    others = [np.broadcast_to(other, got.shape).reshape(-1) for other in expected.also]
    result, wrong = Comparison(0.0), []
    for start in range(0, got.size, BLOCK):
        part = slice(start, start + BLOCK)
        block, value = as_numbers(numbers[part]), values[part]
        error = errors if isinstance(errors, float) else errors[part]
        result.answer_norm = math.hypot(result.answer_norm, _finite_norm(value))
        if dtype.is_float and (block == value).all():  # usual on whole numbers
            continue
        distance, bound = np.abs(block - value), bound_of(value, error, dtype)
        ratios = distance / bound
        if not (ratio := float(ratios.max())) <= 1 or dtype.name == "bool":  # written so that NaN comes here too
            answers = (value, *(other[part] for other in others))
            ratios = np.min([_careful_ratios(block, answer, error, dtype) for answer in answers], axis=0)
            ratio = float(ratios.max())
            wrong.append(start + np.flatnonzero(ratios > 1))
            nearest = np.fmin.reduce([np.abs(block - answer) for answer in answers])
            distance = np.where(ratios == 0, 0.0, np.where(np.isnan(nearest), np.inf, nearest))
        result.error_norm = math.hypot(result.error_norm, _norm(distance))
        if dtype.is_float:
            excess = np.fmax(distance - np.fmax(bound - error, 0.0), 0.0)  # fmax, as a bound may be NaN
            result.excess_norm = math.hypot(result.excess_norm, _norm(excess))
        if ratio > result.ratio:
            result.ratio = ratio
            result.worst = start + int(ratios.argmax()) if ratio > 1 else 0
    if result.ratio > 1:
        result.wrong = np.concatenate(wrong)
    return result


def _norm(values: Array) -> float:
    squares = float(values.dot(values))
    if 1e-280 < squares < math.inf:
        return math.sqrt(squares)
    largest = float(np.abs(values).max(initial=0.0))  # fp64 values can have squares outside fp64's range
    return largest * math.sqrt(np.square(values / largest).sum()) if 0 < largest < math.inf else largest


def _finite_norm(values: Array) -> float:
    return norm if math.isfinite(norm := _norm(values)) else _norm(values[np.isfinite(values)])


def _careful_ratios(got: Array, value: Array, error: Array | float, dtype: DType) -> Array:
    """Never NaN: infinite where the kinds differ, and 0 where the other answer is also right."""
    error = np.fmax(error, 0.0)  # a bound that is not a number allows nothing
    if dtype.name == "bool":
        right = (got == (value != 0)) | ((got <= 1) & (error > 0) & (error >= np.abs(value)))
        return np.where(right, 0.0, np.inf)
    bound = bound_of(value, error, dtype)
    ratios = np.fmin(np.abs(got - value) / bound, np.inf)
    right = (got == value) | (np.isnan(got) & np.isnan(value))
    if dtype.may_flush:
        right |= (got == 0) & (np.abs(value) - error < dtype.tiny)
    # Past the type's range, saturating and overflowing are both right. A true infinity must stay one if it can.
    may_saturate = np.isfinite(value) | (not dtype.has_infinity)
    for sign, limit in ((1, dtype.max), (-1, dtype.min)):
        past = sign * value + error > sign * limit
        overflowed = got == sign * np.inf if dtype.has_infinity else np.isnan(got)
        right |= past & (overflowed | ((got == limit) & may_saturate))
    if not dtype.is_float:
        right |= np.isnan(value) | ((value - got) % 2.0**dtype.bits == 0)  # no integer stands for NaN; sums may wrap
    elif np.isnan(dtype.cast(np.array([np.nan])).astype(np.float64)).sum() == 0:
        right |= np.isnan(value)  # the 4- and 6-bit types have no NaN
    return np.where(right, 0.0, ratios)
