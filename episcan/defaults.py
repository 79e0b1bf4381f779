"""Defaults that the Python API and the commands share. This module imports nothing, so `--help` stays quick."""

DEFAULT_SEED = 1
