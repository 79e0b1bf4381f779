"""Products of a bit matrix with sixteen vectors at once, by tables for each four bits (Arlazarov et al. 1970)."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.jit import kernel
from episcan.kernels.lanes import INDEX, Memory
from episcan.kernels.packing import Words

VECTORS = 16

Singles = NDArray[np.float32]


def _table_step(is_look_up: bool) -> Any:
    """Add to row `row` the table entries that a word selects, or else add that row to those entries."""

    @intrinsic
    def step(_: Any, tables: Any, word: Any, rows: Any, row: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            table, own = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 2))
            own += builder.mul(args[3], INDEX(VECTORS))
            nibbles = [builder.and_(builder.lshr(args[1], INDEX(4 * k)), INDEX(15)) for k in range(16)]
            entries = [table + 16 * VECTORS * k + builder.mul(bits, INDEX(VECTORS)) for k, bits in enumerate(nibbles)]
            values = own.vector(VECTORS)
            if is_look_up:
                sum((entry.vector(VECTORS) for entry in entries), values).store(own.pointer)
            else:
                for entry in entries:
                    (entry.vector(VECTORS) + values).store(entry.pointer)

        return types.void(tables, types.uint64, rows, types.intp), emit

    return step


_look_up, _spread = _table_step(is_look_up=True), _table_step(is_look_up=False)


@kernel
def add_product(bits: Words, values: Singles, tables: Singles, out: Singles) -> None:
    """Add to `out` [row, vector] the sums of `values` [sample, vector] over the set bits of `bits` [word, row].

    `tables` [16, 16, vector] is scratch.
    """
    for w in range(len(bits)):
        for nibble in range(16):
            for v in range(VECTORS):
                tables[nibble, 0, v] = 0
            for bit in range(4):
                for entry in range(1 << bit):
                    for v in range(VECTORS):
                        tables[nibble, entry + (1 << bit), v] = (
                            tables[nibble, entry, v] + values[w * 64 + nibble * 4 + bit, v]
                        )
        for row in range(bits.shape[1]):
            _look_up(tables, bits[w, row], out, row)


@kernel
def add_transposed_product(bits: Words, values: Singles, tables: Singles, out: Singles) -> None:
    """Add to `out` [sample, vector] the sums of `values` [row, vector] over the rows in which its bit is set."""
    for w in range(len(bits)):
        tables.reshape(-1)[:] = 0
        for row in range(bits.shape[1]):
            _spread(tables, bits[w, row], values, row)
        for nibble in range(16):
            for bit in range(3, -1, -1):
                for entry in range(1 << bit):
                    for v in range(VECTORS):
                        out[w * 64 + nibble * 4 + bit, v] += tables[nibble, entry + (1 << bit), v]
                        tables[nibble, entry, v] += tables[nibble, entry + (1 << bit), v]
