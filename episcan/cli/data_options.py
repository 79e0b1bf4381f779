"""The DATA argument and its options, shared by every command that reads genotypes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from episcan.cli.options import CommaList, InputFile, Number
from episcan.io.genotypes.formats import Data, find_filesets

if TYPE_CHECKING:
    from episcan.data.dataset import Dataset

_FILE: dict[str, Any] = {"type": InputFile()}
_CONDITION: dict[str, Any] = {"metavar": "COLUMN=VALUE", "multiple": True}
_FRACTION = Number(0, 1)


# By the name of read_dataset's parameter: the flag, its help and its settings.
DATA_OPTIONS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "pheno": ("--pheno", "Take the phenotype from this file, joined by sample ID.", _FILE),
    "pheno_name": ("--pheno-name", "The phenotype's column, in --pheno or the table.", {"metavar": "COLUMN"}),
    "case": ("--case", "The phenotype value of cases (or several: A,B).", {"metavar": "VALUE"}),
    "control": ("--control", "The phenotype value of controls (or several: A,B).", {"metavar": "VALUE"}),
    "quantitative": ("--quantitative", "Take the phenotype as a measurement, even with few values.", {"is_flag": True}),
    "keep": ("--keep", "Use only the samples listed.", _FILE),
    "remove": ("--remove", "Leave out the samples listed.", _FILE),
    "keep_if": (
        "--keep-if",
        "Use only the samples with such a value in a column of DATA, --pheno or --covar: site=A,B or 'age>=40'.",
        _CONDITION,
    ),
    "remove_if": ("--remove-if", "Leave out the samples with such a value. Both may be repeated.", _CONDITION),
    "extract": ("--extract", "Use only the SNPs or regions listed.", _FILE),
    "exclude": ("--exclude", "Leave out the SNPs or regions listed.", _FILE),
    "chromosomes": ("--chr", "Use only these chromosomes, as in 1,5-7.", {"metavar": "LIST"}),
    "autosomes": (
        "--autosomes",
        "The species' number of autosomes, where the genotypes do not show it.",
        {"metavar": "N", "type": click.IntRange(1)},
    ),
    "include_x": ("--include-x", "Use X (or Z) too, and allow for sex in every test.", {"is_flag": True}),
    "maf": (
        "--maf",
        "Leave out SNPs with a minor allele frequency below F.",
        {"metavar": "F", "type": Number(0, 0.5)},
    ),
    "geno": ("--geno", "Leave out SNPs missing over this share of calls.", {"metavar": "F", "type": _FRACTION}),
    "mind": ("--mind", "Leave out samples missing over this share of calls.", {"metavar": "F", "type": _FRACTION}),
    "hwe": (
        "--hwe",
        "Leave out SNPs whose exact Hardy-Weinberg test in controls gives p below P.",
        {"metavar": "P", "type": _FRACTION},
    ),
    "not_snps": (
        "--not-snps",
        "Columns of a table that are not SNPs, though they look it.",
        {"metavar": "A,B", "type": CommaList(), "default": ()},
    ),
    "sample": ("--sample", "The .sample file of a .bgen, if it has another name.", _FILE),
}
FILE_OPTIONS = [name for name, (_, _, settings) in DATA_OPTIONS.items() if settings is _FILE]


@dataclass(frozen=True)
class DataRequest:
    """DATA and its options, not yet read."""

    path: Data
    options: dict[str, Any]
    """Keyword arguments of `read_dataset`."""

    @property
    def paths(self) -> list[Path]:
        """Every file that `read` would open."""
        filesets = find_filesets(self.path, self.options.get("sample"))
        names = [*(file for fileset in filesets for file in fileset.files), *map(self.options.get, FILE_OPTIONS)]
        return [Path(name) for name in names if name is not None and name != "-"]

    def read(self, **overrides: Any) -> "Dataset":
        """Read the data; `overrides` are further keyword arguments of `read_dataset`."""
        from episcan.io.read import read_dataset

        return read_dataset(self.path, **(self.options | overrides))


def data_options(command: Callable[..., Any], required: bool = True) -> Callable[..., Any]:
    """Add DATA and its options, and pass them as one `data: DataRequest`. Arguments declared above come before DATA."""

    @functools.wraps(command)
    def with_request(*args: Any, data: tuple[str, ...], **kwargs: Any) -> Any:
        options = {name: kwargs.pop(name) for name in DATA_OPTIONS} | {"threads": kwargs.get("threads")}
        options["covar"] = click.get_current_context().params.get("covar")
        return command(*args, data=DataRequest(data, options), **kwargs)

    decorated: Callable[..., Any] = with_request
    for name, (flag, text, settings) in reversed(DATA_OPTIONS.items()):
        decorated = click.option(flag, name, help=text, **settings)(decorated)
    return click.argument("data", nargs=-1, required=required, type=click.Path(readable=False))(decorated)
