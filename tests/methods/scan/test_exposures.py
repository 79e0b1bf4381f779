"""Scans that test each SNP against an exposure."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.stats import chi2

import episcan
from episcan import Checkpoint, DataError, Dataset, Runner, Shard, UsageError, ii_scan, permute
from episcan.data.exposure import Exposure
from tests.reference.exposures import PLANTED, genotypes_of, statsmodels_test, study_of

ONE = Runner(1)
BOTH_TRAITS = pytest.mark.parametrize("is_measured", [True, False], ids=["measured", "binary"])


def scan(data, exposure, **options):
    return ii_scan(data, exposure=exposure, runner=ONE, **options)


def rows_of(result):
    return {row["snp1"]: row for row in result.table.rows()}


def interactions(result):
    return set(result.table["snp1"][result.table["verdict"] == "interaction"])


def planted_study(is_measured, n=1_500, snps=120, seed=0, **options):
    rng = np.random.default_rng(seed)
    calls, _ = genotypes_of(rng, n, snps, **options)
    exposure, age = rng.normal(size=(2, n))
    predictor = 0.3 * exposure + 0.3 * age + 0.7 * (calls[:, 0].clip(0) - 0.8) * exposure
    return study_of(rng, calls, predictor, is_measured), exposure, age


@BOTH_TRAITS
@pytest.mark.parametrize("kind", ["skewed", "two values", "three categories"])
@settings(max_examples=2, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32), n=st.integers(3_000, 3_100))
def test_the_tests_equal_statsmodels(is_measured, kind, seed, n):
    rng = np.random.default_rng(seed)
    calls, _ = genotypes_of(rng, n, 3, maf=(0.3, 0.7), missing=0.03)
    calls[:, 2] = np.where(calls[:, 2] == 1, 2, calls[:, 2])
    level, age = rng.integers(3, size=n), rng.normal(50, 10, n)
    exposure = {
        "skewed": 20 + rng.gamma(4, size=n) + age / 20,
        "two values": 1.0 + (level > 0),
        "three categories": np.array(["never", "former", "current"], object)[level],
    }[kind]
    dose = level if exposure.dtype == object else (exposure - exposure.mean()) / exposure.std()
    data = study_of(rng, calls, 0.02 * (age - 50) + 0.2 * dose * (calls[:, 0] > 0), is_measured, np.exp(dose / 3))
    covariates = {"age": age, "site": np.array(["a", "b"], object)[rng.integers(2, size=n)]} if seed else {}
    result = scan(data, exposure, covariates=covariates)
    bands = Exposure.of("e", exposure).bands if kind == "skewed" else None
    for snp, row in zip(result.sets[:, 0], result.table.rows(), strict=True):
        expected = statsmodels_test(data, snp, exposure, covariates, is_measured, bands)
        assert (row["n"], row["df"]) == (expected["n"], expected["df"])
        assert row["lrt"] == pytest.approx(expected["lrt"], abs=1e-6)
        if not is_measured:
            assert row["small_sample_factor"] < 1.04
            expected["p"] = chi2.sf(expected["lrt"] / row["small_sample_factor"], expected["df"])
        assert row["p"] == pytest.approx(expected["p"], rel=1e-6, abs=1e-6 / row["lrt"] ** 0.5 * (row["lrt"] < 1))
        estimates = list(map(float, row["pattern"].split(";")[1].split(",")))
        assert estimates == pytest.approx(expected["estimates"], rel=1e-6)
        if row["df"] == 1:
            beta = row["beta"] if is_measured else np.log(row["odds_ratio"])
            assert [beta, row["se"]] == pytest.approx([*expected["estimates"], *expected["se"]], rel=1e-6)
        if is_measured:
            assert result.judge.model.robust_inflation(snp) == pytest.approx(expected["inflation"], rel=1e-6)


@BOTH_TRAITS
def test_the_screen_loses_no_row(is_measured):
    data, exposure, age = planted_study(is_measured, 600, 900, maf=(0.01, 0.5), missing=0.02)
    every = scan(data, exposure, covariates={"age": age}, max_p=1)
    assert len(every) > 0.98 * data.n_snps
    assert scan(data, exposure, covariates={"age": age}, top=40).snps == every.snps[:40]
    wanted = [snps for snps, p in zip(every.snps, every.table["p"], strict=True) if p <= 0.02]
    assert scan(data, exposure, covariates={"age": age}, max_p=0.02).snps == wanted
    assert scan(data, exposure, covariates={"age": age}, only="interaction").snps == [(PLANTED,)]


@BOTH_TRAITS
def test_ancestry_is_allowed_for_without_being_asked(is_measured):
    rng = np.random.default_rng(1)
    calls, population = genotypes_of(rng, 2_000, 600, fst=0.1)
    exposure = 1.5 * population + rng.normal(size=2_000)
    predictor = (exposure - 0.75) * (1.5 * population - 0.75 + 0.8 * (calls[:, 0] - calls[:, 0].mean()))
    data = study_of(rng, calls, predictor, is_measured)
    adjusted, plain = scan(data, exposure), scan(data, exposure, adjust="none")
    assert interactions(adjusted) == interactions(plain) == {PLANTED}
    assert 0.025 < (adjusted.table["p"] < 0.05).mean() < 0.08 < 0.2 < (plain.table["p"] < 0.05).mean()
    assert set(plain.table["explained_by"][plain.table["verdict"] == "phantom"]) == {"ancestry"}


@pytest.mark.parametrize("is_categorical", [True, False])
def test_the_level_holds_when_the_exposure_changes_the_variance(is_categorical):
    rng = np.random.default_rng(2)
    calls, _ = genotypes_of(rng, 1_500, 1_000)
    exposure = (rng.random(1_500) < 0.2) * 2.0 if is_categorical else rng.normal(size=1_500)
    data = study_of(rng, calls, exposure**2 + 1.5 * calls[:, 0] * exposure, True, np.exp(0.6 * exposure))
    result = scan(data, exposure)
    assert interactions(result) == {PLANTED}
    assert 0.03 < (result.table["p"] < 0.05).mean() < 0.07


@BOTH_TRAITS
def test_a_curved_main_effect_is_no_interaction_with_a_snp_that_raises_the_exposure(is_measured):
    rng = np.random.default_rng(3)
    calls, _ = genotypes_of(rng, 3_000, 20)
    exposure = calls[:, 0] - 0.8 + rng.normal(size=3_000)
    assert rows_of(scan(study_of(rng, calls, exposure**2 - 1.5, is_measured), exposure))[PLANTED]["p"] > 0.01


@BOTH_TRAITS
def test_a_snp_whose_ld_with_a_lead_depends_on_the_exposure_is_a_phantom(is_measured):
    rng = np.random.default_rng(4)
    calls, _ = genotypes_of(rng, 3_000, 30)
    exposure = rng.random(3_000) < 0.5
    calls[:, 1] = np.where(exposure, calls[:, 0], calls[:, 1])
    row = rows_of(scan(study_of(rng, calls, 1.2 * (calls[:, 0] - 0.8), is_measured), exposure))["snp2"]
    assert (row["verdict"], row["explained_by"]) == ("phantom", PLANTED)


def test_an_effect_in_one_sex_is_no_interaction_with_what_that_sex_is_exposed_to():
    rng = np.random.default_rng(5)
    calls, is_male = genotypes_of(rng, 2_000, 30)
    data, exposure = study_of(rng, calls, calls[:, 0] * is_male, True), 1.5 * is_male + rng.normal(size=2_000)
    data = data.updated(samples=replace(data.samples, columns={"sex": np.array(["F", "M"], object)[is_male]}))
    assert rows_of(scan(data, exposure))[PLANTED]["p"] > 0.01
    row = rows_of(scan(data, exposure, adjust="none"))[PLANTED]
    assert (row["verdict"], row["explained_by"]) == ("phantom", "sex")
    assert interactions(scan(data, "sex")) == interactions(scan(data, is_male)) == {PLANTED}


@BOTH_TRAITS
def test_x_is_tested_beside_an_exposure_whose_effect_depends_on_sex(is_measured):
    rng = np.random.default_rng(9)
    calls, is_male = genotypes_of(rng, 2_000, 40)
    calls = np.where(is_male[:, None], 2 * (rng.random(calls.shape) < 0.4), calls)
    exposure = is_male + rng.normal(size=2_000)
    data = study_of(rng, calls, exposure * (is_male - 0.5 + 0.5 * (calls[:, 0] - 0.8)), is_measured)
    data = replace(data, includes_x=True, samples=replace(data.samples, columns={"sex": np.array(["F", "M"])[is_male]}))
    table = scan(data, exposure, adjust="none").table
    assert table["snp1"][table["p_fwer"] < 0.05].tolist() == [PLANTED]
    assert (scan(data, "sex").table["df"] == 1).all()


def test_a_resumed_scan_with_permutations_gives_the_same_rows(tmp_path):
    data, exposure, _ = planted_study(False, 400, 30)
    options, steps = {"exposure": exposure, "permutations": 19}, []

    def stop_halfway(unit, done, total):
        if done > total / 2:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError), Checkpoint(tmp_path / "run.ckpt") as checkpoint:
        try:
            ii_scan(data, **options, runner=Runner(1, stop_halfway, checkpoint=checkpoint))
        finally:
            checkpoint.save()
    with Checkpoint(tmp_path / "run.ckpt") as checkpoint:
        resumed = ii_scan(data, **options, runner=Runner(1, lambda *step: steps.append(step), checkpoint=checkpoint))
    np.testing.assert_equal(resumed.table.columns, ii_scan(data, **options, runner=ONE).table.columns)
    assert sum(unit.startswith("shuffled") for unit, _, _ in steps) == 10


def test_outliers_among_a_few_carriers_make_no_interaction():
    rng = np.random.default_rng(6)
    calls, _ = genotypes_of(rng, 2_000, 2_000, maf=(0.002, 0.01))
    result = scan(Dataset.from_arrays(calls, rng.standard_t(2.5, 2_000)), rng.normal(size=2_000))
    assert result.verdict_counts["inflated"] + result.verdict_counts["scale"] > 0
    assert not interactions(result)


def test_a_product_of_main_effects_is_a_matter_of_scale():
    rng = np.random.default_rng(7)
    calls, exposure = genotypes_of(rng, 3_000, 20)[0], rng.random(3_000) < 0.5
    data = Dataset.from_arrays(calls, np.exp(0.5 * calls[:, 0] + exposure + 0.5 * rng.normal(size=3_000)))
    assert rows_of(scan(data, exposure))[PLANTED]["verdict"] == "scale"


def test_rare_alleles_hold_the_level_beside_many_covariates():
    rng = np.random.default_rng(8)
    calls, _ = genotypes_of(rng, 800, 1_200, maf=(0.01, 0.08))
    exposure, *columns = rng.normal(size=(7, 800))
    covariates = {f"c{number}": column for number, column in enumerate(columns)}
    table = scan(study_of(rng, calls, exposure / 3, False), exposure, covariates=covariates, top=1_200).table
    tested = table["df"] > 0
    assert 0.5 < tested.mean() < 1
    assert (table["p"][tested] < 0.05).mean() < 0.065 < (table["lrt"][tested] > 3.84).mean()


def test_missing_values_and_tiny_categories_leave_samples_out(caplog):
    data, exposure, _ = planted_study(False, snps=10)
    smoking = np.where(exposure > 0, "yes", "no").astype(object)
    smoking[:30], smoking[30:35] = None, "pipe"
    with caplog.at_level(logging.WARNING):
        result = scan(data, "smoking", covariates={"smoking": smoking})
    kept = np.arange(data.n_samples) >= 35
    assert "'pipe'" in caplog.text
    assert result.record.exposure == {"name": "smoking", "categories": ["no", "yes"]}
    assert result.table["lrt"] == pytest.approx(scan(data.select(samples=kept), exposure[kept] > 0).table["lrt"])


def test_units_and_a_covariate_that_is_a_function_of_the_exposure_change_nothing():
    data, exposure, _ = planted_study(False, snps=10)
    plain, rescaled = (
        scan(data, exposure).table,
        scan(data, 1e9 - 1e4 * exposure, covariates={"square": exposure**2}).table,
    )
    assert rescaled["lrt"] == pytest.approx(plain["lrt"], abs=1e-5)
    assert np.log(rescaled["odds_ratio"]) * -1e4 == pytest.approx(np.log(plain["odds_ratio"]), abs=1e-5)


@BOTH_TRAITS
def test_permutations_are_scans_of_the_resampled_trait(is_measured):
    data, exposure, age = planted_study(is_measured, 500, 200, missing=0.02)
    options = {"covariates": {"age": age}, "seed": 3}
    null = permute(data, 19, exposure=exposure, runner=ONE, **options)
    result = scan(data, exposure, null=null, **options)
    resampled = result.judge.model.resample(3, range(7, 8), None).data
    assert scan(resampled, exposure, top=1, **options).table["lrt"][0] == pytest.approx(null.maxima[6])
    assert interactions(result) == {PLANTED}
    assert result.table["p_fwer"][0] == 0.05
    assert 5 < np.median(null.maxima) < 12
    with pytest.raises(DataError, match="another exposure"):
        scan(data, age, null=null, covariates={"other": exposure})


@BOTH_TRAITS
def test_shards_merge_into_the_single_run(is_measured):
    data, exposure, _ = planted_study(is_measured, 800, 60)
    whole, shards = scan(data, exposure, top=7), [Shard(number, 3) for number in (1, 2, 3)]
    merged = episcan.merge(scan(data, exposure, top=7, shard=shard) for shard in shards)
    assert (merged.details(), merged.summary()) == (whole.details(), whole.summary())
    np.testing.assert_equal(merged.table.columns, whole.table.columns)
    null = episcan.merge(permute(data, 3, exposure=exposure, shard=shard, runner=ONE) for shard in shards)
    assert null.maxima.tolist() == permute(data, 3, exposure=exposure, runner=Runner(2)).maxima.tolist()


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda e: {"exposure": np.ones_like(e)}, DataError, "needs two values"),
        (lambda e: {"exposure": np.arange(len(e)) < 5}, DataError, "5 with '1'"),
        (lambda e: {"exposure": e * np.nan}, DataError, "no value"),
        (lambda e: {"exposure": e[1:]}, DataError, "one value for each"),
        (lambda e: {"exposure": "smoking"}, DataError, "no column 'smoking'"),
        (lambda e: {"exposure": [f"x{value:.1f}" for value in e]}, DataError, "the limit is 20"),
        (lambda e: {"covariates": {"a": e + e[::-1], "b": e[::-1]}}, DataError, "determine the exposure"),
        (lambda e: {"order": 3}, UsageError, "Leave out `order=3`"),
        (lambda e: {"stat": "mdr"}, UsageError, "Leave out `stat='mdr'`"),
        (lambda e: {"min_ii": 0.1}, UsageError, "no value in bits"),
    ],
)
def test_bad_requests_are_refused_by_name(change, error, words):
    data, exposure, _ = planted_study(False, 300, 5)
    with pytest.raises(error, match=words):
        ii_scan(data, **({"exposure": exposure} | change(exposure)))
