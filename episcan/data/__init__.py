"""The types that every layer shares: datasets, traits, factors, hits and rules."""
