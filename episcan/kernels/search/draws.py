"""Random numbers for the searches, the same on any machine."""

import numpy as np

from episcan.kernels.jit import inlined
from episcan.kernels.packing import Words
from episcan.kernels.shuffle import GOLDEN_STEP, scramble


def random_words(seed: int, count: int) -> Words:
    """The first `count` words of the stream `seed`. One of them, as an array, is the `state` of a kernel's draws."""
    mix = scramble.py_func  # type: ignore[attr-defined]
    return mix(mix(np.array([int(seed) % 2**64], np.uint64)) + np.arange(1, count + 1, dtype=np.uint64) * GOLDEN_STEP)


@inlined
def random_bits(state: Words) -> int:
    """63 random bits."""
    state[0] += GOLDEN_STEP
    return np.int64(scramble(state[0]) >> np.uint64(1))  # type: ignore[return-value]


@inlined
def below(state: Words, limit: int) -> int:
    """One of range(limit), for a limit under 2**31."""
    return (random_bits(state) >> 31) * limit >> 32


@inlined
def uniform(state: Words) -> float:
    """A number above 0 and below 1."""
    return ((random_bits(state) >> 11) + 0.5) * 2.0**-52
