"""The model of a case/control trait: logistic regression, or plain tables where there are no covariates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Columns
from episcan.data.trait import CaseControl
from episcan.engine.resources import Footprint
from episcan.engine.runner import Runner
from episcan.kernels.bounds import screening_floors
from episcan.kernels.dense_logistic import indicator_terms
from episcan.kernels.grouped_logistic import likelihood_ratio_given_last
from episcan.kernels.packing import Integers, Words
from episcan.kernels.shuffle import shuffled_cases, shuffled_samples
from episcan.kernels.tables import Sets
from episcan.models.base import (
    CellGrid,
    EffectScale,
    NullScreen,
    Residuals,
    ScanScreen,
    Screening,
    SetTests,
    TraitModel,
)
from episcan.models.binary import cost, effects
from episcan.models.binary.placement import place_null, place_scan
from episcan.models.binary.regression import ROUGH_TOLERANCE, Regression, RegressionTests
from episcan.models.binary.tables import TableTests, count_tables, score_tables
from episcan.models.design import ScanDesign
from episcan.models.screen.stripes import scan_footprint
from episcan.models.statistics import Statistic
from episcan.models.weighted.screening import WeightedScreening
from episcan.stats import Floats

_PERFECT_FIT = 0.1
"""A deviance below this leaves no sample in doubt."""


@dataclass(frozen=True)
class _BinaryScreening:
    design: ScanDesign

    def for_scan(self, runner: Runner) -> ScanScreen:
        return place_scan(self.design, runner)

    def for_permutations(self, permutations: int, runner: Runner) -> NullScreen:
        return place_null(self.design, permutations, runner)

    def floors(self, scores: Any) -> NDArray[np.float32]:
        return screening_floors(self.design.statistic.screen, scores, self.design.data.n_samples)

    def expected_seconds(self, permutations: int) -> float:
        return cost.expected_seconds(self.design, permutations)

    def scan_footprint(self) -> Footprint:
        return scan_footprint(self.design)

    def null_footprint(self, permutations: int) -> Footprint:
        return cost.null_footprint(self.design, permutations)


class BinaryModel(TraitModel):
    description = "a logistic model (up to {df} degrees of freedom), with Williams' correction"
    effect = EffectScale("odds_ratio", "odds ratio", 1.0, np.reciprocal, np.exp)
    kind, n_groups = "a case/control trait", 2
    grid_title = "Risk by genotype"
    grid_caption = (
        "Orange cells hold more cases than the whole study and blue cells fewer, with full colour at "
        f"{effects.FULL_COLOUR_ODDS} times the odds. The counts are not adjusted for anything."
    )

    @cached_property
    def _regression(self) -> Regression:
        return Regression(self.data, self.terms)

    @property
    def explains_trait(self) -> bool:
        return self._regression.deviance < _PERFECT_FIT

    def test(self, sets: Sets, statistic: Statistic) -> SetTests:
        counts = count_tables(self.data, sets)
        if len(self.terms):
            return RegressionTests(sets, statistic, self.data.levels[sets], counts, self._regression)
        return TableTests(sets, statistic, self.data.levels[sets], counts)

    def rough_lrt(self, sets: Sets) -> Floats:
        terms, lower_terms = indicator_terms(sets.shape[1])
        fits = self._regression.fit(sets, terms, [lower_terms], ROUGH_TOLERANCE, rough_variances=True)
        return np.maximum(fits.deviances[:, 0] - fits.deviances[:, 1], 0)

    def lrt_given_last(self, sets: Sets) -> Floats:
        return likelihood_ratio_given_last(count_tables(self.data, sets), ROUGH_TOLERANCE)

    def contrast_z(self, snps: Integers, contrast: Floats) -> float:
        terms, lower_terms = indicator_terms(len(snps))
        with_contrast = np.column_stack([terms[:, :lower_terms], contrast])
        fits = self._regression.fit(snps[None], with_contrast, [lower_terms], ROUGH_TOLERANCE)
        return float(np.sign(fits.estimates[0, -1]) * np.sqrt(max(fits.deviances[0, 0] - fits.deviances[0, 1], 0)))

    def residuals(self, predictor: Floats) -> Residuals:
        is_case, odds = self.data.status, np.exp(-np.abs(predictor))
        risks = np.where(predictor > 0, 1, odds) / (1 + odds)
        deviance = 2 * (np.log1p(odds).sum() + np.maximum(predictor, 0).sum() - predictor @ is_case)
        return Residuals(is_case - risks, odds / (1 + odds) ** 2, float(deviance))

    @cached_property
    def null_residuals(self) -> Residuals:
        return self.residuals(self._regression.predictor)

    def screening(self, design: ScanDesign) -> Screening:
        return WeightedScreening(design, self, is_logistic=True) if len(self.terms) else _BinaryScreening(design)

    def resample(self, seed: int, permutations: range, strata: Integers | None) -> "Words | BinaryModel":
        """Shuffled labels; or with covariates, the model of a status that is drawn from the fitted risks."""
        if not len(self.terms):
            return shuffled_cases(self.data.classes[1], seed, permutations, strata)
        n = self.data.n_samples
        together = np.zeros(n, np.int64)
        strata = together if strata is None else strata
        uniform = (shuffled_samples(together, seed, permutations.start) + 0.5) / n
        liability = self._regression.predictor + np.log(uniform / (1 - uniform))
        # In each stratum the highest liabilities are the cases, so that their number stays what it is.
        status = np.empty(n, np.int8)
        status[np.lexsort((liability, strata))] = self.data.status[np.lexsort((self.data.status, strata))]
        return replace(self, data=replace(self.data, trait=CaseControl(status), unnarrowed=None))

    def score_resampled(self, sets: Sets, statistic: Statistic, traits: Any, rows: Integers) -> Floats:
        if len(self.terms):
            return traits.test(sets, statistic).scores
        return score_tables(statistic, count_tables(self.data, sets, traits, rows))

    def additive_effect(self, sets: Sets) -> Columns:
        return effects.additive_effect(self._regression, sets)

    def terms_of(self, sets: Sets) -> Columns:
        return effects.terms_of(self._regression, sets, count_tables(self.data, sets), len(self.terms))

    @staticmethod
    def joined_log10p(chi2: Floats, df: Integers, totals: Columns) -> Floats:
        return effects.joined_log10p(chi2, df, totals)

    def last_term_effect(self) -> Columns:
        return effects.last_term_effect(self._regression)

    def cell_effects(self, sets: Sets) -> Columns:
        return effects.cell_effects(self._regression, sets, count_tables(self.data, sets))

    def cell_grid(self, snps: tuple[int, ...]) -> CellGrid:
        return effects.risk_grid(count_tables(self.data, np.array([snps]))[0])
