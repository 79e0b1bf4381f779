"""Genes, as the named intervals of a BED file."""

from dataclasses import dataclass

from episcan.data.chromosomes import chromosome_key
from episcan.data.snp_index import Region, SnpIndex
from episcan.data.snps import Snps
from episcan.errors import DataError
from episcan.io.delimited import Line, read_lines
from episcan.io.files import FilePath
from episcan.io.headings import CHROMOSOME, END, GENE, START, find_column
from episcan.io.snp_sets import WHOLE_POSITION, parse_region
from episcan.wording import listed, option, quoted


@dataclass(frozen=True, eq=False)
class Genes:
    names: list[str]
    regions: list[Region]
    file: str = "the gene list"

    def at(self, snps: Snps) -> list[list[str]]:
        """For each SNP, the genes that cover it, in the order of their names."""
        index, own = SnpIndex(snps), dict.fromkeys(chromosome_key(region.chromosome) for region in self.regions)
        if not any(index.chromosomes):
            raise DataError(
                f"{option('genes')} needs positions, and the data has none. Use a PLINK fileset or a .traw file."
            )
        if own.keys().isdisjoint(index.chromosomes):
            raise DataError(
                f"{self.file} has the chromosomes {listed(own, 3)}, and the data has {listed(index.chromosomes, 3)}. "
                "Name them alike."
            )
        covering: list[set[str]] = [set() for _ in snps.ids]
        for name, region in zip(self.names, self.regions, strict=True):
            for snp in index.in_region(region).tolist():
                covering[snp].add(name)
        return list(map(sorted, covering))


def read_genes(path: FilePath) -> Genes:
    """Read `chromosome start end name` lines, whose start counts from 0. A header may put them in another order."""
    lines, checksums = read_lines(path, _could_be_interval_or_header)
    (file,), places, header_width = checksums, [0, 1, 2, 3], -1
    names: list[str] = []
    regions: list[Region] = []
    for line in lines:
        # R leaves its row numbers without a heading.
        cells = line.cells[len(line.cells) == header_width + 1 :]
        chromosome, start, end, name = fields = [cells[at] if at < len(cells) else "" for at in places]
        if not regions and (named := _header_places(line.cells)):
            places, header_width = named, len(line.cells)
            continue
        is_interval = chromosome and WHOLE_POSITION.fullmatch(start) and WHOLE_POSITION.fullmatch(end)
        if line.text.startswith("#") or not (is_interval or regions or _is_damaged_interval(line, fields)):
            continue
        if not is_interval:
            problem = "is not `chromosome start end name`. Correct it"
        elif (region := parse_region(chromosome, start, end, shift=1)).start > region.end + 1:
            problem = "ends before it starts. Swap its ends"
        elif not name:
            problem = f"has no name. Give one in column {places[3] + 1}, or delete the line"
        else:
            names.append(name)
            regions.append(region)
            continue
        raise DataError(f"{file}, line {line.number}: {quoted(line.text)} {problem}.")
    if not regions:
        raise DataError(f"{file} has no intervals. Give a BED file, with lines of `chromosome start end name`.")
    return Genes(names, regions, file)


def _could_be_interval_or_header(cells: list[str]) -> bool:
    return len(cells) >= 4 and (
        sum(map(bool, map(WHOLE_POSITION.fullmatch, cells))) >= 2 or bool(_header_places(cells))
    )


def _is_damaged_interval(line: Line, fields: list[str]) -> bool:
    """Such a line must be refused, and not passed over as a title. A title in prose may hold one stray number."""
    is_prose = line.cells == line.text.split(" ")
    return all(fields) and sum(field[0].isdigit() for field in fields[1:3]) > is_prose


def _header_places(cells: list[str]) -> list[int]:
    """Where a header has the four fields; nothing if this is no header."""
    if [cell.lower() for cell in cells[-4:]] == ["v1", "v2", "v3", "v4"]:
        return list(range(len(cells) - 4, len(cells)))
    places = [at for kind in (CHROMOSOME, START, END, GENE) if (at := find_column(cells, kind)) is not None]
    return places if len(places) == 4 else []
