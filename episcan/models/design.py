"""What a scan, or its permutations, will test."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.checks import check_choice
from episcan.data.arrays import ID_LENGTH, short_id
from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.data.hits import UNITS
from episcan.data.snp_index import SnpSet
from episcan.defaults import HIGHEST_SCAN_ORDER
from episcan.engine.space import SetSpace
from episcan.errors import DataError, UsageError
from episcan.kernels.packing import Words
from episcan.kernels.tables import rank_planes
from episcan.models.statistics import STATISTICS, Statistic
from episcan.wording import counted, option

_COST_BANDS = 1, 2, 4, 8, 16, 32, 60, 100, 150, 220, 310, 420
"""Bounds on the thousandths of the samples that a SNP makes the screen add. In a band, neighbours stay together."""


@dataclass(frozen=True, eq=False)
class ScanDesign:
    data: Dataset
    space: SetSpace
    statistic: Statistic
    sets_id: str
    """A hash of the two candidate sets, or "all"."""
    adjustment_id: str = ""
    """A hash of what the tests are adjusted for, if anything."""

    @classmethod
    def of(cls, data: Dataset, order: int, stat: str, set1: SnpSet | None, set2: SnpSet | None) -> Self:
        if order not in range(1, HIGHEST_SCAN_ORDER + 1):
            raise UsageError(f"The order must be from 1 to {HIGHEST_SCAN_ORDER}, not {order}.")
        check_choice("stat", stat, STATISTICS)
        if set2 is not None and (set1 is None or order == 1):
            raise UsageError(f"{option('set2')} needs {option('set1')}, and an order of 2 or more.")
        data.require_trait()
        every = np.ones(data.n_snps, bool)
        first = every if set1 is None else data.index.flags(set1, "set1")
        second = first if order == 1 else every if set2 is None else data.index.flags(set2, "set2")
        carriers = data.n_samples - data.counts.sum(1)[:, :MISSING].max(1)
        space = SetSpace.of(order, np.searchsorted(_COST_BANDS, carriers * 1_000 // data.n_samples), first, second)
        if not space.size():
            raise DataError(f"There are no {UNITS[order]} to test among the {counted(len(space.snps), 'SNP')} left.")
        sets_id = "all" if (first & second).all() else short_id(*sorted([first, second], key=np.ndarray.tobytes))
        return cls(data, space, STATISTICS[stat], sets_id)

    @property
    def order(self) -> int:
        return self.space.order

    @cached_property
    def n_tests(self) -> int:
        return self.space.size()

    def describe(self) -> dict[str, str]:
        """What a null must have in common with a scan to serve it."""
        data = "x" + self.data.fingerprint[:ID_LENGTH]
        described = {"statistic": self.statistic.name, "order": str(self.order), "data": data, "sets": self.sets_id}
        return described | ({"adjustment": "x" + self.adjustment_id} if self.adjustment_id else {})

    @cached_property
    def ranking(self) -> NDArray[np.uint8]:
        """Genotype codes [SNP, rank], commonest first, then MISSING if the scanned SNPs have any such call.

        No statistic depends on what the genotypes are called, so the screens count the rare ones and derive the rest.
        """
        pooled = self.data.counts.sum(1)
        ranks = [np.argsort(-pooled[:, :MISSING], axis=1, kind="stable")]
        if pooled[self.space.snps, MISSING].any():
            ranks.append(np.full((len(pooled), 1), MISSING))
        return np.concatenate(ranks, axis=1).astype(np.uint8)

    @property
    def has_missing(self) -> bool:
        return self.ranking.shape[1] > MISSING

    def mask_sizes(self, snps: NDArray[np.int64]) -> NDArray[np.int64]:
        """How many samples [SNP, rank] have each of `ranking`'s codes."""
        return np.take_along_axis(self.data.counts[snps].sum(1), self.ranking[snps], 1)

    def masks(self, snps: NDArray[np.int64], first_rank: int = 0) -> Words:
        """The samples [SNP, rank, word] that have each of `ranking`'s codes, from `first_rank` on."""
        codes = np.ascontiguousarray(self.ranking[snps, first_rank:])
        out = np.empty((*codes.shape, len(self.data.everyone)), np.uint64)
        rank_planes(self.data.genotypes.planes(snps), codes, self.data.everyone, out)
        return out

    def prefix_masks(self, prefixes: NDArray[np.int64]) -> Words:
        """The samples [prefix, cell, word] in each cell of the prefixes, then those with a missing call."""
        if self.order == 1:
            return np.stack([self.data.everyone, np.zeros_like(self.data.everyone)])[None, : self.ranking.shape[1] - 2]
        snps, places = np.unique(prefixes.T.ravel(), return_inverse=True)
        joined, *others = self.masks(snps)[places.reshape(self.order - 1, -1)]
        for position, masks in enumerate(others, 1):
            cells = (joined[:, : 3**position, None] & masks[:, None, :3]).reshape(len(prefixes), -1, masks.shape[2])
            joined = np.concatenate([cells, joined[:, 3**position :] | masks[:, 3:]], axis=1)
        return joined
