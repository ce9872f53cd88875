"""Layernorm, and rmsnorm, which MIOpen calls T5LayerNorm."""

from collections.abc import Iterator
from ctypes import c_float
from dataclasses import replace

from opmatrix.backends.descriptors import ints
from opmatrix.backends.miopen.recipe import Recipe
from opmatrix.backends.miopen.views import folded, scalar
from opmatrix.harness.model.backend import Inexpressible, Plan
from opmatrix.harness.model.graph import Node, Tensor
from opmatrix.harness.model.layouts import packed_strides
from opmatrix.harness.ops.rmsnorm import normalized_axes, scale_is_a_tail

_WITHOUT_WEIGHTS, _WITH_WEIGHTS, _ADD_WITH_WEIGHTS, _T5_WITH_WEIGHTS = 0, 1, 3, 5
_DEFAULT_EPSILON = 1e-5
_STATISTICS = ("mean", "inv_variance")


def layernorm(recipe: Recipe, node: Node) -> Iterator[Plan]:
    add_layernorm(recipe, node)
    yield recipe.plan()


def add_layernorm(recipe: Recipe, node: Node, residual: Tensor | None = None) -> None:
    """Add the call to the recipe. With a residual, it normalises the sum of x and that."""
    first = _first_axis(node)
    _use_new_handle_for_gaps(recipe)
    x, scale, bias, y, mean, inverse = (
        recipe.operand(node.ports.get(port)) for port in ("x", "scale", "bias", "y", *_STATISTICS)
    )
    unwanted = [] if _saves(node) else [recipe.temporary(_statistic(node["x"], first)) for _ in _STATISTICS]
    statistics = (argument for pair in unwanted or (mean, inverse) for argument in pair)
    epsilon = c_float(scalar(node, "epsilon"))
    rest = (*scale, *bias, epsilon, first, *y, *statistics)
    if residual:
        recipe.launch("AddLayerNormForward", _ADD_WITH_WEIGHTS, *x, *recipe.operand(residual), *rest)
    else:
        recipe.launch("LayerNormForward", _WITH_WEIGHTS, *x, *rest)


def layernorm_backward(recipe: Recipe, node: Node) -> Iterator[Plan]:
    library, first = recipe.library, _first_axis(node)
    library.require("LayerNormBackward")
    _use_new_handle_for_gaps(recipe)
    dy, x, scale, dx, dscale, dbias = (
        recipe.operand(node.ports.get(port)) for port in ("dy", "x", "scale", "dx", "dscale", "dbias")
    )
    epsilon = c_float(scalar(node, "epsilon") if "epsilon" in node else _DEFAULT_EPSILON)
    if any(port in node for port in _STATISTICS):
        mean, inverse = (recipe.operand(node.ports.get(port)) for port in _STATISTICS)
    elif node["x"].dtype == "fp32":
        mean, inverse = (recipe.temporary(_statistic(node["x"], first)) for _ in _STATISTICS)
        y = recipe.temporary(node["x"])
        recipe.launch("LayerNormForward", _WITHOUT_WEIGHTS, *x, *scale, *scale, epsilon, first, *y, *mean, *inverse)
    else:
        raise Inexpressible("MIOpen needs saved statistics, and its forward call would round them to x's type")
    inputs, outputs = (dy, x, scale, mean, inverse), (dx, dscale, dbias)
    problem = (*(pair[0] for pair in inputs), first, *(pair[0] for pair in outputs))
    size = library.size("GetLayerNormBackwardWorkspaceSize", library.handle, _WITH_WEIGHTS, *problem)
    workspace = recipe.workspace(size)
    recipe.launch(
        "LayerNormBackward", _WITH_WEIGHTS, *workspace, *dy, *x, *scale, *mean, *inverse, first, *dx, *dscale, *dbias
    )
    yield recipe.plan()


def rmsnorm(recipe: Recipe, node: Node) -> Iterator[Plan]:
    ports = _along_the_last_axis(node)
    _use_new_handle_for_gaps(recipe)
    x, scale, y, saved = (recipe.operand(ports.get(port)) for port in ("x", "scale", "y", "inv_rms"))
    inverse = saved if _saves(node) else recipe.temporary(_statistic(ports["x"], -1))
    epsilon = c_float(scalar(node, "epsilon"))
    recipe.launch("T5LayerNormForward", _T5_WITH_WEIGHTS, *x, *scale, epsilon, *y, *inverse)
    yield recipe.plan()


def rmsnorm_backward(recipe: Recipe, node: Node) -> Iterator[Plan]:
    library, ports = recipe.library, _along_the_last_axis(node)
    _use_new_handle_for_gaps(recipe)
    operands = [recipe.operand(ports.get(port)) for port in ("dy", "x", "scale", "inv_rms", "dx", "dscale")]
    descriptors = (descriptor for descriptor, _ in operands)
    size = library.size("GetT5LayerNormBackwardWorkspaceSize", library.handle, _T5_WITH_WEIGHTS, *descriptors)
    arguments = (argument for pair in operands for argument in pair)
    recipe.launch("T5LayerNormBackward", _T5_WITH_WEIGHTS, *recipe.workspace(size), *arguments)
    yield recipe.plan()


def _use_new_handle_for_gaps(recipe: Recipe) -> None:
    """A handle refuses gaps only until it has run these sizes, so a shared one would tie cases together."""
    if not recipe.graph.packed:
        recipe.use_new_handle()


def _first_axis(node: Node) -> int:
    if "x" not in node:
        raise Inexpressible("MIOpen counts the normalised axes from the start of x")
    return ints([len(node["x"].shape) - node.attrs["normalized_dim_count"]])[0]


def _saves(node: Node) -> bool:
    saves = any(port != "y" for port in node.outputs)
    if saves != (node.attrs["forward_phase"] == "training"):
        raise Inexpressible("MIOpen's call has no phase")
    return saves


def _statistic(x: Tensor, first: int) -> Tensor:
    """MIOpen always writes the statistics, in x's type."""
    shape = x.shape[:first] or (1,)
    return replace(x, shape=shape, strides=packed_strides(shape))


def _along_the_last_axis(node: Node) -> dict[str, Tensor]:
    """T5LayerNorm normalises one axis, so several are given to it as one."""
    if "bias" in node or "dbias" in node:
        raise Inexpressible("MIOpen's T5LayerNorm has no bias")
    if "x" not in node or "scale" not in node:
        raise Inexpressible("x and scale decide how the tensors are given to MIOpen's T5LayerNorm")
    x, scale = node["x"], node["scale"]
    ports = {port: tensor for port, tensor in node.ports.items() if port != "epsilon"}
    if not scale_is_a_tail.holds(node):
        if all(ports[port].size == x.shape[-1] for port in ("scale", "dscale") if port in ports):
            raise Inexpressible("MIOpen's T5LayerNorm asks only that scale has the size of x's last axis")
        return ports
    axes = normalized_axes(scale.shape)
    if len(axes) == 1:
        return ports
    views = {port: folded(tensor, axes[:1]) for port, tensor in ports.items()}
    if len({view.shape for view in views.values()}) < len({tensor.shape for tensor in ports.values()}):
        raise Inexpressible("the shapes differ only in axes that MIOpen's T5LayerNorm takes as one")
    return views
