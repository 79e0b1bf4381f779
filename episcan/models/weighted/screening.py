"""How the weighted screen is set up for a scan, and what it costs."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.engine.resources import Footprint
from episcan.engine.runner import Runner
from episcan.kernels.bounds import screening_floors
from episcan.models.base import NullScreen, ScanScreen, TraitModel
from episcan.models.design import ScanDesign
from episcan.models.screen.permutations import ScanEachPermutation
from episcan.models.screen.stripes import Stripes, scan_footprint
from episcan.models.weighted.screen import Columns, WeightedScreen

# Nanoseconds a set on one core: a fixed part, and a part for each sample.
_COST = {1: (2000.0, 1.0), 2: (12.0, 0.005), 3: (60.0, 0.008), 4: (700.0, 0.05)}


@dataclass(frozen=True)
class WeightedScreening:
    design: ScanDesign
    model: TraitModel
    is_logistic: bool

    def _columns(self, runner: Runner) -> Columns:
        if runner.device == "cuda":
            logging.getLogger("episcan").warning(
                "The GPU takes only cases and controls without covariates, so this runs on the CPU."
            )
        return Columns(Stripes(self.design), self.model.terms)

    def for_scan(self, runner: Runner) -> ScanScreen:
        return WeightedScreen.of(self._columns(runner), self.is_logistic, self.model)

    def for_permutations(self, permutations: int, runner: Runner) -> NullScreen:
        return ScanEachPermutation(self.design, partial(WeightedScreen.of, self._columns(runner), self.is_logistic))

    def floors(self, scores: Any) -> NDArray[np.float32]:
        return screening_floors(self.design.statistic.screen, scores, 100)

    def expected_seconds(self, permutations: int) -> float:
        fixed, each = _COST[self.design.order]
        return self.design.n_tests * (1 + permutations) * (fixed + each * self.design.data.n_samples) * 1e-9

    def scan_footprint(self) -> Footprint:
        """The lists are made twice: as a whole, and then by class."""
        plain = scan_footprint(self.design)
        return Footprint(plain.shared, 2 * plain.per_thread)

    def null_footprint(self, permutations: int) -> Footprint:
        return self.scan_footprint()
