"""The sample-major layout that the screens count on.

A panel holds 512 columns (SNPs, or permutations) as [plane, row, word], so that one sample of one plane is one cache
line. Sample i is row i + 1. Row 0 is all zeros, and pads the lists of rows.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.adder import COLUMNS, ROW_WORDS, TOTAL_BITS, TOTALS_PER_VECTOR
from episcan.kernels.hints import keep_loops_plain
from episcan.kernels.jit import bare_kernel
from episcan.kernels.lanes import Lanes, Memory, offsets_into
from episcan.kernels.packing import Integers, Words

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
    """Narrow totals halve the cache traffic, wherever they can hold the sum."""
    return np.int16 if largest_total < 1 << 15 else np.int32


def empty_panels(columns: int, planes: int, words: int) -> Words:
    return aligned_zeros((-(-columns // COLUMNS), planes, words * 64 + 1, ROW_WORDS), np.uint64)


@intrinsic
def _exchange_bits(_: Any, arrays: Any, offsets: Any, shift: Any, mask: Any) -> Any:
    """Exchange the bits of one row that lie `shift` above a mask with those of another row that lie in it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        low, high = Memory.each_of(context, builder, signature, args)
        places, chosen = (Lanes.splat(builder, value, ROW_WORDS) for value in args[2:])
        moved = (low.vector(ROW_WORDS) >> places ^ high.vector(ROW_WORDS)) & chosen
        (low.vector(ROW_WORDS) ^ moved << places).store(low.pointer)
        (high.vector(ROW_WORDS) ^ moved).store(high.pointer)

    return types.void(arrays, offsets_into(arrays), types.int64, types.uint64), emit


@bare_kernel
def _transpose(columns: Words, places: Integers, rows: Words) -> None:
    """Fill the flat `rows` with 64 x 64 bit transpositions, after putting each of `columns` at its place in them."""
    keep_loops_plain()
    for w in range(columns.shape[1]):
        block = (w * 64 + 1) * ROW_WORDS
        for column in range(len(columns)):
            rows[np.uint64(block + places[column])] = columns[column, w]
        for step in range(6):
            shift, mask = 1 << step, _BLOCK_MASKS[step]
            for number in range(32):
                low = block + (number + (number & -shift)) * ROW_WORDS
                _exchange_bits((rows, rows), (low, low + shift * ROW_WORDS), shift, mask)


def fill_panel(columns: Words, first_lane: int, panel: Words) -> None:
    """Transpose up to 512 `columns` [column, plane, word] into a zeroed panel, from `first_lane` on."""
    lanes = first_lane + np.arange(len(columns))
    bits = lanes % TOTALS_PER_VECTOR * TOTAL_BITS + lanes // TOTALS_PER_VECTOR
    for plane, rows in enumerate(panel):
        _transpose(np.ascontiguousarray(columns[:, plane]), bits % 64 * ROW_WORDS + bits // 64, rows.reshape(-1))


def panels_of(masks: Words) -> Words:
    """Panels of one plane, whose columns are `masks` [column, word]."""
    panels = empty_panels(len(masks), 1, masks.shape[1])
    for index, panel in enumerate(panels):
        fill_panel(masks[index * COLUMNS : (index + 1) * COLUMNS, None], 0, panel)
    return panels
