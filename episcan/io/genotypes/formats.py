"""Which format a DATA argument has, and which files it stands for. This is light enough for the command line."""

import importlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from episcan.io.files import FilePath

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from episcan.data.dataset import Dataset

Data = FilePath | Sequence[FilePath]
"""One file or fileset, or several that make one study."""

SAVED_STUDY_START = b"episcan study "

_FILESETS = {
    "plink": ((".bed",), (".bim",), (".fam",)),
    "pgen": ((".pgen",), (".pvar", ".pvar.zst", ".pvar.gz", ".bim"), (".psam", ".fam")),
    "bgen": ((".bgen",), (".sample",)),
    "ped": ((".ped", ".ped.gz"), (".map", ".map.gz")),
    "tped": ((".tped", ".tped.gz"), (".tfam", ".tfam.gz")),
}
"""By the module that reads it, the endings that each file of a fileset may have. The genotypes come first."""
_VCF = re.compile(r".*\.(vcf|bcf)(\.(b?gz|bz2|xz|zst))?", re.IGNORECASE | re.DOTALL)
_INDEXES = (".tbi", ".csi", ".bgi")


class HalfCalls(NamedTuple):
    """Calls with one allele missing, such as `1/.`. They are missing among the genotypes, and wait here for X."""

    snps: "NDArray[np.intp]"
    packed: "NDArray[np.uint8]"
    """A .bed row for each of `snps`, with its half calls as homozygotes and every other call missing."""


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
    """The column of the phenotype, if the format fixes one."""
    phenotype_file: str | None = None
    """A file that belongs to the format and has the phenotypes."""
    unhashed: list[str] = field(default_factory=list)
    """Files whose checksums are still to be taken."""
    is_table: bool = False
    """Whether episcan had to tell the SNPs from the other columns, which the summary then names."""
    half_calls: HalfCalls | None = None


class Fileset(NamedTuple):
    format: str
    """The module that reads it."""
    files: tuple[str, ...]
    """Every file that reading it would open, with the genotypes first."""

    def read(self, not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
        """Read the genotypes as they stand. In a table, the columns `not_snps` and `phenotype` are no SNPs."""
        module = importlib.import_module(f"episcan.io.genotypes.{self.format}")
        return module.read_genotypes(list(self.files), not_snps, phenotype)


def find_filesets(data: Data, sample: FilePath | None = None) -> list[Fileset]:
    """The filesets that DATA names, each once. `sample` takes the place of the .sample file of every .bgen."""
    names = [os.fspath(name) for name in ([data] if isinstance(data, str | os.PathLike) else data)]
    # A shell's pattern also matches the indexes beside the files.
    filesets = [_find(name) for name in names if not name.endswith(_INDEXES) or name[:-4] not in names]
    if sample is not None:
        filesets = [
            Fileset("bgen", (each.files[0], os.fspath(sample))) if each.format == "bgen" else each for each in filesets
        ]
    return list(dict.fromkeys(filesets))


def _find(name: str) -> Fileset:
    if _VCF.fullmatch(name):
        return Fileset("vcf", (name,))
    is_file = name == "-" or (Path(name).exists() and not Path(name).is_dir())
    named = [
        _fileset(kind, name.removesuffix(ending), name)
        for kind, parts in _FILESETS.items()
        for endings in parts
        for ending in endings
        if name.endswith(ending)
    ]
    candidates = named or [_fileset(kind, name, name) for kind in ({} if is_file else _FILESETS)]
    # One whose genotypes exist is preferred. Otherwise its reader says what is missing.
    for files in (slice(1), slice(None)):
        for fileset in candidates:
            if any(Path(file).exists() for file in fileset.files[files]):
                return fileset
    return named[0] if named else _single_file(name)


def _fileset(kind: str, prefix: str, named: str) -> Fileset:
    """For each file, the one that was named, else the first that exists, else the usual one."""
    choices = ([prefix + ending for ending in endings] for endings in _FILESETS[kind])
    files = (max(names, key=lambda name: (name == named, Path(name).exists())) for names in choices)
    return Fileset(kind, tuple(files))


def _single_file(name: str) -> Fileset:
    """A saved study, or else a table. A .traw has no phenotypes, and takes those of a .fam beside it."""
    if Path(name).is_file() and os.access(name, os.R_OK):
        with Path(name).open("rb") as file:
            if file.read(len(SAVED_STUDY_START)) == SAVED_STUDY_START:
                return Fileset("saved", (name,))
    stem = name.removesuffix(".gz")
    fam = stem.removesuffix(".traw") + ".fam"
    return Fileset("text_table", (name, fam) if stem.endswith(".traw") and Path(fam).is_file() else (name,))
