"""Results of any kind, in the one shape that a report shows."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset
from episcan.data.table import Table
from episcan.engine.runner import Runner
from episcan.errors import DataError
from episcan.inference.clumping import best_first, clump
from episcan.inference.verdicts import LINKED_R2, Verdict
from episcan.io.results import ABSENT, Results
from episcan.models.design import UNITS
from episcan.stats import SMALLEST_P, Floats
from episcan.wording import option
from episcan.workflows.follow_up.api import follow_up
from episcan.workflows.follow_up.cohort import mismatch, rule_mismatch

SIGNIFICANT, UNTESTED = "significant", "untested"
"""A search's verdicts, beside the scan's not-significant."""
FAILING = (Verdict.NOT_SIGNIFICANT.label, UNTESTED)

_SHOWN_OF_NOTHING = 3
_SAME_DATA = f"Give the same DATA, {option('pheno')} and sample filters."


@dataclass(frozen=True, eq=False)
class Findings:
    data: Dataset
    results: Results
    rows: Table
    """The rows that were tested and whose SNPs are in the data, with at least `verdict` and `log10p`."""
    sets: list[tuple[int, ...]]
    leads: list[int]
    """The lead row of each clump, best first; of a search, every rule."""
    clump_sizes: list[int]

    @classmethod
    def of(cls, data: Dataset, results: Results, runner: Runner) -> Self:
        if not results.order:
            return cls._of_search(data, results)
        if not {"verdict", "log10p", "lrt"} <= results.columns.keys():
            refitted = follow_up(data, results, runner=runner)
            judged = replace(Results.of(refitted.table, refitted.details()), name=results.name)
            return cls.of(data, judged, runner)
        located = np.array(results.locate(data), np.int64).reshape(-1, results.order)
        verdicts = results.columns["verdict"]
        if unknown := set(verdicts.tolist()) - {"", *(verdict.label for verdict in Verdict)}:
            raise DataError(f"{results.name} has the verdict {min(unknown)!r}, which is none of episcan's. Correct it.")
        usable = np.flatnonzero((located != ABSENT).all(1) & (verdicts != "") & ~np.isnan(results.columns["log10p"]))
        rows, sets = Table(results.columns).take(usable), located[usable]
        if difference := mismatch(data, results, usable, sets):
            raise DataError(f"{difference} {_SAME_DATA}")
        ranked = best_first(rows["verdict"], rows["log10p"])
        if "locus" in rows.columns:
            clumps = np.nan_to_num(rows["locus"])
        else:
            explained_by = rows.columns.get("explained_by", np.full(len(rows), ""))
            clumps = clump(data, sets, ranked, explained_by, LINKED_R2)[0]
        _, firsts, sizes = np.unique(clumps[ranked], return_index=True, return_counts=True)
        in_order = np.argsort(firsts)
        leads = ranked[firsts[in_order]].tolist()
        return cls(data, results, rows, list(map(tuple, sets.tolist())), leads, sizes[in_order].tolist())

    @classmethod
    def _of_search(cls, data: Dataset, results: Results) -> Self:
        if absent := [name for name in ("rule", "chi2", "p_search", "p_nominal") if name not in results.columns]:
            raise DataError(f"{results.name} has no column {absent[0]}. Give a search's whole output.")
        located, p_search = results.locate(data), results.columns["p_search"]
        verdicts = np.select(
            [np.isnan(p_search), p_search <= results.detail("alpha", 0.05)], [UNTESTED, SIGNIFICANT], FAILING[0]
        )
        log10p = -np.log10(np.clip(np.nan_to_num(results.columns["p_nominal"], nan=1), SMALLEST_P, 1))
        usable = [row for row, snps in enumerate(located) if snps and ABSENT not in snps]
        if usable and (difference := rule_mismatch(data, results, usable[0])):
            raise DataError(f"{difference} {_SAME_DATA}")
        rows = Table(results.columns | {"verdict": verdicts.astype(object), "log10p": log10p}).take(
            np.array(usable, int)
        )
        return cls(data, results, rows, [located[row] for row in usable], list(range(len(rows))), [1] * len(rows))

    @property
    def is_search(self) -> bool:
        return not self.results.order

    @property
    def unit(self) -> str:
        return UNITS.get(self.results.order, "rules")

    @property
    def verdict_counts(self) -> Counter[str]:
        return Counter(self.rows["verdict"].tolist())

    @property
    def n_tests(self) -> int:
        """The scan's number of tests or, if that was not recorded, that of a scan of all the data."""
        return self.results.detail("tests", 0) or max(math.comb(self.data.n_snps, self.results.order), 1)

    @cached_property
    def passing_leads(self) -> list[int]:
        return [row for row in self.leads if self.rows["verdict"][row] not in FAILING]

    @property
    def featured(self) -> list[int]:
        """The leads that pass or, if none does, the few that come nearest."""
        return self.passing_leads or self.leads[:_SHOWN_OF_NOTHING]

    def numbers(self, name: str) -> Floats:
        return self.rows.columns.get(name, np.full(len(self.rows), np.nan))

    def name_of(self, row: int) -> str:
        return " \u00d7 ".join(self.data.snps.ids[list(self.sets[row])])

    def pairs(self, rows: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Every two SNPs [pair, 2] that share one of `rows`, and that row."""
        found = [(*pair, row) for row in rows for pair in itertools.combinations(self.sets[row], 2)]
        table = np.array(found, np.int64).reshape(-1, 3)
        return table[:, :2], table[:, 2]
