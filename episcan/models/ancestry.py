"""Ancestry components: the leading eigenvectors of the samples' genetic relationship matrix (Price et al. 2006)."""

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.engine.runner import Runner
from episcan.errors import DataError, UsageError
from episcan.kernels.standardise import standardise
from episcan.stats import Floats
from episcan.wording import option

MOST_COMPONENTS = 50

_MOST_SNPS = 20_000
_LEAST_MAF = 0.01
_SPARE_VECTORS = 8
_PASSES = 8
_BLOCK_CALLS = 1 << 20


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
    blocks = np.array_split(snps, len(snps) // max(32, _BLOCK_CALLS // study.n_samples) + 1)

    def standardised(block: NDArray[np.intp]) -> NDArray[np.float32]:
        out = np.empty((len(block), study.n_samples), np.float32)
        standardise(study.genotypes.codes(block), means[block], out)
        return out

    def times_relationship(vectors: Floats) -> Floats:
        single, total = vectors.astype(np.float32), np.zeros_like(vectors)
        for part in runner.map(lambda block: single @ (z := standardised(block)).T @ z, blocks):
            total += part
        return total

    # Starting from SNPs needs no random numbers, and a swap of alleles changes nothing.
    newest = standardised(_evenly(snps, count + _SPARE_VECTORS)).astype(np.float64)
    basis, projected = np.empty((0, study.n_samples)), np.empty((0, 0))
    for _ in range(_PASSES):
        if not len(fresh := _new_directions(newest, basis)):
            break
        basis, newest = np.concatenate([basis, fresh]), times_relationship(fresh)
        projected = np.concatenate([np.pad(projected, ((0, 0), (0, len(fresh)))), newest @ basis.T])
    if len(basis) < count:
        raise DataError(
            f"The data's {len(snps):,} common SNPs give {len(basis)} components, not {count}. Lower {option('pcs')}."
        )
    components = np.linalg.eigh(projected)[1][:, ::-1][:, :count].T @ basis
    return components * np.sign(components[np.arange(count), np.abs(components).argmax(1)])[:, None]


def _new_directions(vectors: Floats, basis: Floats) -> Floats:
    """An orthonormal basis of what `vectors` add to `basis`, beyond single precision's rounding."""
    noise = 1e-5 * np.linalg.norm(vectors)
    for _ in range(2):
        vectors = vectors - vectors @ basis.T @ basis
    _, sizes, directions = np.linalg.svd(vectors, full_matrices=False)
    return directions[sizes > noise]
