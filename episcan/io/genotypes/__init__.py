"""The genotype formats."""
