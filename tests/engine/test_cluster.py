import gc
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from episcan import DataError, Runner
from episcan.engine.resources import Footprint
from episcan.io.read import read_dataset
from episcan.models.binary.device import has_gpu
from tests.clusters import Loopback, wait_until
from tests.engine.toy_job import ToyJob
from tests.reference.measured import adjusted_scan

pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Loopback(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.add_workers(2, "--memory-limit", "2GiB")
        yield cluster


@pytest.fixture(scope="module")
def job(demo):
    data = read_dataset(demo)
    whole = data.select(samples=np.arange(data.n_samples) % 3 > 0)
    return ToyJob(100, data=whole.select(np.arange(199, 0, -2)).updated(unnarrowed=whole))


def seen(runner, job):
    return runner.run(job)["seen"].tolist()


def test_commands_give_the_single_runs_bytes(cli, demo, cluster):
    arguments = ["ii-scan", demo, "--permutations", 40, "--chr", "1-4"]
    result = cli(*arguments, "--scheduler", cluster.address)
    assert (result.exit_code, result.stdout) == (0, cli(*arguments).stdout)


@pytest.mark.parametrize("is_measured", [True, False])
def test_adjusted_scans_give_the_single_runs_bytes(cluster, is_measured):
    assert adjusted_scan(is_measured, Runner(scheduler=cluster.address)) == adjusted_scan(is_measured, Runner(1))


def test_a_scan_against_an_exposure_gives_the_single_runs_bytes(cli, demo, cluster):
    arguments = ("ii-scan", demo, "--exposure", "sex", "--permutations", 19)
    result = cli(*arguments, "--scheduler", cluster.address)
    assert (result.exit_code, result.stdout) == (0, cli(*arguments).stdout)


@pytest.mark.parametrize("cards", [[True, False], [True, True]])
@pytest.mark.parametrize("arguments", [["ii-scan"], ["permute", "-n", 40]])
def test_workers_that_turn_out_to_have_no_card_use_their_cpu(cli, demo, cluster, arguments, cards, monkeypatch):
    monkeypatch.setattr("episcan.engine.cluster.Cluster.ask_workers", lambda *_: cards)
    result = cli(*arguments, demo, "--device", "cuda", "--scheduler", cluster.address)
    assert (result.exit_code, result.stdout) == (0, cli(*arguments, demo).stdout)


def test_cuda_needs_a_card_on_some_worker(cli, demo, cluster):
    result = cli("ii-scan", demo, "--device", "cuda", "--scheduler", cluster.address)
    assert (result.exit_code, "No Dask worker has a usable GPU" in result.stderr) == (
        (0, False) if has_gpu() else (2, True)
    )


def test_power_gives_the_single_runs_bytes(cli, cluster):
    arguments = ["power", "--model", "xor", "--h2", 0.03, "--snps", 20, "--cases", 100, "--replicates", 12]
    result = cli(*arguments, "--scheduler", cluster.address)
    assert (result.exit_code, result.stdout) == (0, cli(*arguments).stdout)


def test_genotypes_travel_once_and_leave_with_the_client(cluster, job, monkeypatch):
    gc.collect()
    wait_until(lambda: not cluster.genotype_files())
    monkeypatch.setattr("episcan.data.genotypes._BLOCK_BYTES", 10_000)
    runner, expected = Runner(scheduler=cluster.address), seen(Runner(1), job)
    assert seen(runner, job) == expected
    files = {path: path.stat() for path in cluster.genotype_files()}
    assert [status.st_size for status in files.values()] == [3 + 100 * 250] * 2
    assert seen(runner, job) == expected
    assert {path: path.stat().st_mtime_ns for path in cluster.genotype_files()} == {
        path: status.st_mtime_ns for path, status in files.items()
    }
    del runner
    gc.collect()
    wait_until(lambda: not cluster.genotype_files())


def test_limits_are_the_workers(cluster):
    runner = Runner(7, scheduler=cluster.address)
    assert runner.job_threads() == 2
    with pytest.raises(DataError, match=r"Dask worker .* allows 1,638 MiB"):
        runner.require_memory(Footprint(1 << 31, 0))


def test_a_tiles_error_comes_back(cluster):
    with pytest.raises(ZeroDivisionError):
        Runner(scheduler=cluster.address).run(ToyJob(fails_at=3))


def test_workers_of_another_version_are_refused(cluster, monkeypatch):
    monkeypatch.setattr("episcan.engine.delivery.__version__", "99")
    with pytest.raises(DataError, match="Install 99 there"):
        Runner(scheduler=cluster.address).run(ToyJob())


def test_workers_may_die_and_join_but_the_scheduler_may_not(job, tmp_path):
    slow = ToyJob(100, seconds=0.01, data=job.data)
    with Loopback(tmp_path) as cluster, ThreadPoolExecutor(1) as later:

        def upset(unit, done, total):
            if done in (5, 40):
                cluster.workers[done == 40].kill()
            if done == 40:
                later.submit(cluster.add_workers, 1)

        cluster.add_workers(2)
        assert seen(Runner(progress=upset, scheduler=cluster.address), slow) == seen(Runner(1), job)
        runner = Runner(progress=lambda _, done, __: done and cluster.scheduler.kill(), scheduler=cluster.address)
        with pytest.raises(DataError, match="Lost the Dask scheduler"):
            runner.run(slow)


def test_an_unreachable_scheduler_is_an_error_before_the_data_are_read(cli, monkeypatch):
    monkeypatch.setattr("episcan.engine.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = cli("ii-scan", "absent", "--scheduler", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (result.exit_code, "No Dask scheduler answers" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "address", ["", "tcp://127.0.0.1:port", "nothing://127.0.0.1:1", "127.0.0.1", "127.0.0.1:65537"]
)
def test_a_malformed_address_is_bad_usage(cli, demo, address):
    assert cli("ii-scan", demo, "--scheduler", address).exit_code == 2


def test_without_dask_the_error_says_how_to_install_it(cli, demo, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[dask]"' in cli("permute", demo, "--scheduler", "127.0.0.1:1").stderr


def test_an_adaptive_cluster_starts_a_worker_and_grows_with_the_work(monkeypatch, tmp_path):
    from distributed import LocalCluster

    monkeypatch.setattr("episcan.engine.cluster._SECONDS_A_THREAD", 0.05)
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp", "local_directory": tmp_path}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **local) as cluster:
        cluster.adapt(maximum=2, interval="50ms")

        def wait_for_second_worker(unit, done, total):
            if done == 20:
                wait_until(lambda: len(cluster.workers) == 2)

        runner = Runner(progress=wait_for_second_worker, scheduler=cluster.scheduler_address)
        assert seen(runner, ToyJob(40, seconds=0.01)) == list(range(40))
