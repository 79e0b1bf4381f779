"""The generator of Yang et al. 2014: each SNP's exact genotype counts, shuffled within cases and within controls."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.genotypes import Genotypes, pack_bed
from episcan.simulate.design import DEFAULT_CASES
from episcan.simulate.published import BREAST_CANCER

Counts = tuple[float, float, float]


@dataclass(frozen=True)
class SnpCounts:
    snp: str
    counted_allele: str
    other_allele: str
    controls: Counts
    """How many, or what share, have 0, 1 and 2 copies of the counted allele."""
    cases: Counts


Frequencies = tuple[SnpCounts, ...]

BREAST_CANCER_COUNTS: Frequencies = tuple(SnpCounts(snp, *row) for snp, row in BREAST_CANCER.items())


def own_sizes(frequencies: Frequencies) -> tuple[int, int]:
    """The numbers of controls and cases that were counted; the default if the figures are shares."""
    counts = np.array([(snp.controls, snp.cases) for snp in frequencies])
    if (counts % 1).any() or counts.max() <= 1:
        return DEFAULT_CASES, DEFAULT_CASES
    controls, cases = counts.sum(2).max(0).tolist()
    return int(controls), int(cases)


def _genotypes_of(counts: Counts, size: int) -> NDArray[np.uint8]:
    """`size` genotype codes in the proportions of `counts`, rounded by largest remainder."""
    exact = np.array(counts, float) * size / sum(counts)
    whole = exact.astype(np.int64)
    whole[np.argsort(whole - exact, kind="stable")[: size - whole.sum()]] += 1
    return np.repeat(np.arange(3, dtype=np.uint8), whole)


def shuffled_genotypes(frequencies: Frequencies, controls: int, cases: int, rng: np.random.Generator) -> Genotypes:
    """Genotypes of the cases, then the controls."""
    rows = []
    for snp in frequencies:
        groups = _genotypes_of(snp.cases, cases), _genotypes_of(snp.controls, controls)
        rows.append(pack_bed(np.concatenate([rng.permutation(codes) for codes in groups])[None]))
    return Genotypes.from_bed(np.concatenate(rows), len(rows), controls + cases)
