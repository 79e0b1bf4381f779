"""Cases and controls, and an exposure: logistic regression, for the SNPs that a score test cannot dismiss."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Columns
from episcan.kernels.exposure_logistic import LogisticTerms
from episcan.kernels.exposure_squares import ExposureFits, WeightedColumns
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.binary.effects import FULL_COLOUR_ODDS
from episcan.models.binary.model import BinaryModel
from episcan.models.exposure.base import ExposureModel
from episcan.models.exposure.tests import ChiSquareTests
from episcan.models.statistics import LRT, Statistic
from episcan.models.terms import LARGEST_VARIANCE
from episcan.stats import Z_95, Floats, chi2_p

_NEGLIGIBLE_LEVERAGE = 0.02
_MOST_LEVERAGE, _MOST_OF_A_SNP = 0.6, 0.25
"""From here on the terms often separate the carriers, and no chi-square describes the test."""
_MOST_REMEMBERED = 5_000
_SLACK, _SLACK_OF_LEVERAGE, _SLACK_OF_SPARSITY = 0.3, 2.5, 3.5
"""They scale how far the root of the likelihood ratio may exceed that of the score test, and were set by simulation."""


class _Leverages(NamedTuple):
    """For each SNP, the mean leverage of the samples that its test rests on.

    A likelihood ratio is too large by about one over one less that mean: Bartlett's factor, to first order.
    """

    total: Floats
    of_snp: Floats
    """The part that the SNP's terms make."""
    of_interaction: Floats

    @property
    def are_testable(self) -> NDArray[np.bool_]:
        return (self.total < _MOST_LEVERAGE) & (self.of_snp < _MOST_OF_A_SNP)

    @property
    def factors(self) -> Floats:
        return 1 / (1 - np.where(self.are_testable & (self.total > _NEGLIGIBLE_LEVERAGE), self.total, 0))


@dataclass(frozen=True, eq=False, kw_only=True)
class BinaryExposureModel(ExposureModel, BinaryModel):
    description = "a logistic model, with a correction where carriers were few"
    grid_title = "Risk by genotype and exposure"
    grid_caption = (
        "Orange cells hold more cases than their row and blue cells fewer, with full colour at "
        f"{FULL_COLOUR_ODDS} times the odds. The counts are not adjusted for anything."
    )

    @cached_property
    def _columns(self) -> WeightedColumns:
        scores, weights, _ = self.null_residuals
        roots = np.sqrt(np.maximum(weights, 1e-12))
        return WeightedColumns.of(np.vstack([self.basis.rows * roots, scores / roots]), *self.basis[1:3])

    @cached_property
    def _terms(self) -> LogisticTerms:
        start = self.basis.rows @ self._regression.predictor / self.data.n_samples
        return LogisticTerms.of(self.basis.rows, self.data.classes[1], start, *self.basis[1:3])

    @cached_property
    def _leverage_parts(self) -> tuple[float, float, float]:
        """The leverage of the base terms; and for a SNP that everyone carried, of its interaction and other terms.

        Each is a mean over the samples by their part in the contrasts, per sample with a risk of one half.
        """
        (_, multipliers, df, _), weights = self.basis, np.maximum(self.null_residuals.weights, 1e-12)
        squares = np.linalg.qr(self._columns.by_sample[:, : len(self.basis.rows)])[0] ** 2
        # A sample that the base terms fit closely, as in a long tail of the exposure, has less part in any test.
        of_contrasts = squares[:, multipliers - df : multipliers].sum(1) * (1 - squares.sum(1))
        of_contrasts *= df / max(of_contrasts.sum(), 1e-300)
        parts = of_contrasts / (4 * weights * max(df, 1))
        return parts @ squares.sum(1), parts @ of_contrasts / 2, parts @ squares[:, : multipliers - df].sum(1)

    def _leverages(self, counts: Integers) -> _Leverages:
        n, (base, own, others) = self.data.n_samples, self._leverage_parts
        rarity = n / np.maximum(counts.sum(1) - counts.max(1), 0.5)
        of_snp = (own + others) * rarity
        return _Leverages(base * n / np.maximum(counts.sum(1), 1) + of_snp, of_snp, own * rarity)

    def has_enough_carriers(self, counts: Integers) -> NDArray[np.bool_]:
        return self._leverages(counts).are_testable

    @cached_property
    def _remembered(self) -> dict[int, list[Any]]:
        """The first exact fits. A scan makes those of its best rows first, and needs them again for its table."""
        return {}

    def _exact_fits(self, snps: Integers, out: ExposureFits, rows: Integers) -> None:
        """Fill some `rows` of `out` with the fits of those `snps`."""
        known = {row: self._remembered[snps[row]] for row in rows.tolist() if snps[row] in self._remembered}
        new = np.setdiff1d(rows, list(known))
        for at, fitted in enumerate(self._fit(snps[new, None], self._terms.fit)[0]):
            out[at][new] = fitted
            for row, earlier in known.items():
                out[at][row] = earlier[at]
        for row in new[: max(_MOST_REMEMBERED - len(self._remembered), 0)].tolist():
            self._remembered[snps[row]] = [values[row] for values in out]

    def _test(self, sets: Sets, exact_from: float) -> ChiSquareTests:
        """Score tests stand in for the SNPs whose leverage is below `exact_from`."""
        fits, counts = self._fit(sets, self._columns.fit)
        leverages = self._leverages(counts)
        # The degrees of freedom are found before separation can shrink any weight.
        df = np.count_nonzero(np.diagonal(fits.corners, 0, 1, 2), axis=1) * leverages.are_testable
        self._exact_fits(sets[:, 0], fits, np.flatnonzero((df > 0) & (leverages.total >= exact_from)))
        ratios = fits.deviances[:, 1] - fits.deviances[:, 2]
        df[np.isnan(ratios)] = 0
        estimates = self._in_contrasts(fits, df, 1, np.ones(len(sets)))
        return ChiSquareTests(sets, counts.sum(1), ratios, df, *estimates, leverages.factors)

    def test(self, sets: Sets, statistic: Statistic = LRT) -> ChiSquareTests:
        return self._test(sets, 0)

    def test_for_calibration(self, sets: Sets) -> ChiSquareTests:
        return self._test(sets, _NEGLIGIBLE_LEVERAGE)

    def upper_bounds(self, sets: Sets) -> Floats:
        """The score test, widened by the third-order terms that it ignores. That is no proof."""
        fits, counts = self._fit(sets, self._columns.fit)
        leverages, score = self._leverages(counts), (fits.corners[:, -1] ** 2).sum(1)
        of_all_terms = np.maximum(fits.deviances[:, 0] - fits.deviances[:, 2], 0)
        sparsity = np.sqrt(leverages.of_interaction)
        slack = sparsity * (_SLACK + _SLACK_OF_LEVERAGE * leverages.total + _SLACK_OF_SPARSITY * sparsity)
        bounds = (np.sqrt(score) + slack * (of_all_terms + 1)) ** 2 * leverages.factors
        return np.where(leverages.are_testable, bounds, 0)

    def _effects(self, tests: ChiSquareTests, variances: Floats) -> Columns:
        # Separation is judged for one standard deviation of the exposure, whatever its units.
        is_finite = variances * self.exposure.contrasts[0].var() < LARGEST_VARIANCE
        beta, se = (np.where(is_finite, values, np.nan) for values in (tests.estimates[:, 0], np.sqrt(variances)))
        with np.errstate(over="ignore"):
            ratios = {
                name: np.exp(beta + z * se) for name, z in (("odds_ratio", 0), ("ci_low", -Z_95), ("ci_high", Z_95))
            }
        return ratios | {"beta": beta, "se": se, "wald": (beta / se) ** 2, "p_additive": chi2_p((beta / se) ** 2)}
