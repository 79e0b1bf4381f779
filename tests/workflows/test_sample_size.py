"""`power` at the threshold of a number of tests, the sample size for a power, and what it says before it starts."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from episcan import Finding, Runner, StudyDesign, UsageError, design_grid, power, simulate_study
from episcan.kernels.tables import cell_genotypes
from episcan.workflows.power.estimator import Estimator
from episcan.workflows.power.sample_size import smallest_size

GENOME = 125 * 10**9
TEXTBOOK = ("--model", "interaction", "--maf", 0.3, "--prevalence", 0.05)


def rows_of(result):
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(result.stdout.splitlines(), delimiter="\t"))


def row_of(design, method="ii-scan", **options):
    (row,) = power(method, [design], runner=Runner(1), **options).table.rows()
    return row


def test_the_size_for_a_genome_wide_scan_follows_from_the_number_of_tests_or_of_snps(cli):
    options = ("power", *TEXTBOOK, "--odds-ratio", 1.5, "--target-power", 0.8)
    result = cli(*options, "--tests", "1.25e11")
    (row,) = rows_of(result)
    assert (int(row["cases"]), row["controls"]) == (pytest.approx(4900, abs=50), row["cases"])
    assert float(row["significant_ci_low"]) < 0.8 < float(row["significant_ci_high"])
    assert [row[name] for name in ("tests", "size_from", "power", "false_positives")] == [
        str(GENOME),
        "noncentral",
        "NA",
        "NA",
    ]
    assert f"needs {int(row['cases']):,} cases" in result.stderr
    assert rows_of(cli(*options, "--snps", 500_000))[0]["cases"] == row["cases"]


def test_the_noncentrality_is_the_deviance_of_the_expected_table():
    design = StudyDesign("interaction", odds_ratio=1.5, maf=0.3, prevalence=0.05, cases=4000, controls=9000)
    effect, row = simulate_study(replace(design, snps=2)).planted[0].effect, row_of(design, tests=GENOME)
    cases = 4000 * effect.shares * effect.penetrances / 0.05
    controls = 9000 * effect.shares * (1 - effect.penetrances) / 0.95
    main_effects = sm.add_constant(np.eye(3)[cell_genotypes(2)][:, :, 1:].reshape(9, 4))
    deviance = sm.GLM(np.column_stack([cases, controls]), main_effects, sm.families.Binomial()).fit().deviance
    assert row["noncentrality"] == pytest.approx(deviance, rel=1e-6)
    # Williams' correction raises the threshold a little.
    assert row["power_expected"] == pytest.approx(stats.ncx2.sf(stats.chi2.isf(4e-13, 4), 4, deviance), abs=0.005)


@pytest.mark.parametrize("tag_r2", [1, 0.7])
def test_a_measurements_power_is_that_of_the_noncentral_f(tag_r2):
    # The model's interaction is the product of the two allele counts, of which each proxy keeps the share r2.
    design = StudyDesign(
        "table", 0.004, 0.5, table=(1, 0.5, 0, 0.5, 0.5, 0.5, 0, 0.5, 1), samples=20_000, tag_r2=tag_r2
    )
    h2, row = 0.004 * tag_r2**2, row_of(design, tests=10**7)
    expected = stats.ncf.sf(stats.f.isf(5e-9, 4, 19_991), 4, 19_991, 20_000 * h2 / (1 - h2))
    assert row["power_expected"] == pytest.approx(expected, abs=0.003)
    assert row["significant_ci_low"] - 0.01 < expected < row["significant_ci_high"] + 0.01


@pytest.mark.parametrize("stat", ["ii", "joint"])
@pytest.mark.parametrize("size", [{"cases": 500, "controls": 900}, {"samples": 2500}])
def test_tables_give_the_power_of_simulated_people(stat, size, monkeypatch):
    h2 = 0.02 if stat == "joint" else 0.05
    design = StudyDesign("mod", h2, tag_r2=0.8, missing=0.1, error=0.03, **size)
    of_tables = row_of(design, stat=stat, tests=1000, replicates=4000)
    monkeypatch.setattr(Estimator, "draws_tables", lambda *_: False)
    of_people = row_of(design, stat=stat, tests=1000, replicates=80)
    assert 0.15 < of_tables["power_significant"] < 0.9
    assert of_tables["power_significant"] == pytest.approx(of_tables["power_expected"], abs=0.025)
    assert of_people["power_significant"] == pytest.approx(of_tables["power_significant"], abs=0.15)


def test_sparse_cells_leave_the_size_to_simulation():
    row = row_of(StudyDesign("interaction", 0.01, 0.05, samples=100), tests=GENOME, target_power=0.8, replicates=4000)
    assert (row["size_from"], math.isnan(row["power_expected"])) == ("simulation", True)
    assert row["power_significant"] == pytest.approx(0.8, abs=0.025)


def test_lists_are_settings_and_the_ratio_of_controls_is_kept(cli, tmp_path):
    lists = ("--odds-ratio", "1.5,2", "--tag-r2", "1,0.8", "--cases", "1,100", "--controls", "4,400")
    options = ("--tests", 1e6, "--target-power", "0.5,0.9", "--plot", tmp_path / "sizes.svg")
    rows = rows_of(cli("power", *TEXTBOOK, *lists, *options))
    cases = np.array([int(row["cases"]) for row in rows]).reshape(2, 2, 2)
    assert [np.sign(np.diff(cases, axis=axis)).mean() for axis in range(3)] == [-1, 1, 1]
    assert [int(row["controls"]) for row in rows] == (4 * cases).ravel().tolist()
    assert all(text in (tmp_path / "sizes.svg").read_text() for text in ("Cases needed", "Odds ratio"))


def test_a_quantitative_trait_gets_samples_and_no_interaction_gets_no_size(cli):
    options = ("--h2", 0.01, "--quantitative", "--tests", 1000, "--target-power", 0.8)
    result = cli("power", "--model", "xor,multiplicative,null", *options)
    found, *others = (row["samples"] for row in rows_of(result))
    assert (int(found), others) == (pytest.approx(3100, abs=200), ["NA", "NA"])
    assert "out of reach" in result.stderr


def test_any_method_gets_its_size_by_simulating_studies():
    def needs_many(trial):
        return Finding([], associations=[(0, 1)] if trial.data.n_cases >= 700 else [])

    designs = design_grid("xor", 0.01, snps=2)
    table = power({"mine": needs_many}, designs, target_power=0.5, replicates=2, runner=Runner(1)).table
    assert table["cases"][0] == pytest.approx(700, rel=0.04)


def test_a_structured_study_and_single_snps_are_judged_at_the_number_of_tests():
    structured = StudyDesign("xor", 0.05, samples=1000, snps=40, ancestries=2, relatives=0.2, polygenic=0.3)
    for design, method in ((structured, "ii-scan"), (StudyDesign("box", 0.05), "mi")):
        powers = [row_of(design, method, tests=tests, replicates=3)["power_significant"] for tests in (10, 1e30)]
        assert powers == [1, 0]


def test_a_polygenic_background_does_not_raise_the_power_of_a_genome_wide_scan():
    # If the scan could predict the background, a tenth of the noise would be left, and every replicate would pass.
    design = StudyDesign("xor", 0.01, samples=3000, snps=20, polygenic=0.9)
    assert row_of(design, tests=GENOME, replicates=3)["power_significant"] == 0


@pytest.mark.parametrize("trait", [{"odds_ratio": 1.5, "cases": 1}, {"h2": 0.005, "samples": 11}])
def test_a_scan_against_an_exposure_has_the_power_that_its_size_was_found_for(trait):
    design = StudyDesign("exposure", tag_r2=0.9, **trait)
    row = row_of(design, tests=100, target_power=0.5, replicates=60)
    assert (row["size_from"], row["power_significant"]) == ("noncentral", pytest.approx(0.5, abs=0.2))


def test_whole_scans_find_an_effect_of_the_exposure_that_single_snps_miss(cli):
    options = ("--model", "exposure", "--h2", 0.1, "--samples", 600, "--snps", 200, "--ancestries", 2, "--fst", 0.2)
    result = cli("power", "--method", "ii-scan,mi", *options, "--replicates", 2, "--threads", 1)
    scan, singles = rows_of(result)
    assert (scan["power"], scan["power_significant"], scan["false_positives"], singles["power"]) == ("1", "1", "0", "0")
    assert "Adjusting" not in result.stderr


@pytest.mark.parametrize("start", [1, 50, 10**6])
def test_the_search_finds_the_smallest_size_or_none(start):
    assert [smallest_size(lambda size: size / 1000, target, start, (11, 900)) for target in (0.001, 0.4365, 0.95)] == [
        11,
        437,
        None,
    ]


@pytest.mark.parametrize(
    ("options", "blank"),
    [
        ("--snps 2", {"power", "power_any", "false_positives"}),
        ("--snps 3", {"power_any"}),
        ("--snps 4", set()),
        ("--snps 20 --ld-block 10", {"power", "power_any", "false_positives"}),
        ("--snps 20 --set1 1 --set2 1", {"power", "power_any", "false_positives"}),
    ],
)
def test_a_share_that_could_not_be_otherwise_is_blank(cli, options, blank):
    result = cli("power", *TEXTBOOK, "--odds-ratio", 1.5, "--alpha", 4e-13, "--replicates", 2, *options.split())
    (row,) = rows_of(result)
    assert {name for name in ("power", "power_any", "false_positives") if row[name] == "NA"} == blank
    assert (row["power_significant"], "give --tests" in result.stderr) == ("0", True)


def test_the_time_is_stated_first_and_weeks_need_force(cli, monkeypatch):
    def stop(*_):
        raise UsageError("Started.")

    monkeypatch.setattr(Estimator, "estimate", stop)
    options = ("power", "--model", "xor", "--threads", 1, "--snps")
    assert all(
        text in cli(*options, 100_000).stderr for text in ("Expected time: about", "on 1 thread", "--tests", "Started")
    )
    refused = cli(*options, 2_000_000)
    assert (refused.exit_code, "days" in refused.stderr, "Started" in refused.stderr) == (2, True, False)
    assert "Started" in cli(*options, 2_000_000, "--force").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tests 2.5", "whole number"),
        ("--tests 10 --method gearm", "gearm has no threshold"),
        ("--tests 10 --stat mdr", "no threshold"),
        ("--tests 10 --permutations 99", "Bonferroni"),
        ("--tests 10 --set1 5", "both set the number"),
        ("--tests 10 --ld-block 5", "--tag-r2"),
        ("--tests 10 --order 3", "--order 2"),
        ("--tests 10 --cases 9000000", "16,000,000"),
        ("--target-power 80", "--target-power"),
        ("--target-power 0.8 --method gearm --permutations 0", "needs a threshold"),
    ],
)
def test_what_cannot_be_answered_is_refused(cli, options, message):
    result = cli("power", "--model", "xor", "--snps", 10, "--replicates", 1, *options.split())
    assert (result.exit_code, message in result.stderr, result.stdout) == (2, True, "")
