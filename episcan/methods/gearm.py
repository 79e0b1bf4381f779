"""GEARM (Boutorh and Guessoum 2014): grammatical evolution of association rules, and a ranking of SNPs from them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.table import Table
from episcan.kernels.packing import Integers
from episcan.kernels.search.best_rules import contents, empty_best_rules, offer_rules
from episcan.kernels.search.draws import random_words
from episcan.kernels.search.evaluate import SIZE, TESTS, PackedStudy
from episcan.kernels.search.grammar import Breeding, Population, evolve
from episcan.kernels.search.scores import PRODUCT, Objective
from episcan.methods.parameters import GearmParameters
from episcan.methods.search.base import Found, Search, snps_of
from episcan.methods.search.beam import Beam, affordable_width
from episcan.methods.search.cells import high_risk_rule
from episcan.methods.search.result import SearchResult
from episcan.methods.search.run import SearchRun
from episcan.methods.search.starts import Starts
from episcan.methods.search.study import Rules, best_of, empty_groups, rule_cost, scored, split, steps_a_call
from episcan.methods.search.support import proper_parts, scored_sets, set_objective
from episcan.stats import Floats

# Single SNPs get a wider beam, since a pair without main effects gives no sign of where to start.
_FIRST_BEAM_NANOSECONDS, _WIDEST_FIRST_BEAM = 1e7, 1000
_BEAM_NANOSECONDS, _WIDEST_BEAM = 5e5, 200
_MOST_SURVIVING = 150 / 250
"""The paper's share, which leaves room for children in a population of any size."""
_SHARE_FROM_SCAN = 10
"""One in so many of the first generation comes from the scan of each order."""
_LONE_SNP_COST = math.log(4)
"""The search is for combinations, so its prior is against a single SNP. One with a clear effect still wins."""
_OCCAMS_WINDOW = math.log(20)
_BEYOND_DOUBT, _CLEAR_MARGIN = math.log(1000), math.log(3)


class Evolution(NamedTuple):
    """The best rules of a run and their scores, in two senses."""

    distinct: tuple[Integers, Floats]
    """The best different rules that any generation held."""
    last_generation: tuple[Integers, Floats]
    """The best individuals at the end, among which a rule may stand many times."""


class Gearm(GearmParameters, Search):
    @property
    def most_tests(self) -> int:
        return self.max_order or 0

    def breeding(self) -> Breeding:
        """How a generation follows from the last. The default's way tries more sets of SNPs than the paper's does."""
        rates = float(self.crossover_rate), float(self.mutation_rate)
        breeding = Breeding(*rates, int(self.wraps), int(self.min_codons))
        if not self.as_published:
            return breeding
        best = max(1, min(int(self.keep_rules), int(self.population * _MOST_SURVIVING)))
        return breeding._replace(survivors=best, parents=best, mutates_each_codon=False)

    def evolve(
        self, study: PackedStudy, objective: Objective, breeding: Breeding, seed: int, founders: Sequence[Integers] = ()
    ) -> Evolution:
        """One run of the paper's algorithm. The first generation is random, but for the SNPs of the `founders`."""
        shape, most_tests = (2, self.population), self.most_tests
        codons, rules = np.zeros((*shape, self.max_codons), np.uint32), np.zeros((*shape, TESTS + most_tests), np.int64)
        population = Population(codons, np.zeros(shape, np.int64), rules, np.zeros(shape))
        for row, founder in enumerate(founders):
            rules[0, row, : len(founder)] = founder
        n_groups = 2 if self.as_published else 2 * 3 ** (most_tests - 1)
        best, groups = empty_best_rules(1, self.keep_rules, most_tests), empty_groups(study, n_groups)
        leaders, state = np.zeros(max(breeding.survivors, breeding.parents), np.int64), random_words(seed, 1)
        step, last = steps_a_call(self.population * n_groups * rule_cost(study) / 2), self.generations - 1
        for start in range(0, self.generations, step):
            stop = min(start + step, self.generations)
            if (
                ended := evolve(study, objective, breeding, population, start, stop, best, groups, leaders, state)
            ) >= 0:
                last = ended
                break
        scores = population.scores[last % 2]
        n_valid = int(np.count_nonzero(scores > -np.inf))
        return Evolution(contents(best, 0), best_of(rules[last % 2], scores, min(self.keep_rules, n_valid)))

    def fit(self, study: PackedStudy, seed: int, starts: Starts) -> Found:
        """The best distinct rules. By default each stands for the set of all conjunctions on its SNPs."""
        if self.as_published:
            evolution = self.evolve(study, Objective(PRODUCT), self.breeding(), seed)
            return Found.ranked(*evolution.distinct)._replace(rule_set=evolution.last_generation[0])
        objective, scanned = set_objective(study), [scored_sets(study, sets) for sets in starts]
        first = self.beam or affordable_width(study, _FIRST_BEAM_NANOSECONDS, _WIDEST_FIRST_BEAM)
        later = self.beam or affordable_width(study, _BEAM_NANOSECONDS, _WIDEST_BEAM)
        beam = Beam(study, objective, 1, [first] + [later] * (self.most_tests - 1), self.keep_rules)
        founders = [rule for sets in scanned for rule in best_of(*sets, self.population // _SHARE_FROM_SCAN)[0]]
        for rules, scores in (*scanned, self.evolve(study, objective, self.breeding(), seed, founders).distinct):
            beam.add(rules, scores)
        sizes = range(1, self.most_tests + 1)
        for size in sizes:
            beam.reach(size)
        # The sets that only add a SNP to the best one can fill a list, so the scan's own are kept beside them.
        found: dict[tuple[int, ...], tuple[Integers, float]] = {}
        for rules, scores in (*(beam.best(size, self.keep_rules) for size in sizes), *scanned):
            for rule, score in zip(rules, scores - _LONE_SNP_COST * (rules[:, SIZE] == 1), strict=True):
                found.setdefault(snps_of(rule), (rule, score))
        return Found.ranked(*zip(*found.values(), strict=True))

    def find(self, study: PackedStudy, seed: int, starts: Starts, in_folds: list[Found] | None = None) -> Found:
        """As published, the folds' rules, ranked on all the samples."""
        if not self.as_published:
            return self.fit(study, seed, starts)
        in_folds = in_folds or [self.fit(fold.train, fold.seed, starts) for fold in split(study, self.folds, seed)]
        best = empty_best_rules(1, self.keep_rules, self.most_tests)
        offer_rules(best, *scored(study, Objective(PRODUCT), [rule for found in in_folds for rule in found.rules]))
        return Found.ranked(*contents(best, 0))

    def report(self, study: PackedStudy, found: Found, most: int | None) -> Found:
        """By default, a set is left out if it only adds SNPs to another, whose significance it would borrow."""
        if self.as_published:
            return super().report(study, found, most)
        scores = dict(zip(map(snps_of, found.rules), found.scores.tolist(), strict=True))
        sets = list(islice((snps for snps in scores if _needs_every_snp(snps, scores)), most))
        return Found([high_risk_rule(study, snps) for snps in sets], np.array([scores[snps] for snps in sets]))

    def fitness(self, measures: dict[str, Floats], scores: Floats) -> Floats:
        return measures["sensitivity"] * measures["specificity"]

    def signals(self, in_folds: list[Found], n_snps: int) -> tuple[NDArray[np.int64], Floats]:
        """For each SNP: the folds whose rules name it, and the sum over folds of its share of all the SNPs named.

        As published, the rules are the best of the last generation. By default a rule counts by its posterior odds,
        and for the first ranking only if within 20 times of the best.
        """
        folds, shares = np.zeros(n_snps, np.int64), np.zeros(n_snps)
        for found in in_folds:
            rules: Rules = found.rule_set if self.as_published else found.rules[: self.keep_rules]
            lags = np.zeros(len(rules)) if self.as_published else found.scores[:1] - found.scores[: len(rules)]
            appearances: defaultdict[int, float] = defaultdict(float)
            named: set[int] = set()
            for snps, lag in zip(map(snps_of, rules), lags.tolist(), strict=True):
                named.update(snps if lag <= _OCCAMS_WINDOW else ())
                for snp in snps:
                    appearances[snp] += math.exp(-lag)
            folds[list(named)] += 1
            shares[list(appearances)] += np.array(list(appearances.values())) / sum(appearances.values())
        return folds, shares


def _needs_every_snp(snps: tuple[int, ...], scores: dict[tuple[int, ...], float]) -> bool:
    """Whether a set outscores its parts, and by a clear margin those that are beyond doubt in themselves."""
    for part in filter(scores.__contains__, proper_parts(snps)):
        log_odds = scores[part] + _LONE_SNP_COST * (len(part) == 1)
        if scores[snps] <= (log_odds + _CLEAR_MARGIN if log_odds > _BEYOND_DOUBT else scores[part]):
            return False
    return True


def gearm(data: Dataset, **options: Any) -> SearchResult:
    """Find the best `top` rules, and rank the SNPs in `signals`.

    `options` are the fields of `GearmParameters` and the keywords of `SearchRun`, which say how the rules are tested.
    """
    run = SearchRun(Gearm, data, **options)
    search, result = run.search, run.result(run.search.top)
    folds, shares = search.signals(run.in_folds, data.n_snps)
    ranking = np.lexsort((-folds, -shares.round(12)))
    signals = Table(
        {"snp": data.snps.ids, "equal_weight": folds, "appearance_weight": shares}, {"appearance_weight": ".6f"}
    )
    result = replace(result, ranking=ranking.tolist(), signals=signals.take(ranking))
    return result.with_columns(cv_accuracy=run.cv_accuracy(len(result.rules)))
