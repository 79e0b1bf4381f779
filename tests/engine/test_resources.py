import pytest

from episcan import DataError
from episcan.engine import resources
from episcan.engine.resources import Footprint, MemoryLimit, default_threads, memory_limits

MIB = 1 << 20

VERSION_2 = {
    "self/cgroup": "0::/slurm/job/step\n",
    "cgroups/slurm/job/step/memory.max": "max\n",
    "cgroups/slurm/job/step/cpu.max": "max 100000\n",
    "cgroups/slurm/job/memory.max": f"{300 * MIB}\n",
    "cgroups/slurm/job/cpu.max": "250000 100000\n",
}
VERSION_1 = {
    "self/cgroup": "4:memory:/job/step\n2:cpu,cpuacct:/job\n",
    "cgroups/memory/job/step/memory.limit_in_bytes": "9223372036854771712\n",
    "cgroups/memory/job/memory.limit_in_bytes": f"{300 * MIB}\n",
    "cgroups/cpu/cpu.cfs_quota_us": "-1\n",
    "cgroups/cpu/cpu.cfs_period_us": "100000\n",
    "cgroups/cpu/job/cpu.cfs_quota_us": "250000\n",
    "cgroups/cpu/job/cpu.cfs_period_us": "100000\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_a_limit_on_any_enclosing_cgroup_counts(files, tmp_path, monkeypatch):
    for name, text in (files | {"self/status": "Name:\tx\nVmRSS:\t  102400 kB\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "_PROCESS", tmp_path / "self")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path / "cgroups")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    assert default_threads() == 3
    assert min(memory_limits(), key=lambda limit: limit.size) == MemoryLimit("the cgroup", 300 * MIB, 100 * MIB)


def test_a_refusal_says_what_is_needed_and_what_would_fit():
    limits = [MemoryLimit("the machine", 999 * MIB, 0), MemoryLimit("the cgroup", 300 * MIB, 100 * MIB)]
    footprint = Footprint(100 * MIB, 50 * MIB)
    footprint.require(2, limits)
    with pytest.raises(DataError, match=r"400 MiB of memory on 4 threads, and the cgroup allows 300 MiB.*at most 2 th"):
        footprint.require(4, limits)


@pytest.mark.parametrize("command", ["ii-scan", "permute"])
def test_a_job_that_cannot_fit_is_refused_before_the_work(cli, demo, command, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "50")
    result = cli(command, demo)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "SLURM allows 50 MiB" in result.stderr
    assert "Working through" not in result.stderr
