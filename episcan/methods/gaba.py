"""GABA (Liang et al. 2006): a genetic algorithm that looks for the Boolean model that best predicts status."""

import math
from operator import itemgetter
from typing import Any

import numpy as np

from episcan.data.dataset import Dataset
from episcan.kernels.packing import Integers
from episcan.kernels.search.best_rules import contents, empty_best_rules
from episcan.kernels.search.boolean import TIE_BREAK, breed
from episcan.kernels.search.draws import random_words
from episcan.kernels.search.evaluate import PREDICTS, SIZE, TESTS, PackedStudy, apply_rule
from episcan.kernels.search.scores import LIKELIHOOD_RATIO, SUM_AND_PRODUCT, Objective, on_grid
from episcan.methods.parameters import GabaParameters
from episcan.methods.search.base import Found, Search, tests_of
from episcan.methods.search.beam import Beam, affordable_width
from episcan.methods.search.result import SearchResult
from episcan.methods.search.run import SearchRun
from episcan.methods.search.statistics import balanced_accuracy, confusion
from episcan.methods.search.study import among, rule_cost, scored, steps_a_call, tables
from episcan.stats import Floats

PUBLISHED_OBJECTIVE = Objective(SUM_AND_PRODUCT, TIE_BREAK)

# Single tests get a wider beam, since a pair without main effects gives no sign of where to start.
_FIRST_BEAM_NANOSECONDS, _WIDEST_FIRST_BEAM = 2e6, 1000
_BEAM_NANOSECONDS, _WIDEST_BEAM = 5e5, 100
_SIZES_ALWAYS_TRIED = 3
_LONGEST_NEW_TERM = 4


def _cost_of_a_test(n_snps: int) -> float:
    """The G that a test must add. The best of a study's 4 x `n_snps` tests seldom gains as much by chance."""
    return float(on_grid(2 * math.log(4 * n_snps) + 4))


class Gaba(GabaParameters, Search):
    def evolve(self, study: PackedStudy, objective: Objective, seed: int) -> tuple[Integers, Floats, int]:
        """The paper's algorithm: the preserved models, their scores, and the number of iterations."""
        kept, clock, state = (
            empty_best_rules(1, self.keep_models, self.max_tests),
            np.zeros(2, np.int64),
            random_words(seed, 1),
        )
        brood, scores = np.zeros((self.population, TESTS + self.max_tests), np.int64), np.empty(self.population)
        limits = (float(self.mutation_rate), steps_a_call(self.population * rule_cost(study)), int(self.patience or 0))
        while not breed(study, objective, kept, *limits, clock, brood, scores, brood[0].copy(), state):
            pass
        return *contents(kept, 0), int(clock[0])

    def fit(self, study: PackedStudy, seed: int) -> Found:
        """The one best model."""
        if self.as_published:
            models, scores, _ = self.evolve(study, PUBLISHED_OBJECTIVE, seed)
            return Found.ranked(models[:1], scores[:1])
        objective = Objective(LIKELIHOOD_RATIO, _cost_of_a_test(len(study.planes)), allows_or=True)
        beams, leaders = self._beams(study, objective, seed), []
        best_fits = [0.0] * len(beams)
        for size in range(1, self.max_tests + 1):
            for beam in beams:
                beam.reach(size)
            bests = [(models[0], scores[0]) for models, scores in (beam.best(size) for beam in beams)]
            # Of two equal statements of a model, the first is the one that predicts cases.
            model, score = max(bests, key=itemgetter(1))
            if score > 0 and _is_perfect(study, model):
                return Found.ranked([model], [score])
            leaders.append((model, score))
            if score <= 0 and size >= _SIZES_ALWAYS_TRIED:
                break
            for side, (model, score) in enumerate(bests):
                if score > 0 and (fit := score + objective.penalty * size) > best_fits[side]:
                    best_fits[side] = fit
                    beams[side].add(*scored(study, objective, self._with_another_term(study, model)))
        model, score = max(leaders, key=itemgetter(1))
        return Found.ranked([model], [score])

    def _widths(self, study: PackedStudy, most_tests: int) -> list[int]:
        first = self.beam or affordable_width(study, _FIRST_BEAM_NANOSECONDS, _WIDEST_FIRST_BEAM)
        later = self.beam or affordable_width(study, _BEAM_NANOSECONDS, _WIDEST_BEAM)
        return [first, *[later] * most_tests][:most_tests]

    def _beams(self, study: PackedStudy, objective: Objective, seed: int) -> list[Beam]:
        """A beam for models of cases and one for models of controls, which start from the genetic algorithm's best."""
        models, scores, _ = self.evolve(study, objective, seed)
        beams = {predicts: Beam(study, objective, predicts, self._widths(study, self.max_tests)) for predicts in (1, 0)}
        for predicts, beam in beams.items():
            beam.add(models[models[:, PREDICTS] == predicts], scores[models[:, PREDICTS] == predicts])
        return list(beams.values())

    def _with_another_term(self, study: PackedStudy, model: Integers) -> list[Integers]:
        """The model OR the best conjunction of each length for the samples in whom it fails.

        One test at a time would not get there: until it is complete, a new term only makes the model worse.
        """
        room = min(self.max_tests - model[SIZE], _LONGEST_NEW_TERM)
        if room < 2:
            return []
        holds = np.empty_like(study.labels)
        apply_rule(study.planes, model, holds)
        beam = Beam(among(study, ~holds[1]), Objective(LIKELIHOOD_RATIO), model[PREDICTS], self._widths(study, room))
        models = []
        for size in range(1, room + 1):
            beam.reach(size)
            tests = tests_of(model) + tests_of(beam.best(size)[0][0])
            models.append(np.array([len(tests), model[PREDICTS], *tests]))
        return models

    def fitness(self, measures: dict[str, Floats], scores: Floats) -> Floats:
        sensitivity, specificity = measures["sensitivity"], measures["specificity"]
        return sensitivity + specificity + sensitivity * specificity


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
