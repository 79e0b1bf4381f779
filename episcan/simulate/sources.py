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
from episcan.kernels.sampling import CALLS_A_WORD, draw_children, draw_genotypes, join_planes
from episcan.simulate.design import DEFAULT_FST, StudyDesign
from episcan.stats import Floats

MINOR_ALLELE, MAJOR_ALLELE = "A", "G"

_CHROMOSOMES = 22
_SPACING = 100
_SEGMENTS = 4 * _CHROMOSOMES
"""With so many that are inherited independently, siblings' share of the genome varies by 0.038, as in humans."""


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


def chromosome_length(n_snps: int, block: int) -> int:
    """The SNPs on each chromosome but the last."""
    return -(-n_snps // (block * _CHROMOSOMES)) * block


@functools.lru_cache(maxsize=4)
def _numbered_snps(chosen: range, n_snps: int, block: int) -> Snps:
    """snp1, snp2... in equal runs of whole blocks along the chromosomes."""
    chromosomes, places = np.divmod(np.arange(chosen.start, chosen.stop), chromosome_length(n_snps, block))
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
class Inherited:
    """The SNPs of some people, each named by a family and a child's number in it, made whenever they are asked for."""

    design: StudyDesign
    key: np.uint64
    causal_snps: NDArray[np.int64]
    """Ascending."""
    causal_mafs: Floats
    families: Words
    children: Words

    @property
    def n_snps(self) -> int:
        return self.design.n_snps

    @property
    def block(self) -> int:
        return self.design.ld_block

    def snps(self, chosen: range) -> Snps:
        return _numbered_snps(chosen, self.n_snps, self.block)

    def rows(self, snps: range, words: range) -> Words:
        return self._draw(
            np.arange(snps.start, snps.stop), slice(CALLS_A_WORD * words.start, CALLS_A_WORD * words.stop)
        )

    def genotypes(self, snps: NDArray[np.int64]) -> Genotypes:
        """The calls of some ascending SNPs."""
        n_samples = len(self.families)
        rows = self._draw(snps, slice(None)).view(np.uint8)[:, : -(-n_samples // 4)]
        return Genotypes.from_bed(np.ascontiguousarray(rows), len(snps), n_samples)

    def _draw(self, snps: NDArray[np.int64], samples: slice) -> Words:
        design, block = self.design, int(self.block)
        people = np.ascontiguousarray(self.families[samples]), np.ascontiguousarray(self.children[samples])
        out = np.empty((len(snps), words_for(len(people[0]))), np.uint64)
        segment = -(-int(self.n_snps) // (block * _SEGMENTS)) * block
        lowest, highest = map(float, design.noise_maf)
        fst = float(DEFAULT_FST if design.fst is None else design.fst) if design.n_ancestries > 1 else 0.0
        frequencies = lowest, highest, self.causal_snps // block, self.causal_mafs, fst, int(design.n_ancestries)
        draw_children(self.key, snps, block, segment, math.sqrt(design.ld_r2), *frequencies, people[0], people[1], out)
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
