"""Sums of per-sample values over the carriers of genotypes, and the least-squares test that follows from them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from episcan.kernels.bits import ONE, lowest_bit
from episcan.kernels.cholesky import factor, solve_lower, solve_upper
from episcan.kernels.grouped_logistic import Design
from episcan.kernels.hints import keep_loops_plain
from episcan.kernels.jit import bare_kernel, kernel
from episcan.kernels.lanes import INDEX, Lanes, Memory, Variable, loop
from episcan.kernels.packing import Integers, Words, with_code
from episcan.kernels.panels import aligned_zeros
from episcan.kernels.tables import Floats, Sets

_WORDS_AT_ONCE = 32
"""The values of so many words of samples stay in the first-level cache while the SNPs go by."""


def in_pairs(values: Floats) -> Floats:
    """`values` [sample, column] as the kernels here take them: [pair of columns, eighth of a word, 2, 8 samples]."""
    padded = np.zeros((-(-len(values) // 64) * 64, -(-values.shape[1] // 2) * 2))
    padded[: len(values), : values.shape[1]] = values
    by_pair = padded.reshape(len(padded) // 8, 8, -1, 2).transpose(2, 0, 3, 1)
    out = aligned_zeros(by_pair.shape, np.float64)
    out[:] = by_pair
    return out


@intrinsic
def _three_sums(_: Any, masks: Any, pair: Any, start: Any, stop: Any) -> Any:
    """The sums of a pair of columns over each of three `masks` [3, word], in the words from `start` to `stop`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, values = (Memory.of(context, builder, signature.args[k], args[k]) for k in (0, 1))
        shape = context.make_array(signature.args[0])(context, builder, args[0]).shape
        flags = Memory(builder, builder.bitcast(words.pointer, cgutils.voidptr_t))
        stride, zero = builder.mul(builder.extract_value(shape, 1), INDEX(8)), values.vector(8).like(0)
        sums = [[Variable(zero), Variable(zero)] for _ in range(3)]
        with loop(builder, builder.mul(args[2], INDEX(8)), builder.mul(args[3], INDEX(8)), 1) as byte:
            columns = [(values + builder.mul(byte, INDEX(16)) + 8 * k).vector(8) for k in range(2)]
            for row, own in enumerate(sums):
                eight = (flags + builder.mul(stride, INDEX(row)) + byte).element()
                chosen = builder.bitcast(eight, ir.VectorType(ir.IntType(1), 8))
                for total, column in zip(own, columns, strict=True):
                    total.set(Lanes(builder, builder.select(chosen, (total.get() + column).value, total.get().value)))
        totals = [total.get().total() for own in sums for total in own]
        return context.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(types.float64, 6)(masks, pair, types.intp, types.intp), emit


@kernel
def sum_by_genotype(planes: Words, pairs: Floats, out: Floats) -> None:
    """Add to `out` [SNP, code - 1, column] the values `in_pairs` of the samples that have each code from 1 to 3."""
    words = planes.shape[2]
    masks = np.empty((3, words), np.uint64)
    for start in range(0, words, _WORDS_AT_ONCE):
        stop = min(start + _WORDS_AT_ONCE, words)
        for pair in range(len(pairs)):
            values = pairs[pair]
            for snp in range(len(planes)):
                for w in range(np.uint64(start), np.uint64(stop)):
                    low, high = planes[snp, 0, w], planes[snp, 1, w]
                    masks[0, w], masks[1, w], masks[2, w] = low & ~high, high & ~low, low & high
                sums = _three_sums(masks, values, start, stop)
                for code in range(3):
                    for k in range(min(2, out.shape[2] - 2 * pair)):
                        out[snp, code, 2 * pair + k] += sums[2 * code + k]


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


@kernel
def sum_by_mask(masks: Words, values: Floats, out: Floats) -> None:
    """Add to `out` the `values` of the samples of each of some sparse `masks` [mask, word]."""
    for row in range(len(masks)):
        for w in range(masks.shape[1]):
            word = masks[row, w]
            while word:
                out[row] += values[np.uint64(w * 64 + lowest_bit(word))]
                word &= word - ONE


@kernel
def sum_by_cell(planes: Words, sets: Sets, everyone: Words, pairs: Floats, out: Floats) -> None:
    """Fill `out` [set, cell, 2] with the sums of two columns `in_pairs` over each genotype cell.

    Sets that follow one another should share all but their last SNP, which saves finding those SNPs' cells again.
    """
    order, words, prefixes, values = sets.shape[1], len(everyone), out.shape[1] // 3, pairs[0]
    cells, masks = np.empty((prefixes, words), np.uint64), np.empty((3, words), np.uint64)
    for row in range(len(sets)):
        is_new, last = row == 0, sets[row, order - 1]
        for position in range(order - 1):
            is_new |= sets[row, position] != sets[max(row - 1, 0), position]
        for prefix in range(prefixes):
            if is_new:
                digits = prefix
                for w in range(words):
                    cells[prefix, w] = everyone[w]
                for position in range(order - 2, -1, -1):
                    snp, code, digits = sets[row, position], digits % 3, digits // 3
                    for w in range(words):
                        cells[prefix, w] &= with_code(planes[snp, 0, w], planes[snp, 1, w], code)
            for w in range(words):
                low, high, among = planes[last, 0, w], planes[last, 1, w], cells[prefix, w]
                masks[0, w], masks[1, w], masks[2, w] = among & ~(low | high), among & low & ~high, among & high & ~low
            sums = _three_sums(masks, values, 0, words)
            for code in range(3):
                out[row, 3 * prefix + code, 0], out[row, 3 * prefix + code, 1] = sums[2 * code], sums[2 * code + 1]


@bare_kernel
def fit_cell_means(
    sums: Floats, design: Design, information: Floats, beta: Floats, left_over: Floats, df: Integers
) -> None:
    """Fit an intercept and the first terms of `design` to the cell means, by weighted least squares.

    `sums` [set, cell] holds a weighted sum and its weight. `left_over` gets each cell's mean less its fitted value.
    `information` and `beta` are scratch, with a row for each coefficient.
    """
    keep_loops_plain()
    terms = len(beta) - 1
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
