"""Quantitative traits: cell means that explain a share of a variance of 1, and normal noise for the rest."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from episcan.data.trait import Quantitative
from episcan.errors import UsageError
from episcan.simulate.design import StudyDesign
from episcan.simulate.penetrance import Effect
from episcan.stats import Floats


class QuantitativeEffect(Effect):
    """How a few SNPs shift a trait whose mean is 0 and whose variance is 1."""

    @property
    def penetrances(self) -> Floats:
        raise AttributeError("A quantitative trait has no penetrances or prevalence. Use `means`.")

    @property
    def h2(self) -> float:
        return float(self.shares @ self.means**2)

    def shifts(self, cells: NDArray[np.intp], exposure: Floats) -> Floats:
        return self.means[cells]


def cell_means(pattern: Floats, shares: Floats, h2: float, where: str) -> Floats:
    """The means a + b * `pattern` that average to 0 and have the variance `h2`."""
    if not h2:
        return np.zeros(len(shares))
    if not np.ptp(pattern[shares > 0]):
        raise UsageError(f"Everyone has the same mean {where}, so no variance is explained. Choose another model.")
    centred = pattern - shares @ pattern
    return centred * math.sqrt(h2 / (shares @ centred**2))


def measure(shifts: Floats, design: StudyDesign, effects: Sequence[Effect], rng: np.random.Generator) -> Quantitative:
    """Each sample's total shift, plus noise with the variance that the effects and the background leave."""
    spread = math.sqrt(max(1 - sum(effect.h2 for effect in effects) - sum(design.variances), 0))
    return Quantitative(shifts + spread * rng.standard_normal(len(shifts)))
