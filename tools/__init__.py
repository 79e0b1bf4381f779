"""Scripts for working on episcan, which are not installed with it."""
