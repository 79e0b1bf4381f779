"""Timings, one module a topic: `python -m benchmarks [TOPIC...]`."""
