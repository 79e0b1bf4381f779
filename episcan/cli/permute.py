"""`episcan permute`."""

from dataclasses import fields, replace
from typing import Any

import click
from click.core import ParameterSource

from episcan.cli.cluster_options import cluster_options, write_scan_result
from episcan.cli.covariate_options import CovariateRequest, covariate_options
from episcan.cli.data_options import DataRequest, data_options
from episcan.cli.options import InputFile, Number, seed_option
from episcan.cli.run import Run, run_options
from episcan.cli.scan_options import (
    ScanRequest,
    adjust_option,
    background_option,
    exposure_option,
    force_option,
    stat_option,
    within_option,
)
from episcan.cli.search_options import Orders, parameter_option
from episcan.defaults import DEFAULT_ORDER, DEFAULT_PERMUTATIONS, DEFAULT_STATISTIC, HIGHEST_SCAN_ORDER
from episcan.errors import UsageError
from episcan.methods.registry import METHODS, SCAN, SEARCHES

_SCAN_OPTIONS = {"order", "stat", "set1", "set2", "exposure", "force", "adjust", "background"}
_SEARCH_OPTIONS = {"order", "as_published", "exhaustive", "direction", "variant"}
"""The parameters of searches that have an option here. The others are given through --parameter."""
_FIELDS = {field.name: field for parameters in SEARCHES.values() for field in fields(parameters)}


def _take_method_options(method: str, options: dict[str, Any]) -> dict[str, Any]:
    """Move out of `options` those that belong to some method, and return the ones that were given."""
    source = click.get_current_context().get_parameter_source
    taken = {name: options.pop(name) for name in sorted({*_SCAN_OPTIONS, *_SEARCH_OPTIONS, "parameter"})}
    given = {name: value for name, value in taken.items() if source(name) != ParameterSource.DEFAULT}
    own = _SCAN_OPTIONS if method == SCAN else {*SEARCHES[method].of_search(), "parameter"}
    if foreign := sorted(given.keys() - own):
        raise UsageError(f"--method {method} takes no --{foreign[0].replace('_', '-')}. Leave it out.")
    if method != SCAN:
        return _search_parameters(method, given.pop("parameter", ())) | given
    order, *more = given.get("order", [DEFAULT_ORDER])
    if more or not 1 <= order <= HIGHEST_SCAN_ORDER:
        raise UsageError(f"The scan takes one --order, from 1 to {HIGHEST_SCAN_ORDER}.")
    return given | {"order": order}


def _search_parameters(method: str, settings: tuple[str, ...]) -> dict[str, Any]:
    """Each NAME=VALUE, read as the search's own command reads its option --NAME."""
    names = [name for name in SEARCHES[method].of_search() if name not in _SEARCH_OPTIONS]
    parameters = {}
    for setting in settings:
        written, _, value = setting.partition("=")
        if (name := written.lstrip("-").replace("-", "_")) not in names or not value:
            choices = ", ".join(names).replace("_", "-")
            raise UsageError(f"--parameter {setting} is not NAME=VALUE with one of {method}'s: {choices}.")
        kind: Any = Number() if isinstance(_FIELDS[name].default, float) else click.INT
        parameters[name] = kind.convert(value, click.Option([f"--{written.lstrip('-')}"]), None)
    return parameters


@click.command()
@click.option("--method", type=click.Choice(METHODS), default=SCAN, help="What to repeat.")
@click.option(
    "-n", "--permutations", type=click.IntRange(1, 10**8), default=DEFAULT_PERMUTATIONS, metavar="N", help="How many."
)
@click.option(
    "--first", type=click.IntRange(1, 2**53), default=1, metavar="K", help="Start at number K, to extend a run."
)
@click.option(
    "--order",
    type=Orders(),
    show_default="2; for dbmpso, its own default",
    help="SNPs in the scan's sets or dbmpso's rules.",
)
@stat_option
@click.option("--set1", type=InputFile(), help="The --set1 of the scan.")
@click.option("--set2", type=InputFile(), help="The --set2 of the scan.")
@exposure_option
@parameter_option(_FIELDS["as_published"])
@parameter_option(_FIELDS["exhaustive"])
@parameter_option(_FIELDS["direction"])
@parameter_option(_FIELDS["variant"])
@click.option("--parameter", multiple=True, metavar="NAME=VALUE", help="Another option of the search: population=500.")
@within_option
@covariate_options
@adjust_option
@background_option
@force_option
@seed_option
@data_options
@run_options()
@cluster_options(scan=True)
def command(
    data: DataRequest, run: Run, method: str, within: str | None, covar: CovariateRequest, **options: Any
) -> None:
    """Find exact family-wise thresholds by shuffling the phenotype.

    Writes the best score of a whole scan or search under each permutation. Give the file as --null to that
    method's command, with the same data and options. Beside --within, --covar just supplies that column, unless
    --covar-name names some.

    \b
    Example:
      episcan permute study.bed -n 1000 -o null.tsv
    """
    from episcan.io.background_file import read_background
    from episcan.io.samples.joining import strata, with_sample_columns
    from episcan.workflows.permute import permute

    # Beside --within, a file whose columns are not named is only where the strata are found.
    strata_file = covar.path if within and not covar.names else None
    covar = replace(covar, path=None) if strata_file else covar
    if method != SCAN and run.runner.device == "cuda":
        raise UsageError(f"{method} runs on the CPU only. Leave out --device cuda.")
    own = _take_method_options(method, options)
    run.check(inputs=data.paths)
    dataset = data.read()
    if method == SCAN:
        scan = ScanRequest(own["order"], own.get("stat", DEFAULT_STATISTIC), own.get("set1"), own.get("set2"))
        dataset, design = scan.resolve(dataset)
        own |= design
        if "background" in own:
            own["background"] = read_background(own["background"])
    dataset, adjustment = covar.resolve(dataset)
    if strata_file:
        dataset, _ = with_sample_columns(strata_file, dataset)
    run.describe(dataset)
    options |= own | adjustment | {"within": strata(dataset, within) if within else None, "runner": run.runner}
    write_scan_result(run, permute(dataset, method=method, **options))
