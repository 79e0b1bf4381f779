"""What runs on a Dask worker. A worker keeps a run's genotypes on its local disk, and its current job in memory."""

import io
import pickle
import shutil
import threading
import time
from pathlib import Path
from typing import Any

from episcan.engine.job import Job, State
from episcan.engine.resources import MemoryLimit, memory_limits
from episcan.version import __version__

Description = tuple[str, int, list[MemoryLimit]]


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, folder: Path) -> None:
        super().__init__(io.BytesIO(content))
        self._folder = folder

    def persistent_load(self, name: str) -> Path:
        return self._folder / name


class _Store:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self.folder = folder
        self.number = -1
        self.job: Job | bytes = b""
        self.lock = threading.Lock()


_stores: dict[str, _Store] = {}


class Lease:
    """An actor, which Dask drops when its client leaves or is killed. The run's genotypes go with it."""

    def __init__(self, run: str) -> None:
        self._run = run

    def __del__(self) -> None:
        if store := _stores.pop(self._run, None):
            shutil.rmtree(store.folder, ignore_errors=True)


def describe(dask_worker: Any) -> Description:
    """This worker's episcan version, threads and limits on memory."""
    limits = memory_limits()
    if size := dask_worker.memory_manager.memory_limit:
        # Dask pauses a worker at this share of its limit.
        share = dask_worker.memory_manager.memory_pause_fraction or 1
        limits.append(MemoryLimit(f"{share:.0%} of its --memory-limit", int(size * share), limits[0].used))
    return __version__, dask_worker.state.nthreads, limits


def open_store(run: str, dask_worker: Any) -> list[str]:
    """The names of the run's genotype files that are here already, whole."""
    if run not in _stores:
        _stores[run] = _Store(Path(dask_worker.local_directory, f"episcan-{run}"))
    return [path.name for path in _stores[run].folder.glob("*.bed")]


def write_block(run: str, name: str, offset: int, content: bytes, is_last: bool) -> None:
    aside = _stores[run].folder / f"{name}.part"
    with aside.open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(content)
    if is_last:
        aside.replace(aside.with_name(name))


def take_job(run: str, number: int, pickled: bytes) -> None:
    _stores[run].number, _stores[run].job = number, pickled


def run_tiles(run: str, number: int, work: bytes) -> tuple[list[State], float] | None:
    """The states of some tiles and the seconds they took, or None if the job is not here, as after a restart."""
    store = _stores.get(run)
    if store is None or store.number != number:
        return None
    with store.lock:
        if isinstance(store.job, bytes):
            store.job = _Unpickler(store.job, store.folder).load()
        job = store.job
    tiles, hint = pickle.loads(work)
    start = time.perf_counter()
    return [job.run(tile, hint) for tile in tiles], time.perf_counter() - start
