"""Runs tiles on a pool of threads or a Dask cluster, and hands their results back in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING, Protocol, TypeVar

from episcan.engine.job import Job, Position, State
from episcan.engine.resources import Footprint, default_threads, memory_limits
from episcan.errors import UsageError
from episcan.wording import option

if TYPE_CHECKING:
    from episcan.engine.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Called with the unit of work, how many are done and how many there are; first with none done."""


def _silent(unit: str, done: int, total: int) -> None:
    pass


class ProgressStore(Protocol):
    def resume(self, job: Job) -> Position:
        """Where to go on with `job`. The keeper watches the position from then on."""


@dataclass(frozen=True)
class Runner:
    """Where and how work runs. It never changes a result."""

    threads: int = field(default_factory=default_threads)
    progress: Progress = _silent
    device: str = "auto"
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then run the tiles of jobs."""
    checkpoint: ProgressStore | None = None
    """A `Checkpoint`, which lets jobs go on where an earlier run stopped."""

    @cached_property
    def cluster(self) -> "Cluster | None":
        """The connection to `scheduler`, made on first use."""
        if self.scheduler is None:
            return None
        if find_spec("distributed") is None:
            install = 'pip install ".[dask]"'
            raise UsageError(f"{option('scheduler')} needs Dask. Install it from episcan's folder: {install}")
        from episcan.engine.cluster import Cluster

        return Cluster(self.scheduler)

    def job_threads(self) -> int:
        """How many threads would run a job now."""
        return self.cluster.threads() if self.cluster else self.threads

    def require_memory(self, footprint: Footprint) -> None:
        """Refuse a job that cannot fit where it would run."""
        if self.cluster:
            self.cluster.require_memory(footprint)
        else:
            footprint.require(self.threads, memory_limits())

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`function` of each item, in order, on this machine. Only a few items are started ahead of the caller."""
        if self.threads == 1:
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(self.threads)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) >= 2 * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def run(self, job: Job) -> State:
        """The merged state of all the job's tiles."""
        position = self.checkpoint.resume(job) if self.checkpoint else Position(job.empty())
        tiles, hint, size = islice(job.tiles(), position.tiles, None), job.hint(position.state), job.size
        self.progress(job.unit, 0, size)
        if self.cluster:
            results = self.cluster.results(job, tiles, lambda: hint)
        else:
            results = self.map(lambda tile: (job.run(tile[0], hint), tile[1]), tiles)
        for tile_state, tile_size in results:
            position.advance(job, tile_state, tile_size)
            hint = job.hint(position.state)
            self.progress(job.unit, position.done, size)
        return position.state
