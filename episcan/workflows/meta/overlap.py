"""Whether two results come from the same people, who would then be counted twice."""

import itertools

import numpy as np

from episcan.data.fingerprint import samples_in_common
from episcan.data.hits import Hits
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.stats import Floats
from episcan.wording import counted
from episcan.workflows.meta.alignment import Aligned

_ROWS_COMPARED = 500
_FEWEST_IN_CELL = 10
_TOO_ALIKE_P = 1e-8
_ROUNDING_VARIANCE = 1 / 6
"""That of a difference of two whole numbers. With it, small counts that happen to be equal prove little."""


def _have_same_fingerprint(first: Hits, second: Hits) -> bool:
    ours, theirs = ({tuple(ids): digest for *ids, digest in hits.record.fingerprint} for hits in (first, second))
    return {ours[ids] == theirs[ids] for ids in ours.keys() & theirs.keys()} == {True}


def _distances(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """For counts [row, cell, group]: each row's chi-square between the two cohorts in its larger cells, and its df."""
    ours, theirs = (np.maximum(counts.sum(1, keepdims=True), 1) for counts in (first, second))
    squares = (first * theirs - second * ours) ** 2 / (ours * theirs) + _ROUNDING_VARIANCE
    is_large = first + second >= _FEWEST_IN_CELL
    chi2 = (squares * is_large / np.maximum(first + second, 1)).sum((1, 2))
    return chi2, np.maximum(is_large.sum(1) - 1, 0).sum(1)


def _sign_in_rows(first: Aligned, second: Aligned, chromosomes: Texts) -> str:
    """What the rows that two cohorts share show of the same people, if anything."""
    from scipy.special import chdtr

    rows, ours, theirs = (found[:_ROWS_COMPARED] for found in np.intersect1d(first.rows, second.rows, True, True))
    counts = first.columns["cell_counts"][ours], second.columns["cell_counts"][theirs]
    lrt = first.columns["lrt"][ours], second.columns["lrt"][theirs]
    if np.array_equal(*counts) and lrt[0].any() and np.allclose(*lrt, rtol=0, atol=1e-5):
        return "they have the same counts and statistics"
    # Rows that share no chromosome are independent, so their chi-squares add up.
    (chi2, df), apart = _distances(*counts), []
    taken: set[str] = set()
    for at in np.flatnonzero(df).tolist():
        if taken.isdisjoint(chromosomes[rows[at]]):
            taken.update(chromosomes[rows[at]])
            apart.append(at)
    if apart and chdtr(df[apart].sum(), chi2[apart].sum()) < _TOO_ALIKE_P:
        return "their genotype counts are too alike for different people"
    return ""


def _sign_in_records(first: Hits, second: Hits) -> str:
    if shared := samples_in_common(first.record.samples_used, second.record.samples_used):
        return f"they share {counted(shared, 'sample')} of one genotype file"
    return "they have the same fingerprint" if _have_same_fingerprint(first, second) else ""


def refuse_same_people(parts: list[Aligned], chromosomes: Texts) -> None:
    """`chromosomes` [row, SNP] are those of the joined rows."""
    for first, second in itertools.combinations(parts, 2):
        if sign := _sign_in_records(first.cohort.hits, second.cohort.hits) or _sign_in_rows(first, second, chromosomes):
            raise DataError(
                f"{first.cohort.name} and {second.cohort.name} come from the same cohort: {sign}. Give each cohort "
                "once, with no person in two of them."
            )
