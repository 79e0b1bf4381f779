"""The scan as a job: screen a tile, score its candidates exactly, and judge those that pass."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.engine.job import Shard, State
from episcan.engine.space import Tile
from episcan.inference.null import short_id
from episcan.inference.verdicts import Judge
from episcan.kernels.bounds import screening_floors
from episcan.kernels.tables import Sets, joint_g
from episcan.methods.scan.retention import Retention, unjudged
from episcan.models.binary.device import ScanScreen
from episcan.models.binary.tables import STATISTICS, count_tables, rounded
from episcan.models.design import UNITS, ScanDesign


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
            "thresholds": [repr(judge.ranked.threshold), repr(judge.interaction.threshold)],
            "null": judge.ranked.null and short_id(judge.ranked.null.maxima),
            "leads": short_id(judge.lead_codes),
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
        by_lrt_too = self.design.statistic.name == "ii" and self.design.order > 1
        return self.judge.ranked.threshold, self.judge.interaction.threshold if by_lrt_too else np.inf

    def _screening_floors(self, floor: float) -> NDArray[np.float32]:
        """Floors for the ranked statistic, for `lrt`, and for a bound that covers both."""
        statistic, own, lrt = self.design.statistic, min(floor, self._thresholds[0]), self._thresholds[1]
        if statistic.name == "lrt":
            own, lrt = np.inf, own
        return screening_floors(statistic.screen, [own, lrt, min(own, lrt)], self.design.data.n_samples)

    def _score(self, sets: Sets, floor: float) -> State:
        statistic = self.design.statistic
        counts = count_tables(self.design.data, sets)
        scores = statistic.score(counts)
        threshold, lrt_threshold = self._thresholds
        passing = scores >= threshold
        if lrt_threshold < np.inf:
            unsure = ~passing & (rounded(joint_g(counts)) >= lrt_threshold)
            passing[unsure] = STATISTICS["lrt"].score(counts[unsure]) >= lrt_threshold
        kept = passing | (scores >= floor)
        hits = unjudged(sets[kept], scores[kept])
        if passing.any():
            judged = passing[kept]
            hits["verdicts"][judged], hits["explained_by"][judged] = self.judge(
                sets[passing], counts[passing], scores[passing]
            )
        return hits
