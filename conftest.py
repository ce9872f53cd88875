"""Switches opmatrix on for this checkout, so that `pytest cases/...` runs case files."""

pytest_plugins = ["opmatrix.harness.plugin"]
