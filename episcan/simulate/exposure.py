"""An exposure, and the effect of a SNP that depends on it."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from episcan.simulate.design import BINARY, DEFAULT_EXPOSED, StudyDesign
from episcan.simulate.penetrance import Effect, root_of
from episcan.stats import Floats

_QUADRATURE_POINTS = 31


@dataclass(frozen=True, eq=False)
class ExposureEffect(Effect):
    """Its `means` are what each genotype adds to the exposure's slope, on the scale of the trait or of the log odds."""

    explained: float = 0.0
    risk: float = math.nan

    @property
    def penetrances(self) -> Floats:
        raise AttributeError("The risk depends on the exposure too. Use `means`, which holds the slopes.")

    @property
    def prevalence(self) -> float:
        return self.risk

    @property
    def h2(self) -> float:
        return self.explained

    @property
    def is_interaction(self) -> bool:
        return bool(np.ptp(self.means) > 0)

    def shifts(self, cells: NDArray[np.intp], exposure: Floats) -> Floats:
        return self.means[cells] * exposure


def exposure_moments(design: StudyDesign) -> tuple[float, float]:
    """The exposure's mean and standard deviation in the population."""
    share = design.exposed or DEFAULT_EXPOSED
    return (share, math.sqrt(share * (1 - share))) if design.exposure == BINARY else (0.0, 1.0)


def exposure_distribution(design: StudyDesign) -> tuple[Floats, Floats]:
    """Values of the centred exposure, and their probabilities."""
    if design.exposure == BINARY:
        share = exposure_moments(design)[0]
        return np.array([-share, 1 - share]), np.array([1 - share, share])
    values, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_POINTS)
    return values, weights / weights.sum()


def ancestry_scores(design: StudyDesign) -> Floats:
    """Evenly spaced scores for the ancestries, with a mean of 0 and, if there are several, a variance of 1."""
    steps = np.arange(design.n_ancestries) - (design.n_ancestries - 1) / 2
    return steps / (steps.std() or 1)


def draw_exposure(design: StudyDesign, ancestry: Floats, rng: np.random.Generator) -> Floats:
    """The exposure of people with these `ancestry_scores`: standard normal, or 1 above a threshold on such a scale."""
    if design.exposure is None:
        return np.zeros(len(ancestry))
    slope, spread = math.sqrt(design.exposure_ancestry_r2 or 0), math.sqrt(1 - (design.exposure_ancestry_r2 or 0))
    values = slope * ancestry + spread * rng.standard_normal(len(ancestry))
    if design.exposure != BINARY:
        return values
    groups = [NormalDist(slope * score, spread) for score in ancestry_scores(design).tolist()]
    unexposed = 1 - exposure_moments(design)[0]
    return 1.0 * (values > root_of(lambda at: sum(group.cdf(at) for group in groups) / len(groups), unexposed, -9, 9))
