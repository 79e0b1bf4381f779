"""The time and memory that screening cases and controls takes on the CPU."""

from episcan.engine.resources import Footprint
from episcan.kernels.adder import COLUMNS
from episcan.models.binary.cpu import CpuNullScreen, CpuScanScreen
from episcan.models.design import ScanDesign

# Nanoseconds a set on one AVX2 core: a fixed part, and a part for each sample.
_SCAN_COST = {1: (2000.0, 0.0), 2: (4.0, 0.005), 3: (40.0, 0.015)}
_PERMUTATION_COST = {1: (2.0, 0.002), 2: (3.0, 0.002), 3: (40.0, 0.004)}

_KERNEL_BYTES = 48 << 20
_THREAD_BYTES = 12 << 20
_BYTES_A_PERMUTATION = 120


def expected_seconds(design: ScanDesign, permutations: int) -> float:
    """A rough figure for a scan and its permutations on one core; a running job measures its own rate."""
    n = design.data.n_samples
    scan, permutation = (
        fixed + each * n for fixed, each in (_SCAN_COST[design.order], _PERMUTATION_COST[design.order])
    )
    return design.n_tests * (scan + permutations * permutation) * 1e-9


def scan_footprint(design: ScanDesign) -> Footprint:
    """Stripes of columns, which threads share, and each thread's prefixes and candidates."""
    plane, n_snps = design.data.n_samples // 8 + 8, len(design.space.snps)
    prefixes, columns = CpuScanScreen(design).tile_shape
    planes = design.ranking.shape[1] - 1
    # Two stripes are kept, and a third can be in use while the next is built.
    held = min(3 * columns, -(-n_snps // COLUMNS) * COLUMNS) * planes + min(COLUMNS, n_snps) * (2 + planes)
    stripes = held * plane if design.order > 1 else 0
    listed = min(prefixes, design.n_tests) * (3 ** (design.order - 1) * 3 + 12) * plane
    return Footprint(_KERNEL_BYTES + stripes, _THREAD_BYTES + listed + min(n_snps * 2 * plane, 32 << 20))


def null_footprint(design: ScanDesign, permutations: int) -> Footprint:
    """Batches of shuffled labels and their panels, which threads share, and each thread's SNPs and candidates."""
    plane, n_snps = design.data.n_samples // 8 + 8, len(design.space.snps)
    screen = CpuNullScreen(design)
    labels = 2 * min(3 * screen.batch_size, -(-permutations // COLUMNS) * COLUMNS) * plane
    masks = min(screen.tile_shape[0], design.n_tests) * (3 ** (design.order - 1) * 3 + 12) * plane
    shared = _KERNEL_BYTES + labels + permutations * _BYTES_A_PERMUTATION
    return Footprint(shared, _THREAD_BYTES + masks + min(n_snps * 2 * plane, 32 << 20))
