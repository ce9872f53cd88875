"""Reports that no case file can state."""

from opmatrix.backends.cpu.selftest.field.reporting import THIRD

for url, why in {
    "https://github.com/pytorch/pytorch/issues/193487": (
        "A product with a transposed operand is wrong after some histories of the allocator. A case cannot set one."
    ),
    "https://github.com/pytorch/pytorch/issues/135428": (
        "Normalising complex numbers by a norm of high order gives NaN. There is no such type or norm."
    ),
    "https://github.com/tensorflow/tensorflow/issues/46205": (
        "With one value in each channel, batchnorm's running variance is NaN. Our batchnorm needs more than one."
    ),
    "https://github.com/intel/intel-xpu-backend-for-triton/issues/8121": (
        "The experts' fused low-rank adapters give 0 with one choice of tiles. There is no such op."
    ),
    "https://github.com/ohdearquant/lattice/issues/789": (
        "A row of attention that holds NaN is not cleared, as its library promises. Our attention passes NaN on."
    ),
    "https://github.com/pytorch/pytorch/issues/27442": (
        "The gradient of the CTC loss is wrong for targets longer than 1,024. There is no such loss."
    ),
    "https://github.com/pytorch/pytorch/issues/183898": (
        "The compiled gradient of `slice_scatter` is not 0 in the slice. There is no such op."
    ),
    "https://github.com/pytorch/pytorch/issues/182012": (
        "The compiled gradient of `diagonal_scatter` is all 0. There is no such op."
    ),
    "https://github.com/pytorch/pytorch/issues/188792": (
        "A function is rough when threads race on its first call. A case cannot change a kernel's timing."
    ),
    "https://github.com/pytorch/pytorch/issues/5410": (
        "Batchnorm of constant channels above 10^7 gives 1 or -1. The bound allows that rounding of the mean."
    ),
    "https://github.com/ROCm/MIOpen/issues/1441": (
        "Batchnorm inference without a mean and a variance gives infinities. Our op needs both."
    ),
}.items():
    THIRD.not_stated(url, why)
