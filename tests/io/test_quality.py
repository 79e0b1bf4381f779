import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from episcan.data.genotypes import Genotypes
from episcan.errors import DataError, UsageError
from episcan.io.quality import hardy_weinberg_p
from episcan.io.read import read_dataset
from tests.reference import reading
from tests.reference.reading import random_study, write_fileset


@pytest.fixture
def rough(tmp_path):
    """A study with rare alleles, uneven call rates and an excess of homozygotes."""
    random = np.random.default_rng(3)
    codes = random.binomial(2, random.uniform(0.02, 0.9, (200, 1)), (200, 300))
    codes[(codes == 1) & (random.random(codes.shape) < random.uniform(0, 0.3, (200, 1)))] = 0
    codes[random.random(codes.shape) < random.uniform(0, 0.3, (200, 1)) * random.uniform(0, 0.6, 300)] = 3
    return write_fileset(tmp_path / "rough", codes, 1 + np.arange(300) % 2)


@given(st.lists(st.integers(0, 120), min_size=3, max_size=3))
def test_exact_test_equals_the_reference(counts):
    assert hardy_weinberg_p(np.array([counts]))[0] == pytest.approx(reading.hardy_weinberg_p(*counts), rel=1e-9)


def test_exact_test_in_huge_studies():
    p = hardy_weinberg_p(np.array([[4_000_000, 8_000_000, 4_000_000], [8_000_000, 0, 8_000_000]]))
    assert p.tolist() == [pytest.approx(1), 0]


def test_exact_test_equals_plinks(plink, rough):
    plink("--bfile", rough, "--hardy", "--out", rough)
    rows = [line.split() for line in rough.with_suffix(".hwe").read_text().splitlines() if "UNAFF" in line]
    p = hardy_weinberg_p(read_dataset(rough).counts[:, 0])
    np.testing.assert_allclose(p, [float(row[-1]) for row in rows], rtol=1e-3)


@pytest.mark.parametrize(
    "filters",
    [
        {"maf": 0.1},
        {"geno": 0.05},
        {"mind": 0.05},
        {"hwe": 0.01},
        {"maf": 0.2, "geno": 0.06, "mind": 0.08, "hwe": 0.05},
    ],
)
def test_filters_keep_what_plink_keeps(plink, rough, filters):
    out = rough.with_name("out")
    options = [word for name, value in filters.items() for word in (f"--{name}", value)]
    plink("--bfile", rough, *options, "--make-bed", "--keep-allele-order", "--out", out)
    ours, theirs = read_dataset(rough, **filters), read_dataset(out)
    assert ours.fingerprint == theirs.fingerprint != read_dataset(rough).fingerprint
    assert sum(ours.origin.dropped_snps.values()) == 200 - ours.n_snps
    assert sum(ours.origin.dropped_samples.values()) == 300 - ours.n_samples


@pytest.mark.parametrize(
    ("chromosomes", "autosomes", "kept"),
    [
        ("22 23 26 chrX chrM", 22, "22"),
        ("0 scaffold_1 Y MT 25", None, "0 scaffold_1"),
        ("23 26 29 X 1", None, "23 26 29 1"),
        ("23 26 29 30 X", 29, "23 26 29"),
        ("18 19 20 21 22", 19, "18 19"),
    ],
)
def test_only_autosomes_stay(tmp_path, chromosomes, autosomes, kept):
    codes, status = random_study()
    dataset = read_dataset(write_fileset(tmp_path / "s", codes, status + 1, chromosomes.split()), autosomes=autosomes)
    assert dataset.snps.chromosomes.tolist() == kept.split()


def test_genotypes_are_counted_once(rough, save, monkeypatch):
    dataset = read_dataset(rough, maf=0.1, exclude=save("1:1-50000"))
    expected = dataset.genotypes.count(dataset.classes)
    monkeypatch.delattr(Genotypes, "count")
    np.testing.assert_array_equal(dataset.counts, expected)
    assert len(dataset.unnarrowed.counts) > len(expected)


def test_filters_that_leave_nothing_or_make_no_sense(rough):
    with pytest.raises(DataError, match=r"No SNP.*`maf`"):
        read_dataset(rough, geno=0, maf=0.5)
    with pytest.raises(UsageError, match="`maf="):
        read_dataset(rough, maf=5)
