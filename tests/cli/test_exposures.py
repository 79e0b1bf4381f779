"""An exposure from the command line: the scan, its permutations, `info`, `follow-up` and `report`."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import episcan
from episcan import Dataset, Runner
from tests.reference.exposures import PLANTED, genotypes_of, study_of

HOSTILE = "<b>heavy&"


def write_cohort(folder, seed, sign=1):
    """A table with a status and a height, in which one SNP acts with the dose; and a file of covariates."""
    rng = np.random.default_rng(seed)
    calls, _ = genotypes_of(rng, 900, 25, missing=0.01)
    dose, age = rng.normal(size=(2, 900))
    predictor = sign * (calls[:, 0].clip(0) - 0.8) * dose + age / 3
    ids = [f"s{seed}_{number}" for number in range(900)]
    snps = {f"snp{k + 1}": np.array(["AA", "AC", "CC", "NA"])[calls[:, k]] for k in range(25)}
    traits = {"status": (rng.logistic(size=900) < predictor) * 1, "height": predictor + rng.normal(size=900)}
    smoking = np.array(["never", "light", HOSTILE])[np.searchsorted([-0.4, 0.4], dose)]
    folder.mkdir()
    pd.DataFrame({"IID": ids, **snps}).to_csv(folder / "study.csv", index=False)
    pd.DataFrame({"IID": ids, **traits, "smoking": smoking}).to_csv(folder / "traits.csv", index=False)
    dose[:9] = np.nan
    pd.DataFrame({"IID": ids, "age": age, "dose": dose}).to_csv(folder / "covar.csv", index=False, na_rep="NA")
    return folder


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("exposures") / "first", 1)


def arguments(folder, trait, exposure):
    covariates = ("--covar", folder / "covar.csv", *(("--covar-name", "age") if exposure == "smoking" else ()))
    return folder / "study.csv", "--pheno", folder / "traits.csv", "--pheno-name", trait, *covariates, "--threads", 1


def table(run):
    assert run.exit_code == 0, run.stderr
    return pd.read_csv(io.StringIO(run.stdout), sep="\t")


@pytest.mark.parametrize(("trait", "exposure"), [("status", "smoking"), ("height", "dose")])
def test_from_permutations_to_a_report(cli, cohort, tmp_path, trait, exposure):
    study, null, hits, cells = arguments(cohort, trait, exposure), *(tmp_path / f"{name}.tsv" for name in "nhc")
    assert cli("permute", *study, "--exposure", exposure, "-n", 19, "-o", null).exit_code == 0
    scan = cli("ii-scan", *study, "--exposure", exposure, "--null", null, "-o", hits)
    assert f"1 interaction: {PLANTED} x {exposure} (p" in scan.stderr
    scanned, record = pd.read_csv(hits, sep="\t"), json.loads((tmp_path / "h.tsv.json").read_text())
    assert (record["exposure"]["name"], record["permutations"], record["tests"]) == (exposure, 19, 25)
    assert scanned["df"].tolist() == [2 if exposure == "smoking" else 1] * 25

    refit = cli("follow-up", hits, *study, "--cells", cells, "--network", tmp_path / "edges.sif")
    assert "arning" not in refit.stderr
    shared = ["snp1", "exposure", "n", "lrt", "p", "verdict", "beta", "se", "pattern"]
    pd.testing.assert_frame_equal(table(refit)[shared], scanned[shared])
    assert len(json.loads(table(refit)["covariance"][0])) == (3 if exposure == "smoking" else 1)
    own = pd.read_csv(cells, sep="\t").query("snp1 == @PLANTED")
    assert own.groupby("exposure").size().tolist() == [3, 3, 3]
    assert own.filter(["samples", "cases", "controls"]).to_numpy().sum() == scanned["n"][0]
    assert set((tmp_path / "edges.sif").read_text().split()) == {PLANTED, "exposure", exposure}

    page = tmp_path / "report.html"
    made = cli("report", hits, *study[:7], "-o", page)
    assert f"One interaction among 25 SNPs: {PLANTED} \u00d7 {exposure}" in made.stderr
    assert "by genotype and exposure" in page.read_text()
    assert HOSTILE not in page.read_text()


def test_redirected_results_still_name_their_exposure(cli, cohort, tmp_path):
    study, hits, page = arguments(cohort, "status", "dose"), tmp_path / "hits.tsv", tmp_path / "report.html"
    hits.write_text((scan := cli("ii-scan", *study, "--exposure", "DOSE", "--top", 3)).stdout)
    assert table(cli("follow-up", hits, *study))["lrt"].tolist() == table(scan)["lrt"].tolist()
    assert "no column 'dose'" in cli("follow-up", hits, *study[:5]).stderr
    assert "not drawn by genotype and exposure" in cli("report", hits, *study[:5], "-o", page).stderr
    assert "allele count \u00d7 dose" in page.read_text()
    (tmp_path / "list.txt").write_text(f"{PLANTED}\n")
    listed = cli("follow-up", tmp_path / "list.txt", *study, "--exposure", "dose", "-o", tmp_path / "listed.tsv")
    assert f"1 interaction: {PLANTED} x dose" in listed.stderr
    assert "meta joins only interactions among SNPs" in cli("meta", tmp_path / "listed.tsv", hits).stderr


@pytest.mark.parametrize(("exposure", "sign"), [("dose", 1), ("dose", -1), ("smoking", 1), ("smoking", -1)])
def test_only_the_same_direction_replicates(cli, cohort, tmp_path, exposure, sign):
    hits, other = tmp_path / "hits.tsv", write_cohort(tmp_path / "second", 2, sign)
    cli("ii-scan", *arguments(cohort, "status", exposure), "--exposure", exposure, "--top", 2, "-o", hits)
    rows = table(cli("follow-up", hits, *arguments(other, "status", exposure), "--replication"))
    assert rows["verdict"][0] == "interaction"
    assert rows["replicated"].tolist() == [sign > 0, False]


def test_replication_restates_the_effect_for_the_discovery_s_allele():
    def cohort_of(seed, alleles):
        rng = np.random.default_rng(seed)
        calls, dose = genotypes_of(rng, 600, 5)[0], rng.normal(size=600)
        values = study_of(rng, calls, calls[:, 0] * dose, True).trait.values
        data = Dataset.from_arrays(calls if alleles == "AC" else 2 - calls, values)
        counted, other = (np.full(5, allele, object) for allele in alleles)
        return replace(data, snps=replace(data.snps, counted_alleles=counted, other_alleles=other)), dose

    (first, dose), (second, other_dose) = cohort_of(1, "AC"), cohort_of(2, "CA")
    found = episcan.ii_scan(first, exposure=dose, top=1, runner=Runner(1))
    row = next(episcan.follow_up(second, found, exposure=other_dose, replication=True).table.rows())
    assert (row["allele1"], row["direction"], row["replicated"]) == ("A", "same", True)
    assert row["ci_low"] < row["beta"] == pytest.approx(json.loads(row["estimates"])[0]) == pytest.approx(1, abs=0.2)


def test_info_counts_one_test_a_snp(cli, cohort):
    (row,) = table(cli("info", *arguments(cohort, "height", "smoking"), "--exposure", "smoking")).itertuples()
    assert (row.tests, row.threshold) == (25, pytest.approx(-2 * np.log(0.05 / 25), abs=1e-3))


def test_a_search_takes_no_exposure(cli, cohort):
    refused = cli("permute", *arguments(cohort, "status", "dose"), "--exposure", "dose", "--method", "gaba")
    assert (refused.exit_code, "takes no --exposure" in refused.stderr) == (2, True)
