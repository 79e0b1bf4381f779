"""Sets of SNPs, given by ID, by region or by chromosome."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.dataset import Dataset, Origin, Snps, original_name
from episcan.errors import DataError, UsageError
from episcan.io.cells import listed, plain_name, quoted
from episcan.io.files import FilePath
from episcan.io.layout import SPACES, is_comment, split_line
from episcan.io.source import read_text

_POSITION = r"(\d{1,3}(?:,\d{3}){1,4}|\d{1,15}(?:\.0+)?|\d(?:\.\d+)?[eE]\+?(?:0?\d|1[0-4]))"
_REGION = re.compile(rf'"?([^\s:,;"]+):{_POSITION} ?(?:-|\u2013|\.\.) ?{_POSITION}(?![^\s,;"])', re.ASCII)
_WHOLE_POSITION = re.compile(_POSITION, re.ASCII)
_HEADING = re.compile(r"x|v1|id|name|rs|(rs|snp|marker|variant)s?(id|ids|name)?|chr|chrom|chromosome|regions?")


@dataclass(frozen=True)
class Region:
    """Base pairs `start` to `end` of a chromosome, both included, counted from 1."""

    chromosome: str
    start: int
    end: int


def chromosome_key(name: str) -> str:
    """One spelling for each chromosome: chr01, Chr1 and 1 are the same, as are chrM and MT."""
    key = name.upper().removeprefix("CHR")
    return "MT" if key == "M" else key.lstrip("0") or key[:1]


def by_chromosome(snps: Snps) -> dict[str, NDArray[np.intp]]:
    """The indices of the SNPs on each chromosome, by `chromosome_key`."""
    names = snps.chromosomes
    starts = [0, *(np.flatnonzero(names[1:] != names[:-1]) + 1).tolist()]
    runs = defaultdict(list)
    for start, end in zip(starts, [*starts[1:], len(names)], strict=True):
        if end > start:
            runs[chromosome_key(names[start])].append(np.arange(start, end))
    return {key: np.concatenate(parts) for key, parts in runs.items()}


def on_chromosomes(snps: Snps, chromosomes: str) -> NDArray[np.bool_]:
    """Flag the SNPs on the chromosomes of a list such as `1,5-7`."""
    present = by_chromosome(snps)
    if not any(present):
        raise DataError("--chr needs chromosomes, and this table has none. Choose SNPs by name with --extract.")
    chosen = np.zeros(len(snps.ids), bool)
    for part in chromosomes.replace(",", " ").split():
        keys = [chromosome_key(part)]
        if keys[0] not in present and (span := re.fullmatch(r"(\d{1,9})-(?:CHR)?(\d{1,9})", keys[0], re.ASCII)):
            if int(span[1]) > int(span[2]):
                raise UsageError(f"--chr {part} runs backwards. Write the lower number first.")
            keys = [key for key in present if key.isdecimal() and int(span[1]) <= int(key) <= int(span[2])]
        for key in present.keys() & keys:
            chosen[present[key]] = True
    if not chosen.any():
        raise DataError(
            f"--chr {chromosomes} leaves no SNPs. X, Y and MT are never analysed; choose from {listed(present, 30)}."
        )
    return chosen


def read_snp_set(path: FilePath, dataset: Dataset, *, allow_empty: bool = False) -> tuple[NDArray[np.intp], Origin]:
    """The ascending indices of the SNPs that a file lists by ID or region, and a record of what matched."""
    text, checksums = read_text(path)
    (name,) = checksums
    snps = dataset.snps
    indices = defaultdict(list)
    for index, snp in enumerate(snps.ids.tolist()):
        indices[snp].append(index)
        if (original := original_name(snp)) != snp:
            indices[original].append(index)
    ids, regions = _parse(name, text, indices, zero_based=os.fspath(path).lower().endswith((".bed", ".bed.gz")))
    if regions and not any(snps.chromosomes):
        raise DataError(f"{name} lists regions, but the data has no chromosomes or positions. List SNP names instead.")
    chosen = _in_regions(snps, regions)
    chosen[[index for snp in ids for index in indices.get(snp, ())]] = True
    absent = [snp for snp in ids if snp not in indices]
    if not chosen.any() and not allow_empty:
        entries = [*ids, *(f"{region.chromosome}:{region.start}-{region.end}" for region in regions)]
        raise DataError(
            f"{name} matches no SNP in use. It has {listed(entries, 3)}, and the data has {listed(snps.ids, 3)}. "
            "List SNP IDs as the data spells them, or regions such as 1:1000-2000."
        )
    note = f"{name}: {np.count_nonzero(chosen):,} SNPs matched"
    if absent:
        note += f"; {len(absent):,} of its {len(ids):,} IDs are not among the SNPs in use ({listed(absent, 3)})"
    return np.flatnonzero(chosen), Origin(checksums, (note + ".",))


def _parse(name: str, text: str, known: dict[str, list[int]], zero_based: bool) -> tuple[list[str], list[Region]]:
    ids: list[str] = []
    regions = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line in known:
            ids.append(line)
            continue
        if is_comment(line) or line.startswith(("#", "track ", "browser ")):
            continue
        delimiter = next((mark for mark in "\t;," if mark in line), SPACES)
        cells = [cell for cell in split_line(line, delimiter) if cell]
        if len(cells) > 1 and cells[0] == str(number - 1) and '"' in line and len(cells) == 2:
            cells = cells[1:]  # R's row numbers
        found = [cell for cell in cells if cell in known]
        if match := _REGION.match(line):
            region = _region(*match.groups(), shift=0)
        elif _is_region(cells, known):
            region = _region(*cells[:3], shift=zero_based)
        else:
            if cells and (found or ids or regions or not any(_HEADING.fullmatch(plain_name(cell)) for cell in cells)):
                ids += _listed_ids(cells, found)
            continue
        if region.start > region.end + zero_based:
            raise DataError(f"{name}, line {number}: the region {quoted(line)} ends before it starts. Swap its ends.")
        regions.append(region)
    return list(dict.fromkeys(ids)), regions


def _is_region(cells: list[str], known: dict[str, list[int]]) -> bool:
    """`chr start end`, as against numeric SNP IDs in a row, `ID chr position`, or a line of a .bim."""
    return len(cells) >= 3 and all(map(_WHOLE_POSITION.fullmatch, cells[1:3])) and not _names_snp(cells, known)


def _names_snp(cells: list[str], known: dict[str, list[int]]) -> bool:
    is_bim_line = len(cells) == 6 and cells[2] == "0" and cells[1] != "0"
    return is_bim_line or cells[0].startswith("rs") or (cells[0] in known and len(cells[0]) > 2)


def _listed_ids(cells: list[str], found: list[str]) -> list[str]:
    """The IDs on a line: several in a row, or one among notes on it."""
    if len(cells) == 6 and _WHOLE_POSITION.fullmatch(cells[3]) and not cells[4].isdecimal():
        return cells[1:2]
    named = [cell for cell in found if not cell.isdecimal()]
    return named or found or cells[:1]


def _region(chromosome: str, start: str, end: str, shift: int) -> Region:
    first, last = (int(float(position.replace(",", ""))) for position in (start, end))
    return Region(chromosome, first + shift, last)


def _in_regions(snps: Snps, regions: list[Region]) -> NDArray[np.bool_]:
    chosen = np.zeros(len(snps.ids), bool)
    spans = defaultdict(list)
    for region in regions:
        spans[chromosome_key(region.chromosome)].append((region.start, region.end))
    for key, members in by_chromosome(snps).items() if regions else ():
        if key in spans:
            starts, ends = np.sort(np.array(spans[key]), axis=0).T
            positions = snps.positions[members]
            chosen[members] = np.searchsorted(starts, positions, "right") > np.searchsorted(ends, positions, "left")
    return chosen
