"""Input files as text: plain or compressed, from disk, a pipe or standard input, and hashed as they are read."""

import contextlib
import hashlib
import io
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from xopen import xopen

from episcan.errors import DataError
from episcan.io.files import FilePath

_BOM = b"\xef\xbb\xbf"


def _not_text(name: str, problem: str) -> DataError:
    return DataError(f"{name} is not UTF-8 text: {problem}. Save it as UTF-8, and a spreadsheet as CSV.")


def decode(content: bytes, name: str) -> str:
    """Some of the file `name` as text, in which an accented letter has one spelling however it was stored."""
    try:
        return unicodedata.normalize("NFC", content.decode("utf-8"))
    except UnicodeDecodeError as error:
        nearby = content[max(0, error.start - 12) : error.end + 12]
        raise _not_text(name, f"it has the byte {content[error.start]:#x} in {str(nearby)[1:]}") from None


class _HashingReader(io.RawIOBase):
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.digest = stream, hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._stream.readinto(buffer)  # type: ignore[attr-defined]
        self.digest.update(buffer[:size])
        return size


class InputStream:
    """An open input file. It is read once, from start to end, so a pipe will do."""

    def __init__(self, name: str, stream: BinaryIO) -> None:
        self.name, self._stored = name, _HashingReader(stream)
        self._content = xopen(io.BufferedReader(self._stored, 1 << 16), "rb", threads=0)
        first = self._content.read(1024)
        self.has_byte_order_mark = first.startswith(_BOM)
        self.start: bytes = first.removeprefix(_BOM)
        """The first bytes, by which formats are told apart."""
        self._unread = self.start

    def read_binary(self, size: int = -1) -> bytes:
        """About `size` more bytes, or all that are left."""
        content, self._unread = self._unread + self._content.read(size), b""
        return content

    def binary_lines(self) -> Iterator[bytes]:
        """The lines that are left, each with its line feed."""
        first, self._unread = self._unread + self._content.readline(), b""
        return chain(io.BytesIO(first), self._content)

    def read(self, size: int = -1) -> bytes:
        """`read_binary` for a file that must be text."""
        if b"\0" in (content := self.read_binary(size)):
            raise _not_text(self.name, "it holds NUL bytes, as UTF-16, binary and damaged files do")
        return content

    @property
    def checksums(self) -> dict[str, str]:
        """The file's SHA-256 under its name, once it has been read to the end."""
        return {self.name: self._stored.digest.hexdigest()}


@contextlib.contextmanager
def reading(name: FilePath) -> Iterator[None]:
    """Turn a failure to read the file `name` into a DataError."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise DataError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
        # Every decompressor has an error class of its own.
        if isinstance(error, EOFError | OSError) or re.search("zlib|gzip|lzma|zstd", type(error).__module__):
            raise DataError(
                f"{name} is a truncated or damaged gzip or other archive ({error}). Copy it again."
            ) from None
        raise


def require_files(first: FilePath, *companions: FilePath) -> None:
    """Refuse a fileset that is not all there."""
    with reading(first):
        Path(first).open("rb").close()
    for path in companions:
        if not Path(path).exists():
            raise DataError(f"{path} is missing. Put it beside {first}, with which it makes one fileset.")


@contextlib.contextmanager
def open_input(path: FilePath) -> Iterator[InputStream]:
    """Open a file, or standard input for `-`."""
    if os.fspath(path) == "-":
        with reading("standard input"):
            yield InputStream("standard input", sys.stdin.buffer)
    else:
        with reading(path), Path(path).open("rb") as stream:
            yield InputStream(os.fspath(path), stream)


def read_text(path: FilePath) -> tuple[str, dict[str, str]]:
    """The whole text of a file with \\n for every line end, and its checksum by name."""
    with open_input(path) as stream:
        return decode(stream.read(), stream.name).replace("\r\n", "\n").replace("\r", "\n"), stream.checksums
