"""The follow-up, as a Python call."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.checks import check_alpha
from episcan.data.dataset import UNKNOWN, Dataset
from episcan.data.table import Table
from episcan.engine.runner import Runner
from episcan.errors import DataError, UsageError
from episcan.inference.clumping import best_first, clump
from episcan.inference.verdicts import LINKED_R2
from episcan.io.genes import Genes
from episcan.io.results import ABSENT, Results
from episcan.kernels.tables import Sets
from episcan.methods.scan.result import largest_r2
from episcan.models.adjustment import Adjustment
from episcan.models.binary.effects import additive_effect
from episcan.models.binary.tables import count_tables
from episcan.wording import option
from episcan.workflows.follow_up.cohort import mismatch, refuse_same_file, refuse_same_statistics
from episcan.workflows.follow_up.refit import Columns, Refit, in_batches
from episcan.workflows.follow_up.replication import compare_with_discovery
from episcan.workflows.follow_up.result import FOLLOW_UP_FORMATS, FollowUpResult
from episcan.workflows.follow_up.standard import judge_details, replication_judge, scan_judge, source_details

_TEST = "n lrt df p log10p p_fwer lrt_unadjusted r2 verdict explained_by locus lead".split()  # noqa: SIM905
_EFFECT = "odds_ratio ci_low ci_high p_additive discovery_odds_ratio direction replicated".split()  # noqa: SIM905


def as_results(source: Any) -> Results:
    """`source`, which may also be what a scan, follow-up or search returned, or rows of SNP IDs."""
    if isinstance(source, Results):
        return source
    if isinstance(source, Table):
        return Results.of(source)
    if hasattr(source, "table"):
        return Results.of(source.table, source.details())
    if isinstance(source, str | os.PathLike):
        raise UsageError("Results in a file are read first: give read_results(path, data).")
    rows = [(row,) if isinstance(row, str) else tuple(map(str, row)) for row in source]
    orders = {len(row) for row in rows} or {2}
    if len(orders) > 1 or not orders <= {1, 2, 3}:
        raise UsageError("Give a result, what read_results returns, or a list of pairs of SNP IDs.")
    return Results(rows, orders.pop())


def follow_up(
    data: Dataset,
    results: Results | Iterable[Sequence[str]] | Any,
    *,
    covariates: Mapping[str, ArrayLike] | None = None,
    condition: str | Sequence[str] = (),
    pcs: int = 0,
    tests: int | None = None,
    alpha: float | None = None,
    replication: bool = False,
    genes: Genes | None = None,
    clump_r2: float = LINKED_R2,
    runner: Runner | None = None,
) -> FollowUpResult:
    """Refit each row of `results` by logistic regression, judge it as the scan does, and clump the rows by LD.

    `results` is a scan's or a follow-up's result, what `read_results` returns, or pairs of SNP IDs. The threshold is
    that of their scan; if they do not say, of `tests` tests or of all sets of `data`. With `replication`, `data` is a
    new cohort and only the rows tried count. `Adjustment.of` describes `covariates`, `condition` and `pcs`.
    """
    results, runner = as_results(results), runner or Runner()
    _check_options(results, tests, alpha, replication)
    located = np.array(results.locate(data), np.int64).reshape(-1, results.order)
    repeats = (np.diff(np.sort(located), axis=1) == 0).any(1)
    tested = np.flatnonzero((located != ABSENT).all(1) & ~repeats)
    sets = located[tested]
    used = np.unique(located[located != ABSENT])
    genes_at = dict(zip(used.tolist(), genes.at(data.snps.select(used)), strict=True)) if genes and len(used) else {}
    if replication:
        refuse_same_file(data, results)
        judge = replication_judge(data, results, len(np.unique(np.sort(sets), axis=0)), alpha, runner)
    else:
        if difference := mismatch(data, results, tested, sets):
            logging.getLogger("episcan").warning(f"{difference} For a new cohort, give {option('replication')}.")
        judge = scan_judge(data, results, tests, alpha, runner)
    adjustment = Adjustment.of(data, covariates or {}, condition, pcs, runner)
    if "lrt_unadjusted" in results.columns and not adjustment:
        logging.getLogger("episcan").warning(
            f"The rows of {results.name} were adjusted, and this refit is not, so pairs that the covariates explained "
            f"come back. Give {option('covar')}, {option('covariates')}, {option('condition')} or {option('pcs')} "
            "again."
        )
    refit = Refit(judge, adjustment)
    columns = in_batches(lambda some: refit(some) | _describe(adjustment, some), sets, runner)
    notes = [list(row) for row in zip(_test_notes(columns), columns["note"].tolist(), strict=True)]
    _keep_phantoms(data, results, tested, columns, notes)
    ranked = best_first(columns["verdict"], columns["log10p"])
    columns["locus"], columns["lead"] = clump(data, sets, ranked, columns["explained_by"], clump_r2)
    if replication:
        refuse_same_statistics(data, results, tested, sets, columns)
        columns, remarks = compare_with_discovery(results, tested, columns)
        notes = [own + more for own, more in zip(notes, remarks, strict=True)]
        if "odds_ratio" not in results.columns:
            logging.getLogger("episcan").warning(
                f"No odds ratios by allele are in {results.name}, so directions are not compared. To compare them, run "
                "follow-up on the discovery cohort, and replicate its output."
            )
    columns["note"] = np.array(["; ".join(filter(None, row)) for row in notes], object)
    alleles = [f"{kind}{number + 1}" for number in range(results.order) for kind in ("allele", "other_allele")]
    shown = [name for name in (*_TEST, *alleles, *_EFFECT, "note") if name in columns]
    table = _snp_columns(data, results, located, genes_at if genes else None)
    table |= {name: _spread(columns[name], tested, len(results)) for name in shown}
    for row in np.setdiff1d(np.arange(len(results)), tested).tolist():
        table["note"][row] = _untested_note(results.snps[row], located[row])
    formats = (
        FOLLOW_UP_FORMATS | dict.fromkeys(("n", "df", "locus"), ".0f")
        if len(tested) < len(results)
        else FOLLOW_UP_FORMATS
    )
    return FollowUpResult(
        Table(table, formats),
        tested,
        sets,
        adjustment,
        judge_details(judge) | source_details(results),
        replication,
        genes_at,
    )


def _check_options(results: Results, tests: int | None, alpha: float | None, replication: bool) -> None:
    if not results.order:
        raise DataError(f"A search's rules, as in {results.name}, are not refitted. Test them with `episcan predict`.")
    if tests is not None and (replication or tests < 1):
        raise UsageError(
            f"{option('tests')} must be at least 1, and cannot go with {option('replication')}, which counts the rows "
            "tried."
        )
    if alpha is not None:
        check_alpha(alpha)


def _describe(adjustment: Adjustment, sets: Sets) -> Columns:
    snps = adjustment.data.snps
    columns = additive_effect(adjustment, sets) | {"r2": largest_r2(count_tables(adjustment.data, sets), sets.shape[1])}
    for number, column in enumerate(sets.T, 1):
        columns[f"allele{number}"], columns[f"other_allele{number}"] = (
            snps.counted_alleles[column],
            snps.other_alleles[column],
        )
    return columns


def _test_notes(columns: Columns) -> list[str]:
    causes = {
        "no test: no sample is called at all its SNPs": columns["n"] == 0,
        "no test: the fit did not converge": np.isnan(columns["lrt"]),
        "nothing to test: too few genotype cells are occupied, or the covariates explain them": columns["df"] == 0,
    }
    return np.select(list(causes.values()), list(causes), "").tolist()


def _keep_phantoms(
    data: Dataset, results: Results, tested: NDArray[np.intp], columns: Columns, notes: list[list[str]]
) -> None:
    """A phantom must not be promoted because the SNP that explains it is missing from the data."""
    if "explained_by" in results.columns:
        present, leads = data.whole.snps.index, results.columns["explained_by"][tested]
        for row in np.flatnonzero(np.isin(columns["verdict"], ("interaction", "linked")) & (leads != "")).tolist():
            if leads[row] not in present:
                columns["verdict"][row], columns["explained_by"][row] = "phantom", leads[row]
                notes[row].append(f"the verdict is the scan's, as {leads[row]} is not among the SNPs in use")


def _snp_columns(data: Dataset, results: Results, located: Sets, genes_at: dict[int, list[str]] | None) -> Columns:
    columns: Columns = {}
    for position, snps in enumerate(located.T):
        number, places = position + 1, data.snps.positions[snps]
        columns[f"snp{number}"] = np.array([row[position] for row in results.snps], object)
        columns[f"chr{number}"] = np.where(snps == ABSENT, "", data.snps.chromosomes[snps])
        columns[f"pos{number}"] = np.where((snps == ABSENT) | (places == UNKNOWN), np.nan, places)
        if genes_at is not None:
            columns[f"gene{number}"] = np.array([",".join(genes_at.get(snp, ())) for snp in snps.tolist()], object)
    return columns


def _spread(values: NDArray[Any], rows: NDArray[np.intp], size: int) -> NDArray[Any]:
    """`values` at `rows` of a column whose other rows are missing."""
    if len(rows) == size:
        return values
    blank: Any = {"O": "", "b": False}.get(values.dtype.kind, np.nan)
    column = np.full(size, blank, np.float64 if values.dtype.kind == "i" else values.dtype)
    column[rows] = values
    return column


def _untested_note(names: tuple[str, ...], snps: NDArray[np.int64]) -> str:
    absent = [name for name, snp in zip(names, snps.tolist(), strict=True) if snp == ABSENT]
    return (
        f"not tested: {' and '.join(absent)} absent, monomorphic or filtered out"
        if absent
        else "not tested: a SNP is repeated"
    )
