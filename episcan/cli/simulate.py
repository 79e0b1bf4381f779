"""`episcan simulate`."""

from typing import Any

import click

from episcan.cli.data_options import DataRequest
from episcan.cli.options import Number, seed_option
from episcan.cli.run import Run, run_options
from episcan.cli.study_options import MODELS_HELP, ODDS_RATIO_HELP, TAG_R2_HELP, resolve_models, study_options
from episcan.errors import UsageError
from episcan.simulate.design import DEFAULT_CASES, DEFAULT_H2, DEFAULT_MAF, StudyDesign, family_of
from episcan.wording import counted

_EFFECTS_NAMED = 10


@click.command()
@click.option("--model", metavar="NAME", help=MODELS_HELP)
@click.option("--h2", type=Number(0, 1), metavar="H", help=f"Heritability of each effect.  [default: {DEFAULT_H2}]")
@click.option(
    "--maf", type=Number(0, 0.5), metavar="F", help=f"MAF of the causal SNPs.  [default: {DEFAULT_MAF}; boolean 0.5]"
)
@click.option("--cases", type=int, metavar="N", help=f"Number of cases.  [default: {DEFAULT_CASES}]")
@click.option("--controls", type=int, metavar="N", help="Number of controls.  [default: as many as cases]")
@click.option("--samples", type=int, metavar="N", help="Simulate a quantitative trait in N people instead.")
@click.option("--order", type=int, metavar="K", help="SNPs in a pure or random boolean model.  [default: 2]")
@click.option("--odds-ratio", type=Number(0), help=ODDS_RATIO_HELP)
@click.option("--tag-r2", type=Number(0, 1), default=StudyDesign.tag_r2, help=TAG_R2_HELP)
@study_options
@click.option("--background", metavar="DATA", help="Plant the phenotype on these real genotypes.")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["bed", "csv"]),
    help="PLINK or a table.  [default: bed, unless -o ends in .csv]",
)
@seed_option
@run_options("Write PREFIX.bed, .bim and .fam, or PREFIX.csv.", out_required=True, out_is_prefix=True)
def command(
    run: Run, model: str | None, background: str | None, file_format: str | None, seed: int, **options: Any
) -> None:
    """Simulate a study with known causal SNPs.

    The model is solved for the heritability, MAF and prevalence asked for. PREFIX.truth.tsv names the causal SNPs,
    which lie at random positions, and holds their penetrances. With --samples, the trait is quantitative: --h2 is
    the share of its variance that each effect explains, and the file holds the genotypes' means. Ancestries and an
    exposure are written to PREFIX.covar. The model `exposure` plants a SNP whose effect depends on the exposure.

    \b
    Example:
      episcan simulate --model xor --h2 0.05 --maf 0.25 --snps 10000 -o study
    """
    from episcan.simulate.api import simulate_study
    from episcan.simulate.writing import study_paths, write_study

    file_format = file_format or ("csv" if str(run.out).endswith(".csv") else "bed")
    models, fields = resolve_models((model,) if model else (), options)
    if len(models) > 1 and set(map(family_of, models)) == {"table"}:
        run.warn(f"--table holds {len(models):,} models, and the first is used. Choose one with --model table:K.")
    elif len(models) > 1:
        raise UsageError(f"The options ask for the models {' and '.join(models)}, and a study has one. Choose.")
    design = StudyDesign(models[0], **fields)
    paths = study_paths(run.out, file_format, design)
    run.check(outputs=paths)
    if not design.plants and (design.h2 or design.maf):
        run.warn(f"{design.model} has no causal SNPs, so --h2 and --maf do not apply.")
    real = None
    if background is not None:
        real = run.read(DataRequest(background, {}), require_phenotype=False, keep_monomorphic=True)
    study = simulate_study(design, seed=seed, background=real)
    sizes = {"snps": study.n_snps, **({"samples": study.n_samples} if design.is_quantitative else study.trait.sizes())}
    write_study(study, run.out, file_format, provenance=run.provenance(sizes), runner=run.runner)
    joiner = " and" if design.is_quantitative else ","
    run.say(f"Wrote {counted(study.n_snps, 'SNP')}{joiner} {study.trait.describe()} to {paths[0]}.")
    if study.covariates:
        run.say(f"Wrote each sample's {' and '.join(study.covariates)} to {paths[-3]}.")
    for planted in study.planted[:_EFFECTS_NAMED]:
        effect, names = planted.effect, " x ".join(study.names(planted))
        prevalence = "" if design.is_quantitative else f", prevalence {effect.prevalence:.3g}"
        run.say(f"Planted {effect.model} on {names}: heritability {effect.h2:.3g}{prevalence}.")
    if len(study.planted) > _EFFECTS_NAMED:
        run.say(f"{paths[-2]} lists all {len(study.planted):,} effects.")
