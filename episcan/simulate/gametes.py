"""The model files that GAMETES writes, named like `my_Models.txt`."""

import re

from episcan.errors import DataError
from episcan.io.cells import as_number
from episcan.simulate.design import GametesFile, GametesModel
from episcan.wording import quoted

_START = re.compile(r"^[ \t]*Attribute names:", re.IGNORECASE | re.MULTILINE)
_FREQUENCIES = re.compile(r"^[ \t]*Minor allele frequencies:(.*)", re.IGNORECASE | re.MULTILINE)
_TABLE = re.compile(r"^[ \t]*Table:(.*?)(?:^[ \t]*Basis:|\Z)", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_ROUNDING = 1e-6
"""GAMETES scales a table to the limits of 0 and 1, and rounding can leave a cell just beyond them."""


def is_gametes(text: str) -> bool:
    return _START.search(text) is not None


def _numbers(text: str, lowest: float, highest: float, what: str, where: str) -> list[float]:
    numbers = []
    for cell in text.replace(",", " ").split():
        if (number := as_number(cell)) is None or not lowest - _ROUNDING <= number <= highest + _ROUNDING:
            raise DataError(f"{where} has {quoted(cell)} as {what}. Write a number from {lowest:g} to {highest:g}.")
        numbers.append(min(max(number, lowest), highest))
    return numbers


def _model(text: str, where: str) -> GametesModel:
    frequencies, table = _FREQUENCIES.search(text), _TABLE.search(text)
    if frequencies is None or table is None:
        absent = "Minor allele frequencies:" if frequencies is None else "Table:"
        raise DataError(f"{where} has no line {absent!r}. Give a whole model file, as GAMETES writes it.")
    mafs = _numbers(frequencies[1], 1e-4, 0.5, "a minor allele frequency", where)
    penetrances = _numbers(table[1], 0.0, 1.0, "a penetrance", where)
    if not mafs or len(penetrances) != 3 ** len(mafs):
        raise DataError(
            f"{where} has {len(mafs):,} minor allele frequencies and {len(penetrances):,} penetrances. Give 9 "
            "penetrances for two SNPs, 27 for three and so on, and check that the file is whole."
        )
    # In GAMETES it is the first SNP whose genotype changes fastest.
    return GametesModel(tuple(penetrances), tuple(reversed(mafs)))


def parse_gametes(text: str, name: str) -> GametesFile:
    """Every model of the file `name`. GAMETES writes one for each quantile of difficulty."""
    parts = _START.split(text)[1:]
    return GametesFile(tuple(_model(part, f"{name}, model {number},") for number, part in enumerate(parts, 1)))
