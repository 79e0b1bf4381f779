"""`episcan ii-scan`."""

from typing import Any

import click

from episcan.cli.cluster_options import cluster_options, write_scan_result
from episcan.cli.covariate_options import CovariateRequest, covariate_options
from episcan.cli.data_options import DataRequest, data_options
from episcan.cli.options import CommaList, InputFile, Number, alpha_option, seed_option
from episcan.cli.run import Run, run_options
from episcan.cli.scan_options import (
    ScanRequest,
    adjust_option,
    background_option,
    exposure_option,
    force_option,
    scan_options,
    within_option,
)


@click.command()
@scan_options
@exposure_option
@click.option("--top", type=click.IntRange(1), metavar="N", help="Report exactly the best N by --stat.")
@click.option(
    "--only", type=CommaList(), default=(), metavar="VERDICT,...", help="Report only rows with these verdicts."
)
@click.option("--max-p", type=Number(0, 1, min_open=True), metavar="P", help="Report every set with p at most P.")
@alpha_option
@click.option("--min-ii", type=Number(), metavar="BITS", help="Drop rows with less interaction information.")
@click.option(
    "--permutations", type=click.IntRange(0, 10**8), metavar="N", help="Take the threshold from N permutations."
)
@within_option
@click.option("--null", "null_path", type=InputFile(), help="Take the threshold from the output of episcan permute.")
@click.option("--margin", type=Number(0), metavar="C", help="Drop rows below C times the null's largest value.")
@covariate_options
@adjust_option
@background_option
@force_option
@seed_option
@data_options
@run_options()
@cluster_options(scan=True)
def command(
    data: DataRequest,
    scan: ScanRequest,
    covar: CovariateRequest,
    run: Run,
    permutations: int | None,
    within: str | None,
    null_path: str | None,
    background: str | None,
    **options: Any,
) -> None:
    """Test every pair of SNPs, and say which high scores are interactions.

    DATA is a PLINK fileset, a VCF, BCF or BGEN file or a table, or several of one study. The result holds every
    pair that passes the family-wise threshold, and at least the best 1,000, each with its likelihood-ratio test and a
    verdict. The phenotype may be case/control or quantitative. With --exposure, each SNP is tested against that column.

    \b
    Example:
      episcan ii-scan study.bed --maf 0.05 -o pairs.tsv
    """
    from episcan.io.background_file import read_background
    from episcan.io.null_file import read_null
    from episcan.io.samples.joining import strata
    from episcan.methods.scan.api import ii_scan

    run.check(inputs=data.paths)
    null = read_null(null_path) if null_path else None
    options["background"] = read_background(background) if background else None
    dataset, design = scan.resolve(data.read())
    dataset, adjustment = covar.resolve(dataset)
    run.describe(dataset)
    options |= {"null": null, "permutations": permutations or 0, "within": strata(dataset, within) if within else None}
    write_scan_result(run, ii_scan(dataset, **design, **options, **adjustment, runner=run.runner))
