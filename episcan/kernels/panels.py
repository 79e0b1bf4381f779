"""The sample-major layout that the screens count on, and the lists of samples that they add up.

A panel holds 512 columns (SNPs, or permutations) as [chunk of samples, plane, sample, word], so that one sample of
one plane is one cache line. Each chunk ends in a row of zeros, which pads the lists.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.adder import (
    COLUMNS,
    LOOK_AHEAD,
    MOST_ROWS,
    ROW_STEP,
    ROW_WORDS,
    TOTAL_BITS,
    TOTALS_PER_VECTOR,
    sum_rows,
)
from episcan.kernels.bits import ONE, lowest_bit, popcount
from episcan.kernels.jit import helper, kernel
from episcan.kernels.packing import Words

STRIDE = COLUMNS + 32
"""The distance between runs of totals; a power of two would crowd them into a few cache sets."""

Totals = NDArray[Any]

_HUGE_PAGE = 1 << 21
_BLOCK_MASKS = np.array([~np.uint64(0) // np.uint64((1 << (1 << step)) + 1) for step in range(6)], np.uint64)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """An array that starts on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    # NumPy asks for huge pages only for large blocks from `empty`; they spare the screens many TLB misses.
    alignment = _HUGE_PAGE if size >= _HUGE_PAGE // 4 else 64
    spare = np.empty(size + 2 * alignment, np.uint8)
    start = -spare.ctypes.data % alignment
    spare[start : start + size] = 0
    return spare[start : start + size].view(dtype).reshape(shape)


def total_type(largest_total: int) -> type:
    """Narrow totals halve the cache traffic, wherever they can hold the count."""
    return np.uint16 if largest_total < 1 << 16 else np.uint32


def empty_panels(columns: int, planes: int, words: int) -> Words:
    chunks = -(-words // (MOST_ROWS // 64))
    return aligned_zeros((-(-columns // COLUMNS), chunks, planes, -(-words // chunks) * 64 + 1, ROW_WORDS), np.uint64)


@kernel
def fill_panel(columns: Words, first_lane: int, panel: Words) -> None:
    """Transpose up to 512 `columns` [column, plane, word] into a zeroed panel, from `first_lane` on."""
    chunks, planes, height = panel.shape[:3]
    chunk_words = height // 64
    flat = panel.reshape(-1)
    for chunk in range(chunks):
        for plane in range(planes):
            for w in range(min(chunk_words, columns.shape[2] - chunk * chunk_words)):
                at = ((chunk * planes + plane) * height + w * 64) * ROW_WORDS
                block = flat[at : at + COLUMNS]
                for column in range(len(columns)):
                    lane = first_lane + column
                    bit = lane % TOTALS_PER_VECTOR * TOTAL_BITS + lane // TOTALS_PER_VECTOR
                    block[bit % 64 * ROW_WORDS + bit // 64] = columns[column, plane, chunk * chunk_words + w]
                for step in range(6):
                    shift, span = np.uint64(1 << step), ROW_WORDS << step
                    for first in range(0, COLUMNS, 2 * span):
                        for low in range(np.uint64(first), np.uint64(first + span)):
                            high = np.uint64(low) + np.uint64(span)
                            moved = (block[low] >> shift ^ block[high]) & _BLOCK_MASKS[step]
                            block[low] ^= moved << shift
                            block[high] ^= moved


@helper
def list_capacity(panels: Words, lists: int, members: int) -> int:
    """Room for `lists` lists that hold `members` samples between them."""
    return members + (lists * panels.shape[1] + 1) * ROW_STEP + LOOK_AHEAD


@helper
def append_list(
    panels: Words, left: Words, left_at: int, right: Words, right_at: int, words: int, entry: int, bounds: Any, out: Any
) -> np.int64:
    """List, as number `entry`, the samples that two masks share, and return how many there are.

    Its rows in chunk c are out[bounds[entry * chunks + c] : bounds[entry * chunks + c + 1]].
    """
    chunks, height = panels.shape[1], panels.shape[3]
    chunk_words = height // 64
    at, members = np.uint64(bounds[entry * chunks]), np.int64(0)
    for chunk in range(chunks):
        first, start = chunk * chunk_words, at
        for w in range(min(chunk_words, words - first)):
            word = left[np.uint64(left_at + first + w)] & right[np.uint64(right_at + first + w)]
            end = at + np.uint64(popcount(word))
            # Writing four at a time, past the end if need be, costs less than mispredicting each word's length.
            while at < end:
                for ahead in range(4):
                    out[at + np.uint64(ahead)] = (w * 64 + lowest_bit(word)) * ROW_WORDS
                    word &= word - ONE
                at += np.uint64(4)
            at = end
        members += np.int64(at - start)
        for ahead in range(ROW_STEP):
            out[at + np.uint64(ahead)] = (height - 1) * ROW_WORDS
        at = (at + np.uint64(ROW_STEP - 1)) & ~np.uint64(ROW_STEP - 1)
        bounds[entry * chunks + chunk + 1] = at
    return members


@helper
def count_lists(
    panels: Words, panel: int, listed: Any, bounds: Any, first: int, lists: int, classes: int, out: Totals, at: int
) -> None:
    """Total each plane of a panel over `lists` lists from number `first`, into out[at:] as [list, plane, STRIDE].

    Lists take turns among `classes` classes. Those of one class are done together, as they read the same rows.
    """
    _, chunks, planes, height, _ = panels.shape
    for chunk in range(chunks):
        for plane in range(planes):
            matrix_at = ((panel * chunks + chunk) * planes + plane) * height * ROW_WORDS
            for status in range(classes):
                index = status
                while index < lists:
                    entry = np.uint64((first + index) * chunks + chunk)
                    start, stop, out_at = bounds[entry], bounds[entry + ONE], at + (index * planes + plane) * STRIDE
                    if start < stop or chunk == 0:
                        sum_rows(panels, matrix_at, listed, start, stop, out, out_at, chunk > 0)
                    index += classes


@helper
def add_candidates(flags: Any, prefix: int, first: int, least: int, found: Any, n_found: int) -> int:
    """Add to `found` the flagged columns, counting from `first`, that are not below `least`. Returns its new length."""
    while flags:
        column = first + lowest_bit(flags)
        flags &= flags - ONE
        if column >= least:
            found[n_found, 0], found[n_found, 1] = prefix, column
            n_found += 1
    return n_found
