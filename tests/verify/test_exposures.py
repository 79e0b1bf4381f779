"""The level and the power of tests against an exposure, under default options. Run with -s for the docs' table."""

import numpy as np
import pytest

from episcan import Runner, ii_scan, permute
from tests.reference.exposures import PLANTED, genotypes_of, study_of

STUDIES, N, SNPS = 30, 2_000, 1_000


def plain(rng):
    """Like every design, it gives genotypes, the exposure, the trait's predictor and its noise's spread."""
    calls, exposure = genotypes_of(rng, N, SNPS, missing=0.02)[0], rng.normal(size=N)
    return calls, exposure, 0.4 * exposure + 0.4 * (calls[:, 1:4].clip(0).sum(1) - 1.8), 1


def ancestry(rng, snps=SNPS, fst=0.05):
    """The exposure, its effect and one SNP's effect all depend on ancestry."""
    calls, population = genotypes_of(rng, N, snps, fst)
    exposure = population - 0.5 + rng.normal(size=N)
    return calls, exposure, (population - 0.5) * (1 + exposure + calls[:, 1] - calls[:, 1].mean()), 1


def slight_ancestry(rng):
    return ancestry(rng, 5_000, 0.005)


def variance_by_group(rng):
    calls, exposure = genotypes_of(rng, N, SNPS)[0], (rng.random(N) < 0.2) * 1.0
    return calls, exposure, exposure, 0.5 + exposure


def variance_by_dose(rng):
    calls, exposure = genotypes_of(rng, N, SNPS)[0], rng.normal(size=N)
    return calls, exposure, exposure, np.exp(exposure / 2)


def skewed_exposure(rng):
    calls, exposure = genotypes_of(rng, N, SNPS)[0], rng.lognormal(0, 0.7, N)
    return calls, exposure, np.log(exposure), np.sqrt(exposure)


def curved_effect(rng):
    """Five SNPs raise the exposure, whose effect is a parabola."""
    calls = genotypes_of(rng, N, SNPS)[0]
    exposure = 0.4 * (calls[:, 1:6].sum(1) - 3) + rng.normal(size=N)
    return calls, exposure, 0.5 * exposure**2 - 0.7, 1


def small_group(rng):
    """Of three categories, one has 40 samples and three times the spread."""
    codes = np.searchsorted([40, N // 2], rng.permutation(N), "right")
    return (
        genotypes_of(rng, N, SNPS)[0],
        np.array(["a", "b", "c"], object)[codes],
        0.3 * codes - 0.4,
        1 + 2 * (codes == 0),
    )


def rare_alleles(rng):
    """The trait has heavy tails, or 15% of the samples are cases."""
    calls, exposure = genotypes_of(rng, N, SNPS, maf=(0.002, 0.05))[0], rng.normal(size=N)
    return calls, exposure, 0.3 * exposure - 1.8, np.sqrt(2 / rng.chisquare(4, N))


def snps_that_change_the_variance(rng):
    calls = genotypes_of(rng, N, SNPS)[0]
    return calls, rng.normal(size=N), np.zeros(N), 0.7 * 1.6 ** (calls[:, 1:4].sum(1) - 1.8)


def twins(rng):
    """Identical twins share their exposure, and half of what is left of the trait."""
    calls = genotypes_of(rng, N // 2, SNPS)[0].repeat(2, axis=0)
    return calls, rng.normal(size=N // 2).repeat(2), 0.7 * rng.normal(size=N // 2).repeat(2), 0.7


FOR_BOTH = [plain, ancestry, slight_ancestry, skewed_exposure, curved_effect, small_group, rare_alleles, twins]
MEASURED_ONLY = [variance_by_group, variance_by_dose, snps_that_change_the_variance]
CASES = [(design, True) for design in FOR_BOTH + MEASURED_ONLY] + [(design, False) for design in FOR_BOTH]


def planted(rng, design, is_measured):
    calls, exposure, predictor, spread = design(rng)
    dose = exposure == "c" if exposure.dtype == object else exposure
    term = (calls[:, 0].clip(0) - 0.8) * (dose - dose.mean()) / dose.std()
    return study_of(rng, calls, predictor + (0.25 if is_measured else 0.55) * term, is_measured, spread), exposure


@pytest.mark.parametrize(("design", "is_measured"), CASES, ids=lambda value: getattr(value, "__name__", str(value)))
def test_the_level_holds_beside_a_planted_interaction(design, is_measured):
    rng, p, false, found = np.random.default_rng(19), [], 0, 0
    for _ in range(STUDIES):
        data, exposure = planted(rng, design, is_measured)
        table = ii_scan(data, exposure=exposure, top=data.n_snps, diagnostics=False, runner=Runner(1)).table
        is_null, is_called = table["snp1"] != PLANTED, table["verdict"] == "interaction"
        p.append(table["p"][is_null & (table["df"] > 0)])
        false, found = false + (is_called & is_null).any(), found + (is_called & ~is_null).any()
    at_5, at_01 = ((np.concatenate(p) < level).mean() for level in (0.05, 0.001))
    print(f"\n{design.__name__}, measured {is_measured}: {at_5:.2%}, {at_01:.2%}, false {false}, found {found}")
    assert false <= 5
    assert found >= 0.6 * STUDIES
    # Among relatives only the verdicts are safe.
    if design is not twins:
        assert at_5 < 0.058
        assert at_01 < 0.0018


@pytest.mark.parametrize(("design", "is_measured"), [(variance_by_dose, True), (ancestry, False)])
def test_permutations_hold_the_level(design, is_measured):
    rng, rejected = np.random.default_rng(20), 0
    for seed in range(100):
        calls, exposure, predictor, spread = design(rng)
        data = study_of(rng, calls, predictor, is_measured, spread)
        options = {"exposure": exposure, "set1": np.arange(200), "runner": Runner(1)}
        null = permute(data, 19, seed=seed, **options)
        rejected += ii_scan(data, null=null, top=1, diagnostics=False, **options).table["p_fwer"][0] <= 0.05
    print(f"\npermutations, {design.__name__}: {rejected} of 100")
    assert rejected <= 11


@pytest.mark.parametrize("design", [plain, ancestry, skewed_exposure, small_group, rare_alleles])
def test_no_likelihood_ratio_that_matters_exceeds_its_bound(design):
    rng = np.random.default_rng(21)
    for _ in range(5):
        data, exposure = planted(rng, design, is_measured=False)
        model, sets = (
            ii_scan(data, exposure=exposure, top=1, diagnostics=False).judge.model,
            np.arange(data.n_snps)[:, None],
        )
        assert (model.test(sets).lrt <= np.maximum(model.upper_bounds(sets), 6)).all()
