import json
import shutil

import numpy as np
import pytest

import episcan
from tests.reference import follow_up as reference
from tests.reference.follow_up import draw_status, rows_of, structured_study, write_fileset

SCAN_COLUMNS = ("snp1", "snp2", "n", "lrt", "df", "p", "log10p", "verdict", "explained_by")


def rows(result):
    assert result.exit_code == 0, result.stderr
    return rows_of(result.stdout)


def verdicts(result):
    return {row["snp1"] + row["snp2"]: row["verdict"] for row in rows(result)}


def columns(table, names=SCAN_COLUMNS):
    return [[row[name] for name in names if name in row] for row in table]


@pytest.fixture(scope="module")
def phantom(tmp_path_factory):
    """rs0 and rs1 together tag the causal rs2; rs4 x rs5 interact, and rs8 and rs9 are their proxies."""
    rng = np.random.default_rng(3)
    codes = rng.binomial(2, 0.45, (12, 1500)).astype(np.uint8)
    codes[2] = np.where(rng.random(1500) < 0.9, (codes[0] + codes[1]) % 2 * 2, codes[2])
    codes[8:10] = np.where(rng.random((2, 1500)) < 0.9, codes[4:6], codes[8:10])
    status = draw_status(rng, 0.8 * codes[2] + 1.2 * ((codes[4] + codes[5]) % 2) - 1.4)
    return write_fileset(tmp_path_factory.mktemp("phantom") / "study", codes, status)


def test_structure_is_never_called_and_a_planted_pair_survives(cli, structured):
    plain = verdicts(cli("follow-up", structured.hits, structured.prefix))
    assert (plain["rs0rs1"], plain["rs2rs3"]) == ("phantom", "interaction")
    for adjustment in (("--covar", structured.covar), ("--pcs", 3)):
        adjusted = verdicts(cli("follow-up", structured.hits, structured.prefix, *adjustment))
        assert (adjusted["rs0rs1"], adjusted["rs2rs3"]) == ("not-significant", "interaction")


@pytest.mark.parametrize(
    "options", [(), ("--order", 1), ("--stat", "joint"), ("--stat", "mdr"), ("--permutations", 19)]
)
def test_the_scan_with_covariates_is_the_follow_up_with_them(cli, structured, tmp_path, options):
    scan = ("ii-scan", structured.prefix, "--top", 5, "--chr", "1,2", *options)
    cli(*scan, "--covar", structured.covar, "-o", tmp_path / "hits.tsv")
    refitted = rows(cli("follow-up", tmp_path / "hits.tsv", structured.prefix, "--covar", structured.covar))
    assert columns(rows_of((tmp_path / "hits.tsv").read_text())) == columns(refitted)
    assert "interaction" not in [row["verdict"] for row in refitted]
    assert all(row["lrt"] != row["lrt_unadjusted"] for row in refitted)


@pytest.mark.parametrize(
    "options", [(), ("--order", 1), ("--order", 3), ("--stat", "joint"), ("--permutations", 39, "--alpha", 0.1)]
)
def test_without_covariates_it_agrees_with_the_scan(cli, phantom, tmp_path, options):
    hits, again = tmp_path / "hits.tsv", tmp_path / "again.tsv"
    cli("ii-scan", phantom, *options, "-o", hits)
    cli("follow-up", hits, phantom, "-o", again)
    assert columns(rows_of(again.read_text())) == columns(rows_of(hits.read_text()))
    assert cli("follow-up", again, phantom, "--threads", 3).stdout == again.read_text()


def test_a_phantom_stays_one_in_a_bare_list_with_covariates_and_without_its_lead(cli, phantom, tmp_path):
    assert verdicts(cli("follow-up", "-", phantom, input="rs0 rs1\n")) == {"rs0rs1": "phantom"}
    assert verdicts(cli("follow-up", "-", phantom, "--condition", "rs7", input="rs0 rs1\n")) == {"rs0rs1": "phantom"}
    data = episcan.read_dataset(phantom)
    table = episcan.follow_up(data.select(data.snps.ids != "rs2"), episcan.ii_scan(data)).table
    (row,) = table.take((table["snp1"] == "rs0") & (table["snp2"] == "rs1")).rows()
    assert (row["verdict"], row["explained_by"]) == ("phantom", "rs2")


def test_proxies_are_clumped_under_the_strongest_pair(cli, phantom):
    listed = "rs8 rs9\nrs5 rs4\nrs4 rs9\nrs4 rs6\n"
    table = rows(cli("follow-up", "-", phantom, input=listed))
    assert columns(table, ("locus", "lead")) == [["1", "false"], ["1", "true"], ["1", "false"], ["2", "true"]]
    assert columns(table, ["is_index"]) == columns(table, ["lead"])
    for flag in ("--only-index", "--only-leads"):
        assert rows(cli("follow-up", "-", phantom, flag, input=listed)) == [table[1], table[3]]


def test_the_threshold_is_the_whole_scans(cli, structured, tmp_path):
    def tests(results, *options):
        cli("follow-up", results, structured.prefix, *options, "-o", tmp_path / "out.tsv")
        return json.loads((tmp_path / "out.tsv.json").read_text())["tests"]

    cli("ii-scan", structured.prefix, "--chr", 1, "--top", 2, "-o", tmp_path / "some.tsv")
    assert tests(tmp_path / "some.tsv") == tests(tmp_path / "some.tsv", "--tests", 7) == 4950
    bare = shutil.copy(tmp_path / "some.tsv", tmp_path / "bare.tsv")
    assert (tests(bare, "--tests", 7), tests(bare)) == (7, 79_800)


@pytest.mark.parametrize(
    ("swapped", "alleles", "direction", "replicated"),
    [
        ([], {}, "same", "true"),
        ([2], {2: "GA"}, "same", "true"),
        ([2, 3], {2: "GA", 3: "GA"}, "same", "true"),
        ([2], {2: "CT"}, "same", "true"),
        ([2], {}, "opposite", "false"),
        ([], {2: "AC"}, "NA", "true"),
    ],
)
def test_replication_aligns_alleles(cli, structured, tmp_path, swapped, alleles, direction, replicated):
    cli("follow-up", structured.hits, structured.prefix, "-o", tmp_path / "discovery.tsv")
    codes, status, _ = structured_study(2, 600, 8)
    expected = reference.additive_effect(codes[2:4], status)[:3]
    codes[swapped] = 2 - codes[swapped]
    cohort = write_fileset(tmp_path / "cohort", codes, status, alleles)
    cli("follow-up", tmp_path / "discovery.tsv", cohort, "--replication", "-o", tmp_path / "out.tsv")
    table = rows_of((tmp_path / "out.tsv").read_text())
    (row,) = (row for row in table if row["snp2"] == "rs3")
    assert (row["verdict"], row["direction"], row["replicated"]) == ("interaction", direction, replicated)
    assert json.loads((tmp_path / "out.tsv.json").read_text())["tests"] == sum(row["n"] != "NA" for row in table) < 6
    if direction == "same":
        assert [float(row[name]) for name in ("odds_ratio", "ci_low", "ci_high")] == pytest.approx(expected)
    assert ("A/C here and A/G in the discovery" in row["note"]) == (direction == "NA")


def test_replication_refuses_the_discovery_cohort_in_any_form(cli, structured, tmp_path):
    bare = shutil.copy(structured.hits, tmp_path / "bare.tsv")
    shuffled = write_fileset(tmp_path / "shuffled", 2 - structured.codes[:, ::-1], structured.status[::-1])
    for half in (0, 1):
        (tmp_path / f"half{half}").write_text("".join(f"s{k} s{k}\n" for k in range(half, 2400, 2)))
    for arguments in ((structured.hits, structured.prefix, "--keep", tmp_path / "half0"), (bare, shuffled)):
        result = cli("follow-up", *arguments, "--replication")
        assert result.exit_code == 1
        assert "is the cohort that" in result.stderr
    cli("ii-scan", structured.prefix, "--keep", tmp_path / "half0", "--top", 3, "-o", tmp_path / "first.tsv")
    replicate = ("follow-up", tmp_path / "first.tsv", structured.prefix, "--replication", "--keep")
    assert cli(*replicate, tmp_path / "half0").exit_code == 1
    assert verdicts(cli(*replicate, tmp_path / "half1"))["rs2rs3"] == "interaction"


def test_genes_and_the_network(cli, phantom, tmp_path):
    genes = tmp_path / "genes.bed"
    genes.write_text(
        "chr1\t4999\t9000\tLEFT\nchr1\t5000\t6000\tMISSED\nchr1\t0\t5000\t=OVER\nchr2\t5999\t6000\tRIGHT\n"
    )
    for network in ("edges.tsv", "edges.sif"):
        options = ("--genes", genes, "--network", tmp_path / network)
        table = rows(cli("follow-up", "-", phantom, *options, input="rs4 rs5\nrs8 rs5\nrs8 rs9\nrs0 rs1\n"))
    assert columns(table, ("gene1", "gene2"))[:3] == [["'=OVER,LEFT", "RIGHT"], ["LEFT", "RIGHT"], ["LEFT", "NA"]]
    edges = columns(rows_of((tmp_path / "edges.tsv").read_text()), ("source", "target", "pairs"))
    assert edges == [["'=OVER", "RIGHT", "1"], ["LEFT", "RIGHT", "2"], ["LEFT", "rs9", "1"]]
    assert (tmp_path / "edges.sif").read_text().splitlines()[1] == "LEFT\tepistasis\tRIGHT"


@pytest.mark.parametrize("options", [(), ("--pcs", 1), ("--replication",)])
def test_no_rows_give_a_header(cli, phantom, tmp_path, options):
    files = ("--cells", tmp_path / "cells", "--network", tmp_path / "edges")
    assert rows(cli("follow-up", "-", phantom, *options, *files, input="snp1\tsnp2\tlrt\n")) == []
    assert rows_of((tmp_path / "cells").read_text()) == rows_of((tmp_path / "edges").read_text()) == []


def test_the_additive_term_is_plinks(cli, plink, phantom, tmp_path):
    plink("--bfile", phantom, "--keep-allele-order", "--make-bed", "--out", tmp_path / "sorted")
    plink(
        "--bfile", tmp_path / "sorted", "--keep-allele-order", "--epistasis", "--epi1", 1, "--out", tmp_path / "plink"
    )
    theirs = np.loadtxt(tmp_path / "plink.epi.cc", skiprows=1, usecols=(4, 6))
    ours = np.array(
        columns(rows(cli("follow-up", tmp_path / "plink.epi.cc", phantom)), ("odds_ratio", "p_additive")), float
    )
    assert len(ours) == 66
    assert ours[:, 0] == pytest.approx(theirs[:, 0], rel=1e-4)
    assert np.log(ours[:, 1]) == pytest.approx(np.log(theirs[:, 1]), rel=2e-3, abs=1e-3)
    assert cli("follow-up", tmp_path / "plink.epi.cc", phantom, "--replication").exit_code == 1


def test_asthma_with_countries_that_separate(cli, shared_data):
    table = shared_data / "asthma" / "asthma.csv"
    data = episcan.read_dataset(table)
    pairs = [(0, 1), (3, 14), (20, 40)]
    listed = "".join(" ".join(data.snps.ids[list(pair)]) + "\n" for pair in pairs)
    own = cli("follow-up", "-", table, "--covar-name", "country", input=listed)
    assert "'Belgium', 'Estonia' hold cases only" in own.stderr
    for spelling in (("--covar", "country"), ("--covar", table, "--covar-name", "Country")):
        assert cli("follow-up", "-", table, *spelling, input=listed).stdout == own.stdout
    countries = reference.dummies(data.samples.columns["country"])
    for row, pair in zip(rows(own), pairs, strict=True):
        expected = reference.interaction_test(data.genotypes.codes(list(pair)), data.status, countries)
        assert [float(row[name]) for name in ("n", "lrt", "df")] == pytest.approx(expected, abs=1e-6)


def test_penncath_with_sex_and_age(cli, shared_data):
    prefix, clinical = (shared_data / "penncath" / name for name in ("penncath_lite", "penncath_clinical.csv"))
    command = ("follow-up", "-", prefix, "--pheno", clinical, "--pheno-name", "CAD", "--covar", clinical)
    (row,) = rows(cli(*command, "--covar-name", "sex,age", input="rs3107153 rs10915476\n"))
    data = episcan.read_dataset(prefix, pheno=clinical, pheno_name="CAD")
    covariates = [data.samples.columns[name].astype(float) for name in ("sex", "age")]
    expected = reference.interaction_test(data.genotypes.codes([0, 2]), data.status, covariates)
    assert [float(row[name]) for name in ("n", "lrt", "df")] == pytest.approx(expected, abs=1e-6)
    assert "fully determined by 'CAD'" in cli(*command, input="rs3107153 rs10915476\n").stderr


def test_the_mice_stay_phantoms_and_clump_to_a_short_list(shared_data):
    data = episcan.read_dataset(shared_data / "mice" / "mice")
    scan = episcan.ii_scan(data)
    result = episcan.follow_up(data, scan)
    assert len(scan.table) > 10_000
    for name in SCAN_COLUMNS:
        assert result.table[name].tolist() == scan.table[name].tolist()
    assert len(result.index_rows()) == len(result.leads()) < 150
    given = episcan.follow_up(data, [("mCV24050012_G", "rs4139273_G")], condition=["jfTRP_G"]).table
    assert given["lrt"][0] == pytest.approx(0.18, abs=0.005)


def test_undoing_an_adjustment_is_announced(cli, structured, tmp_path):
    adjusted = tmp_path / "adjusted.tsv"
    cli("follow-up", structured.hits, structured.prefix, "--covar", structured.covar, "-o", adjusted)
    assert "this refit is not" in cli("follow-up", adjusted, structured.prefix, "--no-inherit").stderr
    assert not cli("follow-up", adjusted, structured.prefix, "--covar", structured.covar, "--quiet").stderr


def test_swapped_arguments_are_named(cli, structured):
    result = cli("follow-up", structured.prefix, "-", input=cli("ii-scan", structured.prefix, "--top", 3).stdout)
    assert (result.exit_code, "Give RESULTS first" in result.stderr) == (1, True)


def test_one_value_may_stand_for_a_list(demo, caplog):
    data = episcan.read_dataset(demo, chromosomes=[1, "chr2"])
    assert set(data.snps.chromosomes) == {"1", "2"}
    assert set(episcan.read_dataset(demo, chromosomes=2).snps.chromosomes) == {"2"}
    covariates = episcan.read_covariates(data, None, "sex")[1] | {"site": np.arange(data.n_samples) % 4}
    with caplog.at_level("INFO", "episcan"):
        result = episcan.follow_up(data, [data.snps.ids[:2]], covariates=covariates, condition="snp42")
    assert result.record.covariates["names"] == ["sex", "site", "snp42 (genotypes)"]
    assert "site: its 4 values are fitted as one linear trend" in caplog.text
    with pytest.raises(episcan.UsageError, match="read_results"):
        episcan.follow_up(data, demo)
