"""The screen of a scan against an exposure: bound every SNP of a tile, and hand over the highest first."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from episcan.engine.resources import Footprint
from episcan.engine.runner import Runner
from episcan.engine.space import Tile
from episcan.kernels.exposure_squares import summed_pairs
from episcan.kernels.packing import Integers
from episcan.kernels.tables import Sets
from episcan.models.base import Floors
from episcan.models.design import ScanDesign

if TYPE_CHECKING:
    from episcan.models.exposure.base import ExposureModel

_TILE_SECONDS = 0.6
"""Each tile starts from a lower floor than it ends with, so fewer tiles mean fewer exact fits."""
_FEWEST_SNPS, _MOST_SNPS = 512, 100_000
_FIRST_BATCH, _LARGEST_BATCH = 8, 256
_NANOSECONDS_A_CALL, _NANOSECONDS_A_PRODUCT = 0.3, 0.03


def _candidates(design: ScanDesign, model: "ExposureModel", tile: Tile, floors: Floors) -> Iterator[Sets]:
    sets = np.sort(design.space.last_snps(tile.columns))[:, None]
    bounds = model.upper_bounds(sets)
    waiting, size = np.argsort(-bounds, kind="stable"), _FIRST_BATCH
    while len(waiting := waiting[bounds[waiting] >= floors()[-1]]):
        yield sets[waiting[:size]]
        waiting, size = waiting[size:], min(2 * size, _LARGEST_BATCH)


@dataclass(frozen=True, eq=False)
class _ScanScreen:
    design: ScanDesign
    model: "ExposureModel"
    tile_shape: tuple[int, int]

    def candidates(self, tile: Tile, floors: Floors) -> Iterator[Sets]:
        return _candidates(self.design, self.model, tile, floors)


@dataclass(frozen=True, eq=False)
class _NullScreen:
    design: ScanDesign
    tile_shape: tuple[int, int]
    batch_size: int = 1

    def candidates(self, tile: Tile, batch: range, traits: Any, floors: Floors, /) -> Iterator[tuple[Sets, Integers]]:
        return ((sets, np.zeros(len(sets), np.int64)) for sets in _candidates(self.design, traits, tile, floors))


@dataclass(frozen=True, eq=False)
class ExposureScreening:
    design: ScanDesign
    model: "ExposureModel"

    @property
    def _products(self) -> int:
        return len(summed_pairs(len(self.model.basis.rows) + 1, self.model.basis.multipliers))

    @property
    def _seconds_a_snp(self) -> float:
        return (
            1e-9
            * (self.design.data.n_samples + 2_000)
            * (_NANOSECONDS_A_CALL + _NANOSECONDS_A_PRODUCT * self._products)
        )

    def _tile_shape(self, runner: Runner) -> tuple[int, int]:
        if runner.device == "cuda":
            logging.getLogger("episcan").warning("A scan against an exposure runs on the CPU.")
        return 1, min(max(int(_TILE_SECONDS / self._seconds_a_snp), _FEWEST_SNPS), _MOST_SNPS)

    def for_scan(self, runner: Runner) -> _ScanScreen:
        return _ScanScreen(self.design, self.model, self._tile_shape(runner))

    def for_permutations(self, permutations: int, runner: Runner) -> _NullScreen:
        return _NullScreen(self.design, self._tile_shape(runner))

    def floors(self, scores: Any) -> NDArray[np.float32]:
        return (np.asarray(scores) * (1 - 1e-6) - 1e-5).astype(np.float32)

    def expected_seconds(self, permutations: int) -> float:
        return (1 + permutations) * (self.design.n_tests + _FEWEST_SNPS) * self._seconds_a_snp

    def scan_footprint(self) -> Footprint:
        """Copies of the terms; and for each thread one more, the genotypes of a batch and its SNPs' sums."""
        terms = 8 * self.design.data.n_samples * (len(self.model.terms) + self.model.basis.multipliers + 4)
        return Footprint(4 * terms, terms + (1 << 26) + 32 * _FEWEST_SNPS * self._products)

    def null_footprint(self, permutations: int) -> Footprint:
        scan = self.scan_footprint()
        return Footprint(3 * scan.shared, scan.per_thread)
