"""The scan's inner loop: a block of prefixes against panels of last SNPs.

A prefix is all but the last SNP of a set. Only the samples with rare genotypes are added up, for each term of the
prefix: each choice of a rare genotype, a missing call or "any" at each of its SNPs. The cells follow by subtraction.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.adder import COLUMNS, STRIDE
from episcan.kernels.bits import ONE, lowest_bit
from episcan.kernels.bounds import CountBound, Known, LaneTable, cells_from_margins
from episcan.kernels.jit import bare_kernel
from episcan.kernels.lanes import FLOAT_LANES, Memory, offsets_into
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import Totals
from episcan.kernels.row_lists import RowLists
from episcan.kernels.term_sums import GROUP, PLANE_SIZE, MissingCalls, add_missing_calls, sum_terms
from episcan.kernels.weighted_bounds import WeightedBound

Bound = CountBound | WeightedBound
Singles = NDArray[np.float32]


class Prefixes(NamedTuple):
    places: Integers
    """[prefix, term]: where the sums of each of its terms begin."""
    cells: Totals
    """[prefix, run, cell]: the sums over each of its genotype cells."""
    first_columns: Integers
    has_new_snp: NDArray[np.bool_]
    """Whether no earlier prefix has one of its SNPs."""
    new_terms: Integers
    """The bounds of the terms that each group is the first to need."""


class Facts(NamedTuple):
    """What a bound knows beside a set's table."""

    of_prefix: Singles
    """[prefix, fact]"""
    of_last: Singles
    """[panel, fact, column]"""
    of_pairs: Singles
    """Room as long as the sums, for what triples learn of their pairs."""


def _table(order: int, has_missing: bool, sums: Memory, places: Memory, cells: Memory) -> LaneTable:
    """The two sums of each genotype cell, for one prefix and some columns."""
    levels = 3 + has_missing

    def of_run(run: int) -> LaneTable:
        of_terms = np.empty((levels ** (order - 1), levels - 1), object)
        for term, plane in np.ndindex(of_terms.shape):
            slot = sums + (places + term).element()
            of_terms[term, plane] = (slot + (plane * PLANE_SIZE + run * STRIDE)).vector(FLOAT_LANES)
        by_snp = of_terms.reshape(*(levels,) * (order - 1), -1)
        rare = cells_from_margins(by_snp, range(order - 1)).reshape(-1, levels - 1)
        whole = [(cells + (run * len(rare) + cell)).splat(FLOAT_LANES) for cell in range(len(rare))]
        return cells_from_margins(np.column_stack([np.array(whole), rare]), [1]).reshape((3,) * order)

    return np.stack([of_run(0), of_run(1)], -1)


def _intrinsics(order: int, has_missing: bool, bound: Bound, keeps_pairs: bool) -> tuple[Any, Any]:
    def pair_places(of_pairs: Memory, places: Memory) -> list[Memory]:
        """What is known of a SNP is kept at the place of its first rare genotype's term."""
        return [of_pairs + (places + term).element() for term in (3, 1) if keeps_pairs]

    @intrinsic
    def keep_pairs(_: Any, arrays: Any, offsets: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            sums, of_pairs, places, cells, of_prefix, *_ = Memory.each_of(context, builder, signature, args)
            assert isinstance(bound, CountBound)
            values = bound.of_pairs(_table(order, has_missing, sums, places, cells), of_prefix)
            for lanes, place in zip(values, pair_places(of_pairs, places), strict=True):
                lanes.store(place.pointer)

        return types.void(arrays, offsets_into(arrays)), emit

    @intrinsic
    def screen_lanes(_: Any, arrays: Any, offsets: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            sums, of_pairs, places, cells, *facts = Memory.each_of(context, builder, signature, args)
            kept = [place.vector(FLOAT_LANES) for place in pair_places(of_pairs, places)]
            known = Known._make([*facts, kept])
            return bound.flags(lambda: _table(order, has_missing, sums, places, cells), known)

        return types.uint64(arrays, offsets_into(arrays)), emit

    return keep_pairs, screen_lanes


@functools.cache
def scan_kernel(order: int, has_missing: bool, bound: Bound) -> Callable[..., tuple[int, int]]:
    """The kernel that screens sets of `order` SNPs."""
    # With no missing call, a pair's table is the same in every triple that holds it.
    keeps_pairs = bound.subtracts_pairs(order) and not has_missing
    keep_pairs, screen_lanes = _intrinsics(order, has_missing, bound, keeps_pairs)
    places_size, cells_size = (3 + has_missing) ** (order - 1), 2 * 3 ** (order - 1)
    may_transpose = has_missing and order == 2

    def screen_panels(
        panels: Words,
        lists: RowLists,
        terms: Integers,
        prefixes: Prefixes,
        missing: MissingCalls,
        narrow: NDArray[np.int16],
        sums: Totals,
        facts: Facts,
        limits: Singles,
        step: int,
        found: Integers,
    ) -> tuple[int, int]:
        """Put (prefix, column) candidates in `found`. Returns their number, and the step to resume at or -1."""
        first_columns, n_found = prefixes.first_columns, 0
        arrays = sums, facts.of_pairs, prefixes.places, prefixes.cells, facts.of_prefix, facts.of_last, limits
        for at in range(step, len(panels) * len(first_columns)):
            if n_found + COLUMNS > len(found):
                return n_found, at
            panel, prefix = at // len(first_columns), at % len(first_columns)
            least, left, right = first_columns[prefix], panel * COLUMNS, (panel + 1) * COLUMNS
            if prefix % GROUP == 0:
                chosen = prefixes.new_terms[prefix // GROUP], prefixes.new_terms[prefix // GROUP + 1]
                sum_terms(panels, panel, lists, terms, chosen, right, narrow, sums)
                if may_transpose and len(missing.panels) and least < right:
                    add_missing_calls(missing, prefix, (least if least > left else left, right), narrow, sums)
            facts_at, last_at = prefix * facts.of_prefix.shape[1], left * facts.of_last.shape[1]
            own = prefix * places_size, prefix * cells_size, facts_at
            if keeps_pairs and prefixes.has_new_snp[prefix]:
                for lane in range(0, COLUMNS, FLOAT_LANES):
                    keep_pairs(arrays, (lane, lane, own[0], own[1], own[2], 0, 0))
            for lane in range((least - left) & -FLOAT_LANES if least > left else 0, COLUMNS, FLOAT_LANES):
                flags = screen_lanes(arrays, (lane, lane, own[0], own[1], own[2], last_at + lane, 0))
                while flags:
                    column = left + lane + lowest_bit(flags)
                    found[n_found, 0], found[n_found, 1] = prefix, column
                    n_found, flags = n_found + (column >= least), flags & (flags - ONE)
        return n_found, -1

    return bare_kernel(screen_panels, variant=f"{order}_{has_missing}_{bound}")
