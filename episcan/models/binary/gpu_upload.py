"""Sending genotypes to the card."""

import threading
from concurrent.futures import Future

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.cuda.card import Buffer, Card
from episcan.models.design import ScanDesign

MOST_UPLOAD_BYTES = 16 << 30
"""The packing kernel numbers the 32-bit words of an upload with 32 bits."""

_BATCH_BYTES = 4 << 20


def mask_bytes(design: ScanDesign) -> int:
    """What a SNP takes in an upload."""
    return (design.ranking.shape[1] - 1) * design.data.everyone.nbytes


class Upload:
    """The masks [slot, plane, word] of some SNPs on the card.

    They stand in the data's order, because a file is read much faster in that order than in the scan's.
    """

    def __init__(self, card: Card, design: ScanDesign, snps: NDArray[np.int64]) -> None:
        self._card, self._design, self._snps = card, design, np.sort(snps)
        self._masks = card.allocate(len(snps) * mask_bytes(design))
        self._batch_size = max(1, _BATCH_BYTES // mask_bytes(design))
        self._batches: dict[int, Future[None]] = {first: Future() for first in range(0, len(snps), self._batch_size)}
        self._unclaimed = iter(self._batches.items())
        self._lock = threading.Lock()

    def slots(self, snps: NDArray[np.int64]) -> NDArray[np.int32]:
        return np.searchsorted(self._snps, snps).astype(np.int32)

    def _claim(self) -> tuple[int, Future[None]] | None:
        with self._lock:
            return next(self._unclaimed, None)

    def finish(self) -> Buffer:
        """The masks, once all are on the card. The threads that call this share the work, and any error."""
        for first, sent in iter(self._claim, None):
            try:
                masks = self._design.masks(self._snps[first : first + self._batch_size], first_rank=1)
                self._card.write(self._masks, masks, first * mask_bytes(self._design))
            except BaseException as error:
                sent.set_exception(error)
                raise
            sent.set_result(None)
        for sent in self._batches.values():
            sent.result()
        self._batches = {}
        return self._masks
