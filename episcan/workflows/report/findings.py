"""Results of any kind, in the one shape that a report shows."""

import itertools
import logging
import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset, Origin
from episcan.data.fingerprint import is_same_cohort
from episcan.data.hits import UNITS, Hits
from episcan.data.provenance import Provenance
from episcan.data.snp_index import ABSENT
from episcan.data.table import Table
from episcan.defaults import LINKED_R2
from episcan.engine.runner import Runner
from episcan.errors import DataError
from episcan.inference.calibration import calibration
from episcan.inference.clumping import best_first, clump
from episcan.inference.verdicts import Verdict
from episcan.io.rules.file import parse_rule
from episcan.methods.scan.exposure import ExposureLike, kind_of_model, unadjusted_model
from episcan.models.base import TraitModel
from episcan.models.exposure.base import ExposureModel
from episcan.models.registry import model_of
from episcan.models.statistics import LRT
from episcan.stats import SMALLEST_P, Floats
from episcan.wording import option
from episcan.workflows.follow_up.api import follow_up
from episcan.workflows.follow_up.cohort import is_other_cohort, other_cohort
from episcan.workflows.follow_up.exposures import exposure_of
from episcan.workflows.predict import predict

SIGNIFICANT, UNTESTED = "significant", "untested"
"""A search's verdicts, beside the scan's not-significant."""
FAILING = (Verdict.NOT_SIGNIFICANT.label, UNTESTED)

_FEATURED_IF_NONE_PASS = 3


def _other_cohort_error(hits: Hits) -> DataError:
    return DataError(f"{other_cohort(hits)} Give the same DATA, {option('pheno')} and sample filters.")


def _is_other_cohort_of_rule(data: Dataset, hits: Hits, row: int) -> bool:
    """Without a fingerprint, a rule's table tells: unlike its chi-square, it is the same however the search was run."""
    if (is_same := is_same_cohort(data, hits.record.fingerprint)) is not None:
        return not is_same
    rule, theirs = parse_rule(hits.table["rule"][row]), hits.table.take([row]).columns
    own = predict([rule], data).confusion.columns
    own["cases"], own["controls"] = (own["tp"], own["fp"]) if rule.predicts == "case" else (own["fn"], own["tn"])
    return any(theirs[name][0] != own[name][0] for name in ("n", "cases", "controls") if name in theirs)


def _exposure_model(data: Dataset, exposure: ExposureLike, is_required: bool) -> ExposureModel | None:
    try:
        return unadjusted_model(data, exposure)
    except DataError as error:
        if is_required:
            raise
        logging.getLogger("episcan").warning(
            f"The trait is not drawn by genotype and exposure. {error} Give the file that has it as {option('covar')}, "
            f"or the exposure as {option('exposure')}."
        )
        return None


@dataclass(frozen=True, eq=False)
class Findings:
    data: Dataset
    hits: Hits
    rows: Table
    """The rows that were tested and whose SNPs are in the data, with at least `verdict` and `log10p`."""
    sets: list[tuple[int, ...]]
    best_rows: list[int]
    """The index row of each clump, best first; of a search, every rule."""
    clump_sizes: list[int]
    clumps: NDArray[Any]
    """The number of each row's clump."""
    with_exposure: ExposureModel | None = None
    """For rows that were tested against an exposure, its model without covariates, if the data has its values."""

    @classmethod
    def of(cls, data: Dataset, hits: Hits, runner: Runner, exposure: ExposureLike | None = None) -> Self:
        named = exposure_of(hits, exposure)
        if not hits.order:
            return cls._of_search(data, hits)
        if not {"verdict", "log10p", "lrt"} <= hits.table.columns.keys() or (named is not None and not hits.exposure):
            refitted = follow_up(data, hits, exposure=exposure, runner=runner)
            return cls.of(data, replace(refitted, name=hits.name), runner, exposure)
        located = np.array(hits.locate(data), np.int64).reshape(-1, hits.order)
        verdicts = hits.table["verdict"]
        if unknown := set(verdicts.tolist()) - {"", *(verdict.label for verdict in Verdict)}:
            raise DataError(f"{hits.name} has the verdict {min(unknown)!r}, which is none of episcan's. Correct it.")
        usable = np.flatnonzero((located != ABSENT).all(1) & (verdicts != "") & ~np.isnan(hits.table["log10p"]))
        rows, sets = hits.table.take(usable), located[usable]
        if is_other_cohort(data, hits, usable, sets):
            raise _other_cohort_error(hits)
        ranked = best_first(rows["verdict"], rows["log10p"])
        if "locus" in rows.columns:
            clumps = np.nan_to_num(rows["locus"])
        else:
            explained_by = rows.columns.get("explained_by", np.full(len(rows), ""))
            clumps = clump(data, sets, ranked, explained_by, LINKED_R2)[0]
        _, firsts, sizes = np.unique(clumps[ranked], return_index=True, return_counts=True)
        in_order = np.argsort(firsts)
        best_rows = ranked[firsts[in_order]].tolist()
        with_exposure = None if named is None else _exposure_model(data, named, is_required=exposure is not None)
        return cls(
            data,
            hits,
            rows,
            list(map(tuple, sets.tolist())),
            best_rows,
            sizes[in_order].tolist(),
            clumps,
            with_exposure,
        )

    @classmethod
    def _of_search(cls, data: Dataset, hits: Hits) -> Self:
        if absent := [name for name in ("rule", "chi2", "p_search", "p_nominal") if name not in hits.table.columns]:
            raise DataError(f"{hits.name} has no column {absent[0]}. Give a search's whole output.")
        located, p_search = [tuple(sorted(snps)) for snps in hits.locate(data)], hits.table["p_search"]
        verdicts = np.select([np.isnan(p_search), p_search <= hits.record.alpha], [UNTESTED, SIGNIFICANT], FAILING[0])
        log10p = -np.log10(np.clip(np.nan_to_num(hits.table["p_nominal"], nan=1), SMALLEST_P, 1))
        usable = [row for row, snps in enumerate(located) if snps and ABSENT not in snps]
        if usable and _is_other_cohort_of_rule(data, hits, usable[0]):
            raise _other_cohort_error(hits)
        # The figures mark a rule by its significance, so what the search says of interaction gets another name.
        own = {"interaction_verdict": hits.table.columns.get("verdict", np.full(len(hits), "", object))}
        columns = hits.table.columns | own | {"verdict": verdicts.astype(object), "log10p": log10p}
        rows = Table(columns).take(np.array(usable, int))
        each = np.arange(len(rows))
        return cls(data, hits, rows, [located[row] for row in usable], each.tolist(), [1] * len(rows), each)

    @cached_property
    def model(self) -> TraitModel:
        return self.with_exposure or model_of(self.data)

    @property
    def description(self) -> str:
        """The model and its test in the words of a methods paragraph."""
        if not self.hits.exposure:
            return self.model.description.format(df=LRT.df([3] * self.hits.order))
        return kind_of_model(self.model).description

    @cached_property
    def calibration(self) -> dict[str, Any]:
        """That of the record or, for results without one, of the data with no covariates."""
        if self.hits.exposure and not self.with_exposure:
            return self.hits.record.calibration
        return self.hits.record.calibration or calibration(self.model, self.hits.order)

    @property
    def is_search(self) -> bool:
        return not self.hits.order

    @property
    def unit(self) -> str:
        return UNITS.get(self.hits.order, "rules")

    @property
    def verdict_counts(self) -> Counter[str]:
        """Of the rows, and of the other sets that passed the scan."""
        return Counter(self.rows["verdict"].tolist()) + Counter(self.hits.record.cut)

    @property
    def n_tests(self) -> int:
        """The scan's number of tests or, if that was not recorded, that of a scan of all the data."""
        return self.hits.record.tests or max(math.comb(self.data.n_snps, self.hits.order), 1)

    @property
    def account(self) -> Provenance | Origin:
        """What says which samples and SNPs were left out: the results' record or, if there is none, the data."""
        provenance = self.hits.provenance
        return provenance if provenance and provenance.command else self.data.origin

    @cached_property
    def found(self) -> NDArray[np.bool_]:
        """Flags for the rows that are what the analysis looked for."""
        if "replicated" in self.rows.columns:
            return np.char.lower(self.rows["replicated"].astype(str)) == "true"
        sought = SIGNIFICANT if self.is_search else Verdict.sought(self.hits.order, self.hits.exposure).label
        return self.rows["verdict"] == sought

    def count_loci(self, rows: NDArray[np.bool_]) -> int:
        """How many clumps the flagged rows lie in."""
        return len(np.unique(self.clumps[rows]))

    @cached_property
    def passing(self) -> list[int]:
        return [row for row in self.best_rows if self.rows["verdict"][row] not in FAILING]

    @property
    def featured(self) -> list[int]:
        """The best rows of the clumps that pass or, if none does, the few that come nearest."""
        return self.passing or self.best_rows[:_FEATURED_IF_NONE_PASS]

    def numbers(self, name: str) -> Floats:
        return self.rows.columns.get(name, np.full(len(self.rows), np.nan))

    def name_of(self, row: int) -> str:
        return " \u00d7 ".join(filter(None, [*self.data.snps.ids[list(self.sets[row])], self.hits.exposure]))

    def pairs(self, rows: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Every two SNPs [pair, 2] that share one of `rows`, and that row."""
        found = [(*pair, row) for row in rows for pair in itertools.combinations(self.sets[row], 2)]
        table = np.array(found, np.int64).reshape(-1, 3)
        return table[:, :2], table[:, 2]
