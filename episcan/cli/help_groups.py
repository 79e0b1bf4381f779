"""Sorts a command's options into the groups of its --help and its man page."""

import click

_COMMON, _OWN = "Common options", "More options"

_SEARCH = "--out --rules --pheno --pheno-name --maf --order --permutations"
_COMMON_FLAGS = {
    "ii-scan": "--out --pheno --pheno-name --maf --covar --covar-name --pcs --only --top --exposure",
    "permute": "--out --permutations --method --pheno --pheno-name --maf --covar --covar-name --pcs",
    "gearm": _SEARCH,
    "dbmpso": _SEARCH,
    "gaba": _SEARCH,
    "predict": "--out --confusion --by --pheno --pheno-name",
    "simulate": "--out --model --h2 --maf --snps --cases --controls --samples",
    "power": "--out --model --h2 --odds-ratio --maf --cases --controls --samples --tests --target-power --plot",
    "info": "--out --pheno --pheno-name --maf --save",
    "follow-up": "--out --covar --covar-name --pcs --condition --replication --only-index --genes",
    "meta": "--out --tests --alpha",
    "report": "--out --figures --figure-formats",
    "merge": "--out",
}
"""By command, the options that most runs need. They stand first, and not in their own groups."""

_RUNNING = {
    "Running": "--out --threads --seed --device --scheduler --shard --checkpoint-seconds --force --quiet --help"
}
_OF_REAL_DATA = {
    "Phenotype": "--pheno --pheno-name --case --control --quantitative",
    "Covariates and background": "--covar --covar-name --pcs --condition --adjust --background",
    "Significance": "--alpha --tests --permutations --null --within --first",
    "Choosing samples": "--keep --remove --keep-if --remove-if --mind",
    "Choosing SNPs": "--maf --geno --hwe --chr --extract --exclude --include-x",
    "Reading DATA": "--autosomes --not-snps --sample",
}
_OF_SIMULATIONS = {
    "The planted effect": "--odds-ratio --order --prevalence --interactions --tag-r2 --rule --label-noise --table "
    "--frequencies",
    "Genotypes": "--snps --background --noise-maf --missing --error --ld-block --ld-r2",
    "Population": "--ancestries --fst --ancestry-variance --relatives --family-size --polygenic",
    "Exposure": "--exposure --exposed --exposure-variance --exposure-ancestry-r2",
}


def option_groups(context: click.Context) -> dict[str, list[tuple[str, str]]]:
    """The flags and help of each group's options, by title. Those that no group names follow the common ones."""
    name = context.command.name or ""
    options = {
        max(option.opts, key=len): record
        for option in context.command.get_params(context)
        if isinstance(option, click.Option) and (record := option.get_help_record(context))
    }
    shared = _OF_SIMULATIONS if name in ("simulate", "power") else _OF_REAL_DATA
    groups = {
        title: [options.pop(flag) for flag in flags.split() if flag in options]
        for title, flags in ({_COMMON: _COMMON_FLAGS.get(name, ""), _OWN: ""} | shared | _RUNNING).items()
    }
    groups[_OWN] = list(options.values())
    return {title: records for title, records in groups.items() if records}


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, records in option_groups(ctx).items():
            with formatter.section(title):
                formatter.write_dl(records)
