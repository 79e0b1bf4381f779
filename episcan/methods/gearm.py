"""GEARM (Boutorh and Guessoum 2014): grammatical evolution of association rules, and a ranking of SNPs from them."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.table import Table
from episcan.kernels.packing import Integers
from episcan.kernels.search.best_rules import contents, empty_best_rules, offer_rules
from episcan.kernels.search.draws import random_words
from episcan.kernels.search.evaluate import SIZE, TESTS, PackedStudy
from episcan.kernels.search.grammar import Breeding, Population, evolve
from episcan.kernels.search.scores import PRODUCT, RULE_SET, Objective, on_grid
from episcan.methods.parameters import GearmParameters
from episcan.methods.search.base import Found, Search, snps_of
from episcan.methods.search.beam import Beam, affordable_width
from episcan.methods.search.cells import high_risk_rule
from episcan.methods.search.result import SearchResult
from episcan.methods.search.run import SearchRun
from episcan.methods.search.study import empty_groups, rule_cost, scored, split, steps_a_call
from episcan.stats import Floats

# Single SNPs get a wider beam, since a pair without main effects gives no sign of where to start.
_FIRST_BEAM_NANOSECONDS, _WIDEST_FIRST_BEAM = 1e7, 1000
_BEAM_NANOSECONDS, _WIDEST_BEAM = 5e5, 200
_EXPECTED_SNPS = 2
_LONE_SNP_COST = math.log(4)
"""The search is for combinations, so its prior is against a single SNP. One with a clear effect still wins."""
_OCCAMS_WINDOW = math.log(20)


class Gearm(GearmParameters, Search):
    def _evolve(self, study: PackedStudy, objective: Objective, most_tests: int, seed: int) -> tuple[Integers, Floats]:
        shape = (2, self.population)
        codons, rules = np.zeros((*shape, self.max_codons), np.uint32), np.zeros((*shape, TESTS + most_tests), np.int64)
        population = Population(codons, np.zeros(shape, np.int64), rules, np.zeros(shape))
        breeding = Breeding(
            float(self.crossover_rate), float(self.mutation_rate), int(self.wraps), int(self.min_codons)
        )
        n_groups = 2 if self.as_published else 2 * 3 ** (most_tests - 1)
        best, groups, state = (
            empty_best_rules(1, self.keep_rules, most_tests),
            empty_groups(study, n_groups),
            random_words(seed, 1),
        )
        step = steps_a_call(self.population * n_groups * rule_cost(study) / 2)
        for start in range(0, self.generations, step):
            stop = min(start + step, self.generations)
            if evolve(study, objective, breeding, population, start, stop, best, groups, state):
                break
        return contents(best, 0)

    def fit(self, study: PackedStudy, seed: int) -> Found:
        """The best distinct rules. By default each stands for the set of all conjunctions on its SNPs."""
        most_tests = self.max_order or 0
        if self.as_published:
            return Found.ranked(*self._evolve(study, Objective(PRODUCT), most_tests, seed))
        # With this prior on each SNP of a set, the score is its log posterior odds.
        objective = Objective(RULE_SET, float(on_grid(math.log(max(len(study.planes) / _EXPECTED_SNPS, 2)))))
        first = self.beam or affordable_width(study, _FIRST_BEAM_NANOSECONDS, _WIDEST_FIRST_BEAM)
        widths = [first] + [self.beam or affordable_width(study, _BEAM_NANOSECONDS, _WIDEST_BEAM)] * (most_tests - 1)
        beam = Beam(study, objective, 1, widths, self.keep_rules)
        beam.add(*self._evolve(study, objective, most_tests, seed))
        for size in range(1, most_tests + 1):
            beam.reach(size)
        rules, scores = map(
            np.concatenate, zip(*(beam.best(size + 1, self.keep_rules) for size in range(most_tests)), strict=True)
        )
        scores -= _LONE_SNP_COST * (rules[:, SIZE] == 1)
        best = np.argsort(-scores, kind="stable")[: self.keep_rules]
        return Found.ranked(rules[best], scores[best])

    def find(self, study: PackedStudy, seed: int, in_folds: list[Found] | None = None) -> Found:
        """As published, the folds' rules, ranked on all the samples."""
        if not self.as_published:
            return self.fit(study, seed)
        in_folds = in_folds or [self.fit(fold.train, fold.seed) for fold in split(study, self.folds, seed)]
        best = empty_best_rules(1, self.keep_rules, self.max_order or 0)
        offer_rules(best, *scored(study, Objective(PRODUCT), [rule for found in in_folds for rule in found.rules]))
        return Found.ranked(*contents(best, 0))

    def report(self, study: PackedStudy, found: Found, most: int | None) -> Found:
        """By default, a set is left out if it only adds SNPs to a better one, whose significance it would borrow."""
        if self.as_published:
            return super().report(study, found, most)
        rows: dict[tuple[int, ...], int] = {}
        for row, snps in enumerate(map(snps_of, found.rules)):
            if len(rows) != most and not any(set(better) < set(snps) for better in rows):
                rows[snps] = row
        return Found([high_risk_rule(study, snps) for snps in rows], found.scores[list(rows.values())])

    def fitness(self, measures: dict[str, Floats], scores: Floats) -> Floats:
        return measures["sensitivity"] * measures["specificity"]

    def signals(self, in_folds: list[Found], n_snps: int) -> tuple[NDArray[np.int64], Floats]:
        """For each SNP: the folds whose rules name it, and the sum over folds of its share of all the SNPs named.

        By default a rule counts by its posterior odds, and for the first ranking only if within 20 times of the best.
        """
        folds, shares = np.zeros(n_snps, np.int64), np.zeros(n_snps)
        for rules, scores in in_folds:
            lags = np.zeros(len(scores)) if self.as_published else scores[:1] - scores
            appearances: defaultdict[int, float] = defaultdict(float)
            named: set[int] = set()
            for snps, lag in zip(map(snps_of, rules), lags.tolist(), strict=True):
                named.update(snps if lag <= _OCCAMS_WINDOW else ())
                for snp in snps:
                    appearances[snp] += math.exp(-lag)
            folds[list(named)] += 1
            shares[list(appearances)] += np.array(list(appearances.values())) / sum(appearances.values())
        return folds, shares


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
