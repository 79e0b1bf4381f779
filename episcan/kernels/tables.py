"""Exact genotype tables of given SNP sets, and the statistics that are sums over their cells."""

import functools
import itertools
import math

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.bits import popcount
from episcan.kernels.hints import keep_loops_plain
from episcan.kernels.jit import bare_kernel
from episcan.kernels.packing import Words, with_code

Tables = NDArray[np.int32]
"""Counts [set, cell, class]. The cell is the set's genotypes as a number in base 3, the first SNP's leading."""
Sets = NDArray[np.int64]
"""SNP indices [set, position]."""
Floats = NDArray[np.float64]

# Integer sums do not depend on their order, so flipping alleles or swapping SNPs cannot change a last digit.
_FIXED_POINT = 2.0**32


@bare_kernel
def rank_planes(planes: Words, ranking: NDArray[np.uint8], everyone: Words, out: Words) -> None:
    """Fill `out` [SNP, rank, word] with the samples that have the code `ranking` [SNP, rank]."""
    for snp in range(len(planes)):
        for rank in range(ranking.shape[1]):
            code = ranking[snp, rank]
            for w in range(len(everyone)):
                out[snp, rank, w] = with_code(planes[snp, 0, w], planes[snp, 1, w], code) & everyone[w]


def count_tables(
    planes: Words, sets: Sets, everyone: Words, cases: Words, labels: NDArray[np.int64], out: Tables
) -> None:
    """Count each set's samples that are called at all its SNPs, with the case flags in row `labels` of `cases`."""
    _count_tables(planes, sets, everyone, cases, labels, np.empty_like(everyone), out)


@bare_kernel
def _count_tables(
    planes: Words, sets: Sets, everyone: Words, cases: Words, labels: NDArray[np.int64], prefix: Words, out: Tables
) -> None:
    order, words = sets.shape[1], len(everyone)
    for row in range(len(sets)):
        last, label = sets[row, order - 1], labels[row]
        for cell in range(out.shape[1] // 3):
            for w in range(words):
                prefix[w] = everyone[w]
            digits = cell
            for position in range(order - 2, -1, -1):
                snp, code, digits = sets[row, position], digits % 3, digits // 3
                for w in range(words):
                    prefix[w] &= with_code(planes[snp, 0, w], planes[snp, 1, w], code)
            size0 = size1 = size2 = cases0 = cases1 = cases2 = 0
            for w in range(words):
                low, high, flags = planes[last, 0, w], planes[last, 1, w], cases[label, w]
                none, one, two = prefix[w] & ~(low | high), prefix[w] & low & ~high, prefix[w] & high & ~low
                size0, cases0 = size0 + popcount(none), cases0 + popcount(none & flags)
                size1, cases1 = size1 + popcount(one), cases1 + popcount(one & flags)
                size2, cases2 = size2 + popcount(two), cases2 + popcount(two & flags)
            for code, (size, n_cases) in enumerate(((size0, cases0), (size1, cases1), (size2, cases2))):
                out[row, cell * 3 + code, 0], out[row, cell * 3 + code, 1] = size - n_cases, n_cases


@bare_kernel
def _fill_entropies(out: NDArray[np.int64]) -> None:
    for count in range(1, len(out)):
        out[count] = np.int64(count * math.log(count) * _FIXED_POINT + 0.5)


@functools.lru_cache(maxsize=1)
def _entropies(size: int) -> NDArray[np.int64]:
    out = np.zeros(size, np.int64)
    _fill_entropies(out)
    return out


@bare_kernel
def _signed_information(
    tables: Tables,
    margins: NDArray[np.int64],
    signs: NDArray[np.int64],
    entropies: NDArray[np.int64],
    pooled: NDArray[np.int64],
    out: NDArray[np.float64],
) -> None:
    keep_loops_plain()
    cells = tables.shape[1]
    for row in range(len(tables)):
        total = 0
        for margin in range(len(margins)):
            for cell in range(cells):
                pooled[margins[margin, cell], 0] += tables[row, cell, 0]
                pooled[margins[margin, cell], 1] += tables[row, cell, 1]
            for cell in range(margins[margin, cells - 1] + 1):
                controls, cases = pooled[cell, 0], pooled[cell, 1]
                total += signs[margin] * (entropies[controls] + entropies[cases] - entropies[controls + cases])
                pooled[cell, 0] = pooled[cell, 1] = 0
        out[row] = 2 * total / _FIXED_POINT


def order_of(tables: Tables) -> int:
    return round(math.log(tables.shape[1], 3))


@functools.cache
def cell_genotypes(order: int) -> NDArray[np.int64]:
    """The genotypes [cell, position] that each cell stands for."""
    return np.array(list(itertools.product(range(3), repeat=order)), np.int64)


def _information(tables: Tables, signs: dict[tuple[int, ...], int]) -> NDArray[np.float64]:
    """A signed sum of the saturated log-likelihoods, doubled, of the margins that keep some SNPs."""
    genotypes = cell_genotypes(order_of(tables))
    margins = np.array([genotypes[:, list(kept)] @ 3 ** np.arange(len(kept)) for kept in signs], np.int64)
    largest = int(np.einsum("ijk->i", tables).max(initial=0))
    out, pooled = np.empty(len(tables)), np.zeros((tables.shape[1], 2), np.int64)
    _signed_information(
        tables, margins, np.array(list(signs.values())), _entropies(max(4096, 1 << largest.bit_length())), pooled, out
    )
    return out


def interaction_g(tables: Tables) -> NDArray[np.float64]:
    """2 n ln 2 times the interaction information in bits (McGill 1954); for one SNP, its mutual information."""
    order = order_of(tables)
    subsets = (kept for size in range(order + 1) for kept in itertools.combinations(range(order), size))
    return _information(tables, {kept: (-1) ** (order - len(kept)) for kept in subsets})


def joint_g(tables: Tables) -> NDArray[np.float64]:
    """The G statistic of association between the status and all the set's genotypes together."""
    return np.maximum(_information(tables, {tuple(range(order_of(tables))): 1, (): -1}), 0)


def balanced_accuracy(tables: Tables) -> NDArray[np.float64]:
    """MDR's score (Velez et al. 2007): a cell is high risk if it holds a larger share of cases than of controls."""
    controls, cases = tables[..., 0].astype(np.int64), tables[..., 1].astype(np.int64)
    n_controls, n_cases = controls.sum(1, keepdims=True), cases.sum(1, keepdims=True)
    distance = np.abs(cases * n_controls - controls * n_cases).sum(1)
    return 0.5 + distance / np.maximum(4 * n_controls * n_cases, 1)[:, 0]


def product_terms(order: int) -> Floats:
    """The allele counts and all their products, shortest first, as values [cell, term]."""
    genotypes = cell_genotypes(order)
    factors = sorted(genotypes[1:][genotypes[1:].max(1) == 1].tolist(), key=sum)
    return np.prod(genotypes[:, None] ** np.array(factors), axis=2) * 1.0
