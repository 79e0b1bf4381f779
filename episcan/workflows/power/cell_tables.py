"""The table of a planted set's genotype cells, which is all that its test needs of a study.

Tables are drawn directly, so the cost of a replicate does not depend on the number of samples or of SNPs.
"""

import functools
import math
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.inference.thresholds import Threshold
from episcan.kernels.grouped_logistic import likelihood_ratio
from episcan.kernels.packing import Integers
from episcan.kernels.tables import cell_genotypes
from episcan.models.binary.tables import TableTests, small_sample_factor
from episcan.models.cell_scores import interaction_part
from episcan.models.statistics import JOINT_TEST, LRT, Statistic
from episcan.simulate.design import StudyDesign
from episcan.simulate.models import draw_effects
from episcan.simulate.penetrance import Effect
from episcan.simulate.proxies import proxy_chances
from episcan.stats import SMALLEST_P, Floats, chi2_critical, f_log10p

_EFFECTS_DRAWN = 200
"""A random model is represented by so many of its effects."""
_FEWEST_EXPECTED = 5
"""The noncentral chi-square needs every cell to expect so many samples."""
_STRONGEST = 0.1
"""With a larger noncentrality for each sample, the statistic varies less than that distribution does."""
_BATCH = 1000
_SCALED_TOTAL = 1e9
"""The likelihood ratio takes whole counts, so an expected table is scaled up to this many."""
_INTEGRATION_STEPS = 100


def typing_chances(effect: Effect, design: StudyDesign) -> Floats:
    """The probabilities [causal cell, typed cell], through proxies and misread alleles."""
    misread = np.eye(3) + design.error * np.array([[-1, 1, 0], [0.5, -1, 0.5], [0, 1, -1]])
    return functools.reduce(np.kron, [proxy_chances(maf, design.tag_r2) @ misread for maf in effect.mafs.tolist()])


@dataclass(frozen=True, eq=False)
class CellTables(ABC):
    """The tests of one model's effects at the Bonferroni threshold of a scan. Designs may differ in size alone."""

    statistics: tuple[Statistic, ...]
    """A set is called if it passes in any of these. `lrt` comes first."""
    alpha: float
    tests: int
    effects: list[Effect]
    weights: Floats
    """The probability of each effect."""
    typing: Floats
    call_rate: float
    """The share of samples that are called at all the SNPs of a set."""

    @staticmethod
    def of(design: StudyDesign, statistic: Statistic, alpha: float, tests: int, seed: int) -> "CellTables":
        rng, drawn = np.random.default_rng(seed), Counter[Effect]()
        while drawn.total() < _EFFECTS_DRAWN:
            drawn.update(draw_effects(design, rng))
        effects, weights = list(drawn), np.array(list(drawn.values())) / drawn.total()
        order, kind = effects[0].order, _Measurements if design.is_quantitative else _CasesAndControls
        statistics = (LRT,) if statistic.tests_interaction or order == 1 else (LRT, JOINT_TEST)
        typing = typing_chances(effects[0], design)
        return kind(statistics, alpha, tests, effects, weights, typing, (1 - design.missing) ** order)

    @property
    def order(self) -> int:
        return self.effects[0].order

    @property
    def h2(self) -> float:
        return float(self.weights @ [effect.h2 for effect in self.effects])

    @abstractmethod
    def _expected_sizes(self, design: StudyDesign) -> Floats:
        """The expected number of samples in each [effect, cell]."""

    @abstractmethod
    def _expected_test(self, design: StudyDesign, statistic: Statistic) -> tuple[Floats, Floats]:
        """For each effect, the statistic of the expected table, which is its noncentrality, and its critical value."""

    @abstractmethod
    def _draw_calls(self, design: StudyDesign, effects: Integers, rng: np.random.Generator) -> NDArray[np.bool_]:
        """Draw a table for each of some effects, and flag those that pass."""

    def _df(self, statistic: Statistic) -> int:
        return int(statistic.df([3] * self.order))

    def _levels(self, sizes: NDArray[Any]) -> NDArray[np.int8]:
        """How many genotypes each SNP has in tables of sizes [table, cell], as a `Dataset` counts them."""
        has_genotype = np.tensordot(sizes, np.eye(3)[cell_genotypes(self.order)], 1) > 0
        return np.maximum(has_genotype.sum(2), 2).astype(np.int8)

    def is_chi_square(self, design: StudyDesign) -> bool:
        """Whether the cells are full enough, and the effect is weak enough, for the noncentral chi-square."""
        is_weak = self.noncentrality(design) <= _STRONGEST * design.n_samples * self.call_rate
        return is_weak and bool(self._expected_sizes(design).min() >= _FEWEST_EXPECTED)

    def noncentrality(self, design: StudyDesign) -> float:
        """That of the scan's own statistic, averaged over a random model's effects."""
        return float(self.weights @ self._expected_test(design, self.statistics[-1])[0])

    def expected_power(self, design: StudyDesign) -> float:
        from scipy.special import chndtr

        noncentrality, critical = (values[:, None] for values in self._expected_test(design, LRT))
        if len(self.statistics) == 1:
            return float(1 - self.weights @ chndtr(critical, self._df(LRT), noncentrality)[:, 0])
        # The joint statistic is `lrt` plus that of the lower-order terms, and the two are independent.
        joint, joint_critical = (values[:, None] for values in self._expected_test(design, JOINT_TEST))
        ends = critical * np.linspace(0, 1, _INTEGRATION_STEPS + 1)
        room = np.maximum(joint_critical - (ends[:, 1:] + ends[:, :-1]) / 2, 0)
        fails_too = chndtr(room, self._df(JOINT_TEST) - self._df(LRT), np.maximum(joint - noncentrality, 0))
        return float(1 - self.weights @ (np.diff(chndtr(ends, self._df(LRT), noncentrality)) * fails_too).sum(1))

    def count_calls(self, design: StudyDesign, replicates: int, seed: int) -> int:
        """In how many simulated tables the effect passes the threshold."""
        rng, sizes = np.random.default_rng(seed), (min(_BATCH, replicates - at) for at in range(0, replicates, _BATCH))
        batches = (rng.choice(len(self.effects), size, p=self.weights) for size in sizes)
        return sum(int(self._draw_calls(design, effects, rng).sum()) for effects in batches)


class _CasesAndControls(CellTables):
    @functools.cached_property
    def _chances(self) -> Floats:
        """The probabilities [effect, typed cell, class] of the cells in controls and in cases."""
        weights = np.array([each.shares * np.stack([1 - each.penetrances, each.penetrances]) for each in self.effects])
        return (weights / weights.sum(2, keepdims=True) @ self.typing).transpose(0, 2, 1)

    def _expected_counts(self, design: StudyDesign) -> Floats:
        return self._chances * np.array(design.sizes()) * self.call_rate

    def _expected_sizes(self, design: StudyDesign) -> Floats:
        # A cell informs only as much as the smaller class has samples in it.
        return (self._chances.mean(2) * min(design.sizes())) * self.call_rate

    def _expected_test(self, design: StudyDesign, statistic: Statistic) -> tuple[Floats, Floats]:
        from scipy.special import rel_entr

        counts, total, df = self._expected_counts(design), design.n_samples * self.call_rate, self._df(statistic)
        if statistic == LRT:
            scaled = np.round(counts * _SCALED_TOTAL / total).astype(np.int32, order="C")
            noncentrality = likelihood_ratio(scaled)[0] * total / _SCALED_TOTAL
        else:
            independent = counts.sum(1, keepdims=True) * counts.sum(2, keepdims=True) / total
            noncentrality = np.maximum(2 * rel_entr(counts, independent).sum((1, 2)), 0)
        factor = small_sample_factor(counts, df, is_joint=statistic != LRT)  # type: ignore[arg-type]
        return noncentrality, chi2_critical(self.alpha, df, self.tests) * factor

    def _draw_calls(self, design: StudyDesign, effects: Integers, rng: np.random.Generator) -> NDArray[np.bool_]:
        called = rng.binomial(design.sizes(), self.call_rate, (len(effects), 2))
        counts = rng.multinomial(called, self._chances[effects].transpose(0, 2, 1)).transpose(0, 2, 1)
        sets, levels = np.zeros((len(effects), self.order), np.int64), self._levels(counts.sum(2))
        tests = TableTests(sets, LRT, levels, counts.astype(np.int32, order="C"))
        thresholds = (Threshold(each, self.alpha, self.tests, (1, self._df(each))) for each in self.statistics)
        return np.any([tests.score(each.statistic) > each.cutoffs(tests) for each in thresholds], axis=0)


class _Measurements(CellTables):
    """The trait has a variance of 1, and whatever one effect does not explain is normal noise."""

    @functools.cached_property
    def _chances(self) -> Floats:
        """The probabilities [causal cell, typed cell]."""
        return self.effects[0].shares[:, None] * self.typing

    @functools.cached_property
    def _means(self) -> Floats:
        return np.array([effect.means for effect in self.effects])

    def _expected_sizes(self, design: StudyDesign) -> Floats:
        return np.tile(self._chances.sum(0) * design.n_samples * self.call_rate, (len(self.effects), 1))

    @staticmethod
    def _log_ratio(statistic: Statistic, sums: Floats, sizes: Floats, squares: Floats | float) -> Floats:
        """The logarithm of the ratio of the test's residual sums of squares, from sums and sizes [table, cell]."""
        within = np.maximum(squares - (sums**2 / np.maximum(sizes, SMALLEST_P)).sum(1), 1e-12)
        if statistic == LRT:
            return np.log1p((interaction_part(np.stack([sums, sizes], 2))[0] ** 2 * sizes).sum(1) / within)
        return np.log(np.maximum((squares - sums.sum(1) ** 2 / np.maximum(sizes.sum(1), 1)) / within, 1))

    def _expected_test(self, design: StudyDesign, statistic: Statistic) -> tuple[Floats, Floats]:
        from scipy.special import betaincinv

        n, level = design.n_samples * self.call_rate, max(self.alpha / self.tests, SMALLEST_P)
        log_ratio = self._log_ratio(statistic, n * self._means @ self._chances, self._expected_sizes(design), n)
        critical_ratio = betaincinv(max(n - 3**self.order, 1) / 2, self._df(statistic) / 2, level)
        return n * log_ratio, np.full(len(log_ratio), -n * math.log(max(critical_ratio, SMALLEST_P)))

    def _draw_calls(self, design: StudyDesign, effects: Integers, rng: np.random.Generator) -> NDArray[np.bool_]:
        n = rng.binomial(design.n_samples, self.call_rate, len(effects))
        counts = rng.multinomial(n, self._chances.ravel()).reshape(len(effects), *self._chances.shape)
        noise = 1 - self._means[effects] ** 2 @ self.effects[0].shares
        errors = np.sqrt(noise[:, None, None] * counts) * rng.standard_normal(counts.shape)
        sums = counts * self._means[effects, :, None] + errors
        # About their own means, the samples of each pair of a causal and a typed cell add a chi-square.
        squares = noise * rng.gamma((n - np.count_nonzero(counts, axis=(1, 2))) / 2, 2)
        squares += (sums**2 / np.maximum(counts, 1)).sum((1, 2))
        sums, sizes = sums.sum(1), counts.sum(1) * 1.0
        levels, residual_df = self._levels(sizes), n - np.count_nonzero(sizes, axis=1)
        log10p = [
            f_log10p(self._log_ratio(each, sums, sizes, squares), each.df(levels), residual_df)
            for each in self.statistics
        ]
        return np.max(log10p, axis=0) > math.log10(self.tests) - math.log10(self.alpha)
