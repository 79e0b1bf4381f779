"""Screening tiles of cases and controls on the CPU."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import pack_bits
from episcan.engine.memo import Memo
from episcan.engine.space import Tile
from episcan.kernels import null_screen
from episcan.kernels.adder import COLUMNS, ROW_STEP, STRIDE, TOTALS_PER_VECTOR
from episcan.kernels.bounds import INTERACTION, CountBound, chords, has_chord_bound, unneeded_allowances
from episcan.kernels.null_screen import CELL_FACTS, PREFIX_BLOCK, Limits, Lists, Margins, Work
from episcan.kernels.packing import Words
from episcan.kernels.panels import aligned_zeros, panels_of, total_type
from episcan.kernels.row_lists import SPARE_ROWS, word_spans
from episcan.kernels.tables import Sets
from episcan.models.base import Floors
from episcan.models.design import ScanDesign
from episcan.models.screen.classes import StatusClasses
from episcan.models.screen.permutations import ScanEachPermutation
from episcan.models.screen.stripes import Stripes, resume, scan_tile_shape
from episcan.models.screen.tiles import TileCounter

_CANDIDATES = 1 << 11


@dataclass(frozen=True, eq=False)
class CpuScanScreen:
    """Finds, in a tile, a superset of the SNP sets that reach the floors."""

    counter: TileCounter

    @classmethod
    def of(cls, design: ScanDesign) -> Self:
        return cls.with_cases(Stripes(design), pack_bits(design.data.classes[1:]))

    @classmethod
    def with_cases(cls, stripes: Stripes, cases: Words) -> Self:
        """The screen for other labels, which are packed as [1, word]."""
        return cls(TileCounter(stripes, StatusClasses(np.concatenate([stripes.design.data.everyone & ~cases, cases]))))

    @property
    def tile_shape(self) -> tuple[int, int]:
        return scan_tile_shape(self.counter.stripes.design)

    def candidates(self, tile: Tile, floors: Floors) -> Iterator[Sets]:
        design = self.counter.stripes.design
        if design.order == 1:
            yield design.space.last_snps(tile.columns)[:, None]
            return
        prepared, bound = self.counter.prepare(tile), CountBound(design.statistic.screen)
        cells = prepared.state.prefixes.cells
        counts = np.empty((2, len(cells), cells.shape[2] + 1), np.float32)
        counts[0], counts[1] = design.data.n_controls, design.data.n_cases
        if bound.screen == INTERACTION:
            counts[:, :, :-1] = cells.transpose(1, 0, 2)
        size = bound.chord_size(design.order)
        of_prefix = chords(counts[0], counts[1], size).reshape(len(cells), -1) if size else counts[0, :, :0].copy()
        facts = of_prefix, np.empty((len(prepared.lasts), 0), np.float32)
        allowances = unneeded_allowances(design.data.n_samples)
        for rows, columns in prepared.screen(bound, *facts, lambda: np.append(floors(), allowances), _CANDIDATES):
            yield np.column_stack([prepared.prefixes[rows], prepared.lasts[columns]])


def scan_each_permutation(design: ScanDesign) -> ScanEachPermutation:
    """The screen for so few permutations that they would leave most of a panel's lanes empty."""
    return ScanEachPermutation(design, partial(CpuScanScreen.with_cases, Stripes(design)))


@dataclass(frozen=True, eq=False)
class CpuNullScreen:
    """Finds, in a tile, a superset of the SNP sets and permutations that reach the permutation's floor."""

    design: ScanDesign
    _panels: Memo[Words] = field(default_factory=Memo)

    @property
    def batch_size(self) -> int:
        """How many permutations go through a tile together."""
        return COLUMNS * min(max((1 << 16) // self.design.data.n_samples, 2), 4)

    @property
    def tile_shape(self) -> tuple[int, int]:
        cost = (self.design.data.n_samples + 3000) * 3 ** (self.design.order - 2)
        # In a smaller tile, counting the margins would rival counting the sets.
        side = max(3, round(math.sqrt(4e8 / cost) / PREFIX_BLOCK)) * PREFIX_BLOCK
        return side, side

    def _room_for_lists(self) -> Lists:
        """Room for the lists of a block of prefixes with one last SNP. Those of one set share no sample."""
        data, count = self.design.data, PREFIX_BLOCK * (3**self.design.order + 3)
        spans = word_spans(data.everyone)
        rows = np.empty(PREFIX_BLOCK * data.n_samples + count * len(spans) * ROW_STEP + SPARE_ROWS, np.uint32)
        return Lists(spans, rows, np.empty((count, len(spans) - 1, 2), np.int64))

    def candidates(
        self, tile: Tile, batch: range, cases: Words, floors: Floors
    ) -> Iterator[tuple[Sets, NDArray[np.int64]]]:
        """Batches of SNP sets, each with its row of `cases`: the packed labels of the permutations in `batch`."""
        design, data, cells = self.design, self.design.data, 3**self.design.order
        (prefixes, first_columns), lasts = design.space.prefixes(tile), design.space.last_snps(tile.columns)
        in_order = np.argsort(first_columns, kind="stable")
        prefixes, first_columns = prefixes[in_order], first_columns[in_order]
        panels, dtype = self._panels.get(batch, lambda: panels_of(cases)), total_type(data.n_cases)
        lists = self._room_for_lists()

        def margins_of(masks: Words) -> Margins:
            totals = aligned_zeros((len(masks), len(panels), masks.shape[1], STRIDE), dtype)
            margins = Margins(masks.ravel(), np.empty(masks.shape[:2], np.int32), totals)
            null_screen.count_margins(panels, lists, margins)
            return margins

        sides = margins_of(design.prefix_masks(prefixes)), margins_of(design.masks(lasts, first_rank=1))
        work = Work(
            np.zeros((2 * cells + 2, PREFIX_BLOCK), np.int32),
            np.empty((cells, CELL_FACTS, PREFIX_BLOCK), np.float32),
            np.empty((cells, 2, PREFIX_BLOCK), np.int32),
            aligned_zeros((cells, STRIDE), dtype),
        )
        chord, screen_name = chords(data.n_controls, data.n_cases), design.statistic.screen
        scale = (
            null_screen.whole_number_scale(data.n_samples, chord) if has_chord_bound(screen_name, design.order) else 0
        )
        kernel = null_screen.null_kernel(design.order, screen_name, design.has_missing, scale > 0)
        study, padded_floors = np.append(chord, np.float32(scale)), np.full(len(panels) * COLUMNS, 1e30, np.float32)
        lanes = -(-len(cases) // TOTALS_PER_VECTOR) * TOTALS_PER_VECTOR

        def screen(step: int, found: Sets) -> tuple[int, int]:
            padded_floors[: len(cases)] = floors()
            limits = Limits(study, padded_floors[:lanes], null_screen.scaled_floors(padded_floors, scale, cells))
            return kernel(panels, lists, *sides, first_columns, work, limits, step, found)

        for found in resume(screen, np.empty(((PREFIX_BLOCK + 2) * lanes, 3), np.int64)):
            real = found[found[:, 2] < len(cases)]
            yield np.column_stack([prefixes[real[:, 0]], lasts[real[:, 1]]]), real[:, 2]
