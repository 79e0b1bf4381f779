"""Opens a VCF or BCF file for htslib, once the faults that it overlooks or crashes on have been ruled out."""

import contextlib
import ctypes
import os
import tempfile
from collections import deque
from collections.abc import Container, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from xopen import xopen

from episcan.errors import DataError
from episcan.io.files import is_stream
from episcan.io.genotypes.packer import decoding
from episcan.io.text import InputStream, open_input
from episcan.wording import counted

KIND = "valid VCF or BCF"

_GZIP_START, _BGZF_MARK = b"\x1f\x8b", b"BC"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_LOG_ERRORS_ONLY = 1
_CHUNK = 1 << 22


@contextlib.contextmanager
def open_vcf(source: InputStream, path: str) -> Iterator[Any]:
    """A `cyvcf2.VCF`. The file is first read to its end, which takes a fraction of the time of decoding it."""
    if not source.start.startswith((b"##fileformat=VCF", b"BCF")):
        raise DataError(f"{source.name} does not start with ##fileformat=VCF, as a VCF file must. Restore its header.")
    text = _Text()
    content = iter(partial(source.read_binary, _CHUNK), b"") if is_binary(source) else text.lines(source)
    with contextlib.ExitStack() as stack:
        if is_in_place := _can_be_read_in_place(source, path):
            deque(content, maxlen=0)
            if not text.is_tidy:
                content, is_in_place = text.lines(stack.enter_context(open_input(path))), False
        file = str(Path(path).resolve()) if is_in_place else stack.enter_context(_temporary_copy(source.name, content))
        yield stack.enter_context(_reader(source.name, file, text.contigs))


@contextlib.contextmanager
def open_sites(source: InputStream, sites: Container[int]) -> Iterator[Any]:
    """A `cyvcf2.VCF` of only some sites of a text file, by their numbers."""
    with _temporary_copy(source.name, _Text().lines(source, sites)) as file, _reader(source.name, file) as reader:
        yield reader


def is_binary(source: InputStream) -> bool:
    return source.start.startswith(b"BCF")


class _Text:
    """What a pass over a text VCF has found."""

    def __init__(self) -> None:
        self.contigs: dict[bytes, None] = {}
        self.is_tidy = True
        """Whether there are no blank lines, late comments or trailing spaces."""

    def lines(self, source: InputStream, sites: Container[int] | None = None) -> Iterator[bytes]:
        """The tidied header and the lines of `sites`, or of all. Their widths are checked, as htslib allows surplus."""
        n_tabs = n_sites = 0
        for number, line in enumerate(source.binary_lines(), 1):
            if not line.endswith(b"\n"):
                raise DataError(
                    f"{source.name} may be cut short: line {number:,} does not end with a line feed, as every line of "
                    "a VCF must. Copy it again, or end that line."
                )
            bare = line.rstrip()
            is_skipped = not bare or (n_tabs and bare.startswith(b"#") and not bare.startswith(b"#CHROM"))
            self.is_tidy &= not is_skipped and line[len(bare) :] in (b"\n", b"\r\n")
            if is_skipped:
                continue
            if not n_tabs and bare.startswith(b"#"):
                n_tabs = bare.count(b"\t") if bare.startswith(b"#CHROM") else 0
            elif (found := bare.count(b"\t")) != n_tabs or not n_tabs:
                expected = f"the #CHROM line has {n_tabs + 1:,}" if n_tabs else "a #CHROM line with tabs should be"
                raise DataError(
                    f"{source.name}, line {number:,}: {counted(found + 1, 'column')} where {expected}. Put tabs "
                    "between the columns, and check that the file is whole."
                )
            else:
                self.contigs[bare[: bare.find(b"\t")]] = None
                n_sites += 1
                if sites is not None and n_sites - 1 not in sites:
                    continue
            yield bare + b"\n"


def _can_be_read_in_place(source: InputStream, path: str) -> bool:
    """htslib reads plain and gzip files."""
    if path == "-" or is_stream(path):
        return False
    with Path(path).open("rb") as file:
        start = file.read(14)
        file.seek(max(file.seek(0, os.SEEK_END) - len(_BGZF_END), 0))
        if start.startswith(_GZIP_START) and start.endswith(_BGZF_MARK) and file.read() != _BGZF_END:
            raise DataError(f"{source.name} is cut short: it lacks the block that ends a bgzip file. Copy it again.")
    return not source.has_byte_order_mark and (start.startswith(_GZIP_START) or source.start.startswith(start))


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


@contextlib.contextmanager
def _reader(name: str, file: str | int, contigs: Iterable[bytes] = ()) -> Iterator[Any]:
    import cyvcf2

    # htslib warns of every tag that the header leaves out. Its errors name the fault, so they stay.
    ctypes.CDLL(cyvcf2.cyvcf2.__file__).hts_set_log_level(_LOG_ERRORS_ONLY)
    with decoding(name, KIND):
        reader = cyvcf2.VCF(file)
        # cyvcf2 overlooks any fault in the first line of a contig that is not declared, and may then crash.
        for contig in contigs:
            reader.add_to_header(f"##contig=<ID={contig.decode()}>")
    with contextlib.closing(reader):
        yield reader
