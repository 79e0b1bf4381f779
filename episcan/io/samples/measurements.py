"""From a phenotype column to measurements."""

import numpy as np

from episcan.data.table import Texts
from episcan.data.trait import Quantitative
from episcan.errors import DataError
from episcan.io.cells import as_number, is_missing, refuse_missing_codes, tidy
from episcan.wording import counted, listed, option

_PLINK_MISSING = -9
_LARGEST = 1e100


def has_many_numbers(cells: Texts) -> bool:
    numbers: set[float | None] = {None}
    for cell in set(cells.tolist()):
        numbers.add(None if is_missing(cell) else as_number(cell))
        if len(numbers) > Quantitative.FEWEST_VALUES:
            return True
    return False


def read_measurements(cells: Texts, where: str) -> tuple[Quantitative, str]:
    """The trait in a column, and a sentence that describes it."""
    tidied, what = tidy(cells), f"The phenotype in {where}"
    numbers = {cell: None if "," in cell else as_number(cell) for cell in set(tidied.tolist()) - {""}}
    if stray := sorted(cell for cell, number in numbers.items() if number is None or abs(number) > _LARGEST):
        raise DataError(
            f"{what} is a measurement, but holds {listed(stray, 5)}. Write plain numbers, and NA for a missing value; "
            f"or name two groups with {option('case')} and {option('control')}."
        )
    values = np.array([numbers.get(cell) for cell in tidied.tolist()], np.float64)
    known = values[~np.isnan(values)]
    if not len(known):
        raise DataError(f"{what} is missing for every sample. Choose another with {option('pheno_name')}.")
    refuse_missing_codes(known.tolist(), what)
    low, high = known.min(), known.max()
    nines = sum(as_number(cell) == _PLINK_MISSING for cell in cells[tidied == ""].tolist())
    if nines and low < _PLINK_MISSING < high:
        raise DataError(
            f"{what} has -9 for {counted(nines, 'sample')}, and its other values lie from {low:g} to {high:g}. If -9 "
            "stands for a missing value, write NA. If it is a measurement, write -9.000001."
        )
    missing = f"; -9 = missing, for {counted(nines, 'sample')}" if nines else ""
    return Quantitative(values), f"Phenotype from {where}: a quantitative trait from {low:g} to {high:g}{missing}."
