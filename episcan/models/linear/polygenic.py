"""The mixed model's heritability and polygenic prediction, from products with the packed genotypes alone.

One run of Lanczos's iteration serves every heritability: on the trait it gives the quadratic form of the restricted
likelihood, and on random signs its determinant (Border and Becker 2019). No kinship matrix is ever formed.
"""

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.engine.runner import Runner
from episcan.kernels.bit_products import VECTORS
from episcan.models.relationship import BLOCK_BYTES, KEPT_BYTES, Relationship
from episcan.stats import Floats

_MOST_SNPS = 100_000
_LEAST_MAF = 0.01
_HERITABILITIES = np.arange(951) / 1_000
_TOLERANCE = 0.01
"""The iteration ends when this share of the trait is left unsolved, and the estimate has settled."""
_SETTLED = 0.003
_MOST_PASSES = 200


def polygenic_bytes(data: Dataset) -> int:
    """The memory of a fit: the genotypes that are kept or in use, and the vectors of the iteration."""
    return min(KEPT_BYTES + 3 * BLOCK_BYTES, data.n_snps * data.n_samples) + 8 * 8 * VECTORS * data.n_samples


class Kinship(Relationship):
    """The mean product of two samples' standardised allele counts, in which a missing call counts as the mean."""

    def __init__(self, data: Dataset) -> None:
        counts = data.counts.sum(1)
        means = counts[:, :MISSING] @ np.arange(3) / np.maximum(counts[:, :MISSING].sum(1), 1)
        squares = (counts[:, :MISSING] * (np.arange(3) - means[:, None]) ** 2).sum(1)
        common = np.flatnonzero((np.abs(means - 1) <= 1 - 2 * _LEAST_MAF) & (squares > 0))
        size = min(len(common), _MOST_SNPS)
        snps = common[np.arange(size) * len(common) // max(size, 1)]
        super().__init__(data.genotypes.select(snps), means[snps], np.sqrt(data.n_samples / squares[snps] / size))


def _best_heritability(values: Floats, first_squares: Floats, residual_df: int) -> float:
    """The maximum of the restricted likelihood, from the Lanczos eigenvalues and their weights [vector, step]."""
    variances = 1 + _HERITABILITIES[:, None, None] * (np.maximum(values, 0) - 1)
    quadratic = (first_squares[0] / variances[:, 0]).sum(1)
    log_determinant = (first_squares[1:] * np.log(variances[:, 1:])).sum(2).mean(1)
    return float(_HERITABILITIES[np.argmin(np.round(residual_df * (np.log(quadratic) + log_determinant), 6))])


def fit_polygenic(kinship: Kinship, fixed: Floats, trait: Floats, runner: Runner) -> tuple[float, Floats]:
    """The heritability, and each sample's prediction. `fixed` is an `orthogonal_basis` of the fixed effects."""
    n = len(trait)

    def beside_fixed(vectors: Floats) -> Floats:
        vectors -= fixed.T @ (fixed @ vectors / n)
        return vectors

    def products(first: Floats, second: Floats) -> Floats:
        return np.einsum("sv,sv->v", first, second)

    signs = np.random.default_rng(0).integers(2, size=(n, VECTORS - 1)) * 2 - 1
    current = beside_fixed(np.column_stack([trait - trait.mean(), signs]))
    del signs
    if n <= len(fixed) + 1 or not (lengths := np.sqrt(products(current, current))).all():
        return 0.0, np.zeros(n)
    current, previous, beta = current / lengths, np.zeros_like(current), np.zeros(VECTORS)
    tridiagonal, steps, earlier = np.zeros((VECTORS, _MOST_PASSES + 1, _MOST_PASSES)), [], np.inf
    for k in range(_MOST_PASSES):
        steps.append(current[:, 0].copy())
        previous *= -beta
        previous += kinship.times(current, runner)
        following = beside_fixed(previous)
        alpha = products(following, current)
        following -= alpha * current
        beta = np.sqrt(products(following, following))
        # With few SNPs, the iteration runs out of directions.
        beta[beta < 1e-4] = 0
        tridiagonal[:, k, k], tridiagonal[:, k + 1, k] = alpha, beta
        following /= np.where(beta > 0, beta, np.inf)
        previous, current = current, following

        values, vectors = np.linalg.eigh(tridiagonal[:, : k + 1, : k + 1])
        heritability = _best_heritability(values, vectors[:, 0] ** 2, n - len(fixed))
        solution = vectors[0] @ (vectors[0, 0] / (1 + heritability * (np.maximum(values[0], 0) - 1)))
        if k > 1 and heritability * beta[0] * abs(solution[-1]) < _TOLERANCE and abs(heritability - earlier) < _SETTLED:
            break
        earlier = heritability
    return heritability, lengths[0] * (steps[0] - (1 - heritability) * solution @ np.array(steps))
