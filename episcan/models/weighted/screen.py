"""Screening tiles in two stages: every set on rounded residuals, and then the few that are left on the true ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from episcan.engine.memo import Memo
from episcan.engine.space import Tile
from episcan.kernels.bit_products import Singles
from episcan.kernels.genotype_sums import in_pairs, sum_by_genotype, sum_by_mask
from episcan.kernels.lanes import FLOAT_LANES
from episcan.kernels.packing import Words
from episcan.kernels.tables import Sets
from episcan.kernels.weighted_bounds import WeightedBound
from episcan.kernels.weighted_screen import table_kernel
from episcan.models.base import Floors, Residuals, TraitModel
from episcan.models.batches import with_planes
from episcan.models.cell_scores import cell_sums
from episcan.models.design import ScanDesign
from episcan.models.linear_algebra import orthogonal_basis
from episcan.models.screen.stripes import Stripes, scan_tile_shape, snps_by_panel
from episcan.models.screen.tiles import TileCounter
from episcan.models.weighted.rounding import Rounding
from episcan.stats import Floats

_CANDIDATES = 1 << 14
_SETS_A_BATCH = 512
"""The floors rise as batches are scored, which spares the later ones."""
_UNROUNDED_MARGIN = 1e-3


@dataclass(frozen=True, eq=False)
class Columns:
    """What the screen needs of the genotypes and covariates. The permutations of a trait share it."""

    stripes: Stripes
    terms: Floats
    _overlaps: Memo[Floats] = field(default_factory=Memo)

    @property
    def design(self) -> ScanDesign:
        return self.stripes.design

    @property
    def overlaps(self) -> Floats:
        """For each SNP, the share of its genotypes that the covariates explain beyond chance, summed over contrasts."""
        return self._overlaps.get(None, self._find_overlaps)

    def _find_overlaps(self) -> Floats:
        data, snps = self.design.data, self.design.space.snps
        shares, basis = np.zeros(data.n_snps), orthogonal_basis(self.terms)[0][1:].T
        if not basis.size:
            return shares
        scanned, pairs = data.genotypes.select(snps), in_pairs(basis)
        for block in scanned.blocks():
            sums = np.zeros((len(snps[block]), 3, basis.shape[1]))
            sum_by_genotype(scanned.planes(block), pairs, sums)
            squares = (np.concatenate([-sums.sum(1, keepdims=True), sums], axis=1) ** 2).sum(2)
            shares[snps[block]] = (squares / np.maximum(data.counts[snps[block]].sum(1), 1)).sum(1) / data.n_samples
        return np.maximum(shares - 3 * basis.shape[1] / data.n_samples, 0)


@dataclass(frozen=True, eq=False)
class WeightedScreen:
    """Finds, in a tile, the SNP sets that may reach the floors."""

    columns: Columns
    residuals: Residuals
    """Those of the model with the covariates alone."""
    is_logistic: bool
    _last_sides: Memo[Singles] = field(default_factory=Memo)

    @classmethod
    def of(cls, columns: Columns, is_logistic: bool, model: TraitModel) -> Self:
        return cls(columns, model.null_residuals, is_logistic)

    @property
    def tile_shape(self) -> tuple[int, int]:
        return scan_tile_shape(self.columns.design)

    @cached_property
    def _values(self) -> Floats:
        """Each sample's residual and weight, scaled so that the mean weight is 1."""
        scores, weights, _ = self.residuals
        return np.column_stack([scores / math.sqrt(weights.mean()), weights / weights.mean()])

    @cached_property
    def _pairs(self) -> Floats:
        return in_pairs(self._values)

    @cached_property
    def _rounding(self) -> Rounding:
        return Rounding.of(*self._values.T)

    @cached_property
    def _squares(self) -> Floats:
        return self._values[:, 0] ** 2

    @cached_property
    def _counter(self) -> TileCounter:
        return TileCounter(self.columns.stripes, self._rounding.classes)

    @cached_property
    def _study_limits(self) -> tuple[float, ...]:
        (scores, weights), terms = self._values.T, len(self.columns.terms)
        chance_slack = (terms + 4 * math.sqrt(terms) + 4) / len(scores) if terms else 0
        # A logistic residual is 1 - risk or -risk, so its size gives the risk away.
        skew = np.average(np.abs(1 - 2 * np.abs(self.residuals.scores)), weights=weights) if self.is_logistic else 0
        least_weight = max(weights.min() / 2, 0.01)
        return least_weight, scores @ scores, chance_slack, self.residuals.weights.mean() ** -0.5, float(skew)

    def _limits(self, floors: Floors, margin: float) -> Singles:
        """The array of `Limits`."""
        return np.array([max(floors()[2], 0), margin, *self._study_limits, *self._rounding.units], np.float32)

    @property
    def _kind(self) -> tuple[int, bool, bool]:
        design = self.columns.design
        return design.order, design.order == 1 or not design.statistic.tests_interaction, self.is_logistic

    def _sides(self, snps: Sets, missing: Words) -> Singles:
        """The `Side` of each row of `snps`, from its mask of missing calls, which has no words if there are none."""
        squares = np.zeros(len(snps))
        sum_by_mask(np.ascontiguousarray(missing), self._squares, squares)
        return np.column_stack([squares, np.sqrt(self.columns.overlaps[snps].sum(1).clip(0, 1))]).astype(np.float32)

    def candidates(self, tile: Tile, floors: Floors) -> Iterator[Sets]:
        design = self.columns.design
        if design.order == 1:
            for snps in snps_by_panel(design, tile.columns):
                sides = self._sides(snps[:, None], np.bitwise_or.reduce(design.masks(snps, first_rank=3), 1))
                yield from self._unrounded(snps[:, None], np.column_stack([0 * sides, sides]), floors)
            return
        prepared = self._counter.prepare(tile)
        prefixes, lasts, missing = prepared.prefixes, prepared.lasts, self.columns.stripes[tile.columns].missing
        prefix_sides = self._sides(prefixes, prepared.terms.uncalled())
        last_sides = self._last_sides.get(tile.columns, lambda: self._sides(lasts[:, None], missing[-len(lasts) :]))
        bound, limits = WeightedBound(*self._kind[1:]), partial(self._limits, floors, self._rounding.margin)
        for found in prepared.screen(bound, prefix_sides, last_sides, limits, _CANDIDATES):
            # Sets that share a prefix share much of the work.
            rows, columns = np.array(found)[:, np.argsort(found[0], kind="stable")]
            sides = np.column_stack([prefix_sides[rows], last_sides[columns]])
            yield from self._unrounded(np.column_stack([prefixes[rows], lasts[columns]]), sides, floors)

    def _unrounded(self, sets: Sets, sides: Singles, floors: Floors) -> Iterator[Sets]:
        """Batches of those `sets` whose true residuals may reach the floors."""
        data, facts = self.columns.design.data, np.empty((len(sets), 2 * 3 ** sets.shape[1] + 4), np.float32)
        for planes, renumbered, rows in with_planes(data, sets):
            facts[rows, :-4] = cell_sums(planes, renumbered, data.everyone, self._pairs).reshape(len(renumbered), -1)
        facts[:, -4:] = sides
        while len(sets):
            flags = self._flags(facts, self._limits(floors, _UNROUNDED_MARGIN))
            sets, facts = sets[flags], facts[flags]
            if len(sets):
                yield sets[:_SETS_A_BATCH]
            sets, facts = sets[_SETS_A_BATCH:], facts[_SETS_A_BATCH:]

    def _flags(self, facts: Singles, limits: Singles) -> NDArray[np.bool_]:
        blocks = np.pad(facts, ((0, -len(facts) % FLOAT_LANES), (0, 0))).reshape(-1, FLOAT_LANES, facts.shape[1])
        flags = np.empty(blocks.shape[:2], bool)
        table_kernel(*self._kind)(blocks.transpose(0, 2, 1).copy(), limits, flags)
        return flags.ravel()[: len(facts)]
