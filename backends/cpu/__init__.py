"""The built-in backend: NumPy kernels in working precision."""
