"""The time and memory that screening cases and controls takes on the CPU."""

from episcan.engine.resources import Footprint
from episcan.kernels.adder import COLUMNS
from episcan.models.binary.cpu import CpuNullScreen
from episcan.models.design import ScanDesign
from episcan.models.stripes import KERNEL_BYTES, THREAD_BYTES

# Nanoseconds a set on one AVX2 core: a fixed part, and a part for each sample.
_SCAN_COST = {1: (2000.0, 0.0), 2: (4.0, 0.005), 3: (40.0, 0.015)}
_PERMUTATION_COST = {1: (2.0, 0.002), 2: (3.0, 0.002), 3: (40.0, 0.004)}

_BYTES_A_PERMUTATION = 120


def expected_seconds(design: ScanDesign, permutations: int) -> float:
    """A rough figure for a scan and its permutations on one core; a running job measures its own rate."""
    n = design.data.n_samples
    scan, permutation = (
        fixed + each * n for fixed, each in (_SCAN_COST[design.order], _PERMUTATION_COST[design.order])
    )
    return design.n_tests * (scan + permutations * permutation) * 1e-9


def null_footprint(design: ScanDesign, permutations: int) -> Footprint:
    """Batches of shuffled labels and their panels, which threads share, and each thread's SNPs and candidates."""
    plane, n_snps = design.data.n_samples // 8 + 8, len(design.space.snps)
    screen = CpuNullScreen(design)
    labels = 2 * min(3 * screen.batch_size, -(-permutations // COLUMNS) * COLUMNS) * plane
    masks = min(screen.tile_shape[0], design.n_tests) * (3 ** (design.order - 1) * 3 + 12) * plane
    shared = KERNEL_BYTES + labels + permutations * _BYTES_A_PERMUTATION
    return Footprint(shared, THREAD_BYTES + masks + min(n_snps * 2 * plane, 32 << 20))
