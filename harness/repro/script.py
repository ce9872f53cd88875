"""Puts a script together: its helpers, the user's own code, the tensors, the calls, and the ending."""

import ast
import builtins
import re
import textwrap
from dataclasses import dataclass, replace

import numpy as np

from opmatrix.harness.errors import UserError
from opmatrix.harness.model import strided
from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Tensor
from opmatrix.harness.repro.answers import answers
from opmatrix.harness.repro.endings import VALUE_FAULTS, Ending, earlier_problem, indented
from opmatrix.harness.repro.helpers import helpers_for, part
from opmatrix.harness.repro.launch import Launch, Recording
from opmatrix.harness.repro.lines import WIDTH, named, needed_lines, wrapped
from opmatrix.harness.repro.row import Failure
from opmatrix.harness.repro.source import is_import, names_in, pieces_of
from opmatrix.harness.repro.transcript import UNSTATABLE, as_stored, literal, placement, tensor_variable

_FUTURE = re.compile(r"^from __future__ .*", re.MULTILINE)  # such an import must come first
_PAGE, _MOST_GUARD = 4096, 2**20
_LOADING_SECONDS = 10  # beside the run's own limit, before a script calls it a hang
_MOST_SECONDS = 3600


@dataclass
class Script:
    text: str
    calls: str  # the part that is particular to this failure
    data: dict[str, Array]


class ScriptWriter:
    def __init__(self, failure: Failure, recording: Recording) -> None:
        self._failure, self._recorded = failure, recording.recorded
        self._setting, self._reason = recording.recorded.setting, failure.row["reason"]
        *self._earlier, self._launch = recording.launches
        self._data: dict[str, Array] = {}
        self._is_folded = False
        lines = recording.recorded.lines
        for step, launch in enumerate(recording.launches, 1):
            unfinished = [line for line in lines if line.step == step and line.state != "done"]
            if launch.stopped and unfinished:
                unfinished[-1].root = True
        self._lines = needed_lines(lines)

    def script(self, title: str) -> Script:
        setting, calls = self._setting, self._calls()
        if found := UNSTATABLE.search(calls + setting.source):
            raise UserError(f"a script cannot state {found[1]}")
        types = set(re.findall(r'place\(".*?", "(\w+)"', calls))
        # In the run, an overrun had the other tensors to land in. So it gets as much room here.
        guard = min(-(-self._launch.arena.on_device.size // _PAGE) * _PAGE, _MOST_GUARD)
        helpers = helpers_for(setting, names_in(ast.parse(calls)), types, self._launch.fill, guard, self._is_folded)
        own, ours = (
            {name for piece in pieces_of(source) if not is_import(piece.node) for name in piece.defines}
            for source in (setting.source, helpers.definitions)
        )
        if own & ours:
            raise UserError(f"the script and the backend's file both define {min(own & ours)}; rename yours")
        head, source = self._head(title, _FUTURE.findall(setting.source)), _FUTURE.sub("", setting.source).strip()
        start = "\n\n\n".join(filter(None, [head, helpers.imports, helpers.definitions, source]))
        module = ast.parse(start)
        imported = (each.asname or each.name for each in ast.walk(module) if isinstance(each, ast.alias))
        taken = {*own, *ours, *imported, *dir(builtins), "error", "faults", "seen"}
        calls = wrapped(named(calls, self._recorded.names, taken))
        saved = {key: values for key, values in self._recorded.data.items() if literal(key) in calls}
        return Script(f"{start}\n\n\n{calls}\n", calls, self._data | saved | helpers.data)

    def _head(self, title: str, futures: list[str]) -> str:
        comments = textwrap.wrap(" ".join(title.split()), WIDTH - 2)
        comments.append("The calls are at the end. What comes before them places tensors and checks results.")
        comments.append("Exit status: 1 while the fault is there, 0 once it is gone, 2 if this script cannot run.")
        seconds = round(self._failure.worker.timeout) + _LOADING_SECONDS if self._reason == "hang" else _MOST_SECONDS
        head = part("head", ["may_die"] * (self._reason in ("crash", "hang")), {"SECONDS": seconds})
        environment = (f"os.environ[{literal(key)}] = {literal(value)}" for key, value in self._launch.case.env.items())
        return "\n".join([*(f"# {line}" for line in comments), *futures, head, *environment])

    def _calls(self) -> str:
        sections = [self._code(0)]
        for step, launch in enumerate(self._earlier, 1):
            refusals = self._setting.refusals if launch.stopped else None
            sections.append(
                earlier_problem(self._tensors(step, launch, f"earlier {step}: "), self._code(step), refusals)
            )
        return "\n\n".join(filter(None, [*sections, self._failing(len(self._earlier) + 1)]))

    def _code(self, step: int) -> str:
        return "\n".join(line.code for line in self._lines if line.step == step)

    def _failing(self, step: int) -> str:
        launch, row, calls = self._launch, self._failure.row, self._code(step)
        if not calls or (launch.stopped and launch.stopped.kind in ("harness", "inexpressible", "no_engine")):
            raise UserError(f"the calls could not be recorded: {launch.stopped.message if launch.stopped else 'none'}")
        compared = [name for name in launch.expected if self._save_expected(name)]
        if self._reason in VALUE_FAULTS and row["tensor"] not in compared:
            raise UserError("a script cannot compare an output that is narrower than a byte, or made on the host")
        # What a function's own allocations held shows as elements that are not written, or are NaN.
        reads_memory = self._reason in ("out_of_bounds", "unwritten") or row["got"] == "NaN"
        if self._setting.source and self._setting.memory in ("torch", "cupy") and reads_memory:
            calls = f"with guarded_allocations():\n{indented(calls)}"
        outputs = [tensor.name for tensor in launch.case.graph.outputs]
        ending = Ending(
            self._tensors(step, launch), f"{calls}\nsynchronize()", outputs, compared, self._setting.refusals
        )
        return ending.text(self._reason, launch.case.control is not None, launch.stopped)

    def _tensors(self, step: int, launch: Launch, prefix: str = "") -> str:
        lines = []
        arena, full = launch.arena, launch.arena.on_device
        for laid_out, on_device in zip((*arena.inputs, *arena.outputs), (*full.inputs, *full.outputs), strict=True):
            tensor, memory = self._as_placed(on_device, launch), arena.at(launch.image, laid_out)
            for axis, sources in launch.sources(tensor.name).items():
                self._data[f"{prefix}{tensor.name} axis {axis}"], self._is_folded = sources, True
            if tensor.into:
                variable, over = (tensor_variable(name, step) for name in (tensor.name, tensor.into))
                moved = f"PLACED[{literal(prefix + tensor.name)}] = PLACED.pop({literal(prefix + tensor.into)})"
                lines += [f"{variable} = {over}  # in place", moved]
                continue
            if laid_out in launch.arena.inputs or (launch.case.graph.beta and laid_out == launch.arena.outputs[0]):
                values = strided.read(memory, tensor if arena is full else laid_out)
                self._data[prefix + tensor.name] = as_stored(np.ascontiguousarray(values))
            lines.append(f"{tensor_variable(tensor.name, step)} = {placement(prefix + tensor.name, tensor)}")
        return "\n".join(lines)

    def _as_placed(self, laid_out: Tensor, launch: Launch) -> Tensor:
        """The shapes of an invalid graph may make no sense, so a library that takes pointers gets flat buffers."""
        tensor = laid_out if self._setting.pointers else launch.case.graph.tensors[laid_out.name]
        if (bits := DTYPES[tensor.dtype].bits) >= 8:
            return tensor
        return replace(tensor, shape=(tensor.nbytes,), strides=(1,), dtype="uint8", offset=tensor.offset * bits // 8)

    def _save_expected(self, name: str) -> bool:
        dtype = DTYPES[self._launch.case.graph.tensors[name].dtype]
        if dtype.bits < 8 or name in self._setting.converted:
            return False
        with np.errstate(all="ignore"):
            right, tolerance = answers(self._launch.expected[name], dtype)
        self._data |= {f"{name} expected": right, f"{name} tolerance": tolerance}
        return True
