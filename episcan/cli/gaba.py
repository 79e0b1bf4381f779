"""`episcan gaba`."""

from typing import Any

import click

from episcan.cli.data_options import data_options
from episcan.cli.run import run_options
from episcan.cli.search_options import run_search, search_options


@click.command()
@search_options("gaba")
@data_options
@run_options()
def command(**options: Any) -> None:
    """Breed a Boolean model of dominant and recessive tests (GABA).

    DATA is the genotypes, in one file or several. The result is one model and its complement. By default the
    search starts from a scan of every pair, and a SNP stays only if it adds more than chance would. p_search says
    whether the model is significant, and its verdict whether it is epistasis.

    \b
    Example:
      episcan gaba study.bed --rules study.rules -o model.tsv
    """
    run_search("gaba", **options)
