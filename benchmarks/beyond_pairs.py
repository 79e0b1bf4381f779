"""Sets of three and four beside Fiuncho, the other statistics beside `ii` and PLINK, and the cost of SNP sets."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import print_table
from benchmarks.peers import beside, episcan, fiuncho_seconds, null_study, plink_seconds


def order_rows(folder: Path) -> Iterator[list[object]]:
    for order, samples, snps in ((3, 2_000, 600), (3, 16_000, 450), (4, 2_000, 160), (4, 16_000, 130)):
        whole, holed = (null_study(folder, snps, samples, missing) for missing in (0.0, 0.01))
        ours, with_missing = (episcan("ii-scan", study, "--order", order).seconds for study in (whole, holed))
        rate = math.comb(snps, order) * samples / ours / 1e9
        yield [
            order,
            samples,
            snps,
            ours,
            rate,
            beside(fiuncho_seconds(whole, order), ours),
            beside(with_missing, ours),
        ]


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
        print_table(["Order", "Samples", "SNPs", "Seconds", "G/s", "Fiuncho", "With 1% missing"], order_rows(folder))
        print_table(["`--stat`", "18,000 x 2,000, s", "PLINK"], statistic_rows(folder))
        print_table(["`--set1` SNPs of 100,000", "Pairs", "Seconds"], set_rows(folder))
