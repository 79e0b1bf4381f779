"""Simulating a study, as a Python call."""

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
from episcan.simulate.placement import Candidates, causal_snps, place
from episcan.simulate.population import recruit
from episcan.simulate.proxies import proxy_codes
from episcan.simulate.quantitative import measure
from episcan.simulate.sources import Drawn, SimulatedCalls, Stored, bed_words
from episcan.simulate.study import Planted, Study
from episcan.wording import option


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


def _drawn(
    design: StudyDesign, planted: list[Planted], key: np.uint64, rng: np.random.Generator
) -> tuple[SimulatedCalls, Trait]:
    effects, n_samples = [each.effect for each in planted], design.n_samples
    rows, genetic_values = [np.empty((0, -(-n_samples // 4)), np.uint8)], np.zeros(n_samples)
    for effect in effects:
        cells = _causal_cells(effect, design, rng)
        codes = cell_genotypes(effect.order).astype(np.uint8).T[:, cells]
        rows.append(pack_bed(proxy_codes(codes, effect.mafs, design.tag_r2, rng)))
        genetic_values += effect.means[cells]
    trait = measure(genetic_values, design, effects, rng) if design.is_quantitative else _cases_then_controls(design)
    snps, mafs = causal_snps(planted)
    ascending = np.argsort([snp for each in planted for snp in each.snps])
    causal = Genotypes.from_bed(np.concatenate(rows)[ascending], len(snps), n_samples)
    return Drawn(design, design.n_snps, key, snps, mafs, bed_words(causal, slice(None))), trait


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


def check_study_size(design: StudyDesign) -> None:
    if design.n_samples > MAX_SAMPLES:
        raise UsageError(f"A study can have {MAX_SAMPLES:,} samples, not {design.n_samples:,}. Ask for fewer.")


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
    check_study_size(design)
    samples = Samples.anonymous(design.n_samples)
    if counts is not None:
        return Study(design, _counted(design, counts, rng), samples, _cases_then_controls(design), [], key)
    planted = place(draw_effects(design, rng), design.n_snps, design.ld_block, candidates, rng)
    if design.is_structured:
        return recruit(design, planted, key, rng)
    source, trait = _drawn(design, planted, key, rng)
    return Study(design, source, samples, trait, planted, key)
