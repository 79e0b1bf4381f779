"""Ancestries, relatives, the polygenic background, the exposure and proxies, measured in what is drawn."""

import numpy as np
import pytest
import statsmodels.api as sm

from episcan import Dataset, StudyDesign, UsageError, ii_scan, read_covariates, read_dataset, simulate_study
from episcan.simulate import writing

TRAITS = [{"cases": 600, "controls": 400}, {"samples": 1000}]


def codes_in(study):
    return study.dataset().genotypes.codes().astype(float)


def test_ancestries_differ_by_their_fst_and_their_share_of_the_variance():
    study = simulate_study(StudyDesign("null", snps=1500, samples=3000, ancestries=3, fst=0.04, ancestry_variance=0.3))
    groups = [study.covariates["ancestry"] == name for name in ("pop1", "pop2", "pop3")]
    first, second, _ = (codes_in(study)[:, group].mean(1) / 2 for group in groups)
    # Hudson's estimator.
    between = (first - second) ** 2 - (first * (1 - first) + second * (1 - second)) / 1999
    assert between.sum() / (first * (1 - second) + second * (1 - first)).sum() == pytest.approx(0.04, abs=0.004)
    values = study.trait.values
    assert (np.var([values[group].mean() for group in groups]), values.var()) == pytest.approx((0.3, 1), abs=0.05)


@pytest.mark.parametrize("trait", TRAITS)
def test_siblings_share_half_their_genes_and_blocks_keep_their_ld(trait):
    design = StudyDesign("xor", h2=0.02, snps=900, relatives=0.6, family_size=3, ld_block=3, ld_r2=0.5, **trait)
    study = simulate_study(design)
    codes, families = codes_in(study), study.samples.family_ids
    assert np.bincount(np.unique(families, return_counts=True)[1]).tolist() == [0, 400, 0, 200]
    standard = (codes - codes.mean(1, keepdims=True)) / codes.std(1, keepdims=True)
    alike, together = (standard[:, 1:] * standard[:, :-1]).mean(0), families[1:] == families[:-1]
    assert (alike[together].mean(), alike[~together].mean()) == pytest.approx((0.5, 0), abs=0.015)
    neighbours = (standard[1:] * standard[:-1]).mean(1)
    assert [neighbours[k::3].mean() ** 2 for k in range(3)] == pytest.approx([0.5, 0.5, 0], abs=0.015)
    if not design.is_quantitative:
        assert study.status.tolist() == [1] * 600 + [0] * 400


def test_the_polygenic_snps_explain_their_share_and_make_siblings_alike():
    study = simulate_study(StudyDesign("xor", h2=0.1, snps=42, samples=20_000, polygenic=0.5, relatives=1))
    snps, values = list(study.polygenic_snps), study.trait.values
    assert sorted([*snps, *study.planted[0].snps]) == list(range(42))
    fit = sm.OLS(values, sm.add_constant(codes_in(study)[snps].T)).fit()
    assert (fit.rsquared, values.var()) == pytest.approx((0.5, 1), abs=0.035)
    assert np.corrcoef(fit.fittedvalues.reshape(-1, 2).T)[0, 1] == pytest.approx(0.5, abs=0.03)
    assert study.truth()["model"].tolist() == ["xor", "polygenic"]


def test_odds_ratios_hold_given_the_background_and_the_prevalence_is_kept():
    population = {"ancestries": 2, "ancestry_variance": 0.1, "polygenic": 0.3, "prevalence": 0.2, "snps": 12}
    study = simulate_study(StudyDesign("interaction", odds_ratio=1.5, cases=8000, controls=32_000, **population))
    codes, is_second = codes_in(study), study.covariates["ancestry"] == "pop2"
    # The cases' share is the prevalence, so the study is a population, with as many of each ancestry.
    assert is_second.mean() == pytest.approx(0.5, abs=0.01)
    terms = np.vstack([codes[list(study.planted[0].snps)].prod(0), is_second, codes])
    fit = sm.Logit(study.status, sm.add_constant(terms.T)).fit(disp=False)
    expected = np.log(1.5), 2 * np.sqrt(0.1 / 0.6 * np.pi**2 / 3)
    assert (np.abs(fit.params[1:3] - expected) < 3 * fit.bse[1:3]).all()


@pytest.mark.parametrize("exposure", ["binary", "continuous"])
def test_a_snp_interacts_with_the_exposure_by_its_odds_ratio_or_its_heritability(exposure):
    def terms(study):
        snp, values = codes_in(study)[study.planted[0].snps[0]], study.covariates["exposure"]
        return sm.add_constant(np.column_stack([snp, values, snp * values]))

    shared = {"snps": 3, "exposure": exposure, "exposure_variance": 0.2}
    study = simulate_study(StudyDesign("exposure", odds_ratio=1.6, cases=8000, **shared))
    fit = sm.Logit(study.status, terms(study)).fit(disp=False)
    assert fit.params[3] == pytest.approx(np.log(1.6), abs=3 * fit.bse[3])
    study = simulate_study(StudyDesign("exposure", h2=0.1, samples=20_000, **shared))
    explained = [sm.OLS(study.trait.values, terms(study)[:, :size]).fit().rsquared for size in (2, 3, 4)]
    assert explained == pytest.approx([0, 0.2, 0.3], abs=0.015)


def test_an_exposure_may_follow_ancestry():
    shared = {"snps": 1, "samples": 20_000, "ancestries": 2, "exposure_ancestry_r2": 0.4}
    ancestry, exposure = simulate_study(StudyDesign("null", exposure="continuous", **shared)).covariates.values()
    assert np.corrcoef(ancestry == "pop2", exposure)[0, 1] ** 2 == pytest.approx(0.4, abs=0.02)
    ancestry, exposure = simulate_study(
        StudyDesign("null", exposure="binary", exposed=0.1, **shared)
    ).covariates.values()
    assert exposure.mean() == pytest.approx(0.1, abs=0.007)
    assert exposure[ancestry == "pop2"].mean() > 10 * exposure[ancestry == "pop1"].mean()


@pytest.fixture(scope="module")
def cohort():
    return simulate_study(StudyDesign("null", snps=30, samples=20_000, noise_maf=(0.4, 0.4))).dataset()


@pytest.mark.parametrize("source", ["plain", "population", "background"])
def test_proxies_keep_r2_of_an_additive_effect(source, cohort):
    extra = {"exposure": "binary", "snps": 30} if source == "population" else {"snps": 30}
    design = StudyDesign("multiplicative", h2=0.6, samples=20_000, tag_r2=0.5, **extra)
    study = simulate_study(design, background=cohort if source == "background" else None)
    typed = codes_in(study)[list(study.planted[0].snps)]
    assert typed.mean(1) / 2 == pytest.approx([0.4, 0.4], abs=0.01)
    assert np.corrcoef(typed.sum(0), study.trait.values)[0, 1] ** 2 == pytest.approx(0.3, abs=0.02)


def test_real_genotypes_take_a_polygenic_background_and_an_exposure(cohort):
    others = {"polygenic": 0.3, "exposure": "continuous", "exposure_variance": 0.2}
    study = simulate_study(StudyDesign("xor", samples=20_000, **others), background=cohort)
    terms = sm.add_constant(np.column_stack([study.covariates["exposure"], codes_in(study).T]))
    assert sm.OLS(study.trait.values, terms).fit().rsquared == pytest.approx(0.5, abs=0.02)
    study = simulate_study(StudyDesign("xor", h2=0.01, prevalence=0.1, **others), background=cohort)
    assert study.status.mean() == pytest.approx(0.1, abs=0.002)
    assert study.covariates["exposure"][study.status == 1].mean() > 0.5
    with pytest.raises(UsageError, match="its own ancestries"):
        simulate_study(StudyDesign("xor", relatives=0.5), background=cohort)


@pytest.mark.parametrize(
    "options",
    [{"snps": 66}, {"snps": 30, "interactions": 15}, {"snps": 89, "ld_block": 2, "interactions": 15, "order": 3}],
)
def test_an_effects_snps_lie_on_different_chromosomes(options):
    for seed in range(60):
        study = simulate_study(StudyDesign("pure", h2=0.01, samples=11, **options), seed=seed)
        chromosomes, effects = study.dataset().snps.chromosomes, np.array([each.snps for each in study.planted])
        assert all(len(set(chromosomes[snps])) == len(snps) for snps in effects)
        assert len(np.unique(effects // study.design.ld_block)) == effects.size


def test_on_real_genotypes_they_lie_a_megabase_apart_if_they_can(caplog):
    data = simulate_study(StudyDesign("null", snps=8, cases=1000, noise_maf=(0.4, 0.4))).dataset()

    def placed(positions):
        snps = type(data.snps)(data.snps.ids, np.full(8, "1", object), positions, *[data.snps.other_alleles] * 2)
        return Dataset(data.genotypes, snps, data.samples, data.trait)

    clustered = placed(np.array([1, 2, 3, 4, 5, 6, 7, 3000]) * 1000)
    for seed in range(5):
        study = simulate_study(StudyDesign("xor"), seed=seed, background=clustered)
        assert 7 in study.planted[0].snps
    assert (ii_scan(study.dataset(), top=1).table["verdict"][0], caplog.text) == ("interaction", "")
    simulate_study(StudyDesign("xor"), background=placed(np.arange(1, 9) * 1000))
    assert "`linked`" in caplog.text


@pytest.mark.parametrize("suffix", ["bed", "csv"])
def test_the_files_hold_the_study_and_its_covariates(cli, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(writing, "_CHUNK_BYTES", 3000)
    fields = {"snps": 50, "cases": 101, "ld_block": 3, "ancestries": 2, "relatives": 0.5, "exposure": "continuous"}
    fields |= {"polygenic": 0.2, "missing": 0.02}
    options = [word for name, value in fields.items() for word in ("--" + name.replace("_", "-"), value)]
    result = cli("simulate", "--model", "exposure", *options, "--threads", 2, "-o", path := tmp_path / f"s.{suffix}")
    assert "ancestry and exposure" in result.stderr
    study = simulate_study(StudyDesign("exposure", **fields))
    slopes = (tmp_path / "s.truth.tsv").read_text().splitlines()[1].split("\t")[5].split(",")
    assert list(map(float, slopes)) == pytest.approx(study.planted[0].effect.means, rel=1e-5)
    data, covariates = read_covariates(read_dataset(path, keep_monomorphic=True), tmp_path / "s.covar")
    assert data.fingerprint == study.dataset().fingerprint
    assert {name: values.tolist() for name, values in covariates.items()} == {
        name: values.tolist() for name, values in study.covariates.items()
    }


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"fst": 0.1}, "needs `ancestries`"),
        ({"family_size": 3}, "needs `relatives`"),
        ({"exposure": "smoking"}, "binary, continuous"),
        ({"exposure": "continuous", "exposed": 0.2}, "for a binary exposure"),
        ({"polygenic": 0.96, "ancestries": 2}, "add up to 1.01"),
        ({"polygenic": 0.95, "samples": 50}, "beside a background"),
        ({"polygenic": 0.5, "snps": 2}, "beside the causal ones"),
        ({"polygenic": 0.5, "prevalence": 1e-8, "h2": 0}, "would take about"),
        ({"tag_r2": 0}, "above 0"),
    ],
)
def test_a_population_that_cannot_be_is_refused(fields, message):
    with pytest.raises(UsageError, match=message):
        simulate_study(StudyDesign("xor", **fields))
