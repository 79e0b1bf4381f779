"""What the text of a cell means, in any kind of file, and how cells are quoted in messages."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.wording import listed, quoted

_MISSING = frozenset({"", ".", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
_MINUS_NINE = re.compile(r"-0*9(\.0*|,0{0,2}|,0{4,})?(e[+-]?0+)?", re.IGNORECASE)
"""PLINK's code for a missing value, however it is printed. -9,000 may be thousands."""
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_MISSING_CODE = re.compile(r"-?(9+(\.9+)?|9+[678]|77+|88+)|-(66+|100+)")
_HOMOZYGOTE = re.compile(r"(.)/?\1", re.IGNORECASE)


def is_missing(cell: str) -> bool:
    # NONE is PLINK's missing category. In any other case, as in "none", it is a level like "light" and "heavy".
    return cell.lower() in _MISSING or cell == "NONE" or (cell[0] == "-" and _MINUS_NINE.fullmatch(cell) is not None)


def as_number(cell: str) -> float | None:
    """The finite number in a cell, written with a decimal point or comma."""
    number = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan
    return number if math.isfinite(number) else None


def tidy(cells: Texts) -> Texts:
    """A column of sample data with "" for each missing value and points for decimal commas."""
    distinct = set(cells.tolist())
    commas = [cell for cell in distinct if "," in cell]
    # If every such cell could be like 1,234, the column stays text rather than be wrong by a factor of 1,000.
    are_decimals = all(map(_NUMBER.fullmatch, commas)) and not all(map(_MAYBE_THOUSANDS.fullmatch, commas))
    changes = {cell: cell.replace(",", ".") for cell in commas if are_decimals}
    # Between -8 and -10 that are printed as it is, -9 is a measurement.
    for cell in filter(None, distinct):
        if is_missing(changes.get(cell, cell)) and not (
            as_number(cell) == -9 and {cell.replace("9", "8"), cell.replace("9", "10")} <= distinct
        ):
            changes[cell] = ""
    return np.array([changes.get(cell, cell) for cell in cells.tolist()], object) if changes else cells


def refuse_missing_codes(numbers: Iterable[float], what: str) -> None:
    """Refuse a value such as -999 or 99 that lies far from all the others, since it must stand for a missing one."""
    distinct = {number for number in numbers if math.isfinite(number)}
    suspects = {number for number in distinct if abs(number) >= 9 and _MISSING_CODE.fullmatch(f"{number:.15g}")}
    if len(others := distinct - suspects) > 1:
        low, high = min(others), max(others)
        for number in sorted(suspects):
            # Among values that are never negative, a negative one need not be as far.
            if max(low - number, number - high) > 3 * (high - low) or number < -90 < 0 <= low:
                raise DataError(
                    f"{what} has the value {number:.15g}, and its others lie from {low:g} to {high:g}. If it "
                    "stands for a missing value, write NA. If it is a measurement, change its last digit."
                )


def as_categories(cells: Texts) -> Texts:
    """A column with one spelling for "New York" and "new  york", though not for the genotypes "AA" and "aa"."""
    firsts: dict[str, str] = {}
    spelled = {}
    for cell in dict.fromkeys(cells.tolist()):
        key = cell if _HOMOZYGOTE.fullmatch(cell) else " ".join(unicodedata.normalize("NFC", cell).casefold().split())
        spelled[cell] = firsts.setdefault(key, cell)
    return np.array([spelled[cell] for cell in cells.tolist()], object)


def plain_name(name: str) -> str:
    """A column name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.lower())


def find_name(name: str, names: Iterable[str], where: str) -> str:
    """The one of `names` that a user means by `name`: itself, or else the only one that differs just in case."""
    names = list(names)
    alike = [name] if name in names else [other for other in names if other.lower() == name.lower()]
    if len(alike) != 1:
        raise DataError(f"{where} has no column {quoted(name)}. Choose from: {listed(names, 20)}.")
    return alike[0]
