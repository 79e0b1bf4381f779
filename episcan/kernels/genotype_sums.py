"""Sums of per-sample values over the carriers of each genotype."""

import numpy as np

from episcan.kernels.bits import ONE, lowest_bit
from episcan.kernels.jit import kernel
from episcan.kernels.packing import Words, with_code
from episcan.kernels.tables import Floats


@kernel
def sum_by_genotype(planes: Words, values: Floats, out: Floats) -> None:
    """Add to `out` [SNP, code - 1, column] the rows of `values` [sample, column] that have each code from 1 to 3."""
    for snp in range(len(planes)):
        for code in range(1, 4):
            sums = out[snp, code - 1]
            for w in range(planes.shape[2]):
                carriers = with_code(planes[snp, 0, w], planes[snp, 1, w], code)
                while carriers:
                    sample = np.uint64(w * 64 + lowest_bit(carriers))
                    carriers &= carriers - ONE
                    for column in range(len(sums)):
                        sums[column] += values[sample, column]
