"""The background and the checks: each trap is named for what it is, and real interactions survive."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

import episcan
from episcan.data.genotypes import MISSING
from episcan.inference.background import confounders, sex_terms
from episcan.inference.leads import fit_leads
from episcan.inference.shuffling import has_uneven_calls
from episcan.io.output import tsv_chunks
from episcan.models.registry import model_of
from tests.reference import measured, traps
from tests.reference.scan import random_study, study


def scan(name, seed=0, plant=False, **options):
    data, own, real = traps.study_of(name, seed, plant)
    result = episcan.ii_scan(data, **own | options)
    return data, result, dict(zip(map(tuple, result.sets.tolist()), result.table.rows(), strict=True)), real


def logistic_lrt(data, snps, given, samples=True):
    codes = data.genotypes.codes(list(snps))
    kept = (codes != MISSING).all(0) & samples
    first, second = (np.array([own == 1, own == 2], float) for own in codes)
    reduced = np.vstack([np.ones(data.n_samples), *given, first, second])
    full = np.vstack([reduced, (first[:, None] * second).reshape(4, -1)])
    fits = [sm.GLM(data.status[kept], terms[:, kept].T, sm.families.Binomial()).fit() for terms in (reduced, full)]
    return fits[0].deviance - fits[1].deviance


@pytest.mark.parametrize(
    ("name", "verdict", "cause"),
    [
        ("lead-missing", "phantom", "s0"),
        ("gappy-leads", "phantom", "s15"),
        ("untyped", "linked", ""),
        ("same-site", "linked", ""),
        ("ancestry-specific", "phantom", "ancestry"),
        ("sex-linked", "phantom", "sex"),
        ("duplicates", "inflated", ""),
        ("pair-in-triples", "phantom", "s0,s30"),
    ],
)
def test_a_trap_is_named_and_a_planted_set_is_kept(name, verdict, cause):
    _, _, rows, real = scan(name, seed=0, plant=True)
    assert [snps for snps, row in rows.items() if row["verdict"] == "interaction"] == real
    assert (verdict, cause) in {(row["verdict"], row["explained_by"]) for row in rows.values()}


@pytest.mark.parametrize("name", ["hub", "two-pairs", "cross", "small-panel", "inbred"])
def test_real_interactions_are_kept(name):
    _, _, rows, real = scan(name, seed=1)
    assert {rows[snps]["verdict"] for snps in real} == {"interaction"}


def test_the_statistic_behind_a_verdict_equals_statsmodels():
    data, _, rows, _ = scan("lead-missing")
    snps, row = next((snps, row) for snps, row in rows.items() if row["explained_by"] == "s0" and 0 not in snps)
    lead = data.genotypes.codes([0])[0]
    assert row["lrt_adjusted"] == pytest.approx(logistic_lrt(data, snps, [lead == 1, lead == 2], lead < 3), abs=2e-3)
    data, _, rows, (pair,) = scan("polygenic", plant=True)
    expected = logistic_lrt(data, pair, [episcan.fit_background(data).lead_score])
    assert rows[pair]["lrt_adjusted"] == pytest.approx(expected, abs=2e-3)
    unchecked = [row for row in rows.values() if row["verdict"] == "not-significant"]
    assert np.isnan([[row["lrt_adjusted"], row["inflation"]] for row in unchecked]).all()


def test_the_leads_are_fitted_as_statsmodels_fits_them():
    data, _, _ = traps.study_of("gappy-leads", 0)
    leads = np.array([0, 1, 15, 30, 60])
    terms = (data.genotypes.codes(leads)[:, None] == np.arange(1, 4)[:, None]).reshape(-1, data.n_samples)
    expected = sm.GLM(data.status, sm.add_constant(terms.T * 1.0), sm.families.Binomial()).fit()
    fit = fit_leads(model_of(data), np.ones((1, data.n_samples)), leads)
    assert model_of(data).residuals(fit.predictor).deviance == pytest.approx(expected.deviance, abs=0.05)


def test_the_leads_of_a_measured_trait_are_fitted_by_least_squares():
    data, leads = measured.study(0, 8, 17_000, 0.02), np.arange(6)
    terms = (data.genotypes.codes(leads)[:, None] == np.arange(1, 4)[:, None]).reshape(-1, data.n_samples)
    expected = sm.OLS(data.trait.values - data.trait.values.mean(), sm.add_constant(terms.T * 1.0)).fit()
    fit = fit_leads(model_of(data), np.ones((1, data.n_samples)), leads)
    assert fit.predictor == pytest.approx(expected.fittedvalues, abs=2e-3)


@pytest.mark.parametrize(
    ("columns", "levels"),
    [
        ({"sex": "1,2,,1", "Gender": ",,female,F"}, "mfff"),
        ({"sex": ",,,", "gender": "boy,Girl,girl,"}, "bgg?"),
        ({"sex": "1,2,2,1", "gender": "a,b,a,b"}, "mffm"),
        ({"sex": "M,m,male,"}, "mmmm"),
    ],
)
def test_the_background_takes_sex_from_every_column_that_records_it(columns, levels):
    data = measured.dataset(np.array([[0, 1, 2, 1]]), [0, 1, 0, 1])
    cells = {name: np.array(text.split(","), object) for name, text in columns.items()}
    expected = [[level == own for level in levels] for own in dict.fromkeys(levels)][1:]
    assert sex_terms(data.updated(samples=replace(data.samples, columns=cells))).tolist() == expected


@pytest.mark.parametrize(("name", "count"), [("admixture", 1), ("strong-locus", 0), ("cross", 0), ("sex-linked", 1)])
def test_only_real_structure_is_a_confounder(name, count):
    assert len(confounders(traps.study_of(name, 0)[0])) == count


def test_blocks_of_ld_in_a_table_are_not_ancestry(shared_data):
    data = episcan.read_dataset(shared_data / "asthma/asthma.csv")
    assert episcan.fit_background(data).details() == {"sex": True, "components": 0}


@pytest.mark.parametrize(
    ("positions", "verdict"),
    [([5, 999_000], "linked"), ([5, 1_000_005], "interaction"), ([1, 2], "interaction"), ([0, 0], "interaction")],
)
def test_distance_counts_only_for_real_positions(positions, verdict):
    codes = traps.draw(rng := np.random.default_rng(0), 2, 2000, 0.5)
    data = study(codes, traps.checkerboard(*codes) > rng.logistic(size=2000), ["3", "3"])
    data = replace(data, snps=replace(data.snps, positions=np.array(positions)))
    assert episcan.ii_scan(data).table["verdict"].tolist() == [verdict]


def test_a_third_snp_in_ld_with_both_links_a_pair():
    codes = traps.draw(rng := np.random.default_rng(0), 3, 3000, 0.5)
    codes[2] = np.where(rng.random(3000) < 0.5, codes[0], codes[1])
    status = traps.checkerboard(*codes[:2]) > rng.logistic(size=3000)
    for chromosomes, verdict in (["3", "3", "3"], "linked"), (["3", "3", "4"], "interaction"):
        data = study(codes, status, chromosomes)
        data = replace(data, snps=replace(data.snps, positions=np.array([1, 90, 45]) * 10**6))
        assert episcan.ii_scan(data, top=1).table["verdict"].tolist() == [verdict]


def test_what_top_leaves_out_is_counted_and_named():
    data, top, rows, (pair,) = scan("hidden-by-top")
    whole, only = episcan.ii_scan(data), episcan.ii_scan(data, only="interaction", top=20)
    assert pair not in rows and only.sets.tolist() == [list(pair)]
    for result in top, only:
        assert result.details()["verdicts"] | {"not-significant": 0} == whole.verdict_counts | {"not-significant": 0}
    for result in top, episcan.follow_up(data, top):
        assert "1 interaction, not among the rows: s60 x s140" in result.summary()[-1]
        assert "No interaction" not in " ".join(result.summary())
    assert episcan.report(data, top).headline.startswith(
        "One interaction among 11,175 pairs. The results leave it out: s60"
    )


@pytest.mark.parametrize("stat", ["ii", "lrt", "joint"])
def test_only_and_max_p_choose_from_every_set(stat):
    data = traps.study_of("hidden-by-top", 0)[0].select(slice(30, 145))
    every = episcan.ii_scan(data, stat=stat, top=10**6).table
    choices = {
        (("max_p", 0.003),): every["p"] <= 0.003,
        (("max_p", 0.003), ("top", 7)): (every["p"] <= 0.003) & (np.cumsum(every["p"] <= 0.003) <= 7),
        (("only", "not-significant"), ("top", 5)): (failing := every["verdict"] == "not-significant")
        & (failing.cumsum() <= 5),
        (("only", ("interaction", "phantom")),): np.isin(every["verdict"], ("interaction", "phantom")),
    }
    for options, rows in choices.items():
        whole = episcan.ii_scan(data, stat=stat, **dict(options))
        merged = episcan.merge(
            episcan.ii_scan(data, stat=stat, **dict(options), shard=episcan.Shard(k, 3)) for k in (1, 2, 3)
        )
        assert list(tsv_chunks(whole.table)) == list(tsv_chunks(every.take(rows))) == list(tsv_chunks(merged.table))
        assert merged.details() == whole.details()


def test_the_background_is_fitted_only_for_a_passing_set():
    _, result, _, _ = scan("polygenic")
    assert (result.record.leads, result.record.background) == (None, {})
    assert result.details()["lambda"] == pytest.approx(1, abs=0.1)
    assert scan("duplicates")[1].details()["lambda"] > 1.4


def test_a_stored_background_serves_only_its_own_analysis(cli, demo, tmp_path, monkeypatch):
    # A fit as quick as this one is otherwise not announced.
    monkeypatch.setattr("episcan.inference.background._WORTH_A_MESSAGE", 0)
    assert cli("info", demo, "--background", tmp_path / "fitted").exit_code == 0
    with_it = cli("ii-scan", demo, "--background", tmp_path / "fitted")
    assert with_it.stdout == cli("ii-scan", demo).stdout and "Fitting the background" not in with_it.stderr
    assert "Fitting the background" in cli("ii-scan", demo).stderr
    for other in ("--maf", 0.2), ("--covar-name", "sex"), ("--alpha", 0.01):
        assert "was fitted to other" in cli("ii-scan", demo, "--background", tmp_path / "fitted", *other).stderr


@pytest.mark.parametrize("name", ["gappy-leads", "ancestry-specific", "pair-in-triples"])
def test_follow_up_repeats_the_verdicts_of_the_scan(name):
    data, result, _, _ = scan(name, plant=True, least_rows=5)
    refitted = episcan.follow_up(data, result).table
    for column in "verdict", "explained_by", "lrt_adjusted", "inflation", "pattern":
        np.testing.assert_array_equal(refitted[column], result.table[column])


@pytest.mark.parametrize("from_follow_up", [False, True])
@pytest.mark.parametrize(("sign", "is_swapped"), [(1, False), (1, True), (-1, False), (-1, True)])
def test_only_the_pattern_of_the_discovery_replicates(sign, is_swapped, from_follow_up):
    def cohort(seed, sign, alleles):
        codes = traps.draw(rng := np.random.default_rng(seed), 2, 3000, 0.5)
        logit = sign * (traps.checkerboard(*codes) + 0.8 * ((codes[0] == 2) & (codes[1] == 1)))
        codes[0] = codes[0] if alleles == "AG" else 2 - codes[0]
        data = study(codes, logit > rng.logistic(size=3000), ["1", "2"])
        counted, other = (np.array([allele, second], object) for allele, second in zip(alleles, "CT", strict=True))
        return replace(data, snps=replace(data.snps, counted_alleles=counted, other_alleles=other))

    hits = episcan.ii_scan(discovery := cohort(0, 1, "AG"))
    hits = episcan.follow_up(discovery, hits) if from_follow_up else hits
    (row,) = episcan.follow_up(cohort(1, sign, "GA" if is_swapped else "AG"), hits, replication=True).table.rows()
    (unswapped,) = episcan.follow_up(cohort(1, sign, "AG"), hits, replication=True).table.rows()
    assert (row["verdict"], row["replicated"]) == ("interaction", sign > 0)
    assert row["p_pattern"] == pytest.approx(unswapped["p_pattern"], rel=1e-2)


def test_missing_calls_stay_with_the_labels_only_where_call_rates_differ():
    assert not has_uneven_calls(study(*random_study(0, 200, 1000, missing=0.05)))
    data = traps.study_of("uneven-calls", 0)[0]
    null = episcan.permute(data, 99, stat="mdr")
    parts = [episcan.permute(data, 99, stat="mdr", shard=episcan.Shard(k, 2)) for k in (1, 2)]
    assert null.design["scheme"] == "genotypes" and episcan.merge(parts).maxima.tolist() == null.maxima.tolist()
    assert episcan.permute(data, 2, method="dbmpso", order=2).design["scheme"] == "genotypes"
    # The permutations must look like new null studies with the same call rates.
    fresh = [episcan.ii_scan(traps.study_of("uneven-calls", seed)[0], stat="mdr", top=1) for seed in range(30)]
    best = np.mean([result.table["balanced_accuracy"][0] for result in fresh])
    assert null.maxima.mean() == pytest.approx(best, abs=0.008)


def test_a_lone_pair_is_not_inflated_by_itself():
    verdicts = set()
    for seed in range(20):
        rng = np.random.default_rng(seed)
        codes = traps.draw(rng, 2, 500, np.float32(0.5))
        data, _ = traps.realise(rng, traps.Scenario(codes, 0.5 * traps.checkerboard(*codes)))
        verdicts.add(episcan.ii_scan(data, stat="lrt", diagnostics=False).table["verdict"][0])
    assert "interaction" in verdicts and "inflated" not in verdicts
