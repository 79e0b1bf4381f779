"""What happens on real nodes, with real processes: kills, full disks, rivals, and the recipes in the docs."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import episcan
from tests.clusters import ROOT, Loopback, wait_until

EPISCAN = [sys.executable, "-m", "episcan"]
SCAN = ["ii-scan", ROOT / "test_data" / "demo"]
LONG = {
    "ii-scan": ["ii-scan", "study.bed", "--permutations", 19, "--chr", "1-2"],
    "wide-scan": ["ii-scan", "study.bed"],
    "permute": ["permute", SCAN[1], "-n", 5000],
    "power": ["power", "--model", "xor", "--h2", 0.02, "--snps", 200, "--cases", 200, "--replicates", 60],
}


def start(*arguments, **options):
    def heed_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([*EPISCAN, *map(str, arguments)], preexec_fn=heed_signals, **options)


def output(*arguments, **options):
    process = start(*arguments, **options)
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return stdout


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("data") / "study"
    output("simulate", "--model", "xor", "--snps", 16_000, "--cases", 500, "--missing", 0.01, "-o", prefix)
    return prefix


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()


def link(prefix):
    for suffix in (".bed", ".bim", ".fam"):
        Path("study" + suffix).symlink_to(prefix.with_suffix(suffix))


@pytest.mark.parametrize(("name", "kills"), [("ii-scan", 14), ("wide-scan", 12), ("permute", 12), ("power", 12)])
def test_50_kills_at_random_moments(study, name, kills):
    link(study)
    arguments, out, moments = [*LONG[name], "--threads", 1], Path("out/result.tsv"), random.Random(name)
    output(*arguments)  # compiles
    began = time.monotonic()
    expected = output(*arguments)
    seconds, killed, resumed = time.monotonic() - began, 0, 0
    while killed < kills or not out.exists() or len(list(out.parent.iterdir())) > 2:
        out.unlink(missing_ok=True)
        # Checkpoints this frequent put many of the kills inside a write.
        process = start(*arguments, "-o", out, "--checkpoint-seconds", 0.01)
        try:
            process.wait(moments.uniform(0, seconds) if killed < kills else None)
        except subprocess.TimeoutExpired:
            process.kill()
        stderr = process.communicate()[1]
        killed, resumed = killed + (process.returncode == -9), resumed + ("Resuming" in stderr)
        assert process.returncode in (0, -9) and "Warning" not in stderr, stderr
        if out.exists() or process.returncode == 0:
            assert out.read_text() == expected
            assert episcan.read_provenance(out).describes(out)
        if process.returncode == 0:
            assert sorted(path.name for path in out.parent.iterdir()) == ["result.tsv", "result.tsv.json"]
    print(f"{name}: {killed} kills, {resumed} resumptions")
    assert resumed


def test_a_killed_worker_and_a_killed_client_cost_nothing(study):
    link(study)
    arguments, checkpoint = ["permute", SCAN[1], "-n", 30_000], Path("out/a.ckpt")
    with Loopback(Path.cwd()) as cluster:
        cluster.add_workers(2)
        remote = [*arguments, "--scheduler", cluster.address, "-o", "out/a", "--checkpoint-seconds", 0.1]
        with start(*remote) as client:
            wait_until(checkpoint.exists)
            client.kill()
        wait_until(lambda: not cluster.genotype_files(), 20)
        before = checkpoint.read_bytes()
        with start(*remote) as client:
            wait_until(lambda: checkpoint.read_bytes() != before)
            cluster.workers[0].kill()
            stderr = client.communicate()[1]
    assert (client.returncode, "Resuming" in stderr, "Traceback" in stderr) == (0, True, False)
    assert Path("out/a").read_text() == output(*arguments)


@pytest.mark.parametrize("warm", [True, False])
@pytest.mark.parametrize(
    "arguments",
    [
        ["ii-scan", "study.bed", "--order", 3, "--force"],
        ["permute", "study.bed"],
        ["power", "--model", "xor", "--replicates", 100_000],
        ["simulate", "--model", "xor", "--snps", 200_000, "--cases", 20_000],
        # Shuffling stops early unless the study holds a signal that the search finds.
        ["gearm", "--permutations", 100_000, SCAN[1]],
        ["dbmpso", "--permutations", 100_000, SCAN[1]],
        ["gaba", "--permutations", 100_000, SCAN[1]],
        ["ii-scan", "-"],
    ],
    ids=lambda arguments: "-".join(map(str, arguments[:2])),
)
def test_ctrl_c_ends_a_command_within_a_second(study, arguments, warm):
    link(study)
    environment = os.environ | ({} if warm else {"EPISCAN_CACHE_DIR": "cache"})
    with start(*arguments, "--threads", 1, "-o", "out/a", env=environment, stdin=subprocess.PIPE) as process:
        time.sleep(random.Random(str(arguments)).uniform(1, 3))
        began = time.monotonic()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130, process.stderr.read()
        print(f"{time.monotonic() - began:.3f} s")
        assert time.monotonic() - began < 1
    assert list(Path("out").iterdir()) == []


def with_mounts(script, **options):
    """Run a shell script that may mount what it likes, unseen by any other process."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*private, "mount -t tmpfs tmpfs out"]).returncode:
        pytest.skip("private mounts are not allowed here")
    return subprocess.run([*private, script, "sh", *EPISCAN, *SCAN], capture_output=True, text=True, **options)


def test_a_full_disk_is_one_error_and_keeps_the_earlier_result():
    script = 'mount -t tmpfs -o size=200k tmpfs out; "$@" --quiet -o out/a; "$@" --quiet --top 999 -o out/a'
    finished = with_mounts(script + "; echo $?; ls -A out; cat out/a")
    assert finished.stderr == "Error: out/a: No space left on device.\n"
    assert finished.stdout == "1\na\na.json\n" + output(*SCAN)


def test_a_read_only_install_home_and_output_folder():
    Path("home").mkdir()
    frozen = {Path(episcan.__file__).parent, Path(sys.prefix), Path("home").resolve(), Path("out").resolve()}
    script = "".join(f"mount --bind '{path}' '{path}' && mount -o remount,bind,ro '{path}' && " for path in frozen)
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    finished = with_mounts(script + '"$@" --quiet; "$@" -o out/a', env=environment | {"HOME": str(Path.cwd() / "home")})
    assert (finished.stdout, finished.stderr) == (output(*SCAN), "Error: out/a: Read-only file system.\n")


def test_eight_first_runs_at_once_and_then_a_damaged_cache():
    arguments, environment = [*SCAN, "--order", 1], os.environ | {"EPISCAN_CACHE_DIR": "cache"}
    expected = output(*arguments)
    for process in [start(*arguments, env=environment) for _ in range(8)]:
        assert (process.communicate()[0], process.returncode) == (expected, 0)
    assert "Compiling" not in start(*arguments, env=environment).communicate()[1]
    for number, entry in enumerate(sorted(Path("cache").iterdir())):
        content = entry.read_bytes()
        entry.write_bytes([b"", content[:-100], content[:500] + bytes(500) + content[1000:]][number % 3])
    assert output(*arguments, env=environment) == expected
    assert "Compiling" not in start(*arguments, env=environment).communicate()[1]


def test_two_runs_with_one_output_leave_one_whole_result():
    commands = [["permute", SCAN[1], "-n", 1500, "--seed", seed, "--threads", 1] for seed in (1, 2)]
    expected = {seed: output(*command) for seed, command in enumerate(commands, 1)}
    for _ in range(3):
        rivals = [start(*command, "-o", "out/a", "--checkpoint-seconds", 0.01) for command in commands]
        assert [(rival.communicate(), rival.returncode)[1] for rival in rivals] == [0, 0]
        record = episcan.read_provenance("out/a")
        assert record.describes("out/a")
        assert Path("out/a").read_text() == expected[record.seed]
        assert sorted(path.name for path in Path("out").iterdir()) == ["a", "a.json"]


def test_a_shard_fits_under_a_cap_that_its_bed_does_not():
    output("simulate", "--model", "xor", "--snps", 80_000, "--cases", 20_000, "--missing", 0.01, "-o", "wide")

    def capped(megabytes):
        command = ["sh", "-c", f'ulimit -d {megabytes * 1000} && exec "$@"', "sh", *EPISCAN]
        arguments = ["ii-scan", "wide", "--shard", "1/1000", "--threads", "1", "-o", "out/a"]
        return subprocess.run([*command, *arguments], capture_output=True, text=True)

    assert Path("wide.bed").stat().st_size > 800e6
    assert capped(600).returncode == 0
    assert re.search(r"needs about \d+ MiB .* ulimit -d allows 342 MiB", capped(350).stderr)


def recipe(first_words):
    return re.search(rf"```\w+\n({re.escape(first_words)}.*?)```", (ROOT / "docs/clusters.md").read_text(), re.DOTALL)[
        1
    ]


@pytest.fixture
def slurm(monkeypatch):
    """The demo as study.bed, and episcan and stand-ins for SLURM on the path."""
    link(SCAN[1])
    programs = {"episcan": " ".join(EPISCAN), "sbatch": f"{sys.executable} {ROOT}/tests/verify/sbatch.py"}
    Path("bin").mkdir()
    for name, command in (programs | {"scancel": "kill"}).items():
        Path("bin", name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)


def test_the_makefile_recipe(slurm):
    Path("Makefile").write_text(recipe("DATA = "))
    subprocess.run(["make"], check=True)
    assert "snp157" in Path("report.html").read_text()
    assert subprocess.run(["make", "--question"]).returncode == 0


def test_the_slurm_recipe(slurm):
    subprocess.run(["sh", "-c", recipe("# submit.sh")], env=os.environ | {"N": "3"}, check=True)
    assert Path("pairs.tsv").read_text() == output(*SCAN, "--maf", 0.05, "--permutations", 1000)


def test_the_slurm_recipe_stops_at_a_failed_submission(slurm):
    Path("bin/sbatch").write_text("#!/bin/sh\necho tried >> tries\nexit 1\n")
    assert subprocess.run(["sh", "-c", recipe("# submit.sh")]).returncode == 1
    assert Path("tries").read_text() == "tried\n"


@pytest.mark.parametrize("size", ["scale(jobs=2)", "adapt(maximum_jobs=2)"])
def test_the_jobqueue_recipe(slurm, size):
    pytest.importorskip("dask_jobqueue")
    local = (
        '"lo", scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"}, nanny=False, '
        'worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]'
    )
    script = recipe("# scan.py").replace('"ib0"', local).replace("scale(jobs=8)", size)
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    assert Path("pairs.tsv").read_text() == output(*SCAN, "--permutations", 1000)
