"""Refitting a scan's hits: covariates, effect sizes, loci, genes and replication."""
