"""Residuals rounded into classes, with the margin that makes up for the rounding."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from episcan.kernels.adder import MOST_ROWS
from episcan.kernels.packing import Integers
from episcan.models.screen.classes import ValueClasses
from episcan.stats import Floats

CHANCE_OF_A_MISS = 1e-9

_FLOAT_ERROR = 1e-3
"""The cells' sums are exact whole numbers, so only the bound's own arithmetic can lose anything."""
_SEED = 0x5EED0FE815CA9
"""Unlike any seed that a simulated trait is likely to have."""
_LARGEST_SUM = (1 << 15) - 1
_BUSY_RANGE = 4.9
"""The width of the levels that `_busy_levels` finds in a normal trait."""
_ROWS_A_STRETCH = 8_192
_WEIGHT_STEPS = 16
"""Weights that differ are rounded to so many steps of their mean."""


def _busy_levels(residuals: Floats, step: float) -> int:
    counts = np.unique(np.floor(residuals / step + np.arange(len(residuals)) % 2), return_counts=True)[1]
    return np.count_nonzero(counts > 0.02 * step * len(residuals))


def _step(residuals: Floats) -> float:
    """A finer step makes more classes to count and fewer candidates, each of which costs more in a large study."""
    usual = step = min(0.25 * (2_000 / len(residuals)) ** 0.28, 0.6)
    # Residuals that crowd into a few levels, as those of cases and controls do, can afford a finer step.
    while step > usual / 4 and _busy_levels(residuals, 0.8 * step) < _BUSY_RANGE / usual:
        step *= 0.8
    # A level's highest signed digit can be half as large again, and must fit in 16 bits too.
    return max(step, float(np.abs(residuals).max()) / (_LARGEST_SUM // 2))


def _stretches(sizes: Integers, largest: Integers) -> Integers:
    bounds, rows, total = [0], 0, 0
    for number, (size, value) in enumerate(zip(sizes.tolist(), largest.tolist(), strict=True)):
        if rows + size > _ROWS_A_STRETCH or total + size * value > _LARGEST_SUM:
            bounds, rows, total = [*bounds, number], 0, 0
        rows, total = rows + size, total + size * value
    return np.array([*bounds, len(sizes)])


@dataclass(frozen=True, eq=False)
class Rounding:
    classes: ValueClasses
    units: tuple[float, float]
    """What 1 stands for in a class's weight, and in its residual."""
    margin: float
    """With all but CHANCE_OF_A_MISS, the root of a set's sum of squares is within this of its unrounded value."""

    @classmethod
    def of(cls, residuals: Floats, weights: Floats) -> Self:
        """Round `residuals`, whose mean square is about 1. A class has the mean of its samples' `weights`."""
        step, n = _step(residuals), len(residuals)
        # Rounded at random, the errors have mean zero whatever the genotypes are, and Hoeffding's bound holds.
        draws = np.random.default_rng(_SEED).random(n)
        levels, level_of = np.unique(np.floor(residuals / step + draws).astype(np.int64), return_inverse=True)
        margin = step / 2 * math.sqrt(2 * math.log(2 / CHANCE_OF_A_MISS)) + _FLOAT_ERROR
        by_level, sizes = np.argsort(level_of, kind="stable"), np.bincount(level_of)
        weight_unit = 1.0 if np.ptp(weights) == 0 else 1 / _WEIGHT_STEPS
        values = np.column_stack(
            [np.rint(np.bincount(level_of, weights) / sizes / weight_unit).clip(1, 1_000), levels]
        ).astype(np.int64)
        # A level is split if the adders could not count it, or 16 bits could not hold its sums.
        largest = np.abs(values).max(1)
        place = np.arange(n) - (np.cumsum(sizes) - sizes).repeat(sizes)
        is_first = place % np.minimum(MOST_ROWS, _LARGEST_SUM // largest).repeat(sizes) == 0
        of_sample, level_of_class = np.empty(n, np.uint32), level_of[by_level[is_first]]
        of_sample[by_level] = np.cumsum(is_first) - 1
        stretches = _stretches(np.bincount(of_sample), largest[level_of_class])
        return cls(
            ValueClasses(of_sample, values[level_of_class].astype(np.int16), stretches), (weight_unit, step), margin
        )
