"""Random genotypes, 32 calls at a time, as the words of a .bed row.

Each word depends only on the key, its SNP and its place in the row, so any rectangle of a study can be made alone.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from episcan.kernels.bits import ONE, ZERO
from episcan.kernels.jit import helper, kernel
from episcan.kernels.packing import Words
from episcan.kernels.shuffle import GOLDEN_STEP, scramble

CALLS_A_WORD = 32

_LOW_BITS = np.uint64(0x5555555555555555)
_FREQUENCY, _ALLELES, _COPYING, _ERRORS, _FLIPS, _MISSING, _INHERITANCE, _DRIFT = range(8)
_HALF, _LOW_HALF = np.uint64(32), np.uint64(0xFFFFFFFF)
_WYRAND_STEP, _WYRAND_SALT = np.uint64(0x2D358DCCAA6C78A5), np.uint64(0x8BB84B93962EACC9)


@intrinsic
def _folded_product(_: Any, first: Any, second: Any) -> Any:
    """The high half of a 128-bit product, xor its low half."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(factor, wide) for factor in args))
        return builder.xor(builder.trunc(builder.lshr(product, wide(64)), word), builder.trunc(product, word))

    return types.uint64(types.uint64, types.uint64), emit


@helper
def _stream(key: np.uint64, snp: int, purpose: int) -> np.uint64:
    return scramble(key + np.uint64(8 * snp + purpose) * GOLDEN_STEP)


@helper
def _digits(probability: float) -> np.uint64:
    """A probability below 1 as a binary fraction."""
    return np.uint64(probability * 2.0**63) << ONE


@helper
def _coins(stream: np.uint64, word: int, digits: np.uint64) -> np.uint64:
    """64 bits, each set with the probability `digits`.

    Each bit compares a uniform number with the probability, one binary digit at a time, and is settled by the
    first digit that differs. Ten digits nearly always settle all 64, so they are drawn without a branch.
    The random words are Wang Yi's wyrand, which takes one multiplication each.
    """
    counter, heads, unsettled = stream + np.uint64(64 * word) * _WYRAND_STEP, ZERO, ~ZERO
    for _ in range(6):
        for _ in range(10):
            counter += _WYRAND_STEP
            below, digit = _folded_product(counter, counter ^ _WYRAND_SALT), ZERO - (digits >> np.uint64(63))
            heads |= unsettled & digit & below
            unsettled &= below ^ digit
            digits <<= ONE
        if not unsettled:
            break
    return heads


@helper
def _noise_maf(key: np.uint64, snp: int, lowest: float, highest: float) -> float:
    return lowest + (highest - lowest) * (float(_stream(key, snp, _FREQUENCY) >> np.uint64(11)) * 2.0**-53)


@helper
def _bed_word(alleles: np.uint64) -> np.uint64:
    """The calls of 32 people, from a bit for each of their minor alleles."""
    first, second = alleles & _LOW_BITS, alleles >> ONE & _LOW_BITS
    return ~(first | second | (first & second) << ONE)


@kernel
def draw_genotypes(
    key: np.uint64,
    first_snp: int,
    first_word: int,
    block: int,
    correlation: float,
    lowest_maf: float,
    highest_maf: float,
    causal_snps: NDArray[np.int64],
    causal_mafs: NDArray[np.float64],
    causal_rows: Words,
    out: Words,
) -> None:
    """Fill `out` [SNP, word] with whole LD blocks of `block` SNPs, given the ascending `causal_snps` and their rows.

    A block grows both ways from its causal SNP, or else its first. Each allele copies its neighbour's with the
    probability `correlation`, and is otherwise drawn afresh at the block's frequency.
    """
    copying, causal = _digits(correlation), 0
    for start in range(0, len(out), block):
        stop = min(start + block, len(out))
        while causal < len(causal_snps) and causal_snps[causal] < first_snp + start:
            causal += 1
        is_causal = causal < len(causal_snps) and causal_snps[causal] < first_snp + stop
        anchor = causal_snps[causal] - first_snp if is_causal else start
        maf = _digits(causal_mafs[causal] if is_causal else _noise_maf(key, first_snp + start, lowest_maf, highest_maf))
        for step in range(stop - start):
            row = anchor + step if anchor + step < stop else stop - 1 - step
            alleles, copies = _stream(key, first_snp + row, _ALLELES), _stream(key, first_snp + row, _COPYING)
            neighbour = row - 1 if row > anchor else row + 1
            for w in range(out.shape[1]):
                if is_causal and not step:
                    out[row, w] = ~causal_rows[causal, first_word + w]
                    continue
                out[row, w] = _coins(alleles, first_word + w, maf)
                if step:
                    out[row, w] ^= (out[row, w] ^ out[neighbour, w]) & _coins(copies, first_word + w, copying)
        for row in range(start, stop):
            for w in range(out.shape[1]):
                out[row, w] = _bed_word(out[row, w])


@helper
def _drifted(maf: float, fst: float, bits: np.uint64) -> float:
    """An ancestry's frequency: normal about `maf`, with the variance that `fst` implies, and cut off at 0 and 1."""
    radius = math.sqrt(-2 * math.log((float(bits >> _HALF) + 1) * 2.0**-32))
    normal = radius * math.cos(2 * math.pi * float(bits & _LOW_HALF) * 2.0**-32)
    return min(max(maf + math.sqrt(fst * maf * (1 - maf)) * normal, 0.0), 1.0)


@kernel
def draw_children(
    key: np.uint64,
    snps: NDArray[np.int64],
    block: int,
    segment: int,
    correlation: float,
    lowest_maf: float,
    highest_maf: float,
    causal_blocks: NDArray[np.int64],
    causal_mafs: NDArray[np.float64],
    fst: float,
    n_ancestries: int,
    families: Words,
    children: Words,
    out: Words,
) -> None:
    """Fill `out` [SNP, word] with the ascending `snps` of some children of an endless population of families.

    A family's ancestry is its number modulo `n_ancestries`. In each `segment` of SNPs, a child has one of each
    parent's two haplotypes, whose alleles follow each other through a block as in `draw_genotypes`. The ascending
    `causal_blocks` have one frequency in every ancestry. A call depends only on its SNP, family and child.
    """
    n, last, causal = len(families), -1, 0
    haplotypes, limits = np.empty(2 * n, np.uint64), np.empty(2 * n, np.uint64)
    alleles, by_ancestry = np.zeros(64 * out.shape[1], np.uint8), np.empty(n_ancestries, np.uint64)
    ancestries, in_eights = families % np.uint64(n_ancestries), alleles.view(np.uint64)
    for row in range(len(snps)):
        snp, start = snps[row], snps[row] // block * block
        if last // segment != snp // segment:
            stream = _stream(key, snp // segment, _INHERITANCE)
            for person in range(n):
                bits = scramble(scramble(stream + families[person] * GOLDEN_STEP) + children[person] * GOLDEN_STEP)
                first = families[person] * np.uint64(4)
                haplotypes[2 * person] = (first + (bits & ONE)) * GOLDEN_STEP
                haplotypes[2 * person + 1] = (first + np.uint64(2) + (bits >> ONE & ONE)) * GOLDEN_STEP
        if last < start:
            while causal < len(causal_blocks) and causal_blocks[causal] < snp // block:
                causal += 1
            is_causal = causal < len(causal_blocks) and causal_blocks[causal] == snp // block
            maf = causal_mafs[causal] if is_causal else _noise_maf(key, start, lowest_maf, highest_maf)
            for ancestry in range(n_ancestries):
                bits = scramble(_stream(key, start, _DRIFT) + np.uint64(ancestry) * GOLDEN_STEP)
                by_ancestry[ancestry] = np.uint64(_drifted(maf, 0.0 if is_causal else fst, bits) * 2.0**32)
            for person in range(n):
                limits[2 * person] = limits[2 * person + 1] = by_ancestry[ancestries[person]]
        for step in range(max(last + 1, start), snp + 1):
            stream = _stream(key, step, _ALLELES)
            copying = np.uint64(correlation * 2.0**32) if step > start else ZERO
            for k in range(2 * n):
                bits = scramble(stream + haplotypes[k])
                copies, fresh = np.uint8(bits & _LOW_HALF < copying), np.uint8(bits >> _HALF < limits[k])
                alleles[k] = fresh ^ (fresh ^ alleles[k]) & copies
        for w in range(out.shape[1]):
            bits = ZERO
            for k in range(8):
                # The product gathers the low bits of eight bytes in its top byte.
                bits |= in_eights[8 * w + k] * np.uint64(0x0102040810204080) >> np.uint64(56) << np.uint64(8 * k)
            out[row, w] = _bed_word(bits)
        last = snp


@kernel
def spoil_calls(key: np.uint64, first_snp: int, first_word: int, error: float, missing: float, rows: Words) -> None:
    """Misread one allele in a share `error` of the calls, and blank a share `missing`."""
    for row in range(len(rows)):
        errors, flips = _stream(key, first_snp + row, _ERRORS), _stream(key, first_snp + row, _FLIPS)
        blanks = _stream(key, first_snp + row, _MISSING)
        misread = blanked = ZERO
        for w in range(rows.shape[1]):
            pair, half = (first_word + w) >> 1, np.uint64((first_word + w) & 1)
            if not w or not half:
                # 64 coins serve two words of calls.
                misread = _coins(errors, pair, _digits(error)) if error else ZERO
                blanked = _coins(blanks, pair, _digits(missing)) if missing else ZERO
            low, high = rows[row, w] & _LOW_BITS, rows[row, w] >> ONE & _LOW_BITS
            if error:
                wrong = misread >> half & _LOW_BITS & (high | ~low)
                side, is_het = scramble(flips + np.uint64(first_word + w) * GOLDEN_STEP), high & ~low
                low = low & ~wrong | wrong & is_het & side
                high = high & ~wrong | wrong & (~is_het | side)
            blank = blanked >> half & _LOW_BITS
            rows[row, w] = low | blank | (high & ~blank) << ONE


@helper
def _spread(half: np.uint64) -> np.uint64:
    word = half & np.uint64(0xFFFFFFFF)
    word = (word | word << np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
    word = (word | word << np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
    word = (word | word << np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    word = (word | word << np.uint64(2)) & np.uint64(0x3333333333333333)
    return (word | word << ONE) & _LOW_BITS


@kernel
def join_planes(planes: Words, out: Words) -> None:
    """Fill the .bed rows `out` [SNP, word] from bit planes [SNP, bit of the genotype code, word]."""
    for snp in range(len(out)):
        for w in range(out.shape[1]):
            shift = np.uint64(32 * (w & 1))
            low, high = planes[snp, 0, w >> 1] >> shift, planes[snp, 1, w >> 1] >> shift
            out[snp, w] = _spread(~(low ^ high)) | _spread(~high) << ONE


@kernel
def spell_calls(rows: Words, symbols: NDArray[np.uint8], out: NDArray[np.uint8]) -> None:
    """Fill every second byte of `out` [sample, 2 * SNP] with the symbol of each .bed code."""
    for start in range(0, len(rows), 256):
        for sample in range(len(out)):
            w, shift = np.uint64(sample // CALLS_A_WORD), np.uint64(2 * (sample % CALLS_A_WORD))
            for snp in range(start, min(start + 256, len(rows))):
                out[sample, np.uint64(2 * snp)] = symbols[rows[np.uint64(snp), w] >> shift & np.uint64(3)]
