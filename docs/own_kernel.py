import numpy as np

from opmatrix.backends import ArrayBackend


class MyKernels(ArrayBackend):
    version = "0.1"

    def softmax(self, x, axis):
        if not 0 <= axis < x.ndim or x.size == 0:
            raise ValueError(f"no axis {axis} with elements in {x.shape}")
        if x.dtype == np.float64:
            raise NotImplementedError("this kernel computes in fp32")
        x = x.astype(np.float32)
        weights = np.exp(x - x.max(axis, keepdims=True))
        return weights / weights.sum(axis, keepdims=True)
