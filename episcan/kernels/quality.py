"""Kernels of quality control."""

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.bits import ONE, lowest_bit
from episcan.kernels.jit import kernel
from episcan.kernels.packing import Words


@kernel
def add_missing_calls(planes: Words, missing: NDArray[np.int64]) -> None:
    """Add each sample's missing calls in `planes` [SNP, 2, word] to `missing`."""
    for snp in range(len(planes)):
        for w in range(planes.shape[2]):
            word = planes[snp, 0, w] & planes[snp, 1, w]
            while word:
                missing[64 * w + lowest_bit(word)] += 1
                word &= word - ONE


@kernel
def hardy_weinberg(counts: NDArray[np.int64], out: NDArray[np.float64]) -> None:
    """The exact test's p for each row of genotype `counts` (Wigginton, Cutler and Abecasis 2005).

    It sums the probabilities of the heterozygote counts that are no likelier than the observed one. Terms are
    relative to the observed count's, and are walked outward from it until they no longer matter.
    """
    for snp in range(len(counts)):
        total = tail = 1.0
        for direction in range(2):
            first, mixed, second = float(counts[snp, 0]), float(counts[snp, 1]), float(counts[snp, 2])
            term = 1.0
            while 1e-17 < term < 1e300:
                if direction:
                    term *= 4.0 * first * second / ((mixed + 1.0) * (mixed + 2.0))
                    first, mixed, second = first - 1.0, mixed + 2.0, second - 1.0
                else:
                    term *= mixed * (mixed - 1.0) / (4.0 * (first + 1.0) * (second + 1.0))
                    first, mixed, second = first + 1.0, mixed - 2.0, second + 1.0
                total += term
                if term <= 1.0 + 1e-9:
                    tail += term
        out[snp] = tail / total if total < 1e300 else 0.0
