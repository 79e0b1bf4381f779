"""On pure noise, p_search must be at most 0.05 in 5% of studies."""

import numpy as np
import pytest
from scipy.stats import binomtest

from episcan import Dataset, Runner, dbmpso, gaba, gearm

STUDIES = 600
# Shorter runs than the defaults: the test is exact for any amount of search.
SEARCHES = {
    "gearm": (gearm, {"generations": 5, "folds": 2, "keep_rules": 10, "top": 1, "beam": 10}),
    "dbmpso": (dbmpso, {"iterations": 5, "order": (2, 3), "beam": 10}),
    "gaba": (gaba, {"patience": 3, "folds": 0, "beam": 10}),
}


def noise(seed, has_uneven_gaps):
    """30 SNPs and 300 samples. With gaps, three SNPs lack 30% of cases' calls and 2% of controls'."""
    rng, status = np.random.default_rng(seed), np.arange(300) % 2
    calls = rng.binomial(2, rng.uniform(0.1, 0.5, 30), (300, 30))
    if has_uneven_gaps:
        calls[:, :3][rng.random((300, 3)) < np.where(status, 0.3, 0.02)[:, None]] = -1
    return Dataset.from_arrays(calls, status)


@pytest.mark.parametrize("has_uneven_gaps", [False, True])
@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("name", SEARCHES)
def test_p_search_holds_its_level(name, as_published, has_uneven_gaps):
    search, options = SEARCHES[name]
    options = options | {"as_published": as_published, "permutations": 19} | ({"beam": None} if as_published else {})
    results = (search(noise(seed, has_uneven_gaps), seed=seed, runner=Runner(1), **options) for seed in range(STUDIES))
    called = sum(bool(result.significant.any()) for result in results)
    print(f"{name}, as published {as_published}, uneven gaps {has_uneven_gaps}: {called / STUDIES:.1%}")
    assert binomtest(called, STUDIES, 0.05).pvalue > 0.002
