"""A table of any size, read in chunks and held as a byte a cell. The bytes of a large one wait on disk."""

import math
import re
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import MISSING, Dosages
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_number
from episcan.io.delimited import open_quote_error, width_error
from episcan.io.genotypes.calls import parse_call
from episcan.io.layout import SPACES, Layout, find_layout, is_comment, split_line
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
    start: int
    """Where its tokens lie in the temporary file. Its TEXT cells follow them, each ended by a NUL."""
    text_size: int


class Grid:
    """The rows below a table's header. Its tokens are the cells that could be genotypes; the rest are kept as text."""

    def __init__(self, source: InputStream, has_header: bool = True) -> None:
        self.name = source.name
        self._chunks = _whole_lines(source)
        self.layout, self._pending = self._read_header(has_header)
        self.header = self.layout.first_row
        """The first row. Without a header, it is also the first row of the grid."""
        self._width = len(self.header)
        self.vocabulary: list[str] = []
        """The cell that each token stands for."""
        self.n_rows = self.n_texts = 0
        self._blocks: list[_Block] = []
        self._lines: list[NDArray[np.int64]] = []
        self._line = self.layout.first_line + has_header
        self._keys, self._tokens = np.zeros(tokens.SLOTS, np.uint64), np.full(tokens.SLOTS, TEXT, np.uint8)
        self._roles = _byte_roles(self.layout.delimiter)
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._latest_texts: list[str] = []
        self._learn("")

    def peek(self, n_rows: int) -> list[list[str]]:
        """The first few rows, before any is read."""
        return [cells for _, _, cells in islice(self._pending_rows(), n_rows)]

    def skip(self, n_rows: int) -> None:
        """Leave out rows that `peek` has shown."""
        *_, (n_lines, end, _) = islice(self._pending_rows(), n_rows)
        self._pending, self._line = self._pending[end:], self._line + n_lines

    def _pending_rows(self) -> Iterator[tuple[int, int, list[str]]]:
        for n_lines, match in enumerate(_LINE.finditer(self._pending), 1):
            line = decode(match[0], self.name).rstrip("\r\n")
            if not is_comment(line) and any(cells := split_line(line, self.layout.delimiter)):
                yield n_lines, match.end(), cells

    def read(self) -> Iterator[list[str]]:
        """Read the rows, pausing after each chunk with its first text cells so that the caller can give up early."""
        text = self._pending
        while True:
            while text and (taken := self._take_rows(text)):
                text = text[taken:]
                yield self._latest_texts
            more = next(self._chunks, None)
            if text and (more is None or len(text) > _CHUNK + 64 * len(self.header)):
                raise open_quote_error(self.name, self._line)
            if more is None:
                # A delimiter at the end of every line makes no column.
                unnamed = np.arange(self.layout.least_width, self._width)
                if not self.tokens(np.arange(self.n_rows), unnamed).any():
                    self.header = self.header[: self.layout.least_width]
                return
            text += more

    def blocks(self) -> Iterator[tuple[int, Bytes]]:
        """The tokens [row, column] of each run of rows, with the index of the first."""
        for block in self._blocks:
            yield block.first_row, np.ascontiguousarray(self._cells(block)[:, : len(self.header)])

    def tokens(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Bytes:
        """The tokens [row, column] of some ascending rows and some columns."""
        out = np.empty((len(rows), len(columns)), np.uint8)
        for block, part in self._parts(rows, columns):
            out[part] = self._cells(block)[rows[part] - block.first_row].take(columns, axis=1)
        return out

    def cut(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Texts:
        """The cells [row, column] of some ascending rows and some columns."""
        out = np.empty((len(rows), len(columns)), object)
        for block, part in self._parts(rows, columns):
            chosen, texts = self._chosen(block, rows[part], columns)
            out[part] = np.array(self.vocabulary, object).take(chosen, mode="clip")
            unquote = _unquote if '"' in "".join(texts) else str.strip
            out[part][chosen == TEXT] = np.array(list(map(unquote, texts)), object)
        return out

    def numbers(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Iterator[tuple[slice, Dosages]]:
        """What `cut` gives, a run of `rows` at a time, as numbers: NaN if missing, and infinite if not a number."""
        of_token = np.array(list(map(_number, self.vocabulary)), np.float32)
        for block, part in self._parts(rows, columns):
            chosen, texts = self._chosen(block, rows[part], columns)
            of_text = {text: _number(_unquote(text)) for text in set(texts)}
            numbers = of_token.take(chosen, mode="clip")
            numbers[chosen == TEXT] = np.fromiter(map(of_text.__getitem__, texts), np.float32, len(texts))
            yield part, numbers

    def _parts(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Iterator[tuple[_Block, slice]]:
        """The blocks that hold any of these cells, each with its share of `rows`."""
        for block in self._blocks if len(columns) else ():
            start, end = np.searchsorted(rows, (block.first_row, block.first_row + block.n_rows)).tolist()
            if start < end:
                yield block, slice(start, end)

    def _cells(self, block: _Block) -> Bytes:
        cells = np.empty((block.n_rows, self._width), np.uint8)
        self._spool.seek(block.start)
        self._spool.readinto(cells.data)
        return cells

    def _chosen(self, block: _Block, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> tuple[Bytes, list[str]]:
        """The tokens of some of a block's cells, and the text of those among them that are TEXT."""
        cells, places = self._cells(block).ravel(), (rows[:, None] - block.first_row) * self._width + columns
        if not (is_text := (chosen := cells[places]) == TEXT).any():
            return chosen, []
        texts = np.array(self._spool.read(block.text_size).decode().split("\0"), object)
        return chosen, texts[np.cumsum(cells == TEXT, dtype=np.int32)[places[is_text]] - 1].tolist()

    def line(self, row: int) -> int:
        return int(np.concatenate(self._lines)[row])

    def _read_header(self, has_header: bool) -> tuple[Layout, bytes]:
        lines: list[bytes] = []
        unread = memoryview(b"")

        def first_lines() -> Iterator[str]:
            nonlocal unread
            for chunk in self._chunks:
                for match in _LINE.finditer(chunk):
                    lines.append(match[0])
                    unread = memoryview(chunk)[match.end() :]
                    yield decode(match[0], self.name)

        layout = find_layout(first_lines()) if has_header else _spaced_layout(first_lines())
        if layout is None:
            raise DataError(f"{self.name} is empty. Check the step that wrote it.")
        return layout, b"".join([*lines[layout.first_line - (not has_header) :], unread])

    def _learn(self, cell: str) -> None:
        tokens.add_token(cell.encode(), len(self.vocabulary), self._keys, self._tokens)
        self.vocabulary.append(_unquote(cell))

    def _split(self, text: bytes) -> tuple[Bytes, NDArray[np.int64], str, int, int]:
        width = self._width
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
        new = [cell for cell in repeated if _could_be_call(_unquote(cell))][: TEXT - len(self.vocabulary)]
        if new:
            for cell in new:
                self._learn(cell)
            cells, lines, spare, taken, n_lines = self._split(text)
            texts = spare.split("\0")[:-1]
        if len(cells):
            self._latest_texts = list(map(_unquote, texts[:3000]))
            self._lines.append(lines + self._line)
            self._store(cells, spare.encode())
            self.n_rows += len(cells)
            self.n_texts += len(texts)
        self._line += n_lines
        return taken

    def _store(self, cells: Bytes, texts: bytes) -> None:
        self._blocks.append(_Block(self.n_rows, len(cells), self._spool.tell(), len(texts)))
        try:
            self._spool.write(cells.data)
            self._spool.write(texts)
        except OSError as error:
            raise DataError(
                f"Cannot hold {self.name} in a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with room for a byte a genotype."
            ) from None


def _spaced_layout(lines: Iterator[str]) -> Layout | None:
    rows = ((number, split_line(line.strip(), SPACES)) for number, line in enumerate(lines, 1) if not is_comment(line))
    return next((Layout(SPACES, number, cells) for number, cells in rows if any(cells)), None)


def _could_be_call(cell: str) -> bool:
    """Single letters are the alleles of a .ped, and the calls of a cross or of HapMap."""
    return parse_call(cell) is not None or (len(cell) == 1 and cell.isalpha()) or cell in ("3", "4", "+")


def _number(cell: str) -> float:
    if parse_call(cell) == MISSING:
        return math.nan
    return math.inf if (number := as_number(cell)) is None or abs(number) > 1e30 else number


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
