"""Tests of SNP sets with covariates, by logistic regression."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.kernels.dense_logistic import DenseModel, Fits, indicator_terms
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.base import SetTests
from episcan.models.binary.large_sample import approximate_lrt
from episcan.models.binary.tables import TableTests
from episcan.models.linear_algebra import orthogonal_basis
from episcan.models.sex_terms import batches_to_fit, males_to_allow_for
from episcan.models.statistics import JOINT_TEST, LRT, Statistic
from episcan.stats import Floats, rounded

ROUGH_TOLERANCE = 1e-4

_TOLERANCE = 1e-9
_MOST_REMEMBERED = 50_000
_SAMPLES_A_PATTERN = 8


def _shared_patterns(variables: list[NDArray[Any]]) -> Integers | None:
    """The same number for samples that agree in all `variables`; None if too few do for that to speed a fit up."""
    patterns = np.zeros(len(variables[0]), np.int64)
    for values in variables:
        levels = np.unique(values, return_inverse=True)[1]
        patterns = np.unique(patterns * (levels.max() + 1) + levels, return_inverse=True)[1]
        if patterns.max() * _SAMPLES_A_PATTERN > len(patterns):
            return None
    return patterns


class Regression:
    """The logistic regression of a dataset's status on covariates [term, sample], to which genotype terms are added."""

    def __init__(self, data: Dataset, covariates: Floats) -> None:
        patterns = _shared_patterns([data.status, *covariates])
        firsts = slice(None) if patterns is None else np.unique(patterns, return_index=True)[1]
        basis, adds = orthogonal_basis(covariates[:, firsts])
        self._data, self._model = data, DenseModel.fitted(data.everyone, basis, data.classes[1][firsts], patterns)
        self.deviance = self._model.deviance
        self._last_scale = (covariates[-1, firsts] * basis[-1]).mean() if adds[-1:].any() else np.nan
        self.is_male = males_to_allow_for(data)
        self.remembered: dict[tuple[int, ...], tuple[float, ...]] = {}
        """The `lrt` and `df` of the first sets fitted. A scan needs those of its best rows again, for its table."""

    @property
    def predictor(self) -> Floats:
        """Each sample's log odds, from the covariates alone."""
        return self._model.predictor

    def fit(
        self,
        sets: Sets,
        terms: Floats,
        nested: list[int],
        tolerance: float,
        by_sex: bool = True,
        described: int = 0,
        rough_variances: bool = False,
    ) -> Fits:
        """`DenseModel.fit` for sets of the dataset's SNPs. With `by_sex`, X brings sex x each SNP into every model."""
        n_terms = terms.shape[1]
        batches, terms = batches_to_fit(self._data, sets, terms, self.is_male if by_sex else None)
        first = terms.shape[1] - n_terms
        stages = [first + size for size in nested]
        parts = [self._model.fit(*batch, terms, stages, tolerance, described, rough_variances) for batch in batches]
        return Fits(*map(np.concatenate, zip(*parts, strict=True))).from_term(first)

    def approximate_lrt(self, sets: Sets) -> Floats:
        """`approximate_lrt` of some sets; NaN throughout if the fits are quick already or need sex x each SNP."""
        if self.is_male is not None or len(self._model.pattern_of):
            return np.full(len(sets), np.nan)
        table = self._model.table[1 : 1 + self._data.n_samples]
        return approximate_lrt(self._data, sets, self.predictor, table.T[1:] * table[:, 0])

    def fit_last_covariate(self, tolerance: float) -> Fits:
        """The fit of the covariates alone, with the last one as its only term."""
        fits, scale = self._model.fit_covariates(tolerance), self._last_scale
        estimates, variances = fits.estimates[:, -1:] / scale, fits.variances[:, -1:] / scale**2
        return fits._replace(estimates=estimates, variances=variances, independent=~np.isnan([[scale]]))


@dataclass(frozen=True, eq=False)
class RegressionTests(TableTests):
    """Tests with covariates in both models. Interaction information and accuracy cannot be adjusted, and are not."""

    regression: Regression
    tolerance: float = _TOLERANCE

    @property
    def rough(self) -> Self:
        tests, lrt = replace(self, tolerance=ROUGH_TOLERANCE), rounded(self.regression.approximate_lrt(self.sets))
        df = np.full(len(lrt), 2 ** self.sets.shape[1])
        if (need_fits := np.isnan(lrt)).any():
            lrt[need_fits], df[need_fits] = tests.take(need_fits)._lrt_and_df
        vars(tests)["_lrt_and_df"] = lrt, df
        return tests

    @cached_property
    def unadjusted(self) -> SetTests:
        return TableTests(self.sets, self.statistic, self.levels, self.counts)

    @cached_property
    def _fits(self) -> Fits:
        """The fits of the lower-order and of all the genotype terms, after that of none if the joint test is wanted."""
        terms, lower_terms = indicator_terms(self.sets.shape[1])
        nested = [lower_terms] if self.statistic.tests_interaction else [0, lower_terms]
        return self.regression.fit(self.sets, terms, nested, self.tolerance, rough_variances=True)

    def _gain_over(self, model: int, fits: Fits | None = None) -> Floats:
        deviances = (fits or self._fits).deviances
        return rounded(np.maximum(deviances[:, model] - deviances[:, -1], 0))

    @cached_property
    def _joint(self) -> Floats:
        if self.regression.is_male is None:
            return self._gain_over(0)
        # Sex x each SNP would take one sex's main effects out of the joint test.
        terms = indicator_terms(self.sets.shape[1])[0]
        return self._gain_over(0, self.regression.fit(self.sets, terms, [0], self.tolerance, by_sex=False))

    @cached_property
    def _lrt_and_df(self) -> tuple[Floats, Integers]:
        if self.tolerance != _TOLERANCE or not self.statistic.tests_interaction:
            return self._fitted_lrt_and_df()
        known, keys = self.regression.remembered, list(map(tuple, self.sets.tolist()))
        values = np.array([known.get(key, (np.nan, -1)) for key in keys], np.float64).reshape(-1, 2)
        if len(new := np.flatnonzero(values[:, 1] < 0)):
            values[new] = np.column_stack(self.take(new)._fitted_lrt_and_df())
            for row in new[: max(_MOST_REMEMBERED - len(known), 0)].tolist():
                known[keys[row]] = tuple(values[row].tolist())
        return values[:, 0].copy(), values[:, 1].astype(np.int64)

    def _fitted_lrt_and_df(self) -> tuple[Floats, Integers]:
        df = self._fits.independent[:, indicator_terms(self.sets.shape[1])[1] :].sum(1)
        return np.where(df > 0, self._gain_over(-2), 0.0), df

    def score(self, statistic: Statistic) -> Floats:
        if statistic == JOINT_TEST == self.statistic:
            return self._joint
        # For one SNP, the information and the likelihood ratio are the same test.
        return super().score(LRT if statistic.tests_interaction and self.sets.shape[1] == 1 else statistic)

    def lrt_reaches(self, threshold: float) -> NDArray[np.bool_]:
        return self.lrt >= threshold

    def take(self, rows: NDArray[Any]) -> Self:
        taken = super().take(rows)
        if "_fits" in vars(self):
            vars(taken)["_fits"] = Fits(*(values[rows] for values in self._fits))
        return taken
