"""MIOpen, through its C API."""
