"""Planting a phenotype on real genotypes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.data.trait import CaseControl
from episcan.errors import DataError, UsageError
from episcan.simulate.design import StudyDesign
from episcan.simulate.models import causal_maf, effect_count, effect_order, effect_sampler
from episcan.simulate.penetrance import Effect
from episcan.simulate.quantitative import measure
from episcan.simulate.sources import Stored
from episcan.simulate.study import Planted, Study
from episcan.stats import Floats
from episcan.wording import option

MAF_TOLERANCES = (0.01, 0.02, 0.05)
LEAST_CALL_RATE = 0.8

_MOST_R2 = 0.01
_MOST_TRIES = 5000
_SURE_LOG_ODDS = 50.0


def _choose_snps(data: Dataset, maf: float, needed: int, rng: np.random.Generator) -> dict[int, NDArray[np.uint8]]:
    """Random, well called, uncorrelated SNPs near `maf`, with each sample's copies of the minor allele."""
    counts = data.genotypes.count(np.ones((1, data.n_samples), bool))[:, 0].astype(np.int64)
    called = counts[:, :MISSING].sum(1)
    frequencies = (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(2 * called, 1)
    distances = np.abs(np.minimum(frequencies, 1 - frequencies) - maf)
    usable = (called >= LEAST_CALL_RATE * data.n_samples) & (np.count_nonzero(counts[:, :MISSING], axis=1) > 1)
    shuffled = rng.permutation(np.flatnonzero(usable & (distances <= MAF_TOLERANCES[-1])))
    grades = np.searchsorted(MAF_TOLERANCES, distances[shuffled]) + (called[shuffled] < 0.99 * data.n_samples) / 2
    chosen: dict[int, NDArray[np.uint8]] = {}
    directions: list[Floats] = []
    for snp in shuffled[np.argsort(grades, kind="stable")][:_MOST_TRIES].tolist():
        codes = data.genotypes.codes([snp])[0]
        centred = np.where(codes == MISSING, 0, codes - 2 * frequencies[snp])
        centred /= np.linalg.norm(centred)
        # In a small study, chance alone gives an r2 of 1 / samples.
        if all((centred @ other) ** 2 < max(_MOST_R2, 4 / data.n_samples) for other in directions):
            chosen[snp] = np.array([2, 1, 0, MISSING], np.uint8)[codes] if frequencies[snp] > 0.5 else codes
            directions.append(centred)
            if len(chosen) == needed:
                return chosen
    raise DataError(
        f"The model needs {needed:,} uncorrelated SNPs with a MAF within {MAF_TOLERANCES[-1]:g} of {maf:g} and "
        f"{LEAST_CALL_RATE:.0%} of their calls, and the background has {len(chosen):,}. Change {option('maf')}."
    )


def _log_odds(risks: Floats | float) -> Floats:
    with np.errstate(divide="ignore"):
        return np.clip(np.log(risks) - np.log1p(-np.asarray(risks)), -_SURE_LOG_ODDS, _SURE_LOG_ODDS)


def _log_odds_ratios(effect: Effect) -> Floats:
    return _log_odds(effect.penetrances) - _log_odds(effect.prevalence)


def _plant(
    data: Dataset, design: StudyDesign, shifts: Callable[[Effect], Floats], rng: np.random.Generator
) -> tuple[list[Planted], Floats]:
    """The effects, solved for the chosen SNPs' real genotype shares, and each sample's total shift.

    `shifts` says how far each cell of an effect lies from the average. A sample with a missing call is not shifted.
    """
    if not design.plants:
        return [], np.zeros(data.n_samples)
    order, count = effect_order(design), effect_count(design)
    chosen = _choose_snps(data, causal_maf(design), order * count, rng)
    planted, total = [], np.zeros(data.n_samples)
    for k in range(count):
        snps = tuple(chosen)[k * order : (k + 1) * order]
        codes = np.stack([chosen[snp] for snp in snps])
        called = (codes != MISSING).all(0)
        if not called.any():
            raise DataError(
                f"No sample of the background is called at all the causal SNPs. Try another {option('seed')}."
            )
        cells = 3 ** np.arange(order)[::-1] @ codes[:, called]
        effect = effect_sampler(design, np.bincount(cells, minlength=3**order) / len(cells))(rng, k)
        effect = replace(effect, maf=float(codes[:, called].mean() / 2))
        planted.append(Planted(snps, effect))
        total[called] += shifts(effect)[cells]
    return planted, total


def _with_measurements(data: Dataset, design: StudyDesign, key: np.uint64, rng: np.random.Generator) -> Study:
    if design.n_samples > data.n_samples:
        raise UsageError(
            f"The background has {data.n_samples:,} samples, not {design.n_samples:,}. Give "
            f"{option('samples', data.n_samples)} to use them all."
        )
    # The samples are chosen first, so that the model is solved for the genotypes that are written.
    data = data.select(samples=rng.permutation(data.n_samples) < design.n_samples)
    planted, genetic_values = _plant(data, design, lambda effect: effect.means, rng)
    trait = measure(genetic_values, [each.effect for each in planted], rng)
    return Study(design, Stored(data.genotypes, data.snps), data.samples, trait, planted, key)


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
    planted, log_odds = _plant(data, design, _log_odds_ratios, rng)
    prevalences = np.array([each.effect.prevalence for each in planted] or design.prevalence)
    log_odds += _log_odds(prevalences).mean()
    risks = 1 / (1 + np.exp(-np.clip(log_odds, -_SURE_LOG_ODDS, _SURE_LOG_ODDS)))
    expected, spread = float(risks.sum()), float(np.sqrt(risks @ (1 - risks)))
    affected = min(max(round(expected), cases, 1), data.n_samples - max(controls, 1))
    if abs(affected - expected) > 2 * spread + 0.5 or affected < 1:
        raise UsageError(
            f"Under this model the background holds about {expected:,.0f} cases and {data.n_samples - expected:,.0f} "
            f"controls. Ask for no more than that, or change {option('prevalence')}."
        )
    # Pareto sampling (Rosen 1997): a fixed number of cases, each sample's chance being its risk.
    ranked = np.argsort(_log_odds(rng.random(data.n_samples)) - log_odds, kind="stable")
    status, kept = np.zeros(data.n_samples, np.int8), np.zeros(data.n_samples, bool)
    status[ranked[:affected]] = 1
    for group, size in ((ranked[:affected], cases), (ranked[affected:], controls)):
        kept[rng.permutation(group)[: size or None]] = True
    source = Stored(data.genotypes.select(samples=kept), data.snps)
    return Study(design, source, data.samples.select(kept), CaseControl(status[kept]), planted, key)


def plant_on(data: Dataset, design: StudyDesign, key: np.uint64, rng: np.random.Generator) -> Study:
    """A study with the genotypes of `data` and a trait drawn from the design's model."""
    if design.snps not in (None, data.n_snps) or design.ld_block > 1:
        raise UsageError(
            f"The background has its own SNPs and LD. Leave out {option('snps')} and {option('ld_block')}."
        )
    return (_with_measurements if design.is_quantitative else _with_status)(data, design, key, rng)
