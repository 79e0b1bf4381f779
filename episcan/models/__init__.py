"""The trait models, which test SNPs against a trait, and their covariates."""
