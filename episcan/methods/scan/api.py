"""The scan and its permutations, as Python calls."""

import json
import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.checks import check_choice, check_significance, permutation_numbers
from episcan.data.arrays import short_id
from episcan.data.dataset import Dataset
from episcan.data.fingerprint import cohort_fingerprint
from episcan.data.hits import AdjustedFor, Record
from episcan.data.snp_index import SnpSet
from episcan.data.table import Table
from episcan.defaults import AUTO, DEFAULT_ALPHA, DEFAULT_ORDER, DEFAULT_PERMUTATIONS, DEFAULT_SEED, DEFAULT_STATISTIC
from episcan.engine.job import Part, Shard, State
from episcan.engine.resources import memory_limits
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.inference.background import Background, background_footprint, background_id
from episcan.inference.calibration import calibration
from episcan.inference.judge import Judge, Standard
from episcan.inference.null import Null, strata_numbers
from episcan.inference.null_shard import null_from
from episcan.inference.shuffling import describe_permutations, has_uneven_calls, warn_of_shuffled_labels
from episcan.inference.verdicts import BEST_FIRST
from episcan.methods.scan.exposure import ExposureLike
from episcan.methods.scan.head_start import run_with_head_start
from episcan.methods.scan.judging import judge_pending, scan_table
from episcan.methods.scan.limits import refuse_if_too_long, refuse_repeated_null
from episcan.methods.scan.null_job import NullJob, OneAtATime, ShuffledGenotypesJob
from episcan.methods.scan.plan import ScanPlan
from episcan.methods.scan.result import COLUMN, ScanResult, in_bits, information_column, shown_result
from episcan.methods.scan.retention import BEST_ROWS, Retention
from episcan.methods.scan.scan_job import ScanJob
from episcan.models.adjustment import Adjustment
from episcan.models.batches import in_batches
from episcan.models.design import ScanDesign
from episcan.models.statistics import INFORMATION, LRT
from episcan.wording import option


def _retention(top: int | None, least_rows: int, only: str | Sequence[str], max_p: float | None) -> Retention:
    if (best := least_rows if top is None else top) < 1:
        raise UsageError(f"{option('top')} must be at least 1, not {best}.")
    if max_p is not None and not 0 < max_p <= 1:
        raise UsageError(f"{option('max_p')} must be above 0 and at most 1, not {max_p}.")
    by_label = {verdict.label: verdict for verdict in BEST_FIRST}
    labels = only.split(",") if isinstance(only, str) else only
    for label in labels:
        check_choice("only", label, by_label)
    best = sys.maxsize if max_p is not None and top is None else best
    return Retention(best, top is None, tuple(sorted({by_label[label] for label in labels})), max_p)


def _scan_part(job: ScanJob, rows: State, table: Table, allowed: NDArray[np.bool_], least_bits: float) -> Part:
    """All the retained rows of a shard. Rows kept for their rank alone stay unjudged, lest they count as passing."""
    snps, identity = job.design.data.snps, job.identity()
    del identity["tiles"]  # shards may run on different devices
    names = json.dumps([snps.ids.tolist(), snps.positions.tolist()]).encode()
    analysis = identity | {"names": short_id(np.frombuffer(names, np.uint8)), "least_bits": repr(float(least_bits))}
    arrays = {name: rows[name] for name in ("sets", "scores", "verdicts", "has_wanted_p", "cut")} | {"shown": allowed}
    return Part(
        "ii-scan", job.shard, analysis, arrays | {COLUMN + name: values for name, values in table.columns.items()}
    )


def _permute(
    plan: ScanPlan,
    permutations: range,
    seed: int,
    within: NDArray[Any] | None,
    shard: Shard | None,
    runner: Runner,
) -> Null:
    model, design, shard_or_all = plan.model, plan.design, shard or Shard()
    strata = None if within is None else strata_numbers(plan.of_kept(np.asarray(within)), design.data.trait)
    if shuffles_genotypes := has_uneven_calls(design.data, design.statistic.is_chi_square):
        logging.getLogger("episcan").info(
            "The call rate depends on the phenotype, so each permutation shuffles the genotypes, on the CPU, and "
            "leaves the missing calls in place."
        )

    def job_for(own: ScanDesign) -> NullJob:
        screening = model.screening(own)
        if shuffles_genotypes:
            tiles = OneAtATime(screening.for_scan(Runner(1, device="cpu")).tile_shape)
            return ShuffledGenotypesJob(model, own, permutations, seed, strata, tiles, shard_or_all)
        screen = screening.for_permutations(len(permutations), runner)
        return NullJob(model, own, permutations, seed, strata, screen, shard_or_all)

    job = job_for(design)
    maxima = {"maxima": runner.run(job)["maxima"]}
    if strata is not None and design.statistic == INFORMATION and design.order > 1:
        maxima["lrt_maxima"] = runner.run(job_for(replace(design, statistic=LRT)))["maxima"]
    return null_from(maxima, permutations, seed, job.describe(), shard)


def scan_null(
    data: Dataset,
    permutations: int = DEFAULT_PERMUTATIONS,
    *,
    order: int = DEFAULT_ORDER,
    stat: str = DEFAULT_STATISTIC,
    set1: SnpSet | None = None,
    set2: SnpSet | None = None,
    exposure: ExposureLike | None = None,
    covariates: Mapping[str, ArrayLike] | None = None,
    condition: str | Sequence[str] = (),
    pcs: int = 0,
    adjust: str = AUTO,
    background: Background | None = None,
    within: NDArray[Any] | None = None,
    seed: int = DEFAULT_SEED,
    first: int = 1,
    force: bool = False,
    shard: Shard | None = None,
    runner: Runner | None = None,
) -> Null:
    """The scan's largest score under each of `permutations` shuffles of the labels, numbered from `first`.

    `within` gives each sample's stratum; labels then move only inside strata. With `shard`, the result is for `merge`.
    With covariates, status is drawn from the fitted model instead; a quantitative trait's residuals are shuffled.
    """
    numbers = permutation_numbers(first, permutations)
    runner = runner or Runner()
    plan = ScanPlan.of(data, order, stat, set1, set2, covariates, condition, pcs, adjust, runner, exposure)
    runner.require_memory(plan.screening.null_footprint(permutations))
    if not force:
        refuse_if_too_long(plan.design, plan.screening, permutations, shard or Shard(), runner)
    return _permute(plan.with_background(background, DEFAULT_ALPHA, runner), numbers, seed, within, shard, runner)


def ii_scan(
    data: Dataset,
    *,
    order: int = DEFAULT_ORDER,
    stat: str = DEFAULT_STATISTIC,
    top: int | None = None,
    least_rows: int = BEST_ROWS,
    only: str | Sequence[str] = (),
    max_p: float | None = None,
    alpha: float = DEFAULT_ALPHA,
    set1: SnpSet | None = None,
    set2: SnpSet | None = None,
    exposure: ExposureLike | None = None,
    covariates: Mapping[str, ArrayLike] | None = None,
    condition: str | Sequence[str] = (),
    pcs: int = 0,
    adjust: str = AUTO,
    background: Background | None = None,
    null: Null | None = None,
    permutations: int = 0,
    within: NDArray[Any] | None = None,
    seed: int = DEFAULT_SEED,
    min_ii: float | None = None,
    margin: float | None = None,
    diagnostics: bool = True,
    force: bool = False,
    shard: Shard | None = None,
    runner: Runner | None = None,
) -> ScanResult:
    """Score every set of `order` SNPs by interaction information (Anunciação et al. 2013), and judge the best.

    The result holds the best `top` sets by `stat`; without `top`, every set that passes the family-wise threshold
    and at least the best `least_rows`. The threshold is Bonferroni's, or that of a `null` or of new `permutations`.
    With `only` or `max_p`, it holds just the sets with those verdicts, or every set with such a p.
    `min_ii` and `margin` then drop rows below so many bits, or below that multiple of the null's largest value.
    `set1` and `set2` are SNP IDs, indices or boolean masks. `Adjustment.of` describes `covariates`, `condition` and
    `pcs`, which are in both models of every test. With them, and for a quantitative trait, `lrt` takes the place of
    the information. Such a trait is scanned less its background, unless `adjust` is "none".
    With `exposure`, each SNP of `set1`, or of the data, is tested against that instead of against other SNPs. It names
    one of `covariates` or of the dataset's columns, or is a number or a category for each sample.
    A `background` from `fit_background` saves fitting it again. Without `diagnostics`, as in simulations, the result
    lacks lambda, the patterns and the fingerprint.
    With `shard`, only that share of the sets is scored, and the result is for `merge`.
    """
    check_significance(alpha, permutations, null, within is not None)
    if exposure is not None and (min_ii, margin) != (None, None):
        raise UsageError(
            f"A test against an exposure has no value in bits for {option('min_ii')} or {option('margin')} to act on. "
            f"Use {option('max_p')}."
        )
    retention = replace(_retention(top, least_rows, only, max_p), has_exposure=exposure is not None)
    runner = runner or Runner()
    plan = ScanPlan.of(data, order, stat, set1, set2, covariates, condition, pcs, adjust, runner, exposure)
    design, adjustment, screening, order = plan.design, plan.adjustment, plan.screening, plan.design.order
    if not (design.statistic.is_chi_square or (max_p is None and (retention.ranks_every_set or permutations or null))):
        raise UsageError(
            f"A scan by accuracy cannot find every set with some p or verdict. Use {option('stat', 'lrt')}."
        )
    if margin is not None and (not design.statistic.tests_interaction or (null is None and not permutations)):
        raise UsageError(
            f"{option('margin')} needs {option('null')} or {option('permutations')}, and {option('stat')} ii or lrt."
        )
    if adjustment and not design.statistic.is_chi_square and (permutations or null):
        logging.getLogger("episcan").warning(
            "An accuracy cannot be adjusted for covariates, so the permutations will only choose the rows."
        )
    if permutations:
        runner.require_memory(screening.null_footprint(permutations))
    runner.require_memory(screening.scan_footprint())
    background_footprint(adjustment.model).require(1, memory_limits())
    if not force:
        if permutations and shard and shard.count > 1:
            refuse_repeated_null(screening, permutations, runner)
        refuse_if_too_long(design, screening, permutations, shard or Shard(), runner)
    if null is not None:
        null.check_design(design.describe())
        warn_of_shuffled_labels(null, data, design.statistic.is_chi_square)
    plan = plan.with_background(background, alpha, runner)
    if null is None and permutations:
        null = _permute(plan, range(1, permutations + 1), seed, within, None, runner)

    record = Record(
        statistic=design.statistic.name,
        tests=design.n_tests,
        alpha=alpha,
        permutations=len(null or ()),
        permuted=describe_permutations(null.design, plan.model) if null else "",
        adjust=plan.adjust,
    )
    standard = Standard.of(plan.model, order, record, null)
    judged_by = standard if design.statistic.is_chi_square else standard.adjusted(adjustment)
    judge = Judge(judged_by, runner, background=plan.background, confounders=plan.confounders)
    job = ScanJob(design, standard, retention, plan.screening.for_scan(runner), shard or Shard())
    rows = judge_pending(job, run_with_head_start(job, runner), judge, runner)
    table = scan_table(job, rows, judge, runner, patterns=diagnostics)

    least_bits = -np.inf if min_ii is None else min_ii
    if margin is not None and null is not None:
        least_bits = max(least_bits, margin * in_bits(null.maxima.max(), data.n_samples))
    allowed = table.columns.get(information_column(order), np.zeros(len(table))) >= least_bits
    # A row can get its last verdict and p only now, when it is refitted with the covariates.
    allowed &= np.isin(table["verdict"], [verdict.label for verdict in retention.only or BEST_FIRST])
    allowed &= max_p is None or table["p"] <= max_p
    record = replace(judge.recorded_in(record), covariates=adjustment.details())
    if diagnostics:
        record = replace(record, calibration=calibration(judge.model, order), fingerprint=cohort_fingerprint(data))
    part = None if shard is None else _scan_part(job, rows, table, allowed, least_bits)
    shown, adjusted_for = retention.shown(rows) & allowed, AdjustedFor(data, covariates, condition, pcs)
    return shown_result(table, rows, shown, record, judge=judge, part=part, adjusted_for=adjusted_for)


def adjust_scan(scan: ScanResult, adjustment: Adjustment, runner: Runner | None = None) -> ScanResult:
    """The scan with its reported rows refitted and judged again. They keep their order, `ii` and `g`."""
    if not adjustment:
        return scan
    if scan.judge is None or scan.record.covariates or scan.record.adjust or scan.part:
        raise UsageError(
            f"This scan is merged, adjusted, a shard or of a quantitative trait. Give {option('covariates')} to the "
            "scan instead."
        )
    runner = runner or Runner()
    judge = Judge(scan.judge.standard.adjusted(adjustment), runner)
    refitted = in_batches(lambda sets: judge.columns(judge.standard.test(sets)), scan.sets, runner)
    # `r2` describes the study's genotypes, and an extrapolation means nothing once its null no longer applies.
    own = {name: values for name, values in scan.table.columns.items() if name not in refitted or name == "r2"}
    own.pop("p_extrapolated", None)
    names = [*takewhile(lambda name: name != "lrt_adjusted", scan.table.columns), *refitted]
    columns = {name: values for name in names if (values := (refitted | own).get(name)) is not None}
    record = replace(
        judge.recorded_in(replace(scan.record, leads=None, background={})), covariates=adjustment.details()
    )
    record = replace(record, calibration=calibration(judge.model, scan.order))
    return replace(scan, table=Table(columns, scan.table.formats), record=record)


def fit_background(
    data: Dataset,
    *,
    covariates: Mapping[str, ArrayLike] | None = None,
    condition: str | Sequence[str] = (),
    pcs: int = 0,
    alpha: float = DEFAULT_ALPHA,
    runner: Runner | None = None,
) -> Background:
    """The background that a scan with the same data, covariates and `alpha` would fit, for its shards to share."""
    model = Adjustment.of(data, covariates, condition, pcs, runner).model
    return replace(Background.of(model, alpha, runner or Runner()), id=background_id(model, alpha))
