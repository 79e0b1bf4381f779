"""The rule evaluator.

A packed rule is a row of integers: how many tests it has, the class that it predicts, and then the tests. A test
holds its SNP, a flag for the start of an OR term (set in the first test too), and a bit for each genotype that passes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.jit import bare_kernel, inlined
from episcan.kernels.packing import Integers, Words
from episcan.kernels.search.blocks import BLOCK_WORDS, Block, filled, load, ones, store, totals

SIZE, PREDICTS, TESTS = 0, 1, 2
GENOTYPES, OPENS_TERM, SNP_SHIFT = 7, 8, 4
ONE_GENOTYPE = (0b001, 0b010, 0b100)
"""The tests that one genotype passes."""
DOMINANT_OR_RECESSIVE = (0b001, 0b011, 0b100, 0b110)
"""The recessive and the dominant test of each allele."""

# On called samples, a test is (low & a | high & b) ^ c of the code's two bits, for these a, b and c.
_MASKS = -np.array([[(t >> 1 ^ t) & 1, (t >> 2 ^ t) & 1, t & 1] for t in range(8)], np.int64)


class PackedStudy(NamedTuple):
    """Genotypes and labels, as the kernels take them. Rows of words are whole blocks."""

    planes: Words
    """[SNP, bit of the genotype code, word]"""
    has_gaps: NDArray[np.bool_]
    """For each SNP, whether any call is missing."""
    labels: Words
    """[class, word], controls first. A sample in neither class takes no part."""
    n_controls: int
    n_cases: int
    logs: NDArray[np.float64]
    """The look-up tables of the scores."""


@inlined
def _apply_test(planes: Words, test: int, word: int) -> tuple[Block, Block]:
    low, high = load(planes, (test >> SNP_SHIFT, 0, word)), load(planes, (test >> SNP_SHIFT, 1, word))
    kind = test & GENOTYPES
    return (low & filled(_MASKS[kind, 0]) | high & filled(_MASKS[kind, 1])) ^ filled(_MASKS[kind, 2]), low & high


@inlined
def evaluate(planes: Words, rule: Integers, start: int, stop: int, word: int) -> tuple[Block, Block]:
    """In one block, where the terms in rule[start:stop] hold, and who lacks a call at one of their SNPs."""
    earlier = term = missing = filled(0)
    for at in range(start, stop):
        test = rule[np.uint64(at)]
        passes, uncalled = _apply_test(planes, test, word)
        opens = filled(-(test & OPENS_TERM != 0))
        earlier |= term & opens
        term = (term | opens) & passes
        missing |= uncalled
    return earlier | term, missing


@inlined
def tabulate(study: PackedStudy, rule: Integers) -> tuple[int, int, int, int]:
    """Among the samples called at all its SNPs: the controls and cases in whom a rule holds, and all of each."""
    stop, has_gaps, opens = TESTS + rule[SIZE], False, 0
    for at in range(TESTS, stop):
        has_gaps |= study.has_gaps[np.uint64(rule[at] >> SNP_SHIFT)]
        opens += rule[at] & OPENS_TERM
    in_controls = in_cases = lost_controls = lost_cases = filled(0)
    for word in range(0, study.labels.shape[1], BLOCK_WORDS):
        if opens == OPENS_TERM:
            # One term needs half the work.
            holds = filled(-1)
            for at in range(TESTS, stop):
                holds &= _apply_test(study.planes, rule[at], word)[0]
        else:
            holds = evaluate(study.planes, rule, TESTS, stop, word)[0]
        controls, cases = load(study.labels, (0, word)), load(study.labels, (1, word))
        if has_gaps:
            missing = evaluate(study.planes, rule, TESTS, stop, word)[1]
            holds &= ~missing
            lost_controls += ones(missing & controls)
            lost_cases += ones(missing & cases)
        in_controls += ones(holds & controls)
        in_cases += ones(holds & cases)
    held, lost = totals(in_controls, in_cases), totals(lost_controls, lost_cases)
    return held[0], held[1], study.n_controls - lost[0], study.n_cases - lost[1]


@inlined
def count_gaps(study: PackedStudy, snp: int, groups: Words, row: int) -> tuple[int, int]:
    """The missing calls at `snp` among groups[row] and among groups[row + 1]."""
    first = second = filled(0)
    for word in range(0, groups.shape[1], BLOCK_WORDS):
        missing = load(study.planes, (snp, 0, word)) & load(study.planes, (snp, 1, word))
        first += ones(missing & load(groups, (row, word)))
        second += ones(missing & load(groups, (row + 1, word)))
    return totals(first, second)


@inlined
def count_genotypes(
    study: PackedStudy, snp: int, groups: Words, row: int, size: int, gaps: int
) -> tuple[int, int, int]:
    """The genotypes at `snp` of groups[row], which has `size` members and `gaps` missing calls."""
    odd = high = filled(0)
    for word in range(0, groups.shape[1], BLOCK_WORDS):
        members = load(groups, (row, word))
        odd += ones(members & load(study.planes, (snp, 0, word)))
        high += ones(members & load(study.planes, (snp, 1, word)))
    one, two = totals(odd, high)
    return size - one - two + gaps, one - gaps, two - gaps


@inlined
def count_groups(groups: Words, n_rows: int, sizes: Integers) -> None:
    for row in range(n_rows):
        members = filled(0)
        for word in range(0, groups.shape[1], BLOCK_WORDS):
            members += ones(load(groups, (row, word)))
        sizes[row] = totals(members, filled(0))[0]


@inlined
def copy_rule(source: Integers, target: Integers) -> None:
    for at in range(TESTS + source[SIZE]):
        target[at] = source[at]


@inlined
def same_rule(first: Integers, second: Integers) -> bool:
    at, stop = 0, TESTS + first[SIZE]
    while at < stop and first[at] == second[at]:
        at += 1
    return at == stop


@inlined
def names_snp(rule: Integers, snp: int) -> bool:
    named = False
    for at in range(TESTS, TESTS + rule[SIZE]):
        named |= rule[at] >> SNP_SHIFT == snp
    return named


@bare_kernel
def tabulate_rules(study: PackedStudy, rules: Integers, out: Integers) -> None:
    """Fill `out` [rule, 4] as `tabulate` counts."""
    for row in range(len(rules)):
        out[row, 0], out[row, 1], out[row, 2], out[row, 3] = tabulate(study, rules[row])


@bare_kernel
def apply_rule(planes: Words, rule: Integers, out: Words) -> None:
    """Fill `out` [2, word] with where a rule holds whatever the missing calls are, and where it holds for some."""
    stop = TESTS + rule[SIZE]
    for word in range(0, out.shape[1], BLOCK_WORDS):
        surely = possibly = sure_term = possible_term = filled(0)
        for at in range(TESTS, stop):
            if rule[at] & OPENS_TERM:
                surely, possibly = surely | sure_term, possibly | possible_term
                sure_term = possible_term = filled(-1)
            passes, missing = _apply_test(planes, rule[at], word)
            sure_term &= passes & ~missing
            possible_term &= passes | missing
        store(out, (0, word), surely | sure_term)
        store(out, (1, word), possibly | possible_term)
