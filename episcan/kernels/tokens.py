"""From delimited text to a byte a cell, and from those bytes to .bed rows.

A genotype table has few distinct cells. Each is a token, numbered in a hash table that the caller fills.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.bits import ONE, ZERO
from episcan.kernels.jit import kernel
from episcan.kernels.packing import Words

Bytes = NDArray[np.uint8]

TEXT = 255
"""The token of every cell that is not in the hash table."""
SLOTS = 4096

# Flags that say what each byte does in a file.
DELIMITER, LINE_END, PADDING = 1, 2, 4
# Why split_cells stopped.
DONE, OPEN_QUOTE, WRONG_WIDTH = 0, 1, 2

_SEED, _FACTOR, _SLOT_SHIFT = 0xCBF29CE484222325, 0x9E3779B97F4A7C15, 52
_QUOTE, _HASH, _SPACE, _CR, _LF = b'"# \r\n'


def add_token(cell: bytes, token: int, keys: Words, tokens: Bytes) -> None:
    """Enter a cell in the hash table, in which free slots hold TEXT."""
    key = _SEED
    for byte in cell:
        key = (key ^ byte) * _FACTOR % 2**64
    slot = key >> _SLOT_SHIFT
    while tokens[slot] != TEXT:
        slot = (slot + 1) % SLOTS
    keys[slot], tokens[slot] = key, token


@kernel
def split_cells(
    text: Bytes,
    roles: Bytes,
    least_width: int,
    keys: Words,
    tokens: Bytes,
    cells: Bytes,
    lines: NDArray[np.int64],
    spare: Bytes,
) -> tuple[Any, ...]:
    """Fill `cells` [row, column] and `lines` from `text`, which ends with a line end.

    The cells that are TEXT go to `spare`, each followed by a NUL. Returns why it stopped; the rows, bytes of `text`,
    bytes of `spare` and lines that are done; and the width of the last row. Indices are unsigned, for speed.
    """
    size, width = np.uint64(len(text)), np.uint64(cells.shape[1])
    spaced = roles[_SPACE] & DELIMITER
    at = used = column = ZERO
    rows = line = 0
    while at < size and rows < len(cells):
        row_at, row_used, row_line = at, used, line
        while roles[text[at]] & (DELIMITER | PADDING) or text[at] == _QUOTE:
            at += ONE
        if text[row_at] == _HASH and (text[row_at + ONE] <= _SPACE or text[row_at + ONE] == _HASH):
            while not roles[text[at]] & LINE_END:
                at += ONE
        if not roles[text[at]] & LINE_END:
            at, column, overfull, row = row_at, ZERO, False, cells[rows]
            while True:
                while roles[text[at]] & PADDING:
                    at += ONE
                if spaced and roles[text[at]] & LINE_END:
                    break
                start, key = at, np.uint64(_SEED)
                while text[at] == _QUOTE:
                    opening = at
                    while at == opening or text[at] != _QUOTE:
                        key = (key ^ np.uint64(text[at])) * np.uint64(_FACTOR)
                        line += text[at] == _LF
                        at += ONE
                        if at == size:
                            return OPEN_QUOTE, rows, np.intp(row_at), np.intp(row_used), row_line, 0
                    key = (key ^ np.uint64(_QUOTE)) * np.uint64(_FACTOR)
                    at += ONE
                while not roles[text[at]] & (DELIMITER | LINE_END):
                    key = (key ^ np.uint64(text[at])) * np.uint64(_FACTOR)
                    at += ONE
                if column < width:
                    slot = key >> np.uint64(_SLOT_SHIFT)
                    while keys[slot] != key and tokens[slot] != TEXT:
                        slot = (slot + ONE) & np.uint64(SLOTS - 1)
                    token = tokens[slot]
                    row[column] = token
                    if token == TEXT:
                        while start < at:
                            spare[used] = text[start]
                            used += ONE
                            start += ONE
                        spare[used] = 0
                        used += ONE
                elif at > start:
                    overfull = True
                column += ONE
                if roles[text[at]] & LINE_END:
                    break
                at += ONE
            if overfull or np.intp(column) < least_width:
                return WRONG_WIDTH, rows, np.intp(row_at), np.intp(row_used), row_line, np.intp(column)
            lines[rows] = row_line
            rows += 1
        if text[at] == _CR and at + ONE < size and text[at + ONE] == _LF:
            at += ONE
        at += ONE
        line += 1
    return DONE, rows, np.intp(at), np.intp(used), line, 0


@kernel
def mark_tokens(cells: Bytes, seen: Words) -> None:
    """Set a bit of `seen` [variable, 4] for each token that a variable has in `cells` [sample, variable]."""
    for sample in range(len(cells)):
        for variable in range(cells.shape[1]):
            token = np.uint64(cells[sample, variable])
            seen[variable, token >> np.uint64(6)] |= ONE << (token & np.uint64(63))


@kernel
def pack_tokens(cells: Bytes, first_sample: int, codings: NDArray[np.intp], bed_codes: Bytes, out: Bytes) -> None:
    """Add `cells` [sample, variable] to the zeroed .bed rows `out`; a variable's codes are `bed_codes[its coding]`."""
    for start in range(0, len(cells), 128):
        for variable in range(cells.shape[1]):
            coding, byte = np.uint64(codings[variable]), ZERO
            end = np.uint64(min(start + 128, len(cells)))
            sample = np.uint64(start)
            while sample < end:
                at = sample + np.uint64(first_sample)
                byte |= np.uint64(bed_codes[coding, cells[sample, variable]]) << (at & np.uint64(3)) * np.uint64(2)
                sample += ONE
                if at & np.uint64(3) == np.uint64(3) or sample == end:
                    out[variable, at >> np.uint64(2)] |= byte
                    byte = ZERO
