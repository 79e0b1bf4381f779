"""Finds a rule's SNPs in another cohort, and refuses those whose alleles cannot be the rule's."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from episcan.data.alleles import Alignment, Evidence
from episcan.data.dataset import Dataset
from episcan.data.rules import Locus
from episcan.errors import DataError
from episcan.wording import listed, quoted

_POPULATION_DRIFT = 0.2
"""How far an allele's frequency may differ between cohorts, beyond sampling error, before a swap is suspected."""


@dataclass(frozen=True)
class Match:
    snp: int
    is_swapped: bool
    """Whether the cohort counts the rule's other allele."""
    doubt: str
    """Why the alleles could not be checked, if so."""


def _check_frequency(locus: Locus, data: Dataset, snp: int, is_swapped: bool) -> None:
    """Where alleles cannot settle the matter, refuse a frequency that points to the other allele."""
    codes = data.genotypes.codes([snp])[0]
    called = codes[codes <= 2]
    if locus.frequency is None or not len(called):
        return
    frequency = float(1 - called.mean() / 2 if is_swapped else called.mean() / 2)
    gap = abs(frequency - locus.frequency)
    if gap > abs(1 - frequency - locus.frequency) and gap > _POPULATION_DRIFT + 3 * math.sqrt(0.125 / len(called)):
        raise DataError(
            f"{quoted(locus.id)} seems to be coded the other way round: its allele has frequency {locus.frequency:.2f} "
            f"in the rules and {frequency:.2f} in the data. Recode it, or if it is right, delete its FREQUENCY."
        )


def _match(locus: Locus, data: Dataset, snp: int, alignment: Alignment) -> Match:
    alleles, (is_swapped, evidence), doubt = data.index.alleles(snp), alignment, ""
    if evidence in (Evidence.CONFLICT, Evidence.UNKNOWN_STRAND):
        raise DataError(
            f"{quoted(locus.id)} has the alleles {listed(filter(None, (locus.counted, locus.other)))} in the rules and "
            f"{listed(filter(None, alleles))} in the data: {evidence.value}. Check that it is the same SNP, and put "
            "both on one strand, as with plink --flip."
        )
    if evidence is Evidence.EITHER_STRAND:
        doubt = "A/T and C/G SNPs read alike on both strands, so the data is taken to be on the rules' strand"
    elif evidence is Evidence.NO_ALLELES and any(alleles):
        doubt = "the rules name no alleles, so 0, 1 and 2 are taken to count the data's first allele"
    elif evidence is Evidence.NO_ALLELES:
        if locus.counted and locus.frequency is None and (data.genotypes.codes([snp]) <= 2).any():
            raise DataError(
                f"The rules test {quoted(locus.id)} by allele, and the data has none. Write its genotypes as 0, 1 or 2."
            )
        doubt = "the data names no alleles, so it is taken to count the same ones as the rules"
    if doubt or evidence is Evidence.OTHER_STRAND:
        _check_frequency(locus, data, snp, is_swapped)
    return Match(snp, is_swapped, doubt)


def align(loci: Iterable[Locus], data: Dataset) -> dict[Locus, Match]:
    distinct = list(dict.fromkeys(loci))
    snps = data.index.require([locus.id for locus in distinct], "the rules")
    alignments = data.index.align(snps, [(locus.counted, locus.other) for locus in distinct])
    found = zip(distinct, snps, alignments, strict=True)
    return {locus: _match(locus, data, snp, alignment) for locus, snp, alignment in found}
