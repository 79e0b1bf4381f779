"""The family-wise threshold of one statistic."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from episcan.data.factor import interaction_df, joint_df
from episcan.inference.null import Null
from episcan.models.base import SetTests
from episcan.models.statistics import Statistic
from episcan.stats import Floats, chi2_critical, p_from_log10p


def full_df(statistic: Statistic, order: int) -> int:
    """The degrees of freedom of a statistic for `order` SNPs, if all their genotype cells are occupied."""
    levels = [3] * order
    return interaction_df(levels) if statistic.tests_interaction else joint_df(levels)


@dataclass(frozen=True, eq=False)
class Threshold:
    """It comes from permutations if there are any, and otherwise from Bonferroni's correction."""

    statistic: Statistic
    order: int
    alpha: float
    n_tests: int
    null: Null | None = None
    recorded: float | None = None
    """The value of a permutation threshold whose null is no longer at hand."""

    @property
    def _df(self) -> int:
        return full_df(self.statistic, self.order)

    @property
    def is_bonferroni(self) -> bool:
        return self.null is None and self.recorded is None and self.statistic.is_chi_square

    @cached_property
    def value(self) -> float:
        """No score below this passes. It is infinite for a statistic that needs permutations and has none."""
        if self.is_bonferroni:
            return chi2_critical(self.alpha, self._df, self.n_tests)
        if self.null is not None:
            return max(self.null.threshold(self.alpha), 0.0)
        return math.inf if self.recorded is None else self.recorded

    def cutoffs(self, tests: SetTests) -> Floats:
        """For each set, the score that it must exceed."""
        return tests.cutoffs(self.value, self._df) if self.is_bonferroni else np.full(len(tests.sets), self.value)

    def p_fwer(self, scores: Floats, tests: SetTests) -> Floats:
        if self.is_bonferroni:
            return p_from_log10p(tests.log10p(scores, self._df, self._df) - math.log10(self.n_tests))
        return np.full(len(scores), np.nan) if self.null is None else self.null.p_fwer(scores)
