"""What the selftest tries the cases on."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points

from opmatrix.harness.model.backend import Backend
from opmatrix.harness.model.graph import Graph, Node

# For an op and a type, the right values of `explained_by`. There are none unless the fault only loses precision.
Explanations = Callable[[str, str], tuple[str, ...]]


@dataclass(frozen=True)
class Specimen:
    """A change to a set of correct kernels: a fault, or another right way to compute."""

    name: str
    doc: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]  # a fault must be caught for each op in each of these
    when: Callable[[Node], bool]  # the nodes that it changes
    make: Callable[[Callable[[Node], bool]], Backend]  # a backend with the change in the chosen nodes
    needs_invalid_graph: bool = False  # a fault that only unhappy cases can show
    explanations: Explanations = lambda op, dtype: ()

    def changes(self, node: Node) -> bool:
        return node.op in self.ops and self.when(node)

    def reaches(self, graph: Graph) -> bool:
        return any(map(self.changes, graph.nodes))


@dataclass(frozen=True)
class Report:
    """A wrong result that someone reported in public."""

    name: str
    sample: str
    url: str
    doc: str
    fault: Specimen | None = None  # None if no case file can state it; `doc` then says why
    in_graph: Callable[[Graph], bool] = lambda graph: True  # the part of the trigger that one node does not show


@dataclass(frozen=True)
class Catalog:
    backend: str  # the name that cases know the kernels by
    plain: Specimen  # no change at all; it is also among `correct`
    faults: list[Specimen]
    correct: list[Specimen]
    reports: tuple[Report, ...] = ()


def installed_catalog() -> Catalog:
    return entry_points(group="opmatrix.selftest")["kernels"].load().CATALOG
