"""Attention on packed sequences, through the kernels behind `varlen_attn` and nested tensors."""

import torch

from opmatrix.backends.torch.call import Call, Engine, Kernel, Problem
from opmatrix.backends.torch.library import aten, gradients
from opmatrix.harness.model.graph import Node
from opmatrix.harness.ops.sdpa_geometry import band, longest, query_sees_no_key, score_scale

NO_MASK, TOP_LEFT, BOTTOM_RIGHT = range(3)  # the efficient kernel's causal masks


def sdpa(problem: Problem) -> tuple[Kernel, list[Engine]]:
    node = problem.node
    problem.needs(problem.on_gpu, "kernel for packed sequences on the CPU")
    problem.needs(problem.broken in (None, "sdpa.length_range"), "offsets for an invalid packed problem")
    engines = _engines(node)
    problem.needs(engines, "kernel for packed sequences with this band, type and heads")

    def run(call: Call) -> None:
        operands = [call[port].detach().requires_grad_(f"d{port}" in node) for port in "qkv"]
        starts = [_starts(call[port]) for port in ("seq_len_q", "seq_len_kv")]
        attend = _flash if call.engine.entry == "flash" else _efficient
        o, stats = attend(node, [each.transpose(1, 2) for each in operands], starts)
        if node.op == "sdpa":
            call.put(o=o.transpose(1, 2), stats=stats)
            return
        o.data.copy_(call["o"].transpose(1, 2))  # the gradient must read the case's o
        dq, dk, dv = gradients(o, operands, call["do"].transpose(1, 2))
        call.put(dq=dq, dk=dk, dv=dv)

    return run, engines


def _engines(node: Node) -> list[Engine]:
    left, right, bottom_right = band(node)
    has_band, same_lengths = (left, right) != (None, None), node["seq_len_q"].name == node["seq_len_kv"].name
    # The efficient kernel's diagonal is unsigned, and PyTorch warns of more queries than keys under this mask.
    enough_keys = not (has_band and bottom_right) or same_lengths or query_sees_no_key(node) is False
    usable = {
        "flash": node["q"].dtype != "fp32" and (bottom_right or same_lengths or not has_band),
        "efficient": len({node[port].shape[1] for port in "qkv"}) == 1 and (right == 0 or not has_band) and enough_keys,
    }
    return [Engine(f"{name}_varlen", entry=name) for name in usable if usable[name]]


def _starts(lengths: torch.Tensor) -> torch.Tensor:
    return aten.constant_pad_nd(aten.cumsum(lengths.reshape(-1), 0, dtype=torch.int32), [1, 0])


def _flash(node: Node, operands: list[torch.Tensor], starts: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    left, right, _ = band(node)
    o, stats, *_ = aten._flash_attention_forward(
        *(each[0] for each in operands),
        *starts,
        *(longest(node, port) for port in "qk"),
        dropout_p=0.0,
        is_causal=right == 0,
        return_debug_mask=False,
        scale=score_scale(node),
        window_size_left=-1 if left is None else left - 1,
        window_size_right=-1 if right is None else right,
    )
    return o[None], stats


def _efficient(
    node: Node, operands: list[torch.Tensor], starts: list[torch.Tensor]
) -> tuple[torch.Tensor, torch.Tensor]:
    left, right, bottom_right = band(node)
    o, padded, *_ = aten._efficient_attention_forward(
        *operands,
        None,
        *starts,
        *(longest(node, port) for port in "qk"),
        dropout_p=0.0,
        custom_mask_type=NO_MASK if right is None else BOTTOM_RIGHT if bottom_right else TOP_LEFT,
        compute_log_sumexp=True,
        scale=score_scale(node),
        window_size=left,
    )
    # Its statistics are [B, H, longest], rounded up. Rows past the last sequence get any of them.
    tokens = torch.arange(o.shape[1], device=o.device)
    sequence = torch.searchsorted(starts[0][1:-1].contiguous(), tokens, right=True)
    place = (tokens - starts[0][sequence]).clamp(0, padded.shape[2] - 1)
    return o, padded[sequence, :, place].T
