"""A scan's result: the rows with all their columns, and what a reader needs to interpret them."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.dataset import UNKNOWN
from episcan.engine.job import Part, State
from episcan.kernels.grouped_logistic import likelihood_ratio
from episcan.kernels.tables import Sets, Tables
from episcan.methods.scan.design import UNITS
from episcan.methods.scan.hits import MOST_ROWS
from episcan.methods.scan.statistics import STATISTICS, count_tables, margin, rounded
from episcan.methods.scan.verdicts import Judge, Verdict
from episcan.stats import DECIMALS, Floats, allele_r2
from episcan.table import Table

_LEADS_NAMED = 8
FORMATS = (
    {"ii": ".9f", "mi": ".9f"}
    | dict.fromkeys(("g", "joint_g", "lrt", "log10p", "r2", "balanced_accuracy"), f".{DECIMALS}f")
    | dict.fromkeys(("pos1", "pos2", "pos3"), ".0f")
)


@dataclass(frozen=True, eq=False)
class ScanResult:
    table: Table
    """The reported rows, best first."""
    sets: Sets
    """For each row, its SNPs' indices in the dataset."""
    statistic: str
    n_tests: int
    alpha: float
    threshold: float
    """The family-wise threshold of the ranked statistic before Williams' factor; infinite for `mdr` with no null."""
    lrt_threshold: float
    permutations: int
    """How many permutations the threshold rests on; 0 for Bonferroni's."""
    leads: list[str]
    cut: dict[str, int]
    """Passing rows that found no room in the table, by verdict."""
    covariates: dict[str, Any] = field(default_factory=dict)
    """JSON that describes the covariates that the rows were refitted with, if any."""
    judge: Judge | None = None
    """What gave the verdicts. A merged result has none."""
    part: Part | None = None
    """For one shard of a scan, what `merge` needs besides the table."""

    @property
    def order(self) -> int:
        return self.sets.shape[1]

    @property
    def verdict_counts(self) -> dict[str, int]:
        return {verdict.label: int(np.count_nonzero(self.table["verdict"] == verdict.label)) for verdict in Verdict}

    def details(self) -> dict[str, Any]:
        """What the provenance record says of this scan."""
        return {
            "order": self.order,
            "statistic": self.statistic,
            "tests": self.n_tests,
            "alpha": self.alpha,
            "threshold": round(self.threshold, DECIMALS) if math.isfinite(self.threshold) else None,
            "lrt_threshold": round(self.lrt_threshold, DECIMALS),
            "permutations": self.permutations,
            "leads": self.leads,
            "verdicts": self.verdict_counts,
            "cut": self.cut,
        } | ({"covariates": self.covariates} if self.covariates else {})

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        counts, unit = self.verdict_counts, UNITS[self.order]
        basis = f"{self.permutations:,} permutations" if self.permutations else "Bonferroni"
        column, threshold = STATISTICS[self.statistic].column, self.threshold
        if not math.isfinite(threshold):
            column, threshold = "lrt", self.lrt_threshold
        basis += f", alpha {self.alpha:g}"
        sentences = [f"Tested {self.n_tests:,} {unit}; the threshold of {column} is {threshold:.4g} ({basis})."]
        if self.permutations and self.statistic == "ii" and self.lrt_threshold != threshold:
            sentences.append(f"The threshold of lrt is {self.lrt_threshold:.4g}.")
        if not math.isfinite(self.threshold):
            sentences.append("The accuracy has no p_fwer without --permutations or --null.")
        if self.leads:
            more = f" and {len(self.leads) - _LEADS_NAMED:,} more" if len(self.leads) > _LEADS_NAMED else ""
            sentences.append(f"Lead SNPs: {', '.join(self.leads[:_LEADS_NAMED])}{more}.")
        sentences.append(f"Verdicts of the {len(self.table):,} rows: {tally(counts) or 'none'}.")
        if self.cut:
            sentences.append(f"Past {MOST_ROWS:,} rows, these were judged and cut: {tally(self.cut)}.")
        wanted = "associated SNP" if self.order == 1 else "interaction"
        found = np.flatnonzero(self.table["verdict"] == wanted.split()[0])
        if not len(found):
            return [*sentences, f"No {wanted} found."]
        best = found[np.argmax(self.table["log10p"][found])]
        names = " x ".join(self.table[f"snp{number + 1}"][best] for number in range(self.order))
        how_many = f"1 {wanted}:" if len(found) == 1 else f"{len(found):,} {wanted}s; the strongest is"
        return [*sentences, f"{how_many} {names} (p {self.table['p'][best]:.2g})."]


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in reversed(counts.items()) if count)


def cut_rows(hits: State) -> dict[str, int]:
    return {verdict.label: int(hits["cut"][verdict]) for verdict in Verdict if hits["cut"][verdict]}


def in_bits(g: Any, n: Any) -> Any:
    return g / (2 * math.log(2) * np.maximum(n, 1))


def largest_r2(counts: Tables, order: int) -> Floats:
    pairs = [allele_r2(margin(counts, *pair).sum(3)) for pair in itertools.combinations(range(order), 2)]
    return np.fmax.reduce([np.full(len(counts), np.nan), *pairs])


def describe_hits(judge: Judge, hits: State) -> Table:
    """Every column of the judged `hits`."""
    design, sets = judge.design, hits["sets"]
    snps, statistic, order = design.data.snps, design.statistic, design.order
    counts = count_tables(design.data, sets)
    columns: dict[str, NDArray[Any]] = {}
    for number, column in enumerate(sets.T, 1):
        columns[f"snp{number}"], columns[f"chr{number}"] = snps.ids[column], snps.chromosomes[column]
        columns[f"pos{number}"] = np.where(snps.positions[column] == UNKNOWN, np.nan, snps.positions[column])
    n, g = counts.sum((1, 2)), STATISTICS["ii"].score(counts)
    lrt, df = likelihood_ratio(counts)
    columns |= {"n": n, "mi" if order == 1 else "ii": np.round(in_bits(g, n), 9) + 0.0, "g": g}
    columns["joint_g"] = STATISTICS["joint"].score(counts)
    columns |= judge.test_columns(counts, hits["scores"], rounded(lrt), df)
    columns["r2"] = largest_r2(counts, order)
    columns |= judge.verdict_columns(hits["verdicts"], hits["explained_by"])
    columns[statistic.column] = hits["scores"]
    if "p_extrapolated" in columns:  # last, so that the other columns keep their numbers
        columns["p_extrapolated"] = columns.pop("p_extrapolated")
    return Table(columns, FORMATS)
