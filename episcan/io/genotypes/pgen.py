"""PLINK 2 filesets."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Origin
from episcan.data.genotypes import Dosages
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.packer import RowPacker, decoding
from episcan.io.genotypes.pvar import read_pvar
from episcan.io.genotypes.sample_info import read_psam
from episcan.io.text import require_files

_CALLS_AT_ONCE = 1 << 19


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    """Decode every variant. The calls are those that the file holds, which PLINK made from any dosages."""
    pgen, pvar, psam = files
    require_files(*files)
    (samples, psam_checksum, phenotypes), (sites, pvar_checksum) = read_psam(psam), read_pvar(pvar)
    packer = RowPacker(pgen, len(samples.ids), len(sites))
    n_alleles, step = (
        np.array([len(site.alleles) for site in sites], np.intp),
        max(1, _CALLS_AT_ONCE // packer.n_samples),
    )
    offsets, several = np.append(0, np.cumsum(n_alleles)), np.flatnonzero(n_alleles > 2)
    # Runs of biallelic variants are read together, and every other variant alone.
    cuts = np.unique(np.concatenate([np.arange(0, len(sites), step), several, several + 1, [len(sites)]]))
    with decoding(pgen, f"the .pgen of {pvar} and {psam}"), _reader(pgen, packer.n_samples, offsets) as reader:
        may_have_dosages = _may_have_dosages(pgen)
        for start, stop in pairwise(cuts.tolist()):
            # The library's -9 for a missing call has the two low bits of our code for one.
            codes = np.zeros((max(stop - start, n_alleles[start] - 1), 4 * packer.width), np.int8)
            if n_alleles[start] > 2:
                for allele, row in enumerate(codes, 1):
                    reader.read(start, row, allele)
            else:
                reader.read_range(start, stop, codes)
                if may_have_dosages:
                    dosages = _dosages(reader, start, stop)
                    is_uncertain = (codes[:, : packer.n_samples] < 0) & (dosages >= 0)
                    packer.tally["uncertain"] += int(np.count_nonzero(is_uncertain))
                    packer.tally["fractional"] += int(np.count_nonzero(dosages != np.rint(dosages)))
            packer.add_codes(sites[start:stop], codes.view(np.uint8))
    read_again = partial(_read_dosages, str(Path(pgen).resolve()), packer.n_samples, offsets)
    return replace(
        packer.finish(samples, Origin(pvar_checksum | psam_checksum), read_again),
        name=psam,
        has_plink_codes=True,
        phenotype_column=phenotypes[0] if phenotypes else None,
        unhashed=[pgen],
    )


def _reader(path: str, n_samples: int, offsets: NDArray[np.intp]) -> Any:
    import pgenlib

    return pgenlib.PgenReader(
        os.fsencode(path), n_samples, len(offsets) - 1, allele_idx_offsets=offsets.astype(np.uintp)
    )


def _may_have_dosages(path: str) -> bool:
    """False for the storage modes of plain calls, and where a record's type has only the four bits that those need."""
    with Path(path).open("rb") as file:
        header = file.read(12)
    return header[2] > 2 and not (header[2] == 0x10 and header[11] & 15 not in range(4, 8))


def _dosages(reader: Any, start: int, stop: int) -> Dosages:
    """Dosages [variant, sample], with -9 for missing ones."""
    dosages = np.empty((stop - start, reader.get_raw_sample_ct()), np.float32)
    reader.read_dosages_range(start, stop, dosages)
    return dosages


def _read_dosages(path: str, n_samples: int, offsets: NDArray[np.intp], sites: list[int]) -> list[Dosages | None]:
    """PLINK 2 keeps dosages for biallelic variants only."""
    with decoding(path, "a .pgen file"), _reader(path, n_samples, offsets) as reader:
        found = [_dosages(reader, at, at + 1) if offsets[at + 1] - offsets[at] == 2 else None for at in sites]
    return [None if dosages is None else np.where(dosages < 0, np.float32(np.nan), dosages) for dosages in found]
