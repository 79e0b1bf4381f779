"""Genes, as the named intervals of a BED file."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from episcan.data.chromosomes import by_chromosome, chromosome_key
from episcan.data.dataset import Snps
from episcan.errors import DataError
from episcan.io.cells import plain_name
from episcan.io.files import FilePath
from episcan.io.layout import SPACES, split_line
from episcan.io.snp_sets import WHOLE_POSITION, Region, parse_region
from episcan.io.text import read_text
from episcan.wording import listed, option, quoted

_DELIMITERS = ("\t", ";", ",", SPACES)
_NOT_INTERVALS = ("#", "track ", "browser ")
_HEADINGS = (
    re.compile(r"chr|chrom|chromosome(scaffold)?(name)?|seqnames?"),
    re.compile(r".*start.*"),
    re.compile(r".*(end|stop).*"),
    re.compile(r"(gene|hgnc)?(name|symbol)|gene"),
)


@dataclass(frozen=True, eq=False)
class Genes:
    names: list[str]
    regions: list[Region]
    file: str = "the gene list"

    def at(self, snps: Snps) -> list[list[str]]:
        """For each SNP, the genes that cover it, in the order of their names."""
        present = by_chromosome(snps.chromosomes)
        if not any(present):
            raise DataError(
                f"{option('genes')} needs positions, and the data has none. Use a PLINK fileset or a .traw file."
            )
        on = defaultdict(list)
        for name, region in zip(self.names, self.regions, strict=True):
            on[chromosome_key(region.chromosome)].append((name, region.start, region.end))
        if not on.keys() & present.keys():
            raise DataError(
                f"{self.file} has the chromosomes {listed(on, 3)}, and the data has {listed(present, 3)}. "
                "Name them alike."
            )
        covering: list[list[str]] = [[] for _ in snps.ids]
        for key in on.keys() & present.keys():
            members = present[key][np.argsort(snps.positions[present[key]])]
            names, starts, ends = zip(*sorted(on[key]), strict=True)
            positions = snps.positions[members]
            spans = np.searchsorted(positions, starts).tolist(), np.searchsorted(positions, ends, "right").tolist()
            for name, first, last in zip(names, *spans, strict=True):
                for snp in members[first:last].tolist():
                    if covering[snp][-1:] != [name]:
                        covering[snp].append(name)
        return covering


def read_genes(path: FilePath) -> Genes:
    """Read `chromosome start end name` lines, whose start counts from 0. A header may put them in another order."""
    text, checksums = read_text(path)
    (file,) = checksums
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;"')]
    first, delimiter, places = _find_intervals(lines)
    names, regions = [], []
    for number, line in lines[first:]:
        if line.startswith(_NOT_INTERVALS):
            continue
        chromosome, start, end, name = fields = _fields(split_line(line, delimiter), places)
        if not _is_interval(fields):
            problem = "is not `chromosome start end name`. Correct it"
        elif (region := parse_region(chromosome, start, end, shift=1)).start > region.end + 1:
            problem = "ends before it starts. Swap its ends"
        elif not name:
            problem = f"has no name. Give one in column {places[3] + 1}, or delete the line"
        else:
            names.append(name)
            regions.append(region)
            continue
        raise DataError(f"{file}, line {number}: {quoted(line)} {problem}.")
    if not regions:
        raise DataError(f"{file} has no intervals. Give a BED file, with lines of `chromosome start end name`.")
    return Genes(names, regions, file)


def _find_intervals(lines: list[tuple[int, str]]) -> tuple[int, str, list[int]]:
    """The first line past any titles and header, its delimiter, and which of its cells are the four fields."""
    places, header_width = [0, 1, 2, 3], 0
    for at, (_, line) in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = split_line(line, delimiter)
            # R leaves its row numbers without a heading.
            shifted = [place + (len(cells) == header_width + 1 > 1) for place in places]
            fields = _fields(cells, shifted)
            # A damaged interval must be refused, and not passed over as a title. Prose has spaces and stray numbers.
            numeric = sum(field[:1].isdigit() for field in fields[1:3])
            damaged = all(fields) and numeric > (delimiter == SPACES)
            if header := _header_places(cells):
                places, header_width = header, len(cells)
                break
            if (_is_interval(fields) or damaged) and not line.startswith(_NOT_INTERVALS):
                return at, delimiter, shifted
    return len(lines), SPACES, places


def _fields(cells: list[str], places: list[int]) -> list[str]:
    return [cells[at] if at < len(cells) else "" for at in places]


def _is_interval(fields: list[str]) -> bool:
    return bool(fields[0]) and all(map(WHOLE_POSITION.fullmatch, fields[1:3]))


def _header_places(cells: list[str]) -> list[int] | None:
    """Where a header has the four fields."""
    names = list(map(plain_name, cells))
    if names[-4:] == ["v1", "v2", "v3", "v4"]:
        return list(range(len(names) - 4, len(names)))
    places = [next((at for at, name in enumerate(names) if heading.fullmatch(name)), -1) for heading in _HEADINGS]
    return places if min(places) >= 0 else None
