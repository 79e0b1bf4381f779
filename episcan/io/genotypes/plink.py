"""PLINK 1 binary filesets."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from episcan.data.dataset import Dataset, Origin
from episcan.data.genotypes import BED_MAGIC, MISSING, BedFile, Genotypes, pack_bed
from episcan.data.snps import Snps
from episcan.errors import DataError
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.plink_columns import BIM, read_columns
from episcan.io.genotypes.sample_info import FAM_PHENOTYPE, read_fam
from episcan.io.text import reading, require_files
from episcan.wording import option

_SAMPLE_MAJOR_MAGIC = b"\x6c\x1b\x00"


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    """A fileset as it stands. An ordinary .bed stays on disk."""
    bed, bim, fam = files
    with reading(bed), Path(bed).open("rb") as stream:
        magic, size = stream.read(len(BED_MAGIC)), Path(bed).stat().st_size
    _check_magic(bed, magic)
    require_files(*files)
    samples, fam_checksum = read_fam(fam)
    (chromosomes, names, positions, counted, other), bim_checksum = read_columns(bim, BIM)
    n_snps, n_samples = len(names), len(samples.ids)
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
    snps = Snps.from_map(names, chromosomes, positions, counted, other)
    dataset = Dataset.unphenotyped(genotypes, snps, samples, Origin(bim_checksum | fam_checksum))
    return GenotypeFile(dataset, fam, has_plink_codes=True, phenotype_column=FAM_PHENOTYPE, unhashed=[bed])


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
