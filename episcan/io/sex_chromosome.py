"""Prepares X or Z for analysis: the sex with one copy is haploid, except in the pseudo-autosomal regions."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import UNPLACED_KEYS, chromosome_key
from episcan.data.dataset import Dataset, Origin
from episcan.data.genotypes import Genotypes, GenotypeSource
from episcan.data.heterozygosity import Heterozygotes
from episcan.data.inheritance import Inheritance
from episcan.data.sex import FEMALE, MALE, UNKNOWN_SEX
from episcan.errors import DataError
from episcan.io.genotypes.formats import HalfCalls
from episcan.wording import counted, option

_ERROR_SHARE = 0.05
"""Errors make a haploid sample look heterozygous up to about this share as often as a diploid one is."""
_LEAST_EVIDENCE = 3.0
"""The log-likelihood ratio at which an end of the chromosome is taken for pseudo-autosomal."""


@dataclass(frozen=True, eq=False)
class SingleCopy:
    """Where some samples have only one copy of a SNP."""

    rows: NDArray[np.bool_]
    """Flags for the rows of the genotypes' source."""
    sex: int


@dataclass(frozen=True, eq=False)
class HaploidRows:
    """A source in which, for some rows and samples, half calls are homozygotes and heterozygotes are missing."""

    diploid: GenotypeSource
    is_haploid: NDArray[np.bool_]
    """Flags for those rows."""
    samples: NDArray[np.uint8]
    """A .bed row with the low bit of each of those samples set."""
    half_calls: HalfCalls | None
    keeps_heterozygotes: bool = False

    @property
    def n_snps(self) -> int:
        return self.diploid.n_snps

    @property
    def n_samples(self) -> int:
        return self.diploid.n_samples

    def read(self, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
        out, chosen = self.diploid.read(rows), np.flatnonzero(self.is_haploid[rows])
        if not len(chosen):
            return out
        # In a .bed, a heterozygote is 10 and a missing call 01.
        bed = out[chosen]
        if not self.keeps_heterozygotes:
            bed ^= (bed >> 1 & ~bed & self.samples) * np.uint8(3)
        if self.half_calls:
            places = np.searchsorted(self.half_calls.snps, rows[chosen]).clip(max=len(self.half_calls.snps) - 1)
            found = self.half_calls.snps[places] == rows[chosen]
            halves, calls = self.half_calls.packed[places[found]], bed[found]
            fills = (calls & ~(calls >> 1) & self.samples) * np.uint8(3)
            bed[found] = calls & ~fills | halves & fills
        out[chosen] = bed
        return out


def _haploid(
    genotypes: Genotypes,
    rows: NDArray[np.bool_],
    samples: NDArray[np.bool_],
    half_calls: HalfCalls | None,
    **options: bool,
) -> Genotypes:
    """`genotypes`, which are still all those of their file, through `HaploidRows`."""
    if half_calls:
        half_calls = half_calls._replace(snps=genotypes.rows[half_calls.snps])
    low_bits = np.packbits(np.stack([samples, np.zeros_like(samples)], axis=1), bitorder="little")
    return replace(genotypes, source=HaploidRows(genotypes.source, rows, low_bits, half_calls, **options))


def with_half_calls(genotypes: Genotypes, half_calls: HalfCalls | None) -> Genotypes:
    """The genotypes with every half call as a homozygote. These show which chromosomes have one copy, and in whom."""
    rows, samples = np.ones(genotypes.source.n_snps, bool), np.ones(genotypes.n_samples, bool)
    return _haploid(genotypes, rows, samples, half_calls, keeps_heterozygotes=True) if half_calls else genotypes


def include_sex_chromosome(
    dataset: Dataset, kinds: NDArray[np.int8], half_calls: HalfCalls | None
) -> tuple[Dataset, SingleCopy | None]:
    """The dataset with one sex haploid on X or Z, and where that is. `kinds` has the `Inheritance` of each SNP."""
    present = [kind for kind in (Inheritance.X, Inheritance.Z) if kind in kinds]
    if not present:
        return dataset.noting(Origin(notes=(f"{option('include_x')} found no SNP on X or Z.",))), None
    if len(present) > 1:
        raise DataError(f"The data has both an X and a Z. Correct its chromosomes, or leave out {option('include_x')}.")
    name, sexes, genotypes = present[0].name, dataset.samples.sexes, dataset.genotypes
    sex, who = (MALE, "males") if present == [Inheritance.X] else (FEMALE, "females")
    if (sexes == UNKNOWN_SEX).all():
        raise DataError(
            f"{option('include_x')} needs the samples' sex, and none is recorded. Add a column named sex to "
            f"{option('pheno')}, with M and F, or with 1 for males and 2 for females."
        )
    snps = np.flatnonzero(kinds == present[0])
    snps = snps[np.argsort(dataset.snps.positions[snps], kind="stable")]
    found = Heterozygotes.of(with_half_calls(genotypes, half_calls).select(snps), sexes)
    is_diploid = _pseudoautosomal(found, sex)
    # SNPs without a chromosome are here because they are haploid, and have no order.
    is_diploid &= chromosome_key(dataset.snps.chromosomes[snps[0]]) not in UNPLACED_KEYS
    if found.expected[is_diploid, sex].sum() > 0.9 * found.expected[:, sex].sum():
        raise DataError(
            f"The samples recorded as {who} are heterozygous all along {name}. Check the sex column, in which 1 is "
            "male and 2 female. If these SNPs are pseudo-autosomal, name their chromosome XY."
        )
    is_haploid = np.zeros(genotypes.source.n_snps, bool)
    is_haploid[genotypes.rows[snps[~is_diploid]]] = True
    note = (
        f"On {name}, {who} are haploid at {counted(int(np.count_nonzero(~is_diploid)), 'SNP')}, where "
        f"{found.observed[~is_diploid, sex].sum():,.0f} heterozygous calls of theirs became missing; "
        f"{np.count_nonzero(is_diploid):,} more are pseudo-autosomal."
    )
    dataset = replace(dataset, genotypes=_haploid(genotypes, is_haploid, sexes == sex, half_calls), includes_x=True)
    return dataset.noting(Origin(notes=(note,))), SingleCopy(is_haploid, sex)


def _pseudoautosomal(found: Heterozygotes, sex: int) -> NDArray[np.bool_]:
    """Flag the runs of SNPs at the two ends in which `sex` is diploid. That holds for any species and genome build."""
    observed, called = found.observed[:, sex], found.called[:, sex]
    rate = found.expected[:, sex] / np.maximum(called, 1)
    evidence = -observed * np.log(_ERROR_SHARE) + (called - observed) * np.log((1 - rate) / (1 - _ERROR_SHARE * rate))
    flags = np.zeros(len(evidence), bool)
    for inward in (slice(None), slice(None, None, -1)):
        if (totals := np.cumsum(evidence[inward])).max() > _LEAST_EVIDENCE:
            flags[inward][: totals.argmax() + 1] = True
    return flags
