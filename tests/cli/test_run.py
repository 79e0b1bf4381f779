import hashlib
import os
import pty
import resource
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from episcan import read_provenance
from episcan.cli import main
from tests.cli import toy_command

TOY = [sys.executable, toy_command.__file__, "toy"]


@pytest.fixture(autouse=True)
def toy(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "episcan.cli.toy", toy_command)
    monkeypatch.setattr(main, "COMMANDS", ["toy"])
    monkeypatch.chdir(tmp_path)


def test_results_and_summary_keep_apart(cli):
    result = cli("toy")
    assert (result.exit_code, result.stdout) == (0, "n\n0\n1\n")
    assert result.stderr.splitlines() == [
        "1,200 SNPs and 10 samples (4 cases, 6 controls).",
        "Cases are [bold]2[/] :smile:.",
        "SNPs dropped: 2 monomorphic.",
        "A notice.",
        "Warning: A doubt.",
        "Done.",
    ]
    assert cli("toy", "--quiet").stderr == "Warning: A doubt.\n"


def test_the_record_says_how_the_result_was_made(cli):
    Path("sets").write_text("rs1")
    assert cli("toy", "-o", "a b", "--source", "sets", "--values", "0.1, 0.2,0.1").stdout == ""
    record = read_provenance("a b")
    assert record.describes("a b")
    assert record.command == "episcan toy -o 'a b' --source sets --values '0.1, 0.2,0.1'"
    assert record.input_checksums == {"study.bed": "ab12", "sets": hashlib.sha256(b"rs1").hexdigest()}
    assert (record.seed, record.dropped_snps["monomorphic"], record.details) == (1, 2, {"values": [0.1, 0.2]})


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--fail data", 1, r"bad \x1b[2Jdata"),
        ("--fail usage", 2, "bad usage"),
        ("--fail memory", 1, "Out of memory"),
        ("--fail usage -o absent/a", 1, "no folder"),
        ("--fail usage --extra absent/a", 1, "no folder"),
        ("-o study.bed", 2, "overwrite the input"),
        ("-o kept --source kept.json", 2, "overwrite the input"),
        ("-o a --extra a.json", 2, "Two outputs"),
        ("--alpha nan", 2, "finite"),
        ("--values 0.1,7", 2, "range"),
        ("--values ,", 2, "at least one"),
        ("--threads 0", 2, "range"),
    ],
)
def test_a_failure_is_one_message_and_costs_nothing(cli, arguments, status, message):
    for name in ("study.bed", "kept.json"):
        Path(name).write_text("input")
    result = cli("toy", *arguments.split())
    assert (result.exit_code, result.stdout, result.stderr.count("Error:")) == (status, "", 1)
    assert message in result.stderr
    assert [path.read_text() for path in Path().iterdir()] == ["input", "input"]


def test_a_full_disk_leaves_the_earlier_result(cli):
    cli("toy", "-o", "a")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    finished = subprocess.run(
        [*TOY, "-o", "a", "--rows", "100000"],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert (finished.returncode, finished.stderr.splitlines()[-1]) == (1, b"Error: a: File too large.")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
def test_a_full_standard_output_is_an_error():
    with Path("/dev/full").open("w") as full:
        finished = subprocess.run(TOY, stdout=full, stderr=PIPE, text=True)
    assert finished.returncode == 1
    assert finished.stderr.endswith("Error: standard output: No space left on device.\n")


def test_head_is_silent():
    with subprocess.Popen([*TOY, "--rows", "100000", "--quiet"], stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline() == b"n\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"Warning: A doubt.\n", 0)


def test_a_closed_log_does_not_cost_the_result():
    with subprocess.Popen([*TOY, "-o", "a"], stderr=PIPE) as process:
        process.stderr.close()
    assert (process.returncode, Path("a").read_text()) == (0, "n\n0\n1\n")


def test_dev_stdout_is_standard_output():
    assert subprocess.run([*TOY, "-o", "/dev/stdout"], capture_output=True, check=True).stdout == b"n\n0\n1\n"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_the_run_and_leaves_no_file(number, status):
    def heed_signal():  # a shell's background jobs start with SIGINT ignored
        signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen([*TOY, "--hang", "-o", "a"], stderr=PIPE, preexec_fn=heed_signal) as process:
        assert process.stderr.readline() == b"hanging\n"
        process.send_signal(number)
        assert (process.wait(timeout=30), process.stderr.read()) == (status, b"")
    assert list(Path().iterdir()) == []


def test_a_terminal_gets_style_but_no_markup():
    ours, theirs = pty.openpty()
    subprocess.run([*TOY, "-o", "a"], stderr=theirs, env={"TERM": "xterm"}, check=True)
    shown = b""
    while b"Done." not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"Cases are [bold]2[/] :smile:." in shown
    assert b"\x1b[1mDone." in shown
