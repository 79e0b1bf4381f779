"""The whole search again on shuffled labels: as a job that makes a null, or only until `p_search` is settled."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.arrays import short_id
from episcan.data.dataset import Dataset
from episcan.engine.job import Shard, State
from episcan.engine.memo import Memo
from episcan.engine.runner import Runner
from episcan.inference.null import Null, strata_numbers
from episcan.inference.null_shard import null_from
from episcan.inference.shuffling import SCHEME, has_uneven_calls, shuffled_study
from episcan.kernels.search.evaluate import PackedStudy
from episcan.kernels.shuffle import shuffled_cases
from episcan.methods.search.base import Search
from episcan.methods.search.confounding import Confounding
from episcan.methods.search.starts import StartingScan
from episcan.methods.search.study import check_labels, part_seeds, relabelled, study_of
from episcan.stats import Floats

EXCEEDANCES = 10
"""Permutations stop once so many have matched the best rule (Besag and Clifford 1991)."""

_UNIT = "shuffled searches"


@dataclass(frozen=True, eq=False)
class Shuffles:
    search: Search
    scan: StartingScan
    """It holds the samples that are searched."""
    seed: int
    strata: NDArray[np.int64] | None
    design: dict[str, str]
    """What a null must share with the search."""

    @classmethod
    def of(
        cls, search: Search, data: Dataset, seed: int, within: NDArray[Any] | None, confounding: Confounding
    ) -> "Shuffles":
        given = None if within is None else strata_numbers(within, data.trait)
        design = search.describe(data, confounding.identity()) | {
            "strata": "none" if given is None else short_id(given)
        }
        scan = search.starting_scan(data)
        if not confounding.searched.all():
            scan = replace(scan, data=data.select(samples=confounding.searched))
            check_labels(scan.data)
        return cls(search, scan, seed, confounding.strata_within(given), design)

    @property
    def data(self) -> Dataset:
        return self.scan.data

    @cached_property
    def moves_genotypes(self) -> bool:
        """Whether the call rate differs between cases and controls, so that missing calls must stay with the labels."""
        return has_uneven_calls(self.data)

    def best_score(self, study: PackedStudy, number: int, threads: int = 1) -> float:
        """Under permutation `number`; 0 if the search finds no rule."""
        scan = self.scan
        if self.moves_genotypes:
            scan = replace(scan, data=shuffled_study(self.data, self.seed, number, self.strata))
            study = study_of(scan.data)
        else:
            cases = shuffled_cases(self.data.classes[1], self.seed, range(number, number + 1), self.strata)[0]
            study = relabelled(study, cases)
        (seed,) = part_seeds(part_seeds(self.seed, 1)[0] + number, 1)
        scores = self.search.find(study, seed, scan.starts(study, threads)).scores
        return float(scores[0]) if len(scores) else 0.0

    def describe(self) -> dict[str, str]:
        return self.design | (SCHEME if self.moves_genotypes else {})


def sequential_p(maxima: Floats, scores: Floats) -> Floats:
    """For each score: 10 / the permutations up to its 10th exceedance, or else (1 + exceedances) / (1 + all)."""
    reached = np.cumsum(maxima >= scores[:, None], axis=1)
    needed = 1 + (reached < EXCEEDANCES).sum(axis=1)
    return np.where(needed <= len(maxima), EXCEEDANCES / needed, (1 + reached[:, -1]) / (1 + len(maxima)))


def permute_until_settled(shuffles: Shuffles, study: PackedStudy, best: float, most: int, runner: Runner) -> Floats:
    """The maxima of permutations 1, 2, ... up to `most`, or to the one that settles the p of the score `best`."""
    maxima: list[float] = []
    exceedances = 0
    runner.progress(_UNIT, 0, most)
    side_by_side, threads = shuffles.scan.share_threads(runner)
    for maximum in side_by_side.map(lambda number: shuffles.best_score(study, number, threads), range(1, most + 1)):
        maxima.append(maximum)
        runner.progress(_UNIT, len(maxima), most)
        exceedances += maximum >= best
        if exceedances == EXCEEDANCES:
            break
    return np.array(maxima)


@dataclass(frozen=True, eq=False)
class SearchNullJob:
    """A tile is one permutation. Those of other shards stay at minus infinity."""

    shuffles: Shuffles
    permutations: range
    shard: Shard
    unit: str = _UNIT
    _study: Memo[PackedStudy] = field(default_factory=Memo)

    @property
    def _own(self) -> range:
        return self.permutations[self.shard.number - 1 :: self.shard.count]

    @property
    def size(self) -> int:
        return len(self._own)

    def identity(self) -> dict[str, Any]:
        numbers = [self.permutations.start, self.permutations.stop]
        return self.shuffles.describe() | {
            "seed": self.shuffles.seed,
            "permutations": numbers,
            "shard": str(self.shard),
        }

    def tiles(self) -> Iterator[tuple[int, int]]:
        return ((number, 1) for number in self._own)

    def empty(self) -> State:
        return {"maxima": np.full(len(self.permutations), -np.inf)}

    def hint(self, state: State) -> None:
        return None

    def run(self, tile: int, hint: None) -> State:
        study = self._study.get(None, lambda: study_of(self.shuffles.data))
        place = tile - self.permutations.start
        return {"place": np.array([place]), "maximum": np.array([self.shuffles.best_score(study, tile)])}

    def merge(self, state: State, tile_state: State) -> State:
        state["maxima"][tile_state["place"]] = tile_state["maximum"]
        return state


def search_null(shuffles: Shuffles, permutations: range, shard: Shard | None, runner: Runner) -> Null:
    maxima = runner.run(SearchNullJob(shuffles, permutations, shard or Shard()))["maxima"]
    return null_from({"maxima": maxima}, permutations, shuffles.seed, shuffles.describe(), shard)
