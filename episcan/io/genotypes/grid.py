"""A table of any size, read in chunks and held as a byte a cell. The bytes of a large one wait on disk."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.delimited import open_quote_error, width_error
from episcan.io.genotypes.calls import parse_call
from episcan.io.layout import SPACES, Layout, find_layout
from episcan.io.text import InputStream, decode
from episcan.kernels import tokens
from episcan.kernels.tokens import TEXT, Bytes

_FIRST_CHUNK, _CHUNK = 1 << 14, 1 << 22
_IN_MEMORY = 16 << 20
_LONGEST_ROW = 1 << 28
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")


@dataclass(frozen=True)
class _Block:
    first_row: int
    n_rows: int
    text_places: NDArray[np.intp]
    """Where the block's TEXT cells are, counting along its rows."""
    texts: Texts


class Grid:
    """The rows below a table's header. Its tokens are the cells that could be genotypes; the rest are kept as text."""

    def __init__(self, source: InputStream) -> None:
        self.name = source.name
        self._chunks = _whole_lines(source)
        self.layout, self._pending = self._read_header()
        self.header = self.layout.first_row
        self.vocabulary: list[str] = []
        """The cell that each token stands for."""
        self.n_rows = self.n_texts = 0
        self._blocks: list[_Block] = []
        self._lines: list[NDArray[np.int64]] = []
        self._line = self.layout.first_line + 1
        self._keys, self._tokens = np.zeros(tokens.SLOTS, np.uint64), np.full(tokens.SLOTS, TEXT, np.uint8)
        self._roles = _byte_roles(self.layout.delimiter)
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._learn("")

    def close(self) -> None:
        self._spool.close()

    def read(self) -> Iterator[Texts]:
        """Read the rows, pausing after each chunk with its text cells so that the caller can give up early."""
        text = self._pending
        while True:
            while text and (taken := self._take_rows(text)):
                text = text[taken:]
                if self._blocks:
                    yield self._blocks[-1].texts
            more = next(self._chunks, None)
            if text and (more is None or len(text) > _CHUNK + 64 * len(self.header)):
                raise open_quote_error(self.name, self._line)
            if more is None:
                return
            text += more

    def blocks(self) -> Iterator[tuple[int, Bytes]]:
        """The tokens [row, column] of each run of rows, with the index of the first."""
        self._spool.seek(0)
        for block in self._blocks:
            cells = np.empty((block.n_rows, len(self.header)), np.uint8)
            self._spool.readinto(cells.data)
            yield block.first_row, cells

    def cut(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Texts:
        """The cells [row, column] of some ascending rows and some columns."""
        out = np.empty((len(rows), len(columns)), object)
        vocabulary = np.array(self.vocabulary + [""] * (TEXT + 1 - len(self.vocabulary)), object)
        for block, (first, cells) in zip(self._blocks, self.blocks(), strict=True):
            start, end = np.searchsorted(rows, (first, first + block.n_rows))
            places = (rows[start:end, None] - first) * len(self.header) + columns
            chosen = cells.ravel()[places]
            out[start:end] = vocabulary[chosen]
            is_text = chosen == TEXT
            out[start:end][is_text] = block.texts[np.searchsorted(block.text_places, places[is_text])]
        return out

    def line(self, row: int) -> int:
        return int(np.concatenate(self._lines)[row])

    def _read_header(self) -> tuple[Layout, bytes]:
        lines: list[bytes] = []
        unread = memoryview(b"")

        def first_lines() -> Iterator[str]:
            nonlocal unread
            for chunk in self._chunks:
                for match in _LINE.finditer(chunk):
                    lines.append(match[0])
                    unread = memoryview(chunk)[match.end() :]
                    yield decode(match[0], self.name)

        layout = find_layout(first_lines())
        if layout is None:
            raise DataError(f"{self.name} is empty. Check the step that wrote it.")
        return layout, b"".join([*lines[layout.first_line :], unread])

    def _learn(self, cell: str) -> None:
        tokens.add_token(cell.encode(), len(self.vocabulary), self._keys, self._tokens)
        self.vocabulary.append(_unquote(cell))

    def _split(self, text: bytes) -> tuple[Bytes, NDArray[np.int64], str, int, int]:
        width = len(self.header)
        cells = np.zeros((len(text) // width + 1, width), np.uint8)
        lines, spare = np.empty(len(cells), np.int64), np.empty(len(text), np.uint8)
        content = np.frombuffer(text, np.uint8)
        stop, rows, taken, used, n_lines, found = tokens.split_cells(
            content, self._roles, self.layout.least_width, self._keys, self._tokens, cells, lines, spare
        )
        if stop == tokens.WRONG_WIDTH:
            raise width_error(self.name, self._line + n_lines, found, self.layout)
        return cells[:rows], lines[:rows], decode(spare[:used].tobytes(), self.name), taken, n_lines

    def _take_rows(self, text: bytes) -> int:
        """Store the whole rows at the start of `text`, and return their size."""
        cells, lines, spare, taken, n_lines = self._split(text)
        texts = spare.split("\0")[:-1]
        repeated = (cell for cell, count in Counter(texts).most_common(1000) if count > 1)
        new = [cell for cell in repeated if parse_call(_unquote(cell)) is not None][: TEXT - len(self.vocabulary)]
        if new:
            for cell in new:
                self._learn(cell)
            cells, lines, spare, taken, n_lines = self._split(text)
            texts = spare.split("\0")[:-1]
        if len(cells):
            texts = list(map(_unquote if '"' in spare else str.strip, texts))
            places = np.flatnonzero(cells == TEXT) if texts else np.empty(0, np.intp)
            self._blocks.append(_Block(self.n_rows, len(cells), places, np.array(texts, object)))
            self._lines.append(lines + self._line)
            self._store(cells)
            self.n_rows += len(cells)
            self.n_texts += len(texts)
        self._line += n_lines
        return taken

    def _store(self, cells: Bytes) -> None:
        try:
            self._spool.write(cells.data)
        except OSError as error:
            raise DataError(
                f"Cannot hold {self.name} in a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with room for a byte a genotype."
            ) from None


def _unquote(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"').strip() if len(cell) > 1 and cell[0] == '"' == cell[-1] else cell


def _byte_roles(delimiter: str) -> Bytes:
    roles = np.zeros(256, np.uint8)
    roles[list(b"\r\n")] = tokens.LINE_END
    roles[list(b" \t")] = tokens.PADDING | (tokens.DELIMITER if delimiter == SPACES else 0)
    if delimiter != SPACES:
        roles[ord(delimiter)] = tokens.DELIMITER
    return roles


def _whole_lines(source: InputStream) -> Iterator[bytes]:
    """The file in chunks that end with a line end. The first are small, to learn the tokens cheaply."""
    size, rest = _FIRST_CHUNK, b""
    while content := source.read(max(size, len(rest))):
        text = rest + content
        # A CR at the very end may be half of a CRLF.
        end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
        if end:
            yield text[:end]
        size, rest = min(4 * size, _CHUNK), text[end:]
        if len(rest) > _LONGEST_ROW:
            raise DataError(f"{source.name} has a line of over 256 MB. Convert the data to PLINK's .bed format.")
    if rest:
        yield rest + b"\n"
