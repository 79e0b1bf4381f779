"""The inner loop of a scan whose samples have residuals and weights: a measured trait, or any with covariates.

Samples with the same rounded residual form a class. The adders count each class, and its counts enter the cells' sums
times its residual and its weight.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.adder import COLUMNS, LOOK_AHEAD, ROW_STEP, ROW_WORDS, weigh_rows
from episcan.kernels.bit_products import Singles
from episcan.kernels.bits import ONE, lowest_bit, popcount
from episcan.kernels.jit import helper, kernel
from episcan.kernels.lanes import FLOAT_LANES, INDEX, Lanes, Memory, loop
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import add_candidates
from episcan.kernels.weighted_bounds import Limits, Side, may_reach


class Classes(NamedTuple):
    of_sample: NDArray[np.uint32]
    values: NDArray[np.int16]
    """[class, 2]: the weight and the residual that its samples share, as multiples of `units`."""
    units: Singles
    stretches: Integers
    """The bounds of runs of classes whose sums fit in 16 bits, and whose samples stay in the second-level cache."""


class Lists(NamedTuple):
    """The rows of class c in list k are rows[bounds[k * classes + c] : bounds[k * classes + c + 1]]."""

    rows: NDArray[np.uint32]
    bounds: Integers
    totals: Singles
    """[list, 2]: the sums of the weights and the residuals."""


@kernel
def list_by_class(panels: Words, masks: Words, classes: Classes) -> Lists:
    """List the panels' rows for the samples of each of `masks` [list, word]."""
    planes, height, n_classes = panels.shape[2], panels.shape[3], len(classes.values)
    members, chunk_words = 0, height // 64
    for word in masks.reshape(-1):
        members += popcount(word)
    rows = np.full(members + len(masks) * n_classes * ROW_STEP + LOOK_AHEAD, (height - 1) * ROW_WORDS, np.uint32)
    bounds, totals = np.zeros(len(masks) * n_classes + 1, np.int64), np.zeros((len(masks), 2), np.float32)
    ends, found = np.zeros(n_classes, np.int64), np.empty((len(classes.of_sample), 2), np.uint32)
    for index in range(len(masks)):
        count, weight, residual = 0, 0, 0
        ends[:] = 0
        for w in range(masks.shape[1]):
            word, first_row = masks[index, w], w // chunk_words * planes * height + w % chunk_words * 64
            while word:
                bit, word = lowest_bit(word), word & (word - ONE)
                own = classes.of_sample[np.uint64(w * 64 + bit)]
                found[count, 0], found[count, 1], count = own, (first_row + bit) * ROW_WORDS, count + 1
                ends[own] += 1
        for c in range(n_classes):
            weight, residual = weight + ends[c] * classes.values[c, 0], residual + ends[c] * classes.values[c, 1]
            start = bounds[index * n_classes + c]
            bounds[index * n_classes + c + 1], ends[c] = start + (ends[c] + ROW_STEP - 1) // ROW_STEP * ROW_STEP, start
        for at in range(count):
            rows[np.uint64(ends[found[at, 0]])] = found[at, 1]
            ends[found[at, 0]] += 1
        totals[index, 0], totals[index, 1] = weight * classes.units[0], residual * classes.units[1]
    return Lists(rows, bounds, totals)


@intrinsic
def _widen(_: Any, narrow: Any, narrow_at: Any, unit: Any, out: Any, out_at: Any, accumulate: Any) -> Any:
    """Write or add a run of 16-bit sums to `out`, in floats, and clear them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        sums, wide = (Memory.of(context, builder, signature.args[k], args[k]) + args[k + 1] for k in (0, 3))
        with loop(builder, INDEX(0), INDEX(COLUMNS), FLOAT_LANES) as at:
            whole, earlier = (sums + at).vector(FLOAT_LANES), (wide + at).vector(FLOAT_LANES)
            kept = Lanes(builder, builder.select(args[5], earlier.value, earlier.like(0).value))
            floats = Lanes(builder, builder.sitofp(whole.value, earlier.value.type))
            (floats * Lanes.splat(builder, args[2], FLOAT_LANES) + kept).store((wide + at).pointer)
            whole.like(0).store((sums + at).pointer)

    return types.void(narrow, types.intp, types.float32, out, types.intp, types.boolean), emit


@helper
def _weigh_lists(
    panels: Words, panel: int, lists: Lists, classes: Classes, first: int, count: int, narrow: Any, out: Any
) -> None:
    """Fill `out` [list, plane, 2, column] for `count` lists from number `first`. `narrow` is zeroed scratch."""
    (_, chunks, planes, height, _), n_classes, flat = panels.shape, len(classes.values), out.reshape(-1)
    rows, bounds, values = lists.rows, lists.bounds, classes.values
    for stretch in range(len(classes.stretches) - 1):
        for plane in range(planes):
            matrix_at = (panel * chunks * planes + plane) * height * ROW_WORDS
            for index in range(count):
                for c in range(classes.stretches[stretch], classes.stretches[stretch + 1]):
                    entry, own = np.uint64((first + index) * n_classes + c), np.uint64(c)
                    start, stop = bounds[entry], bounds[entry + ONE]
                    if start < stop:
                        weigh_rows(panels, matrix_at, rows, start, stop, narrow, 0, (values[own, 0], values[own, 1]))
                for run in range(2):
                    out_at, unit = ((index * planes + plane) * 2 + run) * COLUMNS, classes.units[run]
                    _widen(narrow, run * COLUMNS, unit, flat, out_at, stretch > 0)


def _limits(memory: Memory) -> Limits:
    return Limits(*((memory + k).splat(FLOAT_LANES) for k in range(len(Limits._fields))))


def _screen_lanes(order: int, is_joint: bool, is_logistic: bool, has_missing: bool) -> Any:
    cells, planes = 3 ** (order - 1), 2 + has_missing
    n_lists = cells - 1 + has_missing

    @intrinsic
    def screen_lanes(_: Any, arrays: Any, places: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            counted, of_last, of_prefix, of_all, last_side, prefix_side, limits = (
                Memory.of(context, builder, kind, builder.extract_value(args[0], k)) + builder.extract_value(args[1], k)
                for k, kind in enumerate(signature.args[0])
            )

            def table(run: int) -> Any:
                """The cells of the weights or of the residuals. The commonest genotypes are derived from margins."""

                def row(memory: Memory, total: Lanes) -> Any:
                    rare = [(memory + (2 * plane + run) * COLUMNS).vector(FLOAT_LANES) for plane in range(planes)]
                    return np.array([total - sum(rare[1:], rare[0]), *rare[:2]], object)

                rows = [
                    row(counted + k * planes * 2 * COLUMNS, (of_prefix + (2 * k + run)).splat(FLOAT_LANES))
                    for k in range(n_lists)
                ]
                commonest = row(of_last, (of_all + run).splat(FLOAT_LANES)) - sum(rows[1:], rows[0])
                return np.array([commonest, *rows[: cells - 1]]).reshape((3,) * order)

            prefix = Side(*((prefix_side + k).splat(FLOAT_LANES) for k in range(2)))
            last = Side(*((last_side + k * COLUMNS).vector(FLOAT_LANES) for k in range(2)))
            return may_reach(table(0), table(1), prefix, last, _limits(limits), is_joint, is_logistic).as_mask()

        return types.uint64(arrays, types.UniTuple(types.intp, len(arrays))), emit

    return screen_lanes


@functools.cache
def weighted_kernel(order: int, is_joint: bool, is_logistic: bool, has_missing: bool) -> Callable[..., tuple[int, int]]:
    """The kernel that screens sets of `order` SNPs on rounded residuals."""
    screen_lanes = _screen_lanes(order, is_joint, is_logistic, has_missing)

    def screen_weighted(
        panels: Words,
        classes: Classes,
        everyone: Lists,
        lists: Lists,
        prefix_sides: Singles,
        last_sides: Singles,
        first_columns: Integers,
        limits: Singles,
        sums: Singles,
        of_last: Singles,
        narrow: NDArray[np.int16],
        step: int,
        found: Integers,
    ) -> tuple[int, int]:
        """Put (prefix, column) candidates in `found`. Returns their number, and the step to resume at or -1."""
        prefixes, (group, n_lists, planes, _, _) = len(prefix_sides), sums.shape
        groups, n_found, totalled = -(-prefixes // group), 0, -1
        arrays = sums, of_last, lists.totals, everyone.totals, last_sides, prefix_sides, limits
        for at in range(step, len(panels) * groups):
            panel, first = at // groups, at % groups * group
            if first_columns[first] >= (panel + 1) * COLUMNS:
                continue
            if n_found + group * COLUMNS > len(found):
                return n_found, at
            if totalled != panel:
                _weigh_lists(panels, panel, everyone, classes, 0, 1, narrow, of_last)
                totalled = panel
            size = min(group, prefixes - first)
            _weigh_lists(panels, panel, lists, classes, first * n_lists, size * n_lists, narrow, sums)
            for prefix in range(first, first + size):
                start, own = max(0, first_columns[prefix] - panel * COLUMNS), (prefix - first) * n_lists * planes * 2
                for lane in range(start - start % FLOAT_LANES, COLUMNS, FLOAT_LANES):
                    side = panel * 2 * COLUMNS + lane
                    places = own * COLUMNS + lane, lane, prefix * n_lists * 2, 0, side, prefix * 2, 0
                    flags = screen_lanes(arrays, places)
                    if flags:
                        n_found = add_candidates(
                            flags, prefix, panel * COLUMNS + lane, first_columns[prefix], found, n_found
                        )
        return n_found, -1

    return kernel(screen_weighted, variant=f"{order}_{is_joint}_{is_logistic}_{has_missing}")


@functools.cache
def table_kernel(order: int, is_joint: bool, is_logistic: bool) -> Callable[..., None]:
    """The kernel that applies the same bound to the unrounded tables of some candidates."""
    cells = 3**order

    @intrinsic
    def table_lanes(_: Any, facts: Any, at: Any, limits: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            block, known = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 2))
            rows = [(block + args[1] + k * FLOAT_LANES).vector(FLOAT_LANES) for k in range(2 * cells + 4)]
            sums, weights = (np.array(rows[k : 2 * cells : 2], object).reshape((3,) * order) for k in range(2))
            sides = Side(*rows[-4:-2]), Side(*rows[-2:])
            return may_reach(weights, sums, *sides, _limits(known), is_joint, is_logistic).as_mask()

        return types.uint64(facts, types.intp, limits), emit

    def screen_tables(facts: Singles, limits: Singles, out: NDArray[np.bool_]) -> None:
        """`facts` [block, fact, lane] holds each cell's sum and weight, then the two sides."""
        for block in range(len(facts)):
            flags = table_lanes(facts, block * facts.shape[1] * FLOAT_LANES, limits)
            for lane in range(FLOAT_LANES):
                out[block, lane] = flags >> np.uint64(lane) & ONE

    return kernel(screen_tables, variant=f"{order}_{is_joint}_{is_logistic}")
