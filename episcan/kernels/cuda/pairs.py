"""The kernel that counts and screens pairs of SNPs.

A block of threads takes up to 64 row SNPs and 64 column SNPs, and each of its warps a part of those. Each thread ends
up with every counted cell of its pairs in its own registers, so it screens them alone.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import sub

from llvmlite import ir

from episcan.kernels.bounds import (
    CHORD_SIZE,
    LaneTable,
    as_table,
    has_chord_bound,
    may_pass,
    quadratic_bound,
)
from episcan.kernels.cuda.layout import FRAGMENT_WORDS, GROUP, HALF_STEP_WORDS, TOTALS_WORDS, word_in_fragments
from episcan.kernels.cuda.ptx import OLDEST_TARGET, TENSOR_TARGET, WARP, Kernel, Place
from episcan.kernels.lanes import FLOAT, INDEX, INT32, Lanes, Variable

NARROW_LIMIT = 1 << 15
"""While each class has fewer samples, a cell's controls and cases share a register."""

_FRAGMENT_BYTES = 4 * FRAGMENT_WORDS
_STAGES = 4
"""How many steps of a block's SNPs its shared memory holds. It must be a power of two."""
_SIDE_PARAMETERS = ("fragments", "totals", "held", "size", "start", "step")
SCREEN_PARAMETERS = (
    *(f"{side}_{name}" for side in ("row", "column") for name in _SIDE_PARAMETERS),
    *("chords", "control_steps", "steps", "row_blocks", "band", "first_block"),
    *("floors", "counter", "found", "capacity"),
)
"""A side has `held` SNPs with padding, of which `size` count: those at the scan's places `start`, `start + step`...

Blocks are numbered through bands of `band` blocks of columns, which stay in the cache while the rows go by.
"""


Counts = dict[tuple[int, ...], Variable]
"""A thread's running counts, by its row, its column, the row's plane and the column's plane."""


@dataclass(frozen=True)
class BlockShape:
    """How a block of threads divides its pairs. A warp takes `row_groups` groups of rows and one group of columns."""

    row_groups: int
    row_warps: int
    column_warps: int
    blocks_at_once: int
    """How many blocks share the registers of a multiprocessor."""

    @property
    def rows(self) -> int:
        return self.row_warps * self.row_groups * GROUP

    @property
    def columns(self) -> int:
        return self.column_warps * GROUP

    @property
    def threads(self) -> int:
        return self.row_warps * self.column_warps * WARP


@dataclass(frozen=True)
class Variant:
    screen: str
    planes: int
    """The two rare genotypes, and missing calls if the data has any."""
    wide: bool
    """Whether a class reaches NARROW_LIMIT."""
    tensor_cores: bool

    @property
    def block(self) -> BlockShape:
        """Twice the rows need fewer loads for each count, where the counts leave registers for it."""
        row_groups = 2 if self.planes == 2 and not self.wide else 1
        return BlockShape(row_groups, 2, 4, 1 if self.wide and self.planes == 3 else 2)


class _Side:
    """The rows or the columns of a launch, as one warp sees them."""

    def __init__(self, kernel: Kernel, name: str, block_first: Lanes, group: Lanes, planes: int) -> None:
        """The block's SNPs start at `block_first`, and the warp's at the block's `group`."""
        self._kernel, self._name, self._planes = kernel, name, planes
        self.block_first, self.group, self.first = block_first, group, block_first + group * GROUP
        self.size = kernel.number(f"{name}_size")
        self._earlier = kernel.register("ctaid.y") * kernel.number(f"{name}_held")

    def place(self, snp: Lanes) -> Lanes:
        return self._kernel.number(f"{self._name}_start") + snp * self._kernel.number(f"{self._name}_step")

    def totals(self, snp: Lanes, status: int) -> list[Lanes]:
        totals = self._kernel.array(f"{self._name}_totals")
        return (totals + (self._earlier + snp) * TOTALS_WORDS + status * 4).get_words(4)

    def fragments(self, snp: Lanes) -> Place:
        """The first fragment of the group that holds `snp`."""
        group_words = self._kernel.number("steps") * (self._planes * FRAGMENT_WORDS)
        return self._kernel.array(f"{self._name}_fragments") + (self._earlier + snp) / GROUP * group_words

    def quarter_step(self, snp: Lanes, quarter: Lanes, plane: int) -> list[Lanes]:
        """A SNP's two words in one plane and quarter of a step."""
        first_word = self.fragments(snp) + (snp & GROUP - 1) * HALF_STEP_WORDS
        return (first_word + word_in_fragments(quarter * 2, self._planes) + plane * FRAGMENT_WORDS).get_words(2)


class _SharedFragments:
    """Brings a block's fragments into shared memory, some steps ahead of the warps that multiply them.

    Shared memory holds a ring of stages. A stage is one step [group, plane], with the groups of rows first.
    """

    def __init__(self, kernel: Kernel, variant: Variant, rows: _Side, columns: _Side) -> None:
        self._kernel, self._planes, block = kernel, variant.planes, variant.block
        lane, warp = kernel.register("tid.x") & WARP - 1, kernel.register("tid.x") / WARP
        row_groups, self._groups = block.rows // GROUP, (block.rows + block.columns) // GROUP
        self._group_bytes = variant.planes * _FRAGMENT_BYTES
        start = kernel.shared_memory(_STAGES * self._groups * self._group_bytes)
        self._copies = []
        for first in range(0, self._groups, block.threads // WARP):
            group = warp + first
            source = columns.fragments(columns.block_first + (group - row_groups) * GROUP).unless(
                kernel.is_below(group, row_groups), rows.fragments(rows.block_first + group * GROUP)
            )
            self._copies.append((group, start + group * self._group_bytes + lane * 16, source + lane * 4))
        self._rows = start + rows.group * self._group_bytes + lane * 16
        # The second operand needs a SNP's two halves in neighbouring registers, and the first needs them two apart.
        swapped = lane & 7 | (lane & 8) << 1 | (lane & 16) >> 1
        self._columns = start + (columns.group + row_groups) * self._group_bytes + swapped * 16
        for step in range(_STAGES - 1):
            self._request(kernel.lanes(step))

    def _stage(self, step: Lanes) -> Lanes:
        return (step & _STAGES - 1) * (self._groups * self._group_bytes)

    def _request(self, step: Lanes) -> None:
        kernel = self._kernel
        for group, target, source in self._copies:
            exists = kernel.and_(kernel.is_below(step, kernel.number("steps")), kernel.is_below(group, self._groups))
            for plane in range(self._planes):
                words = source + step * (self._planes * FRAGMENT_WORDS) + plane * FRAGMENT_WORDS
                kernel.start_copy(target + self._stage(step) + plane * _FRAGMENT_BYTES, words, exists)
        kernel.commit_copies()

    def advance(self, step: Lanes) -> None:
        """Wait for `step`. Every warp has then finished the step before it, whose stage can be filled again."""
        self._kernel.await_copies(unfinished=_STAGES - 2)
        self._request(step + (_STAGES - 1))

    def rows(self, step: Lanes, group: int, plane: int) -> list[Lanes]:
        offset = group * self._group_bytes + plane * _FRAGMENT_BYTES
        return self._kernel.load_matrices(self._rows + self._stage(step) + offset)

    def columns(self, step: Lanes, plane: int) -> list[Lanes]:
        return self._kernel.load_matrices(self._columns + self._stage(step) + plane * _FRAGMENT_BYTES)


def _share_words(controls: list[Lanes], cases: list[Lanes]) -> list[Lanes]:
    """Counts of controls in the upper halves of words, and of cases in the lower halves."""
    return [(upper << 16) + lower for upper, lower in zip(controls, cases, strict=True)]


def _complete(counted: list[Lanes], row_totals: list[Lanes], column_totals: list[Lanes], planes: int) -> list[Lanes]:
    """The nine cells of called genotypes, from the `counted` cells [row's plane, column's plane] and the totals."""
    rare = [counted[first : first + planes] for first in range(0, len(counted), planes)]
    commonest = [reduce(sub, (row[plane] for row in rare), column_totals[1 + plane]) for plane in range(planes)]
    rows = zip([commonest, *rare[:2]], row_totals[:3], strict=True)
    return [cell for row, total in rows for cell in (reduce(sub, row, total), *row[:2])]


class _PairScreen:
    def __init__(self, variant: Variant) -> None:
        self.variant, block = variant, variant.block
        self.kernel = kernel = Kernel(SCREEN_PARAMETERS, block.threads, block.blocks_at_once)
        kernel.has_small_counts = not variant.wide
        self.lane, warp = kernel.register("tid.x") & WARP - 1, kernel.register("tid.x") / WARP
        number, band = kernel.number("first_block") + kernel.register("ctaid.x"), kernel.number("band")
        line = number / band
        bands_before = line / kernel.number("row_blocks")
        first_row = (line - bands_before * kernel.number("row_blocks")) * block.rows
        first_column = (number - (line - bands_before) * band) * block.columns
        self.rows = _Side(kernel, "row", first_row, warp / block.column_warps * block.row_groups, variant.planes)
        self.columns = _Side(kernel, "column", first_column, warp & block.column_warps - 1, variant.planes)
        self.pairs = list(itertools.product(range(2 * block.row_groups), range(4)))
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

    def multiply(self, shared: _SharedFragments, counts: Counts, step: Lanes) -> None:
        shared.advance(step)
        planes = range(self.variant.planes)
        columns = [shared.columns(step, q) for q in planes]
        for group, p in itertools.product(range(self.variant.block.row_groups), planes):
            rows = shared.rows(step, group, p)
            for q, half in itertools.product(planes, range(2)):
                four = [counts[2 * group + row, 2 * half + column, p, q] for row in (0, 1) for column in (0, 1)]
                eight_columns = columns[q][2 * half : 2 * half + 2]
                sums = self.kernel.and_popcount(rows, eight_columns, [count.get() for count in four])
                for count, total in zip(four, sums, strict=True):
                    count.set(total)

    def add_popcounts(self, counts: Counts, quarter: Lanes) -> None:
        """A quarter of a step of `multiply`, for cards without the matrix instruction."""
        for (row, column, p, q), count in counts.items():
            row_snp, column_snp = self.snps(row, column)
            words = self.rows.quarter_step(row_snp, quarter, p), self.columns.quarter_step(column_snp, quarter, q)
            for left, right in zip(*words, strict=True):
                count.set(count.get() + self.kernel.popcount(left & right))

    def count(self) -> list[list[Lanes]]:
        """For each pair, its cells' controls and then their cases; or, if narrow, both in one word."""
        kernel, zero = self.kernel, self.kernel.lanes(0)
        counts: Counts = {(*pair, *cell): Variable(zero) for pair in self.pairs for cell in self.cells}
        add: Callable[[Counts, Lanes], None] = self.add_popcounts
        parts = 4
        if self.variant.tensor_cores:
            add, parts = partial(self.multiply, _SharedFragments(kernel, self.variant, self.rows, self.columns)), 1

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
        planes, size = self.variant.planes, len(self.cells)
        row_totals = [self.rows.totals(row, status) for status in (0, 1)]
        column_totals = [self.columns.totals(column, status) for status in (0, 1)]
        if self.variant.wide:
            controls = _complete(words[:size], row_totals[0], column_totals[0], planes)
            cases = _complete(words[size:], row_totals[1], column_totals[1], planes)
        else:
            # No cell is negative, so one subtraction serves both halves of a word.
            both = _complete(words, _share_words(*row_totals), _share_words(*column_totals), planes)
            controls, cases = [cell >> 16 for cell in both], [cell & 0xFFFF for cell in both]
        return as_table([cell.as_float() for cell in controls], [cell.as_float() for cell in cases], 2)

    def floor(self, index: int) -> Lanes:
        return (self.kernel.array("floors", FLOAT) + self.kernel.register("ctaid.y") * 3 + index).get()

    def passes_quadratic(self, words: list[Lanes], row: Lanes, column: Lanes) -> Lanes:
        chords = self.kernel.array("chords", FLOAT) + row * (3 * CHORD_SIZE)
        bound = quadratic_bound(self.table(words, row, column), lambda p, k: (chords + (p * CHORD_SIZE + k)).get())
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
        first_stage = self.passes_quadratic if has_chord_bound(self.variant.screen, 2) else self.passes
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
    corner = writer.rows.block_first, writer.columns.block_first
    with writer.kernel.if_then(writer.is_wanted(*corner, later=variant.block.columns - 1)):
        writer.screen(writer.count())
    return writer.kernel.finish(TENSOR_TARGET if variant.tensor_cores else OLDEST_TARGET)
