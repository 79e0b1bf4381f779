"""The phenotype that a study's SNPs are tested against."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.factor import Factor
from episcan.wording import counted, listed

CONTROL, CASE, UNKNOWN = 0, 1, -1


@dataclass(frozen=True, eq=False)
class Trait(ABC):
    """A value for each sample. How SNPs are tested against it is the business of a `TraitModel`."""

    values: NDArray[Any]

    NO_VALUE: ClassVar[float]

    @property
    @abstractmethod
    def known(self) -> NDArray[np.bool_]:
        """Flags for the samples that have a value."""

    @property
    @abstractmethod
    def groups(self) -> NDArray[np.bool_]:
        """Flags [group, sample] for the groups whose genotypes are counted apart.

        The first group stands for the population, as in the test of Hardy-Weinberg equilibrium.
        """

    @property
    @abstractmethod
    def varies(self) -> bool:
        """Whether the known values differ enough for a test."""

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """How many samples there are of each kind, by a plural noun such as "cases"."""

    def describe(self) -> str:
        """The samples in a few words, as in "933 cases and 468 controls"."""
        return " and ".join(counted(size, noun) for noun, size in self.sizes().items())

    def remark_on(self, covariate: Factor) -> str:
        """What a user should know about adjusting this trait for a categorical covariate, if anything."""
        return ""

    def joined(self, rows: NDArray[np.intp]) -> Self:
        """The values at `rows`, in which -1 stands for a sample that has none."""
        return replace(self, values=np.append(self.values, np.array(self.NO_VALUE, self.values.dtype))[rows])

    def select(self, samples: Any) -> Self:
        return replace(self, values=self.values[samples])


class CaseControl(Trait):
    """A trait whose values are CASE, CONTROL or UNKNOWN, as 8-bit integers."""

    NO_VALUE = UNKNOWN

    @classmethod
    def unknown(cls, n_samples: int) -> Self:
        return cls(np.full(n_samples, UNKNOWN, np.int8))

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.values != UNKNOWN

    @property
    def groups(self) -> NDArray[np.bool_]:
        return np.stack([self.values == CONTROL, self.values == CASE])

    @property
    def varies(self) -> bool:
        return all(self.sizes().values())

    def sizes(self) -> dict[str, int]:
        controls, cases = np.count_nonzero(self.groups, axis=1).tolist()
        return {"cases": cases, "controls": controls}

    def remark_on(self, covariate: Factor) -> str:
        in_controls, in_cases = (set(covariate.codes[group].tolist()) for group in self.groups)
        if one_sided := sorted(covariate.levels[level] for level in in_controls ^ in_cases):
            return f"{listed(one_sided)} hold cases only or controls only, so those samples bear on no test."
        return ""


class Quantitative(Trait):
    """A trait whose values are measurements, with NaN for one that is not known."""

    NO_VALUE = np.nan
    FEWEST_VALUES = 11
    """Numbers with so many different values are taken for measurements without being asked to be."""

    @property
    def known(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.values)

    @property
    def groups(self) -> NDArray[np.bool_]:
        return self.known[None]

    @property
    def varies(self) -> bool:
        values = self.values[self.known]
        return bool((values != values[:1]).any())

    def sizes(self) -> dict[str, int]:
        return {"samples": int(np.count_nonzero(self.known))}
