"""How much a set's statistic is inflated, judged by how its SNPs test with unrelated partners.

Relatives, duplicated samples, SNPs that change the trait's variance and poorly tagged strong loci all raise the test of
a SNP with any partner. A real interaction raises it with one.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from episcan.defaults import LINKED_R2
from episcan.inference.panel import Panel
from episcan.kernels.packing import Integers, Words
from episcan.kernels.tables import Sets
from episcan.models.base import Residuals
from episcan.models.cell_scores import cell_sums, interaction_part
from episcan.stats import Floats, chi2_critical

_MOST_PARTNERS, _FEWEST_PARTNERS = 1_000, 250
_CALLS_A_SNP = 20_000_000
"""Large studies use fewer partners, so that a SNP and its partners have about this many calls."""
_ONE_SIDED_95 = 1.6448536269514722
_MOST_CACHED = 4_000


class Inflation:
    def __init__(self, panel: Panel, residuals: Residuals) -> None:
        self._panel, self._data, self._values = panel, panel.data, np.column_stack(residuals[:2])
        count = min(max(_CALLS_A_SNP // self._data.n_samples, _FEWEST_PARTNERS), _MOST_PARTNERS, len(panel.snps))
        self._partners = np.arange(count) * len(panel.snps) // count
        self._tests: dict[tuple[int, ...], tuple[Floats, Integers]] = {}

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
            tests = self._tests[snps] = (left_over**2 * sums[..., 1]).sum(1), df
        return tests

    def _lower_bound(self, snps: tuple[int, ...], unrelated: NDArray[np.bool_], cutoff: float) -> float:
        """The lower 95% bound of the mean statistic a degree of freedom. The mean itself would erase real hubs."""
        statistics, df = self._with_partners(snps)
        interacting = unrelated & (statistics > max(cutoff, chi2_critical(0.05, 2 ** (len(snps) + 1), len(df))))
        kept = unrelated & (df > 0) & ~interacting & ~(self._r2[interacting] >= LINKED_R2).any(0)
        if not kept.any():
            return 1.0
        # Correlated partners count as fewer. Chance alone gives two SNPs an r2 of 1 / samples.
        flags = kept.astype(np.float32)
        copies = max(flags @ self._r2 @ flags / flags.sum() - flags.sum() / self._panel.n_samples, 1)
        spread = 2 / (9 * df[kept].sum() / copies)
        upper_quantile = (1 - spread + _ONE_SIDED_95 * np.sqrt(spread)) ** 3  # Wilson and Hilferty 1931
        return float(statistics[kept].sum() / df[kept].sum() / upper_quantile)

    def __call__(self, sets: Sets, cutoffs: Floats) -> Floats:
        """For each set, the largest bound as each of its SNPs in turn gives way to the partners; at least 1."""
        inflation = np.ones(len(sets))
        for row, (snps, cutoff) in enumerate(zip(sets, cutoffs.tolist(), strict=True)):
            unrelated = ~self._panel.beside(snps)[self._partners]
            for others in (tuple(np.delete(snps, at).tolist()) for at in range(len(snps))):
                inflation[row] = max(inflation[row], self._lower_bound(others, unrelated, cutoff))
        return inflation
