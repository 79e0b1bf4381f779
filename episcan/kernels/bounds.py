"""Cheap upper bounds on the scan's statistics, as float32 vector arithmetic with no logarithm.

A table is an object array of Lanes: one axis of three genotypes for each SNP, then controls and cases.
docs/statistics.md derives the bounds and their rounding error.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import add, mul, sub
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from episcan.kernels.jit import helper
from episcan.kernels.lanes import INDEX, Lanes, Variable
from episcan.kernels.screens import ACCURACY, INTERACTION, JOINT

ROUNDING = 1e-5
CHORD_SIZE = 5

LaneTable = NDArray[np.object_]
Stage = Callable[[], Lanes]


def screening_floors(screen: str, floors: Any, n_samples: int) -> NDArray[np.float32]:
    """Lower the exact floors of a screen by all that float32 arithmetic can lose."""
    exact = np.asarray(floors, np.float64)
    scale = 1 if screen == ACCURACY else n_samples
    return (exact * (1 - np.sign(exact) * ROUNDING) - ROUNDING * scale).astype(np.float32)


def _sum(terms: Iterable[Lanes]) -> Lanes:
    return reduce(add, terms)


def complete_cells(
    counted: Callable[[int, int], Lanes], prefix: Sequence[Lanes], last: Callable[[int], Lanes], missing: ir.Value
) -> list[list[Lanes]]:
    """One class's counts [prefix cell][genotype of the last SNP], from its rare cells and its margins.

    `counted(p, b)` and the margin `last(b)` are integers, known for p and b from 1 up; b = 3 and p = len(prefix)
    stand for missing calls, and are read only if `missing` is set. The margins `prefix` are floats.
    """
    cells = len(prefix)
    rows = [Variable(total) for total in prefix]
    columns = {b: Variable(last(b).widened(ir.IntType(32))) for b in (1, 2)}
    with prefix[0].builder.if_then(missing):
        uncalled = [counted(p, 3).widened(ir.IntType(32)) for p in range(1, cells + 1)]
        in_commonest = reduce(sub, uncalled, last(3).widened(ir.IntType(32)))
        for row, lost in zip(rows, [in_commonest, *uncalled], strict=False):
            row.set(row.get() - lost.as_float())
        for b, column in columns.items():
            column.set(column.get() - counted(cells, b).widened(ir.IntType(32)))
    rare = [[counted(p, b).as_float() for b in (1, 2)] for p in range(1, cells)]
    commonest = [reduce(sub, (row[b - 1] for row in rare), columns[b].get().as_float()) for b in (1, 2)]
    return [[row.get() - one - two, one, two] for row, (one, two) in zip(rows, [commonest, *rare], strict=True)]


def as_table(controls: Any, cases: Any, order: int) -> LaneTable:
    return np.stack([np.array(controls, object), np.array(cases, object)], -1).reshape((3,) * order + (2,))


@helper
def fill_chord(cases: float, total: float, out: NDArray[np.float32], at: int) -> None:
    """Store a case share s, and of the convex function d -> 2 KL(s + d || s) / d**2 two chords and the maximum."""
    share = np.float64(np.float32(min(max((cases + 0.5) / (total + 1.0), 1e-3), 1 - 1e-3)))
    centre = 1 / (share * (1 - share))
    no_cases, only_cases = -2 * math.log(1 - share) / share**2, -2 * math.log(share) / (1 - share) ** 2
    out[at] = share
    out[at + 1] = centre
    out[at + 2] = (no_cases - centre) / -share
    out[at + 3] = (only_cases - centre) / (1 - share)
    out[at + 4] = max(no_cases, only_cases)


def quadratic_bound(table: LaneTable, chord: Callable[[int, int], Lanes]) -> Lanes:
    """A looser `chord_bound` at half the cost: Pearson's statistic, with each term at its steepest."""

    def term(p: int, controls: Lanes, cases: Lanes) -> Lanes:
        size = controls + cases
        excess = cases - size * chord(p, 0)
        return excess * excess / size.maximum(1)

    rows = enumerate(table.reshape(-1, 3, 2))
    return _sum(_sum(term(p, *cell) for cell in row) * chord(p, CHORD_SIZE - 1) for p, row in rows)


def chord_bound(table: LaneTable, chord: Callable[[int, int], Lanes]) -> Lanes:
    """Bounds the deviance of the model that gives each prefix cell p the case share `chord(p, 0)`."""
    terms: list[Lanes] = []
    for p, row in enumerate(table.reshape(-1, 3, 2)):
        share, centre, below, above = (chord(p, k) for k in range(4))
        for controls, cases in row:
            size = controls + cases
            excess = cases - size * share
            offset = excess / size.maximum(1)
            terms.append(excess * offset * (centre + offset * below).maximum(centre + offset * above))
    return _sum(terms)


def _shares(counts: LaneTable, inverted: bool = False) -> LaneTable:
    """Each class's share of each cell of a margin."""
    shares = np.empty_like(counts)
    for cell in np.ndindex(counts.shape[:-1]):
        size = _sum(counts[cell])
        inverse = 1 / size.maximum(1)
        shares[cell] = [size / count.maximum(1) if inverted else count * inverse for count in counts[cell]]
    return shares


def _kirkwood_factors(margin: LaneTable, first_axis: int = 0, depth: int = 0) -> list[LaneTable]:
    """Factors whose product is Kirkwood's approximation: margins' shares multiply and divide by turns.

    Each margin is summed from a larger one, and its factor folded into that one's, which saves much arithmetic.
    """
    factors = []
    for axis in range(first_axis, margin.ndim - 1):
        smaller = margin.sum(axis, keepdims=True)
        factors.append(reduce(mul, _kirkwood_factors(smaller, axis + 1, depth + 1), _shares(smaller, depth % 2 == 1)))
    return factors


def _deviance_bound(table: LaneTable, shares: list[LaneTable]) -> tuple[Lanes, Lanes]:
    """Bounds the deviance of the fit whose class shares are the product of `shares`.

    Also returns twice the amount by which the fitted counts exceed the sample size.
    """
    factors = [np.broadcast_to(factor, table.shape) for factor in shares]
    deviance = surplus = table.item(0).like(0)
    for cell in np.ndindex(table.shape[:-1]):
        size = _sum(table[cell])
        for status, seen in enumerate(table[cell]):
            fitted = reduce(mul, (factor[cell][status] for factor in factors)) * size
            gap, both = fitted - seen, fitted + seen
            deviance += gap * gap * ((both + fitted) / (fitted * (both + seen) + 1e-30))
            surplus += gap
    return deviance * (1 + 2 * ROUNDING), 2 * surplus


def _accuracy(table: LaneTable) -> Lanes:
    cells = table.reshape(-1, 2)
    per_control, per_case = (1 / size.maximum(1) for size in cells.sum(0))
    return 0.5 + 0.25 * _sum(abs(cases * per_case - controls * per_control) for controls, cases in cells)


def may_pass(screen: str, table: LaneTable, floor: Lanes, lrt_floor: Lanes) -> Lanes:
    """Flags every lane whose statistic reaches `floor` or, in the interaction screen, whose lrt reaches `lrt_floor`."""
    if screen == ACCURACY:
        return _accuracy(table).may_reach(floor)
    if screen == JOINT:
        return _deviance_bound(table, [_shares(table.reshape(-1, 2).sum(0))])[0].may_reach(floor)
    lrt_bound, surplus = _deviance_bound(table, _kirkwood_factors(table))
    return lrt_bound.may_reach(lrt_floor) | (lrt_bound - surplus).may_reach(floor)


def has_chord_bound(screen: str, order: int) -> bool:
    """Whether the deviance of a model without the last SNP bounds the screen's statistics."""
    return screen == JOINT or (screen == INTERACTION and order <= 2)


def cascade(builder: ir.IRBuilder, stages: Sequence[Stage]) -> ir.Value:
    """The mask of the last stage's flags; each stage runs only if the one before it flagged some lane."""
    mask = cgutils.alloca_once_value(builder, stages[0]().as_mask())
    if stages[1:]:
        with builder.if_then(builder.icmp_unsigned("!=", builder.load(mask), INDEX(0)), likely=False):
            builder.store(cascade(builder, stages[1:]), mask)
    return builder.load(mask)
