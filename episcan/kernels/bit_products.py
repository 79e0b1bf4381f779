"""Products of the genotype matrix with sixteen vectors at once, by tables (Arlazarov et al. 1970).

A sample's codes at four SNPs make a byte, and a table has a row of sixteen values for each byte. So one addition
serves four calls, whether or not they are missing.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.jit import kernel
from episcan.kernels.lanes import INDEX, Lanes, Memory, Variable, loop
from episcan.kernels.packing import Words
from episcan.kernels.panels import aligned_zeros

VECTORS = 16

Singles = NDArray[np.float32]

_TABLES_AT_ONCE = 4
_SNPS_AT_ONCE = 4 * _TABLES_AT_ONCE
_TABLE_ROWS = 256 + 11
"""The spare rows keep the tables' common bytes out of each other's cache sets."""
_WORDS_AT_ONCE = 64
"""The vectors of so many words of samples stay in the second-level cache, while SNPS_A_BATCH SNPs go by."""
SNPS_A_BATCH = 128


def _sweep(is_look_up: bool) -> Any:
    """For the words from `start` to `stop`, add to each sample's row of `vectors` the table rows that its bytes select.

    Or else add its row to those table rows. The SNPs are those from `snp` on, and the tables those from `table` on.
    """

    @intrinsic
    def sweep(_: Any, planes: Any, snp: Any, start: Any, stop: Any, tables: Any, table: Any, vectors: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            planes, tables, vectors = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 4, 6))
            n_snps, _, words = cgutils.unpack_tuple(
                builder, context.make_array(signature.args[0])(context, builder, args[0]).shape
            )
            tables += builder.mul(args[5], INDEX(_TABLE_ROWS * VECTORS))
            short, rows = ir.IntType(16), []
            for k in range(_SNPS_AT_ONCE):
                own = builder.add(args[1], INDEX(k))
                own = builder.select(builder.icmp_signed("<", own, n_snps), own, args[1])
                rows += [planes + builder.mul(builder.add(own, own), words) + bit for bit in (0, words)]
            places = Memory(builder, cgutils.alloca_once(builder, short, 64 * _TABLES_AT_ONCE))
            with loop(builder, args[2], args[3], 1) as w:
                for table in range(_TABLES_AT_ONCE):
                    place = Lanes.splat(builder, short(table * _TABLE_ROWS * VECTORS), 64)
                    for bit, row in enumerate(rows[8 * table : 8 * table + 8]):
                        flags = builder.bitcast((row + w).element(), ir.VectorType(ir.IntType(1), 64))
                        place = Lanes(builder, builder.select(flags, (place + (VECTORS << bit)).value, place.value))
                    place.store((places + 64 * table).pointer)
                with loop(builder, INDEX(0), INDEX(64), 1) as sample:
                    own = vectors + builder.mul(w, INDEX(64 * VECTORS)) + builder.mul(sample, INDEX(VECTORS))
                    chosen = ((places + sample + 64 * table).element() for table in range(_TABLES_AT_ONCE))
                    entries, values = [tables + builder.zext(place, INDEX) for place in chosen], own.vector(VECTORS)
                    if is_look_up:
                        sum((entry.vector(VECTORS) for entry in entries), values).store(own.pointer)
                    else:
                        for entry in entries:
                            (entry.vector(VECTORS) + values).store(entry.pointer)

        return types.void(planes, types.intp, types.intp, types.intp, tables, types.intp, vectors), emit

    return sweep


_look_up, _spread = _sweep(is_look_up=True), _sweep(is_look_up=False)


@intrinsic
def _turn_table(_: Any, tables: Any, table: Any, values: Any, snp: Any) -> Any:
    """Turn a table of sums over samples into one of sums over its four SNPs, which have the `values` from `snp` on.

    Each SNP's product with the vectors comes from the first. The second weights the SNPs' values by those products.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        table, values = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 2))
        table, values = (
            table + builder.mul(args[1], INDEX(_TABLE_ROWS * VECTORS)),
            values + builder.mul(args[3], INDEX(4)),
        )

        def value(snp: int, nibble: ir.Value) -> Lanes:
            code = builder.and_(builder.lshr(nibble, INDEX(snp % 2 * 2)), INDEX(3))
            return (values + 4 * snp + code).splat(VECTORS)

        def rows(high: ir.Value) -> list[Memory]:
            return [table + builder.mul(high, INDEX(16 * VECTORS)) + low * VECTORS for low in range(16)]

        zero = table.vector(VECTORS).like(0)
        by_low, of_high = [Variable(zero) for _ in range(16)], {snp: Variable(zero) for snp in (2, 3)}
        with loop(builder, INDEX(0), INDEX(16), 1) as high:
            sums = [row.vector(VECTORS) for row in rows(high)]
            for total, own in zip(by_low, sums, strict=True):
                total.set(total.get() + own)
            together = sum(sums[1:], sums[0])
            for snp, product in of_high.items():
                product.set(product.get() + value(snp, high) * together)
        of_low = [sum((value(snp, INDEX(k)) * total.get() for k, total in enumerate(by_low)), zero) for snp in (0, 1)]
        low_parts = [value(0, INDEX(low)) * of_low[0] + value(1, INDEX(low)) * of_low[1] for low in range(16)]
        with loop(builder, INDEX(0), INDEX(16), 1) as high:
            high_part = value(2, high) * of_high[2].get() + value(3, high) * of_high[3].get()
            for row, low_part in zip(rows(high), low_parts, strict=True):
                (low_part + high_part).store(row.pointer)

    return types.void(tables, types.intp, values, types.intp), emit


@kernel
def _add_products(planes: Words, values: Singles, vectors: Singles, tables: Singles, batch: int, out: Singles) -> None:
    words = planes.shape[2]
    for first in range(0, len(planes), batch):
        for at in range(len(tables)):
            tables[at] = 0
        count = min(batch, len(values) - first)
        for start in range(0, words, _WORDS_AT_ONCE):
            for snp in range(0, count, _SNPS_AT_ONCE):
                _spread(planes, first + snp, start, min(start + _WORDS_AT_ONCE, words), tables, snp // 4, vectors)
        for snp in range(0, count, 4):
            _turn_table(tables, snp // 4, values, first + snp)
        for start in range(0, words, _WORDS_AT_ONCE):
            for snp in range(0, count, _SNPS_AT_ONCE):
                _look_up(planes, first + snp, start, min(start + _WORDS_AT_ONCE, words), tables, snp // 4, out)


def empty_vectors(n_samples: int) -> Singles:
    """Zeros [sample, VECTORS] for whole words of samples."""
    return aligned_zeros((-(-n_samples // 64) * 64, VECTORS), np.float32)


def add_relationship_product(planes: Words, values: Singles, vectors: Singles, out: Singles) -> None:
    """Add Z'Z `vectors` to `out`, where Z [SNP, sample] holds the `values` [SNP, code] of the calls in `planes`.

    Both are shaped as `empty_vectors`, and `vectors` is zero past the last sample.
    """
    padded = np.zeros((-(-len(values) // _SNPS_AT_ONCE) * _SNPS_AT_ONCE, 4), np.float32)
    padded[: len(values)] = values
    batch = SNPS_A_BATCH if planes.shape[2] > _WORDS_AT_ONCE else _SNPS_AT_ONCE
    _add_products(planes, padded, vectors, aligned_zeros((batch // 4 * _TABLE_ROWS * VECTORS,), np.float32), batch, out)
