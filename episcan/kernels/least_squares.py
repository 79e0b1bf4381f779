"""Least squares of a measured trait on covariates and on terms that depend on a SNP set's genotypes.

A genotype term is constant over a cell, so one pass that sums the covariates and the trait by cell gives every fit.
"""

import math
from typing import NamedTuple

import numpy as np

from episcan.kernels.cholesky import factor, solve_lower, solve_upper
from episcan.kernels.dense_logistic import Fits, find_cells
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


@helper
def _add_up(cell_of: np.ndarray, values: Floats, sizes: Floats, sums: Floats, products: Floats) -> None:
    """Add the samples to their cells, and take those with a missing call out of the `products` of all samples."""
    width, n_cells = values.shape[1], len(sizes)
    for sample in range(len(values)):
        cell = cell_of[sample]
        if cell < n_cells:
            sizes[cell] += 1
            for k in range(width):
                sums[cell, k] += values[sample, k]
        else:
            for k in range(width):
                for j in range(k + 1):
                    products[k, j] -= values[sample, k] * values[sample, j]


@kernel
def _fit_sets(
    planes: Words,
    sets: Sets,
    values: Floats,
    all_products: Floats,
    terms: Floats,
    stages: Integers,
    fits: Fits,
    cells: CellSums,
) -> None:
    base, (n_cells, n_terms) = values.shape[1] - 1, terms.shape
    size, cell_of = base + n_terms, np.zeros((len(values) + 7) // 8 * 8, np.uint8)
    gram, beta, unit = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    for row in range(len(sets)):
        sizes, sums, products = np.zeros(n_cells), np.zeros((n_cells, base + 1)), all_products.copy()
        find_cells(planes, sets[row], n_cells, cell_of)
        _add_up(cell_of, values, sizes, sums, products)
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
        cells.squares[row], cells.rank[row] = products[base, base], factor(gram, size, _ROUNDING * len(values))
        solve_lower(gram, size, beta)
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
    planes: Words, sets: Sets, values: Floats, products: Floats, terms: Floats, nested: list[int]
) -> tuple[Fits, CellSums]:
    """Fit the models with the first so many of `terms` [cell, term] for each of `nested`, and then with all.

    `values` [sample, column] are the covariates and last the trait, each with a mean square of about 1, and `products`
    are their cross products. A deviance is a residual sum of squares, and the variances are for a residual one of 1.
    """
    count, shape = len(sets), (len(sets), terms.shape[1])
    fits = Fits(np.empty((count, len(nested) + 1)), np.empty(shape), np.empty(shape), np.empty(shape, bool))
    cells = CellSums(np.empty((count, len(terms), 2)), np.empty(count), np.empty(count, np.int64))
    design = np.ascontiguousarray(terms, np.float64), np.array([*nested, terms.shape[1]])
    _fit_sets(planes, np.ascontiguousarray(sets), values, products, *design, fits, cells)
    return fits, cells
