"""Screening tiles of pairs on a GPU. These screens answer as the CPU's do, for any tile."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import pack_bits
from episcan.engine.memo import Memo
from episcan.engine.space import Tile
from episcan.kernels.bounds import INTERACTION
from episcan.kernels.cuda.card import open_card
from episcan.kernels.cuda.layout import BLOCK_SNPS
from episcan.kernels.cuda.pairs import NARROW_LIMIT, Variant
from episcan.kernels.packing import Words
from episcan.kernels.tables import Sets
from episcan.models.binary.cpu import Floors
from episcan.models.binary.gpu_sweep import MOST_LABELLINGS, Packed, Sweeper, Uploaded, bytes_a_snp, whole_blocks
from episcan.models.binary.gpu_upload import MOST_UPLOAD_BYTES, Upload, mask_bytes
from episcan.models.design import ScanDesign

Held = TypeVar("Held", Packed, Uploaded)

_SIDE_SNPS = 1 << 14
_SIDE_BYTES = 1 << 28
"""The most that a tile's rows, or its columns, may take on the card."""
_TILE_PAIR_SAMPLES = 1 << 42
_RECENT = 3
_SEED_PAIRS = 64


def variant_of(design: ScanDesign) -> Variant:
    wide = max(design.data.n_cases, design.data.n_controls) >= NARROW_LIMIT
    return Variant(design.statistic.screen, design.ranking.shape[1] - 1, wide, open_card().has_tensor_cores)


def _side(design: ScanDesign) -> int:
    most = min(_SIDE_SNPS, _SIDE_BYTES // bytes_a_snp(design), math.isqrt(_TILE_PAIR_SAMPLES // design.data.n_samples))
    return max(1, most // BLOCK_SNPS) * BLOCK_SNPS


class _Store(Generic[Held]):
    """What a job keeps on the card.

    If the genotypes fit in a third of its free memory, they are sent once and stay. Otherwise each run of SNPs is sent
    when a tile needs it. Runs stay while they fit in half of what is left, and tiles at work share most of the rest.
    """

    def __init__(self, sweeper: Sweeper, tile_bytes: int, build: Callable[[range, Upload | None], Held]) -> None:
        self.sweeper, design, free = sweeper, sweeper.design, sweeper.card.free_bytes()
        self._all_snps = None
        if (size := len(design.space.snps) * mask_bytes(design)) <= min(free // 3, MOST_UPLOAD_BYTES):
            self._all_snps, free = Upload(sweeper.card, design, design.space.snps), free - size
        self._turns, self._later_turns = threading.Semaphore(1), free * 2 // 5 // tile_bytes - 1
        self._build: Callable[[range, Upload | None], Held] = build
        self._room = free // 2 // bytes_a_snp(design)
        self._runs: dict[range, Memo[Held]] = {}
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for room to work on a tile. The first tile works alone, so that the others start from its floors."""
        if self._all_snps:
            self._all_snps.finish()
        with self._turns:
            yield
            with self._lock:
                if self._later_turns > 0:
                    self._turns.release(self._later_turns)
                    self._later_turns = 0

    def get(self, places: range, size: int) -> Held:
        """A run that starts with `places` and goes on to `size` SNPs, so that tiles of unequal size can share it."""
        run = range(places.start, len(self.sweeper.design.space.snps), places.step)[:size]
        with self._lock:
            memo = self._runs[run] = self._runs.pop(run, Memo())
            while len(self._runs) > 1 and sum(map(len, self._runs)) > self._room:
                # Every stripe of tiles goes through the rows in one order, so the oldest are needed soonest.
                del self._runs[list(self._runs)[max(0, len(self._runs) - 1 - _RECENT)]]
        return memo.get(run, lambda: self._build(run, self._all_snps))


def _snps(design: ScanDesign, tile: Tile, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> Sets:
    """A pair's prefix is one SNP, whose number is its place in the scan."""
    return np.column_stack([design.space.last_snps(tile.prefixes)[rows], design.space.last_snps(tile.columns)[columns]])


@dataclass(frozen=True, eq=False)
class GpuScanScreen:
    """Finds, in a tile, a superset of the pairs that reach the floors."""

    design: ScanDesign
    _store: Memo[_Store[Packed]] = field(default_factory=Memo)

    @property
    def tile_shape(self) -> tuple[int, int]:
        return _side(self.design), _side(self.design)

    def _open(self) -> _Store[Packed]:
        design = self.design
        sweeper, cases = Sweeper(open_card(), design, variant_of(design)), pack_bits(design.data.classes[1:])
        conditional = design.statistic.screen == INTERACTION
        tile_bytes = 3 * _side(design) * bytes_a_snp(design)

        def build(run: range, source: Upload | None) -> Packed:
            return sweeper.pack(sweeper.upload(run, conditional, source), cases)

        return _Store(sweeper, tile_bytes, build)

    def candidates(self, tile: Tile, floors: Floors) -> Iterator[Sets]:
        store = self._store.get(None, self._open)
        # The diagonal cuts some tiles short. They use the same run of rows as the full tiles beside them.
        full_rows = max(len(tile.prefixes), min(_side(self.design), self.design.space.first_stop))
        with store.turn():
            rows, columns = store.get(tile.prefixes, full_rows), store.get(tile.columns, len(tile.columns))
            for found in store.sweeper.sweep(tile, rows, columns, lambda: floors()[None]):
                yield _snps(self.design, tile, found[:, 0], found[:, 1])


@dataclass(frozen=True, eq=False)
class GpuNullScreen:
    """Finds, in a tile, a superset of the pairs and permutations that reach the permutation's floor.

    It is the scan's kernel, run on one sorted copy of the tile's SNPs for each permutation.
    """

    design: ScanDesign
    _store: Memo[_Store[Uploaded]] = field(default_factory=Memo)

    @property
    def tile_shape(self) -> tuple[int, int]:
        return _side(self.design), _side(self.design)

    def _at_once(self, snps: int) -> int:
        return min(max(1, _SIDE_BYTES // (snps * bytes_a_snp(self.design))), MOST_LABELLINGS)

    @property
    def batch_size(self) -> int:
        """How many permutations go through a tile together."""
        return self._at_once(min(_side(self.design), whole_blocks(len(self.design.space.snps))))

    def _open(self) -> _Store[Uploaded]:
        design = self.design
        sweeper = Sweeper(open_card(), design, variant_of(design))
        tile_bytes = 2 * (_SIDE_BYTES + _side(design) * bytes_a_snp(design))
        return _Store(sweeper, tile_bytes, lambda run, source: sweeper.upload(run, False, source))

    def _seeds(self, tile: Tile, labels: NDArray[np.int64]) -> tuple[Sets, NDArray[np.int64]]:
        """A few pairs for each of `labels`. Scoring them sets a floor, without which a whole block would pass."""
        rows = np.flatnonzero(np.array(tile.prefixes) < tile.columns[-1])[-_SEED_PAIRS:]
        pairs = _snps(self.design, tile, rows, np.full_like(rows, -1))
        return np.tile(pairs, (len(labels), 1)), np.repeat(labels, len(pairs))

    def _sweep(self, tile: Tile, cases: Words, floors: Floors, part: slice, cold: bool) -> Iterator[NDArray[np.int64]]:
        store = self._store.get(None, self._open)
        # Rounded up to whole blocks, the rows of a tile on the diagonal are the same run as its columns.
        sweeper, (rows, columns) = store.sweeper, (store.get(places, whole_blocks(len(places))) for places in tile)
        packed_rows = sweeper.pack(rows, cases[part])
        packed_columns = packed_rows if columns is rows else sweeper.pack(columns, cases[part])
        return sweeper.sweep(tile, packed_rows, packed_columns, lambda: np.repeat(floors()[part, None], 3, 1), cold)

    def candidates(
        self, tile: Tile, batch: range, cases: Words, floors: Floors
    ) -> Iterator[tuple[Sets, NDArray[np.int64]]]:
        """Batches of pairs, each with its row of `cases`: the packed labels of the permutations in `batch`."""
        unseeded = np.flatnonzero(np.isneginf(floors()))
        if len(unseeded):
            yield self._seeds(tile, unseeded)
        size = self._at_once(whole_blocks(max(map(len, tile))))
        with self._store.get(None, self._open).turn():
            for first in range(0, len(cases), size):
                for found in self._sweep(tile, cases, floors, slice(first, first + size), len(unseeded) > 0):
                    yield _snps(self.design, tile, found[:, 0], found[:, 1]), first + found[:, 2]
