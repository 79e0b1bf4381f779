"""Tests of SNP sets against a measured trait, by least squares."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.kernels.dense_logistic import Fits, indicator_terms
from episcan.kernels.least_squares import CellSums, Values, fit_least_squares
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.base import SetTests
from episcan.models.linear_algebra import orthogonal_basis
from episcan.models.sex_terms import batches_to_fit, males_to_allow_for
from episcan.models.statistics import INFORMATION, JOINT_TEST, Statistic
from episcan.stats import Floats, chi2_log10p, f_log10p, p_from_log10p, rounded

_PERFECT_FIT = 1e-11
"""A residual sum of squares below this, for each sample, is rounding error."""


class LeastSquares:
    """The regression of a `response` on covariates [term, sample], to which genotype terms are added.

    It is fitted in standard deviations about the mean, so that neither units nor a large offset cost precision.
    """

    def __init__(self, data: Dataset, response: Floats, covariates: Floats, by_sex: bool = True) -> None:
        self.data, self.response, self.basis = data, response, orthogonal_basis(covariates)[0]
        self.mean, self.scale = float(response.mean()), float(response.std()) or 1.0
        self._values = Values.of(np.vstack([self.basis, (response - self.mean) / self.scale]))
        self.is_male = males_to_allow_for(data) if by_sex else None
        self.least_squares = _PERFECT_FIT * data.n_samples

    @cached_property
    def left_over(self) -> Floats:
        """What the covariates leave of the response, in its own units."""
        centred = self.response - self.mean
        return centred - self.basis @ centred @ self.basis / len(centred)

    @cached_property
    def without_covariates(self) -> "LeastSquares":
        return LeastSquares(self.data, self.data.trait.values, self.basis[:0], by_sex=False)

    def fit(
        self,
        sets: Sets,
        terms: Floats,
        nested: list[int],
        by_sex: bool = True,
        intercept: bool = True,
        described: int = 0,
    ) -> tuple[Fits, CellSums]:
        """`fit_least_squares` for sets of the dataset's SNPs. With `by_sex`, X brings in sex x each SNP."""
        n_cells, n_terms = terms.shape
        batches, terms = batches_to_fit(self.data, sets, terms, self.is_male if by_sex else None)
        first, everyone = terms.shape[1] - n_terms, self.data.everyone
        stages = [first + size for size in nested]
        parts = [
            fit_least_squares(*batch, everyone, self._values, terms, stages, intercept, described) for batch in batches
        ]
        (squares, *of_terms), (sums, *of_sets) = (
            map(np.concatenate, zip(*each, strict=True)) for each in zip(*parts, strict=True)
        )
        fits = Fits(np.maximum(squares, self.least_squares), *of_terms).from_term(first)
        return fits, CellSums(sums.reshape(len(sets), n_cells, len(terms) // n_cells, 2).sum(2), *of_sets)

    def test(self, sets: Sets, statistic: Statistic) -> "LinearTests":
        terms, lower_terms = indicator_terms(sets.shape[1])
        fits, cells = self.fit(sets, terms, [0, lower_terms])
        df = fits.independent[:, lower_terms:].sum(1)
        return LinearTests(sets, statistic, self.data.levels[sets], self, fits.deviances, df, *cells)


@dataclass(frozen=True, eq=False)
class LinearTests(SetTests):
    """A statistic is n times the logarithm of a ratio of residual sums of squares, and its p is the F test's."""

    sets: Sets
    statistic: Statistic
    levels: NDArray[np.int8]
    regression: LeastSquares
    residual_squares: Floats
    """[set, model]: with no genotype term, with the lower-order ones, and with all."""
    interaction_df: Integers
    cell_sums: Floats
    squares: Floats
    rank: Integers

    @cached_property
    def n(self) -> Integers:
        return self.cell_sums[..., 1].sum(1).astype(np.int64)

    @property
    def df(self) -> Integers:
        return np.where(self.n > self.rank, self.interaction_df, 0)

    def _gain(self, reduced: Floats, full: Floats) -> Floats:
        return rounded(np.where(self.n > self.rank, self.n * np.log(np.maximum(reduced / full, 1)), 0))

    @property
    def lrt(self) -> Floats:
        return self._gain(*self.residual_squares[:, 1:].T)

    @cached_property
    def unadjusted(self) -> SetTests:
        plain = len(self.regression.basis) == 1
        return self if plain else self.regression.without_covariates.test(self.sets, self.statistic)

    def _margin(self, *positions: int) -> Floats:
        """Sums and sizes [set, genotype at each of `positions`..., 2]."""
        order = self.sets.shape[1]
        table = self.cell_sums.reshape(len(self.sets), *(3,) * order, 2)
        return table.sum(tuple(1 + k for k in range(order) if k not in positions))

    def _within_cells(self, *positions: int) -> Floats:
        """The residual sum of squares about the means of the cells of some of the SNPs, without covariates."""
        sums, sizes = np.moveaxis(self._margin(*positions).reshape(len(self.sets), 3 ** len(positions), 2), 2, 0)
        return np.maximum(self.squares - (sums**2 / np.maximum(sizes, 1)).sum(1), self.regression.least_squares)

    def score(self, statistic: Statistic) -> Floats:
        order = self.sets.shape[1]
        if statistic == JOINT_TEST and self.regression.is_male is not None:
            # Sex x each SNP would take one sex's main effects out of the joint test.
            return self._gain(*self.regression.fit(self.sets, indicator_terms(order)[0], [0], False)[0].deviances.T)
        if statistic == JOINT_TEST:
            return self._gain(*self.residual_squares[:, ::2].T)
        if statistic == INFORMATION and order > 1:
            subsets = (some for size in range(order + 1) for some in itertools.combinations(range(order), size))
            logs = sum((-1) ** (order - len(some)) * np.log(self._within_cells(*some)) for some in subsets)
            return rounded(-self.n * logs)
        return self.lrt

    def cutoffs(self, statistic: Statistic, chi2: Floats) -> Floats:
        from scipy import special

        # Few sets differ in all of these, and the inverse of the distribution is slow.
        kinds = (self.n - self.rank) * 1_000 + self.full_df(statistic)
        _, firsts, which = np.unique(kinds, return_index=True, return_inverse=True)
        df, residual_df = self.full_df(statistic)[firsts], np.maximum((self.n - self.rank)[firsts], 1)
        ratios = special.betaincinv(residual_df / 2, df / 2, p_from_log10p(chi2_log10p(chi2[firsts], df)))
        return np.fmax(-self.n * np.log(np.maximum(ratios, 1e-300))[which], chi2)

    def log10p(self, statistic: Statistic, values: Floats, df: Integers) -> Floats:
        return f_log10p(values / np.maximum(self.n, 1), df, self.n - self.rank)

    def cell_means(self) -> Floats:
        return self.cell_sums * (self.n / self.residual_squares[:, -1])[:, None, None]

    def pair_counts(self, first: int, second: int) -> Floats:
        return self._margin(first, second)[..., 1:]

    def take(self, rows: NDArray[Any]) -> Self:
        by_set = ("sets", "levels", "residual_squares", "interaction_df", "cell_sums", "squares", "rank")
        return replace(self, **{name: getattr(self, name)[rows] for name in by_set})
