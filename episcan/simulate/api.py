"""Simulating a study, as a Python call."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import MAX_SAMPLES, Dataset, Samples
from episcan.data.genotypes import Genotypes, pack_bed
from episcan.data.snps import Snps
from episcan.data.trait import CASE, CONTROL
from episcan.defaults import DEFAULT_SEED
from episcan.errors import UsageError
from episcan.kernels.tables import cell_genotypes
from episcan.simulate.background import plant_on
from episcan.simulate.design import Frequencies, StudyDesign
from episcan.simulate.frequencies import shuffled_genotypes
from episcan.simulate.models import draw_effects
from episcan.simulate.penetrance import Effect
from episcan.simulate.sources import Drawn, SimulatedCalls, Stored, bed_words
from episcan.simulate.study import Planted, Study
from episcan.wording import option

Candidates = Sequence[NDArray[np.int64]]
"""For the first SNP of every effect, then the second and so on, the indices that it may have."""


def _causal_rows(effect: Effect, controls: int, cases: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """The .bed rows of an effect's SNPs, drawn given the status, so that a rare disease costs no more."""
    cells = []
    for size, chance in ((cases, effect.penetrances), (controls, 1 - effect.penetrances)):
        cumulative = np.cumsum(effect.shares * chance)
        cells.append(np.searchsorted(cumulative / cumulative[-1], rng.random(size), side="right"))
    return pack_bed(cell_genotypes(effect.order).astype(np.uint8).T[:, np.concatenate(cells)])


def _place(
    effects: list[Effect], n_snps: int, block: int, candidates: Candidates, rng: np.random.Generator
) -> list[Planted]:
    """Give each causal SNP a random position, in an LD block of its own."""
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
    return [Planted(tuple(snps[k] for k in sorted(snps)), effect) for snps, effect in zip(chosen, effects, strict=True)]


def _drawn(
    design: StudyDesign, controls: int, cases: int, candidates: Candidates, key: np.uint64, rng: np.random.Generator
) -> tuple[SimulatedCalls, list[Planted]]:
    effects, n_snps = draw_effects(design, rng), design.n_snps
    planted = _place(effects, n_snps, design.ld_block, candidates, rng)
    snps = np.array([snp for each in planted for snp in each.snps], np.int64)
    mafs = np.array([effect.maf for effect in effects for _ in range(effect.order)], float)
    rows = [np.empty((0, -(-(controls + cases) // 4)), np.uint8)]
    rows += [_causal_rows(effect, controls, cases, rng) for effect in effects]
    ascending = np.argsort(snps)
    causal = Genotypes.from_bed(np.concatenate(rows)[ascending], len(snps), controls + cases)
    return Drawn(design, n_snps, key, snps[ascending], mafs[ascending], bed_words(causal, slice(None))), planted


def _counted(
    design: StudyDesign, counts: Frequencies, controls: int, cases: int, rng: np.random.Generator
) -> SimulatedCalls:
    if design.snps not in (None, len(counts)) or design.ld_block > 1:
        raise UsageError(
            f"{design.model} has its own {len(counts):,} unlinked SNPs. Leave out {option('snps')} and "
            f"{option('ld_block')}."
        )
    names = Snps.named([snp.snp for snp in counts])
    counted, other = np.array([(snp.counted_allele, snp.other_allele) for snp in counts], object).T
    snps = Snps(names.ids, names.chromosomes, names.positions, counted, other)
    return Stored(shuffled_genotypes(counts, controls, cases, rng), snps)


def simulate_study(
    design: StudyDesign, *, seed: int = DEFAULT_SEED, background: Dataset | None = None, candidates: Candidates = ()
) -> Study:
    """Draw one study: the cases, then the controls. With a `background`, draw only a status for its samples."""
    rng = np.random.default_rng(seed)
    key = np.uint64(rng.bit_generator.random_raw())
    counts = design.counts
    if background is not None:
        if counts is not None:
            raise UsageError(
                f"{design.model} makes its own genotypes. Leave out {option('background')}, or change the model."
            )
        return plant_on(background, design, key, rng)
    controls, cases = design.sizes()
    if controls + cases > MAX_SAMPLES:
        raise UsageError(f"A study can have {MAX_SAMPLES:,} samples, not {controls + cases:,}. Ask for fewer.")
    if counts is None:
        source, planted = _drawn(design, controls, cases, candidates, key, rng)
    else:
        source, planted = _counted(design, counts, controls, cases, rng), []
    status = np.repeat(np.array([CASE, CONTROL], np.int8), [cases, controls])
    return Study(design, source, Samples.anonymous(len(status)), status, planted, key)
