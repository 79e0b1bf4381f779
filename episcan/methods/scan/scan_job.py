"""The scan as a job: screen a tile, score its candidates exactly, and set aside those that need the checks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.arrays import short_id
from episcan.data.hits import UNITS
from episcan.engine.job import Shard, State
from episcan.engine.space import Tile
from episcan.inference.judge import Standard
from episcan.inference.verdicts import Verdict
from episcan.kernels.tables import Sets
from episcan.methods.scan.retention import UNJUDGED, Retention, new_rows
from episcan.models.base import ScanScreen, SetTests
from episcan.models.design import ScanDesign
from episcan.models.statistics import LRT
from episcan.stats import chi2_critical, p_from_log10p


def has_wanted_p(tests: SetTests, max_p: float | None) -> NDArray[np.bool_]:
    if max_p is None:
        return np.ones(len(tests.sets), bool)
    return p_from_log10p(tests.log10p(LRT, tests.lrt, tests.df)) <= max_p


@dataclass(frozen=True, eq=False)
class ScanJob:
    """Its state is the retained rows, and `pending`: the sets whose `lrt` passes, which are judged after the scan."""

    design: ScanDesign
    standard: Standard
    retention: Retention
    screen: ScanScreen
    shard: Shard
    guessed_floor: float = -np.inf
    """Sets that score less are taken to be of no interest. The result holds only if the floor then reaches this."""

    @cached_property
    def _highest_floor(self) -> list[float]:
        """Shared by this process's tiles, which would otherwise wait for a merge to learn from each other."""
        return [self.guessed_floor]

    @property
    def unit(self) -> str:
        return UNITS[self.design.order]

    @property
    def size(self) -> int:
        return self.design.space.size(self.shard)

    def identity(self) -> dict[str, Any]:
        ranked, retention = self.standard.ranked, self.retention
        return self.design.describe() | {
            "best": retention.best,
            "keeps_passing": retention.keeps_passing,
            "only": list(map(int, retention.only)),
            "max_p": retention.max_p,
            "thresholds": [repr(ranked.value), repr(self.standard.interaction.value)],
            "null": ranked.null and short_id(ranked.null.maxima),
            "chromosomes": short_id(self.design.data.snps.chromosomes.astype(str)),
            "tiles": [*self.screen.tile_shape, self.shard.number, self.shard.count, repr(self.guessed_floor)],
        }

    def tiles(self) -> Iterator[tuple[Tile, int]]:
        return self.design.space.tiles(*self.screen.tile_shape, self.shard)

    def empty(self) -> State:
        sets = np.empty((0, self.design.order), np.int64)
        return new_rows(sets, np.empty(0), np.empty(0, np.int8), np.empty(0, bool)) | {"pending": sets}

    def hint(self, state: State) -> float:
        return self.retention.floor(state)

    def _combined(self, state: State, *more: State) -> State:
        if any(len(part["scores"]) or part["cut"].any() for part in more):
            state = state | self.retention.combine(state, *more)
        if any(len(part["pending"]) for part in more):
            state = state | {"pending": np.concatenate([part["pending"] for part in (state, *more)])}
        return state

    def merge(self, state: State, tile_state: State) -> State:
        return self._combined(state, tile_state)

    def run(self, tile: Tile, hint: float) -> State:
        state, waiting = self.empty(), []

        def floor() -> float:
            self._highest_floor[0] = highest = max(hint, self.retention.floor(state), self._highest_floor[0])
            return highest

        for sets in self.screen.candidates(tile, lambda: self._screening_floors(floor())):
            waiting.append(self._score(np.sort(sets, axis=1), floor()))
            # Sorting a long list again for each short batch would take quadratic time.
            if 4 * sum(len(batch["scores"]) for batch in waiting) > len(state["scores"]):
                state, waiting = self._combined(state, *waiting), []
        return self._combined(state, *waiting)

    @cached_property
    def _least_lrt(self) -> float:
        """The `lrt` from which a set matters whatever its rank. The screen of an accuracy cannot bound it."""
        if not self.design.statistic.is_chi_square:
            return np.inf
        for_its_p = np.inf if self.retention.max_p is None else chi2_critical(self.retention.max_p, 1)
        return min(self.standard.interaction.lowest if self.design.order > 1 else np.inf, for_its_p)

    def _screening_floors(self, floor: float) -> NDArray[np.float32]:
        """Floors for the ranked statistic, for `lrt`, and for a bound that covers both."""
        own, lrt = min(floor, self.standard.ranked.lowest), self._least_lrt
        if self.design.statistic == LRT:
            own, lrt = np.inf, min(own, lrt)
        elif not self.design.statistic.tests_interaction:
            own = min(own, lrt)  # the joint statistic is at least `lrt`
        return self.standard.model.screening(self.design).floors([own, lrt, min(own, lrt)])

    def _score(self, sets: Sets, floor: float) -> State:
        standard, tests = self.standard, self.standard.test(sets)
        may_pass = tests.scores >= standard.ranked.lowest
        if self._least_lrt < np.inf:
            may_pass[~may_pass] = tests.take(~may_pass).lrt_reaches(self._least_lrt)
        verdicts, is_pending = np.full(len(sets), UNJUDGED, np.int8), np.zeros(len(sets), bool)
        wanted = np.full(len(sets), self.retention.max_p is None)
        if may_pass.any():
            some = tests.take(may_pass)
            found = standard.verdicts(some)
            verdicts[may_pass] = np.where(found == Verdict.NOT_SIGNIFICANT, UNJUDGED, found)
            is_pending[may_pass], wanted[may_pass] = (
                standard.needs_checks(some),
                has_wanted_p(some, self.retention.max_p),
            )
        kept = (may_pass | (tests.scores >= floor)) & ~is_pending
        return new_rows(sets[kept], tests.scores[kept], verdicts[kept], wanted[kept]) | {"pending": sets[is_pending]}
