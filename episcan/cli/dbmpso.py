"""`episcan dbmpso`."""

from typing import Any

import click

from episcan.cli.data_options import data_options
from episcan.cli.run import run_options
from episcan.cli.search_options import run_search, search_options


@click.command()
@search_options("dbmpso")
@data_options
@run_options()
def command(**options: Any) -> None:
    """Find risk and protection genotype combinations with a particle swarm (DBM-PSO).

    DATA is the genotypes, in one file or several. The result is the rule with the highest chi-square for each order
    and direction. Judge it by p_search, and by how far chi2 exceeds sub_rule_chi2.

    \b
    Example:
      episcan dbmpso study.bed --order 2-5 --rules study.rules -o rules.tsv
    """
    run_search("dbmpso", **options)
