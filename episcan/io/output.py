"""Tables as TSV."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.provenance import Provenance
from episcan.data.table import Table
from episcan.io.files import STANDARD_OUTPUT, FilePath, is_stream, packed_for, whole_file, whole_files
from episcan.io.provenance import provenance_path

MISSING = "NA"

_ROWS_A_CHUNK = 8192
_ORDINARY = re.compile(r"[\w\[][\w:.,\]-]*")
_UNSAFE = re.compile("[\\\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_ESCAPE = re.compile(r"\\(?:[\\tnr]|x[0-9a-f]{2}|u[0-9a-f]{4})")
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[+-]\d+)?"
# A sign alone, as for a deleted allele, or before digits alone is no formula, and nor is a list of numbers. Names that
# already have the guarding apostrophe get another, so that the guard can be taken off again.
_FORMULA = re.compile(rf"'*\s*(?![+-]\d*\Z|{_NUMBER}(?:,{_NUMBER})+\Z)[=+\-@]")


def write_table(table: Table, path: FilePath = STANDARD_OUTPUT, provenance: Provenance | None = None) -> None:
    """Write `table` as TSV, whole or not at all, and compressed if the name ends in .gz.

    `provenance` goes in FILE.json, unless `path` is standard output, a device or a pipe.
    """
    write_result(tsv_chunks(table), path, provenance)


def write_result(chunks: Iterable[bytes], path: FilePath, provenance: Provenance | None = None) -> None:
    """`write_table` for any content."""
    if provenance is None or is_stream(path):
        with whole_file(path) as file:
            file.writelines(packed_for(path, chunks))
        return
    with whole_files(path, provenance_path(path)) as (file, record):
        digest = hashlib.sha256()
        for chunk in packed_for(path, chunks):
            digest.update(chunk)
            file.write(chunk)
        record.write(replace(provenance, result_checksum=digest.hexdigest()).to_json().encode())


def tsv_chunks(table: Table) -> Iterator[bytes]:
    """The header line, then the rows, some thousands at a time."""
    yield ("\t".join(map(escape_name, table.columns)) + "\n").encode()
    for start in range(0, len(table), _ROWS_A_CHUNK):
        part = table.take(slice(start, start + _ROWS_A_CHUNK))
        columns = [_cells(values, table.formats.get(name)) for name, values in part.columns.items()]
        yield ("\n".join(map("\t".join, zip(*columns, strict=True))) + "\n").encode()


def escape_name(name: str) -> str:
    """`name` as a cell that can neither break a row nor be a spreadsheet formula."""
    if _ORDINARY.fullmatch(name):  # for speed
        return name
    cell = _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), name)
    if cell.startswith('"') or cell.count('"') % 2:
        cell = cell.replace('"', r"\x22")
    return "'" + cell if _FORMULA.match(cell) else cell


def unescape_name(cell: str) -> str:
    """The name that `escape_name` turned into `cell`."""
    if cell.startswith("'") and _FORMULA.match(cell):
        cell = cell[1:]
    return _ESCAPE.sub(lambda match: match[0].encode().decode("unicode_escape"), cell)


def _cells(values: NDArray[Any], specification: str | None) -> list[str]:
    if values.dtype.kind == "f":
        # Adding zero turns -0.0 into 0.0.
        cells = list(map(float.__format__, (values + 0.0).tolist(), repeat(specification or ".6g")))
        for row in np.flatnonzero(np.isnan(values)).tolist():
            cells[row] = MISSING
        return cells
    items = values.tolist()
    if values.dtype.kind in "iu" and not specification:
        return list(map(str, items))
    cell_of = {item: _cell(item, specification) for item in set(items)}
    return list(map(cell_of.__getitem__, items))


def _cell(item: Any, specification: str | None) -> str:
    if isinstance(item, str):
        return escape_name(item) or MISSING
    if item is None or item != item:
        return MISSING
    if isinstance(item, bool):
        return "true" if item else "false"
    return format(item, specification or (".6g" if isinstance(item, float) else ""))
