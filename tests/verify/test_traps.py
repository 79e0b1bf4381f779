"""False calls in studies that are made to fool the scan, and the findings that the checks cost. Run with -s."""

import numpy as np
import pytest
from scipy import stats

import episcan
from episcan.data.trait import CaseControl
from tests.reference import traps

STUDIES = 100
ONE_THREAD = episcan.Runner(threads=1)


def verdicts(data, **options):
    result = episcan.ii_scan(data, least_rows=1, diagnostics=False, runner=ONE_THREAD, **options)
    return dict(zip(map(tuple, result.sets.tolist()), result.table.rows(), strict=True))


def share_kept(outcomes):
    """Of the real sets whose `lrt` passes, those that the checks leave as interactions."""
    checked = [row["verdict"] == "interaction" for row in outcomes if row and not np.isnan(row["lrt_adjusted"])]
    return sum(checked), len(checked)


def holds_its_level(false_calls):
    return stats.binomtest(false_calls, STUDIES, 0.05, "greater").pvalue > 0.025


@pytest.mark.parametrize("name", traps.TRAPS)
def test_a_trap(name):
    false_calls, planted = 0, []
    for seed in range(STUDIES):
        data, options, (real,) = traps.study_of(name, seed, plant=True)
        rows = verdicts(data, **options | {"seed": seed})
        planted.append(rows.pop(real, None))
        if "permutations" in options:
            # An association of the planted pair is real, so the level is measured without it.
            rows = verdicts(traps.study_of(name, seed)[0], **options | {"seed": seed})
        false_calls += any(row["verdict"] in ("interaction", "associated") for row in rows.values())
    kept, passing = share_kept(planted)
    print(f"\n{name}: a false call in {false_calls} of {STUDIES}; {kept} of {passing} planted sets kept")
    assert holds_its_level(false_calls) and kept >= 0.95 * passing > 0


@pytest.mark.parametrize("name", traps.FINDINGS)
def test_real_findings(name):
    outcomes = []
    for seed in range(STUDIES):
        data, _, real = traps.study_of(name, seed)
        outcomes += map(verdicts(data).get, real)
    kept, passing = share_kept(outcomes)
    print(f"\n{name}: {kept} of {passing} passing sets kept, of {len(outcomes)} real ones")
    assert kept >= 0.9 * passing > 0


@pytest.mark.parametrize(("path", "effect"), [("asthma/asthma.csv", 1.2), ("crosses/bay_sha", 2.4)])
def test_a_pair_planted_on_real_genotypes(shared_data, path, effect):
    data, outcomes = episcan.read_dataset(shared_data / path, require_phenotype=False), []
    codes, common = data.genotypes.codes(), np.flatnonzero(data.genotypes.codes().std(1) > 0.6)
    for seed in range(STUDIES):
        rng, pair = np.random.default_rng(seed), (0, 0)
        while (
            abs(np.corrcoef(codes[list(pair)])[0, 1]) > 0.1 or len(set(data.snps.chromosomes[list(pair)]) - {""}) == 1
        ):
            pair = tuple(np.sort(rng.choice(common, 2, replace=False)).tolist())
        logit = effect * (((codes[pair[0]] > 0) ^ (codes[pair[1]] > 0)) - 0.5)
        trait = CaseControl((logit > rng.logistic(size=data.n_samples)).astype(np.int8))
        outcomes.append(verdicts(episcan.Dataset(data.genotypes, data.snps, data.samples, trait)).get(pair))
    kept, passing = share_kept(outcomes)
    print(f"\n{path}: {kept} of {passing} passing pairs kept")
    assert kept >= 0.9 * passing > 0


def test_a_search_with_uneven_calls():
    options = {"order": 2, "permutations": 39, "particles": 10, "iterations": 5, "runner": ONE_THREAD}
    studies = (traps.study_of("uneven-calls", seed)[0] for seed in range(STUDIES))
    false_calls = sum(episcan.dbmpso(data, seed=seed, **options).significant.any() for seed, data in enumerate(studies))
    print(f"\ndbmpso with uneven calls: a false call in {false_calls} of {STUDIES}")
    assert holds_its_level(int(false_calls))
