"""Least squares of a measured trait on covariates and on terms that depend on a SNP set's genotypes.

A genotype term is constant over a cell, so the sums of the covariates and the trait in each cell give every fit.
"""

import math
from typing import NamedTuple

import numpy as np

from episcan.kernels.bits import ONE, ZERO, lowest_bit
from episcan.kernels.cholesky import copy_corner, factor, solve_lower, solve_upper
from episcan.kernels.dense_logistic import Fits
from episcan.kernels.genotype_sums import in_pairs, sum_by_cell
from episcan.kernels.jit import helper, kernel
from episcan.kernels.packing import Integers, Words
from episcan.kernels.tables import Floats, Sets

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
    pairs: Floats
    products: Floats
    """[column, column], over all samples."""

    @classmethod
    def of(cls, columns: Floats) -> "Values":
        return cls(np.ascontiguousarray(columns.T), in_pairs(columns.T), columns @ columns.T)


@helper
def _called_products(planes: Words, snps: Integers, values: Values) -> Floats:
    """The cross products of the samples that are called at all of `snps`."""
    products, rows = values.products.copy(), values.by_sample
    for w in range(planes.shape[2]):
        missing = ZERO
        for snp in snps:
            missing |= planes[snp, 0, w] & planes[snp, 1, w]
        while missing:
            sample, missing = w * 64 + lowest_bit(missing), missing & (missing - ONE)
            for k in range(len(products)):
                for j in range(k + 1):
                    products[k, j] -= rows[sample, k] * rows[sample, j]
    return products


@kernel
def _fit_sets(
    planes: Words,
    sets: Sets,
    everyone: Words,
    values: Values,
    terms: Floats,
    stages: Integers,
    intercept: bool,
    fits: Fits,
    cells: CellSums,
) -> None:
    base, (n_cells, n_terms) = len(values.products) - 1, terms.shape
    size, by_pair = base + n_terms, np.empty((len(values.pairs), 1, n_cells, 2))
    gram, beta, unit = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    sums = np.empty((n_cells, base + 1))
    for row in range(len(sets)):
        for pair in range(len(by_pair)):
            sum_by_cell(planes, sets[row : row + 1], everyone, values.pairs[pair : pair + 1], by_pair[pair])
        for cell in range(n_cells):
            for k in range(base + 1):
                sums[cell, k] = by_pair[k // 2, 0, cell, k % 2]
        sizes, products = sums[:, 0], _called_products(planes, sets[row], values)
        for k in range(size):
            beta[k] = products[base, k] if k < base else 0.0
            for j in range(k + 1):
                gram[k, j] = products[k, j] if k < base else 0.0
        for cell in range(n_cells):
            cells.sums[row, cell, 0], cells.sums[row, cell, 1] = sums[cell, base], sizes[cell]
            for term in range(n_terms):
                value = terms[cell, term]
                if value != 0:
                    beta[base + term] += value * sums[cell, base]
                    for k in range(base):
                        gram[base + term, k] += value * sums[cell, k]
                    for other in range(term + 1):
                        gram[base + term, base + other] += value * terms[cell, other] * sizes[cell]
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
                fits.deviances[row, stage] -= beta[k] ** 2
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
    _fit_sets(planes, np.ascontiguousarray(sets), everyone, values, *design, intercept, fits, cells)
    return fits, cells
