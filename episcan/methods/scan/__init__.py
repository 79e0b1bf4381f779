"""The exhaustive scan of single SNPs, pairs and triples, and its permutations."""
