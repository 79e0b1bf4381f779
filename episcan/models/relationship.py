"""The samples' genetic relationship matrix, which multiplies vectors without ever being formed."""

import numpy as np

from episcan.data.genotypes import MISSING, Genotypes
from episcan.engine.runner import Runner
from episcan.kernels.bit_products import SNPS_A_BATCH, Singles, add_relationship_product, empty_vectors
from episcan.kernels.packing import Words
from episcan.stats import Floats

KEPT_BYTES = 96 << 20
"""So much of the genotypes stays unpacked between products. The rest is read again."""
BLOCK_BYTES = 16 << 20

_SNPS_A_TASK = 1_024


class Relationship:
    """Z'Z, where Z [SNP, sample] holds allele counts less their `means`, times `scales`, and 0 for a missing call."""

    def __init__(self, genotypes: Genotypes, means: Floats, scales: Floats) -> None:
        codes, snp_bytes = np.arange(MISSING + 1), genotypes.n_samples // 4 + 16
        self._values = ((codes - means[:, None]) * scales[:, None] * (codes != MISSING)).astype(np.float32)
        self._genotypes, self._kept_snps = genotypes, KEPT_BYTES // snp_bytes
        self._snps_a_block = max(BLOCK_BYTES // snp_bytes // SNPS_A_BATCH, 1) * SNPS_A_BATCH
        self._kept: dict[int, Words] = {}

    def rows(self, snps: np.ndarray) -> Singles:
        """Some rows of Z."""
        return np.take_along_axis(self._values[snps], self._genotypes.codes(snps), 1)

    def _planes(self, block: slice) -> Words:
        if (planes := self._kept.get(block.start)) is None:
            planes = self._genotypes.planes(block)
            if block.stop <= self._kept_snps:
                self._kept[block.start] = planes
        return planes

    def times(self, vectors: np.ndarray, runner: Runner) -> Singles:
        """The product with `vectors` [sample, vector], of which there may be up to VECTORS."""
        (n, count), padded = vectors.shape, empty_vectors(len(vectors))
        padded[:n, :count] = vectors

        def part(first: int) -> Singles:
            out, stop = empty_vectors(n), min(first + _SNPS_A_TASK, len(self._values))
            for start in range(first, stop, self._snps_a_block):
                block = slice(start, min(start + self._snps_a_block, stop))
                add_relationship_product(self._planes(block), self._values[block], padded, out)
            return out

        parts = runner.map(part, range(0, max(len(self._values), 1), _SNPS_A_TASK))
        total = next(parts)
        for own in parts:
            total += own
        return total[:n, :count]
