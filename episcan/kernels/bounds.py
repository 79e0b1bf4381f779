"""Cheap upper bounds on the scan's statistics, as float32 vector arithmetic with no logarithm.

A table is an object array of Lanes: one axis of three genotypes for each SNP, then controls and cases.
docs/algorithms.md derives the bounds and their rounding error.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add, mul, sub
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from episcan.kernels.lanes import FLOAT_LANES, INDEX, ROUGH_ERROR, Lanes, Memory, forget_memory
from episcan.kernels.screens import ACCURACY, INTERACTION, JOINT

ROUNDING = 1e-5
CHORD_SIZE = 5
SHARE, STEEPEST = 0, 1
"""The first two facts of a chord."""
_TINY = 1e-30
"""Keeps the divisor of an empty cell above zero, and changes no other."""

LaneTable = NDArray[np.object_]
Stage = Callable[[], Lanes]


def screening_floors(screen: str, floors: Any, n_samples: int) -> NDArray[np.float32]:
    """Lower the exact floors of a screen by all that float32 arithmetic can lose."""
    exact = np.asarray(floors, np.float64)
    scale = 1 if screen == ACCURACY else n_samples
    return (exact * (1 - np.sign(exact) * ROUNDING) - ROUNDING * scale).astype(np.float32)


def unneeded_allowances(n_samples: int) -> NDArray[np.float32]:
    """How much of that lowering a bound in 64 bits can take back, for a closed-form statistic and for a fitted one."""
    return np.maximum(ROUNDING * n_samples * (1 - 1e-6) - np.array([2e-6, 1e-4]), 0).astype(np.float32)


def _sum(terms: Iterable[Lanes]) -> Lanes:
    return reduce(add, terms)


def cells_from_margins(table: NDArray[Any], axes: Iterable[int]) -> NDArray[Any]:
    """Turn each of `axes` from (any genotype, two rare ones, perhaps missing calls) into the three genotypes."""
    for axis in axes:
        whole, *parts = np.split(table, table.shape[axis], axis)
        table = np.concatenate([reduce(sub, parts, whole), *parts[:2]], axis)
    return table


def as_table(controls: Any, cases: Any, order: int) -> LaneTable:
    return np.stack([np.array(controls, object), np.array(cases, object)], -1).reshape((3,) * order + (2,))


def chords(controls: Any, cases: Any, size: int = CHORD_SIZE) -> NDArray[np.float32]:
    """The first `size` facts, along a new last axis, of the convex function h(d) = 2 KL(s + d || s) / d**2.

    They are the case share s, the maximum of h, h(0), and the slopes of its chords from there to either end.
    """
    cases, controls = np.asarray(cases, np.float32), np.asarray(controls, np.float32)
    share = np.clip((cases + 0.5) / (controls + cases + 1), 1e-3, 1 - 1e-3).astype(np.float32)
    rest, raised = 1 - share, np.float32(1 + 2 * ROUGH_ERROR)
    no_cases, only_cases = -2 * raised * np.log1p(-share) / share**2, -2 * raised * np.log(share) / rest**2
    facts = [share, np.maximum(no_cases, only_cases)]
    if size > len(facts):
        centre = raised / (share * rest)
        facts += [centre, (centre - no_cases) / share, (only_cases - centre) / rest]
    return np.stack(facts, -1)[..., :size].astype(np.float32, order="C", copy=False)


def as_floats(table: LaneTable) -> LaneTable:
    return np.frompyfunc(Lanes.as_float, 1, 1)(table)


def _size_and_excess(cell: LaneTable, share: Lanes) -> tuple[Lanes, Lanes]:
    size = (cell[0] + cell[1]).as_float()
    return size, cell[1].as_float() - size * share


def _pearson_term(size: Lanes, excess: Lanes) -> Lanes:
    return excess.roughly_over(size + _TINY) * excess


def quadratic_bound(table: LaneTable, chord: Callable[[int, int], Lanes]) -> Lanes:
    """A looser `chord_bound` at half the cost: Pearson's statistic, with each term at its steepest."""
    return _sum(
        _sum(_pearson_term(*_size_and_excess(cell, chord(p, SHARE))) for cell in row) * chord(p, STEEPEST)
        for p, row in enumerate(table.reshape(-1, 3, 2))
    )


def chord_bound(table: LaneTable, chord: Callable[[int, int], Lanes]) -> Lanes:
    """Bounds the deviance of the model that gives each prefix cell p the case share `chord(p, SHARE)`."""
    terms: list[Lanes] = []
    for p, row in enumerate(table.reshape(-1, 3, 2)):
        share, _, centre, below, above = (chord(p, k) for k in range(CHORD_SIZE))
        for cell in row:
            size, excess = _size_and_excess(cell, share)
            offset = excess.roughly_over(size + _TINY)
            terms.append(excess * offset * (centre + offset * below).maximum(centre + offset * above))
    return _sum(terms)


def _least_deviance(table: LaneTable, share: Lanes) -> Lanes:
    """By Pinsker's inequality, at most what a pair's last SNP adds to the fit of its first. Any `share` will do."""

    def between_cells(row: LaneTable) -> Lanes:
        sizes, excesses = zip(*(_size_and_excess(cell, share) for cell in row), strict=True)
        whole = _pearson_term(_sum(sizes), _sum(excesses))
        return _sum(map(_pearson_term, sizes, excesses)) - whole * (1 + 4 * ROUGH_ERROR)

    return _sum(map(between_cells, table)) * (4 - 8 * ROUGH_ERROR)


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
            deviance += gap * gap * (both + fitted).roughly_over(fitted * (both + seen) + _TINY)
            surplus += gap
    return deviance * (1 + 2 * ROUNDING + ROUGH_ERROR), 2 * surplus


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


class Known(NamedTuple):
    """Where a bound finds what it needs beside the table."""

    of_prefix: Memory
    of_last: Memory
    limits: Memory
    of_pairs: list[Lanes]
    """What `CountBound.of_pairs` gave for an earlier prefix with the same SNP, at each position; or nothing."""


@dataclass(frozen=True)
class CountBound:
    """The scan's bounds for cases and controls, cheapest first.

    A prefix's facts are the chords of its cells, and then that of the whole study.
    The limits are the three floors, and then the `unneeded_allowances`.
    """

    screen: str

    def subtracts_pairs(self, order: int) -> bool:
        return self.screen == INTERACTION and order == 3

    def chord_size(self, order: int) -> int:
        return CHORD_SIZE if has_chord_bound(self.screen, order) else STEEPEST + 1 if self.subtracts_pairs(order) else 0

    def _chords(self, order: int, of_prefix: Memory) -> Callable[[int, int], Lanes]:
        return lambda cell, index: (of_prefix + (cell * self.chord_size(order) + index)).splat(FLOAT_LANES)

    def of_pairs(self, table: LaneTable, of_prefix: Memory) -> list[Lanes]:
        """For each SNP of a triple's prefix, at most what its pair with the last SNP takes from the triple's `g`."""
        whole_study = partial(self._chords(3, of_prefix), 9)
        alone = quadratic_bound(table.sum((0, 1)), lambda _, index: whole_study(index)) * 0.5
        return [_least_deviance(table.sum(other), whole_study(SHARE)) - alone for other in (1, 0)]

    def flags(self, table: Callable[[], LaneTable], known: Known) -> ir.Value:
        """The mask of the lanes that may reach the floors. `table` loads whole numbers."""
        counts, builder = table(), known.limits.builder
        order = counts.ndim - 1
        chord = self._chords(order, known.of_prefix)

        def floor(index: int) -> Lanes:
            return (known.limits + index).splat(FLOAT_LANES)

        def again() -> LaneTable:
            forget_memory(builder)
            return table()

        def of_triple() -> Lanes:
            given_prefix = quadratic_bound(counts, chord)
            g = given_prefix - _sum(known.of_pairs or self.of_pairs(counts, known.of_prefix))
            return g.may_reach(floor(0)) | given_prefix.may_reach(floor(1))

        def in_singles() -> Lanes:
            return may_pass(self.screen, as_floats(again()), floor(0), floor(1))

        def in_doubles() -> Lanes:
            # The best pairs of very rare SNPs score less than what 32 bits can lose in a large study.
            own, lrt = (floor(index).as_double() + floor(3 + index).as_double() for index in (0, 1))
            return may_pass(self.screen, np.frompyfunc(Lanes.as_double, 1, 1)(again()), own, lrt)

        if has_chord_bound(self.screen, order):
            stages = [
                lambda: quadratic_bound(counts, chord).may_reach(floor(2)),
                lambda: chord_bound(again(), chord).may_reach(floor(2)),
                in_doubles if order == 2 else in_singles,
            ]
            return cascade(builder, stages)
        return cascade(builder, [of_triple, in_singles] if self.subtracts_pairs(order) else [in_singles])
