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
from episcan.data.table import Table
from episcan.engine.runner import Runner
from episcan.inference.verdicts import Criterion
from episcan.methods.scan.api import ii_scan, scan_null
from episcan.methods.scan.cost import expected_seconds
from episcan.models.design import ScanDesign, SnpSet

_PERMUTATIONS = 1000
_TRIAL_SECONDS = 0.4


def _extrapolate(design: ScanDesign, permutations: int, trial: Callable[[Dataset], object]) -> float:
    """One core's seconds for the whole job, from a trial on evenly spaced SNPs."""
    # Without an association there are no lead SNPs or verdicts, whose time would not scale with the sets.
    unrelated = np.random.default_rng(0).permutation(design.data.status)
    data, order = replace(design.data, status=unrelated, unnarrowed=None), design.order

    def sample(size: int) -> Dataset:
        return data.select(np.linspace(0, data.n_snps - 1, min(max(size, order), data.n_snps)).astype(np.int64))

    def seconds(part: Dataset) -> float:
        start = time.perf_counter()
        trial(part)
        return time.perf_counter() - start

    fixed = min(seconds(sample(order)) for _ in range(2))  # the first may compile
    affordable = design.n_tests * _TRIAL_SECONDS / expected_seconds(design, permutations)
    part = sample(round((affordable * math.factorial(order)) ** (1 / order)))
    return fixed + max(seconds(part) - fixed, 0) * design.n_tests / math.comb(part.n_snps, order)


def info(
    data: Dataset,
    *,
    order: int = 2,
    stat: str = "ii",
    set1: SnpSet | None = None,
    set2: SnpSet | None = None,
    runner: Runner | None = None,
) -> Table:
    """One row: the study's size and call rate, the scan's tests and 5% threshold, and its expected time."""
    design, threads = ScanDesign.of(data, order, stat, set1, set2), (runner or Runner()).threads
    options: dict[str, Any] = {"order": order, "stat": stat, "runner": Runner(threads=1)}
    threshold = Criterion(0.05, design.n_tests, design.statistic.df(order)).threshold
    facts = {
        "snps": data.n_snps,
        "samples": data.n_samples,
        "cases": data.n_cases,
        "controls": data.n_controls,
        "call_rate": 1 - data.counts[:, :, MISSING].sum() / (data.n_snps * data.n_samples),
        "tests": design.n_tests,
        "threshold": threshold if math.isfinite(threshold) else math.nan,
        "threads": threads,
        "scan_seconds": _extrapolate(design, 0, partial(ii_scan, **options)) / threads,
        "permute_seconds": _extrapolate(
            design, _PERMUTATIONS, partial(scan_null, permutations=_PERMUTATIONS, **options)
        )
        / threads,
    }
    return Table(
        {name: np.array([value]) for name, value in facts.items()}, {"scan_seconds": ".3g", "permute_seconds": ".3g"}
    )
