"""Every op as a method, built from small steps that a subclass may replace.

Nothing here shares arithmetic with the references in `opmatrix.harness.ops`, so each checks the other.
"""

from opmatrix.backends.cpu.kernels.attention import Attention
from opmatrix.backends.cpu.kernels.block_scale import BlockScale
from opmatrix.backends.cpu.kernels.conv import Convolution
from opmatrix.backends.cpu.kernels.norm import Normalization
from opmatrix.backends.cpu.kernels.pointwise import Pointwise
from opmatrix.backends.cpu.kernels.pooling import Pooling
from opmatrix.backends.cpu.kernels.reduction import Reduction


class Kernel(Attention, BlockScale, Convolution, Normalization, Pointwise, Pooling, Reduction):
    """Computes one node."""
