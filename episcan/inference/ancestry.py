"""The ancestry components that a study has, if any. Unlike those that a user asks for, each must stand out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.inference.linkage import UNPLACED
from episcan.inference.panel import Panel, Singles
from episcan.stats import Floats

MOST_COMPONENTS = 10

_PRUNING_R2 = 0.2
_NOISE_MARGIN = 1.2
"""An eigenvalue must be this many times the largest that independent SNPs would give (Marchenko and Pastur 1967)."""
_FEWEST_CARRYING_SNPS = 8
"""If fewer SNPs hold half of a component's loading, it is a block of LD."""
_ITERATIONS = 12
_SNPS_AT_ONCE = 64


def _pruned(correlations: Singles) -> NDArray[np.intp]:
    """The SNPs that are not in LD with an earlier one that stays."""
    in_ld, stays = correlations**2 > _PRUNING_R2, np.diagonal(correlations) > 0.5
    for snp in np.flatnonzero(in_ld.sum(1) > 1).tolist():
        stays[snp + 1 :] &= ~(in_ld[snp, snp + 1 :] & stays[snp])
    return np.flatnonzero(stays)


def _leading_eigenvectors(matrix: Singles) -> tuple[Floats, Floats]:
    """The largest eigenvalues and their vectors [vector, row], by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((len(matrix), min(2 * MOST_COMPONENTS, len(matrix))), np.float32)
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(matrix @ basis)[0]
    values, vectors = np.linalg.eigh((basis.T @ matrix @ basis).astype(np.float64))
    return values[::-1], (basis @ vectors).T[::-1]


def _is_genome_wide(loading: Floats, chromosomes: NDArray[np.int64]) -> bool:
    shares, placed = loading**2, chromosomes != UNPLACED
    by_chromosome = np.bincount(chromosomes[placed], shares[placed])
    is_local = np.count_nonzero(by_chromosome) > 2 and by_chromosome.max() >= 0.5
    return not is_local and np.sort(shares)[::-1][: _FEWEST_CARRYING_SNPS - 1].sum() < 0.5


def _scores(panel: Panel, loadings: Floats, chosen: NDArray[np.bool_]) -> Floats:
    """The part of each component [component, sample] that the `chosen` SNPs of the panel make."""
    scores, used = np.zeros((len(loadings), panel.data.n_samples)), np.flatnonzero(chosen & loadings.any(0))
    for start in range(0, len(used), _SNPS_AT_ONCE):
        block = used[start : start + _SNPS_AT_ONCE]
        scores += loadings[:, block].astype(np.float32) @ panel.standardised(panel.snps[block])
    return scores


@dataclass(frozen=True, eq=False)
class Ancestry:
    loadings: Floats
    """[component, SNP of the panel]."""
    scores: Floats
    """[component, sample]."""

    @classmethod
    def of(cls, panel: Panel) -> Self:
        kept = _pruned(panel.correlations)
        loadings = np.zeros((0, len(panel.snps)))
        if len(kept) >= 2 * _FEWEST_CARRYING_SNPS:
            values, vectors = _leading_eigenvectors(panel.correlations[np.ix_(kept, kept)])
            chromosomes = panel.linkage.chromosomes[panel.snps[kept]]
            standing_out = vectors[values > _NOISE_MARGIN * (1 + np.sqrt(len(kept) / panel.n_samples)) ** 2]
            real = [vector for vector in standing_out if _is_genome_wide(vector, chromosomes)][:MOST_COMPONENTS]
            loadings = np.zeros((len(real), len(panel.snps)))
            loadings[:, kept] = np.reshape(real, (len(real), len(kept)))
        return cls(loadings, _scores(panel, loadings, np.ones(len(panel.snps), bool)))

    def __len__(self) -> int:
        return len(self.scores)

    def without(self, panel: Panel, left_out: NDArray[np.bool_]) -> Floats:
        """The components scored without some SNPs of the panel, so that they cannot absorb those SNPs' effects."""
        return self.scores - _scores(panel, self.loadings, left_out)
