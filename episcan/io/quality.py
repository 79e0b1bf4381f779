"""Quality control: which samples and SNPs are fit to analyse."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset, Origin, is_monomorphic
from episcan.data.genotypes import MISSING, Genotypes
from episcan.errors import UsageError
from episcan.io.sex_chromosome import SingleCopy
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

    def described(self) -> tuple[str, ...]:
        """What each threshold leaves out, in the words of a methods paragraph."""
        texts = (
            ("samples that lacked over {:g} of their calls", self.mind),
            ("SNPs that lacked over {:g} of their calls", self.geno),
            ("SNPs with an exact Hardy-Weinberg p below {:g}", self.hwe),
            ("SNPs with a minor allele frequency below {:g}", self.maf),
        )
        return tuple(text.format(value) for text, value in texts if value is not None)


def control_quality(
    dataset: Dataset, filters: Filters, analysed: NDArray[np.bool_], single_copy: SingleCopy | None
) -> Dataset:
    """Apply the filters in PLINK's order: `mind`, which counts the `analysed` SNPs, then `geno`, `hwe` and `maf`."""
    if filters.mind is not None:
        missing = _missing_calls(dataset.genotypes.select(analysed))
        too_many = missing > (filters.mind + _ROUNDING) * np.count_nonzero(analysed)
        dataset = dataset.without_samples({f"missing over {filters.mind:g} of calls ({option('mind')})": too_many})
    counts = dataset.counts.sum(axis=1, dtype=np.int32)
    if (unknown := ~dataset.trait.known).any():
        counts += dataset.genotypes.count(unknown[None])[:, 0]
    called = counts[:, :MISSING].sum(axis=1, dtype=np.int32)
    alleles, copies = 2 * called, counts[:, 1] + 2 * counts[:, 2]
    # With no phenotype at all, everyone stands in for the controls.
    controls, diploid_controls = (unknown, counts) if unknown.all() else (dataset.trait.groups[0], dataset.counts[:, 0])
    if single_copy and (filters.hwe is not None or filters.maf is not None):
        snps, is_haploid = single_copy.rows[dataset.genotypes.rows], dataset.samples.sexes == single_copy.sex
        haploid = dataset.genotypes.select(snps).count(np.stack([is_haploid, is_haploid & controls]))
        alleles[snps] -= haploid[:, 0, :MISSING].sum(axis=1, dtype=np.int32)
        copies[snps] -= haploid[:, 0, 2]
        diploid_controls = diploid_controls.copy()
        diploid_controls[snps] -= haploid[:, 1]
    reasons = {}
    if filters.geno is not None:
        too_many = counts[:, MISSING] > (filters.geno + _ROUNDING) * dataset.n_samples
        reasons[f"missing over {filters.geno:g} of calls ({option('geno')})"] = too_many
    if not filters.keep_monomorphic:
        reasons["without a call"] = called == 0
        reasons["monomorphic"] = is_monomorphic(counts)
    if filters.hwe is not None:
        p = hardy_weinberg_p(diploid_controls)
        among = " in controls" if len(dataset.trait.groups) > 1 and not unknown.all() else ""
        reasons[f"Hardy-Weinberg p below {filters.hwe:g}{among} ({option('hwe')})"] = p < filters.hwe
    if filters.maf is not None:
        reasons[f"minor allele frequency below {filters.maf:g} ({option('maf')})"] = (
            np.minimum(copies, alleles - copies) < (filters.maf - _ROUNDING) * alleles
        )
    return dataset.without_snps(reasons).noting(Origin(filters=filters.described()))


def hardy_weinberg_p(counts: NDArray[np.integer]) -> NDArray[np.float64]:
    """The exact test of Hardy-Weinberg equilibrium for counts [SNP, genotype code]."""
    p = np.empty(len(counts))
    hardy_weinberg(np.array(counts, np.int64, order="C"), p)
    return p


def _missing_calls(genotypes: Genotypes) -> NDArray[np.int64]:
    missing = np.zeros(genotypes.n_samples, np.int64)
    for block in genotypes.blocks():
        add_missing_calls(genotypes.planes(block), missing)
    return missing
