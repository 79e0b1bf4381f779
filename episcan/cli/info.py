"""`episcan info`."""

import click

from episcan.cli.console import duration
from episcan.cli.data_options import DataRequest, data_options
from episcan.cli.run import Run, run_options
from episcan.cli.scan_options import ScanRequest, scan_options
from episcan.wording import counted


@click.command()
@scan_options
@data_options
@run_options()
def command(data: DataRequest, scan: ScanRequest, run: Run) -> None:
    """Show what was read, and what a scan of it would cost.

    It times a small part of the scan on this machine, which also fills the kernel cache.

    \b
    Example:
      episcan info study.bed --maf 0.05
    """
    from episcan.workflows.info import info

    run.check(inputs=data.paths)
    dataset, design = scan.resolve(data.read())
    run.describe(dataset)
    facts = info(dataset, **design, runner=run.runner)
    run.write(facts)
    row = next(facts.rows())
    run.say(
        f"A scan makes {counted(row['tests'], 'test')} in about {duration(row['scan_seconds'])} "
        f"with --threads {run.threads}; "
        f"1,000 permutations take about {duration(row['permute_seconds'])}."
    )
