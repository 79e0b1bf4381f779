"""A well-conditioned basis for the terms of a model."""

import numpy as np
from numpy.typing import NDArray

from episcan.stats import Floats

_REDUNDANT = 1e-7
_SAMPLES_AT_ONCE = 4_096


def orthogonal_basis(terms: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Orthogonal rows that span the intercept and `terms`, so that the terms' units cannot affect a fit.

    Also returns a flag for each term that is not a combination of the intercept and the terms before it.
    """
    basis, size = np.empty((len(terms) + 1, terms.shape[1])), 1
    basis[0] = 1 / np.sqrt(terms.shape[1])
    adds = np.zeros(len(terms), bool)
    for number, term in enumerate(terms):
        shifted = term / 2 - term[0] / 2
        rest = shifted / (np.abs(shifted).max() or 1)
        whole = np.linalg.norm(rest)
        for _ in range(2):
            rest = rest - basis[:size] @ rest @ basis[:size]
        if (length := np.linalg.norm(rest)) > _REDUNDANT * whole:
            basis[size], adds[number], size = rest / length, True, size + 1
    basis[:size] /= basis[0, 0]
    return basis[:size], adds


def orthogonalise(terms: Floats) -> Floats:
    """Overwrite `terms` with orthogonal rows of mean square 1 that span them, and return those rows.

    This is far quicker than `orthogonal_basis` for many terms, but they must all be of about the same size.
    """
    sizes, directions = np.linalg.eigh(terms @ terms.T / terms.shape[1])
    useful = sizes > 1e-10 * sizes.max()
    steps = (directions[:, useful] / np.sqrt(sizes[useful])).T
    for start in range(0, terms.shape[1], _SAMPLES_AT_ONCE):
        some = terms[:, start : start + _SAMPLES_AT_ONCE]
        some[: len(steps)] = steps @ some
    return terms[: len(steps)]
