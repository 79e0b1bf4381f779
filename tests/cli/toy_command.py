"""A command that uses the whole frame and no kernel. Run as a script, it is `episcan` with `toy` added."""

import logging
import sys
import time
from types import SimpleNamespace

import click

from episcan import DataError, UsageError
from episcan.cli import main
from episcan.cli.options import CommaList, InputFile, Number, OutputFile, alpha_option, seed_option
from episcan.cli.run import run_options
from episcan.io.files import whole_file

ERRORS = {"data": DataError("bad \x1b[2Jdata"), "usage": UsageError("bad usage"), "memory": MemoryError()}


@click.command()
@click.option("--source", type=InputFile())
@click.option("--extra", type=OutputFile())
@click.option("--values", type=CommaList(Number(0, 1)))
@click.option("--rows", default=2)
@click.option("--fail", type=click.Choice(list(ERRORS)))
@click.option("--hang", is_flag=True)
@seed_option
@alpha_option
@run_options()
def command(run, source, extra, values, rows, fail, hang, seed, alpha):
    """Try the frame."""
    if fail:
        raise ERRORS[fail]
    if hang:
        with whole_file(run.out):
            run.say("hanging")
            list(run.runner.map(time.sleep, [100]))
    import numpy as np

    from episcan import Table
    from episcan.data.dataset import Origin
    from episcan.data.trait import CaseControl

    origin = Origin({"study.bed": "ab12"}, ("Cases are [bold]2[/] :smile:.",), {}, {"monomorphic": 2, "on X": 0})
    dataset = SimpleNamespace(origin=origin, n_snps=1200, n_samples=10, trait=CaseControl(np.arange(10) < 4))
    run.read(SimpleNamespace(paths=["study.bed"], read=lambda: dataset))
    logging.getLogger("episcan").info("A notice.")
    logging.getLogger("episcan").warning("A doubt.")
    run.write(Table({"n": np.arange(rows)}), {"values": values})
    run.say("Done.")


if __name__ == "__main__":
    sys.modules["episcan.cli.toy"] = sys.modules[__name__]
    main.COMMANDS.append("toy")
    main.main()
