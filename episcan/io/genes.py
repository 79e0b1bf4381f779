"""Genes, as the named intervals of a BED file."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from episcan.chromosomes import by_chromosome, chromosome_key
from episcan.dataset import Snps
from episcan.errors import DataError
from episcan.io.cells import listed, plain_name, quoted
from episcan.io.files import FilePath
from episcan.io.layout import SPACES, split_line
from episcan.io.snp_sets import WHOLE_POSITION, Region, parse_region
from episcan.io.source import read_text

_DELIMITERS = ("\t", ";", ",", SPACES)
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
            raise DataError("--genes needs positions, and the data has none. Use a PLINK fileset or a .traw file.")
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
    names, regions, places, delimiter = [], [], [0, 1, 2, 3], ""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip(' \t,;"') or line.startswith(("track ", "browser ")) or (regions and line.startswith("#")):
            continue
        for candidate in (delimiter, *_DELIMITERS) if delimiter else _DELIMITERS:
            cells = split_line(line, candidate)
            if not regions and (header := _header_places(cells)):
                places = header
            elif _is_interval(fields := [cells[at] if at < len(cells) else "" for at in places]):
                delimiter = candidate
                break
        else:
            # Titles and headers lie above the first interval, and have no two numbers.
            if regions or (len(re.findall(r"(?<!\w)\d+(?!\w)", line)) > 1 and "\t" in line.strip() and line[0] != "#"):
                raise DataError(
                    f"{file}, line {number}: {quoted(line)} is not `chromosome start end name`. Correct it."
                )
            continue
        region = parse_region(*fields[:3], shift=1)
        if not fields[3] or region.start > region.end + 1:
            problem = "ends before it starts. Swap its ends" if fields[3] else "has no name. Give one in column 4"
            raise DataError(f"{file}, line {number}: the interval {quoted(line)} {problem}.")
        names.append(fields[3])
        regions.append(region)
    if not regions:
        raise DataError(f"{file} has no intervals. Give a BED file, with lines of `chromosome start end name`.")
    return Genes(names, regions, file)


def _is_interval(fields: list[str]) -> bool:
    return fields[0][:1] not in "#" and all(map(WHOLE_POSITION.fullmatch, fields[1:3]))


def _header_places(cells: list[str]) -> list[int] | None:
    """Where a header has the four fields."""
    names = list(map(plain_name, cells))
    if names[-4:] == ["v1", "v2", "v3", "v4"]:
        return list(range(len(names) - 4, len(names)))
    places = [next((at for at, name in enumerate(names) if heading.fullmatch(name)), -1) for heading in _HEADINGS]
    return places if min(places) >= 0 else None
