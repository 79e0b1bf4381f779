"""The sample size at which a method reaches a given power."""

import functools
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from episcan.data.dataset import MAX_SAMPLES
from episcan.defaults import HIGHEST_SCAN_ORDER
from episcan.errors import UsageError
from episcan.models.statistics import JOINT_TEST
from episcan.simulate.design import FEWEST_SAMPLES, StudyDesign
from episcan.simulate.models import effect_order
from episcan.wording import option
from episcan.workflows.power.cell_tables import CellTables
from episcan.workflows.power.cost import count_tests, state_time
from episcan.workflows.power.estimator import Estimator
from episcan.workflows.power.exposure_power import ExposurePower
from episcan.workflows.power.grid import sizes_of
from episcan.workflows.power.job import Score
from episcan.workflows.power.methods import Scan
from episcan.workflows.power.result import NONCENTRAL, SIMULATION, Estimate

_SEARCH_TABLES = 10_000
_LARGEST_DISAGREEMENT = 0.015
"""If so many tables put the power further than this from the target, the noncentral chi-square does not apply."""
_PRECISION = 0.06
"""A search by simulation interpolates between two sizes that differ by this share."""
_TYPICAL_STEPS = 5
_FEW_SNPS = 5000
_WORTH_STATING_SECONDS = 30
_MOST_TIMES_THE_GUESS = 30
"""Whole studies cost more as they grow, so their search gives up at this multiple of its first size."""


def smallest_size(
    power_at: Callable[[int], float], target: float, start: int, limits: tuple[int, int], precision: float = 0.0
) -> int | None:
    """The size within `limits` at which a rising power reaches `target`, or None if the largest falls short."""
    power_at, (fewest, most) = functools.cache(power_at), limits
    low = high = min(max(start, fewest), most)
    factor = 1.12
    while power_at(high) < target:
        if high == most:
            return None
        low, high, factor = high, min(math.ceil(high * factor), most), min(factor**2, 4)
    while power_at(low) >= target:
        if low == fewest:
            return fewest
        low, high, factor = max(int(low / factor), fewest), low, min(factor**2, 4)
    while high - low > max(1, precision * high):
        middle = max(math.isqrt(low * high), low + 1)
        low, high = (middle, high) if power_at(middle) < target else (low, middle)
    return math.ceil(low + (high - low) * (target - power_at(low)) / (power_at(high) - power_at(low)))


@dataclass(frozen=True, eq=False)
class SizeSearch:
    """One method in one setting. A size is a number of cases, with the design's ratio of controls, or of samples."""

    estimator: Estimator
    name: str
    design: StudyDesign
    target: float

    @classmethod
    def of(cls, estimator: Estimator, name: str, design: StudyDesign, target: float) -> "SizeSearch":
        """A scan at Bonferroni's threshold is searched by its number of tests, where that describes it."""
        method, options = estimator.methods[name], estimator.options
        # LD gives an effect several chances, and among few SNPs a scan predicts the polygenic background well.
        needs_every_snp = design.ld_block > 1 or (design.polygenic and design.n_snps <= _FEW_SNPS)
        if isinstance(method, Scan) and not (options.tests or method.permutations(options) or needs_every_snp):
            fits = method.order_in(design, options) <= effect_order(design)
            if fits and (tests := count_tests(design, method, options)):
                estimator = replace(estimator, options=replace(options, tests=tests, set1=None, set2=None))
        return cls(estimator.only(name), name, design, target)

    def _sized(self, size: int) -> StudyDesign:
        if self.design.is_quantitative:
            return replace(self.design, samples=size)
        controls, cases = self.design.sizes()
        return replace(self.design, cases=size, controls=max(round(size * controls / cases), 1))

    @property
    def _given_size(self) -> int:
        return self.design.samples or self.design.sizes()[1]

    @property
    def _limits(self) -> tuple[int, int]:
        return FEWEST_SAMPLES, max(MAX_SAMPLES * self._given_size // self.design.n_samples, FEWEST_SAMPLES)

    @cached_property
    def _theory(self) -> CellTables | ExposurePower | None:
        """The test of the effect by itself. For a method that is no such test, the joint test is a guide."""
        method, options, order = self.estimator.methods[self.name], self.estimator.options, effect_order(self.design)
        if self.design.family == "exposure":
            return self.estimator.exposure_power(self.name, self.design)
        if not self.design.plants or order > HIGHEST_SCAN_ORDER:
            return None
        is_own_test = isinstance(method, Scan) and method.order_in(self.design, options) == order
        scan = method if isinstance(method, Scan) and is_own_test else Scan(JOINT_TEST.name, order)
        tests = options.tests or count_tests(self.design, scan, options) or 1
        return CellTables.of(self.design, scan.statistic(options), options.alpha, tests, self.estimator.seed)

    @cached_property
    def _guess(self) -> int | None:
        """The size by the noncentral chi-square; None if there is no effect to be found."""
        if (theory := self._theory) is None:
            return self._given_size if self.design.plants else None
        return smallest_size(lambda size: theory.expected_power(self._sized(size)), self.target, 1000, self._limits)

    @property
    def draws_tables(self) -> bool:
        return self.estimator.draws_tables(self.name, self.design)

    @property
    def _exposure_is_chi_square(self) -> bool:
        if not (self._guess and self.estimator.options.tests and isinstance(self._theory, ExposurePower)):
            return False
        return self._theory.is_chi_square(self._sized(self._guess))

    def expected_seconds(self) -> float:
        if self._guess is None:
            return 0.0
        steps = 1 if self._exposure_is_chi_square else _TYPICAL_STEPS
        return steps * self.estimator.expected_seconds([self._sized(self._guess)])

    def _from_tables(self, tables: CellTables, guess: int) -> tuple[int | None, str]:
        @functools.cache
        def power_at(size: int) -> float:
            return tables.count_calls(self._sized(size), _SEARCH_TABLES, self.estimator.seed) / _SEARCH_TABLES

        if tables.is_chi_square(self._sized(guess)) and abs(power_at(guess) - self.target) <= _LARGEST_DISAGREEMENT:
            return guess, NONCENTRAL
        return smallest_size(power_at, self.target, guess, self._limits, _PRECISION), SIMULATION

    def _from_studies(self, guess: int, force: bool) -> int | None:
        estimator = self.estimator

        def power_at(size: int) -> float:
            if (seconds := estimator.expected_seconds([self._sized(size)])) > _WORTH_STATING_SECONDS:
                state_time(seconds, estimator.runner.job_threads(), force, scans_whole_studies=False)
            (estimate,) = estimator.estimate([self._sized(size)])
            if not estimate.score.tested:
                raise UsageError(f"{option('target_power')} needs a threshold, and {self.name} was run without one.")
            power = estimate.score.significant / estimate.score.effects
            logging.getLogger("episcan").info(f"{self.name} has {power:.0%} power with {sizes_of(self._sized(size))}.")
            return power

        most = min(self._limits[1], _MOST_TIMES_THE_GUESS * max(guess, 100))
        return smallest_size(power_at, self.target, guess, (FEWEST_SAMPLES, most), _PRECISION)

    def run(self, force: bool) -> Estimate:
        """The estimate at the size that is found, from replicates that had no part in finding it."""
        size, way, estimator = None, SIMULATION, self.estimator
        if self._guess is not None and isinstance(self._theory, CellTables) and self.draws_tables:
            size, way = self._from_tables(self._theory, self._guess)
        elif self._exposure_is_chi_square:
            size, way = self._guess, NONCENTRAL
        elif self._guess is not None:
            size = replace(self, estimator=replace(estimator, seed=estimator.seed + 1))._from_studies(
                self._guess, force
            )
        if size is None:
            h2 = self._theory.h2 if self._theory else 0.0
            return Estimate(self.name, self.design, 0, Score(), h2, estimator.options.tests, target=self.target)
        return replace(estimator.estimate([self._sized(size)])[0], target=self.target, size_from=way)
