"""The user's own models: penetrance tables and genotype counts."""

import itertools
import re
from collections import defaultdict

import numpy as np

from episcan.errors import DataError
from episcan.io.cells import as_number
from episcan.io.delimited import Delimited, parse_delimited, read_delimited
from episcan.io.files import FilePath
from episcan.io.text import read_text
from episcan.simulate.design import Frequencies, GametesFile, SnpCounts
from episcan.simulate.gametes import is_gametes, parse_gametes
from episcan.simulate.penetrance import order_of
from episcan.wording import quoted

_LETTERS = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SHAPES = "Give 3 rows of 3 penetrances (9 or 27 rows for 3 or 4 SNPs), or a row for each genotype, as in `0 2 0.35`."


def _copies(label: str) -> tuple[int, ...]:
    """The minor allele counts that a label such as 2, Aa or AAbb stands for; none if it is no such label."""
    letters = re.sub(r"[\s/_-]", "", label)
    if _LETTERS.fullmatch(letters):
        return tuple(sum(map(str.islower, letters[at : at + 2])) for at in range(0, len(letters), 2))
    return (int(number),) if (number := as_number(label)) in (0, 1, 2) else ()


def _penetrance(table: Delimited, row: int, column: int) -> float:
    risk = as_number(cell := table.cells[row, column])
    if risk is None or not 0 <= risk <= 1:
        raise table.error(row, f"column {column + 1} holds {quoted(cell)}. Write a penetrance from 0 to 1.")
    return risk


def _is_header(cells: list[str]) -> bool:
    numbers = list(map(as_number, cells))
    return numbers[-1] is None or numbers[-3:] in ([0, 1, 2], [2, 1, 0], [1, 2, 3])


def _row_labels(table: Delimited, rows: range) -> list[list[tuple[int, ...]]]:
    """The genotypes named in each leading column. A column of only 0 and 1 holds penetrances."""
    columns: list[list[tuple[int, ...]]] = []
    for cells in table.cells[rows, :-1].T.tolist():
        genotypes = list(map(_copies, cells))
        if cells == [str(number + 1) for number in range(len(rows))] and len(rows) > 1 and not columns:
            genotypes = _all_genotypes(len(rows))  # R's row numbers
        if not all(genotypes) or all(as_number(cell) in (0, 1) for cell in cells):
            break
        columns.append(genotypes)
    return columns


def _all_genotypes(cells: int) -> list[tuple[int, ...]]:
    return list(itertools.product(range(3), repeat=order_of(cells)))


def read_penetrances(path: FilePath) -> tuple[float, ...] | GametesFile:
    """The `table` of a design: a grid with three columns or a list, with or without labels; or GAMETES' models."""
    text, checksums = read_text(path)
    if is_gametes(text):
        return parse_gametes(text, *checksums)
    table = parse_delimited(text, checksums, header=False)
    height, width = table.cells.shape
    rows = range(_is_header(table.cells[0].tolist()), height)
    if not rows or 3 ** order_of(len(rows)) != len(rows):
        raise DataError(f"{table.name} has {len(rows)} rows of penetrances. {_SHAPES}")
    labelled = _row_labels(table, rows)
    n_labels = len(labelled)
    risks = [[_penetrance(table, row, column) for column in range(n_labels, width)] for row in rows]
    if width - n_labels not in (1, 3) and not (len(rows) == 1 and 3 ** order_of(width) == width):
        raise DataError(f"{table.name} has {width - n_labels} columns of penetrances. {_SHAPES}")
    if rows[0] and width - n_labels == 3:
        heading = [_copies(label) for label in table.cells[0, n_labels:]]
        if sorted(heading) == [(0,), (1,), (2,)]:
            risks = [[row[heading.index((copies,))] for copies in range(3)] for row in risks]
    if n_labels:
        labels = [sum(parts, ()) for parts in zip(*labelled, strict=True)]
        if sorted(labels) != _all_genotypes(len(rows)):
            raise DataError(f"{table.name} does not list each genotype exactly once. {_SHAPES}")
        risks = [row for _, row in sorted(zip(labels, risks, strict=True))]
    return tuple(risk for row in risks for risk in row)


def _refuse_thousands(table: Delimited, rows: list[int], name: str) -> None:
    """Unless one SNP's values are shares or percentages, 1,200 may be a count as well as a fraction."""
    cells = table.column(name)[rows].tolist()
    total = sum(as_number(cell) or 0 for cell in cells)
    are_shares = abs(total - 1) < 0.002 or abs(total - 100) < 0.002
    for row, cell in zip(rows, cells, strict=True):
        if _THOUSANDS.fullmatch(cell) and not are_shares:
            raise table.error(row, f"{quoted(cell)} may have a thousands separator. Write counts without one.")


def read_frequencies(path: FilePath) -> Frequencies:
    """Genotype counts or shares from the columns `snp code cases controls`, and alleles from `genotype` if present."""
    table = read_delimited(path)
    snps, codes = table.column("snp"), table.numbers("code")
    counts = np.stack([table.numbers("controls"), table.numbers("cases")], 1)
    spelled = table.column("genotype") if "genotype" in map(str.lower, table.header) else [""] * len(table)
    rows_of: dict[str, dict[int, int]] = defaultdict(dict)
    for row, snp in enumerate(snps):
        if not snp or codes[row] not in (0, 1, 2) or not (counts[row] >= 0).all():
            raise table.error(row, "a row needs a SNP, a code of 0, 1 or 2, and two counts that are not negative.")
        if rows_of[snp].setdefault(int(codes[row]), row) != row:
            raise table.error(row, f"{quoted(snp)} has code {codes[row]:g} twice. Give each genotype one row.")
    frequencies = []
    for snp, rows in rows_of.items():
        for name in ("cases", "controls"):
            _refuse_thousands(table, list(rows.values()), name)
        controls, cases = np.array([counts[rows[code]] if code in rows else (0, 0) for code in range(3)]).T.tolist()
        if not sum(controls) or not sum(cases):
            raise table.error(min(rows.values()), f"{quoted(snp)} has no cases or no controls. Give counts of both.")
        counted, other = (spelled[rows[code]][:1] if code in rows else "" for code in (2, 0))
        if not (counted.isalpha() and other.isalpha()) or counted == other:
            counted = other = ""
        frequencies.append(SnpCounts(snp, counted, other, tuple(controls), tuple(cases)))
    if not frequencies:
        raise DataError(f"{table.name} lists no SNPs. Give a row for each genotype of each SNP.")
    return tuple(frequencies)
