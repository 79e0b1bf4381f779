"""The scan's test and verdict for given SNP sets, with covariates in both models."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Table
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.inference.verdicts import Criterion, Judge
from episcan.kernels.bounds import ACCURACY, INTERACTION
from episcan.kernels.dense_logistic import Fits, indicator_terms
from episcan.kernels.grouped_logistic import likelihood_ratio
from episcan.kernels.tables import Sets
from episcan.methods.scan.result import ScanResult
from episcan.models.adjustment import Adjustment
from episcan.models.binary.tables import STATISTICS, count_tables, rounded, with_planes
from episcan.models.design import UNITS
from episcan.stats import Floats

Columns = dict[str, NDArray[Any]]

_BATCH = 256
_TOLERANCE = 1e-9


def in_batches(compute: Callable[[Sets], Columns], sets: Sets, runner: Runner) -> Columns:
    """The columns that `compute` gives for `sets`, worked out on all threads."""
    parts, done, unit = [], 0, UNITS[sets.shape[1]]
    batches = np.array_split(sets, max(len(sets) // _BATCH + 1, min(len(sets) // 8, runner.threads)))
    runner.progress(unit, done, len(sets))
    for batch, part in zip(batches, runner.map(compute, batches), strict=True):
        parts.append(part)
        runner.progress(unit, done := done + len(batch), len(sets))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def fit_sets(adjustment: Adjustment, sets: Sets, terms: Floats, nested: list[int], tolerance: float) -> Fits:
    """`DenseModel.fit` for sets of the adjustment's dataset."""
    parts = []

    def fit(planes: Any, renumbered: Sets, _: slice) -> Floats:
        parts.append(adjustment.model.fit(planes, renumbered, terms, nested, tolerance))
        return parts[-1].deviances

    with_planes(adjustment.data, sets, fit)
    return Fits(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class _AdjustedJudge(Judge):
    adjustment: Adjustment

    @cached_property
    def models(self) -> list[Any]:
        return [self.adjustment.model_with(codes) for codes in (self.lead_codes, *self.lead_codes[:, None])]


class Refit:
    """Called with some sets, gives their test's columns. With nothing to adjust for, they are the scan's own."""

    def __init__(self, judge: Judge, adjustment: Adjustment) -> None:
        self.adjustment, self.judge = adjustment, judge
        if adjustment:
            design, ranked = replace(judge.design, data=adjustment.data), judge.ranked
            if design.statistic.screen == ACCURACY:
                # An accuracy cannot be adjusted. The joint test asks the same question.
                design = replace(design, statistic=STATISTICS["joint"])
                ranked = Criterion(ranked.alpha, ranked.n_tests, design.statistic.df(design.order))
            lead_codes = judge.lead_codes[:, adjustment.kept]
            self.judge = _AdjustedJudge(design, ranked, judge.interaction, judge.lead_ids, lead_codes, adjustment)

    def __call__(self, sets: Sets) -> Columns:
        judge, order, statistic = self.judge, sets.shape[1], self.judge.design.statistic
        counts = count_tables(judge.design.data, sets)
        unadjusted, df = likelihood_ratio(counts)
        lrt, scores = rounded(unadjusted), statistic.score(counts)
        columns: Columns = {"n": counts.sum((1, 2))}
        tests_interaction = statistic.screen == INTERACTION
        if self.adjustment:
            columns["lrt_unadjusted"] = lrt
            explained = lrt > judge.interaction.cutoffs(counts)
            lrt, df, joint = self._adjusted_tests(sets, with_joint=not tests_interaction)
            if not tests_interaction:
                columns["joint_g"] = scores = joint
            elif statistic.name == "lrt" or order == 1:
                scores = lrt
            else:
                # `g` knows nothing of covariates, so it must not blame main effects for what they explain.
                scores = np.where(explained, 0.0, scores)
        verdicts = judge.verdict_columns(*judge(sets, counts, scores, lrt))
        return columns | judge.test_columns(counts, scores, lrt, df) | verdicts

    def _adjusted_tests(self, sets: Sets, with_joint: bool) -> tuple[Floats, NDArray[np.int64], Floats]:
        """The test of the top order and its degrees of freedom; if asked for, also that of all the genotype terms."""
        terms, lower_terms = indicator_terms(sets.shape[1])
        fits = fit_sets(self.adjustment, sets, terms, [0] * with_joint + [lower_terms], _TOLERANCE)
        df = fits.independent[:, lower_terms:].sum(1)
        gains = rounded(np.maximum(fits.deviances - fits.deviances[:, -1:], 0))
        return np.where(df > 0, gains[:, -2], 0.0), df, gains[:, 0]


def adjust_scan(scan: ScanResult, adjustment: Adjustment, runner: Runner | None = None) -> ScanResult:
    """The scan with its reported rows refitted and judged again. They keep their order, `ii` and `g`."""
    if not adjustment:
        return scan
    if scan.judge is None or scan.covariates:
        raise UsageError("This scan is merged or already adjusted. Adjust each shard once, or use follow_up.")
    columns = in_batches(Refit(scan.judge, adjustment), scan.sets, runner or Runner())
    formats = scan.table.formats | {"lrt_unadjusted": scan.table.formats["lrt"]}
    return replace(scan, table=Table(scan.table.columns | columns, formats), covariates=adjustment.details())
