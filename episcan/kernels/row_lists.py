"""The lists of a panel's rows that the adders sum: the samples of a mask, in segments that share a class."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.adder import LOOK_AHEAD, MOST_ROWS, ROW_STEP, ROW_WORDS
from episcan.kernels.bits import ONE, lowest_bit, popcount
from episcan.kernels.hints import keep_loops_plain
from episcan.kernels.jit import bare_helper, bare_kernel, inlined
from episcan.kernels.lanes import HAS_BYTE_COMPRESS, INT32, Lanes, Memory, offsets_into
from episcan.kernels.packing import Integers, Words

SPARE_ROWS = 64 + ROW_STEP + LOOK_AHEAD
"""Listing writes, and adding reads, up to so many entries past the last list."""
SPARE_WORDS = 64
SAMPLED_WORDS = 16
BOTH_RUNS = 3

_EARLIER_TERMS = 128
ROWS_A_CLASS, ROWS_A_DIGIT = 38, 25
"""So many rows could be added in the time that it takes to finish a segment."""

Rows = NDArray[np.uint32]


class RowLists(NamedTuple):
    """The samples of some terms. A term is a set of samples whose values are to be summed against each column."""

    rows: Rows
    """Offsets into a plane of a panel, in words."""
    segments: NDArray[np.int32]
    """[segment, 4]: its start in `rows`, its size, its class, and a bit for each sum that it is the first to write."""
    starts: Integers
    """[term, stretch + 1]: the bounds of a term's segments in each stretch of classes."""
    values: NDArray[np.int16]
    """[class, 2]: what a sample adds to the two sums. Class 2c + 1 takes away what class 2c adds."""
    totals: Integers
    """[term, 2]: the two sums over all of a term's samples."""


class Coding(NamedTuple):
    """Two ways to list samples that have many different values.

    A sample is listed once in its class, or once for each signed binary digit of its values. The second way adds more
    rows in fewer segments, which suits short lists. The digits are classes too, and come after the others.
    """

    of_row: Rows
    stretches: Integers
    digits: Integers
    """For each class, how many digits it has, and then those."""


def word_spans(mask: Words) -> Integers:
    """The bounds of runs of words, in each of which a mask has no more samples than the adders can count."""
    filled = np.unpackbits(mask.view(np.uint8)).reshape(-1, 64).sum(1).cumsum() // (MOST_ROWS - 64)
    return np.concatenate([[0], np.flatnonzero(np.diff(filled)) + 1, [len(mask)]])


@intrinsic
def _compress_word(_: Any, rows: Any, at: Any, word: Any, first_row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out = Memory.of(context, builder, signature.args[0], args[0]) + args[1]
        bits, first_row = Lanes.set_bits(builder, args[2]), Lanes.splat(builder, args[3], 16)

        def store(start: int) -> None:
            offsets = bits.shuffled(range(start, start + 16)).widened(INT32) * ROW_WORDS + first_row
            offsets.store((out + start).pointer)

        store(0)
        with builder.if_then(builder.icmp_unsigned(">", builder.ctpop(args[2]), args[2].type(16))):
            for start in (16, 32, 48):
                store(start)

    return types.void(rows, types.uint64, types.uint64, types.uint32), emit


@inlined
def _append_word(word: np.uint64, w: int, rows: Rows, at: np.uint64) -> np.uint64:
    """List from `at` the samples of word number `w`, and return where the list now ends."""
    first_row, end = (w * 64 + 1) * ROW_WORDS, at + np.uint64(popcount(word))
    if HAS_BYTE_COMPRESS:
        _compress_word(rows, at, word, first_row)
    else:
        # Writing four at a time, past the end if need be, costs less than mispredicting each word's length.
        while at < end:
            for ahead in range(4):
                rows[at + np.uint64(ahead)] = first_row + lowest_bit(word) * ROW_WORDS
                word &= word - ONE
            at += np.uint64(4)
    return end


@inlined
def _close_list(rows: Rows, start: int, end: np.uint64) -> int:
    for ahead in range(ROW_STEP):
        rows[end + np.uint64(ahead)] = 0
    return int(np.int64(end)) - start


@bare_helper
def append_rows(left: Words, left_at: int, right: Words, right_at: int, span: Any, rows: Rows, start: int) -> int:
    """List from `start` the samples that two flat masks share in a `span` of words, and return their number.

    The list is padded, so the next one begins at `start + padded(number)`.
    """
    at = np.uint64(start)
    for w in range(span[0], span[1]):
        at = _append_word(left[np.uint64(left_at + w)] & right[np.uint64(right_at + w)], w, rows, at)
    return _close_list(rows, start, at)


@intrinsic
def _shared_words(_: Any, arrays: Any, offsets: Any) -> Any:
    """A bit for each of the next 64 words in which two masks share a sample."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (memory.vector(64) for memory in Memory.each_of(context, builder, signature, args))
        return Lanes(builder, builder.icmp_unsigned("!=", (left & right).value, left.like(0).value)).as_mask()

    return types.uint64(arrays, offsets_into(arrays)), emit


@bare_helper
def _append_sparse(left: Words, left_at: int, right: Words, right_at: int, span: Any, rows: Rows, start: int) -> int:
    """`append_rows` that passes over empty words. It reads up to SPARE_WORDS past the span."""
    at = np.uint64(start)
    for first in range(span[0], span[1], 64):
        words = _shared_words((left, right), (left_at + first, right_at + first))
        if span[1] - first < 64:
            words &= (ONE << np.uint64(span[1] - first)) - ONE
        while words:
            w, words = first + lowest_bit(words), words & (words - ONE)
            at = _append_word(left[np.uint64(left_at + w)] & right[np.uint64(right_at + w)], w, rows, at)
    return _close_list(rows, start, at)


@bare_helper
def padded(size: int) -> int:
    return (size + ROW_STEP - 1) & -ROW_STEP


@bare_helper
def _record(out: RowLists, segment: int, term: int, start: int, size: int, sample_class: int, fresh: int) -> None:
    out.segments[segment, 0], out.segments[segment, 1] = start, size
    out.segments[segment, 2], out.segments[segment, 3] = sample_class, fresh
    out.totals[term, 0] += size * out.values[sample_class, 0]
    out.totals[term, 1] += size * out.values[sample_class, 1]


@bare_kernel
def list_rows(
    masks: Words, factors: Integers, parents: Integers, groups: Words, parts: Integers, scratch: Words, out: RowLists
) -> None:
    """List the samples that each term's `factors` [term, factor] share, which are rows of `masks`.

    A term with a parent lists only the samples by which the two differ. Each of `parts` is a stretch with one class:
    where its mask begins in the flat `groups`, its first and last word, and the sums that it is the first to write.
    `groups`, and `scratch` with room for two masks, end in SPARE_WORDS.
    """
    words, start, segment = masks.shape[1], 0, 0
    for term in range(len(factors)):
        parent = parents[term]
        for factor in range(factors.shape[1]):
            row = np.uint64(factors[term, factor])
            for w in range(words):
                scratch[w] = masks[row, w] & (scratch[w] if factor else masks[row, w])
        if parent >= 0:
            out.totals[term, 0], out.totals[term, 1] = out.totals[parent, 0], out.totals[parent, 1]
            row = np.uint64(factors[parent, 0])
            for w in range(words):
                own, other = scratch[w], masks[row, w]
                scratch[w], scratch[np.uint64(words + w)] = own & ~other, other & ~own
        out.starts[term, 0] = segment
        for part in range(len(parts)):
            span, fresh = (parts[part, 1], parts[part, 2]), parts[part, 3]
            for is_taken_away in range(1 + (parent >= 0)):
                size = _append_sparse(scratch, is_taken_away * words, groups, parts[part, 0], span, out.rows, start)
                if size or fresh:
                    _record(out, segment, term, start, size, 2 * part + is_taken_away, fresh)
                    start, segment, fresh = start + padded(size), segment + 1, 0
            out.starts[term, part + 1] = segment


@bare_helper
def _are_digits_cheaper(coding: Coding, values: NDArray[np.int16], sizes: Integers) -> bool:
    """Fill in the `sizes` of the digit classes from those of the others, and say whether they take less time to add."""
    first_digit, cost, weights, residuals = len(coding.digits), 0, 0, 0
    for own in range(first_digit):
        size = sizes[own]
        if size:
            cost += size + ROWS_A_CLASS
            weights, residuals = weights + size * abs(values[own, 0]), residuals + size * abs(values[own, 1])
            for k in range(1, coding.digits[own, 0] + 1):
                sizes[coding.digits[own, k]] += size
    for own in range(first_digit, len(sizes)):
        if sizes[own]:
            cost -= sizes[own] + ROWS_A_DIGIT + (sizes[own] > MOST_ROWS) * (1 << 30)
    return cost > 0 and weights < 1 << 15 and residuals < 1 << 15


@bare_kernel
def split_by_class(lists: RowLists, parents: Integers, coding: Coding, ends: Integers, out: RowLists) -> None:
    """Sort lists of a single class into the classes of a `coding`, or else into its digits."""
    keep_loops_plain()
    start, segment, stretches = 0, 0, coding.stretches
    for term in range(len(parents)):
        parent, fresh = parents[term], BOTH_RUNS
        if parent >= 0:
            out.totals[term, 0], out.totals[term, 1] = out.totals[parent, 0], out.totals[parent, 1]
        for own in range(len(ends)):
            ends[own] = 0
        for whole in range(lists.starts[term, 0], lists.starts[term, 1]):
            first, is_taken_away = np.uint64(lists.segments[whole, 0]), np.uint64(lists.segments[whole, 2])
            for at in range(first, first + np.uint64(lists.segments[whole, 1])):
                ends[coding.of_row[lists.rows[at] // np.uint32(ROW_WORDS)] + is_taken_away] += 1
        by_digits, out.starts[term, 0] = _are_digits_cheaper(coding, out.values, ends), segment
        for stretch in range(len(stretches) - 1):
            # Digits are for short lists, which need only one stretch.
            low, high = (
                (len(coding.digits), len(ends) * (stretch == 0))
                if by_digits
                else (stretches[stretch], stretches[stretch + 1])
            )
            for own in range(low, high):
                size, ends[own] = ends[own], start
                if size or (fresh and own + 1 == high):
                    _record(out, segment, term, start, size, own, fresh)
                    for ahead in range(ROW_STEP):
                        out.rows[start + size + ahead] = 0
                    start, segment, fresh = start + padded(size), segment + 1, 0
            out.starts[term, stretch + 1] = segment
        for whole in range(lists.starts[term, 0], lists.starts[term, 1]):
            first, is_taken_away = np.uint64(lists.segments[whole, 0]), np.uint64(lists.segments[whole, 2])
            for at in range(first, first + np.uint64(lists.segments[whole, 1])):
                own = coding.of_row[lists.rows[at] // np.uint32(ROW_WORDS)] + is_taken_away
                for k in range(coding.digits[own, 0] if by_digits else 1):
                    place = np.uint64(coding.digits[own, k + 1]) if by_digits else own
                    out.rows[np.uint64(ends[place])] = lists.rows[at]
                    ends[place] += 1


@bare_kernel
def find_similar(masks: Words, chosen: Integers, sampled: Words, allowed: Integers, out: Integers) -> None:
    """For each of the `chosen` masks, find an earlier one that differs from it in fewer samples than are `allowed`.

    A few `sampled` words of each pick the nearest, and only that one is compared in full. `out` gets its number.
    """
    for own in range(1, len(chosen)):
        if allowed[own] <= 0:
            continue
        nearest, least = 0, 64 * SAMPLED_WORDS + 1
        for other in range(own - _EARLIER_TERMS if own > _EARLIER_TERMS else 0, own):
            distance = 0
            for w in range(SAMPLED_WORDS):
                distance += popcount(sampled[own, w] ^ sampled[np.uint64(other), w])
            if distance <= least:
                nearest, least = other, distance
        distance, first, second = 0, np.uint64(chosen[own]), np.uint64(chosen[nearest])
        for w in range(masks.shape[1]):
            distance += popcount(masks[first, w] ^ masks[second, w])
        if distance < allowed[own]:
            out[own] = nearest
