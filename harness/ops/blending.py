"""With `alpha` and `beta`, the first output is alpha times the result plus beta times what it held."""

from dataclasses import replace

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Graph, Node, Tensor
from opmatrix.harness.numerics.draw import Draw
from opmatrix.harness.numerics.estimate import Arithmetic, Estimate
from opmatrix.harness.numerics.precision import FUNCTION, STEP
from opmatrix.harness.ops.base import Estimates, narrow_type


def held_name(graph: Graph) -> str:
    """Among a trial's inputs, the name of what the first output holds before the launch."""
    return graph.outputs[0].into or f"{graph.outputs[0].name} before"


def draw_held(graph: Graph, data: Draw) -> None:
    output = graph.outputs[0]
    held = Tensor(held_name(graph), output.shape, output.strides, output.dtype)
    data.node = Node("", "", {"held": held}, {}, {}, graph.compute_dtype)
    data.centred("held")


def blended(graph: Graph, node: Node, result: Estimate, known: Estimates, declared: frozenset[str]) -> Estimate:
    """`result` is the node's, for the graph's first output. `known` has the inputs by tensor name."""
    compute = DTYPES[node.compute_dtype] if DTYPES[node.compute_dtype].is_float else DTYPES["fp32"]
    if compute.name == "fp64" and "fp32_compute" in declared:
        compute = DTYPES["fp32"]
    precision = Arithmetic(compute, declared, narrow=narrow_type(node)).precision
    # A library may store the result first, and blend in a second kernel.
    total = Estimate(result.value, result.error, precision).stepped() * graph.alpha
    added: Array | float = 0.0
    if graph.beta:
        held = known[held_name(graph)].reshape(*result.value.shape)
        scaled = Estimate(held.value, held.error, precision) * graph.beta
        # What it held may start the running sum, and be rounded with each term.
        total, added = total + scaled.widened(FUNCTION * precision.u * scaled.magnitude), scaled.value
    if node.op == "pointwise" and node.attrs["mode"] in ("add", "sub"):
        # Each operand may be scaled, or added to what was held, before the two cancel.
        sizes = sum(known[tensor.name].magnitude for tensor in node.inputs.values())
        total = total.widened(2 * STEP * precision.u * abs(graph.alpha) * sizes)
    choose = result.choose
    return replace(
        total,
        also=tuple(graph.alpha * other + added for other in result.also),
        choose=(lambda outputs: blended(graph, node, choose(outputs), known, declared)) if choose else None,
    )
