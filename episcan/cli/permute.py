"""`episcan permute`."""

from typing import Any

import click

from episcan.cli.cluster_options import cluster_options, write_scan_result
from episcan.cli.data_options import DataRequest, data_options
from episcan.cli.options import InputFile, seed_option
from episcan.cli.run import Run, run_options
from episcan.cli.scan_options import ScanRequest, force_option, scan_options, within_option


@click.command()
@click.option("-n", "--permutations", type=click.IntRange(1, 10**8), default=1000, metavar="N", help="How many.")
@click.option(
    "--first", type=click.IntRange(1, 2**53), default=1, metavar="K", help="Start at number K, to extend a run."
)
@scan_options
@within_option
@click.option("--covar", type=InputFile(), help="A file that holds the --within column, joined by sample ID.")
@force_option
@seed_option
@data_options
@run_options()
@cluster_options(scan=True)
def command(
    data: DataRequest, scan: ScanRequest, run: Run, within: str | None, covar: str | None, **options: Any
) -> None:
    """Find exact family-wise thresholds by shuffling the case/control labels.

    Writes the best score of a whole scan under each permutation. Give the file to ii-scan --null.

    \b
    Example:
      episcan permute study.bed -n 1000 -o null.tsv
    """
    from episcan.io.sample_files import strata, with_sample_columns
    from episcan.methods.scan.api import scan_null

    if covar and not within:
        raise click.UsageError("permute uses --covar only to find the --within column. Name one, or leave it out.")
    run.check(inputs=data.paths)
    dataset, design = scan.resolve(data.read())
    if covar:
        dataset, _ = with_sample_columns(covar, dataset)
    run.describe(dataset)
    null = scan_null(
        dataset, **design, **options, within=strata(dataset, within) if within else None, runner=run.runner
    )
    write_scan_result(run, null)
