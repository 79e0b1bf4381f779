"""Finds a rule's SNPs in another cohort, and says which way round their alleles are."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from episcan.data.dataset import Dataset, original_name
from episcan.data.rules import Locus
from episcan.errors import DataError
from episcan.io.rules.file import spelled_as
from episcan.wording import listed, quoted

_STRAND_AMBIGUOUS = ({"A", "T"}, {"C", "G"})
_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_POPULATION_DRIFT = 0.2
"""How far an allele's frequency may differ between cohorts, beyond sampling error, before a swap is suspected."""


@dataclass(frozen=True)
class Match:
    snp: int
    is_swapped: bool
    """Whether the cohort counts the rule's other allele."""
    doubt: str
    """Why the alleles could not be checked, if so."""


def other_strand(allele: str) -> str:
    return allele.upper().translate(_COMPLEMENT)[::-1]


def _rows(names: list[str], data: Dataset) -> list[int]:
    wanted = set(map(original_name, names))
    rows = {name: snp for snp, name in enumerate(data.snps.ids.tolist()) if original_name(name) in wanted}
    for name, snp in list(rows.items()):
        # The ID may be repeated only in the study that the rule came from.
        rows.setdefault(f"{name}@{data.snps.chromosomes[snp]}:{data.snps.positions[snp]}", snp)
    if absent := [name for name in names if name not in rows]:
        if repeats := [name for name in rows if original_name(name) == absent[0]]:
            raise DataError(
                f"The data has several SNPs named {quoted(absent[0])}. Name one of them: {listed(repeats)}."
            )
        filters = " Check the filters, which dropped some SNPs." if data.origin.dropped_snps else ""
        raise DataError(
            f"The data lacks {listed(absent, 20)}, which the rules need. Use a cohort that has them.{filters}"
        )
    return [rows[name] for name in names]


def _is_swapped(locus: Locus, alleles: tuple[str, str]) -> bool:
    """Align alleles that both sides name. Either may know only one of the two."""
    own = [spelled_as(allele, alleles) for allele in (locus.counted, locus.other)]
    known = {*own, *alleles} - {""}
    if len(known) > 2 or own[0] == own[1]:
        is_other_strand = len({*(other_strand(allele) for allele in own), *alleles} - {""}) <= 2
        fix = "It may be on the other strand: see plink --flip" if is_other_strand else "Check that it is the same SNP"
        raise DataError(
            f"{quoted(locus.id)} has the alleles {listed(filter(None, own))} in the rules and "
            f"{listed(filter(None, alleles))} in the data. {fix}."
        )
    return own[0] != alleles[0] if alleles[0] else own[0] == alleles[1]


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


def _match(locus: Locus, data: Dataset, snp: int) -> Match:
    alleles = data.snps.counted_alleles[snp], data.snps.other_alleles[snp]
    is_swapped, doubt = False, ""
    if locus.counted and any(alleles):
        is_swapped = _is_swapped(locus, alleles)
        if {allele.upper() for allele in (locus.counted, locus.other, *alleles) if allele} in _STRAND_AMBIGUOUS:
            doubt = "A/T and C/G SNPs read alike on both strands, so the data is taken to be on the rules' strand"
    elif any(alleles):
        doubt = "the rules name no alleles, so 0, 1 and 2 are taken to count the data's first allele"
    elif locus.counted and locus.frequency is None and (data.genotypes.codes([snp]) <= 2).any():
        raise DataError(
            f"The rules test {quoted(locus.id)} by allele, and the data has none. Write its genotypes as 0, 1 or 2."
        )
    else:
        doubt = "the data names no alleles, so it is taken to count the same ones as the rules"
    if doubt:
        _check_frequency(locus, data, snp, is_swapped)
    return Match(snp, is_swapped, doubt)


def align(loci: Iterable[Locus], data: Dataset) -> dict[Locus, Match]:
    distinct = list(dict.fromkeys(loci))
    rows = _rows([locus.id for locus in distinct], data)
    return {locus: _match(locus, data, snp) for locus, snp in zip(distinct, rows, strict=True)}
