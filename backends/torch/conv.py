"""Convolution. It has no `out=` kernel, so PyTorch chooses the result's layout and the result is copied."""

from dataclasses import replace
from typing import Any

import torch

from opmatrix.backends.torch.call import Call, Engine, Kernel, Problem, runs
from opmatrix.backends.torch.library import aten, guarded
from opmatrix.backends.torch.tensors import untouched
from opmatrix.harness.model.backend import Refusal
from opmatrix.harness.model.graph import Node
from opmatrix.harness.ops.windows import slack

TRANSFORMS = ("fft", "winograd")


@runs("conv_dgrad", "conv_fprop", "conv_wgrad")
def convolution(problem: Problem) -> tuple[Kernel, list[Engine]]:
    node, attrs = problem.node, problem.node.attrs
    problem.needs(attrs["pre_padding"] == attrs["post_padding"], "convolution with uneven padding")
    problem.needs(attrs["conv_mode"] == "cross_correlation", "convolution that flips its filter")
    problem.keeps_type(next(iter(node.inputs)), *node.outputs)
    x, w = (port if port in node else f"d{port}" for port in "xw")

    def run(call: Call) -> None:
        geometry = _geometry(node, call.engine)
        if node.op == "conv_fprop":
            call.put(y=aten.convolution(call[x], call[w], None, *geometry))
        elif call.engine.entry == "transposed":
            call.put(dx=aten.convolution(call["dy"], call[w], None, *geometry))
        else:
            # The output stands in for the tensor whose gradient it is: only its shape and layout may matter.
            wanted = [x == "dx", w == "dw", False]
            dx, dw, _ = aten.convolution_backward(call["dy"], call[x], call[w], None, *geometry, wanted)
            call.put(dx=dx, dw=dw)

    return run, [Engine()] if problem.broken else _engines(problem, x, w)


def _geometry(node: Node, engine: Engine) -> tuple[Any, ...]:
    attrs, transposed = node.attrs, engine.entry == "transposed"
    extra = [0] * len(attrs["stride"])
    if transposed:
        rooms = slack(node["dx"].shape[2:], node["w"].shape[2:], attrs)
        extra = [room % stride for room, stride in zip(rooms, attrs["stride"], strict=True)]
    return attrs["stride"], attrs["pre_padding"], attrs["dilation"], transposed, extra, attrs["groups"]


def _may_transform(node: Node, x: str, w: str) -> bool:
    """PyTorch does not say which algorithm a vendor's library chose.

    In 16 bits a transform's bound checks little, so it is declared only where one has been seen in use.
    """
    dense = {*node.attrs["stride"], *node.attrs["dilation"]} == {1}
    groups_allow = node.attrs["groups"] == 1 or (node.op == "conv_fprop" and node[w].shape[1] > 1)
    return node[x].dtype in ("fp32", "fp64") or (dense and groups_allow and node[w].shape[2:] == (5, 5))


def _engines(problem: Problem, x: str, w: str) -> list[Engine]:
    """One engine for each implementation that PyTorch selects under some switches, named as PyTorch names it."""
    node = problem.node
    switches = [Engine(nnpack=True), Engine(vendor=False), Engine(vendor=False, nnpack=True)]
    if node.op == "conv_dgrad":
        switches += [Engine(entry="transposed"), Engine(vendor=False, entry="transposed")]
    found: dict[str, Engine] = {}
    for engine in switches:
        engine.switch_on()
        operands = (untouched(node[port], problem.place) for port in ("dy" if engine.entry else x, w))
        try:
            selected = guarded(torch._C._select_conv_backend, *operands, None, *_geometry(node, engine), None)
        except Refusal:
            break
        name = selected.name.lower().replace("???", "mkldnn")  # its transposed kernel has no name in Python
        if engine.entry and "transpose" not in name:
            name += "transpose"
        if name.startswith(("cudnn", "miopen")) and _may_transform(node, x, w):
            engine = replace(engine, arithmetic=TRANSFORMS)
        elif name == "nnpackspatial":
            if node.op != "conv_fprop":  # its gradients are slow2d's
                name = "slow2d"
            engine = replace(engine, arithmetic=TRANSFORMS if node.op == "conv_fprop" else ())
        if name.startswith("cudnn"):
            # Few of cuDNN's engines promise to keep a NaN in its place, and PyTorch does not ask for one that does.
            engine = replace(engine, arithmetic=(*engine.arithmetic, "spreads_nonfinite"))
            if node[x].dtype == "fp32":
                found.setdefault(f"{name}_tf32", replace(engine, arithmetic=("tf32", *engine.arithmetic)))
        found.setdefault(name, engine)
    return [replace(engine, name=name) for name, engine in found.items()] or [Engine()]
