"""Sets of SNPs, given by ID, by region or by chromosome."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from episcan.data.chromosomes import chromosome_key, chromosome_number
from episcan.data.dataset import Dataset, Origin
from episcan.data.snp_index import Region, SnpIndex
from episcan.errors import DataError, UsageError
from episcan.io.delimited import Line, read_lines
from episcan.io.files import FilePath
from episcan.io.headings import CHROMOSOME, REGION, SNP_IN_LIST, is_heading
from episcan.wording import counted, listed, option, quoted

_POSITION = r"(\d{1,3}(?:,\d{3}){1,4}|\d{1,15}(?:\.00?)?|\d(?:\.\d+)?[eE]\+?(?:0?\d|1[0-4]))"
_REGION = re.compile(rf'"?([^\s:,;"]+):{_POSITION} ?(?:-|\u2013|\.\.) ?{_POSITION}(?![^\s,;"])', re.ASCII)
WHOLE_POSITION = re.compile(_POSITION, re.ASCII)
_DIGITS_AND_MARKS = re.compile(r"\d[\d.,\seE+]*")
_RS_NUMBER = re.compile(r"rs\d+")


def on_chromosomes(dataset: Dataset, chromosomes: str, sex_chromosomes: Iterable[str] = ()) -> NDArray[np.bool_]:
    """Flag the SNPs on the chromosomes of a list such as `1,5-7`. X or Z stands for `sex_chromosomes` too."""
    present = dataset.index.chromosomes
    if not any(present):
        raise DataError(
            f"{option('chromosomes')} needs chromosomes, and this table has none. Choose SNPs by name with "
            f"{option('extract')}."
        )
    chosen = np.zeros(dataset.n_snps, bool)
    for part in chromosomes.replace(",", " ").split():
        keys = [chromosome_key(part)]
        if keys[0] in ("X", "Z"):
            keys += map(chromosome_key, sex_chromosomes)
        if keys[0] not in present and (span := re.fullmatch(r"(\d{1,9})-(?:CHR)?(\d{1,9})", keys[0], re.ASCII)):
            if int(span[1]) > int(span[2]):
                raise UsageError(f"{option('chromosomes')} {part} runs backwards. Write the lower number first.")
            keys = [key for key in present if int(span[1]) <= (chromosome_number(key) or 0) <= int(span[2])]
        for key in present.keys() & keys:
            chosen[present[key]] = True
    if not chosen.any():
        raise DataError(
            f"{option('chromosomes')} {chromosomes} leaves no SNPs. Y and MT are never analysed, X needs "
            f"{option('include_x')}, and other species may need {option('autosomes')}; choose from "
            f"{listed(present, 30)}."
        )
    return chosen


def read_snp_set(path: FilePath, dataset: Dataset, *, allow_empty: bool = False) -> tuple[NDArray[np.intp], Origin]:
    """The ascending indices of the SNPs that a file lists by ID or region, and a record of what matched."""
    lists, checksums = _read_lists(path, dataset.index)
    ids = list(dict.fromkeys(name for each in lists for name in each.ids))
    indices, note = _find(_List(next(iter(checksums)), ids, lists[0].regions), dataset, allow_empty)
    return indices, Origin(checksums, (note,))


def read_candidate_sets(paths: Mapping[str, FilePath], dataset: Dataset) -> tuple[dict[str, NDArray[np.intp]], Origin]:
    """The SNPs of `set1` and `set2`, given the file of each. A PLINK set file with two sets, as `set1`, gives both."""
    sets, origin = {}, Origin()
    for keyword, path in paths.items():
        lists, checksums = _read_lists(path, dataset.index)
        if len(lists) > (2 if list(paths) == ["set1"] else 1):
            raise DataError(
                f"{path} holds {len(lists):,} of PLINK's sets. Give {option('set1')} a file of two, to test one "
                f"against the other, or give it and {option('set2')} one each."
            )
        for name, each in zip((keyword, "set2"), lists, strict=False):
            sets[name], note = _find(each, dataset, allow_empty=False)
            origin += Origin(checksums, (note,))
    return sets, origin


class _List(NamedTuple):
    name: str
    ids: list[str]
    regions: list[Region]


def _read_lists(path: FilePath, known: SnpIndex) -> tuple[list[_List], dict[str, str]]:
    """The one list in a file, or each set of a PLINK set file: its name, its SNPs and then END."""
    all_lines, checksums = read_lines(path)
    (name,), lines = checksums, list(all_lines)
    is_set_file = "END" not in known and any("END" in line.cells[-1:] for line in lines[1:] or lines)
    if not is_set_file:
        zero_based = os.fspath(path).lower().endswith((".bed", ".bed.gz"))
        return [_List(name, *_parse(name, lines, known, zero_based))], checksums
    words = [word for line in lines for cell in line.cells for word in cell.split()]
    if words[-1] != "END":
        raise DataError(f"{name} is a PLINK set file whose last set has no END. Check that it is whole.")
    sets = [list(group) for is_end, group in groupby(words, "END".__eq__) if not is_end] or [[""]]
    return [_List(f"{name}, set {title}", list(dict.fromkeys(ids)), []) for title, *ids in sets], checksums


def _find(entry: _List, dataset: Dataset, allow_empty: bool) -> tuple[NDArray[np.intp], str]:
    (name, ids, regions), snps, index = entry, dataset.snps, dataset.index
    if regions and not any(snps.chromosomes):
        raise DataError(f"{name} lists regions, but the data has no chromosomes or positions. List SNP names instead.")
    chosen, empty_regions = np.zeros(dataset.n_snps, bool), 0
    for members in map(index.in_region, regions):
        chosen[members] = True
        empty_regions += not len(members)
    absent = []
    for snp_id in ids:
        for snp in (found := index.all_named(snp_id)):
            chosen[snp] = True
        if not found:
            absent.append(snp_id)
    if not chosen.any() and not allow_empty:
        entries = [*ids, *(f"{region.chromosome}:{region.start}-{region.end}" for region in regions)]
        raise DataError(
            f"{name} matches no SNP in use. It has {listed(entries, 3)}, and the data has {listed(snps.ids, 3)}. "
            "List SNP IDs as the data spells them, or regions such as 1:1000-2000."
        )
    note = f"{name}: {counted(int(np.count_nonzero(chosen)), 'SNP')} matched"
    if absent:
        verb = "is" if len(absent) == 1 else "are"
        note += (
            f"; {len(absent):,} of its {counted(len(ids), 'ID')} {verb} not among the SNPs in use ({listed(absent, 3)})"
        )
    if empty_regions:
        verb = "holds" if empty_regions == 1 else "hold"
        note += f"; {empty_regions:,} of its {counted(len(regions), 'region')} {verb} none"
    return np.flatnonzero(chosen), note + "."


def _parse(name: str, lines: Iterable[Line], known: SnpIndex, zero_based: bool) -> tuple[list[str], list[Region]]:
    ids: list[str] = []
    regions: list[Region] = []
    for number, line, padded in lines:
        if line in known:
            ids.append(line)
            continue
        if line.startswith("#") or not (cells := list(filter(None, padded))):
            continue
        if match := _REGION.match(line) or _REGION.match(cells[0]):
            region = parse_region(match[1], match[2], match[3], shift=0)
        elif _is_region(cells, known):
            if not all(map(WHOLE_POSITION.fullmatch, cells[1:3])):
                raise DataError(
                    f"{name}, line {number}: cannot read the region {quoted(line)}. Write whole base pairs."
                )
            region = parse_region(cells[0], cells[1], cells[2], shift=zero_based)
        else:
            is_header = any(is_heading(cell, SNP_IN_LIST, CHROMOSOME, REGION, known=known) for cell in cells)
            if ids or regions or not is_header:
                ids += _listed_ids(cells, known)
            continue
        if region.start > region.end + zero_based:
            raise DataError(f"{name}, line {number}: the region {quoted(line)} ends before it starts. Swap its ends.")
        regions.append(region)
    return list(dict.fromkeys(ids)), regions


def _is_bim_line(cells: list[str]) -> bool:
    return len(cells) == 6 and cells[3].isdecimal() and cells[4].isalpha() and cells[5] not in "+-."


def _is_region(cells: list[str], known: SnpIndex) -> bool:
    """`chr start end`, as against numeric SNP IDs in a row, `ID chr position`, or a line of a .bim."""
    if len(cells) < 3 or not all(map(_DIGITS_AND_MARKS.fullmatch, cells[1:3])) or _is_bim_line(cells):
        return False
    return not (cells[0].startswith("rs") or (cells[0] in known and not (cells[0].isdecimal() and len(cells[0]) < 3)))


def _listed_ids(cells: list[str], known: SnpIndex) -> list[str]:
    """The IDs on a line: several in a row, or one among notes on it."""
    if _is_bim_line(cells):
        return cells[1:2]
    named = [cell for cell in cells if (cell in known and not cell.isdecimal()) or _RS_NUMBER.fullmatch(cell)]
    return named or [cell for cell in cells if cell in known] or cells[:1]


def parse_region(chromosome: str, start: str, end: str, shift: int) -> Region:
    """A region from ends that match WHOLE_POSITION; `shift` is 1 where starts count from 0."""
    first, last = (int(float(position.replace(",", ""))) for position in (start, end))
    return Region(chromosome, first + shift, last)
