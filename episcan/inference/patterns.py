"""The shape of an interaction, written in one cell of a result so that another cohort can test that very shape.

A pattern is each SNP's counted and other allele, then a whole number from -99 to 99 for each genotype cell, as in
`A/G;C/T;99,-97,95,-98,96,-94,90,-95,88`. The number is how far the cell lies from what the lower-order terms predict.
The last SNP's count of its allele changes fastest.

With an exposure the numbers are the estimates, one for each contrast, as in `A/G;0.31,-0.02`.
"""

import re
from typing import NamedTuple

import numpy as np

from episcan.data.alleles import Alleles
from episcan.data.snps import Snps
from episcan.data.table import Texts
from episcan.models.base import SetTests
from episcan.models.cell_scores import interaction_part
from episcan.models.exposure.tests import ExposureTests
from episcan.stats import Floats

_LARGEST = 99
_NUMBERS = np.array([str(number) for number in range(-_LARGEST, _LARGEST + 1)], object)
_NO_ALLELE = "."
_ESTIMATE = r"-?\d+(\.\d+)?(e[+-]\d\d)?"


class Pattern(NamedTuple):
    alleles: list[Alleles]
    cells: Floats
    """With an axis for each SNP, and one for an exposure's contrasts."""


def _cell_numbers(tests: SetTests) -> list[list[str]]:
    means = tests.cell_means()
    left_over, weights = interaction_part(means)[0], means[..., 1]
    # Each cell is shrunk by its own noise, against the interaction's mean square, so that a tiny one cannot dominate.
    signal = (left_over**2 * weights).sum(1, keepdims=True) / np.maximum(weights.sum(1, keepdims=True), 1e-300)
    shrunk = left_over * weights * signal / (weights * signal + 1)
    largest = np.abs(shrunk).max(1, keepdims=True, initial=0)
    cells = _NUMBERS[np.rint(_LARGEST * shrunk / np.maximum(largest, 1e-300)).astype(int) + _LARGEST]
    return [row if size else [] for row, size in zip(cells.tolist(), largest[:, 0].tolist(), strict=True)]


def write_patterns(tests: SetTests, snps: Snps) -> Texts:
    """The pattern of each tested set; empty where its cells leave nothing to test."""
    if isinstance(tests, ExposureTests):
        numbers = [[f"{value:.7g}" for value in row] if np.isfinite(row).all() else [] for row in tests.estimates]
    else:
        numbers = _cell_numbers(tests)
    counted, other = (
        np.where(names == "", _NO_ALLELE, names)
        for names in (snps.counted_alleles[tests.sets], snps.other_alleles[tests.sets])
    )
    rows = zip((counted + "/" + other).tolist(), numbers, strict=True)
    return np.array([";".join([*alleles, ",".join(row)]) if row else "" for alleles, row in rows], object)


def read_pattern(text: str, order: int, contrasts: int = 0) -> Pattern | None:
    """The pattern of `order` SNPs, or of one with an exposure's `contrasts`; None if the text is no such pattern."""
    *alleles, numbers = text.split(";")
    pairs = [pair.split("/") for pair in alleles]
    form = rf"({_ESTIMATE},){{{contrasts}}}" if contrasts else rf"(-?\d\d?,){{{3**order}}}"
    if [len(pair) for pair in pairs] != [2] * order or not re.fullmatch(form, numbers + ","):
        return None
    named = [(counted.replace(_NO_ALLELE, ""), other.replace(_NO_ALLELE, "")) for counted, other in pairs]
    values = np.array(numbers.split(","), float)
    return Pattern(named, np.outer([-1, 0, 1], values) if contrasts else values.reshape((3,) * order))
