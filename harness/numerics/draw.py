"""Input data. It depends on the seed and on each tensor's name and shape, never on layout, order or machine."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Fill, Graph, Node, Shape, Tensor
from opmatrix.harness.numerics.estimate import Estimate, Texture

Maker = Callable[[np.random.Generator, Shape], Array]

_SMALL_INTEGERS = np.array([-2.0, -1.0, 1.0, 2.0])


@dataclass(frozen=True)
class DataKind:
    """What the inputs of a launch are like. docs/verdicts.md says what each kind is for."""

    name: str  # as in a row's `data`
    exact: bool = False  # small whole numbers, where the op allows
    exact_limit: float = math.inf  # the accumulator holds whole numbers up to this
    generated: bool = False  # the case's fills are ignored
    redraw: int = 0  # other numbers of the same kind
    real_indices: bool = False  # exact data take the offsets, lengths and other indices that real data have
    stepwise: bool = False  # a node is judged on the inputs that earlier nodes wrote, where they have memory
    # These three change the tensors that are drawn with random signs.
    share: float = 1.0  # of the elements that are not 0
    positive: bool = False
    scale: float = 1.0


@dataclass
class Draw:
    """The data of one trial. An op's `draw` calls these methods, one for each input port.

    Each does nothing if the port is absent or already has values, and each yields to the case's `fill`.
    """

    graph: Graph
    seed: int
    kind: DataKind
    known: dict[str, Estimate] = field(default_factory=dict)  # by tensor name
    stored: dict[str, Array] = field(default_factory=dict)  # the inputs, in their own types
    whole_reach: float = 0.0  # the size that partial sums of the whole numbers may reach
    node: Node = field(init=False)

    @property
    def exact(self) -> bool:
        return self.kind.exact

    @property
    def exact_limit(self) -> float:
        return self.kind.exact_limit

    def __getitem__(self, port: str) -> Estimate:
        return self.known[self.node[port].name]

    def readers(self, port: str) -> list[str]:
        """The ops that read this port's tensor."""
        name = self.node[port].name
        return [node.op for node in self.graph.nodes if any(tensor.name == name for tensor in node.inputs.values())]

    def centred(self, port: str, terms: int = 1, reach: float = 1.0) -> None:
        """Random signs, for an operand of sums. Give `terms` for one operand of each product."""

        def whole(rng: np.random.Generator, shape: Shape) -> Array:
            values = _SMALL_INTEGERS[rng.integers(4, size=shape, dtype=np.uint8)]
            # Partial sums walk by about 2.5 a term, and must stay eight deviations inside the exact range.
            share = (self.exact_limit / 20) ** 2 / max(terms, 1)
            self.whole_reach = max(self.whole_reach, min(self.exact_limit, 20 * math.sqrt(terms)))
            if share < 1:
                kept = rng.random(shape) < share
                kept.flat[[0, -1]] = True
                values *= kept
            return values

        def real(rng: np.random.Generator, shape: Shape) -> Array:
            dtype = DTYPES[self.node[port].dtype]
            if dtype.is_float:
                return rng.uniform(-reach, reach, shape)
            return np.floor(rng.uniform(max(dtype.min, -128), min(dtype.max, 127) + 1, shape))

        self.custom(port, whole if self.exact else real, Texture.CENTRED)

    def spread(self, port: str, reach: int = 8) -> None:
        """Small and large values of both signs. The whole numbers land on kinks and ties."""

        def make(rng: np.random.Generator, shape: Shape) -> Array:
            if self.exact:
                return rng.integers(-reach, reach, shape, endpoint=True).astype(np.float64)
            values = rng.uniform(-1, 1, shape)
            return reach * values * np.abs(values)

        self.custom(port, make, Texture.CENTRED)

    def uniform(self, port: str, low: float, high: float) -> None:
        self.custom(port, lambda rng, shape: rng.uniform(low, high, shape))

    def nonzero(self, port: str, low: float = 0.5, high: float = 2.0) -> None:
        """Either sign, away from zero, for divisors and scales."""
        self.custom(port, lambda rng, shape: rng.uniform(low, high, shape) * rng.choice([-1.0, 1.0], shape))

    def indices(self, port: str, make: Maker) -> None:
        """For an index port. `make` gives values that the op's rules allow, and no kind of data changes them."""
        self.custom(port, make)

    def unread(self, port: str, where: Array) -> None:
        """Put NaN in these elements of an input that is drawn already, since no result may depend on them.

        The reference still gets what was drawn. A tensor that has a fill, or a second reader, is left alone.
        """
        if port not in self.node.inputs or (tensor := self.node[port]).name not in self.stored:
            return
        readings = sum(each.name == tensor.name for node in self.graph.nodes for each in node.inputs.values())
        if readings == 1 and tensor.fill is None and not tensor.expanded_axes:
            stored = self.stored[tensor.name]
            self.stored[tensor.name] = np.where(where, DTYPES[tensor.dtype].cast(np.array([np.nan])), stored)

    def saved(self, port: str, values: Array) -> None:
        """What the forward op would have saved. A kernel may read it or compute it again."""
        if not self._open(port):
            return
        tensor = self.node[port]
        self.custom(port, lambda rng, shape: values.reshape(shape))
        if self._fill(tensor) is None:
            # Where a subnormal was stored as 0, a kernel that computes it again has the whole value.
            flushed = np.where(self[port].value == 0, np.abs(values).reshape(tensor.shape), 0.0)
            self.known[tensor.name] = self[port].rounded(DTYPES[tensor.dtype]).widened(flushed)

    def custom(self, port: str, make: Maker, texture: Texture = Texture.RANDOM) -> None:
        if not self._open(port):
            return
        tensor = self.node[port]
        dtype = DTYPES[tensor.dtype]
        rng, fill = self.rng(port), self._fill(tensor)
        if fill is None or not fill.kind:
            values = make(rng, tensor.shape)
            if texture == Texture.CENTRED and self.kind.generated:
                values = self._varied(values, rng)
                texture = Texture.RANDOM if self.kind.positive else texture
            if dtype.name == "fp16":
                # Subnormals may be flushed, which would blur the bound. The wider types never draw one.
                values = np.where(np.abs(values) < dtype.tiny, 0.0, values)
        else:
            values = filled(fill, rng, tensor.shape)
        if fill is not None:
            values = np.array(values, np.float64)
            for index, value in fill.at:
                values[tuple(0 if axis in tensor.expanded_axes else at for axis, at in enumerate(index))] = value
            texture = Texture.ANY
        elif dtype.min >= 0:
            texture = max(texture, Texture.RANDOM)
            values = np.abs(values) if dtype.name != "bool" else values > 0
        if axes := tensor.expanded_axes:
            stored = tuple(slice(1 if axis in axes else None) for axis in range(len(tensor.shape)))
            # Equal terms round alike, so their errors do not cancel.
            values, texture = np.broadcast_to(values[stored], tensor.shape).copy(), Texture.ANY
        self.stored[tensor.name] = dtype.cast(values)
        self.known[tensor.name] = self._as_input(tensor, texture)

    def rng(self, port: str) -> np.random.Generator:
        tensor = self.node[port]
        exact = self.exact and not (self.kind.real_indices and tensor.is_index)
        key = f"{self.seed} {exact} {tensor.name} {tensor.shape} 0"  # any change here changes every case's data
        key += f" {self.kind.redraw}" if self.kind.redraw else ""
        return np.random.Generator(np.random.PCG64(_seed_for(key)))

    def _fill(self, tensor: Tensor) -> Fill | None:
        return None if self.kind.generated and not tensor.is_index else tensor.fill

    def _varied(self, values: Array, rng: np.random.Generator) -> Array:
        if self.kind.share < 1:
            kept = rng.random(values.shape) < self.kind.share
            kept.flat[[0, -1]] = True
            values = np.where(kept, values, 0.0)
        return self.kind.scale * (np.abs(values) if self.kind.positive else values)

    def _open(self, port: str) -> bool:
        return port in self.node.inputs and self.node[port].name not in self.known

    def _as_input(self, tensor: Tensor, texture: Texture) -> Estimate:
        dtype = DTYPES[tensor.dtype]
        values = self.stored[tensor.name].astype(np.float64)
        # 256 is the most that survives every operand conversion an engine may declare.
        whole = self.exact and bool((values == np.rint(values)).all()) and float(np.abs(values).max()) <= 256
        estimate = Estimate(values, texture=texture, whole=whole)
        if self._fill(tensor) is not None and dtype.may_flush and (subnormal := estimate.magnitude < dtype.tiny).any():
            flushed = np.where(subnormal, estimate.magnitude, 0.0)
            return estimate.widened(flushed) if flushed.any() else estimate
        return estimate


@lru_cache(4096)
def _seed_for(key: str) -> np.random.SeedSequence:
    """Kept, since to make one takes longer than to draw a small tensor."""
    return np.random.SeedSequence(int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]))


def filled(fill: Fill, rng: np.random.Generator, shape: Shape) -> Array:
    if fill.kind == "uniform":
        low, high = fill.arguments
        share = rng.random(shape)
        return low * (1 - share) + high * share
    if fill.kind == "normal":
        mean, deviation = fill.arguments
        return rng.normal(mean, deviation, shape)
    return listed_values(fill, shape)


def listed_values(fill: Fill, shape: Shape) -> Array:
    """Of a fill that is not random."""
    values = np.load(fill.arguments[0]) if fill.kind == "file" else np.array(fill.arguments)
    return np.resize(values, shape)
