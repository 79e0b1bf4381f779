"""A scan's result: the rows with all their columns, and what a reader needs to interpret them."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.hits import UNITS, Hits, Record, ids_by_row, snp_columns
from episcan.data.table import Columns, Table
from episcan.engine.job import Part, State
from episcan.inference.background import describe_background
from episcan.inference.conclusions import near_misses, nothing_found, verdict_sentences
from episcan.inference.judge import Judge
from episcan.inference.verdicts import BEST_FIRST, Verdict, conclusion, count_verdicts
from episcan.kernels.tables import Sets
from episcan.methods.scan.retention import count_passing
from episcan.models.base import SetTests, TraitModel
from episcan.models.exposure.base import ExposureModel
from episcan.models.statistics import INFORMATION, JOINT_TEST, STATISTICS
from episcan.stats import p_from_log10p
from episcan.wording import agreeing, counted, listed, option, quoted, tally

THRESHOLD_FIELDS = ("statistic", "tests", "alpha", "threshold", "lrt_threshold", "permutations", "leads")
"""The fields of a record that say what standard its rows were held to."""

COLUMN = "column "
"""In a shard, what the names of the arrays that are columns of the result start with."""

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
        """Of the rows that are shown. `record.cut` counts the other sets that pass."""
        return count_verdicts(self.table["verdict"])

    def details(self) -> dict[str, Any]:
        """What FILE.json says of this scan."""
        counts = {label: count + self.record.cut.get(label, 0) for label, count in self.verdict_counts.items()}
        details = {"order": self.order, **self.record.entries(*THRESHOLD_FIELDS), "verdicts": counts}
        return details | self.record.entries("cut") | shared_details(self.record)

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        record, sought = self.record, Verdict.sought(self.order, self.exposure)
        sentences = [*self._threshold_sentences(), *study_sentences(record, self.order)]
        sentences.append(rows_sentence(self.table))
        if record.cut:
            sentences.append(f"Other {UNITS[self.order]} pass too, but are not among the rows: {tally(record.cut)}.")
        counts = Counter(self.verdict_counts) + Counter(record.cut)
        sentences += verdict_sentences(counts, sought) + near_miss_sentences(self.table, record)
        found, unlisted = self.table["verdict"] == sought.label, record.cut.get(sought.label, 0)
        if found.any() or not unlisted:
            sentences.append(conclusion(self.table, found, sought.noun))
        if not counts[sought.label]:
            sentences.append(nothing_found(record, self.order, counts, record.tests))
        return sentences + unlisted_sentences(record, sought, found.any())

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
        basis = counted(record.permutations, "permutation") if record.permutations else "Bonferroni"
        tested = f"Tested {counted(record.tests, UNITS[self.order])}{against_exposure(record)}"
        return [f"{tested}; the threshold of {column} is {threshold:.4g} ({basis}, alpha {record.alpha:g}).", *remarks]


def against_exposure(record: Record) -> str:
    """The words that follow "tested some SNPs" if that was against an exposure."""
    if not record.exposure:
        return ""
    categories = record.exposure["categories"]
    reference = f" (reference {quoted(categories[0])}, then {listed(categories[1:], 20)})" if categories else ""
    return f" against the exposure {quoted(record.exposure['name'])}{reference}"


def shared_details(record: Record) -> dict[str, Any]:
    """The entries that FILE.json of a scan and of a follow-up both end with."""
    optional = [
        name
        for name in ("permuted", "unlisted", "covariates", "adjust", "exposure", "background")
        if getattr(record, name)
    ]
    return (
        record.entries(*optional)
        | {"lambda": record.calibration.get("lambda")}
        | record.entries("calibration", "fingerprint")
    )


def study_sentences(record: Record, order: int) -> list[str]:
    """Lambda, and what the background holds if it was fitted."""
    sentences = []
    if sample := record.calibration:
        sets = counted(sample["sets"], UNITS[order] if order == 1 else f"unlinked {UNITS[order]}")
        sentences.append(f"The inflation factor lambda is {sample['lambda']:.2f}, in a sample of {sets}.")
    if record.background or record.leads:
        sentences.append(
            f"The background holds {describe_background(record.background, record.leads or [], _LEADS_NAMED)}."
        )
    return sentences


def rows_sentence(table: Table) -> str:
    """How many rows there are, with each verdict."""
    verdicts = tally(count_verdicts(table["verdict"]))
    return f"The result has {counted(len(table), 'row')}{': ' if verdicts else ''}{verdicts}."


def near_miss_sentences(table: Table, record: Record) -> list[str]:
    if not (count := len(near_misses(table, record))):
        return []
    return [
        f"{agreeing(count, 'row has', 'rows have')} an lrt above the threshold without passing, because each test is "
        "first corrected for the size of its sample."
    ]


def unlisted_sentences(record: Record, sought: Verdict, some_are_listed: bool) -> list[str]:
    """Names the strongest real finding that the rows leave out, if there is one."""
    if not record.unlisted:
        return []
    count, p = record.cut.get(sought.label, 1), float(p_from_log10p(record.unlisted["log10p"]))
    how_many = counted(count, f"more {sought.noun}" if some_are_listed else sought.noun)
    named = f"{':' if count == 1 else '; the strongest is'} {' x '.join(record.unlisted['snps'])} (p {p:.2g})"
    return [
        f"{how_many}, not among the rows{named}. To see {'it' if count == 1 else 'them'}, scan with "
        f"{option('only', sought.label)}."
    ]


def shown_result(table: Table, rows: State, shown: NDArray[np.bool_], record: Record, **known: Any) -> ScanResult:
    """The result that shows some of the retained `rows`, whose columns are `table`, and accounts for the others."""
    cut, sought = (
        rows["cut"] + count_passing(rows["verdicts"][~shown]),
        Verdict.sought(rows["sets"].shape[1], record.exposure),
    )
    record = replace(record, cut={verdict.label: int(cut[verdict]) for verdict in BEST_FIRST if cut[verdict]})
    if len(unlisted := np.flatnonzero(~shown & (rows["verdicts"] == sought))):
        best = table.take([unlisted[table["log10p"][unlisted].argmax()]])
        record = replace(
            record, unlisted={"snps": list(ids_by_row(best.columns)[0]), "log10p": round(float(best["log10p"][0]), 3)}
        )
    table = table.take(shown)
    return ScanResult(table=table, snps=ids_by_row(table.columns), sets=rows["sets"][shown], record=record, **known)


def in_bits(g: Any, n: Any) -> Any:
    """Information in bits, from its G statistic in `n` samples."""
    return g / (2 * math.log(2) * np.maximum(n, 1))


def information_column(order: int) -> str:
    return "mi" if order == 1 else "ii"


def leading_columns(tests: SetTests, model: TraitModel) -> Columns:
    """The columns of a scan that come before `lrt`: the SNPs, and how much they tell of the trait."""
    columns, snps = Columns(), model.data.snps
    for number, members in enumerate(tests.sets.T, 1):
        columns |= snp_columns(snps, members, number)
    if isinstance(model, ExposureModel):
        return columns | {"exposure": np.full(len(tests.sets), model.exposure.name, object)}
    g = tests.score(INFORMATION)
    columns |= {"n": tests.n, information_column(tests.sets.shape[1]): np.round(in_bits(g, tests.n), 9) + 0.0}
    return columns | {"g": g, "joint_g": tests.score(JOINT_TEST)}
