"""The permutations as a job: each permutation's running maximum screens the sets still to come."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.arrays import short_id
from episcan.data.hits import UNITS
from episcan.engine.job import Shard, State
from episcan.engine.memo import Memo
from episcan.engine.runner import Runner
from episcan.engine.space import Tile
from episcan.inference.shuffling import SCHEME, shuffled_study
from episcan.models.base import NullScreen, ScanScreen, TraitModel
from episcan.models.design import ScanDesign
from episcan.models.screen.permutations import scan_floors
from episcan.stats import Floats


@dataclass(frozen=True, eq=False)
class NullJob:
    model: TraitModel
    design: ScanDesign
    permutations: range
    seed: int
    strata: NDArray[np.int64] | None
    screen: NullScreen
    shard: Shard
    _traits: Memo[Any] = field(default_factory=Memo)

    @property
    def unit(self) -> str:
        return f"shuffled {UNITS[self.design.order]}"

    @property
    def size(self) -> int:
        return self.design.space.size(self.shard) * len(self.permutations)

    def describe(self) -> dict[str, str]:
        return self.design.describe() | {"strata": "none" if self.strata is None else short_id(self.strata)}

    def identity(self) -> dict[str, Any]:
        return self.describe() | {
            "seed": self.seed,
            "permutations": [self.permutations.start, self.permutations.stop],
            "tiles": [*self.screen.tile_shape, self.screen.batch_size, self.shard.number, self.shard.count],
        }

    def tiles(self) -> Iterator[tuple[tuple[Tile, range], int]]:
        for start in range(0, len(self.permutations), self.screen.batch_size):
            batch = self.permutations[start : start + self.screen.batch_size]
            for tile, size in self.design.space.tiles(*self.screen.tile_shape, self.shard):
                yield (tile, batch), size * len(batch)

    def empty(self) -> State:
        return {"maxima": np.full(len(self.permutations), -np.inf), "latest": np.zeros(2, np.int64)}

    def hint(self, state: State) -> tuple[int, Floats]:
        """Where the latest batch starts, and its maxima so far."""
        start, stop = state["latest"].tolist()
        return start, state["maxima"][start:stop].copy()

    def merge(self, state: State, tile_state: State) -> State:
        batch = state["maxima"][slice(*tile_state["latest"])]
        np.maximum(batch, tile_state["maxima"], out=batch)
        return state | {"latest": tile_state["latest"]}

    def run(self, tile: tuple[Tile, range], hint: tuple[int, Floats]) -> State:
        sets_tile, batch = tile
        start = batch.start - self.permutations.start
        maxima = hint[1].copy() if hint[0] == start and len(hint[1]) else np.full(len(batch), -np.inf)
        self._raise_maxima(sets_tile, batch, maxima)
        return {"maxima": maxima, "latest": np.array([start, start + len(batch)])}

    def _raise_maxima(self, sets_tile: Tile, batch: range, maxima: Floats) -> None:
        model, screening = self.model, self.model.screening(self.design)
        traits = self._traits.get(batch, lambda: model.resample(self.seed, batch, self.strata))
        for sets, rows in self.screen.candidates(sets_tile, batch, traits, lambda: screening.floors(maxima)):
            np.maximum.at(maxima, rows, model.score_resampled(sets, self.design.statistic, traits, rows))


@dataclass(frozen=True)
class OneAtATime:
    """The tiles of a scan, for permutations that each have genotypes of their own."""

    tile_shape: tuple[int, int]
    batch_size: int = 1

    def candidates(self, *_: Any) -> Iterator[Any]:
        raise NotImplementedError("Each permutation makes a screen of its own.")


@dataclass(frozen=True, eq=False)
class ShuffledGenotypesJob(NullJob):
    """Permutations that leave the missing calls with the trait. Each is a scan of another dataset, on the CPU."""

    def describe(self) -> dict[str, str]:
        return super().describe() | SCHEME

    def _prepare(self, number: int) -> tuple[TraitModel, ScanDesign, ScanScreen]:
        data = shuffled_study(self.design.data, self.seed, number, self.strata)
        model, design = replace(self.model, data=data), replace(self.design, data=data)
        return model, design, model.screening(design).for_scan(Runner(1, device="cpu"))

    def _raise_maxima(self, sets_tile: Tile, batch: range, maxima: Floats) -> None:
        is_whole_scan = len(sets_tile.columns) == len(self.design.space.snps) <= len(sets_tile.prefixes) + 1
        # Threads share a permutation's genotypes only if it has several tiles. Otherwise they would wait in turn.
        prepare = partial(self._prepare, batch.start)
        model, design, screen = prepare() if is_whole_scan else self._traits.get((batch, self.design), prepare)

        def floors() -> NDArray[np.float32]:
            return model.screening(design).floors(scan_floors(design, maxima[0]))

        for sets in screen.candidates(sets_tile, floors):
            maxima[0] = max(maxima[0], model.test(sets, design.statistic).scores.max())
