"""The screen on residuals and weights loses none of the best sets, and the bit products are plain matrix products."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import episcan
from episcan.data.genotypes import pack_bits
from episcan.errors import DataError
from episcan.models.adjustment import Adjustment
from episcan.models.statistics import STATISTICS
from episcan.models.weighted.rounding import Rounding
from tests.reference import measured, traps


def assert_finds_the_best(data, order=2, stat="lrt", top=15, **adjustment):
    result = episcan.ii_scan(data, order=order, stat=stat, top=top, adjust="none", diagnostics=False, **adjustment)
    model = Adjustment.of(data, adjustment.pop("covariates", None), **adjustment).model
    scores = model.test(np.array(list(itertools.combinations(range(data.n_snps), order))), STATISTICS[stat]).scores
    assert result.table[STATISTICS[stat].column] == pytest.approx(np.sort(scores)[::-1][:top], abs=2e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 999),
    st.sampled_from([70, 500, 4_500]),
    st.sampled_from([0, 0.02, 0.4]),
    st.sampled_from(list(measured.NOISE)),
)
def test_the_best_pairs_are_the_true_best(seed, n_samples, missing, noise):
    assert_finds_the_best(measured.study(seed, 130, n_samples, missing, noise))


@pytest.mark.parametrize(
    ("order", "stat", "n_snps"), [(1, "lrt", 1_500), (2, "joint", 130), (2, "lrt", 530), (3, "lrt", 45)]
)
def test_so_are_the_best_of_other_scans(order, stat, n_snps):
    assert_finds_the_best(measured.study(order, n_snps, 300, 0.02), order, stat)


def test_a_class_may_be_larger_than_the_adders_can_count():
    data = measured.study(0, 110, 20_000, 0.02)
    assert_finds_the_best(measured.dataset(data.genotypes.codes(), np.maximum(data.trait.values, 1)))


@pytest.mark.parametrize("prevalence", [None, 0.5, 0.08])
def test_the_best_adjusted_pairs_are_found_among_ancestries_and_main_effects(prevalence):
    rng = np.random.default_rng(1)
    group, age = rng.integers(2, size=600), rng.normal(size=600)
    codes = traps.draw(rng, 110, 600, traps.population_frequencies(rng, 110, 0.1)[:, group])
    values = group + 0.8 * age + 0.7 * codes[:3].sum(0) + rng.logistic(size=600)
    trait = values if prevalence is None else values > np.quantile(values, 1 - prevalence)
    data = measured.dataset(traps.with_gaps(rng, codes, 0.02), trait)
    assert_finds_the_best(data, top=40, covariates={"age": age}, pcs=1, condition=["snp1"])


def test_an_adjusted_null_is_drawn_from_the_fitted_risks():
    rng = np.random.default_rng(0)
    age, site = rng.normal(size=800), rng.integers(3, size=800)
    data = measured.dataset(traps.draw(rng, 12, 800), 2 * age > rng.logistic(size=800))
    null, model = (
        episcan.permute(data, 3, covariates={"age": age}, within=site),
        Adjustment.of(data, {"age": age}).model,
    )
    drawn = model.resample(episcan.defaults.DEFAULT_SEED, range(2, 3), episcan.stats.numbered(site)).data
    assert np.bincount(site, drawn.status).tolist() == np.bincount(site, data.status).tolist()
    assert np.corrcoef(drawn.status, age)[0, 1] == pytest.approx(np.corrcoef(data.status, age)[0, 1], abs=0.07)
    assert null.maxima[1] == episcan.ii_scan(drawn, covariates={"age": age}, top=1).table["lrt"][0]
    with pytest.raises(DataError, match="other covariates"):
        episcan.ii_scan(data, stat="lrt", null=null, alpha=0.5)


def test_the_digits_of_an_extreme_outlier_keep_their_sign():
    residuals = np.append(np.zeros(999), 1e4)
    classes, outlier = Rounding.of(residuals, np.ones(1_000)).classes, pack_bits(residuals[None] > 0)
    lists = classes.lists(outlier, np.zeros((1, 1), np.int64), np.full(1, -1), 1)
    assert lists.totals[0].tolist() == classes.values[classes.of_sample[-1]].tolist()
    assert (classes._coding[1] <= np.iinfo(np.int16).max).all()


def test_rounding_is_unbiased_and_within_a_step():
    residuals = np.full(20_000, 0.123)
    residuals[:100] = np.linspace(-5, 5, 100)
    rounding = Rounding.of(residuals, np.ones(20_000))
    errors = rounding.classes.values[rounding.classes.of_sample, 1] * rounding.units[1] - residuals
    assert abs(errors.mean()) < 0.003 and 0.01 < np.abs(errors).max() < rounding.margin / 3
