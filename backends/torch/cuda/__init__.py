"""PyTorch on a CUDA or ROCm device."""
