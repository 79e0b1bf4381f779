"""The `episcan` command: finds the subcommand, and turns failures into one message and an exit status."""

import importlib
import shlex
from typing import Any

import click

from episcan.cli.console import printable
from episcan.cli.help_groups import GroupedCommand
from episcan.cli.process import run_process
from episcan.errors import EpiscanError, UsageError
from episcan.version import __version__
from episcan.wording import options_as_flags

# Each is the `command` of the module of that name in this package, imported only when it is asked for.
COMMANDS = [
    "ii-scan",
    "permute",
    "gearm",
    "dbmpso",
    "gaba",
    "predict",
    "simulate",
    "power",
    "info",
    "follow-up",
    "meta",
    "report",
    "merge",
]

_OVERRIDING = (type(click.INT), type(click.FLOAT), type(click.BOOL), click.Choice)

COMMAND_LINE = "episcan.command_line"
"""The key in `Context.meta` of the command as it was typed."""


class _Failure(click.ClickException):
    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(printable(message))
        self.exit_code = exit_code  # type: ignore[misc]


class _Option(click.Option):
    """Leaves ranges such as 0<=x<=9223372036854775807 out of the help; the error for a bad value still gives them."""

    def get_help_extra(self, ctx: click.Context) -> Any:
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


def _refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """A later number or choice overrides an earlier one, but a second file or list would silently drop the first."""
    given = command.make_parser(context).parse_args(list(arguments))[2]
    for option in given:
        overrides = isinstance(option.type, _OVERRIDING) or option.multiple
        if given.count(option) > 1 and not overrides:
            context.fail(f"{option.opts[-1]} is given more than once. Join its values or files into one.")


class _Episcan(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command = importlib.import_module(f"episcan.cli.{cmd_name.replace('-', '_')}").command
        command.name, command.short_help = cmd_name, command.help.partition("\n")[0]
        command.__class__ = GroupedCommand
        for parameter in command.params:
            if isinstance(parameter, click.Option):
                parameter.__class__ = _Option
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. Choose from: {', '.join(COMMANDS)}.")
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _refuse_repeats(command, click.Context(command, ctx, name), rest)
        return name, command, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[COMMAND_LINE] = shlex.join(["episcan", *args])
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with options_as_flags():
                return super().invoke(ctx)
        except EpiscanError as error:
            raise _Failure(str(error), 2 if isinstance(error, UsageError) else 1) from None
        except OSError as error:
            raise _Failure(f"{error.filename}: {error.strerror}." if error.filename else str(error)) from None
        except MemoryError:
            raise _Failure("Out of memory. Give the job more, or use fewer SNPs or --threads.") from None


@click.group("episcan", cls=_Episcan, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="episcan", message="%(prog)s %(version)s")
def cli() -> None:
    """Screen GWAS data for epistasis.

    Results are TSV, on standard output or in -o FILE. Each command has its own --help.

    \b
    Example:
      episcan ii-scan chr*.vcf.gz --pheno traits.csv --maf 0.05 -o pairs.tsv
      episcan follow-up pairs.tsv chr*.vcf.gz -o refitted.tsv
      episcan report refitted.tsv chr*.vcf.gz -o report.html
    """


def main() -> None:
    """Run the command line as a process of its own."""
    run_process(lambda: cli(prog_name="episcan"))
