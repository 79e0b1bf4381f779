"""Forward selection of a study's lead SNPs."""

import numpy as np
from numpy.typing import NDArray

from episcan.dataset import Dataset
from episcan.engine.runner import Runner
from episcan.genotypes import MISSING
from episcan.kernels.conditional import LeadModel
from episcan.kernels.tables import joint_g
from episcan.methods.scan.statistics import rounded
from episcan.stats import Floats, chi2_critical

_SHORTLIST = 2_000
_REFIT_BATCH = 16
_SCORE_SHORTFALL = 0.4
"""The score statistic falls to half the likelihood ratio when a genotype holds one class only."""


def _scores(data: Dataset, model: LeadModel, snps: NDArray[np.int64], runner: Runner) -> Floats:
    chosen = data.genotypes.select(snps)
    return np.concatenate(list(runner.map(lambda block: model.score_test(chosen.planes(block)), chosen.blocks())))


def _strongest(
    data: Dataset, model: LeadModel, snps: NDArray[np.int64], scores: Floats, threshold: float
) -> int | None:
    """The first SNP with the largest likelihood ratio past `threshold`, refitting those whose score comes near."""
    ranked = np.argsort(-scores, kind="stable")
    best = (threshold, -data.n_snps)
    for start in range(0, len(ranked), _REFIT_BATCH):
        if scores[ranked[start]] < _SCORE_SHORTFALL * best[0]:
            break
        batch = snps[ranked[start : start + _REFIT_BATCH]]
        lrt = model.likelihood_ratio(data.genotypes.planes(batch), np.arange(len(batch))[:, None].copy(), 1e-6)
        best = max(best, *zip(np.round(lrt, 3).tolist(), (-batch).tolist(), strict=True))
    return -best[1] if -best[1] < data.n_snps else None


def select_leads(data: Dataset, alpha: float, runner: Runner) -> list[int]:
    """Add the SNP with the largest 2-df test given the leads so far, while one passes at alpha / SNPs."""
    threshold = chi2_critical(alpha / data.n_snps, 2)
    alone = rounded(joint_g(np.ascontiguousarray(data.counts[:, :, :MISSING].transpose(0, 2, 1))))
    if alone.max() < threshold:
        return []
    leads, every = [int(alone.argmax())], np.arange(data.n_snps)
    shortlist = every
    while True:
        model = LeadModel.fitted(data.genotypes.codes(leads), data.classes[1])
        # A genome-wide pass for each lead would rival the scan, so the best of the last pass are tried first.
        for snps in (shortlist, every):
            scores = _scores(data, model, snps, runner)
            lead = _strongest(data, model, snps, scores, threshold)
            if lead is not None or len(snps) == len(every):
                break
        if lead is None:
            return leads
        leads.append(lead)
        shortlist = np.sort(snps[np.argsort(-scores, kind="stable")[:_SHORTLIST]])
