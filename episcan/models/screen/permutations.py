"""Permutations that are each a scan of their own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from episcan.engine.memo import Memo
from episcan.engine.space import Tile
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.base import Floors, ScanScreen
from episcan.models.design import ScanDesign
from episcan.models.screen.stripes import scan_tile_shape
from episcan.models.statistics import LRT


def scan_floors(design: ScanDesign, maximum: Any) -> NDArray[Any]:
    """The three floors of a scan that wants only the sets whose own statistic reaches a running maximum."""
    own, lrt = (np.inf, maximum) if design.statistic == LRT else (maximum, np.inf)
    return np.array([own, lrt, maximum], np.asarray(maximum).dtype)


@dataclass(frozen=True, eq=False)
class ScanEachPermutation:
    design: ScanDesign
    screen_for: Callable[[Any], ScanScreen]
    """Makes the screen of one resampled trait."""
    batch_size: int = 1
    _screens: Memo[ScanScreen] = field(default_factory=Memo)

    @property
    def tile_shape(self) -> tuple[int, int]:
        return scan_tile_shape(self.design)

    def candidates(self, tile: Tile, batch: range, trait: Any, floors: Floors) -> Iterator[tuple[Sets, Integers]]:
        screen = self._screens.get(batch, lambda: self.screen_for(trait))
        for sets in screen.candidates(tile, lambda: scan_floors(self.design, floors()[0])):
            yield sets, np.zeros(len(sets), np.int64)
