"""A measured trait and an exposure: least squares, weighted by the trait's variance in each band of the exposure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from episcan.data.genotypes import MISSING
from episcan.data.table import Columns
from episcan.kernels.exposure_squares import ExposureFits, WeightedColumns
from episcan.kernels.tables import Sets
from episcan.models.exposure.base import ExposureModel
from episcan.models.exposure.tests import FTests
from episcan.models.linear.effects import student_effect
from episcan.models.linear.model import LinearModel
from episcan.models.linear_algebra import orthogonal_basis
from episcan.models.statistics import LRT, Statistic
from episcan.stats import Floats

_LEAST_VARIANCE = 1e-4
"""As a share of the pooled variance. A band in which the trait is constant must not get an infinite weight."""
_PERFECT_FIT = 1e-11
"""A residual sum of squares below this, for each sample, is rounding error."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearExposureModel(ExposureModel, LinearModel):
    description = "a linear model whose variance depends on the exposure, by the F test"
    grid_title = "Mean by genotype and exposure"
    grid_caption = (
        "Orange cells have a higher mean than their row and blue cells a lower one, with full colour at one standard "
        "deviation. The means are not adjusted for anything."
    )

    @cached_property
    def _left_over(self) -> Floats:
        rows, centred = self.basis.rows, self.data.trait.values - self.data.trait.values.mean()
        return centred - rows @ centred @ rows / len(centred)

    @cached_property
    def weights(self) -> Floats:
        """The inverse of the residual variance in each sample's band, from the unweighted fit without a SNP."""
        squares, bands = self._left_over**2, self.exposure.bands
        residual_df = np.bincount(bands, 1 - (self.basis.rows**2).sum(0) / len(bands))
        variances = np.bincount(bands, squares) / np.maximum(residual_df, 1e-6)
        return 1 / np.maximum(variances, _LEAST_VARIANCE * squares.mean() or 1)[bands]

    @cached_property
    def _unit(self) -> float:
        return float(self.weights.mean() ** -0.5)

    @cached_property
    def _columns(self) -> WeightedColumns:
        columns = np.vstack([self.basis.rows * self._unit, self._left_over]) * np.sqrt(self.weights)
        return WeightedColumns.of(columns, self.basis.multipliers, self.basis.df)

    def _sums_of_squares(self, fits: ExposureFits) -> Floats:
        """Those that the model without the interaction leaves, and those that the one with it does."""
        return np.maximum(fits.deviances[:, 1:], _PERFECT_FIT * self.data.n_samples).T

    def test(self, sets: Sets, statistic: Statistic = LRT) -> FTests:
        fits, counts = self._fit(sets, self._columns.fit)
        n, (reduced, full) = counts.sum(1), self._sums_of_squares(fits)
        residual_df = n - fits.rank
        df = np.count_nonzero(np.diagonal(fits.corners, 0, 1, 2), axis=1) * (residual_df > 0)
        estimates = self._in_contrasts(fits, df, self._unit, full / np.maximum(residual_df, 1))
        return FTests(sets, n, n * np.log(reduced / full), df, *estimates, residual_df)

    def upper_bounds(self, sets: Sets) -> Floats:
        fits, counts = self._fit(sets, self._columns.fit)
        return counts.sum(1) * np.log(np.divide(*self._sums_of_squares(fits)))

    def _effects(self, tests: FTests, variances: Floats) -> Columns:
        return student_effect(tests.estimates[:, 0], variances, tests.residual_df)

    def robust_inflation(self, snp: int) -> float:
        """By the sandwich estimator HC3 (MacKinnon and White 1985)."""
        codes, (rows, multipliers, df, _) = self.data.genotypes.codes([snp])[0], self.basis
        called, roots = codes != MISSING, np.sqrt(self.weights)
        terms = np.vstack([rows[1:], codes == 1, codes == 2, codes * rows[1:multipliers]])
        basis, adds = orthogonal_basis(terms[:, called])
        axes = np.linalg.qr((basis * roots[called]).T)[0]
        response, tested = (self._left_over * roots)[called], axes[:, len(basis) - adds[len(adds) - df :].sum() :]
        residuals, effects = response - axes @ (response @ axes), response @ tested
        spread = tested * (residuals / np.maximum(1 - (axes**2).sum(1), 1e-6))[:, None]
        robust = effects @ np.linalg.pinv(spread.T @ spread, hermitian=True) @ effects
        plain = effects @ effects * (len(response) - len(basis)) / max(residuals @ residuals, 1e-300)
        # A carrier that is fitted exactly shows nothing of its own variance.
        is_unchecked = (tested[(axes**2).sum(1) > 1 - 1e-6] ** 2).sum() > 1e-6
        return float(plain) if is_unchecked else float(plain / max(robust, 1e-6))
