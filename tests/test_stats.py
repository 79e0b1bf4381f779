import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from episcan.inference.null import Null
from episcan.stats import chi2_critical, chi2_log10p


@given(st.floats(0, 1400), st.integers(1, 26))
def test_chi_square_tails_equal_scipys(statistic, df):
    assert chi2_log10p(statistic, df)[0] == pytest.approx(
        -stats.chi2.logsf(statistic, df) / np.log(10), rel=1e-10, abs=1e-12
    )


@pytest.mark.parametrize("statistic", [1249.0, 1251.0, 1e4, 1e7])
def test_tails_too_small_for_a_float(statistic):
    one_df = -(np.log(2) + special.log_ndtr(-np.sqrt(statistic))) / np.log(10)
    four_df = (statistic / 2 - np.log1p(statistic / 2)) / np.log(10)
    np.testing.assert_allclose(chi2_log10p([statistic] * 3, [1, 4, 0]), [one_df, four_df, 0], rtol=1e-12)


@given(st.floats(1e-30, 0.9), st.sampled_from([2, 4, 8, 26]))
def test_critical_values_equal_scipys(p, df):
    assert chi2_critical(p, df) == pytest.approx(stats.chi2.isf(p, df), abs=1e-9)


def null_of(maxima):
    return Null(np.arange(len(maxima)), np.ones(len(maxima), int), np.asarray(maxima, float), {})


@given(st.lists(st.integers(0, 30), min_size=1, max_size=120), st.sampled_from([0.01, 0.05, 0.3]))
def test_a_score_passes_the_threshold_exactly_when_its_p_does(maxima, alpha):
    null, scores = null_of(maxima), np.arange(0, 32, 0.5)
    np.testing.assert_array_equal(scores > null.threshold(alpha), null.p_fwer(scores) <= alpha)


def test_the_threshold_interval_covers_the_true_quantile():
    rng = np.random.default_rng(1)
    intervals = [null_of(rng.random(300)).threshold_interval(0.05) for _ in range(400)]
    assert 0.94 <= np.mean([low <= 0.95 <= high for low, high in intervals]) < 0.995


def test_the_extrapolated_p_recovers_a_gumbel_tail():
    null = null_of(np.random.default_rng(1).gumbel(40, 2, 20_000))
    within, beyond = null.extrapolated_p(np.array([45.0, 75.0]))
    assert np.isnan(within)
    assert beyond == pytest.approx(stats.gumbel_r.sf(75, 40, 2), rel=0.3)
