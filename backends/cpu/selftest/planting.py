"""How a subclass of `Kernel`, or of `Planted`, becomes a specimen."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from opmatrix.backends.cpu.backend import Cpu
from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.harness.model.backend import Plan
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Graph, Node
from opmatrix.harness.ops import OPS
from opmatrix.harness.selftest.specimen import Explanations, Specimen

Names = tuple[str, ...]
Chosen = Callable[[Node], bool]

FLOATS = ("fp32", "fp16", "bf16")
HALVES = ("fp16", "bf16")


def ops(*families: str) -> Names:
    return tuple(name for name in sorted(OPS) if OPS[name].family in families)


EVERY_OP = tuple(sorted(OPS))
CONV, POOLING, SDPA = ops("conv"), ops("pooling"), ops("sdpa")
PRODUCTS = (*CONV, "matmul", *SDPA)
NORMS = ops("batchnorm", "layernorm", "rmsnorm")
NORM_GRADIENTS = ("batchnorm_backward", "layernorm_backward", "rmsnorm_backward")
SUMS = (*PRODUCTS, "batchnorm", "layernorm", "rmsnorm", *NORM_GRADIENTS, "reduction", *ops("softmax"))

FAULTS: list[Specimen] = []
CORRECT: list[Specimen] = []
# By specimen, the ops that their own modules add to it or take from it.
_JOINING: dict[str, list[str]] = defaultdict(list)
_EXEMPT: dict[str, list[str]] = defaultdict(list)


class Planted(Cpu):
    """The `cpu` backend, with `changed` in place of the usual kernel for the chosen nodes."""

    def __init__(self, chosen: Chosen, changed: type[Kernel] = Kernel, declares: Names = ()) -> None:
        super().__init__()
        self.chosen, self.changed, self.declares = chosen, changed, declares

    def kernel(self, node: Node) -> Kernel:
        return self.changed(node) if self.chosen(node) else Kernel(node)

    def build(self, graph: Graph) -> Iterable[Plan]:
        return [replace(plan, arithmetic=self.declares) for plan in super().build(graph)]


class InValidation(Planted):
    """A fault in what becomes of invalid graphs."""


Change = TypeVar("Change", bound=type[Kernel] | type[Planted])


def _anywhere(node: Node) -> bool:
    return True


def planter(change: type[Kernel] | type[Planted], declares: Names = ()) -> Callable[[Chosen], Planted]:
    if issubclass(change, Planted):
        return lambda chosen: change(chosen, Kernel, declares)
    return lambda chosen: Planted(chosen, change, declares)


def described(change: type) -> str:
    return " ".join((change.__doc__ or "").split())


def _adding_to(
    specimens: list[Specimen],
    name: str,
    in_ops: Names,
    dtypes: Names,
    when: Chosen,
    declares: Names,
    explanations: Explanations,
) -> Callable[[Change], Change]:
    def add(change: Change) -> Change:
        doc, make = described(change), planter(change, declares)
        specimens.append(
            Specimen(name, doc, in_ops, dtypes, when, make, issubclass(change, InValidation), explanations)
        )
        return change

    return add


def fault(
    name: str,
    *in_ops: str,
    dtypes: Names = FLOATS,
    when: Chosen = _anywhere,
    declares: Names = (),
    explained_by: Names | Explanations = (),
) -> Callable[[Change], Change]:
    """`name` is KIND.WHAT. The cases must catch it in each of the ops, for each of the types.

    A fault that only loses precision names the explanations that are right for it, or has a function that does.
    """
    explanations = explained_by if callable(explained_by) else lambda op, dtype: explained_by
    return _adding_to(FAULTS, name, in_ops, dtypes, when, declares, explanations)


def correct(name: str, *in_ops: str, when: Chosen = _anywhere, declares: Names = ()) -> Callable[[Change], Change]:
    return _adding_to(CORRECT, name, in_ops, (), when, declares, lambda op, dtype: ())


def also_in(in_ops: Names, *specimens: str) -> None:
    """Make these faults and correct kernels of other modules in these ops too."""
    for name in specimens:
        _JOINING[name] += in_ops


def not_in(in_ops: Names, *specimens: str) -> None:
    """These are made in `EVERY_OP`, but would change nothing in these ops, or be wrong there. Say why."""
    for name in specimens:
        _EXEMPT[name] += in_ops


def with_final_ops(specimens: list[Specimen]) -> list[Specimen]:
    """Once every module has had its say."""
    if misspelt := {*_JOINING, *_EXEMPT} - {each.name for each in (*FAULTS, *CORRECT)}:
        raise LookupError(f"no fault or correct kernel is called {min(misspelt)}")
    return [
        replace(each, ops=tuple(op for op in (*each.ops, *_JOINING[each.name]) if op not in _EXEMPT[each.name]))
        for each in specimens
    ]


def mode(*modes: str) -> Chosen:
    """Nodes in one of these modes, and those of ops that have no modes."""
    return lambda node: "mode" not in node.attrs or node.attrs["mode"] in modes


def having(port: str) -> Chosen:
    return lambda node: port in node


def io_type(node: Node) -> str:
    """The type of the node's first input."""
    return next(iter(node.inputs.values())).dtype


def in_16_bits(node: Node) -> bool:
    """Whether its inputs have 16 bits, and it was asked for more."""
    return io_type(node) in HALVES and node.compute_dtype not in HALVES


def rounded(values: Array, dtype: str) -> Array:
    """After a trip through `dtype`."""
    return DTYPES[dtype].cast(values).astype(values.dtype)
