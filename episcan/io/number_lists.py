"""Several numbers in one cell of a table, written as a JSON list: `[0.5,-1.25,null]`."""

import numpy as np

from episcan.data.table import Texts
from episcan.stats import Floats


def write_lists(values: Floats, digits: int) -> Texts:
    """A cell for each row of `values` [row, ...]. It is empty if all the row's numbers are NaN."""
    rows = values.reshape(len(values), np.prod(values.shape[1:])) + 0.0
    template = "[" + ",".join([f"%.{digits}g"] * rows.shape[1]) + "]"
    cells = np.array([(template % tuple(row)).replace("nan", "null") for row in rows.tolist()], object)
    cells[np.isnan(rows).all(1)] = ""
    return cells


def read_lists(cells: Texts, size: int) -> Floats:
    """The `size` numbers [row, number] of each cell, with NaN for those that are missing.

    Raises a ValueError whose argument is the first row that holds anything else.
    """
    try:
        return _numbers(cells, size)
    except ValueError:
        if len(cells) == 1:
            raise ValueError(0) from None
    half = len(cells) // 2
    read_lists(cells[:half], size)
    try:
        return read_lists(cells[half:], size)
    except ValueError as error:
        raise ValueError(half + error.args[0]) from None


def _numbers(cells: Texts, size: int) -> Floats:
    values, is_filled = np.full((len(cells), size), np.nan), cells != ""
    if texts := cells[is_filled].tolist():
        lines = [text[1:-1].replace("null", "nan") or "?" if text[0] + text[-1] == "[]" else "?" for text in texts]
        numbers = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
        if numbers.shape != (len(texts), size) or (np.abs(numbers) > 1e100).any():
            raise ValueError
        values[is_filled] = numbers
    return values
