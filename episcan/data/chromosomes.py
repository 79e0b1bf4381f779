"""Chromosome names, which are text, and which of them are autosomes."""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

OFF_AUTOSOMES = "on X, Y or the mitochondrion"

_NOT_AUTOSOMES = frozenset({"X", "Y", "XY", "MT", "PAR1", "PAR2"})
_HUMAN_AUTOSOMES = 22
_LAST_HUMAN_CODE = 26
_NUMBER = re.compile(r"0*(\d{1,18})(?:\.0+)?", re.ASCII)


def chromosome_key(name: str) -> str:
    """One spelling for each chromosome: chr01, Chr1, 1.0 and 1 are the same, as are chrM and MT."""
    key = name.upper().removeprefix("CHR")
    return number[1] if (number := _NUMBER.fullmatch(key)) else "MT" if key == "M" else key


def chromosome_number(key: str) -> int | None:
    return int(key) if _NUMBER.fullmatch(key) else None


def by_chromosome(names: NDArray[np.object_]) -> dict[str, NDArray[np.intp]]:
    """The indices at which each chromosome stands in `names`, by `chromosome_key`."""
    starts = [0, *(np.flatnonzero(names[1:] != names[:-1]) + 1).tolist()]
    runs = defaultdict(list)
    for start, end in zip(starts, [*starts[1:], len(names)], strict=True):
        if end > start:
            runs[chromosome_key(names[start])].append(np.arange(start, end))
    return {key: np.concatenate(parts) for key, parts in runs.items()}


def off_autosomes(names: NDArray[np.object_], autosomes: int | None = None) -> NDArray[np.bool_]:
    """Flag X, Y and MT, by name or by a code above `autosomes`. That is 22, unless the codes cannot be human."""
    chromosomes = by_chromosome(names)
    numbers = {key: chromosome_number(key) or 0 for key in chromosomes}
    if autosomes is None:
        highest = max(numbers.values(), default=0)
        autosomes = _HUMAN_AUTOSOMES if highest <= _LAST_HUMAN_CODE else highest
    flags = np.zeros(len(names), bool)
    for key, members in chromosomes.items():
        flags[members] = key in _NOT_AUTOSOMES or numbers[key] > autosomes
    return flags
