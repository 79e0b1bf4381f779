"""HapMap tables, as TASSEL and GAPIT write them: a SNP a row, with calls as two letters or as one IUPAC code."""

import re
from dataclasses import replace

import numpy as np

from episcan.data.dataset import Origin, Samples
from episcan.io.cells import is_missing, plain_name
from episcan.io.genotypes.allele_cells import pack_allele_cells
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.grid import Grid
from episcan.io.genotypes.packer import Site
from episcan.io.genotypes.variables import row_positions

_LEADING_COLUMNS = 11
_HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
_CALL = re.compile(r"([ACGTDIN+-])[/|]?([ACGTDIN+-])?")


def is_hapmap(header: list[str]) -> bool:
    names = [plain_name(name) for name in header[:_LEADING_COLUMNS]]
    return names[1:2] == ["alleles"] and names[4:5] == ["strand"] and len(header) >= _LEADING_COLUMNS


def read_hapmap(grid: Grid, origin: Origin) -> GenotypeFile:
    names, alleles, chromosomes, places = grid.cut(np.arange(grid.n_rows), np.arange(4)).T
    listed = [cell.split("/") for cell in alleles]
    sites = list(map(Site, chromosomes, names, row_positions(grid, places).tolist(), listed))
    # A 0 is a heterozygous insertion only in a file that has insertions. Otherwise it would hide a numeric table.
    spell = _call if any("+" in each for each in listed) else lambda cell: None if cell == "0" else _call(cell)
    packer = pack_allele_cells(grid, sites, _LEADING_COLUMNS, spell, cells_a_call=1, site_a_row=True)
    ids = np.array(grid.header[_LEADING_COLUMNS:], object)
    return packer.finish(replace(Samples.anonymous(len(ids)), ids=ids), origin)


def _call(cell: str) -> tuple[str, ...] | None:
    if cell.strip("-") and (is_missing(cell) or cell in ("00", "??")):
        return "", ""
    if match := _CALL.fullmatch(_HETEROZYGOTES.get(cell.upper(), cell.upper() or "N")):
        return match[1].strip("N"), (match[2] or match[1]).strip("N")
    return None
