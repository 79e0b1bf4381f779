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

    DATA is the genotypes, in one file or several. By default the search starts from a scan of every pair, and a
    rule has only the SNPs that add to it. With --order, the result is the rule with the highest chi-square for each
    order and direction. p_search says whether a rule is significant, and its verdict whether it is epistasis.

    \b
    Example:
      episcan dbmpso study.bed --rules study.rules -o rules.tsv
    """
    run_search("dbmpso", **options)
