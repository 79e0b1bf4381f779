"""The meta-analysis, as a Python call."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

import numpy as np

from episcan.checks import check_alpha
from episcan.data.hits import UNITS, Hits, Record, ids_by_row, snp_columns
from episcan.data.snps import Snps
from episcan.data.table import Columns, Table, Texts
from episcan.defaults import DEFAULT_ALPHA
from episcan.errors import DataError, UsageError
from episcan.inference.judge import FORMATS
from episcan.inference.verdicts import Verdict
from episcan.io.files import FilePath
from episcan.io.results import read_results
from episcan.kernels.tables import Sets
from episcan.stats import p_from_log10p
from episcan.wording import listed, option
from episcan.workflows.follow_up.api import as_hits
from episcan.workflows.follow_up.replication import allele_columns
from episcan.workflows.meta.alignment import Aligned, align_cohorts, joined_notes
from episcan.workflows.meta.cohort import Cohort
from episcan.workflows.meta.overlap import refuse_same_people
from episcan.workflows.meta.pooling import pool
from episcan.workflows.meta.result import ARTEFACTS, SIGNIFICANT, MetaResult

_TESTS = "cohorts n df p log10p p_fwer verdict q df_heterogeneity p_heterogeneity i2".split()  # noqa: SIM905
_OTHER_UNITS = 2
"""Standard deviations that differ by this factor suggest pounds beside kilograms."""

_log = logging.getLogger("episcan")


def meta(
    results: Iterable[Hits | Table | FilePath], *, tests: int | None = None, alpha: float = DEFAULT_ALPHA
) -> MetaResult:
    """Join the follow-ups of two or more independent cohorts, which are results of `follow_up` or paths of files.

    Each set gets the joint test of its highest-order terms, their common estimates, and a test of heterogeneity.
    The threshold is that of `tests` tests; by default, of the most that any cohort's record gives.
    """
    check_alpha(alpha)
    if tests is not None and tests < 1:
        raise UsageError(f"{option('tests')} must be at least 1.")
    sources = [results] if isinstance(results, str | os.PathLike | Hits | Table) else list(results)
    if len(sources) < 2:
        raise UsageError("A meta-analysis needs the follow-up results of at least two cohorts.")
    cohorts = [Cohort.of(_named_hits(source, number)) for number, source in enumerate(sources, 1)]
    _require_alike(cohorts)
    snps, sets, parts = align_cohorts(cohorts)
    refuse_same_people(parts, snps.chromosomes[sets])

    columns = pool(parts, len(sets))
    if len(sets) and columns["cohorts"].max() < 2:
        _log.warning(
            "No row has two cohorts, so nothing is joined. Check the notes, and that every cohort followed up the "
            "same list under the same SNP IDs."
        )
    tests = tests or _number_of_tests(cohorts, np.count_nonzero(columns["cohorts"]))
    columns["p_fwer"] = p_from_log10p(columns["log10p"] - np.log10(float(tests)))
    artefacts, columns["note"] = _artefacts(sets, parts)
    conditions = [np.isnan(columns["p"]), columns["p_fwer"] > alpha, artefacts != ""]
    columns["verdict"] = np.select(conditions, ["", Verdict.NOT_SIGNIFICANT.label, artefacts], SIGNIFICANT)

    table = _table(snps, sets, columns).take(np.argsort(-columns["log10p"], kind="stable"))
    record = Record(tests=tests, alpha=alpha, cohorts=[cohort.name for cohort in cohorts])
    return MetaResult(table=table, snps=ids_by_row(table.columns), record=record, effect=cohorts[0].model.effect)


def _named_hits(source: Hits | Table | FilePath, number: int) -> Hits:
    hits = read_results(source) if isinstance(source, str | os.PathLike) else as_hits(source)
    return replace(hits, name=f"cohort {number}") if hits.name == Hits.name else hits


def _require_alike(cohorts: list[Cohort]) -> None:
    first = cohorts[0]
    for other in cohorts[1:]:
        if other.model is not first.model:
            raise DataError(
                f"{first.name} is of {first.model.kind} and {other.name} of {other.model.kind}, whose effects are on "
                "different scales. Join each kind on its own."
            )
        if other.hits.order != first.hits.order:
            raise DataError(
                f"{first.name} holds {UNITS[first.hits.order]} and {other.name} holds {UNITS[other.hits.order]}. "
                "Follow up the same list in every cohort."
            )
    if unnamed := [
        cohort.name for cohort in cohorts if cohort.is_tested.any() and not any(cohort.snps.counted_alleles)
    ]:
        _log.warning(
            f"No alleles are named in {listed(unnamed)}. Genotypes are taken as coded, unless a note says otherwise."
        )
    spreads = sorted((cohort.hits.record.trait_sd, cohort.name) for cohort in cohorts if cohort.hits.record.trait_sd)
    if spreads and spreads[-1][0] >= _OTHER_UNITS * spreads[0][0]:
        (low, narrowest), (high, widest) = spreads[0], spreads[-1]
        _log.warning(
            f"The trait's standard deviation is {low:.3g} in {narrowest} and {high:.3g} in {widest}. If their units "
            "differ, convert the trait and run follow-up again, since effects are joined as they stand."
        )


def _number_of_tests(cohorts: list[Cohort], n_rows: int) -> int:
    """Rows that a scan chose must meet that scan's threshold, even when other cohorts join it."""
    if unknown := [cohort.name for cohort in cohorts if not cohort.hits.record.tests]:
        _log.warning(
            f"No record gives the number of tests behind {listed(unknown)}. If the rows were chosen by a scan of such "
            f"a cohort, give that scan's {option('tests')}."
        )
    return max(1, int(n_rows), *(cohort.hits.record.tests for cohort in cohorts))


def _artefacts(sets: Sets, parts: list[Aligned]) -> tuple[Texts, Texts]:
    """The verdict, if any, that stands against each row; and the row's notes."""
    artefacts, notes = np.full(len(sets), "", object), [part.notes for part in parts]
    for part in parts:
        artefacts[part.rows[part.columns["close"]]] = Verdict.LINKED.label
    for part in parts:
        verdicts, own = part.columns["verdict"], np.full(len(sets), "", object)
        marked = np.isin(verdicts, ARTEFACTS)
        artefacts[part.rows[marked]], own[part.rows[marked]] = (
            verdicts[marked],
            verdicts[marked] + f" in {part.cohort.name}",
        )
        notes.append(own)
    return artefacts, reduce(joined_notes, notes)


def _table(snps: Snps, sets: Sets, statistics: Columns) -> Table:
    columns: Columns = {}
    for number, members in enumerate(sets.T, 1):
        columns |= snp_columns(snps, members, number)
    columns |= {name: statistics[name] for name in _TESTS}
    for (counted, other), members in zip(allele_columns(sets.shape[1]), sets.T, strict=True):
        columns[counted], columns[other] = snps.counted_alleles[members], snps.other_alleles[members]
    lists = [name for name in statistics if name.endswith(("estimates", "errors")) or name.startswith("cohort_")]
    columns |= {name: values for name, values in statistics.items() if name not in lists}
    return Table(columns | {name: statistics[name] for name in lists}, FORMATS)
