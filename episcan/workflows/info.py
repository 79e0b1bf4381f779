"""What a study holds, and what scanning it would cost on this machine."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.data.snp_index import SnpSet
from episcan.data.table import Table
from episcan.defaults import DEFAULT_ALPHA, DEFAULT_ORDER, DEFAULT_PERMUTATIONS, DEFAULT_STATISTIC, NO_ADJUSTMENT
from episcan.engine.runner import Runner
from episcan.inference.background import background_seconds
from episcan.inference.thresholds import Threshold
from episcan.methods.scan.api import ii_scan, scan_null
from episcan.models.design import ScanDesign
from episcan.models.registry import model_of

_TRIAL_SECONDS = 0.4


def _extrapolate(design: ScanDesign, permutations: int, trial: Callable[[Dataset], object]) -> float:
    """One core's seconds for the whole job, from a trial on evenly spaced SNPs."""
    # Without an association no set needs the checks, whose time would not scale with the sets.
    unrelated = design.data.trait.select(np.random.default_rng(0).permutation(design.data.n_samples))
    data, order = replace(design.data, trait=unrelated, unnarrowed=None), design.order

    def sample(size: int) -> Dataset:
        return data.select(np.linspace(0, data.n_snps - 1, min(max(size, order), data.n_snps)).astype(np.int64))

    def seconds(part: Dataset) -> float:
        start = time.perf_counter()
        trial(part)
        return time.perf_counter() - start

    fixed = min(seconds(sample(order)) for _ in range(2))  # the first may compile
    affordable = design.n_tests * _TRIAL_SECONDS / model_of(data).screening(design).expected_seconds(permutations)
    part = sample(round((affordable * math.factorial(order)) ** (1 / order)))
    return fixed + max(seconds(part) - fixed, 0) * design.n_tests / math.comb(part.n_snps, order)


def _without_phenotype(data: Dataset) -> Table:
    """What can be said of genotypes that cannot be scanned yet."""
    counts = data.genotypes.count(np.ones((1, data.n_samples), bool)).sum((0, 1))
    call_rate = 1 - counts[MISSING] / counts.sum() if data.n_snps else math.nan
    facts = {"snps": data.n_snps, "samples": data.n_samples, **data.trait.sizes(), "call_rate": call_rate, "tests": 0}
    facts |= dict.fromkeys(("threshold", "threads", "scan_seconds", "permute_seconds"), math.nan)
    return Table({name: np.array([value]) for name, value in facts.items()})


def info(
    data: Dataset,
    *,
    order: int = DEFAULT_ORDER,
    stat: str = DEFAULT_STATISTIC,
    set1: SnpSet | None = None,
    set2: SnpSet | None = None,
    alpha: float = DEFAULT_ALPHA,
    runner: Runner | None = None,
) -> Table:
    """One row: the study's size and call rate, the scan's tests and threshold, and its expected time."""
    if not data.trait.known.any():
        return _without_phenotype(data)
    design, threads = ScanDesign.of(data, order, stat, set1, set2), (runner or Runner()).threads
    options: dict[str, Any] = {"order": order, "stat": stat, "adjust": NO_ADJUSTMENT, "runner": Runner(threads=1)}
    threshold = Threshold.of(design.statistic, data, order, alpha, design.n_tests).value
    facts = {
        "snps": data.n_snps,
        "samples": data.n_samples,
        **data.trait.sizes(),
        "call_rate": 1 - data.counts[:, :, MISSING].sum() / (data.n_snps * data.n_samples),
        "tests": design.n_tests,
        "threshold": threshold if math.isfinite(threshold) else math.nan,
        "threads": threads,
        "scan_seconds": _extrapolate(design, 0, partial(ii_scan, **options)) / threads,
        "permute_seconds": _extrapolate(
            design, DEFAULT_PERMUTATIONS, partial(scan_null, permutations=DEFAULT_PERMUTATIONS, **options)
        )
        / threads,
        "background_seconds": background_seconds(model_of(data)) / threads,
    }
    return Table(
        {name: np.array([value]) for name, value in facts.items()},
        {name: ".3g" for name in facts if name.endswith("_seconds")},
    )
