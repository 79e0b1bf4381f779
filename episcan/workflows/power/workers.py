"""Worker processes for long runs of small replicates, which spend too much time in Python for threads to scale.

A worker reads its work and then tiles from standard input, so it ends when its parent does, however that happens.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from episcan.engine.job import State

Work = Callable[[Any], State]

WORKER_BYTES = 200 << 20

_TRIAL_SECONDS = 0.3
_WORTH_STARTING_SECONDS = 4.0
_BUSY_ENOUGH = 0.85


class Workers:
    """Runs tiles on the calling threads, and gives each thread a process once that is seen to pay."""

    def __init__(self, work: Work, tiles: int, threads: int) -> None:
        self._work, self._tiles, self._threads = work, tiles, threads
        self._lock = threading.Lock()
        self._done = 0
        self._start = (0.0, 0.0)
        self._wanted: bool | None = None
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._wanted = False
        for process in list(self._processes.values()):
            with contextlib.suppress(OSError), process:
                process.kill()

    def run(self, tile: Any) -> State:
        if self._wanted:
            try:
                return self._in_process(tile)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                # If the tile was at fault, it now raises its own error here.
                self._wanted = False
        state = self._work(tile)
        with self._lock:
            self._done += 1
            if self._wanted is None:
                self._wanted = self._pays()
        return state

    def _pays(self) -> bool | None:
        """Whether cores stand idle and much is left to do. The first tiles load kernels, and so do not count."""
        if self._done <= self._threads:
            self._start = time.perf_counter(), time.process_time()
        wall, cpu = time.perf_counter() - self._start[0], time.process_time() - self._start[1]
        if wall < _TRIAL_SECONDS or self._done < 2 * self._threads:
            return None
        left = wall * (self._tiles - self._done) / (self._done - self._threads)
        return left > _WORTH_STARTING_SECONDS and cpu < _BUSY_ENOUGH * self._threads * wall

    def _in_process(self, tile: Any) -> State:
        messages, thread = [tile], threading.get_ident()
        if thread not in self._processes:
            messages.insert(0, self._work)
            self._processes[thread] = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            )
        process: Any = self._processes[thread]
        process.stdin.writelines(map(pickle.dumps, messages))
        process.stdin.flush()
        return pickle.load(process.stdout)


def _serve() -> None:
    work = pickle.load(sys.stdin.buffer)
    while True:
        pickle.dump(work(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    _serve()
