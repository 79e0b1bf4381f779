"""`episcan report`."""

from functools import partial
from pathlib import Path

import click

from episcan.cli.data_options import DataRequest, data_options
from episcan.cli.inheritance import Inheritance, no_inherit_option
from episcan.cli.options import CommaList, InputFile
from episcan.cli.run import Run, run_options
from episcan.defaults import FIGURE_FORMATS
from episcan.io.provenance import provenance_path


@click.command()
@click.argument("results", type=InputFile())
@click.option(
    "--figures", type=click.Path(file_okay=False), metavar="DIR", help="Save each figure here as SVG, PDF and PNG."
)
@click.option(
    "--figure-formats",
    type=CommaList(click.Choice(FIGURE_FORMATS)),
    metavar="svg,pdf,png",
    help="Save only these formats.",
)
@click.option("--covar", type=InputFile(), help="The file with the column of an exposure, or of --keep-if.")
@click.option("--exposure", metavar="COLUMN", help="That column; by default, the one that RESULTS names.")
@no_inherit_option
@partial(data_options, required=False)
@run_options(out_help="Write the page to FILE.", out_required=True)
def command(
    results: str,
    data: DataRequest,
    run: Run,
    figures: str | None,
    figure_formats: tuple[str, ...] | None,
    covar: str | None,
    exposure: str | None,
    no_inherit: bool,
) -> None:
    """Make one HTML page of a result: figures, tables and methods.

    RESULTS is the output of ii-scan, follow-up, gearm, dbmpso or gaba, PLINK's .epi.cc, or two columns of SNP IDs.
    DATA is their genotypes; the phenotype and the filters are inherited from RESULTS.json, unless you give them. The
    output of meta needs no DATA, and gets forest plots. The page works offline.

    \b
    Example:
      episcan report pairs.tsv study.bed -o report.html --figures figures
      episcan report meta.tsv -o meta.html
    """
    from episcan.io.results import read_results
    from episcan.io.samples.joining import with_sample_columns
    from episcan.workflows.report.api import report

    if figure_formats and not figures:
        raise click.UsageError("--figure-formats needs --figures, which names the folder.")
    run.check(inputs=[provenance_path(results)])
    dataset = None
    if data.path:
        inheritance = Inheritance(run, results, data, is_wanted=not no_inherit)
        run.describe(dataset := inheritance.read())
        # An inherited --covar may name columns of DATA rather than a file.
        if not covar and Path(inherited := inheritance.options.get("covar", "")).is_file():
            covar = inherited
        if covar:
            dataset, _ = with_sample_columns(covar, dataset)
    made = report(dataset, read_results(results, dataset), exposure=exposure, runner=run.runner)
    if figures:
        Path(figures).mkdir(parents=True, exist_ok=True)
        run.check(outputs=made.figure_paths(figures, figure_formats or FIGURE_FORMATS))
        made.save_figures(figures, figure_formats or FIGURE_FORMATS)
    run.write_bytes([made.html.encode(errors="backslashreplace")])
    run.say(made.headline)
