"""Planting a phenotype on real genotypes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.errors import DataError, UsageError
from episcan.simulate.design import StudyDesign
from episcan.simulate.models import causal_maf, effect_count, effect_order, effect_sampler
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


def _plant(data: Dataset, design: StudyDesign, rng: np.random.Generator) -> tuple[list[Planted], Floats]:
    """The effects, solved for the chosen SNPs' real genotype shares, and each sample's log odds of disease."""
    if not design.plants:
        return [], _log_odds(np.full(data.n_samples, design.prevalence))
    order, count = effect_order(design), effect_count(design)
    chosen = _choose_snps(data, causal_maf(design), order * count, rng)
    planted, evidence = [], np.zeros(data.n_samples)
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
        # Effects that are independent given the status add their log odds ratios.
        evidence[called] += _log_odds(effect.penetrances)[cells] - _log_odds(effect.prevalence)
    return planted, evidence + np.mean([_log_odds(each.effect.prevalence) for each in planted])


def plant_on(data: Dataset, design: StudyDesign, key: np.uint64, rng: np.random.Generator) -> Study:
    """A study with the genotypes of `data` and a status drawn from the design's model."""
    if design.snps not in (None, data.n_snps) or design.ld_block > 1:
        raise UsageError(
            f"The background has its own SNPs and LD. Leave out {option('snps')} and {option('ld_block')}."
        )
    controls, cases = design.sizes(default=0)
    if controls + cases > data.n_samples:
        raise UsageError(
            f"The background has {data.n_samples:,} samples, too few for {cases:,} cases and {controls:,} controls. "
            f"Ask for fewer, or leave out {option('cases')} and {option('controls')} to use them all."
        )
    if design.prevalence is None and design.family not in ("velez", "hybrid", "boolean", "table"):
        design = replace(design, prevalence=cases / (cases + controls) if cases else 0.5)
    planted, log_odds = _plant(data, design, rng)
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
    return Study(design, source, data.samples.select(kept), status[kept], planted, key)
