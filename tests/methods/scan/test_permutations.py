import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import episcan
from episcan.data.genotypes import unpack_bits
from episcan.kernels.shuffle import shuffled_cases
from episcan.models.binary import cpu, device
from tests.reference import scan as reference
from tests.reference.scan import random_study, study

shapes = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "n_samples": st.sampled_from([5, 64, 130, 900, 4100]),
        "missing": st.sampled_from([0, 0.02, 0.4]),
        "case_share": st.sampled_from([0.05, 0.5, 0.8]),
        "linkage": st.sampled_from([0, 0.8]),
    }
)


def plain_maximum(codes, status, permutation, strata=None, **options):
    groups = np.zeros(len(status), int) if strata is None else strata
    shuffled = reference.shuffled_cases(status == 1, 1, permutation, groups)
    result = episcan.ii_scan(study(codes, shuffled), top=1, runner=episcan.Runner(threads=1), **options)
    return result.table[reference.COLUMNS[options.get("stat", "ii")]][0]


@pytest.mark.parametrize(
    ("order", "n_snps", "stat"),
    [(1, 90, "ii"), (2, 24, "ii"), (2, 24, "lrt"), (2, 24, "joint"), (2, 24, "mdr"), (3, 9, "ii"), (3, 9, "joint")],
)
@settings(max_examples=8)
@given(shapes)
def test_each_maximum_is_that_of_a_plain_scan(order, n_snps, stat, shape):
    codes, status = random_study(n_snps=n_snps, **shape)
    null = episcan.permute(study(codes, status), 11, order=order, stat=stat)
    expected = [plain_maximum(codes, status, k, order=order, stat=stat) for k in (1, 2, 9, 11)]
    np.testing.assert_allclose(null.maxima[[0, 1, 8, 10]], expected, atol=1.1e-6, rtol=0)


@pytest.mark.parametrize(
    ("order", "n_snps", "n_samples", "missing"),
    [(2, 60, 300, 0), (2, 60, 3_000, 0.02), (2, 30, 9_000, 0.02), (3, 14, 300, 0.02)],
)
def test_a_scan_for_each_permutation_and_panels_of_them_give_one_null(monkeypatch, order, n_snps, n_samples, missing):
    data, maxima = study(*random_study(3, n_snps, n_samples, missing, case_share=0.4)), []
    for are_few in True, False:
        monkeypatch.setattr(device, "are_few", lambda *_, answer=are_few: answer)
        maxima.append(episcan.permute(data, 40, order=order).maxima)
    np.testing.assert_array_equal(*maxima)


def test_sets_strata_and_more_than_65535_cases(monkeypatch):
    monkeypatch.setattr(device, "are_few", lambda *_: False)
    codes, status = random_study(1, 12, 90_000, missing=0.01, case_share=0.8)
    strata, options = np.arange(90_000) % 3, {"set1": [0, 1, 5], "set2": [1, 5, 7, 8, 9]}
    null = episcan.permute(study(codes, status), 2, within=strata, **options)
    assert null.maxima.tolist() == [plain_maximum(codes, status, k, strata, **options) for k in (1, 2)]


def test_a_permutation_depends_only_on_the_seed_and_its_number(monkeypatch):
    codes, status = random_study(2, 50, 200, missing=0.02)
    data = study(codes, status)
    whole = episcan.permute(data, 2600, runner=episcan.Runner(threads=1))
    assert whole.maxima[[600, 2599]].tolist() == [plain_maximum(codes, status, k) for k in (601, 2600)]
    monkeypatch.setattr(cpu.CpuNullScreen, "tile_shape", (16, 16))
    later = episcan.permute(data, 2100, first=501, runner=episcan.Runner(threads=4))
    np.testing.assert_array_equal(later.maxima, whole.maxima[500:])
    assert (episcan.permute(data, 20, seed=2).maxima != whole.maxima[:20]).all()


@given(
    st.integers(0, 2**63 - 1), st.integers(1, 10**9), st.lists(st.tuples(st.booleans(), st.integers(0, 3)), min_size=1)
)
def test_shuffles_equal_the_reference(seed, number, samples):
    is_case, strata = map(np.array, zip(*samples, strict=True))
    (shuffled,) = unpack_bits(shuffled_cases(is_case, seed, range(number, number + 1), strata), len(is_case))
    np.testing.assert_array_equal(shuffled, reference.shuffled_cases(is_case, seed, number, strata))
    np.testing.assert_array_equal(np.bincount(strata, shuffled), np.bincount(strata, is_case))


def test_every_arrangement_is_equally_likely():
    words = shuffled_cases(np.array([1, 1, 1, 0, 0, 0], bool), 1, range(1, 40_001))
    counts = np.unique(words, return_counts=True)[1]
    assert len(counts) == 20
    assert ((counts - 2000) ** 2 / 2000).sum() < 43.8  # chi-square's 99.9% point at 19 df


def test_the_null_sets_p_fwer_and_the_verdicts(demo):
    data = episcan.read_dataset(demo).select(slice(30, 170))
    null = episcan.permute(data, 199)
    result = episcan.ii_scan(data, null=null, alpha=0.5)
    lrt, p_fwer = result.table["lrt"], result.table["p_fwer"]
    np.testing.assert_array_equal(p_fwer, (1 + (null.maxima >= lrt[:, None]).sum(1)) / 200)
    np.testing.assert_array_equal(result.table["verdict"] == "interaction", p_fwer <= 0.5)
    np.testing.assert_array_equal(np.isfinite(result.table["p_extrapolated"]), lrt > null.maxima.max())
    at_once = episcan.ii_scan(data, permutations=199, alpha=0.5)
    np.testing.assert_array_equal(at_once.table["p_fwer"], p_fwer)
    assert len(episcan.ii_scan(data, null=null, margin=2).table) == 1
    assert len(episcan.ii_scan(data, null=null, margin=9).table) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stat": "joint"}, "statistic ii"),
        ({"order": 1}, "order 2"),
        ({"set1": [0]}, "other SNP sets"),
        ({}, "other genotypes"),
    ],
)
def test_a_foreign_null_is_refused(options, cause):
    data = study(*random_study(3, 8, 100))
    with pytest.raises(episcan.DataError, match=cause):
        episcan.ii_scan(data if options else data.select(slice(7)), null=episcan.permute(data, 19), **options)


def test_permutations_that_can_prove_nothing_are_refused():
    codes, status = random_study(4, 8, 100)
    with pytest.raises(episcan.UsageError, match="at least 19"):
        episcan.ii_scan(study(codes, status), permutations=18)


def test_strata_that_fix_every_label_give_the_observed_score(caplog):
    data = study(*random_study(4, 8, 100))
    null = episcan.permute(data, 5, within=data.status)
    assert set(null.maxima) == {episcan.ii_scan(data).table["g"][0]}
    assert "No stratum holds two" in caplog.text


def test_within_strata_lrt_is_judged_by_its_own_maxima(tmp_path):
    """Two populations differ in allele frequencies and risk, so `lrt` runs far above `g` with no interaction."""
    rng, population = np.random.default_rng(2), np.arange(2000) % 2
    codes = rng.binomial(2, rng.beta(2.5, 2.5, (40, 2))[:, population])
    data = study(codes, rng.random(2000) < np.where(population, 0.75, 0.25))
    null = episcan.permute(data, 99, within=population)
    np.testing.assert_array_equal(null.lrt_maxima, episcan.permute(data, 99, within=population, stat="lrt").maxima)
    shards = [episcan.permute(data, 99, within=population, shard=episcan.Shard(k, 2)) for k in (1, 2)]
    episcan.write_null(episcan.merge(shards), tmp_path / "null.tsv")
    result = episcan.ii_scan(data, null=episcan.read_null(tmp_path / "null.tsv"))
    assert (
        result.record.threshold
        < result.table["lrt"].max()
        < result.record.lrt_threshold
        == null.for_lrt().threshold(0.05)
    )
    assert result.table["p_fwer"].min() > 0.05
    assert episcan.follow_up(data, result).details()["lrt_threshold"] == result.record.lrt_threshold


def test_a_negative_threshold_of_g_passes_no_pair():
    result = episcan.ii_scan(study([[0, 1], [1, 0], [2, 0]], [1, 0]), permutations=20)
    assert set(result.table["verdict"]) == {"not-significant"}
    assert set(result.table["p_fwer"]) == {1}


@pytest.mark.parametrize("are_few", [True, False])
def test_within_strata_each_maximum_of_lrt_is_that_of_a_plain_scan(monkeypatch, are_few):
    """Strata that differ in risk and in allele frequencies put `lrt` far above `g`."""
    monkeypatch.setattr(device, "are_few", lambda *_: are_few)
    rng, strata = np.random.default_rng(0), np.arange(1_000) % 2
    codes = rng.binomial(2, np.where(strata, 0.65, 0.3), (150, 1_000)).astype(np.uint8)
    status = (rng.random(1_000) < np.where(strata, 0.85, 0.15)).astype(np.int8)
    null = episcan.permute(study(codes, status), 4, within=strata)
    assert null.lrt_maxima.tolist() == [plain_maximum(codes, status, k, strata, stat="lrt") for k in (1, 2, 3, 4)]
