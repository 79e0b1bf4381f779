"""`episcan permute`."""

import dataclasses
import importlib
from typing import Any

import click
from click.core import ParameterSource

from episcan.cli.cluster_options import cluster_options, write_scan_result
from episcan.cli.data_options import DataRequest, data_options
from episcan.cli.options import InputFile, seed_option
from episcan.cli.run import Run, run_options
from episcan.cli.scan_options import ScanRequest, force_option, stat_option, within_option
from episcan.cli.search_options import Orders, as_published_option, direction_option, variant_option
from episcan.errors import UsageError

_OPTIONS_OF = {
    "ii-scan": {"order", "stat", "set1", "set2", "force"},
    "gearm": {"as_published", "parameter"},
    "dbmpso": {"as_published", "parameter", "order", "direction", "variant"},
    "gaba": {"as_published", "parameter"},
}


def _take_method_options(method: str, options: dict[str, Any]) -> dict[str, Any]:
    """Move out of `options` those that belong to some method, and return the ones that were given."""
    source = click.get_current_context().get_parameter_source
    taken = {name: options.pop(name) for name in sorted(set().union(*_OPTIONS_OF.values()))}
    given = {name: value for name, value in taken.items() if source(name) != ParameterSource.DEFAULT}
    if foreign := sorted(given.keys() - _OPTIONS_OF[method]):
        raise UsageError(f"--method {method} takes no --{foreign[0].replace('_', '-')}. Leave it out.")
    if method != "ii-scan":
        return _search_parameters(method, given.pop("parameter", ())) | given
    if given.setdefault("order", (2,)) not in ((1,), (2,), (3,)):
        raise UsageError("The scan takes one --order: 1, 2 or 3.")
    return given | {"order": given["order"][0]}


def _search_parameters(method: str, settings: tuple[str, ...]) -> dict[str, Any]:
    """Each NAME=VALUE, read as the search's own command reads its option --NAME."""
    from episcan.workflows.permute import SEARCHES

    names = {field.name for field in dataclasses.fields(SEARCHES[method])} - _OPTIONS_OF[method]
    search = importlib.import_module(f"episcan.cli.{method}").command
    known = {option.opts[0].removeprefix("--"): option for option in search.params if option.name in names}
    parameters = {}
    for setting in settings:
        name, _, value = setting.partition("=")
        if not (option := known.get(name.lstrip("-").replace("_", "-"))) or not value:
            raise UsageError(f"--parameter {setting} is not NAME=VALUE with one of {method}'s: {', '.join(known)}.")
        parameters[option.name] = option.type.convert(value, option, None)
    return parameters


@click.command()
@click.option("--method", type=click.Choice(list(_OPTIONS_OF)), default="ii-scan", help="What to repeat.")
@click.option("-n", "--permutations", type=click.IntRange(1, 10**8), default=1000, metavar="N", help="How many.")
@click.option(
    "--first", type=click.IntRange(1, 2**53), default=1, metavar="K", help="Start at number K, to extend a run."
)
@click.option("--order", type=Orders(), show_default="2; dbmpso 2-4", help="SNPs in the scan's sets or dbmpso's rules.")
@stat_option
@click.option("--set1", type=InputFile(), help="The --set1 of the scan.")
@click.option("--set2", type=InputFile(), help="The --set2 of the scan.")
@as_published_option
@direction_option
@variant_option
@click.option("--parameter", multiple=True, metavar="NAME=VALUE", help="Another option of the search: population=500.")
@within_option
@click.option("--covar", type=InputFile(), help="A file that holds the --within column, joined by sample ID.")
@force_option
@seed_option
@data_options
@run_options()
@cluster_options(scan=True)
def command(data: DataRequest, run: Run, method: str, within: str | None, covar: str | None, **options: Any) -> None:
    """Find exact family-wise thresholds by shuffling the case/control labels.

    Writes the best score of a whole scan or search under each permutation. Give the file as --null to that
    method's command, with the same data and options.

    \b
    Example:
      episcan permute study.bed -n 1000 -o null.tsv
    """
    from episcan.io.samples.joining import strata, with_sample_columns
    from episcan.workflows.permute import permute

    if covar and not within:
        raise UsageError("permute uses --covar only to find the --within column. Name one, or leave it out.")
    if method != "ii-scan" and run.runner.device == "cuda":
        raise UsageError(f"{method} runs on the CPU only. Leave out --device cuda.")
    own = _take_method_options(method, options)
    run.check(inputs=data.paths)
    dataset = data.read()
    if method == "ii-scan":
        scan = ScanRequest(own["order"], own.get("stat", "ii"), own.get("set1"), own.get("set2"))
        dataset, design = scan.resolve(dataset)
        own |= design
    if covar:
        dataset, _ = with_sample_columns(covar, dataset)
    run.describe(dataset)
    options |= own | {"within": strata(dataset, within) if within else None, "runner": run.runner}
    write_scan_result(run, permute(dataset, method=method, **options))
