"""Where a study's genotypes come from, before errors and missing calls."""

import functools
import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import Genotypes
from episcan.data.snps import Snps
from episcan.kernels.packing import Words
from episcan.kernels.sampling import CALLS_A_WORD, draw_genotypes, join_planes
from episcan.simulate.design import StudyDesign
from episcan.stats import Floats

MINOR_ALLELE, MAJOR_ALLELE = "A", "G"

_CHROMOSOMES = 22
_SPACING = 100


def words_for(n_samples: int) -> int:
    return -(-n_samples // CALLS_A_WORD)


def bed_words(genotypes: Genotypes, snps: slice) -> Words:
    """The .bed rows [SNP, word] of some SNPs."""
    planes = genotypes.planes(snps)
    out = np.empty((len(planes), words_for(genotypes.n_samples)), np.uint64)
    join_planes(planes, out)
    return out


class SimulatedCalls(Protocol):
    @property
    def n_snps(self) -> int: ...

    @property
    def block(self) -> int:
        """The SNPs in an LD block. `rows` takes whole blocks."""

    def snps(self, chosen: range) -> Snps: ...

    def rows(self, snps: range, words: range) -> Words:
        """A new array [SNP, word] with part of the .bed file."""


@functools.lru_cache(maxsize=4)
def _numbered_snps(chosen: range, n_snps: int, block: int) -> Snps:
    """snp1, snp2... in equal runs of whole blocks along the chromosomes."""
    run = -(-n_snps // (block * _CHROMOSOMES)) * block
    chromosomes, places = np.divmod(np.arange(chosen.start, chosen.stop), run)
    names = np.array([str(number + 1) for number in range(_CHROMOSOMES)], object)
    ids = np.array([f"snp{snp + 1}" for snp in chosen], object)
    minor, major = (np.array([allele] * len(chosen), object) for allele in (MINOR_ALLELE, MAJOR_ALLELE))
    return Snps(ids, names[chromosomes], (places + 1) * _SPACING, minor, major)


@dataclass(frozen=True, eq=False)
class Drawn:
    """Random SNPs around the causal ones, made whenever they are asked for."""

    design: StudyDesign
    n_snps: int
    key: np.uint64
    causal_snps: NDArray[np.int64]
    """Ascending."""
    causal_mafs: Floats
    causal_rows: Words

    @property
    def block(self) -> int:
        return self.design.ld_block

    def snps(self, chosen: range) -> Snps:
        return _numbered_snps(chosen, self.n_snps, self.block)

    def rows(self, snps: range, words: range) -> Words:
        out = np.empty((len(snps), len(words)), np.uint64)
        lowest, highest = map(float, self.design.noise_maf)
        noise = int(self.block), math.sqrt(self.design.ld_r2), lowest, highest
        causal = self.causal_snps, self.causal_mafs, self.causal_rows
        draw_genotypes(self.key, snps.start, words.start, *noise, *causal, out)
        return out


@dataclass(frozen=True, eq=False)
class Stored:
    """Genotypes that exist already."""

    genotypes: Genotypes
    described: Snps
    block: int = 1

    @property
    def n_snps(self) -> int:
        return self.genotypes.n_snps

    def snps(self, chosen: range) -> Snps:
        return self.described.select(slice(chosen.start, chosen.stop))

    def rows(self, snps: range, words: range) -> Words:
        if len(words) == words_for(self.genotypes.n_samples):
            return bed_words(self.genotypes, slice(snps.start, snps.stop))
        return self._whole[snps.start : snps.stop, words.start : words.stop].copy()

    @functools.cached_property
    def _whole(self) -> Words:
        """Kept for reading by sample, which would otherwise go through the whole file each time."""
        return np.concatenate([bed_words(self.genotypes, block) for block in self.genotypes.blocks()])
