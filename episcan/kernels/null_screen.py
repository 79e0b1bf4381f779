"""The permutations' inner loop: one SNP set at a time against panels of 512 shuffled labels.

Shuffling leaves a set's pooled table as it is, so only cases are counted, and only in the cells where both the
prefix and the last SNP have a rare genotype.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.adder import COLUMNS
from episcan.kernels.bits import ONE, lowest_bit
from episcan.kernels.bounds import (
    CHORD_SIZE,
    as_table,
    cascade,
    chord_bound,
    complete_cells,
    fill_chord,
    has_chord_bound,
    may_pass,
)
from episcan.kernels.jit import kernel
from episcan.kernels.lanes import FLOAT_LANES, INDEX, Lanes, Memory
from episcan.kernels.packing import Words
from episcan.kernels.panels import STRIDE, Totals, append_list, count_lists, list_capacity

PREFIX_BLOCK = 16
"""This many prefixes meet each last SNP in turn, so that their margins stay in the cache."""

_CELL_FACTS = 3
"""A pooled cell's size, its expected cases, and the weight of their squared excess."""


@kernel
def count_margins(panels: Words, masks: Words, samples: int, sizes: NDArray[np.uint32], out: Totals) -> None:
    """Count the samples of each of `masks` [item, mask, word], and their cases `out` [item, panel, mask, STRIDE]."""
    items, lists, words = masks.shape
    flat = masks.reshape(-1)
    listed = np.empty(list_capacity(panels, lists, samples), np.uint16)
    bounds = np.zeros(lists * panels.shape[1] + 1, np.int64)
    for item in range(items):
        for index in range(lists):
            at = (item * lists + index) * words
            sizes[item, index] = append_list(panels, flat, at, flat, at, words, index, bounds, listed)
        for panel in range(len(panels)):
            count_lists(panels, panel, listed, bounds, 0, lists, 1, out, (item * len(panels) + panel) * lists * STRIDE)


def _cells(
    order: int, counted: Memory, prefix: Memory, last: Memory, planes: Any, stride: int, width: int
) -> list[Lanes]:
    builder = counted.builder
    rows = complete_cells(
        lambda p, b: (counted + builder.mul(planes, INDEX((p - 1) * stride)) + (b - 1) * stride).vector(width),
        [(prefix + p * stride).vector(width).as_float() for p in range(3 ** (order - 1))],
        lambda b: (last + (b - 1) * stride).vector(width),
        builder.icmp_signed("==", planes, INDEX(3)),
    )
    return [cell for row in rows for cell in row]


def _intrinsics(order: int, screen: str) -> tuple[Any, Any]:
    def places(context: Any, builder: Any, signature: Any, args: Any) -> list[Memory]:
        """The arguments are `planes`, then pairs of an array and an offset."""
        return [Memory.of(context, builder, signature.args[k], args[k]) + args[k + 1] for k in range(1, len(args), 2)]

    index = types.intp

    @intrinsic
    def pool(_: Any, planes: Any, rare: Any, a: Any, prefix: Any, b: Any, last: Any, c: Any, facts: Any, d: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            counted, prefix_sizes, last_sizes, out = places(context, builder, signature, args)
            for cell, size in enumerate(_cells(order, counted, prefix_sizes, last_sizes, args[0], 1, 1)):
                size.store((out + (CHORD_SIZE + cell * _CELL_FACTS)).pointer)

        return types.void(index, rare, index, prefix, index, last, index, facts, index), emit

    @intrinsic
    def screen_lanes(
        _: Any,
        planes: Any,
        rare: Any,
        a: Any,
        prefix: Any,
        b: Any,
        last: Any,
        c: Any,
        facts: Any,
        d: Any,
        floors: Any,
        e: Any,
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            counted, prefix_cases, last_cases, known, limits = places(context, builder, signature, args)

            def fact(cell: int, which: int) -> Lanes:
                return (known + (CHORD_SIZE + cell * _CELL_FACTS + which)).splat(FLOAT_LANES)

            def cases() -> list[Lanes]:
                return _cells(order, counted, prefix_cases, last_cases, args[0], STRIDE, FLOAT_LANES)

            def table() -> Any:
                shuffled = cases()
                return as_table([fact(cell, 0) - count for cell, count in enumerate(shuffled)], shuffled, order)

            def floor() -> Lanes:
                return limits.vector(FLOAT_LANES)

            def quadratic_bound() -> Lanes:
                excesses = [count - fact(cell, 1) for cell, count in enumerate(cases())]
                terms = [excess * fact(cell, 2) * excess for cell, excess in enumerate(excesses)]
                return sum(terms[1:], terms[0])

            def chord(_: int, which: int) -> Lanes:
                return (known + which).splat(FLOAT_LANES)

            stages = [
                lambda: quadratic_bound().may_reach(floor()),
                lambda: chord_bound(table(), chord).may_reach(floor()),
                lambda: may_pass(screen, table(), floor(), floor()),
            ]
            return cascade(builder, stages if has_chord_bound(screen, order) else stages[2:])

        return types.uint64(index, rare, index, prefix, index, last, index, facts, index, floors, index), emit

    return pool, screen_lanes


@functools.cache
def null_kernel(order: int, screen: str) -> Callable[..., tuple[int, int]]:
    """The kernel that screens sets of `order` SNPs against shuffled labels."""
    pool, screen_lanes = _intrinsics(order, screen)
    cells = 3**order
    n_facts = CHORD_SIZE + cells * _CELL_FACTS

    def screen_labels(
        panels: Words,
        samples: int,
        cases: int,
        prefixes: tuple[Words, NDArray[np.uint32], Totals],
        lasts: tuple[Words, NDArray[np.uint32], Totals],
        first_columns: NDArray[np.int64],
        floors: NDArray[np.float32],
        counts: Totals,
        step: int,
        found: NDArray[np.int64],
    ) -> tuple[int, int]:
        """Put (prefix, column, permutation) candidates in `found`. Returns their number, and where to resume or -1.

        `prefixes` and `lasts` are masks with what `count_margins` makes of them.
        """
        prefix_masks, prefix_sizes, prefix_cases = prefixes
        last_masks, last_sizes, last_cases = lasts
        (n_prefixes, prefix_cells, words), (columns, planes, _) = prefix_masks.shape, last_masks.shape
        flat_prefixes, flat_lasts = prefix_masks.reshape(-1), last_masks.reshape(-1)
        lists, group = (prefix_cells - 1) * planes, PREFIX_BLOCK
        listed = np.empty(list_capacity(panels, group * lists, group * samples), np.uint16)
        bounds = np.zeros(group * lists * panels.shape[1] + 1, np.int64)
        sizes, facts = np.zeros(lists + 1, np.uint32), np.empty(group * n_facts, np.float32)
        for member in range(group):
            fill_chord(float(cases), float(samples), facts, member * n_facts)
        share, steepest = facts[0], facts[CHORD_SIZE - 1]
        n_found = 0
        for at in range(step, -(-n_prefixes // group) * columns):
            first, column, size = at // columns * group, at % columns, 0
            while size < group and first + size < n_prefixes and first_columns[first + size] <= column:
                size += 1
            if n_found + size * len(floors) > len(found):
                return n_found, at
            for member in range(size):
                for cell in range(1, prefix_cells):
                    prefix_at = ((first + member) * prefix_cells + cell) * words
                    for plane in range(planes):
                        index, last_at = (cell - 1) * planes + plane, (column * planes + plane) * words
                        sizes[index] = append_list(
                            panels,
                            flat_prefixes,
                            prefix_at,
                            flat_lasts,
                            last_at,
                            words,
                            member * lists + index,
                            bounds,
                            listed,
                        )
                prefix_at, facts_at = (first + member) * prefix_cells, member * n_facts
                pool(planes, sizes, 0, prefix_sizes, prefix_at, last_sizes, column * planes, facts, facts_at)
                for cell_at in range(facts_at + CHORD_SIZE, facts_at + n_facts, _CELL_FACTS):
                    facts[cell_at + 1] = facts[cell_at] * share
                    facts[cell_at + 2] = steepest / max(facts[cell_at], np.float32(1))
            for panel in range(len(panels) if size else 0):
                count_lists(panels, panel, listed, bounds, 0, size * lists, 1, counts, 0)
                last_at = (column * len(panels) + panel) * planes * STRIDE
                for member in range(size):
                    counts_at, facts_at = member * lists * STRIDE, member * n_facts
                    prefix_at = ((first + member) * len(panels) + panel) * prefix_cells * STRIDE
                    for lane in range(0, min(COLUMNS, len(floors) - panel * COLUMNS), FLOAT_LANES):
                        flags = screen_lanes(
                            planes,
                            counts, counts_at + lane,
                            prefix_cases, prefix_at + lane,
                            last_cases, last_at + lane,
                            facts, facts_at,
                            floors, panel * COLUMNS + lane,
                        )  # fmt: skip
                        while flags:
                            found[n_found, 0], found[n_found, 1] = first + member, column
                            found[n_found, 2] = panel * COLUMNS + lane + lowest_bit(flags)
                            n_found += 1
                            flags &= flags - ONE
        return n_found, -1

    return kernel(screen_labels, variant=f"{order}_{screen}")
