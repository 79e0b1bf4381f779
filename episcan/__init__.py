"""Screen case/control GWAS data for epistasis."""
