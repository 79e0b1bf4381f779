"""The likelihood ratio with covariates in a large study, from one pass of sums over genotype cells and no fit."""

import numpy as np

from episcan.data.dataset import Dataset
from episcan.kernels.dense_logistic import indicator_terms
from episcan.kernels.genotype_sums import in_pairs
from episcan.kernels.tables import Sets
from episcan.models.batches import with_planes
from episcan.models.cell_scores import cell_sums
from episcan.stats import Floats

_LEAST_WEIGHT_A_TERM = 250
"""With less information than this, fitting the covariates inflates a likelihood ratio by a share that matters."""
_LEAST_CELL_WEIGHT = 10
_LARGEST_LOG_ODDS = 0.5
_MOST_EXPLAINED = 0.25
"""The sum of the squared canonical correlations of the cells with the covariates."""


def _sums(data: Dataset, sets: Sets, predictor: Floats, covariates: Floats) -> Floats:
    """[sum, set, cell] of the residuals, the weights, and the weights times the risks and each whitened covariate."""
    risks = (1 + np.tanh(predictor / 2)) / 2
    weights = risks * (1 - risks)
    columns = np.vstack([data.status - risks, weights, weights * risks, covariates * weights])
    sums = np.empty((len(sets), 3 ** sets.shape[1], len(columns) + 1))
    for planes, renumbered, rows in with_planes(data, sets):
        for at in range(0, len(columns), 2):
            sums[rows, :, at : at + 2] = cell_sums(planes, renumbered, data.everyone, in_pairs(columns[at : at + 2].T))
    sums = np.moveaxis(sums[..., :-1], 2, 0)
    means = columns[3:].sum(1) / weights.sum()
    sizes, directions = np.linalg.eigh(columns[3:] @ covariates.T - np.outer(means, means) * weights.sum())
    whitening = directions.T / np.sqrt(np.maximum(sizes, _LEAST_CELL_WEIGHT))[:, None]
    sums[3:] = np.tensordot(whitening, sums[3:] - means[:, None, None] * sums[1], 1)
    return sums


def approximate_lrt(data: Dataset, sets: Sets, predictor: Floats, covariates: Floats) -> Floats:
    """Wald's statistic of each set's highest-order terms; NaN where it may be far from the likelihood ratio.

    `predictor` is the fit of the `covariates` [term, sample], which are orthogonal and lack the intercept.
    """
    out = np.full(len(sets), np.nan)
    if (1 - np.tanh(predictor / 2) ** 2).sum() / 4 < _LEAST_WEIGHT_A_TERM * (len(covariates) + 1):
        return out
    sums = _sums(data, sets, predictor, covariates)
    (scores, weights, risks), shared = sums[:3], np.moveaxis(sums[3:], 0, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        # A cell stands in as the binomial with its first three cumulants. A score test would take the curvature
        # of two main effects for an interaction.
        before = risks / weights
        sizes = weights / (before * (1 - before))
        after = before + scores / sizes
        log_odds, weights = np.log(after * (1 - before) / (before * (1 - after))), sizes * after * (1 - after)
        are_plain = ((weights > _LEAST_CELL_WEIGHT) & (np.abs(log_odds) < _LARGEST_LOG_ODDS)).all(1)
        are_plain &= ((shared**2).sum(2) / weights).sum(1) < _MOST_EXPLAINED
    terms, lower_terms = indicator_terms(sets.shape[1])
    design = np.column_stack([np.ones(len(terms)), terms])
    weights, log_odds, shared = weights[are_plain], log_odds[are_plain], design.T @ shared[are_plain]
    information = design.T * weights[:, None] @ design - shared @ shared.transpose(0, 2, 1)
    whitened = np.linalg.solve(np.linalg.cholesky(information), (weights * log_odds @ design)[..., None])
    out[are_plain] = (whitened[:, 1 + lower_terms :] ** 2).sum((1, 2))
    return out
