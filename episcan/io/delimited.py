"""The one reader of side files: phenotypes, covariates, sample lists, SNP sets, genes, results and nulls.

`read_delimited` gives a file as a table whose rows are all as long, and `read_lines` as lines that may differ.
"""

import contextlib
import csv
import io
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.snps import distinguish
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_number, find_name, is_missing
from episcan.io.files import FilePath
from episcan.io.layout import SPACES, Layout, find_layout, is_comment, split_line
from episcan.io.text import read_text
from episcan.wording import quoted

_PLAIN_NUMBERS = re.compile("[0-9.eNA+-]*")


@dataclass(frozen=True, eq=False)
class Delimited:
    name: str
    """The file, as messages name it."""
    header: list[str]
    """Unique column names; none if the file was read without a header."""
    cells: Texts
    """[row, column], without quotes or padding."""
    lines: list[int]
    """Each row's line in the file."""
    checksums: dict[str, str]
    delimiter: str = SPACES

    def __len__(self) -> int:
        return len(self.cells)

    def with_header(self) -> Self:
        """Take the first row as the column names."""
        return replace(self, header=column_names(self.cells[0].tolist()), cells=self.cells[1:], lines=self.lines[1:])

    def column(self, name: str) -> Texts:
        return self.cells[:, self.header.index(find_name(name, self.header, self.name))]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as numbers, with NaN for missing values."""
        numbers, cells = np.full(len(self), np.nan), self.column(name).tolist()
        if _PLAIN_NUMBERS.fullmatch("".join(cells)):  # for speed
            with contextlib.suppress(ValueError):
                plain = np.array([math.nan if cell == "NA" else float(cell) for cell in cells])
                if not np.isinf(plain).any():
                    return plain
        for row, cell in enumerate(cells):
            if (number := as_number(cell)) is not None:
                numbers[row] = number
            elif not is_missing(cell):
                raise self.error(row, f"column {quoted(name)} holds {quoted(cell)}. Write a number or NA.")
        return numbers

    def error(self, row: int, problem: str) -> DataError:
        """An error that names the file and the line of `row`."""
        return DataError(f"{self.name}, line {self.lines[row]}: {problem}")


def column_names(row: list[str]) -> list[str]:
    """Unique names for the cells of a header; the first loses the # that PLINK 2 writes."""
    names = [row[0].removeprefix("#"), *row[1:]]
    return distinguish([name or f"column {at}" for at, name in enumerate(names, 1)])


def width_error(name: str, line: int, found: int, layout: Layout) -> DataError:
    cells = "1 cell" if found == 1 else f"{found} cells"
    return DataError(
        f"{name}, line {line}: {cells} where line {layout.first_line} has {len(layout.first_row)}. "
        "Write NA for missing values, quote cells that hold the delimiter, and check that the file is whole."
    )


def read_delimited(path: FilePath, *, header: bool = True, allow_empty: bool = False) -> Delimited:
    """Read a table delimited by tabs, commas, semicolons or spaces; titles, comments and blank rows are skipped."""
    return parse_delimited(*read_text(path), header=header, allow_empty=allow_empty)


def parse_delimited(text: str, checksums: dict[str, str], *, header: bool, allow_empty: bool = False) -> Delimited:
    """`read_delimited` for what `read_text` has read."""
    (name,) = checksums
    layout = find_layout(io.StringIO(text))
    if layout is None and allow_empty:
        return Delimited(name, [], np.empty((0, 1), object), [], checksums)
    if layout is None:
        raise DataError(f"{name} is empty. Check the step that wrote it.")
    width = len(layout.first_row)
    flat, lines = list(layout.first_row), [layout.first_line]
    for line, row in _rows(name, text, layout):
        if len(row) != width:
            if len(row) < layout.least_width or any(row[width:]):
                raise width_error(name, line, len(row), layout)
            row = (row + [""] * width)[:width]
        flat += row
        lines.append(line)
    cells = np.array(flat, object).reshape(-1, width)
    used = [at for at in range(width) if any(cells[:, at])]
    table = Delimited(name, [], cells[:, used or [0]], lines, checksums, layout.delimiter)
    return table.with_header() if header else table


class Line(NamedTuple):
    number: int
    text: str
    cells: list[str]


def read_lines(path: FilePath, fits: Callable[[list[str]], bool] = bool) -> tuple[Iterator[Line], dict[str, str]]:
    """The lines of a list that hold something, and the file's checksum by name.

    Each line is split at tabs, semicolons, commas or spaces: the first of them that it has and whose cells `fits`
    accepts. The track lines of a BED file and the row numbers of R and pandas are left out.
    """
    text, checksums = read_text(path)
    lines = _split_lines(text.split("\n"), fits)
    first = list(islice(lines, 2))
    if len(first) == 2 and _has_row_numbers(first[0].cells, first[1].cells):
        header = first[0]._replace(cells=first[0].cells[1 - len(first[1].cells) :])
        return chain([header], (line._replace(cells=line.cells[1:]) for line in chain(first[1:], lines))), checksums
    return chain(first, lines), checksums


def _split_lines(texts: list[str], fits: Callable[[list[str]], bool]) -> Iterator[Line]:
    for number, text in enumerate(texts, 1):
        if (line := text.strip()).isalnum():  # for speed
            yield Line(number, line, [line])
        elif not line.startswith(("track ", "browser ")):
            splits = [split_line(text, mark) for mark in ("\t", ";", ",") if mark in line] + [split_line(line, SPACES)]
            if any(cells := next(filter(fits, splits), splits[0])):
                yield Line(number, line, cells)


def _has_row_numbers(header: list[str], row: list[str]) -> bool:
    """Row numbers have an empty heading or, above the `x` by which R heads a plain vector, none."""
    return len(row) > 1 and row[0].isdecimal() and (header == ["x"] or (not header[0] and len(header) == len(row)))


def _rows(name: str, text: str, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """The rows below the first, with their line numbers."""
    lines = [line + "\n" for line in text.split("\n")[layout.first_line :]]
    if layout.delimiter == SPACES:
        for number, line in enumerate(lines, layout.first_line + 1):
            if any(row := split_line(line.rstrip(), SPACES)) and not is_comment(line):
                yield number, row
        return
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True)
    at = 0
    try:
        for cells in reader:
            row = list(map(str.strip, cells))
            if reader.line_num == len(lines) > at + 1:
                raise csv.Error
            if any(row) and not is_comment(lines[at]):
                yield layout.first_line + at + 1, row
            at = reader.line_num
    except csv.Error:
        raise open_quote_error(name, layout.first_line + at + 1) from None


def open_quote_error(name: str, line: int) -> DataError:
    return DataError(f"{name}, line {line}: a quote is opened and never closed. Close or remove it.")
