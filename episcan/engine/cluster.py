"""Runs tiles on an existing Dask cluster, whose workers may come and go and need share no files with this process."""

import contextlib
import logging
import math
import pickle
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import distributed
from distributed.comm import CommClosedError

from episcan.engine import worker
from episcan.engine.delivery import JobSender, PackedJob
from episcan.engine.job import Job, State
from episcan.engine.resources import Footprint
from episcan.errors import DataError, EpiscanError, UsageError

_CONNECT_SECONDS = 4
_POLL_SECONDS = 0.5
_TASK_SECONDS = 0.5
_TASKS_A_SECOND = 200
"""More than this keeps the scheduler busy, so tasks grow on a large cluster."""
_TASKS_A_THREAD = 3
_SECONDS_A_THREAD = 30
"""An adaptive cluster is asked for a thread for each so many seconds of work that are left."""
_MOST_THREADS_ASKED = 1000
_REQUESTS_A_THREAD = 10
"""By default Dask reckons half a second for a task that has never run, and adds a thread for each five seconds."""

Tiles = Iterator[tuple[Any, int]]


@dataclass(eq=False)
class _Task:
    tiles: list[tuple[Any, int]]
    future: Any = None
    workers: frozenset[str] = frozenset()
    """Where Dask may run it."""


class _ReadyWorkers:
    """The workers that hold a job. Those that join later are supplied in the background while the others go on."""

    def __init__(self, workers: Callable[[], dict[str, int]], sender: JobSender, packed: PackedJob) -> None:
        self._workers, self._sender, self._packed = workers, sender, packed
        self._background = ThreadPoolExecutor(1)
        self._delivery: Future[set[str]] | None = None
        self._ready: dict[str, int] = {}
        self._next_poll = 0.0

    def ready(self) -> dict[str, int]:
        """The threads of each such worker, of which there is at least one."""
        while not self._ready or time.monotonic() >= self._next_poll:
            supplied = set(self._ready)
            if self._delivery is not None and (self._delivery.done() or not supplied):
                supplied, self._delivery = supplied | self._delivery.result(), None
            workers = self._workers()
            self._ready = {address: threads for address, threads in workers.items() if address in supplied}
            if self._delivery is None and (new := workers.keys() - supplied):
                self._delivery = self._background.submit(self._sender.deliver, self._packed, new)
            self._next_poll = time.monotonic() + _POLL_SECONDS
        return self._ready

    def check_again(self) -> None:
        """Check every worker again, since one has lost the job."""
        self._ready = {}


class _Demand:
    """Tells an adaptive cluster how many threads there is work for.

    Such a cluster grows with its queue of tasks, and ours are only submitted to workers that hold the genotypes. So
    tasks that no worker can run stand in the queue for the rest. A cluster of fixed size ignores them.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._requests: list[Any] = []

    def ask(self, threads: float) -> None:
        size = math.ceil(min(threads, _MOST_THREADS_ASKED)) * _REQUESTS_A_THREAD
        if size > 2 * len(self._requests):
            more = range(len(self._requests), size)
            self._requests += self._client.map(abs, more, resources={"episcan-request": 1}, pure=False)
        del self._requests[size:]


def _connect(address: str) -> Any:
    # A client that failed is closed here. Left to the garbage collector, it can deadlock with the next one's start.
    client = distributed.Client.__new__(distributed.Client)
    with contextlib.ExitStack() as failure:
        failure.callback(client.close)
        try:
            distributed.Client.__init__(client, address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except OSError:
            raise DataError(
                f"No Dask scheduler answers at {address}. Run `dask scheduler`, and give the address that it prints."
            ) from None
        except (ValueError, TypeError, RuntimeError, OverflowError) as error:
            raise UsageError(f"Cannot use the scheduler {address} ({error}). Give tcp://HOST:PORT.") from None
        failure.pop_all()
    return client


class Cluster:
    """A connection to a Dask scheduler."""

    def __init__(self, address: str) -> None:
        if not address.strip():
            raise UsageError("The scheduler's address is empty. Give one such as tcp://node1:8786.")
        if (port := address.strip().rpartition(":")[2]).isdecimal() and int(port) > 0xFFFF:  # it would wrap around
            raise UsageError(f"Cannot use the scheduler {address}: ports end at 65535. Give tcp://HOST:PORT.")
        self._address = address
        self._client = _connect(address.strip())
        self._sender = JobSender(self._client)
        self._first_worker = _Demand(self._client)
        # Closing waits for Dask's event loop, whose own thread may be the one that collects this object.
        weakref.finalize(self, threading.Thread(target=self._client.close, daemon=True).start).atexit = False

    def threads(self) -> int:
        """The threads of all the workers, once there is one."""
        with self._explained():
            return sum(self._workers().values())

    def require_memory(self, footprint: Footprint) -> None:
        with self._explained():
            for address, (_, threads, limits) in self._sender.describe(self._workers()).items():
                footprint.require(threads, limits, f" of the Dask worker {address}")

    def ask_workers(self, question: Callable[[], Any]) -> list[Any]:
        """What `question` returns on each worker."""
        with self._explained():
            return list(self._sender.call(question, self._workers()).values())

    def results(self, job: Job, tiles: Tiles, hint: Callable[[], Any]) -> Iterator[tuple[State, int]]:
        """Each tile's state and size, in order. Tiles travel in batches that are sized by the time they take."""
        packed = self._sender.pack(job)
        prepared = _ReadyWorkers(self._workers, self._sender, packed)
        pending: deque[_Task] = deque()
        batch, size, done, spent, demand = 1, job.size, 0, 0.0, _Demand(self._client)
        with self._explained(), contextlib.ExitStack() as stack:
            stack.callback(demand.ask, 0)
            while True:
                ready = prepared.ready()
                threads, addresses = sum(ready.values()), frozenset(ready)
                while len(pending) < _TASKS_A_THREAD * threads and (some := list(islice(tiles, batch))):
                    pending.append(_Task(some))
                if not pending:
                    return
                # Dask itself moves a task whose worker dies, as long as one of the task's workers is left.
                for task in pending:
                    if task.workers.isdisjoint(addresses):
                        self._submit(task, packed, addresses, hint())
                try:
                    outcome = pending[0].future.result(_POLL_SECONDS)
                except TimeoutError:
                    continue
                if outcome is None:
                    pending[0].workers = frozenset()
                    prepared.check_again()
                    continue
                states, seconds = outcome
                wanted = max(_TASK_SECONDS, threads / _TASKS_A_SECOND) * len(states) / max(seconds, 1e-6)
                batch = max(1, min(round(wanted), 2 * len(states)))
                sizes = [tile_size for _, tile_size in pending.popleft().tiles]
                done, spent = done + sum(sizes), spent + seconds
                # The first tasks load or compile the kernels, and would overstate the work.
                if spent > _SECONDS_A_THREAD:
                    demand.ask(spent * (size - done) / max(done, 1) / _SECONDS_A_THREAD)
                yield from zip(states, sizes, strict=True)

    def _submit(self, task: _Task, packed: PackedJob, workers: frozenset[str], hint: Any) -> None:
        arguments = self._sender.run, packed.number, pickle.dumps(([tile for tile, _ in task.tiles], hint))
        task.future = self._client.submit(worker.run_tiles, *arguments, workers=list(workers), pure=False)
        task.workers = workers

    def _workers(self) -> dict[str, int]:
        """Each worker's threads. A queueing system may take hours to start the first."""
        if not (workers := self._client.nthreads()):
            logging.getLogger("episcan").warning(f"The Dask scheduler {self._address} has no workers. Waiting for one.")
            # This request stays, lest the worker be retired while the command prepares its next job.
            self._first_worker.ask(1)
        while not workers:
            time.sleep(_POLL_SECONDS)
            workers = self._client.nthreads()
        return dict(workers)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise DataError("Dask workers keep dying on one task. See their logs; they may need more memory.") from None
        except EpiscanError:
            raise
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CommClosedError | CancelledError):
                raise
            raise DataError(f"Lost the Dask scheduler {self._address}. Start it, and repeat the command.") from None
