"""What shapes a trait beside the planted effects: a polygenic background, ancestry and an exposure."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import MISSING, Genotypes
from episcan.data.table import Columns
from episcan.errors import UsageError
from episcan.simulate.design import BINARY, StudyDesign
from episcan.simulate.exposure import exposure_moments
from episcan.simulate.models import ODDS_PREVALENCE
from episcan.simulate.penetrance import Effect, log_odds, risks_of, root_of
from episcan.simulate.study import Planted
from episcan.stats import Floats
from episcan.wording import option

MOST_POLYGENIC_SNPS = 1000

_LOGISTIC_VARIANCE = math.pi**2 / 3
_LARGEST_OFFSET = 20.0
_CALLS_AT_ONCE = 1 << 22


def polygenic_snps(
    design: StudyDesign, n_snps: int, planted: list[Planted], rng: np.random.Generator
) -> NDArray[np.int64]:
    """The first SNPs of random LD blocks that hold no planted effect, in ascending order."""
    if not design.polygenic:
        return np.empty(0, np.int64)
    n_blocks = -(-n_snps // design.ld_block)
    taken = [snp // design.ld_block for each in planted for snp in each.snps]
    blocks = rng.choice(n_blocks, min(n_blocks, MOST_POLYGENIC_SNPS + len(taken)), replace=False)
    if not len(blocks := blocks[~np.isin(blocks, taken)][:MOST_POLYGENIC_SNPS]):
        raise UsageError(f"{option('polygenic')} needs SNPs beside the causal ones. Raise {option('snps')}.")
    return np.sort(blocks) * design.ld_block


@dataclass(frozen=True, eq=False)
class Polygenic:
    values: Floats
    """What each [SNP, genotype code] adds to a score. A missing call adds nothing."""

    @classmethod
    def draw(cls, genotypes: Genotypes, rng: np.random.Generator) -> Self:
        """Normal effects of the standardised allele counts, scaled to give these people's scores a variance of 1."""
        counts = genotypes.count(np.ones((1, genotypes.n_samples), bool))[:, 0, :MISSING]
        centred = np.arange(3) - (counts @ np.arange(3) / np.maximum(counts.sum(1), 1))[:, None]
        spreads = np.sqrt((counts * centred**2).sum(1) / genotypes.n_samples)
        slopes = rng.standard_normal(len(counts)) / np.where(spreads > 0, spreads, np.inf)
        values = np.column_stack([slopes[:, None] * centred, np.zeros(len(counts))])
        return cls(values / (cls(values).scores(genotypes).std() or 1))

    def scores(self, genotypes: Genotypes) -> Floats:
        scores, step = np.zeros(genotypes.n_samples), max(1, _CALLS_AT_ONCE // genotypes.n_samples)
        for some in (slice(start, start + step) for start in range(0, len(self.values), step)):
            for values, codes in zip(self.values[some], genotypes.codes(some), strict=True):
                scores += values.take(codes)
        return scores


def other_shifts(design: StudyDesign, polygenic: Floats, ancestry: Floats, exposure: Floats) -> Floats:
    """How far these shift each person's trait, or log odds. The polygenic and ancestry scores have a variance of 1.

    For a status, the design's shares are those of a liability whose residual is logistic.
    """
    mean, spread = exposure_moments(design)
    total = 1.0 if design.is_quantitative else _LOGISTIC_VARIANCE / (1 - sum(design.variances))
    terms = zip(design.variances, (polygenic, ancestry, (exposure - mean) / spread), strict=True)
    return np.sum([math.sqrt(share * total) * scores for share, scores in terms], axis=0)


def base_log_odds(design: StudyDesign, effects: list[Effect]) -> float:
    prevalences = [effect.prevalence for effect in effects] or [design.prevalence or ODDS_PREVALENCE]
    return float(log_odds(np.array(prevalences)).mean())


def risk_offset(design: StudyDesign, planted: list[Planted], shifts: Floats, others: Floats) -> float:
    """What to add to people's planted and other shifts to get log odds that keep the model's prevalence."""
    base = base_log_odds(design, [each.effect for each in planted])
    if not design.is_structured:
        return base
    # One table's own prevalence in these people has the same sampling error as the risks that are matched to it.
    has_one_table = len(planted) == 1 and design.family != "exposure"
    prevalence = float(risks_of(base + (shifts if has_one_table else np.zeros(1))).mean())
    reach = _LARGEST_OFFSET + (0 if has_one_table else float(np.abs(shifts).max()))
    return root_of(
        lambda offset: float(risks_of(offset + shifts + others).mean()), prevalence, base - reach, base + reach
    )


def covariate_columns(design: StudyDesign, exposure: Floats, ancestries: NDArray[np.uint64] | None = None) -> Columns:
    """The columns of a study's covariate file, from each sample's exposure and the number of its ancestry."""
    columns: Columns = {}
    if ancestries is not None and design.n_ancestries > 1:
        columns["ancestry"] = np.array([f"pop{k + 1}" for k in range(design.n_ancestries)], object)[ancestries]
    if design.exposure:
        columns["exposure"] = exposure.astype(np.int64) if design.exposure == BINARY else exposure
    return columns
