"""The scan as a job: screen a tile, score its candidates exactly, and judge those that pass."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.arrays import short_id
from episcan.data.hits import UNITS
from episcan.engine.job import Shard, State
from episcan.engine.space import Tile
from episcan.inference.judge import Judge
from episcan.kernels.tables import Sets
from episcan.methods.scan.retention import Retention, unjudged
from episcan.models.base import ScanScreen
from episcan.models.design import ScanDesign
from episcan.models.statistics import INFORMATION, LRT


@dataclass(frozen=True, eq=False)
class ScanJob:
    design: ScanDesign
    judge: Judge
    retention: Retention
    screen: ScanScreen
    shard: Shard
    _highest_floor: list[float] = field(default_factory=lambda: [-np.inf])
    """Shared by this process's tiles, which would otherwise wait for a merge to learn from each other."""

    @property
    def unit(self) -> str:
        return UNITS[self.design.order]

    @property
    def size(self) -> int:
        return self.design.space.size(self.shard)

    def identity(self) -> dict[str, Any]:
        judge = self.judge
        return self.design.describe() | {
            "best": self.retention.best,
            "keeps_passing": self.retention.keeps_passing,
            "thresholds": [repr(judge.ranked.value), repr(judge.interaction.value)],
            "null": judge.ranked.null and short_id(judge.ranked.null.maxima),
            "leads": short_id(*(lead.codes for lead in judge.leads)),
            "chromosomes": short_id(self.design.data.snps.chromosomes.astype(str)),
            "tiles": [*self.screen.tile_shape, self.shard.number, self.shard.count],
        }

    def tiles(self) -> Iterator[tuple[Tile, int]]:
        return self.design.space.tiles(*self.screen.tile_shape, self.shard)

    def empty(self) -> State:
        return unjudged(np.empty((0, self.design.order), np.int64), np.empty(0))

    def hint(self, state: State) -> float:
        return self.retention.floor(state)

    def merge(self, state: State, tile_state: State) -> State:
        return self.retention.combine(state, tile_state) if len(tile_state["scores"]) else state

    def run(self, tile: Tile, hint: float) -> State:
        hits, waiting = self.empty(), []

        def floor() -> float:
            self._highest_floor[0] = highest = max(hint, self.retention.floor(hits), self._highest_floor[0])
            return highest

        for sets in self.screen.candidates(tile, lambda: self._screening_floors(floor())):
            waiting.append(self._score(np.sort(sets, axis=1), floor()))
            # Sorting a long list again for each short batch would take quadratic time.
            if 4 * sum(len(batch["scores"]) for batch in waiting) > len(hits["scores"]):
                hits, waiting = self.retention.combine(hits, *waiting), []
        return self.retention.combine(hits, *waiting) if waiting else hits

    @cached_property
    def _thresholds(self) -> tuple[float, float]:
        """The values of the ranked statistic and of `lrt` from which a row is kept whatever its rank."""
        if not self.retention.keeps_passing:
            return np.inf, np.inf
        by_lrt_too = self.design.statistic == INFORMATION and self.design.order > 1
        return self.judge.ranked.value, self.judge.interaction.value if by_lrt_too else np.inf

    def _screening_floors(self, floor: float) -> NDArray[np.float32]:
        """Floors for the ranked statistic, for `lrt`, and for a bound that covers both."""
        statistic, own, lrt = self.design.statistic, min(floor, self._thresholds[0]), self._thresholds[1]
        if statistic == LRT:
            own, lrt = np.inf, own
        return self.judge.model.screening(self.design).floors([own, lrt, min(own, lrt)])

    def _score(self, sets: Sets, floor: float) -> State:
        tests, (threshold, lrt_threshold) = self.judge.test(sets), self._thresholds
        passing = tests.scores >= threshold
        if lrt_threshold < np.inf:
            passing[~passing] = tests.take(~passing).lrt_reaches(lrt_threshold)
        kept = passing | (tests.scores >= floor)
        hits = unjudged(sets[kept], tests.scores[kept])
        if passing.any():
            hits["verdicts"][passing[kept]], hits["explained_by"][passing[kept]] = self.judge(tests.take(passing))
        return hits
