"""Where the causal SNPs of a simulated study lie."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from episcan.errors import UsageError
from episcan.simulate.penetrance import Effect
from episcan.simulate.sources import chromosome_length
from episcan.simulate.study import Planted
from episcan.stats import Floats
from episcan.wording import option

Candidates = Sequence[NDArray[np.int64]]
"""For the first SNP of every effect, then the second and so on, the indices that it may have."""

_MOST_MOVES = 1000


def place(
    effects: list[Effect], n_snps: int, block: int, candidates: Candidates, rng: np.random.Generator
) -> list[Planted]:
    """Put each causal SNP in a random LD block of its own, and each effect's SNPs on different chromosomes."""
    n_blocks, needed = -(-n_snps // block), sum(effect.order for effect in effects)
    if needed > n_blocks:
        each = f", each in its own LD block of {block:,}" if block > 1 else ""
        raise UsageError(
            f"The model has {needed:,} causal SNPs{each}. Give {option('snps')} {needed * block:,} or more."
        )
    taken: set[int] = set()
    chosen: list[dict[int, int]] = [{} for _ in effects]
    # The smallest set chooses first, so that a larger one around it cannot use it up.
    for position in sorted(range(len(candidates)), key=lambda position: len(candidates[position])):
        shuffled = iter(rng.permutation(candidates[position]).tolist())
        for snps in (snps for snps, effect in zip(chosen, effects, strict=True) if position < effect.order):
            if (snp := next((snp for snp in shuffled if snp // block not in taken), None)) is None:
                raise UsageError(
                    f"{option(f'set{position + 1}')} has no room for a causal SNP of each interaction. Enlarge it."
                )
            snps[position] = snp
            taken.add(snp // block)
    blocks = (at for at in rng.choice(n_blocks, needed, replace=False).tolist() if at not in taken)
    for snps, effect in zip(chosen, effects, strict=True):
        for position in range(len(snps), effect.order):
            start = next(blocks) * block
            snps[position] = int(rng.integers(start, min(start + block, n_snps)))
    _separate(chosen, n_snps, block, candidates, rng)
    return [Planted(tuple(snps[k] for k in sorted(snps)), effect) for snps, effect in zip(chosen, effects, strict=True)]


def _separate(
    chosen: list[dict[int, int]], n_snps: int, block: int, candidates: Candidates, rng: np.random.Generator
) -> None:
    """Move the SNPs that share a chromosome with another of their effect, as far as the candidates allow.

    A SNP that lands in another effect's block changes places with that one, so that a crowded study is sorted out too.
    """
    length = chromosome_length(n_snps, block)
    holders = {snp // block: (snps, position) for snps in chosen for position, snp in snps.items()}

    def fits(snps: dict[int, int], position: int, snp: int) -> bool:
        return all(other // length != snp // length for at, other in snps.items() if at != position)

    for snps, position in reversed(list(holders.values())):
        for _ in range(_MOST_MOVES):
            if fits(snps, position, old := snps[position]):
                break
            new = int(rng.choice(candidates[position]) if position < len(candidates) else rng.integers(n_snps))
            if not fits(snps, position, new):
                continue
            if holder := holders.get(new // block):
                if holder[1] < len(candidates) or not fits(*holder, old):
                    continue
                holder[0][holder[1]], holders[old // block] = old, holder
            else:
                del holders[old // block]
            snps[position], holders[new // block] = new, (snps, position)


def causal_snps(planted: list[Planted]) -> tuple[NDArray[np.int64], Floats]:
    """All the effects' SNPs in ascending order, and their minor allele frequencies."""
    snps = np.array([snp for each in planted for snp in each.snps], np.int64)
    mafs = np.array([maf for each in planted for maf in each.effect.mafs], float)
    return np.sort(snps), mafs[np.argsort(snps)]
