"""The one place that finds a study's SNPs by name or by place, and aligns their alleles with another study's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.alleles import Alignment, Alleles, align_alleles
from episcan.data.chromosomes import by_chromosome, chromosome_key
from episcan.data.snps import Snps, original_name, split_name
from episcan.errors import DataError, UsageError
from episcan.wording import listed, option, quoted

ABSENT = -1

Place = tuple[str, int]
"""A chromosome and a position."""
SnpSet = str | Sequence[str] | Sequence[int] | NDArray[Any]
"""SNP IDs, indices into the dataset, or a boolean mask over its SNPs."""

_NO_ID = "."


@dataclass(frozen=True)
class Region:
    """Base pairs `start` to `end` of a chromosome, both included, counted from 1."""

    chromosome: str
    start: int
    end: int


class SnpIndex:
    def __init__(self, snps: Snps) -> None:
        self._snps = snps

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {name: snp for snp, name in enumerate(self._snps.ids.tolist())}

    @cached_property
    def _repeats(self) -> dict[str, list[int]]:
        """The SNPs that were renamed because their ID is repeated, by that ID."""
        repeats = defaultdict(list)
        for snp, name in enumerate(self._snps.ids.tolist()):
            if ("@" in name or "#" in name) and (original := original_name(name)) != name:
                repeats[original].append(snp)
        return dict(repeats)

    @cached_property
    def chromosomes(self) -> dict[str, NDArray[np.intp]]:
        """The SNPs of each chromosome in order of position, by `chromosome_key`."""
        members = by_chromosome(self._snps.chromosomes).items()
        return {key: snps[np.argsort(self._snps.positions[snps], kind="stable")] for key, snps in members}

    def __contains__(self, name: object) -> bool:
        return name in self._by_id or name in self._repeats

    def all_named(self, name: str) -> list[int]:
        """Every SNP that has this name. An ID that the file repeats names all its SNPs."""
        snp = self._by_id[name] if name in self._by_id else self.find(name)
        return ([] if snp == ABSENT else [snp]) + self._repeats.get(name, [])

    def find(self, name: str, place: Place | None = None) -> int:
        """The one SNP that a name stands for, or ABSENT.

        An ID may be repeated in only one of two cohorts, so `id@chromosome:position` also finds a plain `id`, but
        only at that place. `place` is where the SNP lay in the other cohort. It settles an ID that is repeated here,
        and the missing ID ".". It is otherwise ignored, since positions differ between genome builds.
        """
        if name in self._by_id and (name != _NO_ID or place is None):
            return self._by_id[name]
        original, named_place, is_numbered = split_name(name)
        if is_numbered or (place := named_place or place) is None or original not in self:
            return ABSENT
        return self._by_id_and_place.get((original, chromosome_key(place[0]), place[1]), ABSENT)

    @cached_property
    def _by_id_and_place(self) -> dict[tuple[str, str, int], int]:
        """Of several SNPs with the same ID and place, this holds the first."""
        ids, positions = self._snps.ids.tolist(), self._snps.positions.tolist()
        return {
            (original_name(ids[snp]), chromosome, positions[snp]): snp
            for chromosome, snps in self.chromosomes.items()
            for snp in snps[::-1].tolist()
        }

    def require(self, names: Sequence[str], wanted_by: str) -> list[int]:
        """The SNP of each name. `wanted_by` tells the user who asked, if one is absent."""
        snps = list(map(self.find, names))
        if absent := [name for name, snp in zip(names, snps, strict=True) if snp == ABSENT]:
            if repeats := self._snps.ids[self._repeats.get(absent[0], [])].tolist():
                raise DataError(
                    f"The data has several SNPs named {quoted(absent[0])}. Name one of them: {listed(repeats)}."
                )
            raise DataError(
                f"The data lacks {listed(absent, 20)}, named by {wanted_by}. Check the IDs, the cohort and the filters."
            )
        return snps

    def portable_name(self, snp: int) -> str:
        """A name that cannot find another SNP in another cohort: the ID, with its place if the ID is missing."""
        name = self._snps.ids[snp]
        return f"{name}@{self._snps.chromosomes[snp]}:{self._snps.positions[snp]}" if name == _NO_ID else name

    def split_list(self, text: str) -> list[str]:
        """The names in a list with commas, where a name of this study may hold commas itself."""
        parts, names = text.split(","), []
        while parts:
            size = next((size for size in range(len(parts), 1, -1) if ",".join(parts[:size]).strip() in self), 1)
            names.append(",".join(parts[:size]).strip())
            del parts[:size]
        return list(filter(None, names))

    def flags(self, chosen: SnpSet, keyword: str) -> NDArray[np.bool_]:
        """A flag for each SNP, from the value that a Python caller gave for `keyword`."""
        items = [chosen] if isinstance(chosen, str) else list(chosen)
        names = [item for item in items if isinstance(item, str)]
        self.require([name for name in names if name not in self], option(keyword))
        flags = as_flags([item for item in items if not isinstance(item, str)], len(self._snps.ids), keyword)
        flags[[snp for name in names for snp in self.all_named(name)]] = True
        return flags

    def in_region(self, region: Region) -> NDArray[np.intp]:
        """The SNPs that lie in a region, in order of position."""
        key = chromosome_key(region.chromosome)
        if key not in self.chromosomes:
            return np.empty(0, np.intp)
        return self.chromosomes[key][slice(*np.searchsorted(self._positions[key], (region.start, region.end + 1)))]

    @cached_property
    def _positions(self) -> dict[str, NDArray[np.int64]]:
        return {key: self._snps.positions[snps] for key, snps in self.chromosomes.items()}

    def alleles(self, snp: int) -> Alleles:
        return self._snps.counted_alleles[snp], self._snps.other_alleles[snp]

    def align(self, snps: Iterable[int], theirs: Sequence[Alleles]) -> list[Alignment]:
        """How each of `snps` is coded here, compared with the alleles that another study gives for it."""
        return align_alleles(theirs, list(map(self.alleles, snps)))


def as_flags(chosen: Iterable[Any], n_snps: int, keyword: str) -> NDArray[np.bool_]:
    """A flag for each of `n_snps` SNPs, from their indices or from a boolean mask."""
    values, flags = np.array(list(chosen)), np.zeros(n_snps, bool)
    if values.dtype == bool:
        if values.shape != flags.shape:
            raise UsageError(
                f"{option(keyword)} is a mask of {values.size:,} values. Give one for each of {n_snps:,} SNPs."
            )
        return values
    if values.dtype.kind not in "iuf" or (values % 1 != 0).any():
        raise UsageError(f"{option(keyword)} must hold SNP IDs, whole indices or a boolean mask.")
    if len(outside := values[(values < 0) | (values >= n_snps)]):
        raise UsageError(f"{option(keyword)} holds the index {outside[0]}, but there are only {n_snps:,} SNPs.")
    if len(values) == n_snps > 2 and values.max() == 1:
        raise UsageError(f"{option(keyword)} holds a 0 or 1 for each SNP. If it is a mask, give it as booleans.")
    flags[values.astype(np.intp)] = True
    return flags
