"""Where no SNP has an effect, p_search must be at most 0.05 in 5% of studies; and a planted pair must be found."""

import numpy as np
import pytest
from scipy.stats import binomtest

from episcan import Runner, StudyDesign, dbmpso, gaba, gearm, simulate_study
from episcan.methods.search import significance
from tests.reference import searches as slow

STUDIES, PLANTED_STUDIES = 400, 20
# Shorter runs than the defaults: the test is exact for any amount of search.
SEARCHES = {
    "gearm": (gearm, {"generations": 5, "folds": 2, "keep_rules": 10, "top": 1, "beam": 10}),
    "dbmpso": (dbmpso, {"iterations": 5, "beam": 10}),
    "gaba": (gaba, {"patience": 3, "folds": 0, "beam": 10}),
}
KINDS = ("noise", "uneven gaps", "two ancestries", "covariate")


def study(kind, seed, effect):
    """600 samples and their covariates. The first two SNPs are an XOR pair with the log odds ratio `effect`."""
    rng, covariates, log_odds = np.random.default_rng(seed), None, 0
    codes = rng.binomial(2, np.append([0.5, 0.5], rng.uniform(0.1, 0.5, 28))[:, None], (30, 600))
    if kind == "two ancestries":
        codes, populations = slow.two_ancestries(rng, 60, 600)
        log_odds = 1.7 * (populations - 0.5)
    if kind == "covariate":
        log_odds = 0.5 * (codes[2:5].sum(axis=0) - codes[2:5].sum(axis=0).mean() + rng.normal(size=600))
        covariates = {"weight": log_odds}
    data = slow.drawn(rng, codes, log_odds + effect * slow.xor(codes, 0, 1))
    if kind == "uneven gaps":
        codes[2:5][rng.random((3, 600)) < np.where(data.status, 0.3, 0.02)] = 3
        data = slow.dataset(codes, data.status)
    return data, covariates


def run(name, kind, seed, effect=0, as_published=False):
    (search, options), (data, covariates) = SEARCHES[name], study(kind, seed, effect)
    options = options | {"as_published": as_published} | ({"beam": None} if as_published else {})
    return search(data, covariates=covariates, permutations=19, seed=seed, runner=Runner(1), **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("name", SEARCHES)
def test_p_search_holds_its_level(name, as_published, kind, monkeypatch):
    # Of 19 shuffles, the first that matches the best rule already settles that p is above 0.05.
    monkeypatch.setattr(significance, "EXCEEDANCES", 1)
    results = [run(name, kind, seed, as_published=as_published) for seed in range(STUDIES)]
    called = sum(bool(result.significant.any()) for result in results)
    interacting = sum("interaction" in result.table["verdict"] for result in results)
    print(
        f"{name}, as published {as_published}, {kind}: {called / STUDIES:.1%}; interaction {interacting / STUDIES:.1%}"
    )
    assert binomtest(called, STUDIES, 0.05, "two-sided" if kind == "noise" else "greater").pvalue > 0.002
    assert binomtest(interacting, STUDIES, 0.05, "greater").pvalue > 0.002


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SEARCHES)
def test_a_planted_pair_is_found_in_the_same_studies(name, kind):
    results = (run(name, kind, seed, effect=1.8) for seed in range(PLANTED_STUDIES))
    found = sum(r.sets[0] == (0, 1) and r.significant[0] and r.table["verdict"][0] == "interaction" for r in results)
    print(f"{name}, {kind}: found in {found} of {PLANTED_STUDIES}")
    assert found >= 0.85 * PLANTED_STUDIES


@pytest.mark.parametrize("search", [gearm, dbmpso, gaba])
def test_xor_among_20_000_snps(search):
    drawn = simulate_study(StudyDesign("xor", h2=0.02, maf=0.5, snps=20_000, cases=1000, controls=1000), seed=1)
    result = search(drawn.dataset(), permutations=0)
    print(f"{search.__name__}: {result.summary()[1]} Held-out accuracy: {result.cv_accuracy}")
    assert set(result.sets[0]) == set(drawn.planted[0].snps) and result.table["verdict"][0] == "interaction"
