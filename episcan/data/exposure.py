"""A variable whose interaction with each SNP is tested: a number or a category for each sample."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from episcan.data.factor import Factor
from episcan.stats import Floats

FEWEST_IN_A_BAND = 30

_BAND_EDGES = [NormalDist().cdf(quarter / 4) for quarter in range(-16, 17)]
"""Bands are narrowest in the tails, whose samples weigh most in a test of slopes."""
_MOST_VALUES_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Exposure:
    name: str
    values: Floats
    """For each sample, its measurement or the number of its category."""
    categories: list[str]
    """In alphabetical order, so that the first is the reference in any cohort; none for a measurement."""

    @classmethod
    def of(cls, name: str, values: NDArray[Any]) -> Self:
        """An exposure from floats or from texts, none of which is missing."""
        if values.dtype.kind == "f":
            return cls(name, values, [])
        categories, codes = np.unique(values, return_inverse=True)
        return cls(name, codes.astype(np.float64), categories.tolist())

    def column(self) -> NDArray[Any]:
        """The values as `of` takes them."""
        return np.array(self.categories, object)[self.values.astype(np.int64)] if self.categories else self.values

    def select(self, samples: NDArray[np.bool_]) -> Self:
        return replace(self, values=self.values[samples])

    @property
    def df(self) -> int:
        """The degrees of freedom of its interaction with an allele count."""
        return max(len(self.categories) - 1, 1)

    def details(self) -> dict[str, Any]:
        """What a result's record says of it."""
        return {"name": self.name, "categories": self.categories}

    @cached_property
    def contrasts(self) -> Floats:
        """The centred terms [term, sample] that a SNP multiplies: the measurement, or each category but the first."""
        terms = self.values == np.arange(1, self.df + 1)[:, None] if self.categories else self.values[None]
        return terms - terms.mean(1, keepdims=True)

    @cached_property
    def curves(self) -> Floats:
        """The terms that make a measurement's main effect a cubic spline, with knots at its quartiles."""
        if self.categories:
            return np.empty((0, len(self.values)))
        x = self.contrasts[0] / (np.abs(self.contrasts).max() or 1)
        # Pieces that reached into a long tail would be nearly collinear with the cube.
        x = x - np.median(x) if (x**3).sum() > 0 else np.median(x) - x
        return np.vstack([x**2, x**3, np.maximum(np.quantile(x, [0.25, 0.5, 0.75])[:, None] - x, 0) ** 3])

    @cached_property
    def bands(self) -> NDArray[np.int64]:
        """Numbers, from 0, for the groups of samples that share a variance: categories, or ranges of a measurement."""
        levels, codes = np.unique(self.values, return_inverse=True)
        if self.categories or len(levels) <= 2:
            return codes
        ascending, edges, taken = np.sort(self.values), [], 0
        for edge in np.quantile(ascending, _BAND_EDGES, method="lower").tolist():
            up_to = int(np.searchsorted(ascending, edge, "right"))
            if min(up_to - taken, len(ascending) - up_to) >= FEWEST_IN_A_BAND:
                edges.append(edge)
                taken = up_to
        return np.searchsorted(edges, self.values)

    def groups(self) -> Factor:
        """A few groups for a table or a figure: the categories, a measurement's few values, or its thirds."""
        if self.categories:
            return Factor(self.name, self.categories, self.values.astype(np.int64))
        if len(edges := np.unique(self.values)) > _MOST_VALUES_SHOWN:
            edges = np.unique(np.quantile(self.values, [1 / 3, 2 / 3, 1], method="lower"))
        codes = np.searchsorted(edges, self.values)
        ranges = [(self.values[codes == code].min(), edge) for code, edge in enumerate(edges)]
        return Factor(
            self.name, [f"{low:g}" if low == high else f"{low:.4g} to {high:.4g}" for low, high in ranges], codes
        )
