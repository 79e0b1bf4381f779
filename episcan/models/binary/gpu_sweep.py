"""Packing SNPs on the card, and sweeping the pair kernel over them in launches that never lose a candidate."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.engine.space import Tile
from episcan.kernels.bounds import CHORD_SIZE, chords
from episcan.kernels.cuda.card import Buffer, Card
from episcan.kernels.cuda.layout import BLOCK_SNPS, PACK_PARAMETERS, STEP_SAMPLES, TOTALS_WORDS, pack_ptx
from episcan.kernels.cuda.pairs import SCREEN_PARAMETERS, Variant, screen_ptx
from episcan.kernels.packing import Words
from episcan.models.binary.gpu_upload import Upload
from episcan.models.design import ScanDesign

MOST_LABELLINGS = 64
CAPACITY = MOST_LABELLINGS * BLOCK_SNPS**2
"""Candidates that one launch can return: every pair of one block, so that a small enough launch always fits."""

_BAND = 16
_GROWTH = 4
_LAUNCH_PAIR_SAMPLES = {True: 4 << 40, False: 1 << 37}
"""The most work in one launch, with and without tensor cores."""


def steps_of(samples: int) -> int:
    return -(-samples // STEP_SAMPLES)


def whole_blocks(snps: int) -> int:
    return -(-snps // BLOCK_SNPS) * BLOCK_SNPS


def bytes_a_snp(design: ScanDesign) -> int:
    """What a SNP takes on the card, under one labelling."""
    steps = steps_of(design.data.n_controls) + steps_of(design.data.n_cases)
    return (design.ranking.shape[1] - 1) * steps * STEP_SAMPLES // 8 + 4 * (TOTALS_WORDS + 3 * CHORD_SIZE)


@dataclass(frozen=True)
class Uploaded:
    """SNPs with their samples in the data's order. `slots` says where each stands in `masks`."""

    held: int
    masks: Buffer
    slots: Buffer
    chords: Buffer


@dataclass(frozen=True)
class Packed:
    """SNPs with their samples sorted by class, once for each labelling."""

    held: int
    fragments: Buffer
    totals: Buffer
    chords: Buffer


class Sweeper:
    """One design's kernels on one card. Threads may share it."""

    def __init__(self, card: Card, design: ScanDesign, variant: Variant) -> None:
        self.card, self.design, self._variant = card, design, variant
        self._pack, self._screen = card.function(pack_ptx, variant.planes), card.function(screen_ptx, variant)
        control_steps = steps_of(design.data.n_controls)
        self._steps = {"control_steps": control_steps, "steps": control_steps + steps_of(design.data.n_cases)}
        self._everyone = card.upload(design.data.everyone)
        self._own = threading.local()
        self._span = 1

    def upload(self, places: range, conditional: bool, source: Upload | None = None) -> Uploaded:
        """The SNPs at some places of the scan, which are sent to the card unless a `source` holds them.

        `conditional` gives each genotype a chord at its own share of cases.
        """
        design, data = self.design, self.design.data
        snps = design.space.last_snps(places)
        held, source = whole_blocks(len(snps)), source or Upload(self.card, design, snps)
        # Copies of the last SNP fill the last block; the kernel reports nothing beyond a tile's size.
        snps = np.pad(snps, (0, held - len(snps)), "edge")
        counts = np.empty((held, 3, 2), np.int64)
        counts[:] = data.n_controls, data.n_cases
        if conditional:
            counts[:] = np.take_along_axis(data.counts[snps], design.ranking[snps, None, :3], 2).transpose(0, 2, 1)
        of_cells = chords(counts[..., 0], counts[..., 1]).ravel()
        return Uploaded(held, source.finish(), self.card.upload(source.slots(snps)), self.card.upload(of_cells))

    def pack(self, snps: Uploaded, cases: Words) -> Packed:
        """Sort the samples by each row of `cases`, all of which flag as many cases as the data has."""
        card, labelled = self.card, len(cases) * snps.held
        fragments = card.allocate(labelled * self._variant.planes * self._steps["steps"] * STEP_SAMPLES // 8)
        totals = card.allocate(labelled * TOTALS_WORDS * 4)
        named: dict[str, Buffer | int] = {
            "masks": snps.masks,
            "slots": snps.slots,
            "everyone": self._everyone,
            "cases": card.upload(cases),
            "fragments": fragments,
            "totals": totals,
            "snps": snps.held,
            "words": 2 * cases.shape[1],
            **self._steps,
        }
        grid = snps.held // BLOCK_SNPS, len(cases)
        card.launch(self._pack, grid, BLOCK_SNPS, [named[name] for name in PACK_PARAMETERS])
        return Packed(snps.held, fragments, totals, snps.chords)

    def _launch(self, named: dict[str, Buffer | int], blocks: range, floors: NDArray[np.float32]) -> tuple[int, Buffer]:
        """How many pairs passed, and the buffer that holds them if they fit."""
        card = self.card
        if not hasattr(self._own, "buffers"):
            self._own.buffers = card.allocate(MOST_LABELLINGS * 12), card.allocate(8), card.allocate(CAPACITY * 12)
        limits, counter, found = self._own.buffers
        card.write(limits, floors)
        card.write(counter, np.zeros(1, np.uint64))
        named = named | {"floors": limits, "counter": counter, "found": found, "capacity": CAPACITY}
        named["first_block"] = blocks.start
        arguments = [named[name] for name in SCREEN_PARAMETERS]
        card.launch(self._screen, (len(blocks), len(floors)), self._variant.block.threads, arguments)
        return int(card.read(counter, 1, np.uint64)[0]), found

    def sweep(
        self,
        tile: Tile,
        rows: Packed,
        columns: Packed,
        floors: Callable[[], NDArray[np.float32]],
        cold: bool = False,
    ) -> Iterator[NDArray[np.int64]]:
        """Batches of (row, column, labelling) that may reach `floors` [labelling, 3], from a tile's packed SNPs.

        Launches start small and grow as the floors rise; `cold` says that these floors are new, and low.
        The last blocks go first, because their commoner SNPs tend to score higher.
        """
        block = self._variant.block
        row_blocks, column_blocks = -(-len(tile.prefixes) // block.rows), -(-len(tile.columns) // block.columns)
        bands = -(-column_blocks // _BAND)
        band = -(-column_blocks // bands)
        named: dict[str, Buffer | int] = {"chords": rows.chords, "row_blocks": row_blocks, "band": band}
        named |= self._steps
        for side, snps, places in zip(("row", "column"), (rows, columns), tile, strict=True):
            facts = {"size": len(places), "start": places.start, "step": places.step, **vars(snps)}
            named |= {f"{side}_{name}": value for name, value in facts.items()}
        block_work = block.rows * block.columns * self._steps["steps"] * STEP_SAMPLES
        stop, span = bands * band * row_blocks, 1 if cold else self._span
        while stop:
            limits = floors()
            span = max(1, min(span, _LAUNCH_PAIR_SAMPLES[self._variant.tensor_cores] // (block_work * len(limits))))
            blocks = range(max(0, stop - span), stop)
            count, found = self._launch(named, blocks, limits)
            span = self._span = min(_GROWTH * span, len(blocks) * (CAPACITY // _GROWTH) // max(count, 1))
            if count <= CAPACITY:
                stop = blocks.start
                if count:
                    yield self.card.read(found, 3 * count, np.int32).reshape(-1, 3).astype(np.int64)
