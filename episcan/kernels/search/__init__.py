"""Kernels of the rule searches."""
