"""The options of commands whose jobs may be long: shards, Dask, the device and checkpoints."""

import contextlib
import functools
import logging
import re
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import click

from episcan.cli.options import Number
from episcan.cli.process import before_termination
from episcan.cli.run import Callback, Run
from episcan.errors import UsageError
from episcan.io.files import STANDARD_OUTPUT, is_stream

if TYPE_CHECKING:
    from episcan.engine.job import Shard
    from episcan.inference.null import Null
    from episcan.methods.scan.result import ScanResult

_DASK_LOGGERS = ("distributed", "distributed.client", "tornado.application", "asyncio")
"""They print tracebacks for what the runner either recovers from or explains in one message."""


def _parse_shard(context: click.Context, parameter: click.Parameter, value: str | None) -> "Shard | None":
    if value is None:
        return None
    from episcan.engine.job import Shard

    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", value)):
        raise click.BadParameter(f"{value!r} is not K/N, as in 3/64.")
    return Shard(int(match[1]), int(match[2]))


_shard_option = click.option(
    "--shard", callback=_parse_shard, metavar="K/N", help="Do part K of N, and write a file for episcan merge."
)
_device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="What counts pairs of SNPs; cuda needs an NVIDIA card and the cuda extra. auto uses the CPU.",
)


def cluster_options(scan: bool = False) -> Callable[[Callback], Callback]:
    """Add --scheduler and checkpoints to a command, below its `run_options`; for a `scan`, --shard and --device."""

    def decorate(callback: Callback) -> Callback:
        @click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
        @click.option(
            "--checkpoint-seconds",
            type=Number(0.01, 1e6),
            default=20,
            metavar="S",
            help="With -o FILE, save progress in FILE.ckpt this often. The same command resumes from it.",
        )
        @functools.wraps(callback)
        def on_cluster(
            *arguments: Any,
            run: Run,
            scheduler: str | None,
            checkpoint_seconds: float,
            device: str = "auto",
            **options: Any,
        ) -> Any:
            from episcan.io.checkpoint import Checkpoint

            if options.get("shard") and run.out == STANDARD_OUTPUT and sys.stdout.isatty():
                raise UsageError("A shard is a binary file for `episcan merge`. Name it with -o.")
            with contextlib.ExitStack() as stack:
                checkpoint = None
                if not is_stream(run.out):
                    path = f"{run.out}.ckpt"
                    run.check(outputs=[path])
                    checkpoint = stack.enter_context(Checkpoint(path, checkpoint_seconds))
                    stack.enter_context(before_termination(checkpoint.save))
                run.runner = replace(run.runner, device=device, scheduler=scheduler, checkpoint=checkpoint)
                if run.runner.cluster:  # a wrong address fails before the data are read
                    for name in _DASK_LOGGERS:
                        logging.getLogger(name).setLevel(logging.CRITICAL)
                return callback(*arguments, run=run, **options)

        return _shard_option(_device_option(on_cluster)) if scan else on_cluster

    return decorate


def write_scan_result(run: Run, result: "ScanResult | Null", details: dict[str, Any] | None = None) -> None:
    """Write a scan's table, a null file or a shard of either, and say what it holds."""
    from episcan.inference.null import Null
    from episcan.io.null_file import null_table

    if getattr(result, "part", None) is None:
        run.write(null_table(result) if isinstance(result, Null) else result.table, result.details() | (details or {}))
        run.say(*result.summary())
        if isinstance(result, Null):
            run.say("To judge a scan or search by these permutations, give it this output as --null.")
        return
    from episcan.io.shard_file import part_chunks
    from episcan.workflows.merge import part_of

    part = replace(part_of(result), record=asdict(run.provenance()))
    run.write_bytes(part_chunks(part), {"shard": str(part.shard)})
    run.say(f"Shard {part.shard} is done. `episcan merge` makes the result once it has every shard.")
