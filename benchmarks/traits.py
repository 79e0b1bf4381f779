"""Quantitative traits beside PLINK's --epistasis, and case/control scans with and without covariates."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, run_process
from benchmarks.peers import PLINK, beside, episcan, null_study
from episcan import read_dataset

SHAPES = ((400, 24_000), (2_000, 20_000), (2_000, 40_000), (16_000, 10_000), (200_000, 1_500))
PLINK_WORK = 4e9
"""PLINK would take many minutes, so it is timed on so many pairs x samples, and its time is scaled up."""


def write_columns(study: Path) -> tuple[Path, Path]:
    """A trait of which 200 SNPs explain 30%, and a file of sex, age and four more covariates."""
    data, rng = read_dataset(study), np.random.default_rng(0)
    genetic = sum(rng.normal() * (data.genotypes.codes([snp])[0] % 3) for snp in rng.choice(data.n_snps, 200))
    trait = 0.3**0.5 * genetic / genetic.std() + 0.7**0.5 * rng.normal(size=data.n_samples)
    sex = rng.random(data.n_samples) < 0.4 + 0.2 * data.status
    covariates = [sex * 1, 0.4 * data.status + rng.normal(size=data.n_samples), *rng.normal(size=(4, data.n_samples))]
    paths = study.with_suffix(".pheno"), study.with_suffix(".covar")
    for path, columns in zip(paths, ([trait], covariates), strict=True):
        np.savetxt(path, np.array([data.samples.family_ids, data.samples.ids, *columns], object).T, "%s")
    return paths


def plink_seconds(study: Path, pheno: Path, samples: int, snps: int) -> float | None:
    if PLINK is None:
        return None
    few = round(math.sqrt(2 * PLINK_WORK / samples))
    options = ("--bfile", study, "--pheno", pheno, "--allow-no-sex", "--epistasis", "--threads", 1, "--out", study)
    whole, reading = (run_process(PLINK, *options, "--thin-count", count).seconds for count in (few, 2))
    return reading + (whole - reading) * math.comb(snps, 2) / math.comb(few, 2)


def rows(folder: Path) -> Iterator[list[object]]:
    for samples, snps in SHAPES:
        study = null_study(folder, snps, samples, 0.01)
        pheno, covar = write_columns(study)
        plain, measured, adjusted = (
            episcan("ii-scan", study, *more) for more in ((), ("--pheno", pheno), ("--covar", covar))
        )
        yield [
            f"{samples:,} x {snps:,}",
            measured.seconds,
            beside(plink_seconds(study, pheno, samples, snps), measured.seconds),
            plain.seconds,
            beside(adjusted.seconds, plain.seconds),
            " / ".join(f"{run.peak_mb:.0f}" for run in (measured, plain, adjusted)),
        ]


def main() -> None:
    header = ["Samples x SNPs", "Quantitative, s", "PLINK", "Case/control, s", "With six covariates", "Peak MB"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, rows(Path(folder)))
