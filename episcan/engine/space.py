"""The SNP sets that a scan tests, and their division into tiles. No list of the sets is ever made."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from episcan.engine.job import Shard

Indices = NDArray[np.int64]


class Tile(NamedTuple):
    prefixes: range
    """Numbers of prefixes: the choices of all but the last SNP of a set."""
    columns: range
    """Places in the scan order from which the last SNP comes."""


def _scattered(count: int) -> Iterator[int]:
    """Each number below `count` once, in steps of about the golden section."""
    step = next(step for step in itertools.count(round(0.618 * count)) if count < 2 or math.gcd(step, count) == 1)
    return ((count // 2 + k * step) % count for k in range(count))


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

    @classmethod
    def of(cls, order: int, cost: NDArray[np.integer], first: NDArray[np.bool_], second: NDArray[np.bool_]) -> Self:
        """The sets, within the union of `first` and `second`, that hold one SNP of each.

        A prefix's samples are what gets added up, so SNPs of low `cost` come early.
        """
        # Shards and checkpoints need one order, whichever way round the sets were given.
        first, second = sorted((first, second), key=lambda flags: (np.count_nonzero(flags), flags.tobytes()))
        groups = [np.flatnonzero(flags) for flags in (first & ~second, first & second, second & ~first)]
        snps = np.concatenate([group[np.argsort(cost[group], kind="stable")] for group in groups])
        return cls(order, snps, len(groups[0]) + len(groups[1]), len(groups[0]))

    @cached_property
    def _prefixes_before(self) -> Indices:
        """Entry j counts the prefixes that end before place j. Prefixes are numbered by their last place."""
        places = np.arange(len(self.snps))
        if self.order == 1:
            return np.ones(len(places) + 1, np.int64)
        ending_here = places < self.first_stop if self.order == 2 else np.minimum(places, self.first_stop)
        return np.concatenate([[0], np.cumsum(ending_here)])

    def _share(self, shard: Shard) -> tuple[Shard, range]:
        """A shard's turn among the prefixes, and its columns.

        Shards take prefixes in turn, which gives them equal work without any model of its cost. Where prefixes are
        few, as with a short candidate set, they take columns in turn instead.
        """
        columns = range(self.second_start, len(self.snps))
        if 2 * self._prefixes_before[-1] < len(columns):
            return Shard(), columns[shard.number - 1 :: shard.count]
        return shard, columns

    def size(self, shard: Shard = Shard()) -> int:  # noqa: B008
        """How many sets there are in a shard."""
        turn, columns = self._share(shard)
        before = self._prefixes_before[columns.start : columns.stop : columns.step]
        return sum(((before + turn.count - turn.number) // turn.count).tolist())

    def tiles(self, n_prefixes: int, n_columns: int, shard: Shard) -> Iterator[tuple[Tile, int]]:
        """Tiles of a given shape with their numbers of sets, a stripe of columns after another.

        The last stripe, which meets every prefix, comes first, and prefixes come in a scattered order. So the first
        tiles are a fair sample: their rate predicts the whole job's, and their scores raise the floors early.
        """
        turn, own_columns = self._share(shard)
        for stop in range(len(own_columns), 0, -n_columns):
            columns = own_columns[max(0, stop - n_columns) : stop]
            prefixes = range(turn.number - 1, int(self._prefixes_before[columns[-1]]), turn.count)
            for block in _scattered(-(-len(prefixes) // n_prefixes)):
                tile = Tile(prefixes[block * n_prefixes : (block + 1) * n_prefixes], columns)
                yield tile, int((len(columns) - self.prefixes(tile)[1]).sum())

    def prefixes(self, tile: Tile) -> tuple[Indices, Indices]:
        """The SNPs [prefix, position] of a tile's prefixes, and the first of its columns that may follow each."""
        numbers = np.arange(tile.prefixes.start, tile.prefixes.stop, tile.prefixes.step)
        last = np.searchsorted(self._prefixes_before, numbers, "right") - 1
        places = np.stack([numbers - self._prefixes_before[last], last], 1)[:, 3 - self.order :]
        return self.snps[places], np.maximum((last - tile.columns.start) // tile.columns.step + 1, 0)

    def last_snps(self, columns: range) -> Indices:
        return self.snps[columns.start : columns.stop : columns.step]
