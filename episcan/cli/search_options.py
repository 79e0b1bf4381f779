"""The options and the steps that `gearm`, `dbmpso` and `gaba` share."""

import re
from collections.abc import Callable
from dataclasses import Field, fields
from functools import reduce
from typing import Any

import click

from episcan.cli.covariate_options import CovariateRequest, covariate_options
from episcan.cli.data_options import DataRequest
from episcan.cli.options import InputFile, Number, OutputFile, alpha_option, seed_option
from episcan.cli.run import Callback, Run
from episcan.defaults import DEFAULT_SEARCH_PERMUTATIONS
from episcan.methods.registry import SEARCHES, search_function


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


def parameter_option(parameter: Field[Any]) -> Callable[[Callback], Callback]:
    """The option for a field of a search's parameters. The search itself checks its range."""
    facts, default = parameter.metadata, parameter.default
    settings: dict[str, Any] = {"type": int, "metavar": "N", "default": default}
    if isinstance(default, bool):
        settings = {"is_flag": True}
    elif isinstance(default, float):
        settings |= {"type": Number(), "metavar": "X"}
    elif parameter.name == "order":
        settings = {"type": Orders(), "show_default": facts["shown"]}
    elif "choices" in facts:
        settings = {"type": click.Choice(facts["choices"]), "default": default}
    elif "shown" in facts:
        settings["show_default"] = facts["shown"]
    return click.option(f"--{parameter.name.replace('_', '-')}", help=facts["help"], **settings)


def search_options(name: str) -> Callable[[Callback], Callback]:
    """Add the options that every search has, and the parameters of the search `name`. `run_search` takes them all."""
    options: list[Callable[[Callback], Callback]] = [
        click.option("--rules", "rules_path", type=OutputFile(), help="Also write the rules, for episcan predict."),
        click.option(
            "--permutations",
            type=click.IntRange(0, 10**8),
            show_default=str(DEFAULT_SEARCH_PERMUTATIONS),
            metavar="N",
            help="Repeat the search on up to N shuffles of the labels for p_search; 0 skips it.",
        ),
        click.option(
            "--within",
            metavar="COLUMN",
            help="Shuffle labels only inside the strata of this column of DATA, --pheno or --covar.",
        ),
        click.option("--null", "null_path", type=InputFile(), help="Take p_search from the output of episcan permute."),
        covariate_options,
        alpha_option,
        seed_option,
        *map(parameter_option, fields(SEARCHES[name])),
    ]
    return lambda callback: reduce(lambda decorated, option: option(decorated), reversed(options), callback)


def run_search(
    name: str,
    data: DataRequest,
    covar: CovariateRequest,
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

    null = read_null(null_path) if null_path else None
    run.check(inputs=data.paths)
    dataset, adjustment = covar.resolve(data.read())
    run.describe(dataset)
    groups = strata(dataset, within) if within else None
    result = search_function(name)(dataset, **options, **adjustment, null=null, within=groups, runner=run.runner)
    if rules_path:
        write_rules(result.rules, rules_path, result.remarks())
    if signals_path and result.signals:
        write_table(result.signals, signals_path)
    run.write(result.table, result.details())
    run.say(*result.summary())
