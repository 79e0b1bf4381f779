"""Genotypes at two bits a call, in memory or left in their .bed file.

A genotype code is the number of copies of the counted allele (0, 1 or 2), or MISSING.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from episcan.errors import DataError
from episcan.kernels.packing import Words, close_gaps, count_codes, split_planes

MISSING = 3
BED_MAGIC = b"\x6c\x1b\x01"

Selection = slice | NDArray[Any] | list[int]
EVERY = slice(None)

Dosages = NDArray[np.float32]
DosageReader = Callable[[NDArray[np.intp]], Dosages]
"""Gives the dosages [SNP, sample] of some ascending rows of a source, with NaN where the file has none."""

_BED_CODE = np.array([3, 2, 0, 1], np.uint8)
_BLOCK_BYTES = 1 << 22
_CACHED_PARTS = 4
"""The copies of so small a part of a block reuse memory that is still in the cache."""
_WINDOW_BYTES = 1 << 25
_HELD_BYTES = 1 << 26
_LONG_ROW_BYTES = 1 << 13
"""From here on, a system call for each row costs less than its page faults."""


def pack_bits(flags: NDArray[Any]) -> Words:
    """Pack the last axis of `flags` into 64-bit words; sample s is bit s % 64 of word s // 64."""
    packed = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack_bits(words: Words, size: int) -> NDArray[np.uint8]:
    """The first `size` bits along the last axis of `words`, one a byte."""
    return np.unpackbits(words.view(np.uint8), axis=-1, count=size, bitorder="little")


def pack_bed(codes: NDArray[Any]) -> NDArray[np.uint8]:
    """The rows of a .bed file for genotype codes [SNP, sample]."""
    padded = np.zeros((len(codes), -(-codes.shape[1] // 4) * 4), np.uint8)
    padded[:, : codes.shape[1]] = _BED_CODE[codes]
    fours = padded.view(np.uint32)
    return (fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8)


class GenotypeSource(Protocol):
    """Rows of calls, one for each SNP, from a file of any format or from memory. Threads may share a source."""

    @property
    def n_snps(self) -> int: ...

    @property
    def n_samples(self) -> int: ...

    def read(self, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
        """The calls [SNP, byte] of some rows, packed four to a byte as in a .bed file."""


@dataclass(frozen=True, eq=False)
class PackedRows:
    """A source that holds its rows in memory."""

    packed: NDArray[np.uint8]
    n_snps: int
    n_samples: int

    def read(self, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
        return self.packed[rows]


@dataclass(frozen=True)
class BedFile:
    """A source that leaves its rows in a .bed file."""

    path: Path
    n_snps: int
    n_samples: int
    start: int = len(BED_MAGIC)
    """The place of the first row in the file."""

    def read(self, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
        width = -(-self.n_samples // 4)
        out = np.empty((len(rows), width), np.uint8)
        with self.path.open("rb", buffering=0) as file:

            def read_from(row: int, into: NDArray[np.uint8]) -> NDArray[np.uint8]:
                file.seek(self.start + row * width)
                if file.readinto(into.data) < into.size:
                    raise DataError(f"{self.path} was cut short during the run. Copy it again.")
                return into

            # A run of rows with few gaps is read at once, which costs far less than its page faults.
            if len(rows) and (span := int(np.ptp(rows)) + 1) <= 2 * len(rows) and span * width <= _WINDOW_BYTES:
                if (np.diff(rows) == 1).all():
                    return read_from(int(rows[0]), out)
                return read_from(int(rows.min()), np.empty((span, width), np.uint8))[rows - rows.min()]
            if width >= _LONG_ROW_BYTES:
                for row, into in zip(rows.tolist(), out, strict=True):
                    read_from(row, into)
                return out
            # Mapped anew, a window at a time, so that the file counts against no limit on memory or address space.
            height = _WINDOW_BYTES // width
            windows, places = np.divmod(rows, height)
            for window in np.flatnonzero(np.bincount(windows)).tolist():
                inside = windows == window
                start, shape = self.start + window * height * width, (int(places[inside].max()) + 1, width)
                out[inside] = np.asarray(np.memmap(file, np.uint8, "r", start, shape))[places[inside]]
        return out


@dataclass(frozen=True, eq=False)
class Genotypes:
    """A choice of SNPs and samples from a source. Nothing is read or copied until it is asked for."""

    source: GenotypeSource
    rows: NDArray[np.intp]
    """For each SNP, its row in the source."""
    kept: NDArray[np.bool_]
    """For each sample of the source, whether it is in use."""
    read_dosages: DosageReader | None = None
    """Where the calls were made from dosages, what fetches those from their file."""

    @classmethod
    def of(cls, source: GenotypeSource, read_dosages: DosageReader | None = None) -> Self:
        return cls(source, np.arange(source.n_snps), np.ones(source.n_samples, bool), read_dosages)

    @classmethod
    def from_bed(cls, packed: NDArray[np.uint8], n_snps: int, n_samples: int) -> Self:
        """Genotypes from rows that are packed as in a .bed file."""
        return cls.of(PackedRows(packed, n_snps, n_samples))

    @classmethod
    def from_codes(cls, codes: NDArray[Any]) -> Self:
        """Genotypes from codes [SNP, sample]."""
        return cls.from_bed(pack_bed(codes), *codes.shape)

    @property
    def n_snps(self) -> int:
        return len(self.rows)

    @property
    def n_samples(self) -> int:
        return int(np.count_nonzero(self.kept))

    def select(self, snps: Selection = EVERY, samples: NDArray[np.bool_] | None = None) -> Self:
        """A view of some SNPs, in any order, and of the samples flagged in `samples`."""
        kept = self.kept.copy()
        if samples is not None:
            kept[self.kept] = samples
        return replace(self, rows=self.rows[snps], kept=kept)

    def held_if_small(self) -> Self:
        """The same genotypes, from memory if the source is small. Every pass then spares the file's page faults."""
        source, width = self.source, -(-self.source.n_samples // 4)
        if isinstance(source, PackedRows) or source.n_snps * width > _HELD_BYTES:
            return self
        packed = np.empty((source.n_snps, width), np.uint8)
        for block in self._blocks(source.n_snps):
            packed[block] = source.read(np.arange(block.start, block.stop))
        return replace(self, source=PackedRows(packed, source.n_snps, source.n_samples))

    def blocks(self) -> Iterator[slice]:
        """Runs of SNPs that are small enough to unpack at once."""
        return self._blocks(self.n_snps)

    def planes(self, snps: Selection = EVERY) -> Words:
        """Bit planes [SNP, 2, word]: the low and the high bit of each code, and zeros past the last sample."""
        rows, n_samples = self.rows[snps], self.n_samples
        keep = pack_bits(self.kept)
        out = np.zeros((len(rows), 2, -(-n_samples // 64)), np.uint64)
        has_gaps = not self.kept[:n_samples].all()
        padded = np.empty((min(len(rows), self._snps_a_block), 2 * len(keep)), np.uint64)
        for block in self._blocks(len(rows), _CACHED_PARTS):
            bed = self.source.read(rows[block])
            padded.view(np.uint8)[: len(bed), : bed.shape[1]] = bed
            with_gaps = np.empty((len(bed), 2, len(keep)), np.uint64) if has_gaps else out[block]
            split_planes(padded[: len(bed)], keep, with_gaps)
            if has_gaps:
                moves, closed = np.zeros((6, len(keep)), np.uint64), out[block].reshape(2 * len(bed), out.shape[2])
                close_gaps(with_gaps.reshape(-1, len(keep)), keep, moves, closed)
        return out

    def codes(self, snps: Selection = EVERY) -> NDArray[np.uint8]:
        """Genotype codes [SNP, sample], a byte each: for a few SNPs at a time."""
        bits = unpack_bits(self.planes(snps), self.n_samples)
        return bits[:, 0] + bits[:, 1] * np.uint8(2)

    def dosages(self, snps: Selection = EVERY) -> Dosages:
        """Expected allele counts [SNP, sample], or NaN if missing. A call stands in where there is no dosage."""
        calls = np.array([0, 1, 2, np.nan], np.float32)[self.codes(snps)]
        if self.read_dosages is None:
            return calls
        rows, places = np.unique(self.rows[snps], return_inverse=True)
        dosages = self.read_dosages(rows)[np.ix_(places, self.kept)]
        return np.where(np.isnan(dosages), calls, dosages)

    def count(self, groups: NDArray[np.bool_]) -> NDArray[np.int32]:
        """Counts [SNP, group, code] for the groups of samples flagged in `groups` [group, sample]."""
        masks = pack_bits(groups)
        out = np.empty((self.n_snps, len(groups), 4), np.int32)
        for block in self._blocks(self.n_snps, _CACHED_PARTS):
            count_codes(self.planes(block), masks, out[block])
        return out

    @property
    def _snps_a_block(self) -> int:
        return max(1, _BLOCK_BYTES // (len(self.kept) // 4 + 16))

    def _blocks(self, n_snps: int, parts: int = 1) -> Iterator[slice]:
        step = max(1, self._snps_a_block // parts)
        return (slice(start, min(start + step, n_snps)) for start in range(0, n_snps, step))
