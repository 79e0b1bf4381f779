"""Results to follow up or report: episcan's own, PLINK's .epi.cc, or a list of SNP IDs."""

import logging
import math
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset, Texts, original_name
from episcan.data.table import Table
from episcan.errors import DataError
from episcan.io.cells import as_number, is_missing, plain_name
from episcan.io.delimited import Delimited, read_delimited
from episcan.io.files import FilePath
from episcan.io.output import unescape_name
from episcan.io.provenance import Provenance, provenance_path, read_provenance
from episcan.wording import listed, quoted

ABSENT = -1

_ID_COLUMNS = ("snp1", "snp2", "snp3")
_NUMBERS = re.compile(
    r"n|g|joint_g|lrt(_unadjusted)?|log10p|locus|odds_ratio|ci_(low|high)|p_(search|nominal)|chi2|cases|controls"
    r"|fitness|sensitivity|specificity|cv_accuracy"
)
_HEADING = re.compile(r"(snp|rs|id|marker|variant|locus|first|second|name|col|column|v|x)*[12ab]?")


@dataclass(frozen=True, eq=False)
class Results:
    snps: list[tuple[str, ...]]
    """Each row's SNP IDs."""
    order: int
    """How many SNPs a row has; 0 for the rules of a search, which differ."""
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    record: Provenance | None = None
    name: str = "the results"

    @classmethod
    def of(cls, table: Table, details: Mapping[str, Any] | None = None) -> Self:
        """A result's `table` and `details()`, as if they had been written and read."""
        record = None if details is None else Provenance(details=dict(details))
        return cls(*_snps_of(table.columns, ()), table.columns, record)

    def __len__(self) -> int:
        return len(self.snps)

    def detail(self, key: str, default: Any) -> Any:
        """An entry of FILE.json, which must be of the kind of `default`."""
        value = self.record.details.get(key) if self.record else None
        if value is None:
            return default
        kind = int | float if isinstance(default, float) else type(default)
        valid = isinstance(value, kind) and (not isinstance(value, int | float) or 0 <= value < 1e30)
        if not valid or (key == "alpha" and not 0 < value < 1):
            raise DataError(f"{provenance_path(self.name)} has {value!r:.40} for {key}. Make the results again.")
        return value

    def locate(self, data: Dataset) -> list[tuple[int, ...]]:
        """Each row's SNPs as indices in `data`, or ABSENT. Results that share no SNP with it are refused."""
        index = data.snps.index
        located = [tuple(index.get(name, index.get(original_name(name), ABSENT)) for name in row) for row in self.snps]
        if any(located) and max(map(max, filter(None, located))) == ABSENT:
            raise DataError(
                f"No SNP of {self.name} is in use in the data. It has {listed((row[0] for row in self.snps if row), 3)}"
                f", and the data has {listed(data.snps.ids, 3)}. Check the IDs and the filters."
            )
        return located


def read_results(path: FilePath, data: Dataset) -> Results:
    """Read results and, if it lies beside them, their FILE.json. The IDs in `data` tell a bare list from a header."""
    known = set(data.snps.ids.tolist())
    table = read_delimited(path, header=False)
    record = read_provenance(path)
    if record is not None and not record.describes(path):
        logging.getLogger("episcan").warning(
            f"{table.name} has changed since {provenance_path(path)} was written, which still sets the threshold. "
            "Delete it if it belongs to another run."
        )
    columns = _typed_columns(table.with_header()) if _has_own_header(table, known) else _listed_ids(table, known)
    return Results(*_snps_of(columns, known), columns, record, table.name)


def _snps_of(columns: Mapping[str, NDArray[Any]], known: Container[str]) -> tuple[list[tuple[str, ...]], int]:
    if "snp1" in columns:
        ids = [columns[name].tolist() for name in _ID_COLUMNS if name in columns]
        return list(zip(*ids, strict=True)), len(ids)
    cells = columns["snps"].tolist()
    return [(cell,) if cell in known else tuple(filter(None, map(str.strip, cell.split(",")))) for cell in cells], 0


def _has_own_header(table: Delimited, known: Container[str]) -> bool:
    first = table.cells[0].tolist()
    names = set(map(plain_name, first))
    if not all(cell in known for cell in first):
        only_ids = any(cell in known and plain_name(cell) not in _ID_COLUMNS for cell in first)
        return ("snp1" in names and not only_ids) or {"rule", "snps"} <= names
    if tuple(map(plain_name, first)) != _ID_COLUMNS[: len(first)]:
        return False
    # Simulated SNPs are called as the columns are. A list that starts with them is likely to come back to them.
    is_header = len(table) > 1 and set(first).isdisjoint(table.cells[1:].ravel().tolist())
    logging.getLogger("episcan").warning(
        f"{table.name}, line {table.lines[0]}: {listed(first)} could be a header or SNPs, and is read as "
        f"{'a header' if is_header else 'SNPs'}. A first line such as `id1 id2` leaves no doubt."
    )
    return is_header


def _names(cells: Texts) -> Texts:
    return np.array(list(map(unescape_name, cells.tolist())), object)


def _typed_columns(table: Delimited) -> dict[str, NDArray[Any]]:
    columns: dict[str, NDArray[Any]] = {}
    for heading in table.header:
        name, cells = re.sub(r"[ .]", "_", heading.lower()), table.column(heading)
        if plain_name(name) in (*_ID_COLUMNS, "snps"):
            columns[plain_name(name)] = _names(cells)
        elif _NUMBERS.fullmatch(name):
            columns[name] = table.numbers(heading)
        elif name == "stat":
            # PLINK writes inf and nan for a fit that failed.
            columns[name] = np.array([as_number(cell) or math.nan for cell in cells.tolist()])
        else:
            # R reads a column of T alleles as logical.
            respelled = {"NA": ""} | ({"TRUE": "T"} if "allele" in name else {})
            columns[name] = _names(np.array([respelled.get(cell, cell) for cell in cells.tolist()], object))
    for name in _ID_COLUMNS:
        _require_ids(table, columns.get(name, ()))
    if "snp1" not in columns and "snps" not in columns:
        raise DataError(f"{table.name} has no column snp1 or snps, but {listed(table.header)}. Correct the header.")
    return columns


def _require_ids(table: Delimited, ids: Any) -> None:
    for row, cell in enumerate(ids):
        if not cell:
            raise table.error(row, "a SNP's ID is empty. Fill it in, or delete the line.")


def _listed_ids(table: Delimited, known: Container[str]) -> dict[str, NDArray[Any]]:
    """The ID columns of a file whose header, if any, is not ours."""
    first = table.cells[0].tolist()
    has_header = not any(cell in known for cell in first) and (
        all(_HEADING.fullmatch(plain_name(cell)) for cell in first)
        or (len(first) > 2 and not any(map(as_number, first)))
    )
    if has_header:
        table = table.with_header()
    columns = list(table.cells.T[int(has_header and not first[0]) :])
    if len(columns) > 2:
        # In rows that grep took from our results, the SNP after a verdict is not one of the pair.
        columns = list(takewhile(lambda cells: "phantom" not in cells, columns))
        columns = [cells for cells in columns if 2 * sum(cell in known for cell in cells.tolist()) >= len(cells)]
        if len(columns) not in (2, 3):
            shown = quoted(" ".join(cell for cell in first if not is_missing(cell)))
            raise DataError(
                f"{table.name} has the data's SNP IDs in {len(columns)} of its columns, and starts with {shown}. "
                "Give the output of episcan, PLINK's .epi.cc, or a table with the columns snp1 and snp2."
            )
    for cells in columns:
        _require_ids(table, cells)
    return {name: _names(cells) for name, cells in zip(_ID_COLUMNS, columns, strict=False)}
