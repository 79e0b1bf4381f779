"""What the CPU's screens share: the shape of their tiles, the panels of a stripe of columns, and resuming a kernel."""

from collections.abc import Callable, Iterator

import numpy as np

from episcan.engine.resources import Footprint
from episcan.kernels.adder import COLUMNS
from episcan.kernels.packing import Integers, Words
from episcan.kernels.panels import empty_panels, fill_panel
from episcan.kernels.tables import Sets
from episcan.models.design import ScanDesign

KERNEL_BYTES = 48 << 20
THREAD_BYTES = 12 << 20

_STRIPE_BYTES = 64 << 20


def scan_tile_shape(design: ScanDesign) -> tuple[int, int]:
    """Prefixes and columns. The panels of a stripe of columns are built once, for all its tiles."""
    n = design.data.n_samples
    panels = min(max(_STRIPE_BYTES // (n * 3 * COLUMNS // 8), 4), 128)
    # Triples have many prefixes to few columns, so their tiles need more to outweigh a tile's fixed costs.
    prefixes = min(max((1 << 22) // n, 32), 2048 if design.order == 3 else 512)
    return prefixes, panels * COLUMNS


def snps_by_panel(design: ScanDesign, columns: range) -> list[Integers]:
    """The SNPs of each panel. Unused lanes go at the start of the first, which the fewest prefixes meet."""
    snps = design.space.last_snps(columns)
    return np.split(snps, range(len(snps) % COLUMNS or COLUMNS, len(snps), COLUMNS))


def stripe_panels(design: ScanDesign, columns: range) -> Words:
    panels = empty_panels(len(columns), design.ranking.shape[1] - 1, len(design.data.everyone))
    for held, panel in zip(snps_by_panel(design, columns), panels, strict=True):
        fill_panel(design.masks(held, first_rank=1), COLUMNS - len(held), panel)
    return panels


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
    planes = design.ranking.shape[1] - 1
    # Two stripes are kept, and a third can be in use while the next is built.
    held = min(3 * columns, -(-n_snps // COLUMNS) * COLUMNS) * planes + min(COLUMNS, n_snps) * (2 + planes)
    stripes = held * plane if design.order > 1 else 0
    listed = min(prefixes, design.n_tests) * (3 ** (design.order - 1) * 3 + 12) * plane
    return Footprint(KERNEL_BYTES + stripes, THREAD_BYTES + listed + min(n_snps * 2 * plane, 32 << 20))
