"""`episcan gearm`."""

from typing import Any

import click

from episcan.cli.data_options import data_options
from episcan.cli.options import OutputFile
from episcan.cli.run import run_options
from episcan.cli.search_options import run_search, search_options


@click.command()
@search_options("gearm")
@click.option("--signals", "signals_path", type=OutputFile(), help="Also write both rankings of the SNPs.")
@data_options
@run_options()
def command(**options: Any) -> None:
    """Evolve association rules from a grammar, and rank the SNPs (GEARM).

    DATA is the genotypes, in one file or several. By default the search starts from a scan of every pair, and a
    rule is judged together with all the others on its SNPs, which finds patterns such as XOR. p_search says whether a
    rule is significant, and its verdict whether it is epistasis.

    \b
    Example:
      episcan gearm study.bed --rules study.rules --signals snps.tsv -o rules.tsv
    """
    run_search("gearm", **options)
