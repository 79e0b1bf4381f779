"""Null files: a TSV row for each permutation, which also says what was permuted.

Every row stands alone, so a file that was redirected, renamed or concatenated can still be checked.
"""

from dataclasses import replace

import numpy as np

from episcan.data.table import Table
from episcan.errors import DataError
from episcan.inference.null import DESIGN_KEYS, Null
from episcan.io.delimited import read_delimited
from episcan.io.files import FilePath
from episcan.io.output import write_table
from episcan.stats import DECIMALS
from episcan.wording import option

FORMAT_VERSION = 1

_NUMBERS = ("permutation", "max", "seed", "format")
_MAXIMA = ("max", "max_lrt")


def null_table(null: Null) -> Table:
    design = {name: np.full(len(null), value, object) for name, value in null.design.items()}
    numbers = {"permutation": null.permutations, "max": null.maxima, "seed": null.seeds}
    if null.lrt_maxima is not None:
        numbers["max_lrt"] = null.lrt_maxima
    columns = numbers | design | {"format": np.full(len(null), FORMAT_VERSION)}
    return Table(columns, dict.fromkeys(_MAXIMA, f".{DECIMALS}f"))


def write_null(null: Null, path: FilePath) -> None:
    write_table(null_table(null), path)


def read_null(path: FilePath) -> Null:
    """Read a null file, or several that were concatenated with their headers."""
    table = read_delimited(path)
    if absent := [name for name in _NUMBERS if name not in table.header]:
        raise DataError(
            f"{table.name} has no column {absent[0]!r}, so it is no null file. Use `episcan permute`'s output."
        )
    rows = np.flatnonzero(table.column("permutation") != "permutation")
    table = replace(table, cells=table.cells[rows], lines=[table.lines[row] for row in rows])
    if not len(table):
        raise DataError(f"{table.name} holds no permutations. Run `episcan permute` again.")
    numbers = {name: table.numbers(name) for name in table.header if name in _NUMBERS + _MAXIMA}
    for name, values in numbers.items():
        whole = name in _MAXIMA or (values == np.floor(values)) & (values >= 0) & (values < 2.0**64)
        if (bad := np.flatnonzero(~(np.isfinite(values) & whole))).size:
            raise table.error(bad[0], f"{name} is {table.column(name)[bad[0]]!r}. Run `episcan permute` again.")
    if numbers["format"].max() > FORMAT_VERSION:
        raise DataError(f"{table.name} has null format {numbers['format'].max():.0f}, from a later episcan. Upgrade.")
    design = {name: table.column(name) for name in table.header if name in DESIGN_KEYS}
    for name, cells in design.items():
        if (odd := np.flatnonzero(cells != cells[0])).size:
            raise table.error(odd[0], f"its {name} differs from the first row's. Join only runs of one analysis.")
    seeds = table.column("seed")
    first_rows: dict[tuple[str, float], int] = {}
    for row, key in enumerate(zip(seeds.tolist(), numbers["permutation"].tolist(), strict=True)):
        if first_rows.setdefault(key, row) != row:
            raise table.error(
                row,
                f"permutation {key[1]:.0f} is repeated. Give each run its own {option('first')} or {option('seed')}.",
            )
    exact_seeds = [
        int(seed) if seed.isdecimal() else int(near) for seed, near in zip(seeds, numbers["seed"], strict=True)
    ]
    shared = {name: values[0] for name, values in design.items()}
    permutations = numbers["permutation"].astype(np.int64)
    return Null(permutations, np.array(exact_seeds), numbers["max"], shared, lrt_maxima=numbers.get("max_lrt"))
