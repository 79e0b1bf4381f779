"""Whether a rule is epistasis, by the scan's own tests and checks of the sets among the rule's SNPs."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from episcan.data.hits import UNITS, Record
from episcan.data.table import Table
from episcan.engine.runner import Runner
from episcan.inference.background import Background
from episcan.inference.judge import Judge, Standard
from episcan.inference.verdicts import BEST_FIRST, Verdict
from episcan.models.base import TraitModel
from episcan.models.statistics import LRT

Snps = tuple[int, ...]


class Judgement(NamedTuple):
    """The set of a rule's SNPs that decides its verdict."""

    verdict: str
    snps: Snps = ()
    p: float = math.nan
    explained_by: str = ""
    evidence: float = -math.inf
    """Minus log10 of `p` times the number of sets of that size, by which sets of different sizes compare."""


_NO_SET = Judgement(Verdict.NOT_SIGNIFICANT.label)
_RANKS = {verdict.label: rank for rank, verdict in enumerate(BEST_FIRST)}


def _judge_sets(
    model: TraitModel, sets: set[Snps], alpha: float, runner: Runner, background: Background | None = None
) -> tuple[dict[Snps, Judgement], Background | None]:
    """What each set would get in a scan of all the sets of its size, and the background if that was needed."""
    if not sets:
        return {}, background
    ordered = sorted(sets)
    order = len(ordered[0])
    record = Record(statistic=LRT.name, tests=math.comb(model.data.n_snps, order), alpha=alpha)
    judge = Judge(Standard.of(model, order, record), runner, background=background)
    rows = Table(judge.columns(judge.standard.test(np.array(ordered)), patterns=False)).rows()
    return {
        snps: Judgement(
            row["verdict"], snps, row["p"], row["explained_by"], np.nan_to_num(row["log10p"]) - math.log10(record.tests)
        )
        for snps, row in zip(ordered, rows, strict=True)
    }, judge.checks.background


def judge_rules(
    model: TraitModel, with_background: TraitModel, rules: list[Snps], alpha: float, runner: Runner
) -> list[Judgement]:
    """For each rule's SNPs, the set of two to four with the best verdict. Of sets that interact, a smallest is taken.

    Where no set passes, the verdict is `main-effects` if some SNP passes alone in the model `with_background`.
    """
    best, background = [_NO_SET] * len(rules), None
    for order in range(2, max(UNITS) + 1):
        waiting = [row for row, found in enumerate(best) if found.verdict != Verdict.INTERACTION.label]
        sets = {snps for row in waiting for snps in combinations(rules[row], order)}
        judged, background = _judge_sets(model, sets, alpha, runner, background)
        for row in waiting:
            own = [best[row], *map(judged.__getitem__, combinations(rules[row], order))]
            best[row] = min(own, key=lambda found: (_RANKS[found.verdict], -found.evidence))
    singles = _judge_sets(with_background, {(snp,) for snps in rules for snp in snps}, alpha, runner)[0]
    for row, snps in enumerate(rules):
        if best[row].verdict == _NO_SET.verdict and any(singles[(snp,)].verdict != _NO_SET.verdict for snp in snps):
            best[row] = best[row]._replace(verdict=Verdict.MAIN_EFFECTS.label)
    return best
