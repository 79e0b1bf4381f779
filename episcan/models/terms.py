"""The highest-order terms of SNP sets, in a form that several cohorts can add up.

A pair has four terms: for i and j copies of the counted alleles, with j changing faster, the term is
cell(i, j) - cell(i, 0) - cell(0, j) + cell(0, 0) on the model's scale. Empty cells leave only some contrasts of the
terms estimable. A cohort's matrices are then singular, and span just those contrasts.
"""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Columns
from episcan.kernels.dense_logistic import indicator_terms
from episcan.kernels.packing import Integers
from episcan.stats import Floats

LARGEST_VARIANCE = 1e4
"""Under separation an estimate's variance grows until the fit stops, near the inverse of its tolerance."""

TERM_DIGITS = 10
_ROUNDING = 10.0 ** (2 - TERM_DIGITS)
"""Beside a matrix's largest eigenvalue, so small a one is what printing its numbers left of a zero."""


def _term_values(order: int) -> Floats:
    """The highest-order terms as values [cell, term]."""
    return reduce(np.kron, [np.eye(3)[:, 1:]] * order)


def term_contrasts(order: int) -> Floats:
    """The highest-order terms as contrasts [term, cell] of the cells."""
    return reduce(np.kron, [np.array([[-1.0, 1, 0], [-1, 0, 1]])] * order)


def saturated_design(order: int) -> tuple[Floats, int]:
    """All genotype terms [cell, term], and how many come before those of the highest order."""
    terms, lower_terms = indicator_terms(order)
    return np.column_stack([terms[:, :lower_terms], _term_values(order)]), lower_terms


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def pseudo_inverse(matrices: Floats, least: float = 0) -> tuple[Floats, Integers]:
    """The inverse of each symmetric matrix within its span, and its rank. Eigenvalues up to `least` count as zero."""
    values, vectors = np.linalg.eigh(matrices)
    kept = values > np.maximum(_ROUNDING * values[..., -1:], least)
    return (vectors / np.where(kept, values, np.inf)[..., None, :]) @ vectors.swapaxes(-1, -2), kept.sum(-1)


def _information(corners: Floats) -> tuple[Floats, Floats, Floats]:
    """From one model's `Fits.corners`: the information, its inverse, and the projection on what is estimable."""
    information = corners[:, :-1] @ corners[:, :-1].swapaxes(1, 2)
    inverse = pseudo_inverse(information, 1 / LARGEST_VARIANCE)[0]
    return information, inverse, inverse @ information


def estimated_terms(corners: Floats, estimates: Floats, is_fitted: NDArray[np.bool_]) -> Columns:
    """The `estimates` and their `covariance`, from the fit with the terms. Both are zero where there is no fit."""
    _, covariance, estimable = _information(np.where(is_fitted[:, None, None], corners, 0))
    return {"estimates": times(estimable, np.where(is_fitted[:, None], estimates, 0)), "covariance": covariance}


def scored_terms(corners: Floats, is_fitted: NDArray[np.bool_]) -> Columns:
    """The `scores` and their `information`, from the fit without the terms. Both are zero where there is no fit."""
    corners = np.where(is_fitted[:, None, None], corners, 0)
    information, _, estimable = _information(corners)
    scores = times(corners[:, :-1], corners[:, -1])
    return {"scores": times(estimable, scores), "information": estimable @ information @ estimable}


def have_variance(matrices: Floats) -> NDArray[np.bool_]:
    """Flags [set, term] for the terms that a covariance or information says anything about."""
    diagonals = np.einsum("...ii->...i", matrices)
    return diagonals > _ROUNDING**1.5 * diagonals.max(-1, keepdims=True)


def are_estimable(covariance: Floats, precision: Floats) -> NDArray[np.bool_]:
    """Flags [set, term] for the terms that are estimated on their own, and not just within a contrast."""
    return np.einsum("...ij,...ji->...i", covariance, precision) > 0.999


def recoded(columns: Columns, is_swapped: NDArray[np.bool_], positions: Integers | None = None) -> Columns:
    """The terms, `cell_counts` and `beta` of sets, restated for the other allele where `is_swapped` [set, SNP].

    With `positions` [set, SNP], the SNPs are then put in another order: first the one that stood at its first position.
    """
    order = is_swapped.shape[1]
    positions = np.broadcast_to(np.arange(order), is_swapped.shape) if positions is None else positions
    changed = {
        name: columns[name].copy() for name in ("estimates", "covariance", "scores", "information", "cell_counts")
    }
    _, firsts, kinds = np.unique(
        (2 * positions + is_swapped) @ (2 * order) ** np.arange(order), return_index=True, return_inverse=True
    )
    for kind, first in enumerate(firsts.tolist()):
        grid = np.flip(np.arange(3**order).reshape((3,) * order), np.flatnonzero(is_swapped[first]).tolist())
        rows, cells = np.flatnonzero(kinds == kind), grid.transpose(positions[first]).ravel()
        if (cells == np.arange(len(cells))).all():
            continue
        forward = term_contrasts(order) @ _term_values(order)[cells]
        backward = np.linalg.inv(forward).T
        changed["scores"][rows] = columns["scores"][rows] @ backward.T
        changed["information"][rows] = backward @ columns["information"][rows] @ backward.T
        # A singular covariance must span the estimable contrasts, and those change as the precision does.
        precision = backward @ pseudo_inverse(columns["covariance"][rows])[0] @ backward.T
        changed["covariance"][rows] = covariance = pseudo_inverse(precision)[0]
        changed["estimates"][rows] = times(covariance @ precision, columns["estimates"][rows] @ forward.T)
        changed["cell_counts"][rows] = columns["cell_counts"][rows][:, cells]
    return columns | changed | {"beta": columns["beta"] * (-1) ** is_swapped.sum(1)}
