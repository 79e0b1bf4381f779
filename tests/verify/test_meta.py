"""The meta-analysis against the pooled study. Run with -s for the figures of docs/error-rates.md."""

import itertools

import numpy as np
import pytest

import episcan
from tests.reference.follow_up import dataset, draw_status

ONE_THREAD = episcan.Runner(1)
SNPS = 142
PAIRS = list(itertools.combinations((f"rs{snp}" for snp in range(SNPS)), 2))

# Cohorts, samples in each, minor allele frequency, and the share of cases, or None for a measurement.
DESIGNS = [
    (3, 1000, 0.3, 0.5),
    (3, 1000, 0.05, 0.5),
    (3, 1000, 0.05, 0.05),
    (10, 100, 0.3, 0.5),
    (10, 200, 0.1, 0.1),
    (3, 1000, 0.05, None),
    (10, 40, 0.3, None),
]


def trait_of(rng, predictor, cases):
    if cases is None:
        return predictor + rng.normal(size=len(predictor))
    return draw_status(rng, predictor - predictor.mean() + np.log(cases / (1 - cases)))


def follow(codes, trait, age, pairs):
    return episcan.follow_up(dataset(codes, trait), pairs, covariates={"age": age}, runner=ONE_THREAD)


def null_cohort(rng, n, maf, cases):
    """Frequencies and the trait's level differ by cohort. There are main effects, a covariate and missing calls."""
    codes = rng.binomial(2, maf * rng.uniform(0.7, 1.3, (SNPS, 1)), (SNPS, n)).astype(np.uint8)
    age = rng.normal(size=n)
    predictor = 0.5 * age + 0.3 * codes[:10].sum(0)
    trait = trait_of(rng, predictor, cases and cases * rng.uniform(0.8, 1.2))
    codes[rng.random(codes.shape) < 0.02] = 3
    return follow(codes, trait, age, PAIRS)


@pytest.mark.parametrize(("cohorts", "n", "maf", "cases"), DESIGNS)
def test_null_cohorts_hold_the_level(cohorts, n, maf, cases):
    rng = np.random.default_rng(1)
    table = episcan.meta([null_cohort(rng, n, maf, cases) for _ in range(cohorts)]).table
    rates = {}
    for name in ("p", "p_heterogeneity", "p_additive"):
        p = table[name][~np.isnan(table[name])]
        rates[name] = [round(float((p < level).mean()), 4) for level in (0.05, 0.001)]
    print(cohorts, n, maf, cases, rates)
    assert all(often < 0.065 and seldom < 0.002 for often, seldom in rates.values())
    assert rates["p"][0] > 0.01


@pytest.mark.parametrize(
    ("maf", "cases", "effect"), [(0.3, 0.5, 0.4), (0.3, 0.1, 0.55), (0.08, 0.5, 1.2), (0.3, None, 0.2)]
)
def test_split_cohorts_give_the_pooled_p_and_opposite_ones_cancel(maf, cases, effect):
    rng, pair, found = np.random.default_rng(2), PAIRS[:1], []
    for _ in range(100):
        codes, age = rng.binomial(2, maf, (2, 6000)).astype(np.uint8), rng.normal(size=6000)
        product = effect * (codes[0] - 2 * maf) * (codes[1] - 2 * maf)
        trait, opposed = (trait_of(rng, 0.5 * age + product * signs, cases) for signs in (1, np.tile([1, -1], 3000)))
        thirds = episcan.meta([follow(codes[:, at::3], trait[at::3], age[at::3], pair) for at in range(3)]).table
        halves = episcan.meta([follow(codes[:, at::2], opposed[at::2], age[at::2], pair) for at in range(2)]).table
        pooled = follow(codes, trait, age, pair).table["log10p"]
        found.append([pooled, thirds["log10p"], thirds["p_heterogeneity"], halves["p"], halves["p_heterogeneity"]])
    pooled, split, differ, cancelled, opposite = np.array(found)[..., 0].T
    print(maf, cases, "pooled", np.median(pooled), "ratio", np.quantile(split / pooled, [0.05, 0.5, 0.95]).round(3))
    print("p < 0.05:", *((p < 0.05).mean() for p in (differ, cancelled)), "p < 0.001:", (opposite < 0.001).mean())
    assert np.median(split / pooled) == pytest.approx(1, abs=0.03)
    assert (differ < 0.05).mean() < 0.12 and (cancelled < 0.05).mean() < 0.15 and (opposite < 0.001).mean() > 0.8
