"""Logistic regression of status on covariates and on terms that depend on a SNP set's genotypes.

Samples are sorted by genotype cell, and those of a cell with the same covariates and status are one point. A genotype
term is constant over a cell, so it needs only the cell's sums, and a pass costs what the covariates cost.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.bits import ONE, lowest_bit
from episcan.kernels.cholesky import copy_corner, solve_lower
from episcan.kernels.grouped_logistic import genotype_design
from episcan.kernels.hints import keep_loops_plain
from episcan.kernels.jit import helper, kernel
from episcan.kernels.logistic_lanes import BLOCK, TILE_COLUMNS, TILE_ROWS, add_products, gather, weigh
from episcan.kernels.newton import factor_information, newton_solver
from episcan.kernels.packing import Integers, Words, with_code
from episcan.kernels.panels import aligned_zeros
from episcan.kernels.tables import Floats, Sets

_RUN = 32
"""So many blocks of points stay in the first-level cache."""
_START_TOLERANCE = 1e-3


@helper
def find_cell(planes: Words, snps: Integers, cell: int, everyone: Words, mask: Words) -> None:
    """Fill `mask` with the samples in one genotype cell of `snps`."""
    for w in range(len(mask)):
        mask[w] = everyone[w]
    for position in range(len(snps) - 1, -1, -1):
        snp, code, cell = snps[position], cell % 3, cell // 3
        for w in range(len(mask)):
            mask[w] &= with_code(planes[snp, 0, w], planes[snp, 1, w], code)


@helper
def _list_points(planes: Words, snps: Integers, everyone: Words, pattern_of: Integers, points: Any) -> None:
    """List the patterns that each cell's samples have, with their counts, and pad each cell to whole blocks."""
    (mask, tally, patterns, counts, starts), end = points, np.uint64(0)
    for cell in range(len(starts) - 1):
        find_cell(planes, snps, cell, everyone, mask)
        for w in range(len(mask)):
            word = mask[w]
            while word:
                sample, word = np.uint64(w * 64 + lowest_bit(word)), word & (word - ONE)
                if len(tally):
                    tally[np.uint64(pattern_of[sample])] += 1
                else:
                    patterns[end], counts[end], end = sample + ONE, 1, end + ONE
        for pattern in range(len(tally)):
            patterns[end], counts[end] = pattern, tally[pattern]
            end, tally[pattern] = end + np.uint64(tally[pattern] > 0), 0
        while end % np.uint64(BLOCK):
            patterns[end], counts[end], end = 0, 0, end + ONE
        starts[cell + 1] = end // np.uint64(BLOCK)


@helper
def _evaluate(problem: Any, beta: Floats, out: Floats, is_quick: Any) -> tuple[float, float]:
    """The `Evaluate` of the points of a set.

    The covariates' information within cells costs most and changes least, so a quick pass may take it from the last
    full one. The part between cells is always new, which keeps the whole matrix positive semi-definite.
    """
    keep_loops_plain()
    x, counts, starts, terms, are_merged, may_reuse, weighted, sums, within, slopes = problem
    size, base, reuses = len(beta), len(beta) - terms.shape[1], is_quick and may_reuse
    n_weighted, deviance, misfit = 1 if reuses else base, 0.0, 0.0
    for row in range(size + 1):
        for column in range(size):
            out[row, column] = 0
    for row in range(base):
        slopes[row] = beta[row]
        for column in range(row + 1):
            sums[row + 1, column] = 0
    for cell in range(len(terms)):
        slopes[0] = beta[0]
        for term in range(base, size):
            slopes[0] += beta[term] * terms[cell, term - base]
        for k in range(base):
            sums[0, k] = sums[1, k] = 0
        for start in range(starts[cell], starts[cell + 1], _RUN):
            stop = min(start + _RUN, starts[cell + 1])
            loss, excess, worst = weigh(x, counts, start, stop, slopes, (base, n_weighted), are_merged, weighted)
            deviance, misfit = deviance + 2 * (loss + math.log1p(excess)), max(misfit, worst)
            for row in range(0, n_weighted + 1, TILE_ROWS):
                for column in range(0, min(row + 1, base) if row else base, TILE_COLUMNS):
                    add_products(weighted, x, start, stop, row, column, sums)
        # Covariate 0 is the intercept, so rows 0 and 1 hold the cell's own score and information.
        weight = sums[1, 0]
        if weight > 0:
            for row in range(base):
                out[size, row] += sums[0, row]
                mean = sums[1, row] / weight
                for column in range(row + 1):
                    out[row, column] += mean * sums[1, column]
            for term in range(base, size):
                value = terms[cell, term - base]
                if value != 0:
                    out[size, term] += value * sums[0, 0]
                    for k in range(term + 1):
                        out[term, k] += value * (sums[1, k] if k < base else terms[cell, k - base] * weight)
    for row in range(1, base):
        for column in range(1, row + 1):
            if not reuses:
                within[row, column] = sums[row + 1, column] - out[row, column]
            out[row, column] += within[row, column]
    return deviance, misfit


_solve = newton_solver(_evaluate, longest_step=math.inf, longest_stride=10.0)


@kernel
def _fit_sets(
    planes: Words,
    sets: Sets,
    model: Any,
    stages: Integers,
    tolerance: float,
    points: Any,
    problem: Any,
    work: Any,
    fits: Any,
) -> None:
    keep_loops_plain()
    (everyone, pattern_of, table, start), (information, factored, step) = model, work
    base, size = len(start), len(step)
    for row in range(len(sets)):
        _list_points(planes, sets[row], everyone, pattern_of, points)
        gather(table, points[2], points[4][-1], problem[0])
        beta = fits.estimates[row]
        for k in range(size):
            beta[k] = start[k] if k < base else 0.0
        reached = _evaluate(problem, beta, information, np.False_)
        # Judged before separation shrinks any weight, against the rounding error of the largest sum.
        factor_information(information, size, factored, step)
        for k in range(size):
            fits.independent[row, k] = 0 < factored[k, k] * factored[k, k] * information[0, 0] < 1e11
        for stage in range(len(stages)):
            fits.deviances[row, stage], reached = _solve(problem, base + stages[stage], tolerance, beta, reached, work)
            if fits.corners.shape[3]:
                factor_information(information, size, factored, step)
                solve_lower(factored, size, step)
                copy_corner(factored, size, step, fits.corners[row, stage])
        for term in range(base - 1, size):
            for k in range(size):
                step[k] = k == term
            fits.variances[row, term] = solve_lower(factored, size, step) if factored[term, term] else math.inf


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

    everyone: Words
    pattern_of: Integers
    """For each sample, its row of `table`. Empty if sample s has row s + 1 to itself."""
    table: Floats
    """[pattern, covariate], negated for controls. Row 0 is zeros, and so are BLOCK spare rows at the end."""
    beta: Floats
    deviance: float = math.nan

    @classmethod
    def fitted(cls, everyone: Words, covariates: Floats, is_case: NDArray[np.bool_], patterns: Integers | None) -> Self:
        """Fit the model to `covariates` [covariate, pattern], the first of which is 1 throughout.

        `patterns` gives each sample's column of them and of `is_case`. Without it, each sample has its own.
        """
        table = aligned_zeros((1 + len(is_case) + BLOCK, len(covariates)), np.float64)
        np.multiply(covariates.T, np.where(is_case, 1.0, -1.0)[:, None], out=table[1:-BLOCK])
        pattern_of = np.empty(0, np.int64) if patterns is None else patterns + 1
        unfitted = cls(everyone, pattern_of, table, np.zeros(len(covariates)))
        deviances, beta, *_ = unfitted.fit_covariates(_START_TOLERANCE)
        return replace(unfitted, beta=beta[0], deviance=float(deviances[0, 0]))

    @property
    def predictor(self) -> Floats:
        """Each sample's log odds."""
        by_pattern = self.table @ self.beta * self.table[:, 0]
        return by_pattern[self.pattern_of] if len(self.pattern_of) else by_pattern[1:-BLOCK]

    def fit_covariates(self, tolerance: float) -> Fits:
        """The fit without any SNP. Of the covariates' variances, only the last is worked out."""
        no_snps = np.zeros((0, 2, 1), np.uint64), np.zeros((1, 0), np.int64)
        return self._fit(*no_snps, np.zeros((1, 0)), [], tolerance, described=0, rough_variances=False)

    def _fit(
        self,
        planes: Words,
        sets: Sets,
        terms: Floats,
        nested: list[int],
        tolerance: float,
        described: int,
        rough_variances: bool,
    ) -> Fits:
        (n_patterns, base), size = self.table.shape, len(self.beta) + terms.shape[1]
        width = -(-base // BLOCK) * BLOCK
        fits, are_merged = Fits.empty(len(sets), len(nested) + 1, size, described), len(self.pattern_of) > 0
        most_points = min(len(self.pattern_of), n_patterns * len(terms)) if are_merged else n_patterns
        blocks, starts = most_points // BLOCK + len(terms) + BLOCK, np.zeros(len(terms) + 1, np.int64)
        x, counts = aligned_zeros((blocks, base, BLOCK), np.float64), aligned_zeros((blocks * BLOCK,), np.float64)
        tally = np.zeros(n_patterns if are_merged else 0, np.int64)
        points = np.empty_like(self.everyone), tally, np.empty(len(counts), np.int64), counts, starts
        weighted = aligned_zeros((_RUN, width + TILE_ROWS, BLOCK), np.float64)
        scratch = weighted, np.zeros((width + TILE_ROWS, width)), np.zeros((width, width)), np.zeros(width)
        problem = x, counts, starts, np.ascontiguousarray(terms, np.float64), are_merged, rough_variances, *scratch
        model, stages = (self.everyone, self.pattern_of, self.table, self.beta), np.array([*nested, terms.shape[1]])
        work = np.zeros((size + 1, size)), np.zeros((size, size)), np.zeros(size)
        _fit_sets(planes, np.ascontiguousarray(sets), model, stages, tolerance, points, problem, work, fits)
        return fits

    def fit(
        self,
        planes: Words,
        sets: Sets,
        terms: Floats,
        nested: list[int],
        tolerance: float,
        described: int,
        rough_variances: bool,
    ) -> Fits:
        """Fit the models with the first so many of `terms` [cell, term] for each of `nested`, and then with all.

        With `rough_variances` the fit is quicker, and its deviances are just as exact.
        """
        return self._fit(planes, sets, terms, nested, tolerance, described, rough_variances).from_term(len(self.beta))
