"""The permutations' inner loop: one SNP set at a time against panels of 512 shuffled labels.

Shuffling leaves a set's pooled table as it is, so only cases are counted, and only in the cells where both the
prefix and the last SNP have a rare genotype.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.adder import COLUMNS, ROW_WORDS, STRIDE, TOTALS_PER_VECTOR, sum_rows
from episcan.kernels.bits import ONE, lowest_bit
from episcan.kernels.bounds import (
    CHORD_SIZE,
    SHARE,
    STEEPEST,
    cascade,
    cells_from_margins,
    chord_bound,
    has_chord_bound,
    may_pass,
)
from episcan.kernels.jit import bare_helper, bare_kernel
from episcan.kernels.lanes import FLOAT_LANES, INDEX, INT32, Lanes, Memory, forget_memory, loop, offsets_into
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import Totals
from episcan.kernels.row_lists import Rows, append_rows, padded

PREFIX_BLOCK = 16
"""This many prefixes meet each last SNP in turn, so that their margins stay in the cache."""
CELL_FACTS = 3
"""A pooled cell's size, its expected cases, and the weight of their squared excess."""
_HALF_WORDS = ir.VectorType(ir.IntType(16), TOTALS_PER_VECTOR)

Singles = NDArray[np.float32]


class Lists(NamedTuple):
    """Room for lists of samples. Each has a part for each of the `spans` of words."""

    spans: Integers
    rows: Rows
    parts: Integers
    """[list, span, 2]: the start of a part in `rows`, and its size."""


class Margins(NamedTuple):
    """The prefixes' cells, or the last SNPs' rare genotypes, with the missing calls last."""

    masks: Words
    """Flat [item, mask, word]."""
    sizes: NDArray[np.int32]
    """[item, mask]"""
    cases: Totals
    """[item, panel, mask, STRIDE]"""


class Work(NamedTuple):
    """What the kernel works out for a block of prefixes."""

    sizes: NDArray[np.int32]
    """[term of the set, prefix]"""
    facts: Singles
    """[cell, CELL_FACTS, prefix]"""
    scales: NDArray[np.int32]
    """[cell, 2, prefix]: a factor and an offset that turn a cell's cases into its standardised excess."""
    cases: Totals
    """[list, STRIDE], for one prefix."""


class Limits(NamedTuple):
    study: Singles
    """The chord of the whole study, and then the scale of the whole numbers in `Work.scales`."""
    floors: Singles
    scaled_floors: NDArray[np.uint16]


def whole_number_scale(n_samples: int, chord: Singles) -> float:
    """The largest scale at which a standardised excess fits in 16 bits, or 0 if its square would be too coarse."""
    share, steepest = float(chord[SHARE]), float(chord[STEEPEST])
    scale = (32_760 / max(share, 1 - share) - n_samples) / (steepest * n_samples) ** 0.5
    return scale if scale > 330 else 0.0


def scaled_floors(floors: Singles, scale: float, cells: int) -> NDArray[np.uint16]:
    """Floors for a sum of squares over 2**16, less what rounding each offset and each square can lose."""
    roots = np.maximum(np.sqrt(np.maximum(floors, 0), dtype=np.float64) * scale - 2 * cells**0.5, 0)
    return np.clip(roots**2 / (1 << 16) - cells, 0, (1 << 16) - 1).astype(np.uint16)


@bare_helper
def _list_shared(left: Words, left_at: int, right: Words, right_at: int, lists: Lists, entry: int, start: int) -> Any:
    """List, as number `entry`, the samples that two masks share. Returns their number and the next start."""
    members = 0
    for span in range(len(lists.spans) - 1):
        size = append_rows(
            left, left_at, right, right_at, (lists.spans[span], lists.spans[span + 1]), lists.rows, start
        )
        lists.parts[np.uint64(entry), span, 0], lists.parts[np.uint64(entry), span, 1] = start, size
        members, start = members + size, start + padded(size)
    return members, start


@bare_helper
def _count_cases(panels: Words, panel: int, lists: Lists, chosen: Any, out: Totals, out_at: int) -> None:
    """Total a panel over some lists, given by the first and their number, into out[out_at:] as [list, STRIDE]."""
    matrix_at = panel * panels.shape[2] * ROW_WORDS
    for span in range(len(lists.spans) - 1):
        for entry in range(chosen[1]):
            own = np.uint64(chosen[0] + entry)
            start, size = lists.parts[own, span, 0], lists.parts[own, span, 1]
            if span == 0 or size:
                sum_rows((panels, lists.rows, out), (matrix_at, start, out_at + entry * STRIDE), size, span > 0)


@bare_kernel
def count_margins(panels: Words, lists: Lists, margins: Margins) -> None:
    """Fill the sizes and the cases of `margins` from its masks."""
    (items, count), words = margins.sizes.shape, lists.spans[len(lists.spans) - 1]
    for item in range(items):
        start = 0
        for entry in range(count):
            at = (item * count + entry) * words
            margins.sizes[item, entry], start = _list_shared(margins.masks, at, margins.masks, at, lists, entry, start)
        for panel in range(len(panels)):
            out_at = (item * len(panels) + panel) * count * STRIDE
            _count_cases(panels, panel, lists, (0, count), margins.cases, out_at)


def _cells(order: int, has_missing: bool, shared: Any, of_prefix: Any, of_last: Any) -> list[Lanes]:
    """A set's cells, from functions that give the counts of its lists and of its two margins by number."""
    cells, planes = 3 ** (order - 1), 2 + has_missing
    rare = np.array([shared(entry) for entry in range((cells - 1 + has_missing) * planes)]).reshape(-1, planes)
    commonest = np.subtract.reduce([np.array([of_last(plane) for plane in range(planes)]), *rare])
    table = np.column_stack([[of_prefix(cell) for cell in range(cells)], [commonest, *rare[: cells - 1]]])
    return list(cells_from_margins(table, [1]).flat)


def _describe_cells(order: int, has_missing: bool) -> Any:
    lists = (3 ** (order - 1) - 1 + has_missing) * (2 + has_missing)

    @intrinsic
    def describe_cells(_: Any, arrays: Any, offsets: Any) -> Any:
        """Fill the facts and the scales of a block's cells, with a prefix in each lane."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            sizes, of_last, study, facts, scales = Memory.each_of(context, builder, signature, args)
            share, steepest, scale = ((study + k).splat(PREFIX_BLOCK) for k in (SHARE, STEEPEST, CHORD_SIZE))

            def row(number: int) -> Lanes:
                return (sizes + number * PREFIX_BLOCK).vector(PREFIX_BLOCK)

            def truncated(lanes: Lanes) -> Lanes:
                return Lanes(builder, builder.fptosi(lanes.value, ir.VectorType(INT32, PREFIX_BLOCK)))

            pooled = _cells(
                order, has_missing, row, lambda k: row(lists + k), lambda k: (of_last + k).splat(PREFIX_BLOCK)
            )
            for cell, size in enumerate(lanes.as_float() for lanes in pooled):
                weight = steepest.roughly_over(size.maximum(1))
                for index, fact in enumerate((size, size * share, weight)):
                    fact.store((facts + (cell * CELL_FACTS + index) * PREFIX_BLOCK).pointer)
                factor = truncated(weight.sqrt() * scale + 1)
                for index, whole in enumerate((factor, truncated(factor.as_float() * size * share))):
                    # Both halves of a word hold it, since a whole word is loaded into every lane at no cost.
                    ((whole & 0xFFFF) * 0x10001).store((scales + (cell * 2 + index) * PREFIX_BLOCK).pointer)

        return types.void(arrays, offsets_into(arrays)), emit

    return describe_cells


def _lane_screens(order: int, screen: str, has_missing: bool) -> tuple[Any, Any]:
    def cases(width: int, *sides: Memory) -> list[Lanes]:
        shared, of_prefix, of_last = (lambda k, side=side: (side + k * STRIDE).vector(width) for side in sides)
        return _cells(order, has_missing, shared, of_prefix, of_last)

    @intrinsic
    def screen_whole_numbers(_: Any, arrays: Any, offsets: Any) -> Any:
        """The quadratic bound in 16 bits, for a whole panel. Each bit of the result flags TOTALS_PER_VECTOR lanes."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            *sides, scales, floors = Memory.each_of(context, builder, signature, args)
            words = ((scales + k * PREFIX_BLOCK).splat(TOTALS_PER_VECTOR // 2) for k in range(2 * 3**order))
            halves = [Lanes(builder, builder.bitcast(both.value, _HALF_WORDS)) for both in words]
            flags = Memory(builder, cgutils.alloca_once(builder, INT32, size=COLUMNS // TOTALS_PER_VECTOR))
            forget_memory(builder)  # or they would be loaded again for each vector
            with loop(builder, INDEX(0), INDEX(COLUMNS // TOTALS_PER_VECTOR), 1) as number:
                at, squares = builder.mul(number, INDEX(TOTALS_PER_VECTOR)), []
                for cell, count in enumerate(cases(TOTALS_PER_VECTOR, *(side + at for side in sides))):
                    excess = (count * halves[2 * cell] - halves[2 * cell + 1]).widened(INT32, is_signed=True)
                    squares.append(Lanes(builder, builder.trunc((excess * excess >> 16).value, count.value.type)))
                while squares[1:]:
                    squares = [*squares[2:], squares[0].call("llvm.uadd.sat.v32i16", squares[1].value)]
                reaches = builder.icmp_unsigned(">=", squares[0].value, (floors + at).vector(TOTALS_PER_VECTOR).value)
                builder.store(builder.bitcast(reaches, INT32), (flags + number).pointer)
            masks = flags.vector(COLUMNS // TOTALS_PER_VECTOR)
            return Lanes(builder, builder.icmp_unsigned("!=", masks.value, masks.like(0).value)).as_mask()

        return types.uint64(arrays, offsets_into(arrays)), emit

    @intrinsic
    def screen_lanes(_: Any, arrays: Any, offsets: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            *sides, facts, study, floors = Memory.each_of(context, builder, signature, args)
            counts, floor = [count.as_float() for count in cases(FLOAT_LANES, *sides)], floors.vector(FLOAT_LANES)

            def fact(cell: int, index: int) -> Lanes:
                return (facts + (cell * CELL_FACTS + index) * PREFIX_BLOCK).splat(FLOAT_LANES)

            def table() -> Any:
                cells = [(fact(cell, 0) - count, count) for cell, count in enumerate(counts)]
                return np.array(cells).reshape((3,) * order + (2,))

            def quadratic_bound() -> Lanes:
                excesses = [count - fact(cell, 1) for cell, count in enumerate(counts)]
                terms = [excess * fact(cell, 2) * excess for cell, excess in enumerate(excesses)]
                return sum(terms[1:], terms[0])

            stages = [
                lambda: quadratic_bound().may_reach(floor),
                lambda: chord_bound(table(), lambda _, k: (study + k).splat(FLOAT_LANES)).may_reach(floor),
                lambda: may_pass(screen, table(), floor, floor),
            ]
            return cascade(builder, stages if has_chord_bound(screen, order) else stages[2:])

        return types.uint64(arrays, offsets_into(arrays)), emit

    return screen_whole_numbers, screen_lanes


@functools.cache
def null_kernel(order: int, screen: str, has_missing: bool, in_whole_numbers: bool) -> Callable[..., tuple[int, int]]:
    """The kernel that screens sets of `order` SNPs against shuffled labels, perhaps starting in 16-bit numbers."""
    describe_cells = _describe_cells(order, has_missing)
    screen_whole_numbers, screen_lanes = _lane_screens(order, screen, has_missing)
    cells, planes = 3 ** (order - 1) + has_missing, 2 + has_missing
    n_lists = (cells - 1) * planes

    def screen_labels(
        panels: Words,
        lists: Lists,
        prefixes: Margins,
        lasts: Margins,
        first_columns: Integers,
        work: Work,
        limits: Limits,
        step: int,
        found: Integers,
    ) -> tuple[int, int]:
        """Put (prefix, column, permutation) candidates in `found`. Returns their number, and where to resume or -1.

        The prefixes must be in order of their `first_columns`.
        """
        columns, words, n_found = len(lasts.sizes), lists.spans[len(lists.spans) - 1], 0
        sides = work.cases, prefixes.cases, lasts.cases
        for at in range(step, (len(first_columns) + PREFIX_BLOCK - 1) // PREFIX_BLOCK * columns):
            if n_found + PREFIX_BLOCK * len(limits.floors) > len(found):
                return n_found, at
            first, column, size, start = at // columns * PREFIX_BLOCK, at % columns, 0, 0
            while size < PREFIX_BLOCK and first + size < len(first_columns) and first_columns[first + size] <= column:
                for entry in range(n_lists):
                    prefix_at = ((first + size) * cells + 1 + entry // planes) * words
                    last_at = (column * planes + entry % planes) * words
                    work.sizes[entry, size], start = _list_shared(
                        prefixes.masks, prefix_at, lasts.masks, last_at, lists, size * n_lists + entry, start
                    )
                for cell in range(cells):
                    work.sizes[n_lists + cell, size] = prefixes.sizes[first + size, cell]
                size += 1
            if size == 0:
                continue
            describe_cells(
                (work.sizes, lasts.sizes, limits.study, work.facts, work.scales), (0, column * planes, 0, 0, 0)
            )
            for panel in range(len(panels)):
                last_at, left = (column * len(panels) + panel) * planes * STRIDE, panel * COLUMNS
                for member in range(size):
                    _count_cases(panels, panel, lists, (member * n_lists, n_lists), work.cases, 0)
                    prefix_at = ((first + member) * len(panels) + panel) * cells * STRIDE
                    runs = np.uint64((1 << COLUMNS // TOTALS_PER_VECTOR) - 1)
                    if in_whole_numbers:
                        runs = screen_whole_numbers(
                            sides + (work.scales, limits.scaled_floors),  # noqa: RUF005
                            (0, prefix_at, last_at, member, left),
                        )
                    while runs:
                        run, runs = lowest_bit(runs) * TOTALS_PER_VECTOR, runs & (runs - ONE)
                        if left + run >= len(limits.floors):
                            break
                        for lane in range(run, run + TOTALS_PER_VECTOR, FLOAT_LANES):
                            flags = screen_lanes(
                                sides + (work.facts, limits.study, limits.floors),  # noqa: RUF005
                                (lane, prefix_at + lane, last_at + lane, member, 0, left + lane),
                            )
                            while flags:
                                found[n_found, 0], found[n_found, 1] = first + member, column
                                found[n_found, 2] = left + lane + lowest_bit(flags)
                                n_found, flags = n_found + 1, flags & (flags - ONE)
        return n_found, -1

    return bare_kernel(screen_labels, variant=f"{order}_{screen}_{has_missing}_{in_whole_numbers}")
