"""Forward selection of a study's lead SNPs."""

import logging

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.factor import Factor
from episcan.engine.runner import Runner
from episcan.kernels.packing import Integers
from episcan.models.base import TraitModel
from episcan.models.registry import model_of
from episcan.stats import Floats, chi2_critical

_SHORTLIST = 2_000
_STRICT_LEADS, _LATE_SHORTLIST = 10, 100
"""Fits grow dear as leads are added, and their order matters less: later steps take the best score that passes."""
_SCORE_SHORTFALL = 0.4
"""The score statistic falls to half the likelihood ratio when a genotype holds one class only."""


def _strongest(model: TraitModel, snps: Integers, scores: Floats, threshold: float, strict: bool) -> int | None:
    """The first SNP with the largest likelihood ratio past `threshold`, refitting those whose score comes near."""
    ranked, batch_size = np.argsort(-scores, kind="stable"), 16 if strict else 1
    best = nothing = (threshold, -model.data.n_snps)
    for start in range(0, len(ranked), batch_size):
        if scores[ranked[start]] < _SCORE_SHORTFALL * best[0] or (best != nothing and not strict):
            break
        batch = snps[ranked[start : start + batch_size]]
        lrt = model.rough_lrt(batch[:, None], 1e-6)
        best = max(best, *zip(np.round(lrt, 3).tolist(), (-batch).tolist(), strict=True))
    return None if best == nothing else -best[1]


def select_leads(data: Dataset, alpha: float, runner: Runner) -> list[Factor]:
    """Add the SNP with the largest 2-df test given the leads so far, while one passes at alpha / SNPs."""
    threshold, model, every = chi2_critical(alpha, 2, data.n_snps), model_of(data), np.arange(data.n_snps)
    alone = model.score_snps(every, runner)
    if alone.max() < threshold:
        return []
    leads, shortlist = [data.factor(int(alone.argmax()))], every
    while True:
        model = model.given(leads[-1:])
        # A genome-wide pass for each lead would rival the scan, so the best of the last pass are tried first.
        for snps in (shortlist, every):
            scores = np.round(model.score_snps(snps, runner), 3)  # so that identical SNPs tie
            lead = _strongest(model, snps, scores, threshold, strict=len(leads) < _STRICT_LEADS)
            if lead is not None or len(snps) == len(every):
                break
        if lead is None:
            return leads
        leads.append(data.factor(lead))
        if len(leads) % _STRICT_LEADS == 0:
            logging.getLogger("episcan").info(f"Choosing lead SNPs: {len(leads)} so far.")
        size = _SHORTLIST if len(leads) < _STRICT_LEADS else _LATE_SHORTLIST
        shortlist = np.sort(snps[np.argsort(-scores, kind="stable")[:size]])
