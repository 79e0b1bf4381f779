"""Quality control: which samples and SNPs are fit to analyse."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import OFF_AUTOSOMES, off_autosomes
from episcan.data.dataset import Dataset, is_monomorphic
from episcan.data.genotypes import MISSING
from episcan.errors import UsageError
from episcan.kernels.quality import add_missing_calls, hardy_weinberg
from episcan.wording import option

_ROUNDING = 1e-12
"""A SNP that is exactly on a threshold stays."""


@dataclass(frozen=True)
class Filters:
    """Thresholds, named as in PLINK; None turns one off."""

    autosomes: int | None = None
    maf: float | None = None
    geno: float | None = None
    mind: float | None = None
    hwe: float | None = None
    keep_monomorphic: bool = False

    def __post_init__(self) -> None:
        for name, most in (("maf", 0.5), ("geno", 1), ("mind", 1), ("hwe", 1)):
            if (value := getattr(self, name)) is not None and not 0 <= value <= most:
                raise UsageError(f"{option(name, value)} is out of range. Give a fraction from 0 to {most}.")
        if self.autosomes is not None and self.autosomes < 1:
            raise UsageError(
                f"{option('autosomes')} {self.autosomes} is out of range. Give the species' number of autosomes."
            )


def control_quality(dataset: Dataset, filters: Filters) -> Dataset:
    """Apply the filters in PLINK's order: chromosomes, `mind`, `geno`, `hwe` and `maf`."""
    dataset = dataset.without_snps({OFF_AUTOSOMES: off_autosomes(dataset.snps.chromosomes, filters.autosomes)})
    if filters.mind is not None:
        too_many = _missing_calls(dataset) > (filters.mind + _ROUNDING) * dataset.n_snps
        dataset = dataset.without_samples({f"missing over {filters.mind:g} of calls ({option('mind')})": too_many})
    counts = dataset.counts.sum(axis=1, dtype=np.int32)
    if (unknown := ~dataset.trait.known).any():
        counts += dataset.genotypes.count(unknown[None])[:, 0]
    called = counts[:, :MISSING].sum(axis=1, dtype=np.int32)
    copies = counts[:, 1] + 2 * counts[:, 2]
    minor = np.minimum(copies, 2 * called - copies)
    reasons = {}
    if filters.geno is not None:
        too_many = counts[:, MISSING] > (filters.geno + _ROUNDING) * dataset.n_samples
        reasons[f"missing over {filters.geno:g} of calls ({option('geno')})"] = too_many
    if not filters.keep_monomorphic:
        reasons["without a call"] = called == 0
        reasons["monomorphic"] = is_monomorphic(counts)
    if filters.hwe is not None:
        # With no phenotype at all, everyone stands in for the controls.
        p = hardy_weinberg_p(counts if unknown.all() else dataset.counts[:, 0])
        reasons[f"Hardy-Weinberg p below {filters.hwe:g} in controls ({option('hwe')})"] = p < filters.hwe
    if filters.maf is not None:
        reasons[f"minor allele frequency below {filters.maf:g} ({option('maf')})"] = (
            minor < (filters.maf - _ROUNDING) * 2 * called
        )
    return dataset.without_snps(reasons)


def hardy_weinberg_p(counts: NDArray[np.integer]) -> NDArray[np.float64]:
    """The exact test of Hardy-Weinberg equilibrium for counts [SNP, genotype code]."""
    p = np.empty(len(counts))
    hardy_weinberg(np.array(counts, np.int64, order="C"), p)
    return p


def _missing_calls(dataset: Dataset) -> NDArray[np.int64]:
    missing = np.zeros(dataset.n_samples, np.int64)
    for block in dataset.genotypes.blocks():
        add_missing_calls(dataset.genotypes.planes(block), missing)
    return missing
