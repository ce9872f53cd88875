"""Reports that no case file can state."""

from opmatrix.backends.cpu.selftest.field.reporting import FIRST

for url, why in {
    "https://github.com/flashinfer-ai/flashinfer/issues/5252": (
        "Attention is wrong when one instruction is delayed. A case cannot change a kernel's timing."
    ),
    "https://github.com/ROCm/MIOpen/issues/1902": (
        "A convolution is wrong with channels in vectors of 4. Strides cannot describe that layout."
    ),
    "https://github.com/ggml-org/ggml/issues/1506": (
        "The experts' product is wrong with K-quantised weights. There is no such type."
    ),
    "https://github.com/ggml-org/llama.cpp/pull/23690": (
        "A Hadamard transform races with the kernel before it. There is no such op."
    ),
    "https://github.com/vllm-project/vllm/pull/20838": (
        "Offsets into the state cache of a causal 1D convolution overflow 32 bits. No convolution has a cache."
    ),
    "https://github.com/intel/torch-xpu-ops/issues/4396": "`nonzero` drops elements. There is no such op.",
    "https://github.com/intel/intel-extension-for-pytorch/issues/682": (
        "A scatter with no indices does not copy its input. Only a batch may be empty."
    ),
    "https://github.com/intel/torch-xpu-ops/issues/3710": (
        "Attention gives 0 when q and k have a head size of 0. Only a batch may be empty."
    ),
    "https://github.com/ml-explore/mlx/issues/1744": "`nan_to_num` is wrong on pooling windows. There is no such mode.",
    "https://github.com/ml-explore/mlx/issues/574": "`log1p` is wrong for infinity. There is no such mode.",
    "https://github.com/sgl-project/sglang/pull/15522": (
        "A write into a latent cache is wrong where a block spans both of its parts. There is no such op."
    ),
    "https://github.com/vllm-project/vllm-xpu-kernels/pull/66": (
        "A fused expert layer weighs the experts wrongly when a token has several. The grouped product has no weights."
    ),
    "https://github.com/NVIDIA/cudnn-frontend/issues/384": (
        "The gradients of sparse attention are wrong. Attention takes no list of keys for each query."
    ),
    "https://github.com/pytorch/pytorch/issues/132732": (
        "A sum over an axis of size 1, at rank 5, sums another axis. A reduction must make some axis smaller."
    ),
}.items():
    FIRST.not_stated(url, why)
