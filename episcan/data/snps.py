"""What is known of a study's SNPs apart from their genotypes."""

import re
from collections import Counter
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import Selection
from episcan.data.table import Texts

NO_POSITION = -1
NEGATIVE_POSITION = -2
"""What any negative position of a file becomes. By PLINK's convention, it marks a SNP that is to be left out."""

_SUFFIXES = re.compile(r"(?:@([^@]*):(-?\d+))?(#\d+)?$")


def distinguish(names: list[str]) -> list[str]:
    """`names` made unique: the second `a` becomes `a#2`."""
    taken = set(names)
    if len(taken) == len(names):
        return names
    uses: Counter[str] = Counter()
    unique = []
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name}#{uses[name]}" in taken:
            uses[name] += 1
        unique.append(f"{name}#{uses[name]}" if uses[name] > 1 else name)
    return unique


def split_name(name: str) -> tuple[str, tuple[str, int] | None, bool]:
    """Split a name such as `rs1@1:100#2` into its ID, its place, and whether it ends in a number after #."""
    if "@" not in name and "#" not in name:
        return name, None, False
    match: Any = _SUFFIXES.search(name)
    return name[: match.start()], match[2] and (match[1], int(match[2])), bool(match[3])


def original_name(name: str) -> str:
    """A SNP's ID as its file has it, without what was added to tell repeated IDs apart."""
    return split_name(name)[0]


@dataclass(frozen=True, eq=False)
class Snps:
    ids: Texts
    """Unique within a dataset."""
    chromosomes: Texts
    positions: NDArray[np.int64]
    """NO_POSITION where the input has none."""
    counted_alleles: Texts
    other_alleles: Texts

    @classmethod
    def named(cls, ids: list[str]) -> Self:
        """SNPs of which only the names are known."""
        blank = np.full(len(ids), "", object)
        return cls(np.array(ids, object), blank, np.full(len(ids), NO_POSITION, np.int64), blank, blank)

    @classmethod
    def from_map(cls, ids: Texts, chromosomes: Texts, positions: NDArray[Any], counted: Texts, other: Texts) -> Self:
        """SNPs as PLINK lists them. Repeated IDs become `id@chromosome:position`, which other cohorts will share."""
        names, positions = ids.tolist(), positions.astype(np.int64)
        if len(set(names)) < len(names):
            uses = Counter(names)
            places = zip(names, chromosomes.tolist(), positions.tolist(), strict=True)
            names = distinguish([name if uses[name] == 1 else f"{name}@{on}:{at}" for name, on, at in places])
        counted, other = (np.where((alleles == "0") | (alleles == "."), "", alleles) for alleles in (counted, other))
        return cls(np.array(names, object), chromosomes.copy(), positions, counted, other)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The SNPs of several files, named as if they stood in one."""
        ids, *others = (np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls))
        return cls.from_map(np.array(list(map(original_name, ids.tolist())), object), *others)

    def select(self, snps: Selection) -> Self:
        return type(self)(*(getattr(self, column.name)[snps] for column in fields(self)))
