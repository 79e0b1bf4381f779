"""The family-wise threshold of one statistic."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from episcan.data.dataset import Dataset
from episcan.inference.null import Null
from episcan.models.base import SetTests
from episcan.models.statistics import Statistic
from episcan.stats import Floats, chi2_critical, p_from_log10p


@dataclass(frozen=True, eq=False)
class Threshold:
    """A family-wise threshold: from permutations, or else Bonferroni's at each set's degrees of freedom."""

    statistic: Statistic
    alpha: float
    n_tests: int
    df_range: tuple[int, int]
    """The fewest and the most degrees of freedom that a set of the study can have."""
    null: Null | None = None
    recorded: float | None = None
    """The value of a permutation threshold whose null is no longer at hand."""

    @classmethod
    def of(cls, statistic: Statistic, data: Dataset, order: int, alpha: float, n_tests: int) -> Self:
        """Bonferroni's threshold for `n_tests` sets of `order` SNPs of `data`."""
        two_levels = min(int(np.count_nonzero(data.levels == 2)), order)
        three_levels = min(int(np.count_nonzero(data.levels == 3)), order)
        fewest, most = [2] * two_levels + [3] * (order - two_levels), [3] * three_levels + [2] * (order - three_levels)
        return cls(statistic, alpha, n_tests, (int(statistic.df(fewest)), int(statistic.df(most))))

    @property
    def is_bonferroni(self) -> bool:
        return self.null is None and self.recorded is None and self.statistic.is_chi_square

    def _at(self, df: int) -> float:
        if self.is_bonferroni:
            return chi2_critical(self.alpha, df, self.n_tests)
        if self.null is not None:
            return max(self.null.threshold(self.alpha), 0.0)
        return math.inf if self.recorded is None else self.recorded

    @cached_property
    def value(self) -> float:
        """The threshold of the sets with most degrees of freedom; infinite if it needs permutations and has none."""
        return self._at(self.df_range[1])

    @cached_property
    def lowest(self) -> float:
        """No set with a score below this passes."""
        return self._at(self.df_range[0])

    def cutoffs(self, tests: SetTests) -> Floats:
        """For each set, the score that it must exceed."""
        if not self.is_bonferroni:
            return np.full(len(tests.sets), self.value)
        dfs, which = np.unique(tests.full_df(self.statistic), return_inverse=True)
        return tests.cutoffs(self.statistic, np.array(list(map(self._at, dfs.tolist())))[which])

    def p_fwer(self, scores: Floats, tests: SetTests) -> Floats:
        if self.is_bonferroni:
            log10p = tests.log10p(self.statistic, scores, tests.full_df(self.statistic))
            return p_from_log10p(log10p - math.log10(self.n_tests))
        return np.full(len(scores), np.nan) if self.null is None else self.null.p_fwer(scores)
