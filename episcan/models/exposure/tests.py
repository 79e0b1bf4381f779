"""The tests of some SNPs' interactions with an exposure."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.base import SetTests
from episcan.models.statistics import LRT, Statistic
from episcan.stats import Floats, chi2_log10p, f_log10p, p_from_log10p, rounded


@dataclass(frozen=True, eq=False)
class ExposureTests(SetTests):
    sets: Sets
    called: Integers
    ratios: Floats
    """Twice the logarithm of each likelihood ratio."""
    interaction_df: Integers
    estimates: Floats
    """[SNP, contrast]: how the effect of one counted allele changes with each contrast of the exposure."""
    information: Floats
    """[SNP, contrast, contrast]: the inverse of their covariance."""

    statistic = LRT

    @property
    def n(self) -> Integers:
        return self.called

    @property
    def lrt(self) -> Floats:
        return rounded(np.where(self.df > 0, np.maximum(self.ratios, 0), 0))

    @property
    def df(self) -> Integers:
        return self.interaction_df

    def full_df(self, statistic: Statistic) -> Integers:
        return np.full(len(self.sets), self.estimates.shape[1])

    def score(self, statistic: Statistic) -> Floats:
        return self.lrt

    def cell_means(self) -> Floats:
        raise NotImplementedError("The estimates describe an interaction with an exposure.")

    def pair_counts(self, first: int, second: int) -> Floats:
        raise NotImplementedError("These sets have one SNP.")

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)})


@dataclass(frozen=True, eq=False)
class FTests(ExposureTests):
    residual_df: Integers

    def cutoffs(self, statistic: Statistic, chi2: Floats) -> Floats:
        from scipy.special import betaincinv

        df = self.full_df(statistic)
        ratios = betaincinv(np.maximum(self.residual_df, 1) / 2, df / 2, p_from_log10p(chi2_log10p(chi2, df)))
        return np.fmax(-self.n * np.log(np.maximum(ratios, 1e-300)), chi2)

    def log10p(self, statistic: Statistic, values: Floats, df: Integers) -> Floats:
        return f_log10p(values / np.maximum(self.n, 1), df, self.residual_df)


@dataclass(frozen=True, eq=False)
class ChiSquareTests(ExposureTests):
    small_sample_factors: Floats

    def cutoffs(self, statistic: Statistic, chi2: Floats) -> Floats:
        return chi2 * self.small_sample_factors

    def log10p(self, statistic: Statistic, values: Floats, df: Integers) -> Floats:
        return chi2_log10p(values / self.small_sample_factors, df)
