"""`episcan power`."""

from dataclasses import replace
from typing import Any

import click

from episcan.cli.cluster_options import cluster_options
from episcan.cli.options import CommaList, InputFile, Number, OutputFile, alpha_option, seed_option
from episcan.cli.run import Run, run_options
from episcan.cli.scan_options import stat_option
from episcan.cli.study_options import MODELS_HELP, ODDS_RATIO_HELP, TAG_R2_HELP, resolve_models, study_options
from episcan.defaults import (
    DEFAULT_ORDER,
    DEFAULT_REPLICATES,
    DEFAULT_SEARCH_PERMUTATIONS,
    DEFAULT_TABLE_REPLICATES,
    HIGHEST_SCAN_ORDER,
)
from episcan.errors import DataError, UsageError
from episcan.methods.registry import METHODS, SCAN
from episcan.simulate.design import DEFAULT_CASES, DEFAULT_H2, DEFAULT_MAF, StudyDesign

_OF_THE_RUN = ("tests", "target_power", "replicates", "alpha", "permutations", "stat", "as_published", "seed", "force")


def _sizes(context: click.Context, option: click.Parameter, value: str | None) -> list[int]:
    """Unlike `CommaList`, this keeps repeats, since cases and controls go in pairs."""
    parts = [part.strip() for part in (value or "").split(",") if part.strip()]
    if any(len(part) > 1 and part.startswith("0") for part in parts):
        raise click.BadParameter("commas separate sample sizes. Write 1000, not 1,000.")
    return [click.INT(part, option, context) for part in parts]


def _candidates(given: str | None, design: StudyDesign, from_the_end: bool) -> Any:
    """The indices of a set given as its size, or as a file that names SNPs of the simulated studies."""
    from episcan.io.snp_sets import read_snp_set
    from episcan.simulate.api import simulate_study

    if given is None:
        return None
    if given.isdecimal():
        size = min(int(given), design.n_snps + 1)
        return range(design.n_snps - size, design.n_snps) if from_the_end else range(size)
    try:
        return read_snp_set(given, simulate_study(design).dataset())[0]
    except DataError as error:
        raise DataError(f"{error} For simulated studies, a number of SNPs will do in place of the file.") from None


@click.command()
@click.option(
    "--method",
    type=CommaList(),
    default=SCAN,
    metavar="A,B",
    help=f"{', '.join(METHODS)}, mi or cmim; also ii-scan:STAT, and gearm:published and the like.",
)
@click.option("--model", type=CommaList(), metavar="A,B", help=MODELS_HELP)
@click.option("--h2", type=CommaList(Number()), metavar="H,H", help=f"Heritabilities.  [default: {DEFAULT_H2}]")
@click.option(
    "--maf", type=CommaList(Number()), metavar="F,F", help=f"MAFs of the causal SNPs.  [default: {DEFAULT_MAF}]"
)
@click.option("--cases", callback=_sizes, metavar="N,N", help=f"Numbers of cases.  [default: {DEFAULT_CASES}]")
@click.option("--controls", callback=_sizes, metavar="N,N", help="Controls for each.  [default: as many as cases]")
@click.option("--samples", callback=_sizes, metavar="N,N", help="Numbers of people with a quantitative trait instead.")
@click.option("--quantitative", is_flag=True, help="A quantitative trait, for when --samples is not given.")
@click.option(
    "--tests",
    type=Number(1),
    metavar="N",
    help="Judge only the planted sets, at the threshold of N tests, as in 1.25e11.",
)
@click.option(
    "--target-power",
    type=CommaList(Number(0, 1, min_open=True, max_open=True)),
    metavar="P,P",
    help="Find the sample size with this power, as in 0.8. --cases and --controls then give only their ratio.",
)
@click.option(
    "--replicates",
    type=click.IntRange(1),
    show_default=f"{DEFAULT_REPLICATES}, or {DEFAULT_TABLE_REPLICATES} where each is only a table",
    metavar="N",
    help="Studies for each setting.",
)
@click.option("--plot", type=OutputFile(), help="Draw the power curves, as .svg, .pdf or .png.")
@click.option("--odds-ratio", type=CommaList(Number(0)), metavar="R,R", help=ODDS_RATIO_HELP)
@click.option("--tag-r2", type=CommaList(Number(0, 1)), metavar="R,R", help=f"{TAG_R2_HELP}  [default: 1]")
@study_options
@click.option(
    "--order",
    type=click.IntRange(1, HIGHEST_SCAN_ORDER),
    help="SNPs in the scan's sets and in a pure or boolean model.",
)
@stat_option
@click.option("--set1", type=InputFile(), metavar="N|FILE", help="Scan candidates that hold one SNP of each effect.")
@click.option("--set2", type=InputFile(), metavar="N|FILE", help="Scan --set1 against a set that holds a second.")
@alpha_option
@click.option(
    "--permutations",
    type=click.IntRange(0),
    metavar="N",
    show_default=f"{DEFAULT_SEARCH_PERMUTATIONS} for the searches and mdr, else Bonferroni",
    help="Permutations for each threshold.",
)
@click.option("--as-published", is_flag=True, help="Run the searches as their papers do.")
@click.option("--force", is_flag=True, help="Start even if it would take more than a week.")
@seed_option
@run_options()
@cluster_options()
def command(
    run: Run,
    method: tuple[str, ...],
    model: tuple[str, ...] | None,
    plot: str | None,
    order: int | None,
    set1: str | None,
    set2: str | None,
    quantitative: bool,
    **options: Any,
) -> None:
    """Estimate each method's power, or the sample size that it needs.

    Every combination of model, effect size, MAF and sample size is a setting. `power_significant` is the share of
    effects that pass the family-wise threshold, `power` the share whose SNPs are all ranked first, and `power_any`
    the share with at least one. With --samples, the trait is quantitative, and --h2 is a share of its variance.

    Each replicate is a whole study of --snps SNPs. For a genome-wide scan, give --tests instead: the answer then
    comes in seconds from the noncentral chi-square, and is confirmed by simulating the planted SNPs alone.

    \b
    Examples:
      episcan power --model interaction --odds-ratio 1.5 --maf 0.3 --tests 1.25e11 --target-power 0.8
      episcan power --method ii-scan,mi --model xor,box --h2 0.02 --cases 250,500,1000 --plot power.svg
    """
    from episcan.workflows.figure_style import figure_format
    from episcan.workflows.power.api import power
    from episcan.workflows.power.figure import plot_power
    from episcan.workflows.power.grid import design_grid

    if plot:
        figure_format(plot)
    if set1 and not any(name.lower().startswith(SCAN) for name in method):
        raise UsageError("--set1 and --set2 narrow the scan. Add ii-scan to --method, or leave them out.")
    own = {name: options.pop(name) for name in _OF_THE_RUN}
    if quantitative and not options["samples"]:
        options["samples"] = [2 * DEFAULT_CASES]
    axes = [options.pop(name) or () for name in ("h2", "maf", "cases", "controls", "samples")]
    models, fields = resolve_models(model or (), options)
    designs = design_grid(models, *axes, **fields)
    if order == 3:
        designs = [replace(d, order=3) if d.model in ("pure", "boolean") and not d.rule else d for d in designs]
    sets = {"set1": _candidates(set1, designs[0], False), "set2": _candidates(set2, designs[0], True)}
    result = power(method, designs, order=order or DEFAULT_ORDER, **sets, **own, runner=run.runner)
    run.write(result.table, result.details())
    if plot:
        plot_power(result, plot)
    run.say(*result.summary())
