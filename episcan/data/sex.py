"""The samples' sex, from whichever of their columns records it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Texts

UNKNOWN_SEX, MALE, FEMALE = 0, 1, 2
Sexes = NDArray[np.int8]

_COLUMNS = ("sex", "gender")
_WORDS = dict.fromkeys(("1", "m", "male", "man"), MALE) | dict.fromkeys(("2", "f", "female", "woman"), FEMALE)


def sex_codes(columns: Mapping[str, Texts], n_samples: int) -> NDArray[np.int64]:
    """Each sample's sex. Of several columns, the last one that has a value counts, which is that of a joined file.

    A word that is not understood gets a code of its own above FEMALE, and gives way to one that is.
    """
    sexes, others = np.full(n_samples, UNKNOWN_SEX), {"": UNKNOWN_SEX}
    for name, cells in columns.items():
        if name.lower() in _COLUMNS:
            words = {cell: cell.lower().removesuffix(".0") for cell in set(cells.tolist())}
            # Beside 1 and 2, 0 is PLINK's code for unknown. Beside 1 alone, it is R/qtl's for female.
            meanings = _WORDS if "2" in words.values() else _WORDS | {"0": FEMALE}
            codes = {
                cell: meanings.get(word) or others.setdefault(word, FEMALE + len(others))
                for cell, word in words.items()
            }
            own = np.fromiter(map(codes.__getitem__, cells.tolist()), np.int64, n_samples)
            gives_way = (own == UNKNOWN_SEX) | ((own > FEMALE) & ((sexes == MALE) | (sexes == FEMALE)))
            sexes = np.where(gives_way, sexes, own)
    return sexes


def recorded_sexes(columns: Mapping[str, Texts], n_samples: int) -> Sexes:
    """MALE, FEMALE or UNKNOWN_SEX for each sample."""
    codes = sex_codes(columns, n_samples)
    return np.where(codes > FEMALE, UNKNOWN_SEX, codes).astype(np.int8)
