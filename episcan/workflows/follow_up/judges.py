"""The thresholds and lead SNPs that refitted rows are held to: those of their scan, or those of a new cohort."""

import logging
import math
from dataclasses import replace

from episcan.data.dataset import Dataset
from episcan.data.hits import Hits, Record
from episcan.data.snp_index import ABSENT
from episcan.defaults import AUTO, DEFAULT_ALPHA
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.inference.background import Background
from episcan.inference.judge import Judge, Standard
from episcan.models.adjustment import Adjustment
from episcan.models.exposure.base import ExposureModel
from episcan.models.registry import model_of
from episcan.models.statistics import LRT
from episcan.wording import counted, listed, option

_log = logging.getLogger("episcan")


def scan_record(data: Dataset, hits: Hits, tests: int | None, alpha: float | None) -> Record:
    """The record of the scan that `hits` came from, as far as it is known; otherwise that of a scan of `data`."""
    record = hits.record
    n_tests = record.tests or tests or max(math.comb(data.n_snps, hits.order), 1)
    if tests not in (None, n_tests):
        _log.warning(f"The results' record gives {counted(n_tests, 'test')}, which overrides {option('tests')}.")
    if record.permutations and alpha not in (None, record.alpha):
        raise UsageError(
            f"The results' permutation threshold is for alpha {record.alpha:g}. Leave out {option('alpha')}."
        )
    return replace(record, tests=n_tests, alpha=alpha or record.alpha)


def replication_record(tried: int, alpha: float | None) -> Record:
    """The record of a test of `tried` sets in a new cohort."""
    return Record(statistic=LRT.name, tests=max(tried, 1), alpha=alpha or DEFAULT_ALPHA, replication=True)


def judge_of(data: Dataset, hits: Hits, record: Record, adjustment: Adjustment, runner: Runner) -> Judge:
    """The judge of `record`, whose background starts from the lead SNPs that the hits were judged with."""
    recorded = {name: data.whole.index.find(name) for name in hits.record.leads or ()}
    if absent := [name for name, snp in recorded.items() if snp == ABSENT]:
        _log.warning(f"The scan's lead SNPs {listed(absent)} are not among the SNPs in use.")
    leads, background = [snp for snp in recorded.values() if snp != ABSENT], None
    if isinstance(adjustment.model, ExposureModel):
        return Judge(Standard.of(adjustment.model, hits.order, record), runner)
    standard = Standard.of(model_of(data), hits.order, record).adjusted(adjustment)
    if standard.model.is_measured and hits.record.adjust == AUTO:
        # A fit from the scan's leads would take another path to another polygenic term.
        background = Background.of(standard.model, record.alpha, runner)
        standard = replace(standard, model=background.taken_from(standard.model, hits.order, standard.ranked.statistic))
    return Judge(standard, runner, leads, background)
