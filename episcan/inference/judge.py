"""Whether a high score is an interaction, and if it is not, what it is."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import chromosome_key
from episcan.data.dataset import Dataset
from episcan.data.factor import Factor
from episcan.data.hits import Record
from episcan.data.table import Columns
from episcan.defaults import LINKED_R2
from episcan.inference.null import Null
from episcan.inference.thresholds import Threshold, full_df
from episcan.inference.verdicts import Verdict
from episcan.kernels.tables import Sets
from episcan.models.adjustment import Adjustment
from episcan.models.base import SetTests, TraitModel
from episcan.models.statistics import INFORMATION, LRT, STATISTICS
from episcan.stats import DECIMALS, Floats, allele_correlation, p_from_log10p, rounded

NO_LEAD = -1

FORMATS = (
    dict.fromkeys(("ii", "mi"), ".9f")
    | dict.fromkeys(("g", "joint_g", "lrt", "lrt_unadjusted", "log10p", "r2", "balanced_accuracy"), f".{DECIMALS}f")
    | dict.fromkeys(("pos1", "pos2", "pos3", "pos4"), ".0f")
)
"""How the columns of tested sets are written."""

Judgements = tuple[NDArray[np.int8], NDArray[np.int32]]
"""Each set's verdict and, for a phantom, the number of the lead SNP that explains it."""

_UNPLACED = ("", "0")
# Fits near separation converge slowly, so they are finished only where a rough value leaves the verdict in doubt.
_ROUGH_TOLERANCE, _ROUGH_ERROR, _FINE_TOLERANCE = 0.05, 2.0, 1e-8


def _is_high(correlation: Floats) -> NDArray[np.bool_]:
    return np.round(correlation**2, 12) >= LINKED_R2


def _linked(data: Dataset, tests: SetTests) -> NDArray[np.bool_]:
    linked = np.zeros(len(tests.sets), bool)
    chromosomes = np.vectorize(chromosome_key, [object])(data.snps.chromosomes[tests.sets])
    for i, j in itertools.combinations(range(tests.sets.shape[1]), 2):
        counts, first, second = tests.pair_counts(i, j), chromosomes[:, i], chromosomes[:, j]
        by_group = np.array([allele_correlation(group) for group in np.moveaxis(counts, 3, 0)])
        # An interaction alone can correlate its SNPs too, but with opposite signs in the groups of the trait.
        in_every_group = (_is_high(by_group) & (by_group * by_group[0] > 0)).all(0)
        unplaced = np.isin(first, _UNPLACED) | np.isin(second, _UNPLACED)
        linked |= np.where(unplaced, in_every_group, _is_high(allele_correlation(counts.sum(3))) & (first == second))
    return linked


@dataclass(frozen=True, eq=False)
class Judge:
    """Tests SNP sets and gives them their verdicts, by the standard of one scan."""

    model: TraitModel
    ranked: Threshold
    """The threshold of the statistic that the scan ranks by."""
    interaction: Threshold
    """The threshold of `lrt`."""
    leads: list[Factor]

    @classmethod
    def of(cls, model: TraitModel, order: int, record: Record, leads: list[Factor], null: Null | None = None) -> Self:
        """The judge of the scan that `record` describes. Without its `null`, a recorded threshold stands in."""
        ranked = Threshold(STATISTICS[record.statistic], order, record.alpha, record.tests, null)
        interaction = Threshold(LRT, order, record.alpha, record.tests)
        if record.permutations and null is None:
            ranked = replace(ranked, recorded=record.threshold)
        if record.permutations and ranked.statistic.tests_interaction:
            by_record = replace(interaction, recorded=record.lrt_threshold)
            interaction = by_record if null is None else replace(interaction, null=null.for_lrt())
        return cls(model, ranked, interaction, leads)

    def adjusted(self, adjustment: Adjustment) -> Self:
        """The judge with covariates in both models of every test."""
        if not adjustment:
            return self
        ranked = self.ranked
        if ranked.statistic.with_covariates != ranked.statistic:
            ranked = Threshold(ranked.statistic.with_covariates, ranked.order, ranked.alpha, ranked.n_tests)
        leads = [lead.select(adjustment.kept) for lead in self.leads]
        return replace(self, model=adjustment.model, ranked=ranked, leads=leads)

    def recorded_in(self, record: Record) -> Record:
        """`record` with the thresholds and lead SNPs that this judge really uses."""
        return replace(
            record,
            threshold=self.ranked.value,
            lrt_threshold=self.interaction.value,
            permutations=0 if self.ranked.is_bonferroni else record.permutations,
            leads=[lead.name for lead in self.leads],
        )

    def test(self, sets: Sets) -> SetTests:
        return self.model.test(sets, self.ranked.statistic)

    def __call__(self, tests: SetTests) -> Judgements:
        verdicts = np.full(len(tests.sets), Verdict.NOT_SIGNIFICANT, np.int8)
        explained_by = np.full(len(tests.sets), NO_LEAD, np.int32)
        passes, can_interact = tests.scores > self.ranked.cutoffs(tests), self.ranked.order > 1
        if can_interact:
            cutoffs = self.interaction.cutoffs(tests)
            rows = np.flatnonzero(tests.lrt > cutoffs)
            explained_by[rows] = self._explaining_leads(tests.sets[rows], cutoffs[rows])
            verdicts[rows] = np.where(_linked(self.model.data, tests.take(rows)), Verdict.LINKED, Verdict.INTERACTION)
            verdicts[explained_by != NO_LEAD] = Verdict.PHANTOM
            if self.ranked.statistic == INFORMATION:
                # `g` knows nothing of covariates, so it must not blame main effects for what they explain.
                passes &= tests.unadjusted.lrt <= cutoffs
        if can_interact and self.ranked.statistic.tests_interaction:
            verdicts[passes & (verdicts == Verdict.NOT_SIGNIFICANT)] = Verdict.MAIN_EFFECTS
        else:
            verdicts[passes & (verdicts != Verdict.INTERACTION)] = Verdict.ASSOCIATED
        return verdicts, explained_by

    def columns(self, tests: SetTests, judgements: Judgements | None = None) -> Columns:
        """The columns that state each set's test and verdict. The sets are judged now, unless they have been."""
        verdicts, explained_by = judgements or self(tests)
        log10p = tests.log10p(tests.lrt, tests.df, full_df(LRT, self.ranked.order))
        threshold = self.interaction if self.ranked.statistic.tests_interaction else self.ranked
        tested = tests.score(threshold.statistic)
        columns: Columns = {"n": tests.n, "lrt": tests.lrt, "df": tests.df, "p": p_from_log10p(log10p)}
        columns |= {"log10p": log10p, "p_fwer": threshold.p_fwer(tested, tests), "r2": tests.largest_r2()}
        columns["verdict"] = np.array([verdict.label for verdict in Verdict], object)[verdicts]
        columns["explained_by"] = np.array([*(lead.name for lead in self.leads), ""], object)[explained_by]
        columns[threshold.statistic.column] = tested
        if threshold.null is not None:
            columns["p_extrapolated"] = threshold.null.extrapolated_p(tested)
        if tests.unadjusted is not tests:
            columns["lrt_unadjusted"] = tests.unadjusted.lrt
        return columns

    @cached_property
    def _models_given_leads(self) -> list[TraitModel]:
        """The model with every lead, then one for each lead alone."""
        return [self.model.given(leads) for leads in (self.leads, *([lead] for lead in self.leads))]

    def _explaining_leads(self, sets: Sets, cutoffs: Floats) -> NDArray[np.int32]:
        """For each set that fails once the leads are in both models, the lead that alone explains most."""
        explained_by = np.full(len(sets), NO_LEAD, np.int32)
        if not self.leads or not len(sets):
            return explained_by
        together, *alone = self._models_given_leads
        adjusted = together.rough_lrt(sets, _ROUGH_TOLERANCE)
        close = np.abs(adjusted - cutoffs) < _ROUGH_ERROR
        adjusted[close] = together.rough_lrt(sets[close], _FINE_TOLERANCE)
        phantom = rounded(adjusted) <= cutoffs
        remaining = np.array([model.rough_lrt(sets[phantom], _ROUGH_TOLERANCE) for model in alone])
        contending = remaining < remaining.min(0) + _ROUGH_ERROR
        contending &= contending.sum(0) > 1
        for model, row, unsure in zip(alone, remaining, contending, strict=True):
            row[unsure] = model.rough_lrt(sets[phantom][unsure], _FINE_TOLERANCE)
        explained_by[phantom] = np.round(remaining, 2).argmin(0)
        return explained_by
