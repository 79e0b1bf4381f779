"""A rule gets no credit for predicting ancestry or a covariate, and a real rule beside them is still found."""

import numpy as np
import pytest

import episcan
from episcan import DataError, dbmpso, gaba, gearm
from episcan.methods.search.confounding import Confounding, balanced_samples, risk_strata
from tests.reference import searches as slow

QUICK = {
    gearm: {"generations": 3, "folds": 2, "max_order": 2},
    dbmpso: {"iterations": 3, "order": 2},
    gaba: {"patience": 3, "folds": 0, "max_tests": 4},
}


def mixed_study(effect):
    rng = np.random.default_rng(1)
    codes, populations = slow.two_ancestries(rng, 80, 800)
    return slow.drawn(rng, codes, 2 * (populations - 0.5) + effect * slow.xor(codes, 0, 1))


def mediated_study():
    """A covariate that one SNP raises decides the risk. Some of its values are missing."""
    rng = np.random.default_rng(1)
    codes = rng.binomial(2, 0.5, (10, 900))
    weight = codes[3] - 1 + rng.normal(size=900)
    return slow.drawn(rng, codes, weight), {"weight": np.where(np.arange(900) % 20, weight, np.nan)}


@pytest.mark.parametrize("search", QUICK)
def test_ancestry_is_not_a_finding_and_hides_none(search):
    without, planted = (search(mixed_study(effect), permutations=19, **QUICK[search]) for effect in (0, 2))
    assert not without.significant.any() and set(without.table["verdict"]) == {"not-significant"}
    assert planted.sets[0] == (0, 1) and planted.significant[0] and planted.table["verdict"][0] == "interaction"
    assert planted.searched_samples < planted.table["n"][0] == 800
    assert any("no credit for predicting ancestry" in sentence for sentence in planted.summary())


def test_as_published_all_samples_are_searched_and_ancestry_still_earns_nothing():
    result = dbmpso(mixed_study(0), as_published=True, permutations=19, order=2)
    assert result.searched_samples == 800 and result.table["chi2"][0] > 30 and not result.significant.any()


@pytest.mark.parametrize("search", QUICK)
def test_a_rule_that_predicts_only_a_covariate_is_not_significant(search):
    data, covariates = mediated_study()
    assert search(data, permutations=19, **QUICK[search]).significant[0]
    adjusted = search(data, permutations=19, covariates=covariates, **QUICK[search])
    assert not adjusted.significant.any() and adjusted.details()["covariates"]["samples_left_out"] == 45


def test_a_null_belongs_to_its_covariates_and_to_any_seed():
    (data, covariates), options = mediated_study(), QUICK[dbmpso]
    null = episcan.permute(data, 19, method="dbmpso", covariates=covariates, **options)
    own = dbmpso(data, permutations=19, covariates=covariates, **options)
    assert np.count_nonzero(null.maxima[: own.record.permutations] >= own.table["score"][0]) > 0
    assert dbmpso(data, null=null, covariates=covariates, seed=9, **options).record.permutations == 19
    with pytest.raises(DataError, match="or covariates"):
        dbmpso(data, null=null, **options)


def test_a_covariate_that_no_snp_predicts_costs_no_samples():
    rng = np.random.default_rng(1)
    age = rng.normal(size=600)
    confounding = Confounding.of(slow.drawn(rng, rng.binomial(2, 0.5, (10, 600)), 2 * age), {"age": age}, True)
    assert confounding.searched.all() and confounding.strata.max() == 29
    given = np.arange(600) % 2
    within = confounding.strata_within(given)
    assert len({*zip(within, given, confounding.strata, strict=True)}) == len(set(within)) == 60


def test_the_subsample_has_one_risk_and_keeps_the_rarer_class():
    rng, groups = np.random.default_rng(1), np.arange(40_000) % 2
    log_odds = np.where(groups, -2.5, -4.0)
    is_case = rng.random(40_000) < 1 / (1 + np.exp(-log_odds))
    kept = balanced_samples(log_odds, is_case)
    low, high = (is_case[kept & (groups == group)].mean() for group in (0, 1))
    assert low == pytest.approx(high, rel=0.15) and kept[is_case].mean() > 0.95


def test_equal_risks_share_a_stratum():
    log_odds = np.repeat([0.3, -1.0, 2.0], [500, 3, 497])
    assert risk_strata(log_odds).tolist() == np.repeat([1, 0, 2], [500, 3, 497]).tolist()


def test_ancestry_that_decides_the_status_leaves_nothing_significant():
    codes, populations = slow.two_ancestries(np.random.default_rng(1), 80, 400, fst=0.2)
    assert not dbmpso(slow.dataset(codes, populations), permutations=19, **QUICK[dbmpso]).significant.any()
