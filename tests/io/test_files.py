import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from episcan import DataError, UsageError
from episcan.io.files import check_outputs, remove_leftovers, settle_files, whole_file, whole_files, write_text


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_failure_leaves_the_earlier_files(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), whole_files(tmp_path / "a", tmp_path / "b") as files:
        for file in files:
            file.write(b"new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "old"}


def test_an_interruption_between_renames_finishes_the_group(tmp_path, monkeypatch):
    class Stopped(BaseException):
        pass

    def replace_then_stop(aside, target):
        os.rename(aside, target)  # noqa: PTH104
        monkeypatch.undo()
        settle_files()
        assert contents(tmp_path) == {"a": "new", "b": "new"}
        raise Stopped

    monkeypatch.setattr(type(tmp_path), "replace", replace_then_stop)
    with pytest.raises(Stopped), whole_files(tmp_path / "a", tmp_path / "b") as files:
        for file in files:
            file.write(b"new")


def test_rival_writers_leave_a_matching_group(tmp_path):
    def write(number):
        with whole_files(tmp_path / "a", tmp_path / "b") as files:
            for file in files:
                file.write(b"%d" % number)

    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            list(pool.map(write, range(4)))
            first, second = contents(tmp_path).values()
            assert first == second


def test_permissions_follow_the_umask_or_the_earlier_file(tmp_path):
    path, before = tmp_path / ("long" * 63), os.umask(0o027)
    try:
        write_text(path, "new")
    finally:
        os.umask(before)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o600)
    write_text(path, "newer")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_a_fifo_is_written_to_and_not_opened_by_the_check(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    check_outputs([fifo])
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(fifo.read_text)
        write_text(fifo, "new")
    assert received.result() == "new"
    assert fifo.is_fifo()


def test_a_descriptor_is_appended_to(tmp_path):
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"old ")
        with whole_file(f"/dev/fd/{log.fileno()}") as file:
            file.write(b"new")
    assert contents(tmp_path) == {"log": "old new"}


@pytest.mark.parametrize("alias", ["data", "soft", "hard"])
def test_an_input_is_refused_under_any_name(tmp_path, alias):
    (tmp_path / "data").write_text("data")
    (tmp_path / "soft").symlink_to("data")
    (tmp_path / "hard").hardlink_to(tmp_path / "data")
    with pytest.raises(UsageError, match="overwrite the input"):
        check_outputs([tmp_path / alias], [tmp_path / "data"])


@pytest.mark.parametrize(
    ("names", "error", "message"),
    [
        (["."], DataError, "names a folder"),
        (["new/"], DataError, "names a folder"),
        (["absent/a"], DataError, "no folder"),
        (["a", "./a"], UsageError, "Two outputs"),
    ],
)
def test_unusable_outputs_are_refused_without_a_trace(tmp_path, names, error, message):
    with pytest.raises(error, match=message):
        check_outputs([f"{tmp_path}/{name}" for name in names])
    assert contents(tmp_path) == {}


def test_leftovers_of_a_killed_run_go_and_a_live_runs_file_stays(tmp_path):
    with whole_file(tmp_path / "a") as file:
        (live,) = tmp_path.iterdir()
        live.with_name(live.name.replace(".tmp", "0.tmp")).write_text("killed")
        remove_leftovers([tmp_path / "a"])
        assert list(tmp_path.iterdir()) == [live]
        file.write(b"new")
    assert contents(tmp_path) == {"a": "new"}
