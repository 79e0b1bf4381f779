"""The genetic algorithm on Boolean models of Liang et al. (2006). A model that predicts controls is a negated one."""

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.jit import bare_kernel, inlined
from episcan.kernels.packing import Integers, Words
from episcan.kernels.search.best_rules import BestRules, floor, insert_rule
from episcan.kernels.search.draws import below, random_bits, uniform
from episcan.kernels.search.evaluate import (
    DOMINANT_OR_RECESSIVE,
    GENOTYPES,
    OPENS_TERM,
    PREDICTS,
    SIZE,
    SNP_SHIFT,
    TESTS,
    PackedStudy,
)
from episcan.kernels.search.scores import SUM_AND_PRODUCT, Objective, score_rule

TIE_BREAK = 2.0**-40
"""A penalty for each test that only orders models of equal fitness."""
PERFECT_FITNESS = 3 - 1000 * TIE_BREAK
_PATIENCE_ONCE_PERFECT = 500
"""The first model without an error has tests that change nothing, which some more iterations remove."""

_MODES = np.array(DOMINANT_OR_RECESSIVE)
_INSERT, _DELETE, _SUBSTITUTE, _SWAP_OPERATOR = range(4)
_MUTATE, _CROSS, _CROSS_WITH_RANDOM, _RANDOM = range(4)


@inlined
def _random_test(n_snps: int, state: Words) -> int:
    bits = random_bits(state)
    return ((bits >> 31) * n_snps >> 32) << SNP_SHIFT | bits & OPENS_TERM | _MODES[bits & 3]


@inlined
def _random_model(n_snps: int, state: Words, model: Integers) -> None:
    model[SIZE], model[PREDICTS] = 1 + below(state, min(len(model) - TESTS, n_snps)), below(state, 2)
    for at in range(TESTS, TESTS + model[SIZE]):
        model[at] = _random_test(n_snps, state)


@inlined
def mutate(parent: Integers, rate: float, n_snps: int, state: Words, child: Integers) -> None:
    end, parent_end = TESTS, TESTS + parent[SIZE]
    for at in range(TESTS, parent_end):
        test, to_come = parent[at], parent_end - at - 1
        if uniform(state) < rate:
            change = below(state, 4)
            if change == _DELETE and (to_come or end > TESTS):
                continue
            if change == _INSERT and end + 2 + to_come <= len(child):
                added = _random_test(n_snps, state)
                if below(state, 2):
                    # Before the test, the new one takes over its place and its operator.
                    operators = (added ^ test) & OPENS_TERM
                    test, added = added ^ operators, test ^ operators
                child[end], test = test, added
                end += 1
            elif change == _SUBSTITUTE:
                mode = _MODES[below(state, 3)]
                test = test & ~GENOTYPES | (_MODES[3] if mode == test & GENOTYPES else mode)
            elif change == _SWAP_OPERATOR:
                test ^= OPENS_TERM
        child[end] = test
        end += 1
    child[SIZE], child[PREDICTS] = end - TESTS, parent[PREDICTS] ^ below(state, 2)


@inlined
def cross(first: Integers, second: Integers, state: Words, child: Integers) -> None:
    """The start of one model and the end of another."""
    head, skipped = 1 + below(state, first[SIZE]), below(state, second[SIZE])
    size = min(head + second[SIZE] - skipped, len(child) - TESTS)
    for at in range(size):
        child[TESTS + at] = first[TESTS + at] if at < head else second[np.uint64(TESTS + at - head + skipped)]
    child[SIZE], child[PREDICTS] = size, first[PREDICTS]


@bare_kernel
def breed(
    study: PackedStudy,
    objective: Objective,
    kept: BestRules,
    rate: float,
    iterations: int,
    patience: int,
    distinct: bool,
    clock: Integers,
    brood: Integers,
    scores: NDArray[np.float64],
    spare: Integers,
    state: Words,
) -> bool:
    """Run some more iterations, and say whether the search is over.

    `clock` counts all iterations, those since the best model changed, and those up to the first perfect model. Each
    fills as much of `brood` as the preserved models leave of the population, the first with random models. With
    `distinct`, a model is preserved only once.
    """
    n_snps = len(study.planes)
    for _ in range(iterations):
        # A tiny study may have too few different models to fill the list, whose slots are used from the end.
        n_kept = kept.scores.shape[1]
        while n_kept and kept.scores[0, n_kept - 1] == -np.inf:
            n_kept -= 1
        parents = kept.rules[0, kept.scores.shape[1] - n_kept :]
        count = len(brood) - n_kept
        for row in range(count):
            child, way = brood[row], below(state, 4) if clock[0] and n_kept > 1 else _RANDOM
            first = below(state, len(parents))
            if way == _MUTATE:
                mutate(parents[first], rate, n_snps, state, child)
            elif way == _CROSS:
                second = below(state, len(parents) - 1)
                cross(parents[first], parents[second + (second >= first)], state, child)
            else:
                _random_model(n_snps, state, spare if way == _CROSS_WITH_RANDOM else child)
                if way == _CROSS_WITH_RANDOM:
                    cross(parents[first], spare, state, child)
            child[TESTS] |= OPENS_TERM
            scores[row] = score_rule(study, objective, child)
        best = kept.scores[0, 0]
        for row in range(count):
            if scores[row] > floor(kept, 0):
                insert_rule(kept, 0, brood[row], scores[row], distinct)
        clock[0] += 1
        clock[1] = 0 if kept.scores[0, 0] > best else clock[1] + 1
        is_perfect = objective.kind == SUM_AND_PRODUCT and kept.scores[0, 0] > PERFECT_FITNESS
        clock[2] += best <= PERFECT_FITNESS or not is_perfect
        if clock[1] >= (min(patience, _PATIENCE_ONCE_PERFECT) if is_perfect else patience):
            return True
    return False
