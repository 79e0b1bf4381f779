"""What a score means: thresholds, permutation nulls, lead SNPs, verdicts and clumps."""
