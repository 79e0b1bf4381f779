"""The options and the steps that `gearm`, `dbmpso` and `gaba` share."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from episcan.cli.data_options import DataRequest
from episcan.cli.options import InputFile, Number, OutputFile, alpha_option, seed_option
from episcan.cli.run import Callback, Run

if TYPE_CHECKING:
    from episcan.methods.search.result import SearchResult


class Orders(click.ParamType):
    """Numbers and ranges, such as 3, 2-4 or 2,5-7, as a tuple."""

    name = "orders"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[int, ...]:
        orders: set[int] = set()
        for part in value.split(",") if isinstance(value, str) else map(str, value):
            match = re.fullmatch(r"\s*([0-9]{1,3})\s*(?:[-\u2013:]\s*([0-9]{1,3})\s*)?", part)
            if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
                self.fail(f"{value!r} is not a number or a rising range, such as 3 or 2-4.", param, ctx)
            orders.update(span)
        return tuple(sorted(orders))


as_published_option = click.option(
    "--as-published", is_flag=True, help="Run the paper's algorithm alone, without the default's improvements."
)
direction_option = click.option(
    "--direction",
    type=click.Choice(["risk", "protection", "both"]),
    show_default="both",
    help="Which kind of rule dbmpso looks for.",
)
variant_option = click.option(
    "--variant",
    type=click.Choice(["dbm", "cpso", "pso"]),
    show_default="dbm",
    help="What moves dbmpso's swarm: the double-bottom map, the logistic map or random numbers.",
)


def parameter(flag: str, default: float, description: str) -> Callable[[Callback], Callback]:
    """One of a paper's parameters. The search itself checks its range."""
    is_whole = isinstance(default, int)
    return click.option(
        flag, type=int if is_whole else Number(), default=default, metavar="N" if is_whole else "X", help=description
    )


def search_options(callback: Callback) -> Callback:
    """Add the options of every search. `run_search` takes them, with the command's own."""
    options = [
        click.option("--rules", "rules_path", type=OutputFile(), help="Also write the rules, for episcan predict."),
        as_published_option,
        click.option(
            "--permutations",
            type=click.IntRange(0, 10**8),
            default=99,
            metavar="N",
            help="Repeat the search on up to N shuffles of the labels for p_search; 0 skips it.",
        ),
        click.option(
            "--within",
            metavar="COLUMN",
            help="Shuffle labels only inside the strata of this column of DATA or --pheno.",
        ),
        click.option("--null", "null_path", type=InputFile(), help="Take p_search from the output of episcan permute."),
        alpha_option,
        click.option(
            "--beam",
            type=int,
            metavar="N",
            help="Rules of each size that the local search extends; fewer in larger studies.",
        ),
        seed_option,
    ]
    for option in reversed(options):
        callback = option(callback)
    return callback


def run_search(
    search: Callable[..., "SearchResult"],
    data: DataRequest,
    run: Run,
    rules_path: str | None,
    null_path: str | None,
    within: str | None,
    signals_path: str | None = None,
    **options: Any,
) -> None:
    from episcan.io.null_file import read_null
    from episcan.io.output import write_table
    from episcan.io.rules.file import write_rules
    from episcan.io.samples.joining import strata

    if click.get_current_context().get_parameter_source("permutations") == ParameterSource.DEFAULT:
        del options["permutations"]
    given = {name: value for name, value in options.items() if value is not None}
    null = read_null(null_path) if null_path else None
    dataset = run.read(data)
    result = search(dataset, **given, null=null, within=strata(dataset, within) if within else None, runner=run.runner)
    if rules_path:
        write_rules(result.rules, rules_path, result.remarks())
    if signals_path and result.signals:
        write_table(result.signals, signals_path)
    run.write(result.table, result.details())
    for sentence in result.summary():
        run.say(sentence)
