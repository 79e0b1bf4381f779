"""DBM-PSO (Yang et al. 2014): a particle swarm that looks for the genotype combination with the highest chi-square."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from episcan.data.dataset import Dataset
from episcan.errors import DataError
from episcan.kernels.packing import Integers, Words
from episcan.kernels.search.draws import random_words
from episcan.kernels.search.evaluate import (
    GENOTYPES,
    ONE_GENOTYPE,
    PREDICTS,
    SIZE,
    SNP_SHIFT,
    TESTS,
    PackedStudy,
)
from episcan.kernels.search.scores import CHI_SQUARE, LIKELIHOOD_RATIO, Objective
from episcan.kernels.search.swarm import DOUBLE_BOTTOM, LOGISTIC, RANDOM, Swarm, SwarmSettings, move_swarm
from episcan.methods.parameters import HIGHEST_RULE_ORDER, DbmpsoParameters
from episcan.methods.search.base import Found, Search, packed, snps_of, tests_of
from episcan.methods.search.beam import Beam, affordable_width
from episcan.methods.search.result import SearchResult
from episcan.methods.search.run import SearchRun
from episcan.methods.search.starts import Starts
from episcan.methods.search.study import (
    Rules,
    best_of,
    conjunctions,
    count_flags,
    part_seeds,
    rule_cost,
    scored,
    steps_a_call,
    where_rule_holds,
)
from episcan.methods.search.support import LARGEST_SET, cost_of_a_test, most_associated, proper_parts, scored_sets
from episcan.stats import Floats
from episcan.wording import option

VARIANTS = {"dbm": DOUBLE_BOTTOM, "cpso": LOGISTIC, "pso": RANDOM}
DIRECTIONS = {"risk": (1,), "protection": (0,), "both": (1, 0)}

_BEAM_NANOSECONDS, _WIDEST_BEAM = 8e6, 1500
_WIDEST_BEAM_FOR_ANY_ORDER = 200
"""A wider beam serves only to find the highest chi-square among rules that the data does not support."""
_SETS_FROM_SCAN = 5
_MOST_OVERLAP = 0.7
_SHARE_FROM_SCAN = 10
"""One in so many particles starts from the scan of each order."""


class Dbmpso(DbmpsoParameters, Search):
    @property
    def most_tests(self) -> int:
        return max(self.order or [LARGEST_SET])

    @property
    def revision(self) -> int:
        return 1 if self.as_published else 2

    def swarm(self, study: PackedStudy, order: int, predicts: int, seed: int, founders: Rules = ()) -> Swarm:
        """One run of the paper's swarm. Its particles start at random, but for the tests of the `founders`."""
        words = random_words(seed, 1 + self.particles * (4 * order + 2))
        shares = ((words[1:] >> np.uint64(12)) + 0.5).reshape(self.particles, -1) * 2.0**-52
        spans = np.repeat([len(study.planes), 3], order)
        positions, velocities = shares[:, : 2 * order] * spans, (2 * shares[:, 2 * order : -2] - 1) * spans
        for position, tests in zip(positions.reshape(-1, 2, order), map(tests_of, founders), strict=False):
            for place, test in enumerate(tests[:order]):
                position[:, place] = (test >> SNP_SHIFT) + 0.5, ONE_GENOTYPE.index(test & GENOTYPES) + 0.5
        rules, scores = np.zeros((self.particles, TESTS + order), np.int64), np.full(self.particles, -np.inf)
        swarm = Swarm(positions, velocities, shares[:, -2:].copy(), positions.copy(), rules, scores)
        pulls = map(float, (self.inertia_start, self.inertia_end, self.c1, self.c2))
        settings, rule = SwarmSettings(VARIANTS[self.variant], int(self.iterations), *pulls), rules[0].copy()
        rule[PREDICTS] = predicts
        step = steps_a_call(self.particles * order * rule_cost(study))
        for start in range(0, self.iterations, step):
            move_swarm(study, settings, swarm, start, min(start + step, self.iterations), rule, words[:1])
        return swarm

    def fit(self, study: PackedStudy, seed: int, starts: Starts) -> Found:
        """The best rule of each order and direction. Unless orders were asked for, every SNP of a rule adds to it."""
        orders = [order for order in self.order or range(1, LARGEST_SET + 1) if order <= len(study.planes)]
        if not orders:
            raise DataError(
                f"A rule of order {self.order[0]} needs more SNPs than {len(study.planes)}. Lower {option('order')}."
            )
        seeds, best = part_seeds(seed, 2 * HIGHEST_RULE_ORDER + 2), []
        for predicts in DIRECTIONS[self.direction]:
            own_seeds = {order: seeds[2 * order + predicts] for order in orders}
            if self.as_published:
                swarms = (self.swarm(study, order, predicts, own_seeds[order]) for order in orders)
                leaders = (best_of(swarm.best_rules, swarm.best_scores, 1) for swarm in swarms)
                best += [(rules[0], scores[0]) for rules, scores in leaders if scores[0] > 0]
                continue
            beam = self._local_search(study, predicts, own_seeds, starts)
            leaders = (beam.best(order) for order in orders)
            rules = [rules[0, : TESTS + rules[0, SIZE]] for rules, scores in leaders if (scores > 0).any()]
            if self.order:
                best += [(rule, _support(study, rule[None])[0]) for rule in rules]
            else:
                scanned = [snps for sets in starts for snps in most_associated(study, sets, _SETS_FROM_SCAN)]
                strongest = {snp for rule in beam.best(1, LARGEST_SET)[0] for snp in snps_of(rule)}
                best += _simplest_rules(study, predicts, [*map(snps_of, rules), *scanned, tuple(sorted(strongest))])
        if not self.as_published and best:
            # A risk and a protection rule of the same SNPs can score alike, and the stronger should then lead.
            chi2 = scored(study, Objective(CHI_SQUARE), [rule for rule, _ in best])[1]
            best = [best[row] for row in np.argsort(-chi2, kind="stable")]
        return Found.ranked((rule for rule, _ in best), (score for _, score in best))

    def _local_search(self, study: PackedStudy, predicts: int, seeds: dict[int, int], starts: Starts) -> Beam:
        """The rules with the highest chi-square, grown from the scan and from a swarm for each order of `seeds`."""
        objective = Objective(CHI_SQUARE)
        widest = _WIDEST_BEAM if self.order else _WIDEST_BEAM_FOR_ANY_ORDER
        width = self.beam or affordable_width(study, _BEAM_NANOSECONDS, widest)
        beam = Beam(study, objective, predicts, [width] * max(seeds))
        scanned = [scored(study, objective, conjunctions(sets, ONE_GENOTYPE, predicts)) for sets in starts]
        founders = [rule for cells in scanned for rule in best_of(*cells, self.particles // _SHARE_FROM_SCAN)[0]]
        # The local search tries every single test, so those need no swarm.
        swarms = [self.swarm(study, order, predicts, seed, founders) for order, seed in seeds.items() if order > 1]
        for rules, scores in (*scanned, *((swarm.best_rules, swarm.best_scores) for swarm in swarms)):
            beam.add(rules, np.where(scores > 0, scores, -np.inf))
        for order in range(1, max(seeds) + 1):
            beam.reach(order)
        return beam

    def fitness(self, measures: dict[str, Floats], scores: Floats) -> Floats:
        return scores if self.as_published else measures["chi2"]


def _support(study: PackedStudy, rules: Integers) -> Floats:
    """For rules of one order: the G statistic less a charge for each test, or the evidence of their SNPs if higher.

    One combination of genotypes can hold as little as a seventh of a pattern such as XOR, which all the cells show.
    """
    own = scored(study, Objective(LIKELIHOOD_RATIO, cost_of_a_test(len(study.planes))), rules)[1]
    if rules[0, SIZE] > LARGEST_SET:
        return own
    return np.maximum(own, 2 * scored_sets(study, rules[:, TESTS:] >> SNP_SHIFT)[1])


def _simplest_rules(study: PackedStudy, predicts: int, sets: list[tuple[int, ...]]) -> list[tuple[Integers, float]]:
    """The rules of some sets of SNPs, or of their parts, that have more support than any part of their own.

    Of each order the best is kept, with any different one whose support is positive.
    """
    candidates = sorted({*sets, *(part for snps in sets for part in proper_parts(snps))}, key=lambda s: (len(s), s))
    support: dict[tuple[int, ...], float] = {}
    best: list[tuple[Integers, float]] = []
    for order, group in groupby(candidates, len):
        own = list(group)
        cells, g = scored(study, Objective(LIKELIHOOD_RATIO), conjunctions(np.array(own), ONE_GENOTYPE, predicts))
        rows = np.arange(len(own)) * 3**order + g.reshape(len(own), -1).argmax(axis=1)
        scores = np.where(g[rows] > 0, _support(study, cells[rows]), -np.inf)
        support.update(zip(own, scores.tolist(), strict=True))
        of_parts = [max(map(support.__getitem__, proper_parts(snps)), default=-np.inf) for snps in own]
        adds = scores > of_parts
        count = max(1, np.count_nonzero(scores[adds] > 0))
        best += _distinct(study, *best_of(cells[rows[adds]], scores[adds], count))
    return best


def _distinct(study: PackedStudy, rules: Integers, scores: Floats) -> Iterator[tuple[Integers, float]]:
    """Leave out each rule that holds in much the same samples as a better one, as it does if their SNPs are in LD."""
    earlier: list[Words] = []
    for rule, score in zip(rules, scores.tolist(), strict=True):
        holds = where_rule_holds(study, rule)[0] & (study.labels[0] | study.labels[1])
        if all(count_flags(holds & other) <= _MOST_OVERLAP * count_flags(holds | other) for other in earlier):
            earlier.append(holds)
            yield rule, score


def _best_sub_rule(study: PackedStudy, rule: Integers) -> float:
    """The highest chi-square, in the rule's direction, of some but not all of its tests."""
    parts = proper_parts(tests_of(rule))
    rules = [packed([part], rule[PREDICTS]) for part in parts]
    return float(scored(study, Objective(CHI_SQUARE), rules)[1].max(initial=0)) if rules else np.nan


def dbmpso(data: Dataset, **options: Any) -> SearchResult:
    """Find the best risk and protection rules: of each `order`, or else of as many SNPs as the data supports.

    `options` are the fields of `DbmpsoParameters` and the keywords of `SearchRun`, which say how the rules are tested.
    """
    run = SearchRun(Dbmpso, data, **options)
    sub_rules = np.array([_best_sub_rule(run.study, rule) for rule in run.found.rules], np.float64)
    return run.result(pad_chi2=run.search.as_published).with_columns(sub_rule_chi2=sub_rules)
