"""Which format a DATA argument has, and which files it stands for. This is light enough for the command line."""

import importlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from episcan.io.files import FilePath

if TYPE_CHECKING:
    from episcan.data.dataset import Dataset

_PLINK_SUFFIXES = (".bed", ".bim", ".fam")


@dataclass(frozen=True)
class GenotypeFile:
    """What the reader of a format returns."""

    dataset: "Dataset"
    """With an unknown trait, and any phenotype among the columns of its samples."""
    name: str
    """The file that those columns came from, as messages name it."""
    has_plink_codes: bool = False
    """Whether a phenotype of 0 beside 1 and 2 is missing."""
    phenotype_column: str | None = None
    """The column of the phenotype, if the format fixes one. Otherwise the other columns are named in the summary."""
    phenotype_file: str | None = None
    """A file that belongs to the format and has the phenotypes."""
    unhashed: list[str] = field(default_factory=list)
    """Files that were left on disk, so that their checksums are still to be taken."""


def _plink_files(name: str) -> list[str]:
    """The .bed, .bim and .fam of a PLINK prefix or of any one of the three."""
    prefix = name[:-4] if name.endswith(_PLINK_SUFFIXES) else name
    files = [prefix + suffix for suffix in _PLINK_SUFFIXES]
    is_other_file = name == "-" or (Path(name).exists() and not Path(name).is_dir())
    return files if prefix != name or (not is_other_file and any(Path(file).exists() for file in files)) else []


def _table_files(name: str) -> list[str]:
    """Any file may be a table. A .traw has no phenotypes, and takes those of a .fam beside it."""
    stem = name.removesuffix(".gz")
    fam = stem.removesuffix(".traw") + ".fam"
    return [name, fam] if stem.endswith(".traw") and Path(fam).is_file() else [name]


FORMATS: dict[str, Callable[[str], list[str]]] = {"plink": _plink_files, "text_table": _table_files}
"""By the module that reads it, what finds the files of a format. The first that finds any is used."""


def find_format(data: FilePath) -> tuple[str, list[str]]:
    """The name of the format of `data`, and every file that reading it would open."""
    return next((name, files) for name, find in FORMATS.items() if (files := find(os.fspath(data))))


def read_genotypes(data: FilePath, not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    """Read genotypes as they stand. In a table, the columns `not_snps` and `phenotype` are not taken for SNPs."""
    name, files = find_format(data)
    return importlib.import_module(f"episcan.io.genotypes.{name}").read_genotypes(files, not_snps, phenotype)
