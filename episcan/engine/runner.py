"""Runs tiles on a pool of threads, and hands their results back in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

from episcan.engine.job import Job, State
from episcan.engine.resources import default_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Called with the unit of work, how many are done and how many there are; first with none done."""


def _silent(unit: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Runner:
    """Where and how work runs. It never changes a result."""

    threads: int = field(default_factory=default_threads)
    progress: Progress = _silent
    device: str = "auto"

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`function` of each item, in order. Only a few items are started ahead of the caller."""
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
        state, done = job.empty(), 0
        hint = job.hint(state)
        self.progress(job.unit, done, job.size)
        for tile_state, size in self.map(lambda tile: (job.run(tile[0], hint), tile[1]), job.tiles()):
            state, done = job.merge(state, tile_state), done + size
            hint = job.hint(state)
            self.progress(job.unit, done, job.size)
        return state
