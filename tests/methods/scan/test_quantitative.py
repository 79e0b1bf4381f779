"""Quantitative traits: their statistics, background, verdicts and permutations."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import episcan
from episcan.data.trait import Quantitative
from episcan.errors import DataError, UsageError
from episcan.models.linear.polygenic import Kinship, fit_polygenic
from episcan.models.registry import model_of
from episcan.models.statistics import LRT
from episcan.stats import f_log10p
from tests.reference import measured, traps

ONE_THREAD = episcan.Runner(threads=1)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("noise", measured.NOISE)
def test_the_statistics_are_those_of_statsmodels(order, noise):
    data = measured.study(order, 5, 300, 0.05, noise)
    covariates = {"age": np.random.default_rng(9).normal(50, 10, 300)} if noise == "normal" else {}
    result = episcan.ii_scan(data, order=order, adjust="none", covariates=covariates)
    assert len(result) == result.record.tests
    for snps, row in zip(result.sets, result.table.rows(), strict=True):
        expected = measured.statistics(data, snps, list(covariates.values()))
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_information_is_the_joint_statistic_less_each_snps_own():
    data = measured.study(0, 4, 300, 0.05)
    result = episcan.ii_scan(data, adjust="none")
    for snps, g in zip(result.sets, result.table["g"], strict=True):
        none, first, second, both = (measured.cell_fit(data, snps, own).llf for own in ([], [[0]], [[1]], [[0, 1]]))
        assert g == pytest.approx(2 * (both - first - second + none), abs=1e-6)


def test_the_f_test_goes_on_past_the_range_of_a_float():
    for df, residual_df in itertools.product([1, 4, 8, 26], [30, 2_000, 400_000]):
        log_ratios = np.array([5, 300, 1_200, 1_330]) / residual_df
        expected = -np.log10(stats.f.sf(np.expm1(log_ratios) * residual_df / df, df, residual_df))
        assert f_log10p(log_ratios, df, residual_df) == pytest.approx(expected, rel=1e-7)
    assert f_log10p(np.array([0.5]), 2, 100_000) == pytest.approx(25_000 / np.log(10))


def test_a_cutoff_is_where_p_fwer_equals_alpha():
    data = measured.study(3, 6, 60, 0.1)
    tests = model_of(data).test(np.array([[0, 3], [2, 5]]), LRT)
    cutoffs = tests.cutoffs(LRT, stats.chi2.isf(1e-8, tests.full_df(LRT)))
    assert tests.log10p(LRT, cutoffs, tests.full_df(LRT)) == pytest.approx([8, 8])


@pytest.mark.parametrize(("n_snps", "missing"), [(12, 0), (600, 0), (2_500, 0.1)])
def test_the_polygenic_fit_is_that_of_the_dense_mixed_model(n_snps, missing):
    rng, n = np.random.default_rng(n_snps), 600
    codes = traps.draw(rng, n_snps, 200)[:, np.arange(n) // 3]
    codes = np.where(rng.random(codes.shape) < 0.3, traps.draw(rng, n_snps, n), codes)
    trait = stats.zscore(rng.normal(size=n_snps) @ codes) + rng.normal(size=n)
    codes = traps.with_gaps(rng, codes, missing)
    counts = np.where(codes == 3, np.nan, codes)
    scaled = stats.zscore(np.nan_to_num(counts - np.nanmean(counts, 1, keepdims=True)), axis=1)
    kinship, centred = scaled.T @ scaled / n_snps, trait - trait.mean()
    values, vectors = np.linalg.eigh(kinship)

    def deviance(h2):
        variances = h2 * values + 1 - h2
        return (n - 1) * np.log(((centred @ vectors) ** 2 / variances).sum()) + np.log(variances).sum() - np.log(1 - h2)

    h2, prediction = fit_polygenic(Kinship(measured.dataset(codes, trait)), np.ones((1, n)), trait, ONE_THREAD)
    assert h2 == pytest.approx(min(np.arange(95) / 100, key=deviance), abs=0.04)
    expected = h2 * kinship @ np.linalg.solve(h2 * kinship + (1 - h2) * np.eye(n), centred)
    assert np.linalg.norm(prediction - expected) < 0.02 * np.linalg.norm(centred)


def planted(seed=0, transform=lambda values: values):
    """Eight additive SNPs, and a pure interaction of the last two."""
    rng = np.random.default_rng(seed)
    codes = traps.draw(rng, 60, 2_000, np.float32(0.45))
    values = 0.4 * codes[:8].sum(0) + 0.6 * traps.checkerboard(*codes[-2:]) + rng.normal(size=2_000)
    return measured.dataset(traps.with_gaps(rng, codes, 0.01), transform(values))


def interactions(result):
    return result.sets[result.table["verdict"] == "interaction"].tolist()


@pytest.mark.parametrize("adjust", ["auto", "none"])
def test_a_real_pair_is_found_and_skew_is_called_scale(adjust):
    result = episcan.ii_scan(planted(), adjust=adjust)
    assert interactions(result) == [[58, 59]] and 0.1 < result.record.background["heritability"] < 0.6
    rng = np.random.default_rng(0)
    codes = traps.draw(rng, 40, 4_000, np.float32(0.45))
    skewed = episcan.ii_scan(
        measured.dataset(codes, np.exp(0.4 * (codes[0] + codes[1] + 1.5 * rng.normal(size=4_000)))), adjust=adjust
    )
    assert not interactions(skewed) and skewed.table["verdict"][0] == "scale"
    assert "normal scores" in " ".join(skewed.summary())


def test_taking_out_the_background_gives_more_power():
    auto, none = (episcan.ii_scan(planted(), adjust=adjust, top=1).table["lrt"][0] for adjust in ("auto", "none"))
    assert auto > 1.2 * none


@pytest.mark.parametrize("adjust", ["auto", "none"])
def test_follow_up_gives_the_scans_tests_and_the_effects_of_statsmodels(adjust):
    data, age = planted(), np.random.default_rng(5).normal(size=2_000)
    scan = episcan.ii_scan(data, adjust=adjust, top=3, covariates={"age": age})
    refit = episcan.follow_up(data, scan, covariates={"age": age})
    assert refit.table["lrt"].tolist() == scan.table["lrt"].tolist()
    assert refit.table["verdict"].tolist() == scan.table["verdict"].tolist()

    called = (data.genotypes.codes([58, 59]) != 3).all(0)
    (first, second), trait = data.genotypes.codes([58, 59])[:, called] * 1.0, data.trait.values[called]
    fit = sm.OLS(trait, sm.add_constant(np.column_stack([age[called], first, second, first * second]))).fit()
    found = [refit.table[name][0] for name in ("beta", "se", "ci_low", "ci_high", "p_additive")]
    assert found == pytest.approx([fit.params[-1], fit.bse[-1], *fit.conf_int()[-1], fit.pvalues[-1]])
    fit = sm.OLS(
        trait, np.column_stack([np.eye(9)[(3 * first + second).astype(int)], (age - age.mean())[called]])
    ).fit()
    assert refit.cells()["mean"][:9] == pytest.approx(fit.params[:9]) and refit.cells()["se"][:9] == pytest.approx(
        fit.bse[:9]
    )


def test_a_pair_replicates_only_with_its_own_shape():
    found = episcan.follow_up(planted(), episcan.ii_scan(planted(), top=1))
    for sign in (1, -1):
        cohort = planted(1, lambda values, sign=sign: sign * values)
        assert episcan.follow_up(cohort, found, replication=True).table["replicated"].tolist() == [sign > 0]


def test_a_permutations_maximum_is_the_best_score_of_the_shuffled_residuals():
    data, age = measured.study(1, 30, 400, 0.02), np.random.default_rng(2).normal(size=400)
    null = episcan.permute(data, 4, adjust="none", covariates={"age": age}, seed=7)
    model, pairs = model_of(data).with_terms(age[None]), np.array(list(itertools.combinations(range(30), 2)))
    assert null.maxima.tolist() == [
        model.resample(7, range(k, k + 1), None).test(pairs, LRT).lrt.max() for k in (1, 2, 3, 4)
    ]
    assert episcan.ii_scan(data, adjust="none", covariates={"age": age}, null=null, alpha=0.5).record.permutations == 4
    for other in ({"adjust": "none"}, {"covariates": {"age": age}}):
        with pytest.raises(DataError, match="other covariates"):
            episcan.ii_scan(data, null=null, alpha=0.5, **other)


def test_shards_with_a_stored_background_merge_to_the_whole(tmp_path):
    data, path = planted(), tmp_path / "background"
    episcan.write_background(episcan.fit_background(data), path)
    parts = [
        episcan.ii_scan(data, top=20, background=episcan.read_background(path), shard=episcan.Shard(k, 2))
        for k in (1, 2)
    ]
    merged, whole = episcan.merge(parts), episcan.ii_scan(data, top=20)
    assert merged.table["lrt"].tolist() == whole.table["lrt"].tolist() and merged.summary() == whole.summary()


def test_a_trait_with_few_values_is_scanned_exactly():
    data = measured.study(0, 20, 300)
    data = replace(data, trait=Quantitative(np.random.default_rng(0).integers(3, size=300) * 1.0))
    row = next((result := episcan.ii_scan(data, adjust="none", top=1)).table.rows())
    assert row["lrt"] == pytest.approx(measured.statistics(data, result.sets[0])["lrt"], abs=1e-6)


def test_what_needs_cases_and_controls_says_so():
    data = measured.study(0, 20, 300)
    for search in (episcan.gearm, episcan.dbmpso, episcan.gaba):
        with pytest.raises(DataError, match="cases and controls"):
            search(data)
    with pytest.raises(UsageError, match="cases and controls"):
        episcan.ii_scan(data, stat="mdr")


def test_the_published_pairs_are_found(shared_data):
    def scan(name, trait, **options):
        data = episcan.read_dataset(shared_data / name, pheno=shared_data / f"{name}.pheno.tsv", pheno_name=trait)
        result = episcan.ii_scan(data, **options)
        return result.snps, list(result.table.rows())

    names, rows = scan("crosses/bay_sha", "MT4.Mean")
    assert rows[names[:3].index(("MSAT4.43", "MSAT5.14"))]["verdict"] == "interaction"
    names, (row, *_) = scan("crosses/bay_sha", "MT4.Mean", adjust="none")
    assert (names[0], row["n"], row["df"]) == (("MSAT4.43", "MSAT5.14"), 370, 1)
    assert np.expm1(row["lrt"] / 370) * 366 == pytest.approx(109.57, abs=0.01)
    rows = scan("crosses/hyper", "bp", adjust="none")[1]
    row = next(row for row in rows if row["n"] > 50 and row["chr1"] != row["chr2"])
    assert (row["snp1"], row["snp2"], row["verdict"]) == ("D6Mit15", "D15Mit152", "not-significant")
    assert np.expm1(row["lrt"] / 250) * 246 == pytest.approx(18.72, abs=0.01)
    data = episcan.read_dataset(shared_data / "gametes/continuous_endpoint.tsv.gz")
    assert episcan.ii_scan(data, adjust="none").table["lrt"][0] == pytest.approx(451.77, abs=0.01)


def test_a_test_of_association_keeps_the_main_effects():
    singles = episcan.ii_scan(planted(), order=1)
    assert sorted(singles.sets[singles.table["verdict"] == "associated", 0]) == list(range(8))
    joint = episcan.ii_scan(planted(), stat="joint")
    assert interactions(joint) == [[58, 59]] and joint.verdict_counts["associated"] > 8 * 50


def test_triples_beside_a_real_pair_are_not_interactions():
    assert not interactions(episcan.ii_scan(planted().select(np.r_[0:3, 45:60]), order=3))


def test_a_scan_and_its_permutations_survive_a_trip_to_a_worker():
    class Elsewhere(episcan.Runner):
        def run(self, job):
            return super().run(pickle.loads(pickle.dumps(job)))

    here, there = (
        episcan.ii_scan(planted(), top=5, permutations=19, runner=runner) for runner in (ONE_THREAD, Elsewhere(2))
    )
    assert here.table["lrt"].tolist() == there.table["lrt"].tolist() and here.summary() == there.summary()


def test_a_card_is_not_needed(caplog):
    episcan.ii_scan(measured.study(0, 10, 200), runner=episcan.Runner(1, device="cuda"))
    assert "runs on the CPU" in caplog.text


def test_a_lead_with_missing_calls_makes_no_interaction():
    rng = np.random.default_rng(0)
    scenario = traps.lead_missing(rng)
    data = replace(traps.realise(rng, scenario)[0], trait=Quantitative(scenario.logit + rng.normal(size=30_000)))
    result = episcan.ii_scan(data)
    assert "s0" in result.record.leads and not interactions(result)


def test_info_times_the_adjusted_scan_and_names_its_covariates_once(caplog):
    caplog.set_level("INFO", "episcan")
    row = next(episcan.info(measured.study(0, 20, 300), covariates={"age": np.arange(300.0)}).rows())
    assert (row["samples"], row["tests"]) == (300, 190) and 0 < row["scan_seconds"] < row["permute_seconds"]
    assert caplog.text.count("Adjusting for") == 1
