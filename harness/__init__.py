"""Reads cases, runs them through a backend and judges the results."""
