"""Text formats whose cells spell out alleles, of which a site may have any number: .ped, .tped and HapMap."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.genotypes.grid import Grid
from episcan.io.genotypes.packer import RowPacker, Site
from episcan.kernels.calls import UNCALLED
from episcan.kernels.tokens import TEXT
from episcan.wording import quoted

Spelling = Callable[[str], tuple[str, ...] | None]
"""The alleles in a cell, with "" for one that is missing; None if the cell is no call."""

_LEAST_BATCH, _MOST_BATCHES = 1 << 25, 16
_DELETION = "-"


def pack_allele_cells(
    grid: Grid, sites: list[Site], first_column: int, spell: Spelling, *, cells_a_call: int, site_a_row: bool
) -> RowPacker:
    """Pack the calls of `sites`, which lie from `first_column` on. The commonest allele of each is its reference."""
    packer = RowPacker(grid.name, (len(grid.header) - first_column) // cells_a_call if site_a_row else grid.n_rows)
    spell = functools.cache(spell)
    for at, (cells, numbers) in enumerate(_site_cells(grid, len(sites), first_column, cells_a_call, site_a_row)):
        uses = np.bincount(numbers)
        spelled = {}
        for number in np.flatnonzero(uses).tolist():
            if (alleles := spell(cells[number])) is None:
                row = at if site_a_row else int(np.argmax(numbers == number)) // cells_a_call
                raise DataError(
                    f"{grid.name}, line {grid.line(row)} (SNP {quoted(sites[at].id)}): {quoted(cells[number])} is not "
                    f"{'a genotype' if cells_a_call == 1 else 'an allele'}. Correct it, or mark it as missing."
                )
            spelled[number] = alleles
        copies: Counter[str] = Counter()
        for number, alleles in spelled.items():
            for allele in filter(None, alleles):
                copies[allele] += int(uses[number])
        # Beside two other alleles, a dash marks a missing call, unless the file lists it as an allele.
        if _DELETION not in sites[at].alleles and (len(copies) > 2 or sites[at].alleles):
            copies.pop(_DELETION, None)
        names = sorted(copies, key=lambda allele: (-copies[allele], allele))
        table = np.full((len(uses), 2 // cells_a_call), UNCALLED, np.int16)
        for number, alleles in spelled.items():
            table[number] = [names.index(allele) if allele in copies else UNCALLED for allele in alleles]
        site = sites[at]._replace(alleles=names + ["."] * (2 - len(names)))
        packer.add(site, table.take(numbers, axis=0).reshape(-1, 2))
    return packer


def _site_cells(
    grid: Grid, n_sites: int, first_column: int, cells_a_call: int, site_a_row: bool
) -> Iterator[tuple[list[str], NDArray[Any]]]:
    """For each site, its distinct cells and the number of each of its cells among those."""
    # Each batch takes a pass over the grid, so their number is limited.
    step = max(1, _LEAST_BATCH * n_sites // (grid.n_rows * len(grid.header)), n_sites // _MOST_BATCHES)
    for start in range(0, n_sites, step):
        batch = np.arange(start, min(start + step, n_sites))
        place = functools.partial(_place, grid, first_column, cells_a_call, site_a_row)
        tokens = _by_site(grid.tokens(*place(batch)), cells_a_call, site_a_row)
        # Long alleles, and others that are rare, have no token.
        has_text = tokens.max(1) == TEXT
        texts: Iterator[Texts] = iter(_by_site(grid.cut(*place(batch[has_text])), cells_a_call, site_a_row))
        for row, is_text in zip(tokens, has_text.tolist(), strict=True):
            if is_text:
                numbers: dict[str, int] = {}
                row = np.array([numbers.setdefault(cell, len(numbers)) for cell in next(texts).tolist()])
            yield list(numbers) if is_text else grid.vocabulary, row


def _place(
    grid: Grid, first_column: int, cells_a_call: int, site_a_row: bool, sites: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and the columns that hold some sites."""
    if site_a_row:
        return sites, np.arange(first_column, len(grid.header))
    return np.arange(grid.n_rows), (first_column + cells_a_call * sites[:, None] + np.arange(cells_a_call)).ravel()


def _by_site(cells: NDArray[Any], cells_a_call: int, site_a_row: bool) -> NDArray[Any]:
    """Cells [site, cell] from a part of the grid."""
    if site_a_row:
        return cells
    n_samples, n_sites = len(cells), cells.shape[1] // cells_a_call
    return cells.reshape(n_samples, n_sites, cells_a_call).transpose(1, 0, 2).reshape(n_sites, n_samples * cells_a_call)
