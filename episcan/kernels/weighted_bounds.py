"""A cheap upper bound on a set's test, from its cells' sums of weights and residuals, as float32 vector arithmetic.

Residuals have a mean square of 1 and weights a mean of 1. docs/algorithms.md derives the bound.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from episcan.kernels.adder import COLUMNS
from episcan.kernels.bounds import Known, LaneTable, as_floats
from episcan.kernels.lanes import FLOAT_LANES, ROUGH_ERROR, Lanes, Memory

_MOST_SLACK = 0.97


class Limits(NamedTuple):
    """What the bound needs to know of a study, in the order in which an array holds it."""

    floor: Lanes
    margin: Lanes
    """How far rounding may have moved the root of a sum of squares."""
    least_weight: Lanes
    squares: Lanes
    """The residuals' sum of squares."""
    chance_slack: Lanes
    """The share of any genotype term that the covariates may explain by chance."""
    curvature: Lanes
    """For a logistic model, the change in log odds that a mean residual of 1 stands for."""
    skew: Lanes
    """For a logistic model, the weighted mean of |1 - 2 risk|."""
    weight_unit: Lanes
    residual_unit: Lanes
    """What 1 stands for in a sum of rounded residuals."""

    @classmethod
    def at(cls, memory: Memory) -> "Limits":
        return cls(*((memory + k).splat(FLOAT_LANES) for k in range(len(cls._fields))))


class Side(NamedTuple):
    """What the bound needs to know of a prefix, or of a last SNP."""

    uncalled_squares: Lanes
    """The residuals' sum of squares over its missing calls."""
    overlap: Lanes
    """The root of the share of its genotypes that the covariates explain."""


def _total(table: LaneTable) -> Lanes:
    return reduce(add, table.ravel().tolist())


def may_reach(
    weights: LaneTable, sums: LaneTable, prefix: Side, last: Side, limits: Limits, is_joint: bool, is_logistic: bool
) -> Lanes:
    """Flag the lanes whose statistic can reach the floor. The tables have an axis for each SNP."""
    inverse = np.frompyfunc(lambda weight: weight.like(1).roughly_over(weight.maximum(limits.least_weight)), 1, 1)
    per_weight, n, left = inverse(weights), _total(weights).maximum(1), sums
    between, swept = _total(sums * sums * per_weight), []
    # Any fit of the lower-order terms leaves at least as much as the best one, so a single sweep of means will do.
    for axes in [None] if is_joint else reversed(range(weights.ndim)):
        totals = left.sum(axes, keepdims=True)
        means = totals * inverse(weights.sum(axes, keepdims=True))
        left = left - weights * means
        swept.append(_total(totals * means))
    squares, margin = left * left * per_weight, limits.margin

    slack = limits.chance_slack + 2 * prefix.overlap * last.overlap
    if is_joint:
        slack += prefix.overlap * prefix.overlap + last.overlap * last.overlap
    slack = slack.minimum(_MOST_SLACK)
    margin += 0.5 * slack * (between if is_joint else reduce(add, swept)).sqrt()
    if is_logistic:
        # The likelihood ratio outgrows the score test as a cell nears purity, and main effects do not quite add up.
        steepness = limits.curvature * (0.5 + 0.5 * limits.skew)
        for cell in np.ndindex(squares.shape):
            purity = (abs(sums[cell] * per_weight[cell]) * steepness).minimum(1)
            squares[cell] *= 1 + purity * (limits.skew * (1 / 3) + purity * (0.39 + 0.28 * limits.skew))
        if swept[1:]:
            margin += limits.curvature * (limits.skew + 0.25) * (swept[0] * reduce(add, swept[1:]) / n).sqrt()
        needed = limits.floor
    else:
        # n ln(1 + gain / RSS) reaches the floor only if the gain reaches RSS (x + x**2 / 2), where x = floor / n.
        explained, x = between.sqrt() * (1 + ROUGH_ERROR) + limits.margin, limits.floor / n
        unexplained = limits.squares - prefix.uncalled_squares - last.uncalled_squares
        needed = (unexplained - explained * explained / (1 - slack)) * x * (1 + 0.5 * x)
    root = _total(squares).sqrt() * (1 + ROUGH_ERROR) + margin
    return (root * root).may_reach(needed * (1 - slack))


@dataclass(frozen=True)
class WeightedBound:
    """The scan's bound on rounded residuals."""

    is_joint: bool
    is_logistic: bool

    def subtracts_pairs(self, order: int) -> bool:
        return False

    def flags(self, table: Callable[[], LaneTable], known: Known) -> ir.Value:
        prefix = Side(*((known.of_prefix + k).splat(FLOAT_LANES) for k in range(2)))
        last = Side(*((known.of_last + k * COLUMNS).vector(FLOAT_LANES) for k in range(2)))
        limits = Limits.at(known.limits)
        weights, sums = np.moveaxis(as_floats(table()), -1, 0)
        if self.is_logistic:
            weights = weights * limits.weight_unit
        sums = sums * limits.residual_unit
        return may_reach(weights, sums, prefix, last, limits, self.is_joint, self.is_logistic).as_mask()
