"""The pair scan beside PLINK and Fiuncho: whole processes, one thread each, the same genotypes."""

import math
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import EPISCAN, SHARED_DATA, describe_cpu, print_table, run_process
from benchmarks.peers import beside, episcan, fiuncho_seconds, null_study, plink_seconds

SNPS_BY_SAMPLES = {400: 32_000, 2_000: 26_000, 16_000: 11_000}
AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt"}


def popcount_ceiling() -> float | None:
    """Pair-samples a second of a loop that only counts, with AND and popcount."""
    probe = SHARED_DATA.parent / "probes" / "cpu_limit.py"
    if not probe.exists():
        return None
    return max(map(float, re.findall(r"(\d+) G", run_process(sys.executable, probe).stdout))) * 1e9


def pair_rows(folder: Path, others: list[tuple[str, str]]) -> Iterator[list[object]]:
    ceiling = popcount_ceiling()
    for samples, snps in SNPS_BY_SAMPLES.items():
        for missing in (0.0, 0.01):
            study = null_study(folder, snps, samples, missing)
            ours, plink = episcan("ii-scan", study), plink_seconds(study)
            rate = math.comb(snps, 2) * samples / ours.seconds
            fiuncho = None if missing else fiuncho_seconds(study, 2)
            share = f"{rate / ceiling:.0%}" if ceiling else "-"
            peers = [beside(plink, ours.seconds), beside(fiuncho, ours.seconds)]
            yield [samples, snps, f"{missing:.0%}", ours.seconds, rate / 1e9, share, *peers, ours.peak_mb]
            if samples == 2_000 and "avx2" in describe_cpu():
                restricted = episcan("ii-scan", study, **AVX2_ONLY).seconds
                others.append(
                    (f"AVX2 only, {missing:.0%} missing", f"{restricted:.3g} s; PLINK {beside(plink, restricted)}")
                )


def other_rows(folder: Path) -> Iterator[tuple[str, str]]:
    study = null_study(folder, 60_000, 2_000, 0.01)
    one, two = (episcan("ii-scan", study, threads=threads, repeats=1) for threads in (1, 2))
    yield (
        "60,000 x 2,000, 1 and 2 threads",
        f"{one.seconds:.3g} s and {two.seconds:.3g} s: {one.seconds / two.seconds:.2f}x",
    )
    yield (
        "Its peak memory",
        f"{two.peak_mb:.0f} MB, for a .bed of {study.with_suffix('.bed').stat().st_size / 1e6:.0f} MB",
    )

    small = null_study(folder, 20, 1_000, 0.01)
    first, later = (episcan("ii-scan", small, repeats=n, EPISCAN_CACHE_DIR=str(folder / "cache")) for n in (1, 5))
    numba = run_process(sys.executable, "-c", "import numba", repeats=5).seconds
    yield "First run, 20 SNPs", f"{first.seconds:.3g} s"
    yield "Later runs", f"{later.seconds:.2f} s, {later.seconds / numba:.1f}x `import numba`"
    yield "`--help`", f"{run_process(*EPISCAN, '--help', repeats=5).seconds:.2f} s"

    if (SHARED_DATA / "mice").is_dir():
        mice = shutil.copytree(SHARED_DATA / "mice", folder / "mice", copy_function=shutil.copyfile)
        mice.chmod(0o700)
        ours = episcan("ii-scan", mice / "mice").seconds
        yield "The mice, with verdicts", f"{ours:.3g} s; PLINK {beside(plink_seconds(mice / 'mice'), ours)}"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        others: list[tuple[str, str]] = []
        header = ["Samples", "SNPs", "Missing", "episcan, s", "G/s", "Of popcount loop", "PLINK", "Fiuncho", "Peak MB"]
        print_table(header, pair_rows(Path(name), others))
        print_table(["Case", "Result"], [*others, *other_rows(Path(name))])
