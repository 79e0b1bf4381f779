"""Linkage disequilibrium between SNPs, and their greedy grouping by it."""

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.bits import popcount
from episcan.kernels.jit import helper, kernel
from episcan.kernels.packing import Words

REACH = 2_000
"""An index SNP looks at so many of the given SNPs on either side."""
LEAST_CHI2 = 20.0
"""n r2 must reach this too, or chance alone would join loci in a small study."""


@helper
def _squared_correlation(first: Words, second: Words, everyone: Words) -> tuple[float, int]:
    """The r2 of two SNPs' allele counts, or 0 if one does not vary; and how many samples are called at both."""
    n = ones_a = twos_a = ones_b = twos_b = products = 0
    for w in range(len(everyone)):
        low_a, high_a, low_b, high_b = first[0, w], first[1, w], second[0, w], second[1, w]
        called = everyone[w] & ~(low_a & high_a) & ~(low_b & high_b)
        low_a, high_a, low_b, high_b = low_a & called, high_a & called, low_b & called, high_b & called
        n += popcount(called)
        ones_a, twos_a = ones_a + popcount(low_a), twos_a + popcount(high_a)
        ones_b, twos_b = ones_b + popcount(low_b), twos_b + popcount(high_b)
        products += (
            popcount(low_a & low_b) + 2 * popcount(low_a & high_b | high_a & low_b) + 4 * popcount(high_a & high_b)
        )
    sum_a, sum_b = ones_a + 2 * twos_a, ones_b + 2 * twos_b
    variances = float(n * (ones_a + 4 * twos_a) - sum_a**2) * (n * (ones_b + 4 * twos_b) - sum_b**2)
    return (float(n * products - sum_a * sum_b) ** 2 / variances if variances else 0.0), n


@kernel
def fill_r2(first: Words, second: Words, everyone: Words, out: NDArray[np.float64]) -> None:
    """Fill `out` [SNP of `first`, SNP of `second`] with the squared correlations of their allele counts."""
    for row in range(len(first)):
        for column in range(len(second)):
            out[row, column] = _squared_correlation(first[row], second[column], everyone)[0]


@kernel
def assign_loci(
    planes: Words, everyone: Words, ranked: NDArray[np.int64], least_r2: float, out: NDArray[np.int64]
) -> None:
    """Give each SNP, marked -1 in `out`, the first of `ranked` that is itself or an index SNP in LD with it."""
    for index in ranked:
        if out[index] < 0:
            out[index] = index
            for snp in range(max(0, index - REACH), min(len(planes), index + REACH + 1)):
                if out[snp] < 0:
                    r2, n = _squared_correlation(planes[index], planes[snp], everyone)
                    if r2 >= least_r2 and n * r2 >= LEAST_CHI2:
                        out[snp] = index
