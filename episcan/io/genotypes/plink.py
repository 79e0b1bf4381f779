"""PLINK 1 binary filesets."""

import io
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import UNKNOWN, Dataset, Origin, Samples, Snps, Texts, check_sample_count
from episcan.data.genotypes import BED_MAGIC, Genotypes, pack_bed
from episcan.errors import DataError
from episcan.io.cells import as_number, is_missing, tidy
from episcan.io.layout import SPACES, split_line
from episcan.io.text import decode, open_source, reading
from episcan.wording import option, quoted

FAM_PHENOTYPE = "phenotype"
"""The name under which the sixth column of a .fam stands among the sample columns."""

_SAMPLE_MAJOR_MAGIC = b"\x6c\x1b\x00"
_BIM = {"chromosome": "O", "ID": "O", "cM": "U1", "position": "f8", "allele 1": "O", "allele 2": "O"}
_FAM = {"FID": "O", "IID": "O", "father": "U1", "mother": "U1", "sex": "O", "phenotype": "O"}
_LARGEST_POSITION = 2.0**53


def read_plink(bed: str, bim: str, fam: str) -> Dataset:
    """A fileset as it stands, with every status UNKNOWN. An ordinary .bed stays on disk."""
    with reading(bed), Path(bed).open("rb") as stream:
        magic, size = stream.read(len(BED_MAGIC)), Path(bed).stat().st_size
    _check_magic(bed, magic)
    for file in (bim, fam):
        if not Path(file).exists():
            raise DataError(f"{file} is missing. Put the .bed, .bim and .fam of a PLINK fileset side by side.")
    people, fam_checksum = _read_columns(fam, _FAM)
    if people["IID"][0] == "IID":
        raise DataError(f"{fam}, line 1: a .fam has no header. Delete that line.")
    markers, bim_checksum = _read_columns(bim, _BIM)
    n_snps, n_samples = len(markers), len(people)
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
    source = Path(bed).resolve() if magic == BED_MAGIC else _transpose(bed, n_snps, n_samples)
    snps = Snps.from_map(
        markers["ID"], markers["chromosome"], markers["position"], markers["allele 1"], markers["allele 2"]
    )
    columns = {"sex": plink_sex(people["sex"]), FAM_PHENOTYPE: people["phenotype"].copy()}
    return Dataset.unphenotyped(
        Genotypes.from_bed(source, n_snps, n_samples),
        snps,
        Samples(people["FID"].copy(), people["IID"].copy(), columns),
        Origin(bim_checksum | fam_checksum),
    )


def parse_position(cell: str) -> float:
    """A base-pair position; UNKNOWN if it is missing, and NaN if it is neither."""
    number = UNKNOWN if is_missing(cell) else None if "," in cell else as_number(cell)
    return number if number is not None and _are_positions(number) else math.nan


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


def _read_columns(path: str, types: dict[str, str]) -> tuple[NDArray[Any], dict[str, str]]:
    with open_source(path) as source:
        content = source.read().rstrip()
    n_lines = content.count(b"\n") + 1
    if types is _FAM:
        check_sample_count(n_lines, path)
    rows = _read_quickly(content, types, n_lines) if content else None
    return _read_by_line(path, decode(content), types) if rows is None else rows, source.checksums


def _read_quickly(content: bytes, types: dict[str, str], n_lines: int) -> NDArray[Any] | None:
    """The rows of a regular file; None if it needs reading line by line."""
    if not content.isascii() or (b" " in content and content.count(b"\t") >= 5 * n_lines):
        return None
    # Shared strings keep a long .bim small.
    extras: dict[str, Any] = {"usecols": range(len(types))} if types is _FAM else {"converters": {0: sys.intern}}
    try:
        rows = np.loadtxt(
            io.BytesIO(content), list(types.items()), comments=None, quotechar='"', ndmin=1, encoding="ascii", **extras
        )
    except ValueError:
        return None
    return rows if len(rows) == n_lines and (types is _FAM or _are_positions(rows["position"]).all()) else None


def _are_positions(numbers: Any) -> Any:
    return (np.abs(numbers) < _LARGEST_POSITION) & (np.floor(numbers) == numbers)


def _read_by_line(path: str, text: str, types: dict[str, str]) -> NDArray[Any]:
    rows = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        cells: list[Any] = split_line(line.strip(), "\t")
        if len(cells) < len(types) or not all(cells[: len(types)]):
            cells = split_line(line.strip(), SPACES)
        if not any(cells):
            continue
        if len(cells) < len(types) or (len(cells) > len(types) and types is not _FAM):
            raise DataError(
                f"{path}, line {number}: {len(cells)} columns where PLINK has {len(types)} ({', '.join(types)}). "
                "Correct the line, with tabs or spaces between the columns."
            )
        if "position" in types:
            if math.isnan(position := parse_position(cells[3])):
                raise DataError(
                    f"{path}, line {number}: the position {quoted(cells[3])} is not a base-pair number. "
                    "Write 0 if it is unknown; a .bim has no header."
                )
            cells[3] = position
        rows.append(tuple(cells[: len(types)]))
    if not rows:
        raise DataError(f"{path} is empty. Write the fileset again with `plink --make-bed`.")
    return np.array(rows, list(types.items()))


def _has_calls_in_padding(bed: str, n_rows: int, row_size: int) -> bool:
    """A .fam that is up to three lines short can fit the size of its .bed, but the bits after its end then vary."""
    if row_size % 4 == 0:
        return False
    with reading(bed):
        ends = np.memmap(bed, np.uint8, "r", len(BED_MAGIC)).reshape(n_rows, -1)[:, -1]
        # A few rows from all over the file, since the first may be monomorphic.
        return len(set((ends[:: n_rows // 100 + 1] >> 2 * (row_size % 4)).tolist())) > 1


def _transpose(bed: str, n_snps: int, n_samples: int) -> NDArray[np.uint8]:
    """The SNP-major rows of a sample-major .bed."""
    by_sample = Genotypes.from_bed(Path(bed), n_samples, n_snps)
    rows = np.empty((n_snps, -(-n_samples // 4)), np.uint8)
    step = 4 * max(1, (1 << 21) // n_snps)
    for start in range(0, n_samples, step):
        rows[:, start // 4 : (start + step) // 4] = pack_bed(by_sample.codes(slice(start, start + step)).T)
    return rows
