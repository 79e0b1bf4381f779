"""Whether the test is calibrated in a study: lambda and a quantile plot, from a fixed sample of unlinked sets."""

import math
from typing import Any

import numpy as np

from episcan.inference.linkage import Linkage
from episcan.kernels.tables import Sets
from episcan.models.base import TraitModel
from episcan.models.statistics import LRT
from episcan.stats import chi2_critical

_MOST_SETS, _FEWEST_SETS = 2_000, 200
_SNPS = 200
_CALLS_FITTED = 100_000_000
"""With covariates every set costs a regression, so large studies use fewer sets and rougher tests."""
_RANKS_KEPT = 60


def _sample(n_snps: int, order: int, count: int) -> Sets:
    """Up to `count` distinct sets of numbers below `n_snps`, always the same ones."""
    drawn = np.sort(np.random.default_rng(0).integers(n_snps, size=(2 * count, order)), axis=1)
    drawn = drawn[(np.diff(drawn, axis=1) > 0).all(1)]
    return drawn[np.sort(np.unique(drawn @ n_snps ** np.arange(order), return_index=True)[1])[:count]]


def calibration(model: TraitModel, order: int) -> dict[str, Any]:
    """The `calibration` of a record; empty if the study has no unlinked sets.

    Lambda is the statistic that has the sample's median p, over the median of its null distribution.
    """
    model = model.whole
    data, work = model.data, model.data.n_samples * len(model.terms)
    # Sets of four are slow to fit, and with four times the degrees of freedom a quarter as many are as precise.
    count = min(max(_CALLS_FITTED // max(work, 1), _FEWEST_SETS), _MOST_SETS // 4 if order > 3 else _MOST_SETS)
    snps = data.common_snps(count if order == 1 else _SNPS)
    sets = snps[np.arange(len(snps))[:, None] if order == 1 else _sample(len(snps), order, count)]
    tests = model.test_for_calibration(sets).rough if count < _MOST_SETS else model.test_for_calibration(sets)
    # The SNPs of the sample alone are placed, which is quick however many the study has.
    places = np.searchsorted(snps, sets)
    tests = tests.take((tests.df > 0) & ~np.isnan(tests.lrt) & ~Linkage(data.select(snps)).are_close(places, tests))
    if not len(tests.sets):
        return {}
    log10p, df = np.sort(tests.log10p(LRT, tests.lrt, tests.df))[::-1], int(np.median(tests.df))
    median_p = max(10 ** -float(np.median(log10p)), math.ulp(0))
    ranks = np.unique(np.geomspace(1, len(log10p), _RANKS_KEPT).round().astype(int))
    return {
        "lambda": round(chi2_critical(median_p, df) / chi2_critical(0.5, df), 3),
        "sets": len(log10p),
        "ranks": ranks.tolist(),
        "log10p": log10p[ranks - 1].round(3).tolist(),
    }
