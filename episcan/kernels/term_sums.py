"""Sums each term's samples against the columns of a panel, and keeps the sums for as long as some prefix needs them.

A term's sums take one slot of a flat array, as [plane, run, STRIDE]. The two runs are the controls and the cases, or
the weights and the residuals.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.adder import COLUMNS, ROW_WORDS, STRIDE, TOTALS_PER_VECTOR, weigh_rows
from episcan.kernels.jit import bare_helper, bare_kernel
from episcan.kernels.lanes import INDEX, Lanes, Memory, loop, offsets_into
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import Totals
from episcan.kernels.row_lists import RowLists
from episcan.kernels.shuffle import GOLDEN_STEP

PLANE_SIZE = 2 * STRIDE
GROUP = 32
"""So many prefixes share each pass over a panel: enough to reuse it, and few enough to keep their sums cached."""
BLOCK = 16
"""Sums are transposed in squares of this side."""

PLACE, PLANES, PARENT, FIRST_COLUMN = range(4)
"""The columns of a table of terms: where its slot begins, how many planes it needs, where its parent's slot begins or
-1, and the first column that any of its prefixes meets."""


class MissingCalls(NamedTuple):
    """What is needed to sum the columns' missing calls from lists of their own, against panels of the terms."""

    panels: Words
    """Each has the two rare genotypes of 256 prefixes as its columns. There are none if the third plane is used."""
    lists: RowLists
    """For each column of the stripe, its missing calls."""
    terms: Integers
    places: Integers
    """For each column of `panels`, where the third plane of its term's sums begins."""


@bare_kernel
def number_terms(keys: Integers, table: Integers, numbers: Integers, first_uses: Integers) -> int:
    """Number the distinct `keys` in order of their first use, and return how many there are.

    `table` is a hash table of a power of two entries, all -1.
    """
    count, last_entry = 0, len(table) - 1
    for at in range(len(keys)):
        entry = np.int64(np.uint64(keys[at]) * GOLDEN_STEP >> np.uint64(40)) & last_entry
        while table[entry] >= 0 and keys[first_uses[table[entry]]] != keys[at]:
            entry = (entry + 1) & last_entry
        if table[entry] < 0:
            table[entry], first_uses[count], count = count, at, count + 1
        numbers[at] = table[entry]
    return count


@bare_kernel
def assign_slots(first_groups: Integers, last_groups: Integers, ending: Integers, out: Integers) -> int:
    """Give each term a slot that no other has from its first group to its last, and return the number of slots.

    `ending` holds the terms in order of their last group, and is overwritten. The slot freed last is taken first, as it
    is still in the cache.
    """
    slots = free = ended = 0
    for term in range(len(out)):
        while last_groups[ending[ended]] < first_groups[term]:
            ending[free], free, ended = out[ending[ended]], free + 1, ended + 1
        if free:
            out[term], free = ending[free - 1], free - 1
        else:
            out[term], slots = slots, slots + 1
    return slots


@intrinsic
def _add_plane(_: Any, arrays: Any, offsets: Any, accumulate: Any, clear: Any) -> Any:
    """Write or add one plane of sums to another that may be wider, and perhaps clear it. The arrays are (from, to)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, target = Memory.each_of(context, builder, signature, args)
        with loop(builder, INDEX(0), INDEX(PLANE_SIZE), TOTALS_PER_VECTOR) as at:
            added, earlier = ((memory + at).vector(TOTALS_PER_VECTOR) for memory in (source, target))
            kept = Lanes(builder, builder.select(args[2], earlier.value, earlier.like(0).value))
            (kept + added.widened(target.pointer.type.pointee, is_signed=True)).store((target + at).pointer)
            with builder.if_then(args[3]):
                added.like(0).store((source + at).pointer)

    return types.void(arrays, offsets_into(arrays), types.boolean, types.boolean), emit


@bare_helper
def sum_terms(
    panels: Words,
    panel: int,
    lists: RowLists,
    terms: Integers,
    chosen: tuple[int, int],
    column_stop: int,
    narrow: NDArray[np.int16],
    sums: Totals,
) -> None:
    """Fill the slots of the `chosen` range of terms, but for those that meet no column before `column_stop`.

    The adders write 16-bit sums to `narrow`. That is `sums` itself, or else a zeroed plane that holds one stretch.
    """
    planes, is_wide = panels.shape[1], sums.itemsize > 2
    arrays, first, stop = (panels, lists.rows, narrow, lists.values), np.uint64(chosen[0]), np.uint64(chosen[1])
    # The terms take turns within a stretch and a plane, whose rows then stay in the cache.
    for stretch in range(lists.starts.shape[1] - 1):
        for plane in range(planes):
            matrix_at = (panel * planes + plane) * panels.shape[2] * ROW_WORDS
            for term in range(first, stop):
                if plane >= terms[term, PLANES] or terms[term, FIRST_COLUMN] >= column_stop:
                    continue
                place = terms[term, PLACE] + plane * PLANE_SIZE
                start, end = np.uint64(lists.starts[term, stretch]), np.uint64(lists.starts[term, stretch + 1])
                for at in range(start, end):
                    offsets = matrix_at, lists.segments[at, 0] + 0, 0 if is_wide else place, 2 * lists.segments[at, 2]
                    weigh_rows(arrays, offsets, lists.segments[at, 1], lists.segments[at, 3])
                if is_wide and (start < end or stretch == 0):
                    _add_plane((narrow, sums), (0, place), stretch > 0, True)
    for term in range(first, stop):
        if terms[term, PARENT] >= 0 and terms[term, FIRST_COLUMN] < column_stop:
            for plane in range(terms[term, PLANES]):
                own, parent = terms[term, PLACE] + plane * PLANE_SIZE, terms[term, PARENT] + plane * PLANE_SIZE
                _add_plane((sums, sums), (parent, own), True, False)


@intrinsic
def _transpose_square(_: Any, arrays: Any, offsets: Any) -> Any:
    """Transpose a square of sums whose rows are a plane apart. The arrays are (from, to, the rows' places in to)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, target, places = Memory.each_of(context, builder, signature, args)
        rows = [(source + row * PLANE_SIZE).vector(BLOCK) for row in range(BLOCK)]
        for row in range(BLOCK, 2 * BLOCK):
            (source + row * PLANE_SIZE).prefetch()
        for bit in (1, 2, 4, 8):
            kept = [lane ^ bit | BLOCK if lane & bit else lane for lane in range(BLOCK)]
            moved = [lane | BLOCK if lane & bit else lane ^ bit for lane in range(BLOCK)]
            for low in (row for row in range(BLOCK) if not row & bit):
                rows[low], rows[low + bit] = (rows[low].shuffled(lanes, rows[low + bit]) for lanes in (kept, moved))
        for row, lanes in enumerate(rows):
            lanes.store((target + (places + row).element()).pointer)

    return types.void(arrays, offsets_into(arrays)), emit


@bare_helper
def add_missing_calls(missing: MissingCalls, prefix: int, columns: tuple[int, int], narrow: Any, sums: Totals) -> None:
    """Fill the third plane for the group that begins at `prefix`, in a range of one panel's columns.

    Missing calls are few, so summing each column's against the terms and transposing costs less than the dense plane.
    """
    first_lane = 2 * prefix
    if first_lane % COLUMNS == 0:
        sum_terms(
            missing.panels, first_lane // COLUMNS, missing.lists, missing.terms, columns, columns[1], narrow, sums
        )
    for column in range(columns[0] & -BLOCK, columns[1], BLOCK):
        for run in range(0, PLANE_SIZE, STRIDE):
            for lane in range(first_lane, first_lane + 2 * GROUP, BLOCK):
                offsets = missing.terms[column, PLACE] + run + lane % COLUMNS, run + column % COLUMNS, lane
                _transpose_square((sums, sums, missing.places), offsets)
