"""Stands in for the hip-python package."""
