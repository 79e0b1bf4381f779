"""Which SNPs lie together or are in linkage disequilibrium (LD), and so which sets a haplotype could mimic."""

import itertools
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import UNPLACED_KEYS
from episcan.data.dataset import Dataset
from episcan.defaults import LINKED_R2
from episcan.kernels.loci import fill_r2
from episcan.kernels.packing import Integers, Words
from episcan.kernels.tables import Sets
from episcan.models.base import SetTests
from episcan.stats import Floats, allele_correlation

UNPLACED = -1
LINKED_DISTANCE = 1_000_000

_WIDEST_PLACEHOLDER_GAP = 10
"""Positions 1, 2, 3, ... have gaps once SNPs are filtered out, but far smaller ones than real positions have."""


def r2_between(data: Dataset, first: Words, second: Words) -> Floats:
    """The squared correlations [SNP, SNP] between the SNPs of two arrays of the dataset's planes."""
    r2 = np.empty((len(first), len(second)))
    fill_r2(first, second, data.everyone, r2)
    return r2


def _is_high(correlation: Floats) -> NDArray[np.bool_]:
    return np.round(correlation**2, 12) >= LINKED_R2


class Linkage:
    def __init__(self, data: Dataset) -> None:
        self.data = data

    @cached_property
    def chromosomes(self) -> Integers:
        """For each SNP, a number for its chromosome, or UNPLACED."""
        numbers = np.full(self.data.n_snps, UNPLACED)
        for number, (name, members) in enumerate(self.data.index.chromosomes.items()):
            numbers[members] = UNPLACED if name in UNPLACED_KEYS else number
        return numbers

    @cached_property
    def _positions(self) -> Floats:
        """NaN for a position that is missing or only a placeholder, such as 0 or 1, 2, 3, ..."""
        positions = np.where(self.data.snps.positions > 0, self.data.snps.positions, np.nan)
        for members in self.data.index.chromosomes.values():
            own = self.data.snps.positions[members]
            if own.max() <= self.data.genotypes.source.n_snps and np.ptp(own) < _WIDEST_PLACEHOLDER_GAP * len(own):
                positions[members] = np.nan
        return positions

    def may_be_linked(self, first: Integers, second: Integers) -> NDArray[np.bool_]:
        """Whether two SNPs share a chromosome, or one has none. The arrays are broadcast against each other."""
        ours, theirs = self.chromosomes[first], self.chromosomes[second]
        return (ours == theirs) | (ours == UNPLACED) | (theirs == UNPLACED)

    def neighbours(self, snps: Integers, least_r2: float) -> list[tuple[Integers, Floats]]:
        """For each of `snps`, the SNPs that may be linked to it and have at least this r2 with it, and their r2."""
        found: list[list[tuple[Integers, Floats]]] = [[] for _ in snps]
        for chromosome in np.unique(self.chromosomes[snps]).tolist():
            rows = np.flatnonzero(self.chromosomes[snps] == chromosome)
            others = np.flatnonzero(self.may_be_linked(snps[rows[:1]], np.arange(self.data.n_snps)))
            own, theirs = self.data.genotypes.planes(snps[rows]), self.data.genotypes.select(others)
            for block in theirs.blocks():
                for row, r2 in zip(rows.tolist(), r2_between(self.data, own, theirs.planes(block)), strict=True):
                    found[row].append((others[block][r2 >= least_r2], r2[r2 >= least_r2]))
        return [
            (np.concatenate([snps for snps, _ in parts]), np.concatenate([r2 for _, r2 in parts])) for parts in found
        ]

    def are_near(self, first: Integers, second: Integers) -> NDArray[np.bool_]:
        """Whether two SNPs lie within a megabase of each other."""
        on_one = (self.chromosomes[first] == self.chromosomes[second]) & (self.chromosomes[first] != UNPLACED)
        return on_one & (np.abs(self._positions[first] - self._positions[second]) < LINKED_DISTANCE)

    def are_close(self, sets: Sets, tests: SetTests) -> NDArray[np.bool_]:
        """Flag the sets in which two SNPs lie within a megabase or are in LD. `tests` are those of the same sets."""
        close = np.zeros(len(sets), bool)
        for i, j in itertools.combinations(range(sets.shape[1]), 2):
            counts, (first, second) = tests.pair_counts(i, j), self.chromosomes[sets[:, [i, j]]].T
            by_group = np.array([allele_correlation(group) for group in np.moveaxis(counts, 3, 0)])
            # An interaction alone can correlate its SNPs too, but with opposite signs in the groups of the trait.
            in_every_group = (_is_high(by_group) & (by_group * by_group[0] > 0)).all(0)
            in_ld = (first == second) & _is_high(allele_correlation(counts.sum(3)))
            together = in_ld | self.are_near(sets[:, i], sets[:, j])
            close |= np.where((first == UNPLACED) | (second == UNPLACED), in_every_group, together)
        return close

    def are_bridged(self, sets: Sets) -> NDArray[np.bool_]:
        """Flag the sets in which two SNPs of one chromosome are both in LD with a third."""
        bridged = np.zeros(len(sets), bool)
        for pair in itertools.combinations(range(sets.shape[1]), 2):
            first, second = self.chromosomes[sets[:, pair]].T
            rows = np.flatnonzero((first == second) & (first != UNPLACED))
            snps = np.unique(sets[rows][:, pair])
            in_ld = {
                snp: set(others.tolist())
                for snp, (others, _) in zip(snps, self.neighbours(snps, LINKED_R2), strict=True)
            }
            bridged[rows] |= np.array([not in_ld[a].isdisjoint(in_ld[b]) for a, b in sets[rows][:, pair]], bool)
        return bridged
