"""From the genotype probabilities of VCF and BGEN to dosages."""

import functools

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import Dosages


@functools.cache
def _copies(n_alleles: int) -> Dosages:
    """Copies [alternative allele, genotype], for diploid genotypes in the order 0/0, 0/1, 1/1, 0/2, 1/2, ..."""
    pairs = np.array([(first, second) for second in range(n_alleles) for first in range(second + 1)])
    return (pairs == np.arange(1, n_alleles)[:, None, None]).sum(2).astype(np.float32)


def expected_copies(probabilities: Dosages, ploidy: NDArray[np.uint8], n_alleles: int, phased: bool = False) -> Dosages:
    """Dosages [alternative allele, sample] from `probabilities` [sample, genotype], or [sample, haplotype's allele].

    A haploid sample counts double, and one with any other ploidy than 1 or 2 gets NaN.
    """
    dosages = np.full((n_alleles - 1, len(ploidy)), np.nan, np.float32)
    if (haploid := ploidy == 1).any():
        dosages[:, haploid] = 2 * probabilities[haploid, 1:n_alleles].T
    if (diploid := ploidy == 2).any():
        weights = np.tile(np.eye(n_alleles, dtype=np.float32)[1:], 2) if phased else _copies(n_alleles)
        dosages[:, diploid] = weights @ probabilities[diploid, : weights.shape[1]].T
    return dosages
