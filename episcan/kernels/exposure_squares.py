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
from episcan.kernels.jit import helper, kernel
from episcan.kernels.lanes import INDEX, Memory, Variable, loop
from episcan.kernels.packing import Integers, Words, with_code
from episcan.kernels.panels import aligned_zeros
from episcan.kernels.tables import Floats

_LANES, _PADDING, _ROWS_AT_ONCE = 16, 8, 4
_SNPS_AT_ONCE = 512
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
def _subtract_products(_: Any, columns: Any, sample: Any, size: Any, out: Any) -> Any:
    """Take one sample's cross products from the lower triangle of `out`, which is as wide as `columns`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        columns, out = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 3))
        width = builder.extract_value(context.make_array(signature.args[0])(context, builder, args[0]).shape, 1)
        own = columns + builder.mul(args[1], width)
        with loop(builder, INDEX(0), args[2], _PADDING) as b, loop(builder, b, args[2], 1) as a:
            place = out + builder.mul(a, width) + b
            (place.vector(_PADDING) - (own + a).splat(_PADDING) * (own + b).vector(_PADDING)).store(place.pointer)

    return types.void(columns, types.int64, types.int64, out), emit


@helper
def _list_carriers(planes: Words, commonest: Integers, first: int, n_samples: int, lists: Any, counts: Any) -> None:
    """For each SNP and rarer genotype, list the carriers among the _CHUNK samples from `first` on, without a branch."""
    stop = min((first + _CHUNK) // 64, planes.shape[2])
    for snp in range(np.uint64(len(planes))):
        for which in range(2):
            code, start = rarer_code(commonest[snp], which), np.int64(2 * np.int64(snp) + which) * _LIST_BYTES
            end, numbers = start, ZERO
            for w in range(first // 64, stop):
                word = with_code(planes[snp, 0, w], planes[snp, 1, w], code)
                word &= ~ZERO >> np.uint64(max(64 * (w + 1) - n_samples, 0))
                for _ in range(8):
                    flags, word = word & np.uint64(255), word >> np.uint64(8)
                    _store_bytes(lists, end, _BIT_PLACES[flags] + numbers)
                    end, numbers = end + popcount(flags), numbers + _EACH_BYTE * np.uint64(8)
            _store_bytes(lists, end, _EACH_BYTE * np.uint64(_CHUNK))
            counts[snp, which] = end - start


@helper
def _sum_products(
    planes: Words, commonest: Integers, columns: Floats, pairs: Any, products: Floats, sums: Floats
) -> None:
    """Fill `sums` [SNP, rarer genotype, pair] with the products of some `pairs` of columns."""
    lists, counts = np.empty(2 * len(planes) * _LIST_BYTES, np.uint8), np.empty((len(planes), 2), np.int64)
    sums[:] = 0
    for first in range(0, len(columns), _CHUNK):
        _list_carriers(planes, commonest, first, len(columns), lists, counts)
        for group in range(0, len(pairs), _LANES):
            for sample in range(first, min(first + _CHUNK, len(columns))):
                for lane in range(_LANES):
                    a, b = pairs[group + lane, 0], pairs[group + lane, 1]
                    products[sample - first, lane] = columns[sample, a] * columns[sample, b]
            for at in range(2 * len(planes)):
                _add_rows(products, lists, at * _LIST_BYTES, counts[at >> 1, at & 1], sums, at * len(pairs) + group)


@helper
def _among_called(planes: Words, snp: int, columns: Floats, totals: Floats, out: Floats) -> None:
    """The lower triangle of the columns' cross products, less those of the samples that lack a call."""
    for a in range(np.uint64(len(totals))):
        for b in range(np.uint64(out.shape[1])):
            out[a, b] = totals[a, b]
    for w in range(planes.shape[2]):
        missing = planes[snp, 0, w] & planes[snp, 1, w]
        while missing:
            _subtract_products(columns, 64 * w + lowest_bit(missing), len(totals), out)
            missing &= missing - ONE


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
    solved = gram[size]
    for first in range(0, len(planes), len(sums)):
        stop = min(first + len(sums), len(planes))
        _sum_products(planes[first:stop], commonest[first:stop], columns, pairs, products, sums[: stop - first])
        for snp in range(first, stop):
            _among_called(planes, snp, columns, totals, called)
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
        products, called = (aligned_zeros(shape, np.float64) for shape in ((_CHUNK + 1, _LANES), self.totals.shape))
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
