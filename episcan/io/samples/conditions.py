"""Chooses samples by the value of a column, as in `site=north,south` or `age>=40`."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Texts
from episcan.errors import DataError, UsageError
from episcan.io.cells import as_categories, as_number, find_name, refuse_missing_codes
from episcan.wording import listed, option, quoted

_CONDITION = re.compile(r"\s*([^=!<>]+?)\s*(==?|!=|<=?|>=?)\s*([^=\s].*?)\s*")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class SampleCondition:
    keyword: str
    """The option that gave it."""
    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, keyword: str, text: str) -> Self:
        match = _CONDITION.fullmatch(text)
        if not match or (match[2] in _COMPARISONS and ("," in match[3] or as_number(match[3]) is None)):
            raise UsageError(
                f"Cannot read {option(keyword, text)}. Write a column and its values, as in site=north,south or "
                "site!=west, or compare it with a number, as in 'age>=40'. A shell needs quotes around < and >."
            )
        return cls(keyword, match[1], match[2], match[3])

    def __str__(self) -> str:
        return option(self.keyword, f"{self.column}{self.sign}{self.value}")

    def holds(self, columns: Mapping[str, Texts]) -> NDArray[np.bool_]:
        """Flags for the samples that meet the condition. A sample without a value meets none."""
        where = f"For {self}, the data (with {option('pheno')} and {option('covar')})"
        cells = columns[find_name(self.column, columns, where)]
        if self.sign in _COMPARISONS:
            return _COMPARISONS[self.sign](self._numbers(cells), float(self.value))
        return (self._is_listed(cells) != (self.sign == "!=")) & (cells != "")

    def _numbers(self, cells: Texts) -> NDArray[np.float64]:
        numbers = {}
        for cell in filter(None, dict.fromkeys(cells.tolist())):
            if "," in cell or (number := as_number(cell)) is None:
                raise DataError(f"{self} needs plain numbers, and the column holds {quoted(cell)}. Use = or !=.")
            numbers[cell] = number
        refuse_missing_codes(numbers.values(), f"The column {quoted(self.column)}")
        return np.array([numbers.get(cell, np.nan) for cell in cells.tolist()])

    def _is_listed(self, cells: Texts) -> NDArray[np.bool_]:
        """Values are matched as categories are, so letter case does not matter, and 1.0 is 1."""
        wanted = [self.value] if self.value in cells else [part.strip() for part in self.value.split(",")]
        spelled = as_categories(np.append(cells, np.array(wanted, object))).tolist()
        levels = [cell if (number := as_number(cell)) is None else number for cell in spelled]
        own, chosen = levels[: len(cells)], levels[len(cells) :]
        if absent := [value for value, level in zip(wanted, chosen, strict=True) if not value or level not in own]:
            raise DataError(
                f"No sample has {listed(absent)} in the column {quoted(self.column)}. For {option(self.keyword)}, "
                f"choose from its values: {listed(sorted(set(cells.tolist()) - {''}), 10)}."
            )
        return np.array([level in chosen for level in own])
