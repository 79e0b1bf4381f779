"""What the CPU's screens share: the shape of their tiles, the panels of a stripe of columns, and resuming a kernel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from episcan.engine.memo import Memo
from episcan.engine.resources import Footprint
from episcan.kernels.adder import COLUMNS
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import empty_panels, fill_panel
from episcan.kernels.tables import Sets
from episcan.kernels.term_sums import GROUP
from episcan.models.design import ScanDesign

KERNEL_BYTES = 48 << 20
THREAD_BYTES = 12 << 20

_STRIPE_BYTES = 64 << 20


def scan_tile_shape(design: ScanDesign) -> tuple[int, int]:
    """Prefixes and columns. The panels of a stripe of columns are built once, for all its tiles."""
    n = design.data.n_samples
    panels = min(max(_STRIPE_BYTES // (n * 3 * COLUMNS // 8), 4), 128)
    if design.order <= 2:
        return min(max((1 << 22) // n // GROUP * GROUP, GROUP), 512), panels * COLUMNS
    # Larger sets have many prefixes to few columns, and their prefixes share sums, so their tiles take more.
    return min(max((1 << 25) // n, 128), 8192 if design.order == 3 else 4096), panels * COLUMNS


def snps_by_panel(design: ScanDesign, columns: range) -> list[Integers]:
    """The SNPs of each panel. Unused lanes go at the start of the first, which the fewest prefixes meet."""
    snps = design.space.last_snps(columns)
    return np.split(snps, range(len(snps) % COLUMNS or COLUMNS, len(snps), COLUMNS))


class Stripe(NamedTuple):
    panels: Words
    missing: Words
    """The masks [column, word] of missing calls, with the unused lanes. They have no words if no call is missing."""


@dataclass(frozen=True, eq=False)
class Stripes:
    """The stripes that tiles are at work on. They depend on the genotypes alone, so permutations share them."""

    design: ScanDesign
    _built: Memo[Stripe] = field(default_factory=Memo)

    def __getitem__(self, columns: range) -> Stripe:
        return self._built.get(columns, lambda: self._build(columns))

    def _build(self, columns: range) -> Stripe:
        design, words = self.design, len(self.design.data.everyone)
        panels = empty_panels(len(columns), 2 + design.has_missing, words)
        missing = np.zeros((len(panels), COLUMNS, words if design.has_missing else 0), np.uint64)
        for held, panel, uncalled in zip(snps_by_panel(design, columns), panels, missing, strict=True):
            masks = design.masks(held, first_rank=1)
            fill_panel(masks, COLUMNS - len(held), panel)
            if design.has_missing:
                uncalled[COLUMNS - len(held) :] = masks[:, 2]
        return Stripe(panels, missing.reshape(len(panels) * COLUMNS, missing.shape[2]))


def resume(screen: Callable[[int, Sets], tuple[int, int]], found: Sets) -> Iterator[Sets]:
    """Run a kernel to its end. It stops when `found` could overflow, so no candidate is ever dropped."""
    step = 0
    while step >= 0:
        count, step = screen(step, found)
        if count:
            yield found[:count]


def scan_footprint(design: ScanDesign) -> Footprint:
    """Stripes of columns, which threads share, and each thread's prefixes and candidates."""
    plane, n_snps = design.data.n_samples // 8 + 8, len(design.space.snps)
    prefixes, columns = scan_tile_shape(design)
    planes = 2 + 2 * design.has_missing
    # Two stripes are kept, and a third can be in use while the next is built.
    held = min(3 * columns, -(-n_snps // COLUMNS) * COLUMNS) * planes + min(COLUMNS, n_snps) * (2 + planes)
    stripes = held * plane if design.order > 1 else 0
    # A listed sample takes 32 times the room of its bit. A pair's prefix lists up to half of them, and others fewer.
    listed = min(prefixes, design.n_tests) * (24 if design.order <= 2 else 16) * plane
    return Footprint(KERNEL_BYTES + stripes, THREAD_BYTES + listed + min(n_snps * 2 * plane, 32 << 20))
