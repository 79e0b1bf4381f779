"""The papers' experiments, one module each: `python -m benchmarks.papers [NAME...]`."""
