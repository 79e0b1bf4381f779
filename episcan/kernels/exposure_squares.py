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

from episcan.kernels.bits import ONE, ZERO, lowest_bit
from episcan.kernels.cholesky import copy_corner, factor, solve_lower, solve_upper
from episcan.kernels.jit import helper, kernel
from episcan.kernels.lanes import INDEX, Memory, Variable, loop
from episcan.kernels.packing import Integers, Words, with_code
from episcan.kernels.panels import aligned_zeros
from episcan.kernels.tables import Floats

_LANES = 16
_SNPS_AT_ONCE = 512
_WORDS_AT_ONCE = 3
"""The products of so many words of samples stay in a near cache while the SNPs go by."""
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
def _add_rows(_: Any, products: Any, offsets: Any, count: Any, sums: Any) -> Any:
    """Add to `sums` the rows of `products` that start at the first `count` of `offsets`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        products, offsets, sums = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 1, 3))
        width = builder.extract_value(context.make_array(signature.args[3])(context, builder, args[3]).shape, 0)
        with loop(builder, INDEX(0), width, _LANES) as column:
            total = Variable((sums + column).vector(_LANES))
            with loop(builder, INDEX(0), args[2], 1) as at:
                total.set(total.get() + (products + column + (offsets + at).element()).vector(_LANES))
            total.get().store((sums + column).pointer)

    return types.void(products, offsets, types.int64, sums), emit


@helper
def _sum_products(
    planes: Words, commonest: Integers, columns: Floats, multipliers: int, products: Floats, sums: Floats
) -> None:
    """Fill `sums` [SNP, rarer genotype, product] with each multiplier times itself and each later column."""
    (chunk, width), offsets = products.shape, np.empty(len(products), np.int64)
    sums[:] = 0
    for first in range(0, len(columns), chunk):
        for sample in range(first, min(first + chunk, len(columns))):
            own, out, at = columns[sample], products[sample - first], np.uint64(0)
            for a in range(np.uint64(multipliers)):
                for b in range(a, np.uint64(len(own))):
                    out[at + b - a] = own[a] * own[b]
                at += np.uint64(len(own)) - a
        for snp in range(len(planes)):
            for which in range(2):
                code, count = rarer_code(commonest[snp], which), np.uint64(0)
                for w in range(first // 64, min((first + chunk) // 64, planes.shape[2])):
                    word = with_code(planes[snp, 0, w], planes[snp, 1, w], code)
                    word &= ~ZERO >> np.uint64(max(64 * (w + 1) - len(columns), 0))
                    while word:
                        offsets[count] = (64 * w - first + lowest_bit(word)) * width
                        count, word = count + ONE, word & (word - ONE)
                _add_rows(products, offsets, np.int64(count), sums[snp, which])


@helper
def _among_called(planes: Words, columns: Floats, totals: Floats, out: Floats) -> None:
    """The lower triangle of the columns' cross products, less those of the samples that lack a call."""
    size = np.uint64(len(totals))
    for a in range(size):
        for b in range(size):
            out[a, b] = totals[a, b]
    for w in range(planes.shape[1]):
        missing = planes[0, w] & planes[1, w]
        while missing:
            sample, missing = np.uint64(64 * w + lowest_bit(missing)), missing & (missing - ONE)
            for a in range(size):
                value = columns[sample, a]
                for b in range(a + ONE):
                    out[a, b] -= value * columns[sample, b]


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
    (products, sums), base, df = work, len(totals) - 1, fits.estimates.shape[1]
    size, called = base + multipliers + 1, np.empty_like(totals)
    gram = np.zeros((size + 1, size))
    solved = gram[size]
    for first in range(0, len(planes), len(sums)):
        stop = min(first + len(sums), len(planes))
        _sum_products(planes[first:stop], commonest[first:stop], columns, multipliers, products, sums[: stop - first])
        for snp in range(first, stop):
            _among_called(planes[snp], columns, totals, called)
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
    totals: Floats
    multipliers: int
    df: int

    @classmethod
    def of(cls, columns: Floats, multipliers: int, df: int) -> "WeightedColumns":
        return cls(np.ascontiguousarray(columns.T), columns @ columns.T, multipliers, df)

    def fit(self, planes: Words, commonest: NDArray[np.int64]) -> ExposureFits:
        """Fit each SNP's models to its called samples. A deviance is a weighted residual sum of squares."""
        width = summed_products(len(self.totals), self.multipliers)
        products = aligned_zeros((64 * _WORDS_AT_ONCE, width), np.float64)
        sums = aligned_zeros((max(min(len(planes), _SNPS_AT_ONCE), 1), 2, width), np.float64)
        fits = ExposureFits.empty(len(planes), self.df)
        _fit_snps(planes, commonest, self.by_sample, self.totals, self.multipliers, (products, sums), fits)
        return fits


def summed_products(n_columns: int, multipliers: int) -> int:
    """How many sums each carrier adds to, with the padding to whole vectors."""
    return -(-sum(n_columns - a for a in range(multipliers)) // _LANES) * _LANES
