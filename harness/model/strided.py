"""Reading and writing strided tensors in raw bytes."""

import ctypes

import numpy as np

from opmatrix.harness.model.dtypes import DTYPES, Array
from opmatrix.harness.model.graph import Tensor

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


def equal_at(first: int, second: int, nbytes: int) -> bool:
    """Whether two places in host memory hold the same bytes. NumPy would make an array of the answers first."""
    return not _memcmp(first, second, nbytes)


def view(memory: Array, tensor: Tensor) -> Array:
    """The tensor whose first element starts `memory`, a byte array with a byte or more for each element."""
    dtype = DTYPES[tensor.dtype].numpy
    return np.ndarray(tensor.shape, dtype, memory, 0, tuple(stride * dtype.itemsize for stride in tensor.strides))


def read(memory: Array, tensor: Tensor) -> Array:
    """The tensor's values: a view, except for types narrower than a byte."""
    return view(memory if DTYPES[tensor.dtype].bits >= 8 else _unpack(memory, tensor), tensor)


def write(memory: Array, tensor: Tensor, values: Array) -> None:
    """Store `values`, rounded to the tensor's type, and leave the gaps alone."""
    dtype = DTYPES[tensor.dtype]
    if dtype.bits >= 8:
        view(memory, tensor)[...] = dtype.cast(values)
        return
    elements = _unpack(memory, tensor)
    view(elements, tensor)[...] = dtype.cast(values)
    bits = np.unpackbits(memory[: tensor.nbytes], bitorder="little")
    bits[: tensor.span * dtype.bits] = np.unpackbits(elements[:, None], 1, dtype.bits, "little").ravel()
    memory[: tensor.nbytes] = np.packbits(bits, bitorder="little")


def _unpack(memory: Array, tensor: Tensor) -> Array:
    """One byte for each 4- or 6-bit element. In memory the first element has the lowest bits."""
    width = DTYPES[tensor.dtype].bits
    bits = np.unpackbits(memory[: tensor.nbytes], count=tensor.span * width, bitorder="little")
    return np.packbits(bits.reshape(-1, width), axis=1, bitorder="little").ravel()
