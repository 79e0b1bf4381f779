"""Forward selection of a study's lead SNPs."""

import logging

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.engine.runner import Runner
from episcan.kernels.conditional import LeadModel
from episcan.kernels.tables import joint_g
from episcan.models.binary.tables import rounded
from episcan.stats import Floats, chi2_critical

_SHORTLIST = 2_000
_STRICT_LEADS, _LATE_SHORTLIST = 10, 100
"""Fits grow dear as leads are added, and their order matters less: later steps take the best score that passes."""
_SCORE_SHORTFALL = 0.4
"""The score statistic falls to half the likelihood ratio when a genotype holds one class only."""


def _scores(data: Dataset, model: LeadModel, snps: NDArray[np.int64], runner: Runner) -> Floats:
    chosen = data.genotypes.select(snps)
    scores = np.concatenate(list(runner.map(lambda block: model.score_test(chosen.planes(block)), chosen.blocks())))
    return np.round(scores, 3)  # so that identical SNPs tie


def _strongest(
    data: Dataset, model: LeadModel, snps: NDArray[np.int64], scores: Floats, threshold: float, strict: bool
) -> int | None:
    """The first SNP with the largest likelihood ratio past `threshold`, refitting those whose score comes near."""
    ranked, batch_size = np.argsort(-scores, kind="stable"), 16 if strict else 1
    best = nothing = (threshold, -data.n_snps)
    for start in range(0, len(ranked), batch_size):
        if scores[ranked[start]] < _SCORE_SHORTFALL * best[0] or (best != nothing and not strict):
            break
        batch = snps[ranked[start : start + batch_size]]
        lrt = model.likelihood_ratio(data.genotypes.planes(batch), np.arange(len(batch))[:, None].copy(), 1e-6)
        best = max(best, *zip(np.round(lrt, 3).tolist(), (-batch).tolist(), strict=True))
    return None if best == nothing else -best[1]


def select_leads(data: Dataset, alpha: float, runner: Runner) -> list[int]:
    """Add the SNP with the largest 2-df test given the leads so far, while one passes at alpha / SNPs."""
    threshold = chi2_critical(alpha / data.n_snps, 2)
    alone = rounded(joint_g(data.tables))
    if alone.max() < threshold:
        return []
    leads, every = [int(alone.argmax())], np.arange(data.n_snps)
    shortlist = every
    while True:
        model = LeadModel.fitted(data.genotypes.codes(leads), data.classes[1])
        # A genome-wide pass for each lead would rival the scan, so the best of the last pass are tried first.
        for snps in (shortlist, every):
            scores = _scores(data, model, snps, runner)
            lead = _strongest(data, model, snps, scores, threshold, strict=len(leads) < _STRICT_LEADS)
            if lead is not None or len(snps) == len(every):
                break
        if lead is None:
            return leads
        leads.append(lead)
        if len(leads) % _STRICT_LEADS == 0:
            logging.getLogger("episcan").info(f"Choosing lead SNPs: {len(leads)} so far.")
        size = _SHORTLIST if len(leads) < _STRICT_LEADS else _LATE_SHORTLIST
        shortlist = np.sort(snps[np.argsort(-scores, kind="stable")[:size]])
