"""PLINK's text fileset with a sample a row: a .ped and its .map."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from episcan.data.dataset import Origin
from episcan.errors import DataError
from episcan.io.genotypes.allele_cells import pack_allele_cells
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.grid import Grid
from episcan.io.genotypes.packer import RowPacker, Site
from episcan.io.genotypes.plink_columns import FAM, MAP, read_columns
from episcan.io.genotypes.sample_info import FAM_PHENOTYPE, fam_samples
from episcan.io.text import open_input, require_files

_MISSING_ALLELES = ("0", ".", "?", "N", "NA", "-9")
_ALLELE = re.compile(r"[\w*+<>:-]+")


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    ped, map_file = files
    require_files(*files)
    (chromosomes, names, positions), map_checksum = read_columns(map_file, MAP)
    sites = list(map(Site, chromosomes, names, positions.astype(np.int64).tolist(), [()] * len(names)))
    grid, checksum = read_headless(ped, len(FAM), len(sites), f"SNPs of {map_file}")
    samples = fam_samples(ped, *grid.cut(np.arange(grid.n_rows), np.array([0, 1, 4, 5])).T)
    file = read_calls(grid, sites, len(FAM), len(sites), site_a_row=False).finish(
        samples, Origin(checksum | map_checksum)
    )
    return replace(file, has_plink_codes=True, phenotype_column=FAM_PHENOTYPE)


def read_headless(path: str, first_column: int, n_calls: int, what: str) -> tuple[Grid, dict[str, str]]:
    """The cells of a .ped or .tped whose lines should have `n_calls` calls, and the file's checksum."""
    with open_input(path) as source:
        grid = Grid(source, has_header=False)
        if len(grid.header) - first_column not in (n_calls, 2 * n_calls):
            raise DataError(
                f"{path}, line {grid.layout.first_line}: {len(grid.header):,} columns, where the {n_calls:,} {what} "
                f"need {first_column + 2 * n_calls:,}. One of the files is cut short or from another fileset."
            )
        for _ in grid.read():
            pass
        return grid, source.checksums


def read_calls(grid: Grid, sites: list[Site], first_column: int, n_calls: int, site_a_row: bool) -> RowPacker:
    """The calls of a .ped or .tped, which are either `A G` or, as PLINK's compound genotypes, `AG`."""
    cells_a_call = (len(grid.header) - first_column) // n_calls
    spell = _allele if cells_a_call == 2 else _compound
    return pack_allele_cells(grid, sites, first_column, spell, cells_a_call=cells_a_call, site_a_row=site_a_row)


def _allele(cell: str) -> tuple[str] | None:
    return ("",) if cell in _MISSING_ALLELES else (cell,) if _ALLELE.fullmatch(cell) else None


def _compound(cell: str) -> tuple[str, ...] | None:
    if cell in _MISSING_ALLELES:
        return "", ""
    alleles = list(map(_allele, cell.split() if " " in cell else cell))
    return alleles[0] + alleles[1] if len(alleles) == 2 and alleles[0] and alleles[1] else None
