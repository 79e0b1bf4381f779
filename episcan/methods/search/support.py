"""How well the data supports a rule or a set of SNPs, once each SNP has paid for having been chosen among many."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from episcan.kernels.packing import Integers
from episcan.kernels.search.evaluate import GENOTYPES, PREDICTS, SIZE, SNP_SHIFT, PackedStudy
from episcan.kernels.search.scores import LIKELIHOOD_RATIO, RULE_SET, Objective, on_grid, score_rule_sets
from episcan.kernels.tables import Sets
from episcan.methods.search.base import packed, snps_of, terms_of
from episcan.methods.search.study import among, conjunctions, empty_groups, in_blocks, scored, where_rule_holds
from episcan.stats import Floats

LARGEST_SET = 4
"""The genotype cells of more SNPs than this hold too few samples to be judged."""

_EXPECTED_SNPS = 2


def cost_of_a_test(n_snps: int) -> float:
    """The G that a test must add. The best of a study's 4 x `n_snps` tests seldom gains as much by chance."""
    return float(on_grid(2 * math.log(4 * n_snps) + 4))


def set_objective(study: PackedStudy) -> Objective:
    """The log posterior odds that each genotype cell of some SNPs has a risk of its own, against one risk for all."""
    return Objective(RULE_SET, float(on_grid(math.log(max(len(study.planes) / _EXPECTED_SNPS, 2)))))


def scored_sets(study: PackedStudy, sets: Sets) -> tuple[Integers, Floats]:
    """Sets of one order as packed rules that name no genotypes, and their scores by `set_objective`."""
    rules, evidence = conjunctions(sets, (0,), 1), np.empty(len(sets))
    score_rule_sets(study, rules, empty_groups(study, 2 * 3 ** (sets.shape[1] - 1)), evidence)
    return rules, evidence - set_objective(study).penalty * rules[:, SIZE]


def added_by(study: PackedStudy, rule: Integers, snp: int) -> float:
    """The G statistic of one SNP's tests, among the samples in whom the rule's other SNPs leave the outcome to it.

    The rule's own gain would overstate this, since a SNP of pure noise can profit from the effects of the others.
    """
    snps = snps_of(rule)
    rows = {member: row for row, member in enumerate(snps)}
    terms = ([rows[test >> SNP_SHIFT] << SNP_SHIFT | test & GENOTYPES for test in term] for term in terms_of(rule))
    renumbered, planes = packed(terms, rule[PREDICTS]), in_blocks(study.planes[list(snps)])
    holds = []
    for genotype in range(3):
        planes[rows[snp]] = -np.array([[genotype & 1], [genotype >> 1]])
        holds.append(where_rule_holds(study._replace(planes=planes), renumbered)[0])
    # In each of these groups, the rule holds for the same genotypes of the SNP.
    groups = [none & one & two for none, one, two in product(*((~sure, sure) for sure in holds))][1:-1]
    objective = Objective(LIKELIHOOD_RATIO)
    return sum(float(scored(among(study, group), objective, [rule])[1][0]) for group in groups if group.any())


def proper_parts(items: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Every choice of some but not all of `items`."""
    return (part for size in range(1, len(items)) for part in combinations(items, size))


def most_associated(study: PackedStudy, sets: Sets, count: int) -> list[tuple[int, ...]]:
    """The `count` sets with the highest posterior odds."""
    return list(map(tuple, sets[np.argsort(-scored_sets(study, sets)[1], kind="stable")[:count]].tolist()))
