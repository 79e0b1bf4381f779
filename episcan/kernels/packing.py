"""From the two-bit codes of a .bed file to bit planes, and the counts that come straight from those."""

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.bits import ONE, ZERO, popcount
from episcan.kernels.jit import bare_kernel, helper

Words = NDArray[np.uint64]
Integers = NDArray[np.int64]


@helper
def _even_bits(word: np.uint64) -> np.uint64:
    word &= np.uint64(0x5555555555555555)
    word = (word | word >> np.uint64(1)) & np.uint64(0x3333333333333333)
    word = (word | word >> np.uint64(2)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    word = (word | word >> np.uint64(4)) & np.uint64(0x00FF00FF00FF00FF)
    word = (word | word >> np.uint64(8)) & np.uint64(0x0000FFFF0000FFFF)
    return (word | word >> np.uint64(16)) & np.uint64(0x00000000FFFFFFFF)


@bare_kernel
def split_planes(bed: Words, keep: Words, out: Words) -> None:
    """Fill `out` [SNP, bit of the genotype code, word] from .bed rows, with zeros for the samples not in `keep`."""
    for snp in range(len(bed)):
        for bit in range(2):
            for w in range(out.shape[2]):
                first, second = bed[snp, 2 * w], bed[snp, 2 * w + 1]
                # .bed codes 00, 01, 10, 11 mean two copies, missing, one copy and none.
                first = ~(first >> ONE) if bit else first ^ first >> ONE
                second = ~(second >> ONE) if bit else second ^ second >> ONE
                out[snp, bit, w] = (_even_bits(first) | _even_bits(second) << np.uint64(32)) & keep[w]


@bare_kernel
def close_gaps(planes: Words, keep: Words, moves: Words, out: Words) -> None:
    """Move the bits in `keep` of `planes` [plane, word] together, into the zeroed `out`. `moves` is zeroed scratch."""
    # For each word, which bits shift down by 1, 2, 4, ... 32 places.
    for w in range(len(keep)):
        gaps = 0
        for bit in range(64):
            if not keep[w] >> np.uint64(bit) & ONE:
                gaps += 1
                continue
            for step in range(6):
                if gaps >> step & 1:
                    moves[step, w] |= ONE << np.uint64(bit - (gaps & ((1 << step) - 1)))
    for row in range(len(planes)):
        for step in range(6):
            for w in range(len(keep)):
                moving = planes[row, w] & moves[step, w]
                planes[row, w] = planes[row, w] ^ moving | moving >> np.uint64(1 << step)
        at = 0
        for w in range(len(keep)):
            size, offset = popcount(keep[w]), at & 63
            if size:
                out[row, at >> 6] |= planes[row, w] << np.uint64(offset)
            if offset + size > 64:
                out[row, (at >> 6) + 1] = planes[row, w] >> np.uint64(64 - offset)
            at += size


@helper
def with_code(low: np.uint64, high: np.uint64, code: int) -> np.uint64:
    """The samples of one word whose genotype code is `code`."""
    return (low ^ (ZERO if code & 1 else ~ZERO)) & (high ^ (ZERO if code & 2 else ~ZERO))


@bare_kernel
def count_codes(planes: Words, groups: Words, out: NDArray[np.int32]) -> None:
    """Fill `out` [SNP, group, code] with the number of samples of each group that have each code."""
    for snp in range(len(planes)):
        for group in range(len(groups)):
            members = odd = high = missing = 0
            for w in range(planes.shape[2]):
                mask = groups[group, w]
                members += popcount(mask)
                odd += popcount(planes[snp, 0, w] & mask)
                high += popcount(planes[snp, 1, w] & mask)
                missing += popcount(planes[snp, 0, w] & planes[snp, 1, w] & mask)
            out[snp, group, 0] = members - odd - high + missing
            out[snp, group, 1] = odd - missing
            out[snp, group, 2] = high - missing
            out[snp, group, 3] = missing
