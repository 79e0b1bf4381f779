"""Tables that would read without an error, though their cells do not mean what episcan's genotypes do."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from episcan.data.table import Texts
from episcan.errors import DataError
from episcan.io.cells import as_number
from episcan.io.genotypes.calls import Coding
from episcan.wording import quoted

_ALLELE_COLUMN = re.compile(r"(.+?)(?:[._ -]+(?:[12]|(?:a|allele)[._ ]?[12]?|b)|#2)?", re.IGNORECASE | re.DOTALL)


def refuse_centred_codes(file: str, codings: Iterable[Coding | None]) -> None:
    """Where no SNP has a 2, -1 is likely a homozygote, as genomic prediction writes it, and not a missing call."""
    numbers = {as_number(cell) for coding in set(codings) if coding for cell in coding.codes}
    if {-1, 1} <= numbers and 2 not in numbers:
        raise DataError(
            f"{file} has the genotypes -1, 0 and 1, and no 2. If -1 is a homozygote, add 1 to every genotype; "
            "if it is a missing call, write NA."
        )


def refuse_allele_columns(file: str, names: Texts, counts: NDArray[np.int32]) -> None:
    """Refuse a column for each allele, such as rs1.1 and rs1.2, which are 1 and 2 with 0 in both, or else 0 and 1."""
    if len(names) % 2 or len(names) < 4:
        return
    are_alleles = (counts[::2, 0] == counts[1::2, 0]).all() or not counts[:, 2].any()
    stems = (match and match[1] for match in map(_ALLELE_COLUMN.fullmatch, names))
    if are_alleles and all(first == second for first, second in zip(stems, stems, strict=True)):
        raise DataError(
            f"{file} has a column for each allele, such as {quoted(names[0])} and {quoted(names[1])}. "
            "Give each SNP one column, with 0, 1 and 2 or letters such as AG."
        )
