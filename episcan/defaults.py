"""Defaults that the Python API and the commands share. This module imports nothing, so help appears quickly."""

DEFAULT_SEED = 1
DEFAULT_ALPHA = 0.05
DEFAULT_ORDER = 2
DEFAULT_STATISTIC = "ii"
DEFAULT_PERMUTATIONS = 1000
DEFAULT_SEARCH_PERMUTATIONS = 99
DEFAULT_REPLICATES = 100
DEFAULT_TABLE_REPLICATES = 1000
"""Where a replicate is one table of genotype cells rather than a study."""

HIGHEST_SCAN_ORDER = 4
LINKED_R2 = 0.1
"""SNPs whose allele counts have this squared correlation are taken to be in linkage disequilibrium."""

ADJUSTMENTS = AUTO, NO_ADJUSTMENT = "auto", "none"
"""Whether a quantitative trait is scanned less its background, or less the covariates alone."""

FIGURE_FORMATS = ("svg", "pdf", "png")
