import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episcan.data.dataset import Dataset
from episcan.data.snps import distinguish
from episcan.errors import DataError
from tests.reference.reading import random_study, write_fileset

CODES, STATUS = random_study()
GAPS = CODES.T == 3


@pytest.mark.parametrize(
    "calls",
    [
        np.where(GAPS, np.nan, CODES.T),
        np.where(GAPS, -1, CODES.T).astype(np.int8),
        np.ma.array(CODES.T.astype(np.uint8), mask=GAPS),
        np.where(GAPS, None, CODES.T).tolist(),
    ],
)
def test_from_arrays(calls):
    dataset = Dataset.from_arrays(calls, STATUS == 1, snp_ids=list("abcda"), sample_ids=range(60))
    np.testing.assert_array_equal(dataset.genotypes.codes(), CODES)
    np.testing.assert_array_equal(dataset.status, STATUS)
    assert dataset.snps.ids.tolist() == ["a", "b", "c", "d", "a#2"]
    assert dataset.samples.ids[7] == "7"


def test_from_arrays_leaves_out_what_cannot_be_used():
    dataset = Dataset.from_arrays([[0, 0], [1, 1], [1, 2]], [np.nan, 0, 1])
    assert dataset.snps.ids.tolist() == ["snp2"]
    assert dataset.origin.dropped_samples == {"without a phenotype": 1}
    assert dataset.origin.dropped_snps == {"monomorphic": 1}


@pytest.mark.parametrize(
    ("calls", "status", "message"),
    [
        ([[0, 1], [0.5, 2]], [0, 1], r"genotypes\[1, 0\] is 0.5"),
        ([[0, 3], [1, 2]], [0, 1], r"genotypes\[0, 1\] is 3"),
        ([[0, 256], [1, 2]], [0, 1], "is 256"),
        ([[0, -9], [1, 2]], [0, 1], "is -9"),
        ([["AG"], ["AA"]], [0, 1], "other than numbers"),
        ([0, 1], [0, 1], "samples by SNPs"),
        ([[0, 1, 2], [1, 2, 0]], [0, 1, 1], "one row for each sample"),
        ([[0], [1]], [1, 2], r"status\[1\] is 2"),
        ([[0], [1]], [1, 1], "2 cases and 0 controls"),
    ],
)
def test_from_arrays_refuses(calls, status, message):
    with pytest.raises(DataError, match=message):
        Dataset.from_arrays(calls, status)


@pytest.mark.parametrize(("ref", "allele"), [("a0", "G"), ("a1", "A")])
def test_from_pandas_plink(tmp_path, ref, allele):
    reference = pytest.importorskip("pandas_plink")
    prefix = write_fileset(tmp_path / "s", CODES, STATUS + 1, list("1112X"))
    dataset = Dataset.from_pandas_plink(reference.read_plink1_bin(f"{prefix}.bed", verbose=False, ref=ref), ref=ref)
    expected = CODES if ref == "a0" else np.array([2, 1, 0, 3])[CODES]
    np.testing.assert_array_equal(dataset.genotypes.codes(), expected[:4])
    np.testing.assert_array_equal(dataset.status, STATUS)
    assert (dataset.snps.ids[1], dataset.snps.positions[1], dataset.snps.counted_alleles[1]) == ("rs2", 2000, allele)


def test_counts_follow_selections():
    dataset = Dataset.from_arrays(np.where(GAPS, -1, CODES.T), STATUS)
    narrowed = dataset.select([3, 1]).updated(unnarrowed=dataset).select([1])
    assert (narrowed.snps.ids.tolist(), narrowed.unnarrowed.n_snps) == (["snp2"], 5)
    assert narrowed.counts[0, 1].tolist() == np.bincount(CODES[1, STATUS == 1], minlength=4).tolist()
    half = narrowed.select(samples=np.arange(60) < 30)
    assert half.counts.sum() == half.unnarrowed.n_samples == 30


@given(st.lists(st.sampled_from(["a", "a#2", "a#3", "a#2#2", "b"])))
def test_distinguished_names_are_unique(names):
    assert len(set(distinguish(names))) == len(names)
