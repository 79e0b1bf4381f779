"""Family-wise error of the scan on null studies. Run with -s to see the rates."""

import numpy as np
import pytest
from scipy import stats

import episcan
from episcan.data.dataset import Dataset
from episcan.data.trait import CaseControl
from tests.reference.scan import random_study, study

ONE_THREAD = episcan.Runner(threads=1)


def calls_something(data, **options):
    result = episcan.ii_scan(data, least_rows=1, diagnostics=False, runner=ONE_THREAD, **options)
    return result.verdict_counts["interaction"] + result.verdict_counts["associated"] > 0


def report(name, called):
    print(f"\n{name}: {np.mean(called):.1%} of {len(called):,} studies")
    return sum(called), len(called)


@pytest.mark.parametrize(
    ("n_snps", "n_samples", "shape", "options"),
    [
        (100, 250, {}, {}),
        (100, 100, {}, {}),
        (20, 60, {}, {}),
        (100, 250, {"maf": (0.4, 0.5)}, {}),
        (100, 1000, {"missing": 0.15, "case_share": 0.1}, {}),
        (100, 2000, {"missing": 0.01}, {}),
        (100, 1000, {"maf": (0.005, 0.05)}, {}),
        (100, 2000, {"maf": (0.005, 0.05), "case_share": 0.1}, {}),
        (100, 250, {"maf": (0.02, 0.15)}, {}),
        (300, 1000, {"maf": (0.002, 0.02)}, {"order": 1}),
        (300, 250, {}, {"order": 1}),
        (100, 250, {}, {"stat": "joint"}),
        (20, 400, {}, {"order": 3}),
        (20, 400, {"maf": (0.4, 0.5)}, {"order": 3}),
        (14, 200, {"maf": (0.45, 0.5)}, {"order": 3}),
        (20, 2000, {}, {"order": 3}),
        (10, 700, {"maf": (0.45, 0.5)}, {"order": 4}),
        (10, 1200, {"maf": (0.45, 0.5)}, {"order": 4}),
    ],
)
def test_bonferroni_holds_its_level(n_snps, n_samples, shape, options):
    shape = {"maf": (0.05, 0.5)} | shape
    called = [
        calls_something(study(*random_study(seed, n_snps, n_samples, **shape)), **options) for seed in range(1000)
    ]
    assert stats.binomtest(*report(f"{n_snps} x {n_samples} {shape} {options}", called), 0.05, "greater").pvalue > 0.005


@pytest.fixture(scope="module")
def mouse_region(shared_data):
    return episcan.read_dataset(shared_data / "mice/mice").select(slice(2000, 2060))


def relabelled(data, seed):
    return Dataset(
        data.genotypes, data.snps, data.samples, CaseControl(np.random.default_rng(seed).permutation(data.status))
    )


@pytest.mark.parametrize("linked", [False, True])
def test_permutations_give_five_percent(request, linked):
    region = request.getfixturevalue("mouse_region") if linked else None
    called = []
    for seed in range(1000):
        data = relabelled(region, seed) if linked else study(*random_study(seed, 60, 400, 0.01, 0.3, (0.05, 0.5)))
        result = episcan.ii_scan(data, permutations=199, seed=seed, least_rows=1, runner=ONE_THREAD)
        called.append(result.table["p_fwer"].min() <= 0.05)
    assert stats.binomtest(*report(f"permutations, linked {linked}", called), 0.05).pvalue > 0.01


def test_the_extrapolated_p_under_real_linkage(shared_data):
    """Each run of 100 permutations is asked for the p of scores whose true p is known from 100,000."""
    data = episcan.read_dataset(shared_data / "mice/mice").select(slice(2000, 2200))
    exact = episcan.permute(data, 100_000)
    short_runs = [
        episcan.Null(exact.permutations[:100], exact.seeds[:100], row, {}) for row in exact.maxima.reshape(-1, 100)
    ]
    for true_p in (1e-3, 1e-4):
        guesses = np.array([run.extrapolated_p(np.array([exact.threshold(true_p)]))[0] for run in short_runs])
        low, median, high = np.nanquantile(guesses / true_p, [0.05, 0.5, 0.95])
        print(f"\ntrue p {true_p:g}: extrapolated / true = {median:.2f} (90% of runs: {low:.2f} to {high:.2f})")
        assert 0.8 < median < 10
