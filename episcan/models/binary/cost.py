"""The time and memory that screening cases and controls takes on the CPU."""

from episcan.engine.resources import Footprint
from episcan.kernels.adder import COLUMNS
from episcan.kernels.null_screen import PREFIX_BLOCK
from episcan.models.binary.cpu import CpuNullScreen
from episcan.models.design import ScanDesign
from episcan.models.screen.stripes import KERNEL_BYTES, THREAD_BYTES, scan_footprint

# Nanoseconds a set on one AVX2 core: a fixed part, and a part for each sample.
_SCAN_COST = {1: (2000.0, 0.0), 2: (3.0, 0.003), 3: (15.0, 0.004), 4: (150.0, 0.02)}
_PANEL_COST = {1: (1000.0, 1.0), 2: (600.0, 0.5), 3: (15_000.0, 1.0), 4: (60_000.0, 2.0)}
"""The same for a set against a panel of 512 permutations."""
_SECONDS_TO_START_A_SCAN = 0.003

_BYTES_A_PERMUTATION = 120


def _seconds(design: ScanDesign, costs: dict[int, tuple[float, float]]) -> float:
    fixed, each = costs[design.order]
    return design.n_tests * (fixed + each * design.data.n_samples) * 1e-9


def _permutation_seconds(design: ScanDesign, permutations: int) -> tuple[float, float]:
    """The time that permutations take as a scan each, and in panels."""
    as_scans = permutations * (_seconds(design, _SCAN_COST) + _SECONDS_TO_START_A_SCAN)
    # Much of a panel's cost is in listing the samples, which is the same however few lanes are used.
    panels = max(permutations / COLUMNS, 0.8 if design.order <= 2 else 0.15)
    return as_scans, panels * _seconds(design, _PANEL_COST)


def are_few(design: ScanDesign, permutations: int) -> bool:
    """Whether a scan for each permutation takes less time than taking them together."""
    as_scans, in_panels = _permutation_seconds(design, permutations)
    return as_scans < in_panels


def expected_seconds(design: ScanDesign, permutations: int) -> float:
    """A rough figure for a scan and its permutations on one core; a running job measures its own rate."""
    return _seconds(design, _SCAN_COST) + min(_permutation_seconds(design, permutations))


def null_footprint(design: ScanDesign, permutations: int) -> Footprint:
    """Batches of shuffled labels and their panels, which threads share, and each thread's SNPs and candidates."""
    if are_few(design, permutations):
        return scan_footprint(design)
    plane, n_snps = design.data.n_samples // 8 + 8, len(design.space.snps)
    screen = CpuNullScreen(design)
    labels = 2 * min(3 * screen.batch_size, -(-permutations // COLUMNS) * COLUMNS) * plane
    masks = (
        min(screen.tile_shape[0], design.n_tests) * (3 ** (design.order - 1) * 3 + 12) * plane
        + PREFIX_BLOCK * 32 * plane
    )
    shared = KERNEL_BYTES + labels + permutations * _BYTES_A_PERMUTATION
    return Footprint(shared, THREAD_BYTES + masks + min(n_snps * 2 * plane, 32 << 20))
