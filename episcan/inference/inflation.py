"""How much a set's statistic is inflated, judged by how its SNPs test with unrelated partners.

Relatives, duplicated samples, SNPs that change the trait's variance and poorly tagged strong loci all raise the test of
a SNP with any partner. A real interaction raises it with one.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import MISSING
from episcan.defaults import LINKED_R2
from episcan.inference.panel import Panel
from episcan.kernels.genotype_sums import in_pairs
from episcan.kernels.packing import Integers, Words
from episcan.kernels.tables import Sets
from episcan.models.base import Residuals
from episcan.models.cell_scores import cell_sums, interaction_part
from episcan.models.exposure.base import ExposureModel
from episcan.stats import Floats, chi2_critical

_MOST_PARTNERS, _FEWEST_PARTNERS = 1_000, 250
_CALLS_A_SNP = 20_000_000
"""Large studies use fewer partners, so that a SNP and its partners have about this many calls."""
_MOST_ANCHORS, _FEWEST_ANCHORS = 50, 5
_FEWEST_FOR_A_STUDY = 5
"""With fewer SNPs than this for each of a set, one real interaction would be typical of the study."""
_CALLS_A_STUDY = 100_000_000
"""The study as a whole is judged by as many SNPs as have about this many calls with their partners."""
_ONE_SIDED_95 = 1.6448536269514722
_MOST_CACHED = 4_000


def _bounds(mean: float, df: float) -> tuple[float, float]:
    """The one-sided 95% bounds of a mean statistic a degree of freedom (Wilson and Hilferty 1931)."""
    spread = 2 / (9 * df)
    step = _ONE_SIDED_95 * np.sqrt(spread)
    return float(mean / (1 - spread + step) ** 3), float(mean / max(1 - spread - step, 0.01) ** 3)


def _of_a_study(mean: float, df: float) -> float:
    """The clearer it is that a study is inflated, the less benefit of the doubt it gets."""
    lower, upper = _bounds(mean, df)
    return min(1 + 2 * (lower - 1), upper)


class Inflation:
    def __init__(self, panel: Panel, residuals: Residuals) -> None:
        self._panel, self._data, self._values = panel, panel.data, in_pairs(np.column_stack(residuals[:2]))
        self._variances = in_pairs(np.column_stack([residuals.scores**2, residuals.weights]))
        count = min(max(_CALLS_A_SNP // self._data.n_samples, _FEWEST_PARTNERS), _MOST_PARTNERS, len(panel.snps))
        self._partners = np.arange(count) * len(panel.snps) // count
        self._tests: dict[tuple[int, ...], tuple[Floats, Integers]] = {}
        self._of_study: dict[int, float] = {}

    @cached_property
    def _planes(self) -> Words:
        return self._data.genotypes.planes(self._panel.snps[self._partners])

    @cached_property
    def _r2(self) -> NDArray[np.float32]:
        return self._panel.correlations[np.ix_(self._partners, self._partners)] ** 2

    def _with_partners(self, snps: tuple[int, ...]) -> tuple[Floats, Integers]:
        """The score test of the interaction of `snps` with each partner, and its degrees of freedom."""
        if (tests := self._tests.get(snps)) is None:
            planes, count = np.concatenate([self._planes, self._data.genotypes.planes(list(snps))]), len(self._partners)
            sets = np.column_stack([np.tile(count + np.arange(len(snps)), (count, 1)), np.arange(count)])
            sums = cell_sums(planes, sets, self._data.everyone, self._values)
            left_over, df = interaction_part(sums)
            if len(self._tests) > _MOST_CACHED:
                self._tests = {}
            statistics = (left_over**2 * sums[..., 1]).sum(1)
            if self._data.counts[:, :, MISSING].any():
                # The samples with calls can vary more than all do, as when calls are missing in controls only.
                observed, expected = cell_sums(planes, sets, self._data.everyone, self._variances).sum(1).T
                statistics *= expected / np.maximum(observed, 1e-300)
            tests = self._tests[snps] = statistics, df
        return tests

    def _copies(self, chosen: NDArray[np.bool_]) -> float:
        """How many of the chosen partners count as one, because they are correlated."""
        flags = chosen.astype(np.float32)
        # Chance alone gives two SNPs an r2 of 1 / samples.
        return max(flags @ self._r2 @ flags / flags.sum() - flags.sum() / self._panel.n_samples, 1)

    def _mean(self, snps: Integers, unrelated: NDArray[np.bool_], cutoff: float) -> tuple[float, float]:
        """The mean statistic a degree of freedom with partners that do not interact, and the df that it is worth."""
        statistics, df = self._with_partners(tuple(snps.tolist()))
        interacting = unrelated & (statistics > max(cutoff, chi2_critical(0.05, 2 ** (len(snps) + 1), len(df))))
        kept = unrelated & (df > 0) & ~interacting & ~(self._r2[interacting] >= LINKED_R2).any(0)
        if not kept.any():
            return 1.0, 1.0
        return statistics[kept].sum() / df[kept].sum(), df[kept].sum() / self._copies(kept)

    def _study_wide(self, order: int) -> float:
        """The inflation of a typical SNP, which rests on many more tests than one SNP has."""
        if len(self._partners) < _FEWEST_FOR_A_STUDY * order:
            return 1.0
        if order not in self._of_study:
            partners = self._panel.snps[self._partners]
            count = _CALLS_A_STUDY // (self._data.n_samples * len(partners))
            count = min(max(count, _FEWEST_ANCHORS), _MOST_ANCHORS, len(partners) // (order - 1))
            spread = np.arange(count * (order - 1)) * len(partners) // (count * (order - 1))
            cutoff = chi2_critical(0.05, 2**order, len(partners) ** order)
            anchors = partners[spread].reshape(order - 1, count).T
            means, df = np.transpose([self._mean(snps, self._unrelated(snps), cutoff) for snps in anchors])
            copies = self._copies(np.isin(np.arange(len(partners)), spread))
            # The median is not moved by a real hub, at the price of pi / 2 times the variance of the mean.
            self._of_study[order] = _of_a_study(np.median(means), df.sum() / copies / (np.pi / 2))
        return self._of_study[order]

    def _unrelated(self, snps: Integers) -> NDArray[np.bool_]:
        return ~self._panel.beside(snps)[self._partners]

    def __call__(self, sets: Sets, cutoffs: Floats) -> Floats:
        """For each set, the largest inflation: the study's, or that as one of its SNPs gives way to the partners."""
        inflation = np.ones(len(sets))
        for row, (snps, cutoff) in enumerate(zip(sets, cutoffs.tolist(), strict=True)):
            unrelated = self._unrelated(snps)
            # The lower bound, since the mean itself would erase real hubs.
            bounds = [_bounds(*self._mean(np.delete(snps, at), unrelated, cutoff))[0] for at in range(len(snps))]
            inflation[row] = max(1, self._study_wide(len(snps)), *bounds)
        return inflation


class ExposureInflation(Inflation):
    """The same for an exposure, whose tests with the partners are those of its scan."""

    def __init__(self, panel: Panel, model: ExposureModel) -> None:
        super().__init__(panel, model.null_residuals)
        tests = model.test_for_calibration(panel.snps[self._partners, None])
        self._tests[()] = tests.lrt / tests.cutoffs(tests.statistic, np.ones(len(tests.sets))), tests.df
        self._cutoff = chi2_critical(0.05, model.exposure.df, len(self._partners))

    def of_snp(self, snp: int) -> float:
        """The inflation among the partners that are unrelated to a SNP; at least 1."""
        return max(1, _of_a_study(*self._mean(np.empty(0, np.int64), self._unrelated(np.array([snp])), self._cutoff)))
