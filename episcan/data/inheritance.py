"""Which SNPs lie on autosomes and which on sex chromosomes, by their names and by their genotypes.

PLINK numbers X, Y, their shared region and the mitochondrion after the last autosome, so that 23 is X in humans and an
autosome in sheep. Such codes are checked against the heterozygotes of each sex.
"""

from enum import Enum, IntEnum, auto

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import UNPLACED_KEYS, by_chromosome, chromosome_number
from episcan.data.genotypes import Genotypes
from episcan.data.heterozygosity import SURE, Heterozygotes
from episcan.data.sex import FEMALE, MALE, UNKNOWN_SEX, Sexes
from episcan.data.snps import Snps
from episcan.errors import DataError
from episcan.wording import counted, option

OFF_AUTOSOMES = "on X, Y or the mitochondrion"

Members = NDArray[np.intp]


class Inheritance(IntEnum):
    AUTOSOMAL = 0
    X = 1
    """Males have one copy."""
    Z = 2
    """Females have one copy."""
    PSEUDOAUTOSOMAL = 3
    ONE_PARENT = 4
    """Y, W and the mitochondrion."""


class _Evidence(Enum):
    """What the genotypes of one chromosome show."""

    X = auto()
    Z = auto()
    NO_HETEROZYGOTES = auto()
    DIPLOID_IN_MALES = auto()
    DIPLOID = auto()
    INBRED = auto()
    TOO_LITTLE = auto()


_BY_NAME = (
    {"X": Inheritance.X, "Z": Inheritance.Z}
    | dict.fromkeys(("XY", "PAR1", "PAR2"), Inheritance.PSEUDOAUTOSOMAL)
    | dict.fromkeys(("Y", "W", "MT"), Inheritance.ONE_PARENT)
)
_AFTER_AUTOSOMES = (Inheritance.X, Inheritance.ONE_PARENT, Inheritance.PSEUDOAUTOSOMAL, Inheritance.ONE_PARENT)
_HUMAN_AUTOSOMES, _HUMAN_X, _HUMAN_Y, _HUMAN_MT = 22, 23, 24, 26
_LONGEST_MITOCHONDRION = 100_000
_SNPS_CHECKED = 200
_LEAST_HETEROZYGOTES = 20
_NEARLY_ALL = 0.9


def find_inheritance(
    genotypes: Genotypes, snps: Snps, sexes: Sexes, autosomes: int | None = None, may_assume_human: bool = False
) -> tuple[NDArray[np.int8], list[str]]:
    """The `Inheritance` of each SNP, and sentences on what was concluded from the genotypes.

    `autosomes` is the species' number of them, if it is known. Codes that could be human or not are refused, unless
    `may_assume_human`.
    """
    chromosomes = by_chromosome(snps.chromosomes)
    kinds, notes = np.full(len(snps.ids), Inheritance.AUTOSOMAL, np.int8), list[str]()
    # Among Roman numerals, as in yeast, X is ten.
    named = _BY_NAME | {"X": Inheritance.AUTOSOMAL} if chromosomes.keys() & {"IX", "XI"} else _BY_NAME
    for key in chromosomes.keys() & named.keys():
        kinds[chromosomes[key]] = named[key]
    coded = {code: members for key, members in chromosomes.items() if (code := chromosome_number(key))}
    evidence = _evidence(genotypes, sexes, coded, autosomes)
    if autosomes is None:
        has_named_x = bool(np.isin(kinds, (Inheritance.X, Inheritance.Z)).any())
        autosomes, notes = _count_autosomes(coded, evidence, snps, sexes, has_named_x, may_assume_human)
        last = autosomes + len(_AFTER_AUTOSOMES)
    else:
        last = max(coded, default=0)
    for code, members in coded.items():
        if autosomes < code <= last:
            kind = _AFTER_AUTOSOMES[min(code - autosomes, len(_AFTER_AUTOSOMES)) - 1]
            if kind == Inheritance.X and evidence[code] == _Evidence.Z:
                kind = Inheritance.Z
            elif kind == Inheritance.X and evidence[code] == _Evidence.NO_HETEROZYGOTES and FEMALE in sexes:
                kind = Inheritance.ONE_PARENT
            kinds[members] = kind
    unknown = {key: on for key, on in chromosomes.items() if key not in named and not chromosome_number(key)}
    if unknown and MALE in sexes and FEMALE in sexes:
        notes += _mark_sex_linked(kinds, genotypes, sexes, unknown)
    return kinds, notes


def _is_near_end(code: int, coded: dict[int, Members]) -> bool:
    """Whether no more than Y, XY and MT follow directly. Unplaced SNPs may have a code far beyond those, such as 99."""
    return code + len(_AFTER_AUTOSOMES) not in coded


def _spaced(members: Members) -> Members:
    return members[:: -(-len(members) // _SNPS_CHECKED)]


def _pooled(genotypes: Genotypes, sexes: Sexes, sets: list[Members]) -> Heterozygotes:
    numbers = np.repeat(np.arange(len(sets)), list(map(len, sets)))
    return Heterozygotes.of(genotypes.select(np.concatenate(sets)), sexes).pooled(numbers)


def _evidence(
    genotypes: Genotypes, sexes: Sexes, coded: dict[int, Members], autosomes: int | None
) -> dict[int, _Evidence]:
    """The evidence on each code that could stand for a sex chromosome or the mitochondrion."""
    highest = [code for code in sorted(coded) if _is_near_end(code, coded)][-2 * len(_AFTER_AUTOSOMES) :]
    codes = sorted({*highest, *coded.keys() & {*range(_HUMAN_X, _HUMAN_MT + 1), (autosomes or 0) + 1}})
    if not codes or (autosomes is None and codes[-1] < _HUMAN_X and not (MALE in sexes and FEMALE in sexes)):
        return {}
    usual = 1.0
    if low := [members for code, members in coded.items() if code <= _HUMAN_AUTOSOMES]:
        reference = _pooled(genotypes, sexes, [_spaced(np.concatenate(low))])
        usual = reference.observed.sum() / reference.expected.sum() if reference.expected.any() else 1.0
    found = _pooled(genotypes, sexes, [_spaced(coded[code]) for code in codes])
    is_x, is_z = found.is_haploid_in(MALE), found.is_haploid_in(FEMALE)
    return {
        code: _Evidence.X if is_x[at] else _Evidence.Z if is_z[at] else _beside_autosomes(found, at, usual, code)
        for at, code in enumerate(codes)
    }


def _beside_autosomes(found: Heterozygotes, at: int, usual: float, code: int) -> _Evidence:
    """Compare a chromosome with the autosomes, which have `usual` times the heterozygotes of random mating."""
    observed, expected = found.observed[at], usual * found.expected[at]
    if usual < 0.2:
        return _Evidence.INBRED
    if expected.sum() < _LEAST_HETEROZYGOTES or code <= _HUMAN_AUTOSOMES:
        return _Evidence.TOO_LITTLE
    if observed.sum() < 0.1 * expected.sum():
        return _Evidence.NO_HETEROZYGOTES
    shortfall = expected.sum() - observed.sum()
    has_both_sexes = min(expected[MALE], expected[FEMALE]) > expected[UNKNOWN_SEX]
    if not has_both_sexes and shortfall > max(0.2 * expected.sum(), SURE * np.sqrt(expected.sum())):
        return _Evidence.X
    if expected[MALE] >= _LEAST_HETEROZYGOTES / 2 and observed[MALE] > 0.6 * expected[MALE]:
        return _Evidence.DIPLOID_IN_MALES
    return _Evidence.DIPLOID if shortfall < 0.4 * expected.sum() else _Evidence.TOO_LITTLE


def _count_autosomes(
    coded: dict[int, Members],
    evidence: dict[int, _Evidence],
    snps: Snps,
    sexes: Sexes,
    has_named_x: bool,
    may_assume_human: bool,
) -> tuple[int, list[str]]:
    """The highest code that is an autosome, and a sentence on it unless the codes are plainly human."""
    advice = f"If that is wrong, give the species' number of autosomes as {option('autosomes')}."
    last_codes = {code: shown for code, shown in evidence.items() if _is_near_end(code, coded)}
    if x := next((code for code, shown in last_codes.items() if shown in (_Evidence.X, _Evidence.Z)), None):
        note = f"Chromosome {x} is taken for {evidence[x].name}, since one sex has a single copy of it. {advice}"
        return x - 1, [] if x == _HUMAN_X else [note]
    if (highest := max(coded, default=0)) <= _HUMAN_AUTOSOMES:
        return _HUMAN_AUTOSOMES, []
    is_not_human = (
        highest > _HUMAN_MT
        or evidence.get(_HUMAN_X) == _Evidence.DIPLOID_IN_MALES
        or any(evidence.get(code) in (_Evidence.DIPLOID, _Evidence.DIPLOID_IN_MALES) for code in (_HUMAN_Y, _HUMAN_MT))
        or (_HUMAN_MT in coded and snps.positions[coded[_HUMAN_MT]].max() > _LONGEST_MITOCHONDRION)
    )
    is_like_autosome = _Evidence.INBRED in evidence.values() or evidence.get(_HUMAN_X) == _Evidence.DIPLOID
    if is_not_human or (is_like_autosome and has_named_x):
        single = min((code for code, shown in last_codes.items() if shown == _Evidence.NO_HETEROZYGOTES), default=0)
        last = single - 1 if single else highest
        return last, [f"The chromosomes up to {last} are taken for autosomes, as the codes cannot be human. {advice}"]
    # In a study of women, a human X looks like an autosome.
    if is_like_autosome and not may_assume_human and (sexes == FEMALE).mean() < _NEARLY_ALL:
        raise DataError(
            f"The genotypes do not tell whether the chromosomes after {_HUMAN_AUTOSOMES} are autosomes, or PLINK's "
            f"codes for the human X, Y and MT. Give the species' number of autosomes, such as "
            f"{option('autosomes', _HUMAN_AUTOSOMES)} for humans."
        )
    return _HUMAN_AUTOSOMES, [f"The chromosomes after {_HUMAN_AUTOSOMES} are taken for X, Y and MT. {advice}"]


def _mark_sex_linked(
    kinds: NDArray[np.int8], genotypes: Genotypes, sexes: Sexes, chromosomes: dict[str, Members]
) -> list[str]:
    """Find X and Z among contigs with unfamiliar names, and one by one among SNPs that have no chromosome."""
    sets, n_sets = np.full(len(kinds), -1), 0
    for key, members in chromosomes.items():
        sets[members] = n_sets + (np.arange(len(members)) if key in UNPLACED_KEYS else 0)
        n_sets = sets[members[-1]] + 1
    checked = np.concatenate([on if key in UNPLACED_KEYS else _spaced(on) for key, on in chromosomes.items()])
    found = Heterozygotes.of(genotypes.select(checked), sexes).pooled(sets[checked])
    notes = []
    for kind, sex, who in ((Inheritance.X, MALE, "males"), (Inheritance.Z, FEMALE, "females")):
        if (flags := found.is_haploid_in(sex)[sets] & (sets >= 0)).any():
            kinds[flags] = kind
            notes.append(f"Taken to lie on {kind.name}, since {who} have one copy: {counted(flags.sum(), 'SNP')}.")
    return notes
