"""Ancestry components: the leading eigenvectors of the samples' genetic relationship matrix (Price et al. 2006)."""

from collections.abc import Callable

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
_KEPT_BYTES = 320 << 20
_ROUNDING = 1e-5
"""What rounding can make of an eigenvalue of zero, as a share of the largest."""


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
    scales = (means * (1 - means / 2)) ** -0.5
    relationship = Relationship(study.genotypes.select(snps), means, scales, _KEPT_BYTES)
    # Starting from SNPs needs no random numbers, and a swap of alleles changes nothing.
    first = _evenly(np.arange(len(snps)), count + _SPARE_VECTORS)
    start = (first[:, None] == np.arange(len(snps))) * 1.0
    # The larger space has many eigenvalues of zero, whose vectors would grow from rounding error and waste passes.
    find = _among_samples if study.n_samples <= len(snps) else _among_snps
    components = find(relationship, start, count, runner) if len(snps) else start
    if len(components) < count:
        raise DataError(
            f"With {counted(len(snps), 'common SNP')}, the data gives {counted(len(components), 'component')}, not "
            f"{count}. Lower {option('pcs')}."
        )
    for component in components:
        component *= np.sign(component[np.abs(component).argmax()]) / np.linalg.norm(component)
    return components


def _among_samples(relationship: Relationship, start: Floats, count: int, runner: Runner) -> Floats:
    """Up to `count` leading eigenvectors of Z'Z, from the scores of the loadings `start` [vector, SNP]."""
    basis, products = _lanczos(lambda some: relationship.times(some, runner), _scores(relationship, start, runner))
    return _nonzero_eigenvectors(basis @ products.T)[1][:count] @ basis


def _among_snps(relationship: Relationship, start: Floats, count: int, runner: Runner) -> Floats:
    """The same eigenvectors by way of their loadings, which in a biobank are far shorter."""
    basis, products = _lanczos(lambda some: relationship.times_among_snps(some, runner), start)
    sizes, directions = _nonzero_eigenvectors(basis @ products.T)
    # These combinations of the basis have orthonormal scores.
    steps = directions / np.sqrt(sizes)[:, None]
    leading = np.linalg.eigh(steps @ (products @ products.T) @ steps.T)[1].T[::-1][:count]
    return _scores(relationship, leading @ steps @ basis, runner)


def _scores(relationship: Relationship, loadings: Floats, runner: Runner) -> Floats:
    batches = (loadings[at : at + VECTORS].T for at in range(0, len(loadings), VECTORS))
    return np.hstack([relationship.scores(batch, runner) for batch in batches]).T.astype(np.float64, order="C")


def _nonzero_eigenvectors(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues beyond rounding error, largest first, and their vectors as rows."""
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    useful = np.flatnonzero(values > _ROUNDING * values.max())[::-1]
    return values[useful], vectors.T[useful]


def _lanczos(multiply: Callable[[Floats], Singles], start: Floats) -> tuple[Floats, Floats]:
    """Orthonormal rows that span `start` and its first products with a matrix, and the products of those rows.

    The vectors queue for their products, so that every pass over the genotypes takes as many as it can (Ruhe 1979).
    """
    basis, products = np.zeros((2, min(_PASSES * len(start), start.shape[1]), start.shape[1]))
    width = min(len(start), len(basis))
    basis[:width], step = np.linalg.qr(start.T)[0].T, min(width, VECTORS)
    for at in range(0, len(basis), step):
        products[at : at + step] = multiply(basis[at : at + step].T).T
        known, fresh = basis[: at + width], basis[at + width : at + width + step]
        fresh[:] = products[at : at + len(fresh)]
        # A second round removes the rounding error that the first has magnified.
        for _ in range(2):
            fresh[:] = np.linalg.qr((fresh - fresh @ known.T @ known).T)[0].T
    return basis, products
