"""The model of a quantitative trait: least squares, on what an offset leaves of it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Columns
from episcan.data.trait import Quantitative
from episcan.engine.runner import Runner
from episcan.kernels.dense_logistic import indicator_terms
from episcan.kernels.packing import Integers
from episcan.kernels.shuffle import shuffled_samples
from episcan.kernels.tables import Sets
from episcan.models.base import CellGrid, EffectScale, Polygenic, Residuals, Screening, SetTests, TraitModel
from episcan.models.design import ScanDesign
from episcan.models.linear import effects
from episcan.models.linear.polygenic import Kinship, fit_polygenic
from episcan.models.linear.regression import LeastSquares
from episcan.models.statistics import LRT, Statistic
from episcan.models.weighted.screening import WeightedScreening
from episcan.stats import Floats

_PERFECT_FIT = 1e-10
"""The share of the trait's variance that rounding error could leave."""


@dataclass(frozen=True, eq=False)
class LinearModel(TraitModel):
    offset: Floats | None = None
    """What is taken from each sample's value before any test."""

    description = "a linear model (up to {df} degrees of freedom), by the F test"
    effect = EffectScale("beta", "effect", 0.0, np.negative, np.positive)
    kind, n_groups = "a quantitative trait", 1
    grid_title = "Mean by genotype"
    grid_caption = (
        "Orange cells have a higher mean than the whole study and blue cells a lower one, with full colour at one "
        "standard deviation. The means are not adjusted for anything."
    )
    is_measured = True

    @cached_property
    def _regression(self) -> LeastSquares:
        values = self.data.trait.values
        return LeastSquares(self.data, values if self.offset is None else values - self.offset, self.terms)

    def _of_values(self, values: Floats) -> Self:
        return replace(self, data=self.data.updated(trait=Quantitative(values)), offset=None)

    def among(self, samples: NDArray[np.bool_]) -> Self:
        model = super().among(samples)
        return model if model is self or self.offset is None else replace(model, offset=self.offset[samples])

    def less(self, predictor: Floats) -> Self:
        return replace(self, offset=predictor)

    def on_normal_scores(self) -> Self:
        from scipy.special import ndtri

        _, level_of, counts = np.unique(self.data.trait.values, return_inverse=True, return_counts=True)
        return self._of_values(ndtri((np.cumsum(counts) - counts / 2) / len(level_of))[level_of])

    def polygenic(self, fixed: Floats, runner: Runner) -> Polygenic:
        heritability, prediction = fit_polygenic(Kinship(self.data), fixed, self.data.trait.values, runner)
        return Polygenic(heritability, prediction, self._of_values(self.data.trait.values - prediction))

    @property
    def explains_trait(self) -> bool:
        return bool(self._regression.left_over.var() < _PERFECT_FIT * self._regression.scale**2)

    def test(self, sets: Sets, statistic: Statistic) -> SetTests:
        return self._regression.test(sets, statistic)

    def rough_lrt(self, sets: Sets) -> Floats:
        return self.test(sets, LRT).lrt

    def _last_terms(self, sets: Sets, terms: Floats, reduced: int) -> tuple[Floats, Floats]:
        """The likelihood ratio of all `terms` against the first so many, and the last term's estimate."""
        fits, cells = self._regression.fit(sets, terms, [reduced])
        return cells.sums[..., 1].sum(1) * np.log(np.maximum(np.divide(*fits.deviances.T), 1)), fits.estimates[:, -1]

    def lrt_given_last(self, sets: Sets) -> Floats:
        terms, lower_terms = indicator_terms(sets.shape[1] - 1)
        of_last = np.tile(np.eye(3)[:, 1:], (len(terms), 1))
        return self._last_terms(sets, np.column_stack([of_last, terms.repeat(3, axis=0)]), 2 + lower_terms)[0]

    def contrast_z(self, snps: Integers, contrast: Floats) -> float:
        terms, lower_terms = indicator_terms(len(snps))
        (lrt,), (sign,) = self._last_terms(snps[None], np.column_stack([terms[:, :lower_terms], contrast]), lower_terms)
        return math.copysign(math.sqrt(lrt), sign)

    def _residuals(self, left_over: Floats) -> Residuals:
        variance = max(float(left_over @ left_over) / len(left_over), _PERFECT_FIT * self._regression.scale**2)
        return Residuals(
            left_over / variance, np.full(len(left_over), 1 / variance), len(left_over) * math.log(variance)
        )

    def residuals(self, predictor: Floats) -> Residuals:
        return self._residuals(self.data.trait.values - self.data.trait.values.mean() - predictor)

    @cached_property
    def null_residuals(self) -> Residuals:
        return self._residuals(self._regression.left_over)

    def screening(self, design: ScanDesign) -> Screening:
        return WeightedScreening(design, self, is_logistic=False)

    def resample(self, seed: int, permutations: range, strata: Integers | None) -> Self:
        """The model of the shuffled residuals. Its covariates are fitted again in every test."""
        strata = np.zeros(self.data.n_samples, np.int64) if strata is None else strata
        return self._of_values(self._regression.left_over[shuffled_samples(strata, seed, permutations.start)])

    def score_resampled(self, sets: Sets, statistic: Statistic, traits: TraitModel, rows: Integers) -> Floats:
        return traits.test(sets, statistic).scores

    def additive_effect(self, sets: Sets) -> Columns:
        return effects.additive_effect(self._regression, sets)

    def terms_of(self, sets: Sets) -> Columns:
        return effects.terms_of(self._regression, sets)

    @staticmethod
    def joined_log10p(chi2: Floats, df: Integers, totals: Columns) -> Floats:
        return effects.joined_log10p(chi2, df, totals)

    def last_term_effect(self) -> Columns:
        return effects.last_term_effect(replace(self, terms=self.terms[:-1])._regression, self.terms[-1])

    def cell_effects(self, sets: Sets) -> Columns:
        return effects.cell_effects(self._regression, sets)

    def cell_grid(self, snps: tuple[int, ...]) -> CellGrid:
        return effects.mean_grid(self._regression.without_covariates, snps)
