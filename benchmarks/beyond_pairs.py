"""Sets of three and four beside Fiuncho, the other statistics beside `ii` and PLINK, and the cost of SNP sets."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.peers import beside, episcan, fiuncho_seconds, null_study, plink_seconds


def scaled_fiuncho_seconds(study: Path, order: int, snps: int, few: int) -> float | None:
    """Fiuncho would take up to half an hour, so it is timed on a `few` SNPs and scaled up."""
    whole, start = (fiuncho_seconds(study, size, few) for size in (order, 2))
    return None if whole is None else start + (whole - start) * math.comb(snps, order) / math.comb(few, order)


def order_rows(folder: Path) -> Iterator[list[object]]:
    for order, samples, snps, few in (
        (3, 2_000, 1_000, 450),
        (3, 16_000, 1_000, 350),
        (4, 2_000, 250, 100),
        (4, 16_000, 250, 80),
    ):
        episcan("ii-scan", null_study(folder, 8, samples), "--order", order, repeats=1)  # compiles the kernel
        study = null_study(folder, snps, samples)
        ours = episcan("ii-scan", study, "--order", order, repeats=1).seconds
        rate = math.comb(snps, order) * samples / ours / 1e9
        yield [order, samples, snps, ours, rate, beside(scaled_fiuncho_seconds(study, order, snps, few), ours)]


def statistic_rows(folder: Path) -> Iterator[list[object]]:
    study = null_study(folder, 18_000, 2_000, 0.01)
    plink = plink_seconds(study)
    for stat in ("ii", "joint", "mdr", "lrt"):
        seconds = episcan("ii-scan", study, "--stat", stat).seconds
        yield [stat, seconds, beside(plink, seconds)]


def set_rows(folder: Path) -> Iterator[list[object]]:
    snps, listing = 100_000, folder / "set.txt"
    study = null_study(folder, snps, 2_000, 0.01)
    for size in (10, 1_000, 2_000, 4_000):
        listing.write_text("".join(f"snp{number}\n" for number in range(1, size + 1)))
        yield [size, size * (snps - size) + math.comb(size, 2), episcan("ii-scan", study, "--set1", listing).seconds]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(["Order", "Samples", "SNPs", "Seconds", "G/s", "Fiuncho"], order_rows(folder))
        print_table(["`--stat`", "18,000 x 2,000, s", "PLINK"], statistic_rows(folder))
        print_table(["`--set1` SNPs of 100,000", "Pairs", "Seconds"], set_rows(folder))
