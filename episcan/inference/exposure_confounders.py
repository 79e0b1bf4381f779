"""What can confound a test against an exposure though the user has not named it: sex and ancestry."""

from functools import cached_property

import numpy as np

from episcan.inference.ancestry import Ancestry
from episcan.inference.background import sex_terms
from episcan.inference.linkage import Linkage
from episcan.inference.panel import Panel
from episcan.models.exposure.base import ExposureModel, share_explained
from episcan.stats import Floats

NEARLY_ALL = 0.9
"""A variable that shares this much of its variance with the exposure can hardly be told from it."""

_REFINING_SNPS, _SNPS_AT_ONCE = 20_000, 64


class Confounders:
    """Each is found when it is first asked for, and then serves both the scan and its checks."""

    def __init__(self, model: ExposureModel) -> None:
        self._data, self._exposure = model.data.whole, model.exposure

    @cached_property
    def panel(self) -> Panel:
        return Panel(Linkage(self._data))

    @cached_property
    def sex(self) -> Floats:
        """Terms [term, sample]; none if sex is not known, or if it is the exposure under another name."""
        sex = sex_terms(self._data)
        return sex[:0] if (share_explained(sex, self._exposure.contrasts) > NEARLY_ALL).any() else sex

    @cached_property
    def ancestry(self) -> Floats:
        """The components that the data has, after one step of power iteration over far more SNPs than the panel's.

        An exposure can follow ancestry closely, and then what a rough component misses would still confound it.
        """
        found = Ancestry.of(self.panel).scores
        if not len(found) or self._data.n_snps <= len(self.panel.snps):
            return found
        snps, rough, scores = self._data.common_snps(_REFINING_SNPS), found.astype(np.float32), np.zeros_like(found)
        for start in range(0, len(snps), _SNPS_AT_ONCE):
            standardised = self.panel.standardised(snps[start : start + _SNPS_AT_ONCE])
            scores += rough @ standardised.T @ standardised
        return scores
