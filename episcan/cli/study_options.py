"""The options that `simulate` and `power` share."""

from collections.abc import Callable
from typing import Any

import click

from episcan.cli.options import InputFile, Number
from episcan.errors import UsageError
from episcan.simulate.design import (
    DEFAULT_EXPOSED,
    DEFAULT_FAMILY_SIZE,
    DEFAULT_FST,
    DEFAULT_SNPS,
    DEFAULT_VARIANCE,
    EXPOSURES,
    GametesFile,
    StudyDesign,
    family_of,
)

MODELS_HELP = (
    "xor, box, mod, velez, velez:K, hybrid, multiplicative, interaction, threshold, pure, pure:K, boolean, "
    "boolean:K, exposure, table:K, breast-cancer or null."
)

ODDS_RATIO_HELP = "For multiplicative, interaction, threshold and exposure, in place of --h2."
TAG_R2_HELP = "r2 between each causal SNP and the typed SNP that stands for it."

_SHARE = Number(0, 1)
_NOISE_MAF = ",".join(map(str, StudyDesign.noise_maf))


def _maf_range(context: click.Context, option: click.Parameter, value: str) -> tuple[float, float]:
    ends = [_SHARE.convert(end, option, context) for end in value.split(",")]
    if len(ends) > 2:
        raise click.BadParameter("give one frequency, or the two ends of a range.")
    return ends[0], ends[-1]


_OPTIONS: list[tuple[str, str, dict[str, Any]]] = [
    ("--prevalence", "Share of the population affected; by default, the model's own.", {"type": _SHARE}),
    ("--snps", f"SNPs in a study, the causal ones included.  [default: {DEFAULT_SNPS}]", {"type": int, "metavar": "M"}),
    ("--interactions", "Independent effects in a study.  [default: 1; hybrid 5]", {"type": int, "metavar": "K"}),
    ("--rule", "For boolean, as in 'A dominant AND B = 1 OR C recessive'; else a random rule.", {}),
    ("--label-noise", "For boolean, the chance that a status contradicts the rule.", {"type": _SHARE}),
    ("--table", "Your own penetrances, or a GAMETES model file, as the model `table`.", {"type": InputFile()}),
    ("--frequencies", "Your own genotype counts, as the model `frequencies`.", {"type": InputFile()}),
    ("--noise-maf", "The other SNPs' MAF.", {"default": _NOISE_MAF, "metavar": "LOW,HIGH", "callback": _maf_range}),
    (
        "--missing",
        "Share of calls that are missing.",
        {"type": _SHARE, "default": StudyDesign.missing, "metavar": "RATE"},
    ),
    (
        "--error",
        "Share of calls with an allele misread.",
        {"type": _SHARE, "default": StudyDesign.error, "metavar": "RATE"},
    ),
    ("--ld-block", "Put the SNPs in LD blocks of N.", {"type": int, "default": StudyDesign.ld_block, "metavar": "N"}),
    ("--ld-r2", "r2 between neighbours in a block.", {"type": _SHARE, "default": StudyDesign.ld_r2}),
    ("--ancestries", "Draw the samples from K populations of equal size.", {"type": int, "metavar": "K"}),
    ("--fst", f"How far their allele frequencies have drifted.  [default: {DEFAULT_FST}]", {"type": _SHARE}),
    ("--ancestry-variance", f"Share of the variance between them.  [default: {DEFAULT_VARIANCE}]", {"type": _SHARE}),
    ("--relatives", "Share of the samples that have siblings in the study.", {"type": _SHARE, "metavar": "SHARE"}),
    ("--family-size", f"Siblings in a family.  [default: {DEFAULT_FAMILY_SIZE}]", {"type": int, "metavar": "N"}),
    ("--polygenic", "Share of the variance from small effects of other SNPs.", {"type": _SHARE, "metavar": "H"}),
    ("--exposure", "Give each sample an exposure.", {"type": click.Choice(EXPOSURES)}),
    ("--exposed", f"Share that has a binary exposure.  [default: {DEFAULT_EXPOSED}]", {"type": _SHARE}),
    (
        "--exposure-variance",
        f"Share of the variance that it explains.  [default: {DEFAULT_VARIANCE}]",
        {"type": _SHARE},
    ),
    ("--exposure-ancestry-r2", "Share of the exposure that ancestry explains.  [default: 0]", {"type": _SHARE}),
]


def study_options(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Add the fields of `StudyDesign` that take one value in both commands."""
    for flag, text, settings in reversed(_OPTIONS):
        callback = click.option(flag, help=text, **settings)(callback)
    return callback


def resolve_models(named: tuple[str, ...], options: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """The models, with those that an option implies, and the options with their files read.

    Where a GAMETES file has several models, `table` stands for them all.
    """
    from episcan.simulate.model_files import read_frequencies, read_penetrances

    models, fields = list(named), dict(options)
    for option, model in (("table", "table"), ("frequencies", "frequencies"), ("rule", "boolean")):
        if options[option] is not None and model not in map(family_of, models):
            models.append(model)
    if not models:
        raise UsageError(f"Give --table, --frequencies, or a --model: {MODELS_HELP}")
    for option, read in (("table", read_penetrances), ("frequencies", read_frequencies)):
        if options[option] is not None:
            fields[option] = read(options[option])
    if isinstance(table := fields["table"], GametesFile) and len(table.models) > 1:
        tables = [f"table:{number + 1}" for number in range(len(table.models))]
        models = [each for model in models for each in (tables if model.lower() == "table" else [model])]
    return models, fields
