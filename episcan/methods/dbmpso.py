"""DBM-PSO (Yang et al. 2014): a particle swarm that looks for the genotype combination with the highest chi-square."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.defaults import DEFAULT_SEED
from episcan.engine.runner import Runner
from episcan.errors import DataError, UsageError
from episcan.inference.null import Null
from episcan.kernels.packing import Integers
from episcan.kernels.search.draws import random_words
from episcan.kernels.search.evaluate import OPENS_TERM, PREDICTS, TESTS, PackedStudy
from episcan.kernels.search.scores import CHI_SQUARE, Objective
from episcan.kernels.search.swarm import DOUBLE_BOTTOM, LOGISTIC, RANDOM, Swarm, SwarmSettings, move_swarm
from episcan.methods.search.base import Found, Search, check_choice, check_range, tests_of
from episcan.methods.search.beam import Beam, affordable_width
from episcan.methods.search.result import SearchResult
from episcan.methods.search.run import SearchRun
from episcan.methods.search.study import part_seeds, rule_cost, scored, steps_a_call
from episcan.stats import Floats
from episcan.wording import option

HIGHEST_ORDER = 12
VARIANTS = {"dbm": DOUBLE_BOTTOM, "cpso": LOGISTIC, "pso": RANDOM}
DIRECTIONS = {"risk": (1,), "protection": (0,), "both": (1, 0)}

_BEAM_NANOSECONDS, _WIDEST_BEAM = 8e6, 1500


@dataclass(frozen=True, kw_only=True)
class Dbmpso(Search):
    """The parameters, which default to the paper's."""

    name: ClassVar[str] = "dbmpso"

    order: Any = (2, 3, 4)
    """How many SNPs a rule has: one number or several."""
    direction: str = "both"
    variant: str = "dbm"
    particles: int = 100
    iterations: int = 100
    inertia_start: float = 0.9
    inertia_end: float = 0.4
    c1: float = 2.0
    c2: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        orders = tuple(sorted(set(self.order))) if isinstance(self.order, Iterable) else (self.order,)
        if not orders:
            raise UsageError(f"{option('order')} is empty. Give one or more, as in 2-4.")
        object.__setattr__(self, "order", orders)
        for order in orders:
            check_range("order", order, 1, HIGHEST_ORDER)
        check_choice("direction", self.direction, DIRECTIONS)
        check_choice("variant", self.variant, VARIANTS)
        check_range("particles", self.particles, 1, 100_000)
        check_range("iterations", self.iterations, 1, 10**9)
        for name in ("inertia_start", "inertia_end", "c1", "c2"):
            check_range(name, getattr(self, name), 0.0, 10.0)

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
        seeds, best = part_seeds(seed, 2 * HIGHEST_ORDER + 2), []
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


def dbmpso(
    data: Dataset,
    *,
    as_published: bool = False,
    permutations: int | None = None,
    null: Null | None = None,
    within: NDArray[Any] | None = None,
    alpha: float = 0.05,
    seed: int = DEFAULT_SEED,
    runner: Runner | None = None,
    **parameters: Any,
) -> SearchResult:
    """Find the best risk and protection rule of each order. `parameters` are the fields of `Dbmpso`.

    `p_search` comes from a `null`, or from up to `permutations` shuffled searches: 99 by default, and none if 0.
    """
    search = Dbmpso(as_published=as_published, **parameters)
    run = SearchRun(search, data, 0, permutations, null, within, alpha, seed, runner)
    sub_rules = np.array([_best_sub_rule(run.study, rule) for rule in run.found.rules], np.float64)
    return run.result(pad_chi2=as_published).with_columns(sub_rule_chi2=sub_rules)
