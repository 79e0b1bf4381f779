"""Chromosome names, which are text, and the many spellings of each."""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

UNPLACED_KEYS = ("", "0")
"""The keys of SNPs whose chromosome is not known."""

_NUMBER = re.compile(r"0*(\d{1,18})(?:\.0+)?", re.ASCII)
_PREFIX = re.compile(r"CHR(?:OMOSOME|OM)?[_ ]?")
_ACCESSION = re.compile(r"((?:NC_|AC_|CM|J)\d+)(?:\.\d+)?", re.ASCII)
_HUMAN = [*map(str, range(1, 23)), "X", "Y"]
_OTHER_NAMES = {
    "X": "0X NC_000086 NC_005120 NC_037357 AC_000187 NC_019484 NC_056080 NC_010461 NC_006621 NC_009175 NC_004354",
    "Y": "0Y NC_000087 NC_010462",
    "Z": "0Z NC_006127 NC_052572",
    "W": "0W NC_006126 NC_052571",
    "XY": "PAR",
    "MT": "M 0M MITO MTDNA NC_012920 NC_001807 J01415 NC_005089 NC_006853",
}
"""The accessions are those of human, mouse, rat, cattle, sheep, pig, dog, horse, fruit fly and chicken."""
_KEYS = {name: key for key, names in _OTHER_NAMES.items() for name in names.split()} | {
    f"{prefix}{number:06}": key
    # The human chromosomes have consecutive accessions: GRCh37 and GRCh38 in RefSeq and GenBank, and T2T-CHM13.
    for prefix, first in (("NC_", 1), ("CM", 663), ("NC_", 60925))
    for number, key in enumerate(_HUMAN, first)
}


def chromosome_key(name: str) -> str:
    """One spelling for each chromosome: chr01, 1.0, NC_000001.11 and 1 are the same, as are chrM and MT."""
    key = name.upper()
    key = key[prefix.end() :] if (prefix := _PREFIX.match(key)) else key
    if number := _NUMBER.fullmatch(key):
        return number[1]
    return _KEYS.get(accession[1] if (accession := _ACCESSION.fullmatch(key)) else key, key)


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
