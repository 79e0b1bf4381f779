"""Screening tiles on the CPU."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import pack_bits
from episcan.engine.memo import Memo
from episcan.engine.space import Tile
from episcan.kernels.adder import COLUMNS
from episcan.kernels.bounds import INTERACTION
from episcan.kernels.lanes import FLOAT_LANES
from episcan.kernels.null_screen import PREFIX_BLOCK, count_margins, null_kernel
from episcan.kernels.packing import Words
from episcan.kernels.panels import STRIDE, Totals, aligned_zeros, empty_panels, fill_panel, total_type
from episcan.kernels.scan_screen import PREFIX_CELL_SIZE, list_prefixes, scan_kernel
from episcan.kernels.tables import Sets
from episcan.models.base import Floors
from episcan.models.design import ScanDesign
from episcan.models.stripes import resume, scan_tile_shape, snps_by_panel, stripe_panels

_CANDIDATES = 1 << 11
_GROUP_LISTS = 192
"""So many sample lists share each pass over a panel: enough to reuse it, few enough for their totals to stay cached."""


@dataclass(frozen=True, eq=False)
class CpuScanScreen:
    """Finds, in a tile, a superset of the SNP sets that reach the floors."""

    design: ScanDesign
    _stripes: Memo[tuple[Words, Totals]] = field(default_factory=Memo)

    @property
    def tile_shape(self) -> tuple[int, int]:
        return scan_tile_shape(self.design)

    def _stripe(self, columns: range) -> tuple[Words, Totals]:
        """The columns' panels and class totals."""
        design, data, panels = self.design, self.design.data, stripe_panels(self.design, columns)
        totals = aligned_zeros((len(panels), 2, 3, STRIDE), total_type(max(data.n_cases, data.n_controls)))
        for index, held in enumerate(snps_by_panel(design, columns)):
            ranked = np.take_along_axis(data.counts[held], design.ranking[held, None, 1:], axis=2)
            totals[index, :, : panels.shape[2], COLUMNS - len(held) : COLUMNS] = ranked.transpose(1, 2, 0)
        return panels, totals

    def candidates(self, tile: Tile, floors: Floors) -> Iterator[Sets]:
        design = self.design
        (prefixes, first_columns), lasts = design.space.prefixes(tile), design.space.last_snps(tile.columns)
        if design.order == 1:
            yield lasts[:, None]
            return
        panels, totals = self._stripes.get(tile.columns, lambda: self._stripe(tile.columns))
        masks = np.ascontiguousarray(design.prefix_masks(prefixes)[:, 1:])
        cells = np.empty((len(prefixes), 3 ** (design.order - 1), PREFIX_CELL_SIZE), np.float32)
        conditional = design.statistic.screen == INTERACTION
        lists = list_prefixes(panels, masks, pack_bits(design.data.classes), conditional, cells)
        group = _GROUP_LISTS // (2 * cells.shape[1])
        counts = aligned_zeros((group, 2 * masks.shape[1], panels.shape[2], STRIDE), totals.dtype)
        kernel = scan_kernel(design.order, design.statistic.screen)

        unused = -len(lasts) % COLUMNS

        def screen(step: int, found: Sets) -> tuple[int, int]:
            return kernel(panels, totals, *lists, cells, first_columns + unused, floors(), counts, step, found)

        for found in resume(screen, np.empty((_CANDIDATES + group * COLUMNS, 2), np.int64)):
            yield np.column_stack([prefixes[found[:, 0]], lasts[found[:, 1] - unused]])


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
        side = max(3, round(math.sqrt(2e8 / cost) / PREFIX_BLOCK)) * PREFIX_BLOCK
        return side, side

    @staticmethod
    def _transposed(cases: Words) -> Words:
        panels = empty_panels(len(cases), 1, cases.shape[1])
        for index, panel in enumerate(panels):
            fill_panel(cases[index * COLUMNS : (index + 1) * COLUMNS, None], 0, panel)
        return panels

    def candidates(
        self, tile: Tile, batch: range, cases: Words, floors: Floors
    ) -> Iterator[tuple[Sets, NDArray[np.int64]]]:
        """Batches of SNP sets, each with its row of `cases`: the packed labels of the permutations in `batch`."""
        design, data = self.design, self.design.data
        (prefixes, first_columns), lasts = design.space.prefixes(tile), design.space.last_snps(tile.columns)
        panels, dtype = self._panels.get(batch, lambda: self._transposed(cases)), total_type(data.n_cases)

        def with_margins(masks: Words) -> tuple[Words, NDArray[np.uint32], Totals]:
            sizes = np.empty(masks.shape[:2], np.uint32)
            totals = aligned_zeros((len(masks), len(panels), masks.shape[1], STRIDE), dtype)
            count_margins(panels, masks, data.n_samples, sizes, totals)
            return masks, sizes, totals

        sides = with_margins(design.prefix_masks(prefixes)), with_margins(design.masks(lasts, first_rank=1))
        counts = aligned_zeros((PREFIX_BLOCK, 3**design.order, STRIDE), dtype)
        kernel = null_kernel(design.order, design.statistic.screen)
        whole_vectors = np.full(-(-len(cases) // FLOAT_LANES) * FLOAT_LANES, np.inf, np.float32)

        def screen(step: int, found: Sets) -> tuple[int, int]:
            whole_vectors[: len(cases)] = floors()
            return kernel(
                panels, data.n_samples, data.n_cases, *sides, first_columns, whole_vectors, counts, step, found
            )

        for found in resume(screen, np.empty(((PREFIX_BLOCK + 2) * len(whole_vectors), 3), np.int64)):
            real = found[found[:, 2] < len(cases)]
            yield np.column_stack([prefixes[real[:, 0]], lasts[real[:, 1]]]), real[:, 2]
