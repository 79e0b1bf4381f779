"""From the state of a finished scan to its judged rows and their columns."""

import numpy as np

from episcan.data.table import Columns, Table
from episcan.engine.job import State
from episcan.engine.runner import Runner
from episcan.inference.judge import FORMATS, Judge, without_checks
from episcan.kernels.tables import Sets
from episcan.methods.scan.result import leading_columns
from episcan.methods.scan.retention import UNJUDGED, new_rows
from episcan.methods.scan.scan_job import ScanJob, has_wanted_p
from episcan.models.exposure.base import ExposureModel
from episcan.models.exposure.tests import ExposureTests

_BATCH = 4_096
_JUDGEMENTS = ("verdicts", "explained_by", "lrt_adjusted", "inflation")


def _batches(size: int) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, max(size, 1), _BATCH)]


def judge_pending(job: ScanJob, state: State, judge: Judge, runner: Runner) -> State:
    """The retained rows, once the sets whose `lrt` passes have been through the checks and taken their places."""
    rows, pending = state | without_checks(state["verdicts"]), state["pending"]
    if not len(pending):
        return rows
    # Sets that share SNPs share much of the work, so they are judged together.
    pending = pending[np.lexsort(pending.T[::-1])]
    judge.checks.prepare()

    def judged(sets: Sets) -> State:
        ranked = job.standard.test(sets)
        tests = ranked if judge.standard is job.standard else judge.standard.test(sets)
        judgements = judge(tests)
        return (
            new_rows(sets, ranked.scores, judgements["verdicts"], has_wanted_p(tests, job.retention.max_p)) | judgements
        )

    unit, done = f"passing {job.unit}", 0
    runner.progress(unit, done, len(pending))
    for part in runner.map(judged, (pending[batch] for batch in _batches(len(pending)))):
        rows = job.retention.combine(rows, part)
        runner.progress(unit, done := done + len(part["sets"]), len(pending))
    return rows


def _effect_columns(model: ExposureModel, tests: ExposureTests) -> Columns:
    """How the effect of one counted allele changes with the exposure."""
    snps, effects, members = model.data.snps, model.effects(tests), tests.sets[:, 0]
    alleles = {"allele1": snps.counted_alleles[members], "other_allele1": snps.other_alleles[members]}
    return alleles | {name: effects[name] for name in (model.effect.column, "beta", "se", "ci_low", "ci_high")}


def scan_table(job: ScanJob, rows: State, judge: Judge, runner: Runner, patterns: bool) -> Table:
    """Every column of the retained `rows`. Those that have not been through `judge` are judged now."""
    is_adjusted = judge.standard is not job.standard

    def columns(batch: slice) -> Columns:
        ranked = job.standard.test(rows["sets"][batch])
        tests = judge.standard.test(ranked.sets) if is_adjusted else ranked
        judgements = {name: rows[name][batch].copy() for name in _JUDGEMENTS}
        waiting = np.isnan(judgements["lrt_adjusted"]) if is_adjusted else judgements["verdicts"] == UNJUDGED
        for name, values in judge(tests if waiting.all() else tests.take(waiting)).items():
            judgements[name][waiting] = values
        found = leading_columns(ranked, judge.model) | judge.columns(tests, judgements, patterns)
        if is_adjusted:
            # The ranked score and `r2` describe the scan itself. A score with a column of its own comes 19th.
            names = list(found)
            names.insert(names.index("explained_by") + 1, ranked.statistic.column)
            unadjusted = {ranked.statistic.column: ranked.scores}
            found = {name: (unadjusted | found)[name] for name in names} | {"r2": ranked.largest_r2()}
        if isinstance(judge.model, ExposureModel) and isinstance(tests, ExposureTests):
            found |= _effect_columns(judge.model, tests)
        return found

    parts = list(runner.map(columns, _batches(len(rows["sets"]))))
    return Table({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, FORMATS)
