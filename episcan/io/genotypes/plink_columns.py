"""PLINK's text files that have fixed columns and no header: .bim, .map and .fam."""

import io
import math
import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.snps import NEGATIVE_POSITION, NO_POSITION
from episcan.errors import DataError
from episcan.io.cells import as_number, is_missing
from episcan.io.layout import SPACES, split_line
from episcan.io.text import read_text
from episcan.wording import quoted

MAP = {"chromosome": "O", "ID": "O", "cM": "U1", "position": "f8"}
BIM = MAP | {"allele 1": "O", "allele 2": "O"}
FAM = {"FID": "O", "IID": "O", "father": "U1", "mother": "U1", "sex": "O", "phenotype": "O"}
"""The name and NumPy type of each column. Those of one character are not used."""

_LARGEST_POSITION = 2.0**53


def parse_position(cell: str) -> float:
    """A base-pair position, NO_POSITION or NEGATIVE_POSITION; NaN if the cell is none of those."""
    if cell.isdecimal() and len(cell) < 16:  # for speed
        return float(cell)
    if (number := None if "," in cell else as_number(cell)) is None:
        return NO_POSITION if is_missing(cell) else math.nan
    if abs(number) >= _LARGEST_POSITION or number % 1:
        return math.nan
    return number if number >= 0 else NEGATIVE_POSITION


def read_columns(path: str, types: dict[str, str]) -> tuple[list[NDArray[Any]], dict[str, str]]:
    """The columns that episcan uses, and the file's checksum. cM may be left out, and a .fam may have more columns."""
    text, checksums = read_text(path)
    if not (first := re.search(r'[^\s"].*', text)):
        raise DataError(f"{path} is empty. Write the fileset again with PLINK.")
    width, least = len(_split(first[0], len(types) - 1)), len(types)
    if types is FAM:
        # Further phenotypes count only if every line has them.
        width = min(len(cells) for line in text.split("\n") if (cells := _split(line, least))) if width > least else 0
        types = types | {f"PHENO{at - least + 2}": "O" for at in range(least, width)}
    elif width == least - 1:
        types, least = {name: kind for name, kind in types.items() if name != "cM"}, width
    lines: Any = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    delimiter = "\t" if '"' in text or not text.isascii() or (" " in text and "\t" in text) else None
    if delimiter:
        lines = (delimiter.join(cells) for line in lines if any(cells := _split(line, least)))
    own: Any = {"usecols": range(len(types))}
    if "position" in types:
        # Shared strings keep a long .bim small.
        own = {"converters": {0: sys.intern, list(types).index("position"): _position}}
    try:
        rows = np.loadtxt(lines, list(types.items()), None, delimiter, ndmin=1, encoding=None, **own)
    except ValueError:
        raise _line_error(path, text, list(types)[:least]) from None
    # A .bim that has lost its last column would otherwise pass for one without cM.
    is_short_bim = "allele 1" in types and "cM" not in types
    if is_short_bim and all(len(cell) > 1 and cell.isdecimal() for cell in rows["allele 1"][-3:]):
        raise _line_error(path, text, list(BIM))
    return [rows[name].copy() for name, kind in types.items() if kind != "U1"], checksums


def _split(line: str, least: int) -> list[str]:
    """Cells lie between tabs, so that a name may hold a space, unless that leaves too few."""
    cells = split_line(line.strip(), "\t")
    return cells if len(cells) >= least and all(cells[:least]) else split_line(line.strip(), SPACES)


def _position(cell: str) -> float:
    if math.isnan(position := parse_position(cell)):
        raise ValueError(cell)
    return position


def _line_error(path: str, text: str, names: list[str]) -> DataError:
    """The error for the first line that cannot be read."""
    is_map = "position" in names
    for number, line in enumerate(text.split("\n"), 1):
        if not any(cells := _split(line, len(names))):
            continue
        if len(cells) < len(names) or (len(cells) > len(names) and is_map):
            return DataError(
                f"{path}, line {number}: {len(cells)} columns where PLINK has {len(names)} ({', '.join(names)}). "
                "Correct the line, with tabs or spaces between the columns."
            )
        if is_map and math.isnan(parse_position(position := cells[names.index("position")])):
            return DataError(
                f"{path}, line {number}: the position {quoted(position)} is not a base-pair number. "
                "Write 0 if it is unknown; this file has no header."
            )
    return DataError(f"{path} has columns that cannot be told apart. Write the fileset again with PLINK.")
