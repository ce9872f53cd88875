"""The op that `define` makes of a formula."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from opmatrix.harness.errors import UserError
from opmatrix.harness.model.arithmetic import cuts_operands
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Node, Shape
from opmatrix.harness.numerics.draw import Draw, Maker
from opmatrix.harness.numerics.estimate import Arithmetic
from opmatrix.harness.ops.base import (
    Attrs,
    CannotInfer,
    Estimates,
    Op,
    Shapes,
    narrowing,
    product_declarations,
)
from opmatrix.harness.ops.formula import bounds
from opmatrix.harness.ops.formula.answers import answers, unless_all_nan
from opmatrix.harness.ops.formula.data import draw_inputs
from opmatrix.harness.ops.formula.recorder import Record, Recorder, Refused, by_port, kind_of_port, located
from opmatrix.harness.ops.formula.steps import NUMPY_TYPES, Evaluation, Step, in_order
from opmatrix.harness.ops.independence import Independent
from opmatrix.harness.ops.sparse import SPARSE_LIMIT

ShapeRule = Callable[..., Shape]


class FormulaOp(Op):
    recorder: ClassVar[Recorder]
    shape_rules: ClassVar[Mapping[str, ShapeRule]]  # for inputs whose shape a case leaves out
    makers: ClassVar[Mapping[str, Maker]]  # for inputs that need data of their own
    independent: ClassVar[tuple[Independent, ...]]

    @property
    def is_backward(self) -> bool:
        return False

    def infer(self, shapes: Shapes, attrs: Attrs) -> Shapes:
        first = self.inputs[0].name
        if first not in shapes:
            raise CannotInfer(f"give the shape of {first}")
        if any(each.required and attrs[each.name] is None for each in self.attributes):
            return {}  # a rule names it
        known = dict(shapes)
        for port in self.inputs:
            if port.name not in known:
                known[port.name] = self._shape_of(port.name, known | attrs) or shapes[first]
        present = {port.name: known[port.name] for port in self.inputs if port.name in shapes or not port.optional}
        with suppress(Refused):  # the op's rule then says why
            known |= {port: step.shape or (1,) for port, step in self._record(present, attrs).items()}
        return known

    def _shape_of(self, port: str, known: Mapping[str, Any]) -> Shape | None:
        if (rule := self.shape_rules.get(port)) is None:
            return None
        try:
            return tuple(map(int, rule(*(known[name] for name in inspect.signature(rule).parameters))))
        except Exception as error:
            raise CannotInfer(str(located(error, rule))) from None

    def misfit(self, node: Node) -> str:
        """Why the formula does not fit the node, if it does not."""
        try:
            shapes = {port: step.shape or (1,) for port, step in self._record_of(node).items()}
        except Refused as error:
            return str(error)
        wrong = (port for port, tensor in node.outputs.items() if tensor.shape != shapes[port])
        return next((f"it gives {port} the shape {list(shapes[port])}" for port in wrong), "")

    def draw(self, node: Node, data: Draw) -> None:
        for port, make in self.makers.items():
            data.custom(port, make)
        draw_inputs(self._steps(node), data)

    def reference(self, node: Node, given: Estimates, arithmetic: Arithmetic) -> Estimates:
        run = Evaluation(arithmetic, given, DTYPES[node[self._operand(node)].dtype])
        results = answers(self._record_of(node), run)
        if any(tensor.fill or tensor.virtual for tensor in node.inputs.values()):
            return results
        return {port: unless_all_nan(result) for port, result in results.items()}

    def declarations(self, node: Node) -> Collection[str]:
        steps = [step for step in self._steps(node) if step.operands and step.name != "move"]
        names = {step.name for step in steps}
        return {
            *(["approximate"] if names & bounds.FUNCTIONS.keys() else ()),
            *(["raw_moments"] if "var" in names else ()),
            *(narrowing(node, "rounded_steps") if len(steps) > 1 or names & {"mean", "var"} else ()),
            *(narrowing(node, "reduced_precision") if any(step.terms > 1 for step in steps) else ()),
            *(product_declarations(node, self._operand(node)) if "matmul" in names else ()),
        }

    def exact_limit(self, node: Node, declared: Collection[str]) -> float:
        return SPARSE_LIMIT if cuts_operands(declared) or "short_fp8_sums" in declared else math.inf

    def scratch_elements(self, node: Node) -> int:
        return 2 * max(step.size for step in self._steps(node))

    def independent_axes(self, node: Node) -> Iterable[Independent]:
        return self.independent

    def compute(self, given: Mapping[str, Array], attrs: Attrs) -> dict[str, Array]:
        """The formula itself, on plain arrays. It may write into them, so it gets copies."""
        arrays = []
        for port in self.inputs:
            array, kind = given.get(port.name), kind_of_port(port)
            arrays.append(None if array is None else np.array(array, None if kind == "f" else NUMPY_TYPES[kind]))
        return {port: np.asarray(each) for port, each in by_port(self.recorder.formula(*arrays, **attrs)).items()}

    def _operand(self, node: Node) -> str:
        """A port with the type of the products' operands."""
        factors = {port for step in self._steps(node) if step.name == "matmul" for port in step.ports}
        floats = (port for port in node.inputs if port in factors and DTYPES[node[port].dtype].is_float)
        return next(floats, self.inputs[0].name)

    def _steps(self, node: Node) -> list[Step]:
        return in_order(self._record_of(node).values())

    def _record_of(self, node: Node) -> Record:
        return self._record({port: tensor.shape for port, tensor in node.inputs.items()}, node.attrs)

    def _record(self, shapes: Shapes, attrs: Attrs) -> Record:
        record, ports = self.recorder.record(shapes, attrs), [port.name for port in self.outputs]
        if record.keys() != set(ports):
            raise UserError(
                f"{self.recorder.place}: {self.name} returns {', '.join(record)}, but its outputs are"
                f" {', '.join(ports)}. They must be the same for every case; name them in @define(outputs=[...])"
            )
        return record
