"""Common SNPs from all over the genome, with their correlations. Ancestry and inflation are estimated from them."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import MISSING, Genotypes
from episcan.defaults import LINKED_R2
from episcan.inference.linkage import UNPLACED, Linkage
from episcan.kernels.packing import Integers
from episcan.kernels.standardise import standardise

Singles = NDArray[np.float32]

PANEL_SNPS, PANEL_SAMPLES = 1_500, 4_000


class Panel:
    def __init__(self, linkage: Linkage) -> None:
        self.linkage, self.data = linkage, linkage.data
        self.snps = self.data.common_snps(PANEL_SNPS)
        chosen = np.zeros(self.data.n_samples, bool)
        # At random, since evenly spaced samples could fall in step with families or plates.
        chosen[np.random.default_rng(0).permutation(len(chosen))[:PANEL_SAMPLES]] = True
        self._of_sample = self.data.genotypes.select(samples=chosen)
        self.n_samples = self._of_sample.n_samples

    def standardised(self, snps: Integers, genotypes: Genotypes | None = None) -> Singles:
        """The allele counts [SNP, sample] less their mean and over their binomial deviation; 0 for a missing call."""
        genotypes, calls = genotypes or self.data.genotypes, self.data.counts[snps].sum(1)[:, :MISSING]
        means = np.clip(calls @ np.arange(3) / np.maximum(calls.sum(1), 1), 1e-6, 2 - 1e-6).astype(np.float32)
        out = np.empty((len(snps), genotypes.n_samples), np.float32)
        standardise(genotypes.codes(snps), means, out)
        return out

    def _unit_rows(self, snps: Integers) -> Singles:
        rows = self.standardised(snps, self._of_sample)
        rows -= rows.mean(1, keepdims=True)
        return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), np.float32(1e-3))[:, None]

    @cached_property
    def _rows(self) -> Singles:
        return self._unit_rows(self.snps)

    @cached_property
    def correlations(self) -> Singles:
        """Between every two SNPs of the panel, in up to PANEL_SAMPLES samples."""
        return self._rows @ self._rows.T

    def in_ld_with(self, snps: Integers) -> NDArray[np.bool_]:
        """Flag the SNPs of the panel that are in LD with any of `snps`."""
        return ((self._unit_rows(snps) @ self._rows.T) ** 2 >= LINKED_R2).any(0) | np.isin(self.snps, snps)

    def beside(self, snps: Integers) -> NDArray[np.bool_]:
        """Flag the SNPs of the panel on the chromosomes of `snps`.

        Where chromosomes are not known, or would take in nearly the whole panel, the SNPs in LD stand in for them.
        """
        own, theirs = self.linkage.chromosomes[snps], self.linkage.chromosomes[self.snps]
        flags = np.isin(theirs, own[own != UNPLACED])
        if flags.mean() > 0.8:
            return self.in_ld_with(snps)
        return flags | self.in_ld_with(snps) if UNPLACED in own or UNPLACED in theirs else flags
