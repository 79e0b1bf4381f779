"""Least squares of a measured trait on covariates and on terms that depend on a SNP set's genotypes.

A genotype term is constant over a cell, so the sums of the covariates and the trait in each cell give every fit.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from episcan.kernels.bits import ONE, ZERO, lowest_bit, popcount
from episcan.kernels.cholesky import copy_corner, factor, solve_lower, solve_upper
from episcan.kernels.dense_logistic import Fits, find_cell
from episcan.kernels.hints import keep_loops_plain
from episcan.kernels.jit import helper, kernel
from episcan.kernels.lanes import INDEX, Lanes, Memory, Variable, loop
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import aligned_zeros
from episcan.kernels.tables import Floats, Sets

_CELLS_AT_ONCE = 9
_ROUNDING = 1e-11
"""What rounding error can leave of a redundant term's sum of squares, for each sample."""


class CellSums(NamedTuple):
    sums: Floats
    """[set, cell, 2]: the trait's sum, and the number of samples."""
    squares: Floats
    """The trait's sum of squares over each set's called samples."""
    rank: Integers
    """How many coefficients the largest model has."""


class Values(NamedTuple):
    """The intercept, the covariates and last the trait, each with a mean square of about 1."""

    by_sample: Floats
    by_column: Floats
    """All but the intercept, padded to whole words of samples."""
    products: Floats
    """[column, column], over all samples."""

    @classmethod
    def of(cls, columns: Floats) -> "Values":
        by_column = aligned_zeros((len(columns) - 1, -(-columns.shape[1] // 64) * 64), np.float64)
        by_column[:, : columns.shape[1]] = columns[1:]
        return cls(np.ascontiguousarray(columns.T), by_column, columns @ columns.T)


@intrinsic
def _masked_sums(_: Any, masks: Any, column: Any, out: Any) -> Any:
    """Fill `out` with the sums of `column` over each of _CELLS_AT_ONCE `masks` [mask, word]."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        words, values, out = (Memory.of(context, builder, signature.args[k], args[k]) for k in range(3))
        shape = context.make_array(signature.args[0])(context, builder, args[0]).shape
        flags = Memory(builder, builder.bitcast(words.pointer, cgutils.voidptr_t))
        n_bytes = builder.mul(builder.extract_value(shape, 1), INDEX(8))
        sums = [Variable(values.vector(8).like(0)) for _ in range(_CELLS_AT_ONCE)]
        with loop(builder, INDEX(0), n_bytes, 1) as byte:
            eight = (values + builder.mul(byte, INDEX(8))).vector(8)
            for row, total in enumerate(sums):
                own = (flags + builder.mul(n_bytes, INDEX(row)) + byte).element()
                chosen = builder.bitcast(own, ir.VectorType(ir.IntType(1), 8))
                total.set(Lanes(builder, builder.select(chosen, (total.get() + eight).value, total.get().value)))
        for row, total in enumerate(sums):
            builder.store(total.get().total(), (out + row).pointer)

    return types.void(masks, column, out), emit


@helper
def _sum_cells(planes: Words, snps: Integers, everyone: Words, values: Values, masks: Words, sums: Floats) -> None:
    """Fill `sums` [column, cell], whose rows have room for _CELLS_AT_ONCE cells at least."""
    for first in range(0, sums.shape[1], _CELLS_AT_ONCE):
        for cell in range(_CELLS_AT_ONCE):
            find_cell(planes, snps, first + cell, everyone, masks[cell])
            size = 0
            for w in range(len(everyone)):
                size += popcount(masks[cell, w])
            sums[0, first + cell] = size
        for k in range(1, len(sums)):
            _masked_sums(masks, values.by_column[k - 1], sums[k, first:])


@helper
def _called_products(planes: Words, snps: Integers, values: Values, products: Floats) -> None:
    """Fill the lower triangle of `products` with those of the samples that are called at all of `snps`."""
    rows = values.by_sample
    for k in range(len(products)):
        for j in range(k + 1):
            products[k, j] = values.products[k, j]
    for w in range(planes.shape[2]):
        missing = ZERO
        for snp in snps:
            missing |= planes[snp, 0, w] & planes[snp, 1, w]
        while missing:
            sample, missing = w * 64 + lowest_bit(missing), missing & (missing - ONE)
            for k in range(len(products)):
                for j in range(k + 1):
                    products[k, j] -= rows[sample, k] * rows[sample, j]


@kernel
def _fit_sets(
    planes: Words,
    sets: Sets,
    everyone: Words,
    values: Values,
    terms: Floats,
    stages: Integers,
    intercept: bool,
    scratch: Any,
    fits: Fits,
    cells: CellSums,
) -> None:
    keep_loops_plain()
    base, (n_cells, n_terms) = len(values.products) - 1, terms.shape
    size, (masks, sums, products, gram, beta, unit) = base + n_terms, scratch
    for row in range(len(sets)):
        _sum_cells(planes, sets[row], everyone, values, masks, sums)
        _called_products(planes, sets[row], values, products)
        for k in range(size):
            beta[k] = products[base, k] if k < base else 0.0
            for j in range(k + 1):
                gram[k, j] = products[k, j] if k < base else 0.0
        for cell in range(n_cells):
            cells.sums[row, cell, 0], cells.sums[row, cell, 1] = sums[base, cell], sums[0, cell]
            for term in range(n_terms):
                value = terms[cell, term]
                if value != 0:
                    beta[base + term] += value * sums[base, cell]
                    for k in range(base):
                        gram[base + term, k] += value * sums[k, cell]
                    for other in range(term + 1):
                        gram[base + term, base + other] += value * terms[cell, other] * sums[0, cell]
        gram[0, 0] *= intercept  # a column of no length counts as redundant
        cells.squares[row], cells.rank[row] = (
            products[base, base],
            factor(gram, size, _ROUNDING * len(values.by_sample)),
        )
        solve_lower(gram, size, beta)
        copy_corner(gram, size, beta, fits.corners[row, 0])
        for stage in range(len(stages)):
            fits.deviances[row, stage] = products[base, base]
            for k in range(base + stages[stage]):
                fits.deviances[row, stage] -= beta[k] * beta[k]
        solve_upper(gram, size, beta)
        for term in range(n_terms):
            for k in range(size):
                unit[k] = k == base + term
            is_independent = fits.independent[row, term] = gram[base + term, base + term] > 0
            fits.estimates[row, term] = beta[base + term]
            fits.variances[row, term] = solve_lower(gram, size, unit) if is_independent else math.inf


def fit_least_squares(
    planes: Words,
    sets: Sets,
    everyone: Words,
    values: Values,
    terms: Floats,
    nested: list[int],
    intercept: bool,
    described: int = 0,
) -> tuple[Fits, CellSums]:
    """Fit the models with the first so many of `terms` [cell, term] for each of `nested`, and then with all.

    A deviance is a residual sum of squares, and the variances are for a residual one of 1. Only the first model has
    `corners`, and they are for a fit without the described terms.
    """
    count, fits = len(sets), Fits.empty(len(sets), len(nested) + 1, terms.shape[1], described)
    cells = CellSums(np.empty((count, len(terms), 2)), np.empty(count), np.empty(count, np.int64))
    design = np.ascontiguousarray(terms, np.float64), np.array([*nested, terms.shape[1]])
    columns, size = len(values.products), len(values.products) - 1 + terms.shape[1]
    masks, sums = (
        np.empty((_CELLS_AT_ONCE, len(everyone)), np.uint64),
        np.empty((columns, max(len(terms), _CELLS_AT_ONCE))),
    )
    scratch = masks, sums, np.empty((columns, columns)), np.zeros((size, size)), np.zeros(size), np.zeros(size)
    _fit_sets(planes, np.ascontiguousarray(sets), everyone, values, *design, intercept, scratch, fits, cells)
    return fits, cells
