"""Refuses, before it starts, a scan that would take too long."""

from episcan.data.hits import UNITS
from episcan.engine.job import Shard
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.models.base import Screening
from episcan.models.design import ScanDesign
from episcan.wording import option

WEEK = 7 * 24 * 3600
_MOST_REPEATED_SECONDS = 600
_THREADS_A_GPU = 1000
"""A generous guess, so that what a card is for is not refused."""


def refuse_if_too_long(
    design: ScanDesign, screening: Screening, permutations: int, shard: Shard, runner: Runner
) -> None:
    threads, on_gpu = runner.job_threads(), runner.device == "cuda" and design.order == 2 and not design.adjustment_id
    seconds = screening.expected_seconds(permutations) / (shard.count * max(threads, on_gpu * _THREADS_A_GPU))
    if seconds > WEEK:
        raise UsageError(
            f"Testing {design.n_tests:,} {UNITS[design.order]}{f' {permutations:,} times' if permutations else ''} "
            f"would take about {seconds / 86400:,.0f} days on {'a GPU' if on_gpu else f'{threads} threads'}. "
            f"Shrink the job with {option('set1')}, {option('extract')}, {option('chromosomes')} or {option('maf')}, "
            f"or by pruning SNPs in LD; split it with {option('shard')} or {option('scheduler')}; or start it as it "
            f"is with {option('force')}."
        )


def refuse_repeated_null(screening: Screening, permutations: int, runner: Runner) -> None:
    """A shard of a scan needs the whole null, so it may make its own only if that is quick."""
    if screening.expected_seconds(permutations) / runner.job_threads() > _MOST_REPEATED_SECONDS:
        raise UsageError(
            f"Every shard would repeat all {permutations:,} permutations. Run `permute` with {option('shard')}, "
            f"merge its parts, and give the result to each shard of the scan as {option('null')}."
        )
