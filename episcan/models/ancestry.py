"""Ancestry components: the leading eigenvectors of the samples' genetic relationship matrix (Price et al. 2006)."""

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.engine.runner import Runner
from episcan.errors import DataError, UsageError
from episcan.kernels.bit_products import VECTORS, Singles
from episcan.models.relationship import Relationship
from episcan.stats import Floats
from episcan.wording import counted, option

MOST_COMPONENTS = 50

_MOST_SNPS = 20_000
_LEAST_MAF = 0.01
_SPARE_VECTORS = 8
_PASSES = 8
_SAMPLES_AT_ONCE = 2_048
_ROUNDING = 1e-5
"""What single precision can leave of a vector that the basis spans, as a share of the lengths of all in its batch."""


def _evenly(values: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return values if len(values) <= most else values[np.arange(most) * len(values) // most]


def ancestry_components(data: Dataset, count: int, runner: Runner | None = None) -> Floats:
    """The first `count` principal components [component, sample], of unit length.

    They come from common SNPs spread over the whole study, by block Lanczos iteration, so the matrix is never formed.
    """
    if not 1 <= count <= MOST_COMPONENTS:
        raise UsageError(f"{option('pcs')} must lie between 1 and {MOST_COMPONENTS}, not {count}.")
    study, runner = data.whole, runner or Runner()
    calls = study.counts.sum(1)[:, :MISSING]
    means = (calls @ np.arange(3) / np.maximum(calls.sum(1), 1)).astype(np.float32)
    snps = _evenly(np.flatnonzero(np.minimum(means, 2 - means) >= 2 * _LEAST_MAF), _MOST_SNPS)
    means = means[snps].astype(np.float64)
    relationship = Relationship(study.genotypes.select(snps), means, (means * (1 - means / 2)) ** -0.5)
    # Starting from SNPs needs no random numbers, and a swap of alleles changes nothing.
    start = relationship.rows(_evenly(np.arange(len(snps)), count + _SPARE_VECTORS))
    basis, projected = _lanczos(relationship, start, runner)
    if len(basis) < count:
        raise DataError(
            f"With {counted(len(snps), 'common SNP')}, the data gives {counted(len(basis), 'component')}, not "
            f"{count}. Lower {option('pcs')}."
        )
    components = (np.linalg.eigh(projected)[1][:, ::-1][:, :count].T.astype(np.float32) @ basis).astype(np.float64)
    signs = np.sign(components[np.arange(count), np.abs(components).argmax(1)])
    return components * (signs / np.linalg.norm(components, axis=1))[:, None]


def _lanczos(relationship: Relationship, start: Singles, runner: Runner) -> tuple[Singles, Floats]:
    """An orthonormal basis of `start` and its first products, and the lower triangle of the matrix in that basis.

    The vectors queue for their products, so that every pass over the genotypes takes as many as it can (Ruhe 1979).
    """
    basis, powers = np.empty((_PASSES * len(start), start.shape[1]), np.float32), np.empty(0, np.int64)
    projected, done = np.zeros((len(basis), len(basis))), 0
    newest, of_newest = start, np.zeros(len(start), np.int64)
    shares = np.empty((len(start), 0), np.float32)
    while True:
        if wanted := np.count_nonzero(of_newest < _PASSES):
            fresh, adds = _new_directions(newest[:wanted], shares[:wanted], basis[: len(powers)])
            basis[len(powers) : len(powers) + len(fresh)], powers = fresh, np.append(powers, of_newest[:wanted][adds])
        if done == len(powers):
            return basis[:done], projected[:done, :done]
        # The matrix is banded in this basis.
        band, batch = slice(max(done - len(start), 0), len(powers)), slice(done, min(done + VECTORS, len(powers)))
        newest, of_newest, done = relationship.times(basis[batch].T, runner).T, powers[batch] + 1, batch.stop
        projected[batch, band] = shares = newest @ basis[band].T


def _new_directions(vectors: Singles, shares: Singles, basis: Singles) -> tuple[Singles, NDArray[np.bool_]]:
    """What each of `vectors` adds to `basis` and to those before it, as orthonormal rows; and which add anything.

    `shares` are their products with the last rows of the basis, and those with the others are rounding error.
    """
    rest, products = vectors.T - basis[len(basis) - shares.shape[1] :].T @ shares.T, np.zeros((len(vectors),) * 2)
    for start in range(0, len(rest), _SAMPLES_AT_ONCE):
        some = rest[start : start + _SAMPLES_AT_ONCE].astype(np.float64)
        products += some.T @ some
    squares = np.trace(products) + (shares.astype(np.float64) ** 2).sum()
    steps, adds = _orthonormal_steps(products, _ROUNDING**2 * squares)
    # A second round removes the rounding error that the first has magnified.
    fresh = steps.astype(np.float32) @ rest.T
    fresh -= fresh @ basis.T @ basis
    return np.linalg.inv(np.linalg.cholesky(fresh @ fresh.T)) @ fresh, adds


def _orthonormal_steps(products: Floats, least: float) -> tuple[Floats, NDArray[np.bool_]]:
    """Gram and Schmidt's combinations of vectors with these `products`, for those that add a square above `least`."""
    steps, adds = np.empty((0, len(products))), np.zeros(len(products), bool)
    for number, unit in enumerate(np.eye(len(products))):
        rest = unit - steps @ products[number] @ steps
        if (square := rest @ products @ rest) > least:
            steps, adds[number] = np.vstack([steps, rest / np.sqrt(square)]), True
    return steps, adds
