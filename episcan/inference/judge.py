"""Whether a high score is an interaction, and if it is not, what it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import Record
from episcan.data.table import Columns
from episcan.engine.runner import Runner
from episcan.inference.background import Background
from episcan.inference.checks import Checks
from episcan.inference.exposure_checks import ExposureChecks
from episcan.inference.exposure_confounders import Confounders
from episcan.inference.null import Null
from episcan.inference.patterns import write_patterns
from episcan.inference.thresholds import Threshold
from episcan.inference.verdicts import Verdict
from episcan.kernels.tables import Sets
from episcan.models.adjustment import Adjustment
from episcan.models.base import SetTests, TraitModel
from episcan.models.exposure.base import ExposureModel
from episcan.models.exposure.tests import ChiSquareTests
from episcan.models.statistics import INFORMATION, LRT, STATISTICS
from episcan.stats import DECIMALS, p_from_log10p

FORMATS = (
    dict.fromkeys(("ii", "mi"), ".9f")
    | dict.fromkeys(("g", "joint_g", "lrt", "lrt_unadjusted", "log10p", "r2", "balanced_accuracy"), f".{DECIMALS}f")
    | dict.fromkeys(("lrt_adjusted", "inflation"), ".3f")
    | dict.fromkeys(("odds_ratio", "beta", "se", "ci_low", "ci_high", "small_sample_factor"), ".8g")
    | dict.fromkeys(("pos1", "pos2", "pos3", "pos4"), ".0f")
)
"""How the columns of tested sets are written."""


def without_checks(verdicts: NDArray[Any]) -> Columns:
    """The judgements of sets that no check was run on."""
    blank = np.full(len(verdicts), np.nan)
    explained_by = np.full(len(verdicts), "", object)
    return {
        "verdicts": verdicts.astype(np.int8),
        "explained_by": explained_by,
        "lrt_adjusted": blank,
        "inflation": blank.copy(),
    }


@dataclass(frozen=True, eq=False)
class Standard:
    """A model with the thresholds of one scan. It says which sets pass, and is all that a worker needs."""

    model: TraitModel
    order: int
    ranked: Threshold
    """The threshold of the statistic that the scan ranks by."""
    interaction: Threshold
    """The threshold of `lrt`."""

    @classmethod
    def of(cls, model: TraitModel, order: int, record: Record, null: Null | None = None) -> Self:
        """The standard of the scan that `record` describes. Without its `null`, a recorded threshold stands in."""
        ranked, interaction = (
            Threshold.of(statistic, model.data, order, record.alpha, record.tests)
            for statistic in (STATISTICS[record.statistic], LRT)
        )
        if isinstance(model, ExposureModel):
            ranked = interaction = replace(interaction, df_range=(model.exposure.df, model.exposure.df))
        if record.permutations:
            ranked = replace(ranked, null=null) if null else replace(ranked, recorded=record.threshold)
        if record.permutations and ranked.statistic.tests_interaction:
            by_record = replace(interaction, recorded=record.lrt_threshold)
            interaction = replace(interaction, null=null.for_lrt()) if null else by_record
        return cls(model, order, ranked, interaction)

    def adjusted(self, adjustment: Adjustment) -> Self:
        """The standard with covariates in both models of every test."""
        if not adjustment:
            return self
        ranked, statistic = self.ranked, self.ranked.statistic.with_covariates
        if statistic != ranked.statistic:
            ranked = Threshold.of(statistic, adjustment.model.data, self.order, ranked.alpha, ranked.n_tests)
        return replace(self, model=adjustment.model, ranked=ranked)

    @property
    def sought(self) -> Verdict:
        return Verdict.sought(self.order, isinstance(self.model, ExposureModel))

    def test(self, sets: Sets) -> SetTests:
        return self.model.test(sets, self.ranked.statistic)

    def needs_checks(self, tests: SetTests) -> NDArray[np.bool_]:
        """Flag the sets whose `lrt` passes, if that is a test of interaction."""
        if self.sought == Verdict.ASSOCIATED:
            return np.zeros(len(tests.sets), bool)
        return tests.lrt > self.interaction.cutoffs(tests)

    def verdicts(self, tests: SetTests, checked: NDArray[np.int8] | None = None) -> NDArray[np.int8]:
        """The verdicts, from those that the checks gave; NOT_SIGNIFICANT stands for a set that needed no check."""
        verdicts = np.zeros(len(tests.sets), np.int8) if checked is None else checked.copy()
        passes = tests.scores > self.ranked.cutoffs(tests)
        if self.sought == Verdict.ASSOCIATED or not self.ranked.statistic.tests_interaction:
            verdicts[passes & (verdicts != Verdict.INTERACTION)] = Verdict.ASSOCIATED
            return verdicts
        if self.ranked.statistic == INFORMATION and tests.unadjusted is not tests:
            # `g` knows nothing of covariates, so it must not blame main effects for what they explain.
            passes &= ~self.needs_checks(tests.unadjusted)
        verdicts[passes & (verdicts == Verdict.NOT_SIGNIFICANT)] = Verdict.MAIN_EFFECTS
        return verdicts


class Judge:
    """Gives sets their verdicts: by a standard and, for those whose `lrt` passes it, by the checks."""

    def __init__(
        self,
        standard: Standard,
        runner: Runner,
        known_leads: Sequence[int] = (),
        background: Background | None = None,
        confounders: Confounders | None = None,
    ) -> None:
        self.standard, self.model = standard, standard.model
        self.checks = (
            ExposureChecks(self.model, standard.ranked.alpha, confounders)
            if isinstance(self.model, ExposureModel)
            else Checks(self.model, standard.ranked.alpha, runner, known_leads, background)
        )

    def __call__(self, tests: SetTests) -> Columns:
        """The columns `verdicts` (as numbers), `explained_by`, `lrt_adjusted` and `inflation`."""
        judgements, rows = without_checks(np.zeros(len(tests.sets))), self.standard.needs_checks(tests)
        if rows.any():
            passing = tests.take(rows)
            for name, values in self.checks(passing, self.standard.interaction.cutoffs(passing)).items():
                judgements[name][rows] = values
        return judgements | {"verdicts": self.standard.verdicts(tests, judgements["verdicts"])}

    def recorded_in(self, record: Record) -> Record:
        """`record` with the thresholds that this judge really uses, and its background if that was needed."""
        ranked, background = self.standard.ranked, self.checks.background
        return replace(
            record,
            threshold=ranked.value,
            lrt_threshold=self.standard.interaction.value,
            permutations=0 if ranked.is_bonferroni else record.permutations,
            leads=self.model.data.whole.snps.ids[background.leads].tolist() if background else record.leads,
            background=background.details() if background else record.background,
            exposure=self.model.exposure.details() if isinstance(self.model, ExposureModel) else {},
        )

    def columns(self, tests: SetTests, judgements: Columns | None = None, patterns: bool = True) -> Columns:
        """The columns that state each set's test and verdict. The sets are judged now, unless they have been."""
        judgements, standard = judgements or self(tests), self.standard
        log10p = tests.log10p(LRT, tests.lrt, tests.df)
        threshold = standard.interaction if standard.ranked.statistic.tests_interaction else standard.ranked
        tested = tests.score(threshold.statistic)
        columns: Columns = {"n": tests.n, "lrt": tests.lrt, "df": tests.df, "p": p_from_log10p(log10p)}
        columns |= {"log10p": log10p, "p_fwer": threshold.p_fwer(tested, tests), "r2": tests.largest_r2()}
        columns["verdict"] = np.array([verdict.label for verdict in Verdict], object)[judgements["verdicts"]]
        columns |= {"explained_by": judgements["explained_by"], threshold.statistic.column: tested}
        if isinstance(self.model, ExposureModel):
            del columns["r2"]
        if threshold.null is not None:
            columns["p_extrapolated"] = threshold.null.extrapolated_p(tested)
        if tests.unadjusted is not tests:
            columns["lrt_unadjusted"] = tests.unadjusted.lrt
        columns |= {name: judgements[name] for name in ("lrt_adjusted", "inflation")}
        if isinstance(tests, ChiSquareTests):
            columns["small_sample_factor"] = tests.small_sample_factors
        return columns | ({"pattern": write_patterns(tests, self.model.data.snps)} if patterns else {})
