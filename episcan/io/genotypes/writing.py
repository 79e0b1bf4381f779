"""Writing genotypes as a PLINK fileset or as CSV."""

import csv
import io
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Samples
from episcan.data.snps import Snps, distinguish
from episcan.data.table import Texts
from episcan.io.output import escape_name
from episcan.kernels.packing import Words
from episcan.kernels.sampling import spell_calls

Phenotypes = NDArray[np.int8] | NDArray[np.float64]
"""A status or a measurement for each sample. Measurements are written in full, so they are read back exactly."""

_BLANKS = re.compile(r"\s")
_MISSING_SYMBOL = b"?"
_SYMBOLS = np.array(list(b"2" + _MISSING_SYMBOL + b"10"), np.uint8)


def _fields(texts: Texts, unknown: str) -> list[str]:
    """Texts that PLINK takes as one field each."""
    fields = [text or unknown for text in texts.tolist()]
    return [_BLANKS.sub("_", field) for field in fields] if _BLANKS.search("".join(fields)) else fields


def _sample_ids(samples: Samples) -> Texts:
    return np.array([name or f"sample{at}" for at, name in enumerate(samples.ids.tolist(), 1)], object)


def bim_lines(snps: Snps) -> bytes:
    """Lines of a .bim file. The counted allele is A1; where alleles have no names, they are B and A."""
    unnamed = (snps.counted_alleles == "") & (snps.other_alleles == "")
    counted = _fields(np.where(unnamed, "B", snps.counted_alleles), "0")
    other = _fields(np.where(unnamed, "A", snps.other_alleles), "0")
    positions = np.maximum(snps.positions, 0).tolist()
    rows = zip(_fields(snps.chromosomes, "0"), _fields(snps.ids, "."), positions, counted, other, strict=True)
    return "".join([f"{on}\t{name}\t0\t{at}\t{a1}\t{a2}\n" for on, name, at, a1, a2 in rows]).encode()


def plink_ids(samples: Samples) -> tuple[list[str], list[str]]:
    """The FID and the IID of each sample."""
    ids = _sample_ids(samples)
    return _fields(np.where(samples.family_ids == "", ids, samples.family_ids), "0"), _fields(ids, "0")


def fam_lines(samples: Samples, phenotypes: Phenotypes) -> bytes:
    families, ids = plink_ids(samples)
    sexes = [sex if sex in ("1", "2") else "0" for sex in samples.columns.get("sex", [""] * len(ids))]
    # PLINK writes 1 for a control and 2 for a case.
    coded = phenotypes if phenotypes.dtype.kind == "f" else phenotypes + 1
    rows = zip(families, ids, sexes, coded.tolist(), strict=True)
    return "".join([f"{family} {name} 0 0 {sex} {trait}\n" for family, name, sex, trait in rows]).encode()


def _csv_lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(escape_name, row) for row in rows)
    return text.getvalue().encode()


def csv_header(snps: Snps, phenotype: str) -> bytes:
    return _csv_lines([["id", *distinguish(["id", phenotype, *snps.ids.tolist()])[2:], phenotype]])


def csv_ids(samples: Samples) -> list[bytes]:
    """A unique cell for each sample, with the family's ID in front where the sample's own is not enough."""
    ids = _sample_ids(samples).tolist()
    if len(set(ids)) < len(ids):
        ids = distinguish([f"{family}_{name}" for family, name in zip(samples.family_ids, ids, strict=True)])
    return _csv_lines([name] for name in ids).splitlines()


def csv_rows(calls: Words, ids: list[bytes], phenotypes: Phenotypes) -> bytes:
    """A line of allele counts for each sample, from all the SNPs' .bed words for those samples."""
    cells = np.full((len(ids), 2 * len(calls)), ord(","), np.uint8)
    spell_calls(calls, _SYMBOLS, cells)
    rows = zip(ids, cells, phenotypes.tolist(), strict=True)
    return b"".join(b"%b,%b%a\n" % (name, row.tobytes().replace(_MISSING_SYMBOL, b"NA"), y) for name, row, y in rows)
