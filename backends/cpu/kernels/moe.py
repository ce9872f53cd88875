"""The matrix products of a mixture of experts."""

import numpy as np

from opmatrix.backends.cpu.kernels import Kernel
from opmatrix.backends.cpu.kernels.steps import Arrays
from opmatrix.harness.model.dtypes import Array


class Experts(Kernel):
    def moe_grouped_matmul(self, given: Arrays) -> Arrays:
        token, weight, mode = given["token"][0], given["weight"], self.attrs["mode"]
        if mode == "gather":
            token = token[given["token_index"].ravel().astype(np.int64)]
        runs = self.runs(given, len(token)).items()
        output = np.concatenate([self.dot(token[run], weight[self.expert(group)]) for group, run in runs])
        return {"output": output[np.argsort(self.targets(given), None)] if mode == "scatter" else output}

    def moe_grouped_matmul_backward(self, given: Arrays) -> Arrays:
        dweight = np.zeros(self.node["dweight"].shape, self.working)
        token, doutput = given["token"][0], given["doutput"][0]
        for group, run in self.runs(given, len(token)).items():
            dweight[group] = self.dot(token[run].T, doutput[run])
        return {"dweight": dweight}

    def runs(self, given: Arrays, rows: int) -> dict[int, slice]:
        """The rows of each group that has any."""
        edges = np.clip(np.concatenate([[0], self.splits(given), [rows]]), 0, rows)
        return {group: slice(edges[group], edges[group + 1]) for group in np.flatnonzero(np.diff(edges) > 0).tolist()}

    def splits(self, given: Arrays) -> Array:
        """The first row of each group but the first."""
        return given["first_token_offset"].ravel()[1:].astype(np.int64)

    def expert(self, group: int) -> int:
        return group % self.node["weight"].shape[0]

    def targets(self, given: Arrays) -> Array:
        return given["token_index"] * self.attrs["top_k"] + given["token_ks"]
