"""Tests that need only sums of residuals over genotypes. They serve any trait, and need no fit."""

import numpy as np

from episcan.data.dataset import Dataset
from episcan.kernels.genotype_sums import fit_cell_means, in_pairs, sum_by_cell, sum_by_genotype
from episcan.kernels.grouped_logistic import genotype_design
from episcan.kernels.packing import Integers, Words
from episcan.kernels.tables import Sets, count_tables, order_of
from episcan.models.base import Residuals
from episcan.models.batches import with_planes
from episcan.stats import Floats

_RIDGE = 1e-3
"""Added to a term's information, so that one which the others explain cannot score on rounding error."""


def cell_sizes(data: Dataset, sets: Sets) -> Floats:
    """How many samples each [set, cell] holds."""
    counts, nobody = np.empty((len(sets), 3 ** sets.shape[1], 2), np.int32), np.zeros_like(data.everyone)[None]
    for planes, renumbered, rows in with_planes(data, sets):
        count_tables(planes, renumbered, data.everyone, nobody, np.zeros(len(renumbered), np.int64), counts[rows])
    return counts[..., 0] * 1.0


def cell_sums(planes: Words, sets: Sets, everyone: Words, pairs: Floats) -> Floats:
    """The sums [set, cell, 2] of two columns `in_pairs`, for sets of the SNPs in `planes`."""
    sums = np.empty((len(sets), 3 ** sets.shape[1], 2))
    sum_by_cell(planes, np.ascontiguousarray(sets), everyone, pairs, sums)
    return sums


def interaction_part(sums: Floats) -> tuple[Floats, Integers]:
    """What the lower-order terms leave of each cell's mean, and its degrees of freedom.

    `sums` [set, cell, 2] holds each cell's weighted sum and its weight.
    """
    design, lower_terms, _ = genotype_design(order_of(sums))  # type: ignore[arg-type]
    left_over, df = np.empty(sums.shape[:2]), np.empty(len(sums), np.int64)
    size = lower_terms + 1
    fit_cell_means(np.ascontiguousarray(sums), design, np.empty((size, size)), np.empty(size), left_over, df)
    return left_over, df


def whitened(terms: Floats, weights: Floats) -> Floats:
    """Combinations of `terms` [term, sample] that are uncorrelated and have unit information under `weights`."""
    sizes, directions = np.linalg.eigh(terms * weights @ terms.T)
    useful = sizes > 1e-10 * sizes.max()
    return (directions[:, useful] / np.sqrt(sizes[useful])).T @ terms


def score_terms(residuals: Residuals, given: Floats, terms: Floats) -> Floats:
    """The 1-df score statistic of each of `terms` [term, sample], with the terms `given` in the model."""
    basis = whitened(given, residuals.weights)
    own = terms - terms * residuals.weights @ basis.T @ basis
    return (own @ residuals.scores) ** 2 / (own**2 @ residuals.weights + _RIDGE)


class SnpScores:
    """The 2-df score test of single SNPs, given some terms of the model and each SNP's missing calls."""

    def __init__(self, residuals: Residuals, given: Floats) -> None:
        basis = whitened(given, residuals.weights)
        scores = residuals.scores - basis @ residuals.scores @ basis * residuals.weights
        values = np.vstack([scores, residuals.weights, scores**2, basis * residuals.weights]).T
        self._pairs, self._totals = in_pairs(values), values.sum(0)

    def __call__(self, planes: Words) -> Floats:
        sums = np.zeros((len(planes), 3, len(self._totals)))
        sum_by_genotype(planes, self._pairs, sums)
        scores, shared = sums[:, :, :1], sums[:, :, 3:]
        information = np.eye(3) * (sums[:, :, 1:2] + _RIDGE) - shared @ shared.transpose(0, 2, 1)
        with_missing = (scores * np.linalg.solve(information, scores)).sum((1, 2))
        # The samples with calls can vary more than all do, as when calls are missing in controls only.
        expected, observed = np.maximum(1 - sums[:, 2, 1:3] / np.maximum(self._totals[1:3], 1e-300), 1e-9).T
        return (with_missing - scores[:, 2, 0] ** 2 / information[:, 2, 2]) * np.minimum(expected / observed, 1)
