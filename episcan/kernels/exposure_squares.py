"""Weighted least squares of a SNP's interaction with an exposure, from sums over the carriers of its rarer genotypes.

The model has some base terms, the first few of which are `multipliers`: the intercept, the covariates and last the
exposure's contrasts. A SNP adds an indicator for each of its two rarer genotypes, and then the product of its allele
count with each multiplier but the intercept. The count is taken from the commonest genotype, whose samples therefore
add nothing to any of the SNP's terms.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.bits import ONE, ZERO, lowest_bit, popcount
from episcan.kernels.cholesky import copy_corner, factor, solve_lower, solve_upper
from episcan.kernels.jit import helper, inlined, kernel
from episcan.kernels.lanes import HAS_BYTE_COMPRESS, INDEX, Lanes, Memory, Variable, loop
from episcan.kernels.packing import Integers, Words, with_code
from episcan.kernels.panels import aligned_zeros
from episcan.kernels.tables import Floats

_LANES, _PADDING, _ROWS_AT_ONCE = 16, 8, 4
_SNPS_AT_ONCE, _MISSING_AT_ONCE = 512, 2
_CHUNK = 192
"""_LANES products of so many samples stay in the first-level cache while the SNPs go by. A row of zeros follows."""
_LIST_BYTES = _CHUNK + 8
_EACH_BYTE = np.uint64(0x0101010101010101)
_BIT_PLACES = np.array(
    [int.from_bytes([bit for bit in range(8) if flags >> bit & 1], "little") for flags in range(256)], np.uint64
)
"""For each byte, the places of its set bits, a byte each."""
_ROUNDING = 1e-11
"""What rounding error can leave of a redundant term's sum of squares, for each sample."""


class ExposureFits(NamedTuple):
    """An entry for each SNP."""

    deviances: Floats
    """[SNP, model]: without the SNP, with all its terms but the interaction, and with that too."""
    estimates: Floats
    """[SNP, contrast]: the coefficients of the interaction."""
    corners: Floats
    """[SNP, contrast + 1, contrast]: the Cholesky factor of their information, as `copy_corner` gives it."""
    rank: Integers

    @classmethod
    def empty(cls, n_snps: int, df: int) -> "ExposureFits":
        corners = np.zeros((n_snps, df + 1, df))
        return cls(np.zeros((n_snps, 3)), np.zeros((n_snps, df)), corners, np.zeros(n_snps, np.int64))


@helper
def rarer_code(commonest: int, which: int) -> int:
    """The first or the second of the two other genotype codes."""
    return which + (which >= commonest)


@intrinsic
def _add_rows(_: Any, products: Any, lists: Any, start: Any, count: Any, sums: Any, first: Any) -> Any:
    """Add some rows of `products` to `sums`, from its element `first` on.

    They are the `count` that stand in `lists` from `start` on, and as many more as make a multiple of _ROWS_AT_ONCE.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        products, lists, sums = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 1, 4))
        total = Variable((sums + args[5]).vector(_LANES))
        with loop(builder, INDEX(0), args[3], _ROWS_AT_ONCE) as at:
            rows = (builder.zext((lists + args[2] + at + k).element(), INDEX) for k in range(_ROWS_AT_ONCE))
            a, b, c, d = ((products + builder.mul(row, INDEX(_LANES))).vector(_LANES) for row in rows)
            total.set(total.get() + ((a + b) + (c + d)))
        total.get().store((sums + args[5]).pointer)

    whole = types.int64
    return types.void(products, lists, whole, whole, sums, whole), emit


@intrinsic
def _store_bytes(_: Any, out: Any, at: Any, word: Any) -> Any:
    """Store the eight bytes of a word at any place of an array of bytes."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        place = Memory.of(context, builder, signature.args[0], args[0]) + args[1]
        builder.store(args[2], builder.bitcast(place.pointer, INDEX.as_pointer()), align=1)

    return types.void(out, types.int64, types.uint64), emit


@intrinsic
def _store_places(_: Any, out: Any, at: Any, word: Any, first: Any) -> Any:
    """Store 64 bytes that begin with the places of a word's set bits, counted from `first`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        place = Memory.of(context, builder, signature.args[0], args[0]) + args[1]
        (Lanes.set_bits(builder, args[2]) + Lanes.splat(builder, args[3], 64)).store(place.pointer)

    return types.void(out, types.int64, types.uint64, types.uint8), emit


@intrinsic
def _subtract_products(_: Any, columns: Any, samples: Any, count: Any, out: Any) -> Any:
    """Take the cross products of the first `count` of `samples` from the lower triangle of the square `out`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        columns, samples, out = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 1, 3))
        width = builder.extract_value(context.make_array(signature.args[0])(context, builder, args[0]).shape, 1)
        with loop(builder, INDEX(0), width, _PADDING) as b, loop(builder, b, width, _PADDING) as a:
            places = [out + builder.mul(builder.add(a, INDEX(k)), width) + b for k in range(_PADDING)]
            rows = [Variable(place.vector(_PADDING)) for place in places]
            with loop(builder, INDEX(0), args[2], 1) as at:
                own = columns + builder.mul((samples + at).element(), width)
                for k, row in enumerate(rows):
                    row.set(row.get() - (own + a + k).splat(_PADDING) * (own + b).vector(_PADDING))
            for row, place in zip(rows, places, strict=True):
                row.get().store(place.pointer)

    return types.void(columns, samples, types.int64, out), emit


@inlined
def _append_places(word: np.uint64, first: int, lists: Any, end: int) -> int:
    """List from `end` the places of a word's set bits, counted from `first`, and return the new end."""
    if HAS_BYTE_COMPRESS:
        _store_places(lists, end, word, first)
        return end + popcount(word)
    numbers = _EACH_BYTE * np.uint64(first)
    for _ in range(8):
        flags, word = word & np.uint64(255), word >> np.uint64(8)
        _store_bytes(lists, end, _BIT_PLACES[flags] + numbers)
        end, numbers = end + popcount(flags), numbers + _EACH_BYTE * np.uint64(8)
    return end


@helper
def _rarer_masks(planes: Words, commonest: Integers, n_samples: int, out: Words) -> None:
    """Fill `out` [chunk, SNP and rarer genotype, word] with the carriers, so that a chunk's lie together."""
    for at in range(2 * len(planes)):
        snp, code = at >> 1, rarer_code(commonest[at >> 1], at & 1)
        for chunk in range(len(out)):
            for k in range(_CHUNK // 64):
                w = np.uint64(chunk * (_CHUNK // 64) + k)
                out[chunk, at, k] = (
                    with_code(planes[snp, 0, w], planes[snp, 1, w], code) if w < planes.shape[2] else ZERO
                )
        if n_samples % 64:
            chunk, k = divmod(n_samples // 64, _CHUNK // 64)
            out[chunk, at, k] &= (ONE << np.uint64(n_samples % 64)) - ONE


@helper
def _list_carriers(masks: Words, lists: Any, counts: Integers) -> None:
    """List the samples of each of a chunk's `masks`, without a branch."""
    for at in range(len(masks)):
        start = end = at * _LIST_BYTES
        for k in range(_CHUNK // 64):
            end = _append_places(masks[at, k], 64 * k, lists, end)
        _store_bytes(lists, end, _EACH_BYTE * np.uint64(_CHUNK))
        counts[at] = end - start


@helper
def _sum_products(
    planes: Words, commonest: Integers, columns: Floats, pairs: Any, products: Floats, sums: Floats
) -> None:
    """Fill `sums` [SNP, rarer genotype, pair] with the products of some `pairs` of columns."""
    lists, counts = np.empty(2 * len(planes) * _LIST_BYTES, np.uint8), np.empty(2 * len(planes), np.int64)
    masks = np.empty((-(-len(columns) // _CHUNK), 2 * len(planes), _CHUNK // 64), np.uint64)
    _rarer_masks(planes, commonest, len(columns), masks)
    sums[:] = 0
    for first in range(0, len(columns), _CHUNK):
        _list_carriers(masks[first // _CHUNK], lists, counts)
        for group in range(0, len(pairs), _LANES):
            for sample in range(first, min(first + _CHUNK, len(columns))):
                for lane in range(_LANES):
                    a, b = pairs[group + lane, 0], pairs[group + lane, 1]
                    products[sample - first, lane] = columns[sample, a] * columns[sample, b]
            for at in range(2 * len(planes)):
                _add_rows(products, lists, at * _LIST_BYTES, counts[at], sums, at * len(pairs) + group)


@helper
def _among_called(planes: Words, snp: int, columns: Floats, totals: Floats, samples: Integers, out: Floats) -> None:
    """The lower triangle of the columns' cross products, less those of the samples that lack a call."""
    for a in range(np.uint64(len(totals))):
        for b in range(np.uint64(out.shape[1])):
            out[a, b] = totals[a, b]
    count = ZERO
    for w in range(planes.shape[2]):
        missing = planes[snp, 0, w] & planes[snp, 1, w]
        end = count + np.uint64(popcount(missing))
        # Writing past the end costs less than mispredicting how few calls each word lacks.
        while True:
            for _ in range(_MISSING_AT_ONCE):
                samples[count], count, missing = 64 * w + lowest_bit(missing), count + ONE, missing & (missing - ONE)
            if not missing:
                break
        count = end
    _subtract_products(columns, samples, count, out)


@helper
def _fill_snp_terms(sums: Floats, commonest: int, multipliers: int, base: int, gram: Floats) -> None:
    """Fill the rows of the SNP's terms in `gram`, and their columns of its last row, which is the response's."""
    last = len(gram) - 1
    doses = rarer_code(commonest, 0) - commonest, rarer_code(commonest, 1) - commonest
    for which in range(2):
        for b in range(base):
            gram[base + which, b] = sums[which, b]
        gram[base + which, base + which], gram[last, base + which] = sums[which, 0], sums[which, base]
        for a in range(1, multipliers):
            gram[base + 1 + a, base + which] = doses[which] * sums[which, a]
    gram[base + 1, base], at = 0, 0
    for a in range(multipliers):
        for b in range(a, base + 1):
            first, second, at = doses[0] * sums[0, at], doses[1] * sums[1, at], at + 1
            if a and b == base:
                gram[last, base + 1 + a] = first + second
            elif a:
                gram[base + 1 + a, b] = first + second
            if 0 < b < multipliers:
                gram[base + 1 + b, a] = first + second
                if a:
                    gram[base + 1 + b, base + 1 + a] = doses[0] * first + doses[1] * second


@kernel
def _fit_snps(
    planes: Words, commonest: Integers, columns: Floats, totals: Floats, multipliers: int, work: Any, fits: ExposureFits
) -> None:
    (pairs, products, sums, called), base, df = work, len(totals) - 1, fits.estimates.shape[1]
    size = base + multipliers + 1
    gram = np.zeros((size + 1, size))
    solved, samples = gram[size], np.empty(len(columns) + _MISSING_AT_ONCE, np.int64)
    for first in range(0, len(planes), len(sums)):
        stop = min(first + len(sums), len(planes))
        _sum_products(planes[first:stop], commonest[first:stop], columns, pairs, products, sums[: stop - first])
        for snp in range(first, stop):
            _among_called(planes, snp, columns, totals, samples, called)
            for a in range(base):
                solved[a] = called[base, a]
                for b in range(a + 1):
                    gram[a, b] = called[a, b]
            _fill_snp_terms(sums[snp - first], commonest[snp], multipliers, base, gram)
            fits.rank[snp] = factor(gram, size, _ROUNDING * len(columns))
            solve_lower(gram, size, solved)
            left = called[base, base]
            for k in range(size):
                left -= solved[k] ** 2
                fits.deviances[snp, (k >= base) + (k >= size - df)] = left
            copy_corner(gram, size, solved, fits.corners[snp])
            solve_upper(gram, size, solved)
            for k in range(df):
                fits.estimates[snp, k] = solved[size - df + k]


class WeightedColumns(NamedTuple):
    """The base terms and last the response, each times the root of the samples' weights."""

    by_sample: Floats
    """[sample, column], padded with zeros."""
    totals: Floats
    multipliers: int
    df: int

    @classmethod
    def of(cls, columns: Floats, multipliers: int, df: int) -> "WeightedColumns":
        by_sample = aligned_zeros((columns.shape[1], -(-len(columns) // _PADDING) * _PADDING), np.float64)
        by_sample[:, : len(columns)] = columns.T
        return cls(by_sample, columns @ by_sample, multipliers, df)

    def fit(self, planes: Words, commonest: NDArray[np.int64]) -> ExposureFits:
        """Fit each SNP's models to its called samples. A deviance is a weighted residual sum of squares."""
        pairs = summed_pairs(len(self.totals), self.multipliers)
        square = (self.by_sample.shape[1],) * 2
        products, called = (aligned_zeros(shape, np.float64) for shape in ((_CHUNK + 1, _LANES), square))
        sums = aligned_zeros((max(min(len(planes), _SNPS_AT_ONCE), 1), 2, len(pairs)), np.float64)
        fits = ExposureFits.empty(len(planes), self.df)
        _fit_snps(
            planes, commonest, self.by_sample, self.totals, self.multipliers, (pairs, products, sums, called), fits
        )
        return fits


def summed_pairs(n_columns: int, multipliers: int) -> NDArray[np.uint64]:
    """Each multiplier with itself and each later column [pair, 2], padded to whole vectors."""
    pairs = [(a, b) for a in range(multipliers) for b in range(a, n_columns)]
    return np.array(pairs + [(0, 0)] * (-len(pairs) % _LANES), np.uint64)
