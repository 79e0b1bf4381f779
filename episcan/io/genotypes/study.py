"""The files of one study, decoded side by side and joined by sample ID."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import by_chromosome
from episcan.data.dataset import Dataset, Samples, check_sample_count
from episcan.data.genotypes import MISSING, DosageReader, Dosages, Genotypes, PackedRows, pack_bed
from episcan.data.snp_index import ABSENT
from episcan.data.snps import Snps, original_name
from episcan.engine.processes import process_pool
from episcan.errors import DataError, UsageError
from episcan.io.cells import is_missing
from episcan.io.genotypes.formats import Fileset, GenotypeFile, HalfCalls
from episcan.wording import as_the_caller_words, counted, listed, option, quoted

_QUICK_FORMATS = ("plink", "saved", "text_table")
"""These stay on disk or keep a temporary file, so they are read in the calling process."""
_WORTH_PROCESSES = 8 << 20
"""Fewer bytes than this are decoded before a process would have started."""


def read_study(filesets: list[Fileset], not_snps: Sequence[str], phenotype: str | None, threads: int) -> GenotypeFile:
    """The SNPs of every fileset in turn, for the samples of any. Samples come in the order in which they appear."""
    if not filesets:
        raise UsageError("No genotype file is given. Name at least one.")
    files = _read_each(filesets, not_snps, phenotype, threads)
    file = files[0] if len(files) == 1 else _joined(files, [fileset.files[0] for fileset in filesets])
    return replace(file, dataset=replace(file.dataset, genotypes=file.dataset.genotypes.held_if_small()))


def _read_each(filesets: list[Fileset], not_snps: Sequence[str], phenotype: str | None, threads: int) -> list[Any]:
    read = partial(Fileset.read, not_snps=not_snps, phenotype=phenotype)
    slow = [each for each in filesets if each.format not in _QUICK_FORMATS and Path(each.files[0]).is_file()]
    sizes = {fileset: Path(fileset.files[0]).stat().st_size for fileset in slow}
    if threads == 1 or sum(sizes.values()) - max(sizes.values(), default=0) < _WORTH_PROCESSES:
        return list(map(read, filesets))
    pool = process_pool(min(threads, len(slow)))
    try:
        largest_first = sorted(slow, key=sizes.__getitem__, reverse=True)
        futures = {fileset: pool.submit(as_the_caller_words(read), fileset) for fileset in largest_first}
        return [futures[fileset].result() if fileset in futures else read(fileset) for fileset in filesets]
    except BrokenExecutor:
        raise DataError(
            f"A process died while it decoded the genotypes. Ask for more memory, or give {option('threads', 1)}."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


@dataclass(frozen=True, eq=False)
class JoinedRows:
    """A source that has the rows of several parts, which all have the same samples."""

    parts: list[Genotypes]
    n_snps: int
    n_samples: int

    def read(self, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
        out = np.empty((len(rows), -(-self.n_samples // 4)), np.uint8)
        for part, inside, snps in self._split(rows):
            out[inside] = part.source.read(part.rows[snps])
        return out

    def read_dosages(self, rows: NDArray[np.intp]) -> Dosages:
        out = np.full((len(rows), self.n_samples), np.nan, np.float32)
        for part, inside, snps in self._split(rows):
            if part.read_dosages:
                out[inside] = part.read_dosages(part.rows[snps])
        return out

    def _split(self, rows: NDArray[np.intp]) -> Iterator[tuple[Genotypes, NDArray[np.bool_], NDArray[np.intp]]]:
        starts = np.cumsum([0, *(part.n_snps for part in self.parts)])
        owners = np.searchsorted(starts, rows, "right") - 1
        for owner in np.flatnonzero(np.bincount(owners)).tolist():
            yield self.parts[owner], owners == owner, rows[owners == owner] - starts[owner]


def _joined(files: list[GenotypeFile], names: list[str]) -> GenotypeFile:
    datasets = [file.dataset for file in files]
    _refuse_shared_snps([dataset.snps for dataset in datasets], names)
    samples, places = _all_samples([dataset.samples for dataset in datasets], names)
    n_samples, notes, halves = len(samples.ids), [], []
    parts: list[Genotypes] = []
    for file, name, own in zip(files, names, places, strict=True):
        order = np.full(n_samples, ABSENT)
        order[own] = np.arange(len(own))
        if len(own) < n_samples:
            notes.append(
                f"{name} lacks {n_samples - len(own):,} of the {n_samples:,} samples; their calls are missing."
            )
        if file.half_calls:
            calls = _in_order(Genotypes.from_bed(file.half_calls.packed, len(file.half_calls.snps), len(own)), order)
            halves.append((file.half_calls.snps + sum(part.n_snps for part in parts), calls.source.read(calls.rows)))
        parts.append(_in_order(file.dataset.genotypes, order))
    source = JoinedRows(parts, sum(part.n_snps for part in parts), n_samples)
    genotypes = Genotypes.of(source, source.read_dosages if any(part.read_dosages for part in parts) else None)
    origin = reduce(add, (dataset.origin for dataset in datasets))
    origin = replace(
        origin, notes=(f"{len(files)} files are joined by sample ID.", *dict.fromkeys(origin.notes), *notes)
    )
    return replace(
        next((file for file in files if _has_phenotype(file)), files[0]),
        dataset=Dataset.unphenotyped(genotypes, Snps.joined([dataset.snps for dataset in datasets]), samples, origin),
        unhashed=[name for file in files for name in file.unhashed],
        half_calls=HalfCalls(*map(np.concatenate, zip(*halves, strict=True))) if halves else None,
    )


def _has_phenotype(file: GenotypeFile) -> bool:
    columns = file.dataset.samples.columns
    return file.phenotype_column is not None and not all(map(is_missing, columns[file.phenotype_column]))


def _refuse_shared_snps(parts: list[Snps], names: list[str]) -> None:
    """A SNP in two files means that they hold different samples, or the same data twice."""
    chromosomes = [by_chromosome(snps.chromosomes) for snps in parts]
    for key, n_files in Counter(key for own in chromosomes for key in own).items():
        first_seen: dict[Any, int] = {}
        for number, snps in enumerate(parts if n_files > 1 else ()):
            for snp in chromosomes[number].get(key, np.empty(0, int)).tolist():
                name, alleles = original_name(snps.ids[snp]), {snps.counted_alleles[snp], snps.other_alleles[snp]}
                if (first := first_seen.setdefault((name, snps.positions[snp], *sorted(alleles)), number)) != number:
                    raise DataError(
                        f"{names[first]} and {names[number]} both have the SNP {quoted(snps.ids[snp])}. Give files "
                        "that divide a study by SNPs, each once; merge those that divide it by samples first."
                    )


def _sample_keys(parts: list[Samples]) -> list[list[Any]]:
    """For each file, what identifies its samples in all: FID and IID, or else the one ID that a VCF has."""
    pairs = [list(zip(part.family_ids.tolist(), part.ids.tolist(), strict=True)) for part in parts]
    if all(part.has_families for part in parts):
        return pairs
    single = {name for part in parts if not part.has_families for name in part.ids.tolist()}
    # PLINK writes FID_IID where a format has room for one ID only.
    return [[glued if (glued := "_".join(pair)) in single else pair[1] for pair in own] for own in pairs]


def _all_samples(parts: list[Samples], names: list[str]) -> tuple[Samples, list[NDArray[np.intp]]]:
    """The samples of all the files, and for each file the places of its own among them."""
    numbers: dict[Any, int] = {}
    places = []
    for part, keys, name in zip(parts, _sample_keys(parts), names, strict=True):
        if not all(part.ids) or len(set(keys)) < len(keys):
            raise DataError(f"{name} cannot be joined to the other files, as its samples lack IDs or repeat them.")
        if numbers and numbers.keys().isdisjoint(keys):
            raise DataError(
                f"{name} shares no sample with {names[0]}. It has {listed(part.ids, 3)}, and the other has "
                f"{listed(parts[0].ids, 3)}. Give files of the same samples, with the same IDs."
            )
        places.append(np.array([numbers.setdefault(key, len(numbers)) for key in keys]))
    check_sample_count(len(numbers), f"The study of {counted(len(parts), 'file')}")
    families, ids = np.full((2, len(numbers)), "", object)
    columns: dict[str, Any] = {}
    # The first file that has a value gives it, and one with family IDs goes before one without.
    for part, own in sorted(zip(parts[::-1], places[::-1], strict=True), key=lambda pair: pair[0].has_families):
        families[own], ids[own] = part.family_ids, part.ids
    for part, own in zip(parts, places, strict=True):
        for column, cells in part.columns.items():
            known = columns.setdefault(column, np.full(len(numbers), "", object))
            missing = {cell for cell in set(known.tolist()) if is_missing(cell)}
            known[own] = [new if old in missing else old for old, new in zip(known[own], cells, strict=True)]
    return Samples(families, ids, columns), places


def _in_order(genotypes: Genotypes, order: NDArray[np.intp]) -> Genotypes:
    """The genotypes of the samples `order`, with missing calls for those that are ABSENT."""
    if np.array_equal(order, np.arange(genotypes.n_samples)):
        return genotypes
    packed = np.empty((genotypes.n_snps, -(-len(order) // 4)), np.uint8)
    for block in genotypes.blocks():
        codes = genotypes.codes(block).take(order, axis=1)
        codes[:, order == ABSENT] = MISSING
        packed[block] = pack_bed(codes)
    reader = genotypes.read_dosages and partial(_dosages_in_order, genotypes.read_dosages, genotypes.rows, order)
    return Genotypes.of(PackedRows(packed, len(packed), len(order)), reader)


def _dosages_in_order(
    read: DosageReader, source_rows: NDArray[np.intp], order: NDArray[np.intp], rows: NDArray[np.intp]
) -> Dosages:
    return np.where(order == ABSENT, np.float32(np.nan), read(source_rows[rows])[:, order])
