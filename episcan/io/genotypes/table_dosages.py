"""The variables of a table that could be dosages, since all their values are numbers from 0 to 2."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.genotypes import MISSING, Dosages, pack_bed
from episcan.kernels.calls import call_dosages
from episcan.kernels.tokens import Bytes, pack_tokens

NumberBlocks = Callable[[NDArray[np.intp]], Iterator[tuple[int, slice, Dosages]]]
"""Gives the numbers [sample, variable] of some variables, after their first sample and their places among those."""

_LEAST_FRACTIONS = 3
"""Fewer fractions than this among a SNP's calls are more likely slips than dosages."""


@dataclass(frozen=True)
class TableDosages:
    variables: NDArray[np.intp]
    rows: Bytes
    """Their hard calls, as .bed rows."""
    fractional: NDArray[np.int64]
    uncertain: NDArray[np.int64]
    """For each, how many values are too far from a whole number to be called."""

    @classmethod
    def find(cls, blocks: NumberBlocks, candidates: NDArray[np.intp], n_samples: int) -> Self:
        rows = np.zeros((len(candidates), -(-n_samples // 4)), np.uint8)
        fractional, uncertain, unfit = np.zeros((3, len(candidates)), np.int64)
        bed_codes = pack_bed(np.arange(MISSING + 1)[:, None]).T.copy()
        for first_sample, places, numbers in blocks(candidates) if len(candidates) else ():
            codes = np.full(numbers.shape, MISSING, np.uint8)
            call_dosages(numbers.reshape(-1), codes.reshape(-1))
            pack_tokens(
                codes & np.uint8(MISSING), first_sample, np.zeros(numbers.shape[1], np.intp), bed_codes, rows[places]
            )
            fractional[places] += (numbers > np.floor(numbers)).sum(0)
            uncertain[places] += ((codes == MISSING) & (numbers >= 0)).sum(0)
            unfit[places] += ((numbers < 0) | (numbers > 2.001)).sum(0)
        return cls(candidates, rows, fractional, uncertain).select((unfit == 0) & (fractional > 0))

    def select(self, flags: NDArray[np.bool_]) -> Self:
        return type(self)(self.variables[flags], self.rows[flags], self.fractional[flags], self.uncertain[flags])

    @property
    def are_plain(self) -> NDArray[np.bool_]:
        """Flags for the variables that have too many fractions for slips."""
        return self.fractional >= _LEAST_FRACTIONS

    @property
    def tally(self) -> dict[str, int]:
        return {"fractional": int(self.fractional.sum()), "uncertain": int(self.uncertain.sum())}


def read_table_dosages(
    blocks: NumberBlocks, variables: NDArray[np.intp], n_samples: int, rows: NDArray[np.intp]
) -> Dosages:
    """The dosages of some ascending variables, with NaN for those that are not among `variables`."""
    out, chosen = np.full((len(rows), n_samples), np.nan, np.float32), np.flatnonzero(np.isin(rows, variables))
    for first_sample, places, numbers in blocks(rows[chosen]):
        out[chosen[places], first_sample : first_sample + len(numbers)] = numbers.T
    return out
