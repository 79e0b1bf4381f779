"""The thresholds and lead SNPs that refitted rows are held to: those of their scan, or those of a new cohort."""

import logging
import math
from dataclasses import replace

from episcan.data.dataset import Dataset
from episcan.data.factor import Factor
from episcan.data.hits import Hits, Record
from episcan.data.snp_index import ABSENT
from episcan.defaults import DEFAULT_ALPHA
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.inference.judge import Judge
from episcan.inference.leads import select_leads
from episcan.models.registry import model_of
from episcan.models.statistics import LRT
from episcan.wording import listed, option

_log = logging.getLogger("episcan")


def scan_judge(
    data: Dataset, hits: Hits, tests: int | None, alpha: float | None, runner: Runner
) -> tuple[Judge, Record]:
    """The judge of the scan that `hits` came from, as far as their record tells; otherwise that of a scan of `data`."""
    record = hits.record
    n_tests = record.tests or tests or max(math.comb(data.n_snps, hits.order), 1)
    if tests not in (None, n_tests):
        _log.warning(f"The results' record gives {n_tests:,} tests, which overrides {option('tests')}.")
    if record.permutations and alpha not in (None, record.alpha):
        raise UsageError(
            f"The results' permutation threshold is for alpha {record.alpha:g}. Leave out {option('alpha')}."
        )
    record = replace(record, tests=n_tests, alpha=alpha or record.alpha)
    leads = _leads(data, hits, record.alpha, runner, select_anew=record.leads is None)
    return Judge.of(model_of(data), hits.order, record, leads), record


def replication_judge(
    data: Dataset, hits: Hits, tried: int, alpha: float | None, runner: Runner
) -> tuple[Judge, Record]:
    """The judge of `tried` sets in a new cohort, which has lead SNPs of its own beside the discovery's."""
    record = Record(statistic=LRT.name, tests=max(tried, 1), alpha=alpha or DEFAULT_ALPHA)
    leads = _leads(data, hits, record.alpha, runner, select_anew=True)
    return Judge.of(model_of(data), hits.order, record, leads), record


def _leads(data: Dataset, hits: Hits, alpha: float, runner: Runner, select_anew: bool) -> list[Factor]:
    """The recorded lead SNPs. The data's own are added if asked for, or if a recorded one is absent."""
    study = data.whole
    recorded = {name: study.index.find(name) for name in hits.record.leads or ()}
    leads = [study.factor(snp) for snp in recorded.values() if snp != ABSENT]
    if absent := [name for name, snp in recorded.items() if snp == ABSENT]:
        _log.warning(f"The scan's lead SNPs {listed(absent)} are not among the SNPs in use.")
    if hits.order > 1 and (select_anew or absent):
        leads += select_leads(study, alpha, runner)
    return list({lead.name: lead for lead in leads}.values())
