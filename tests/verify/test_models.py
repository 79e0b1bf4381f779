"""On large samples every model has what was asked for, and the negative controls are not called interactions."""

import itertools

import numpy as np
import pytest
from scipy import stats

from episcan import StudyDesign, power, simulate_study

PREVALENCE, PEOPLE = 0.2, 1_000_000
TABLE = (0.1, 0.1, 0.1, 0.1, 0.2, 0.3, 0.1, 0.3, 0.6)
MODELS = {
    **{name: {} for name in ("xor", "box", "mod", "multiplicative", "interaction", "threshold")},
    **{name: {} for name in ("pure:2", "pure:3", "pure:4", "velez:41", "boolean:1")},
    "hybrid": {"h2": 0.01},
    "velez": {"h2": 0.01},
    "boolean": {"rule": "A dominant AND B dominant OR C recessive"},
    "table": {"table": TABLE},
}


def population_tables(model, **options):
    """Counts [genotype..., status] of each effect, with cases in the share that makes the study a population."""
    cases = round(PREVALENCE * PEOPLE)
    design = StudyDesign(
        model, maf=0.4, prevalence=PREVALENCE, snps=12, cases=cases, controls=PEOPLE - cases, **options
    )
    study = simulate_study(design)
    for planted in study.planted:
        shape = (3,) * len(planted.snps) + (2,)
        cells = np.ravel_multi_index((*study.dataset().genotypes.codes(list(planted.snps)), study.status), shape)
        yield np.bincount(cells, minlength=np.prod(shape)).reshape(shape)


@pytest.mark.parametrize("model", MODELS)
def test_a_population_has_the_heritability_prevalence_and_maf(model):
    options = {"h2": 0.05} | MODELS[model]
    for counts in population_tables(model, **options):
        # For a binary trait, the heritability is Pearson's chi-square over the sample size.
        test = stats.chi2_contingency(counts.reshape(-1, 2), correction=False)
        assert (test.statistic - test.dof) / PEOPLE == pytest.approx(options["h2"], rel=0.06)
        # The mixture is in equilibrium at this MAF only if the cases' share is the model's true prevalence.
        expected = np.ones(())
        for _ in range(counts.ndim - 1):
            expected = np.multiply.outer(expected, [0.36, 0.48, 0.16])
        assert stats.chisquare(counts.sum(-1).ravel(), PEOPLE * expected.ravel()).pvalue > 1e-4


@pytest.mark.parametrize("model", ["xor", "pure:2", "pure:3", "pure:4", "velez:41"])
def test_no_smaller_set_of_a_pure_models_snps_is_associated(model):
    (counts,) = population_tables(model, h2=0.05)
    order = counts.ndim - 1
    for size in range(1, order):
        for dropped in itertools.combinations(range(order), size):
            assert stats.chi2_contingency(counts.sum(dropped).reshape(-1, 2)).pvalue > 1e-4


@pytest.mark.parametrize(
    "design",
    [
        StudyDesign("null", snps=100, cases=125),
        StudyDesign("null", snps=200, cases=1000, missing=0.05, ld_block=10),
        StudyDesign("multiplicative", h2=0.02, snps=100, cases=200),
        StudyDesign("multiplicative", odds_ratio=3, prevalence=0.5, maf=0.3, snps=100, cases=1000),
        StudyDesign("multiplicative", odds_ratio=5, prevalence=0.01, maf=0.2, snps=100, cases=2000),
        StudyDesign("multiplicative", odds_ratio=3, prevalence=0.5, maf=0.3, snps=2, cases=1000),
    ],
    ids=["null", "null-ld-missing", "weak", "odds-3", "odds-5-rare", "odds-3-pair-alone"],
)
def test_negative_controls_are_called_interactions_in_at_most_five_percent(design):
    replicates = 1000
    (share,) = power(["ii-scan"], [design], replicates=replicates).table["false_positives"]
    print(f"false positives: {share:.1%}")
    assert stats.binomtest(round(share * replicates), replicates, 0.05, alternative="greater").pvalue > 0.01
