"""Which way round one cohort counts a SNP's alleles, compared with another cohort."""

import functools
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

Alleles = tuple[str, str]
"""The counted allele and the other. One that is not known is the empty string."""

_COMPLEMENT = str.maketrans("ACGTacgt", "TGCAtgca")


class Evidence(Enum):
    """What an alignment rests on."""

    SAME_STRAND = "the alleles agree"
    OTHER_STRAND = "the alleles agree once they are read from the other strand"
    EITHER_STRAND = "an A/T or C/G SNP reads alike on both strands, and is taken to be on the same one"
    UNKNOWN_STRAND = "an A/T or C/G SNP reads alike on both strands, and other SNPs show that the strands differ"
    NO_ALLELES = "at least one cohort does not name the alleles"
    CONFLICT = "the alleles differ"


class Alignment(NamedTuple):
    is_swapped: bool
    """Whether this cohort counts what the other cohort calls the other allele."""
    evidence: Evidence


def spelled_as(allele: str, known: Sequence[str]) -> str:
    """The one of `known` that `allele` is, whatever its case; otherwise `allele` itself."""
    alike = [other for other in known if other.upper() == allele.upper()]
    return alike[0] if len(alike) == 1 else allele


def _is_swapped(theirs: Alleles, ours: Alleles) -> bool | None:
    """None if the two cannot be the same SNP on the same strand. Either side may know only one of its alleles."""
    counted, other = (spelled_as(allele, ours) for allele in theirs)
    if len({counted, other, *ours} - {""}) > 2 or counted == other:
        return None
    if counted and ours[0]:
        return counted != ours[0]
    return other != ours[1] if other and ours[1] else (counted or other) in ours


@functools.lru_cache(maxsize=1024)
def _align(theirs: Alleles, ours: Alleles) -> Alignment:
    if not (any(theirs) and any(ours)):
        return Alignment(False, Evidence.NO_ALLELES)
    counted, other = (allele.translate(_COMPLEMENT)[::-1] for allele in theirs)
    as_written, as_complement = _is_swapped(theirs, ours), _is_swapped((counted, other), ours)
    if as_written is not None:
        is_palindrome = {allele.upper() for allele in theirs + ours if allele} in ({"A", "T"}, {"C", "G"})
        return Alignment(as_written, Evidence.EITHER_STRAND if is_palindrome else Evidence.SAME_STRAND)
    # With an allele unknown, a different SNP would pass for the other strand too easily.
    if as_complement is not None and all(theirs + ours):
        return Alignment(as_complement, Evidence.OTHER_STRAND)
    return Alignment(False, Evidence.CONFLICT)


def align_alleles(theirs: Sequence[Alleles], ours: Sequence[Alleles]) -> list[Alignment]:
    """Align some SNPs together, since a strand flip at one casts doubt on those that cannot show theirs."""
    alignments = list(map(_align, theirs, ours))
    if all(each.evidence is not Evidence.OTHER_STRAND for each in alignments):
        return alignments
    doubtful = Alignment(False, Evidence.UNKNOWN_STRAND)
    return [doubtful if each.evidence is Evidence.EITHER_STRAND else each for each in alignments]
