"""SNPs in LD with the causal ones, for studies that did not type those.

A proxy has its SNP's frequency. Each of its alleles copies the SNP's with the probability r, and is otherwise drawn
afresh. The relation is symmetric, so either SNP can be drawn from the other.
"""

import math

import numpy as np
from numpy.typing import NDArray

from episcan.stats import Floats


def proxy_chances(maf: float, r2: float) -> Floats:
    """The probabilities [genotype, proxy's genotype]."""
    r = math.sqrt(r2)
    from_major, from_minor = ([1 - minor, minor] for minor in ((1 - r) * maf, r + (1 - r) * maf))
    parents = (from_major, from_major), (from_major, from_minor), (from_minor, from_minor)
    return np.array([np.convolve(*alleles) for alleles in parents])


def proxy_codes(codes: NDArray[np.uint8], mafs: Floats, r2: float, rng: np.random.Generator) -> NDArray[np.uint8]:
    """The minor allele counts [SNP, sample] of a proxy for each SNP."""
    if r2 == 1:
        return codes
    ends = [proxy_chances(maf, r2).cumsum(1)[row, :2] for row, maf in zip(codes, mafs.tolist(), strict=True)]
    return (rng.random((*codes.shape, 1)) >= ends).sum(2, dtype=np.uint8)
