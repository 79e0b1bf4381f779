"""What the engine needs to know of a piece of work."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

State = dict[str, NDArray[Any]]
"""The result of some tiles, as plain numeric arrays, so that it can be stored and sent."""


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`, counted from 1."""

    number: int = 1
    count: int = 1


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
