"""Logistic regression on cells of samples whose predictors are all indicators.

A design lists for each cell the parameters that apply to it, in rising order and ended by END. Nested models share
one design: the model with `size` parameters ignores the later ones.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.cholesky import factor, solve_lower, solve_upper
from episcan.kernels.jit import helper, kernel
from episcan.kernels.tables import Tables, cell_genotypes, order_of

END = np.uint32(2**31)
Design = NDArray[np.uint32]
Floats = NDArray[np.float64]

_MOST_STEPS = 200
_LONGEST_STEP = 10.0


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
    design: Design, counts: Floats, cells: int, size: int, beta: Floats, score: Floats, information: Floats
) -> float:
    """Fill in the score and the information, and return minus twice the log-likelihood."""
    for row in range(size):
        score[row] = 0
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
            score[row] += residual
            for j in range(k + 1):
                information[row, design[cell, j]] += weight
    return 2 * deviance


@helper
def fit(
    design: Design,
    counts: Floats,
    cells: int,
    size: int,
    beta: Floats,
    tolerance: float,
    information: Floats,
    work: Floats,
) -> tuple[float, int]:
    """Improve `beta` by Newton's method. Returns minus twice the log-likelihood, and the rank at the starting point.

    Under separation the likelihood still converges to its limit. `work` has two rows as long as `beta`.
    """
    score, step = work[0], work[1]
    deviance = _evaluate(design, counts, cells, size, beta, score, information)
    rank = factor(information, size)
    for _ in range(_MOST_STEPS):
        expected_gain = solve_lower(information, size, score)
        if expected_gain < tolerance:
            return deviance - expected_gain, rank
        solve_upper(information, size, score)
        longest = _LONGEST_STEP
        for k in range(size):
            longest = max(longest, abs(score[k]))
        for k in range(size):
            step[k] = score[k] * (_LONGEST_STEP / longest)
            beta[k] += step[k]
        for _ in range(40):
            reached = _evaluate(design, counts, cells, size, beta, score, information)
            if reached <= deviance * (1 + 1e-13):
                break
            for k in range(size):
                step[k] /= 2
                beta[k] -= step[k]
        deviance = reached
        factor(information, size)
    return deviance, rank


@kernel
def _test_tables(tables: Tables, terms: Design, lower_terms: int, lrt: Floats, df: NDArray[np.int64]) -> None:
    size = 1 + lower_terms
    design, counts = np.zeros((len(terms), terms.shape[1] + 1), np.uint32), np.empty((len(terms), 2))
    beta, information, work = np.empty(size), np.empty((size, size)), np.empty((2, size))
    for row in range(len(tables)):
        cells, saturated, n_controls, n_cases = 0, 0.0, 0.5, 0.5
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
        # Sparse tables often leave nothing to test, and would take longest to converge.
        deviance, rank = fit(design, counts, cells, size, beta, np.inf if cells <= size else 1e-9, information, work)
        if rank < cells <= size:
            deviance, _ = fit(design, counts, cells, size, beta, 1e-9, information, work)
        df[row] = cells - rank
        lrt[row] = max(0.0, deviance - saturated) if cells > rank else 0.0


def likelihood_ratio(tables: Tables) -> tuple[Floats, NDArray[np.int64]]:
    """The test of the highest-order term (Wan et al. 2010, for pairs) and its degrees of freedom."""
    terms, lower_terms, _ = genotype_design(order_of(tables))
    lrt, df = np.empty(len(tables)), np.empty(len(tables), np.int64)
    _test_tables(tables, terms, lower_terms, lrt, df)
    return lrt, df
