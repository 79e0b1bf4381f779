"""Runs a bound over the sets of a tile, for any classes of samples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from episcan.data.genotypes import MISSING
from episcan.engine.memo import Memo
from episcan.engine.space import Tile
from episcan.kernels.adder import COLUMNS
from episcan.kernels.bounds import cells_from_margins
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import Totals, aligned_zeros, panels_of
from episcan.kernels.row_lists import RowLists
from episcan.kernels.scan_screen import Bound, Facts, Prefixes, Singles, scan_kernel
from episcan.kernels.tables import Sets
from episcan.kernels.term_sums import FIRST_COLUMN, GROUP, PARENT, PLACE, PLANE_SIZE, PLANES, MissingCalls
from episcan.models.design import ScanDesign
from episcan.models.screen.classes import Classes
from episcan.models.screen.stripes import Stripes, resume
from episcan.models.screen.terms import Terms

# What the steps cost, counted in the rows that could be added in the same time.
_ROWS_A_SEGMENT = 20
_ROWS_A_PARENT = 60
_ROWS_A_TRANSPOSED_TERM = 90

_LEAST_COLUMNS_FOR_LD = 2 * COLUMNS
_MOST_MISSING_TO_LIST = 0.1


def _cost(lists: RowLists, terms: Integers | slice = slice(None)) -> int:
    """The rows that could be added in the time that some of the lists take."""
    costs = np.append(0, np.cumsum(lists.segments[: lists.starts[-1, -1], 1] + _ROWS_A_SEGMENT))
    return int((costs[lists.starts[terms, -1]] - costs[lists.starts[terms, 0]]).sum())


def _table_of_terms(terms: Terms, first_columns: Integers, planes: int) -> tuple[Integers, int]:
    """The table that `sum_terms` takes, and the room that the terms' sums need."""
    slots, n_slots = terms.slots(GROUP)
    table = np.empty((len(slots), 4), np.int64)
    table[:, PLACE], table[:, PLANES] = slots * (planes * PLANE_SIZE), planes
    table[:, PARENT] = np.where(terms.parents < 0, -1, table[terms.parents, PLACE])
    table[:, FIRST_COLUMN] = terms.least_of(first_columns)
    return table, n_slots * planes * PLANE_SIZE


def _missing_calls(terms: Terms, table: Integers, of_columns: RowLists, start: int) -> MissingCalls:
    """The sums of a panel's columns take a plane each from `start` on. One more takes the lanes that pad a group."""
    chosen, columns = terms.rare_genotypes, np.zeros((len(of_columns.totals), 4), np.int64)
    columns[:, PLACE] = start + np.arange(len(columns)) % COLUMNS * PLANE_SIZE
    columns[:, PLANES], columns[:, PARENT] = 1, -1
    places = np.append(table[chosen, PLACE] + 2 * PLANE_SIZE, np.full(2 * GROUP, start + COLUMNS * PLANE_SIZE))
    return MissingCalls(panels_of(terms.masks[terms.factors[chosen, 0]]), of_columns, columns, places)


def _described(terms: Terms, table: Integers, totals: Totals, first_columns: Integers) -> Prefixes:
    # NumPy is quickest along a long last axis, so the prefixes go there meanwhile.
    margins, count = totals.T.take(np.moveaxis(terms.of_prefix, 0, -1), axis=1), len(first_columns)
    cells = cells_from_margins(margins, range(1, terms.of_prefix.ndim)).reshape(2, -1, count).transpose(2, 0, 1).copy()
    new_terms = np.searchsorted(terms.first_prefixes, np.arange(0, count + GROUP, GROUP))
    places = table[:, PLACE].take(terms.of_prefix.reshape(count, -1))
    return Prefixes(places, cells, first_columns, terms.has_new_snp(), new_terms)


class KernelState(NamedTuple):
    """The arguments of `scan_kernel` that last for a whole tile."""

    panels: Words
    lists: RowLists
    terms: Integers
    prefixes: Prefixes
    missing: MissingCalls
    narrow: Totals
    sums: Totals


@dataclass(frozen=True, eq=False)
class PreparedTile:
    """A tile whose samples have been listed."""

    design: ScanDesign
    prefixes: Sets
    lasts: Integers
    terms: Terms
    state: KernelState

    def screen(
        self, bound: Bound, of_prefix: Singles, of_last: Singles, limits: Callable[[], Singles], batch: int
    ) -> Iterator[tuple[Integers, Integers]]:
        """Batches of about so many sets that `bound` lets pass, as numbers of prefixes and of last SNPs.

        The bound's facts are given as [prefix, fact] and [last SNP, fact].
        """
        unused = -len(self.lasts) % COLUMNS
        by_panel = np.zeros((len(self.state.panels), COLUMNS, of_last.shape[1]), np.float32)
        by_panel.reshape(unused + len(self.lasts), of_last.shape[1])[unused:] = of_last
        facts = Facts(of_prefix, by_panel.transpose(0, 2, 1).copy(), np.empty(len(self.state.sums), np.float32))
        kernel = scan_kernel(self.design.order, self.design.has_missing, bound)

        def screen(step: int, found: Sets) -> tuple[int, int]:
            known = limits()
            # Until there is a floor everything passes, so a short batch is best.
            return kernel(*self.state, facts, known, step, found if known[0] > 0 else found[: 2 * COLUMNS])

        for found in resume(screen, np.empty((batch + COLUMNS, 2), np.int64)):
            yield found[:, 0], found[:, 1] - unused


@dataclass(frozen=True, eq=False)
class TileCounter:
    """Sums the values of some classes of samples over the genotype cells of a scan's sets."""

    stripes: Stripes
    classes: Classes
    _missing_lists: Memo[tuple[RowLists | None, float]] = field(default_factory=Memo)

    def _list_missing(self, columns: range) -> tuple[RowLists | None, float]:
        """The lists of a stripe's missing calls, unless they are too many to be of use, and their cost for a panel."""
        design, masks = self.stripes.design, self.stripes[columns].missing
        calls = int(design.data.counts[design.space.last_snps(columns), :, MISSING].sum())
        if calls > _MOST_MISSING_TO_LIST * len(columns) * design.data.n_samples:
            return None, np.inf
        lists = self.classes.lists(masks, np.arange(len(masks)).reshape(-1, 1), np.full(len(masks), -1), calls)
        return lists, _cost(lists) * COLUMNS / len(masks)

    def _lists_to_transpose(self, tile: Tile, terms: Terms, lists: RowLists) -> RowLists | None:
        """The lists of the columns' missing calls, if summing them costs less than the third plane would."""
        design = self.stripes.design
        if design.order > 2 or not design.has_missing:
            return None
        chosen = terms.rare_genotypes
        saving = _cost(lists, chosen) - len(chosen) * _ROWS_A_TRANSPOSED_TERM
        if saving < COLUMNS * _ROWS_A_SEGMENT:
            return None
        missing, cost = self._missing_lists.get(tile.columns, lambda: self._list_missing(tile.columns))
        return missing if cost * -(-len(chosen) // COLUMNS) < saving else None

    def prepare(self, tile: Tile) -> PreparedTile:
        design, classes, panels = self.stripes.design, self.classes, self.stripes[tile.columns].panels
        prefixes, first_columns = design.space.prefixes(tile)
        terms = Terms.of(design, prefixes)
        if design.order == 2 and len(tile.columns) - first_columns[0] >= _LEAST_COLUMNS_FOR_LD:
            terms = terms.with_parents(_ROWS_A_PARENT + classes.count * _ROWS_A_SEGMENT)
        lists = classes.lists(terms.masks, terms.factors, terms.parents, int(terms.most_samples.sum()))
        first_columns = first_columns + -len(tile.columns) % COLUMNS
        table, size = _table_of_terms(terms, first_columns, panels.shape[1])

        missing = MissingCalls(panels[:0], lists, table, first_columns)
        if (of_columns := self._lists_to_transpose(tile, terms, lists)) is not None:
            missing, table[terms.rare_genotypes, PLANES] = _missing_calls(terms, table, of_columns, size), 2
            size += (COLUMNS + 1) * PLANE_SIZE
        sums = aligned_zeros((size,), classes.sum_type)
        narrow = sums if sums.itemsize == 2 else aligned_zeros((PLANE_SIZE,), np.int16)
        described = _described(terms, table, lists.totals.astype(sums.dtype), first_columns)
        state = KernelState(panels, lists, table, described, missing, narrow, sums)
        return PreparedTile(design, prefixes, design.space.last_snps(tile.columns), terms, state)
