"""Label permutations. Permutation k depends on the seed and k alone, on any machine and NumPy version."""

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.bits import ONE
from episcan.kernels.jit import helper, kernel
from episcan.kernels.packing import Words

GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)


@helper
def scramble(counter: np.uint64) -> np.uint64:
    """SplitMix64's output function (Steele, Lea and Flood 2014): counters GOLDEN_STEP apart give random words."""
    word = (counter ^ counter >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@kernel
def _draw_cases(strata: NDArray[np.int64], sizes: NDArray[np.int64], seed: np.uint64, first: int, out: Words) -> None:
    left = np.empty_like(sizes)
    for row in range(len(out)):
        counter = scramble(scramble(seed + GOLDEN_STEP) + np.uint64(first + row) * GOLDEN_STEP)
        for at in range(len(sizes)):
            left[at, 0], left[at, 1] = sizes[at, 0], sizes[at, 1]
        for sample in range(len(strata)):
            # Selection sampling: a case with probability (cases left) / (samples left).
            stratum = np.uint64(strata[sample])
            counter += GOLDEN_STEP
            draw = (scramble(counter) >> np.uint64(24)) * np.uint64(left[stratum, 0]) >> np.uint64(40)
            is_case = draw < np.uint64(left[stratum, 1])
            left[stratum, 0] -= 1
            left[stratum, 1] -= is_case
            out[row, sample >> 6] |= (ONE & np.uint64(is_case)) << np.uint64(sample & 63)


def shuffled_cases(
    is_case: NDArray[np.bool_], seed: int, permutations: range, strata: NDArray[np.integer] | None = None
) -> Words:
    """Packed case flags [permutation, word] for consecutive permutation numbers, shuffled within `strata`."""
    numbered = np.zeros(len(is_case), np.int64) if strata is None else np.unique(strata, return_inverse=True)[1]
    sizes = np.stack([np.bincount(numbered), np.bincount(numbered, is_case).astype(np.int64)], 1)
    out = np.zeros((len(permutations), -(-len(is_case) // 64)), np.uint64)
    _draw_cases(numbered, sizes, np.uint64(seed % 2**64), permutations.start, out)
    return out


@kernel
def _draw_donors(members: NDArray[np.int64], starts: NDArray[np.int64], key: np.uint64, out: NDArray[np.int64]) -> None:
    counter = key
    for stratum in range(len(starts) - 1):
        for at in range(starts[stratum], starts[stratum + 1]):
            # Fisher and Yates's shuffle, in the form that builds the result as it goes.
            counter += GOLDEN_STEP
            choices = np.uint64(at - starts[stratum] + 1)
            other = members[starts[stratum] + np.int64((scramble(counter) >> np.uint64(24)) * choices >> np.uint64(40))]
            out[members[at]] = out[other]
            out[other] = members[at]


def shuffled_samples(strata: NDArray[np.int64], seed: int, number: int) -> NDArray[np.int64]:
    """Permutation `number` of the samples, in which each stays in its stratum. The strata are numbered from 0."""
    members, out = np.argsort(strata, kind="stable"), np.zeros(len(strata), np.int64)
    key = np.random.SeedSequence([seed % 2**64, number]).generate_state(1, np.uint64)[0]
    _draw_donors(members, np.concatenate([[0], np.cumsum(np.bincount(strata))]), key, out)
    return out


@kernel
def reassign_calls(
    codes: NDArray[np.uint8], donors: NDArray[np.int64], stand_ins: NDArray[np.int64], out: NDArray[np.uint8]
) -> None:
    """Give each called sample of `codes` [SNP, sample] its donor's call, and leave the missing calls where they are.

    If the donor has no call, its stand-in's is taken, then that one's stand-in's, and so on.
    """
    for snp in range(len(codes)):
        for sample in range(codes.shape[1]):
            donor, own = donors[sample], codes[snp, sample]
            while own != 3 and codes[snp, donor] == 3:
                donor = stand_ins[donor]
            out[snp, sample] = 3 if own == 3 else codes[snp, donor]
