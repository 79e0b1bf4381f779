"""Checks, conversions and hashes of arrays."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from episcan.errors import DataError

ID_LENGTH = 16


def as_texts(values: ArrayLike, size: int, what: str) -> list[str]:
    array = np.asarray(values, object)
    if array.shape != (size,):
        raise DataError(f"There are {array.size:,} {what} where the genotypes, as samples by SNPs, need {size:,}.")
    return [str(value) for value in array.tolist()]


def as_codes(
    values: Any, highest: int, missing_code: int, what: str, meaning: str, offset: int = 0
) -> NDArray[np.int8]:
    """Whole numbers from 0 to `highest`, with `missing_code` for NaN, -1 and masked entries.

    `offset` is the index that the first entry along the last axis has in the user's array.
    """
    array = np.asarray(values)
    fix = f"Give {meaning}, and NaN or -1 if missing."
    if array.dtype.kind not in "biuf":
        try:
            array = array.astype(float)
        except (TypeError, ValueError):
            raise DataError(f"`{what}` holds something other than numbers. {fix}") from None
    missing = (array == -1) | np.isnan(array) | np.ma.getmask(values)
    with np.errstate(invalid="ignore"):
        codes = array.astype(np.int8)
    if (wrong := ((codes != array) | (codes.view(np.uint8) > highest)) & ~missing).any():
        at = np.argwhere(wrong)[0].tolist()
        raise DataError(f"{what}{[*at[:-1], at[-1] + offset]} is {array[tuple(at)]}. {fix}")
    codes[missing] = missing_code
    return codes


def short_id(*arrays: NDArray[Any]) -> str:
    """A name for some arrays' content, which no spreadsheet takes for a number."""
    return "x" + hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:ID_LENGTH]
