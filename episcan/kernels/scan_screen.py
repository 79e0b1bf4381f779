"""The scan's inner loop: a block of prefixes against panels of last SNPs.

A prefix is all but the last SNP of a pair or triple. Its commonest cell is never counted, only derived.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.adder import COLUMNS
from episcan.kernels.bits import popcount
from episcan.kernels.bounds import (
    CHORD_SIZE,
    as_table,
    cascade,
    chord_bound,
    complete_cells,
    fill_chord,
    has_chord_bound,
    may_pass,
    quadratic_bound,
)
from episcan.kernels.jit import kernel
from episcan.kernels.lanes import FLOAT_LANES, INDEX, Lanes, Memory, Variable
from episcan.kernels.packing import Words
from episcan.kernels.panels import STRIDE, Totals, add_candidates, append_list, count_lists, list_capacity

PREFIX_CELL_SIZE = 2 + CHORD_SIZE
"""What the screen knows of a prefix cell: its controls, its cases and its chord."""


@kernel
def list_prefixes(panels: Words, masks: Words, classes: Words, conditional: bool, cells: NDArray[np.float32]) -> Any:
    """List by class the samples in `masks` [prefix, cell, word], and describe the cells [prefix, cell, fact].

    The masks leave out the commonest cell, and end with the samples that have a missing call, if the data has any.
    """
    prefixes, lists, words = masks.shape
    flat_masks, flat_classes, flat_cells = masks.reshape(-1), classes.reshape(-1), cells.reshape(-1)
    class_sizes = np.zeros(2, np.int64)
    members = 0
    for word in flat_masks:
        members += popcount(word)
    for status in range(2):
        for word in classes[status]:
            class_sizes[status] += popcount(word)
    listed = np.empty(list_capacity(panels, prefixes * lists * 2, members), np.uint16)
    bounds = np.zeros(prefixes * lists * 2 * panels.shape[1] + 1, np.int64)
    for prefix in range(prefixes):
        for status in range(2):
            cells[prefix, 0, status] = class_sizes[status]
        for index in range(lists):
            mask = prefix * lists + index
            for status in range(2):
                size = append_list(
                    panels,
                    flat_masks,
                    mask * words,
                    flat_classes,
                    status * words,
                    words,
                    mask * 2 + status,
                    bounds,
                    listed,
                )
                cells[prefix, 0, status] -= size
                if index + 1 < cells.shape[1]:
                    cells[prefix, index + 1, status] = size
        for cell in range(cells.shape[1]):
            controls = float(cells[prefix, cell, 0] if conditional else class_sizes[0])
            cases = float(cells[prefix, cell, 1] if conditional else class_sizes[1])
            fill_chord(cases, controls + cases, flat_cells, (prefix * cells.shape[1] + cell) * PREFIX_CELL_SIZE + 2)
    return listed, bounds


def _screen_lanes(order: int, screen: str) -> Any:
    cells = 3 ** (order - 1)

    @intrinsic
    def screen_lanes(
        _: Any,
        counts: Any,
        counts_at: Any,
        lasts: Any,
        lasts_at: Any,
        facts: Any,
        facts_at: Any,
        floors: Any,
        planes: Any,
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            counted, last, prefix = (
                Memory.of(context, builder, signature.args[k], args[k]) + args[k + 1] for k in (0, 2, 4)
            )
            limits = Memory.of(context, builder, signature.args[6], args[6])

            def fact(cell: int, index: int) -> Lanes:
                return (prefix + (cell * PREFIX_CELL_SIZE + index)).splat(FLOAT_LANES)

            def class_cells(status: int, planes: Any) -> Any:
                def rare_cell(p: int, b: int) -> Lanes:
                    run = builder.mul(planes, INDEX(((p - 1) * 2 + status) * STRIDE))
                    return (counted + run + (b - 1) * STRIDE).vector(FLOAT_LANES)

                return complete_cells(
                    rare_cell,
                    [fact(cell, status) for cell in range(cells)],
                    lambda b: (last + (status * 3 + b - 1) * STRIDE).vector(FLOAT_LANES),
                    builder.icmp_signed("==", planes, INDEX(3)),
                )

            def table(planes: Any = args[7]) -> Any:
                return as_table(class_cells(0, planes), class_cells(1, planes), order)

            def floor(index: int) -> Lanes:
                return (limits + index).splat(FLOAT_LANES)

            def chord(cell: int, index: int) -> Lanes:
                return fact(cell, 2 + index)

            def first_stage() -> Lanes:
                # Every set comes this way, so it is built once with and once without missing calls.
                bound = Variable(floor(2))
                with builder.if_else(builder.icmp_signed("==", args[7], INDEX(3))) as branches:
                    for branch, planes in zip(branches, (3, 2), strict=True):
                        with branch:
                            bound.set(quadratic_bound(table(INDEX(planes)), chord))
                return bound.get().may_reach(floor(2))

            stages = [
                first_stage,
                lambda: chord_bound(table(), chord).may_reach(floor(2)),
                lambda: may_pass(screen, table(), floor(0), floor(1)),
            ]
            return cascade(builder, stages if has_chord_bound(screen, order) else stages[2:])

        index = types.intp
        return types.uint64(counts, index, lasts, index, facts, index, floors, index), emit

    return screen_lanes


@functools.cache
def scan_kernel(order: int, screen: str) -> Callable[..., tuple[int, int]]:
    """The kernel that screens sets of `order` SNPs."""
    screen_lanes = _screen_lanes(order, screen)

    def screen_panels(
        panels: Words,
        last_totals: Totals,
        listed: NDArray[np.uint16],
        bounds: NDArray[np.int64],
        cells: NDArray[np.float32],
        first_columns: NDArray[np.int64],
        floors: NDArray[np.float32],
        counts: Totals,
        step: int,
        found: NDArray[np.int64],
    ) -> tuple[int, int]:
        """Put (prefix, column) candidates in `found`. Returns their number, and the step to resume at or -1."""
        prefixes, group, lists, planes = len(cells), counts.shape[0], counts.shape[1], panels.shape[2]
        groups = -(-prefixes // group)
        n_found = 0
        for at in range(step, len(panels) * groups):
            panel, first = at // groups, at % groups * group
            if first_columns[first] >= (panel + 1) * COLUMNS:
                continue
            if n_found + group * COLUMNS > len(found):
                return n_found, at
            size = min(group, prefixes - first)
            count_lists(panels, panel, listed, bounds, first * lists, size * lists, 2, counts, 0)
            for prefix in range(first, first + size):
                start = max(0, first_columns[prefix] - panel * COLUMNS)
                counts_at, facts_at = (
                    (prefix - first) * lists * planes * STRIDE,
                    prefix * cells.shape[1] * PREFIX_CELL_SIZE,
                )
                for lane in range(start - start % FLOAT_LANES, COLUMNS, FLOAT_LANES):
                    flags = screen_lanes(
                        counts,
                        counts_at + lane,
                        last_totals,
                        panel * 6 * STRIDE + lane,
                        cells,
                        facts_at,
                        floors,
                        planes,
                    )
                    if flags:
                        n_found = add_candidates(
                            flags, prefix, panel * COLUMNS + lane, first_columns[prefix], found, n_found
                        )
        return n_found, -1

    return kernel(screen_panels, variant=f"{order}_{screen}")
