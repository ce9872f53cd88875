"""Reports on attention."""

import numpy as np

from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.backends.cpu.selftest.field.effects import Spoiled
from opmatrix.backends.cpu.selftest.field.reporting import FIRST
from opmatrix.harness.model.dtypes import Array


@FIRST.stated(
    "https://github.com/pytorch/pytorch/issues/196678",
    "sdpa_backward",
    dtypes=("fp16", "bf16"),
    when=lambda node: "attn_mask" in node and node["k"].shape[2] % 128 == 64,
)
class PaddedKeysOverflow(Spoiled):
    """With a mask tensor and 64 keys past a multiple of 128, dq is NaN in rows whose log-sum-exp is under -88.7."""

    port, becomes = "dq", np.nan

    def spoiled(self, given: Arrays, right: Array) -> Array:
        return np.isfinite(given["stats"]) & (given["stats"] < -88.7)
