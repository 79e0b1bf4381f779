"""The grammatical evolution of Boutorh and Guessoum (2014). Codons have 32 bits, to reach any study's SNPs evenly."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.jit import bare_kernel, inlined
from episcan.kernels.packing import Integers, Words
from episcan.kernels.search.best_rules import BestRules, floor, insert_rule
from episcan.kernels.search.draws import below, random_bits, uniform
from episcan.kernels.search.evaluate import (
    OPENS_TERM,
    PREDICTS,
    SIZE,
    SNP_SHIFT,
    TESTS,
    PackedStudy,
    same_rule,
)
from episcan.kernels.search.scores import RULE_SET, Groups, Objective, score_rule, score_rule_set

Codons = NDArray[np.uint32]

_INVALID = -np.inf


class Breeding(NamedTuple):
    crossover_rate: float
    mutation_rate: float
    wraps: int
    fewest_codons: int
    survivors: int = 1
    """How many of the best individuals pass unchanged into the next generation."""
    parents: int = 0
    """Parents are drawn evenly from so many of the best individuals. With 0 they win tournaments of two."""
    mutates_each_codon: bool = True
    """Otherwise the mutation rate is the share of children in which one codon is redrawn."""
    younger_wins_ties: bool = False
    """Whether a child outranks a survivor of the same fitness, which lets unread codons drift."""


class Population(NamedTuple):
    """Each array is indexed [generation % 2, individual]."""

    codons: Codons
    lengths: Integers
    rules: Integers
    scores: NDArray[np.float64]


@inlined
def map_codons(codons: Codons, length: int, wraps: int, n_snps: int, snps_only: bool, rule: Integers) -> bool:
    """Derive a rule, and say whether the codons and the room in `rule` sufficed.

        <Rule>       ::= <Antecedent> <Consequent>
        <Antecedent> ::= <SNP> <VAL> | <SNP> <VAL> <Antecedent>
        <SNP>        ::= SNP1 | ... | SNPn
        <VAL>        ::= 0 | 1 | 2
        <Consequent> ::= 0 | 1

    A repeated test is written once. With `snps_only`, values and the consequent are read but not kept.
    """
    end, at, left, goes_on = TESTS, 0, length * (wraps + 1), True
    while goes_on:
        left -= 3
        if left < 1:
            return False
        goes_on = codons[at] & 1 == 1
        at = at + 1 if at + 1 < length else 0
        test = np.int64(np.uint32(codons[at]) % np.uint32(n_snps)) << SNP_SHIFT
        at = at + 1 if at + 1 < length else 0
        test |= 0 if snps_only else 1 << np.int64(codons[at] % np.uint32(3))
        at = at + 1 if at + 1 < length else 0
        is_new = True
        for earlier in range(TESTS, end):
            is_new &= rule[earlier] != test
        if is_new:
            if end == len(rule):
                return False
            rule[end] = test
            end += 1
    rule[SIZE], rule[PREDICTS] = end - TESTS, 1 if snps_only else codons[at] & 1
    rule[TESTS] |= OPENS_TERM
    return True


@inlined
def _rank(scores: NDArray[np.float64], last_wins_ties: bool, leaders: Integers) -> None:
    """Fill `leaders` with the best individuals, best first. Of two equals the earlier leads, or else the later."""
    for count in range(len(scores)):
        row, place = len(scores) - 1 - count if last_wins_ties else count, min(count, len(leaders))
        while place and scores[leaders[place - 1]] < scores[row]:
            if place < len(leaders):
                leaders[place] = leaders[place - 1]
            place -= 1
        if place < len(leaders):
            leaders[place] = row


@inlined
def _select(scores: NDArray[np.float64], leaders: Integers, breeding: Breeding, state: Words) -> int:
    if breeding.parents:
        return leaders[below(state, breeding.parents)]
    first, second = below(state, len(scores)), below(state, len(scores))
    return first if scores[first] >= scores[second] else second


@inlined
def _copy(source: Codons, start: int, count: int, target: Codons, place: int) -> None:
    for at in range(count):
        target[np.uint64(place + at)] = source[np.uint64(start + at)]


@inlined
def _make_child(
    population: Population, old: int, parent: int, leaders: Integers, breeding: Breeding, state: Words, child: Codons
) -> int:
    """One-point crossover at a cut of each parent's own, and then mutation. Returns the child's length."""
    codons, lengths = population.codons[old], population.lengths[old]
    length = head = lengths[parent]
    if uniform(state) < breeding.crossover_rate:
        mate = _select(population.scores[old], leaders, breeding, state)
        head = 1 + below(state, head)
        tail = min(max(1 + below(state, lengths[mate]), breeding.fewest_codons - head), len(child) - head)
        _copy(codons[mate], lengths[mate] - tail, tail, child, head)
        length = head + tail
    _copy(codons[parent], 0, head, child, 0)
    if not breeding.mutates_each_codon:
        if uniform(state) < breeding.mutation_rate:
            child[below(state, length)] = random_bits(state)
    elif breeding.mutation_rate:
        # The gaps between mutations are geometric.
        scale, place = 1 / math.log1p(-breeding.mutation_rate), -1
        while True:
            place += 1 + int(min(math.log(uniform(state)) * scale, float(length)))
            if place >= length:
                break
            child[place] = random_bits(state)
    return length


@bare_kernel
def evolve(
    study: PackedStudy,
    objective: Objective,
    breeding: Breeding,
    population: Population,
    start: int,
    stop: int,
    best: BestRules,
    groups: Groups,
    leaders: Integers,
    state: Words,
) -> int:
    """Run the generations from `start` to `stop`, of which number 0 is random.

    An individual of generation 0 whose rule is filled in already gets codons for that rule's SNPs.
    Returns the generation in which a rule made no error, which ends the run, or else -1. `leaders` is working space
    for the survivors or the parents, whichever are more.
    """
    as_sets = objective.kind == RULE_SET
    for generation in range(start, stop):
        new, old = generation & 1, ~generation & 1
        _rank(population.scores[old], breeding.younger_wins_ties, leaders)
        for row in range(population.scores.shape[1]):
            child, rule, parent = population.codons[new, row], population.rules[new, row], 0
            if not generation:
                length = breeding.fewest_codons + below(state, len(child) - breeding.fewest_codons + 1)
                for at in range(length):
                    child[at] = random_bits(state)
                for at in range(min(rule[SIZE], length // 3)):
                    child[3 * at], child[3 * at + 1] = at + 1 < rule[SIZE], rule[TESTS + at] >> SNP_SHIFT
            elif row >= breeding.survivors:
                parent = _select(population.scores[old], leaders, breeding, state)
                length = _make_child(population, old, parent, leaders, breeding, state, child)
            else:
                parent = leaders[row]
                length = population.lengths[old, parent]
                _copy(population.codons[old, parent], 0, length, child, 0)
            if not map_codons(child, length, breeding.wraps, len(study.planes), as_sets, rule):
                rule[SIZE], score = 0, _INVALID
            elif same_rule(rule, population.rules[old, parent]):
                score = population.scores[old, parent]
            else:
                if as_sets:
                    score = score_rule_set(study, rule, groups) - objective.penalty * rule[SIZE]
                else:
                    score = score_rule(study, objective, rule)
                if score > floor(best, 0):
                    insert_rule(best, 0, rule, score, True)
            population.lengths[new, row], population.scores[new, row] = length, score
        if not as_sets and best.scores[0, 0] == 1:
            return generation
    return -1
