"""The bytes of an input file: plain or gzip, from disk, a pipe or standard input, hashed as they pass."""

import contextlib
import gzip
import hashlib
import os
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from episcan.errors import DataError
from episcan.io.files import FilePath

_GZIP_MAGIC = b"\x1f\x8b"
_BOM = b"\xef\xbb\xbf"
_NOT_TEXT = {
    (b"\xff\xfe", b"\xfe\xff"): "is UTF-16 text. Save it as UTF-8",
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "is a spreadsheet or a zip archive. Save the table as CSV",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "is compressed, but not with gzip. Decompress it first",
}


def decode(content: bytes) -> str:
    """Text from UTF-8. Other bytes become escapes, so that names stay distinct."""
    return unicodedata.normalize("NFC", content.decode("utf-8", "backslashreplace"))


class _HashingReader:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.ahead = stream.read(len(_GZIP_MAGIC))
        self.digest = hashlib.sha256(self.ahead)

    def read(self, size: int) -> bytes:
        ahead, self.ahead = self.ahead, b""
        content = self._stream.read(size if size < 0 else max(size - len(ahead), 0))
        self.digest.update(content)
        return ahead + content


class Source:
    """An open input file. It is read once, from start to end, so a pipe will do."""

    def __init__(self, name: str, stream: BinaryIO) -> None:
        self.name = name
        self._raw = _HashingReader(stream)
        self._plain = gzip.GzipFile(fileobj=cast(BinaryIO, self._raw)) if self._raw.ahead == _GZIP_MAGIC else self._raw
        self.start: bytes = self._plain.read(1024).removeprefix(_BOM)
        """The first bytes, by which formats are told apart."""
        self._ahead = self.start

    def read(self, size: int = -1) -> bytes:
        """About `size` more bytes, or all that are left."""
        ahead, self._ahead = self._ahead, b""
        content: bytes = ahead + self._plain.read(size)
        if b"\0" in content or ahead:
            self._require_text(content)
        return content

    @property
    def checksums(self) -> dict[str, str]:
        """The file's SHA-256 under its name, once it has been read to the end."""
        return {self.name: self._raw.digest.hexdigest()}

    def _require_text(self, content: bytes) -> None:
        for magic, problem in _NOT_TEXT.items():
            if self.start.startswith(magic):
                raise DataError(f"{self.name} {problem}.")
        if b"\0" in content:
            raise DataError(f"{self.name} holds NUL bytes, so it is binary or damaged. Give a UTF-8 text file.")


@contextlib.contextmanager
def reading(name: FilePath) -> Iterator[None]:
    """Turn a failure to read the file `name` into a DataError."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{name} is a truncated or damaged gzip file ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise DataError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from None


@contextlib.contextmanager
def open_source(path: FilePath) -> Iterator[Source]:
    """Open a file, or standard input for `-`."""
    if os.fspath(path) == "-":
        with reading("standard input"):
            yield Source("standard input", sys.stdin.buffer)
    else:
        with reading(path), Path(path).open("rb") as stream:
            yield Source(os.fspath(path), stream)


def read_text(path: FilePath) -> tuple[str, dict[str, str]]:
    """The whole text of a file with \\n for every line end, and its checksum by name."""
    with open_source(path) as source:
        return decode(source.read()).replace("\r\n", "\n").replace("\r", "\n"), source.checksums
