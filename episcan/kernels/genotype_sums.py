"""Sums of per-sample values over the carriers of genotypes, and the least-squares test that follows from them."""

import numpy as np

from episcan.kernels.bits import ONE, lowest_bit
from episcan.kernels.cholesky import factor, solve_lower, solve_upper
from episcan.kernels.grouped_logistic import Design
from episcan.kernels.jit import helper, kernel
from episcan.kernels.packing import Integers, Words, with_code
from episcan.kernels.tables import Floats, Sets


@kernel
def sum_by_genotype(planes: Words, values: Floats, out: Floats) -> None:
    """Add to `out` [SNP, code - 1, column] the rows of `values` [sample, column] that have each code from 1 to 3."""
    for snp in range(len(planes)):
        for code in range(1, 4):
            sums = out[snp, code - 1]
            for w in range(planes.shape[2]):
                carriers = with_code(planes[snp, 0, w], planes[snp, 1, w], code)
                while carriers:
                    sample = np.uint64(w * 64 + lowest_bit(carriers))
                    carriers &= carriers - ONE
                    for column in range(len(sums)):
                        sums[column] += values[sample, column]


@kernel
def add_by_genotype(planes: Words, effects: Floats, out: Floats) -> None:
    """Add to each sample of `out` the `effects` [SNP, code - 1] of its codes from 1 to 3."""
    for snp in range(len(planes)):
        for code in range(1, 4):
            effect = effects[snp, code - 1]
            for w in range(planes.shape[2]):
                carriers = with_code(planes[snp, 0, w], planes[snp, 1, w], code)
                while carriers:
                    out[np.uint64(w * 64 + lowest_bit(carriers))] += effect
                    carriers &= carriers - ONE


@helper
def _sum_over(samples: Words, values: Floats) -> tuple[float, float]:
    first = second = 0.0
    for w in range(len(samples)):
        word = samples[w]
        while word:
            sample = np.uint64(w * 64 + lowest_bit(word))
            first, second, word = first + values[sample, 0], second + values[sample, 1], word & (word - ONE)
    return first, second


@kernel
def sum_by_mask(masks: Words, values: Floats, out: Floats) -> None:
    """Fill `out` [mask, 2] with the sums of `values` [sample, 2] over the samples of each of `masks` [mask, word]."""
    for row in range(len(masks)):
        out[row, 0], out[row, 1] = _sum_over(masks[row], values)


@kernel
def sum_by_cell(planes: Words, sets: Sets, everyone: Words, values: Floats, out: Floats) -> None:
    """Fill `out` [set, cell, 2] with the sums of `values` [sample, 2] over each genotype cell.

    Sets that follow one another should share all but their last SNP, since only that SNP's carriers are then visited.
    """
    order, words, prefixes = sets.shape[1], len(everyone), out.shape[1] // 3
    masks, totals, members = np.empty((prefixes, words), np.uint64), np.empty((prefixes, 2)), np.empty(words, np.uint64)
    for row in range(len(sets)):
        is_new = row == 0
        for position in range(order - 1):
            is_new |= sets[row, position] != sets[max(row - 1, 0), position]
        for prefix in range(prefixes):
            if is_new:
                digits = prefix
                for w in range(words):
                    masks[prefix, w] = everyone[w]
                for position in range(order - 2, -1, -1):
                    snp, code, digits = sets[row, position], digits % 3, digits // 3
                    for w in range(words):
                        masks[prefix, w] &= with_code(planes[snp, 0, w], planes[snp, 1, w], code)
                totals[prefix, 0], totals[prefix, 1] = _sum_over(masks[prefix], values)
            last, first_left, second_left, any_left = sets[row, order - 1], totals[prefix, 0], totals[prefix, 1], False
            for code in range(1, 4):
                for w in range(words):
                    members[w] = masks[prefix, w] & with_code(planes[last, 0, w], planes[last, 1, w], code)
                first, second = _sum_over(members, values)
                first_left, second_left = first_left - first, second_left - second
                if code < 3:
                    out[row, 3 * prefix + code, 0], out[row, 3 * prefix + code, 1] = first, second
            # An empty cell must hold zero, and not what rounding leaves of a difference.
            for w in range(words):
                any_left |= masks[prefix, w] & ~(planes[last, 0, w] | planes[last, 1, w]) != 0
            out[row, 3 * prefix, 0], out[row, 3 * prefix, 1] = first_left * any_left, second_left * any_left


@kernel
def fit_cell_means(sums: Floats, design: Design, terms: int, left_over: Floats, df: Integers) -> None:
    """Fit an intercept and the first `terms` of `design` to the cell means, by weighted least squares.

    `sums` [set, cell] holds a weighted sum and its weight. `left_over` gets each cell's mean less its fitted value.
    """
    information, beta = np.empty((terms + 1, terms + 1)), np.empty(terms + 1)
    for row in range(len(sums)):
        for k in range(terms + 1):
            beta[k] = 0
            for j in range(k + 1):
                information[k, j] = 0
        df[row] = 0
        for cell in range(len(design)):
            total, weight, k = sums[row, cell, 0], sums[row, cell, 1], 0
            df[row] += weight > 0
            beta[0], information[0, 0] = beta[0] + total, information[0, 0] + weight
            while design[cell, k] < terms:
                term = design[cell, k] + 1
                beta[term], information[term, 0] = beta[term] + total, information[term, 0] + weight
                for j in range(k + 1):
                    information[term, design[cell, j] + 1] += weight
                k += 1
        df[row] -= factor(information, terms + 1)
        solve_lower(information, terms + 1, beta)
        solve_upper(information, terms + 1, beta)
        for cell in range(len(design)):
            fitted, k = beta[0], 0
            while design[cell, k] < terms:
                fitted, k = fitted + beta[design[cell, k] + 1], k + 1
            weight = sums[row, cell, 1]
            left_over[row, cell] = sums[row, cell, 0] / weight - fitted if weight > 0 and df[row] else 0.0
