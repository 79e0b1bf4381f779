import signal
import subprocess
import sys

import pytest

from tests.clusters import wait_until


@pytest.fixture(scope="module")
def long_run(cli, demo):
    """Permutations and then a scan: about a second's work."""
    arguments = ["ii-scan", str(demo), "--permutations", "2100", "--threads", "1"]
    return arguments, cli(*arguments).stdout


def start(*arguments):
    def heed_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-m", "episcan", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_signals)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_stopped_run_resumes_to_the_same_bytes(cli, long_run, tmp_path, number, status):
    (arguments, expected), out = long_run, tmp_path / "pairs.tsv"
    out.write_text("earlier")
    with start(*arguments, "-o", out, "--checkpoint-seconds", 0.01) as process:
        wait_until((tmp_path / "pairs.tsv.ckpt").exists)
        process.send_signal(number)
    assert (process.returncode, out.read_text()) == (status, "earlier")
    assert "Resuming" in cli(*arguments, "--threads", 2, "-o", out).stderr
    assert out.read_text() == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pairs.tsv", "pairs.tsv.json"]


def test_sigterm_saves_at_once_and_other_options_do_not_resume(cli, long_run, demo, tmp_path):
    out, checkpoint = tmp_path / "null.tsv", tmp_path / "null.tsv.ckpt"
    with start("permute", demo, "-n", 10**6, "--threads", 1, "-o", out, "--checkpoint-seconds", 1000) as process:
        next(line for line in process.stderr if line.startswith("Expected time"))
        process.terminate()
    assert (process.returncode, list(tmp_path.iterdir())) == (143, [checkpoint])
    assert "Not using" in cli("permute", demo, "-n", 30, "-o", out).stderr
    assert (out.read_text(), checkpoint.exists()) == (cli("permute", demo, "-n", 30).stdout, False)


def test_a_checkpoint_never_replaces_an_input(cli, demo, tmp_path):
    (tmp_path / "a.ckpt").write_text("snp1\n")
    assert cli("ii-scan", demo, "--set1", tmp_path / "a.ckpt", "-o", tmp_path / "a").exit_code == 2
    assert (tmp_path / "a.ckpt").read_text() == "snp1\n"
