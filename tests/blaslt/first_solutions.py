"""Launches the first solution of each case, and prints a JSON line with what became of it. It runs on sid's loader."""

import json
import sys

import numpy as np

from opmatrix.backends import Inexpressible, Refusal
from opmatrix.backends.blaslt.hipblaslt.backend import Hipblaslt
from opmatrix.backends.devices.host import bytes_at
from opmatrix.harness.casefile.selection import select_cases
from opmatrix.harness.model import strided

backend = Hipblaslt()
memory = backend.device.allocate(2**28)


def place(tensor):
    """Only alpha and beta are ever read."""
    if not (tensor.size == 1 and tensor.fill and tensor.fill.kind == "constant"):
        return memory
    pointer = backend.device.allocate(tensor.nbytes)
    strided.write(bytes_at(pointer, tensor.nbytes), tensor, np.array(tensor.fill.arguments))
    return pointer


for case in select_cases(sys.argv[1:], "standard", ["case!=*_triples"]):
    row = {"id": case.local_id, "invalid": case.invalid}
    try:
        plan = next(backend.build(case.graph))
        plan.run({tensor.name: place(tensor) for tensor in (*case.graph.inputs, *case.graph.outputs)}, memory)
        row |= {"end": "launched", "line": plan.native_repro}
        if case.name == "activation":
            row["engines"] = [each.engine for each in backend.build(case.graph)]
    except (Refusal, Inexpressible) as error:
        row |= {"end": type(error).__name__, "code": error.code}
    print(json.dumps(row))
