"""GABA (Liang et al. 2006): a genetic algorithm that looks for the Boolean model that best predicts status."""

import math
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np

from episcan.data.dataset import Dataset
from episcan.kernels.packing import Integers
from episcan.kernels.search.best_rules import contents, empty_best_rules, offer_rules
from episcan.kernels.search.boolean import TIE_BREAK, breed
from episcan.kernels.search.draws import random_words
from episcan.kernels.search.evaluate import (
    DOMINANT_OR_RECESSIVE,
    PREDICTS,
    SIZE,
    SNP_SHIFT,
    TESTS,
    PackedStudy,
)
from episcan.kernels.search.scores import LIKELIHOOD_RATIO, SUM_AND_PRODUCT, Objective
from episcan.methods.parameters import GabaParameters
from episcan.methods.search.base import Found, Search, packed, snps_of, terms_of
from episcan.methods.search.beam import Beam, affordable_width
from episcan.methods.search.cells import high_risk_rule
from episcan.methods.search.result import SearchResult
from episcan.methods.search.run import SearchRun
from episcan.methods.search.starts import Starts
from episcan.methods.search.statistics import balanced_accuracy, confusion
from episcan.methods.search.study import (
    Rules,
    among,
    best_of,
    conjunctions,
    rule_cost,
    scored,
    steps_a_call,
    tables,
    where_rule_holds,
)
from episcan.methods.search.support import added_by, cost_of_a_test, most_associated
from episcan.stats import Floats

PUBLISHED_OBJECTIVE = Objective(SUM_AND_PRODUCT, TIE_BREAK)

# Single tests get a wider beam, since a pair without main effects gives no sign of where to start.
_FIRST_BEAM_NANOSECONDS, _WIDEST_FIRST_BEAM = 2e6, 1000
_BEAM_NANOSECONDS, _WIDEST_BEAM = 5e5, 100
_SIZES_ALWAYS_TRIED = 3
_LONGEST_NEW_TERM = 4
_LEADERS = 16
"""So many models of each size and class are compared at the end."""
_SETS_AS_PATTERNS, _CONJUNCTIONS_FROM_SCAN = 2, 8


class Gaba(GabaParameters, Search):
    @property
    def most_tests(self) -> int:
        return self.max_tests or 0

    def evolve(
        self, study: PackedStudy, objective: Objective, seed: int, distinct: bool = False, founders: Rules = ()
    ) -> tuple[Integers, Floats, int]:
        """The paper's algorithm: the preserved models, their scores, and the iterations up to a perfect one or the end.

        The first iteration has the `founders` beside its random models. With `distinct`, no model is preserved twice.
        """
        kept = empty_best_rules(1, self.keep_models, self.most_tests)
        if len(founders):
            offer_rules(kept, *scored(study, objective, founders))
        clock, state = np.zeros(3, np.int64), random_words(seed, 1)
        brood, scores = np.zeros((self.population, TESTS + self.most_tests), np.int64), np.empty(self.population)
        limits = (float(self.mutation_rate), steps_a_call(self.population * rule_cost(study)), int(self.patience or 0))
        while not breed(study, objective, kept, *limits, distinct, clock, brood, scores, brood[0].copy(), state):
            pass
        return *contents(kept, 0), int(clock[2])

    def fit(self, study: PackedStudy, seed: int, starts: Starts) -> Found:
        """The one best model."""
        if self.as_published:
            models, scores, _ = self.evolve(study, PUBLISHED_OBJECTIVE, seed, distinct=True)
            return Found.ranked(models[:1], scores[:1])
        objective = Objective(LIKELIHOOD_RATIO, cost_of_a_test(len(study.planes)), allows_or=True)
        patterns = self._patterns(study, starts)
        beams, leaders = self._beams(study, objective, seed, starts, patterns), list(patterns)
        best_fits = [0.0] * len(beams)
        for size in range(1, self.most_tests + 1):
            for beam in beams:
                beam.reach(size)
            bests = [(models[0], scores[0]) for models, scores in (beam.best(size) for beam in beams)]
            # Of two equal statements of a model, the first is the one that predicts cases.
            model, score = max(bests, key=itemgetter(1))
            if score > 0 and _is_perfect(study, model):
                return Found.ranked([model], _support(study, objective, [model]))
            leaders += [model for beam in beams for model in beam.best(size, _LEADERS)[0]]
            if score <= 0 and size >= _SIZES_ALWAYS_TRIED:
                break
            for side, (model, score) in enumerate(bests):
                if score > 0 and (fit := score + objective.penalty * size) > best_fits[side]:
                    best_fits[side] = fit
                    longer = self._with_another_term(study, model, starts) + self._with_patterns(model, patterns)
                    beams[side].add(*scored(study, objective, longer))
        return _best_supported(study, objective, leaders)

    def _patterns(self, study: PackedStudy, starts: Starts) -> list[Integers]:
        """For the scan's best sets, the models that join more and more of their high-risk or low-risk genotypes."""
        sets = (snps for sets in starts for snps in most_associated(study, sets, _SETS_AS_PATTERNS))
        models = []
        for pattern in (high_risk_rule(study, snps, predicts) for snps in sets for predicts in (1, 0)):
            terms = terms_of(pattern)
            models += [packed(terms[: count + 1], pattern[PREDICTS]) for count in range(len(terms))]
        return [model for model in models if model[SIZE] <= self.most_tests]

    def _widths(self, study: PackedStudy, most_tests: int) -> list[int]:
        first = self.beam or affordable_width(study, _FIRST_BEAM_NANOSECONDS, _WIDEST_FIRST_BEAM)
        later = self.beam or affordable_width(study, _BEAM_NANOSECONDS, _WIDEST_BEAM)
        return [first, *[later] * most_tests][:most_tests]

    def _beams(
        self, study: PackedStudy, objective: Objective, seed: int, starts: Starts, patterns: list[Integers]
    ) -> list[Beam]:
        """A beam for models of each class, which holds the best of the scan and of the genetic algorithm."""
        founders = list(patterns)
        for sets, predicts in product(starts, (1, 0)):
            every = conjunctions(sets, DOMINANT_OR_RECESSIVE, predicts)
            founders += list(best_of(*scored(study, objective, every), _CONJUNCTIONS_FROM_SCAN)[0])
        beams = {
            predicts: Beam(study, objective, predicts, self._widths(study, self.most_tests)) for predicts in (1, 0)
        }
        evolved = self.evolve(study, objective, seed, founders=founders)[0]
        models, scores = scored(study, objective, [*evolved, *founders])
        for predicts, beam in beams.items():
            beam.add(models[models[:, PREDICTS] == predicts], scores[models[:, PREDICTS] == predicts])
        return list(beams.values())

    def _with_patterns(self, model: Integers, patterns: list[Integers]) -> list[Integers]:
        """The model OR each pattern of its class for which there is room."""
        return [
            packed(terms_of(model) + terms_of(pattern), model[PREDICTS])
            for pattern in patterns
            if pattern[PREDICTS] == model[PREDICTS] and model[SIZE] + pattern[SIZE] <= self.most_tests
        ]

    def _with_another_term(self, study: PackedStudy, model: Integers, starts: Starts) -> list[Integers]:
        """The model OR the best conjunction of each length for the samples in whom it fails.

        One test at a time would not get there: until it is complete, a new term only makes the model worse.
        """
        room = min(self.most_tests - model[SIZE], _LONGEST_NEW_TERM)
        if room < 2:
            return []
        missed, objective = among(study, ~where_rule_holds(study, model)[1]), Objective(LIKELIHOOD_RATIO)
        beam = Beam(missed, objective, model[PREDICTS], self._widths(study, room))
        for sets in (sets for sets in starts if sets.shape[1] <= room):
            beam.add(*scored(missed, objective, conjunctions(sets, DOMINANT_OR_RECESSIVE, model[PREDICTS])))
        models = []
        for size in range(1, room + 1):
            beam.reach(size)
            models.append(packed(terms_of(model) + terms_of(beam.best(size)[0][0]), model[PREDICTS]))
        return models

    def fitness(self, measures: dict[str, Floats], scores: Floats) -> Floats:
        sensitivity, specificity = measures["sensitivity"], measures["specificity"]
        return sensitivity + specificity + sensitivity * specificity


def _without(model: Integers, snp: int) -> list[Integers]:
    """The model without a SNP's tests, and without the terms that hold them."""
    terms = terms_of(model)
    shortened = [rest for term in terms if (rest := [test for test in term if test >> SNP_SHIFT != snp])]
    untouched = [term for term in shortened if term in terms]
    return [packed(rest, model[PREDICTS]) for rest in (shortened, untouched) if rest]


def _support(study: PackedStudy, objective: Objective, models: list[Integers]) -> Floats:
    """The models' scores when a SNP pays only once for having been chosen, however many tests name it."""
    repeats = np.array([model[SIZE] - len(snps_of(model)) for model in models])
    return scored(study, objective, models)[1] + repeats * (objective.penalty - cost_of_a_test(1))


def _best_supported(study: PackedStudy, objective: Objective, models: list[Integers]) -> Found:
    """The best of some models in which every SNP earns its charge, given the other SNPs."""
    while True:
        ranked = zip(models, _support(study, objective, models).tolist(), strict=True)
        best, score = max(ranked, key=lambda entry: (entry[1], -entry[0][SIZE], entry[0][PREDICTS]))
        snps = snps_of(best)
        added, weakest = min((added_by(study, best, snp), snp) for snp in snps) if len(snps) > 1 else (np.inf, 0)
        # The longer the model, the more places there are in which a SNP of noise might fit.
        if added > objective.penalty + 2 * math.log(best[SIZE]):
            return Found.ranked([best], [score])
        models = [model for model in models if weakest not in snps_of(model)] + _without(best, weakest)


def _is_perfect(study: PackedStudy, model: Integers) -> bool:
    return bool(balanced_accuracy(confusion(tables(study, [model]), model[[PREDICTS]] == 1))[0] == 1)


def gaba(data: Dataset, **options: Any) -> SearchResult:
    """Find the best Boolean model. `cv_accuracy` repeats the search without each of `folds` parts of the samples.

    `options` are the fields of `GabaParameters` and the keywords of `SearchRun`, which say how the rules are tested.
    """
    run = SearchRun(Gaba, data, **options)
    result = run.result()
    complements = np.array([rule.complement() for rule in result.rules], object)
    return result.with_columns(cv_accuracy=run.cv_accuracy(len(result.rules)), complement=complements)
