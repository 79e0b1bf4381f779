"""Power studies: every method on the same simulated replicates."""
