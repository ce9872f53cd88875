"""One kind of data laid out in a case's memory, and what a launch on it left there."""

import io
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from opmatrix.harness.judging.arena import NAN_BYTE, SENTINEL_BYTE, Arena
from opmatrix.harness.judging.data_kinds import IN_WORDS
from opmatrix.harness.judging.folded_arena import Box, FoldedArena, Tiles
from opmatrix.harness.judging.mismatches import Element, Elements, Mismatch
from opmatrix.harness.judging.pattern import WrongElements, axis_names
from opmatrix.harness.judging.teeth import Teeth, teeth_of
from opmatrix.harness.judging.trials import TrialCache
from opmatrix.harness.model import strided
from opmatrix.harness.model.case import Case
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Tensor
from opmatrix.harness.model.repeats import repeated
from opmatrix.harness.model.verdict import Verdict
from opmatrix.harness.numerics.compare import Comparison, as_numbers, bound_of, compare
from opmatrix.harness.numerics.draw import DataKind
from opmatrix.harness.numerics.estimate import Estimate
from opmatrix.harness.ops.blending import held_name
from opmatrix.harness.worker.patches import Patch
from opmatrix.harness.worker.threads import in_threads

KEPT_IN_MEMORY = 2**22  # bytes of a wrong output; a hundred engines may each leave one


@dataclass
class Result:
    """What one launch left. Engines that agree bit for bit share it."""

    trouble: Verdict | None = None  # the launch itself went wrong, so its outputs do not count
    ratio: float = 0.0  # the worst error over its bound
    excess_error: float | None = None
    mismatches: dict[str, Mismatch] = field(default_factory=dict)  # by output
    # These are kept if any output is wrong, to be judged again. The last two are for a folded case.
    outputs: dict[str, Array] = field(default_factory=dict)
    patches: dict[str, Patch] = field(default_factory=dict)
    tiles: Sequence[Tiles] = ()
    # By output and declarations: whether a wrong output is within the bound that these give.
    covered: dict[tuple[str, frozenset[str]], bool] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not self.trouble and not self.mismatches


class _Look(NamedTuple):
    """At one output, or at some tiles of it."""

    tensor: Tensor
    tiles: Tiles | None
    got: Array
    expected: Estimate
    comparison: Comparison


class Round:
    """One case on one kind of data, for all of its engines."""

    def __init__(self, case: Case, arena: Arena, trials: TrialCache, kind: DataKind, dump: bool) -> None:
        self.case, self.arena, self.kind, self.dump = case, arena, kind, dump
        # The bytes in the workspace, and after it.
        self.prefill = (NAN_BYTE, NAN_BYTE) if kind.exact else (SENTINEL_BYTE, SENTINEL_BYTE)
        self.trial = trials.trial(arena.reference_graph(case.graph), kind, arena.periods)

    @cached_property
    def image(self) -> Array:
        """The memory before a launch."""
        image = np.full(self.arena.size, self.prefill[0], np.uint8)
        filled = {tensor.name: tensor for tensor in self.arena.inputs}
        if self.case.graph.beta:
            filled.setdefault(held_name(self.case.graph), self.arena.outputs[0])
        for name, tensor in filled.items():
            strided.write(self.arena.at(image, tensor), tensor, self.trial.inputs[name])
        return image

    def compute_reference(self, declared: frozenset[str]) -> None:
        """Called while the library runs."""
        self.trial.expected(declared)

    def teeth(self, declared: frozenset[str]) -> Teeth:
        return teeth_of(self.trial, declared)

    def result(self, after: Array, declared: frozenset[str]) -> Result:
        """Judge the memory that a launch left. This overwrites `after`."""
        written = Result(outputs=self.arena.read(after))
        if isinstance(self.arena, FoldedArena):
            written.patches, written.tiles = self.arena.patches(after), self.arena.tiles(after)
        result, totals = Result(), {tensor.name: Comparison(0.0) for tensor in self.arena.outputs}
        for look in self._looks(written, self.arena.outputs, declared):
            name = look.tensor.name
            totals[name] = totals[name].joined(look.comparison, len(look.tiles.corners[name]) if look.tiles else 1)
            if look.comparison.wrong is not None:
                self._note(result.mismatches, look)

        for tensor in self.arena.outputs:
            total = totals[tensor.name]
            excess = total.relative(total.excess_norm) if DTYPES[tensor.dtype].is_float else None
            result.ratio = max(result.ratio, total.ratio)
            if excess is not None:
                result.excess_error = max(result.excess_error or 0.0, excess)
            if mismatch := result.mismatches.get(tensor.name):
                mismatch.ratio, mismatch.excess_error = total.ratio, excess
                mismatch.relative_error = total.relative(total.error_norm)
        if result.mismatches:
            result.outputs, result.tiles = {name: _kept(each) for name, each in written.outputs.items()}, written.tiles
            result.patches = {name: Patch(each.bounds, _kept(each.values)) for name, each in written.patches.items()}
        return Result(damage) if (damage := self.damage(after)) else result

    def damage(self, after: Array) -> Verdict | None:
        """What a launch changed outside the outputs' elements. This overwrites `after`."""
        damage = self.arena.find_damage(self.image, after[: self.arena.size])
        return damage.verdict() if damage else None

    def covers(self, result: Result, name: str, declared: frozenset[str]) -> bool:
        """Whether this one of a launch's outputs is within the bound that these declarations give."""
        looks = self._looks(result, [tensor for tensor in self.arena.outputs if tensor.name == name], declared)
        return all(look.comparison.wrong is None for look in looks)

    def defined_bytes(self, memory: Array, declared: frozenset[str]) -> Array:
        """Those of the outputs' elements, with zeros in the undefined ones."""
        arena, answers, pieces = self.arena, self.trial.expected(declared), []
        outputs = arena.whole_outputs(memory)
        for tensor in arena.outputs:
            values = np.ascontiguousarray(outputs[tensor.name])
            if (undefined := answers[tensor.name].undefined) is not None:
                values[repeated(np.broadcast_to(undefined, tensor.shape), arena.repeats(tensor))] = 0
            pieces.append(values.reshape(-1).view(np.uint8))
        return np.concatenate(pieces)

    def _looks(self, written: Result, tensors: Sequence[Tensor], declared: frozenset[str]) -> Iterator[_Look]:
        firsts = {name: np.ascontiguousarray(values) for name, values in written.outputs.items()}
        # Where right answers depend on each other, a tile must be seen in the place of the first copy.
        jointly = self.kind.stepwise or any(each.choose for each in self.trial.expected(declared).values())

        def look_at(tiles: Tiles | None) -> list[_Look]:
            outputs = firsts
            if not tiles:
                return [self._look(each, None, outputs[each.name], outputs, declared) for each in tensors]
            got = {name: tiles.values(name, first, written.patches) for name, first in firsts.items()}
            if tiles.differs and jointly:
                outputs = {name: values.copy() for name, values in firsts.items()}
                for name, values in outputs.items():
                    values[tiles.parts[name]] = got[name]
            return [self._look(each, tiles, got[each.name], outputs, declared) for each in tensors]

        for looks in in_threads(look_at, written.tiles) if written.tiles else [look_at(None)]:
            yield from looks

    def _look(
        self, tensor: Tensor, tiles: Tiles | None, got: Array, outputs: Mapping[str, Array], declared: frozenset[str]
    ) -> _Look:
        """An output against the reference, and then against any values that the case states for it."""
        dtype, expected = DTYPES[tensor.dtype], self.trial.nearest_answer(tensor, declared, outputs)
        if tiles:
            expected = _part_of(expected, tiles.parts[tensor.name])
        look = _Look(tensor, tiles, got, expected, compare(got, expected, dtype))
        if look.comparison.wrong is not None or tensor.name not in self.case.values or self.kind.generated:
            return look
        values = np.resize(self.case.values[tensor.name], got.shape)
        # People write seven digits or so.
        stated = replace(expected, value=values, error=expected.error + 1e-6 * np.abs(values))
        against_stated = compare(got, stated, dtype)
        return look if against_stated.wrong is None else _Look(tensor, tiles, got, stated, against_stated)

    def _note(self, mismatches: dict[str, Mismatch], look: _Look) -> None:
        """Add the wrong elements of one look."""
        tensor, tiles, got, expected, comparison = look
        assert comparison.wrong is not None
        graph, dtype, flat = self.case.graph, DTYPES[tensor.dtype], got.reshape(-1)
        corners = tiles.corners[tensor.name] if tiles else np.zeros((1, got.ndim), int)
        if tensor.name not in mismatches:
            full = graph.tensors[tensor.name]
            wrong, untouched = (Elements(WrongElements(full.shape, axis_names(graph, full))) for _ in range(2))
            mismatches[tensor.name] = Mismatch(full, self.kind.name, self._in_words(), wrong, untouched)
            if self.dump:
                mismatches[tensor.name].dump = _dump(self.trial.inputs, got, expected, tensor)
        mismatch = mismatches[tensor.name]

        def add(elements: Elements, positions: Array, shown: int) -> None:
            elements.count += len(positions) * len(corners)
            elements.places.add(positions, got.shape, corners)
            if elements.shown is None:
                at = np.unravel_index(shown, got.shape)
                value = np.array([expected.value[at]])
                bound = bound_of(value, np.broadcast_to(expected.error, got.shape)[at], dtype)
                number = as_numbers(flat[shown : shown + 1])
                elements.shown = Element((corners[0] + at).tolist(), number.item(), float(value.item()), bound.item())

        add(mismatch.wrong, comparison.wrong, comparison.worst)
        before = strided.read(self.arena.at(self.image, tensor), tensor)[tiles.parts[tensor.name] if tiles else ...]
        bits = f"u{got.itemsize}"
        same = comparison.wrong[(got.view(bits) == before.view(bits)).reshape(-1)[comparison.wrong]]
        if len(same):
            add(mismatch.untouched, same, same[0])
        if len(same) and dtype.is_float and not np.isnan(flat[same[0]]):
            ratio = np.abs(as_numbers(flat[comparison.wrong]) / as_numbers(before.reshape(-1)[comparison.wrong]))
            mismatch.near_prefill += int(((ratio > 0.5) & (ratio < 2)).sum()) * len(corners)
        # A wrong value may equal an 8-bit prefill by chance, or the data that the output held.
        by_chance = got.itemsize == 1 or tensor.into or (graph.beta and tensor.name == graph.outputs[0].name)
        mismatch.unwritten = mismatch.untouched.count > (mismatch.wrong.count / 2 if by_chance else 0)

    def _in_words(self) -> str:
        if self.kind.name == "repeated":
            return f"the data of launch {self.kind.redraw}"
        inputs = [tensor for tensor in self.arena.inputs if not tensor.is_index]
        fills = [] if self.kind.generated else [tensor.fill for tensor in inputs if tensor.fill]
        if fills and sum(bool(fill.kind) for fill in fills) == len(inputs):
            return "the case's fill"
        whole = self.kind.name == "simple" and self.trial.has_whole_inputs
        words = "small whole numbers" if whole else IN_WORDS[self.kind.name]
        return f"{words} with the case's fill" if fills else words


def _part_of(expected: Estimate, box: Box) -> Estimate:
    def part(array: Array) -> Array:
        return np.broadcast_to(array, expected.value.shape)[box]

    undefined = None if expected.undefined is None else part(expected.undefined)
    return replace(expected.rearranged(part), also=tuple(map(part, expected.also)), undefined=undefined)


def _kept(values: Array) -> Array:
    if values.nbytes <= KEPT_IN_MEMORY:
        return values.copy()
    with tempfile.TemporaryFile() as file:
        kept = np.memmap(file, values.dtype, "w+", shape=values.shape)
    kept[...] = values
    return kept


def _dump(inputs: Mapping[str, Array], got: Array, expected: Estimate, tensor: Tensor) -> bytes:
    file = io.BytesIO()
    arrays = {name: as_numbers(values) for name, values in inputs.items()}
    bound = np.broadcast_to(bound_of(expected.value, expected.error, DTYPES[tensor.dtype]), got.shape)
    np.savez_compressed(file, allow_pickle=False, got=as_numbers(got), expected=expected.value, bound=bound, **arrays)
    return file.getvalue()
