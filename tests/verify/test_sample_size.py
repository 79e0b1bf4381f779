"""The sample sizes of `power` hold in simulated tables at a genome-wide threshold, and in whole scans."""

import math
from dataclasses import replace

import pytest

from episcan import StudyDesign, power

DESIGNS = {
    "interaction": StudyDesign("interaction", odds_ratio=1.5, maf=0.3, prevalence=0.05),
    "interaction-rare": StudyDesign("interaction", odds_ratio=3, maf=0.1),
    "threshold-proxies": StudyDesign("threshold", odds_ratio=2, maf=0.2, tag_r2=0.8, missing=0.05, error=0.01),
    "xor": StudyDesign("xor", 0.01, cases=1, controls=4),
    "box": StudyDesign("box", 0.05),
    "mod": StudyDesign("mod", 0.02),
    "velez": StudyDesign("velez", 0.01),
    "pure": StudyDesign("pure", 0.02),
    "measured-interaction": StudyDesign("interaction", 0.02, 0.3, samples=100),
    "measured-xor": StudyDesign("xor", 0.01, samples=100),
    "measured-box-proxies": StudyDesign("box", 0.05, tag_r2=0.8, samples=100),
}
TARGET, SNPS = 0.8, 100


def assert_near_target(share, replicates):
    assert share == pytest.approx(TARGET, abs=3 * math.sqrt(TARGET * (1 - TARGET) / replicates))


@pytest.mark.parametrize("name", DESIGNS)
def test_tables_confirm_the_size_for_a_genome(name):
    (row,) = power("ii-scan", [DESIGNS[name]], tests=1.25e11, target_power=TARGET).table.rows()
    shown = ("cases", "samples", "size_from", "power_significant", "significant_ci_low", "significant_ci_high")
    print(name, *(row[column] for column in shown if column in row))
    assert_near_target(row["power_significant"], row["replicates"])


@pytest.mark.parametrize(
    "name", ["interaction", "interaction-rare", "xor", "box", "velez", "measured-interaction", "measured-xor"]
)
def test_whole_scans_with_every_check_confirm_the_size(name):
    (sized,) = power("ii-scan", [replace(DESIGNS[name], snps=SNPS)], target_power=TARGET).designs
    (row,) = power("ii-scan", [sized], replicates=400).table.rows()
    print(
        name,
        sized.n_samples,
        *(row[column] for column in ("power_significant", "significant_ci_low", "significant_ci_high")),
    )
    assert_near_target(row["power_significant"], row["replicates"])


@pytest.mark.parametrize("exposure", ["binary", "continuous"])
@pytest.mark.parametrize("trait", [{"odds_ratio": 1.3}, {"h2": 0.005, "samples": 100}], ids=["status", "measured"])
def test_simulated_people_confirm_the_size_for_an_exposure(trait, exposure):
    design = StudyDesign("exposure", maf=0.3, exposure=exposure, **trait)
    result = power("ii-scan", [design], tests=10**6, target_power=TARGET, replicates=400)
    print(*result.summary())
    assert_near_target(result.table["power_significant"][0], 400)
