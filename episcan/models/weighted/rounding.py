"""Residuals rounded into classes, with the margin that makes up for the rounding."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from episcan.kernels.adder import MOST_ROWS
from episcan.kernels.weighted_screen import Classes
from episcan.stats import Floats

CHANCE_OF_A_MISS = 1e-9

_FLOAT_ERROR_A_SAMPLE = 5e-7
"""What float32 sums can lose, in a cell that is derived from the margins."""
_LEVELS_A_STEP = 6
"""About so many levels, over the step, hold nearly all of a normal trait."""


def _step(n_samples: int) -> float:
    """A finer step makes more classes to count and fewer candidates, each of which costs more in a large study."""
    return min(0.36 * (2_000 / n_samples) ** 0.28, 0.6)


@dataclass(frozen=True, eq=False)
class Rounding:
    classes: Classes
    margin: float
    """With all but CHANCE_OF_A_MISS, the root of a set's sum of squares is within this of its unrounded value."""

    @classmethod
    def of(cls, residuals: Floats, weights: Floats) -> Self:
        """Round `residuals`, whose mean square is about 1. A class has the mean of its samples' `weights`."""
        step, margin = _step(len(residuals)), _FLOAT_ERROR_A_SAMPLE * len(residuals)
        levels, level_of = np.unique(residuals.astype(np.float32), return_inverse=True)
        if len(levels) > _LEVELS_A_STEP / step:
            # Rounded at random, the errors have mean zero whatever the genotypes are, and Hoeffding's bound holds.
            draws = np.random.default_rng(0x5EED_0F_E815CA9).random(len(residuals))
            levels, level_of = np.unique(step * np.floor(residuals / step + draws), return_inverse=True)
            margin += step / 2 * math.sqrt(2 * math.log(2 / CHANCE_OF_A_MISS))
        # A level with more samples than the adders can count is split.
        by_level, sizes = np.argsort(level_of, kind="stable"), np.bincount(level_of)
        place = np.arange(len(by_level)) - (np.cumsum(sizes) - sizes).repeat(sizes)
        of_sample = np.empty(len(by_level), np.uint32)
        of_sample[by_level] = np.cumsum(place % MOST_ROWS == 0) - 1
        sizes = np.bincount(of_sample)
        values = np.column_stack([np.bincount(of_sample, column) / sizes for column in (weights, levels[level_of])])
        return cls(Classes(of_sample, sizes, values.astype(np.float32)), margin)
