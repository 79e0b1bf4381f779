"""Quantitative traits: cell means that explain a share of a variance of 1, and normal noise for the rest."""

import math
from collections.abc import Sequence

import numpy as np

from episcan.data.trait import Quantitative
from episcan.errors import UsageError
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


def cell_means(pattern: Floats, shares: Floats, h2: float, where: str) -> Floats:
    """The means a + b * `pattern` that average to 0 and have the variance `h2`."""
    if not h2:
        return np.zeros(len(shares))
    if not np.ptp(pattern[shares > 0]):
        raise UsageError(f"Everyone has the same mean {where}, so no variance is explained. Choose another model.")
    centred = pattern - shares @ pattern
    return centred * math.sqrt(h2 / (shares @ centred**2))


def measure(genetic_values: Floats, effects: Sequence[Effect], rng: np.random.Generator) -> Quantitative:
    """Each sample's sum of cell means, plus noise with the variance that the effects leave unexplained."""
    spread = math.sqrt(max(1 - sum(effect.h2 for effect in effects), 0))
    return Quantitative(genetic_values + spread * rng.standard_normal(len(genetic_values)))
