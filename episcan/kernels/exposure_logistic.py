"""Logistic regression of a SNP's interaction with an exposure. The terms are those of `exposure_squares`."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.cholesky import copy_corner, solve_lower, solve_upper
from episcan.kernels.exposure_squares import ExposureFits, rarer_code
from episcan.kernels.jit import helper, kernel
from episcan.kernels.logistic_lanes import BLOCK, TILE_COLUMNS, TILE_ROWS, add_products, weigh
from episcan.kernels.newton import factor_information, newton_solver
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import aligned_zeros
from episcan.kernels.tables import Floats

_CACHED_BYTES = 1 << 14
"""So much of the terms, with a weighted copy, stays in the first-level cache."""
_REDUCED_TOLERANCE, _FULL_TOLERANCE = 1e-7, 1e-10
"""Only the deviance of the reduced model is used, and it converges sooner than the estimates' variances do."""


@helper
def _evaluate(problem: Any, beta: Floats, out: Floats, _: Any) -> tuple[float, float]:
    """The `Evaluate` of the terms [block, term, sample], the flags for the called samples, and scratch arrays."""
    x, called, slopes, weighted, sums = problem
    size, deviance, misfit = len(beta), 0.0, 0.0
    sums[:] = 0
    for k in range(size):
        slopes[k] = beta[k]
    for start in range(0, len(x), len(weighted)):
        stop = min(start + len(weighted), len(x))
        loss, excess, worst = weigh(x, called, start, stop, slopes, (size, size), False, weighted)
        deviance, misfit = deviance + 2 * (loss + math.log1p(excess)), max(misfit, worst)
        for row in range(0, size + 1, TILE_ROWS):
            for column in range(0, min(row + TILE_ROWS - 1, size) if row else size, TILE_COLUMNS):
                add_products(weighted, x, start, stop, row, column, sums)
    for row in range(size):
        out[size, row] = sums[0, row]
        for column in range(row + 1):
            out[row, column] = sums[row + 1, column]
    return deviance, misfit


_solve = newton_solver(_evaluate, longest_step=math.inf, longest_stride=10.0)


@helper
def _set_snp_terms(planes: Words, commonest: int, base: int, multipliers: int, x: Floats, called: Floats) -> None:
    low, high = planes[0].view(np.uint8), planes[1].view(np.uint8)
    first, second, doses = rarer_code(commonest, 0), rarer_code(commonest, 1), np.empty(BLOCK)
    for block in range(len(x)):
        for lane in range(BLOCK):
            code, sign = (low[block] >> lane & 1) + 2 * (high[block] >> lane & 1), x[block, 0, lane]
            called[BLOCK * block + lane], doses[lane] = abs(sign) * (code < 3), (code - commonest) * (code < 3)
            x[block, base, lane], x[block, base + 1, lane] = sign * (code == first), sign * (code == second)
        for a in range(np.uint64(1), np.uint64(multipliers)):
            for lane in range(BLOCK):
                x[block, np.uint64(base + 1) + a, lane] = doses[lane] * x[block, a, lane]


@kernel
def _fit_snps(
    planes: Words, commonest: Integers, start: Floats, multipliers: int, problem: Any, fits: ExposureFits
) -> None:
    base, df = len(start), fits.estimates.shape[1]
    size = base + multipliers + 1
    information, factored, step, beta = (
        np.zeros((size + 1, size)),
        np.zeros((size, size)),
        np.zeros(size),
        np.zeros(size),
    )
    work = information, factored, step
    for snp in range(len(planes)):
        _set_snp_terms(planes[snp], commonest[snp], base, multipliers, problem[0], problem[1])
        for k in range(size):
            beta[k] = start[k] if k < base else 0.0
        reached = _evaluate(problem, beta, information, np.False_)
        fits.deviances[snp, 1], reached = _solve(problem, size - df, _REDUCED_TOLERANCE, beta, reached, work)
        fits.deviances[snp, 2], reached = _solve(problem, size, _FULL_TOLERANCE, beta, reached, work)
        factor_information(information, size, factored, step)
        solve_lower(factored, size, step)
        copy_corner(factored, size, step, fits.corners[snp])
        solve_upper(factored, size, step)
        for k in range(df):
            fits.estimates[snp, k] = beta[size - df + k] + step[size - df + k]


class LogisticTerms(NamedTuple):
    signed: Floats
    """The base terms [block, term, sample], with the opposite sign in controls. The first is the intercept."""
    start: Floats
    """Their coefficients in the model without a SNP."""
    multipliers: int
    df: int

    @classmethod
    def of(cls, basis: Floats, is_case: NDArray[np.bool_], start: Floats, multipliers: int, df: int) -> "LogisticTerms":
        signed = np.pad(basis * np.where(is_case, 1, -1), ((0, 0), (0, -len(is_case) % BLOCK)))
        return cls(signed.reshape(len(basis), -1, BLOCK).transpose(1, 0, 2).copy(), start, multipliers, df)

    def fit(self, planes: Words, commonest: Integers) -> ExposureFits:
        """Fit each SNP's models with and without the interaction. A deviance is NaN if its fit did not converge."""
        (blocks, base, _), fits = self.signed.shape, ExposureFits.empty(len(planes), self.df)
        width = -(-(base + self.multipliers + 1) // BLOCK) * BLOCK
        x, called = aligned_zeros((blocks, width, BLOCK), np.float64), aligned_zeros((blocks * BLOCK,), np.float64)
        x[:, :base] = self.signed
        run = min(max(_CACHED_BYTES // (8 * BLOCK * width), 8), 32)
        weighted = aligned_zeros((run, width + TILE_ROWS, BLOCK), np.float64)
        problem = x, called, np.zeros(width), weighted, np.zeros((width + TILE_ROWS, width))
        _fit_snps(planes, commonest, self.start, self.multipliers, problem, fits)
        return fits
