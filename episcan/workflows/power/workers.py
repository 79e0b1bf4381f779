"""Worker processes for long runs of small replicates, which spend too much time in Python for threads to scale."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any, Self

from episcan.engine.job import State
from episcan.engine.processes import process_pool
from episcan.errors import EpiscanError

Work = Callable[[Any], State]

WORKER_BYTES = 200 << 20

_TRIAL_SECONDS = 0.3
_WORTH_STARTING_SECONDS = 4.0
_BUSY_ENOUGH = 0.85

_work_of_this_process: list[Work] = []


class Workers:
    """Runs tiles on the calling threads, and moves them to a pool of processes once the threads leave cores idle."""

    def __init__(self, work: Work, tiles: int, threads: int) -> None:
        self._work, self._tiles, self._threads = work, tiles, threads
        self._lock, self._cores = threading.Lock(), threading.Semaphore(threads)
        self._done = 0
        self._start = (0.0, 0.0)
        self._wanted: bool | None = None
        self._pool: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._wanted = False
        if self._pool:
            self._pool.shutdown(kill_workers=True)

    def run(self, tile: Any) -> State:
        if self._wanted:
            try:
                return self._pool.submit(_run_in_worker, tile).result()
            except (BrokenExecutor, EpiscanError):
                # If the tile was at fault, it now raises its own error here.
                self._wanted = False
        with self._cores:
            state = self._work(tile)
        with self._lock:
            self._done += 1
            if self._wanted is None:
                self._wanted = self._start_pool() if (pays := self._processes_would_help()) else pays
        return state

    def _processes_would_help(self) -> bool | None:
        """Whether cores stand idle and much is left to do; None while it is too early to tell."""
        # The first tiles load kernels, and so do not count.
        if self._done <= self._threads:
            self._start = time.perf_counter(), time.process_time()
        wall, cpu = time.perf_counter() - self._start[0], time.process_time() - self._start[1]
        if wall < _TRIAL_SECONDS or self._done < 2 * self._threads:
            return None
        left = wall * (self._tiles - self._done) / (self._done - self._threads)
        return left > _WORTH_STARTING_SECONDS and cpu < _BUSY_ENOUGH * self._threads * wall

    def _start_pool(self) -> bool:
        self._pool = process_pool(self._threads, partial(_keep_work, self._work))
        return True


def _keep_work(work: Work) -> None:
    _work_of_this_process.append(work)


def _run_in_worker(tile: Any) -> State:
    return _work_of_this_process[0](tile)
