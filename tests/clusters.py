"""Real Dask clusters on the loopback interface, for the tests and the benchmark."""

import json
import subprocess
import sys
import time
from pathlib import Path

DASK = [sys.executable, "-m", "dask"]
ROOT = Path(__file__).parent.parent


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


class Loopback:
    """`dask scheduler` and any number of `dask worker`, as processes that end with the `with` block."""

    def __init__(self, folder):
        self.folder, self.workers, self._processes = Path(folder), [], []

    def __enter__(self):
        record = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", record)
        try:
            wait_until(lambda: record.exists() and record.read_text().rstrip().endswith("}"))
        except BaseException:
            self.__exit__()
            raise
        self.address = json.loads(record.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()

    def add_workers(self, count, *options):
        """Start workers of one thread, and wait until they have joined."""
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self.folder / "scratch", *options]
        new = [self._start("worker", self.address, *options) for _ in range(count)]
        self.workers += new
        wait_until(lambda: all("Registered to" in worker.log.read_text() for worker in new))

    def genotype_files(self):
        return sorted(self.folder.glob("scratch/**/episcan-*/*.bed"))

    def _start(self, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        log = self.folder / f"dask-{len(self._processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen([*DASK, *map(str, arguments), *local], stdout=file, stderr=file, cwd=ROOT)
        process.log = log
        self._processes.append(process)
        return process
