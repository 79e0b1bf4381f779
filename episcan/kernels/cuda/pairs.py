"""The kernel that counts and screens pairs of SNPs.

A warp takes 16 or 32 row SNPs and 16 column SNPs. Each thread ends up with every counted cell of its 8 or 16 pairs in
its own registers, so threads share no memory and pass no barrier.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from episcan.kernels.bounds import (
    CHORD_SIZE,
    LaneTable,
    as_table,
    chord_bound,
    complete_cells,
    fill_chord,
    has_chord_bound,
    may_pass,
)
from episcan.kernels.cuda.layout import BLOCK_SNPS, FRAGMENT_WORDS, GROUP, TOTALS_WORDS
from episcan.kernels.cuda.ptx import OLDEST_TARGET, TENSOR_TARGET, WARP, Kernel
from episcan.kernels.jit import kernel as cpu_kernel
from episcan.kernels.lanes import FLOAT, INDEX, INT32, Lanes, Variable

THREADS = 256
NARROW_LIMIT = 1 << 15
"""While each class has fewer samples, a cell's controls and cases share a register."""

_COLUMN_WARPS = BLOCK_SNPS // GROUP
_ROW_WARPS = THREADS // WARP // _COLUMN_WARPS
_SIDE_PARAMETERS = ("fragments", "totals", "held", "size", "start", "step")
SCREEN_PARAMETERS = (
    *(f"{side}_{name}" for side in ("row", "column") for name in _SIDE_PARAMETERS),
    *("chords", "control_steps", "steps", "row_blocks", "band", "first_block"),
    *("floors", "counter", "found", "capacity"),
)
"""A side has `held` SNPs with padding, of which `size` count: those at the scan's places `start`, `start + step`...

Blocks are numbered through bands of `band` blocks of columns, which stay in the cache while the rows go by.
"""


@dataclass(frozen=True)
class Variant:
    screen: str
    planes: int
    """The two rare genotypes, and missing calls if the data has any."""
    wide: bool
    """Whether a class reaches NARROW_LIMIT."""
    tensor_cores: bool

    @property
    def row_groups(self) -> int:
        """Twice the rows need fewer loads for each count, where the counts leave registers for it."""
        return 2 if self.planes == 2 and not self.wide else 1

    @property
    def block_rows(self) -> int:
        return _ROW_WARPS * self.row_groups * GROUP


@cpu_kernel
def fill_chords(counts: NDArray[np.int64], out: NDArray[np.float32]) -> None:
    """Fill the flat `out` with the chord of each of `counts` [cell, class]."""
    for cell in range(len(counts)):
        fill_chord(float(counts[cell, 1]), float(counts[cell, 0] + counts[cell, 1]), out, cell * CHORD_SIZE)


class _Side:
    """The rows or the columns of a launch, as one warp sees them."""

    def __init__(self, kernel: Kernel, name: str, first: Lanes, planes: int) -> None:
        self._kernel, self._name, self._planes = kernel, name, planes
        self.first, self.size = first, kernel.number(f"{name}_size")
        self._earlier = kernel.register("ctaid.y") * kernel.number(f"{name}_held")

    def place(self, snp: Lanes) -> Lanes:
        return self._kernel.number(f"{self._name}_start") + snp * self._kernel.number(f"{self._name}_step")

    def totals(self, snp: Lanes, status: int) -> list[Lanes]:
        totals = self._kernel.array(f"{self._name}_totals")
        return (totals + (self._earlier + snp) * TOTALS_WORDS + status * 4).get_four()

    def load(self, group: int, step: Lanes, lane: Lanes) -> list[list[Lanes]]:
        """The words [plane][register] that thread `lane` holds of a fragment."""
        kernel, step_words = self._kernel, self._planes * FRAGMENT_WORDS
        first_step = ((self._earlier + self.first) / GROUP + group) * kernel.number("steps")
        at = kernel.array(f"{self._name}_fragments") + (first_step * step_words + lane * 4) + step * step_words
        return [(at + plane * FRAGMENT_WORDS).get_four() for plane in range(self._planes)]


class _PairScreen:
    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        blocks_at_once = 1 if variant.wide and variant.planes == 3 else 2
        self.kernel = kernel = Kernel(SCREEN_PARAMETERS, THREADS, blocks_at_once)
        kernel.has_small_counts = not variant.wide
        self.lane, warp = kernel.register("tid.x") & WARP - 1, kernel.register("tid.x") / WARP
        block, band = kernel.number("first_block") + kernel.register("ctaid.x"), kernel.number("band")
        line = block / band
        bands_before = line / kernel.number("row_blocks")
        row_block, column_block = (
            line - bands_before * kernel.number("row_blocks"),
            block - (line - bands_before) * band,
        )
        first_row = (row_block * _ROW_WARPS + warp / _COLUMN_WARPS) * (variant.row_groups * GROUP)
        self.rows = _Side(kernel, "row", first_row, variant.planes)
        first_column = column_block * BLOCK_SNPS + (warp & _COLUMN_WARPS - 1) * GROUP
        self.columns = _Side(kernel, "column", first_column, variant.planes)
        self.pairs = list(itertools.product(range(2 * variant.row_groups), range(4)))
        """A thread's pairs, as which of its rows and which of its columns."""
        self.cells = list(itertools.product(range(variant.planes), repeat=2))

    def snps(self, row: Lanes | int, column: Lanes | int) -> tuple[Lanes, Lanes]:
        """Where the matrix instruction leaves its results: rows 8 apart, and two neighbours in every 8 columns."""
        first_column = self.columns.first + (self.lane & 3) * 2
        return self.rows.first + (self.lane >> 2) + row * 8, first_column + (column >> 1) * 8 + (column & 1)

    def is_wanted(self, row: Lanes, column: Lanes, later: int = 0) -> ir.Value:
        """Whether both SNPs exist, and the row precedes this column or one of the `later` ones."""
        kernel, rows, columns = self.kernel, self.rows, self.columns
        exist = kernel.and_(kernel.is_below(row, rows.size), kernel.is_below(column, columns.size))
        return kernel.and_(exist, kernel.is_below(rows.place(row), columns.place(column + later)))

    def multiply(self, counts: dict[tuple[int, ...], Variable], step: Lanes) -> None:
        columns = self.columns.load(0, step, self.lane)
        for group in range(self.variant.row_groups):
            rows = self.rows.load(group, step, self.lane)
            for (p, q), half in itertools.product(self.cells, range(2)):
                four = [counts[2 * group + row, 2 * half + column, p, q] for row in (0, 1) for column in (0, 1)]
                sums = self.kernel.and_popcount(rows[p], columns[q][half::2], [count.get() for count in four])
                for count, total in zip(four, sums, strict=True):
                    count.set(total)

    def add_popcounts(self, counts: dict[tuple[int, ...], Variable], quarter: Lanes) -> None:
        """A quarter of `multiply` without the matrix instruction: a thread reads the words that others would hold."""
        step, holder = quarter >> 2, quarter & 3
        rows = [self.rows.load(group, step, self.lane & 28 | holder) for group in range(self.variant.row_groups)]
        columns = [self.columns.load(0, step, (self.lane & 3) * 8 + odd * 4 + holder) for odd in range(2)]
        for (row, column, p, q), count in counts.items():
            for left, right in zip(
                rows[row >> 1][p][row & 1 :: 2], columns[column & 1][q][column >> 1 :: 2], strict=True
            ):
                count.set(count.get() + self.kernel.popcount(left & right))

    def count(self) -> list[list[Lanes]]:
        """For each pair, its cells' controls and then their cases; or, if narrow, both in one word."""
        kernel, zero = self.kernel, self.kernel.lanes(0)
        counts = {(*pair, *cell): Variable(zero) for pair in self.pairs for cell in self.cells}
        add, parts = (self.multiply, 1) if self.variant.tensor_cores else (self.add_popcounts, 4)

        def add_steps(first: Lanes, stop: Lanes) -> list[list[Lanes]]:
            with kernel.counting(first * parts, stop * parts) as index:
                add(counts, index)
            return [[counts[*pair, *cell].get() for cell in self.cells] for pair in self.pairs]

        controls = add_steps(zero, kernel.number("control_steps"))
        for count in counts.values():
            count.set(zero if self.variant.wide else count.get() << 16)
        cases = add_steps(kernel.number("control_steps"), kernel.number("steps"))
        return [first + second for first, second in zip(controls, cases, strict=True)] if self.variant.wide else cases

    def table(self, words: list[Lanes], row: Lanes, column: Lanes) -> LaneTable:
        def class_cells(status: int) -> list[list[Lanes]]:
            def counted(p: int, b: int) -> Lanes:
                if (p - 1, b - 1) not in self.cells:
                    return self.kernel.lanes(0)
                cell = self.cells.index((p - 1, b - 1))
                if self.variant.wide:
                    return words[status * len(self.cells) + cell]
                return words[cell] & 0xFFFF if status else words[cell] >> 16

            margins = [total.as_float() for total in self.rows.totals(row, status)[:3]]
            missing = cgutils.bool_t(self.variant.planes == 3)
            return complete_cells(counted, margins, self.columns.totals(column, status).__getitem__, missing)

        return as_table(class_cells(0), class_cells(1), 2)

    def floor(self, index: int) -> Lanes:
        return (self.kernel.array("floors", FLOAT) + self.kernel.register("ctaid.y") * 3 + index).get()

    def passes_chord(self, words: list[Lanes], row: Lanes, column: Lanes) -> Lanes:
        chords = self.kernel.array("chords", FLOAT) + row * (3 * CHORD_SIZE)
        bound = chord_bound(self.table(words, row, column), lambda p, k: (chords + (p * CHORD_SIZE + k)).get())
        return bound.may_reach(self.floor(2))

    def passes(self, words: list[Lanes], row: Lanes, column: Lanes) -> Lanes:
        return may_pass(self.variant.screen, self.table(words, row, column), self.floor(0), self.floor(1))

    def record(self, row: Lanes, column: Lanes) -> None:
        """The counter goes on past a full buffer, which tells the host to try again with fewer blocks."""
        kernel = self.kernel
        ticket = kernel.scalar(kernel.array("counter", INDEX).take_ticket())
        with kernel.if_then(
            kernel.icmp_unsigned("<", ticket, kernel.zext(kernel.scalar(kernel.number("capacity")), INDEX))
        ):
            entry = kernel.array("found") + kernel.lanes(kernel.trunc(ticket, INT32)) * 3
            for index, value in enumerate((row, column, kernel.register("ctaid.y"))):
                (entry + index).set(value)

    def screen(self, counts: list[list[Lanes]]) -> None:
        """Every pair meets the cheapest bound in unrolled code, and the few that pass go through one loop."""
        kernel, size = self.kernel, len(counts[0])
        first_stage = self.passes_chord if has_chord_bound(self.variant.screen, 2) else self.passes
        flags = kernel.lanes(0)
        for index, (pair, words) in enumerate(zip(self.pairs, counts, strict=True)):
            flags |= first_stage(words, *self.snps(*pair)).widened(INT32) << index
        with kernel.if_then(kernel.is_below(0, flags), likely=False):
            # Registers cannot be chosen by a number that is known only at run time.
            kept = kernel.private_array(len(counts) * size)
            for index, word in enumerate(itertools.chain(*counts)):
                (kept + index).set(word)
            with kernel.each_bit(flags) as flagged:
                snps = self.snps(flagged >> 2, flagged & 3)
                passing = self.passes([(kept + flagged * size + cell).get() for cell in range(size)], *snps)
                with kernel.if_then(kernel.and_(self.is_wanted(*snps), kernel.scalar(passing))):
                    self.record(*snps)


def screen_ptx(variant: Variant) -> bytes:
    """The kernel that lists (row, column, labelling) for every pair that may reach `floors` [labelling, 3]."""
    writer = _PairScreen(variant)
    with writer.kernel.if_then(writer.is_wanted(writer.rows.first, writer.columns.first, later=GROUP - 1)):
        writer.screen(writer.count())
    return writer.kernel.finish(TENSOR_TARGET if variant.tensor_cores else OLDEST_TARGET)
