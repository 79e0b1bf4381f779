"""Gathers the sites of a file into .bed rows as it is decoded, with a row for each alternative allele."""

import contextlib
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset, Origin, Samples, check_sample_count
from episcan.data.genotypes import MISSING, Dosages, Genotypes, PackedRows
from episcan.data.snps import NEGATIVE_POSITION, Snps
from episcan.engine.resources import memory_limits
from episcan.errors import DataError, EpiscanError
from episcan.io.genotypes.formats import GenotypeFile, HalfCalls
from episcan.kernels.calls import Codes, call_dosages, count_allele, pack_codes
from episcan.wording import counted, quoted

SiteDosages = Callable[[list[int]], Iterable[Dosages | None]]
"""Reads the dosages [alternative allele, sample] of some sites again, given their ascending numbers in the file."""


class Site(NamedTuple):
    chromosome: str
    id: str
    position: int
    alleles: Sequence[str]
    """The reference allele, and then at least one other."""


class RowPacker:
    def __init__(self, name: str, n_samples: int, expected_sites: int = 0) -> None:
        if not n_samples:
            raise DataError(f"{name} has no samples. Give a file with genotypes, not one that only lists sites.")
        check_sample_count(n_samples, name)
        self.name, self.n_samples, self.n_sites, self.width = name, n_samples, 0, -(-n_samples // 4)
        _require_memory(name, expected_sites * self.width)
        self.tally: Counter[str] = Counter()
        self._rows, self._half_rows = bytearray(), bytearray()
        self._half_snps, self._positions, self._sites = array("q"), array("q"), array("q")
        self._texts: tuple[list[str], ...] = ([], [], [], [])
        self._codes, self._halves = np.zeros((2, 4 * self.width), np.uint8)
        self._row = np.empty(self.width, np.uint8)

    def add(
        self, site: Site, alleles: NDArray[np.int16] | None, ploidy: int = 2, dosages: Dosages | None = None
    ) -> None:
        """Add a site from its `alleles` [sample, place], its `dosages` [alternative allele, sample], or both.

        Where a sample has both, the dosage counts.
        """
        for allele in range(1, len(site.alleles)):
            if alleles is None:
                self._codes.fill(MISSING)
            else:
                n_halves, n_polyploid, highest = count_allele(alleles, ploidy, allele, self._codes, self._halves)
                if highest >= len(site.alleles):
                    raise self._error(site, f"a call of allele {highest}, which it does not list")
                if n_halves:
                    self._half_snps.append(len(self._sites) + allele - 1)
                    self._half_rows += self._packed(self._halves)
                if allele == 1 and n_halves + n_polyploid:
                    self.tally.update(half=n_halves, polyploid=n_polyploid)
            if dosages is not None:
                n_uncertain, n_fractional, n_outside = call_dosages(dosages[allele - 1], self._codes)
                if n_outside:
                    raise self._error(site, "a dosage outside 0 to 2")
                self.tally["uncertain"] += n_uncertain
                self.tally["fractional"] += n_fractional
            self._rows += self._packed(self._codes)
        self._describe(site)

    def add_codes(self, sites: Iterable[Site], codes: Codes) -> None:
        """Add sites whose rows are ready as genotype codes [row, 4 * `width`]."""
        packed = np.empty(len(codes) * self.width, np.uint8)
        pack_codes(codes.reshape(-1).view(np.uint32), packed)
        self._rows += packed.data
        for site in sites:
            self._describe(site)

    def finish(self, samples: Samples, origin: Origin, read_again: SiteDosages | None = None) -> GenotypeFile:
        """All that was added. `read_again` is kept if any dosage was not a whole number."""
        if not (n_snps := len(self._sites)):
            raise DataError(f"{self.name} has no variants. Check the step that wrote it.")
        ids, chromosomes, counted_alleles, other = (np.array(texts, object) for texts in self._texts)
        snps = Snps.from_map(ids, chromosomes, np.array(self._positions), counted_alleles, other)
        rows = PackedRows(np.frombuffer(self._rows, np.uint8).reshape(n_snps, -1), n_snps, self.n_samples)
        read_dosages = None
        if read_again and self.tally["fractional"]:
            read_dosages = partial(_dosages_of_rows, read_again, np.array(self._sites), self.n_samples)
        origin += Origin(notes=tuple(decoding_notes(self.name, self.tally, n_snps * self.n_samples)))
        halves = HalfCalls(np.array(self._half_snps), np.frombuffer(self._half_rows, np.uint8).reshape(-1, self.width))
        dataset = Dataset.unphenotyped(Genotypes.of(rows, read_dosages), snps, samples, origin)
        return GenotypeFile(dataset, self.name, half_calls=halves if self._half_snps else None)

    def _packed(self, codes: Codes) -> memoryview:
        pack_codes(codes.view(np.uint32), self._row)
        return self._row.data

    def _describe(self, site: Site) -> None:
        ids, chromosomes, counted_alleles, other = self._texts
        for allele in site.alleles[1:]:
            ids.append(site.id)
            # Shared strings keep a long file's description small.
            chromosomes.append(sys.intern(site.chromosome))
            counted_alleles.append(allele)
            other.append(site.alleles[0])
            self._positions.append(site.position)
            self._sites.append(self.n_sites)
        self.n_sites += 1
        if len(site.alleles) > 2:
            self.tally["multiallelic"] += 1

    def _error(self, site: Site, problem: str) -> DataError:
        place = f"{site.chromosome}:{site.position}"
        return DataError(f"{self.name}: the site {quoted(site.id)} at {place} has {problem}. Write the file again.")


def stated_position(position: int) -> int:
    """A position as `Snps` holds it, for a format in which every site has one."""
    return position if position >= 0 else NEGATIVE_POSITION


def decoding_notes(name: str, tally: Mapping[str, int], n_calls: int) -> Iterator[str]:
    """Sentences on what did not become a plain call."""
    if count := tally.get("multiallelic"):
        yield f"{name}: {counted(count, 'site')} with several alternative alleles gave a SNP for each."
    if tally.get("fractional"):
        count = tally["uncertain"]
        yield (
            f"{name}: dosages became hard calls; {count:,} of {n_calls:,} ({count / n_calls:.2%}) are over 0.1 from a "
            "whole number, and so missing."
        )
    if count := tally.get("half"):
        yield f"{name}: half calls, which are haploid on a male's X and otherwise missing: {count:,}."
    if count := tally.get("polyploid"):
        yield f"{name}: calls of more than two alleles, which are missing: {count:,}."


@contextlib.contextmanager
def decoding(name: str, kind: str, where: Callable[[], str] = str) -> Iterator[None]:
    """Turn the failure of a format's library into a DataError. `where` says how far the reading got."""
    try:
        yield
    except EpiscanError:
        raise
    except MemoryError:
        raise DataError(f"{name} needs more memory than there is, or is damaged. Give a part of it.") from None
    # The libraries raise plain Exception, RuntimeError, ValueError and others for the same faults.
    except Exception as error:
        reason = error.args[0].decode(errors="replace") if error.args and isinstance(error.args[0], bytes) else error
        reason = " ".join(str(reason).split()).removeprefix("Error: ").rstrip(".")[:200]
        raise DataError(f"{name} is cut short, damaged or not {kind}{where()}: {reason}. Copy it again.") from None


def _require_memory(name: str, size: int) -> None:
    limit = min(memory_limits(), key=lambda limit: limit.size - limit.used)
    if size > limit.size - limit.used:
        raise DataError(
            f"The genotypes of {name} take {size / 2**30:,.1f} GiB once packed, and {limit.source} allows "
            f"{limit.size / 2**30:,.1f} GiB. Ask for more memory, or convert it to a .bed, which stays on disk."
        )


def _dosages_of_rows(
    read_again: SiteDosages, site_of_row: NDArray[np.int64], n_samples: int, rows: NDArray[np.intp]
) -> Dosages:
    sites, out = site_of_row[rows], np.full((len(rows), n_samples), np.nan, np.float32)
    wanted, alleles = np.unique(sites).tolist(), rows - np.searchsorted(site_of_row, sites)
    for site, dosages in zip(wanted, read_again(wanted), strict=True):
        if dosages is not None:
            own = slice(*np.searchsorted(sites, (site, site + 1)))
            out[own] = dosages[alleles[own]]
    return out
