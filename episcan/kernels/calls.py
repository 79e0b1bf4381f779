"""From the alleles and dosages that file readers give to genotype codes, and from codes to .bed rows."""

import numpy as np
from numpy.typing import NDArray

from episcan.kernels.jit import kernel

Codes = NDArray[np.uint8]

UNCALLED, NO_ALLELE = -1, -2
"""In place of an allele's number: one that was not called, and one past the sample's ploidy."""

_MISSING = 3
# PLINK 2 holds a dosage in steps of 1/16384, and calls it if it is within 0.1 of a whole number.
_STEPS, _CALLED_WITHIN = 16384, 1638
_ROUNDING = 16


@kernel
def pack_codes(fours: NDArray[np.uint32], out: Codes) -> None:
    """Fill the .bed bytes `out` from genotype codes, four to an item. Only the two low bits of a code count."""
    for at in range(len(out)):
        low, high = fours[at] & np.uint32(0x01010101), fours[at] >> np.uint32(1) & np.uint32(0x01010101)
        bed = np.uint32((low ^ high | high << np.uint32(1)) ^ np.uint32(0x03030303))
        out[at] = np.uint32(bed * np.uint32(0x01041040)) >> np.uint32(24)


@kernel
def count_allele(alleles: NDArray[np.int16], ploidy: int, allele: int, codes: Codes, halves: Codes) -> tuple[int, ...]:
    """Fill `codes` with the copies of `allele` in `alleles` [sample, place]. A haploid call is a homozygote.

    A half call is missing in `codes`, and `halves` has it as a haploid call. Returns the numbers of half calls and of
    calls with over two alleles, which are missing too, and the highest allele.
    """
    n_halves = n_polyploid = highest = 0
    for sample in range(len(alleles)):
        first = alleles[sample, 0]
        second = alleles[sample, 1] if ploidy > 1 else NO_ALLELE
        second = first if second == NO_ALLELE else second
        larger = max(first, second)
        highest = max(highest, larger)
        codes[sample] = (first == allele) + (second == allele) if (first | second) >= 0 else _MISSING
        halves[sample] = _MISSING
        if ploidy > 2 and alleles[sample, 2] != NO_ALLELE:
            codes[sample] = _MISSING
            n_polyploid += larger >= 0
        elif (first ^ second) < 0:
            halves[sample] = 2 * (larger == allele)
            n_halves += 1
    return n_halves, n_polyploid, highest


@kernel
def call_dosages(dosages: NDArray[np.float32], codes: Codes) -> tuple[int, ...]:
    """Write each dosage's hard call to `codes`, which stays as it is where the dosage is NaN.

    Returns how many dosages are too uncertain to call, how many are not whole, and how many lie outside 0 to 2.
    """
    uncertain = fractional = outside = np.int32(0)
    for sample in range(len(dosages)):
        is_known = dosages[sample] == dosages[sample]
        dosage = min(max(dosages[sample], np.float32(-1)), np.float32(3)) if is_known else np.float32(0)
        steps = np.int32(dosage * np.float32(_STEPS) + np.float32(0.5))
        nearest = np.int32(steps + _STEPS // 2) >> np.int32(14)
        distance = np.int32(abs(np.int32(steps - nearest * _STEPS)))
        code = np.uint8(nearest if distance <= _CALLED_WITHIN else _MISSING)
        codes[sample] = code if is_known else codes[sample]
        uncertain = np.int32(uncertain + (distance > _CALLED_WITHIN))
        fractional = np.int32(fractional + (distance > 0))
        outside = np.int32(outside + ((steps < -_ROUNDING) | (steps > 2 * _STEPS + 16 * _ROUNDING)))
    return int(uncertain), int(fractional), int(outside)
