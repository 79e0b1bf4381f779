"""Covariates, from a file or from the columns that came with the genotypes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_categories, as_number, find_name, refuse_missing_codes
from episcan.io.files import FilePath
from episcan.io.samples.joining import with_sample_columns
from episcan.models.adjustment import MOST_CODES
from episcan.wording import option, quoted

Covariates = dict[str, NDArray[Any]]
"""Columns in the order of a dataset's samples: numbers with NaN, or categories with "", for missing values."""


_FORMATTED_NUMBER = re.compile(r"[(+\-\u2212$\u20ac\u00a3<>~]*\s?(\d[\d.,:/'\s-]*)(\D*)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_covariates(
    dataset: Dataset, path: FilePath | None = None, names: str | Sequence[str] = ()
) -> tuple[Dataset, Covariates]:
    """The columns `names` of a covariate file or of the dataset itself; without `names`, all that the file has.

    The dataset that comes back has the file's columns among its own, and the join in its record.
    """
    where, in_file = "The data", list[str]()
    if path is not None:
        dataset, in_file = with_sample_columns(path, dataset)
        where = str(path)
    columns = dataset.samples.columns
    covariates = {}
    for name in np.atleast_1d(names).tolist() or in_file:
        offered = in_file if name.lower() in map(str.lower, in_file) else columns
        if name not in offered and name in dataset.snps.ids:
            raise DataError(f"{quoted(name)} was read as a SNP. If it is none, add {option('not_snps')} {name}.")
        found = find_name(name, offered, where)
        covariates[found] = _typed(columns[found], f"{where}: the covariate {quoted(found)}")
    return dataset, covariates


def _typed(cells: Texts, what: str) -> NDArray[Any]:
    """A column as numbers if all its values are, else as categories. Measurements must not pass for categories."""
    values = dict.fromkeys(cell for cell in cells.tolist() if cell)
    numbers = {cell: number for cell in values if "," not in cell and (number := as_number(cell)) is not None}
    if len(numbers) == len(values):
        _refuse_thousands_points(list(values), what)
        refuse_missing_codes(numbers.values(), what)
        return np.array([numbers.get(cell, np.nan) for cell in cells.tolist()])
    texts = [cell for cell in values if cell not in numbers]
    formatted = [match for cell in texts if (match := _FORMATTED_NUMBER.fullmatch(cell))]
    one_unit = len({match[2] for match in formatted}) == 1
    if len(numbers) + one_unit * len(formatted) > MOST_CODES:
        raise DataError(
            f"{what} holds measurements, but {quoted(texts[0])} is not a plain number. Write numbers without units or "
            "thousands separators, and NA where one is missing; or start each value with a letter to make categories."
        )
    return as_categories(cells)


def _refuse_thousands_points(numbers: list[str], what: str) -> None:
    """Whole numbers beside numbers that all have three decimals are how 950 and 1.250 look in much of Europe."""
    pointed = [cell for cell in numbers if "." in cell]
    whole = [cell for cell in numbers if "." not in cell and float(cell) >= 100]
    if whole and len(pointed) > MOST_CODES and all(map(_THOUSANDS.fullmatch, pointed)):
        raise DataError(
            f"{what} holds {quoted(whole[0])} and {quoted(pointed[0])}, whose point may mark thousands. "
            "Write it without thousands separators, or give every value its decimals."
        )
