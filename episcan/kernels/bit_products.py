"""Products of the genotype matrix with sixteen vectors at once, by tables (Arlazarov et al. 1970).

A sample's codes at four SNPs make a byte, and a table has a row of sixteen values for each byte. So one addition
serves four calls, whether or not they are missing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.jit import kernel
from episcan.kernels.lanes import FLOAT, INDEX, Lanes, Memory, Variable, loop
from episcan.kernels.packing import Words
from episcan.kernels.panels import aligned_zeros

VECTORS = 16

Singles = NDArray[np.float32]

_TABLES_AT_ONCE = 4
_SNPS_AT_ONCE = 4 * _TABLES_AT_ONCE
_TABLE_ROWS = 256 + 11
"""The spare rows keep the tables' common bytes out of each other's cache sets."""
_WORDS_AHEAD = 16
_WORDS_AT_ONCE = 128
"""The vectors of so many words of samples stay in the second-level cache, while SNPS_A_BATCH SNPs go by."""
SNPS_A_BATCH = 256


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
                        (row + w + _WORDS_AHEAD).prefetch()
                        flags = builder.bitcast((row + w).element(), ir.VectorType(ir.IntType(1), 64))
                        place = Lanes(builder, builder.select(flags, (place + (VECTORS << bit)).value, place.value))
                    place.store((places + 64 * table).pointer)
                # Loads are the bottleneck, so the places of four samples come as one word.
                with loop(builder, INDEX(0), INDEX(64), 4) as sample:
                    first = vectors + builder.mul(w, INDEX(64 * VECTORS)) + builder.mul(sample, INDEX(VECTORS))
                    pointers = ((places + sample + 64 * table).pointer for table in range(_TABLES_AT_ONCE))
                    fours = [builder.load(builder.bitcast(at, INDEX.as_pointer()), align=2) for at in pointers]
                    for k in range(4):
                        chosen = (builder.and_(builder.lshr(four, INDEX(16 * k)), INDEX(0xFFFF)) for four in fours)
                        entries, own = [tables + place for place in chosen], first + k * VECTORS
                        values = own.vector(VECTORS)
                        if is_look_up:
                            sum((entry.vector(VECTORS) for entry in entries), values).store(own.pointer)
                        else:
                            for entry in entries:
                                (entry.vector(VECTORS) + values).store(entry.pointer)

        return types.void(planes, types.intp, types.intp, types.intp, tables, types.intp, vectors), emit

    return sweep


_look_up, _spread = _sweep(is_look_up=True), _sweep(is_look_up=False)


class _Table:
    """One table in the function being built, with the values and the rows of vectors of its four SNPs."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        tables, values, vectors = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 2, 4))
        self._builder, self._table = builder, tables + builder.mul(args[1], INDEX(_TABLE_ROWS * VECTORS))
        self._values = values + builder.mul(args[3], INDEX(4))
        self.of_snp = [vectors + builder.mul(args[3], INDEX(VECTORS)) + snp * VECTORS for snp in range(4)]

    def value(self, snp: int, nibble: ir.Value) -> Lanes:
        """The value of a SNP's call in the half of a byte that holds it."""
        code = self._builder.and_(self._builder.lshr(nibble, INDEX(snp % 2 * 2)), INDEX(3))
        return (self._values + 4 * snp + code).splat(VECTORS)

    def rows(self, high: ir.Value) -> list[Memory]:
        """The rows of the bytes with this high half."""
        return [self._table + self._builder.mul(high, INDEX(16 * VECTORS)) + low * VECTORS for low in range(16)]


@intrinsic
def _sum_table(_: Any, tables: Any, table: Any, values: Any, snp: Any, out: Any) -> Any:
    """Turn a table of sums over samples into the rows of `out` for the four SNPs from `snp` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        table, zero = _Table(context, builder, signature, args), Lanes.splat(builder, FLOAT(0), VECTORS)
        by_low, of_high = [Variable(zero) for _ in range(16)], {snp: Variable(zero) for snp in (2, 3)}
        with loop(builder, INDEX(0), INDEX(16), 1) as high:
            sums = [row.vector(VECTORS) for row in table.rows(high)]
            for total, own in zip(by_low, sums, strict=True):
                total.set(total.get() + own)
            together = sum(sums[1:], sums[0])
            for snp, product in of_high.items():
                product.set(product.get() + table.value(snp, high) * together)
        for snp in (0, 1):
            parts = (table.value(snp, INDEX(low)) * total.get() for low, total in enumerate(by_low))
            sum(parts, zero).store(table.of_snp[snp].pointer)
            of_high[snp + 2].get().store(table.of_snp[snp + 2].pointer)

    return types.void(tables, types.intp, values, types.intp, out), emit


@intrinsic
def _fill_table(_: Any, tables: Any, table: Any, values: Any, snp: Any, vectors: Any) -> Any:
    """Fill a table with the sums over the four SNPs from `snp` on, of their values times their rows of `vectors`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        table = _Table(context, builder, signature, args)
        weights = [row.vector(VECTORS) for row in table.of_snp]

        def part(snp: int, nibble: ir.Value) -> Lanes:
            return table.value(snp, nibble) * weights[snp] + table.value(snp + 1, nibble) * weights[snp + 1]

        low_parts = [part(0, INDEX(low)) for low in range(16)]
        with loop(builder, INDEX(0), INDEX(16), 1) as high:
            high_part = part(2, high)
            for row, low_part in zip(table.rows(high), low_parts, strict=True):
                (low_part + high_part).store(row.pointer)

    return types.void(tables, types.intp, values, types.intp, vectors), emit


@kernel
def _by_snp(planes: Words, values: Singles, vectors: Singles, tables: Singles, batch: int, out: Singles) -> None:
    words = planes.shape[2]
    for first in range(0, len(planes), batch):
        for at in range(len(tables)):
            tables[at] = 0
        count = min(batch, len(values) - first)
        for start in range(0, words, _WORDS_AT_ONCE):
            for snp in range(0, count, _SNPS_AT_ONCE):
                _spread(planes, first + snp, start, min(start + _WORDS_AT_ONCE, words), tables, snp // 4, vectors)
        for snp in range(0, count, 4):
            _sum_table(tables, snp // 4, values, first + snp, out)


@kernel
def _by_sample(planes: Words, values: Singles, vectors: Singles, tables: Singles, batch: int, out: Singles) -> None:
    words = planes.shape[2]
    for first in range(0, len(planes), batch):
        count = min(batch, len(values) - first)
        for snp in range(0, count, 4):
            _fill_table(tables, snp // 4, values, first + snp, vectors)
        for start in range(0, words, _WORDS_AT_ONCE):
            for snp in range(0, count, _SNPS_AT_ONCE):
                _look_up(planes, first + snp, start, min(start + _WORDS_AT_ONCE, words), tables, snp // 4, out)


def empty_vectors(rows: int) -> Singles:
    """Zeros [row, VECTORS], for whole words of rows."""
    return aligned_zeros((-(-rows // 64) * 64, VECTORS), np.float32)


def padded_vectors(vectors: NDArray[Any]) -> Singles:
    """Up to VECTORS `vectors` [row, vector], in the shape of `empty_vectors`."""
    padded = empty_vectors(len(vectors))
    padded[: len(vectors), : vectors.shape[1]] = vectors
    return padded


def _multiply(product: Callable[..., None], planes: Words, values: Singles, vectors: Singles, out: Singles) -> None:
    padded = np.zeros((-(-len(values) // _SNPS_AT_ONCE) * _SNPS_AT_ONCE, 4), np.float32)
    padded[: len(values)] = values
    batch = SNPS_A_BATCH if planes.shape[2] > _WORDS_AT_ONCE else _SNPS_AT_ONCE
    product(planes, padded, vectors, aligned_zeros((batch // 4 * _TABLE_ROWS * VECTORS,), np.float32), batch, out)


def sums_by_snp(planes: Words, values: Singles, vectors: Singles) -> Singles:
    """Z times some `padded_vectors`, where Z [SNP, sample] holds the `values` [SNP, code] of the calls in `planes`."""
    out = empty_vectors(len(planes))
    _multiply(_by_snp, planes, values, vectors, out)
    return out[: len(planes)]


def add_sums_by_sample(planes: Words, values: Singles, vectors: NDArray[Any], out: Singles) -> None:
    """Add Z' times `vectors` [SNP, vector] to `out`, which is shaped as `empty_vectors`."""
    if (used := vectors.any(1)).mean() < 0.5:
        planes, values, vectors = planes[used], values[used], vectors[used]
    _multiply(_by_sample, planes, values, padded_vectors(vectors), out)
