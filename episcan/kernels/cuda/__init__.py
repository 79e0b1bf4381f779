"""Kernels for NVIDIA cards, and the driver calls that run them."""
