"""`episcan info`."""

import click

from episcan.cli.covariate_options import CovariateRequest, covariate_options
from episcan.cli.data_options import DataRequest, data_options
from episcan.cli.options import OutputFile, alpha_option
from episcan.cli.run import Run, run_options
from episcan.cli.scan_options import ScanRequest, exposure_option, scan_options
from episcan.errors import UsageError
from episcan.wording import counted, duration


@click.command()
@scan_options
@exposure_option
@click.option("--background", type=OutputFile(), help="Fit the background, and write it for ii-scan to use.")
@click.option("--save", type=OutputFile(), help="Save the decoded genotypes in FILE, which later runs take as DATA.")
@covariate_options
@alpha_option
@data_options
@run_options()
def command(
    data: DataRequest,
    scan: ScanRequest,
    covar: CovariateRequest,
    exposure: str | None,
    background: str | None,
    save: str | None,
    alpha: float,
    run: Run,
) -> None:
    """Show what was read, and what a scan of it would cost.

    It times a small part of the scan on this machine, which also fills the kernel cache.

    \b
    Example:
      episcan info study.bed --maf 0.05
    """
    from episcan.io.background_file import write_background
    from episcan.methods.scan.api import fit_background
    from episcan.workflows.info import info

    if exposure is not None and background:
        raise UsageError("A scan against an exposure fits its own background, which is quick. Leave out --background.")
    run.check(inputs=data.paths)
    dataset, design = scan.resolve(data.read(save=save, only_describe=not background))
    dataset, adjustment = covar.resolve(dataset)
    run.describe(dataset)
    if background:
        write_background(fit_background(dataset, **adjustment, alpha=alpha, runner=run.runner), background)
    facts = info(dataset, **design, **adjustment, exposure=exposure, alpha=alpha, runner=run.runner)
    run.write(facts)
    if not (row := next(facts.rows()))["tests"]:
        return
    run.say(
        f"A scan makes {counted(row['tests'], 'test')} in about {duration(row['scan_seconds'])} "
        f"with --threads {run.threads}; "
        f"1,000 permutations take about {duration(row['permute_seconds'])}."
    )
