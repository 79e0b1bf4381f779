"""A table of results, as every command returns and writes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Texts = NDArray[np.object_]
"""An array of `str`, in which the empty string means "not known"."""
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length. NaN and the empty string are missing values."""

    columns: Columns
    formats: dict[str, str] = field(default_factory=dict)
    """How a numeric column is written, as a `format` specification; floats default to six significant digits."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def take(self, rows: Any) -> "Table":
        """The rows that a slice, a mask or an array of indices picks."""
        return Table({name: values[rows] for name, values in self.columns.items()}, self.formats)

    def rows(self) -> Iterator[dict[str, Any]]:
        for values in zip(*(column.tolist() for column in self.columns.values()), strict=True):
            yield dict(zip(self.columns, values, strict=True))
