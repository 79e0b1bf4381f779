"""The exhaustive scan of sets of one to four SNPs, and its permutations."""
