"""Tests of SNP sets with covariates, by logistic regression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.kernels.dense_logistic import DenseModel, Fits, indicator_terms
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.base import SetTests
from episcan.models.batches import with_planes
from episcan.models.binary.tables import TableTests
from episcan.models.linear_algebra import orthogonal_basis
from episcan.models.statistics import JOINT_TEST, LRT, Statistic
from episcan.stats import Floats, numbered, rounded

_TOLERANCE = 1e-9


class Regression:
    """The logistic regression of a dataset's status on covariates [term, sample], to which genotype terms are added."""

    def __init__(self, data: Dataset, covariates: Floats) -> None:
        # Samples with the same covariates share a pattern, and are fitted as one point.
        patterns = np.zeros(data.n_samples, np.int64)
        for term in covariates:
            if patterns.max() + 1 < len(patterns):
                levels = np.unique(term, return_inverse=True)[1]
                patterns = np.unique(patterns * (levels.max() + 1) + levels, return_inverse=True)[1]
        # Numbered by their first sample, the patterns are read from memory in order.
        self._data, patterns = data, numbered(patterns)
        firsts = np.unique(patterns, return_index=True)[1]
        self._model = DenseModel.fitted(orthogonal_basis(covariates[:, firsts])[0], patterns, data.classes[1])
        self.deviance = self._model.deviance

    def fit(self, sets: Sets, terms: Floats, nested: list[int], tolerance: float) -> Fits:
        """`DenseModel.fit` for sets of the dataset's SNPs."""
        batches = with_planes(self._data, sets)
        parts = [self._model.fit(planes, renumbered, terms, nested, tolerance) for planes, renumbered, _ in batches]
        return Fits(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class RegressionTests(TableTests):
    """Tests with covariates in both models. Interaction information and accuracy cannot be adjusted, and are not."""

    regression: Regression

    @cached_property
    def unadjusted(self) -> SetTests:
        return TableTests(self.sets, self.statistic, self.levels, self.counts)

    @cached_property
    def _fits(self) -> Fits:
        """The fits of the lower-order and of all the genotype terms, after that of none if the joint test is wanted."""
        terms, lower_terms = indicator_terms(self.sets.shape[1])
        nested = [lower_terms] if self.statistic.tests_interaction else [0, lower_terms]
        return self.regression.fit(self.sets, terms, nested, _TOLERANCE)

    def _gain_over(self, model: int) -> Floats:
        return rounded(np.maximum(self._fits.deviances[:, model] - self._fits.deviances[:, -1], 0))

    @cached_property
    def _lrt_and_df(self) -> tuple[Floats, Integers]:
        df = self._fits.independent[:, indicator_terms(self.sets.shape[1])[1] :].sum(1)
        return np.where(df > 0, self._gain_over(-2), 0.0), df

    def score(self, statistic: Statistic) -> Floats:
        if statistic == JOINT_TEST == self.statistic:
            return self._gain_over(0)
        # For one SNP, the information and the likelihood ratio are the same test.
        return super().score(LRT if statistic.tests_interaction and self.sets.shape[1] == 1 else statistic)

    def lrt_reaches(self, threshold: float) -> NDArray[np.bool_]:
        return self.lrt >= threshold
