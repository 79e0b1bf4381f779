"""Files that describe samples: phenotypes, covariates and lists."""
