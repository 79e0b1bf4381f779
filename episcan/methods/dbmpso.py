"""DBM-PSO (Yang et al. 2014): a particle swarm that looks for the genotype combination with the highest chi-square."""

from itertools import combinations
from typing import Any

import numpy as np

from episcan.data.dataset import Dataset
from episcan.errors import DataError
from episcan.kernels.packing import Integers
from episcan.kernels.search.draws import random_words
from episcan.kernels.search.evaluate import OPENS_TERM, PREDICTS, TESTS, PackedStudy
from episcan.kernels.search.scores import CHI_SQUARE, Objective
from episcan.kernels.search.swarm import DOUBLE_BOTTOM, LOGISTIC, RANDOM, Swarm, SwarmSettings, move_swarm
from episcan.methods.parameters import HIGHEST_RULE_ORDER, DbmpsoParameters
from episcan.methods.search.base import Found, Search, tests_of
from episcan.methods.search.beam import Beam, affordable_width
from episcan.methods.search.result import SearchResult
from episcan.methods.search.run import SearchRun
from episcan.methods.search.study import part_seeds, rule_cost, scored, steps_a_call
from episcan.stats import Floats
from episcan.wording import option

VARIANTS = {"dbm": DOUBLE_BOTTOM, "cpso": LOGISTIC, "pso": RANDOM}
DIRECTIONS = {"risk": (1,), "protection": (0,), "both": (1, 0)}

_BEAM_NANOSECONDS, _WIDEST_BEAM = 8e6, 1500


class Dbmpso(DbmpsoParameters, Search):
    def swarm(self, study: PackedStudy, order: int, predicts: int, seed: int) -> Swarm:
        """One run of the paper's swarm."""
        words = random_words(seed, 1 + self.particles * (4 * order + 2))
        shares = ((words[1:] >> np.uint64(12)) + 0.5).reshape(self.particles, -1) * 2.0**-52
        spans = np.repeat([len(study.planes), 3], order)
        positions, velocities = shares[:, : 2 * order] * spans, (2 * shares[:, 2 * order : -2] - 1) * spans
        rules, scores = np.zeros((self.particles, TESTS + order), np.int64), np.full(self.particles, -np.inf)
        swarm = Swarm(positions, velocities, shares[:, -2:].copy(), positions.copy(), rules, scores)
        pulls = map(float, (self.inertia_start, self.inertia_end, self.c1, self.c2))
        settings, rule = SwarmSettings(VARIANTS[self.variant], int(self.iterations), *pulls), rules[0].copy()
        rule[PREDICTS] = predicts
        step = steps_a_call(self.particles * order * rule_cost(study))
        for start in range(0, self.iterations, step):
            move_swarm(study, settings, swarm, start, min(start + step, self.iterations), rule, words[:1])
        return swarm

    def fit(self, study: PackedStudy, seed: int) -> Found:
        """The best rule of each order and direction."""
        orders = [order for order in self.order if order <= len(study.planes)]
        if not orders:
            raise DataError(
                f"A rule of order {self.order[0]} needs more SNPs than {len(study.planes)}. Lower {option('order')}."
            )
        seeds, best = part_seeds(seed, 2 * HIGHEST_RULE_ORDER + 2), []
        for predicts in DIRECTIONS[self.direction]:
            swarms = [self.swarm(study, order, predicts, seeds[2 * order + predicts]) for order in orders]
            leaders = [(swarm.best_rules, swarm.best_scores) for swarm in swarms]
            if not self.as_published:
                leaders = self._refined(study, predicts, swarms, orders)
            best += [(rules[scores.argmax()], scores.max()) for rules, scores in leaders if (scores > 0).any()]
        return Found.ranked((rule for rule, _ in best), (score for _, score in best))

    def _refined(
        self, study: PackedStudy, predicts: int, swarms: list[Swarm], orders: list[int]
    ) -> list[tuple[Integers, Floats]]:
        width = self.beam or affordable_width(study, _BEAM_NANOSECONDS, _WIDEST_BEAM)
        beam = Beam(study, Objective(CHI_SQUARE), predicts, [width] * orders[-1])
        for swarm in swarms:
            beam.add(swarm.best_rules, np.where(swarm.best_scores > 0, swarm.best_scores, -np.inf))
        for order in range(1, orders[-1] + 1):
            beam.reach(order)
        return [beam.best(order) for order in orders]

    def fitness(self, measures: dict[str, Floats], scores: Floats) -> Floats:
        return scores


def _best_sub_rule(study: PackedStudy, rule: Integers) -> float:
    """The highest chi-square, in the rule's direction, of some but not all of its tests."""
    tests = tests_of(rule)
    parts = (part for size in range(1, len(tests)) for part in combinations(tests, size))
    rules = [np.array([len(part), rule[PREDICTS], part[0] | OPENS_TERM, *part[1:]]) for part in parts]
    return float(scored(study, Objective(CHI_SQUARE), rules)[1].max(initial=0)) if rules else np.nan


def dbmpso(data: Dataset, **options: Any) -> SearchResult:
    """Find the best risk and protection rule of each order.

    `options` are the fields of `DbmpsoParameters` and the keywords of `SearchRun`, which say how the rules are tested.
    """
    run = SearchRun(Dbmpso, data, **options)
    sub_rules = np.array([_best_sub_rule(run.study, rule) for rule in run.found.rules], np.float64)
    return run.result(pad_chi2=run.search.as_published).with_columns(sub_rule_chi2=sub_rules)
