"""The sample on which the cases were first mended."""
