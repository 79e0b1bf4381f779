"""A permutation beside a scan of the same file, and the interaction-information paper's job."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import episcan as api
from benchmarks.harness import print_table, time_call
from benchmarks.peers import episcan, null_study, plink_seconds

PERMUTATIONS = 1000
SNPS_BY_SAMPLES = {400: 3_000, 2_000: 3_000, 16_000: 1_200}
LARGE_SCAN_SNPS = {400: 24_000, 2_000: 18_000, 16_000: 8_000}


def cost_rows(folder: Path) -> Iterator[list[object]]:
    """Start-up dominates a scan this small, so the cost a pair is also set beside that of a large scan."""
    episcan("permute", null_study(folder, 20, 100, 0.01), repeats=1)
    for samples, snps in SNPS_BY_SAMPLES.items():
        study = null_study(folder, snps, samples, 0.01)
        each = episcan("permute", study, "-n", PERMUTATIONS, repeats=1).seconds / PERMUTATIONS
        scan, plink = episcan("ii-scan", study).seconds, plink_seconds(study)
        large = api.read_dataset(null_study(folder, LARGE_SCAN_SNPS[samples], samples, 0.01))
        scan_pair = time_call(lambda data=large: api.ii_scan(data, runner=api.Runner(1)), 2) / math.comb(
            large.n_snps, 2
        )
        pair = each / math.comb(snps, 2)
        of_plink = f"1/{plink / each:.0f}" if plink else "-"
        yield [samples, snps, each * 1e3, of_plink, each / scan, pair * 1e9, pair / scan_pair]


def job_rows(folder: Path) -> Iterator[list[object]]:
    paper = null_study(folder, 15_436, 2_521, 0.01, "--cases", 1_045, "--controls", 1_476)
    for name, study, count in (
        ("15,436 x 2,521", paper, PERMUTATIONS),
        ("100 x 400", null_study(folder, 100, 400, 0.01), 100_000),
    ):
        run = episcan("permute", study, "-n", count, threads=2, repeats=1)
        yield [name, count, run.seconds, run.peak_mb]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        header = [
            "Samples",
            "SNPs",
            "A permutation, ms",
            "Of PLINK's scan",
            "Of our scan",
            "ns a pair",
            "Of a large scan's",
        ]
        print_table(header, cost_rows(Path(name)))
        print_table(["SNPs x samples", "Permutations", "Two threads, s", "Peak MB"], job_rows(Path(name)))
