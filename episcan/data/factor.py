"""A variable with a few levels, such as a SNP's genotype, a study site or an exposure."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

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

    def select(self, samples: NDArray[np.bool_]) -> Self:
        return replace(self, codes=self.codes[samples])

    def indicators(self) -> Floats:
        """The factor as terms [term, sample] of a model: one for each level that occurs, except the first sample's."""
        numbers = numbered(self.codes)
        return (numbers == np.arange(1, numbers.max() + 1)[:, None]) * 1.0


def interaction_df(levels: ArrayLike) -> Any:
    """The degrees of freedom of the highest-order interaction of factors with `levels` [..., factor]."""
    return np.prod(np.subtract(levels, 1), axis=-1)


def joint_df(levels: ArrayLike) -> Any:
    """The degrees of freedom of all the main effects and interactions of factors with `levels` [..., factor]."""
    return np.asarray(levels).prod(-1) - 1
