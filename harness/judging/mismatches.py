"""What is wrong with an output, and the verdict that says so."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from opmatrix.harness.judging.pattern import WrongElements
from opmatrix.harness.model.arithmetic import explanation_in_words
from opmatrix.harness.model.dtypes import DTYPES
from opmatrix.harness.model.graph import Tensor
from opmatrix.harness.model.verdict import Verdict

STALE = "what the memory held before the launch reaches the result"


@dataclass(frozen=True)
class Element:
    index: list[int]
    got: float
    expected: float
    bound: float


@dataclass
class Elements:
    """Some of an output's elements: how many, where they lie, and the one that a message shows."""

    places: WrongElements
    shown: Element | None = None
    count: int = 0


@dataclass
class Mismatch:
    """One output of one launch that is outside its bound."""

    tensor: Tensor
    data: str  # the name of the kind of data
    data_in_words: str
    wrong: Elements
    untouched: Elements  # those of the wrong ones that hold what they held before the launch
    near_prefill: int = 0  # how many of the wrong ones are within a factor of 2 of what they held
    unwritten: bool = False
    stale: bool = False  # written, but from what the memory held
    ratio: float = 0.0
    relative_error: float = 0.0
    excess_error: float | None = None
    dump: bytes = field(default=b"", repr=False)

    def beside(self, second: "Mismatch | None") -> "Mismatch":
        """After a second launch, into memory with other contents, has shown whether the elements are written."""
        if not self.unwritten or (second and second.unwritten):
            return self
        if not _is_nan(self.untouched.shown):  # a wrong integer may have the bits of the prefill
            return replace(self, unwritten=False)
        # Some kernels write their own NaNs with the prefill's bits; then the second launch has them too.
        stale = not (second and _is_nan(second.wrong.shown))
        return replace(self, unwritten=False, stale=stale, wrong=replace(self.wrong, shown=self.untouched.shown))

    def unconfirmed(self) -> "Mismatch":
        """When the first launch showed nothing. Garbage from the guards may equal the prefill, but most will not."""
        return replace(self, unwritten=self.unwritten and self.untouched.count > self.near_prefill / 2)

    @property
    def reported(self) -> Elements:
        return self.untouched if self.unwritten else self.wrong

    def element_in_words(self) -> str:
        element = self.reported.shown
        assert element is not None
        dtype = DTYPES[self.tensor.dtype]
        digits = 17 if dtype.bits == 64 or not dtype.is_float else 9
        bound = f" +/- {element.bound:.2g}" if math.isfinite(element.expected) else ""
        got = "NaN" if self.stale else f"{element.got:.{digits}g}"
        found = "was not written" if self.unwritten else f"is {got}"
        return f"{self.tensor.name}{element.index} {found}, but should be {element.expected:.{digits}g}{bound}"

    def verdict(self, others: Sequence["Mismatch"] = ()) -> Verdict:
        elements, element = self.reported, self.reported.shown
        assert element is not None

        def message(data: str) -> str:
            state = "unwritten" if self.unwritten else "wrong"
            count = f"{elements.count:,} of {self.tensor.size:,} elements are {state} on {data}"
            also = (f"also {other.element_in_words()}" for other in others)
            return "; ".join([self.element_in_words(), count, *also, *[STALE] * self.stale])

        everything = (self, *others)
        return Verdict(
            "fail",
            "unwritten" if self.unwritten else "wrong_value",
            "run",
            message(self.data_in_words),
            released_message=message("exact data" if self.data == "simple" else "real data"),
            tensor=self.tensor.name,
            index=element.index,
            got=element.got,
            expected=element.expected,
            wrong=elements.count,
            elements=self.tensor.size,
            error_ratio=max(each.ratio for each in everything),
            relative_error=max(each.relative_error for each in everything),
            excess_error=max((each.excess_error for each in everything if each.excess_error is not None), default=None),
            data=self.data,
            pattern=elements.places.pattern(),
            picture=elements.places.picture(),
            dump=self.dump,
        )


@dataclass(frozen=True)
class Explanation:
    """The answer to the second question, for one output or for a whole row."""

    declarations: tuple[str, ...] = ()  # empty if none explains it
    remark: str = ""  # why one that covers the wrong values still does not count

    def added_to(self, verdict: Verdict, dtype: str) -> Verdict:
        if verdict.reason != "wrong_value":
            return verdict
        explained_by = ",".join(self.declarations)
        words = explanation_in_words(explained_by, dtype) + (f" ({self.remark})" if self.remark else "")
        return replace(verdict, explained_by=explained_by, message=f"{verdict.message}; {words}")


def failure(mismatches: Sequence[Mismatch], whole: Explanation, each: Mapping[str, Explanation], dtype: str) -> Verdict:
    """The row for these wrong outputs. It is about the first that nothing explains, if there is one."""
    first, *others = sorted(mismatches, key=lambda mismatch: bool(each[mismatch.tensor.name].declarations))
    further = tuple(each[other.tensor.name].added_to(other.verdict(), dtype) for other in others)
    return replace(whole.added_to(first.verdict(others), dtype), other_outputs=further)


def _is_nan(element: Element | None) -> bool:
    return element is not None and math.isnan(element.got)
