"""A scan's result: the rows with all their columns, and what a reader needs to interpret them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from episcan.data.hits import UNITS, Hits, snp_columns
from episcan.data.table import Columns, Table
from episcan.engine.job import Part, State
from episcan.inference.judge import FORMATS, Judge
from episcan.inference.verdicts import Verdict, conclusion, count_verdicts
from episcan.kernels.tables import Sets
from episcan.methods.scan.retention import MOST_ROWS
from episcan.models.statistics import INFORMATION, JOINT_TEST, STATISTICS
from episcan.wording import counted, option, tally

STANDARD = ("statistic", "tests", "alpha", "threshold", "lrt_threshold", "permutations", "leads")
"""The fields of a record that say what standard its rows were held to."""

_LEADS_NAMED = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class ScanResult(Hits):
    """The reported rows of a scan, best first."""

    sets: Sets
    """For each row, its SNPs' indices in the dataset."""
    judge: Judge | None = None
    """What gave the verdicts. A merged result has none."""
    part: Part | None = None
    """For one shard of a scan, what `merge` needs besides the table."""

    @property
    def verdict_counts(self) -> dict[str, int]:
        return count_verdicts(self.table["verdict"])

    def details(self) -> dict[str, Any]:
        """What FILE.json says of this scan."""
        details = {"order": self.order, **self.record.entries(*STANDARD), "verdicts": self.verdict_counts}
        adjusted = ["covariates"] if self.record.covariates else []
        return details | self.record.entries("cut", *adjusted, "fingerprint")

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        record, sentences, sought = self.record, self._threshold_sentences(), Verdict.sought(self.order)
        if leads := record.leads:
            more = f" and {len(leads) - _LEADS_NAMED:,} more" if len(leads) > _LEADS_NAMED else ""
            sentences.append(f"Lead SNPs: {', '.join(leads[:_LEADS_NAMED])}{more}.")
        sentences.append(f"Verdicts of {counted(len(self), 'row')}: {tally(self.verdict_counts) or 'none'}.")
        if record.cut:
            sentences.append(f"The output is limited to {MOST_ROWS:,} rows. Left out: {tally(record.cut)}.")
        return [*sentences, conclusion(self.table, self.table["verdict"] == sought.label, sought.noun)]

    def _threshold_sentences(self) -> list[str]:
        record, ranked_by = self.record, STATISTICS[self.record.statistic]
        judged_by = ranked_by.with_covariates if record.covariates else ranked_by
        column, threshold, remarks = judged_by.column, record.threshold, []
        if judged_by != ranked_by:
            remarks = [f"The accuracy cannot be adjusted for covariates, so p_fwer is that of the adjusted {column}."]
        elif not math.isfinite(threshold):
            remarks = [f"The accuracy has no p_fwer without {option('permutations')} or {option('null')}."]
        elif record.permutations and ranked_by == INFORMATION and record.lrt_threshold != threshold:
            remarks = [f"The threshold of lrt is {record.lrt_threshold:.4g}."]
        if not math.isfinite(threshold):
            column, threshold = "lrt", record.lrt_threshold
        basis = f"{record.permutations:,} permutations" if record.permutations else "Bonferroni"
        tested = f"Tested {counted(record.tests, UNITS[self.order])}"
        return [f"{tested}; the threshold of {column} is {threshold:.4g} ({basis}, alpha {record.alpha:g}).", *remarks]


def cut_rows(rows: State) -> dict[str, int]:
    return {verdict.label: int(rows["cut"][verdict]) for verdict in Verdict if rows["cut"][verdict]}


def in_bits(g: Any, n: Any) -> Any:
    """Information in bits, from its G statistic in `n` samples."""
    return g / (2 * math.log(2) * np.maximum(n, 1))


def information_column(order: int) -> str:
    return "mi" if order == 1 else "ii"


def scan_table(judge: Judge, rows: State) -> Table:
    """Every column of the judged `rows`."""
    tests, columns = judge.test(rows["sets"]), Columns()
    for number, members in enumerate(tests.sets.T, 1):
        columns |= snp_columns(judge.model.data.snps, members, number)
    g = tests.score(INFORMATION)
    columns |= {"n": tests.n, information_column(judge.ranked.order): np.round(in_bits(g, tests.n), 9) + 0.0, "g": g}
    columns["joint_g"] = tests.score(JOINT_TEST)
    return Table(columns | judge.columns(tests, (rows["verdicts"], rows["explained_by"])), FORMATS)
