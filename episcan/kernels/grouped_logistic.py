"""The likelihood-ratio test of a genotype table, by logistic regression on its cells.

A design lists for each cell the indicator terms that apply to it, in rising order and ended by END.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.hints import keep_loops_plain
from episcan.kernels.jit import bare_kernel, helper
from episcan.kernels.newton import factor_information, newton_solver
from episcan.kernels.tables import Floats, Tables, cell_genotypes, order_of

END = np.uint32(2**31)
Design = NDArray[np.uint32]


@functools.cache
def genotype_design(order: int) -> tuple[Design, int, int]:
    """The terms of a set's own genotypes, with no intercept; how many lie below the top order; and how many in all."""
    genotypes = cell_genotypes(order)
    terms = sorted(genotypes[1:].tolist(), key=np.count_nonzero)
    design = np.full((len(genotypes), 2**order), END, np.uint32)
    for row, cell in zip(design, genotypes.tolist(), strict=True):
        held = [k for k, term in enumerate(terms) if all(t in (0, g) for t, g in zip(term, cell, strict=True))]
        row[: len(held)] = held
    return design, len(terms) - 2**order, len(terms)


@helper
def _evaluate(
    problem: tuple[Design, Floats, np.int64], beta: Floats, information: Floats, _: object
) -> tuple[float, float]:
    """The `Evaluate` of a design, counts [cell, class] and the number of cells. Short steps make the misfit moot."""
    keep_loops_plain()
    (design, counts, cells), size = problem, len(beta)
    for row in range(size):
        information[size, row] = 0
        for column in range(row + 1):
            information[row, column] = 0
    deviance = 0.0
    for cell in range(cells):
        terms, logit = 0, 0.0
        while design[cell, terms] < size:
            logit += beta[design[cell, terms]]
            terms += 1
        controls, cases = counts[cell, 0], counts[cell, 1]
        odds = math.exp(-abs(logit))
        rarer = odds / (1 + odds)
        against, agreeing = (controls, cases) if logit > 0 else (cases, controls)
        deviance += (controls + cases) * math.log(1 + odds) + against * abs(logit)
        residual = (agreeing * rarer - against * (1 - rarer)) * (1 if logit > 0 else -1)
        weight = (controls + cases) * rarer * (1 - rarer)
        for k in range(terms):
            row = design[cell, k]
            information[size, row] += residual
            for j in range(k + 1):
                information[row, design[cell, j]] += weight
    return 2 * deviance, 0.0


_solve = newton_solver(_evaluate, longest_step=10.0, longest_stride=1.0)


def _test_tables(
    tables: Tables, terms: Design, lower_terms: int, tolerance: float, lrt: Floats, df: NDArray[np.int64]
) -> None:
    size = 1 + lower_terms
    design, counts = np.zeros((len(terms), terms.shape[1] + 1), np.uint32), np.empty((len(terms), 2))
    work = np.empty((size + 1, size)), np.empty((size, size)), np.empty(size)
    _fit_tables(tables, terms, tolerance, design, counts, np.empty(size), work, lrt, df)


@bare_kernel
def _fit_tables(
    tables: Tables,
    terms: Design,
    tolerance: float,
    design: Design,
    counts: Floats,
    beta: Floats,
    work: tuple[Floats, Floats, Floats],
    lrt: Floats,
    df: NDArray[np.int64],
) -> None:
    keep_loops_plain()
    size, (information, factored, step) = len(beta), work
    for row in range(len(tables)):
        cells, saturated, n_controls, n_cases = np.int64(0), 0.0, 0.5, 0.5
        for cell in range(len(terms)):
            controls, cases = tables[row, cell, 0], tables[row, cell, 1]
            if controls + cases:
                counts[cells, 0], counts[cells, 1] = controls, cases
                for k in range(terms.shape[1]):
                    design[cells, k + 1] = terms[cell, k] + 1
                if controls and cases:
                    share = cases / (controls + cases)
                    saturated -= 2 * (cases * math.log(share) + controls * math.log(1 - share))
                cells, n_controls, n_cases = cells + 1, n_controls + controls, n_cases + cases
        for k in range(size):
            beta[k] = 0
        beta[0] = math.log(n_cases / n_controls)
        start = _evaluate((design, counts, cells), beta, information, np.False_)
        df[row], lrt[row] = cells - factor_information(information, size, factored, step), 0.0
        if df[row]:
            least, last = _solve((design, counts, cells), size, tolerance, beta, start, work)
            lrt[row] = max(0.0, (last[0] if math.isnan(least) else least) - saturated)


def likelihood_ratio(tables: Tables, tolerance: float = 1e-9) -> tuple[Floats, NDArray[np.int64]]:
    """The test of the highest-order term (Wan et al. 2010, for pairs) and its degrees of freedom.

    Whatever the `tolerance`, the true statistic is at most so much above the one that is given.
    """
    terms, lower_terms, _ = genotype_design(order_of(tables))
    lrt, df = np.empty(len(tables)), np.empty(len(tables), np.int64)
    _test_tables(tables, terms, lower_terms, tolerance, lrt, df)
    return lrt, df


def likelihood_ratio_given_last(tables: Tables, tolerance: float) -> Floats:
    """The test of the highest-order term of all SNPs but the last, with the last one's main effect in both models."""
    own, lower_terms, all_terms = genotype_design(order_of(tables) - 1)
    # The last SNP's two terms come first. END sorts to the end of a row.
    last = np.tile(np.array([END, 0, 1], np.uint32), len(own))
    ended = np.full(len(last), END)
    design = np.sort(np.column_stack([last, own.repeat(3, 0) + np.uint32(2), ended]).astype(np.uint32), axis=1)
    deviances, df = np.empty((2, len(tables))), np.empty(len(tables), np.int64)
    for deviance, terms in zip(deviances, (lower_terms, all_terms), strict=True):
        _test_tables(tables, design, terms + 2, tolerance, deviance, df)
    return np.maximum(deviances[0] - deviances[1], 0)
