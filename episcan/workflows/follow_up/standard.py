"""The standard that refitted rows are held to: the whole scan's threshold and lead SNPs."""

import logging
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from episcan.data.dataset import Dataset
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.inference.leads import select_leads
from episcan.inference.verdicts import Criterion, Judge
from episcan.io.results import Results
from episcan.kernels.bounds import INTERACTION
from episcan.kernels.tables import Tables
from episcan.models.binary.tables import STATISTICS
from episcan.models.design import ScanDesign
from episcan.stats import DECIMALS, Floats
from episcan.wording import listed, option

_DEFAULT_ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class _RecordedCriterion(Criterion):
    """A permutation test of which only the threshold is known."""

    permutations: int = 0
    recorded: float = math.inf

    @cached_property
    def threshold(self) -> float:
        return self.recorded

    def cutoffs(self, counts: Tables) -> Floats:
        return np.full(len(counts), self.recorded)

    def p_fwer(self, scores: Floats, counts: Tables) -> Floats:
        return np.full(len(scores), np.nan)


def scan_judge(data: Dataset, results: Results, tests: int | None, alpha: float | None, runner: Runner) -> Judge:
    """The judge of the scan that `results` came from, as far as their record tells; else that of a scan of `data`."""
    statistic, recorded_alpha = results.detail("statistic", "ii"), results.detail("alpha", _DEFAULT_ALPHA)
    design = ScanDesign.of(data, results.order, statistic if statistic in STATISTICS else "ii", None, None)
    n_tests = results.detail("tests", 0) or tests or design.n_tests
    if tests not in (None, n_tests):
        logging.getLogger("episcan").warning(
            f"The results' record gives {n_tests:,} tests, which overrides {option('tests')}."
        )
    ranked = Criterion(alpha or recorded_alpha, n_tests, design.statistic.df(design.order))
    interaction = Criterion(ranked.alpha, n_tests, 2**design.order)
    if permutations := results.detail("permutations", 0):
        if ranked.alpha != recorded_alpha:
            raise UsageError(
                f"The results' permutation threshold is for alpha {recorded_alpha:g}. Leave out {option('alpha')}."
            )
        threshold = results.detail("threshold", math.inf)
        ranked = _RecordedCriterion(ranked.alpha, n_tests, ranked.df, None, permutations, threshold)
        if design.statistic.screen == INTERACTION:
            interaction = replace(ranked, recorded=results.detail("lrt_threshold", threshold))
    return Judge(design, ranked, interaction, *_leads(design, results, ranked.alpha, runner, own_too=False))


def replication_judge(data: Dataset, results: Results, tried: int, alpha: float | None, runner: Runner) -> Judge:
    """The judge of `tried` sets in a new cohort, which has lead SNPs of its own beside the discovery's."""
    design = ScanDesign.of(data, results.order, "lrt", None, None)
    criterion = Criterion(alpha or _DEFAULT_ALPHA, max(tried, 1), 2**design.order)
    return Judge(design, criterion, criterion, *_leads(design, results, criterion.alpha, runner, own_too=True))


def _leads(design: ScanDesign, results: Results, alpha: float, runner: Runner, own_too: bool) -> tuple[list[str], Any]:
    study = design.data.whole
    recorded = list(map(str, results.detail("leads", [])))
    index = study.snps.index
    leads = [index[name] for name in recorded if name in index]
    if absent := [name for name in recorded if name not in index]:
        logging.getLogger("episcan").warning(f"The scan's lead SNPs {listed(absent)} are not among the SNPs in use.")
    is_recorded = results.record is not None and "leads" in results.record.details
    if design.order > 1 and (own_too or absent or not is_recorded):
        leads = list(dict.fromkeys(leads + select_leads(study, alpha, runner)))
    return study.snps.ids[leads].tolist(), study.genotypes.codes(leads)


def judge_details(judge: Judge) -> dict[str, Any]:
    """The entries of FILE.json from which `scan_judge` makes this judge again."""
    ranked = judge.ranked
    return {
        "order": judge.design.order,
        "statistic": judge.design.statistic.name,
        "tests": ranked.n_tests,
        "alpha": ranked.alpha,
        "threshold": round(ranked.threshold, DECIMALS) if math.isfinite(ranked.threshold) else None,
        "lrt_threshold": round(judge.interaction.threshold, DECIMALS),
        "permutations": ranked.permutations if isinstance(ranked, _RecordedCriterion) else 0,
        "leads": judge.lead_ids,
    }


def source_details(results: Results) -> dict[str, Any]:
    """How the scan was run, passed on from one follow-up to the next for the report; empty if it is not known."""
    if (record := results.record) is None:
        return {"scan": {}}
    own = {"episcan_version": record.episcan_version, "command": record.command, "seed": record.seed}
    return {"scan": results.detail("scan", own)}
