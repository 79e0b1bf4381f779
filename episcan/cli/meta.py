"""`episcan meta`."""

import click

from episcan.cli.options import InputFile, alpha_option
from episcan.cli.run import Run, run_options
from episcan.io.provenance import provenance_path


@click.command()
@click.argument("results", nargs=-1, required=True, type=InputFile())
@click.option(
    "--tests",
    type=click.IntRange(1, 10**18),
    metavar="N",
    help="Correct for N tests; by default, for the most in any RESULTS.json.",
)
@alpha_option
@run_options()
def command(results: tuple[str, ...], run: Run, tests: int | None, alpha: float) -> None:
    """Join the follow-ups of several cohorts, without genotypes.

    Each of RESULTS is what follow-up wrote for one cohort. Alleles are aligned, and each pair gets the joint test of
    its interaction terms and a test of heterogeneity. `episcan report` draws the forest plots.

    \b
    Example:
      episcan meta north.tsv south.tsv west.tsv -o meta.tsv
    """
    from episcan.workflows.meta.api import meta

    # A pattern such as cohorts/* also matches each result's FILE.json.
    records = list(map(provenance_path, results))
    run.check(inputs=records)
    result = meta([path for path in results if path not in records], tests=tests, alpha=alpha)
    run.write(result.table, result.details())
    run.say(*result.summary())
