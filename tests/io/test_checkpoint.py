import resource
from dataclasses import replace
from pathlib import Path

import pytest

from episcan import Checkpoint, DataError, Runner
from episcan.io import checkpoint as module
from tests.clusters import wait_until
from tests.engine.toy_job import ToyJob
from tests.reference.measured import adjusted_scan

VERSION_1 = Path(__file__).parent / "samples" / "version1.ckpt"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.ckpt"


def interrupt(path, *jobs):
    with pytest.raises(ZeroDivisionError), Checkpoint(path) as checkpoint:
        try:
            for job in jobs:
                Runner(2, checkpoint=checkpoint).run(job)
        finally:
            checkpoint.save()


def finish(path, *jobs):
    """What each job saw, and how many tiles had to be run."""
    calls = []
    with Checkpoint(path) as checkpoint:
        runner = Runner(2, lambda unit, done, total: calls.append(done), checkpoint=checkpoint)
        seen = [runner.run(job)["seen"].tolist() for job in jobs]
    assert list(path.parent.iterdir()) == []
    return seen, len(calls) - len(jobs)


def test_each_job_of_a_run_goes_on_where_it_stopped(path):
    interrupt(path, ToyJob(fails_at=3))
    interrupt(path, ToyJob(), ToyJob(salt=100, fails_at=15))
    assert finish(path, ToyJob(), ToyJob(salt=100)) == ([list(range(20)), list(range(100, 120))], 5)


@pytest.mark.parametrize("is_measured", [True, False])
def test_a_resumed_adjusted_scan_gives_the_same_bytes(path, is_measured):
    fresh, resumed = [], []
    expected = adjusted_scan(is_measured, Runner(1, lambda *call: fresh.append(call)))

    def fail_in_the_scan(unit, done, total):
        if (unit, bool(done), total) == ("pairs", True, 60 * 59 // 2):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError), Checkpoint(path) as checkpoint:
        try:
            adjusted_scan(is_measured, Runner(1, fail_in_the_scan, checkpoint=checkpoint))
        finally:
            checkpoint.save()
    with Checkpoint(path) as checkpoint:
        runner = Runner(1, lambda *call: resumed.append(call), checkpoint=checkpoint)
        assert adjusted_scan(is_measured, runner) == expected
    assert len(resumed) <= len(fresh) - 2


@pytest.mark.parametrize("other", [ToyJob(salt=1), ToyJob(tile_size=2)])
def test_other_options_or_tiles_start_afresh(path, other):
    interrupt(path, ToyJob(fails_at=15))
    assert finish(path, other) == ([list(range(other.salt, other.salt + 20))], 20)


def test_another_version_starts_afresh(path, monkeypatch):
    interrupt(path, ToyJob(fails_at=15))
    monkeypatch.setattr(module, "__version__", "99")
    assert finish(path, ToyJob())[1] == 20


def test_a_mistyped_run_does_not_cost_the_checkpoint(path):
    interrupt(path, ToyJob(fails_at=15))
    interrupt(path, ToyJob(salt=1, fails_at=2))
    assert finish(path, ToyJob())[1] == 5


@pytest.mark.parametrize("damage", [lambda old: old[:-9], lambda old: old[:-9] + b"\x07" + old[-8:], lambda old: b""])
def test_a_damaged_checkpoint_is_not_used(path, damage, caplog):
    interrupt(path, ToyJob(fails_at=15))
    path.write_bytes(damage(path.read_bytes()))
    assert finish(path, ToyJob()) == ([list(range(20))], 20)
    assert "Starting from the beginning" in caplog.text


def test_version_1_is_read_and_a_later_one_refused(path, monkeypatch):
    monkeypatch.setattr(module, "__version__", "0.1.0")
    path.write_bytes(VERSION_1.read_bytes())
    assert finish(path, ToyJob()) == ([list(range(20))], 5)
    path.write_bytes(VERSION_1.read_bytes().replace(b"checkpoint 1", b"checkpoint 2"))
    with pytest.raises(DataError, match="later episcan"):
        finish(path, ToyJob())


def test_it_saves_by_itself(path):
    with Checkpoint(path, 0.01) as checkpoint:
        Runner(1, checkpoint=checkpoint).run(ToyJob())
        wait_until(path.exists)
    assert not path.exists()


def test_a_short_run_takes_no_fingerprint(path, monkeypatch):
    monkeypatch.delattr(ToyJob, "identity")
    assert finish(path, ToyJob())[1] == 20


def test_a_full_disk_costs_only_the_newest_checkpoint(path, caplog):
    job = ToyJob(n_tiles=3000, fails_at=15)
    interrupt(path, job)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
    try:
        interrupt(path, replace(job, fails_at=2999))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert caplog.text.count("File too large") == 1
    assert finish(path, replace(job, fails_at=None))[1] == 2985
