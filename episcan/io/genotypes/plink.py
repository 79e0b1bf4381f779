"""PLINK 1 binary filesets."""

import io
import math
import re
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset, Origin, Samples, check_sample_count
from episcan.data.genotypes import BED_MAGIC, MISSING, BedFile, Genotypes, pack_bed
from episcan.data.snps import NO_POSITION, Snps
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_number, is_missing, tidy
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.layout import SPACES, split_line
from episcan.io.text import read_text, reading
from episcan.wording import option, quoted

FAM_PHENOTYPE = "phenotype"
"""The name under which the sixth column of a .fam stands among the sample columns."""

_SAMPLE_MAJOR_MAGIC = b"\x6c\x1b\x00"
_BIM = {"chromosome": "O", "ID": "O", "cM": "U1", "position": "f8", "allele 1": "O", "allele 2": "O"}
_FAM = {"FID": "O", "IID": "O", "father": "U1", "mother": "U1", "sex": "O", "phenotype": "O"}
_LARGEST_POSITION = 2.0**53


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    """A fileset as it stands. An ordinary .bed stays on disk."""
    bed, bim, fam = files
    with reading(bed), Path(bed).open("rb") as stream:
        magic, size = stream.read(len(BED_MAGIC)), Path(bed).stat().st_size
    _check_magic(bed, magic)
    for file in (bim, fam):
        if not Path(file).exists():
            raise DataError(f"{file} is missing. Put the .bed, .bim and .fam of a PLINK fileset side by side.")
    (families, ids, sexes, phenotypes), fam_checksum = _read_columns(fam, _FAM)
    check_sample_count(len(ids), fam)
    if ids[0] == "IID":
        raise DataError(f"{fam}, line 1: a .fam has no header. Delete that line.")
    (chromosomes, names, positions, counted, other), bim_checksum = _read_columns(bim, _BIM)
    n_snps, n_samples = len(names), len(ids)
    n_rows, row_size = (n_snps, n_samples) if magic == BED_MAGIC else (n_samples, n_snps)
    if size != (expected := len(BED_MAGIC) + n_rows * -(-row_size // 4)):
        raise DataError(
            f"{bed} has {size} bytes, but the {n_snps:,} SNPs of {bim} and the {n_samples:,} samples of {fam} need "
            f"{expected}. One of the files is cut short or from another fileset: copy all three again."
        )
    if _has_calls_in_padding(bed, n_rows, row_size):
        short, items, keyword = (fam, "samples", "remove") if magic == BED_MAGIC else (bim, "SNPs", "exclude")
        raise DataError(
            f"{bed} holds calls of more {items} than the {row_size:,} of {short}. Restore its lost lines, and leave "
            f"{items} out with {option(keyword)}. If none was lost, write the fileset again with `plink --make-bed`."
        )
    if magic == BED_MAGIC:
        genotypes = Genotypes.of(BedFile(Path(bed).resolve(), n_snps, n_samples))
    else:
        genotypes = _read_sample_major(bed, n_snps, n_samples)
    samples = Samples(families, ids, {"sex": plink_sex(sexes), FAM_PHENOTYPE: phenotypes})
    snps = Snps.from_map(names, chromosomes, positions, counted, other)
    dataset = Dataset.unphenotyped(genotypes, snps, samples, Origin(bim_checksum | fam_checksum))
    return GenotypeFile(dataset, fam, has_plink_codes=True, phenotype_column=FAM_PHENOTYPE, unhashed=[bed])


def parse_position(cell: str) -> float:
    """A base-pair position; NO_POSITION if it is missing, and NaN if it is neither."""
    number = NO_POSITION if is_missing(cell) else None if "," in cell else as_number(cell)
    return number if number is not None and abs(number) < _LARGEST_POSITION and number % 1 == 0 else math.nan


def plink_sex(codes: Texts) -> Texts:
    """PLINK's sex column, in which 0 means unknown."""
    return np.where(codes == "0", "", tidy(codes))


def _check_magic(bed: str, magic: bytes) -> None:
    if not magic:
        raise DataError(f"{bed} is empty. Write it again with `plink --make-bed`.")
    if magic[:2] != BED_MAGIC[:2]:
        raise DataError(
            f"{bed} is not a PLINK .bed file: it starts with bytes {magic.hex(' ')}, not 6c 1b. "
            "Write one with `plink --make-bed`."
        )
    if magic not in (BED_MAGIC, _SAMPLE_MAJOR_MAGIC):
        raise DataError(
            f"{bed} has the unknown mode byte {magic[2:].hex() or '(none)'}, where 01 means SNP-major and 00 "
            "sample-major. Write it again with `plink --make-bed`."
        )


def _split(line: str) -> list[str]:
    """Cells lie between tabs, so that a name may hold a space, unless that leaves fewer than PLINK's six."""
    cells = split_line(line.strip(), "\t")
    return cells if len(cells) >= 6 and all(cells[:6]) else split_line(line.strip(), SPACES)


def _read_columns(path: str, types: dict[str, str]) -> tuple[list[NDArray[Any]], dict[str, str]]:
    """The columns of a .bim or a .fam that episcan uses, and the file's checksum. A .fam may have more than six."""
    text, checksums = read_text(path)
    if not re.search(r'[^\s"]', text):
        raise DataError(f"{path} is empty. Write the fileset again with `plink --make-bed`.")
    lines: Any = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    delimiter = "\t" if '"' in text or not text.isascii() or (" " in text and "\t" in text) else None
    if delimiter:
        lines = (delimiter.join(cells) for cells in map(_split, lines) if any(cells))
    # Shared strings keep a long .bim small.
    own: Any = {"converters": {0: sys.intern, 3: _position}} if types is _BIM else {"usecols": range(len(types))}
    try:
        rows = np.loadtxt(lines, list(types.items()), None, delimiter, ndmin=1, encoding=None, **own)
    except ValueError:
        raise _line_error(path, text, types) from None
    return [rows[name].copy() for name, kind in types.items() if kind != "U1"], checksums


def _position(cell: str) -> float:
    if cell.isdecimal() and len(cell) < 16:  # for speed
        return float(cell)
    if math.isnan(position := parse_position(cell)):
        raise ValueError(cell)
    return position


def _line_error(path: str, text: str, types: dict[str, str]) -> DataError:
    """The error for the first line that cannot be read."""
    for number, cells in enumerate(map(_split, text.split("\n")), 1):
        if any(cells) and (len(cells) < len(types) or (len(cells) > len(types) and types is _BIM)):
            return DataError(
                f"{path}, line {number}: {len(cells)} columns where PLINK has {len(types)} ({', '.join(types)}). "
                "Correct the line, with tabs or spaces between the columns."
            )
        if any(cells) and types is _BIM and math.isnan(parse_position(cells[3])):
            return DataError(
                f"{path}, line {number}: the position {quoted(cells[3])} is not a base-pair number. "
                "Write 0 if it is unknown; a .bim has no header."
            )
    return DataError(f"{path} has columns that cannot be told apart. Write it again with `plink --make-bed`.")


def _has_calls_in_padding(bed: str, n_rows: int, row_size: int) -> bool:
    """A .fam that is up to three lines short can fit the size of its .bed, but the bits after its end then vary."""
    if row_size % 4 == 0:
        return False
    with reading(bed):
        ends = np.memmap(bed, np.uint8, "r", len(BED_MAGIC)).reshape(n_rows, -1)[:, -1]
        # A few rows from all over the file, since the first may be monomorphic.
        return len(set((ends[:: n_rows // 100 + 1] >> 2 * (row_size % 4)).tolist())) > 1


def _read_sample_major(bed: str, n_snps: int, n_samples: int) -> Genotypes:
    """The genotypes of a .bed that has a row for each sample, turned into a row for each SNP."""
    step = 4 * max(1, (1 << 21) // n_snps)
    if find_spec("pandas_plink"):
        from pandas_plink._allele import Allele
        from pandas_plink._bed_read import read_bed

        counts = read_bed(bed, n_samples, n_snps, step, n_snps, Allele.a0)
        blocks = (np.nan_to_num(block.compute(), nan=MISSING).astype(np.uint8) for block in counts.blocks)
    else:  # pandas-plink has no release for Python 3.13 or later
        by_sample = Genotypes.of(BedFile(Path(bed), n_samples, n_snps))
        blocks = (by_sample.codes(slice(start, start + step)) for start in range(0, n_samples, step))
    return Genotypes.from_bed(np.hstack([pack_bed(codes.T) for codes in blocks]), n_snps, n_samples)
