"""PLINK 2's list of variants: a .pvar, or a .bim in its place."""

import math
import sys

from episcan.errors import DataError
from episcan.io.genotypes.packer import Site
from episcan.io.genotypes.plink_columns import BIM, parse_position, read_columns
from episcan.io.text import decode, open_input

_COLUMNS = ("#CHROM", "ID", "POS", "REF", "ALT")


def read_pvar(path: str) -> tuple[list[Site], dict[str, str]]:
    """The variants, and the file's checksum. The file is read a line at a time, since its INFO column may be huge."""
    with open_input(path) as source:
        if not source.start.lstrip().startswith(b"#"):
            columns, checksums = read_columns(path, BIM)
            return [
                Site(on, name, int(at), (ref, alt)) for on, name, at, alt, ref in zip(*columns, strict=True)
            ], checksums
        lines = ((number, line) for number, line in enumerate(source.binary_lines(), 1) if not line.isspace())
        header = next((decode(line, path).split() for _, line in lines if not line.startswith(b"##")), [])
        if not set(_COLUMNS) <= set(header):
            raise DataError(f"{path} lacks a header line with the columns {', '.join(_COLUMNS)}. Restore it.")
        on, name, at, ref, alt = places = list(map(header.index, _COLUMNS))
        sites, width, alleles = [], max(places) + 1, dict[tuple[str, str], tuple[str, ...]]()
        for number, line in lines:
            cells = decode(line, path).split(None, width)
            if len(cells) < width or math.isnan(position := parse_position(cells[at])):
                raise DataError(f"{path}, line {number:,}: a column is missing, or POS is no number. Correct the line.")
            # Shared strings keep a long list small.
            if (key := (cells[ref], cells[alt])) not in alleles:
                alleles[key] = (cells[ref], *cells[alt].split(","))
            sites.append(Site(sys.intern(cells[on]), cells[name], int(position), alleles[key]))
        if not sites:
            raise DataError(f"{path} has no variants, or its lines do not end with line feeds. Write it again.")
        return sites, source.checksums
