"""The user's own models: penetrance tables and genotype counts."""

import re
from collections import defaultdict

import numpy as np

from episcan.errors import DataError
from episcan.io.cells import as_number, quoted
from episcan.io.delimited import Delimited, read_delimited
from episcan.io.files import FilePath
from episcan.kernels.tables import cell_genotypes
from episcan.simulate.design import Frequencies, SnpCounts
from episcan.simulate.penetrance import order_of

_LETTERS = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)
_SHAPES = "Give 3 rows of 3 penetrances (9 or 27 rows for 3 or 4 SNPs), or a row for each genotype, as in `0 2 0.35`."


def _copies(label: str) -> tuple[int, ...] | None:
    """The minor allele counts that a label such as 2, Aa or AAbb stands for."""
    letters = re.sub(r"[\s/_-]", "", label)
    if _LETTERS.fullmatch(letters):
        return tuple(sum(map(str.islower, letters[at : at + 2])) for at in range(0, len(letters), 2))
    return (int(number),) if (number := as_number(label)) in (0, 1, 2) else None


def _penetrance(table: Delimited, row: int, column: int) -> float:
    risk = as_number(cell := table.cells[row, column])
    if risk is None or not 0 <= risk <= 1:
        raise table.error(row, f"column {column + 1} holds {quoted(cell)}. Write a penetrance from 0 to 1.")
    return risk


def _is_label(cell: str) -> bool:
    return as_number(cell) in (None, 2)


def read_penetrances(path: FilePath) -> tuple[float, ...]:
    """A penetrance table, as a grid with three columns or as a list, with or without labels."""
    table = read_delimited(path, header=False)
    height, width = table.cells.shape
    # A table has an odd number of rows, so an even number means a header.
    rows = range(1 - height % 2, height)
    if not rows or 3 ** order_of(len(rows)) != len(rows):
        raise DataError(f"{table.name} has {height} rows. {_SHAPES}")
    n_labels = next((at for at in range(width) if np.mean([_is_label(c) for c in table.cells[rows, at]]) < 0.3), width)
    # A label can only be told from a misprint by being a genotype.
    n_labels = next((at for at in range(n_labels) if not all(map(_copies, table.cells[rows, at]))), n_labels)
    if width == 4 and not n_labels:
        raise table.error(rows[0], "the first of four columns must name genotypes, as 0, 1, 2 or AA, Aa, aa.")
    risks = [[_penetrance(table, row, column) for column in range(n_labels, width)] for row in rows]
    if width - n_labels not in (1, 3) and not (len(rows) == 1 and 3 ** order_of(width) == width):
        raise DataError(f"{table.name} has {width - n_labels} columns of penetrances. {_SHAPES}")
    if rows[0] and width - n_labels == 3:
        heading = [_copies(label) for label in table.cells[0, n_labels:]]
        if sorted(filter(None, heading)) == [(0,), (1,), (2,)]:
            risks = [[row[heading.index((copies,))] for copies in range(3)] for row in risks]
    if n_labels:
        labels = [sum((_copies(cell) or () for cell in table.cells[row, :n_labels]), ()) for row in rows]
        if sorted(labels) != list(map(tuple, cell_genotypes(order_of(len(rows))).tolist())):
            raise DataError(f"{table.name} does not list each genotype exactly once. {_SHAPES}")
        risks = [row for _, row in sorted(zip(labels, risks, strict=True))]
    return tuple(risk for row in risks for risk in row)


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
