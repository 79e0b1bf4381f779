"""Simulating a study, as a Python call."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import MAX_SAMPLES, Dataset, Samples
from episcan.data.genotypes import Genotypes, pack_bed
from episcan.data.snps import Snps
from episcan.data.trait import CASE, CONTROL, CaseControl, Trait
from episcan.defaults import DEFAULT_SEED
from episcan.errors import UsageError
from episcan.kernels.tables import cell_genotypes
from episcan.simulate.background import plant_on
from episcan.simulate.design import Frequencies, StudyDesign
from episcan.simulate.frequencies import shuffled_genotypes
from episcan.simulate.models import draw_effects
from episcan.simulate.penetrance import Effect
from episcan.simulate.quantitative import measure
from episcan.simulate.sources import Drawn, SimulatedCalls, Stored, bed_words
from episcan.simulate.study import Planted, Study
from episcan.wording import option

Candidates = Sequence[NDArray[np.int64]]
"""For the first SNP of every effect, then the second and so on, the indices that it may have."""


def _causal_cells(effect: Effect, design: StudyDesign, rng: np.random.Generator) -> NDArray[np.intp]:
    """Each sample's cell of an effect. With a status, it is drawn given that, so that a rare disease costs no more."""
    if design.is_quantitative:
        groups = [(design.n_samples, effect.shares)]
    else:
        controls, cases = design.sizes()
        groups = [(cases, effect.shares * effect.penetrances), (controls, effect.shares * (1 - effect.penetrances))]
    cells = []
    for size, weights in groups:
        cumulative = np.cumsum(weights)
        cells.append(np.searchsorted(cumulative / cumulative[-1], rng.random(size), side="right"))
    return np.concatenate(cells)


def _cases_then_controls(design: StudyDesign) -> CaseControl:
    controls, cases = design.sizes()
    return CaseControl(np.repeat(np.array([CASE, CONTROL], np.int8), [cases, controls]))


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
    design: StudyDesign, candidates: Candidates, key: np.uint64, rng: np.random.Generator
) -> tuple[SimulatedCalls, Trait, list[Planted]]:
    effects, n_snps, n_samples = draw_effects(design, rng), design.n_snps, design.n_samples
    planted = _place(effects, n_snps, design.ld_block, candidates, rng)
    snps = np.array([snp for each in planted for snp in each.snps], np.int64)
    mafs = np.array([effect.maf for effect in effects for _ in range(effect.order)], float)
    rows, genetic_values = [np.empty((0, -(-n_samples // 4)), np.uint8)], np.zeros(n_samples)
    for effect in effects:
        cells = _causal_cells(effect, design, rng)
        rows.append(pack_bed(cell_genotypes(effect.order).astype(np.uint8).T[:, cells]))
        genetic_values += effect.means[cells]
    trait = measure(genetic_values, effects, rng) if design.is_quantitative else _cases_then_controls(design)
    ascending = np.argsort(snps)
    causal = Genotypes.from_bed(np.concatenate(rows)[ascending], len(snps), n_samples)
    return Drawn(design, n_snps, key, snps[ascending], mafs[ascending], bed_words(causal, slice(None))), trait, planted


def _counted(design: StudyDesign, counts: Frequencies, rng: np.random.Generator) -> SimulatedCalls:
    if design.snps not in (None, len(counts)) or design.ld_block > 1:
        raise UsageError(
            f"{design.model} has its own {len(counts):,} unlinked SNPs. Leave out {option('snps')} and "
            f"{option('ld_block')}."
        )
    names = Snps.named([snp.snp for snp in counts])
    counted, other = np.array([(snp.counted_allele, snp.other_allele) for snp in counts], object).T
    snps = Snps(names.ids, names.chromosomes, names.positions, counted, other)
    return Stored(shuffled_genotypes(counts, *design.sizes(), rng), snps)


def simulate_study(
    design: StudyDesign, *, seed: int = DEFAULT_SEED, background: Dataset | None = None, candidates: Candidates = ()
) -> Study:
    """Draw one study: the cases and then the controls, or a random sample of people with a quantitative trait.

    With a `background`, the genotypes are its own, and only the trait is drawn.
    """
    rng = np.random.default_rng(seed)
    key = np.uint64(rng.bit_generator.random_raw())
    counts = design.counts
    if background is not None:
        if counts is not None:
            raise UsageError(
                f"{design.model} makes its own genotypes. Leave out {option('background')}, or change the model."
            )
        return plant_on(background, design, key, rng)
    if design.n_samples > MAX_SAMPLES:
        raise UsageError(f"A study can have {MAX_SAMPLES:,} samples, not {design.n_samples:,}. Ask for fewer.")
    if counts is None:
        source, trait, planted = _drawn(design, candidates, key, rng)
    else:
        source, trait, planted = _counted(design, counts, rng), _cases_then_controls(design), []
    return Study(design, source, Samples.anonymous(design.n_samples), trait, planted, key)
