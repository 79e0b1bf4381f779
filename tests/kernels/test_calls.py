import numpy as np
import pytest

from episcan.kernels.calls import call_dosages, count_allele, pack_codes
from tests.reference.reading import bed_bytes


def plain_call(alleles, allele):
    """The genotype code, and the code of a half call."""
    alleles = [each for each in alleles if each != -2]
    called = [each for each in alleles if each >= 0]
    if len(alleles) > 2 or not called:
        return 3, 3
    code = 2 * called.count(allele) // len(called)
    return (code, 3) if called == alleles else (3, code)


def test_packing_equals_the_reference():
    codes, out = np.random.default_rng(1).integers(0, 4, 404, np.uint8), np.empty(101, np.uint8)
    pack_codes(np.where(codes == 3, -9, codes).astype(np.int8).view(np.uint32), out)
    assert out.tobytes() == bed_bytes(codes[None])[3:]


@pytest.mark.parametrize("ploidy", [1, 2, 3])
def test_counting_equals_the_reference(ploidy):
    random = np.random.default_rng(ploidy)
    alleles = random.integers(-1, 3, (500, ploidy + 1), np.int16)
    alleles[np.arange(ploidy + 1) >= random.integers(1, ploidy + 1, (500, 1))] = -2
    codes, halves = np.empty((2, 500), np.uint8)
    n_halves, _, highest = count_allele(alleles, ploidy, 2, codes, halves)
    assert list(zip(codes, halves, strict=True)) == [plain_call(row[:ploidy], 2) for row in alleles.tolist()]
    assert (n_halves, highest) == (np.count_nonzero(halves != 3), 2)


def test_dosages_are_called_within_a_tenth():
    dosages = np.append(np.arange(2001) / 1000, np.nan).astype(np.float32)
    codes = np.full(2002, 1, np.uint8)
    expected = [round(at / 1000) if min(at % 1000, -at % 1000) <= 100 else 3 for at in range(2001)]
    assert call_dosages(dosages, codes) == (expected.count(3), 1998, 0)
    assert codes.tolist() == [*expected, 1]
    assert call_dosages(np.array([-1, 2.1, np.inf, 1], np.float32), codes)[2] == 3
