import numpy as np
import pytest
from scipy import stats

from episcan import Dataset, StudyDesign, UsageError, ii_scan, simulate_study
from episcan.data.trait import Quantitative
from episcan.simulate.design import FEWEST_SAMPLES
from episcan.simulate.models import draw_effects
from tests.simulate.test_study import cells_of

TABLE = (0.1, 0.1, 0.1, 0.1, 0.2, 0.2, 0.1, 0.2, 0.4)
MODELS = {
    **{name: {} for name in ("xor", "box", "mod", "multiplicative", "interaction", "threshold")},
    **{name: {} for name in ("velez", "velez:7", "hybrid", "pure", "pure:3", "boolean:3")},
    "boolean": {"rule": "A dominant AND B = 1"},
    "table": {"table": TABLE},
}


def effect(model, **options):
    return draw_effects(StudyDesign(model, samples=100, **options), np.random.default_rng(0))[0]


def explained(values, cells):
    """The share of the variance that lies between cells."""
    means = np.bincount(cells, values) / np.maximum(np.bincount(cells), 1)
    return means[cells].var() / values.var()


@pytest.mark.parametrize("model", MODELS)
def test_each_effect_explains_its_share_of_a_variance_of_one(model):
    study = simulate_study(StudyDesign(model, h2=0.1, snps=12, samples=100_000, **MODELS[model]))
    values = noise = study.trait.values
    assert (values.mean(), values.var()) == pytest.approx((0, 1), abs=0.015)
    for planted in study.planted:
        cells = cells_of(study, planted)
        assert planted.effect.h2 == pytest.approx(0.1)
        assert explained(values, cells) == pytest.approx(0.1, abs=0.008)
        # Nobody is selected by their trait, so the genotypes have the population's shares.
        shares = planted.effect.shares
        assert stats.chisquare(np.bincount(cells, minlength=len(shares)), shares * len(cells)).pvalue > 1e-4
        noise = noise - planted.effect.means[cells]
    assert stats.kstest(noise, "norm", (0, np.sqrt(1 - 0.1 * len(study.planted)))).pvalue > 1e-3


@pytest.mark.parametrize("model", ["xor", "pure", "pure:3", "pure:4"])
def test_a_pure_model_has_no_effect_of_a_smaller_set(model):
    solved = effect(model, h2=0.9, maf=0.1)
    weighted = (solved.shares * solved.means).reshape((3,) * solved.order)
    assert solved.h2 == pytest.approx(0.9)
    for snp in range(solved.order):
        assert weighted.sum(snp) == pytest.approx(0, abs=1e-12)


def test_the_means_follow_the_table_and_multiplicative_is_additive():
    solved = effect("table", table=TABLE)
    assert (solved.h2, np.corrcoef(solved.means, TABLE)[0, 1]) == pytest.approx((0.1, 1))
    additive = effect("multiplicative", maf=0.5)
    assert additive.means == pytest.approx(np.sqrt(0.1) * (np.add.outer(range(3), range(3)).ravel() - 2))
    assert not additive.is_interaction


@pytest.mark.parametrize("options", [{"model": "null"}, {"model": "xor", "h2": 0}])
def test_without_an_effect_the_trait_is_standard_normal(options):
    study = simulate_study(StudyDesign(**options, snps=2, samples=20_000))
    assert stats.kstest(study.trait.values, "norm").pvalue > 0.01
    assert study.truth()["h2"].tolist() == [0]


def test_the_trait_follows_the_seed_and_not_the_spoiled_calls():
    def values(seed, **options):
        return simulate_study(StudyDesign("xor", samples=FEWEST_SAMPLES, **options), seed=seed).trait.values

    assert (values(1) == values(1, missing=0.2, error=0.1)).all()
    assert (values(1) != values(2)).all()
    assert len(set(values(1))) == Quantitative.FEWEST_VALUES


def test_a_part_of_a_background_keeps_its_genotypes_and_gets_the_heritability():
    rng = np.random.default_rng(3)
    # These genotypes are far from equilibrium, so the model must be solved for their own shares.
    calls = rng.choice([0, 1, 2, -1], (30_000, 12), p=[0.55, 0.195, 0.25, 0.005])
    cohort = Dataset.from_arrays(calls, np.arange(30_000) % 2, sample_ids=np.arange(30_000))
    design = StudyDesign("pure", h2=0.2, maf=0.35, interactions=2, samples=20_000)
    study = simulate_study(design, background=cohort)
    codes, kept = study.dataset().genotypes.codes(), study.samples.ids.astype(int)
    assert (len(kept), kept.mean()) == (20_000, pytest.approx(15_000, rel=0.02))
    assert (codes == cohort.genotypes.codes()[:, kept]).all()
    for planted in study.planted:
        called = (codes[list(planted.snps)] != 3).all(0)
        values = study.trait.values[called]
        assert explained(values, cells_of(study, planted)[called]) == pytest.approx(0.2, abs=0.015)
        assert all(explained(values, codes[snp, called]) < 1e-3 for snp in planted.snps)
    found = ii_scan(study.dataset(), top=2).sets.tolist()
    assert sorted(found) == sorted(sorted(planted.snps) for planted in study.planted)
    with pytest.raises(UsageError, match="has 30,000 samples, not 30,001"):
        simulate_study(StudyDesign("null", samples=30_001), background=cohort)


def test_a_flat_table_explains_nothing_and_is_refused():
    with pytest.raises(UsageError, match="same mean"):
        effect("table", table=(0.3,) * 9)
