"""The follow-up, as a Python call."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.checks import check_alpha
from episcan.data.dataset import Dataset
from episcan.data.fingerprint import cohort_fingerprint, samples_used
from episcan.data.hits import UNITS, AdjustedFor, Hits, ids_by_row, snp_columns
from episcan.data.snp_index import ABSENT
from episcan.data.table import Columns, Table
from episcan.defaults import AUTO, LINKED_R2
from episcan.engine.runner import Runner
from episcan.errors import DataError, UsageError
from episcan.inference.calibration import calibration
from episcan.inference.checks import Checks
from episcan.inference.clumping import best_first, clump
from episcan.inference.phantoms import ANCESTRY, POLYGENIC, SEX
from episcan.io.genes import Genes
from episcan.io.results import hits_of
from episcan.io.term_columns import TERM_COLUMNS, write_terms
from episcan.kernels.tables import Sets
from episcan.methods.scan.exposure import ExposureLike, exposure_adjustment
from episcan.models.adjustment import Adjustment
from episcan.models.base import TraitModel
from episcan.models.batches import in_batches
from episcan.models.exposure.base import ExposureModel
from episcan.models.statistics import LRT
from episcan.models.terms import are_estimable, have_variance, pseudo_inverse
from episcan.stats import Floats
from episcan.wording import option
from episcan.workflows.follow_up.cohort import is_other_cohort, other_cohort, refuse_same_cohort, refuse_same_file
from episcan.workflows.follow_up.dosages import dosage_effects
from episcan.workflows.follow_up.exposures import comparable, exposure_of, warn_of_fewer_covariates
from episcan.workflows.follow_up.judges import judge_of, replication_record, scan_record
from episcan.workflows.follow_up.replication import allele_columns, compare_with_discovery
from episcan.workflows.follow_up.result import FollowUpResult, formats_of
from episcan.workflows.follow_up.rules import sets_of_rules

HitsLike = Hits | Table | Iterable[Sequence[str]]

_TEST = "n lrt df p log10p p_fwer lrt_unadjusted r2 verdict explained_by locus lead".split()  # noqa: SIM905

_CHECKS = ("lrt_adjusted", "inflation", "small_sample_factor", "pattern", "p_pattern")

_log = logging.getLogger("episcan")


def as_hits(source: HitsLike) -> Hits:
    """`source` as hits. It may be a result, a result's table, or rows of SNP IDs."""
    if isinstance(source, Hits):
        return source
    if isinstance(source, Table):
        return hits_of(source)
    if isinstance(source, str | os.PathLike):
        raise UsageError("Results in a file are read first: give read_results(path, data).")
    rows = [(row,) if isinstance(row, str) else tuple(map(str, row)) for row in source]
    orders = {len(row) for row in rows} or {2}
    if len(orders) > 1 or 0 in orders:
        raise UsageError("Give a result, what read_results returns, or a list of pairs of SNP IDs.")
    return hits_of(Table({f"snp{at + 1}": np.array([row[at] for row in rows], object) for at in range(orders.pop())}))


def follow_up(
    data: Dataset,
    results: HitsLike,
    *,
    exposure: ExposureLike | None = None,
    covariates: Mapping[str, ArrayLike] | None = None,
    condition: str | Sequence[str] | None = None,
    pcs: int | None = None,
    order: int | None = None,
    tests: int | None = None,
    alpha: float | None = None,
    replication: bool = False,
    genes: Genes | None = None,
    clump_r2: float = LINKED_R2,
    runner: Runner | None = None,
) -> FollowUpResult:
    """Refit each row of `results` by regression, judge it as the scan does, and clump the rows by LD.

    `results` is a scan's or a follow-up's result, what `read_results` returns, or pairs of SNP IDs. The threshold is
    that of their scan; if they do not say, of `tests` tests or of all sets of `data`. With `replication`, `data` is a
    new cohort and only the rows tried count. `Adjustment.of` describes `covariates`, `condition` and `pcs`.
    Each that is None is inherited from a result that was made in memory from the same `data`.
    Of a search's result, the rows are the sets of `order` SNPs within its rules; `sets_of_rules` gives the default.
    Rows of a scan against an exposure are tested against it again. `exposure` gives it, as for `ii_scan`, where the
    data has it under another name or not at all, or where `results` are a list of SNPs.
    """
    hits, runner = as_hits(results), runner or Runner()
    exposure = exposure_of(hits, exposure)
    earlier_terms = hits.adjusted_for if hits.adjusted_for.data is data and not replication else AdjustedFor()
    covariates = earlier_terms.covariates if covariates is None else covariates
    condition = earlier_terms.condition if condition is None else condition
    pcs = earlier_terms.pcs if pcs is None else pcs
    if not hits.order:
        hits = sets_of_rules(hits, data, order)
    elif order not in (None, hits.order):
        raise UsageError(f"{option('order')} is for a search's rules, and {hits.name} has none. Leave it out.")
    _check_options(hits, tests, alpha, replication)
    located = np.array(hits.locate(data), np.int64).reshape(-1, hits.order)
    repeats = (np.diff(np.sort(located), axis=1) == 0).any(1)
    tested = np.flatnonzero((located != ABSENT).all(1) & ~repeats)
    sets, earlier = located[tested], hits.table.take(tested)
    used = np.unique(located[located != ABSENT])
    genes_at = dict(zip(used.tolist(), genes.at(data.snps.select(used)), strict=True)) if genes and len(used) else {}

    if replication:
        refuse_same_file(data, hits)
        record = replication_record(len(np.unique(np.sort(sets), axis=0)), alpha)
    else:
        if is_other_cohort(data, hits, tested, sets):
            _log.warning(f"{other_cohort(hits)} For a new cohort, give {option('replication')}.")
        record = scan_record(data, hits, tests, alpha)
    if exposure is None:
        adjustment = Adjustment.of(data, covariates, condition, pcs, runner)
        adjust = hits.record.adjust * adjustment.model.is_measured
    else:
        adjust = hits.record.adjust if hits.exposure and hits.record.adjust else AUTO
        adjustment = exposure_adjustment(data, exposure, covariates, condition, pcs, adjust, runner)[0]
        record = replace(record, statistic=LRT.name)
        warn_of_fewer_covariates(hits, adjustment)
    if "lrt_unadjusted" in earlier.columns and not adjustment:
        _log.warning(
            f"The rows of {hits.name} were adjusted, and this refit is not, so pairs that the covariates explained "
            f"come back. Give {option('covariates')}, {option('condition')} or {option('pcs')} again."
        )
    judge, model = judge_of(data, hits, record, adjustment, runner), adjustment.model

    def refit(some: Sets) -> Columns:
        tested = judge.standard.test(some)
        columns = judge.columns(tested) | judge.model.terms_of(some) | _effects(model, some)
        if isinstance(judge.checks, Checks):
            columns["close"] = judge.checks.linkage.are_close(data.in_whole(some), tested)
        return columns

    columns = in_batches(refit, sets, runner)
    if exposure is None:
        columns |= dosage_effects(model, sets, runner)
    notes = [list(row) for row in zip(_test_notes(columns), columns["note"].tolist(), strict=True)]
    _keep_phantoms(data, earlier, columns, notes)
    ranked = best_first(columns["verdict"], columns["log10p"])
    columns["locus"], columns["is_index"] = clump(data, sets, ranked, columns["explained_by"], clump_r2)
    columns["lead"] = columns["is_index"]  # its name in release 0.1.0, which scripts still read
    if replication:
        refuse_same_cohort(data, hits, tested, sets, columns)
        if isinstance(model, ExposureModel):
            earlier = comparable(earlier, hits, model)
        columns, remarks = compare_with_discovery(model, earlier, sets, columns, record.alpha / record.tests)
        notes = [own + more for own, more in zip(notes, remarks, strict=True)]
        if "pattern" not in earlier.columns:
            _log.warning(
                f"No patterns are in {hits.name}, so an interaction of any shape counts as replicated. To test the "
                "discovery's own shape, run follow-up on the discovery cohort, and replicate its output."
            )
    for row in np.flatnonzero(_has_only_contrasts(columns["covariance"])).tolist():
        notes[row].append("the estimates hold only for the contrasts that their covariance spans")
    columns |= write_terms(columns)
    columns["note"] = np.array(["; ".join(filter(None, row)) for row in notes], object)

    table = _table(model, hits, located, tested, columns, genes_at if genes else None)
    record = replace(
        judge.recorded_in(record), covariates=adjustment.details(), calibration=calibration(judge.model, hits.order)
    )
    return FollowUpResult(
        table=table,
        snps=ids_by_row(table.columns),
        record=replace(
            record,
            scan=_scan_behind(hits),
            adjust=adjust,
            fingerprint=cohort_fingerprint(data),
            samples_used=samples_used(data),
            trait_sd=float(data.trait.values.std()) * model.is_measured,
        ),
        adjusted_for=AdjustedFor(data, covariates, condition, pcs),
        tested=tested,
        sets=sets,
        model=model,
        genes=genes_at,
    )


def _scan_behind(hits: Hits) -> dict[str, Any]:
    """The run that chose the rows, and what it was adjusted for, which need not be what the refit is."""
    if hits.record.scan is not None or not hits.source_run:
        return hits.source_run
    return hits.source_run | {"covariates": hits.record.covariates.get("names", []), "method": hits.record.method}


def _check_options(hits: Hits, tests: int | None, alpha: float | None, replication: bool) -> None:
    if hits.order not in UNITS:
        raise DataError(
            f"The rows of {hits.name} have {hits.order} SNPs, and sets of up to {max(UNITS)} can be tested."
        )
    if tests is not None and (replication or tests < 1):
        raise UsageError(
            f"{option('tests')} must be at least 1, and cannot go with {option('replication')}, which counts the rows "
            "tried."
        )
    if alpha is not None:
        check_alpha(alpha)


def _effects(model: TraitModel, sets: Sets) -> Columns:
    """The additive effect of each set, with the alleles that it counts."""
    columns, snps = model.additive_effect(sets), model.data.snps
    for (counted, other), members in zip(allele_columns(sets.shape[1]), sets.T, strict=True):
        columns[counted], columns[other] = snps.counted_alleles[members], snps.other_alleles[members]
    return columns


def _test_notes(columns: Columns) -> list[str]:
    causes = {
        "no test: no sample is called at all its SNPs": columns["n"] == 0,
        "no test: the fit did not converge": np.isnan(columns["lrt"]),
        "nothing to test: too few genotype cells are occupied, or the covariates explain them": columns["df"] == 0,
    }
    return np.select(list(causes.values()), list(causes), "").tolist()


def _has_only_contrasts(covariance: Floats) -> NDArray[np.bool_]:
    """Flags for the sets with a term that has an estimate, though it is not estimable on its own."""
    return (have_variance(covariance) & ~are_estimable(covariance, pseudo_inverse(covariance)[0])).any(1)


def _keep_phantoms(data: Dataset, earlier: Table, columns: Columns, notes: list[list[str]]) -> None:
    """A phantom must not be promoted because the SNP that explains it is missing from the data."""
    if "explained_by" in earlier.columns:
        leads = earlier["explained_by"]
        for row in np.flatnonzero(
            np.isin(columns["verdict"], ("interaction", "linked", "inflated", "scale")) & (leads != "")
        ).tolist():
            names = data.whole.index.split_list(leads[row]) if leads[row] not in (SEX, ANCESTRY, POLYGENIC) else []
            if ABSENT in map(data.whole.index.find, names):
                columns["verdict"][row], columns["explained_by"][row] = "phantom", leads[row]
                notes[row].append(f"the verdict is the scan's, as {leads[row]} is not among the SNPs in use")


def _table(
    model: TraitModel,
    hits: Hits,
    located: Sets,
    tested: NDArray[np.intp],
    refitted: Columns,
    genes_at: dict[int, list[str]] | None,
) -> Table:
    """A row for each of the hits, with the `refitted` columns in the rows that were `tested`."""
    columns: Columns = {}
    for number, members in enumerate(located.T, 1):
        columns |= snp_columns(model.data.snps, members, number) | {f"snp{number}": hits.table[f"snp{number}"]}
        if genes_at is not None:
            columns[f"gene{number}"] = np.array([",".join(genes_at.get(snp, ())) for snp in members.tolist()], object)
    if isinstance(model, ExposureModel):
        columns["exposure"] = np.full(len(hits), model.exposure.name, object)
    alleles, effect = (name for pair in allele_columns(hits.order) for name in pair), model.effect.column
    estimate = (effect, "se") if effect == "beta" else (effect,)
    effects = *estimate, "ci_low", "ci_high", "p_additive", f"discovery_{effect}", "direction", "replicated"
    names = dict.fromkeys(
        (*_TEST, *alleles, *effects, "note", *_CHECKS, "close", "beta", "se", *TERM_COLUMNS, "residual_df", "is_index")
    )
    shown = [name for name in names if name in refitted]
    columns |= {name: _spread(refitted[name], tested, len(hits)) for name in shown}
    untested = np.setdiff1d(np.arange(len(hits)), tested).tolist()
    for row in untested:
        columns["note"][row] = _untested_note(hits.snps[row], located[row])
    # Missing values turn whole numbers into floats.
    return Table(
        columns, formats_of(model) | dict.fromkeys(("n", "df", "locus", "residual_df") if untested else (), ".0f")
    )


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
