"""Penetrance tables, and solving them for a heritability and a prevalence.

A table is flat: its cell is the SNPs' minor allele counts as a number in base 3, the first SNP's leading.
`shares` are the cells' probabilities in the population.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.errors import UsageError
from episcan.kernels.tables import cell_genotypes
from episcan.stats import Floats
from episcan.wording import option

BASELINE = 0.05
"""The penetrance of a pattern's low-risk genotypes, when no prevalence is asked for."""

_STEEPEST_LOG_ODDS = 60.0
_SURE_LOG_ODDS = 50.0


@dataclass(frozen=True, eq=False)
class Effect:
    """How a few SNPs decide the risk of disease."""

    model: str
    means: Floats
    """The trait's mean in each cell. The mean of a status is the penetrance."""
    shares: Floats
    maf: float
    """The mean of its SNPs' minor allele frequencies."""
    rule: str = ""
    """A Boolean model's rule, with {0}, {1}... for the SNPs."""

    @property
    def order(self) -> int:
        return order_of(len(self.shares))

    @property
    def mafs(self) -> Floats:
        return self.shares @ cell_genotypes(self.order) / 2

    @property
    def penetrances(self) -> Floats:
        return self.means

    @property
    def prevalence(self) -> float:
        return float(self.shares @ self.penetrances)

    @property
    def h2(self) -> float:
        return heritability(self.penetrances, self.shares)

    @property
    def is_interaction(self) -> bool:
        return self.order > 1 and self.model != "multiplicative" and self.h2 > 1e-12

    def shifts(self, cells: NDArray[np.intp], exposure: Floats) -> Floats:
        """How far the log odds of people in these cells, and with this centred exposure, lie from the average."""
        return (log_odds(self.penetrances) - log_odds(self.prevalence))[cells]


def log_odds(risks: Floats | float) -> Floats:
    with np.errstate(divide="ignore"):
        return np.clip(np.log(risks) - np.log1p(-np.asarray(risks)), -_SURE_LOG_ODDS, _SURE_LOG_ODDS)


def risks_of(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(logits, -_SURE_LOG_ODDS, _SURE_LOG_ODDS)))


def cells_of(codes: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Each sample's cell, from minor allele counts [SNP, sample]."""
    return np.ravel_multi_index(tuple(codes), (3,) * len(codes))


def order_of(cells: int) -> int:
    return round(math.log(cells, 3))


def hardy_weinberg(*mafs: float) -> Floats:
    """The shares of the cells of unlinked SNPs."""
    singles = [np.array([(1 - maf) ** 2, 2 * maf * (1 - maf), maf**2]) for maf in mafs]
    return functools.reduce(np.multiply.outer, singles).ravel()


def heritability(penetrances: Floats, shares: Floats) -> float:
    prevalence = shares @ penetrances
    spread = prevalence * (1 - prevalence)
    return float(shares @ (penetrances - prevalence) ** 2 / spread) if spread > 0 else 0.0


def out_of_reach(h2: float, highest: float, where: str) -> UsageError:
    """The error for a heritability above `highest`, which is rounded down so that it can be asked for."""
    scale = 10.0 ** (2 - math.floor(math.log10(max(highest, 1e-300))))
    return UsageError(
        f"A heritability of {h2:g} is out of reach {where}: the feasible range is 0 to "
        f"{math.floor(highest * scale + 1e-9) / scale:g}. Lower {option('h2')}, or change {option('maf')} or "
        f"{option('prevalence')}."
    )


def root_of(rising: Callable[[float], float], target: float, low: float, high: float) -> float:
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return low


def scaled(pattern: Floats, shares: Floats, h2: float, prevalence: float | None, where: str) -> Floats:
    """The penetrances a + b * `pattern` that have this heritability, and this prevalence or else the BASELINE."""
    if prevalence is None:
        rise = (pattern - pattern.min()) / np.ptp(pattern)
        steepest, where = 1 - BASELINE, f"{where} with a baseline risk of {BASELINE:g}"
        start = BASELINE
    else:
        rise = pattern - shares @ pattern
        steepest = min(prevalence / max(-rise.min(), 1e-12), (1 - prevalence) / max(rise.max(), 1e-12))
        start, where = prevalence, f"{where} and prevalence {prevalence:.4g}"
    if h2 > (highest := heritability(start + steepest * rise, shares)) * (1 + 1e-9):
        raise out_of_reach(h2, highest, where)
    slope = root_of(lambda slope: heritability(start + slope * rise, shares), h2, 0, steepest)
    return np.clip(start + slope * rise, 0, 1)


def from_odds(exponents: Floats, shares: Floats, log_ratio: float, prevalence: float) -> Floats:
    """The penetrances whose odds are alpha * ratio ** `exponents`, with the alpha that gives this prevalence."""

    def penetrances(log_alpha: float) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-log_alpha - log_ratio * exponents, 700)))

    reach = abs(log_ratio) * np.abs(exponents).max() + 25
    return penetrances(root_of(lambda at: float(shares @ penetrances(at)), prevalence, -reach, reach))


def solve_log_ratio(exponents: Floats, shares: Floats, h2: float, prevalence: float, where: str) -> float:
    """The logarithm of the odds ratio with which `from_odds` has this heritability."""

    def reached(log_ratio: float) -> float:
        return heritability(from_odds(exponents, shares, log_ratio, prevalence), shares)

    if h2 > (highest := reached(_STEEPEST_LOG_ODDS)) * (1 + 1e-9):
        raise out_of_reach(h2, highest, f"{where} and prevalence {prevalence:.4g}")
    return root_of(reached, h2, 0, _STEEPEST_LOG_ODDS)
