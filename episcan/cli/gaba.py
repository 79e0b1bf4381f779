"""`episcan gaba`."""

from typing import Any

import click

from episcan.cli.data_options import data_options
from episcan.cli.run import run_options
from episcan.cli.search_options import parameter, run_search, search_options


@click.command()
@search_options
@parameter("--max-tests", 10, "The most genotype tests in a model.")
@parameter("--population", 300, "Models in an iteration.")
@parameter("--keep-models", 90, "Best models that live on and breed.")
@parameter("--mutation-rate", 0.2, "Chance that a test of a mutated model changes.")
@click.option(
    "--patience",
    type=int,
    metavar="N",
    show_default="20, or 10,000 as published",
    help="Stop after N iterations without a better model.",
)
@parameter("--folds", 10, "Folds for cv_accuracy; 0 skips it.")
@data_options
@run_options()
def command(**options: Any) -> None:
    """Breed a Boolean model of dominant and recessive tests (GABA).

    DATA is a PLINK fileset or a table of genotypes. The result is one model and its complement. By default a test
    stays only if it adds more than chance would. Judge the model by p_search and cv_accuracy.

    \b
    Example:
      episcan gaba study.bed --rules study.rules -o model.tsv
    """
    from episcan.methods.gaba import gaba

    run_search(gaba, **options)
