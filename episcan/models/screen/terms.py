"""Which sums a tile's prefixes need, which of them follow from a neighbour's, and where each is kept."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import MISSING
from episcan.kernels.packing import Integers, Words
from episcan.kernels.row_lists import SAMPLED_WORDS, find_similar
from episcan.kernels.tables import Sets
from episcan.kernels.term_sums import assign_slots, number_terms
from episcan.models.design import ScanDesign


def _distinct(keys: Integers) -> tuple[Integers, Integers]:
    """Where each distinct key is first used, and the number of each key among those. Hashing is faster than sorting."""
    numbers, first_uses = np.empty_like(keys), np.empty_like(keys)
    count = number_terms(keys, np.full(2 << len(keys).bit_length(), -1), numbers, first_uses)
    return first_uses[:count], numbers


@dataclass(frozen=True, eq=False)
class Terms:
    """The distinct terms of some prefixes, in order of first use.

    A term is the samples that have a given rare genotype, or a missing call, at some SNPs of a prefix. It leaves the
    other SNPs free, so prefixes that differ only in those share it.
    """

    masks: Words
    """[mask, word]: everyone, and then each SNP's rare genotypes and missing calls."""
    factors: Integers
    """[term, position]: the masks whose common samples are the term."""
    most_samples: Integers
    """For each term, the size of its smallest factor."""
    of_prefix: Integers
    """[prefix, choice at each SNP...]: its terms. The choices are any genotype, two rare ones, and a missing call."""
    first_prefixes: Integers
    parents: Integers
    """For each term, an earlier one from whose sums its own are worked out, or -1."""

    @classmethod
    def of(cls, design: ScanDesign, prefixes: Sets) -> Self:
        first_uses, places = _distinct(prefixes.ravel())
        snps = prefixes.ravel()[first_uses]
        levels, positions, everyone = design.ranking.shape[1], prefixes.shape[1], design.data.everyone
        masks = np.concatenate([everyone[None], design.masks(snps, first_rank=1).reshape(-1, len(everyone))])
        sizes = np.append(design.data.n_samples, design.mask_sizes(snps)[:, 1:])
        # A term's key is its factors, as the digits of a number.
        ranks, first_masks = np.arange(levels)[:, None], places.reshape(prefixes.shape).T * (levels - 1)
        of_choice = (first_masks[:, None] + ranks) * (ranks > 0)
        keys = of_choice[0]
        for later in of_choice[1:]:
            keys = (keys[:, None] * len(masks) + later).reshape(-1, len(prefixes))
        first_uses, numbers = _distinct(keys.T.ravel())
        first_prefixes, choices = np.divmod(first_uses, len(keys))
        factors = np.unravel_index(keys[choices, first_prefixes], (len(masks),) * positions)
        most_samples, no_parents = np.minimum.reduce([sizes[own] for own in factors]), np.full(len(first_uses), -1)
        of_prefix = numbers.reshape(-1, *(levels,) * positions)
        return cls(masks, np.column_stack(factors), most_samples, of_prefix, first_prefixes, no_parents)

    @property
    def rare_genotypes(self) -> Integers:
        """The terms of the two rare genotypes, for prefixes of one SNP."""
        return self.of_prefix[:, 1:3].ravel()

    def has_new_snp(self) -> NDArray[np.bool_]:
        """Flag the prefixes that are the first to use a term of one SNP."""
        flags, alone = np.zeros(len(self.of_prefix), bool), self._of_single_snps(1)
        flags[self.first_prefixes[alone]] = True
        return flags

    def _of_single_snps(self, rank: int) -> Integers:
        """The terms [prefix, position] that have the genotype of that rank at one SNP, and leave the others free."""
        choices = rank * self.of_prefix.shape[1] ** np.arange(self.of_prefix.ndim - 1)
        return self.of_prefix.reshape(len(self.of_prefix), -1)[:, choices]

    def uncalled(self) -> Words:
        """For each prefix, the mask of the samples that lack a call at any of its SNPs; without words if none do."""
        if self.of_prefix.shape[1] <= MISSING:
            return np.empty((len(self.of_prefix), 0), np.uint64)
        return np.bitwise_or.reduce(self.masks[self.factors[self._of_single_snps(MISSING)].max(2)], 1)

    def with_parents(self, least_saving: int) -> Self:
        """The terms with a parent for each rare genotype whose likeness to an earlier one saves so many samples."""
        chosen = self.rare_genotypes
        rows, nearest = self.factors[chosen, 0], np.full(len(chosen), -1)
        words = np.linspace(0, self.masks.shape[1] - 1, SAMPLED_WORDS).astype(np.int64)
        allowed = self.most_samples[chosen] - least_saving
        find_similar(self.masks, rows, self.masks[rows[:, None], words], allowed, nearest)
        parents = self.parents.copy()
        parents[chosen] = np.where(nearest < 0, -1, chosen[nearest])
        return replace(self, parents=parents)

    def least_of(self, values: Integers) -> Integers:
        """For each term, the least of `values` among the prefixes that have it."""
        least = np.full(len(self.factors), values.max())
        np.minimum.at(least, self.of_prefix.ravel(), values.repeat(self.of_prefix[0].size))
        return least

    def slots(self, group: int) -> tuple[Integers, int]:
        """A slot for each term's sums, and how many slots there are, if prefixes are taken in groups of this size."""
        groups = np.arange(len(self.of_prefix)) // group
        first_groups, last_groups = groups[self.first_prefixes], -self.least_of(-groups)
        children = np.flatnonzero(self.parents >= 0)
        np.maximum.at(last_groups, self.parents[children], first_groups[children])
        # NumPy sorts 16-bit numbers in linear time.
        slots, ending = np.empty_like(first_groups), np.argsort(last_groups.astype(np.int16), kind="stable")
        return slots, assign_slots(first_groups, last_groups, ending, slots)
