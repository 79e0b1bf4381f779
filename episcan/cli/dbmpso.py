"""`episcan dbmpso`."""

from typing import Any

import click

from episcan.cli.data_options import data_options
from episcan.cli.run import run_options
from episcan.cli.search_options import Orders, direction_option, parameter, run_search, search_options, variant_option


@click.command()
@search_options
@click.option("--order", type=Orders(), default="2-4", help="How many SNPs a rule has, up to 12.")
@direction_option
@variant_option
@parameter("--particles", 100, "Size of the swarm.")
@parameter("--iterations", 100, "Moves of the swarm.")
@parameter("--inertia-start", 0.9, "Inertia weight at the first move.")
@parameter("--inertia-end", 0.4, "Inertia weight at the last move.")
@parameter("--c1", 2.0, "Pull towards the best position of the particle.")
@parameter("--c2", 2.0, "Pull towards the best position of the swarm.")
@data_options
@run_options()
def command(**options: Any) -> None:
    """Find risk and protection genotype combinations with a particle swarm (DBM-PSO).

    DATA is a PLINK fileset or a table of genotypes. The result is the rule with the highest chi-square for each order
    and direction. Judge it by p_search, and by how far chi2 exceeds sub_rule_chi2.

    \b
    Example:
      episcan dbmpso study.bed --order 2-5 --rules study.rules -o rules.tsv
    """
    from episcan.methods.dbmpso import dbmpso

    run_search(dbmpso, **options)
