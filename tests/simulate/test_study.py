import numpy as np
import pytest
from scipy import stats

from episcan import DataError, Dataset, StudyDesign, UsageError, ii_scan, simulate_study


def cells_of(study, planted):
    return 3 ** np.arange(len(planted.snps))[::-1] @ study.dataset().genotypes.codes(list(planted.snps))


@pytest.mark.parametrize("model", ["mod", "hybrid", "pure:3"])
def test_causal_genotypes_follow_bayes_rule_in_cases_and_controls(model):
    study = simulate_study(StudyDesign(model, snps=40, cases=20_000, controls=30_001, ld_block=3))
    for planted in study.planted:
        effect, cells = planted.effect, cells_of(study, planted)
        for status, chance in ((1, effect.penetrances), (0, 1 - effect.penetrances)):
            observed = np.bincount(cells[study.status == status], minlength=len(chance))
            expected = effect.shares * chance / (effect.shares @ chance) * observed.sum()
            assert stats.chisquare(observed, expected).pvalue > 1e-4


def test_noise_snps_are_independent_in_equilibrium_and_span_their_range():
    codes = simulate_study(StudyDesign("null", snps=300, cases=2000)).dataset().genotypes.codes()
    maf = codes.mean(1) / 2
    assert stats.kstest(maf, "uniform", (0.05, 0.45)).pvalue > 0.01
    assert (codes == 1).mean(1) == pytest.approx(2 * maf * (1 - maf), abs=0.035)
    r2 = np.corrcoef(codes)[np.triu_indices(300, 1)] ** 2
    assert r2.mean() * 4000 == pytest.approx(1, abs=0.03)


def test_ld_decays_within_blocks_on_both_sides_of_a_causal_snp_and_stops_between_them():
    study = simulate_study(StudyDesign("xor", h2=0, snps=20, cases=20_000, ld_block=5, ld_r2=0.7))
    at = np.arange(20)
    expected = 0.7 ** np.abs(at[:, None] - at) * (at[:, None] // 5 == at // 5)
    assert np.corrcoef(study.dataset().genotypes.codes()) ** 2 == pytest.approx(expected, abs=0.03)


def test_errors_and_missing_calls_come_at_their_rates_on_the_same_study():
    clean, spoiled = (
        simulate_study(StudyDesign("xor", snps=200, **rates)).dataset().genotypes.codes().astype(int)
        for rates in ({}, {"error": 0.02, "missing": 0.1})
    )
    called = spoiled != 3
    assert called.mean() == pytest.approx(0.9, abs=0.002)
    assert np.bincount(np.abs(clean - spoiled)[called]) / called.sum() == pytest.approx([0.98, 0.02], abs=0.001)


def test_causal_snps_take_every_position_and_keep_to_their_candidates():
    design = StudyDesign("xor", snps=12, cases=4, interactions=2)
    free = [[p.snps for p in simulate_study(design, seed=seed).planted] for seed in range(100)]
    assert {pairs[0][0] for pairs in free} == set(range(12))
    assert all(len({*one, *other}) == 4 for one, other in free)
    for seed in range(20):
        one, other = simulate_study(design, seed=seed, candidates=[np.arange(4), np.arange(2)]).planted
        assert ({one.snps[0], other.snps[0]}, {one.snps[1], other.snps[1]}) == ({2, 3}, {0, 1})


@pytest.fixture(scope="module")
def cohort():
    """Unlinked SNPs of which every second counts its major allele."""
    rng = np.random.default_rng(3)
    maf = np.linspace(0.1, 0.5, 80)
    calls = rng.binomial(2, np.where(np.arange(80) % 2, maf, 1 - maf), (20_000, 80))
    return Dataset.from_arrays(np.where(rng.random(calls.shape) < 0.005, -1, calls), np.arange(20_000) % 2)


@pytest.mark.parametrize("seed", range(4))
def test_a_background_keeps_its_genotypes_and_gets_the_stated_penetrances(cohort, seed):
    study = simulate_study(StudyDesign("box", h2=0.05, maf=0.3, prevalence=0.3), seed=seed, background=cohort)
    ((planted,), codes) = study.planted, study.dataset().genotypes.codes()
    assert (codes == cohort.genotypes.codes()).all()
    assert (planted.effect.h2, planted.effect.maf) == (pytest.approx(0.05), pytest.approx(0.3, abs=0.01))
    assert study.status.mean() == pytest.approx(0.3, abs=1e-3)
    pair = codes[list(planted.snps)]
    called = (pair != 3).all(0)
    carriers = np.all([snp != (0 if snp.mean() < 1 else 2) for snp in pair], axis=0)
    risks = [study.status[called & group].mean() for group in (~carriers, carriers)]
    assert risks == pytest.approx(planted.effect.penetrances[[0, 8]], abs=0.02)


def test_several_effects_on_a_part_of_the_background_are_all_found(cohort):
    study = simulate_study(StudyDesign("pure", interactions=3, cases=1500, controls=2500), background=cohort)
    assert np.bincount(study.status).tolist() == [2500, 1500]
    found = ii_scan(study.dataset(), top=3).sets.tolist()
    assert sorted(found) == sorted(sorted(planted.snps) for planted in study.planted)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"maf": 0.01, "h2": 0.001}, DataError, "background has 0"),
        ({"cases": 15_000}, UsageError, "too few"),
        ({"cases": 5000, "prevalence": 0.1, "h2": 0.01}, UsageError, "about 2,000 cases"),
        ({"snps": 5}, UsageError, "its own SNPs"),
    ],
)
def test_a_background_that_cannot_serve_says_why(cohort, options, error, message):
    with pytest.raises(error, match=message):
        simulate_study(StudyDesign("xor", **options), background=cohort)
