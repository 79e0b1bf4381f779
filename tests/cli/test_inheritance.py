"""`follow-up` and `report` take their options from the record, and samples are chosen by a column's value."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import episcan
from tests.reference.follow_up import draw_status, rows_of, write_fileset

TRAIT = ("--pheno", "traits.csv", "--pheno-name", "disease", "--case", "ill")
FILTERS = ("--keep-if", "site!=west", "--maf", "0.05")
COVARIATES = ("--covar", "covar.csv", "--covar-name", "age", "--pcs", "1")
SIZE = 600


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A study in the working folder. Its .fam holds a trait of noise, which forgetting --pheno would analyse."""
    rng = np.random.default_rng(2)
    codes = rng.binomial(2, 0.45, (10, SIZE)).astype(np.uint8)
    write_fileset(tmp_path / "study", codes, rng.random(SIZE) < 0.5)
    status = draw_status(rng, 2.0 * ((codes[0] + codes[1]) % 2) - 1)
    table = pd.DataFrame({"IID": [f"s{k}" for k in range(SIZE)], "disease": np.where(status, "ill", "well")})
    table["height"], table["age"] = rng.normal(170, 8, SIZE), rng.integers(20, 80, SIZE)
    table["site"] = rng.choice(["North", "south", "west", "NA"], SIZE, p=[0.45, 0.35, 0.15, 0.05])
    table[["IID", "disease", "height"]].to_csv(tmp_path / "traits.csv", index=False)
    table[["IID", "age", "site"]].to_csv(tmp_path / "covar.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return table


@pytest.fixture
def scanned(cli, table):
    assert cli("ii-scan", "study", *TRAIT, *FILTERS, *COVARIATES, "--top", 3, "-o", "hits.tsv").exit_code == 0


def inherited(run):
    assert run.exit_code == 0, run.stderr
    lines = [line for line in run.stderr.splitlines() if line.startswith("Inherited from")]
    return "".join(lines).partition(": ")[2]


def test_a_chain_of_commands_needs_the_options_once(cli, scanned, tmp_path):
    typed = cli("follow-up", "hits.tsv", "study", *TRAIT, *FILTERS, *COVARIATES)
    first = cli("follow-up", "hits.tsv", "study", "-o", "first.tsv")
    assert (inherited(typed), inherited(first)) == (
        "",
        " ".join(TRAIT + FILTERS + COVARIATES).replace("site!=west", "'site!=west'"),
    )
    assert "arning" not in first.stderr
    assert (tmp_path / "first.tsv").read_text() == typed.stdout == cli("follow-up", "first.tsv", "study").stdout
    assert "traits.csv" in json.loads((tmp_path / "first.tsv.json").read_text())["input_checksums"]
    assert "rs0 \u00d7 rs1" in cli("report", "first.tsv", "study", "-o", "page.html").stderr


def test_given_options_win(cli, scanned):
    other = inherited(cli("follow-up", "hits.tsv", "study", "--pheno-name", "height", "--pcs", 0, "--maf", 0.1))
    assert other == "--pheno traits.csv --keep-if 'site!=west' --covar covar.csv --covar-name age"
    assert "--case ill" in inherited(cli("follow-up", "hits.tsv", "study", "--pheno", "./traits.csv"))
    alone = cli("follow-up", "hits.tsv", "study", "--no-inherit")
    assert (inherited(alone), "are not those behind" in alone.stderr) == ("", True)


def test_covariates_that_were_listed_by_column_are_inherited_or_replaced(cli, table):
    cli("ii-scan", "study", *TRAIT, "--covar", "height", "--top", 1, "-o", "hits.tsv")
    assert inherited(cli("follow-up", "hits.tsv", "study")).endswith("--covar height")
    assert inherited(cli("follow-up", "hits.tsv", "study", "--covar-name", "height")) == " ".join(TRAIT)


def test_only_the_records_cohort_inherits(cli, scanned, tmp_path):
    data = episcan.read_dataset("study")
    codes = data.genotypes.codes(range(10))
    write_fileset(tmp_path / "recoded", 2 - codes, data.status)
    write_fileset(tmp_path / "other", codes[:, ::-1], data.status)
    assert "--pheno traits.csv" in inherited(cli("follow-up", "hits.tsv", "recoded"))
    for options in (), ("--replication",):
        run = cli("follow-up", "hits.tsv", "other", *options)
        assert (inherited(run), rows_of(run.stdout)[0]["n"]) == ("", str(SIZE))
    west = cli(
        "follow-up",
        "hits.tsv",
        "study",
        *TRAIT,
        "--replication",
        "--covar",
        "covar.csv",
        "--covar-name",
        "age",
        "--keep-if",
        "site=west",
    )
    assert (inherited(west), "ancestry" in west.stderr) == ("", False)


def test_files_are_found_from_elsewhere_and_must_be_unchanged(cli, scanned, table, tmp_path, monkeypatch):
    expected = cli("follow-up", "hits.tsv", "study").stdout
    assert cli("follow-up", "hits.tsv", "study", "-o", "covar.csv").exit_code == 2
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    shutil.copy("../covar.csv", "traits.csv")
    assert cli("follow-up", "../hits.tsv", "../study").stdout == expected
    monkeypatch.chdir(tmp_path)
    table.to_csv("traits.csv", index=False)
    refused = cli("follow-up", "hits.tsv", "study")
    assert (refused.exit_code, "traits.csv, the results' --pheno, has changed" in refused.stderr) == (1, True)
    assert cli("follow-up", "hits.tsv", "study", "--pheno", "traits.csv").stdout == expected


def test_python_inherits_the_covariates_of_the_same_dataset(table):
    data = episcan.read_dataset("study", pheno="traits.csv", pheno_name="disease", case="ill")
    scan = episcan.ii_scan(data, covariates={"age": table["age"]}, condition="rs5", top=2)
    again = episcan.follow_up(data, episcan.follow_up(data, scan))
    assert again.table["lrt"].tolist() == scan.table["lrt"].tolist()
    assert episcan.follow_up(data, scan, covariates={}).record.covariates["names"] == ["rs5 (genotypes)"]
    assert not episcan.follow_up(data.select(samples=np.arange(SIZE) > 9), scan).record.covariates


@pytest.mark.parametrize("command", ["merge", "dbmpso", "exposure"])
def test_every_kind_of_result_passes_its_options_on(cli, table, command):
    if command == "merge":
        cli("ii-scan", "study", *TRAIT, "--shard", "1/1", "-o", "part")
    words = {
        "merge": ("merge", "part"),
        "dbmpso": ("dbmpso", "study", *TRAIT, "--permutations", 0, "--order", 2),
        "exposure": ("ii-scan", "study", *TRAIT, "--covar", "covar.csv", "--exposure", "age"),
    }
    assert cli(*words[command], "-o", "hits.tsv").exit_code == 0
    run = cli("follow-up", "hits.tsv", "study")
    assert inherited(run).startswith(" ".join(TRAIT)) and "arning" not in run.stderr


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        ({"keep_if": "site=north, SOUTH"}, "site in ['North', 'south']"),
        ({"keep_if": "site != west"}, "site in ['North', 'south']"),
        ({"remove_if": "site==west"}, "site != 'west'"),
        ({"keep_if": ["age>=40", "height<180"], "remove_if": "AGE=50.0"}, "age >= 40 and height < 180 and age != 50"),
    ],
)
def test_samples_are_chosen_by_value(table, conditions, query):
    data = episcan.read_dataset("study", pheno="traits.csv", pheno_name="height", covar="covar.csv", **conditions)
    assert data.samples.ids.tolist() == table.query(query)["IID"].tolist()
    assert sum(data.origin.dropped_samples.values()) == SIZE - data.n_samples


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("age", "needs quotes"),
        ("age>old", "Cannot read"),
        ("town=a", "no column 'town'"),
        ("site=nort", "'North', 'south', 'west'"),
        ("site>1", "needs plain numbers"),
        ("age>200", "600 left out by --keep-if age>200"),
    ],
)
def test_a_bad_condition_is_explained(cli, table, condition, message):
    run = cli("ii-scan", "study", "--covar", "covar.csv", "--keep-if", condition)
    assert run.exit_code and message in run.stderr
