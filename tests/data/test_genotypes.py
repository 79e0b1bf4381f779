import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episcan.data import genotypes as genotypes_module
from episcan.data.genotypes import BedFile, Genotypes, pack_bed, pack_bits, unpack_bits
from tests.reference.reading import bed_bytes, random_study, write_fileset

SIZES = st.sampled_from([1, 3, 4, 5, 63, 64, 65, 127, 128, 129, 333])


@given(SIZES, st.integers(0, 99))
def test_packing_equals_the_reference(n_samples, seed):
    codes = np.random.default_rng(seed).integers(0, 4, (3, n_samples))
    assert pack_bed(codes).tobytes() == bed_bytes(codes)[3:]
    np.testing.assert_array_equal(unpack_bits(pack_bits(codes == 1), n_samples), codes == 1)


@given(SIZES, st.sampled_from([0.03, 0.5, 0.97, 1]), st.integers(0, 99))
def test_selections_equal_plain_indexing(n_samples, share, seed):
    random = np.random.default_rng(seed)
    codes = random.integers(0, 4, (9, n_samples))
    genotypes = Genotypes.from_codes(codes)
    for _ in range(2):
        snps, samples = random.permutation(len(codes))[:-2], random.random(codes.shape[1]) < share
        samples[random.integers(len(samples))] = True
        genotypes, codes = genotypes.select(snps, samples), codes[snps][:, samples]
    groups = random.random((2, codes.shape[1])) < 0.5
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(genotypes_module, "_BLOCK_BYTES", 100)
        np.testing.assert_array_equal(genotypes.codes(), codes)
        np.testing.assert_array_equal(genotypes.planes(), pack_bits(np.stack([codes & 1, codes >> 1], axis=1)))
        expected = [[np.bincount(row[group], minlength=4) for group in groups] for row in codes]
        np.testing.assert_array_equal(genotypes.count(groups), expected)


def test_padding_bits_are_not_samples():
    genotypes = Genotypes.from_bed(np.array([[0b01100011]], np.uint8), 1, 2)
    assert genotypes.count(np.ones((1, 2), bool)).tolist() == [[[1, 0, 1, 0]]]


def test_a_bed_file_equals_pandas_plinks_reading(tmp_path):
    reference = pytest.importorskip("pandas_plink")
    codes, status = random_study(131, 7)
    bed = write_fileset(tmp_path / "s", codes, status + 1).with_suffix(".bed")
    calls = reference.read_plink1_bin(str(bed), verbose=False, ref="a0").fillna(3).values
    np.testing.assert_array_equal(Genotypes.of(BedFile(bed, 7, 131)).codes(), calls.T)
