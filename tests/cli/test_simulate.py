import csv
import json
from pathlib import Path

import numpy as np
import pytest

from episcan import StudyDesign, simulate_study
from episcan.io.read import read_dataset
from episcan.simulate import writing

STUDY = "--model hybrid --h2 0.3 --snps 90 --cases 301 --controls 202 --missing 0.02 --error 0.01 --ld-block 4"


def rows_of(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


def codes_in(path):
    return read_dataset(path, keep_monomorphic=True).genotypes.codes()


@pytest.fixture(scope="module")
def study(cli, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("simulated") / "study"
    assert cli("simulate", *STUDY.split(), "-o", prefix).exit_code == 0
    return prefix


def test_the_files_hold_the_study_that_python_gets(study):
    design = StudyDesign("hybrid", 0.3, snps=90, cases=301, controls=202, missing=0.02, error=0.01, ld_block=4)
    assert read_dataset(study).fingerprint == simulate_study(design).dataset().fingerprint
    assert json.loads(study.with_suffix(".json").read_text())["seed"] == 1


def test_plink_reads_the_same_genotypes(study, plink, tmp_path):
    plink("--bfile", study, "--keep-allele-order", "--allow-no-sex", "--recode", "A", "--out", tmp_path / "peer")
    table = np.genfromtxt(tmp_path / "peer.raw", skip_header=1)
    assert (codes_in(study) == np.nan_to_num(table[:, 6:], nan=3).T).all()
    assert table[:, 5].tolist() == [2] * 301 + [1] * 202


def test_pandas_plink_reads_the_same_genotypes(study):
    peer = pytest.importorskip("pandas_plink").read_plink1_bin(f"{study}.bed", verbose=False, ref="a0")
    assert (codes_in(study) == np.nan_to_num(peer.values, nan=3).T).all()


def test_format_threads_and_chunks_change_nothing(cli, study, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_CHUNK_BYTES", 3000)
    cli("simulate", *STUDY.split(), "--threads", 3, "-o", tmp_path / "again.bed")
    for suffix in (".bed", ".bim", ".fam", ".truth.tsv"):
        assert (tmp_path / f"again{suffix}").read_bytes() == Path(f"{study}{suffix}").read_bytes()
    cli("simulate", *STUDY.split(), "--format", "csv", "-o", tmp_path / "table")
    assert read_dataset(tmp_path / "table.csv").fingerprint == read_dataset(study).fingerprint


def test_the_scan_finds_what_the_truth_file_names(cli, tmp_path):
    cli("simulate", "--model", "pure", "--order", 3, "--snps", 30, "--seed", 7, "-o", tmp_path / "s")
    (truth,) = rows_of((tmp_path / "s.truth.tsv").read_text())
    (best,) = rows_of(cli("ii-scan", tmp_path / "s", "--order", 3, "--top", 1).stdout)
    assert {best["snp1"], best["snp2"], best["snp3"]} == set(truth["snps"].split(","))
    assert (truth["model"], truth["h2"], truth["prevalence"]) == ("pure", "0.1", "0.5")


@pytest.mark.parametrize("suffix", ["bed", "csv"])
def test_a_background_passes_through(cli, demo, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(writing, "_CHUNK_BYTES", 20_000)
    result = cli("simulate", "--model", "xor", "--background", demo, "--format", suffix, "-o", tmp_path / "s")
    assert result.exit_code == 0
    planted, real = read_dataset(tmp_path / f"s.{suffix}"), read_dataset(demo)
    assert (planted.genotypes.codes() == real.genotypes.codes()).all()
    assert planted.snps.ids.tolist() == real.snps.ids.tolist()
    assert planted.samples.ids.tolist() == real.samples.ids.tolist()
    assert planted.n_cases == 500


def test_awkward_names_in_a_background_stay_one_field(cli, tmp_path):
    calls = np.random.default_rng(0).integers(0, 3, (40, 3))
    lines = ['id,"rs 1","a,b",=cmd', *(f"Ann {at},{a},{b},{c}" for at, (a, b, c) in enumerate(calls))]
    (tmp_path / "real.csv").write_text("\n".join(lines))
    for suffix in ("bed", "csv"):
        cli(
            "simulate",
            "--model",
            "null",
            "--background",
            tmp_path / "real.csv",
            "--format",
            suffix,
            "-o",
            tmp_path / "s",
        )
        assert (codes_in(tmp_path / f"s.{suffix}") == calls.T).all()
    assert (tmp_path / "s.csv").read_text().startswith('id,rs 1,"a,b",\'=cmd,status\n')


def test_the_background_is_never_overwritten(cli, study):
    before = Path(f"{study}.bed").read_bytes()
    result = cli("simulate", "--model", "xor", "--background", study, "-o", study)
    assert (result.exit_code, "would overwrite" in result.stderr) == (2, True)
    assert Path(f"{study}.bed").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--model"),
        ("--model xor --h2 0.5 --prevalence 0.01", "feasible range"),
        ("--model hybrid --snps 9", "--snps 10"),
        ("--model null --cases 9000000", "16,000,000"),
        ("--model null --cases 0", "--cases must be"),
        ("--model xor --rule A=1", "xor and boolean"),
        ("--model breast-cancer --snps 100", "its own 26"),
        ("--model xor --samples 500 --cases 100", "--cases is for case/control"),
        ("--model xor --samples 500 --controls 100", "--controls is for case/control"),
        ("--model xor --samples 500 --prevalence 0.1", "--prevalence is for case/control"),
        ("--model threshold --samples 500 --odds-ratio 2", "--odds-ratio is for case/control"),
        ("--model boolean --samples 500 --label-noise 0.1", "--label-noise is for case/control"),
        ("--model breast-cancer --samples 500", "counts of cases and controls"),
        ("--model hybrid --samples 500 --h2 0.2", "--h2 below 0.2"),
        ("--model xor --samples 0", "--samples must be at least 11"),
        ("--model null --samples 17000000", "16,000,000"),
    ],
)
def test_a_refusal_leaves_no_files(cli, tmp_path, options, message):
    result = cli("simulate", *options.split(), "-o", tmp_path / "s")
    assert (result.exit_code, message in result.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_a_name_that_ends_in_csv_gets_a_table(cli, tmp_path):
    assert cli("simulate", "--model", "xor", "--snps", 4, "-o", tmp_path / "s.csv").exit_code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.csv", "s.json", "s.truth.tsv"]


@pytest.mark.parametrize("suffix", ["bed", "csv"])
def test_a_quantitative_study_is_read_back_exactly_and_its_pair_is_found(cli, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(writing, "_CHUNK_BYTES", 3000)
    options = "--model xor --snps 60 --samples 1501 --missing 0.02 --ld-block 3 --ld-r2 0.3 --threads 2"
    result = cli("simulate", *options.split(), "-o", path := tmp_path / f"s.{suffix}")
    assert "60 SNPs and 1,501 samples" in result.stderr
    study = simulate_study(StudyDesign("xor", snps=60, samples=1501, missing=0.02, ld_block=3, ld_r2=0.3))
    assert read_dataset(path).fingerprint == study.dataset().fingerprint
    (truth,) = rows_of((tmp_path / "s.truth.tsv").read_text())
    assert (list(truth), truth["h2"]) == (["model", "snps", "h2", "maf", "means", "rule"], "0.1")
    assert list(map(float, truth["means"].split(","))) == pytest.approx(study.planted[0].effect.means, rel=1e-5)
    (best,) = rows_of(cli("ii-scan", path, "--top", 1).stdout)
    assert ({best["snp1"], best["snp2"]}, best["verdict"]) == (set(truth["snps"].split(",")), "interaction")


def test_plink_reads_the_same_measurements(cli, plink, tmp_path):
    cli("simulate", "--model", "box", "--snps", 4, "--samples", 200, "-o", tmp_path / "s")
    plink("--bfile", tmp_path / "s", "--allow-no-sex", "--recode", "A", "--out", tmp_path / "peer")
    table = np.genfromtxt(tmp_path / "peer.raw", skip_header=1)
    assert table[:, 5] == pytest.approx(read_dataset(tmp_path / "s").trait.values, rel=1e-5)
