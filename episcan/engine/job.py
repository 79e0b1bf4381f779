"""What the engine needs to know of a piece of work."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy.typing import NDArray

from episcan.errors import UsageError

State = dict[str, NDArray[Any]]
"""The result of some tiles, as plain numeric arrays, so that it can be stored and sent."""


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`, counted from 1."""

    number: int = 1
    count: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.number <= self.count:
            raise UsageError(f"There is no shard {self}. Give K/N with K from 1 to N, as in 3/64.")

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


class Job(Protocol):
    """Work cut into tiles of well under a second. It is picklable, and tiles may run on any thread or host."""

    @property
    def unit(self) -> str:
        """What is being counted, in the plural: "pairs"."""

    @property
    def size(self) -> int:
        """How many units all the tiles hold."""

    def identity(self) -> dict[str, Any]:
        """JSON that differs whenever the tiles or their results could. It may be slow."""

    def tiles(self) -> Iterable[tuple[Any, int]]:
        """Each tile, small and picklable, with its size in units: always the same ones in the same order."""

    def empty(self) -> State:
        """The state before any tile."""

    def hint(self, state: State) -> Any:
        """Something small that lets later tiles skip work. A stale hint never changes the final state."""

    def run(self, tile: Any, hint: Any) -> State:
        """The state of one tile alone."""

    def merge(self, state: State, tile_state: State) -> State:
        """Add the next tile, in order. It may reuse the arrays of `state`."""


class Position:
    """How far a job has come: the merged state of its first `tiles` tiles, which hold `done` units."""

    def __init__(self, state: State, tiles: int = 0, done: int = 0) -> None:
        self.state, self.tiles, self.done = state, tiles, done
        self._lock = threading.Lock()

    def advance(self, job: Job, tile_state: State, size: int) -> None:
        with self._lock:
            self.state, self.tiles, self.done = job.merge(self.state, tile_state), self.tiles + 1, self.done + size

    def copy(self) -> "Position":
        """A consistent copy, which another thread may take while the job runs."""
        with self._lock:
            return Position({name: values.copy() for name, values in self.state.items()}, self.tiles, self.done)


@dataclass(frozen=True, eq=False)
class Part:
    """What one shard found. `merge` joins the parts of all the shards."""

    command: str
    """Which command made it: "ii-scan" or "permute"."""
    shard: Shard
    analysis: dict[str, Any]
    """JSON that is equal for parts that belong together."""
    arrays: dict[str, NDArray[Any]]
    record: dict[str, Any] = field(default_factory=dict)
    """Entries for the provenance record of the merged result."""
