"""Memory for plans to run on: the host's, or a GPU's through HIP or CUDA."""
