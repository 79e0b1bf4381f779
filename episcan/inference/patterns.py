"""The shape of an interaction, written in one cell of a result so that another cohort can test that very shape.

A pattern is each SNP's counted and other allele, then a whole number from -99 to 99 for each genotype cell, as in
`A/G;C/T;99,-97,95,-98,96,-94,90,-95,88`. The number is how far the cell lies from what the lower-order terms predict.
The last SNP's count of its allele changes fastest.
"""

import re
from typing import NamedTuple

import numpy as np

from episcan.data.alleles import Alleles
from episcan.data.snps import Snps
from episcan.data.table import Texts
from episcan.models.base import SetTests
from episcan.models.cell_scores import interaction_part
from episcan.stats import Floats

_LARGEST = 99
_NUMBERS = np.array([str(number) for number in range(-_LARGEST, _LARGEST + 1)], object)
_NO_ALLELE = "."


class Pattern(NamedTuple):
    alleles: list[Alleles]
    cells: Floats
    """With an axis for each SNP."""


def write_patterns(tests: SetTests, snps: Snps) -> Texts:
    """The pattern of each tested set; empty where its cells leave nothing to test."""
    means = tests.cell_means()
    left_over, weights = interaction_part(means)[0], means[..., 1]
    # Each cell is shrunk by its own noise, against the interaction's mean square, so that a tiny one cannot dominate.
    signal = (left_over**2 * weights).sum(1, keepdims=True) / np.maximum(weights.sum(1, keepdims=True), 1e-300)
    shrunk = left_over * weights * signal / (weights * signal + 1)
    largest = np.abs(shrunk).max(1, keepdims=True, initial=0)
    cells = _NUMBERS[np.rint(_LARGEST * shrunk / np.maximum(largest, 1e-300)).astype(int) + _LARGEST]
    counted, other = (
        np.where(names == "", _NO_ALLELE, names)
        for names in (snps.counted_alleles[tests.sets], snps.other_alleles[tests.sets])
    )
    rows = zip((counted + "/" + other).tolist(), cells.tolist(), largest[:, 0].tolist(), strict=True)
    return np.array([";".join([*alleles, ",".join(row)]) if size else "" for alleles, row, size in rows], object)


def read_pattern(text: str, order: int) -> Pattern | None:
    """The pattern of a set of `order` SNPs; None if the text is empty or no such pattern."""
    *alleles, numbers = text.split(";")
    pairs = [pair.split("/") for pair in alleles]
    if [len(pair) for pair in pairs] != [2] * order or not re.fullmatch(rf"(-?\d\d?,){{{3**order}}}", numbers + ","):
        return None
    named = [(counted.replace(_NO_ALLELE, ""), other.replace(_NO_ALLELE, "")) for counted, other in pairs]
    return Pattern(named, np.array(numbers.split(","), float).reshape((3,) * order))
