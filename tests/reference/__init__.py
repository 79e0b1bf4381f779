"""Slow, obvious versions of the kernels, which the tests compare them with."""
