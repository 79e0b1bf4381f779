"""HapMap tables, as TASSEL and GAPIT write them: a SNP a row, with calls as two letters or as one IUPAC code."""

import re
from dataclasses import replace

import numpy as np

from episcan.data.dataset import Origin, Samples
from episcan.errors import DataError
from episcan.io.cells import is_missing, plain_name, tidy
from episcan.io.genotypes.allele_cells import pack_allele_cells
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.grid import Grid
from episcan.io.genotypes.packer import Site
from episcan.io.genotypes.variables import row_positions

_HEADER = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
_LEADING_COLUMNS = len(_HEADER.split())
_HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
_CALL = re.compile(r"([ACGTDIN+-])[/|]?([ACGTDIN+-])?")


def is_hapmap(header: list[str]) -> bool:
    return {"alleles", "strand"} <= {plain_name(name) for name in header[:20] + header[-20:]}


def read_hapmap(grid: Grid, origin: Origin) -> GenotypeFile:
    headings = [plain_name(name) for name in grid.header[:_LEADING_COLUMNS]]
    # Without the last of these columns, a sample's calls would stand in its place.
    last = grid.cut(np.arange(min(grid.n_rows, 20)), np.array([len(headings) - 1]))[:, 0]
    has_calls = not headings[-1].startswith("qc") and any(re.fullmatch("[ACGT]{1,2}", cell) for cell in last)
    if headings[1::3][:2] != ["alleles", "strand"] or len(headings) < _LEADING_COLUMNS or has_calls:
        raise DataError(
            f"{grid.name} does not start with HapMap's {_LEADING_COLUMNS} columns: {_HEADER}. Restore them."
        )
    names, alleles, chromosomes, places = grid.cut(np.arange(grid.n_rows), np.arange(4)).T
    chromosomes = tidy(chromosomes)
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
