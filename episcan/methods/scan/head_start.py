"""Starting a short scan from a floor that it is likely to reach.

While the floor rises from nothing, a scan tests about ten times as many sets as it keeps. With covariates those tests
can take longer than the screen.
"""

from dataclasses import replace

import numpy as np

from episcan.data.genotypes import MISSING
from episcan.engine.job import State
from episcan.engine.runner import Runner
from episcan.methods.scan.retention import BEST_ROWS
from episcan.methods.scan.scan_job import ScanJob
from episcan.stats import chi2_critical

_SAFETY, _SAFETY_WITH_COVARIATES = 8, 2
"""By chance alone, so many times the wanted number of sets should reach the guess. Slow tests are worth more risk."""
_MOST_SECONDS = 300
"""A longer scan gains too little to risk being repeated."""


def guess_floor(job: ScanJob) -> float:
    """A score that the last row of the result should exceed, or minus infinity if nothing is known."""
    design, n = job.design, job.design.data.n_samples
    if design.order == 1 or not (design.statistic.is_chi_square and job.retention.ranks_every_set):
        return -np.inf
    if job.standard.model.screening(design).expected_seconds(0) > _MOST_SECONDS * job.shard.count:
        return -np.inf
    # Only the sets that fill all their cells can be counted on to follow the chi-square distribution.
    rarest = design.data.counts[design.space.snps, :, :MISSING].sum(1).min(1) / n
    full_sets = job.size * float(np.mean(n * rarest**design.order >= 1)) ** design.order
    wanted = (_SAFETY_WITH_COVARIATES if len(job.standard.model.terms) else _SAFETY) * max(
        job.retention.best, BEST_ROWS
    )
    if full_sets < 10 * wanted:
        return -np.inf
    return chi2_critical(wanted / full_sets, int(design.statistic.df([3] * design.order)))


def run_with_head_start(job: ScanJob, runner: Runner) -> State:
    """The state of the finished job. It is run again from no floor if too few sets reached the guess."""
    guess = guess_floor(job)
    state = runner.run(replace(job, guessed_floor=guess))
    return state if job.retention.floor(state) >= guess else runner.run(job)
