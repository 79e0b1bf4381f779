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
