"""The parts that every op has."""

import math
import re
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from opmatrix.harness.errors import UserError, line_in
from opmatrix.harness.model.dtypes import DTYPES, DType
from opmatrix.harness.model.graph import Node, Shape, Tensor
from opmatrix.harness.model.vocabulary import Feature
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.ops.independence import Independent, each_of

if TYPE_CHECKING:
    from opmatrix.harness.ops.trait import Traits

Attrs = dict[str, Any]
Shapes = Mapping[str, Shape]
Estimates = Mapping[str, Estimate]


@dataclass(frozen=True)
class Port:
    name: str
    doc: str
    optional: bool = False
    dtype: str | None = None  # its type unless set; None follows the case's `dtype`
    scalar: float | None = None  # makes it a scalar port, with this default value
    role: Literal["values", "index"] = "values"  # an index holds positions or lengths, which are not rounded
    affine: bool = False  # a norm's scale or bias, or its gradient: libraries require it, and frameworks do not
    feature: Feature | None = None  # if it came after its op's release: only backends that list this are given it


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: Literal["int", "float", "bool", "enum", "per_axis", "ints"]
    doc: str
    default: Any = None
    choices: tuple[str, ...] = ()
    required: bool = False
    neutral: Any = None  # the value at which it has no effect, where that is not its default
    feature: Feature | None = None  # as for a port, where its value has an effect

    def __post_init__(self) -> None:
        if self.neutral is None:
            object.__setattr__(self, "neutral", self.default)


@dataclass(frozen=True)
class Rule:
    name: str
    doc: str
    holds: Callable[[Node], bool]
    why_not: Callable[[Node], str] | None = None  # for a rule that a node may break in many ways


def rule(name: str) -> Callable[[Callable[[Node], bool]], Rule]:
    """Make a validity rule of a predicate. It may assume that the rules before it hold."""
    return lambda holds: Rule(name, " ".join((holds.__doc__ or "").split()), holds)


class CannotInfer(Exception):
    """The given shapes do not decide the others."""


OPS: dict[str, "Op"] = {}
RULES: dict[str, Rule] = {}
# In a case these mean something else than a port or an attribute.
_RESERVED = ("op", "dtype", "compute_dtype", "intermediate_dtype", "layout", "tier", "check", "use")


class Op(ABC):
    """A subclass that has a `name` is an op; nothing else lists them."""

    name: ClassVar[str]
    family: ClassVar[str]  # shared by an op's directions and variants, such as "conv"; by default its name
    place: ClassVar[str]  # the file and line of its definition
    inputs: ClassVar[tuple[Port, ...]]
    outputs: ClassVar[tuple[Port, ...]]
    attributes: ClassVar[tuple[Attribute, ...]] = ()
    rules: ClassVar[tuple[Rule, ...]] = ()
    # The forward problem's names for a backward op's ports, so that one set of shapes serves every direction.
    aliases: ClassVar[Mapping[str, str]] = {}
    # Facts of the problem that a case may `check`.
    facts: ClassVar[Mapping[str, Callable[[Node], Any]]] = {}

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            return
        if "place" not in vars(cls):
            caller = next(frame for frame, _ in traceback.walk_stack(None) if frame.f_globals["__name__"] != "abc")
            cls.place = line_in(caller.f_code.co_filename, None, caller.f_lineno)
        cls.family = getattr(cls, "family", cls.name)
        if cls.name in OPS and OPS[cls.name].place == cls.place:
            return  # its file is read again, as a backend's or under another name
        if problem := _problem_with(cls):
            raise UserError(f"{cls.place}: the op {cls.name} {problem}")
        OPS[cls.name] = cls()
        RULES.update({each.name: each for each in cls.rules})

    @property
    def is_backward(self) -> bool:
        return bool(self.aliases)

    def port(self, name: str) -> Port:
        return next(each for each in (*self.inputs, *self.outputs) if each.name == name)

    def attribute(self, name: str) -> Attribute:
        return next(each for each in self.attributes if each.name == name)

    def features(self, node: Node) -> set[Feature]:
        """What a backend must list to be given this node, which may be invalid."""
        used: list[Port | Attribute] = [port for port in (*self.inputs, *self.outputs) if port.name in node]
        used += [each for each in self.attributes if node.attrs.get(each.name, each.neutral) != each.neutral]
        return {each.feature for each in used if each.feature}

    def implied_ports(self, attrs: Attrs) -> Collection[str]:
        """Optional ports that these attributes call for."""
        return ()

    def complete(self, attrs: Attrs, shapes: Shapes, ports: Collection[str]) -> None:
        """Fill in defaults that depend on the ports present or on the given shapes, which may be invalid."""
        return

    @abstractmethod
    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        """A shape for every port that `shapes` lacks.

        A missing or malformed shape may simply raise a lookup, arithmetic or value error.
        """

    def draw(self, node: Node, data: Draw) -> None:
        """Make the input data."""
        for port in node.inputs:
            data.centred(port)

    @abstractmethod
    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        """The float64 answer and its bound for each output port, before rounding to the output's type."""

    def declarations(self, node: Node) -> Collection[str]:
        """Those that could explain a wrong value of this node: each widens its bound, and kernels are written so."""
        return ("approximate", *narrowing(node, "rounded_steps", "reduced_precision"))

    def exact_limit(self, node: Node, declared: Collection[str]) -> float:
        """Where these declarations make this op's sums of whole numbers inexact, how large the data may make them."""
        return math.inf

    def traits(self) -> "Traits | None":
        """The properties of a problem on which kernels branch. None leaves it at types, tails, layouts and values."""
        return None

    def is_degenerate(self, node: Node) -> bool:
        """Whether an output is 0 or unspecified whatever the data, so that no check of it has teeth."""
        return False

    def scratch_elements(self, node: Node) -> int:
        """The size of what the reference makes beyond its ports, where that can be far larger than they are."""
        return 0

    def batched_ports(self, node: Node) -> Collection[str]:
        """If samples along axis 0 are independent, the ports that have that axis."""
        return ()

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        """Those along which a large case may repeat its data, so that its reference is small."""
        return each_of([0], self.batched_ports(node))


def _problem_with(op: type[Op]) -> str:
    if op.name in OPS and OPS[op.name].__module__.startswith(f"{__package__}."):
        return "has the name of a shipped op, which docs/ops.md describes; use that one, or choose another name"
    if op.name in OPS:
        return f"is already defined at {OPS[op.name].place}"
    if not re.fullmatch("[a-z_][a-z0-9_]*", op.name):
        return "needs a name of lower-case letters, digits and underscores"
    if lacking := [part for part in ("inputs", "outputs") if not getattr(op, part, ())] + [
        method for method in ("infer", "reference") if getattr(op, method) is getattr(Op, method)
    ]:
        return f"has no {' and no '.join(lacking)}"
    names = [each.name for each in (*op.inputs, *op.outputs)] + [each.name for each in op.attributes]
    for name in names:
        if name in _RESERVED or not str(name).isidentifier():
            return f"cannot call a port or an attribute {name!r}"
        if names.count(name) > 1:
            return f"has two ports or attributes called {name}"
    clashing = (each.name for each in op.rules if each.name != each.name.lower())
    return next((f"has a rule whose name, {name}, is not in lower case" for name in clashing), "")


def narrow_type(node: Node) -> DType | None:
    """The tensors' type, if a kernel that works in it loses precision. None works in a type of under 16 bits."""
    types = (DTYPES[tensor.dtype] for tensor in node.ports.values() if tensor.value is None)
    floats = (dtype for dtype in types if dtype.is_float and dtype.bits >= 16)
    coarsest, compute = max(floats, key=lambda dtype: dtype.roundoff, default=None), DTYPES[node.compute_dtype]
    return coarsest if coarsest and compute.is_float and coarsest.roundoff > compute.roundoff else None


def narrowing(node: Node, *declarations: str) -> tuple[str, ...]:
    """These declarations, if the node has a narrow type for them to round to."""
    return declarations if narrow_type(node) else ()


def product_declarations(node: Node, operand: str) -> tuple[str, ...]:
    """For a sum of products whose operands have the type of this port."""
    tensor = node[operand]
    names = ["tf32"] if tensor.dtype == "fp32" else []
    # A virtual operand may be fp8 times its scale, which hardware applies after the sum.
    names += ["short_fp8_sums"] if is_8_bit_float(tensor) or tensor.virtual else []
    return (*names, *narrowing(node, "reduced_precision"))


def is_8_bit_float(tensor: Tensor) -> bool:
    """Or narrower."""
    return DTYPES[tensor.dtype].is_float and DTYPES[tensor.dtype].bits <= 8


def same_shape(node: Node, *ports: str) -> bool:
    return len({node[port].shape for port in ports if port in node}) <= 1


def first_given(shapes: Shapes, *ports: str) -> Shape:
    for port in ports:
        if port in shapes:
            return shapes[port]
    raise CannotInfer(f"give the shape of {ports[0]}")
