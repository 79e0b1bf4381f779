"""The null distribution of a method's best score, from shuffled labels or residuals."""

import logging
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.data.trait import Trait
from episcan.errors import DataError
from episcan.stats import SMALLEST_P, Floats, numbered

_LEVELS = (0.05, 0.01, 0.001)

DESIGN_KEYS = {
    "statistic": "the statistic {}",
    "order": "order {}",
    "data": "other genotypes, phenotypes or filters",
    "sets": "other SNP sets",
    "options": "other search options or covariates, or by an earlier release of the search",
    "adjustment": "another exposure or other covariates, or another choice of what to adjust for",
    "strata": "other strata",
    "scheme": "another way of shuffling",
}
"""What can describe a null, and how to say that it differs."""


def strata_numbers(within: NDArray[Any], trait: Trait) -> NDArray[np.int64]:
    """Number the strata by their first sample, so that their names do not matter."""
    if np.shape(within) != trait.values.shape:
        raise DataError(
            f"There are {np.size(within):,} strata labels for {len(trait.values):,} samples. Give one for each."
        )
    strata = numbered(within)
    if (trait.values == trait.values[np.unique(strata, return_index=True)[1]][strata]).all():
        logging.getLogger("episcan").warning(
            "No stratum holds two different phenotypes, so no label can move and nothing can pass. Use coarser strata."
        )
    return strata


@dataclass(frozen=True, eq=False)
class Null:
    """The largest score under each of some label permutations."""

    permutations: NDArray[np.int64]
    seeds: NDArray[np.int64]
    maxima: Floats
    design: dict[str, str]
    """What was permuted: the statistic, and names for the data, SNP sets and strata."""
    lrt_maxima: Floats | None = field(default=None, kw_only=True)
    """Shuffling within strata keeps main effects, under which the maxima of `g` are too low to judge `lrt` by."""

    def for_lrt(self) -> "Null":
        """The null that `lrt` is judged by. Unlike `g`, it is never negative."""
        maxima = self.maxima if self.lrt_maxima is None else self.lrt_maxima
        return replace(self, maxima=np.maximum(maxima, 0), lrt_maxima=None)

    def __len__(self) -> int:
        return len(self.maxima)

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.maxima)

    def check_design(self, design: dict[str, str]) -> None:
        """Refuse a null that does not belong to the analysis described by `design`."""
        for key, value in (design | {"adjustment": design.get("adjustment", "unknown")}).items():
            if (own := self.design.get(key, "unknown")) != value:
                raise DataError(
                    f"The null was made with {DESIGN_KEYS[key].format(own)}. "
                    "Run `episcan permute` again with this analysis's data and options."
                )

    def p_fwer(self, scores: Floats) -> Floats:
        return (1 + len(self) - np.searchsorted(self._sorted, scores, "left")) / (1 + len(self))

    def threshold(self, alpha: float) -> float:
        """The value that a score must exceed for `p_fwer` to be at most `alpha`; infinite with too few permutations."""
        allowed = math.floor(alpha * (1 + len(self)) + 1e-9)
        return float(self._sorted[-min(allowed, len(self))]) if allowed else math.inf

    def threshold_interval(self, alpha: float) -> tuple[float, float]:
        """A distribution-free 95% interval for the true threshold; the upper end is infinite if it is out of reach."""
        from scipy.special import bdtr

        below = bdtr(np.arange(len(self)), len(self), 1 - alpha)
        bounded = np.concatenate([[-math.inf], self._sorted, [math.inf]])
        return float(bounded[np.searchsorted(below, 0.025, "right")]), float(bounded[np.searchsorted(below, 0.975) + 1])

    def details(self) -> dict[str, Any]:
        """What the provenance record says of this null; None stands for a value that is out of reach."""
        thresholds = {}
        for alpha in _LEVELS:
            values = (self.threshold(alpha), *self.threshold_interval(alpha))
            finite = [value if math.isfinite(value) else None for value in values]
            thresholds[str(alpha)] = dict(zip(("threshold", "ci_low", "ci_high"), finite, strict=True))
        of_lrt = {} if self.lrt_maxima is None else {"lrt_thresholds": self.for_lrt().details()["thresholds"]}
        return self.design | {"permutations": len(self), "thresholds": thresholds} | of_lrt

    def summary(self) -> list[str]:
        sentences = []
        for alpha in _LEVELS:
            threshold, (low, high) = self.threshold(alpha), self.threshold_interval(alpha)
            interval = f"{max(low, self._sorted[0]):.4g} " + (f"to {high:.4g}" if math.isfinite(high) else "or more")
            found = f"{threshold:.4g} (95% interval: {interval})"
            needs = f"needs at least {round(1 / alpha) - 1:,} permutations"
            sentences.append(f"Family-wise {alpha * 100:g}% threshold: {found if math.isfinite(threshold) else needs}.")
        if self.lrt_maxima is not None:
            sentences.append(f"Those are for g. For lrt: {self.for_lrt().summary()[0]}")
        return sentences

    def extrapolated_p(self, scores: Floats) -> Floats:
        """For scores past every permutation, the tail of a Gumbel distribution with the maxima's mean and variance."""
        scale = max(float(self.maxima.std()) * math.sqrt(6) / math.pi, 1e-12)
        distance = np.maximum((scores - self.maxima.mean()) / scale + np.euler_gamma, 0)
        p = np.clip(-np.expm1(-np.exp(-distance)), SMALLEST_P, 1 / (1 + len(self)))
        return np.where(scores > self._sorted[-1], p, np.nan)
