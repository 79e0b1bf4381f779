"""Tables of experimental crosses: the codes A, H and B, with or without R/qtl's chromosomes and positions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import chromosome_key
from episcan.data.dataset import Dataset, Origin
from episcan.data.genotypes import MISSING, Genotypes, pack_bed
from episcan.data.sex import MALE
from episcan.data.snps import NO_POSITION, Snps, distinguish
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_number, is_missing
from episcan.io.delimited import column_names
from episcan.io.genotypes.calls import Coding, find_coding
from episcan.io.genotypes.grid import Grid
from episcan.io.genotypes.table_samples import find_ids, set_aside
from episcan.io.genotypes.variables import Variables, count_genotypes, count_minor_alleles
from episcan.wording import option, quoted

# C is "not A" and D is "not B", neither of which is one genotype. U is JoinMap's code for unknown.
_CODES = {"A": 0, "H": 1, "B": 2, "C": MISSING, "D": MISSING, "U": MISSING}
_CHROMOSOME = re.compile(r"[^/|]*\d[^/|]*|(chr|LG)?([IVX]+|[YZ]|un)", re.IGNORECASE)
_BASES_A_CENTIMORGAN = 1_000_000


class GeneticMap(NamedTuple):
    """For each variable of a table, its chromosome and its position in cM. Those of a phenotype are empty."""

    chromosomes: list[str]
    positions: list[str]


def cross_coding(cells: Iterable[str]) -> Coding | None:
    """The coding of a column with these distinct cells; None unless all are codes of a cross."""
    codes = {cell: MISSING if is_missing(cell) else _CODES.get(cell.upper(), -1) for cell in cells}
    return None if -1 in codes.values() else Coding(codes, ("A", "B"))


def has_cross_codes(grid: Grid) -> bool:
    """Whether A, H and B fill most of the first rows, and no base but A is among them."""
    cells = [
        str(cell).upper() for cell in grid.cut(np.arange(min(grid.n_rows, 20)), np.arange(len(grid.header))[:500]).flat
    ]
    codes = sum(map(cells.count, "AHB"))
    return codes > cells.count("A") and 2 * codes > sum(not is_missing(cell) for cell in cells)


def take_map(grid: Grid) -> GeneticMap | None:
    """R/qtl's one or two rows below the header, which are then no longer part of the grid."""
    rows = grid.peek(3)
    if len(rows) < 2 or any(len(row) < grid.layout.least_width for row in rows):
        return None
    chromosomes, positions, calls = (row[: grid.layout.least_width] for row in (*rows[:2], rows[-1]))
    if all(chromosomes) or not _is_map(chromosomes, calls):
        return None
    has_positions = all(as_number(cell) is not None for cell in compress(positions, chromosomes))
    grid.skip(1 + has_positions)
    return GeneticMap(chromosomes, positions if has_positions else [""] * len(chromosomes))


def _is_map(chromosomes: list[str], calls: list[str]) -> bool:
    """Chromosomes come in runs, and the calls beside them are letters, so that no sample's row passes for them."""
    names = [name for name, _ in groupby(filter(None, chromosomes))]
    calls = [cell for cell in compress(calls, chromosomes) if not is_missing(cell)]
    are_names = len(set(names)) == len(names) and all(map(_CHROMOSOME.fullmatch, names))
    return are_names and 2 * sum(cell.replace("/", "").isalpha() for cell in calls) > len(calls)


def is_rotated(grid: Grid) -> bool:
    """Whether this is R/qtl's layout with a variable a row, where phenotypes leave the chromosome empty."""
    if len(grid.header) < 4 or not grid.header[0] or grid.header[1]:
        return False
    chromosomes, calls = grid.cut(np.arange(grid.n_rows), np.array([1, len(grid.header) - 1])).T
    return _is_map(chromosomes.tolist(), calls.tolist())


def read_rotated(grid: Grid, not_snps: Sequence[str]) -> Dataset:
    first_sample = 2 if grid.header[2] else 3
    names, chromosomes, positions = grid.cut(np.arange(grid.n_rows), np.arange(3)).T.tolist()
    variables = Variables(grid, distinguish([grid.header[0], *names])[1:], first_sample, _any_coding)
    genetic_map = GeneticMap(chromosomes, positions if first_sample == 3 else [""] * len(names))
    first = {grid.header[0]: np.array(grid.header[first_sample:], object)}
    return _read(variables, genetic_map, [at for at, name in enumerate(names) if name in not_snps], first)


def read_cross(grid: Grid, genetic_map: GeneticMap | None, not_snps: Sequence[str], phenotype: str | None) -> Dataset:
    """A table with a sample a row. Without a map, its markers are the columns that hold the codes of a cross."""
    names = column_names(grid.header)
    variables = Variables(grid, names, None, _any_coding if genetic_map else cross_coding)
    return _read(variables, genetic_map, set_aside(grid, names, not_snps, phenotype, by_name=not genetic_map), {})


def _any_coding(cells: Iterable[str]) -> Coding | None:
    """R/qtl also takes genotypes such as CC, CB and BB."""
    return cross_coding(cells := list(cells)) or find_coding(cells)


def _read(variables: Variables, genetic_map: GeneticMap | None, aside: list[int], columns: dict[str, Texts]) -> Dataset:
    names, n_samples = variables.names, variables.n_samples
    rows, codings = variables.pack()
    is_marker = np.array(genetic_map.chromosomes if genetic_map else codings, object).astype(bool)
    if len(is_marker) < len(names):
        raise DataError(f"{variables.grid.name} has values past its last heading. Give every column a name.")
    is_marker[aside] = False
    for at, cells in variables.texts([at for at, coding in enumerate(codings) if not (coding and is_marker[at])]):
        is_stray = np.array([variables.find_coding([cell]) is None for cell in cells.tolist()])
        is_code = np.isin(cells, list("AHBahb"))
        if is_marker[at] or (at not in aside and is_code.sum() > 4 * is_stray.sum()):
            raise variables.error(
                at,
                sample := int(is_stray.argmax()),
                f"{quoted(cells[sample])} is not a code like the marker's others. Write A, H, B, or - for a missing "
                f"call; if this is no marker, name it in {option('not_snps')}.",
            )
        columns[names[at]] = cells
    if not is_marker.any():
        raise DataError(f"{variables.grid.name} has no markers. Check the step that wrote it.")
    samples, *notes = find_ids(columns, n_samples, named=list(columns) if genetic_map else [names[at] for at in aside])
    snps = Snps.named(list(compress(names, is_marker)))
    rows, codings = rows[is_marker], list(compress(codings, is_marker))
    if genetic_map:
        chromosomes, places = (np.array(cells, object)[is_marker] for cells in genetic_map)
        snps = replace(snps, chromosomes=chromosomes, positions=_positions(places))
        on_x = [at for at, name in enumerate(chromosomes) if chromosome_key(name) == "X"]
        _make_males_homozygous(rows, on_x, samples.sexes == MALE)
        if any(places):
            notes.append("Positions are in cM, and are given as 1 Mb for each.")
    if any(cell.upper() in ("C", "D") for coding in set(codings) if coding for cell in coding.codes):
        notes.append("The codes C and D leave the genotype open, and are missing calls.")
    counted, other = count_minor_alleles(rows, codings, count_genotypes(rows, n_samples))
    snps = replace(snps, counted_alleles=counted, other_alleles=other)
    return Dataset.unphenotyped(
        Genotypes.from_bed(rows, len(rows), n_samples), snps, samples, Origin(notes=tuple(notes))
    )


def _positions(cells: Texts) -> NDArray[np.int64]:
    places = map(as_number, cells.tolist())
    bases = (NO_POSITION if at is None else round(min(max(at, 0), 1e9) * _BASES_A_CENTIMORGAN) for at in places)
    return np.fromiter(bases, np.int64)


def _make_males_homozygous(rows: NDArray[np.uint8], on_x: list[int], is_male: NDArray[np.bool_]) -> None:
    """A backcross is coded with A and H alone, so that on a male's X, H stands for a single B."""
    codes = Genotypes.from_bed(rows, len(rows), len(is_male)).codes(np.array(on_x, np.intp))
    if not (codes[:, is_male] == 2).any():
        rows[on_x] = pack_bed(np.where(is_male & (codes == 1), 2, codes))
