"""What a study holds, and what scanning it would cost on this machine."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from episcan.data.dataset import Dataset
from episcan.data.genotypes import MISSING
from episcan.data.hits import Record
from episcan.data.snp_index import SnpSet
from episcan.data.table import Table
from episcan.defaults import AUTO, DEFAULT_ALPHA, DEFAULT_ORDER, DEFAULT_PERMUTATIONS, DEFAULT_STATISTIC, NO_ADJUSTMENT
from episcan.engine.runner import Runner
from episcan.inference.background import background_seconds
from episcan.inference.judge import Standard
from episcan.methods.scan.api import ii_scan, scan_null
from episcan.methods.scan.exposure import ExposureLike
from episcan.methods.scan.plan import ScanPlan
from episcan.models.exposure.base import ExposureModel

_TRIAL_SECONDS = 0.4
_SINGLE_PERMUTATIONS = 10
"""Permutations that are each a scan of their own are timed by so few."""


@contextlib.contextmanager
def _without_news_of_covariates() -> Iterator[None]:
    """The covariates have been described once, and every trial would describe them again."""

    def is_other(record: logging.LogRecord) -> bool:
        return record.module not in ("adjustment", "exposure")

    logging.getLogger("episcan").addFilter(is_other)
    try:
        yield
    finally:
        logging.getLogger("episcan").removeFilter(is_other)


def _extrapolate(plan: ScanPlan, permutations: int, trial: Callable[[Dataset], object]) -> float:
    """One core's seconds for the whole job, from a trial on evenly spaced SNPs."""
    design = plan.design
    # Without an association no set needs the checks, whose time would not scale with the sets.
    unrelated = design.data.trait.select(np.random.default_rng(0).permutation(design.data.n_samples))
    data, order = replace(design.data, trait=unrelated, unnarrowed=None), design.order

    def sample(size: int) -> Dataset:
        return data.select(np.linspace(0, data.n_snps - 1, min(max(size, order), data.n_snps)).astype(np.int64))

    def seconds(part: Dataset) -> float:
        start = time.perf_counter()
        with _without_news_of_covariates():
            trial(part)
        return time.perf_counter() - start

    fixed = min(seconds(sample(order)) for _ in range(2))  # the first may compile
    affordable = design.n_tests * _TRIAL_SECONDS / plan.screening.expected_seconds(permutations)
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
    exposure: ExposureLike | None = None,
    covariates: Mapping[str, ArrayLike] | None = None,
    condition: str | Sequence[str] = (),
    pcs: int = 0,
    alpha: float = DEFAULT_ALPHA,
    runner: Runner | None = None,
) -> Table:
    """One row: the study's size and call rate, the scan's tests and threshold, and its expected time."""
    if not data.trait.known.any():
        return _without_phenotype(data)
    runner = runner or Runner()
    adjust = NO_ADJUSTMENT if exposure is None else AUTO
    plan = ScanPlan.of(data, order, stat, set1, set2, covariates, condition, pcs, adjust, runner, exposure)
    design, threads = plan.design, runner.threads
    options: dict[str, Any] = {"order": order, "stat": stat, "adjust": NO_ADJUSTMENT, "runner": Runner(threads=1)}
    terms = plan.model.terms
    if isinstance(plan.model, ExposureModel):
        terms, options["exposure"] = plan.model.covariates, plan.model.exposure.column()
    options["covariates"] = {f"term {number}": term for number, term in enumerate(terms, 1)}
    # The exact fits of an adjusted scan's best rows would not scale with the sets either.
    permutations, top = (_SINGLE_PERMUTATIONS, 1) if design.adjustment_id else (DEFAULT_PERMUTATIONS, None)
    permute_seconds = _extrapolate(plan, permutations, partial(scan_null, permutations=permutations, **options))
    record = Record(statistic=design.statistic.name, tests=design.n_tests, alpha=alpha)
    threshold = Standard.of(plan.model, design.order, record).ranked.value
    facts = {
        "snps": data.n_snps,
        "samples": data.n_samples,
        **data.trait.sizes(),
        "call_rate": 1 - data.counts[:, :, MISSING].sum() / (data.n_snps * data.n_samples),
        "tests": design.n_tests,
        "threshold": threshold if math.isfinite(threshold) else math.nan,
        "threads": threads,
        "scan_seconds": _extrapolate(plan, 0, partial(ii_scan, top=top, **options)) / threads,
        "permute_seconds": permute_seconds * DEFAULT_PERMUTATIONS / permutations / threads,
        "background_seconds": background_seconds(plan.model) / threads,
    }
    return Table(
        {name: np.array([value]) for name, value in facts.items()},
        {name: ".3g" for name in facts if name.endswith("_seconds")},
    )
