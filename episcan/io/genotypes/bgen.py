"""BGEN files, with the Oxford .sample file that describes their samples."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from episcan.data.dataset import Origin, Samples
from episcan.data.genotypes import Dosages
from episcan.errors import DataError
from episcan.io.delimited import read_delimited
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.packer import RowPacker, Site, decoding
from episcan.io.genotypes.probabilities import expected_copies
from episcan.io.genotypes.sample_info import plink_sex
from episcan.io.text import decode, require_files
from episcan.wording import option

_KIND = "a BGEN file"
_ID, _BINARY, _CONTINUOUS = "0", "B", "P"
_COLUMN_TYPES = {_ID, "D", "C", _BINARY, _CONTINUOUS}


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    """Decode every variant. Its first allele is taken for the reference."""
    path, sample_file = files
    require_files(path)
    with decoding(path, _KIND), _reader(path) as reader:
        header = reader.header
        packer = RowPacker(path, header.nsamples, header.nvariants)
        ids = np.array(
            [decode(name.encode(), path) for name in reader.samples] if header.has_sample_ids else [], object
        )
        if Path(sample_file).exists():
            samples, origin, phenotypes = _read_samples(sample_file)
            _check_samples(path, sample_file, header.nsamples, ids.tolist(), samples.ids.tolist())
        elif len(ids):
            samples, origin, phenotypes = replace(Samples.anonymous(len(ids)), ids=ids), Origin(), []
        else:
            raise DataError(f"{path} has no sample IDs. Put {sample_file} beside it, or give {option('sample')}.")
        for variant in reader:
            name = next((name for name in (variant.rsid, variant.varid) if name not in ("", ".")), ".")
            if len(alleles := variant.alleles) < 2:
                packer.add(Site(variant.chrom, name, variant.pos, [*alleles, "."]), None)
                continue
            packer.add(Site(variant.chrom, name, variant.pos, alleles), None, dosages=_dosages(variant))
            if (ploidy := variant.ploidy).max() > 2:
                packer.tally["polyploid"] += int(np.count_nonzero(ploidy > 2))
        if packer.n_sites != header.nvariants:
            raise ValueError(f"its header lists {header.nvariants:,} variants, and it has {packer.n_sites:,}")
    return replace(
        packer.finish(samples, origin, partial(_read_dosages, str(Path(path).resolve()))),
        name=sample_file if origin.checksums else path,
        phenotype_column=phenotypes[0] if len(phenotypes) == 1 else None,
        unhashed=[path],
    )


def _reader(path: str) -> Any:
    from bgen import BgenReader

    # The library logs to the root logger, which would then get a handler that repeats every message of ours.
    logging.root.addHandler(silence := logging.NullHandler())
    try:
        return BgenReader(path, delay_parsing=True)
    finally:
        logging.root.removeHandler(silence)


def _dosages(variant: Any) -> Dosages:
    n_alleles, ploidy = len(variant.alleles), variant.ploidy
    if n_alleles == 2 and ploidy.min() == 2 == ploidy.max() and not variant.is_phased:  # for speed
        return variant.alt_dosage[None]
    return expected_copies(variant.probabilities, ploidy, n_alleles, variant.is_phased)


def _read_dosages(path: str, sites: list[int]) -> list[Dosages | None]:
    wanted = set(sites)
    with decoding(path, _KIND), _reader(path) as reader:
        variants = (variant for at, variant in zip(range(sites[-1] + 1), reader, strict=False) if at in wanted)
        return [_dosages(variant) if len(variant.alleles) > 1 else None for variant in variants]


def _read_samples(path: str) -> tuple[Samples, Origin, list[str]]:
    """The samples of a .sample file, and the names of the columns that it marks as phenotypes."""
    table = read_delimited(path)
    types = table.cells[0].tolist() if len(table) else []
    if types[:1] != [_ID] or not _COLUMN_TYPES.issuperset(types):
        raise DataError(f"{path} lacks the second line of a .sample file, with a type for each column, as in 0 0 0 D.")
    columns = dict(zip(table.header, table.cells[1:].T, strict=True))
    ids = columns.pop(table.header[0])
    families = np.full(len(ids), "", object)
    if types[1:2] == [_ID] and table.header[1].lower() != "missing":
        families, ids = ids, columns.pop(table.header[1])
    columns.pop("missing", None)
    columns = {name: plink_sex(cells) if name.lower() == "sex" else cells for name, cells in columns.items()}
    phenotypes = [name for name, kind in zip(table.header, types, strict=True) if kind in (_BINARY, _CONTINUOUS)]
    return Samples(families, ids, columns), Origin(table.checksums), phenotypes


def _check_samples(path: str, sample_file: str, n_samples: int, own: list[str], listed: list[str]) -> None:
    if len(listed) != n_samples:
        raise DataError(
            f"{path} has {n_samples:,} samples, and {sample_file} lists {len(listed):,}. Give the .sample file that "
            f"was written with it, and leave samples out with {option('remove')}."
        )
    if own != listed and set(own) == set(listed):
        raise DataError(f"{sample_file} lists the samples of {path} in another order. Restore its order.")
