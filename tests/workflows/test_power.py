import csv
import json
import pickle
from functools import wraps

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from episcan import Finding, Runner, StudyDesign, UsageError, design_grid, power, simulate_study
from episcan.simulate.study import Planted
from episcan.workflows.power.job import PowerJob, score
from episcan.workflows.power.methods import METHODS, MethodOptions
from episcan.workflows.power.result import wilson_interval
from episcan.workflows.power.workers import Workers
from tests.clusters import Loopback, wait_until

SMALL = ("--snps", 20, "--cases", 300, "--replicates", 4)


def rows_of(result):
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(result.stdout.splitlines(), delimiter="\t"))


def planted(model, *pairs):
    return [Planted(pair, simulate_study(StudyDesign(model, cases=1)).planted[0].effect) for pair in pairs]


@pytest.mark.parametrize(
    ("finding", "all_first", "any_first", "significant", "false"),
    [
        (Finding([(2, 1), (3, 4), (8, 9)]), 2, 2, 0, False),
        (Finding([(1, 2), (3, 9), (3, 4)]), 1, 2, 0, False),
        (Finding([(9,), (1,), (8,), (7,), (2,)]), 0, 1, 0, False),
        (Finding([]), 0, 0, 0, False),
        (Finding([], interactions=[(1, 2)]), 0, 0, 1, False),
        (Finding([], interactions=[(1, 3)]), 0, 0, 0, True),
        (Finding([], interactions=[(1, 9)]), 0, 0, 0, True),
        (Finding([], associations=[(1, 9)]), 0, 0, 0, False),
        (Finding([], associations=[(1,), (2,), (9,)]), 0, 0, 1, True),
    ],
)
def test_findings_are_scored_for_each_effect(finding, all_first, any_first, significant, false):
    assert score(finding, planted("xor", (1, 2), (3, 4)), 1, 10)[:6] == (
        2,
        all_first,
        any_first,
        significant,
        True,
        false,
    )


def test_a_proxy_counts_and_an_interaction_among_main_effects_is_false():
    finding = Finding([(10, 29)], interactions=[(10, 29)])
    assert score(finding, planted("xor", (13, 25)), 10, 5)[:6] == (1, 1, 1, 1, True, False)
    assert score(finding, planted("multiplicative", (10, 29)), 1, 30).has_false_call


def test_intervals_equal_statsmodels():
    successes, trials = np.array([0, 1, 37, 100, 3]), np.array([100, 1, 100, 100, 7])
    expected = proportion_confint(successes, trials, method="wilson")
    assert np.array(wilson_interval(successes, trials)[1:]) == pytest.approx(np.array(expected), abs=1e-11)


def test_methods_see_the_same_replicates_whatever_else_is_in_the_grid():
    def seen(designs, replicates):
        fingerprints = {"one": [], "other": []}

        def recorder(name):
            return lambda trial: fingerprints[name].append(trial.data.fingerprint) or Finding([])

        power({name: recorder(name) for name in fingerprints}, designs, replicates=replicates, runner=Runner(1))
        assert fingerprints["one"] == fingerprints["other"]
        return set(fingerprints["one"])

    grid = seen(design_grid(["box", "xor"], [0.05, 0.1], [0.4], [50, 60], snps=10), 3)
    assert len(grid) == 24
    assert seen([StudyDesign("xor", snps=10, cases=60)], 2) < grid


def test_the_job_survives_pickling_and_its_identity_follows_its_options():
    job = PowerJob([StudyDesign("xor", snps=10)], METHODS, MethodOptions(set1=np.arange(3)), 5, 1)
    assert json.dumps(pickle.loads(pickle.dumps(job)).identity()) == json.dumps(job.identity())
    assert PowerJob(job.designs, METHODS, MethodOptions(set1=np.arange(4)), 5, 1).identity() != job.identity()
    assert PowerJob([StudyDesign("xor", snps=11)], METHODS, job.options, 5, 1).identity() != job.identity()


def test_worker_processes_give_the_same_table_and_the_same_errors(monkeypatch):
    designs = design_grid(["xor", "pure"], [0.03], cases=[100], snps=20)
    expected = power(["ii-scan"], designs, replicates=6, runner=Runner(1)).table
    calls, replicate = [], PowerJob.replicate
    monkeypatch.setattr(Workers, "_processes_would_help", lambda _: True)
    monkeypatch.setattr(PowerJob, "replicate", wraps(replicate)(lambda *given: calls.append(1) or replicate(*given)))
    table = power(["ii-scan"], designs, replicates=6, runner=Runner(2)).table
    assert (repr(list(table.rows())), len(calls) <= 4) == (repr(list(expected.rows())), True)
    with pytest.raises(UsageError, match="feasible range"):
        power(["cmim"], design_grid(["xor"], [0.01, 0.02, 0.03, 0.99], cases=[10], snps=5), runner=Runner(2))


def test_the_scan_finds_xor_and_single_snp_methods_find_box(cli):
    arguments = ("power", "--method", "ii-scan,mi,cmim", "--model", "xor,box,null", "--h2", "0.1,0.15", *SMALL)
    result = cli(*arguments, "--threads", 1)
    assert cli(*arguments, "--threads", 3).stdout == result.stdout
    rows = {(row["method"], row["model"], row["h2"]): row for row in rows_of(result)}
    assert len(rows) == 15
    assert [rows[method, "xor", "0.1"]["power_significant"] for method in ("ii-scan", "mi", "cmim")] == ["1", "0", "0"]
    assert [rows[method, "box", "0.1"]["power"] for method in ("mi", "cmim")] == ["1", "1"]
    assert [rows["ii-scan", "null", "0"][name] for name in ("maf", "power", "ci_low")] == ["NA"] * 3


def test_sample_sizes_go_in_pairs(cli):
    sizes = ("--cases", "10,10,20", "--controls", "10,20,20")
    rows = rows_of(cli("power", "--method", "cmim", "--model", "xor", "--snps", 5, "--replicates", 1, *sizes))
    assert [(row["cases"], row["controls"]) for row in rows] == [("10", "10"), ("10", "20"), ("20", "20")]


@pytest.mark.parametrize(
    "options",
    [
        "--model pure --order 3 --h2 0.3",
        "--model box --stat joint",
        "--model xor --stat lrt",
        "--model xor --method ii-scan:mdr --permutations 19",
        "--model xor --set1 2",
        "--model xor --set1 1 --set2 3",
    ],
)
def test_the_scan_takes_an_order_a_statistic_and_sets(cli, options):
    (row,) = rows_of(cli("power", *options.split(), *SMALL))
    assert (row["power"], row["power_significant"]) == ("1", "1")


@pytest.mark.parametrize("method", ["gearm", "dbmpso", "gaba"])
def test_the_searches_take_part(cli, method):
    study = ("power", "--method", method, "--model", "box", "--h2", 0.3, "--snps", 8, "--cases", 150, "--replicates", 1)
    (tested,) = rows_of(cli(*study, "--permutations", 4, "--alpha", 0.2))
    assert (tested["power"], tested["power_significant"]) == ("1", "1")
    (untested,) = rows_of(cli(*study, "--permutations", 0, "--as-published"))
    assert [untested[name] for name in ("power_any", "power_significant", "false_positives")] == ["1", "NA", "NA"]


def test_fewer_candidates_give_more_power_and_a_file_names_the_same_set(cli, tmp_path):
    (tmp_path / "set.txt").write_text("snp1\nsnp2\n")
    weak = ("power", "--model", "xor", "--h2", 0.01, "--snps", 200, "--cases", 200, "--replicates", 20, "--set2", 2)
    narrow = rows_of(cli(*weak, "--set1", 2))
    assert rows_of(cli(*weak, "--set1", tmp_path / "set.txt")) == narrow
    assert float(narrow[0]["power"]) > float(rows_of(cli(*weak[:-2]))[0]["power"]) + 0.3


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_figures_are_the_same_each_run(cli, tmp_path, suffix, start):
    for name in ("one", "other"):
        arguments = ("--method", "cmim", "--model", "box", "--h2", "0.01,0.1", "-o", tmp_path / "power.tsv")
        cli("power", *arguments, *SMALL, "--plot", tmp_path / f"{name}.{suffix}")
    figure = (tmp_path / f"one.{suffix}").read_bytes()
    assert figure.startswith(start)
    assert figure == (tmp_path / f"other.{suffix}").read_bytes()
    assert json.loads((tmp_path / "power.tsv.json").read_text())["seconds_a_replicate"].keys() == {"simulation", "cmim"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method boost", "Choose from ii-scan"),
        ("--plot power.gif", ".svg, .pdf or .png"),
        ("--cases 1,000", "not 1,000"),
        ("--cases 10,20 --controls 10,20,30", "in pairs"),
        ("--h2 0.1,0.99", "feasible range"),
        ("--set1 21", "from 1 to 20"),
        ("--set2 3", "needs --set1"),
        ("--set1 3 --method mi", "narrow the scan"),
        ("--set1 1 --interactions 2", "no room"),
        ("--odds-ratio 2", "does not apply"),
    ],
)
def test_bad_options_are_refused(cli, options, message):
    result = cli("power", "--model", "xor", "--snps", 20, *options.split())
    assert (result.exit_code, message in result.stderr, result.stdout) == (2, True, "")


def test_an_interrupted_study_resumes_with_the_replicates_that_are_left(cli, tmp_path, monkeypatch):
    arguments = ("power", "--method", "ii-scan,mi", "--model", "xor,box", *SMALL, "--threads", 1)
    expected, out, done, replicate = cli(*arguments).stdout, tmp_path / "power.tsv", [], PowerJob.replicate

    def interrupted_once(job, tile):
        done.append(tile)
        if len(done) == 6:
            wait_until((tmp_path / "power.tsv.ckpt").exists)
            raise KeyboardInterrupt
        return replicate(job, tile)

    monkeypatch.setattr(PowerJob, "replicate", interrupted_once)
    assert cli(*arguments, "-o", out, "--checkpoint-seconds", 0.01).exit_code != 0
    assert [path.name for path in tmp_path.iterdir()] == ["power.tsv.ckpt"]
    assert cli(*arguments, "-o", out).exit_code == 0
    assert done[6:] == [(1, 2), (0, 3), (1, 3)]
    assert out.read_text() == expected
    assert not (tmp_path / "power.tsv.ckpt").exists()


def test_a_cluster_gives_the_single_runs_bytes(cli, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    arguments = ("power", "--method", "ii-scan,mi", "--model", "xor,pure", "--set1", 5, *SMALL)
    expected = cli(*arguments).stdout
    monkeypatch.delattr(PowerJob, "replicate")  # so only the worker can run one
    with Loopback(tmp_path) as cluster:
        cluster.add_workers(1)
        result = cli(*arguments, "--scheduler", cluster.address)
    assert (result.exit_code, result.stdout) == (0, expected)


def test_one_value_may_stand_for_a_list():
    designs = design_grid("xor", h2=0.2, maf=0.3, cases=50, snps=5)
    assert designs == [StudyDesign("xor", 0.2, 0.3, cases=50, snps=5)]
    assert power("mi", designs, replicates=1).table["method"].tolist() == ["mi"]


def test_quantitative_power_is_that_of_the_noncentral_f():
    h2, samples, replicates = 0.015, 500, 200
    # The sets leave one test. The other SNPs are there for the scan's check of inflation.
    designs = design_grid("xor", h2, samples=samples, snps=60)
    table = power("ii-scan", designs, set1=[0], set2=[1], replicates=replicates, runner=Runner(1)).table
    expected = stats.ncf.sf(stats.f.isf(0.05, 4, samples - 9), 4, samples - 9, samples * h2 / (1 - h2))
    error = np.sqrt(expected * (1 - expected) / replicates)
    assert table["power_significant"][0] == pytest.approx(expected, abs=3 * error)


def test_samples_are_an_axis_of_the_table_and_the_figure(cli, tmp_path):
    options = (
        "power",
        "--method",
        "ii-scan:joint,mi",
        "--model",
        "box,null",
        "--h2",
        0.3,
        "--snps",
        10,
        "--replicates",
        3,
    )
    rows = rows_of(cli(*options, "--samples", "300,600", "--threads", 1, "--plot", tmp_path / "power.svg"))
    assert list(rows[0])[:6] == ["method", "model", "h2", "maf", "samples", "replicates"]
    assert [row["samples"] for row in rows] == ["300", "600"] * 4
    assert {row["power"] for row in rows if row["model"] == "box"} == {"1"}
    assert "Samples" in (tmp_path / "power.svg").read_text()
    assert rows_of(cli(*options, "--samples", 600, "--threads", 2, "--plot", tmp_path / "one.svg")) == rows[1::2]
    assert "Cases" not in (tmp_path / "one.svg").read_text()
    rows_of(cli(*options, "--samples", 300, "--maf", "0.2,0.4", "--plot", tmp_path / "maf.svg"))
    assert "300 samples" in (tmp_path / "maf.svg").read_text()


@pytest.mark.parametrize(
    "options",
    [
        *(f"--method ii-scan,{name}" for name in ("gearm", "dbmpso", "gaba:published", "cmim", "ii-scan:mdr")),
        *("--stat mdr", "--cases 100", "--controls 100,200", "--prevalence 0.2"),
    ],
)
def test_what_needs_cases_and_controls_is_refused_with_samples(cli, options):
    result = cli("power", "--model", "xor", "--samples", 300, *options.split())
    assert (result.exit_code, "--samples asks for a quantitative trait" in result.stderr) == (2, True)


def test_the_two_kinds_of_trait_do_not_share_a_table():
    with pytest.raises(UsageError, match="power study for each"):
        power("ii-scan", [StudyDesign("xor"), StudyDesign("xor", samples=100)])
