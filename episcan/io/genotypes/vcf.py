"""VCF and BCF files, which htslib parses."""

import contextlib
import ctypes
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xopen import xopen

from episcan.data.chromosomes import chromosome_key
from episcan.data.dataset import Origin, Samples
from episcan.data.genotypes import Dosages
from episcan.data.sex import FEMALE, MALE
from episcan.errors import DataError
from episcan.io.files import is_stream
from episcan.io.genotypes.formats import GenotypeFile
from episcan.io.genotypes.packer import RowPacker, Site, decoding, stated_position
from episcan.io.genotypes.probabilities import expected_copies
from episcan.io.text import InputStream, open_input
from episcan.kernels.calls import NO_ALLELE

VCF_START = re.compile(rb"##fileformat=VCF|#CHROM\tPOS\tID\tREF|BCF[\x02\x04]")

_GZIP_START, _BGZF_MARK = b"\x1f\x8b", b"BC"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_LOG_ERRORS_ONLY = 1
_CHUNK = 1 << 22


def read_genotypes(files: list[str], not_snps: Sequence[str], phenotype: str | None) -> GenotypeFile:
    with open_input(files[0]) as source:
        return read_vcf(source, files[0])


def read_vcf(source: InputStream, path: str) -> GenotypeFile:
    """Decode every site. A sample's dosage (DS, or else GP) goes before its call (GT)."""
    if not source.start.startswith((b"##fileformat=VCF", b"BCF")):
        raise DataError(f"{source.name} does not start with ##fileformat=VCF, as a VCF file must. Restore its header.")
    latest: list[Site] = []

    def where() -> str:
        return "".join(f", after the site at {site.chromosome}:{site.position}" for site in latest)

    with _opened(source, path) as file, decoding(source.name, "valid VCF or BCF", where):
        reader = _reader(file)
        ids = np.array(reader.samples, object)
        packer, ploidy_on_x = RowPacker(source.name, len(ids)), np.zeros(len(ids), np.int64)
        for record in reader:
            alleles = [record.REF, *(record.ALT or ".")]
            site = Site(record.CHROM, record.ID or ".", stated_position(record.POS), alleles)
            if not record.FORMAT:
                raise ValueError("a line ends before its genotypes")
            calls, ploidy = _calls(record)
            packer.add(site, calls, ploidy, _dosages(record, calls, ploidy))
            if not latest or latest[0].chromosome != site.chromosome:
                is_x = chromosome_key(site.chromosome) == "X"
            if is_x and calls is not None and ploidy > 1:
                ploidy_on_x += _ploidy_votes(calls)
            latest[:] = [site]
        reader.close()
    samples, origin = replace(Samples.anonymous(len(ids)), ids=ids), Origin()
    if (ploidy_on_x < 0).any():
        sexes = np.select([ploidy_on_x < 0, ploidy_on_x > 0], [str(MALE), str(FEMALE)], "").astype(object)
        samples = replace(samples, columns={"sex": sexes})
        origin = Origin(notes=(f"{source.name}: samples that are haploid on X are male, unless a sex is given.",))
    if path == "-" or is_stream(path):
        return packer.finish(samples, Origin(source.checksums) + origin)
    return replace(packer.finish(samples, origin, partial(_read_dosages, str(Path(path).resolve()))), unhashed=[path])


def _reader(file: str | int) -> Any:
    import cyvcf2

    # htslib warns of every contig and tag that the header leaves out. Its errors name the fault, so they stay.
    ctypes.CDLL(cyvcf2.cyvcf2.__file__).hts_set_log_level(_LOG_ERRORS_ONLY)
    return cyvcf2.VCF(file)


@contextlib.contextmanager
def _opened(source: InputStream, path: str) -> Iterator[str | int]:
    """The file as htslib can read it: in place if it is plain or gzip, and otherwise through a temporary copy."""
    is_text = not source.start.startswith(b"BCF")
    if path != "-" and not is_stream(path) and not source.has_byte_order_mark:
        with Path(path).open("rb") as file:
            start = file.read(14)
            file.seek(max(file.seek(0, os.SEEK_END) - len(_BGZF_END), 0))
            end = file.read()
        if start.startswith(_GZIP_START) and start.endswith(_BGZF_MARK) and end != _BGZF_END:
            raise DataError(f"{source.name} is cut short: it lacks the block that ends a bgzip file. Copy it again.")
        if is_text and source.start.startswith(start):
            _require_line_end(source.name, end)
        if start.startswith(_GZIP_START) or source.start.startswith(start):
            yield str(Path(path).resolve())
            return

    def chunks() -> Iterator[bytes]:
        last = b""
        for last in iter(partial(source.read_binary, _CHUNK), b""):
            yield last
        if is_text:
            _require_line_end(source.name, last)

    with _temporary_copy(source.name, chunks()) as descriptor:
        yield descriptor


def _require_line_end(name: str, end: bytes) -> None:
    if not end.endswith(b"\n"):
        raise DataError(f"{name} may be cut short: its last line has no line end. Copy it again, or end that line.")


@contextlib.contextmanager
def _temporary_copy(name: str, chunks: Iterable[bytes]) -> Iterator[int]:
    """A descriptor, for htslib to read and close, of a nameless file with these contents."""
    with tempfile.TemporaryFile() as copy:
        with xopen(copy, "wb", compresslevel=1, threads=0, format="gz") as packed:
            for chunk in chunks:
                try:
                    packed.write(chunk)
                except OSError as error:
                    raise DataError(f"Cannot hold {name} in TMPDIR: {error.strerror}. Choose another folder.") from None
        copy.seek(0)
        yield os.dup(copy.fileno())


def _calls(record: Any) -> tuple[NDArray[np.int16] | None, int]:
    """The alleles [sample, place] and the highest ploidy. The array's last column, the phase, is not used."""
    if "GT" not in record.FORMAT:
        return None, 2
    genotype = record.genotype
    return genotype.array(NO_ALLELE), genotype.ploidy


def _ploidy_votes(calls: NDArray[np.int16]) -> NDArray[np.int8]:
    """For each sample, 1 if it has two alleles, -1 if it has one, and otherwise 0."""
    return np.array([0, -1, 1], np.int8)[(calls[:, 0] >= 0).view(np.int8) + (calls[:, 1] >= 0)]


def _dosages(record: Any, calls: NDArray[np.int16] | None, ploidy: int) -> Dosages | None:
    """A record's dosages [alternative allele, sample], on a scale from 0 to 2 for haploid samples too."""
    if not record.ALT or (field := next(filter(record.FORMAT.__contains__, ("DS", "GP")), None)) is None:
        return None
    values, n_alleles = record.format(field), len(record.ALT) + 1
    if values is None or values.dtype.kind != "f":
        raise ValueError(f"the header does not declare {field} with Type=Float")
    if calls is None:
        is_haploid = np.isnan(values[:, n_alleles:]).all(1) & (field == "GP")
        ploidies = np.where(is_haploid, 1, 2)
    else:
        ploidies = (calls[:, :ploidy] != NO_ALLELE).sum(1)
        # A lone "." says nothing of the ploidy.
        ploidies[(ploidies == 1) & (calls[:, 0] < 0)] = 2
    if field == "DS":
        if values.shape[1] != n_alleles - 1:
            return None
        scale = np.array([np.nan, 2, 1, np.nan], np.float32)[np.minimum(ploidies, 3)]
        # Some programs write a haploid dosage from 0 to 1, and others from 0 to 2.
        if (values[ploidies == 1] > 1.001).any():
            scale[ploidies == 1] = 1
        return np.ascontiguousarray(values.T * scale)
    # Before VCF 4.3, GP could be on the Phred scale.
    if (values > 1).any() or ((ploidies == 2).any() and values.shape[1] < n_alleles * (n_alleles + 1) // 2):
        return None
    total = np.nansum(values, 1, keepdims=True)
    return expected_copies(values / np.where(total > 0, total, np.nan), ploidies, n_alleles)


def _read_dosages(path: str, sites: list[int]) -> list[Dosages | None]:
    """The dosages of a few sites. Of a text file, only their lines are parsed."""
    wanted = set(sites)
    with open_input(path) as source, contextlib.ExitStack() as stack, decoding(path, "valid VCF or BCF"):
        if source.start.startswith(b"BCF"):
            reader = _reader(stack.enter_context(_opened(source, path)))
            records = (record for at, record in zip(range(sites[-1] + 1), reader, strict=False) if at in wanted)
        else:
            lines, numbers = stack.enter_context(xopen(path, "rb", threads=0)), count()
            first = next(lines).removeprefix(b"\xef\xbb\xbf")
            chosen = (line for line in lines if line.startswith(b"#") or next(numbers) in wanted)
            records = reader = _reader(stack.enter_context(_temporary_copy(path, chain([first], chosen))))
        with contextlib.closing(reader):
            return [_dosages(record, *_calls(record)) for record in records]
