"""A dataset in the form that the search kernels take, under any labels and for any part of its samples."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING, pack_bits, unpack_bits
from episcan.data.trait import UNKNOWN
from episcan.errors import DataError
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import aligned_zeros
from episcan.kernels.search.blocks import BLOCK_WORDS
from episcan.kernels.search.draws import random_words
from episcan.kernels.search.evaluate import OPENS_TERM, SNP_SHIFT, PackedStudy, apply_rule, tabulate_rules
from episcan.kernels.search.scores import Groups, Objective, log_tables, score_rules
from episcan.kernels.tables import Sets
from episcan.stats import Floats

Rules = Sequence[Integers] | Integers
"""Packed rules, in a list or as the rows of an array."""

_CALL_NANOSECONDS = 5e7


class Fold(NamedTuple):
    train: PackedStudy
    test: PackedStudy
    seed: int


def in_blocks(words: Words) -> Words:
    """`words` with zeros added, to fill the last block."""
    padded = aligned_zeros((*words.shape[:-1], -(-words.shape[-1] // BLOCK_WORDS) * BLOCK_WORDS), np.uint64)
    padded[..., : words.shape[-1]] = words
    return padded


def check_labels(data: Dataset) -> None:
    if (data.status == UNKNOWN).any() or min(data.n_cases, data.n_controls) < 2:
        raise DataError(
            f"There are {data.n_cases:,} cases and {data.n_controls:,} controls among {data.n_samples:,} samples. "
            "A search needs at least 2 of each, and a status for every sample."
        )
    if not data.n_snps:
        raise DataError("No SNP is left to search. Loosen the filters.")


def study_of(data: Dataset) -> PackedStudy:
    labels = in_blocks(pack_bits(data.classes))
    planes = aligned_zeros((data.n_snps, 2, labels.shape[1]), np.uint64)
    for block in data.genotypes.blocks():
        planes[block] = in_blocks(data.genotypes.planes(block))
    has_gaps = np.asarray(data.counts[:, :, MISSING].any(axis=1))
    return PackedStudy(
        planes, has_gaps, labels, data.n_controls, data.n_cases, log_tables(data.n_controls, data.n_cases)
    )


def relabelled(study: PackedStudy, cases: Words) -> PackedStudy:
    """The same study with its labels shuffled, so that `cases` flags the new cases."""
    everyone = (study.labels[0] | study.labels[1])[: len(cases)]
    return study._replace(labels=in_blocks(np.stack([everyone & ~cases, cases])))


def count_flags(words: Words) -> int:
    return int(np.count_nonzero(np.unpackbits(words.view(np.uint8))))


def where_rule_holds(study: PackedStudy, rule: Integers) -> Words:
    """Flags [2, word] for where a rule holds whatever the missing calls are, and for where it holds for some."""
    holds = np.empty_like(study.labels)
    apply_rule(study.planes, rule, holds)
    return holds


def among(study: PackedStudy, samples: Words) -> PackedStudy:
    """The study restricted to some samples, which the others leave by losing their labels."""
    labels = in_blocks(study.labels & samples)
    controls, cases = map(count_flags, labels)
    return study._replace(labels=labels, n_controls=controls, n_cases=cases)


def part_seeds(seed: int, count: int) -> list[int]:
    """Unrelated seeds for the parts of a search."""
    return random_words(seed, count).tolist()


def split(study: PackedStudy, count: int, seed: int) -> list[Fold]:
    """Deal each class into `count` folds at random, or into fewer if a class would run out."""
    count = min(count, study.n_controls, study.n_cases)
    if not count:
        return []
    dealing_seed, *seeds = part_seeds(~seed, count + 1)
    n_samples = study.n_controls + study.n_cases
    is_case = unpack_bits(study.labels[1], n_samples)
    numbers = np.empty(n_samples, np.int64)
    numbers[np.lexsort((random_words(dealing_seed, n_samples), is_case))] = np.arange(n_samples) % count

    masks = (in_blocks(pack_bits(numbers == fold)) for fold in range(count))
    return [Fold(among(study, ~held), among(study, held), seed) for held, seed in zip(masks, seeds, strict=True)]


def conjunctions(sets: Sets, genotypes: Sequence[int], predicts: int) -> Integers:
    """For each set in turn, every packed rule that joins by AND one test of each SNP, chosen from `genotypes`."""
    order = sets.shape[1]
    tests = (sets[:, None] << SNP_SHIFT | np.array(list(product(genotypes, repeat=order)))).reshape(-1, order)
    tests[:, 0] |= OPENS_TERM
    return np.hstack([np.tile([order, predicts], (len(tests), 1)), tests])


def _stacked(rules: Rules) -> Integers:
    if isinstance(rules, np.ndarray):
        return np.ascontiguousarray(rules)
    rows = np.zeros((len(rules), max(map(len, rules), default=0)), np.int64)
    for row, rule in zip(rows, rules, strict=True):
        row[: len(rule)] = rule
    return rows


def tables(study: PackedStudy, rules: Rules) -> Integers:
    """For packed rules [rule, 4]: the controls and cases in whom each holds, and the called controls and cases."""
    counts = np.empty((len(rules), 4), np.int64)
    tabulate_rules(study, _stacked(rules), counts)
    return counts


def scored(study: PackedStudy, objective: Objective, rules: Rules) -> tuple[Integers, Floats]:
    """The rules as rows of one array, and their scores."""
    rows, scores = _stacked(rules), np.empty(len(rules))
    score_rules(study, objective, rows, scores)
    return rows, scores


def best_of(rules: Integers, scores: Floats, count: int) -> tuple[Integers, Floats]:
    """The `count` best rules with their scores, best first. Equals keep their order."""
    rows = np.argsort(-scores, kind="stable")[:count]
    return rules[rows], scores[rows]


def empty_groups(study: PackedStudy, count: int) -> Groups:
    return Groups(aligned_zeros((count, study.labels.shape[1]), np.uint64), np.empty(count, np.int64))


def rule_cost(study: PackedStudy) -> int:
    """Roughly the nanoseconds that scoring one rule takes. It depends on the study's size alone."""
    return 100 + 2 * study.labels.shape[1]


def steps_a_call(step_cost: float) -> int:
    """How many steps of so many nanoseconds keep a kernel call short enough for an interrupt."""
    return max(1, int(_CALL_NANOSECONDS / step_cost))
