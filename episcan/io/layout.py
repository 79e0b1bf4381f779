"""How a delimited file is laid out: its delimiter, its width and the line on which the table starts."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from episcan.io.cells import as_number, is_missing

SPACES = " "
"""As a delimiter, any run of spaces and tabs."""

_DELIMITERS = ("\t", ";", ",", SPACES, "|")
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*)"(?![^ \t])|([^ \t]+)')
_BASE_PAIR = re.compile(r"[ACGT][/| ]?[ACGT]", re.IGNORECASE)
_SAMPLE_LINES = 40
_LONG_LINE = 20_000


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_line: int
    """The number of the table's first line, counting from 1; titles and comments lie above it."""
    first_row: list[str]
    """That line's cells, as many as the rows have. R's row names get the empty heading that R leaves out."""

    @property
    def least_width(self) -> int:
        """Rows may stop short of columns that have no heading."""
        return len(self.first_row) - next((at for at, cell in enumerate(reversed(self.first_row)) if cell), 0)


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line, without quotes or padding."""
    if delimiter == SPACES:
        if '"' not in line:
            return line.split()
        return [bare or inside.replace('""', '"').strip() for inside, bare in _SPACED_CELL.findall(line)]
    if '"' in line:
        try:
            return list(map(str.strip, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))
        except csv.Error:
            pass
    return list(map(str.strip, line.split(delimiter)))


def holds_data(row: list[str]) -> bool:
    """Whether a row has a number or a missing value, as few headers do."""
    return any(cell and (is_missing(cell) or as_number(cell) is not None) for cell in row[:50] + row[-50:])


def find_layout(lines: Iterable[str]) -> Layout | None:
    """The layout that fits the first of `lines` best, or None if all are blank."""
    sample, comments = _sample(lines)
    if not sample:
        return None
    best: tuple[int, str, int, dict[int, list[str]]] = (0, "\t", 1, {n: split_line(sample[n], "\t") for n in sample})
    for delimiter in _DELIMITERS:
        if not any(delimiter in line for line in sample.values()):
            continue
        rows = {number: split_line(line, delimiter) for number, line in sample.items()}
        weights = Counter(map(len, rows.values()))
        width = max(weights, key=lambda size: (weights[size] * (size if size > 8 else 1), size))
        fit = weights[width] + (width > 2 and weights[width - 1] == 1)
        if width > 1 and fit > best[0]:
            best = (fit, delimiter, width, rows)
    _, delimiter, width, rows = best
    first = _first_line(rows, width, delimiter)
    if delimiter == "\t" and re.match(r"#?FID +IID", rows[first][0]):
        return Layout(SPACES, first, split_line(sample[first], SPACES))
    # NumPy writes its header as a comment.
    commented = split_line(comments.get(first - 1, "").lstrip("# "), delimiter)
    is_header = len(commented) == width and (delimiter != SPACES or width > 8 or commented[0] == "FID")
    if is_header and width > 1 and holds_data(rows[first]):
        return Layout(delimiter, first - 1, commented)
    row, body = rows[first], [rows[number] for number in rows if number > first]
    is_short_header = len(row) == width - 1 and (width > 8 or not holds_data(row))
    if is_short_header and any(len(other) == width and other[-1] for other in body):
        row = ["", *row]
    return Layout(delimiter, first, row)


def _sample(lines: Iterable[str]) -> tuple[dict[int, str], dict[int, str]]:
    """The first lines that hold something and the comments among them, by line number."""
    sample: dict[int, str] = {}
    comments = {}
    long_lines = 0
    for number, line in enumerate(lines, 1):
        if is_comment(line):
            comments[number] = line.rstrip("\r\n")
        elif line.strip(' \t,;"\r\n'):
            sample[number] = line.rstrip("\r\n")
            long_lines += len(line) > _LONG_LINE
        if len(sample) == _SAMPLE_LINES or long_lines == 3:
            break
    return sample, comments


def is_comment(line: str) -> bool:
    """PLINK 2 starts its headers with one #, and IDs may too; a comment has a space or a second # after it."""
    return line.startswith(("# ", "##")) or line.rstrip() == "#"


def _looks_like_header(row: list[str]) -> bool:
    names = [cell for cell in row[:100] if cell]
    return len(set(names)) == len(names) > 1 and not holds_data(row) and not any(map(_BASE_PAIR.fullmatch, names))


def _first_line(rows: dict[int, list[str]], width: int, delimiter: str) -> int:
    numbers = list(rows)
    # A title can have about as many words or commas as the table has columns; then the last line of names decides.
    headers = [at for at, row in enumerate(rows.values()) if len(row) == width and _looks_like_header(row)]
    if headers and 0 < headers[-1] < len(rows) - 2:
        above = [rows[number] for number in numbers[: headers[-1]]]
        # Between spaces, a title may happen to have a word for each column.
        is_title = (
            delimiter == SPACES and above[0][0] != "FID" and (width > 2 or rows[numbers[headers[-1]]][0] == "FID")
        )
        if all(len(row) != width or row.count("") > 1 for row in above[is_title:]):
            return numbers[headers[-1]]
    for at, number in enumerate(numbers):
        row, below = rows[number], [rows[other] for other in numbers[at + 1 : at + 3]]
        filled, fullest = _filled(row), max(map(_filled, below), default=0)
        if width == 1:
            if len(row) == 1:
                return number
        elif len(row) >= width - 1 and filled >= min(2, fullest) and 2 * filled >= fullest:
            return number
    return numbers[0]


def _filled(row: list[str]) -> int:
    """Row names have no heading, so an empty first cell counts."""
    return len(row) - row[1:].count("")
