"""A study's lead SNPs: those with a main effect of their own. They are chosen in rounds, and fitted together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.genotypes import unpack_bits
from episcan.engine.runner import Runner
from episcan.inference.linkage import Linkage, r2_between
from episcan.kernels.genotype_sums import add_by_genotype, in_pairs, sum_by_genotype
from episcan.kernels.loci import LEAST_CHI2
from episcan.kernels.packing import Integers, Words, count_codes
from episcan.models.base import Residuals, TraitModel
from episcan.models.cell_scores import SnpScores
from episcan.stats import Floats, chi2_critical

MOST_LEADS = 2_000

_CANDIDATES_A_ROUND = 2_000
_OWN_SIGNAL_R2 = 0.05
"""A SNP in this much LD with a lead is tested given that lead, and the two are never chosen in the same round."""
_TOLERANCE = 0.01
_MOST_STEPS = 100
_RIDGE = 1e-2
"""A penalty on the squared effects, which keeps those of genotypes that separate the trait finite."""
_CURVATURE_SAMPLES, _CURVATURE_SAMPLES_A_TERM = 4_000, 12
_WORDS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class LeadFit:
    """The regression of the trait on some covariates and the lead SNPs, each a factor with missing calls as a level."""

    leads: Integers
    coefficients: Floats
    """Those of the covariates, then three for each lead."""
    lead_score: Floats
    """The part of each sample's linear predictor that the leads make."""
    predictor: Floats


def _carriers(planes: Words) -> Words:
    """Packed flags [SNP and code from 1 to 3, word]."""
    low, high = planes[:, 0], planes[:, 1]
    return np.stack([low & ~high, high & ~low, low & high], 1).reshape(-1, planes.shape[2])


def genotype_indicators(planes: Words, n_samples: int) -> np.ndarray:
    """Flags [SNP and code from 1 to 3, sample]."""
    return unpack_bits(_carriers(planes), n_samples)


def fit_leads(model: TraitModel, basis: Floats, leads: Integers, start: Floats | None = None) -> LeadFit:
    """Fit the leads beside the covariates `basis`, which hold the intercept.

    The gradient comes from the packed genotypes, and the curvature from counts of them or from a few samples.
    """
    data, planes, size = model.data, model.data.genotypes.planes(leads), len(basis) + 3 * len(leads)
    used = np.concatenate([np.ones(len(basis), bool), data.counts[leads].sum(1)[:, 1:].ravel() > 0])
    information = (
        _counted_information(planes, basis, used)
        if model.is_measured
        else _sampled_information(data, leads, basis, used)
    )
    ridge = np.where(np.arange(size) < len(basis), 1e-8, _RIDGE)

    def evaluate(coefficients: Floats) -> tuple[LeadFit, Residuals, float]:
        lead_score = np.zeros(data.n_samples)
        add_by_genotype(planes, coefficients[len(basis) :].reshape(-1, 3), lead_score)
        fit = LeadFit(leads, coefficients, lead_score, lead_score + coefficients[: len(basis)] @ basis)
        residuals = model.residuals(fit.predictor)
        return fit, residuals, residuals.deviance + scale * ridge @ coefficients**2

    # On the scale of a typical weight, the penalty does not depend on the trait's units.
    scale = 4 * float(model.residuals(np.zeros(data.n_samples)).weights.mean())
    fit, residuals, loss = evaluate(np.zeros(size) if start is None else np.pad(start, (0, size - len(start))))
    inverse, last_gain = None, np.inf
    for _ in range(_MOST_STEPS):
        sums = np.zeros((len(leads), 3, 2))
        sum_by_genotype(planes, in_pairs(np.column_stack(residuals[:2])), sums)
        gradient = np.concatenate([basis @ residuals.scores, sums[..., 0].ravel()]) - scale * ridge * fit.coefficients
        diagonal = np.concatenate([basis**2 @ residuals.weights, sums[..., 1].ravel()])
        if inverse is None:
            inverse = _inverse_curvature(information(residuals.weights), diagonal[used], scale * ridge[used])
        step = np.zeros(size)
        step[used] = inverse @ gradient[used]
        if (gain := step @ gradient) < _TOLERANCE:
            break
        while (trial := evaluate(fit.coefficients + step))[2] > loss and step @ gradient > _TOLERANCE:
            step /= 2
        if trial[2] > loss:
            break
        # The curvature is the dearest part, so it is kept for as long as the steps shrink quickly.
        (fit, residuals, loss), inverse, last_gain = trial, inverse if gain < 0.3 * last_gain else None, gain
    return fit


def _counted_information(planes: Words, basis: Floats, used: NDArray[np.bool_]) -> Callable[[Floats], Floats]:
    """The exact information of the `used` terms, as a function of weights that are the same for all samples."""
    shared = np.zeros((len(planes), 3, len(basis)))
    sum_by_genotype(planes, in_pairs(basis.T), shared)
    together, counts = (
        np.zeros((len(planes), 3, 3 * len(planes))),
        np.empty((len(planes), 3 * len(planes), 4), np.int32),
    )
    for start in range(0, planes.shape[2], _WORDS_AT_ONCE):
        some = np.ascontiguousarray(planes[:, :, start : start + _WORDS_AT_ONCE])
        count_codes(some, _carriers(some), counts)
        together += counts[..., 1:].transpose(0, 2, 1)
    beside = shared.reshape(-1, len(basis))
    products = np.block([[basis @ basis.T, beside.T], [beside, together.reshape(len(beside), len(beside))]])[
        np.ix_(used, used)
    ]
    return lambda weights: weights[0] * products


def _sampled_information(
    data: Dataset, leads: Integers, basis: Floats, used: NDArray[np.bool_]
) -> Callable[[Floats], Floats]:
    """The information of the `used` terms in a few samples for each, as a function of all the samples' weights."""
    few, count = np.zeros(data.n_samples, bool), _CURVATURE_SAMPLES + _CURVATURE_SAMPLES_A_TERM * len(used) // 2
    few[np.random.default_rng(0).permutation(len(few))[:count]] = True
    of_few = genotype_indicators(data.genotypes.select(samples=few).planes(leads), int(few.sum()))
    design = np.vstack([basis[:, few].astype(np.float32), of_few[used[len(basis) :]]])

    def information(weights: Floats) -> Floats:
        weighted = design * np.sqrt(weights[few]).astype(np.float32)
        return (weighted @ weighted.T).astype(np.float64)

    return information


def _inverse_curvature(information: Floats, diagonal: Floats, ridge: Floats) -> Floats:
    """The inverse of the information, from its exact `diagonal` and from the correlations in `information`."""
    scaling = np.sqrt(diagonal / np.maximum(np.diagonal(information), 1e-30))
    information *= np.outer(scaling, scaling)
    np.fill_diagonal(information, diagonal * (1 + 1e-5) + ridge)
    return np.linalg.inv(information)


def _independent(data: Dataset, candidates: Integers, scores: Floats, threshold: float) -> list[int]:
    """Of some passing SNPs, strongest first, those whose signal the stronger ones that are taken cannot explain."""
    planes, roots = data.genotypes.planes(candidates), np.sqrt(scores)
    unexplained, taken = roots.copy(), []
    for at in range(len(candidates)):
        if unexplained[at] > np.sqrt(threshold):
            taken.append(int(candidates[at]))
            r2 = r2_between(data, planes[at : at + 1], planes[at:])[0]
            borrowed = np.where(r2 * data.n_samples > LEAST_CHI2 / 2, np.sqrt(r2) * roots[at], 0)
            unexplained[at:] -= np.where(r2 >= _OWN_SIGNAL_R2, np.inf, borrowed)
    return taken


class _Rounds:
    """Score tests of SNPs given the leads so far."""

    def __init__(self, linkage: Linkage, basis: Floats, runner: Runner) -> None:
        self._linkage, self._data, self._basis, self._runner = linkage, linkage.data, basis, runner
        self._in_ld: dict[int, Integers] = {}

    def _score(self, test: SnpScores, snps: Integers) -> Floats:
        chosen = self._data.genotypes.select(snps)
        blocks, parts = list(chosen.blocks()), [np.empty(0)]
        for block, part in zip(blocks, self._runner.map(lambda block: test(chosen.planes(block)), blocks), strict=True):
            parts.append(part)
            if len(blocks) > 50:
                self._runner.progress("SNPs to find the leads", block.stop, len(snps))
        return np.concatenate(parts)

    def scores(self, snps: Integers, leads: Integers, residuals: Residuals) -> Floats:
        new = np.array([lead for lead in leads.tolist() if lead not in self._in_ld], np.int64)
        least_r2 = max(_OWN_SIGNAL_R2, LEAST_CHI2 / self._data.n_samples)
        for lead, (others, _) in zip(new.tolist(), self._linkage.neighbours(new, least_r2), strict=True):
            self._in_ld[lead] = others[others != lead]
        scores = self._score(SnpScores(residuals, self._basis), snps)
        # That test is too timid for a SNP in LD with a lead, most of whose variance the lead has used up.
        with_neighbours = np.array([lead for lead in leads.tolist() if len(self._in_ld[lead])], np.int64)
        for chromosome in np.unique(self._linkage.chromosomes[with_neighbours]):
            own = with_neighbours[self._linkage.chromosomes[with_neighbours] == chromosome]
            rows = np.flatnonzero(np.isin(snps, np.concatenate([self._in_ld[lead] for lead in own.tolist()])))
            terms = genotype_indicators(self._data.genotypes.planes(own), self._data.n_samples)
            given = np.vstack([self._basis, terms[terms.any(1)]])
            scores[rows] = self._score(SnpScores(residuals, given), snps[rows])
        return np.where(np.isin(snps, leads), 0, np.round(scores, 3))  # rounded, so that identical SNPs tie


def _median_inflation(scores: Floats) -> float:
    """The median of 2-df scores over that of their null; 1 unless it is surely higher, which few SNPs cannot show."""
    lower, median = np.quantile(scores, [max(0.5 - 1.5 / np.sqrt(len(scores)), 0), 0.5]) / chi2_critical(0.5, 2)
    return float(median) if lower > 1 else 1.0


def select_leads(
    model: TraitModel,
    linkage: Linkage,
    basis: Floats,
    alpha: float,
    runner: Runner,
    known: Sequence[int] = (),
    with_genomic_control: bool = False,
) -> LeadFit:
    """Add to the `known` leads, round by round, the SNPs whose 2-df score test passes at alpha / SNPs.

    `with_genomic_control` raises that threshold by the median inflation of the scores (Devlin and Roeder 1999).
    """
    data, rounds = model.data, _Rounds(linkage, basis, runner)
    threshold, every = chi2_critical(alpha, 2, data.n_snps), np.arange(data.n_snps)
    fit, snps, is_warm = fit_leads(model, basis, np.array(known, np.int64)), every, False
    while len(fit.leads) < MOST_LEADS:
        scores = rounds.scores(snps, fit.leads, model.residuals(fit.predictor))
        if with_genomic_control and snps is every:
            threshold = chi2_critical(alpha, 2, data.n_snps) * _median_inflation(scores)
        best = np.argsort(-scores, kind="stable")[:_CANDIDATES_A_ROUND]
        passing = best[scores[best] > threshold]
        if len(passing):
            leads = np.append(fit.leads, _independent(data, snps[passing], scores[passing], threshold))[:MOST_LEADS]
            fit, is_warm = fit_leads(model, basis, leads, fit.coefficients), True
            # A genome-wide pass for each round would rival the scan, so the best of the last pass are tried first.
            snps = np.sort(snps[best[scores[best] > threshold / 3]])
        elif snps is every:
            break
        else:
            snps = every
    # Fitted from nothing, the same leads give the same bits however they were reached.
    return fit_leads(model, basis, fit.leads) if is_warm else fit
