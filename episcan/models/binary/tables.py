"""Tests of SNP sets without covariates, computed exactly from their tables of cases and controls."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import pack_bits
from episcan.kernels import tables
from episcan.kernels.grouped_logistic import likelihood_ratio
from episcan.kernels.packing import Integers, Words
from episcan.kernels.tables import Sets, Tables
from episcan.models.base import SetTests
from episcan.models.batches import with_planes
from episcan.models.statistics import INFORMATION, JOINT_TEST, LRT, MDR, Statistic
from episcan.stats import Floats, chi2_log10p, rounded, williams_factor

# With 1.1, triples of common SNPs in 200 samples were called in 8.6% of null studies.
# In the tail, the statistic of four SNPs exceeds chi-square by at most 1.24. Larger sets have no cap.
_WILLIAMS_CAPS = {1: 1.1, 2: 1.1, 3: 1.16, 4: 1.25}
_FIRST_TOLERANCE = 1.0

_EXACT: dict[Statistic, Callable[[Tables], Floats]] = {
    INFORMATION: tables.interaction_g,
    LRT: lambda counts: likelihood_ratio(counts)[0],
    JOINT_TEST: tables.joint_g,
    MDR: tables.balanced_accuracy,
}


def score_tables(statistic: Statistic, counts: Tables) -> Floats:
    return rounded(_EXACT[statistic](counts))


def count_tables(data: Dataset, sets: Sets, cases: Words | None = None, labels: Integers | None = None) -> Tables:
    """Each set's table under the true status, or else under its row `labels` of the packed flags `cases`."""
    flags = pack_bits(data.classes[1:]) if cases is None else cases
    chosen = np.zeros(len(sets), np.int64) if labels is None else np.ascontiguousarray(labels)
    counts = np.empty((len(sets), 3 ** sets.shape[1], 2), np.int32)
    for planes, renumbered, rows in with_planes(data, sets):
        tables.count_tables(planes, renumbered, data.everyone, flags, chosen[rows], counts[rows])
    return counts


def margin(counts: Tables, *positions: int) -> Floats:
    """Counts [set, genotype at each of `positions`..., class], summed over the other SNPs."""
    order = tables.order_of(counts)
    # NumPy sums over short axes slowly; products of whole numbers are exact in floating point.
    cells = np.eye(2 * 3**order).reshape(-1, *(3,) * order, 2)
    pooling = cells.sum(tuple(1 + k for k in range(order) if k not in positions))
    return np.tensordot(counts.reshape(-1, len(pooling)).astype(np.float64), pooling, 1)


def small_sample_factor(counts: Tables, df: Integers | int, is_joint: bool = False) -> Floats:
    """Williams' factor for the tables' test with `df` degrees of freedom: the joint test, or the highest term's."""
    order = tables.order_of(counts)
    variables = [counts] if is_joint else [margin(counts, position) for position in range(order)]
    margins = [*(totals @ np.ones(2) for totals in variables), margin(counts)]
    return williams_factor(margins, df, math.inf if is_joint and order > 3 else _WILLIAMS_CAPS.get(order, math.inf))


@dataclass(frozen=True, eq=False)
class TableTests(SetTests):
    sets: Sets
    statistic: Statistic
    levels: NDArray[np.int8]
    counts: Tables

    @property
    def n(self) -> Integers:
        return self.counts.sum((1, 2))

    @cached_property
    def _lrt_and_df(self) -> tuple[Floats, Integers]:
        return likelihood_ratio(self.counts)

    @property
    def lrt(self) -> Floats:
        return rounded(self._lrt_and_df[0])

    @property
    def df(self) -> Integers:
        return self._lrt_and_df[1]

    def score(self, statistic: Statistic) -> Floats:
        return self.lrt if statistic == LRT else score_tables(statistic, self.counts)

    def lrt_reaches(self, threshold: float) -> NDArray[np.bool_]:
        # The joint statistic needs no fit, and `lrt` never exceeds it. Most of the rest fall to a fit of a few steps.
        reaches = self.score(JOINT_TEST) >= threshold
        reaches[reaches] = (
            likelihood_ratio(self.counts[reaches], _FIRST_TOLERANCE)[0] + 2 * _FIRST_TOLERANCE >= threshold
        )
        reaches[reaches] = self.take(reaches).lrt >= threshold
        return reaches

    @cached_property
    def _williams_factors(self) -> dict[bool, Floats]:
        return {}

    def _williams(self, statistic: Statistic) -> Floats:
        if (is_joint := not statistic.tests_interaction) not in self._williams_factors:
            self._williams_factors[is_joint] = small_sample_factor(self.counts, self.full_df(statistic), is_joint)
        return self._williams_factors[is_joint]

    def cutoffs(self, statistic: Statistic, chi2: Floats) -> Floats:
        return chi2 * self._williams(statistic)

    def log10p(self, statistic: Statistic, values: Floats, df: Integers) -> Floats:
        return chi2_log10p(values / self._williams(statistic), df)

    def cell_means(self) -> Floats:
        # Half a sample of each class keeps the log odds of a pure cell finite.
        controls, cases = np.moveaxis(self.counts + 0.5, 2, 0)
        weights = self.counts.any(2) / (1 / controls + 1 / cases)
        return np.stack([weights * np.log(cases / controls), weights], 2)

    def pair_counts(self, first: int, second: int) -> Floats:
        return margin(self.counts, first, second)

    def take(self, rows: NDArray[Any]) -> Self:
        taken = replace(self, sets=self.sets[rows], levels=self.levels[rows], counts=self.counts[rows])
        if "_lrt_and_df" in vars(self):
            vars(taken)["_lrt_and_df"] = tuple(values[rows] for values in self._lrt_and_df)
        return taken
