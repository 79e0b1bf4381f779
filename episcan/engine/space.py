"""The SNP sets that a scan tests, and their division into tiles. No list of the sets is ever made."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from episcan.engine.job import Shard

Indices = NDArray[np.int64]

_LONGEST_RUN = 32
_RUNS_A_SHARD = 200
"""With fewer, shards would differ in size."""
_COLUMNS_A_SHARD = 4_096
"""With so many columns of its own, a shard loses little by going through every prefix."""


class Tile(NamedTuple):
    prefixes: range
    """Numbers of runs of prefixes. A prefix is all but the last SNP of a set; a pair's number is that SNP's place."""
    columns: range
    """Places in the scan order from which the last SNP comes."""


def _scattered(count: int) -> Iterator[int]:
    """Each number below `count` once, in steps of about the golden section."""
    step = next(step for step in itertools.count(round(0.618 * count)) if count < 2 or math.gcd(step, count) == 1)
    return ((count // 2 + k * step) % count for k in range(count))


def _columns_up_to(places: Indices, columns: range) -> Indices:
    return np.clip((places - columns.start) // columns.step + 1, 0, len(columns))


@dataclass(frozen=True, eq=False)
class SetSpace:
    """Every combination of `order` SNPs with at least one from each of two candidate sets.

    `snps` lists the SNPs that are only in the first set, then those in both, then those only in the second. Taken in
    that order, a combination qualifies if its first SNP is in the first set and its last SNP is in the second.
    """

    order: int
    snps: Indices
    """The dataset's SNPs in scan order."""
    first_stop: int
    """The place in `snps` at which the first set ends."""
    second_start: int
    """The place in `snps` at which the second set begins."""
    _runs_by_shards: dict[int, tuple[int, Indices]] = field(default_factory=dict)

    @classmethod
    def of(cls, order: int, cost: NDArray[np.integer], first: NDArray[np.bool_], second: NDArray[np.bool_]) -> Self:
        """The sets, within the union of `first` and `second`, that hold one SNP of each.

        A prefix's samples are what gets added up, so SNPs of low `cost` come early. Ties keep their order.
        """
        # Shards and checkpoints need one order, whichever way round the sets were given.
        first, second = sorted((first, second), key=lambda flags: (np.count_nonzero(flags), flags.tobytes()))
        groups = [np.flatnonzero(flags) for flags in (first & ~second, first & second, second & ~first)]
        snps = np.concatenate([group[np.argsort(cost[group], kind="stable")] for group in groups])
        return cls(order, snps, len(groups[0]) + len(groups[1]), len(groups[0]))

    @cached_property
    def _counts_before(self) -> list[Indices]:
        """Entry [k][j] counts the choices of a set's first k + 1 SNPs that end before place j.

        Such choices are numbered by their last place, and then by the number of the rest.
        """
        counts = [np.minimum(np.arange(len(self.snps) + 1), self.first_stop)]
        while len(counts) < self.order - 2:
            counts.append(np.concatenate([[0], np.cumsum(counts[-1][:-1])]))
        return counts

    @cached_property
    def _heads(self) -> Indices:
        """For each place, how many prefixes end there. The SNPs before a prefix's last one are its head."""
        return self._counts_before[-1][:-1] if self.order > 2 else (np.arange(len(self.snps)) < self.first_stop) * 1

    @cached_property
    def _n_prefixes(self) -> float:
        return 1 if self.order == 1 else self._heads.sum(dtype=np.float64)

    def _runs(self, shards: int) -> tuple[int, Indices]:
        """The length of a run of prefixes, and how many runs come before each block of so many places.

        A run is one head with the places of one block. So the prefixes of a tile share their SNPs, and the sums that
        go with them.
        """
        if shards not in self._runs_by_shards:
            length = (
                1 if self.order == 2 else int(min(max(self._n_prefixes // (shards * _RUNS_A_SHARD), 1), _LONGEST_RUN))
            )
            heads = np.maximum.reduceat(self._heads, np.arange(0, len(self.snps), length))
            self._runs_by_shards[shards] = length, np.concatenate([[0], np.cumsum(heads)])
        return self._runs_by_shards[shards]

    def _share(self, shard: Shard) -> tuple[Shard, range]:
        """A shard's turn among the runs of prefixes, and its columns.

        Shards take runs in turn, which gives them equal work without any model of its cost. They take columns in turn
        where prefixes are few, as with a short candidate set, and in a large scan of pairs, which so keeps SNPs in LD
        together.
        """
        columns = range(self.second_start, len(self.snps))
        if 2 * self._n_prefixes < len(columns) or (self.order == 2 and len(columns) >= _COLUMNS_A_SHARD * shard.count):
            return Shard(), columns[shard.number - 1 :: shard.count]
        return shard, columns

    def size(self, shard: Shard = Shard()) -> int:  # noqa: B008
        """How many sets there are in a shard."""
        turn, columns = self._share(shard)
        if self.order == 1:
            return len(columns) if turn.number == 1 else 0
        (length, runs_before), places = self._runs(turn.count), np.arange(len(self.snps))
        first_head = (turn.number - 1 - runs_before[places // length]) % turn.count
        heads, later = -((first_head - self._heads) // turn.count), len(columns) - _columns_up_to(places, columns)
        # The number of sets of four can pass 2**63, so the heads are multiplied in two halves.
        return (sum((later * (heads >> 24)).tolist()) << 24) + sum((later * (heads & (1 << 24) - 1)).tolist())

    def tiles(self, n_prefixes: int, n_columns: int, shard: Shard) -> Iterator[tuple[Tile, int]]:
        """Tiles of about a given shape with their numbers of sets, a stripe of columns after another.

        The last stripe, which meets every prefix, comes first, and prefixes come in a scattered order. So the first
        tiles are a fair sample: their rate predicts the whole job's, and their scores raise the floors early.
        """
        turn, own_columns = self._share(shard)
        length, runs_before = self._runs(turn.count)
        n_runs = max(n_prefixes // length, 1)
        for stop in range(len(own_columns), 0, -n_columns):
            columns = own_columns[max(0, stop - n_columns) : stop]
            runs = range(
                turn.number - 1, 1 if self.order == 1 else int(runs_before[-(-columns[-1] // length)]), turn.count
            )
            for block in _scattered(-(-len(runs) // n_runs)):
                tile = Tile(runs[block * n_runs : (block + 1) * n_runs], columns)
                if size := int((len(columns) - self.prefixes(tile)[1]).sum()):
                    yield tile, size

    def prefixes(self, tile: Tile) -> tuple[Indices, Indices]:
        """The SNPs [prefix, position] of a tile's prefixes, and the first of its columns that may follow each."""
        if self.order == 1:
            return np.empty((1, 0), np.int64), np.zeros(1, np.int64)
        length, runs_before = self._runs(tile.prefixes.step)
        runs = np.arange(tile.prefixes.start, tile.prefixes.stop, tile.prefixes.step)
        blocks = np.searchsorted(runs_before, runs, "right") - 1
        last, heads = (
            (blocks[:, None] * length + np.arange(length)).ravel(),
            (runs - runs_before[blocks]).repeat(length),
        )
        exists = (last < tile.columns[-1]) & (heads < self._heads.take(last, mode="clip"))
        places, heads = [last[exists]], heads[exists]
        for counts in reversed(self._counts_before[: self.order - 2]):
            places.insert(0, np.searchsorted(counts, heads, "right") - 1)
            heads = heads - counts[places[0]]
        return self.snps[np.stack(places, 1)], _columns_up_to(places[-1], tile.columns)

    def last_snps(self, columns: range) -> Indices:
        return self.snps[columns.start : columns.stop : columns.step]
