"""The columns of a table that describe its samples."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from episcan.data.dataset import Samples
from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_number, find_name, is_missing
from episcan.io.genotypes.column_roles import named_otherwise
from episcan.io.genotypes.grid import Grid
from episcan.io.headings import are_row_numbers, sample_id_columns
from episcan.wording import listed


def set_aside(
    grid: Grid, names: list[str], not_snps: Sequence[str], phenotype: str | None, by_name: bool = True
) -> list[int]:
    """The columns that are not SNPs on the user's word or, with `by_name`, by their names."""
    aside = {names.index(find_name(name, names, grid.name)) for name in not_snps}
    aside.update(named_otherwise(names) if by_name else ())
    if phenotype is not None:
        with contextlib.suppress(DataError):
            aside.add(names.index(find_name(phenotype, names, grid.name)))
    return sorted(aside)


def find_ids(columns: dict[str, Texts], n_samples: int, named: list[str]) -> tuple[Samples, *tuple[str, ...]]:
    """The samples, with the IDs taken out of `columns`, and a note on which those were."""
    names = list(columns)
    family, individual = (None if at is None else names[at] for at in sample_id_columns(names))
    if names[:1] == ["column 1"] and are_row_numbers(columns["column 1"]):
        del columns["column 1"]
    if individual is None:
        others = (name for name in columns if name == "column 1" or name not in named)
        individual = next((name for name in others if _could_be_ids(columns[name], first=name == names[0])), None)
    if individual is None:
        family, individual = None, family
    samples = Samples.anonymous(n_samples)
    if individual is None:
        return (replace(samples, columns=columns),)
    ids = columns.pop(individual)
    families = samples.family_ids if family is None else columns.pop(family)
    repeats = n_samples - len(set(ids if family is None else zip(families, ids, strict=True)))
    repeated = f" Rows that repeat an earlier ID, and count as samples of their own: {repeats:,}." if repeats else ""
    return Samples(families, ids, columns), f"Sample IDs from {listed(filter(None, (family, individual)))}.{repeated}"


def _could_be_ids(cells: Texts, first: bool) -> bool:
    names = (cell.isdigit() if as_number(cell) is not None else not is_missing(cell) for cell in cells[:100])
    return all(names) and (first or not cells[0].isdigit()) and len(set(cells)) == len(cells)
