"""How often each sex is heterozygous, which shows how many copies of a chromosome it has."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import MISSING, Genotypes
from episcan.data.sex import FEMALE, MALE, UNKNOWN_SEX, Sexes
from episcan.stats import Floats

SURE = 6
"""So many standard errors settle a question. Chance gives as many less than once in 10**9 tries."""

_MOST_A_SAMPLE = 2
"""Linked SNPs repeat each other's evidence, so a sample counts for no more heterozygous calls than this."""


@dataclass(frozen=True)
class Heterozygotes:
    """Numbers [SNP or set of SNPs, sex] of heterozygous calls, beside those expected of diploid samples."""

    observed: Floats
    expected: Floats
    called: Floats
    """The number of samples with a call; for a set of SNPs, the mean."""

    @classmethod
    def of(cls, genotypes: Genotypes, sexes: Sexes) -> Self:
        counts = genotypes.count(sexes == np.array([[UNKNOWN_SEX], [MALE], [FEMALE]]))[:, :, :MISSING].astype(float)
        called = counts.sum(2)
        frequency = (counts[:, :, 1] / 2 + counts[:, :, 2]).sum(1) / np.maximum(called.sum(1), 1)
        return cls(counts[:, :, 1], (2 * frequency * (1 - frequency))[:, None] * called, called)

    def pooled(self, sets: NDArray[np.intp]) -> Self:
        """The numbers for sets of SNPs, given the number of each SNP's set."""
        observed, expected, called = (
            np.stack([np.bincount(sets, column).astype(float) for column in values.T], axis=1)
            for values in (self.observed, self.expected, self.called)
        )
        called /= np.maximum(np.bincount(sets), 1)[:, None]
        weight = np.minimum(1, _MOST_A_SAMPLE * called.sum(1) / np.maximum(expected.sum(1), 1))[:, None]
        return type(self)(observed * weight, expected * weight, called)

    def is_haploid_in(self, sex: int) -> NDArray[np.bool_]:
        """Flags for where this sex has next to no heterozygotes, and the other has enough to be sure of that."""
        other = MALE + FEMALE - sex
        share = self.expected[:, sex] / np.maximum(self.expected[:, sex] + self.expected[:, other], 1e-9)
        own, both = self.observed[:, sex], self.observed[:, sex] + self.observed[:, other]
        is_sure = both * share - own > SURE * np.sqrt(both * share * (1 - share))
        # Pseudo-autosomal SNPs and mislabelled samples leave some.
        return is_sure & (4 * own * (1 - share) < self.observed[:, other] * share)
