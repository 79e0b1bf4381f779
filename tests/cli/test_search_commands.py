import csv
import dataclasses
import importlib
import json

import pytest

from episcan.methods.registry import SEARCHES

COLUMNS = "rule snps order predicts fitness cases controls sensitivity specificity chi2 odds_ratio ci_low ci_high"
QUICK = {"gearm": ["--generations", 5, "--folds", 2], "dbmpso": ["--order", 2, "--beam", 300], "gaba": ["--folds", 2]}


def rows(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


@pytest.fixture(scope="module")
def study(cli, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("searches") / "study"
    cli("simulate", "-o", prefix, "--model", "box", "--h2", 0.3, "--maf", 0.3, "--snps", 12, "--missing", 0.02)
    return prefix


@pytest.mark.parametrize("method", QUICK)
def test_search_then_predict(cli, study, tmp_path, method):
    out, rules, tests = tmp_path / "out.tsv", tmp_path / "rules", tmp_path / "tests.tsv"
    search = cli(method, study, *QUICK[method], "--permutations", 19, "--rules", rules, "-o", out)
    found, truth = rows(out.read_text()), rows(study.with_suffix(".truth.tsv").read_text())[0]
    assert {*COLUMNS.split(), "p_nominal"} <= found[0].keys() and ("cv_accuracy" in found[0]) == (method != "dbmpso")
    assert set(found[0]["snps"].split(",")) == set(truth["snps"].split(",")) and found[0]["p_search"] == "0.05"
    assert "Significant at 0.05" in search.stderr and ("complement" in search.stderr) == (method == "gaba")
    assert json.loads((tmp_path / "out.tsv.json").read_text())["method"] == method
    predicted = rows(cli("predict", rules, study, "--confusion", tests).stdout)
    assert {row["rule1"] for row in predicted} == {"case", "control", "NA"}
    for row, test in zip(found, rows(tests.read_text()), strict=True):
        assert all(row[name] == test[name] for name in ("rule", "n", "sensitivity", "specificity", "chi2", "ci_low"))


def test_signals(cli, study, tmp_path):
    cli("gearm", study, *QUICK["gearm"], "--as-published", "--permutations", 0, "--signals", tmp_path / "signals")
    signals = rows((tmp_path / "signals").read_text())
    weights = [float(row["appearance_weight"]) for row in signals]
    assert list(signals[0]) == ["snp", "equal_weight", "appearance_weight"] and len(signals) == 12
    assert weights == sorted(weights, reverse=True) and sum(weights) == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize("method", QUICK)
def test_options_have_the_defaults_of_the_python_call(method):
    command = importlib.import_module(f"episcan.cli.{method}").command
    context = command.make_context(method, ["data"])
    given = {field.name: context.params[field.name] for field in dataclasses.fields(SEARCHES[method])}
    assert SEARCHES[method](**{name: value for name, value in given.items() if value is not None}) == SEARCHES[method]()


@pytest.mark.parametrize(
    "arguments",
    [["--order", "4-2"], ["--order", "0"], ["--permutations", 5], ["--particles", 0], ["--rules", "x", "-o", "x"]],
)
def test_bad_usage(cli, study, arguments):
    assert cli("dbmpso", study, *arguments).exit_code == 2


def test_predict_needs_no_phenotype_and_no_variation(cli, tmp_path):
    (tmp_path / "new.csv").write_text("id,rs2,rs1\np1,CC,AG\np2,CC,NA\np3,CC,GG\n")
    result = cli("predict", "-", tmp_path / "new.csv", input="if rs1 = GA and rs2 != TT then case")
    assert [(row["iid"], row["status"], row["rule1"]) for row in rows(result.stdout)] == [
        ("p1", "NA", "case"),
        ("p2", "NA", "NA"),
        ("p3", "NA", "control"),
    ]


def test_a_malformed_rule_file_is_bad_data(cli, study, tmp_path):
    (tmp_path / "rules").write_text("episcan rules format 1\n\nIF snp1 = THEN case\n")
    result = cli("predict", tmp_path / "rules", study)
    assert result.exit_code == 1 and "line 3" in result.stderr and not result.stdout


def test_a_result_goes_to_follow_up_and_to_the_report_as_it_is(cli, study, tmp_path):
    out, (truth,) = tmp_path / "out.tsv", rows(study.with_suffix(".truth.tsv").read_text())
    cli("gearm", study, *QUICK["gearm"], "--permutations", 19, "-o", out)
    best = rows(out.read_text())[0]
    assert list(best)[-5:] == ["cv_accuracy", "p_interaction", "verdict", "interaction_snps", "explained_by"]
    refit = rows(cli("follow-up", out, study).stdout)[0]
    assert {refit["snp1"], refit["snp2"]} == set(truth["snps"].split(","))
    assert (refit["p"], refit["verdict"]) == (best["p_interaction"], "interaction")
    assert "is the cohort that" in cli("follow-up", out, study, "--replication").stderr
    assert "Rule 1 holds an interaction" in cli("report", out, study, "-o", tmp_path / "page").stderr


def test_covariates_in_a_search_its_null_and_predict(cli, study, tmp_path):
    samples = [line.split() for line in study.with_suffix(".fam").read_text().splitlines()]
    covar, null, rules = tmp_path / "covar", tmp_path / "null", tmp_path / "rules"
    covar.write_text("FID IID site\n" + "".join(f"{f} {i} {'NS'[row % 2]}\n" for row, (f, i, *_) in enumerate(samples)))
    permute = ["permute", study, "--method", "dbmpso", "-n", 19, "--order", 2, "--covar", covar, "-o", null]
    search = ["dbmpso", study, "--order", 2, "--null", null, "--rules", rules]
    cli(*permute)
    assert "no credit for predicting the covariates" in cli(*search, "--covar", covar).stderr
    assert cli(*search).exit_code == 1
    cli(*permute, "--within", "site")
    assert cli(*search).exit_code == 0
    lines = (f"{f} {i} {status} {'NS'[row % 2]}\n" for row, (f, i, *_, status) in enumerate(samples))
    (tmp_path / "pheno").write_text("FID IID status site\n" + "".join(lines))
    phenotype = ["--pheno", tmp_path / "pheno", "--pheno-name", "status"]
    predicted = cli("predict", rules, study, *phenotype, "--by", "site", "--confusion", tmp_path / "tests")
    assert "This is the cohort that chose the rules" in predicted.stderr
    assert [row["group"] for row in rows((tmp_path / "tests").read_text())][:3] == ["(all)", "N", "S"]
    assert "has no column 'site'" in cli("predict", rules, study, "--by", "site").stderr
