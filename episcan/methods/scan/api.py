"""The scan and its permutations, as Python calls."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.checks import check_significance, permutation_numbers
from episcan.data.dataset import Dataset
from episcan.defaults import DEFAULT_SEED
from episcan.engine.job import Part, Shard, State
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.inference.null import Null, short_id, strata_numbers
from episcan.inference.null_shard import null_from
from episcan.inference.verdicts import Judge
from episcan.kernels.bounds import INTERACTION
from episcan.methods.scan.cost import refuse_if_too_large, refuse_if_too_long, refuse_repeated_null
from episcan.methods.scan.null_job import NullJob
from episcan.methods.scan.result import ScanResult, cut_rows, describe_hits, in_bits
from episcan.methods.scan.retention import BEST_ROWS, UNJUDGED, Retention
from episcan.methods.scan.scan_job import ScanJob
from episcan.models.binary.placement import place_null, place_scan
from episcan.models.binary.tables import STATISTICS, count_tables
from episcan.models.design import ScanDesign, SnpSet
from episcan.wording import option

_JUDGING_BATCH = 512


def _judge_the_rest(judge: Judge, hits: State, runner: Runner) -> None:
    waiting = np.flatnonzero(hits["verdicts"] == UNJUDGED)
    batches = np.array_split(waiting, len(waiting) // _JUDGING_BATCH + 1)

    def run(rows: NDArray[np.int64]) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
        return judge(hits["sets"][rows], count_tables(judge.design.data, hits["sets"][rows]), hits["scores"][rows])

    for rows, judged in zip(batches, runner.map(run, batches), strict=True):
        hits["verdicts"][rows], hits["explained_by"][rows] = judged


def _scan_part(job: ScanJob, hits: State, shown: NDArray[np.bool_], least_bits: float) -> Part:
    snps, identity = job.design.data.snps, job.identity()
    del identity["tiles"]  # shards may run on different devices
    names = json.dumps([snps.ids.tolist(), snps.positions.tolist()]).encode()
    analysis = identity | {"names": short_id(np.frombuffer(names, np.uint8))}
    return Part("ii-scan", job.shard, analysis | {"least_bits": repr(float(least_bits))}, hits | {"shown": shown})


def _permute(
    design: ScanDesign, permutations: range, seed: int, within: NDArray[Any] | None, shard: Shard | None, runner: Runner
) -> Null:
    strata = None if within is None else strata_numbers(within, design.data.classes[1])
    screen = place_null(design, len(permutations), runner)
    job = NullJob(design, permutations, seed, strata, screen, shard or Shard())
    maxima = {"maxima": runner.run(job)["maxima"]}
    if strata is not None and design.statistic.name == "ii" and design.order > 1:
        # The screen for `g` is the screen for `lrt` too.
        maxima["lrt_maxima"] = runner.run(replace(job, design=replace(design, statistic=STATISTICS["lrt"])))["maxima"]
    return null_from(maxima, permutations, seed, job.describe(), shard)


def scan_null(
    data: Dataset,
    permutations: int = 1000,
    *,
    order: int = 2,
    stat: str = "ii",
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
    refuse_if_too_large(design, permutations, runner, scans=False)
    if not force:
        refuse_if_too_long(design, permutations, shard or Shard(), runner)
    return _permute(design, numbers, seed, within, shard, runner)


def ii_scan(
    data: Dataset,
    *,
    order: int = 2,
    stat: str = "ii",
    top: int | None = None,
    least_rows: int = BEST_ROWS,
    alpha: float = 0.05,
    set1: SnpSet | None = None,
    set2: SnpSet | None = None,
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
    With `shard`, only that share of the sets is scored, and the result is for `merge`.
    """
    check_significance(alpha, permutations, null, within is not None)
    if (best := least_rows if top is None else top) < 1:
        raise UsageError(f"{option('top')} must be at least 1, not {best}.")
    design, runner = ScanDesign.of(data, order, stat, set1, set2), runner or Runner()
    if margin is not None and (design.statistic.screen != INTERACTION or (null is None and not permutations)):
        raise UsageError(
            f"{option('margin')} needs {option('null')} or {option('permutations')}, and {option('stat')} ii or lrt."
        )
    refuse_if_too_large(design, permutations, runner, scans=True)
    if not force:
        if permutations and shard and shard.count > 1:
            refuse_repeated_null(design, permutations, runner)
        refuse_if_too_long(design, permutations, shard or Shard(), runner)
    if null is not None:
        null.check_design(design.describe())
    elif permutations:
        null = _permute(design, range(1, permutations + 1), seed, within, None, runner)
    judge = Judge.of(design, alpha, null, runner)
    retention = Retention(best, keeps_passing=top is None)
    job = ScanJob(design, judge, retention, place_scan(design, runner), shard or Shard())
    # In a checkpoint or a shard, rows kept for their rank alone stay unjudged, lest they count as passing.
    retained = runner.run(job)
    hits = {name: values.copy() for name, values in retained.items()}
    _judge_the_rest(judge, hits, runner)
    table = describe_hits(judge, hits)
    least_bits = -np.inf if min_ii is None else min_ii
    if margin is not None and null is not None:
        least_bits = max(least_bits, margin * in_bits(null.maxima.max(), data.n_samples))
    shown = table["mi" if order == 1 else "ii"] >= least_bits
    return ScanResult(
        table=table.take(shown),
        sets=hits["sets"][shown],
        statistic=stat,
        n_tests=design.n_tests,
        alpha=alpha,
        threshold=judge.ranked.threshold,
        lrt_threshold=judge.interaction.threshold,
        permutations=0 if null is None else len(null),
        leads=judge.lead_ids,
        cut=cut_rows(hits),
        judge=judge,
        part=None if shard is None else _scan_part(job, retained, shown, least_bits),
    )
