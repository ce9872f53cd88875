"""Backends that go wrong in one way each, on tensors whose first size is BAD. They run in a real worker."""

import ctypes
import fcntl
import itertools
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from opmatrix.backends import Inexpressible, Plan, Refusal, RunFailure, Unavailable
from opmatrix.backends.cpu.backend import Cpu
from opmatrix.backends.devices.host import bytes_at
from opmatrix.harness.model import strided

BAD = 3


def array(pointers, tensor):
    return strided.view(bytes_at(pointers[tensor.name], tensor.nbytes), tensor)


class Faulty(Cpu):
    arithmetic = ()
    workspace = 0

    def is_bad(self, graph):
        return graph.outputs[0].shape[0] == BAD

    def build(self, graph):
        (plan,) = super().build(graph)

        def run(pointers, workspace):
            self.graph, self.pointers, self.scratch = graph, pointers, workspace
            self.x, self.y = array(pointers, graph.inputs[0]), array(pointers, graph.outputs[0])
            self.before = self.y.copy()
            plan.run(pointers, workspace)
            if self.is_bad(graph):
                self.spoil()

        return [replace(plan, run=run, arithmetic=self.arithmetic, workspace=self.workspace)]


class Segfault(Faulty):
    def spoil(self):
        ctypes.string_at(0)


class Exits(Faulty):
    def spoil(self):
        os._exit(0)


class Hangs(Faulty):
    def spoil(self):
        Path("hung.pid").write_text(str(os.getpid()))
        time.sleep(600)


class OneBytePast(Faulty):
    def spoil(self):
        output = self.graph.outputs[0]
        ctypes.memset(self.pointers[output.name] + output.nbytes, 0xFF, 1)  # invisible against NaN


class OneByteBefore(Faulty):
    def spoil(self):
        ctypes.memset(self.pointers[self.graph.outputs[0].name] - 1, 0, 1)


class WritesInGap(Faulty):
    def spoil(self):
        ctypes.memset(self.pointers[self.graph.outputs[0].name] + self.y[0].nbytes, 0, 1)


class PastWorkspace(Faulty):
    workspace = 100

    def spoil(self):
        ctypes.memset(self.scratch, 0, 101)


class LeavesLast(Faulty):
    def spoil(self):
        self.y[-1, -1] = self.before[-1, -1]


class ChangesInput(Faulty):
    def spoil(self):
        self.x[1, 2] += 1


class OffByALittle(Faulty):
    def spoil(self):
        self.y[1, 2] += 1e-3


class KeepsOldContents(Faulty):
    def spoil(self):
        self.y += 0 * self.before


class FailsMidway(Faulty):
    def spoil(self):
        raise RunFailure("the device fell over", "DEVICE_LOST")


class RefusesAfterWriting(Faulty):
    def spoil(self):
        raise Refusal("too late")


class AdapterBug(Faulty):
    def spoil(self):
        raise KeyError("oops")


class OutOfMemory(Faulty):
    def spoil(self):
        raise MemoryError("no room")


class Wobbles(Faulty):
    launches = itertools.count()

    def spoil(self):
        if next(self.launches) % 2:
            self.y[...] = np.nextafter(self.y, np.float32(np.inf))


class Unstable(Wobbles):
    arithmetic = ("deterministic",)


class CutsMantissas(Faulty):
    def spoil(self):
        a, b = (array(self.pointers, tensor).copy() for tensor in self.graph.inputs)
        for operand in (a, b):
            operand.view(np.uint32)[...] &= 0xFFFFE000
        self.y[...] = a @ b


class DeclaresTf32(CutsMantissas):
    arithmetic = ("tf32",)


class ThreeEngines(Segfault):
    def build(self, graph):
        (good,), (crashing,) = Cpu.build(self, graph), super().build(graph)
        return [replace(good, engine="one"), replace(crashing, engine="two"), replace(good, engine="three")]


class RefusesAll(Cpu):
    def validate(self, graph):
        raise Refusal("no", "NO")


class CannotSayIt(Cpu):
    def validate(self, graph):
        raise Inexpressible("no such call")


class RefusesSilently(Cpu):
    def validate(self, graph):
        if graph.broken:
            raise Refusal
        return {}


class PrintsItsReason(Cpu):
    def validate(self, graph):
        if graph.broken:
            print("inner sizes differ", file=sys.stderr)
            raise Refusal
        return {}


class AcceptsAll(Cpu):
    stages = ("run",)

    def validate(self, graph):
        return {}

    def build(self, graph):
        return [Plan(lambda pointers, workspace: None)] if graph.broken else super().build(graph)


class CountsOneFlopMore(Cpu):
    def validate(self, graph):
        return {"flops": 2 * 2**24 + 1}


class ReportsNothing(Cpu):
    def facts(self, graph):
        return {}


class ReadsEnv(Faulty):
    def spoil(self):
        self.y += float(os.environ.get("SKEW", 0))


class NeverStarts(Cpu):
    def __init__(self, *arguments):
        raise Unavailable("there is no such device")


class FourGpus(Cpu):
    @classmethod
    def gpu_count(cls):
        return 4

    def validate(self, graph):
        raise Refusal(f"device {self.device_index}, threads {os.environ.get('OPENBLAS_NUM_THREADS')}")


class LastSampleWrong(Faulty):
    def is_bad(self, graph):
        return True

    def spoil(self):
        self.y[-1, -1] += 1


class NarrowLayoutBug(Faulty):
    """Wrong only for strided bf16 convolutions with channels last."""

    def is_bad(self, graph):
        x = graph.inputs[0]
        return graph.dtype == "bf16" and x.strides[1] == 1 < x.strides[-1] and max(graph.nodes[0].attrs["stride"]) > 1

    def spoil(self):
        self.y[..., -1] += 4


class WrongInFp64(NarrowLayoutBug):
    def is_bad(self, graph):
        return graph.compute_dtype == "fp64"


class WrongOnLowLogits(NarrowLayoutBug):
    def is_bad(self, graph):
        fill = graph.inputs[0].fill
        return fill is not None and fill.kind == "uniform" and fill.arguments[1] < -100


class CrashesOnWideRows(Segfault):
    def is_bad(self, graph):
        return graph.outputs[0].shape[-1] > 5


class BuildsSlowly(Faulty):
    """Like a GPU library that compiles: it notes who builds what, and when it launches."""

    kind = "gpu"

    def build(self, graph):
        time.sleep(0.2)
        self.log(f"build {graph.outputs[0].shape[0]}")
        if graph.outputs[0].shape[0] == 21:
            ctypes.string_at(0)
        return super().build(graph)

    def is_bad(self, graph):
        self.log(f"launch {graph.outputs[0].shape[0]}")
        return graph.outputs[0].shape[0] in (18, 24)

    def spoil(self):
        ctypes.memset(self.pointers[self.graph.outputs[0].name] - 1, 0, 1)

    def log(self, event):
        with Path("events.txt").open("a") as file:
            print(os.getpid(), event, file=file)


class AdmitsOneProcess(BuildsSlowly):
    def __init__(self, *arguments):
        self.lock = Path("gpu.lock").open("w")  # noqa: SIM115
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            raise Unavailable("the device is busy") from error
        super().__init__(*arguments)


class FillsTheGpu(AdmitsOneProcess):
    """Processes start side by side until the first fault. After it, there is room for only one."""

    def __init__(self, *arguments):
        self.lock = Path("gpu.lock").open("w")  # noqa: SIM115
        if Path("full").exists():
            super().__init__(*arguments)
        else:
            fcntl.flock(self.lock, fcntl.LOCK_SH)
            BuildsSlowly.__init__(self, *arguments)

    def spoil(self):
        Path("full").touch()
        super().spoil()


class SecondEngineRefuses(Faulty):
    def build(self, graph):
        if not self.is_bad(graph):
            yield from Cpu.build(self, graph)
            return
        yield Plan(lambda pointers, workspace: None, "writes_nothing")
        raise Refusal("the second engine needs even rows", "NOT_SUPPORTED")


class KillsTheGpu(Faulty):
    def __init__(self, *arguments):
        if Path("dead").exists():
            raise Unavailable("the GPU is gone")
        super().__init__(*arguments)

    def spoil(self):
        Path("dead").touch()
        raise RunFailure("illegal address", "E700")


class BuildsSixEngines(Faulty):
    def build(self, graph):
        (plan,) = Cpu.build(self, graph)
        for number in range(6):
            time.sleep(0.6 * self.is_bad(graph))
            yield replace(plan, engine=f"e{number}")


class TakesOneCase(Faulty):
    def build(self, graph):
        if not self.is_bad(graph):
            raise Refusal("only three rows", "NOT_SUPPORTED")
        return Cpu.build(self, graph)


class NoKernels(Cpu):
    def build(self, graph):
        raise Refusal("no kernel for this device", "NOT_SUPPORTED")


class CrashesBesideAChild(Segfault):
    def spoil(self):
        if (child := os.fork()) == 0:
            time.sleep(600)
        Path("child.pid").write_text(str(child))
        super().spoil()


class CrashesLate(Faulty):
    """The bad case gets right results, and damages the heap, on which the next call trips."""

    damaged = False

    def validate(self, graph):
        if self.damaged:
            ctypes.string_at(0)
        return super().validate(graph)

    def spoil(self):
        self.damaged = True


class LeavesAFlagSet(Faulty):
    """After the bad case, results with six rows are doubled."""

    flag = False

    def is_bad(self, graph):
        self.flag |= super().is_bad(graph)
        return self.flag and graph.outputs[0].shape[0] == 6

    def spoil(self):
        self.y *= 2


class CrashesThenLeavesAFlagSet(LeavesAFlagSet):
    """The bad case's first engine crashes, so its second sets the flag in a new worker."""

    def build(self, graph):
        (plan,) = super().build(graph)
        crashing = replace(plan, engine="crashing", run=lambda *_: ctypes.string_at(0))
        return [crashing, plan] if graph.outputs[0].shape[0] == BAD else [plan]


class CrashesOnTheFlag(CrashesThenLeavesAFlagSet):
    def spoil(self):
        ctypes.string_at(0)


class Leaks(Faulty):
    """Has memory for two launches of two cases."""

    launches = itertools.count(1)

    def is_bad(self, graph):
        if next(self.launches) > 4:
            raise MemoryError("no room")
        return graph.outputs[0].shape[0] > BAD

    def spoil(self):
        self.y[...] = 0


class WrongWithOption(Faulty):
    def spoil(self):
        self.y *= self.options.get("algo") != "new" or self.device_index != 2


class HasNoFeatures(Cpu):
    features = ()


class ReturnsAtOnce(Cpu):
    def build(self, graph):
        return [Plan(lambda pointers, workspace: None)]


class SelftestFault(Cpu):
    """The selftest's fault that the option `fault` names, as a library on a GPU."""

    def __new__(cls, device_index, options):
        from opmatrix.backends.cpu.selftest import CATALOG

        fault = next(each for each in CATALOG.faults if each.name == options["fault"])
        backend = fault.make(fault.changes)
        backend.kind = "gpu"
        return backend
