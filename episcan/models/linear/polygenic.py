"""The mixed model's heritability and polygenic prediction, from products with the packed genotypes alone.

One run of Lanczos's iteration serves every heritability: on the trait it gives the quadratic form of the restricted
likelihood, and on random signs its determinant (Border and Becker 2019). No kinship matrix is ever formed.
"""

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.engine.runner import Runner
from episcan.kernels.bit_products import VECTORS, Singles, add_product, add_transposed_product
from episcan.kernels.packing import Words
from episcan.kernels.panels import aligned_zeros
from episcan.stats import Floats

_MOST_SNPS = 100_000
_KEPT_BYTES = 96 << 20
"""So much of the genotypes stays unpacked between passes. The rest is read again."""

_LEAST_MAF = 0.01
_BLOCK_BYTES, _SNPS_A_BLOCK = 32 << 20, 2_048
_HERITABILITIES = np.arange(951) / 1_000
_TOLERANCE = 0.01
"""The iteration ends when this share of the trait is left unsolved, and the estimate has settled."""
_SETTLED = 0.003
_MOST_PASSES = 200


def polygenic_bytes(data: Dataset) -> int:
    """The memory of a fit: the genotypes that are kept or in use, and the vectors of the iteration."""
    return min(_KEPT_BYTES + 3 * _BLOCK_BYTES, data.n_snps * data.n_samples) + 8 * 10 * VECTORS * data.n_samples


class Kinship:
    """The mean product of two samples' standardised allele counts, in which a missing call counts as the mean."""

    def __init__(self, data: Dataset) -> None:
        counts = data.counts.sum(1)
        means = counts[:, :MISSING] @ np.arange(3) / np.maximum(counts[:, :MISSING].sum(1), 1)
        squares = (counts[:, :MISSING] * (np.arange(3) - means[:, None]) ** 2).sum(1)
        common = np.flatnonzero((np.abs(means - 1) <= 1 - 2 * _LEAST_MAF) & (squares > 0))
        size = min(len(common), _MOST_SNPS)
        snps = common[np.arange(size) * len(common) // max(size, 1)]
        self._genotypes, self._means = data.genotypes.select(snps), means[snps, None].astype(np.float32)
        self._scales = (data.n_samples / squares[snps, None] / max(size, 1)).astype(np.float32)
        # A count is the low bit, plus twice the high bit, plus what makes a missing call's 3 into the mean.
        factors = [np.ones(size), np.full(size, 2), means[snps] - 3][: 2 + counts[snps, MISSING].any()]
        self._factors, self._padded = np.array(factors, np.float32)[..., None], 64 * len(data.everyone)
        snp_bytes = len(factors) * self._padded // 8
        step = min(max(_BLOCK_BYTES // snp_bytes, 64), _SNPS_A_BLOCK)
        self._blocks = [slice(start, start + step) for start in range(0, size, step)]
        self._kept: dict[int, Words] = {}
        self._kept_snps = _KEPT_BYTES // snp_bytes

    def _bits(self, block: slice) -> Words:
        """[word, plane and SNP]."""
        if (bits := self._kept.get(block.start)) is None:
            low, high = self._genotypes.planes(block).transpose(1, 0, 2)
            bits = np.concatenate([low, high, low & high][: len(self._factors)]).T.copy()
            if min(block.stop, len(self._means)) <= self._kept_snps:
                self._kept[block.start] = bits
        return bits

    def times(self, vectors: Floats, runner: Runner) -> Floats:
        """The product with `vectors` [sample, VECTORS], which must each sum to zero; up to a constant in each."""
        padded = np.pad(vectors.astype(np.float32), ((0, self._padded - len(vectors)), (0, 0)))

        def through(block: slice) -> Singles:
            bits, factors = self._bits(block), self._factors[:, block]
            tables, sums = (aligned_zeros((*shape, VECTORS), np.float32) for shape in ((16, 16), factors.shape[:2]))
            add_product(bits, padded, tables, sums.reshape(-1, VECTORS))
            sums[:] = factors * ((factors * sums).sum(0) * self._scales[block])
            add_transposed_product(bits, sums.reshape(-1, VECTORS), tables, out := np.zeros_like(padded))
            return out[: len(vectors)]

        total = np.zeros(vectors.shape)
        for part in runner.map(through, self._blocks):
            total += part
        return total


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
        return vectors - fixed.T @ (fixed @ vectors) / n

    signs = np.random.default_rng(0).integers(2, size=(n, VECTORS - 1)) * 2.0 - 1
    start = beside_fixed(np.column_stack([trait - trait.mean(), signs]))
    lengths = np.linalg.norm(start, axis=0)
    if n <= len(fixed) + 1 or not lengths.all():
        return 0.0, np.zeros(n)
    current, previous, beta = start / lengths, np.zeros_like(start), np.zeros(VECTORS)
    tridiagonal, steps, earlier = np.zeros((VECTORS, _MOST_PASSES + 1, _MOST_PASSES)), [], np.inf
    for k in range(_MOST_PASSES):
        steps.append(current[:, 0].copy())
        following = beside_fixed(kinship.times(current, runner)) - beta * previous
        alpha = (following * current).sum(0)
        following -= alpha * current
        beta = np.linalg.norm(following, axis=0)
        # With few SNPs, the iteration runs out of directions.
        beta[beta < 1e-4] = 0
        tridiagonal[:, k, k], tridiagonal[:, k + 1, k] = alpha, beta
        previous, current = current, following / np.where(beta > 0, beta, np.inf)

        values, vectors = np.linalg.eigh(tridiagonal[:, : k + 1, : k + 1])
        heritability = _best_heritability(values, vectors[:, 0] ** 2, n - len(fixed))
        solution = vectors[0] @ (vectors[0, 0] / (1 + heritability * (np.maximum(values[0], 0) - 1)))
        if k > 1 and heritability * beta[0] * abs(solution[-1]) < _TOLERANCE and abs(heritability - earlier) < _SETTLED:
            break
        earlier = heritability
    return heritability, start[:, 0] - (1 - heritability) * lengths[0] * solution @ np.array(steps)
