"""Matching the cohorts' rows: the same SNPs in the same order, with the same alleles counted."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.data.alleles import Alignment, Evidence
from episcan.data.snp_index import ABSENT, SnpIndex
from episcan.data.snps import Snps
from episcan.data.table import Columns, Texts
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.terms import recoded
from episcan.stats import numbered
from episcan.workflows.meta.cohort import Cohort

_TELLING_MAF = 0.4
"""Below this minor allele frequency in both cohorts, the minor allele is taken to be the same."""
_SNPS_TO_SHOW_STRAND = 10
"""So many SNPs on the same strand, and none on the other, outweigh the frequency of an A/T or C/G SNP."""


class Aligned(NamedTuple):
    """What one cohort adds to the joined rows."""

    cohort: Cohort
    rows: Integers
    """The joined rows in which it counts, in rising order."""
    columns: Columns
    """Its columns for those rows, restated for their SNPs and alleles."""
    notes: Texts
    """For every joined row: why the cohort does not count, or what its alignment rests on."""


class _Coding(NamedTuple):
    sign: int
    """1 if a cohort counts the same allele as the joined rows, -1 if the other, and 0 if that cannot be told."""
    note: str = ""


def _coding(alignment: Alignment, frequency: float, reference: float, is_strand_shown: bool, is_named: bool) -> _Coding:
    """`is_named` says whether either cohort names an allele of the SNP."""
    is_swapped, evidence = alignment
    as_named = -1 if is_swapped else 1
    if evidence in (Evidence.SAME_STRAND, Evidence.OTHER_STRAND):
        return _Coding(as_named)
    if evidence is Evidence.CONFLICT:
        return _Coding(0, "has other alleles")
    by_frequency = 0
    if max(min(frequency, 1 - frequency), min(reference, 1 - reference)) < _TELLING_MAF:
        by_frequency = 1 if (frequency < 0.5) == (reference < 0.5) else -1
    if evidence is Evidence.EITHER_STRAND and (is_strand_shown or by_frequency != -as_named):
        is_sure = by_frequency == as_named or (is_strand_shown and not by_frequency)
        return _Coding(as_named, "" if is_sure else "is A/T or C/G, and is taken to be on the same strand")
    if not is_named and by_frequency >= 0:
        return _Coding(1)
    doubt = "has no alleles to compare" if evidence is Evidence.NO_ALLELES else "is A/T or C/G"
    if by_frequency:
        return _Coding(by_frequency, f"{doubt}, and is aligned by its frequency")
    return _Coding(0, f"{doubt}, and is too common to align by its frequency")


@dataclass
class _Reference:
    """The SNPs of the cohorts so far. Each is coded as in the first cohort that tested it."""

    snps: Snps
    frequencies: NDArray[np.float64]
    has_unknown_strand: NDArray[np.bool_]
    """Flags for the SNPs that are coded as in a cohort whose strands differ from those of the cohorts before it."""

    def add(self, cohort: Cohort) -> tuple[Integers, list[_Coding]]:
        """Take in a cohort's SNPs, and return the number and the coding of each."""
        numbers, own = self._numbers(cohort.snps), cohort.snps
        is_tested, is_coded = ~np.isnan(cohort.frequencies), ~np.isnan(self.frequencies[numbers])
        shared, codings = np.flatnonzero(is_tested & is_coded), [_Coding(1)] * len(numbers)
        alleles = list(zip(own.counted_alleles[shared].tolist(), own.other_alleles[shared].tolist(), strict=True))
        index = SnpIndex(self.snps)
        alignments = index.align(numbers[shared].tolist(), alleles)
        ours, theirs = cohort.frequencies.tolist(), self.frequencies.tolist()
        evidence = [each.evidence for each in alignments]
        is_strand_shown = evidence.count(Evidence.SAME_STRAND) >= _SNPS_TO_SHOW_STRAND
        for snp, number, named, alignment in zip(
            shared.tolist(), numbers[shared].tolist(), alleles, alignments, strict=True
        ):
            if alignment.evidence is Evidence.EITHER_STRAND and self.has_unknown_strand[number]:
                alignment = Alignment(False, Evidence.UNKNOWN_STRAND)
            is_named = any(named) or any(index.alleles(number))
            codings[snp] = _coding(alignment, ours[snp], theirs[number], is_strand_shown, is_named)
        first = is_tested & ~is_coded
        for column in fields(Snps)[1:]:
            getattr(self.snps, column.name)[numbers[first]] = getattr(own, column.name)[first]
        self.frequencies[numbers[first]] = cohort.frequencies[first]
        self.has_unknown_strand[numbers[first]] = Evidence.OTHER_STRAND in evidence
        return numbers, codings

    def _numbers(self, own: Snps) -> Integers:
        """Where each of a cohort's SNPs stands here, once those that are new have been appended."""
        places = zip(own.chromosomes.tolist(), own.positions.tolist(), strict=True)
        numbers = np.array(list(map(SnpIndex(self.snps).find, own.ids.tolist(), places)), np.int64)
        new = np.flatnonzero(numbers == ABSENT)
        numbers[new] = len(self.frequencies) + np.arange(len(new))
        self.snps = Snps(*(np.append(getattr(self.snps, f.name), getattr(own, f.name)[new]) for f in fields(Snps)))
        self.frequencies = np.append(self.frequencies, np.full(len(new), np.nan))
        self.has_unknown_strand = np.append(self.has_unknown_strand, np.zeros(len(new), bool))
        return numbers


def joined_notes(first: Texts, second: Texts) -> Texts:
    return first + np.where((first != "") & (second != ""), "; ", "").astype(object) + second


def _aligned(cohort: Cohort, numbers: Integers, codings: list[_Coding], rows: Integers, sets: Sets) -> Aligned:
    """`numbers` and `codings` are those of the cohort's SNPs, and `rows` says which of `sets` each of its rows is."""
    tested = np.flatnonzero(cohort.is_tested)
    rows, firsts = np.unique(rows[tested], return_index=True)
    own_rows, notes = tested[firsts], np.full(len(sets), f"not tested in {cohort.name}", object)
    signs = np.array([sign for sign, _ in codings], np.int64)[cohort.sets[own_rows]]
    of_snps = [
        note and f"{name} {note}" + (f" in {cohort.name}" if sign else f", so {cohort.name} is left out")
        for name, (sign, note) in zip(cohort.snps.ids.tolist(), codings, strict=True)
    ]
    notes[rows] = ""
    for snps in cohort.sets[own_rows].T:
        notes[rows] = joined_notes(notes[rows], np.array(of_snps, object)[snps])
    counts = signs.all(1)
    rows, own_rows = rows[counts], own_rows[counts]
    positions = (sets[rows][..., None] == numbers[cohort.sets[own_rows]][:, None]).argmax(2)
    columns = {name: values[own_rows] for name, values in cohort.columns.items()}
    return Aligned(cohort, rows, recoded(columns, signs[counts] < 0, positions), notes)


def align_cohorts(cohorts: list[Cohort]) -> tuple[Snps, Sets, list[Aligned]]:
    """The SNPs of all the cohorts, their distinct sets in the order of first appearance, and what each cohort adds."""
    reference = _Reference(Snps.named([]), np.empty(0), np.empty(0, bool))
    added = [reference.add(cohort) for cohort in cohorts]
    every = np.concatenate([numbers[cohort.sets] for cohort, (numbers, _) in zip(cohorts, added, strict=True)])
    rows = np.zeros(len(every), np.int64)
    for snps in np.sort(every).T:
        rows = numbered(rows * len(reference.frequencies) + snps)
    sets = every[np.unique(rows, return_index=True)[1]]
    by_cohort = np.split(rows, np.cumsum([len(cohort.sets) for cohort in cohorts])[:-1])
    parts = zip(cohorts, added, by_cohort, strict=True)
    return reference.snps, sets, [_aligned(cohort, *coded, own_rows, sets) for cohort, coded, own_rows in parts]
