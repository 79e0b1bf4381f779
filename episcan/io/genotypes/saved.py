"""A saved study: genotypes as they were decoded, before any phenotype or filter, in a file that stays on disk.

The file is a bundle that describes the SNPs and samples, then the .bed rows, and last the bundle's size and the rows'
CRC-32.
"""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from episcan.data.dataset import Dataset, Origin, Samples
from episcan.data.genotypes import BedFile, Genotypes
from episcan.data.snps import Snps
from episcan.errors import DataError
from episcan.io.bundle import bundle_chunks, parse_bundle
from episcan.io.files import FilePath, whole_file
from episcan.io.genotypes.formats import GenotypeFile, HalfCalls
from episcan.io.text import reading

KIND, VERSION = "study", 1

_END = struct.Struct("<QI")
_SETTINGS = ("name", "has_plink_codes", "phenotype_column", "phenotype_file", "is_table")
_CHUNK = 1 << 22


def save_study(file: GenotypeFile, checksums: dict[str, str], path: FilePath) -> None:
    """Write `file`, whole or not at all, with the `checksums` of the files that it was read from."""
    genotypes, snps, samples = file.dataset.genotypes, file.dataset.snps, file.dataset.samples
    notes = list(file.dataset.origin.notes)
    if genotypes.read_dosages:
        notes.append("A saved study has hard calls only. For a refit on dosages, give follow-up the original files.")
    header = {name: getattr(file, name) for name in _SETTINGS}
    header["phenotype_file"] = file.phenotype_file and str(Path(file.phenotype_file).resolve())
    header |= {"notes": notes, "checksums": checksums, "columns": list(samples.columns)}
    arrays = vars(snps) | {"family_ids": samples.family_ids, "sample_ids": samples.ids}
    arrays |= {f"column {at}": cells for at, cells in enumerate(samples.columns.values())}
    if file.half_calls:
        arrays |= {"half_call_snps": file.half_calls.snps, "half_calls": file.half_calls.packed}
    with whole_file(path) as out:
        start, checksum = sum(map(out.write, bundle_chunks(KIND, VERSION, header, arrays))), 0
        for block in genotypes.blocks():
            rows = genotypes.source.read(genotypes.rows[block]).data
            checksum = zlib.crc32(rows, checksum)
            out.write(rows)
        out.write(_END.pack(start, checksum))


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    (path,) = files
    with reading(path), Path(path).open("rb") as stream:
        end = Path(path).stat().st_size - _END.size
        stream.seek(end)
        start, recorded = _END.unpack(stream.read())
        stream.seek(0)
        # In a file that is cut short, only the version can be trusted.
        header, arrays = parse_bundle(stream.read(start if start <= end else 64), path, KIND, VERSION)
        checksum = 0
        for at in range(start, end, _CHUNK):
            checksum = zlib.crc32(stream.read(min(_CHUNK, end - at)), checksum)
    if checksum != recorded:
        raise DataError(f"{path} is cut short or damaged. Copy it or save it again.")
    snps = Snps(*(arrays[column.name] for column in fields(Snps)))
    columns = {name: arrays[f"column {at}"] for at, name in enumerate(header["columns"])}
    samples = Samples(arrays["family_ids"], arrays["sample_ids"], columns)
    genotypes = Genotypes.of(BedFile(Path(path).resolve(), len(snps.ids), len(samples.ids), start))
    return GenotypeFile(
        Dataset.unphenotyped(genotypes, snps, samples, Origin(header["checksums"], tuple(header["notes"]))),
        **{name: header[name] for name in _SETTINGS},
        unhashed=[path],
        half_calls=HalfCalls(arrays["half_call_snps"], arrays["half_calls"]) if "half_calls" in arrays else None,
    )
