"""Whether a high score is an interaction, and if not, what it is."""

import itertools
import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import chromosome_key
from episcan.data.dataset import Dataset
from episcan.engine.runner import Runner
from episcan.inference.leads import select_leads
from episcan.inference.null import Null
from episcan.kernels.bounds import INTERACTION
from episcan.kernels.conditional import LeadModel
from episcan.kernels.tables import Sets, Tables
from episcan.models.binary.tables import STATISTICS, margin, rounded, small_sample_factor, with_planes
from episcan.models.design import ScanDesign
from episcan.stats import Floats, allele_correlation, chi2_critical, chi2_log10p, p_from_log10p

LINKED_R2 = 0.1
NO_LEAD = -1

_UNPLACED = ("", "0")

# Fits near separation converge slowly, so they are finished only where a rough value leaves the verdict in doubt.
_ROUGH_TOLERANCE, _ROUGH_ERROR, _FINE_TOLERANCE = 0.05, 2.0, 1e-8


class Verdict(IntEnum):
    NOT_SIGNIFICANT = 0
    MAIN_EFFECTS = 1
    PHANTOM = 2
    LINKED = 3
    ASSOCIATED = 4
    INTERACTION = 5

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True, eq=False)
class Criterion:
    """The family-wise test of one statistic: by permutations if there is a null, else by Bonferroni on chi-square."""

    alpha: float
    n_tests: int
    df: int | None
    null: Null | None = None

    @cached_property
    def threshold(self) -> float:
        """No score below this passes."""
        if self.null is not None:
            return max(self.null.threshold(self.alpha), 0.0)
        return math.inf if self.df is None else chi2_critical(self.alpha / self.n_tests, self.df)

    def cutoffs(self, counts: Tables) -> Floats:
        """For each table, the score that must be exceeded."""
        if self.null is not None or self.df is None:
            return np.full(len(counts), self.threshold)
        return self.threshold * small_sample_factor(counts, self.df)

    def p_fwer(self, scores: Floats, counts: Tables) -> Floats:
        if self.null is not None:
            return self.null.p_fwer(scores)
        if self.df is None:
            return np.full(len(scores), np.nan)
        return p_from_log10p(
            chi2_log10p(scores / small_sample_factor(counts, self.df), self.df) - math.log10(self.n_tests)
        )


def _is_high(correlation: Floats) -> NDArray[np.bool_]:
    return np.round(correlation**2, 12) >= LINKED_R2


def _linked(data: Dataset, sets: Sets, counts: Tables) -> NDArray[np.bool_]:
    linked = np.zeros(len(sets), bool)
    chromosomes = np.vectorize(chromosome_key, [object])(data.snps.chromosomes[sets])
    for i, j in itertools.combinations(range(sets.shape[1]), 2):
        pair, first, second = margin(counts, i, j), chromosomes[:, i], chromosomes[:, j]
        pooled, controls, cases = (allele_correlation(table) for table in (pair.sum(3), pair[..., 0], pair[..., 1]))
        # An interaction alone correlates its SNPs too, but one way in cases and the other way in controls.
        in_both_classes = _is_high(controls) & _is_high(cases) & (controls * cases > 0)
        unplaced = np.isin(first, _UNPLACED) | np.isin(second, _UNPLACED)
        linked |= np.where(unplaced, in_both_classes, _is_high(pooled) & (first == second))
    return linked


@dataclass(frozen=True, eq=False)
class Judge:
    design: ScanDesign
    ranked: Criterion
    """The test of the statistic that the scan ranks by."""
    interaction: Criterion
    """The test of `lrt`."""
    lead_ids: list[str]
    lead_codes: NDArray[np.uint8]

    @classmethod
    def of(cls, design: ScanDesign, alpha: float, null: Null | None, runner: Runner) -> Self:
        ranked = Criterion(alpha, design.n_tests, design.statistic.df(design.order), null)
        lrt_null = null.for_lrt() if null is not None and design.statistic.screen == INTERACTION else None
        interaction = Criterion(alpha, design.n_tests, 2**design.order, lrt_null)
        study = design.data.whole
        leads = select_leads(study, alpha, runner) if design.order > 1 else []
        return cls(design, ranked, interaction, study.snps.ids[leads].tolist(), study.genotypes.codes(leads))

    @cached_property
    def models(self) -> list[LeadModel]:
        """The model with every lead, then one for each lead alone."""
        is_case = self.design.data.classes[1]
        return [LeadModel.fitted(codes, is_case) for codes in (self.lead_codes, *self.lead_codes[:, None])]

    def test_columns(
        self, counts: Tables, scores: Floats, lrt: Floats, df: NDArray[np.int64]
    ) -> dict[str, NDArray[Any]]:
        """The columns from `lrt` to `p_fwer`, and with a null `p_extrapolated`."""
        log10p = chi2_log10p(lrt / small_sample_factor(counts, 2**self.design.order), df)
        criterion, tested = (
            (self.interaction, lrt) if self.design.statistic.screen == INTERACTION else (self.ranked, scores)
        )
        columns = {"lrt": lrt, "df": df, "p": p_from_log10p(log10p), "log10p": log10p}
        beyond = {} if criterion.null is None else {"p_extrapolated": criterion.null.extrapolated_p(tested)}
        return columns | {"p_fwer": criterion.p_fwer(tested, counts)} | beyond

    def verdict_columns(self, verdicts: NDArray[np.int8], explained_by: NDArray[np.int32]) -> dict[str, NDArray[Any]]:
        return {
            "verdict": np.array([verdict.label for verdict in Verdict], object)[verdicts],
            "explained_by": np.array([*self.lead_ids, ""], object)[explained_by],
        }

    def _given(self, model: LeadModel, sets: Sets, tolerance: float) -> Floats:
        if not len(sets):
            return np.empty(0)
        return with_planes(
            self.design.data, sets, lambda planes, rows, _: model.likelihood_ratio(planes, rows, tolerance)
        )

    def _explaining_leads(self, sets: Sets, cutoffs: Floats) -> NDArray[np.int32]:
        """For each set that fails once the leads are in both models, the lead that alone explains most."""
        explained_by = np.full(len(sets), NO_LEAD, np.int32)
        if not self.lead_ids or not len(sets):
            return explained_by
        together, *alone = self.models
        adjusted = self._given(together, sets, _ROUGH_TOLERANCE)
        close = np.abs(adjusted - cutoffs) < _ROUGH_ERROR
        adjusted[close] = self._given(together, sets[close], _FINE_TOLERANCE)
        phantom = rounded(adjusted) <= cutoffs
        remaining = np.array([self._given(model, sets[phantom], _ROUGH_TOLERANCE) for model in alone])
        contending = remaining < remaining.min(0) + _ROUGH_ERROR
        contending &= contending.sum(0) > 1
        for model, row, unsure in zip(alone, remaining, contending, strict=True):
            row[unsure] = self._given(model, sets[phantom][unsure], _FINE_TOLERANCE)
        explained_by[phantom] = np.round(remaining, 2).argmin(0)
        return explained_by

    def __call__(
        self, sets: Sets, counts: Tables, scores: Floats, lrt: Floats | None = None
    ) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
        """Each set's verdict and, for a phantom, the number of the lead that explains it.

        `lrt` replaces the tables' own test, as after adjusting for covariates.
        """
        design = self.design
        verdicts = np.full(len(sets), Verdict.NOT_SIGNIFICANT, np.int8)
        explained_by = np.full(len(sets), NO_LEAD, np.int32)
        if design.order > 1:
            if lrt is None:
                lrt = scores if design.statistic.name == "lrt" else STATISTICS["lrt"].score(counts)
            cutoffs = self.interaction.cutoffs(counts)
            rows = np.flatnonzero(lrt > cutoffs)
            explained_by[rows] = self._explaining_leads(sets[rows], cutoffs[rows])
            verdicts[rows] = np.where(
                _linked(design.data, sets[rows], counts[rows]), Verdict.LINKED, Verdict.INTERACTION
            )
            verdicts[explained_by != NO_LEAD] = Verdict.PHANTOM
        passes = scores > self.ranked.cutoffs(counts)
        if design.order > 1 and design.statistic.screen == INTERACTION:
            verdicts[passes & (verdicts == Verdict.NOT_SIGNIFICANT)] = Verdict.MAIN_EFFECTS
        else:
            verdicts[passes & (verdicts != Verdict.INTERACTION)] = Verdict.ASSOCIATED
        return verdicts, explained_by
