"""NVIDIA cuDNN: its graph API through the frontend, and its legacy descriptor calls."""
