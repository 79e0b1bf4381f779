"""A variable with a few levels, such as a SNP's genotype, a study site or an exposure."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.stats import Floats, numbered


@dataclass(frozen=True, eq=False)
class Factor:
    name: str
    levels: list[str]
    codes: NDArray[Any]
    """For each sample, the number of its level."""

    @classmethod
    def of(cls, name: str, values: NDArray[Any]) -> Self:
        """A factor with a level for each distinct value, in the order in which the values first appear."""
        numbers: dict[Any, int] = {}
        codes = np.array([numbers.setdefault(value, len(numbers)) for value in values.tolist()])
        return cls(name, list(map(str, numbers)), codes)

    @property
    def masks(self) -> NDArray[np.bool_]:
        """Flags [level, sample] for the samples at each level."""
        return self.codes == np.arange(len(self.levels))[:, None]

    def select(self, samples: NDArray[np.bool_]) -> Self:
        return replace(self, codes=self.codes[samples])

    def indicators(self) -> Floats:
        """The factor as terms [term, sample] of a model: one for each level that occurs, except the first sample's."""
        numbers = numbered(self.codes)
        return (numbers == np.arange(1, numbers.max() + 1)[:, None]) * 1.0


def interaction_df(levels: Iterable[int]) -> int:
    """The degrees of freedom of the highest-order interaction of factors with so many levels each."""
    return math.prod(count - 1 for count in levels)


def joint_df(levels: Iterable[int]) -> int:
    """The degrees of freedom of all the main effects and interactions of factors with so many levels each."""
    return math.prod(levels) - 1
