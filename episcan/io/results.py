"""Results to follow up or report: episcan's own, PLINK's .epi.cc, or a list of SNP IDs."""

import logging
import math
import re
from dataclasses import fields
from itertools import takewhile
from typing import Any

import numpy as np

from episcan.data.dataset import Dataset
from episcan.data.fingerprint import sample_bits
from episcan.data.hits import Hits, Record, id_columns, ids_by_row
from episcan.data.provenance import Provenance
from episcan.data.snp_index import SnpIndex
from episcan.data.snps import Snps
from episcan.data.table import Columns, Table, Texts
from episcan.errors import DataError
from episcan.io.cells import as_number, is_missing, plain_name
from episcan.io.delimited import Delimited, read_delimited
from episcan.io.files import FilePath
from episcan.io.headings import SNP_OF_PAIR, is_heading
from episcan.io.output import unescape_name
from episcan.io.provenance import provenance_path, read_provenance
from episcan.io.rules.file import parse_rule
from episcan.models.statistics import STATISTICS
from episcan.wording import listed, quoted

_ID_COLUMN = re.compile(r"snp[1-9]")
_NUMBERS = re.compile(
    r"n|g|joint_g|lrt(_unadjusted|_adjusted)?|inflation|log10p|locus|odds_ratio|ci_(low|high)|chi2|cases|controls"
    r"|p_(search|nominal|interaction)|beta|se|fitness|sensitivity|specificity|cv_accuracy"
    r"|(residual_)?df|cohorts|i2|p_(heterogeneity|additive)"
)
_ONLY_IF_NUMBERS = re.compile(r"stat|pos\d")


def hits_of(table: Table, provenance: Provenance | None = None, **known: Any) -> Hits:
    """The hits in a table that has the columns snp1, snp2, ..., or a search's rules. `known` are fields of `Hits`."""
    if "snp1" in table.columns:
        snps = ids_by_row(table.columns)
    else:
        snps = [parse_rule(rule).snps for rule in table["rule"].tolist()]
    return Hits(table=table, snps=snps, provenance=provenance, **known)


def read_results(path: FilePath, data: Dataset | None = None) -> Hits:
    """Read results and, if it was written with them, their FILE.json.

    The IDs in `data` tell a list of SNPs from a header. Results that have episcan's header need no `data`.
    """
    table, provenance = read_delimited(path, header=False), read_provenance(path)
    if provenance is not None and not provenance.describes(path):
        logging.getLogger("episcan").warning(
            f"{table.name} has changed since {provenance_path(path)} was written, so that record is not used. Its "
            "number of tests and any permutation threshold are lost with it."
        )
        provenance = None
    known = SnpIndex(Snps.named([])) if data is None else data.index
    if data is None and not _has_own_header(table, known):
        raise DataError(
            f"{table.name} has no header with the column snp1. Give a whole result of episcan, as a list of SNPs "
            "cannot be read without its data."
        )
    columns = _typed_columns(table.with_header()) if _has_own_header(table, known) else _listed_ids(table, known)
    record = typed_record(provenance, path) if provenance else Record()
    return hits_of(Table(columns), record=record, provenance=provenance, name=table.name)


def _is_valid(name: str, value: Any) -> bool:
    """Whether an entry of FILE.json can be that field of a `Record`."""
    if name in ("leads", "scan"):
        return isinstance(value, dict) if name == "scan" else _are_texts(value)
    if name == "cohorts":
        return _are_texts(value)
    if name == "samples_used" and value:
        return isinstance(value, dict) and sample_bits(value) > 0
    if name == "fingerprint":
        return isinstance(value, list) and all(_are_texts(entry) and len(entry) == 3 for entry in value)
    if name == "unlisted" and value:
        return isinstance(value, dict) and _are_texts(value.get("snps")) and _are_numbers([value.get("log10p")])
    if name == "exposure" and value:
        return isinstance(value, dict) and isinstance(value.get("name"), str) and _are_texts(value.get("categories"))
    if name == "calibration" and value and isinstance(value, dict):
        ranks, log10p = value.get("ranks", ()), value.get("log10p", ())
        return all(map(_are_numbers, ([value.get("lambda"), value.get("sets")], ranks, log10p))) and len(ranks) == len(
            log10p
        )
    if name in ("cut", "background") and isinstance(value, dict):
        return _are_numbers(list(value.values()))
    kind = type(getattr(Record(), name))
    if kind in (int, float):
        return isinstance(value, int | kind) and (0 < value < 1 if name == "alpha" else 0 <= value < 1e30)
    return isinstance(value, kind) and (name != "statistic" or value in STATISTICS)


def _are_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _are_numbers(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, int | float) and 0 <= item < 1e30 for item in value)


def typed_record(provenance: Provenance, path: FilePath) -> Record:
    """The entries of the FILE.json of the results in `path`, checked and typed."""
    names = {field.name for field in fields(Record)}
    entries = {name: value for name, value in provenance.details.items() if name in names and value is not None}
    for name, value in entries.items():
        if not _is_valid(name, value):
            raise DataError(f"{provenance_path(path)} has {value!r:.40} for {name}. Make the results again.")
    return Record(**entries)


def _has_own_header(table: Delimited, known: SnpIndex) -> bool:
    first = table.cells[0].tolist()
    names = set(map(plain_name, first))
    if not all(cell in known for cell in first):
        only_ids = any(cell in known and not _ID_COLUMN.fullmatch(plain_name(cell)) for cell in first)
        return ("snp1" in names and not only_ids and not any(map(as_number, first))) or {"rule", "snps"} <= names
    if list(map(plain_name, first)) != id_columns(names):
        return False
    # Simulated SNPs are called as the columns are. A list that starts with them is likely to come back to them.
    is_header = len(table) > 1 and set(first).isdisjoint(table.cells[1:].ravel().tolist())
    logging.getLogger("episcan").warning(
        f"{table.name}, line {table.lines[0]}: {listed(first)} could be a header or SNPs, and is read as "
        f"{'a header' if is_header else 'SNPs'}. A first line such as `id1 id2` leaves no doubt."
    )
    return is_header


def _names(cells: Texts) -> Texts:
    # For speed, since few cells hold an escape.
    return np.array([unescape_name(cell) if "\\" in cell or "'" in cell else cell for cell in cells.tolist()], object)


def _typed_columns(table: Delimited) -> Columns:
    columns: Columns = {}
    for heading in table.header:
        name, cells = re.sub(r"[ .]", "_", heading.lower()), table.column(heading)
        if _ID_COLUMN.fullmatch(plain_name(name)):
            columns[plain_name(name)] = _names(cells)
        elif _NUMBERS.fullmatch(name):
            columns[name] = table.numbers(heading)
        elif _ONLY_IF_NUMBERS.fullmatch(name):
            # PLINK writes inf and nan for a fit that failed, and a position only ever settles which SNP is meant.
            columns[name] = np.array([as_number(cell) or math.nan for cell in cells.tolist()])
        else:
            # R reads a column of T alleles as logical.
            respelled = {"NA": ""} | ({"TRUE": "T"} if "allele" in name else {})
            columns[name] = _names(np.array([respelled.get(cell, cell) for cell in cells.tolist()], object))
    named = sorted(filter(_ID_COLUMN.fullmatch, columns))
    if named != id_columns(columns) or not (named or "rule" in columns):
        raise DataError(
            f"{table.name} needs the columns snp1, snp2 and so on without a gap, or a search's rule, but has "
            f"{listed(table.header)}. Correct the header."
        )
    for name in named:
        _require_ids(table, columns[name])
    return columns


def _require_ids(table: Delimited, ids: Any) -> None:
    for row, cell in enumerate(ids):
        if not cell:
            raise table.error(row, "a SNP's ID is empty. Fill it in, or delete the line.")


def _listed_ids(table: Delimited, known: SnpIndex) -> Columns:
    """The ID columns of a file whose header, if any, is not ours."""
    first = table.cells[0].tolist()
    has_header = not any(cell in known for cell in first) and (
        all(is_heading(cell, SNP_OF_PAIR) for cell in first) or (len(first) > 2 and not any(map(as_number, first)))
    )
    if has_header:
        table = table.with_header()
    columns = list(table.cells.T[int(has_header and not first[0]) :])
    if len(columns) > 2:
        # In rows that grep took from our results, the SNP after a verdict is not one of the pair.
        columns = list(takewhile(lambda cells: "phantom" not in cells, columns))
        columns = [cells for cells in columns if 2 * sum(cell in known for cell in cells.tolist()) >= len(cells)]
        if len(columns) < 2:
            shown = quoted(" ".join(cell for cell in first if not is_missing(cell)))
            raise DataError(
                f"{table.name} has the data's SNP IDs in {len(columns)} of its columns, and starts with {shown}. "
                "Give the output of episcan, PLINK's .epi.cc, or a table with the columns snp1 and snp2."
            )
    for cells in columns:
        _require_ids(table, cells)
    return {f"snp{number}": _names(cells) for number, cells in enumerate(columns, 1)}
