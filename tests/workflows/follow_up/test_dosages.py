import numpy as np
import pytest
import statsmodels.api as sm

import episcan
from tests.reference.formats import write_bgen


@pytest.mark.parametrize("at_once", [1, 10**6])
def test_the_additive_term_is_fitted_on_dosages(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr("episcan.workflows.follow_up.dosages._DOSAGES_AT_ONCE", at_once)
    random = np.random.default_rng(1)
    dosages = np.clip(random.binomial(2, 0.4, (4, 600)) + random.normal(0, 0.15, (4, 600)), 0, 2)
    dosages[0, :20] = dosages[3, 20:] = np.nan
    age = np.where(np.arange(600) % 50, random.normal(50, 9, 600), np.nan)
    status = (random.logistic(size=600) < np.nan_to_num(dosages[0] * dosages[2]) - 0.6) * 1
    write_bgen(tmp_path / "s.bgen", dosages, status)
    pairs = [("rs1", "rs3"), ("rs3", "rs2"), ("rs1", "rs4")]
    table = episcan.follow_up(episcan.read_dataset(tmp_path / "s.bgen"), pairs, covariates={"age": age}).table
    for row, (a, b) in enumerate([dosages[[0, 2]], dosages[[2, 1]]]):
        fit = sm.Logit(status, np.column_stack([np.ones(600), age, a, b, a * b]), missing="drop").fit(disp=False)
        expected = [*np.exp([fit.params[-1], *fit.conf_int()[-1]]), fit.pvalues[-1]]
        assert [table[name][row] for name in ("odds_ratio", "ci_low", "ci_high", "p_additive")] == pytest.approx(
            expected, rel=1e-3
        )
    assert table["n"][0] < 400
    assert np.isnan(table["odds_ratio"][2]) and "undetermined" in table["note"][2]
