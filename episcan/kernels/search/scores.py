"""What the searches maximise. No score favours a SNP for having missing calls."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.jit import bare_helper, bare_kernel, inlined
from episcan.kernels.packing import Integers, Words
from episcan.kernels.search.blocks import BLOCK_WORDS, load, store
from episcan.kernels.search.evaluate import (
    PREDICTS,
    SIZE,
    SNP_SHIFT,
    TESTS,
    PackedStudy,
    count_gaps,
    count_genotypes,
    count_groups,
    tabulate,
)

PRODUCT, SUM_AND_PRODUCT, CHI_SQUARE, LIKELIHOOD_RATIO, RULE_SET = range(5)
"""GEARM's fitness, GABA's, Pearson's and the G statistic of the 2 x 2 table, and `rule_set_evidence`."""

_X_LOG_X, _CONTROLS, _CASES, _SAMPLES = range(4)
_PRIOR_SAMPLES = 8.0
"""The weight of the prior on a cell's share of cases: it expects odds ratios of about 2 either way."""
_GRID = 2.0**-20


class Objective(NamedTuple):
    kind: int
    penalty: float = 0.0
    """What each test costs."""
    allows_or: bool = False
    """Whether the local search may give a rule more terms."""


class Groups(NamedTuple):
    """Working space: sets of samples [group, word], in pairs of controls and cases, and the size of each."""

    members: Words
    sizes: Integers


def log_tables(n_controls: int, n_cases: int) -> NDArray[np.float64]:
    """`PackedStudy.logs`: x ln x, then the logarithms of three rising factorials."""
    n = n_controls + n_cases
    counts = np.arange(n + 1.0)
    logs = np.zeros((4, n + 1))
    logs[_X_LOG_X, 1:] = counts[1:] * np.log(counts[1:])
    for row, share in ((_CONTROLS, n_controls / n), (_CASES, n_cases / n), (_SAMPLES, 1.0)):
        logs[row, 1:] = np.cumsum(np.log(counts[:-1] + (_PRIOR_SAMPLES * share or 1.0)))
    return on_grid(logs)


def on_grid(values: NDArray[np.float64] | float) -> NDArray[np.float64]:
    """Rounded so that sums are exact, and a rule scores the same in whatever order its cells come."""
    return np.round(np.divide(values, _GRID)) * _GRID


@inlined
def table_score(study: PackedStudy, kind: int, table: tuple[int, int, int, int], predicts: int) -> float:
    """The score of a rule's counts. A statistic is negative where the rule is associated with the other class."""
    in_controls, in_cases, controls, cases = table
    held, n = in_controls + in_cases, controls + cases
    excess = float((in_cases * controls - in_controls * cases) * (2 * predicts - 1))
    if kind == CHI_SQUARE:
        return n * excess * abs(excess) / max(float(controls * cases) * float(held * (n - held)), 1.0)
    if kind == LIKELIHOOD_RATIO:
        x_log_x = study.logs[_X_LOG_X]
        half = x_log_x[np.uint64(n)] - x_log_x[np.uint64(controls)] - x_log_x[np.uint64(cases)]
        half += x_log_x[np.uint64(in_controls)] + x_log_x[np.uint64(in_cases)] - x_log_x[np.uint64(held)]
        half += x_log_x[np.uint64(controls - in_controls)] + x_log_x[np.uint64(cases - in_cases)]
        return math.copysign(2 * (half - x_log_x[np.uint64(n - held)]), excess)
    if not controls * cases:
        return 0.0
    right_cases = in_cases if predicts else cases - in_cases
    right_controls = controls - in_controls if predicts else in_controls
    fitness, chance = right_cases * right_controls, 0.25
    if kind == SUM_AND_PRODUCT:
        fitness, chance = fitness + right_cases * controls + right_controls * cases, 1.25
    score = fitness / (controls * cases)
    everyone = study.n_controls + study.n_cases
    if n < everyone and score > chance:
        # Fewer samples stray further from chance by luck alone, so the lead is scaled by the standard errors' ratio.
        share = controls * cases / n * everyone / (study.n_controls * study.n_cases)
        return chance + (score - chance) * math.sqrt(share)
    return score


@inlined
def score_rule(study: PackedStudy, objective: Objective, rule: Integers) -> float:
    return table_score(study, objective.kind, tabulate(study, rule), rule[PREDICTS]) - objective.penalty * rule[SIZE]


@bare_kernel
def score_rules(study: PackedStudy, objective: Objective, rules: Integers, out: NDArray[np.float64]) -> None:
    for row in range(len(rules)):
        out[row] = score_rule(study, objective, rules[row])


@bare_helper
def split_into_cells(study: PackedStudy, rule: Integers, n_snps: int, groups: Groups) -> int:
    """Group the samples by their genotypes at a rule's first `n_snps` SNPs, and return the number of groups."""
    members, n_rows = groups.members, 2
    for word in range(0, members.shape[1], BLOCK_WORDS):
        n_rows = 2
        for row in range(n_rows):
            store(members, (row, word), load(study.labels, (row, word)))
        for at in range(TESTS, TESTS + n_snps):
            snp = rule[at] >> SNP_SHIFT
            low, high = load(study.planes, (snp, 0, word)), load(study.planes, (snp, 1, word))
            for row in range(n_rows):
                cell = load(members, (row, word))
                store(members, (row, word), cell & ~(low | high))
                store(members, (row + n_rows, word), cell & low & ~high)
                store(members, (row + 2 * n_rows, word), cell & high & ~low)
            n_rows *= 3
    count_groups(members, n_rows, groups.sizes)
    return n_rows


@inlined
def _log_marginal(study: PackedStudy, controls: int, cases: int) -> float:
    logs = study.logs
    return (
        logs[_CONTROLS, np.uint64(controls)]
        + logs[_CASES, np.uint64(cases)]
        - logs[_SAMPLES, np.uint64(controls + cases)]
    )


@inlined
def rule_set_evidence(study: PackedStudy, snp: int, groups: Groups, n_rows: int) -> float:
    """The log Bayes factor for a risk of its own in each cell that `snp` and the groups make, against one for all."""
    evidence, all_controls, all_cases = 0.0, 0, 0
    for row in range(0, n_rows, 2):
        gaps = count_gaps(study, snp, groups.members, row) if study.has_gaps[snp] else (0, 0)
        controls = count_genotypes(study, snp, groups.members, row, groups.sizes[row], gaps[0])
        cases = count_genotypes(study, snp, groups.members, row + 1, groups.sizes[row + 1], gaps[1])
        evidence += _log_marginal(study, controls[0], cases[0])
        evidence += _log_marginal(study, controls[1], cases[1])
        evidence += _log_marginal(study, controls[2], cases[2])
        all_controls += groups.sizes[row] - gaps[0]
        all_cases += groups.sizes[row + 1] - gaps[1]
    return evidence - _log_marginal(study, all_controls, all_cases)


@bare_helper
def score_rule_set(study: PackedStudy, rule: Integers, groups: Groups) -> float:
    """`rule_set_evidence` for all the conjunctions on a rule's SNPs."""
    n_rows = split_into_cells(study, rule, rule[SIZE] - 1, groups)
    return rule_set_evidence(study, rule[TESTS + rule[SIZE] - 1] >> SNP_SHIFT, groups, n_rows)


@bare_kernel
def score_rule_sets(study: PackedStudy, rules: Integers, groups: Groups, out: NDArray[np.float64]) -> None:
    for row in range(len(rules)):
        out[row] = score_rule_set(study, rules[row], groups)
