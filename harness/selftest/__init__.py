"""Measures the cases and the judge: how many wrong kernels they catch, and how many right ones they blame."""
