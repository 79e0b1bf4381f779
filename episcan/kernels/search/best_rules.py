"""Lists of the best rules so far, each kept in order of score. A search may have one list for each size of rule."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.jit import bare_helper, bare_kernel, inlined
from episcan.kernels.packing import Integers, Words
from episcan.kernels.search.evaluate import (
    OPENS_TERM,
    PREDICTS,
    SIZE,
    TESTS,
    copy_rule,
)
from episcan.kernels.shuffle import GOLDEN_STEP, scramble


class BestRules(NamedTuple):
    scores: NDArray[np.float64]
    """[list, rank], best first; minus infinity where there is no rule yet."""
    slots: Integers
    """[list, rank]: where that rule lies in the arrays below, so that it never has to move."""
    rules: Integers
    keys: Words
    marks: NDArray[np.uint8]
    """What has been tried on each rule; zero for a new one."""


def empty_best_rules(count: int, capacity: int, most_tests: int) -> BestRules:
    shape = (count, capacity)
    slots, rules = np.tile(np.arange(capacity), (count, 1)), np.zeros((*shape, TESTS + most_tests), np.int64)
    return BestRules(np.full(shape, -np.inf), slots, rules, np.zeros(shape, np.uint64), np.zeros(shape, np.uint8))


def contents(best_rules: BestRules, which: int, most: int | None = None) -> tuple[Integers, NDArray[np.float64]]:
    """The rules of one list and their scores, best first."""
    scores = best_rules.scores[which, :most]
    scores = scores[scores > -np.inf]
    return best_rules.rules[which, best_rules.slots[which, : len(scores)]], scores


@inlined
def floor(best_rules: BestRules, which: int) -> float:
    """The score that a rule must beat to enter the list."""
    return best_rules.scores[which, best_rules.scores.shape[1] - 1]


@inlined
def _key(rule: Integers) -> np.uint64:
    """A hash that ignores the order of terms, and of the tests in a term."""
    key, term = np.uint64(rule[PREDICTS]), np.uint64(0)
    for at in range(TESTS, TESTS + rule[SIZE]):
        if rule[at] & OPENS_TERM:
            key, term = key + scramble(term), np.uint64(0)
        term += scramble(np.uint64(rule[at] | OPENS_TERM) * GOLDEN_STEP)
    return key + scramble(term)


@bare_helper
def insert_rule(best_rules: BestRules, which: int, rule: Integers, score: float, distinct: bool) -> None:
    """Put a rule that beats the floor after its equals, unless rules must be `distinct` and it is there already."""
    scores, slots = best_rules.scores[which], best_rules.slots[which]
    rank, last = 0, len(scores) - 1
    span = last
    while span:
        half = span >> 1
        rank += (span - half) * (scores[np.uint64(rank + half)] >= score)
        span = half
    key, equal = _key(rule), rank - 1
    while distinct and equal >= 0 and scores[equal] == score:
        if best_rules.keys[which, slots[equal]] == key:
            return
        equal -= 1
    slot = slots[last]
    for moved in range(last - rank):
        scores[np.uint64(last - moved)] = scores[np.uint64(last - moved - 1)]
    for moved in range(last - rank):
        slots[np.uint64(last - moved)] = slots[np.uint64(last - moved - 1)]
    scores[rank], slots[rank] = score, slot
    best_rules.keys[which, slot], best_rules.marks[which, slot] = key, 0
    copy_rule(rule, best_rules.rules[which, slot])


@bare_kernel
def offer_rules(best_rules: BestRules, rules: Integers, scores: NDArray[np.float64]) -> None:
    """Offer each rule to the list for its size, or to the last list if it is longer."""
    for row in range(len(rules)):
        which = min(rules[row, SIZE], len(best_rules.scores) - 1)
        if scores[row] > floor(best_rules, which):
            insert_rule(best_rules, which, rules[row], scores[row], True)
