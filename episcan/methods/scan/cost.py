"""What a scan will cost, known before it starts."""

from episcan.engine.job import Shard
from episcan.engine.runner import Runner
from episcan.errors import UsageError
from episcan.methods.scan.design import UNITS, ScanDesign

_WEEK = 7 * 24 * 3600

# Nanoseconds a set on one AVX2 core: a fixed part, and a part for each sample.
_SCAN_COST = {1: (2000.0, 0.0), 2: (2.5, 0.0022), 3: (20.0, 0.005)}
_PERMUTATION_COST = {1: (2.0, 0.002), 2: (1.5, 0.0007), 3: (20.0, 0.001)}


def expected_seconds(design: ScanDesign, permutations: int) -> float:
    """A rough figure for a scan and its permutations on one core; a running job measures its own rate."""
    n = design.data.n_samples
    scan, permutation = (
        fixed + each * n for fixed, each in (_SCAN_COST[design.order], _PERMUTATION_COST[design.order])
    )
    return design.n_tests * (scan + permutations * permutation) * 1e-9


def refuse_if_too_long(design: ScanDesign, permutations: int, shard: Shard, runner: Runner) -> None:
    seconds = expected_seconds(design, permutations) / (shard.count * runner.threads)
    if seconds > _WEEK:
        raise UsageError(
            f"Testing {design.n_tests:,} {UNITS[design.order]}{f' {permutations:,} times' if permutations else ''} "
            f"would take about {seconds / 86400:,.0f} days on {runner.threads} threads. "
            "Shrink the job with --set1, --extract, --chr or --maf, or by pruning SNPs in LD; "
            "split it with --shard K/N or --scheduler; or start it as it is with --force."
        )
