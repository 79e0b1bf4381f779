"""PLINK 1 binary filesets."""

import io
import math
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.dataset import UNKNOWN, Dataset, Origin, Samples, Snps, Texts, check_sample_count
from episcan.errors import DataError
from episcan.genotypes import BED_MAGIC, Genotypes, pack_bed
from episcan.io.cells import as_number, is_missing, quoted, tidy
from episcan.io.layout import SPACES, split_line
from episcan.io.provenance import file_checksum
from episcan.io.source import read_text, reading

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
    people, fam_checksum = _read_columns(fam, _FAM, extra_columns=True)
    check_sample_count(len(people), fam)
    markers, bim_checksum = _read_columns(bim, _BIM, extra_columns=False)
    n_snps, n_samples = len(markers), len(people)
    n_rows, row_size = (n_snps, n_samples) if magic == BED_MAGIC else (n_samples, n_snps)
    if size != (expected := len(BED_MAGIC) + n_rows * -(-row_size // 4)):
        raise DataError(
            f"{bed} has {size} bytes, but the {n_snps:,} SNPs of {bim} and the {n_samples:,} samples of {fam} need "
            f"{expected}. One of the files is cut short or from another fileset: copy all three again."
        )
    source = Path(bed).resolve() if magic == BED_MAGIC else _transpose(bed, n_snps, n_samples)
    snps = Snps.from_map(
        markers["ID"], markers["chromosome"], markers["position"], markers["allele 1"], markers["allele 2"]
    )
    columns = {"sex": plink_sex(people["sex"]), FAM_PHENOTYPE: people["phenotype"].copy()}
    return Dataset(
        Genotypes.from_bed(source, n_snps, n_samples),
        snps,
        Samples(people["FID"].copy(), people["IID"].copy(), columns),
        np.full(n_samples, UNKNOWN, np.int8),
        Origin(bim_checksum | fam_checksum),
    )


def parse_position(cell: str) -> float:
    """A base-pair position; UNKNOWN if it is missing, and NaN if it is neither."""
    number = UNKNOWN if is_missing(cell) else None if "," in cell else as_number(cell)
    return number if number is not None and abs(number) < _LARGEST_POSITION else math.nan


def plink_sex(codes: Texts) -> Texts:
    """PLINK's sex column, in which 0 means unknown."""
    return np.where(codes == "0", "", tidy(codes))


def start_checksum(path: str) -> Callable[[], dict[str, str]]:
    """Hash a file on another thread; the function returned waits for its checksum."""
    outcome: list[str | OSError] = []

    def work() -> None:
        try:
            outcome.append(file_checksum(path))
        except OSError as error:
            outcome.append(error)

    def wait() -> dict[str, str]:
        thread.join()
        with reading(path):
            if isinstance(outcome[0], OSError):
                raise outcome[0]
            return {path: outcome[0]}

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return wait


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


def _read_columns(path: str, types: dict[str, str], *, extra_columns: bool) -> tuple[NDArray[Any], dict[str, str]]:
    text, checksum = read_text(path)
    if not text or text.isspace():
        raise DataError(f"{path} is empty. Write the fileset again with `plink --make-bed`.")
    try:
        with warnings.catch_warnings(action="ignore"):
            rows = np.loadtxt(
                io.BytesIO(text.encode()),
                list(types.items()),
                comments=None,
                usecols=range(len(types)) if extra_columns else None,
                ndmin=1,
                encoding="utf-8",
            )
        # Quotes, and names with spaces between tabs, take the slower way.
        first = text[: text.find("\n")]
        if '"' not in text and not (first.count("\t") >= 5 and " " in text):
            positions = rows["position"] if "position" in types else np.zeros(1)
            if (np.abs(positions) < _LARGEST_POSITION).all():
                return rows, checksum
    except ValueError:
        pass
    return _read_by_line(path, text, types, extra_columns), checksum


def _read_by_line(path: str, text: str, types: dict[str, str], extra_columns: bool) -> NDArray[Any]:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        cells: list[Any] = split_line(line.strip(), "\t")
        if len(cells) < len(types) or not all(cells[: len(types)]):
            cells = split_line(line, SPACES)
        if not any(cells):
            continue
        if len(cells) < len(types) or (len(cells) > len(types) and not extra_columns):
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


def _transpose(bed: str, n_snps: int, n_samples: int) -> NDArray[np.uint8]:
    """The SNP-major rows of a sample-major .bed."""
    by_sample = Genotypes.from_bed(Path(bed), n_samples, n_snps)
    rows = np.empty((n_snps, -(-n_samples // 4)), np.uint8)
    step = 4 * max(1, (1 << 21) // n_snps)
    for start in range(0, n_samples, step):
        rows[:, start // 4 : (start + step) // 4] = pack_bed(by_sample.codes(slice(start, start + step)).T)
    return rows
