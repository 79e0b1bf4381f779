"""The local search that follows each paper's algorithm by default: a beam over rule sizes, with exchanges."""

import numpy as np

from episcan.kernels.packing import Integers
from episcan.kernels.search.best_rules import contents, empty_best_rules, offer_rules
from episcan.kernels.search.evaluate import PREDICTS, TESTS, PackedStudy
from episcan.kernels.search.refine import EXCHANGE, GROW, N_GROUPS, refine
from episcan.kernels.search.scores import RULE_SET, Objective
from episcan.methods.search.study import empty_groups, steps_a_call
from episcan.stats import Floats

_NARROWEST = 4
_EXCHANGED_SHARE = 1 / 16


def sweep_cost(study: PackedStudy) -> int:
    """Roughly the nanoseconds that trying every SNP in one place of a rule takes."""
    return len(study.planes) * (25 + study.labels.shape[1])


def affordable_width(study: PackedStudy, nanoseconds: float, widest: int) -> int:
    """The widest beam that should take about so long. No clock is read, so results are the same on every machine."""
    return min(max(int(nanoseconds / sweep_cost(study)), _NARROWEST), widest)


class Beam:
    """The best rules of each size that predict one class. `widths[k]` rules of k + 1 tests get extended."""

    def __init__(
        self, study: PackedStudy, objective: Objective, predicts: int, widths: list[int], keep: int = 1
    ) -> None:
        self._study, self._objective, self._widths = study, objective, [1, *widths]
        most_tests = len(widths)
        self._best_rules = empty_best_rules(most_tests + 1, max(keep, *widths), most_tests)
        # Every rule grows from the one with no test.
        self._best_rules.scores[0, 0], self._best_rules.rules[0, 0, PREDICTS] = 0, predicts
        self._groups = empty_groups(study, 2 * 3 ** (most_tests - 1) if objective.kind == RULE_SET else N_GROUPS)
        self._spare = np.zeros((3, TESTS + most_tests), np.int64)

    def add(self, rules: Integers, scores: Floats) -> None:
        offer_rules(self._best_rules, rules, scores)

    def reach(self, size: int) -> None:
        """Extend the best rules that are one test shorter, then exchange tests until the leaders stop changing."""
        self._refine(size - 1, GROW, self._widths[size - 1])
        if size > 1:
            self._refine(size, EXCHANGE, max(1, int(self._widths[size] * _EXCHANGED_SHARE)))

    def best(self, size: int, most: int = 1) -> tuple[Integers, Floats]:
        return contents(self._best_rules, size, most)

    def _refine(self, size: int, move: int, width: int) -> None:
        most = steps_a_call(sweep_cost(self._study) * (size + 1) ** 2)
        arguments = (self._study, self._objective, self._best_rules, size, move, width, most, self._groups, self._spare)
        while refine(*arguments) == most:
            pass
