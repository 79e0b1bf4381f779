"""Checks of the options that several methods share."""

import math
from collections.abc import Iterable, Sized
from numbers import Integral
from typing import Any

from episcan.errors import UsageError
from episcan.wording import counted, option


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise UsageError(f"{option('alpha')} must lie between 0 and 1, not {alpha}.")


def check_significance(alpha: float, permutations: int, null: Sized | None, has_strata: bool) -> None:
    """Refuse a threshold that has two sources, or that no result could reach."""
    check_alpha(alpha)
    if permutations < 0:
        raise UsageError(f"{option('permutations')} must be at least 0, not {permutations}.")
    if permutations and null is not None:
        raise UsageError(f"Give {option('permutations')} or {option('null')}, not both.")
    if has_strata and not permutations:
        raise UsageError(
            f"{option('within')} needs {option('permutations')}. A null file keeps the strata that it was made with."
        )
    count = permutations if null is None else len(null)
    if count and 1 / (1 + count) > alpha:
        needed = math.ceil(min(1 / alpha, 1e18) - 1 - 1e-9)
        raise UsageError(
            f"With {counted(count, 'permutation')} no p can reach alpha {alpha:g}. Use at least {needed:,}."
        )


def permutation_numbers(first: int, count: int) -> range:
    if count < 1 or first < 1:
        raise UsageError("The number of permutations, and that of the first, must be at least 1.")
    return range(first, first + count)


def check_range(name: str, value: Any, low: float, high: float) -> None:
    """Refuse a value outside the limits, or one that is not whole where they are."""
    is_whole = isinstance(low, int)
    if not low <= value <= high or (is_whole and not isinstance(value, Integral)):
        kind = "a whole number" if is_whole else "a number"
        raise UsageError(f"{option(name)} must be {kind} from {low:,} to {high:,}, not {value}.")


def check_choice(name: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise UsageError(f"There is no {option(name)} {value!r}. Choose from: {', '.join(choices)}.")
