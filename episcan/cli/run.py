"""The work that every command shares: checking outputs, reading, reporting and writing."""

import functools
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from episcan.cli.console import Console
from episcan.cli.main import COMMAND_LINE
from episcan.cli.options import InputFile, OutputFile
from episcan.data.provenance import Provenance, file_checksum
from episcan.engine.resources import default_threads
from episcan.io.files import STANDARD_OUTPUT, FilePath, check_outputs, is_stream, remove_leftovers
from episcan.io.provenance import provenance_path, refuse_unrelated_record
from episcan.wording import counted, tally

if TYPE_CHECKING:
    from episcan.data.dataset import Dataset, Origin
    from episcan.data.table import Table
    from episcan.engine.runner import Runner

Callback = Callable[..., Any]

_MOST_THREADS = 4096


class Run:
    """One run of a command."""

    def __init__(self, context: click.Context, out: str, threads: int, console: Console, out_is_prefix: bool) -> None:
        self.out, self.threads = out, threads
        self._context, self._console = context, console
        self._origins: list[Origin] = []
        self._inherited: Provenance | None = None
        self._named_inputs = self._files_of_type(InputFile)
        self._inputs: list[FilePath] = [*self._named_inputs]
        self._outputs: list[FilePath] = [*self._files_of_type(OutputFile, but="out")]
        if not out_is_prefix and not is_stream(out):
            self._outputs += [out, provenance_path(out)]

    @functools.cached_property
    def runner(self) -> "Runner":
        from episcan.engine.runner import Runner

        return Runner(self.threads, self._console.progress)

    def check(self, inputs: Iterable[FilePath] = (), outputs: Iterable[FilePath] = ()) -> None:
        """Add files that no option names outright, and refuse outputs that are unwritable or are inputs."""
        self._inputs += inputs
        self._outputs += outputs
        check_outputs(self._outputs, self._inputs)
        if provenance_path(self.out) in self._outputs:
            refuse_unrelated_record(self.out)

    def read(self, data: Any, **options: Any) -> "Dataset":
        """Read what the data options ask for, once its files are known to be safe from the outputs, and describe it."""
        self.check(inputs=data.paths)
        dataset = data.read(**options)
        self.describe(dataset)
        return dataset

    def describe(self, dataset: "Dataset") -> None:
        """Say what was read, and keep it for FILE.json. The first dataset described is the command's own."""
        origin = dataset.origin
        self._origins.append(origin)
        sizes = ", ".join(counted(size, noun) for noun, size in dataset.trait.sizes().items())
        groups = f" ({sizes})" if len(dataset.trait.sizes()) > 1 else ""
        self._console.say(f"{counted(dataset.n_snps, 'SNP')} and {counted(dataset.n_samples, 'sample')}{groups}.")
        for note in origin.notes:
            self._console.say(note)
        for things, dropped in (("Samples", origin.dropped_samples), ("SNPs", origin.dropped_snps)):
            if reasons := tally(dropped, "; "):
                self._console.say(f"{things} dropped: {reasons}.")

    def inherit(self, record: Provenance) -> None:
        """Let FILE.json tell of the seed and the data of the runs whose results this one joins."""
        self._inherited = record

    def finish(self) -> None:
        """Clear away what killed runs left of the same outputs."""
        remove_leftovers(self._outputs)

    def tell(self, sentence: str) -> None:
        """Tell the user of something that is not the result."""
        self._console.say(sentence)

    def warn(self, sentence: str) -> None:
        logging.getLogger("episcan").warning(sentence)

    def say(self, *sentences: str) -> None:
        """Tell the user a result, on standard error."""
        self._console.end_progress()
        for sentence in sentences:
            self._console.say(sentence, "bold")

    def write(self, table: "Table", details: Mapping[str, Any] | None = None) -> None:
        """Write the result to -o or standard output, with the command's own `details` in FILE.json."""
        from episcan.io.output import tsv_chunks

        self.write_bytes(tsv_chunks(table), details)

    def write_bytes(self, chunks: Iterable[bytes], details: Mapping[str, Any] | None = None) -> None:
        """`write` for a result that is not a table."""
        from episcan.io.output import write_result

        self._console.end_progress()
        write_result(chunks, self.out, None if is_stream(self.out) else self.provenance(details))

    def provenance(self, details: Mapping[str, Any] | None = None) -> Provenance:
        command = self._context.meta.get(COMMAND_LINE, "")
        if self._inherited:
            return replace(self._inherited, command=command, details=dict(details or {}))
        checksums = {path: checksum for origin in self._origins for path, checksum in origin.checksums.items()}
        for path in self._named_inputs:
            if path not in checksums and Path(path).is_file():
                checksums[path] = file_checksum(path)
        own = self._origins[0] if self._origins else None
        return Provenance(
            command=command,
            seed=self._context.params.get("seed"),
            input_checksums=checksums,
            dropped_samples=own.dropped_samples if own else {},
            dropped_snps=own.dropped_snps if own else {},
            notes=list(own.notes) if own else [],
            details=dict(details or {}),
        )

    def _files_of_type(self, kind: type, but: str = "") -> list[str]:
        files: list[str] = []
        for parameter in self._context.command.params:
            value = self._context.params.get(parameter.name or "")
            if value and isinstance(parameter.type, kind) and parameter.name != but:
                files += value if isinstance(value, tuple) else [value]
        return files


def run_options(
    out_help: str = "Write to FILE, with FILE.json beside it, instead of standard output; .gz compresses.",
    out_required: bool = False,
    out_is_prefix: bool = False,
) -> Callable[[Callback], Callback]:
    """Add -o, --threads and --quiet to a command, which gets them as `run: Run`."""

    def decorate(callback: Callback) -> Callback:
        @click.option(
            "-o",
            "--out",
            type=OutputFile(),
            required=out_required,
            metavar="PREFIX" if out_is_prefix else "FILE",
            help=out_help,
        )
        @click.option(
            "--threads",
            type=click.IntRange(1, _MOST_THREADS),
            metavar="N",
            help="Threads to use; by default, every CPU that the job was given.",
        )
        @click.option("--quiet", is_flag=True, help="Print no summary and no progress.")
        @functools.wraps(callback)
        def with_run(*arguments: Any, out: str | None, threads: int | None, quiet: bool, **options: Any) -> None:
            console, logger = Console(quiet), logging.getLogger("episcan")
            context = click.get_current_context()
            run = Run(context, out or STANDARD_OUTPUT, threads or default_threads(), console, out_is_prefix)
            run.check()
            level = logger.level
            logger.setLevel(logging.INFO)
            logger.addHandler(console)
            try:
                callback(*arguments, run=run, **options)
                run.finish()
            finally:
                console.end_progress()
                logger.removeHandler(console)
                logger.setLevel(level)

        return with_run

    return decorate
