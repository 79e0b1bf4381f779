"""Planting a phenotype on real genotypes."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.data.trait import CaseControl
from episcan.errors import DataError, UsageError
from episcan.inference.linkage import Linkage
from episcan.simulate.design import StudyDesign
from episcan.simulate.exposure import draw_exposure, exposure_moments
from episcan.simulate.influences import Polygenic, covariate_columns, other_shifts, polygenic_snps, risk_offset
from episcan.simulate.models import causal_mafs, effect_count, effect_order, effect_sampler
from episcan.simulate.penetrance import cells_of, log_odds, risks_of
from episcan.simulate.proxies import proxy_codes
from episcan.simulate.quantitative import measure
from episcan.simulate.sources import Stored
from episcan.simulate.study import Planted, Study
from episcan.stats import Floats
from episcan.wording import option

MAF_TOLERANCES = (0.01, 0.02, 0.05)
LEAST_CALL_RATE = 0.8

_MOST_R2 = 0.01
_MOST_TRIES = 5000


def _choose_snps(data: Dataset, design: StudyDesign, rng: np.random.Generator) -> dict[int, NDArray[np.uint8]]:
    """Random, well called, uncorrelated SNPs for one effect after another, with each sample's minor allele count."""
    counts = data.genotypes.count(np.ones((1, data.n_samples), bool))[:, 0].astype(np.int64)
    called = counts[:, :MISSING].sum(1)
    frequencies = (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(2 * called, 1)
    usable = (called >= LEAST_CALL_RATE * data.n_samples) & (np.count_nonzero(counts[:, :MISSING], axis=1) > 1)
    mafs, linkage = causal_mafs(design), Linkage(data)
    chosen: dict[int, NDArray[np.uint8]] = {}
    directions: list[Floats] = []

    def best_first(maf: float) -> list[int]:
        distances = np.abs(np.minimum(frequencies, 1 - frequencies) - maf)
        shuffled = rng.permutation(np.flatnonzero(usable & (distances <= MAF_TOLERANCES[-1])))
        grades = np.searchsorted(MAF_TOLERANCES, distances[shuffled]) + (called[shuffled] < 0.99 * data.n_samples) / 2
        return shuffled[np.argsort(grades, kind="stable")][:_MOST_TRIES].tolist()

    def direction(snp: int) -> Floats:
        codes = data.genotypes.codes([snp])[0]
        centred = np.where(codes == MISSING, 0, codes - 2 * frequencies[snp])
        return centred / np.linalg.norm(centred)

    def uncorrelated(queue: list[int]) -> Iterator[int]:
        for snp in list(queue):
            own = direction(snp)
            # In a small study, chance alone gives an r2 of 1 / samples.
            if snp in chosen or any((own @ other) ** 2 >= max(_MOST_R2, 4 / data.n_samples) for other in directions):
                queue.remove(snp)
            else:
                yield snp

    def is_linked(snp: int, partners: list[int]) -> bool:
        pairs = np.array([(snp, partner) for partner in partners], np.int64).reshape(-1, 2)
        return bool(linkage.are_near(*pairs.T).any() or linkage.are_bridged(pairs).any())

    queues = {maf: best_first(maf) for maf in dict.fromkeys(mafs)}
    for number, maf in enumerate(mafs * effect_count(design)):
        partners = list(chosen)[number - number % len(mafs) :]
        if (snp := next((snp for snp in uncorrelated(queues[maf]) if not is_linked(snp, partners)), None)) is None:
            if (snp := next(uncorrelated(queues[maf]), None)) is None:
                raise DataError(
                    f"The model needs {len(mafs) * effect_count(design):,} uncorrelated SNPs with a MAF within "
                    f"{MAF_TOLERANCES[-1]:g} of {maf:g} and {LEAST_CALL_RATE:.0%} of their calls, and the background "
                    f"has {len(chosen):,}. Change {option('maf')}."
                )
            logging.getLogger("episcan").warning(
                "The background's suitable SNPs lie too close together, so a scan will call a planted effect `linked`."
            )
        codes = data.genotypes.codes([snp])[0]
        chosen[snp] = np.array([2, 1, 0, MISSING], np.uint8)[codes] if frequencies[snp] > 0.5 else codes
        directions.append(direction(snp))
    return chosen


def _plant(
    data: Dataset, design: StudyDesign, exposure: Floats, rng: np.random.Generator
) -> tuple[list[Planted], Floats]:
    """The effects, solved for the chosen SNPs' real genotype shares, and each sample's total shift.

    A sample with a missing call is not shifted.
    """
    if not design.plants:
        return [], np.zeros(data.n_samples)
    order, chosen = effect_order(design), _choose_snps(data, design, rng)
    planted, total = [], np.zeros(data.n_samples)
    for k in range(effect_count(design)):
        snps = tuple(chosen)[k * order : (k + 1) * order]
        codes = np.stack([chosen[snp] for snp in snps])
        called = (codes != MISSING).all(0)
        if not called.any():
            raise DataError(
                f"No sample of the background is called at all the causal SNPs. Try another {option('seed')}."
            )
        causal = proxy_codes(codes[:, called], codes[:, called].mean(1) / 2, design.tag_r2, rng)
        cells = cells_of(causal)
        effect = effect_sampler(design, np.bincount(cells, minlength=3**order) / len(cells))(rng, k)
        effect = replace(effect, maf=float(causal.mean() / 2))
        planted.append(Planted(snps, effect))
        total[called] += effect.shifts(cells, exposure[called] - exposure_moments(design)[0])
    return planted, total


def _other_influences(
    data: Dataset, design: StudyDesign, planted: list[Planted], exposure: Floats, rng: np.random.Generator
) -> tuple[tuple[int, ...], Floats]:
    """The polygenic SNPs, and how far they and the exposure shift each sample."""
    snps, scores = polygenic_snps(design, data.n_snps, planted, rng), np.zeros(data.n_samples)
    if len(snps):
        genotypes = data.genotypes.select(snps)
        scores = Polygenic.draw(genotypes, rng).scores(genotypes)
    return tuple(snps.tolist()), other_shifts(design, scores, np.zeros(data.n_samples), exposure)


def _with_measurements(data: Dataset, design: StudyDesign, key: np.uint64, rng: np.random.Generator) -> Study:
    if design.n_samples > data.n_samples:
        raise UsageError(
            f"The background has {data.n_samples:,} samples, not {design.n_samples:,}. Give "
            f"{option('samples', data.n_samples)} to use them all."
        )
    # The samples are chosen first, so that the model is solved for the genotypes that are written.
    data = data.select(samples=rng.permutation(data.n_samples) < design.n_samples)
    exposure = draw_exposure(design, np.zeros(data.n_samples), rng)
    planted, shifts = _plant(data, design, exposure, rng)
    polygenic, others = _other_influences(data, design, planted, exposure, rng)
    trait = measure(shifts + others, design, [each.effect for each in planted], rng)
    source, covariates = Stored(data.genotypes, data.snps), covariate_columns(design, exposure)
    return Study(design, source, data.samples, trait, planted, key, covariates, polygenic)


def _with_status(data: Dataset, design: StudyDesign, key: np.uint64, rng: np.random.Generator) -> Study:
    controls, cases = design.sizes(default=0)
    if controls + cases > data.n_samples:
        raise UsageError(
            f"The background has {data.n_samples:,} samples, too few for {cases:,} cases and {controls:,} controls. "
            f"Ask for fewer, or leave out {option('cases')} and {option('controls')} to use them all."
        )
    if design.prevalence is None and design.family not in ("velez", "hybrid", "boolean", "table"):
        design = replace(design, prevalence=cases / (cases + controls) if cases else 0.5)
    # Effects that are independent given the status add their log odds ratios.
    exposure = draw_exposure(design, np.zeros(data.n_samples), rng)
    planted, shifts = _plant(data, design, exposure, rng)
    polygenic, others = _other_influences(data, design, planted, exposure, rng)
    logits = shifts + others + risk_offset(design, planted, shifts, others)
    risks = risks_of(logits)
    expected, spread = float(risks.sum()), float(np.sqrt(risks @ (1 - risks)))
    affected = min(max(round(expected), cases, 1), data.n_samples - max(controls, 1))
    if abs(affected - expected) > 2 * spread + 0.5 or affected < 1:
        raise UsageError(
            f"Under this model the background holds about {expected:,.0f} cases and {data.n_samples - expected:,.0f} "
            f"controls. Ask for no more than that, or change {option('prevalence')}."
        )
    # Pareto sampling (Rosen 1997): a fixed number of cases, each sample's chance being its risk.
    ranked = np.argsort(log_odds(rng.random(data.n_samples)) - logits, kind="stable")
    status, kept = np.zeros(data.n_samples, np.int8), np.zeros(data.n_samples, bool)
    status[ranked[:affected]] = 1
    for group, size in ((ranked[:affected], cases), (ranked[affected:], controls)):
        kept[rng.permutation(group)[: size or None]] = True
    source = Stored(data.genotypes.select(samples=kept), data.snps)
    trait, covariates = CaseControl(status[kept]), covariate_columns(design, exposure[kept])
    return Study(design, source, data.samples.select(kept), trait, planted, key, covariates, polygenic)


def plant_on(data: Dataset, design: StudyDesign, key: np.uint64, rng: np.random.Generator) -> Study:
    """A study with the genotypes of `data` and a trait drawn from the design's model."""
    if design.snps not in (None, data.n_snps) or design.ld_block > 1:
        raise UsageError(
            f"The background has its own SNPs and LD. Leave out {option('snps')} and {option('ld_block')}."
        )
    if design.n_ancestries > 1 or design.relatives:
        raise UsageError(
            f"The background has its own ancestries and relatives. Leave out {option('ancestries')} and "
            f"{option('relatives')}."
        )
    return (_with_measurements if design.is_quantitative else _with_status)(data, design, key, rng)
