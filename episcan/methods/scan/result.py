"""A scan's result: the rows with all their columns, and what a reader needs to interpret them."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import UNKNOWN
from episcan.data.table import Table
from episcan.engine.job import Part, State
from episcan.inference.verdicts import Judge, Verdict
from episcan.kernels.grouped_logistic import likelihood_ratio
from episcan.kernels.tables import Sets, Tables
from episcan.methods.scan.retention import MOST_ROWS
from episcan.models.binary.tables import STATISTICS, count_tables, margin, rounded
from episcan.models.design import UNITS
from episcan.stats import DECIMALS, Floats, allele_r2
from episcan.wording import counted, option, tally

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
        return count_verdicts(self.table["verdict"])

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
        sentences = [f"Tested {counted(self.n_tests, unit)}; the threshold of {column} is {threshold:.4g} ({basis})."]
        if self.permutations and self.statistic == "ii" and self.lrt_threshold != threshold:
            sentences.append(f"The threshold of lrt is {self.lrt_threshold:.4g}.")
        if not math.isfinite(self.threshold):
            sentences.append(f"The accuracy has no p_fwer without {option('permutations')} or {option('null')}.")
        if self.leads:
            more = f" and {len(self.leads) - _LEADS_NAMED:,} more" if len(self.leads) > _LEADS_NAMED else ""
            sentences.append(f"Lead SNPs: {', '.join(self.leads[:_LEADS_NAMED])}{more}.")
        sentences.append(f"Verdicts of {counted(len(self.table), 'row')}: {tally(counts) or 'none'}.")
        if self.cut:
            sentences.append(f"Past {MOST_ROWS:,} rows, these were judged and cut: {tally(self.cut)}.")
        wanted = "associated SNP" if self.order == 1 else "interaction"
        return [*sentences, strongest(self.table, self.table["verdict"] == wanted.split()[0], wanted)]


def count_verdicts(labels: NDArray[Any]) -> dict[str, int]:
    """How many rows have each verdict, the best verdict first."""
    return {verdict.label: int(np.count_nonzero(labels == verdict.label)) for verdict in reversed(Verdict)}


def strongest(table: Table, found: NDArray[np.bool_], noun: str) -> str:
    """The sentence that counts the `found` rows and names the one with the smallest p."""
    if not found.any():
        return f"No {noun} found."
    best = next(table.take([np.argmax(np.where(found, table["log10p"], -1))]).rows())
    names = " x ".join(best[name] for name in ("snp1", "snp2", "snp3") if name in best)
    effect = f", odds ratio {best['odds_ratio']:.3g}" if math.isfinite(best.get("odds_ratio", math.nan)) else ""
    lead_in = ":" if found.sum() == 1 else "; the strongest is"
    return f"{counted(int(found.sum()), noun)}{lead_in} {names} (p {best['p']:.2g}{effect})."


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
