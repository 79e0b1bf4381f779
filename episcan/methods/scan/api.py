"""The scan and its permutations, as Python calls."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.checks import check_significance, permutation_numbers
from episcan.data.arrays import short_id
from episcan.data.dataset import Dataset
from episcan.data.fingerprint import cohort_fingerprint
from episcan.data.hits import Record, ids_by_row
from episcan.data.snp_index import SnpSet
from episcan.data.table import Table
from episcan.defaults import DEFAULT_ALPHA, DEFAULT_ORDER, DEFAULT_PERMUTATIONS, DEFAULT_SEED, DEFAULT_STATISTIC
from episcan.engine.job import Part, Shard, State
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.inference.judge import Judge
from episcan.inference.leads import select_leads
from episcan.inference.null import Null, strata_numbers
from episcan.inference.null_shard import null_from
from episcan.methods.scan.limits import refuse_if_too_long, refuse_repeated_null
from episcan.methods.scan.null_job import NullJob
from episcan.methods.scan.result import ScanResult, cut_rows, in_bits, information_column, scan_table
from episcan.methods.scan.retention import BEST_ROWS, UNJUDGED, Retention
from episcan.methods.scan.scan_job import ScanJob
from episcan.models.adjustment import Adjustment
from episcan.models.base import TraitModel
from episcan.models.batches import in_batches
from episcan.models.design import ScanDesign
from episcan.models.registry import model_of
from episcan.models.statistics import INFORMATION, LRT
from episcan.wording import option

_JUDGING_BATCH = 512


def _with_every_verdict(judge: Judge, retained: State, runner: Runner) -> State:
    """A copy of `retained` in which the rows that were kept only for their rank are judged too."""
    rows = {name: values.copy() for name, values in retained.items()}
    waiting = np.flatnonzero(rows["verdicts"] == UNJUDGED)
    batches = np.array_split(waiting, len(waiting) // _JUDGING_BATCH + 1)
    judged = runner.map(lambda batch: judge(judge.test(rows["sets"][batch])), batches)
    for batch, judgements in zip(batches, judged, strict=True):
        rows["verdicts"][batch], rows["explained_by"][batch] = judgements
    return rows


def _scan_part(job: ScanJob, retained: State, shown: NDArray[np.bool_], least_bits: float) -> Part:
    snps, identity = job.design.data.snps, job.identity()
    del identity["tiles"]  # shards may run on different devices
    names = json.dumps([snps.ids.tolist(), snps.positions.tolist()]).encode()
    analysis = identity | {"names": short_id(np.frombuffer(names, np.uint8))}
    return Part("ii-scan", job.shard, analysis | {"least_bits": repr(float(least_bits))}, retained | {"shown": shown})


def _permute(
    model: TraitModel,
    design: ScanDesign,
    permutations: range,
    seed: int,
    within: NDArray[Any] | None,
    shard: Shard | None,
    runner: Runner,
) -> Null:
    strata = None if within is None else strata_numbers(within, design.data.trait)
    screen = model.screening(design).for_permutations(len(permutations), runner)
    job = NullJob(model, design, permutations, seed, strata, screen, shard or Shard())
    maxima = {"maxima": runner.run(job)["maxima"]}
    if strata is not None and design.statistic == INFORMATION and design.order > 1:
        # The screen for `g` is the screen for `lrt` too.
        maxima["lrt_maxima"] = runner.run(replace(job, design=replace(design, statistic=LRT)))["maxima"]
    return null_from(maxima, permutations, seed, job.describe(), shard)


def scan_null(
    data: Dataset,
    permutations: int = DEFAULT_PERMUTATIONS,
    *,
    order: int = DEFAULT_ORDER,
    stat: str = DEFAULT_STATISTIC,
    set1: SnpSet | None = None,
    set2: SnpSet | None = None,
    within: NDArray[Any] | None = None,
    seed: int = DEFAULT_SEED,
    first: int = 1,
    force: bool = False,
    shard: Shard | None = None,
    runner: Runner | None = None,
) -> Null:
    """The scan's largest score under each of `permutations` shuffles of the labels, numbered from `first`.

    `within` gives each sample's stratum; labels then move only inside strata. With `shard`, the result is for `merge`.
    """
    numbers = permutation_numbers(first, permutations)
    design, runner = ScanDesign.of(data, order, stat, set1, set2), runner or Runner()
    model = model_of(data)
    runner.require_memory(model.screening(design).null_footprint(permutations))
    if not force:
        refuse_if_too_long(design, model.screening(design), permutations, shard or Shard(), runner)
    return _permute(model, design, numbers, seed, within, shard, runner)


def ii_scan(
    data: Dataset,
    *,
    order: int = DEFAULT_ORDER,
    stat: str = DEFAULT_STATISTIC,
    top: int | None = None,
    least_rows: int = BEST_ROWS,
    alpha: float = DEFAULT_ALPHA,
    set1: SnpSet | None = None,
    set2: SnpSet | None = None,
    covariates: Mapping[str, ArrayLike] | None = None,
    null: Null | None = None,
    permutations: int = 0,
    within: NDArray[Any] | None = None,
    seed: int = DEFAULT_SEED,
    min_ii: float | None = None,
    margin: float | None = None,
    force: bool = False,
    shard: Shard | None = None,
    runner: Runner | None = None,
) -> ScanResult:
    """Score every set of `order` SNPs by interaction information (Anunciação et al. 2013), and judge the best.

    The result holds the best `top` sets by `stat`; without `top`, every set that passes the family-wise threshold
    and at least the best `least_rows`. The threshold is Bonferroni's, or that of a `null` or of new `permutations`.
    `min_ii` and `margin` then drop rows below so many bits, or below that multiple of the null's largest value.
    `set1` and `set2` are SNP IDs, indices or boolean masks. With `covariates`, which `Adjustment.of` describes, the
    reported rows are refitted and judged with them in both models.
    With `shard`, only that share of the sets is scored, and the result is for `merge`.
    """
    check_significance(alpha, permutations, null, within is not None)
    if (best := least_rows if top is None else top) < 1:
        raise UsageError(f"{option('top')} must be at least 1, not {best}.")
    design, runner = ScanDesign.of(data, order, stat, set1, set2), runner or Runner()
    if margin is not None and (not design.statistic.tests_interaction or (null is None and not permutations)):
        raise UsageError(
            f"{option('margin')} needs {option('null')} or {option('permutations')}, and {option('stat')} ii or lrt."
        )
    # The covariates come first, so that a bad one stops the run at once.
    model, adjustment = model_of(data), Adjustment.of(data, covariates or {})
    screening = model.screening(design)
    if permutations:
        runner.require_memory(screening.null_footprint(permutations))
    runner.require_memory(screening.scan_footprint())
    if not force:
        if permutations and shard and shard.count > 1:
            refuse_repeated_null(screening, permutations, runner)
        refuse_if_too_long(design, screening, permutations, shard or Shard(), runner)
    if null is not None:
        null.check_design(design.describe())
    elif permutations:
        null = _permute(model, design, range(1, permutations + 1), seed, within, None, runner)

    record = Record(statistic=stat, tests=design.n_tests, alpha=alpha, permutations=len(null or ()))
    judge = Judge.of(model, order, record, select_leads(data.whole, alpha, runner) if order > 1 else [], null)
    job = ScanJob(
        design, judge, Retention(best, keeps_passing=top is None), screening.for_scan(runner), shard or Shard()
    )
    # In a checkpoint or a shard, rows kept for their rank alone stay unjudged, lest they count as passing.
    retained = runner.run(job)
    table = scan_table(judge, _with_every_verdict(judge, retained, runner))

    least_bits = -np.inf if min_ii is None else min_ii
    if margin is not None and null is not None:
        least_bits = max(least_bits, margin * in_bits(null.maxima.max(), data.n_samples))
    shown = table[information_column(order)] >= least_bits
    result = ScanResult(
        table=(table := table.take(shown)),
        snps=ids_by_row(table.columns),
        sets=retained["sets"][shown],
        record=replace(judge.recorded_in(record), cut=cut_rows(retained), fingerprint=cohort_fingerprint(data)),
        judge=judge,
        part=None if shard is None else _scan_part(job, retained, shown, least_bits),
    )
    return adjust_scan(result, adjustment, runner)


def adjust_scan(scan: ScanResult, adjustment: Adjustment, runner: Runner | None = None) -> ScanResult:
    """The scan with its reported rows refitted and judged again. They keep their order, `ii` and `g`."""
    if not adjustment:
        return scan
    if scan.judge is None or scan.record.covariates:
        raise UsageError("This scan is merged or already adjusted. Adjust each shard once, or use follow_up.")
    judge = scan.judge.adjusted(adjustment)
    refitted = in_batches(lambda sets: judge.columns(judge.test(sets)), scan.sets, runner or Runner())
    # `r2` describes the study's genotypes, and an extrapolation means nothing once its null no longer applies.
    columns = scan.table.columns | refitted | {"r2": scan.table["r2"]}
    if "p_extrapolated" not in refitted:
        columns.pop("p_extrapolated", None)
    record = replace(judge.recorded_in(scan.record), covariates=adjustment.details())
    return replace(scan, table=Table(columns, scan.table.formats), record=record)
