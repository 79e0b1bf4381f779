"""The samples' genetic relationship matrix, which multiplies vectors without ever being formed."""

from collections.abc import Callable, Iterator

import numpy as np

from episcan.data.genotypes import MISSING, Genotypes
from episcan.engine.runner import Runner
from episcan.kernels.bit_products import (
    SNPS_A_BATCH,
    Singles,
    add_sums_by_sample,
    empty_vectors,
    padded_vectors,
    sums_by_snp,
)
from episcan.kernels.packing import Words
from episcan.stats import Floats

KEPT_BYTES = 96 << 20
"""So much of the genotypes stays unpacked between products. The rest is read again."""
BLOCK_BYTES = 16 << 20

_SNPS_A_TASK = 1_024


class Relationship:
    """Z'Z, where Z [SNP, sample] holds allele counts less their `means`, times `scales`, and 0 for a missing call.

    A product takes up to VECTORS vectors.
    """

    def __init__(self, genotypes: Genotypes, means: Floats, scales: Floats, kept_bytes: int = KEPT_BYTES) -> None:
        codes, snp_bytes = np.arange(MISSING + 1), genotypes.n_samples // 4 + 16
        self._values = ((codes - means[:, None]) * scales[:, None] * (codes != MISSING)).astype(np.float32)
        self._genotypes, self._kept_snps = genotypes, kept_bytes // snp_bytes
        self._snps_a_block = max(BLOCK_BYTES // snp_bytes // SNPS_A_BATCH, 1) * SNPS_A_BATCH
        self._tasks = range(0, max(len(means), 1), _SNPS_A_TASK)
        self._kept: dict[int, Words] = {}
        self._spare_sums: list[Singles] = []

    def _blocks(self, first: int) -> Iterator[tuple[slice, Words, Singles]]:
        """The SNPs of a task, a block at a time, with their planes and values."""
        stop = min(first + _SNPS_A_TASK, len(self._values))
        for start in range(first, stop, self._snps_a_block):
            block = slice(start, min(start + self._snps_a_block, stop))
            if (planes := self._kept.get(start)) is None:
                planes = self._genotypes.planes(block)
                if block.stop <= self._kept_snps:
                    self._kept[start] = planes
            yield block, planes, self._values[block]

    def _scores(self, loadings: Callable[[slice, Words, Singles], np.ndarray], runner: Runner) -> Singles:
        """Z' times the `loadings` of each block."""
        n = self._genotypes.n_samples

        def part(first: int) -> Singles:
            # Fresh memory for each task would cost a twentieth of the time.
            try:
                (out := self._spare_sums.pop()).fill(0)
            except IndexError:
                out = empty_vectors(n)
            for block, planes, values in self._blocks(first):
                add_sums_by_sample(planes, values, loadings(block, planes, values), out)
            return out

        parts = runner.map(part, self._tasks)
        total = next(parts)
        for own in parts:
            total += own
            self._spare_sums.append(own)
        return total

    def scores(self, loadings: np.ndarray, runner: Runner) -> Singles:
        """Z' times `loadings` [SNP, vector]."""
        return self._scores(lambda block, *_: loadings[block], runner)[: self._genotypes.n_samples, : loadings.shape[1]]

    def times(self, vectors: np.ndarray, runner: Runner) -> Singles:
        """Z'Z times `vectors` [sample, vector]."""
        padded = padded_vectors(vectors)
        total = self._scores(lambda _, planes, values: sums_by_snp(planes, values, padded), runner)
        return total[: len(vectors), : vectors.shape[1]]

    def times_among_snps(self, loadings: np.ndarray, runner: Runner) -> Singles:
        """ZZ' times `loadings` [SNP, vector]."""
        scores = self._scores(lambda block, *_: loadings[block], runner)
        scores[self._genotypes.n_samples :] = 0

        def part(first: int) -> Singles:
            return np.vstack([sums_by_snp(planes, values, scores) for _, planes, values in self._blocks(first)])

        products = np.vstack(list(runner.map(part, self._tasks)))
        self._spare_sums.append(scores)
        return products[:, : loadings.shape[1]]
