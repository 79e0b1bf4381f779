"""Results keep their meaning on the way from one command to the next."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm

import episcan
from episcan.data.fingerprint import cohort_fingerprint, is_same_cohort
from episcan.kernels.tables import cell_genotypes

RELEASED = Path(__file__).parents[1] / "io" / "samples" / "release-0.1.0"


def rows_of(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


def renamed(demo, prefix, **names):
    for suffix in ".bed", ".fam":
        shutil.copy(demo.with_suffix(suffix), prefix.with_suffix(suffix))
    lines = [line.split("\t") for line in demo.with_suffix(".bim").read_text().splitlines()]
    prefix.with_suffix(".bim").write_text(
        "".join("\t".join([on, names.get(name, name), *rest]) + "\n" for on, name, *rest in lines)
    )
    return prefix


@pytest.mark.parametrize("unnamed", [{"snp42": ".", "snp43": "."}, {"snp42": "."}])
def test_a_snp_without_an_id_is_followed_up_only_at_its_own_place(cli, demo, tmp_path, unnamed):
    cli("ii-scan", renamed(demo, tmp_path / "first", **unnamed), "--top", 1, "-o", tmp_path / "hits")
    elsewhere = renamed(demo, tmp_path / "second", snp7=".")
    (row,) = rows_of(cli("follow-up", tmp_path / "hits", elsewhere).stdout)
    assert (row["lrt"], row["note"][:13]) == ("NA", "not tested: .")
    in_place = renamed(demo, tmp_path / "third", snp42=".")
    assert rows_of(cli("follow-up", tmp_path / "hits", in_place).stdout)[0]["verdict"] == "interaction"


def test_a_name_with_a_comma(cli, demo, tmp_path):
    data, hits = renamed(demo, tmp_path / "study", snp42="1:42:A:G,T"), tmp_path / "hits"
    cli("dbmpso", data, "--order", 2, "--permutations", 19, "-o", hits)
    assert "2 significant rules" in cli("report", hits, data, "-o", tmp_path / "page").stderr
    refitted = cli("follow-up", "-", data, "--condition", "1:42:A:G,T,snp3", input="snp1 snp9\n")
    assert "Adjusting for 1:42:A:G,T (genotypes), snp3 (genotypes)." in refitted.stderr


def test_a_set_of_four_is_tested_whole(cli, tmp_path):
    rng = np.random.default_rng(0)
    codes, status = rng.integers(3, size=(3000, 4)), rng.integers(2, size=3000)
    np.savetxt(tmp_path / "data", np.c_[codes, status], "%d", header="rs1 rs2 rs3 rs4 status", comments="")
    (row,) = rows_of(cli("follow-up", "-", tmp_path / "data", input="snp1 snp2 snp3 snp4\nrs1 rs2 rs3 rs4\n").stdout)
    terms = cell_genotypes(4)
    design = ((codes[:, None] == terms) | (terms == 0)).all(2) * 1.0
    fits = [sm.GLM(status, design[:, kept], sm.families.Binomial()).fit() for kept in (~terms.all(1), slice(None))]
    assert (row["snp4"], int(row["n"]), int(row["df"])) == ("rs4", 3000, 16)
    assert float(row["lrt"]) == pytest.approx(fits[0].deviance - fits[1].deviance, abs=1e-6)


@pytest.mark.parametrize(("header", "message"), [("snp1 snp2 snp3 snp4 snp5", "up to 4"), ("snp1 snp2 snp4", "a gap")])
def test_snp_columns_are_never_dropped(cli, demo, header, message):
    ids = " ".join(f"snp{10 + at}" for at in range(len(header.split())))
    result = cli("follow-up", "-", demo, input=f"{header} lrt\n{ids} 0\n")
    assert (result.exit_code, message in result.stderr) == (1, True)


def test_the_record_of_an_overwritten_result_is_not_used(cli, demo, tmp_path):
    hits, pair = tmp_path / "hits", tmp_path / "pair"
    pair.write_text("snp1\nsnp2\n")
    cli("ii-scan", demo, "--extract", pair, "-o", hits)
    hits.write_text(cli("ii-scan", demo).stdout)
    for options, tests in ((), "19,900"), (("--tests", 50_000), "50,000"):
        result = cli("follow-up", hits, demo, *options)
        assert f"({tests} tests" in result.stderr and "1 interaction:" in result.stderr and "not used" in result.stderr


@pytest.mark.parametrize("has_record", [True, False])
def test_a_rule_with_an_empty_cell_is_of_its_own_cohort_only(cli, demo, tmp_path, has_record):
    hits = tmp_path / "hits"
    cli("dbmpso", demo, "--as-published", "--order", 7, "--direction", "protection", "--permutations", 0, "-o", hits)
    if not has_record:
        (tmp_path / "hits.json").unlink()
    assert cli("report", hits, demo, "-o", tmp_path / "page").exit_code == 0
    assert "not those behind" in cli("report", hits, demo, "--mind", 0.01, "-o", tmp_path / "page").stderr


def test_the_summary_names_the_threshold_that_an_adjusted_accuracy_is_held_to(cli, demo, tmp_path):
    hits, options = tmp_path / "hits", ("--stat", "mdr", "--permutations", 19, "--top", 2)
    summary = cli("ii-scan", demo, *options, "--covar-name", "sex", "-o", hits).stderr
    joint = rows_of(cli("ii-scan", demo, "--stat", "joint", "--top", 1, "--covar-name", "sex").stdout)
    assert "threshold of joint_g is 40.57 (Bonferroni" in summary and "19 permutations" not in summary
    assert rows_of(hits.read_text())[0]["p_fwer"] == joint[0]["p_fwer"]
    cli("ii-scan", demo, *options, "-o", tmp_path / "plain")
    cli("follow-up", tmp_path / "plain", demo, "--covar-name", "sex", "-o", tmp_path / "refit")
    assert [json.loads((tmp_path / f"{name}.json").read_text())["permutations"] for name in ("hits", "refit")] == [0, 0]


def test_the_python_scan_takes_covariates(cli, demo, tmp_path):
    data, covariates = episcan.read_covariates(episcan.read_dataset(demo), None, "sex")
    episcan.write_table(episcan.ii_scan(data, covariates=covariates, top=5).table, tmp_path / "hits")
    assert (tmp_path / "hits").read_text() == cli("ii-scan", demo, "--covar-name", "sex", "--top", 5).stdout


def test_an_alpha_too_small_for_a_float(cli, demo, tmp_path):
    assert "is 1507 (Bonferroni" in cli("ii-scan", demo, "--alpha", 1e-320, "-o", tmp_path / "hits").stderr
    assert cli("report", tmp_path / "hits", demo, "-o", tmp_path / "page").exit_code == 0
    assert "no p can reach" in cli("gaba", demo, "--alpha", 1e-320).stderr


def test_files_of_others_beside_the_output_are_kept(cli, demo, tmp_path):
    (tmp_path / "hits.ckpt").write_text("my notes")
    assert "no episcan checkpoint" in cli("ii-scan", demo, "--checkpoint-seconds", 0.01, "-o", tmp_path / "hits").stderr
    (tmp_path / "other.json").write_text('{"mine": 1}')
    assert cli("ii-scan", demo, "-o", tmp_path / "other").exit_code == 2
    assert [(tmp_path / name).read_text() for name in ("hits.ckpt", "other.json")] == ["my notes", '{"mine": 1}']


def test_a_cohort_is_known_in_any_order_and_coding(demo):
    data, order = episcan.read_dataset(demo), np.random.default_rng(0).permutation(1000)
    fingerprint, codes = cohort_fingerprint(data), data.genotypes.codes().T
    recoded = np.where(codes == 3, -1, 2 - codes.astype(int))[order]
    assert is_same_cohort(episcan.Dataset.from_arrays(recoded, data.status[order], snp_ids=data.snps.ids), fingerprint)
    assert is_same_cohort(episcan.read_dataset(demo, maf=0.3, chromosomes="1-4"), fingerprint)
    assert is_same_cohort(replace(data, trait=data.trait.select(order)), fingerprint) is False
    assert is_same_cohort(data.select(samples=order > 0), fingerprint) is False
    assert is_same_cohort(data.select([0]), fingerprint) is None


def test_the_results_of_release_0_1_0_open_whole(cli, demo, tmp_path):
    data = episcan.read_dataset(demo)
    scan, refit, search = (
        episcan.read_results(RELEASED / f"{name}.tsv", data) for name in ("scan", "follow-up", "search")
    )
    assert (scan.record.tests, scan.record.permutations, scan.snps[0]) == (19_900, 19, ("snp42", "snp157"))
    assert (refit.record.covariates["names"], refit.source_run["episcan_version"]) == (["sex"], "0.1.0")
    assert (search.record.method, search.snps[0]) == ("dbmpso", ("snp42", "snp157"))
    assert episcan.follow_up(data, scan).record.lrt_threshold == scan.record.lrt_threshold
    assert all("snp42" in episcan.report(data, hits).headline for hits in (scan, refit, search))


def test_a_rule_finds_a_snp_without_an_id_only_at_its_own_place(cli, demo, tmp_path):
    own, rules = renamed(demo, tmp_path / "own", snp42="."), tmp_path / "rules"
    cli("dbmpso", own, "--order", 2, "--permutations", 0, "--rules", rules)
    assert cli("predict", rules, own).exit_code == 0
    assert "lacks '.@" in cli("predict", rules, renamed(demo, tmp_path / "other", snp5=".")).stderr


def test_a_null_of_release_0_1_0_serves_only_a_search_that_has_not_changed(demo):
    data, nulls = episcan.read_dataset(demo), {}
    for name in ("gaba", "dbmpso-published"):
        nulls[name] = episcan.read_null(RELEASED / f"{name}.null.tsv")
    with pytest.raises(episcan.DataError, match="earlier release"):
        episcan.gaba(data, folds=0, null=nulls["gaba"])
    assert episcan.dbmpso(data, as_published=True, null=nulls["dbmpso-published"]).record.permutations == 19
    assert (
        episcan.permute(data, 19, method="dbmpso", as_published=True).maxima.tolist()
        == nulls["dbmpso-published"].maxima.tolist()
    )
