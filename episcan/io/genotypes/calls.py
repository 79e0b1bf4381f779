"""The ways in which tables spell genotypes."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from episcan.data.genotypes import MISSING
from episcan.io.cells import is_missing

Call = int | tuple[str, str]
"""A genotype code, or two alleles."""

_COUNT = re.compile(r"([012])([.,]0*(e[+-]?0+)?)?", re.IGNORECASE)
_NO_CALL = re.compile(r"00|-[19]([.,]0*(e[+-]?0+)?)?|[-?][/| ]?[-?]|\.[/|][.\w]|\w[/|]\.|\. ?\.|NA[/| ]NA", re.I)
_ALLELE = r"([A-Z0-4]|[ACGT]+|INS|DEL)"
_PAIR = re.compile(rf"([A-Z])([A-Z])|{_ALLELE}(?: ?[/|] ?| ){_ALLELE}", re.IGNORECASE | re.ASCII)
_BASES = re.compile(r"[ACGT]+|I|D|INS|DEL")


@dataclass(frozen=True, eq=False)
class Coding:
    """How to read one column."""

    codes: dict[str, int]
    """The genotype code of each distinct cell."""
    alleles: tuple[str, ...] | None
    """Where the cells spell alleles, those that occur: the other one, then the counted one."""

    @property
    def has_letters(self) -> bool:
        return any(not allele.isdigit() for allele in self.alleles or ())

    @property
    def has_bases(self) -> bool:
        return self.has_letters and all(_BASES.fullmatch(allele.upper()) for allele in self.alleles or ())

    @property
    def genotypes(self) -> set[int]:
        return set(self.codes.values()) - {MISSING}


DOSAGES = Coding({"0": 0, "1": 1, "2": 2}, None)
"""The coding of a column of dosages, once they are hard calls."""


def parse_call(cell: str) -> Call | None:
    """What a cell says, before its column is known; None if it is no genotype."""
    if count := _COUNT.fullmatch(cell):
        return int(count[1])
    if is_missing(cell) or _NO_CALL.fullmatch(cell):
        return MISSING
    if pair := _PAIR.fullmatch(cell):
        return pair[1] or pair[3], pair[2] or pair[4]
    return None


def find_coding(cells: Iterable[str]) -> Coding | None:
    """The coding of a column with these distinct cells; None unless all are genotypes of one SNP."""
    calls = {}
    for cell in cells:
        if (call := parse_call(cell)) is None:
            return None
        calls[cell] = call
    calls = _in_context(calls)
    codes = {cell: call for cell, call in calls.items() if isinstance(call, int)}
    pairs = {cell: call for cell, call in calls.items() if isinstance(call, tuple)}
    if not pairs:
        return Coding(codes, None)
    alleles = sorted({allele for pair in pairs.values() for allele in pair})
    if len(alleles) > 2 or set(codes.values()) - {MISSING}:
        return None
    # With one allele only, it is the other one, unless it is VCF's 1.
    counted = alleles[-1] if len(alleles) == 2 or alleles == ["1"] else None
    return Coding(codes | {cell: pair.count(counted) for cell, pair in pairs.items()}, tuple(alleles))


def likeliest_coding(cells: Counter[str]) -> Coding:
    """The coding that covers most of a column that has other cells too."""
    calls = _in_context({cell: call for cell in cells if (call := parse_call(cell)) is not None})
    copies: Counter[str] = Counter()
    for cell, call in calls.items():
        for allele in call if isinstance(call, tuple) else ():
            copies[allele] += cells[cell]
    common = {allele for allele, _ in copies.most_common(2)}
    counts = [cell for cell, call in calls.items() if isinstance(call, int)]
    pairs = [cell for cell, call in calls.items() if call == MISSING or (isinstance(call, tuple) and {*call} <= common)]
    likeliest = max(counts, pairs, key=lambda group: sum(cells[cell] for cell in group))
    return find_coding(likeliest) or Coding({}, None)


def _in_context(calls: dict[str, Call]) -> dict[str, Call]:
    """Settle what depends on the column: letter case, and whether N and 0 are alleles or missing."""
    pairs = [call for call in calls.values() if isinstance(call, tuple)]
    is_n_an_allele = ("N", "n") in pairs or ("n", "N") in pairs
    unknown = {"N", "n"} if not is_n_an_allele else set()
    if any(allele.isalpha() and allele not in unknown for pair in pairs for allele in pair):
        unknown.add("0")
        # Spreadsheets shorten 00 to 0.
        calls = calls | {"0": MISSING} if "0" in calls else calls
    calls = {cell: MISSING if _is_uncalled(call, unknown) else call for cell, call in calls.items()}
    alleles = {allele for call in calls.values() if isinstance(call, tuple) for allele in call}
    if len(alleles) == 2 and len({allele.upper() for allele in alleles}) == 1:
        return calls
    return {
        cell: (call[0].upper(), call[1].upper()) if isinstance(call, tuple) else call for cell, call in calls.items()
    }


def _is_uncalled(call: Call, unknown: set[str]) -> bool:
    if not isinstance(call, tuple) or unknown.isdisjoint(call):
        return False
    return all(allele in unknown or _BASES.fullmatch(allele.upper()) for allele in call)
