"""`episcan gearm`."""

from typing import Any

import click

from episcan.cli.data_options import data_options
from episcan.cli.options import OutputFile
from episcan.cli.run import run_options
from episcan.cli.search_options import parameter, run_search, search_options


@click.command()
@search_options
@click.option("--signals", "signals_path", type=OutputFile(), help="Also write both rankings of the SNPs.")
@parameter("--top", 10, "Rules to report, up to --keep-rules.")
@click.option(
    "--max-order", type=int, metavar="N", show_default="3, or 30 as published", help="The most SNPs in a rule."
)
@parameter("--population", 250, "Individuals in a generation.")
@parameter("--generations", 250, "Generations in a run.")
@parameter("--keep-rules", 150, "Best distinct rules of each fold that the signals count.")
@parameter("--crossover-rate", 0.9, "Share of children that have two parents.")
@parameter("--mutation-rate", 0.1, "Chance that a codon is redrawn.")
@parameter("--wraps", 2, "Times that the mapping may reread a chromosome.")
@parameter("--min-codons", 10, "Length of the shortest chromosome.")
@parameter("--max-codons", 100, "Length of the longest chromosome.")
@parameter("--folds", 10, "Folds of the cross-validation.")
@data_options
@run_options()
def command(**options: Any) -> None:
    """Evolve association rules from a grammar, and rank the SNPs (GEARM).

    DATA is a PLINK fileset or a table of genotypes. By default a rule is judged together with all the others on its
    SNPs, which finds patterns such as XOR. Judge the result by p_search and cv_accuracy.

    \b
    Example:
      episcan gearm study.bed --rules study.rules --signals snps.tsv -o rules.tsv
    """
    from episcan.methods.gearm import gearm

    run_search(gearm, **options)
