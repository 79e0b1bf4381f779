"""The power of the test of a SNP against an exposure, by the noncentral chi-square."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from episcan.simulate.design import BINARY, StudyDesign
from episcan.simulate.exposure import exposure_distribution, exposure_moments
from episcan.simulate.influences import other_shifts
from episcan.simulate.models import draw_effects, effect_count
from episcan.simulate.penetrance import Effect, from_odds, risks_of
from episcan.stats import Floats, chi2_critical
from episcan.workflows.power.cell_tables import typing_chances

_FEWEST_EXPECTED = 50
"""The noncentral chi-square needs so many minor alleles in the smaller class and the rarer exposure."""
_STRONGEST = 0.01
"""The test estimates its own variance, which a larger noncentrality for each sample would distort."""
_NEWTON_STEPS = 30


def _log_likelihood(terms: Floats, controls: Floats, cases: Floats) -> float:
    """The maximum for a logistic model, from the terms [cell, term] and the cells' expected counts."""
    beta, sizes = np.zeros(terms.shape[1]), controls + cases
    for _ in range(_NEWTON_STEPS):
        risks = risks_of(terms @ beta)
        beta += np.linalg.lstsq(terms.T * (sizes * risks * (1 - risks)) @ terms, (cases - sizes * risks) @ terms, None)[
            0
        ]
    return float(cases @ (terms @ beta) - sizes @ np.logaddexp(0, terms @ beta))


@dataclass(frozen=True, eq=False)
class ExposurePower:
    """The test of the allele count times the exposure, which has one degree of freedom. Designs may differ in size."""

    effect: Effect
    critical: float

    @classmethod
    def of(cls, design: StudyDesign, alpha: float, tests: int) -> Self:
        return cls(draw_effects(design, np.random.default_rng(0))[0], chi2_critical(alpha, 1, tests))

    @property
    def h2(self) -> float:
        return self.effect.h2

    def _of_measurements(self, design: StudyDesign) -> float:
        chances = self.effect.shares[:, None] * typing_chances(self.effect, design)
        covariances = np.cov(np.indices((3, 3)).reshape(2, -1), aweights=chances.ravel())
        explained = self.h2 * covariances[0, 1] ** 2 / covariances.diagonal().prod()
        return -design.n_samples * math.log1p(-explained / (1 - design.variances[2]))

    def _of_cases_and_controls(self, design: StudyDesign) -> float:
        effect, (centred, weights) = self.effect, exposure_distribution(design)
        own = other_shifts(design, 0 * centred, 0 * centred, centred + exposure_moments(design)[0])
        shares = np.outer(effect.shares, weights)
        logits = np.outer(effect.means, centred) + own
        risks = from_odds(logits.ravel(), shares.ravel(), 1.0, effect.prevalence).reshape(shares.shape)
        controls, cases = (
            size * (typing_chances(effect, design).T @ chances).ravel() / chances.sum()
            for size, chances in zip(design.sizes(), (shares * (1 - risks), shares * risks), strict=True)
        )
        copies, exposure = (values.ravel() for values in np.meshgrid(np.arange(3.0), centred, indexing="ij"))
        terms = np.column_stack([np.ones(len(copies)), copies, exposure, copies * exposure])
        return max(2 * (_log_likelihood(terms, controls, cases) - _log_likelihood(terms[:, :3], controls, cases)), 0)

    def noncentrality(self, design: StudyDesign) -> float:
        of_everyone = self._of_measurements(design) if design.is_quantitative else self._of_cases_and_controls(design)
        return of_everyone * (1 - design.missing)

    def expected_power(self, design: StudyDesign) -> float:
        from scipy.special import chndtr

        return float(1 - chndtr(self.critical, 1, self.noncentrality(design)))

    def is_chi_square(self, design: StudyDesign) -> bool:
        """Whether the effect is the only genetic one, and is common and weak enough."""
        rarer = exposure_distribution(design)[1].min() if design.exposure == BINARY else 0.5
        alleles = 2 * self.effect.maf * (design.samples or min(design.sizes())) * rarer * (1 - design.missing)
        is_alone = effect_count(design) == 1 and not design.has_genetic_structure
        return bool(
            is_alone and alleles >= _FEWEST_EXPECTED and self.noncentrality(design) <= _STRONGEST * design.n_samples
        )
