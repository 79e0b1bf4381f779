"""How well the data supports a rule or a set of SNPs, once each SNP has paid for having been chosen among many."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from episcan.kernels.packing import Integers
from episcan.kernels.search.evaluate import SIZE, PackedStudy
from episcan.kernels.search.scores import RULE_SET, Objective, on_grid, score_rule_sets
from episcan.kernels.tables import Sets
from episcan.methods.search.study import conjunctions, empty_groups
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


def proper_parts(items: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Every choice of some but not all of `items`."""
    return (part for size in range(1, len(items)) for part in combinations(items, size))


def most_associated(study: PackedStudy, sets: Sets, count: int) -> list[tuple[int, ...]]:
    """The `count` sets with the highest posterior odds."""
    return list(map(tuple, sets[np.argsort(-scored_sets(study, sets)[1], kind="stable")[:count]].tolist()))
