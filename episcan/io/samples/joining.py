"""Files with a row for each sample (phenotypes, covariates and sample lists), joined to a dataset by ID."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.dataset import Dataset, Origin, Samples
from episcan.data.snp_index import ABSENT
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_categories, as_number, find_name, tidy
from episcan.io.delimited import Delimited, read_delimited
from episcan.io.files import FilePath
from episcan.io.headings import are_row_numbers, sample_id_columns
from episcan.io.layout import SPACES, holds_data
from episcan.stats import numbered
from episcan.wording import counted, listed, option, quoted


@dataclass(frozen=True, eq=False)
class Join:
    """A file's rows matched to samples."""

    table: Delimited
    rows: NDArray[np.intp]
    """For each sample its row in the file, or ABSENT."""
    columns: dict[str, Texts]
    """The columns other than the IDs, in the file's order of rows."""
    plink_style: bool
    """Whether the file is laid out as PLINK's: FID and IID, or #IID, first, between spaces or tabs."""

    def aligned(self, name: str) -> Texts:
        """A column in the order of the samples, with "" for missing values and absent samples."""
        return np.append(tidy(self.columns[name]), np.array([""], object))[self.rows]

    @property
    def origin(self) -> Origin:
        matched = np.count_nonzero(self.rows != ABSENT)
        samples, rows = counted(len(self.rows), "sample"), counted(len(self.table), "row")
        note = f"{self.table.name}: {matched:,} of {samples} matched by ID ({rows})."
        return Origin(self.table.checksums, (note,))


@dataclass(frozen=True)
class _Key:
    """A way to match: which columns of the file against which of the samples' IDs."""

    columns: tuple[int, ...]
    sample_keys: list[Any]
    glued: bool = False
    """Whether FID and IID are compared as FID_IID, which is all that a .traw tells of them."""

    def file_keys(self, table: Delimited) -> list[Any]:
        columns = [table.cells[:, at].tolist() for at in self.columns]
        pairs = zip(*columns, strict=True)
        return columns[0] if len(columns) == 1 else list(map("_".join, pairs) if self.glued else pairs)


def join_samples(path: FilePath, samples: Samples, *, prefix: str | None, allow_empty: bool = False) -> Join:
    """Match a file's rows to `samples`. Unnamed columns are called `prefix`1, 2, ...; a bare list has no `prefix`."""
    table = read_delimited(path, header=False, allow_empty=allow_empty)
    if not any(samples.ids):
        raise DataError(
            f"{table.name} cannot be joined, because the genotypes have no sample IDs and rows are never matched by "
            "order. Add a column named ID to both files, or put these columns in the genotype table."
        )
    table = _with_spaced_ids_split(table, samples)
    is_plink_2 = table.cells[:1, 0].tolist() == ["#IID"]
    if table.name.endswith(".fam") and table.cells.shape[1] >= 6:
        table = replace(table, header=["FID", "IID", "sex", "phenotype"], cells=table.cells[:, [0, 1, 4, 5]])
    elif len(table) and _has_header(table, samples, prefix):
        table = table.with_header()
    if allow_empty and not len(table):
        return Join(table, np.full(len(samples.ids), ABSENT), {}, plink_style=True)
    if (key := _best_key(table, samples, prefix, allow_empty)) is None:
        return Join(table, np.full(len(samples.ids), ABSENT), {}, plink_style=True)
    if prefix is None and len(table) == len(key.columns) == 1 and not table.header:
        _refuse_ids_on_one_line(table, samples)
    file_keys = key.file_keys(table)
    ids = set(key.columns) | {at for at in sample_id_columns(table.header) if at is not None}
    if not table.header:
        ids |= set(range(max(ids)))
    elif table.header[0] == "column 1":
        ids.add(0)
    others = [at for at in range(table.cells.shape[1]) if at not in ids]
    names = [table.header[at] if table.header else f"{prefix}{number}" for number, at in enumerate(others, 1)]
    row_of = dict(zip(file_keys, range(len(table)), strict=True))
    rows = np.array([row_of.get(sample, ABSENT) for sample in key.sample_keys], np.intp)
    _check_respelled_ids(table, row_of, key.sample_keys)
    if prefix is not None:
        _check_repeats(table, file_keys, row_of, key.sample_keys, others)
    columns = {name: table.cells[:, at] for name, at in zip(names, others, strict=True)}
    has_both_ids = [name.upper() for name in table.header[:2]] == ["FID", "IID"] if table.header else len(ids) == 2
    return Join(table, rows, columns, plink_style=(has_both_ids or is_plink_2) and table.delimiter in (SPACES, "\t"))


def with_sample_columns(path: FilePath, dataset: Dataset) -> tuple[Dataset, list[str]]:
    """The dataset with the columns of a covariate file added to its own, and their names."""
    join = join_samples(path, dataset.samples, prefix="COV")
    if not join.columns:
        raise DataError(f"{join.table.name} has IDs only. Add a column for each covariate.")
    columns = dataset.samples.columns | {name: join.aligned(name) for name in join.columns}
    samples = replace(dataset.samples, columns=columns)
    return dataset.updated(samples=samples, origin=dataset.origin + join.origin), list(join.columns)


def strata(dataset: Dataset, column: str) -> NDArray[np.intp]:
    """Each sample's stratum for permutations, numbered from 0. Samples with no value form a stratum of their own."""
    return numbered(categories(dataset, column, "within"))


def categories(dataset: Dataset, column: str, keyword: str) -> Texts:
    """Each sample's value in a column that the option `keyword` names, or "" where it has none."""
    columns = dataset.samples.columns
    if any(dataset.samples.family_ids):
        columns = {"FID": dataset.samples.family_ids} | columns
    name = find_name(column, columns, f"The data (with {option('pheno')} and {option('covar')})")
    values = columns[name] if name == "FID" else as_categories(columns[name])
    if not any(values):
        raise DataError(f"Column {quoted(column)} is missing for every sample. Choose another for {option(keyword)}.")
    return values


def _with_spaced_ids_split(table: Delimited, samples: Samples) -> Delimited:
    """PLINK's .cluster2, like many a file from `paste`, has a space between FID and IID and tabs after them."""
    if table.delimiter != "\t" or not len(table) or " " not in table.cells[0, 0]:
        return table
    ids = [cell.split() for cell in table.cells[:, 0].tolist()]
    if any(len(pair) != 2 for pair in ids) or any(" " in name for name in samples.ids):
        return table
    return replace(table, cells=np.hstack([np.array(ids, object), table.cells[:, 1:]]))


def _has_header(table: Delimited, samples: Samples, prefix: str | None) -> bool:
    first = table.cells[0].tolist()
    if first[0] and not {*first[:2]}.isdisjoint(samples.ids.tolist()) and sample_id_columns(first) == (None, None):
        return False
    return sample_id_columns(first) != (None, None) or not first[0] or (prefix is not None and not holds_data(first))


def _best_key(table: Delimited, samples: Samples, prefix: str | None, allow_none: bool) -> _Key | None:
    ids, families = samples.ids.tolist(), samples.family_ids.tolist()
    width = table.cells.shape[1]
    family, individual = sample_id_columns(table.header)
    if not table.header and width >= (2 if prefix is None else 3):
        family, individual = 0, 1
    unique = [keys for keys in (ids, families) if len(set(keys)) == len(keys)]
    # Each group is tried only if the ones before it match nothing.
    groups: list[list[_Key]] = []
    if family is not None and individual is not None and samples.has_families:
        pairs = list(zip(families, ids, strict=True))
        groups.append([_Key((family, individual), pairs)])
        if any("_" in name for name in ids):
            groups[0].append(_Key((family, individual), list(map("_".join, pairs)), glued=True))
    elif family is not None and individual is not None:
        # PLINK writes FID_IID where a format, such as VCF, has room for one ID only.
        groups.append([_Key((family, individual), ids, glued=True)])
    if prefix is None and family is not None and individual is not None and samples.has_families:
        _refuse_other_lists(table, groups[0], samples)
    elif family is not None and individual is not None and table.header:
        groups.append([_Key((individual,), keys) for keys in unique if keys is ids])
    else:
        named = [at for at in (individual, family) if at is not None]
        groups.append([_Key((at,), keys) for keys in unique for at in named])
        start = int(table.header[:1] == ["column 1"] and are_row_numbers(table.cells[:, 0]))
        if not named and (start == 0 or (width > 1 and len(set(table.cells[:, start])) == len(table))):
            groups.append([_Key((start,), keys) for keys in unique])
    for group in groups:
        matches = [len(set(key.sample_keys).intersection(key.file_keys(table))) for key in group]
        if any(matches):
            return group[matches.index(max(matches))]
    if allow_none:
        for key in (key for group in groups for key in group):
            _check_respelled_ids(
                table, dict(zip(key.file_keys(table), range(len(table)), strict=True)), key.sample_keys
            )
        return None
    shown = [at for at in (family, individual) if at is not None] or [0]
    theirs = (" ".join(row) for row in table.cells[:, shown].tolist())
    ours = (f"{family_id} {name}".strip() for family_id, name in zip(families, ids, strict=True))
    raise DataError(
        f"No ID in {table.name} matches a sample. It has {listed(theirs, 3)}, and the genotypes have "
        f"{listed(ours, 3)}. Give the same IDs, in columns named FID and IID or in one column that is unique."
    )


def _refuse_other_lists(table: Delimited, pairs: list[_Key], samples: Samples) -> None:
    """A list without a header is FID and IID, but one that matches nobody may be IDs with a remark on each."""
    if table.header or any(set(key.sample_keys).intersection(key.file_keys(table)) for key in pairs):
        return
    firsts, seconds = (set(table.cells[:, at].tolist()) for at in range(2))
    ids, families = set(samples.ids.tolist()), set(samples.family_ids.tolist())
    if len(ids) == len(samples.ids):
        _refuse_ids_on_one_line(table, samples)
        is_other = bool(firsts & ids)
    else:
        is_other = bool(firsts & families) and not any(re.search(r"\d", cell) for cell in seconds)
    if is_other:
        raise DataError(
            f"{table.name} matches no sample as FID and IID, though its first column has samples' IDs. Give it a "
            "header: FID and IID, or ID and a name for its second column."
        )


def _refuse_ids_on_one_line(table: Delimited, samples: Samples) -> None:
    named = set(samples.ids.tolist()).intersection(" ".join(table.cells[0]).split())
    if len(named) > 1:
        raise table.error(0, f"several samples are named ({listed(sorted(named), 3)}). Write one sample a line.")


def _spelled(key: Any) -> str:
    return key if isinstance(key, str) else " ".join(key)


def _check_respelled_ids(table: Delimited, row_of: dict[Any, int], sample_keys: list[Any]) -> None:
    """Spreadsheets turn 007 into 7 and R 100000 into 1e+05, which would lose those samples and no others."""

    def loosely(key: Any) -> Any:
        return tuple(part if (n := as_number(part)) is None or n > 1e15 else n for part in _spelled(key).split())

    strangers = row_of.keys() - set(sample_keys)
    unmatched = {loosely(key): key for key in sample_keys if key not in row_of} if strangers else {}
    for key in sorted(strangers, key=row_of.__getitem__) if unmatched else ():
        if loosely(key) in unmatched:
            raise table.error(
                row_of[key],
                f"the ID {quoted(_spelled(key))} is {quoted(_spelled(unmatched[loosely(key)]))} in the genotypes. "
                "IDs are text: save them so that both files spell them alike.",
            )


def _check_repeats(
    table: Delimited, file_keys: list[Any], row_of: dict[Any, int], sample_keys: list[Any], columns: list[int]
) -> None:
    wanted = set(sample_keys)
    if len(wanted) < len(sample_keys):
        seen = set()
        for key in sample_keys:
            if key in seen and key in row_of:
                raise table.error(row_of[key], f"several samples have the ID {quoted(_spelled(key))}. Rename them.")
            seen.add(key)
    for row, key in enumerate(file_keys if len(row_of) < len(file_keys) else ()):
        last = row_of[key]
        if row != last and key in wanted and (table.cells[row, columns] != table.cells[last, columns]).any():
            raise table.error(
                last, f"{quoted(_spelled(key))} is also on line {table.lines[row]}, with other values. Keep one row."
            )
