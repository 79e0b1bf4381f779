"""Genotypes as numbers, for linear algebra."""

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.jit import kernel


@kernel
def standardise(codes: NDArray[np.uint8], means: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """Fill `out` [SNP, sample] with allele counts less their mean, over their binomial deviation; 0 if missing."""
    for snp in range(len(codes)):
        mean = means[snp]
        scale = np.float32((mean * (1 - mean / 2)) ** -0.5)
        for sample in range(codes.shape[1]):
            code = codes[snp, sample]
            out[snp, sample] = (np.float32(code) - mean) * scale if code < 3 else np.float32(0)
