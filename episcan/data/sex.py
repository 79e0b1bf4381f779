"""The samples' sex, from whichever of their columns records it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Texts

UNKNOWN_SEX, MALE, FEMALE = 0, 1, 2
Sexes = NDArray[np.int8]

_COLUMNS = ("sex", "gender")
_WORDS = dict.fromkeys(("1", "m", "male", "man"), MALE) | dict.fromkeys(("2", "f", "female", "woman"), FEMALE)


def recorded_sexes(columns: Mapping[str, Texts], n_samples: int) -> Sexes:
    """Each sample's sex. Of several columns, the last one that has a value counts, which is that of a joined file."""
    sexes = np.full(n_samples, UNKNOWN_SEX, np.int8)
    for name, cells in columns.items():
        if name.lower() in _COLUMNS:
            words = {cell: cell.lower().removesuffix(".0") for cell in set(cells.tolist())}
            # Beside 1 and 2, 0 is PLINK's code for unknown. Beside 1 alone, it is R/qtl's for female.
            meanings = _WORDS if "2" in words.values() else _WORDS | {"0": FEMALE}
            codes = {cell: meanings.get(word, UNKNOWN_SEX) for cell, word in words.items()}
            own = np.fromiter(map(codes.__getitem__, cells.tolist()), np.int8, n_samples)
            sexes = np.where(own == UNKNOWN_SEX, sexes, own)
    return sexes
