"""How a public bug report joins a sample."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from opmatrix.backends.cpu.selftest.planting import Change, Chosen, InValidation, Names, described, io_type, planter
from opmatrix.harness.model.graph import Graph, Node
from opmatrix.harness.selftest.specimen import Report, Specimen

REPORTS: list[Report] = []


@dataclass(frozen=True)
class Sample:
    name: str

    def stated(
        self,
        url: str,
        *in_ops: str,
        dtypes: Names = (),
        when: Chosen = lambda node: True,
        in_graph: Callable[[Graph], bool] = lambda graph: len(graph.nodes) == 1,
    ) -> Callable[[Change], Change]:
        """The class models the report. The sample's witnesses.yaml has a case of the report's name that catches it.

        `dtypes` are those of the node's first input; none means any. A trigger in the values belongs in the class.
        A report on a fused kernel gives `in_graph`; otherwise only the op by itself reaches it.
        """

        def triggers(node: Node) -> bool:
            return (not dtypes or io_type(node) in dtypes) and when(node)

        def add(change: Change) -> Change:
            name, doc = _name(url), described(change)
            fault = Specimen(name, doc, in_ops, dtypes, triggers, planter(change), issubclass(change, InValidation))
            REPORTS.append(Report(name, self.name, url, doc, fault, in_graph))
            return change

        return add

    def not_stated(self, url: str, why: str) -> None:
        """No case file can reach the trigger. `why` says what goes wrong, and what a case file lacks."""
        REPORTS.append(Report(_name(url), self.name, url, why))


FIRST, SECOND, THIRD = Sample("first"), Sample("second"), Sample("third")


def _name(url: str) -> str:
    """The repository and the number, as in aotriton_183."""
    *_, repository, _, number = url.split("/")
    return re.sub(r"\W", "_", f"{repository}_{number}".lower())
