"""Logistic regression of status on covariates and on terms that depend on a SNP set's genotypes.

Samples are sorted by genotype cell, and those of a cell with the same covariates are one point. A genotype term is
constant over a cell, so it needs only the cell's sums, and a pass over the points costs what the covariates cost.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.bits import ONE, ZERO
from episcan.kernels.cholesky import copy_corner, solve_lower
from episcan.kernels.grouped_logistic import genotype_design
from episcan.kernels.jit import helper, kernel
from episcan.kernels.logistic_lanes import RUN_STEP, TILE, add_products, weigh
from episcan.kernels.newton import factor_information, newton_solver
from episcan.kernels.packing import Integers, Words
from episcan.kernels.tables import Floats, Sets

Samples = NDArray[np.uint32]

_BYTE_ONES = np.uint64(0x0101010101010101)
_RUN = 200
"""So many points, with their weighted copy, stay in the first-level cache."""
_START_TOLERANCE = 1e-3


@helper
def _find_cells(planes: Words, snps: Integers, n_cells: int, out: NDArray[np.uint8]) -> None:
    """Each sample's cell, or `n_cells` if a call is missing. Eight samples, a byte each, share every operation."""
    eights = out.view(np.uint64)
    for at in range(len(eights)):
        cells = uncalled = ZERO
        for snp in snps:
            low = _bits_to_bytes(planes[snp, 0, at >> 3] >> np.uint64(at % 8 * 8))
            high = _bits_to_bytes(planes[snp, 1, at >> 3] >> np.uint64(at % 8 * 8))
            cells, uncalled = cells * np.uint64(3) + low + high + high, uncalled | low & high
        eights[at] = cells & ~(uncalled * np.uint64(255)) | uncalled * np.uint64(n_cells)


@helper
def _bits_to_bytes(word: np.uint64) -> np.uint64:
    each_its_own = (word & np.uint64(255)) * _BYTE_ONES & np.uint64(0x8040201008040201)
    return (each_its_own + _BYTE_ONES * np.uint64(127)) >> np.uint64(7) & _BYTE_ONES


@helper
def _group(
    cell_of: NDArray[np.uint8], samples: Samples, covariates: Floats, x: Floats, counts: Floats, starts: Integers
) -> None:
    """Fill x [covariate, point], counts [class, point] and the cells' `starts` from the samples that are called."""
    n_cells, pattern_of = len(starts) - 1, np.zeros(x.shape[1], np.uint32)
    latest, ends = np.zeros(n_cells + 1, np.uint64), np.zeros(n_cells + 1, np.uint64)
    for at in range(samples.shape[1]):
        cell, mark = cell_of[samples[0, at]], samples[1, at] + ONE
        ends[cell] += np.uint64(latest[cell] != mark)
        latest[cell] = mark
    for k in range(n_cells):
        starts[k + 1] = starts[k] + (np.int64(ends[k]) + RUN_STEP - 1) // RUN_STEP * RUN_STEP
        ends[k], latest[k] = starts[k], 0
    for point in range(starts[n_cells]):
        counts[0, point] = counts[1, point] = 0
    for at in range(samples.shape[1]):
        cell, mark = cell_of[samples[0, at]], samples[1, at] + ONE
        if cell < n_cells:
            end = ends[cell] + np.uint64(latest[cell] != mark)
            ends[cell], latest[cell], pattern_of[end - ONE] = end, mark, samples[1, at]
            counts[samples[2, at], end - ONE] += 1
    for k in range(len(covariates)):
        for point in range(starts[n_cells]):
            x[k, point] = covariates[k, pattern_of[point]]


@helper
def _evaluate(problem: Any, beta: Floats, out: Floats) -> tuple[float, float]:
    """The `Evaluate` of what `_group` made, the genotype terms [cell, term] and two scratch arrays."""
    x, counts, starts, terms, weighted, sums = problem
    size, base = len(beta), len(beta) - terms.shape[1]
    for matrix in (sums, out):
        for row in range(len(matrix)):
            for column in range(matrix.shape[1]):
                matrix[row, column] = 0
    deviance = misfit = 0.0
    for cell in range(len(terms)):
        offset = 0.0
        for term in range(base, size):
            offset += beta[term] * terms[cell, term - base]
        for start in range(starts[cell], starts[cell + 1], _RUN):
            stop = min(start + _RUN, starts[cell + 1])
            loss, worst = weigh(x, counts, start, stop, beta, base, offset, weighted)
            deviance, misfit = deviance + 2 * loss, max(misfit, worst)
            for row in range(0, base + 1, TILE):
                for column in range(0, min(row + 1, base), TILE):
                    add_products(weighted, x, start, stop, row, column, sums)
        # Covariate 0 is the intercept, so column 0 holds the cell's own sums.
        for term in range(base, size):
            value = terms[cell, term - base]
            if value != 0:
                out[size, term] += value * sums[base, 0]
                for k in range(base):
                    out[term, k] += value * sums[k, 0]
                for other in range(base, term + 1):
                    out[term, other] += value * terms[cell, other - base] * sums[0, 0]
        for k in range(base):
            out[k, 0] += sums[k, 0]
            sums[k, 0] = 0
        out[size, 0] += sums[base, 0]
        sums[base, 0] = 0
    for column in range(1, base):
        out[size, column] = sums[base, column]
        for row in range(column, base):
            out[row, column] = sums[row, column]
    return deviance, misfit


_solve = newton_solver(_evaluate, longest_step=math.inf, longest_stride=10.0)


@kernel
def _fit_sets(
    planes: Words,
    sets: Sets,
    samples: Samples,
    covariates: Floats,
    start: Floats,
    terms: Floats,
    stages: Integers,
    tolerance: float,
    deviances: Floats,
    estimates: Floats,
    variances: Floats,
    independent: NDArray[np.bool_],
    corners: Floats,
) -> None:
    base, size = len(start), len(start) + terms.shape[1]
    rows = (base // TILE + 1) * TILE
    points = min(samples.shape[1], covariates.shape[1] * len(terms)) + RUN_STEP * len(terms)
    x, counts, starts = np.zeros((rows, points)), np.zeros((2, points)), np.zeros(len(terms) + 1, np.int64)
    weighted, sums = np.zeros((rows, _RUN)), np.zeros((rows, rows))
    information, factored, step = np.zeros((size + 1, size)), np.zeros((size, size)), np.zeros(size)
    cell_of = np.zeros((samples.shape[1] + 7) // 8 * 8, np.uint8)
    for row in range(len(sets)):
        _find_cells(planes, sets[row], len(terms), cell_of)
        _group(cell_of, samples, covariates, x, counts, starts)
        beta = estimates[row]
        for k in range(size):
            beta[k] = start[k] if k < base else 0.0
        problem = x, counts, starts, terms, weighted, sums
        reached = _evaluate(problem, beta, information)
        # Judged before separation shrinks any weight, against the rounding error of the largest sum.
        factor_information(information, size, factored, step)
        for k in range(size):
            independent[row, k] = 0 < factored[k, k] ** 2 * information[0, 0] < 1e11
        for stage in range(len(stages)):
            work = information, factored, step
            deviances[row, stage], reached = _solve(problem, base + stages[stage], tolerance, beta, reached, work)
            if corners.shape[3]:
                factor_information(information, size, factored, step)
                solve_lower(factored, size, step)
                copy_corner(factored, size, step, corners[row, stage])
        for term in range(base - 1, size):
            for k in range(size):
                step[k] = k == term
            variances[row, term] = solve_lower(factored, size, step) if factored[term, term] else math.inf


class Fits(NamedTuple):
    """Nested models for each of some sets. The middle three describe the last model's terms [set, term]."""

    deviances: Floats
    """Minus twice the log-likelihood [set, model]; NaN for a fit that did not converge."""
    estimates: Floats
    variances: Floats
    independent: NDArray[np.bool_]
    """Whether the covariates and the earlier terms leave the term anything to explain."""
    corners: Floats
    """[set, model, term + 1, term], for as many of the last terms as are `described`, given all before them.

    At each model's fit, their information is L L' and their score is L z. This holds L, and z as a further row.
    """

    @classmethod
    def empty(cls, n_sets: int, models: int, n_terms: int, described: int) -> Self:
        shape, corners = (n_sets, n_terms), np.zeros((n_sets, models, described + 1, described))
        return cls(np.empty((n_sets, models)), np.empty(shape), np.empty(shape), np.empty(shape, bool), corners)

    def from_term(self, first: int) -> "Fits":
        """The fits without the estimates of the terms before `first`."""
        return Fits(
            self.deviances,
            self.estimates[:, first:],
            self.variances[:, first:],
            self.independent[:, first:],
            self.corners,
        )


def indicator_terms(order: int) -> tuple[Floats, int]:
    """`genotype_design` as values [cell, term], and how many terms lie below the top order."""
    design, lower_terms, all_terms = genotype_design(order)
    return (design[:, :, None] == np.arange(all_terms)).any(1) * 1.0, lower_terms


@dataclass(frozen=True, eq=False)
class DenseModel:
    """The logistic model of status on covariates, to which a set's genotype terms are added."""

    samples: Samples
    """Three rows: the samples in order of their covariate patterns, those patterns, and the samples' status."""
    covariates: Floats
    """[covariate, pattern]. The first is 1 throughout."""
    beta: Floats
    deviance: float

    @classmethod
    def fitted(cls, covariates: Floats, patterns: Integers, is_case: NDArray[np.bool_]) -> Self:
        """Fit the model to samples whose covariates are the columns `patterns` of `covariates`."""
        ordered = np.argsort(patterns, kind="stable")
        samples = np.stack([ordered, patterns[ordered], is_case[ordered]]).astype(np.uint32)
        unfitted = cls(samples, np.ascontiguousarray(covariates), np.zeros(len(covariates)), math.nan)
        deviances, beta, *_ = unfitted.fit_covariates(_START_TOLERANCE)
        return cls(samples, unfitted.covariates, beta[0], float(deviances[0, 0]))

    def fit_covariates(self, tolerance: float) -> Fits:
        """The fit without any SNP. Of the covariates' variances, only the last is worked out."""
        return self._fit(np.zeros((0, 2, 1), np.uint64), np.zeros((1, 0), np.int64), np.zeros((1, 0)), [], tolerance)

    def _fit(
        self, planes: Words, sets: Sets, terms: Floats, nested: list[int], tolerance: float, described: int = 0
    ) -> Fits:
        fits = Fits.empty(len(sets), len(nested) + 1, len(self.beta) + terms.shape[1], described)
        design = np.ascontiguousarray(terms, np.float64), np.array([*nested, terms.shape[1]])
        _fit_sets(planes, sets, self.samples, self.covariates, self.beta, *design, tolerance, *fits[:3], *fits[3:])
        return fits

    def fit(
        self, planes: Words, sets: Sets, terms: Floats, nested: list[int], tolerance: float, described: int = 0
    ) -> Fits:
        """Fit the models with the first so many of `terms` [cell, term] for each of `nested`, and then with all."""
        return self._fit(planes, sets, terms, nested, tolerance, described).from_term(len(self.beta))
